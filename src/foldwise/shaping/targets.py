"""The targets of a sample of rows, and the residuals, curvatures and noise that margins leave."""

from dataclasses import dataclass

import numpy as np

from foldwise.engine.rows.blocks import Block
from foldwise.engine.training_set import TrainingSet
from foldwise.families import Family, Gaussian
from foldwise.numerics.arrays import Array


@dataclass(frozen=True)
class Targets:
    """A sample's targets. `clusters` numbers the independent units; None if those are rows."""

    family: Family
    y: Array
    w: Array
    offset: Array | None
    clusters: Array | None
    counted: bool

    def residuals(self, margins: Array) -> tuple[float, Array]:
        """The summed loss and ∂loss/∂z, (outputs, rows), from margins shaped likewise."""
        z = self._rows_first(margins)
        [loss], _ = self.family.differentiate(z, self.y, self.w)
        return float(loss), z[..., 0].T.astype(np.float32, copy=False)

    def dispersion(self, margins: Array, loss: float, parameters: float) -> float:
        """How many times as much the rows vary as their family's variance says."""
        if self.family.has_deviance:
            squares = float(self.w @ self.family.pearson(self._rows_first(margins), self.y))
            usual = float(self.curvatures(margins).mean())
            return max(squares / max(self.observations - parameters, 1), 1e-7 * usual)
        if self.family.is_quadratic:
            return max(2 * loss / max(float(self.w.sum()) - parameters, 1), 1e-7)
        return 1.0

    @property
    def observations(self) -> float:
        return float(self.w.sum()) if self.counted else len(self.w)

    def curvatures(self, margins: Array) -> Array:
        second = self.family.curvature(self._rows_first(margins), self.y)[..., 0]
        return np.asarray(np.einsum("ikk->ki", second) * self.w, np.float32)

    def inflation(self, columns: Array, margins: Array, *, is_fitted: bool = True) -> Array:
        """With clusters or uneven weights, chance moves a coefficient more than its rows say.

        For columns that are not yet fitted, only what the clusters disagree on is chance.
        """
        if self.clusters is None and (self.counted or self.w.min() == self.w.max()):
            return np.ones(len(columns))
        spread, usual = np.zeros((2, len(columns)))
        for residual in self.residuals(margins)[1]:
            for j, column in enumerate(columns):
                pull = column * residual
                usual[j] += self.w @ np.square(pull)
                pull *= self.w
                sums = pull if self.clusters is None else np.bincount(self.clusters, pull)
                if is_fitted or self.clusters is None:
                    spread[j] += sums @ sums
                else:
                    spread[j] += _disagreement(sums, np.bincount(self.clusters, self.w * column**2))
        if self.family.has_deviance:  # the dispersion already allows for the usual weight
            usual *= self.w.sum() / self.observations
        return np.asarray(np.maximum(spread / (usual + 1e-30), 1))

    def _rows_first(self, margins: Array) -> Array:
        z = np.array(margins.T[..., None], self.y.dtype, order="C")
        if self.offset is not None:
            z += self.offset[..., None]
        return z


def targets_of(block: Block, train: TrainingSet, *, counted: bool) -> Targets:
    """A number is put on the scale of 1, which single precision needs."""
    family, y, offset = train.family, block.y, block.offset
    if family.is_quadratic:
        family, y, offset = Gaussian(), family.targets(y, offset)[:, 0] / train.unit, None
    counted = counted and not family.is_quadratic  # equal numbers are copies, not more evidence
    distinct, clusters = np.unique(block.cluster, return_inverse=True)
    units = clusters if len(distinct) < len(block) else None
    # A deviance is a small difference of large terms, which single precision would blur.
    y = y.astype(float if family.has_deviance else np.float32)
    return Targets(family, y, block.w.astype(np.float32), offset, units, counted)


def _disagreement(sums: Array, sizes: Array) -> float:
    """The variance of the total of the clusters' sums, which one effect would share out by size."""
    shares = sizes / (sizes.sum() + 1e-30)
    left = sums - shares * sums.sum()
    return float(left @ left / max(1 - shares @ shares, 1e-3))
