"""A few thousand rows of the shared design: what a pass works on at a time."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from foldwise.numerics.arrays import Array, Sparse, scramble
from foldwise.numerics.workspace import scratch_like

# Smaller blocks would suit the cache, but threads then spend their time waiting for Python's lock.
_ROWS, _ROWS_WITH_LEVELS, _CELLS = 8192, 16384, 2_000_000
# Past this many sparse columns, a block lists the ones that it uses.
_LIST_COLUMNS_ABOVE = 4096
# Past this many dense columns, a few are often picked out, so they are best stored one by one.
BY_COLUMN_ABOVE = 2000


@dataclass(frozen=True)
class Block:
    """Rows that belong to one cell: the same fits train on all of them, or hold all of them out."""

    cell: int
    dense: Array  # the shared columns after the constant, which is not stored; may be a view
    sparse: Sparse | None  # the others, as CSR
    columns: Array | slice  # which shared columns `sparse` holds
    y: Array  # a number, or the position of a class
    w: Array
    row: Array  # position in the table
    cluster: Array  # rows with the same value may depend on each other
    offset: Array | None = None  # (rows, outputs): a known part of the margins
    absorbed: Array | None = None  # (rows, columns): levels with fixed effects; it needs an offset
    earlier_offset: Array | None = None  # as it was before a view added to it
    words: Sparse | None = None  # (rows, the words of every text), as CSR
    ways: Array | None = None  # (rows, the columns of --cluster): each row's cluster in them

    @property
    def per_row(self) -> tuple[Array, ...]:
        always = self.y, self.w, self.row, self.cluster
        return (*always, *(more for more in (self.offset, self.absorbed) if more is not None))

    def __len__(self) -> int:
        return len(self.y)

    def with_offset(self, offset: Array | None) -> "Block":
        """For a view that is only scored. The new offset includes any old one."""
        return replace(self, offset=offset, earlier_offset=self.stated_offset)

    @property
    def stated_offset(self) -> Array | None:
        """Where the user gave an offset: that alone, which is all that the baseline keeps."""
        return self.offset if self.earlier_offset is None else self.earlier_offset

    @property
    def cost(self) -> int:
        """The work of a pass over it, in dense numbers."""
        levels = 0 if self.sparse is None else 4 * self.sparse.nnz
        return int(self.dense.size + levels + 16 * len(self))

    @property
    def weighted(self) -> bool:
        return bool((self.w != 1).any())

    @property
    def first_sparse(self) -> int:
        return 1 + int(self.dense.shape[1])

    def times(self, matrix: Array, out: Array | None = None, *, compiled: bool = False) -> Array:
        """X @ matrix"""
        dense, slopes = self.dense, matrix[1 : self.first_sparse]
        if len(slopes) > BY_COLUMN_ABOVE:  # under the lasso, most columns have no coefficient
            by_model = slopes.reshape(len(slopes), -1)
            used = np.flatnonzero(np.vecdot(by_model, by_model))
            if 3 * len(used) < len(slopes):
                dense, slopes = dense.T[used].T, slopes[used]
        product = np.matmul(dense, slopes, out=out)
        product += matrix[0]
        if self.sparse is not None and compiled:
            from foldwise.engine.rows.compiled_products import add_product

            add_product(product, *self._sparse_parts(len(matrix)), np.ascontiguousarray(matrix))
        elif self.sparse is not None:
            product += self.sparse @ matrix[self.columns]
        return np.asarray(product)

    def margins(
        self, matrix: Array, outputs: int, out: Array | None = None, *, compiled: bool = False
    ) -> Array:
        """X @ matrix + offset, shaped (rows, outputs, models)."""
        margins = self.times(matrix, out, compiled=compiled).reshape(len(self), outputs, -1)
        if self.offset is not None:
            margins += self.offset[..., None]
        return margins

    def add_transposed(self, out: Array, matrix: Array, *, compiled: bool = False) -> None:
        """out += Xᵀ @ matrix"""
        out[0] += np.ones(len(matrix), matrix.dtype) @ matrix
        out[1 : self.first_sparse] += self.dense.T @ matrix
        if self.sparse is not None and compiled:
            from foldwise.engine.rows.compiled_products import add_transposed_product

            add_transposed_product(out, *self._sparse_parts(len(out)), matrix)
        elif self.sparse is not None:
            out[self.columns] += self.sparse.T @ matrix

    def _sparse_parts(self, width: int) -> tuple[Array, Array, Array, Array]:
        levels, columns = self.sparse, self.columns
        assert levels is not None
        listed = np.arange(*columns.indices(width)) if isinstance(columns, slice) else columns
        return levels.indptr, levels.indices, levels.data, listed

    def add_cross(self, out: Array, w: Array | None) -> None:
        """out += Xᵀ diag(w) X, for weights that are not negative."""
        sums, own = np.zeros(len(out)), slice(1, self.first_sparse)
        self.add_transposed(sums, np.ones(len(self)) if w is None else w)
        out[0] += sums
        out[1:, 0] += sums[1:]
        root = None if w is None else np.sqrt(w)[:, None]
        dense = self.dense
        if root is not None:
            dense = np.multiply(dense, root, out=scratch_like("weighted", dense, root.dtype))
        out[own, own] += dense.T @ dense
        if self.sparse is not None:
            levels = self.sparse.copy()
            if root is not None:
                levels.data *= np.repeat(root, np.diff(levels.indptr))
            mixed = levels.T @ dense
            out[self.columns, own] += mixed
            out[own, self.columns] += mixed.T
            pairs = (levels.T @ levels).tocoo()
            place = np.arange(len(out))[self.columns]
            out[place[pairs.row], place[pairs.col]] += pairs.data

    def add_half_cross(self, out: Array, w: Array) -> None:
        """out += H, where H + Hᵀ = Xᵀ diag(w) X. Any sparse columns load Numba."""
        own, root = slice(1, self.first_sparse), np.sqrt(w / 2)[:, None]
        dense = np.multiply(self.dense, root, out=scratch_like("weighted", self.dense, root.dtype))
        out[0, 0] += w.sum(dtype=float) / 2
        out[own, 0] += w @ self.dense
        out[own, own] += dense.T @ dense
        if self.sparse is not None:
            from foldwise.engine.rows.compiled_products import add_sparse_cross

            add_sparse_cross(out, *self._slots(len(out)), np.ascontiguousarray(self.dense), w)

    def _slots(self, width: int) -> tuple[Array, Array]:
        """(rows, slots): the columns and values of a table, whose rows have equally many."""
        _, indices, values, columns = self._sparse_parts(width)
        at = indices + int(columns[0]) if isinstance(self.columns, slice) else columns[indices]
        return at.astype(np.uint32).reshape(len(self), -1), values.reshape(len(self), -1)

    def quadratic_form(self, matrix: Array, *, compiled: bool = False) -> Array:
        """Each row's x M xᵀ, for a symmetric M and a table, whose rows have equally many levels."""
        count, own = self.first_sparse, np.c_[np.ones(len(self)), self.dense]
        places, values = self._slots(len(matrix))
        if compiled:
            from foldwise.engine.rows.compiled_products import sparse_form

            total = np.vecdot(own, own @ matrix[:count, :count])
            return np.asarray(total + sparse_form(matrix, places, values, own))
        total = np.vecdot(own, 2 * self.times(matrix[:, :count]) - own @ matrix[:count, :count])
        places, values = places.T.astype(np.intp), values.T
        for k, (place, value) in enumerate(zip(places, values, strict=True)):
            entries = matrix.take(place * len(matrix) + places[: k + 1]) * values[: k + 1]
            total += value * (2 * entries.sum(axis=0) - entries[k])
        return np.asarray(total)

    def squared(self) -> "Block":
        squares = None if self.sparse is None else self.sparse.power(2)
        return replace(self, dense=np.square(self.dense), sparse=squares)

    def single_precision(self, *, compiled: bool = False) -> "Block":
        """A copy that lasts until this thread makes the next."""
        levels = self.sparse
        if levels is not None and not compiled:  # the compiled products convert as they go
            levels = levels.astype(np.float32)
        dense = scratch_like("single", self.dense, np.float32)
        dense[...] = self.dense
        return replace(self, dense=dense, sparse=levels, w=self.w.astype(np.float32))

    def expanded(self, width: int) -> Array:
        """The rows as one dense matrix, for designs narrow enough to allow it."""
        matrix = np.zeros((len(self), width), self.dense.dtype)
        matrix[:, 0], matrix[:, 1 : self.first_sparse] = 1, self.dense
        if self.sparse is not None:
            matrix[:, self.columns] = self.sparse.toarray()
        return matrix

    def all_levels(self, width: int) -> Sparse:
        """`sparse` with a column for every sparse column of the design."""
        count, levels = self.first_sparse, self.sparse
        assert levels is not None
        indices = (np.arange(width)[self.columns] - count)[levels.indices]
        return sparse.csr_array((levels.data, indices, levels.indptr), (len(self), width - count))

    def take(self, rows: Array | slice) -> "Block":
        levels = None if self.sparse is None else self.sparse[rows]
        per_row = (values[rows] for values in self.per_row)
        words = None if self.words is None else self.words[rows]
        ways = None if self.ways is None else self.ways[rows]
        taken = Block(self.cell, self.dense[rows], levels, self.columns, *per_row)
        return taken if words is None and ways is None else replace(taken, words=words, ways=ways)

    def pieces(self, rows: int) -> Iterator["Block"]:
        if len(self) <= rows:
            yield self
        else:
            yield from (
                self.take(slice(start, start + rows)) for start in range(0, len(self), rows)
            )

    def select(self, columns: Array, width: int) -> "Block":
        """Only these shared columns, which are sorted and begin with the constant."""
        count = self.first_sparse
        dense = self.dense.T[columns[columns < count][1:] - 1].T
        others = columns[columns >= count]
        levels = self.all_levels(width)[:, others - count] if len(others) else None
        return make_block(self.cell, dense, levels, *self.per_row)


def make_block(cell: int, dense: Array, levels: Sparse | None, *per_row: Array) -> Block:
    """`levels` has every sparse column; `per_row` is as `Block.per_row`."""
    columns: Array | slice = slice(1 + dense.shape[1], None)
    if levels is not None and levels.shape[1] > _LIST_COLUMNS_ABOVE:
        used, indices = np.unique(levels.indices, return_inverse=True)
        parts = levels.data, indices.astype(np.int32), levels.indptr
        levels = sparse.csr_array(parts, (len(dense), len(used)))
        columns = used + 1 + dense.shape[1]
    return Block(cell, dense, levels, columns, *per_row)


def consolidate(blocks: Iterable[Block], width: int) -> Iterator[Block]:
    """The same rows, with small blocks of a cell joined."""
    waiting: dict[int, list[Block]] = {}
    for block in blocks:
        enough = block_rows(block.first_sparse, block.sparse is not None) // 2
        if len(block) >= enough:
            yield block
        elif len(block):
            waiting.setdefault(block.cell, []).append(block)
            if sum(map(len, waiting[block.cell])) >= enough:
                yield join(waiting.pop(block.cell), width)
    yield from (join(small, width) for small in waiting.values())


def join(blocks: Sequence[Block], width: int) -> Block:
    if len(blocks) == 1:
        return blocks[0]
    levels = None
    if blocks[0].sparse is not None:
        levels = sparse.vstack([block.all_levels(width) for block in blocks], format="csr")
    arrays = zip(*((block.dense, *block.per_row) for block in blocks), strict=True)
    dense, *per_row = map(np.concatenate, arrays)
    whole = make_block(blocks[0].cell, dense, levels, *per_row)
    if whole_ways := [block.ways for block in blocks if block.ways is not None]:
        whole = replace(whole, ways=np.concatenate(whole_ways))
    if whole_words := [block.words for block in blocks if block.words is not None]:
        return replace(whole, words=sparse.vstack(whole_words, format="csr"))
    return whole


def block_rows(dense: int, has_levels: bool) -> int:
    return max(16, min(_ROWS_WITH_LEVELS if has_levels else _ROWS, _CELLS // dense))


def cut_by_cell(cells: Array, most: int) -> Iterator[tuple[int, Array]]:
    """The rows of each cell, in even pieces of at most `most`. Cell -1 is left out."""
    order, sizes = np.argsort(cells, kind="stable"), np.bincount(cells + 1)
    for cell, rows in enumerate(np.split(order, sizes.cumsum()[:-1])[1:]):
        if len(rows):
            yield from ((cell, piece) for piece in np.array_split(rows, -(-len(rows) // most)))


def thin(stride: int, blocks: Iterable[Block]) -> Iterator[Block]:
    """One row in `stride`: the same rows however the table is cut."""
    for block in blocks:
        yield block.take(np.flatnonzero(scramble(block.row, 1) % np.uint64(stride) == 0))
