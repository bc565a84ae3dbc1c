"""Refusing a model in which signs alone cannot keep a column's effect to one direction."""

from foldwise.columns.atoms import Formula
from foldwise.columns.derived.monotony import direction_in
from foldwise.design.design import Design
from foldwise.errors import InputError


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
            if inner is None:
                cause = f"{own.name} need not move one way with it"
            elif own.name in offsets and inner != way:
                cause = f"the offset {own.name} moves the prediction the other way"
            elif own.name in features and found.setdefault(own.name, way * inner) != way * inner:
                cause = f"another column needs the opposite effect of {own.name}"
            else:
                continue
            raise InputError(
                f"{option_of(way)} cannot hold for '{name}', as {cause}. "
                f"Change the formula, or leave '{name}' out of {option_of(way)}."
            )
    return found


def check_directions(design: Design) -> None:
    """Such a column may have straight terms, a missing flag and shapes, and nothing else."""
    directions = design.directions
    for label in design.labels:
        if way := directions.get(label.column):
            raise InputError(
                f"{option_of(way)} needs numbers or dates, and '{label.column}' holds labels, "
                "which have no order. Write them as numbers in the order that you mean, such as "
                "0 for no and 1 for yes."
            )
    for term in design.wanted if directions else ():
        product, columns = term.product, design.columns(term.product)
        if product.is_straight or not (kept := [name for name in columns if name in directions]):
            continue
        name, kind = kept[0], product.parts[0].kind
        curve = f"write s({name}) in a formula for a curve that keeps its direction"
        if len(columns) > 1:
            other = next((column for column in columns if column != name), "z")
            cause = f"its interaction '{':'.join(columns)}'"
            advice = f"Leave that out, or write s({name}, {other}) for a pair that keeps it."
        elif kind == "missing":
            continue
        elif term.degree > 1:
            cause, advice = "the powers of --degree", f"Leave out --degree, or {curve}."
        else:
            cause = "its powers" if kind == "power" else "its spline"
            advice = f"Use the column as it is, or {curve}."
        raise InputError(
            f"{option_of(directions[name])} cannot hold for '{name}', as {cause} could turn the "
            f"effect around. {advice}"
        )
