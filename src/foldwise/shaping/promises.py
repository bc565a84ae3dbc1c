"""Which curves and pairs promise most, judged on a model's residuals without fitting any.

A column with gradient g, information h and prior variance v raises the log evidence by
½ [g²v / (1 + vh) − log(1 + vh)]. Modes are nearly uncorrelated, so a bend's gain is the sum over
its columns, at the best of a few sizes. Two matrix products give g and h for every pair at once.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from foldwise.numerics.arrays import Array
from foldwise.shaping.axes import Axis
from foldwise.shaping.bends import Bend, columns_of
from foldwise.shaping.readings import Readings
from foldwise.shaping.targets import Targets

_ALIKE = 0.8
_SIZES = 4.0 ** np.arange(1, 8)  # in multiples of a coefficient's noise


@dataclass(frozen=True)
class Promise:
    axes: tuple[Axis, ...]
    gain: float
    size: float


class Ranker:
    def __init__(self, axes: Sequence[Axis], readings: Readings, seen: Targets, modes: int) -> None:
        """Each axis gives its first `modes`. A constant comes first, whose pairs are the curves."""
        self.axes, self.readings, self.seen = axes, readings, seen
        own = [axis.columns(readings[axis.input], modes) for axis in axes]
        self.modes = np.concatenate([np.ones((1, len(seen.y)), np.float32), *own])
        self.starts = np.cumsum([0, 1, *map(len, own)])[:-1]
        leading = self.modes[self.starts[1:]]
        self._correlations = np.abs(_gram(leading, seen.w / seen.w.sum()))
        variances = np.concatenate([[1], *(axis.variances[:modes] for axis in axes)])
        self.variances = np.outer(variances, variances).astype(np.float32)

    def are_alike(self, one: tuple[Axis, ...], other: tuple[Axis, ...]) -> bool:
        """Whether two pairs are nearly the same, as of columns that measure one thing."""
        (a, b), (c, d) = ([self.axes.index(axis) for axis in pair] for pair in (one, other))
        near = self._correlations
        return bool(max(near[a, c] * near[b, d], near[a, d] * near[b, c]) > _ALIKE)

    def rank(self, margins: Array, dispersion: float) -> list[Promise]:
        """The curves and pairs that would gain anything, the best first."""
        seen, squares = self.seen, np.square(self.modes)
        residuals, curvatures = seen.residuals(margins)[1], seen.curvatures(margins) / dispersion
        # Noise that is larger in some rows, or uneven weights, would pass for structure.
        cautious = not seen.family.is_stratified or seen.w.min() < seen.w.max()
        sizes = (_SIZES * len(curvatures) / (curvatures.sum() + 1e-30)).astype(np.float32)
        gains: Array = np.zeros((len(sizes), *self.variances.shape), np.float32)
        for residual, curvature in zip(residuals / dispersion, curvatures, strict=True):
            g = (self.modes * (residual * seen.w)) @ self.modes.T
            h = _gram(squares, curvature)
            if cautious:
                spread = _gram(squares, residual**2 * (seen.w if seen.counted else seen.w**2))
                trust = np.minimum(h / (spread + 1e-20), 1)
                g, h = g * trust, h * trust
            for gain, size in zip(gains, sizes, strict=True):
                gain += _twice_the_gain(g, h, size * self.variances)
        gains = np.add.reduceat(np.add.reduceat(gains, self.starts, 1), self.starts, 2) / 2
        best, size = gains.max(axis=0), sizes[gains.argmax(axis=0)]
        found = [
            Promise(tuple(self.axes[k - 1] for k in (i, j) if k), float(best[i, j]), size[i, j])
            for i, j in np.argwhere(np.triu(best > 0, 1)).tolist()
        ]
        return sorted(found, key=lambda promise: -promise.gain)

    def gain_across_clusters(self, bend: Bend, margins: Array, dispersion: float) -> float:
        """A ranking takes rows as independent, so it mistakes clusters' own effects for pairs."""
        seen, [columns] = self.seen, columns_of([bend], self.readings)
        noise = dispersion * seen.inflation(columns, margins, is_fitted=False)
        g = (seen.residuals(margins)[1] * seen.w) @ columns.T / noise
        h = seen.curvatures(margins) @ np.square(columns).T / noise
        sizes = _SIZES / (h.mean() + 1e-30)
        return float(max(_twice_the_gain(g, h, size * bend.variances).sum() for size in sizes) / 2)


def _twice_the_gain(g: Array, h: Array, v: Array) -> Array:
    return np.asarray(g * g * v / (1 + v * h) - np.log1p(v * h))


def _gram(columns: Array, weights: Array) -> Array:
    weighted = columns * np.sqrt(weights)
    return np.asarray(weighted @ weighted.T)
