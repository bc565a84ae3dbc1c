"""One column's ways of bending, from the smoothest to the roughest.

A curve is a sum of ramps between knots, whose heights have independent normal priors: a random
walk, which does not depend on the sign of x. Its modes are that prior's principal components on
the rows (Demmler and Reinsch). They are uncorrelated and have unit variance, so the prior becomes
one variance for each, and the faint ones can be left out.
"""

from dataclasses import dataclass

import numpy as np

from foldwise.numerics.arrays import Array
from foldwise.numerics.interpolation import interpolate, locate

_TAIL = 0.01  # a knot this far from each end keeps a few far values from tilting a whole segment
_BY_DISTANCE = 0.6  # the share of the walk's variance that is spread by distance, not by rows
_FAINTEST = 1e-7  # of the first mode's variance


@dataclass(frozen=True, eq=False)
class Axis:
    """Functions of one input, as a table. A number's are straight between its knots.

    A label's table has a row for each of `levels`, one for the others, and zeros for an unseen one.
    """

    input: int
    knots: Array  # empty for a label
    levels: Array
    row_of_level: Array
    modes: Array  # (rows of the table, modes)
    variances: Array  # of each mode under the prior, falling from 1

    def place(self, values: Array) -> tuple[Array, Array | None]:
        """Where numbers with no gaps, or positions of levels, fall in the table."""
        return locate(self.knots, values) if len(self.knots) else (self.row_of_level[values], None)

    def columns(self, values: Array, count: int | None = None) -> Array:
        """The first `count` modes as (modes, rows), in single precision."""
        left, share = self.place(values)
        place = left, None if share is None else share.astype(np.float32)
        return np.ascontiguousarray(
            interpolate(self.modes[:, :count].astype(np.float32), [place]).T, np.float32
        )


@dataclass(frozen=True)
class Distribution:
    """A number's distinct values, and the share of the weight at each."""

    values: Array
    shares: Array

    @classmethod
    def of(cls, x: Array, w: Array) -> "Distribution":
        values, place = np.unique(x, return_inverse=True)
        return cls(values, np.bincount(place, w) / w.sum())

    def knots(self, segments: int) -> Array:
        """At even quantiles, where no value counts for more than one segment."""
        knots, shares = self.values, self.shares
        if len(knots) > segments + 1:
            for _ in range(3):
                shares = np.minimum(shares, shares.sum() / segments)
            middles = (shares.cumsum() - shares / 2) / shares.sum()
            levels = np.r_[np.linspace(0, 1, segments + 1), _TAIL, 1 - _TAIL]
            places = np.interp(levels, middles, np.arange(len(middles))).round().astype(int)
            knots = knots[np.unique(places)]
        gaps = np.diff(knots)
        return rounded(knots, np.minimum(np.r_[gaps[0], gaps], np.r_[gaps, gaps[-1]]))


def rounded(ascending: Array, gaps: Array) -> Array:
    """Readable numbers, each within a small share of its gap. The ends move outwards."""
    digits = (-np.floor(np.log10(gaps / 30))).astype(int).tolist()
    near = np.array(list(map(round, ascending.tolist(), digits)))
    for end, outwards in [(0, -1), (-1, 1)]:
        if (near[end] - ascending[end]) * outwards < -1e-6 * gaps[end]:
            near[end] = round(float(near[end]) + outwards * 10.0 ** -digits[end], digits[end])
    return near


def number_axis(position: int, seen: Distribution, segments: int) -> Axis:
    knots = seen.knots(segments)
    count, (left, share) = len(knots), locate(knots, seen.values)
    below, above = seen.shares * (1 - share), seen.shares * share
    # The means of the functions that are 1 at one knot and 0 at the rest, and of their products.
    mass = np.bincount(left, below, count) + np.bincount(left + 1, above, count)
    between = np.bincount(left, below * share, count - 1)
    products = np.diag(mass - np.r_[between, 0] - np.r_[0, between])
    products += np.diag(between, 1) + np.diag(between, -1)
    by_rows, by_distance = (mass[1:] + mass[:-1]) / 2, np.diff(knots) / (knots[-1] - knots[0])
    steps = (1 - _BY_DISTANCE) * by_rows + _BY_DISTANCE * by_distance
    ramps = np.tri(count, count - 1, -1) * np.sqrt(steps)
    none = np.zeros(0, int)
    return Axis(position, knots, none, none, *_principal(ramps - mass @ ramps, products))


def label_axis(position: int, shares: Array, most: int, rarest: float) -> Axis:
    """The commonest levels have their own effects, and the others share one."""
    count = max(1, min(most, int((shares >= rarest).sum())))
    levels = np.sort(np.argsort(-shares.round(12), kind="stable")[:count])
    row_of_level = np.where(shares > 0, len(levels), len(levels) + 1)
    row_of_level[levels] = np.arange(len(levels))
    mass = np.bincount(row_of_level, shares, len(levels) + 2)
    known = mass * (mass >= rarest)  # too few others are given the average, as an unseen level is
    effects = np.eye(len(mass), count) - known[:count] / (known.sum() or 1)
    effects *= (known > 0)[:, None]
    # Equal shares would leave the modes, and so the choice among them, to rounding.
    effects *= 1 + 1e-3 * np.linspace(0, 1, len(levels))
    return Axis(position, np.zeros(0), levels, row_of_level, *_principal(effects, np.diag(mass)))


def _principal(functions: Array, products: Array) -> tuple[Array, Array]:
    variances, vectors = np.linalg.eigh(functions.T @ products @ functions)
    kept = np.flatnonzero(variances > max(_FAINTEST * variances[-1], 1e-12))[::-1]
    modes = functions @ vectors[:, kept] / np.sqrt(variances[kept])
    return modes, variances[kept] / (variances[-1] or 1)
