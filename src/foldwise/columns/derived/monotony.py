"""Whether an expression is sure to move one way when one of its columns rises."""

from foldwise.columns.derived.expressions import Expression
from foldwise.columns.transforms import TRANSFORMS


def direction_in(expression: Expression, column: str) -> int | None:
    """+1 if it never falls, −1 if it never rises, 0 if it does not move, and None if unsure."""
    if column not in expression.sources:
        return 0
    if expression.operation == "column":
        return 1
    ways = set()
    for place, operand in enumerate(expression.operands):
        if (inner := direction_in(operand, column)) == 0:
            continue
        if inner is None or (outer := _direction_with_operand(expression, place)) is None:
            return None
        ways.add(inner * outer)
    return ways.pop() if len(ways) == 1 else None


def _direction_with_operand(part: Expression, place: int) -> int | None:
    operation, others = part.operation, [*part.operands[:place], *part.operands[place + 1 :]]
    if operation in (*TRANSFORMS, "exp", "+", "pmin", "pmax", "year"):
        return 1
    if operation in ("-", ">", ">="):
        return -1 if place else 1
    if operation in ("negate", "<", "<="):
        return 1 if place else -1
    if any(other.operation != "number" for other in others):  # another column may have any sign
        return None
    if operation == "*" or (operation == "/" and not place):
        return -1 if sum(other.value < 0 for other in others) % 2 else 1
    if operation != "^":
        return None
    constant = others[0].value
    if place:
        return None if constant <= 0 else 1 if constant >= 1 else -1
    if constant % 1:  # then a negative base is refused
        return 1 if constant > 0 else -1
    return 1 if constant > 0 and constant % 2 else None
