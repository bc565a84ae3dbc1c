"""Telling a wild value from a long tail, by the gap that parts it from the other values.

Distances d are measured from the far side of the column. A few values are cut off from the rest
when the nearest of them is r times as far as the next value, with

    r > 4   and   ln r > 7 h

where h is the mean of ln d over the values just inside the gap, less the least of them (Hill's
estimate of the tail's weight). A tail that goes on as it began leaves such a gap about once in
e⁷ ≈ 1,000 columns, however skewed it is. An r above 50 is a gap in any tail.

A value that many rows share beyond a gap, such as 999, is a code and no slip of the hand.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from foldwise.columns.numeric.summary import NumberProfile, order_statistics
from foldwise.numerics.arrays import Array

_LEAST_RATIO, _TAIL_WEIGHTS = 4, 7
_FEW_ROWS_RATIO = 20  # where too few rows lie inside the gap to show a tail
_SURE_RATIO = 50  # a gap in any tail
_MOST_SHARE, _MOST_VALUES = 0.1, 20  # of the rows, and of different values, beyond a gap
_CODE_SHARE, _FEWEST_CODED = 0.01, 5  # the least share, and number, of rows that make a code
_FEWEST_ROWS, _FEWEST_IN_TAIL, _MOST_IN_TAIL = 8, 3, 20
_KEPT = _MOST_VALUES + _MOST_IN_TAIL + 1


def may_have_gaps(found: Sequence[NumberProfile], sample: Array) -> Array:
    """For each column of a (columns, rows) sample. False clears the column with no pass.

    The bar is well below that of `Tails.gaps`.
    """
    summaries = [(own.low, own.high, own.present, len(own.values)) for own in found]
    low, high, present, distinct = np.reshape(summaries, (-1, 4)).T
    lower, upper = order_statistics(sample, lambda n: [n // 4, n - 1 - n // 4])
    with np.errstate(all="ignore"):
        is_far = np.maximum(high - upper, lower - low) > _LEAST_RATIO * (upper - lower)
    is_unknown = (~np.isnan(sample)).sum(axis=1) < _FEWEST_ROWS
    return np.asarray((distinct >= 3) & np.where(is_unknown, present >= _FEWEST_ROWS, is_far))


def rounded_up(value: float, span: float) -> float:
    """To the second digit of `span`, so that a saved model quotes no row."""
    if not 1e-300 < span < math.inf:
        return value
    digits = 1 - math.floor(math.log10(span))
    nearest = round(value, digits)
    return (nearest if nearest >= value else round(nearest + 10.0**-digits, digits)) + 0.0


def rounded_range(low: float, high: float) -> tuple[float, float] | None:
    if not low < high:
        return None
    return 0.0 - rounded_up(-low, high - low), rounded_up(high, high - low)


@dataclass(frozen=True)
class Tails:
    """A column's lowest and highest different values, in order, and how often each occurs."""

    values: Array
    counts: Array
    rows: int

    @classmethod
    def of(cls, x: Array) -> "Tails":
        x = x[~np.isnan(x)]
        values, counts = np.unique(x, return_counts=True)
        return cls(_ends(values), _ends(counts), len(x))

    def __add__(self, other: "Tails") -> "Tails":
        values, place = np.unique(np.concatenate([self.values, other.values]), return_inverse=True)
        counts = np.bincount(place, np.concatenate([self.counts, other.counts])).astype(int)
        return Tails(_ends(values), _ends(counts), self.rows + other.rows)

    def trend(self, latest: "Tails") -> int:
        """1 if these `latest` rows hold the highest values and not the lowest; −1 the reverse."""
        if not (size := min(_MOST_VALUES, len(self.values) // 4)):
            return 0
        recent = np.isin(self.values, latest.values)
        lead = float(recent[-size:].mean() - recent[:size].mean())
        return int(np.sign(lead)) if abs(lead) >= 0.5 else 0

    def gaps(self, side: int, room: float = 0.0, *, keep_codes: bool = False) -> list[float]:
        """A limit just past the last value inside each gap, the tightest first.

        `side` is 1 for the high end and −1 for the low. `room` widens the limit by that share of
        the column's span. With `keep_codes`, no limit cuts off a code.
        """
        if self.rows < _FEWEST_ROWS or len(self.values) < 3:
            return []
        values, counts = side * self.values[::-side], self.counts[::-side]  # the outermost first
        most = max(2 if self.rows >= 2 * _FEWEST_ROWS else 1, _MOST_SHARE * self.rows)
        # The far side may have wild values too, so the origin lies inside any of those.
        skipped = min(_MOST_VALUES, int(np.searchsorted(counts[::-1].cumsum(), most, "right")))
        distances = values - values[-1 - skipped]
        distances = distances[distances > 0][:_KEPT]
        steps = -np.diff(np.log(distances))[:_MOST_VALUES]
        if keep_codes:
            is_code = counts[: len(steps)] >= max(_FEWEST_CODED, _CODE_SHARE * self.rows)
            steps = steps[is_code.cumsum() == 0]
        limits = []
        for last in np.flatnonzero(steps > math.log(_LEAST_RATIO))[::-1]:
            inside = slice(last + 1, len(distances))
            rare = counts[: last + 1].sum() <= most
            if rare and steps[last] > _widest_step(distances[inside], counts[inside]):
                span = float(distances[last + 1])
                limits.append(side * rounded_up(float(values[last + 1]) + room * span, span) + 0.0)
        return limits


def _ends(ordered: Array) -> Array:
    return ordered if len(ordered) <= 2 * _KEPT else np.r_[ordered[:_KEPT], ordered[-_KEPT:]]


def _widest_step(distances: Array, counts: Array) -> float:
    """The largest ln r that a tail with these distances, the greatest first, accounts for."""
    rows = int(counts.sum())
    if rows < 2 * _FEWEST_IN_TAIL:
        return math.log(_FEW_ROWS_RATIO)
    size = min(_MOST_IN_TAIL, max(_FEWEST_IN_TAIL, rows // 5))
    logs = np.log(distances).repeat(np.minimum(counts, size + 1))[: size + 1]
    return min(_TAIL_WEIGHTS * float(logs[:-1].mean() - logs[-1]), math.log(_SURE_RATIO))
