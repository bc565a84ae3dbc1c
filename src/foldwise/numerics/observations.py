"""Distributions of one count, amount or share, each set by its mean and its variance.

Every array has one entry for each row.
"""

from collections.abc import Callable
from typing import Protocol

import numpy as np
from scipy import special

from foldwise.numerics.arrays import Array

_ALMOST_POISSON = 1e-6  # of the variance's excess over the mean
_LARGEST_SEARCHED = 1e9  # beyond this mean, a count is as good as continuous
_MOST_SUMMED = 64  # successes whose chances are added one by one


class Distribution(Protocol):
    def chances(self, y: Array) -> tuple[Array, Array]:
        """P(Y < y) and P(Y ≤ y)."""

    def quantile(self, level: Array) -> Array:
        """The least y for which P(Y ≤ y) reaches the level."""


class Amounts:
    """A gamma distribution. Below a `power` of 2 it has a mass at zero too.

    The mass is that of Tweedie's compound Poisson distribution, exp(−mean² / ((2 − p) variance)),
    and the gamma part keeps the mean and the variance. `relative` is the variance over mean².
    """

    def __init__(self, mean: Array, relative: Array, power: float = 2.0) -> None:
        self._positive = np.ones(len(mean))
        if power < 2:
            self._positive = -np.expm1(-1 / ((2 - power) * relative))
            relative = relative * self._positive - (1 - self._positive)
        self._shape = 1 / np.maximum(relative, 1e-12)
        self._scale = mean / self._positive / self._shape

    def chances(self, y: Array) -> tuple[Array, Array]:
        through = (
            1 - self._positive + self._positive * special.gammainc(self._shape, y / self._scale)
        )
        return np.where(y > 0, through, 0), through

    def quantile(self, level: Array) -> Array:
        within = ((level - (1 - self._positive)) / self._positive).clip(0, 1 - 1e-16)
        return np.asarray(self._scale * special.gammaincinv(self._shape, within))


class Counts:
    """A negative binomial distribution, or Poisson's where the variance is at most the mean."""

    def __init__(self, mean: Array, relative: Array) -> None:
        self._mean, self._relative = mean, np.maximum(relative, 1 / mean)
        self._excess = self._relative * mean - 1

    def _through(self, count: Array, rows: Array) -> Array:
        mean, excess, found = self._mean[rows], self._excess[rows], np.zeros(len(count))
        plain, mixed = (count >= 0) & (excess < _ALMOST_POISSON), excess >= _ALMOST_POISSON
        mixed &= count >= 0
        found[plain] = special.pdtr(count[plain], mean[plain])
        excess = excess[mixed]
        found[mixed] = special.betainc(mean[mixed] / excess, count[mixed] + 1, 1 / (1 + excess))
        return found

    def chances(self, y: Array) -> tuple[Array, Array]:
        rows = np.arange(len(y))
        return self._through(np.ceil(y) - 1, rows), self._through(np.floor(y), rows)

    def quantile(self, level: Array) -> Array:
        # Wilson and Hilferty's cube is close to the gamma distribution with the same two moments.
        ninth, score = np.minimum(self._relative, 9) / 9, special.ndtri(level).clip(-40, 40)
        found = np.round(self._mean * np.maximum(1 - ninth + score * np.sqrt(ninth), 0) ** 3)
        rows = np.flatnonzero(self._mean < _LARGEST_SEARCHED)
        found[rows] = _least_whole(
            lambda count, at: self._through(count, rows[at]) >= level[rows[at]], found[rows]
        )
        return np.asarray(found)


def _least_whole(is_enough: Callable[[Array, Array], Array], guess: Array) -> Array:
    """For each row, the least number from 0 on that `is_enough`, given numbers and their rows.

    Steps away from the guess double until they pass the answer, and then the gap is halved.
    """
    short, enough = np.full(len(guess), -1.0), np.full(len(guess), 2.0**52)
    rows, tried, step = np.arange(len(guess)), guess, 1.0
    while len(rows):
        holds = is_enough(tried, rows)
        enough[rows[holds]], short[rows[~holds]] = tried[holds], tried[~holds]
        is_open = enough[rows] - short[rows] > 1
        rows, holds = rows[is_open], holds[is_open]
        low, high = short[rows], enough[rows]
        reach = np.minimum(step, (high - low) // 2)
        tried, step = np.where(holds, high - reach, low + reach), 2 * step
    return enough


def _beta_shapes(mean: Array, correlation: Array) -> tuple[Array, Array]:
    """Of the beta distribution whose variance is correlation · mean · (1 − mean)."""
    size = 1 / correlation.clip(1e-9, 1 - 1e-6) - 1
    return mean * size, (1 - mean) * size


class Shares:
    """A beta distribution. A share that is nearer than `edge` to 0 or 1 is exactly that."""

    def __init__(self, mean: Array, variance: Array, edge: float = 0.0) -> None:
        self._shapes, self._edge = _beta_shapes(mean, variance / (mean * (1 - mean))), edge

    def chances(self, y: Array) -> tuple[Array, Array]:
        found = special.betainc(*self._shapes, y.clip(self._edge, 1 - self._edge))
        return np.where(y > 0, found, 0), np.where(y < 1, found, 1)

    def quantile(self, level: Array) -> Array:
        # SciPy's inverse can fail further out than this.
        found = special.betaincinv(*self._shapes, level.clip(1e-15, 1 - 1e-15))
        is_end = np.minimum(found, 1 - found) < self._edge
        return np.asarray(np.where(is_end, found.round(), found))


class Successes:
    """A beta-binomial distribution, as a share of the trials. `between` is its beta's variance.

    The chances of the first few successes are summed exactly, or of the first few failures if
    those are rarer. The rest come from a beta distribution, cut into trials + 1 equal steps.
    """

    def __init__(self, mean: Array, between: Array, trials: Array) -> None:
        self._trials, self._is_flipped = np.maximum(trials.round(), 1), mean > 0.5
        n, rare = self._trials, np.minimum(mean, 1 - mean)
        single = rare * (1 - rare)
        correlation = (between / single).clip(1e-9, 1 - 1e-6)
        self._shapes = _beta_shapes(rare, correlation)
        centre = (n * rare + 0.5) / (n + 1)
        variance = n * single * (1 + (n - 1) * correlation) / (n + 1) ** 2
        self._smooth = np.array([centre, variance])

    def _sum(self, last: Array, level: Array) -> tuple[Array, Array]:
        """Add chances from 0 on, until the count `last` or the level. Return count and sum."""
        (a, b), n = self._shapes, self._trials
        chance = np.exp(special.betaln(a, n + b) - special.betaln(a, b))
        counts, totals, rows = np.zeros(len(n)), chance.copy(), np.arange(len(n))
        for k in range(_MOST_SUMMED):
            goes_on = (totals[rows] < level[rows]) & (k < last[rows])
            if not goes_on.all():
                rows, chance, a, b, n = (own[goes_on] for own in (rows, chance, a, b, n))
            chance = chance * ((n - k) * (k + a) / ((k + 1) * (n - (k + 1) + b)))
            counts[rows] = k + 1
            totals[rows] += chance
        return counts, totals

    def _through(self, count: Array) -> Array:
        n, is_summed = self._trials, count <= _MOST_SUMMED
        summed = self._sum(count * is_summed, np.full(len(n), np.inf))[1]
        smooth = Shares(*self._smooth).chances((count + 1) / (n + 1))[1]
        return np.where(count < 0, 0, np.where(is_summed, summed, smooth))

    def chances(self, y: Array) -> tuple[Array, Array]:
        flipped = self._is_flipped
        count = np.round(self._trials * np.where(flipped, 1 - y, y))
        below, through = self._through(count - 1), self._through(count)
        return np.where(flipped, 1 - through, below), np.where(flipped, 1 - below, through)

    def quantile(self, level: Array) -> Array:
        n, level = self._trials, np.where(self._is_flipped, 1 - level, level)
        count, total = self._sum(n, level)
        if (is_beyond := (total < level) & (count < n)).any():
            smooth = Shares(*self._smooth[:, is_beyond]).quantile(level[is_beyond])
            most = n[is_beyond]
            count[is_beyond] = np.floor(smooth * (most + 1)).clip(_MOST_SUMMED + 1, most)
        return np.asarray(np.where(self._is_flipped, n - count, count) / n)
