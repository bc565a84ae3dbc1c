"""Refusing a model in which signs alone cannot keep a column's effect to one direction."""

from foldwise.design.design import Design
from foldwise.errors import InputError


def option_of(direction: int) -> str:
    return "--increasing" if direction > 0 else "--decreasing"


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
