"""Ridge, the lasso and every mixture of the two."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from foldwise.numerics.arrays import Array
from foldwise.penalties.signs import within_signs


@dataclass(frozen=True)
class ElasticNet:
    """Σⱼ factorⱼ · (l1·|bⱼ| + l2·bⱼ²/2), where model m has the factors `table[profile[m]]`.

    It is infinite where a parameter is against its sign, and solvers never ask for it there.
    """

    l1: Array
    l2: Array
    table: Array  # (profiles, parameters)
    profile: Array
    bounds: Array | None = None  # each parameter's sign; None if none has one

    @classmethod
    def sharing(cls, l1: Array, l2: Array, factors: Array, signs: Array | None = None) -> Self:
        bounds = signs.astype(float) if signs is not None and signs.any() else None
        return cls(l1, l2, factors[None], np.zeros(len(l1), int), bounds)

    @property
    def _factors(self) -> Array:
        return self.table if len(self.table) == 1 else self.table[self.profile]

    @property
    def strength(self) -> Array:
        return np.asarray(self.l1 + self.l2)

    @property
    def is_smooth(self) -> Array:
        return np.asarray((self.l1 == 0) & (self.bounds is None))

    @property
    def is_sparse(self) -> Array:
        return np.asarray(self.l1 > 0)

    @property
    def signs(self) -> Array:
        return np.zeros(self.table.shape[1]) if self.bounds is None else self.bounds

    @property
    def breaks(self) -> Array:
        breaks = self.thresholds > 0
        return np.asarray(breaks if self.bounds is None else breaks | (self.bounds != 0))

    @property
    def ridge(self) -> Array:
        return np.asarray(self.l2[:, None] * self._factors)

    @property
    def thresholds(self) -> Array:
        return np.asarray(self.l1[:, None] * self._factors)

    @property
    def path(self) -> Array:
        return np.asarray(np.c_[self.profile, (self.l1 / (self.strength + 1e-300)).round(9)])

    def factors(self, model: int) -> Array:
        return np.asarray(self.table[self.profile[model]])

    def __getitem__(self, models: Array | slice) -> Self:
        return type(self)(
            self.l1[models], self.l2[models], self.table, self.profile[models], self.bounds
        )

    def restricted(self, parameters: Array) -> Self:
        bounds = None if self.bounds is None else self.bounds[parameters]
        return replace(self, table=self.table.take(parameters, axis=1), bounds=bounds)

    def without_signs(self) -> Self:
        return replace(self, bounds=None)

    def value(self, b: Array) -> Array:
        total = self.l2 * np.vecdot(np.square(b), self._factors) / 2
        if self.l1.any():
            total += self.l1 * np.vecdot(np.abs(b), self._factors)
        return np.asarray(total)

    def subgradient(self, b: Array, smooth_gradient: Array) -> Array:
        slope = smooth_gradient
        if self.l1.any():
            most = self.thresholds
            slope = slope + np.where(b == 0, np.clip(-slope, -most, most), most * np.sign(b))
        if self.bounds is not None:  # a bound resists any push against it
            slope = np.where(b == 0, within_signs(slope, -self.bounds), slope)
        return slope

    def proximal(self, b: Array, step: Array) -> Array:
        if self.l1.any():
            b = np.sign(b) * np.maximum(np.abs(b) - step[:, None] * self.thresholds, 0)
        if self.bounds is not None:
            b = within_signs(b, self.bounds)
        return np.asarray(b / (1 + step[:, None] * self.ridge))
