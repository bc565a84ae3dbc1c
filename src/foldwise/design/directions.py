"""Refusing a model in which signs alone cannot keep a column's effect to one direction."""

from foldwise.columns.atoms import Formula
from foldwise.columns.derived.monotony import direction_in
from foldwise.design.design import Design
from foldwise.errors import InputError
from foldwise.messages import say, sentences


def option_of(direction: int) -> str:
    return "--increasing" if direction > 0 else "--decreasing"


def through_expressions(formula: Formula, directions: dict[str, int]) -> dict[str, int]:
    """The direction that each feature must keep, for the named columns to keep theirs."""
    features = {atom.column for term in formula.terms for atom in term}
    found = {name: way for name, way in directions.items() if name in features}
    offsets = {atom.column for atom in formula.offsets}
    for own in (own for own in formula.derived if own.name in features or own.name in offsets):
        for name, way in directions.items():
            if (inner := direction_in(own.expression, name)) == 0:
                continue
            option, term = option_of(way), own.name
            if inner is None:
                fault = say(
                    "{option} cannot hold for '{name}', as {term} need not move one way with it.",
                    option=option,
                    name=name,
                    term=term,
                )
            elif term in offsets and inner != way:
                fault = say(
                    "{option} cannot hold for '{name}', as the offset {term} moves the prediction "
                    "the other way.",
                    option=option,
                    name=name,
                    term=term,
                )
            elif term in features and found.setdefault(term, way * inner) != way * inner:
                fault = say(
                    "{option} cannot hold for '{name}', as another column needs the opposite "
                    "effect of {term}.",
                    option=option,
                    name=name,
                    term=term,
                )
            else:
                continue
            advice = say(
                "Change the formula, or leave '{name}' out of {option}.", name=name, option=option
            )
            raise InputError(sentences(fault, advice))
    return found


def check_directions(design: Design) -> None:
    """Such a column may have straight terms, a missing flag and shapes, and nothing else."""
    directions = design.directions
    for label in design.labels:
        if way := directions.get(label.column):
            raise InputError.saying(
                "{option} needs numbers or dates, and '{column}' holds labels, which have no "
                "order. Write them as numbers in the order that you mean, such as 0 for no "
                "and 1 for yes.",
                option=option_of(way),
                column=label.column,
            )
    for term in design.wanted if directions else ():
        product, columns = term.product, design.columns(term.product)
        if product.is_straight or not (kept := [name for name in columns if name in directions]):
            continue
        name, kind = kept[0], product.parts[0].kind
        if len(columns) > 1:
            other = next((column for column in columns if column != name), "z")
            cause = say("its interaction '{term}'", term=":".join(columns))
            advice = say(
                "Leave that out, or write s({name}, {other}) for a pair that keeps it.",
                name=name,
                other=other,
            )
        elif kind == "missing":
            continue
        elif term.degree > 1:
            cause = say("the powers of --degree")
            advice = say(
                "Leave out --degree, or write s({name}) in a formula for a curve that keeps its "
                "direction.",
                name=name,
            )
        else:
            cause = say("its powers") if kind == "power" else say("its spline")
            advice = say(
                "Use the column as it is, or write s({name}) in a formula for a curve that keeps "
                "its direction.",
                name=name,
            )
        fault = say(
            "{option} cannot hold for '{name}', as {cause} could turn the effect around.",
            option=option_of(directions[name]),
            name=name,
            cause=cause,
        )
        raise InputError(sentences(fault, advice))
