"""The lift table: rows sorted by their prediction and cut into ten groups of equal weight."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from foldwise.metrics.ordering import PREDICTED, SEEN, SIZE
from foldwise.metrics.tally import Tally
from foldwise.numerics.arrays import Array
from foldwise.numerics.logits import sigmoid

_GROUPS = 10


class Tenth(Struct, frozen=True):
    """`lift` and `captured` are None where a target is negative, or all are 0."""

    label: str | None  # the class whose probability sorts the rows
    tenth: int  # 1 has the highest predictions
    weight: float  # its rows, weights, trials or exposure
    predicted: float  # the mean for a weight of 1
    actual: float
    lift: float | None  # `actual` over that of all rows
    captured: float | None  # the share of the whole target that is in this tenth and those before


@np.errstate(all="ignore")
def lift_table(tally: Tally, classes: Sequence[str] = ()) -> tuple[Tenth, ...]:
    """`classes` are the modelled ones. With more than two, each has ten lines of its own."""
    if ordering := tally.ordering:
        totals = ordering.totals(SIZE, PREDICTED, SEEN)
        return tuple(_tenths(None, *totals, has_shares=not ordering.has_negative))
    table = []
    for label, ranking in zip(classes[len(classes) == 2 :], tally.rankings, strict=True):
        curve = ranking.curve()
        sizes = curve.positive + curve.negative
        predicted = sizes * sigmoid(curve.log_odds)
        table += _tenths(label, sizes, predicted, curve.positive, has_shares=True)
    return tuple(table)


def _tenths(
    label: str | None, sizes: Array, predicted: Array, seen: Array, *, has_shares: bool
) -> list[Tenth]:
    """Rows that tie, or that straddle two tenths, are shared between them."""
    ends = np.r_[0, sizes.cumsum()]
    cuts, size = np.linspace(0, ends[-1], _GROUPS + 1), float(ends[-1] / _GROUPS)
    expected, found = (np.interp(cuts, ends, np.r_[0, own.cumsum()]) for own in (predicted, seen))
    means = np.diff([expected, found]) / size
    if not np.isfinite(means).all():
        return []
    shares = [[None, None]] * _GROUPS
    if has_shares and found[-1] > 0:
        shares = (np.c_[_GROUPS * np.diff(found), found[1:]] / found[-1]).tolist()
    return [
        Tenth(label, at + 1, size, mean, actual, *shares[at])
        for at, (mean, actual) in enumerate(means.T.tolist())
    ]
