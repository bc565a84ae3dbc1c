"""One input's places, and its ways of varying over them, from the smoothest to the roughest.

A function of a number is a table of values at knots, and is straight between them. A smooth prior
on that table has principal components on the rows, its *modes* (Demmler and Reinsch). They are
uncorrelated and have unit variance, so the prior becomes one variance for each, and the faint ones
can be left out. An axis is learned from x alone.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from foldwise.numerics.arrays import Array
from foldwise.numerics.interpolation import Apart, Place, locate
from foldwise.terms.readings import Readings

_TAIL = 0.01  # a knot this far from each end keeps a few far values from tilting a whole segment
_BY_DISTANCE = 0.6  # smoothness is measured on this blend of the values and their ranks
_FIRST_BEND = 0.3  # the rough prior's variance of the first bend, where the trend's is 1
_FAINTEST = 1e-9  # of the first mode's variance
# A code, such as 999, is an extreme value in so many rows, and further from all others than this
# share of their range.
_CODE_ROWS, _CODE_SHARE, _CODE_GAP, _CODE_STEPS, _MOST_CODES = 5, 0.002, 0.5, 2, 3


@dataclass(frozen=True, eq=False)
class Axis:
    """A number has a place for each knot, then for each value that stands `apart`. A label has one
    for each of `levels`, one for the others, and one that holds zeros for an unseen level."""

    input: int
    modes: Array  # (places, modes)
    spectra: Array  # (2, modes): their variances under a rough prior and under a smooth one
    mass: Array  # the share of the rows at each place
    knots: Array
    apart: Apart = ()
    levels: Array = field(default_factory=lambda: np.zeros(0, int))
    place_of_level: Array = field(default_factory=lambda: np.zeros(0, int))
    period: float | None = None  # if its ends are joined

    def place(self, readings: Readings) -> Place:
        key = self.input, self.knots.tobytes(), self.place_of_level.tobytes()
        if key not in readings.known:
            x = readings[self.input]
            if len(self.knots):
                x = x % self.period if self.period else x
                readings.known[key] = locate(self.knots, x, self.apart, compiled=readings.is_long)
            else:
                readings.known[key] = self.place_of_level[x], None
        place: Place = readings.known[key]
        return place

    def columns(self, readings: Readings, count: int, dtype: type) -> Array:
        """At least the first `count` modes, as (modes, rows)."""
        known = readings.known.get((self, dtype))
        if known is None or len(known) < count:
            left, share = self.place(readings)
            table: Array = self.modes.T[:count].astype(dtype)
            known = table.take(left, axis=1)
            if share is not None:
                known += np.diff(table).take(left, axis=1) * share.astype(dtype)
            readings.known[self, dtype] = known
        return np.asarray(known)

    @property
    def line(self) -> Array:
        """The number itself at each place, standardised; 0 at those that stand apart."""
        mass = self.mass[: len(self.knots)]
        centred = self.knots - mass @ self.knots / mass.sum()
        centred /= np.abs(centred).max()
        return np.pad(centred / np.sqrt(mass @ centred**2), (0, len(self.apart)))

    def finished(self, *, for_pair: bool, period: float | None = None) -> "Axis":
        """With its modes in order. Only a pair has modes for the values apart."""
        modes, spectra = self.modes, self.spectra
        for place, own in enumerate(self.mass[len(self.knots) :], len(self.knots)):
            if for_pair and (spread := own * (1 - own)):
                modes = np.c_[modes, ((np.arange(len(modes)) == place) - own) / np.sqrt(spread)]
                spectra = np.c_[spectra, [4 * spread] * 2]
        order = np.argsort(-spectra[0], kind="stable")
        return replace(self, modes=modes[:, order], spectra=spectra[:, order], period=period)

    def with_modes(self, modes: Array) -> "Axis":
        """These functions in place of its own, all alike under the prior."""
        return replace(self, modes=modes, spectra=np.ones((1, modes.shape[1])))


@dataclass(frozen=True)
class Distribution:
    """A number's distinct values with their shares of the weight, and the same for those apart."""

    values: Array
    shares: Array
    apart: Apart
    apart_shares: Array

    @classmethod
    def of(cls, x: Array, w: Array, *, has_missing: bool, may_have_codes: bool) -> "Distribution":
        order = np.argsort(x)[: np.count_nonzero(~np.isnan(x))]
        ascending = x[order]
        starts = np.flatnonzero(np.r_[True, ascending[1:] != ascending[:-1]][: len(order)])
        values, rows = ascending[starts], np.diff(np.r_[starts, len(order)])
        shares = np.add.reduceat(w[order], starts) / w.sum() if len(order) else np.zeros(0)
        is_code = np.zeros(len(values), bool)
        if may_have_codes:
            is_code = _codes(values, rows >= max(_CODE_ROWS, _CODE_SHARE * len(x)))
        apart = (*values[is_code].tolist(), *[None] * has_missing)
        more = np.r_[shares[is_code], [max(1 - shares.sum(), 0)] * has_missing]
        return cls(values[~is_code], shares[~is_code], apart, more)

    def reaching(self, ends: tuple[float, float] | None) -> "Distribution":
        """Out to the `ends` of the rows that a sample was drawn from, unless those are codes."""
        if ends is None or not len(self.values):
            return self
        low = [ends[0]] * bool(ends[0] < self.values[0] and ends[0] not in self.apart)
        high = [ends[1]] * bool(ends[1] > self.values[-1] and ends[1] not in self.apart)
        shares = np.pad(self.shares, (len(low), len(high)), constant_values=1e-9)
        return replace(self, values=np.r_[low, self.values, high], shares=shares)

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


def _codes(values: Array, is_common: Array) -> Array:
    """Which of these rising values are codes. The ordinary ones that remain must be several."""
    is_code, low, high = np.zeros(len(values), bool), 0, len(values) - 1
    for _ in range(2):  # a code at one end hides the gap at the other
        for count in range(_MOST_CODES, 0, -1):
            top, bottom = high - count, low + count
            if top - low < 3:
                continue
            if is_common[top + 1 : high + 1].all() and high == len(values) - 1:
                high = top if _leaps(values[low : top + 2], is_common[top]) else high
            if is_common[low:bottom].all() and not low and high - bottom >= 3:
                downwards = -values[bottom - 1 : high + 1][::-1]
                low = bottom if _leaps(downwards, is_common[bottom]) else low
    is_code[:low] = is_code[high + 1 :] = True
    return is_code


def _leaps(rising: Array, is_series: bool) -> bool:
    """Whether the last value is far from the rest. In a series of common values, such as doses
    that double, it must also go well beyond the next step."""
    before, reach, whole = rising[-3:] - rising[0]
    next_step = (reach - before) * reach / before if is_series else 0
    return bool(whole - reach > max(_CODE_GAP * reach, _CODE_STEPS * next_step))


def rounded(ascending: Array, gaps: Array) -> Array:
    """Readable numbers, each within a small share of its gap. The ends move outwards."""
    digits = (-np.floor(np.log10(gaps / 30))).astype(int).tolist()
    near = np.array(list(map(round, ascending.tolist(), digits)))
    for end, outwards in [(0, -1), (-1, 1)]:
        if (near[end] - ascending[end]) * outwards < -1e-6 * gaps[end]:
            near[end] = round(float(near[end]) + outwards * 10.0 ** -digits[end], digits[end])
    return near


def number_axis(position: int, seen: Distribution, knots: Array, *, for_pair: bool) -> Axis:
    """The smooth prior penalises second differences. The rough one has the root of its variances,
    as a penalty on first differences would."""
    count, (left, share) = len(knots), locate(knots, seen.values)
    below, above = seen.shares * (1 - share), seen.shares * share
    # The means of the functions that are 1 at one knot and 0 at the rest, and of their products.
    mass = np.bincount(left, below, count) + np.bincount(left + 1, above, count)
    between = np.bincount(left, below * share, count - 1)
    products = np.diag(mass - np.r_[between, 0] - np.r_[0, between])
    products += np.diag(between, 1) + np.diag(between, -1)
    by_rows = (mass[1:] + mass[:-1]) / 2 / mass.sum()
    steps = (1 - _BY_DISTANCE) * by_rows + _BY_DISTANCE * np.diff(knots) / np.ptp(knots)
    t = np.r_[0, steps.cumsum()]
    trend = t - mass @ t / mass.sum()
    trend /= np.sqrt(trend @ products @ trend)
    kinks = np.maximum(t[:, None] - t[1:-1], 0) * np.sqrt(steps[1:] + steps[:-1])
    kinks -= mass @ kinks / mass.sum() + np.outer(trend, trend @ products @ kinks)
    bends, variances = principal(kinks, products)
    modes = np.pad(np.c_[trend, bends], ((0, len(seen.apart)), (0, 0)))
    rough = np.r_[1, _FIRST_BEND * np.sqrt(variances)]
    spectra = np.array([rough, rough**2])
    whole = np.r_[mass, seen.apart_shares]
    return Axis(position, modes, spectra, whole, knots, seen.apart).finished(for_pair=for_pair)


def label_axis(position: int, shares: Array, most: int, rarest: float) -> Axis:
    """The commonest levels have their own effects, and the others share one."""
    count = max(1, min(most, int((shares >= rarest).sum())))
    levels = np.sort(np.argsort(-shares.round(12), kind="stable")[:count])
    place_of_level = np.where(shares > 0, len(levels), len(levels) + 1)
    place_of_level[levels] = np.arange(len(levels))
    mass = np.bincount(place_of_level, shares, len(levels) + 2)
    known = mass * (mass >= rarest)  # too few others are given the average, as an unseen level is
    effects = np.eye(len(mass), count) - known[:count] / (known.sum() or 1)
    effects *= (known > 0)[:, None]
    # Equal shares would leave the modes, and so the choice among them, to rounding.
    effects *= 1 + 1e-3 * np.linspace(0, 1, len(levels))
    modes, variances = principal(effects, np.diag(mass))
    spectra = np.array([variances, variances])
    return Axis(position, modes, spectra, mass, np.zeros(0), (), levels, place_of_level)


def principal(functions: Array, products: Array) -> tuple[Array, Array]:
    variances, vectors = np.linalg.eigh(functions.T @ products @ functions)
    largest = variances.max(initial=1e-300)
    kept = np.flatnonzero(variances > max(_FAINTEST * largest, 1e-14))[::-1]
    return functions @ vectors[:, kept] / np.sqrt(variances[kept]), variances[kept] / largest
