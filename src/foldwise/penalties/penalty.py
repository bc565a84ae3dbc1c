"""The elastic-net penalty, for a stack of models at once."""

from dataclasses import dataclass

import numpy as np

from foldwise.numerics.arrays import Array


@dataclass(frozen=True)
class Penalty:
    """Σⱼ factorⱼ · (l1·|bⱼ| + l2·bⱼ²/2). Coefficients are shaped (models, parameters)."""

    l1: Array  # (models,)
    l2: Array  # (models,)
    factor: Array  # (parameters,)

    def __getitem__(self, models: Array | slice) -> "Penalty":
        return Penalty(self.l1[models], self.l2[models], self.factor)

    @property
    def kinks(self) -> Array:
        return self.l1[:, None] * self.factor

    @property
    def ridge(self) -> Array:
        return self.l2[:, None] * self.factor

    def value(self, b: Array) -> Array:
        total = self.l2 * (np.square(b) @ self.factor) / 2
        return np.asarray(total + self.l1 * (np.abs(b) @ self.factor) if self.l1.any() else total)

    def steepest(self, b: Array, smooth_gradient: Array) -> Array:
        """The smallest subgradient, given the gradient of all but the L1 part. 0 at the optimum."""
        if not self.l1.any():
            return smooth_gradient
        kinks = self.kinks
        pull = np.where(b == 0, np.clip(-smooth_gradient, -kinks, kinks), kinks * np.sign(b))
        return np.asarray(smooth_gradient + pull)

    def shrink(self, b: Array, step: Array) -> Array:
        """The proximal map: the minimiser of the penalty + |x − b|² / (2·step)."""
        if self.l1.any():
            b = np.sign(b) * np.maximum(np.abs(b) - step[:, None] * self.kinks, 0)
        return np.asarray(b / (1 + step[:, None] * self.ridge))
