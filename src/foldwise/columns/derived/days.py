"""Special days, as a model file holds them, and which of them a date is."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from foldwise.numerics.arrays import Array
from foldwise.numerics.ops import Ops, V, line

ORDINARY = "ordinary day"
MONTH = 32  # a day's place in the year is this times its month, plus its day of the month
_MOST_DAYS = 200_000  # from 1970, either way


class Day(Struct, frozen=True, omit_defaults=True):
    """Either some `dates`, or a rule that holds in every year."""

    name: str
    dates: tuple[int, ...] = ()  # in days since 1970
    month: int = 0
    first: int = 0  # the days of that month on which it can fall
    last: int = 0
    weekday: int = 0  # Monday is 1, and 0 is any

    @property
    def is_sound(self) -> bool:
        if self.dates:
            return max(map(abs, self.dates)) < _MOST_DAYS and not self.month
        return (
            1 <= self.month <= 12 and 1 <= self.first <= self.last <= 31 and 0 <= self.weekday < 8
        )

    @property
    def cells(self) -> tuple[slice, slice]:
        """Of a rule, in a table by place in the year and by weekday."""
        start = MONTH * self.month
        weekdays = slice(self.weekday, self.weekday + 1 if self.weekday else None)
        return slice(start + self.first, start + self.last + 1), weekdays


def empty_calendar() -> Array:
    return np.zeros((13 * MONTH, 8))


def which_day(ops: Ops[V], days: Sequence[Day], date: V, month: V, day: V, weekday: V) -> V:
    """The position from 1 of the first that fits, or else 0. Dates go before rules."""
    listed = [date for own in days for date in own.dates]
    before = min(listed, default=0) - 1
    by_rule, by_date = empty_calendar(), np.zeros(max(listed, default=0) - before + 2)
    for position, own in reversed(list(enumerate(days, 1))):
        if own.dates:
            by_date[np.array(own.dates) - before] = position
        else:
            by_rule[own.cells] = position

    def within(x: V, size: int) -> V:
        held = ops.call("least", ops.call("greatest", x, 0.0), size - 1.0)
        return ops.where(ops.is_nothing(date), 0.0, held)

    found = ops.total([0.0])
    if by_rule.any():
        place = ops.operate(line(ops, month, MONTH, 0), "+", day)
        found = ops.look_up(by_rule, [within(place, len(by_rule)), within(weekday, 8)])
    if listed:
        since = within(line(ops, ops.call("floor", date), 1, -before), len(by_date))
        named = ops.look_up(by_date, [since])
        found = ops.where(ops.operate(named, ">", 0), named, found) if by_rule.any() else named
    return ops.where(ops.is_nothing(date), ops.nothing(), found)
