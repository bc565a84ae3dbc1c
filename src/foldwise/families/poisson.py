"""A count, with a log link and a variance equal to the mean: the Tweedie family at a power of 1."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from foldwise.families.links import IDENTITY, Link
from foldwise.families.tweedie import Tweedie, exponential
from foldwise.messages import say
from foldwise.numerics.arrays import Array, x_log_x


@dataclass(frozen=True)
class Poisson(Tweedie):
    """loss = μ − y z + y log y − y. As a quasi-likelihood, it is defined for a y below 0 too."""

    power: float = 1.0

    task = "poisson"
    target_rule = say("The target of a poisson model must be 0 or more.")
    other_links: ClassVar[tuple[Link, ...]] = (IDENTITY,)
    mean_range = 1e-6, np.inf
    estimates_dispersion = False

    @property
    def expected(self) -> Self:
        return self

    def parts(self, z: Array, y: Array) -> tuple[Array, Array]:
        return exponential(z, 1, "rising"), y

    def constant(self, y: Array) -> Array:
        return np.asarray(x_log_x(y.clip(0)) - y.clip(0))

    def straight(self, z: Array, y: Array) -> Array:
        return np.asarray(-y * z)

    def summed_straight(self, z: Array, y: Array, w: Array) -> Array | float:
        return np.asarray(-(w * y).astype(z.dtype) @ z)

    def curved(self, rising: Array, falling: Array) -> Array:
        return rising

    def likelihood_constant(self, y: Array, w: Array) -> float:
        from scipy.special import gammaln  # predicting needs no SciPy

        return float(w @ (self.constant(y) - gammaln(y + 1)))

    def log_likelihood(self, loss: float, rows: float, constant: float = 0.0) -> float:
        return constant - rows * loss / 2
