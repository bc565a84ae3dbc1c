"""How a mean follows from the linear predictor z. Each link is a few facts."""

import functools
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from foldwise.numerics.arrays import Array
from foldwise.numerics.logits import sigmoid
from foldwise.numerics.ops import Ops, V, exp, line

_LARGEST_MARGIN = 700.0  # of a prediction, so that it is finite
_RAREST = 1e-13


@dataclass(frozen=True)
class Link(ABC):
    name: ClassVar[str]
    ratio_column: ClassVar[str | None] = None  # for exp(coefficient), if that is a ratio
    reach: ClassVar[tuple[float, float]] = (-np.inf, np.inf)  # the z that a fit can compute with
    # The most that log odds move for each unit of z, while the chance is not yet 0 or 1.
    steepest: ClassVar[float] = 1.0

    @abstractmethod
    def __call__(self, mean: Array) -> Array:
        """The z at which this is the mean."""

    @abstractmethod
    def mean(self, z: Array) -> Array: ...

    @abstractmethod
    def log_slope(self, z: Array) -> Array:
        """log ∂mean/∂z"""

    @abstractmethod
    def inverse(self, ops: Ops[V], z: V) -> V:
        """`mean`, for predictions and exports."""

    def slope(self, z: Array) -> Array:
        return np.asarray(np.exp(self.log_slope(z)))

    def log_odds(self, z: Array) -> Array:
        return np.asarray(np.log(self.mean(z)) - np.log1p(-self.mean(z)))


class Identity(Link):
    name = "identity"

    def __call__(self, mean: Array) -> Array:
        return mean

    def mean(self, z: Array) -> Array:
        return z

    def log_slope(self, z: Array) -> Array:
        return np.zeros_like(z)

    def inverse(self, ops: Ops[V], z: V) -> V:
        return z


class Log(Link):
    name, ratio_column, reach = "log", "rate_ratio", (-np.inf, 150.0)

    def __call__(self, mean: Array) -> Array:
        return np.asarray(np.log(mean))

    def mean(self, z: Array) -> Array:
        return self.slope(z)

    def log_slope(self, z: Array) -> Array:
        return np.asarray(np.minimum(z, _LARGEST_MARGIN, dtype=float))

    def log_odds(self, z: Array) -> Array:
        return np.asarray(z - np.log1p(-np.exp(z)))

    def inverse(self, ops: Ops[V], z: V) -> V:
        return exp(ops, held(ops, z, -np.inf, _LARGEST_MARGIN))


class Logit(Link):
    name, ratio_column = "logit", "odds_ratio"

    def __call__(self, mean: Array) -> Array:
        shares = mean.clip(_RAREST, 1 - _RAREST)
        return np.asarray(np.log(shares / (1 - shares)))

    def mean(self, z: Array) -> Array:
        return sigmoid(z)

    def log_slope(self, z: Array) -> Array:
        return np.asarray(-abs(z) - 2 * np.log1p(np.exp(-abs(z))))

    def inverse(self, ops: Ops[V], z: V) -> V:
        small = exp(ops, ops.operate(0.0, "-", ops.call("abs", z)))
        top = ops.where(ops.operate(z, "<", 0), small, 1.0)
        return ops.operate(top, "/", ops.operate(small, "+", 1.0))


class Probit(Link):
    """mean = Φ(z). SciPy is slow to import, so it waits until this link is used."""

    name, reach, steepest = "probit", (-37.0, 37.0), 9.0

    def __call__(self, mean: Array) -> Array:
        from scipy.special import ndtri

        return np.asarray(ndtri(mean))

    def mean(self, z: Array) -> Array:
        return sigmoid(self.log_odds(z))

    def log_slope(self, z: Array) -> Array:
        return np.asarray(-(np.square(z) + np.log(2 * np.pi)) / 2)

    def log_odds(self, z: Array) -> Array:
        from scipy.special import log_ndtr

        log_tail = log_ndtr(-abs(z))
        return np.asarray(np.sign(z) * (np.log1p(-np.exp(log_tail)) - log_tail))

    def inverse(self, ops: Ops[V], z: V) -> V:
        """Not every database has erf, so Φ(−|z|) is t·exp(P(2t − 1) − z²/2), t = 1/(1 + |z|/3)."""
        t = ops.operate(1.0, "/", line(ops, ops.call("abs", z), 1 / 3, 1.0))
        z, u, total = ops.step("normal", [z, line(ops, t, 2.0, -1.0), ops.operate(t, "*", 0.0)])
        for part, coefficients in enumerate(_normal_tail().reshape(3, -1).tolist()):
            for coefficient in coefficients:  # in parts, as parsers limit the depth of brackets
                total = ops.operate(ops.operate(total, "*", u), "+", coefficient)
            z, u, total = ops.step(f"normal_{part}", [z, u, total])
        exponent = ops.operate(total, "-", line(ops, ops.operate(z, "*", z), 0.5, 0.0))
        tail = ops.operate(line(ops, u, 0.5, 0.5), "*", exp(ops, exponent))
        return ops.where(ops.operate(z, "<", 0), tail, ops.operate(1.0, "-", tail))


class CLogLog(Link):
    """mean = 1 − exp(−exp(z))"""

    name, reach, steepest = "cloglog", (-600.0, 6.5), 37.0

    def __call__(self, mean: Array) -> Array:
        return np.asarray(np.log(-np.log1p(-mean)))

    def mean(self, z: Array) -> Array:
        return np.asarray(-np.expm1(-np.exp(z)))

    def log_slope(self, z: Array) -> Array:
        return np.asarray(z - np.exp(z))

    def log_odds(self, z: Array) -> Array:
        return np.asarray(np.log(self.mean(z)) + np.exp(z))

    def inverse(self, ops: Ops[V], z: V) -> V:
        [rate] = ops.step("hazard", [exp(ops, z)])
        whole = ops.operate(1.0, "-", exp(ops, ops.operate(0.0, "-", rate)))
        small = ops.operate(rate, "/", line(ops, rate, 0.5, 1.0))  # where `whole` loses its digits
        return ops.where(ops.operate(rate, "<", 1e-5), small, whole)


IDENTITY, LOG, LOGIT, PROBIT, CLOGLOG = Identity(), Log(), Logit(), Probit(), CLogLog()
LINKS = {link.name: link for link in (IDENTITY, LOG, LOGIT, PROBIT, CLOGLOG)}


def held(ops: Ops[V], z: V, low: float, high: float) -> V:
    """z within these ends. Unlike `greatest` and `least`, it passes on a NULL in every database."""
    above = z if low == -np.inf else ops.where(ops.operate(z, "<", low), low, z)
    return above if high == np.inf else ops.where(ops.operate(z, ">", high), high, above)


@functools.cache
def _normal_tail() -> Array:
    """The polynomial P of `Probit.inverse`, highest power first. Φ is then good to 12 digits."""
    from numpy.polynomial import chebyshev
    from scipy.special import erfcx

    u = chebyshev.chebpts1(24)
    exact = np.log(erfcx(3 * (1 - u) / (1 + u) / np.sqrt(2)) / (1 + u))
    return np.asarray(chebyshev.cheb2poly(chebyshev.chebfit(u, exact, 23))[::-1])
