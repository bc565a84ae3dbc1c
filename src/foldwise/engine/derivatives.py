"""What one pass computes for a whole stack of models.

Coefficients are on the shared columns, shaped (columns, outputs, models).
"""

import functools
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from foldwise.engine.memory import MARGINS_PER_LOSS, MARGINS_PER_PIECE
from foldwise.engine.rows.blocks import Block
from foldwise.engine.training_set import stretches
from foldwise.families import Family
from foldwise.numerics.arrays import Additive, Array
from foldwise.numerics.workspace import scratch
from foldwise.system.threads import parallel_map

# Up to this many columns, one product with the rows' outer products gives every Hessian.
FEW_COLUMNS = 32
# From this many classes, one product for all of them beats one for each pair.
_MANY_CLASSES, _COUPLED_ROWS = 5, 1024

# glibc gives each large array fresh pages until it has seen a larger one freed. That can double
# the time of sparse products and gathered rows, which cannot use the workspace. This array is never
# touched, so it takes no memory.
np.empty(30_000_000, np.uint8)


def _span(consecutive: Array) -> slice:
    return slice(consecutive[0], consecutive[-1] + 1)


@dataclass
class Totals(Additive):
    weight: Array
    loss: Array
    curvature: Array
    gradient: Array


@dataclass(frozen=True)
class Pass:
    family: Family
    coefficients: Array
    mix: Array  # (training sets, cells): how many times each counts each cell
    train: Array  # for each model
    rough: bool = False  # single precision, for points that are far from the optimum

    def by_cell(self, blocks: Iterable[Block]) -> Iterator[tuple[Array, Array, Iterable[Block]]]:
        """The models that use a cell, how many times they count it, and its blocks."""
        for cell, same in itertools.groupby(blocks, lambda block: block.cell):
            times = self.mix[self.train, cell]
            if len(models := np.flatnonzero(times)):
                yield models, times[models], self._pieces(same, len(models) * self.family.outputs)

    def _pieces(self, blocks: Iterable[Block], margins: int) -> Iterator[Block]:
        for block in blocks:
            for piece in block.pieces(max(16, MARGINS_PER_PIECE // margins)):
                yield piece.single_precision() if self.rough else piece

    def matrix(self, models: Array) -> Array:
        parts = [self.coefficients[..., _span(models[run])] for run in stretches(models, step=1)]
        chosen = np.concatenate(parts, axis=2) if parts[1:] else parts[0]
        return chosen.reshape(len(chosen), -1).astype(
            np.float32 if self.rough else float, copy=False
        )


@dataclass(frozen=True)
class GradientKernel(Pass):
    with_gradient: bool = True

    def __call__(self, blocks: Iterable[Block]) -> Totals:
        shape = self.coefficients.shape if self.with_gradient else (0,)
        sums, gradient = np.zeros((3, len(self.train))), np.zeros(shape)
        for models, times, same in self.by_cell(blocks):
            matrix = self.matrix(models)
            cell_sums = np.zeros((3, len(models)))
            cell_gradient = np.zeros(matrix.shape if self.with_gradient else 0)
            for block in same:
                self._add(block, matrix, cell_sums, cell_gradient)
            sums[:, models] += cell_sums * times
            if self.with_gradient:
                if (times != 1).any():
                    cell_gradient *= np.tile(times, shape[1])
                by_model = cell_gradient.reshape(*shape[:2], -1)
                for run in stretches(models, step=1):
                    gradient[..., _span(models[run])] += by_model[..., run]
        return Totals(sums[0], sums[1], sums[2], gradient)

    def _add(self, block: Block, matrix: Array, sums: Array, gradient: Array) -> None:
        sums[0] += block.w.sum(dtype=float)
        out = scratch("margins", (len(block), matrix.shape[1]), matrix.dtype)
        shaped = block.margins(matrix, self.family.outputs, out)
        margins = shaped.reshape(len(block), -1)
        step = max(1, MARGINS_PER_LOSS // margins.shape[1])
        for start in range(0, len(block), step):
            rows = slice(start, start + step)
            loss, curvature = self.family.differentiate(shaped[rows], block.y[rows], block.w[rows])
            sums[1] += loss
            sums[2] += curvature
        if self.with_gradient:
            if block.weighted:
                margins *= block.w[:, None]
            block.add_transposed(gradient, margins)


@dataclass(frozen=True)
class HessianKernel(Pass):
    """For each model and each of `class_pairs`, Xᵀ diag(|curvature|) X."""

    def __call__(self, blocks: Iterable[Block]) -> Array:
        width, outputs, count = self.coefficients.shape
        first, second = class_pairs(outputs)
        total = np.zeros((count, len(first), width, width))
        for models, times, same in self.by_cell(blocks):
            matrix = self.matrix(models)
            together = width <= FEW_COLUMNS and len(models) >= 8
            for block in same:
                if outputs >= _MANY_CLASSES and (block.sparse is None or width <= 4 * FEW_COLUMNS):
                    by_model = matrix.reshape(width, outputs, -1).transpose(2, 0, 1)
                    for model, count, own in zip(models, times, by_model, strict=True):
                        total[model] += count * self._coupled(block, np.ascontiguousarray(own))
                    continue
                for piece in block.pieces(512 if together else len(block)):
                    margins = piece.margins(matrix, outputs)
                    weights = np.abs(self.family.curvature(margins, piece.y)[:, first, second])
                    weights *= (piece.w[:, None] * times).astype(weights.dtype)[:, None]
                    if together:
                        x = piece.expanded(width)
                        outer = np.einsum("ij,ik->ijk", x, x).reshape(len(x), -1)
                        sums = weights.T.reshape(-1, len(x)) @ outer
                        total[models] += sums.reshape(len(models), -1, width, width)
                    else:
                        for model, by_pair in zip(models, weights.T, strict=True):
                            for out, w in zip(total[model], by_pair, strict=True):
                                piece.add_cross(out, np.ascontiguousarray(w))
        return total

    def _coupled(self, block: Block, matrix: Array) -> Array:
        """One model's sums for every pair of classes, from the cross-products of c ⊗ x."""
        width, outputs = matrix.shape

        def products(piece: Block) -> Array:
            coupling = self.family.coupling(piece.margins(matrix, outputs))
            coupling[coupling < np.finfo(matrix.dtype).tiny ** 0.4] = 0  # underflow is slow
            x = piece.expanded(width) * np.sqrt(piece.w)[:, None]
            rows = scratch("coupled", (outputs, width, len(x)), matrix.dtype)
            np.multiply(coupling.transpose(1, 2, 0).copy(), x.T.copy(), out=rows)
            flat = rows.reshape(-1, len(x))
            return np.asarray(flat @ flat.T)

        total = functools.reduce(np.add, parallel_map(products, list(block.pieces(_COUPLED_ROWS))))
        first, second = class_pairs(outputs)
        return np.asarray(total.reshape(outputs, width, outputs, width)[first, :, second])


@functools.cache
def class_pairs(outputs: int) -> tuple[Array, ...]:
    """A class's own curvature is the sum of those with the others, so only they are needed."""
    return np.triu_indices(outputs, int(outputs > 1))
