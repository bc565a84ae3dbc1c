"""The natural cubic spline basis."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from foldwise.numerics.arrays import Array


@dataclass(frozen=True)
class NaturalSpline:
    """Column j is 1 at knot j + 1 and 0 at the other knots, and straight beyond the outer ones.

    With t = (x − start) / width, and c = t clipped to [0, 1], it is

        slope[j]·t + Σₖ cubes[k, j]·max(c − positions[k], 0)³ + tail[j]·max(t − 1, 0)
    """

    start: float
    width: float
    positions: Array
    slope: Array
    cubes: Array
    tail: Array

    @classmethod
    def through(cls, knots: Sequence[float]) -> "NaturalSpline":
        start, width = knots[0], knots[-1] - knots[0]
        t = (np.asarray(knots) - start) / width
        positions = t[:-1]
        values = np.column_stack([t, np.maximum(t[:, None] - positions, 0) ** 3])[1:]
        straight_at_end = np.r_[0, 1 - positions]
        solution = np.linalg.inv(np.vstack([values, straight_at_end]))[:, :-1]
        cubes = solution[1:]
        return cls(start, width, positions, solution[0], cubes, 3 * (1 - positions) ** 2 @ cubes)

    def __call__(self, x: Array) -> Array:
        t = (x[:, None] - self.start) / self.width
        bends = np.maximum(np.clip(t, 0, 1) - self.positions, 0) ** 3
        basis: Array = t * self.slope + bends @ self.cubes + np.maximum(t - 1, 0) * self.tail
        return basis
