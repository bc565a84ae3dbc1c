"""What each operation of an expression computes, for training, `predict`, SQL and ONNX alike."""

import math
from collections.abc import Sequence
from functools import reduce
from typing import cast

from foldwise.columns.derived.days import which_day
from foldwise.columns.derived.expressions import COMPARISONS, DATE_PARTS, Expression
from foldwise.columns.inputs import Input, LabelInput, NumberInput
from foldwise.columns.transforms import TRANSFORMS
from foldwise.numerics.arrays import EPSILON
from foldwise.numerics.ops import GREATEST_EXPONENT, Operator, Ops, V, exp, indicator, line

_DAYS_FROM_YEAR_0 = 719_468  # from 1 March of the year 0 to 1970-01-01
_DAYS_IN_400_YEARS, _DAYS_IN_4_YEARS, _DAYS_FROM_MARCH_TO_JANUARY = 146_097, 1461, 306
_ROUNDS_UP = 0.499  # not a half, where the rounding of 12:00:30 would differ between engines


def cell_input(part: Expression) -> Input:
    """How a part that names a column reads it: as a model would read this input."""
    assert part.column is not None
    name, text = part.column, part.text
    if part.kind in ("number", "date"):
        return NumberInput(name, name, 0.0, 1.0, is_date=part.kind == "date")
    if part.kind == "boolean":
        return LabelInput(name, name, (None, "True", "False"), (), is_boolean=True)
    # Levels that differ only in case are each matched in their own.
    others = sorted({text.lower(), text.upper()} - {text}) if part.keeps_case else []
    return LabelInput(name, name, (None, text, *others), ())


def cell_value(ops: Ops[V], part: Expression, read: V) -> V:
    """The part's value, from the number or the level's position that its `cell_input` gives."""
    if part.kind in ("number", "date"):
        return read
    is_first_label = indicator(ops, ops.operate(read, "<", 2))
    return ops.where(ops.operate(read, "<", 1), ops.nothing(), is_first_label)


def apply(ops: Ops[V], part: Expression, operands: Sequence[V]) -> tuple[V, V | None]:
    """The value, and the condition under which it is undefined, if it can be.

    The value is nothing where it is undefined, and where an operand that it needs is missing.
    """
    value, undefined = _unguarded(ops, part, operands)
    if undefined is not None:
        value = ops.where(undefined, ops.nothing(), value)
    if part.operation in (*COMPARISONS, "^", "!", "pmin", "pmax", "cut"):  # these would hide a gap
        for operand in operands:
            value = ops.where(ops.is_nothing(operand), ops.nothing(), value)
    return value, undefined


def is_zero(ops: Ops[V], x: V) -> V:
    return ops.operate(ops.call("abs", x), "<=", 0)


def _unguarded(ops: Ops[V], part: Expression, operands: Sequence[V]) -> tuple[V, V | None]:
    operation = part.operation
    if operation == "number":
        return ops.total([part.value]), None
    x = operands[0]
    if operation in TRANSFORMS:
        return TRANSFORMS[operation].apply(ops, x)
    if operation == "/":
        return ops.operate(x, "/", operands[1]), _divides_by_zero(ops, *operands)
    if operation == "^":
        return _power(ops, *operands)
    if operation == "exp":
        return exp(ops, x), ops.operate(x, ">", GREATEST_EXPONENT)
    if operation == "holiday":
        calendar = (_date_part(ops, own, x) for own in ("month", "day_of_month", "weekday"))
        return which_day(ops, part.days, x, *calendar), None
    if operation == "cut":
        return _interval(ops, x, part.edges)
    return _always_defined(ops, operation, operands), None


def _always_defined(ops: Ops[V], operation: str, operands: Sequence[V]) -> V:
    x, operator = operands[0], cast("Operator", operation)
    if operation in ("+", "-", "*"):
        return reduce(lambda left, right: ops.operate(left, operator, right), operands)
    if operation in ("==", "!="):
        below, above = (indicator(ops, ops.operate(x, sign, operands[1])) for sign in ("<", ">"))
        differs = ops.operate(below, "+", above)
        return differs if operation == "!=" else ops.operate(1.0, "-", differs)
    if operation in COMPARISONS:
        return indicator(ops, ops.operate(x, operator, operands[1]))
    if operation in ("&", "|"):
        return _logic(ops, operands, decisive=operation == "|")
    if operation in ("pmin", "pmax"):
        return ops.call("least" if operation == "pmin" else "greatest", *operands)
    if operation in DATE_PARTS:
        return _date_part(ops, operation, x)
    if operation == "!":
        return indicator(ops, is_zero(ops, x))
    return ops.call("abs", x) if operation == "abs" else ops.operate(0.0, "-", x)


def _both(ops: Ops[V], first: V, second: V) -> V:
    return ops.operate(ops.where(first, indicator(ops, second), 0.0), ">", 0)


def _divides_by_zero(ops: Ops[V], dividend: V, divisor: V) -> V:
    """With a missing dividend the result is missing, which is no fault."""
    return _both(ops, is_zero(ops, divisor), ops.operate(ops.call("abs", dividend), ">=", 0))


def _power(ops: Ops[V], base: V, exponent: V) -> tuple[V, V]:
    is_fraction = ops.operate(exponent, ">", ops.call("floor", exponent))
    of_negative = _both(ops, ops.operate(base, "<", 0), is_fraction)
    of_zero = _both(ops, is_zero(ops, base), ops.operate(exponent, "<", 0))
    undefined = ops.operate(ops.where(of_negative, 1.0, indicator(ops, of_zero)), ">", 0)
    return ops.call("power", base, exponent), undefined


def _logic(ops: Ops[V], operands: Sequence[V], *, decisive: bool) -> V:
    """As in R and SQL, one operand that is `decisive` settles it, even if another is missing."""
    nothing_if_any_is = [ops.operate(operand, "*", 0.0) for operand in operands]
    value = ops.total([float(not decisive), *nothing_if_any_is])
    for operand in operands:
        settles = ops.operate(ops.call("abs", operand), ">" if decisive else "<=", 0)
        value = ops.where(settles, float(decisive), value)
    return value


def _interval(ops: Ops[V], x: V, edges: Sequence[float]) -> tuple[V, V | None]:
    """The position of the interval (low, high] that holds x, and whether there is none."""
    position = ops.total([indicator(ops, ops.operate(x, ">", edge)) for edge in edges[1:-1]])
    ends: list[tuple[Operator, float]] = [("<=", edges[0]), (">", edges[-1])]
    beyond = [indicator(ops, ops.operate(x, sign, end)) for sign, end in ends if math.isfinite(end)]
    return position, ops.operate(ops.total(beyond), ">", 0) if beyond else None


def _date_part(ops: Ops[V], part: str, days: V) -> V:
    """From days since 1970, by arithmetic alone, as ONNX has no calendar."""

    def quotient(x: V, divisor: int) -> V:
        return ops.call("floor", ops.operate(x, "/", divisor))

    def remainder(x: V, divisor: int) -> V:
        return ops.operate(x, "-", ops.operate(quotient(x, divisor), "*", divisor))

    day = ops.call("floor", days)
    if part == "hour":  # a count of days may round 05:00 down to just before it
        rounding = line(ops, ops.call("abs", days), EPSILON, EPSILON)
        fraction = ops.operate(ops.operate(days, "-", day), "+", rounding)
        hour = ops.call("floor", ops.operate(fraction, "*", 24))
        return ops.where(ops.operate(hour, ">", 23), 23.0, hour)
    if part == "time_of_day":  # in hours, to the nearest minute
        minutes = ops.call("floor", line(ops, ops.operate(days, "-", day), 1440, _ROUNDS_UP))
        return ops.operate(minutes, "/", 60)
    if part == "weekday":  # Monday is 1, and 1970 began on a Thursday
        return line(ops, remainder(line(ops, day, 1, 3), 7), 1, 1)
    # A year that starts in March ends with its leap day. Counted in quarters of a day, centuries
    # and years then have even lengths.
    quarters = line(ops, day, 4, 4 * _DAYS_FROM_YEAR_0 + 3)
    in_century = line(ops, quotient(remainder(quarters, _DAYS_IN_400_YEARS), 4), 4, 3)
    day_of_year = quotient(remainder(in_century, _DAYS_IN_4_YEARS), 4)
    if part == "day_of_year":  # from 0, as in a leap year, so that a date always has one number
        return remainder(line(ops, day_of_year, 1, 60), 366)
    fifths = line(ops, day_of_year, 5, 2)  # from March on, every five months have 153 days
    if part == "day_of_month":
        return line(ops, quotient(remainder(fifths, 153), 5), 1, 1)
    if part == "month":
        since_march = quotient(fifths, 153)
        return line(ops, remainder(line(ops, since_march, 1, 2), 12), 1, 1)
    centuries = ops.operate(quotient(quarters, _DAYS_IN_400_YEARS), "*", 100)
    is_next = indicator(ops, ops.operate(day_of_year, ">=", _DAYS_FROM_MARCH_TO_JANUARY))
    return ops.total([centuries, quotient(in_century, _DAYS_IN_4_YEARS), is_next])
