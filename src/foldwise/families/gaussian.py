"""A number with additive noise: linear regression."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from foldwise.families.family import Family
from foldwise.families.links import IDENTITY, LOG, Link
from foldwise.messages import say
from foldwise.numerics.arrays import Array


@dataclass(frozen=True)
class Gaussian(Family):
    """loss = ½ (z − y)². Taking `shift` off y first keeps its products accurate."""

    shift: float = 0.0

    task, link = "linear", IDENTITY
    other_links: ClassVar[tuple[Link, ...]] = (LOG,)
    loss_name = say("mean squared error")
    score_names: ClassVar = {"rmse": say("RMSE"), "mae": say("MAE"), "r2": "R²"}
    score_factor = 2.0
    is_quadratic = estimates_dispersion = True

    def targets(self, y: Array, offset: Array | None = None) -> Array:
        shifted = (y - self.shift)[:, None]
        return shifted if offset is None else shifted - offset

    def differentiate(self, z: Array, y: Array, w: Array) -> tuple[Array, Array]:
        errors = z[:, 0]
        errors -= self.targets(y)
        return w @ np.square(errors) / 2, np.full(z.shape[2], w.sum())

    def losses(self, z: Array, y: Array) -> Array:
        return np.asarray(np.square(z - self.targets(y))[:, 0])

    def curvature(self, z: Array, y: Array) -> Array:
        return np.ones_like(z)[:, None]

    def null_margins(self, means: Array) -> Array:
        return means

    def null_loss(self, learned: Array, sums: Array, squares: float, weight: float) -> float:
        return float(squares - 2 * learned[0] * sums[0] + learned[0] ** 2 * weight)

    def at_constant(self, z: float, cross: Array, square: float) -> tuple[float, Array]:
        gradient = -cross.T
        gradient[:, 0] += z  # centred terms sum to zero against a constant
        return self.null_loss(np.array([z]), cross[0], square, 1.0), gradient

    def log_likelihood(self, loss: float, rows: float, constant: float = 0.0) -> float:
        return float(-rows / 2 * (np.log(2 * np.pi * loss) + 1))

    def margin_unit(self, means: Array, unit: float) -> float:
        return unit

    def unit(self, means: Array, square: float, *, centred: bool) -> float:
        centre = means[0] * centred
        return float(np.sqrt(max(square - centre**2, 1e-14 * square))) or 1.0
