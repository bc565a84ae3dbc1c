"""A count that varies more than its mean: a log link, and a variance of μ + μ²/θ."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from foldwise.families.family import OwnDerivatives
from foldwise.families.poisson import Poisson
from foldwise.families.tweedie import exponential
from foldwise.messages import say
from foldwise.numerics.arrays import Array

_STEP = 1e-3  # in log θ, for its derivatives
_LARGEST_LOG = 30.0
_STIRLING_FROM = 30.0


@dataclass(frozen=True)
class NegativeBinomial(Poisson):
    """loss = the log likelihood of the Poisson model that fits every row, less this one's.

    Unlike the deviance at each θ, that compares across θ. It is Poisson's loss as θ grows.
    Its own parameter is log θ.
    """

    theta: float = 1.0

    task, other_links = "negbin", ()
    target_rule = say("The target of a negbin model must be 0 or more.")
    is_learned, null_has_sums, rough_reach, default_errors = True, False, 0.0, "classical"

    @property
    def expected(self) -> Self:
        return replace(self, is_expected=True)

    @property
    def own(self) -> Array:
        return np.log([self.theta])

    def with_own(self, own: Array) -> Self:
        return replace(self, theta=math.exp(np.clip(own[0], -_LARGEST_LOG, _LARGEST_LOG)))

    def _in_theta(self, mean: Array, y: Array, theta: float) -> Array:
        """The part of the loss that depends on θ."""
        return np.asarray((y + theta) * np.log1p(mean / theta) - _by_count(_log_rising, y, theta))

    def half_deviance(self, z: Array, y: Array) -> Array:
        rest = _by_count(lambda y, _: self.constant(y), y, 0.0) - y * z
        return np.asarray(self._in_theta(exponential(z, 1, "rising"), y, self.theta) + rest)

    def floor(self, y: Array) -> Array:
        return np.asarray(2 * (self._in_theta(y, y, self.theta) - y))

    def differentiate(self, z: Array, y: Array, w: Array) -> tuple[Array, Array]:
        margins, counts = z[:, 0], y[:, None]
        loss, mean = w @ self.half_deviance(margins, counts), exponential(margins, 1, "rising")
        damping = 1 / (1 + mean / self.theta)
        np.multiply(mean - counts, damping, out=margins)
        return loss, w @ (mean * damping)

    differentiate_compiled = differentiate

    def curvature(self, z: Array, y: Array) -> Array:
        mean = exponential(z, 1, "rising")
        damping = 1 / (1 + mean / self.theta)
        seen = 1.0 if self.is_expected else (1 + y[:, None, None] / self.theta) * damping
        return np.asarray(mean * damping * seen, z.dtype)[:, None]

    def own_derivatives(self, z: Array, y: Array, w: Array) -> OwnDerivatives:
        """On average θ has no bearing on the margins, so nothing is crossed, as in R's glm.nb."""
        mean = exponential(z, 1, "rising")
        down, at, up = (
            self._in_theta(mean, y, self.theta * math.exp(side * _STEP)) for side in (-1, 0, 1)
        )
        information = np.reshape(w @ (up - 2 * at + down) / _STEP**2, (1, 1))
        return OwnDerivatives(((up - down) / (2 * _STEP))[:, None], None, information)

    def unit(self, means: Array, square: float, *, centred: bool) -> float:
        mean = super().unit(means, square, centred=centred) ** 2
        return math.sqrt(mean / (1 + mean / self.theta))


def _by_count(function: Callable[[Array, float], Array], y: Array, theta: float) -> Array:
    """Counts repeat, so the function is looked up in a table where that is shorter."""
    whole = y.astype(np.intp) if (most := y.max(initial=0)) < len(y) else None
    if whole is None or (whole != y).any():
        return function(y, theta)
    return np.asarray(function(np.arange(most + 1), theta)[whole])


def _log_rising(y: Array, theta: float) -> Array:
    """log Γ(y + θ) − log Γ(θ) − y log θ. For a large θ, Stirling's series keeps its digits."""
    from scipy.special import gammaln  # predicting needs no SciPy

    if theta < _STIRLING_FROM:
        return np.asarray(gammaln(y + theta) - gammaln(theta) - y * math.log(theta))
    rest = [(1 / 12 - (1 / 360 - 1 / (1260 * x * x)) / (x * x)) / x for x in (y + theta, theta)]
    return np.asarray((y + theta - 0.5) * np.log1p(y / theta) - y + rest[0] - rest[1])
