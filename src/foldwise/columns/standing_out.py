"""Finding the days on which a daily series stands out year after year."""

import functools
import warnings
from collections.abc import Iterator

import numpy as np
import polars as pl
from scipy import special

from foldwise.columns.derived.days import Day
from foldwise.columns.derived.expressions import WEEKDAYS
from foldwise.numerics.arrays import Array

_FALSE_ALARMS = 0.02  # the chance that noise yields any day at all
_TAILS = 5  # the degrees of freedom of a day's noise, as storms and strikes happen
_WEEKS, _NEAR = 4, 10  # the weeks, and then the days, to each side that a day is compared with
_MOST_DAYS, _FEW_VALUES = 40, 20
# Levels are data, so their names depend on no locale.
_MONTHS = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
]
_LENGTHS = (31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31)


def _rules() -> Iterator[Day]:
    for month, (name, length) in enumerate(zip(_MONTHS, _LENGTHS, strict=True), 1):
        for day in range(1, length + 1):
            yield Day(f"{day} {name}", (), month, day, day)
        weeks = {"first": 1, "second": 8, "third": 15, "fourth": 22}
        weeks |= {"last": length - 6} if month != 2 else {}
        for week, first in weeks.items():
            for weekday, own in enumerate(WEEKDAYS, 1):
                yield Day(f"{week} {own} of {name}", (), month, first, first + 6, weekday)
            if week != "last":  # a bridge to the weekend
                bridge = f"Friday after the {week} Thursday of {name}"
                yield Day(bridge, (), month, first + 1, first + 7, 5)
        for day in range(1, length + 1):  # in place of a holiday that falls on a weekend
            for weekday in (1, 5):
                yield Day(f"{WEEKDAYS[weekday - 1]} {day} {name}", (), month, day, day, weekday)


@functools.cache
def _candidates() -> list[Day]:
    return list(_rules())


def standing_out(dates: Array, means: Array) -> list[Day]:
    """The surest first. `dates` rise, and `means` has a column for each series of the target."""
    if len(dates) < 2 or np.ptp(dates) < 365:
        return []
    when = dates.astype("M8[D]")
    month = when.astype("M8[M]").astype(int) % 12 + 1
    day, weekday = (when - when.astype("M8[M]")).astype(int) + 1, (dates + 3) % 7 + 1
    scores = np.column_stack([_scores(dates, own, month, weekday) for own in means.T])
    is_open = ~np.isnan(scores).any(axis=1)
    by_month = {own: np.flatnonzero(is_open & (month == own)) for own in range(1, 13)}
    tried = {}
    for rule in _candidates():
        at = by_month[rule.month]
        at = at[(day[at] >= rule.first) & (day[at] <= rule.last)]
        if len(at := at[weekday[at] == rule.weekday] if rule.weekday else at) > 1:
            tried[rule] = at
    bar = -special.ndtri(_FALSE_ALARMS / 2 / max(len(tried), 1) / means.shape[1])
    found: list[Day] = []
    while len(found) < _MOST_DAYS:
        # Days that a surer rule has taken are no evidence for another.
        evidence = {rule: _evidence(scores[at[is_open[at]]]) for rule, at in tried.items()}
        if not (tried := {rule: at for rule, at in tried.items() if evidence[rule] > bar}):
            break
        found.append(max(tried, key=evidence.__getitem__))
        is_open[tried[found[-1]]] = False
    return found


def _evidence(scores: Array) -> float:
    """A z score that most of the years must bear out, so that one wild year is not enough."""
    if (years := len(scores)) < 2:
        return 0.0
    both = np.sort(np.c_[scores, -scores], axis=0)
    return float(np.minimum(both.mean(axis=0), both[(years - 1) // 2]).max() * np.sqrt(years))


def _scores(dates: Array, y: Array, month: Array, weekday: Array) -> Array:
    """How far each day lies from its neighbours, as a normal score. NaN if it has none."""

    def less_neighbours(values: Array, steps: Array) -> Array:
        wanted = dates[:, None] + np.r_[-steps, steps]
        at = np.searchsorted(dates, wanted).clip(max=len(dates) - 1)
        around = np.where(dates[at] == wanted, values[at], np.nan)
        with warnings.catch_warnings(action="ignore"):
            return np.asarray(values - np.nanmedian(around, axis=1))

    gaps = less_neighbours(y, 7 * np.arange(1, _WEEKS + 1))
    gaps = less_neighbours(gaps, np.arange(1, _NEAR + 1))
    if not (known := ~np.isnan(gaps)).any():
        return gaps

    def spread(among: Array) -> float:
        sizes = np.abs(gaps[among & known])
        return float(np.quantile(sizes, 0.75) / 1.15) if len(sizes) else 0.0

    if not (usual := spread(known)) or len(np.unique(y)) < _FEW_VALUES:  # only ranks can be trusted
        return np.asarray(
            special.ndtri(pl.Series(gaps, nan_to_null=True).rank().to_numpy() / (known.sum() + 1))
        )
    scale = np.full(len(y), usual)
    for part in (month, weekday):  # a noisy season or weekday has no more holidays than another
        scale *= np.array([max(spread(part == k) / usual, 1) for k in range(13)])[part]
    return np.asarray(-np.sign(gaps) * special.ndtri(special.stdtr(_TAILS, -np.abs(gaps) / scale)))
