"""Which curves and pairs promise most, by score tests on a model's residuals.

A column with score g, information h and prior variance v raises the log evidence by
½ [g²v / (1 + vh) − log(1 + vh)]. Modes are nearly uncorrelated, so a term's gain is the sum over
its columns, at the best of a few sizes. Matrix products give g and h for every pair at once.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from foldwise.numerics.arrays import Array
from foldwise.terms.axis import Axis
from foldwise.workflow.search.residuals import Residuals

_CURVE_MODES, _PAIR_MODES, _ALL_MODES = 16, (5, 12), 150  # the fewer columns, the closer the look
_SIZES = 4.0 ** np.arange(1, 9)  # in multiples of a parameter's noise
_ALIKE = 0.8  # the correlation of two pairs of which only one joins at a time


class Promise(NamedTuple):
    inputs: tuple[int, ...]
    gain: float
    size: float


def column_gains(residuals: Residuals, sums: Array, variances: Array) -> tuple[Array, Array]:
    """For each size, each column's; and the sizes. `sums` are g, h and g's variance, by output."""
    g, h, spread = sums / np.reshape([1, 1, residuals.dispersion], (3, *[1] * (sums.ndim - 1)))
    trust = np.minimum(h / (spread + 1e-20), 1) / residuals.dispersion
    g, h = g * trust, h * trust
    weight = sum(float(part.curvatures.sum()) for part in residuals.parts) / len(g)
    sizes = _SIZES * residuals.dispersion / (weight + 1e-30)
    gains = []
    for v in (np.float32(size) * variances.astype(g.dtype) for size in sizes):
        gain = (g * g * v / (1 + v * h) - np.log1p(v * h)).sum(axis=0) / 2
        # The model may explain a column already, so each has an even chance of being idle.
        gains.append(np.maximum(gain, 0) + np.log1p(np.exp(-np.abs(gain))) - math.log(2))
    return np.array(gains) * max(len(g) - 1, 1) / len(g), sizes


def promising_curves(residuals: Residuals, axes: Sequence[Axis]) -> list[Promise]:
    """The best first. Each number's straight term is in the model already."""
    if not axes:
        return []
    sums = np.zeros((3, len(residuals.parts[0].slopes), len(axes), _CURVE_MODES))
    variances = np.zeros(sums.shape[2:])
    for at, axis in enumerate(axes):
        count = min(_CURVE_MODES, axis.modes.shape[1])
        for part in residuals.parts:
            x = axis.columns(part.readings, count, np.float32)[:count]
            squares = np.square(x)
            own = part.slopes @ x.T, part.curvatures @ squares.T, part.squares @ squares.T
            sums[:, :, at, :count] += own
        straight = (axis.mass * axis.line) @ axis.modes[:, :count]
        # On a sample, or under a penalty, the residuals still have a slope, which is no curve.
        sums[0, :, at, :count] -= np.outer(sums[0, :, at, :count] @ straight, straight)
        bent = 1 - np.square(straight)
        sums[1:, :, at, :count] *= bent.clip(0.02)
        sums[0, :, at, :count] *= bent > 0.02
        variances[at, :count] = axis.spectra[0, :count]
    gains, sizes = column_gains(residuals, sums, variances)
    return _ranked([(axis.input,) for axis in axes], gains.sum(axis=2), sizes)


def promising_pairs(residuals: Residuals, axes: Sequence[Axis]) -> list[Promise]:
    """The best first, and none that is nearly the same as a better one."""
    most = int(np.clip(_ALL_MODES / len(axes), *_PAIR_MODES))
    counts = [min(axis.modes.shape[1], most if len(axis.knots) else 10) for axis in axes]
    starts = np.cumsum([0, *counts])[:-1]
    sums = np.zeros((3, len(residuals.parts[0].slopes), sum(counts), sum(counts)), np.float32)
    near, weight = np.zeros((len(axes),) * 2), 0.0
    is_sure = residuals.are_even and residuals.fit.spec.family.is_stratified
    for part in residuals.parts:
        each = (
            a.columns(part.readings, k, np.float32)[:k] for a, k in zip(axes, counts, strict=True)
        )
        x = np.concatenate(list(each))
        squares, w = np.square(x), (part.readings.block.w / part.kept).astype(np.float32)
        near, weight = near + _gram(x[starts], w), weight + w.sum()
        for output, slopes in enumerate(part.slopes):
            sums[0, output] += (x * slopes) @ x.T
            sums[1, output] += _gram(squares, part.curvatures[output])
            if not is_sure:
                sums[2, output] += _gram(squares, part.squares[output])
    own = np.concatenate([axis.spectra[0, :k] for axis, k in zip(axes, counts, strict=True)])
    gains, sizes = column_gains(residuals, sums, np.outer(own, own))
    first, second = np.triu_indices(len(axes), 1)
    gains = np.add.reduceat(np.add.reduceat(gains, starts, 1), starts, 2)[:, first, second]
    near, found = np.abs(near / weight), list[Promise]()
    for promise in _ranked(list(zip(first.tolist(), second.tolist(), strict=True)), gains, sizes):
        a, b = promise.inputs
        others = (other.inputs for other in found[:40])
        if all(max(near[a, c] * near[b, d], near[a, d] * near[b, c]) < _ALIKE for c, d in others):
            found.append(promise)
    return [own._replace(inputs=tuple(axes[at].input for at in own.inputs)) for own in found]


def _ranked(inputs: Sequence[tuple[int, ...]], gains: Array, sizes: Array) -> list[Promise]:
    best, size = gains.max(axis=0), sizes[gains.argmax(axis=0)]
    order = np.argsort(-best, kind="stable")[: np.count_nonzero(best > 0)]
    return [Promise(inputs[at], float(best[at]), float(size[at])) for at in order]


def _gram(columns: Array, weights: Array) -> Array:
    weighted = columns * np.sqrt(weights)
    return np.asarray(weighted @ weighted.T)
