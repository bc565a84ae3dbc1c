"""A fit's residuals, on which terms are judged before they join it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from foldwise.engine.rows.blocks import Block
from foldwise.fitting.columns import Columns
from foldwise.fitting.fit import Fit
from foldwise.fitting.passes import derivatives
from foldwise.fitting.rows import SHORT_ROWS, in_order, uniform
from foldwise.numerics.arrays import Array
from foldwise.terms.readings import Readings

_EVEN = 0.5  # of a long table's sample is drawn evenly, and the rest by the squared residual


@dataclass(frozen=True)
class Part:
    """Some rows, and for each (outputs, rows), weighted to stand for all."""

    readings: Readings
    slopes: Array
    curvatures: Array
    squares: Array  # whose sum is the variance of the sum of `slopes`
    kept: Array  # each row's chance of being here


def _slopes(columns: Columns, b: Array, own: Block) -> tuple[Array, Array]:
    z = columns.margins(own, b.T[..., None], columns.stored(b.T[: columns.spec.border]))
    return derivatives(columns.spec, b.T[..., None], z, own)[1:]


@dataclass(frozen=True)
class _Draw:
    """Every row is looked at, and one with a large residual, such as a rare event, is kept."""

    columns: Columns
    b: Array
    share: float
    usual_square: float

    def chances(self, slopes: Array, w: Array) -> Array:
        squares = np.square(slopes).sum(axis=1) * w * w / (self.usual_square + 1e-300)
        return np.asarray(np.minimum(self.share * (_EVEN + (1 - _EVEN) * squares), 1))

    def __call__(self, blocks: Iterable[Block]) -> list[Block]:
        drawn = []
        for block in blocks:
            own = self.columns.of(Readings(block, self.columns.spec.layout, is_long=True))
            chances = self.chances(_slopes(self.columns, self.b, own)[0], block.w)
            drawn.append(block.take(np.flatnonzero(uniform(block) < chances)))
        return drawn


class Residuals:
    def __init__(self, fit: Fit) -> None:
        rows, spec, table = fit.rows, fit.spec, fit.rows.table
        self.fit, self.parts, columns = fit, list[Part](), rows.columns(spec)
        self.is_counted = fit.observations != rows.count and not spec.family.is_quadratic
        share = sum(map(len, rows.parts)) / rows.count
        for readings, own in zip(rows.parts, rows.blocks(spec), strict=True):
            self._add(readings, *_slopes(columns, fit.b, own), np.full(len(own), share))
        if not (table.is_short or spec.family.is_quadratic):  # it would hold too few rare events
            squares = sum(float(np.square(part.slopes * share).sum()) for part in self.parts)
            draw = _Draw(columns, fit.b, SHORT_ROWS / rows.count, squares / share / rows.count)
            drawn = in_order(table.cells(rows.mix).reduce(draw), spec.layout.width)
            readings, self.parts = Readings(drawn, spec.layout, is_long=True), []
            slopes, curvatures = _slopes(columns, fit.b, columns.of(readings))
            self._add(readings, slopes, curvatures, draw.chances(slopes, drawn.w))
        self.dispersion = (spec.family.dispersion or 0) / spec.loss_unit
        if not self.dispersion:
            each = (np.sum(p.slopes**2 / np.maximum(p.curvatures, 1e-30)) for p in self.parts)
            self.dispersion = max(float(sum(each)) / fit.observations, 1e-9)
        w = table.sample.block.w
        self.are_even = table.is_short and (self.is_counted or w.min() == w.max())

    def _add(self, readings: Readings, slopes: Array, curvatures: Array, kept: Array) -> None:
        w = readings.block.w / kept
        squares = np.square(slopes.T * w) / (readings.block.w if self.is_counted else 1)
        each = (slopes.T * w, curvatures.T * w, squares, kept)
        self.parts.append(Part(readings, *(x.astype(np.float32) for x in each)))

    def design_effects(self, fit: Fit, parameters: Array, *, are_fitted: bool) -> Fit:
        """`fit`, knowing how much more chance moves these parameters than their rows say.

        Noise that is larger in some rows, uneven weights and clusters would all pass for structure.
        """
        parameters = parameters[(parameters > 0) & (parameters < fit.spec.border)]
        if fit.rows.table.is_short:
            blocks = fit.rows.blocks(fit.spec)
        else:
            blocks = [Columns(fit.spec, np.float32).of(part.readings) for part in self.parts]
        information, by_row, shared = np.zeros((3, len(parameters)))
        for part, block in zip(self.parts, blocks, strict=True):
            x = block.dense.T[parameters - 1]
            squares = np.square(x)
            information += squares @ part.curvatures.sum(axis=0)
            by_row += squares @ (part.squares.sum(axis=0) * part.kept)
        if self._has_clusters():
            x = np.concatenate([block.dense[:, parameters - 1] for block in blocks])
            shared = self._shared_noise(x, are_fitted=are_fitted)
        effects = fit.design_effects.copy()
        effects[:, parameters] = by_row / self.dispersion, shared
        effects[:, parameters] /= information + 1e-30
        return replace(fit, design_effects=effects)

    def _has_clusters(self) -> bool:
        return any((p.readings.block.cluster != p.readings.block.row).any() for p in self.parts)

    def _shared_noise(self, x: Array, *, are_fitted: bool) -> Array:
        """What the rows of a cluster add to the variance of each column's score by going together.

        In a column that is not yet fitted, only what the clusters disagree on is chance.
        """
        clusters = np.concatenate([part.readings.block.cluster for part in self.parts])
        place = np.unique(clusters, return_inverse=True)[1]
        members = sparse.csr_array((np.ones(len(place), x.dtype), (place, np.arange(len(place)))))
        slopes = np.concatenate([part.slopes for part in self.parts], axis=1)
        curvatures = np.concatenate([part.curvatures for part in self.parts], axis=1)
        squares, total = np.square(x), np.zeros(x.shape[1])
        for slope, curvature in zip(slopes, curvatures, strict=True):
            sums, scale = (members * slope) @ x, 1.0
            if not are_fitted:
                shares = (members * curvature) @ squares
                shares /= shares.sum(axis=0) + 1e-30
                sums -= shares * sums.sum(axis=0)
                scale = np.maximum(1 - np.square(shares).sum(axis=0), 1e-3)
            total += np.square(sums).sum(axis=0) / scale - np.square(slope) @ squares
        return np.asarray(np.maximum(total, 0))
