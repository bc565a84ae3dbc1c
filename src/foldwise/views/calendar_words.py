"""Places on a cycle as people say them: times of day, dates and parts of months."""

from datetime import date, timedelta

import numpy as np

from foldwise.columns.inputs import NumberInput
from foldwise.formatting import number
from foldwise.messages import say
from foldwise.numerics.arrays import Array

_MONTHS = (
    *(say("January"), say("February"), say("March"), say("April"), say("May"), say("June")),
    *(say("July"), say("August"), say("September"), say("October")),
    *(say("November"), say("December")),
)


def _date(day: float) -> date:
    """A season counts the days of a leap year from 0."""
    return date(2000, 1, 1) + timedelta(int(day) % 366)


def place_on_cycle(entry: NumberInput, value: float) -> str:
    if entry.part == "hour":
        return "{:02}:{:02}".format(*divmod(round(60 * value), 60))
    if entry.part == "season":
        day = _date(value)
        return say("{day} {month}", day=day.day, month=_MONTHS[day.month - 1])
    return str(round(value) or 31) if entry.part == "day" else number(value, 3)


def cycle_ticks(entry: NumberInput) -> list[tuple[float, str]]:
    """Each quarter's start."""
    starts = [0, 91, 182, 274] if entry.part == "season" else np.arange(5) * (entry.period or 0) / 4
    return [(float(start), place_on_cycle(entry, start)) for start in starts]


def _time_of_year(value: float) -> str:
    day = _date(value)
    month = _MONTHS[day.month - 1]
    if day.day <= 10:
        return say("early {month}", month=month)
    return say("mid-{month}", month=month) if day.day <= 20 else say("late {month}", month=month)


def describe_cycle(entry: NumberInput, x: Array, y: Array, reach: Array) -> str:
    """A cycle has no direction, only a top and a bottom. The band is `y ± reach`."""
    top, bottom = np.argmax(y - reach), np.argmin(y + reach)
    if y[top] - reach[top] <= y[bottom] + reach[bottom]:
        return say("has no clear high or low")
    if entry.part == "season":
        high, low = _time_of_year(x[top]), _time_of_year(x[bottom])
        return say("is highest in {high}, lowest in {low}", high=high, low=low)
    high, low = (place_on_cycle(entry, x[at]) for at in (top, bottom))
    if entry.part == "day":
        return say("is highest around day {high}, lowest around day {low}", high=high, low=low)
    return say("is highest around {high}, lowest around {low}", high=high, low=low)
