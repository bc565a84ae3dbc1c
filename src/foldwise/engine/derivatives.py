"""What one pass computes for a whole stack of models.

Coefficients are on the shared columns, shaped (columns, outputs, models).
"""

import functools
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from foldwise.engine.memory import MARGINS_PER_LOSS, MARGINS_PER_PIECE, NARROW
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
# A piece for a thread has this many margins, and far more rows than its gradient has.
_MARGINS_PER_THREAD, _ROWS_PER_COLUMN = 400_000, 10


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
            if len(models := times.nonzero()[0]):
                yield models, times[models], same

    @property
    def dtype(self) -> type:
        return np.float32 if self.rough else float

    def matrix(self, models: Array) -> Array:
        chosen = self.coefficients
        if len(models) < len(self.train):
            parts = [chosen[..., _span(models[run])] for run in stretches(models, step=1)]
            chosen = np.concatenate(parts, axis=2, dtype=self.dtype)
        return chosen.reshape(len(chosen), -1).astype(self.dtype, copy=False)


@dataclass(frozen=True)
class GradientKernel(Pass):
    with_gradient: bool = True
    compiled: bool = False

    def __call__(self, blocks: Iterable[Block]) -> Totals:
        shape, count = self.coefficients.shape if self.with_gradient else (0,), len(self.train)
        sums = np.zeros((3, count))
        gradient: Array = np.zeros(shape, self.dtype)
        for models, times, same in self.by_cell(blocks):
            # Picking out the models' coefficients can cost more than computing the others too.
            if len(models) == count or (shape[0] > NARROW and 2 * len(models) >= count):
                every = np.zeros(count)
                every[models] = times
                by_column = gradient.reshape(shape[0], count * self.family.outputs)
                found = self._cell(same, self.matrix(np.arange(count)), every, by_column)
                sums[:, models] += found[:, models] * times
                continue
            matrix = self.matrix(models)
            cell_gradient: Array = np.zeros((shape[0], matrix.shape[1]), self.dtype)
            sums[:, models] += self._cell(same, matrix, times, cell_gradient) * times
            if self.with_gradient:
                by_model = cell_gradient.reshape(*shape[:2], -1)
                for run in stretches(models, step=1):
                    gradient[..., _span(models[run])] += by_model[..., run]
        if shape[0] <= NARROW:  # small enough to add up in double precision at no cost
            gradient = gradient.astype(float, copy=False)
        return Totals(sums[0], sums[1], sums[2], gradient)

    def _cell(self, blocks: Iterable[Block], matrix: Array, times: Array, gradient: Array) -> Array:
        """Add the blocks to `gradient`, `times` over. Return their sums, counted once."""
        width, margins = matrix.shape
        counts = None if (times == 1).all() else np.tile(times, self.family.outputs)

        def apart(piece: Block) -> tuple[Array, Array]:
            own = np.zeros_like(gradient)
            return self._add(piece, matrix, counts, own), own

        sums, most = np.zeros((3, len(times))), max(16, MARGINS_PER_PIECE // margins)
        few = max(_MARGINS_PER_THREAD // margins, _ROWS_PER_COLUMN * width)
        for block in blocks:
            # A short table with many margins has no other work for the threads.
            if block.sparse is None and few < min(most, len(block)):
                for own_sums, own in parallel_map(apart, list(block.pieces(few))):
                    sums += own_sums
                    gradient += own
            else:
                for piece in block.pieces(most):
                    sums += self._add(piece, matrix, counts, gradient)
        return sums

    def _add(self, block: Block, matrix: Array, counts: Array | None, gradient: Array) -> Array:
        family, products = self.family, self.compiled and matrix.shape[1] > 1
        differentiate = family.differentiate_compiled if self.compiled else family.differentiate
        if self.rough:
            block = block.single_precision(compiled=products)
        out = scratch("margins", (len(block), matrix.shape[1]), matrix.dtype)
        shaped = block.margins(matrix, family.outputs, out, compiled=products)
        margins, sums = shaped.reshape(len(block), -1), np.zeros((3, shaped.shape[2]))
        sums[0] = block.w.sum(dtype=float)
        step = max(
            1, (MARGINS_PER_PIECE if self.compiled else MARGINS_PER_LOSS) // margins.shape[1]
        )
        for start in range(0, len(block), step):
            rows = slice(start, start + step)
            sums[1:] += differentiate(shaped[rows], block.y[rows], block.w[rows])
        if self.with_gradient:
            if block.weighted:
                margins *= block.w[:, None]
            if counts is not None:
                margins *= counts.astype(margins.dtype)
            block.add_transposed(gradient, margins, compiled=products)
        return sums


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
            for block in self._pieces(same, matrix.shape[1]):
                if outputs >= _MANY_CLASSES and (block.sparse is None or width <= 4 * FEW_COLUMNS):
                    by_model = matrix.reshape(width, outputs, -1).transpose(2, 0, 1)
                    for model, often, own in zip(models, times, by_model, strict=True):
                        total[model] += often * self._coupled(block, np.ascontiguousarray(own))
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

    def _pieces(self, blocks: Iterable[Block], margins: int) -> Iterator[Block]:
        for block in blocks:
            for piece in block.pieces(max(16, MARGINS_PER_PIECE // margins)):
                yield piece.single_precision() if self.rough else piece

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
