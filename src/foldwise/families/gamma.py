"""A positive amount whose spread grows with its mean: the Tweedie family at a power of 2."""

import math
from dataclasses import dataclass

import numpy as np

from foldwise.families.links import IDENTITY
from foldwise.families.tweedie import Tweedie, exponential
from foldwise.messages import say
from foldwise.numerics.arrays import Array


@dataclass(frozen=True)
class Gamma(Tweedie):
    """loss = y / μ + z − log y − 1"""

    power: float = 2.0

    task = "gamma"
    other_links, mean_range = (IDENTITY,), (1e-15, np.inf)
    target_rule = say("The target of a gamma model must be above 0.")

    def allows(self, y: Array) -> Array:
        return np.asarray(y > 0)

    def parts(self, z: Array, y: Array) -> tuple[Array, Array]:
        falling = exponential(z, -1, "falling")
        falling *= y.astype(z.dtype, copy=False)
        return np.ones(y.shape, z.dtype), falling

    def constant(self, y: Array) -> Array:
        return np.asarray(-np.log(y) - 1)

    def straight(self, z: Array, y: Array) -> Array:
        return z

    def summed_straight(self, z: Array, y: Array, w: Array) -> Array | float:
        return np.asarray(w @ z)

    def curved(self, rising: Array, falling: Array) -> Array:
        return falling

    def likelihood_constant(self, y: Array, w: Array) -> float:
        return float(-w @ np.log(y))

    def log_likelihood(self, loss: float, rows: float, constant: float = 0.0) -> float:
        """With the mean deviance as the dispersion, as R takes it."""
        if loss <= 0:
            return np.nan
        shape = 1 / loss
        return constant + rows * (shape * math.log(shape) - math.lgamma(shape) - shape - 0.5)
