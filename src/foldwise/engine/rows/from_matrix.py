"""From a NumPy or SciPy matrix with no missing cells to blocks of the shared design."""

import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Literal

import numpy as np
from scipy import sparse

from foldwise.design.layout import plain_layout
from foldwise.engine.rows.blocks import BY_COLUMN_ABOVE, Block, block_rows, cut_by_cell, make_block
from foldwise.numerics.arrays import Array, Sparse
from foldwise.numerics.origin import choose_origin

_SAMPLE_CELLS, _CELLS_PER_SHARD = 200_000, 1_000_000


class MatrixRows:
    """The matrix is never changed, and a sparse one stays sparse."""

    def __init__(
        self, x: Array | Sparse, y: Array, w: Array, offset: Array | None = None, *, intercept: bool
    ) -> None:
        self.y, self.w, self.offset, self.levels = y, w, offset, None
        self.weighted = bool((w != 1).any())
        precision = float(np.finfo(x.dtype if x.dtype.kind == "f" else float).eps)
        order, count = np.arange(x.shape[1]), x.shape[1]
        if isinstance(x, np.ndarray):
            self.dense = x
        else:
            # A column that is mostly filled takes less room dense, and may need a shift.
            matrix = sparse.csr_array(x, dtype=float)
            filled = 2 * np.bincount(matrix.indices, minlength=count) > matrix.shape[0]
            order = np.argsort(~filled, kind="stable")
            self.dense = matrix[:, filled].toarray()
            if not filled.all():
                self.levels = matrix[:, ~filled]
                self.levels.sum_duplicates()
        used = np.flatnonzero(w > 0)
        stride = max(1, len(used) // max(16, min(512, _SAMPLE_CELLS // count)))
        sample = np.sort(self.dense[used[::stride]].astype(float), axis=0)
        spread = (sample[len(sample) * 5 // 6] - sample[len(sample) // 6]) / 2
        spread = np.where(spread > 0, spread, (sample[-1] - sample[0]) / 2)
        self.shift, self.scale = choose_origin(sample[len(sample) // 2], spread)
        shift, scale = np.zeros(count), np.ones(count)
        shift[order[: len(spread)]], scale[order[: len(spread)]] = self.shift, self.scale
        self.layout = plain_layout(
            shift, scale, order, len(spread), intercept=intercept, precision=precision
        )

    def shards(self, cells: Array) -> list[Callable[[], Iterable[Block]]]:
        """Each builds some blocks. Rows in cell -1, or with no weight, are left out."""
        most = block_rows(self.layout.dense, self.levels is not None)
        pieces = list(
            cut_by_cell(np.where(self.w > 0, cells, -1) if self.weighted else cells, most)
        )
        numbers = self.dense.size + (0 if self.levels is None else self.levels.nnz)
        size = max(1, -(-len(pieces) * _CELLS_PER_SHARD // max(numbers, 1)))
        return [
            functools.partial(self._blocks, pieces[start : start + size])
            for start in range(0, len(pieces), size)
        ]

    def _blocks(self, pieces: list[tuple[int, Array]]) -> Iterator[Block]:
        for cell, rows in pieces:
            order: Literal["F", "K"] = "F" if self.layout.dense > BY_COLUMN_ABOVE else "K"
            dense = _gather(self.dense, rows).astype(float, order, copy=False)
            if self.shift.any() or (self.scale != 1).any():
                dense = dense - self.shift
                dense /= self.scale
            levels = None if self.levels is None else self.levels[rows]
            w = self.w[rows] if self.weighted else self.w[: len(rows)]
            known = () if self.offset is None else (self.offset[rows, None],)
            yield make_block(cell, dense, levels, self.y[rows], w, rows, rows, *known)


def _gather(matrix: Array, rows: Array) -> Array:
    """In the matrix's own memory order. Consecutive rows are not copied at all."""
    if not matrix.flags.forc:
        return np.asarray(matrix[rows])
    if rows[-1] + 1 - rows[0] == len(rows):
        return matrix[rows[0] : rows[-1] + 1]
    return matrix.take(rows, axis=0) if matrix.flags.c_contiguous else matrix.T.take(rows, axis=1).T
