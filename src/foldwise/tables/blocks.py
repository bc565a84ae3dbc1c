"""A few thousand rows of the shared design, small enough to stay in cache."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from foldwise.maths.arrays import Array, Sparse, scramble

_ROWS, _ROWS_WITH_LEVELS, _CELLS = 2048, 8192, 2_000_000
# Past this many sparse columns, a block lists the ones that it uses.
_LIST_COLUMNS_ABOVE = 4096


@dataclass(frozen=True)
class Block:
    """Rows that belong to one cell: the same fits train on all of them, or hold all of them out."""

    cell: int
    dense: Array  # the first shared columns
    sparse: Sparse | None  # the others, as CSR
    columns: Array | slice  # which shared columns `sparse` holds
    y: Array  # a number, or the position of a class
    w: Array
    row: Array  # position in the table
    cluster: Array  # rows with the same value may depend on each other

    def __len__(self) -> int:
        return len(self.y)

    @property
    def cost(self) -> int:
        """The work of a pass over it, in dense numbers."""
        levels = 0 if self.sparse is None else 4 * self.sparse.nnz
        return int(self.dense.size + levels + 16 * len(self))

    @property
    def weighted(self) -> bool:
        return bool((self.w != 1).any())

    def times(self, matrix: Array) -> Array:
        """X @ matrix"""
        product = self.dense @ matrix[: self.dense.shape[1]]
        if self.sparse is not None:
            product += self.sparse @ matrix[self.columns]
        return np.asarray(product)

    def add_transposed(self, out: Array, matrix: Array) -> None:
        """out += Xᵀ @ matrix"""
        out[: self.dense.shape[1]] += self.dense.T @ matrix
        if self.sparse is not None:
            out[self.columns] += self.sparse.T @ matrix

    def add_cross(self, out: Array, w: Array | None) -> None:
        """out += Xᵀ diag(w) X, for weights that are not negative."""
        count = self.dense.shape[1]
        root = None if w is None else np.sqrt(w)[:, None]
        dense = self.dense if root is None else self.dense * root
        out[:count, :count] += dense.T @ dense
        if self.sparse is not None:
            levels = self.sparse.copy()
            if root is not None:
                levels.data *= np.repeat(root, np.diff(levels.indptr))
            mixed = levels.T @ dense
            out[self.columns, :count] += mixed
            out[:count, self.columns] += mixed.T
            pairs = (levels.T @ levels).tocoo()
            place = np.arange(len(out))[self.columns]
            out[place[pairs.row], place[pairs.col]] += pairs.data

    def squared(self) -> "Block":
        squares = None if self.sparse is None else self.sparse.power(2)
        return replace(self, dense=np.square(self.dense), sparse=squares)

    def single_precision(self) -> "Block":
        levels = None if self.sparse is None else self.sparse.astype(np.float32)
        dense, w = self.dense.astype(np.float32), self.w.astype(np.float32)
        return replace(self, dense=dense, sparse=levels, w=w)

    def expanded(self, width: int) -> Array:
        """The rows as one dense matrix, for designs narrow enough to allow it."""
        if self.sparse is None:
            return self.dense
        matrix = np.zeros((len(self), width), self.dense.dtype)
        matrix[:, : self.dense.shape[1]] = self.dense
        matrix[:, self.columns] = self.sparse.toarray()
        return matrix

    def all_levels(self, width: int) -> Sparse:
        """`sparse` with a column for every sparse column of the design."""
        count, levels = self.dense.shape[1], self.sparse
        assert levels is not None
        indices = (np.arange(width)[self.columns] - count)[levels.indices]
        return sparse.csr_array((levels.data, indices, levels.indptr), (len(self), width - count))

    def take(self, rows: Array | slice) -> "Block":
        levels = None if self.sparse is None else self.sparse[rows]
        per_row = self.y[rows], self.w[rows], self.row[rows], self.cluster[rows]
        return Block(self.cell, self.dense[rows], levels, self.columns, *per_row)

    def pieces(self, rows: int) -> Iterator["Block"]:
        if len(self) <= rows:
            yield self
        else:
            yield from (
                self.take(slice(start, start + rows)) for start in range(0, len(self), rows)
            )

    def select(self, columns: Array, width: int) -> "Block":
        """Only these shared columns, which must be sorted."""
        count = self.dense.shape[1]
        dense, others = self.dense.take(columns[columns < count], axis=1), columns[columns >= count]
        levels = self.all_levels(width)[:, others - count] if len(others) else None
        return make_block(self.cell, dense, levels, self.y, self.w, self.row, self.cluster)


def make_block(cell: int, dense: Array, levels: Sparse | None, *per_row: Array) -> Block:
    """`levels` has every sparse column; `per_row` are y, w, row and cluster."""
    columns: Array | slice = slice(dense.shape[1], None)
    if levels is not None and levels.shape[1] > _LIST_COLUMNS_ABOVE:
        used, indices = np.unique(levels.indices, return_inverse=True)
        parts = levels.data, indices.astype(np.int32), levels.indptr
        levels, columns = sparse.csr_array(parts, (len(dense), len(used))), used + dense.shape[1]
    return Block(cell, dense, levels, columns, *per_row)


def consolidate(blocks: Iterable[Block], width: int) -> Iterator[Block]:
    """The same rows, with small blocks of a cell joined."""
    waiting: dict[int, list[Block]] = {}
    for block in blocks:
        enough = block_rows(block.dense.shape[1], block.sparse is not None) // 2
        if len(block) >= enough:
            yield block
        elif len(block):
            waiting.setdefault(block.cell, []).append(block)
            if sum(map(len, waiting[block.cell])) >= enough:
                yield _join(waiting.pop(block.cell), width)
    yield from (_join(small, width) for small in waiting.values())


def _join(blocks: Sequence[Block], width: int) -> Block:
    if len(blocks) == 1:
        return blocks[0]
    levels = None
    if blocks[0].sparse is not None:
        levels = sparse.vstack([block.all_levels(width) for block in blocks], format="csr")
    dense, *per_row = (
        np.concatenate([getattr(block, name) for block in blocks])
        for name in ["dense", "y", "w", "row", "cluster"]
    )
    return make_block(blocks[0].cell, dense, levels, *per_row)


def block_rows(dense: int, has_levels: bool) -> int:
    return max(16, min(_ROWS_WITH_LEVELS if has_levels else _ROWS, _CELLS // dense))


def cut_by_cell(cells: Array, most: int) -> Iterator[tuple[int, Array]]:
    """The rows of each cell, in even pieces of at most `most`. Cell -1 is left out."""
    order = np.argsort(cells, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(cells[order])) + 1):
        if len(rows) and cells[rows[0]] >= 0:
            for piece in np.array_split(rows, -(-len(rows) // most)):
                yield int(cells[rows[0]]), piece


def thin(stride: int, blocks: Iterable[Block]) -> Iterator[Block]:
    """One row in `stride`: the same rows however the table is cut."""
    for block in blocks:
        yield block.take(np.flatnonzero(scramble(block.row, 1) % np.uint64(stride) == 0))
