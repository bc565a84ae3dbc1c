"""From blocks of the table to blocks of a model's own columns.

A short table gets a dense column for each parameter, as matrix products are then the fastest way. A
long one gets each term's few nonzeros a row. A block of its cross-products is then a weighted
two-way table, whose cost does not grow with the number of knots (Li and Wood 2020).
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import sparse

from foldwise.engine.rows.blocks import Block
from foldwise.fitting.spec import Spec
from foldwise.numerics.arrays import Array, Sparse
from foldwise.terms.readings import Readings
from foldwise.terms.straight import StraightColumns
from foldwise.terms.term import Entries

_NUMBERS_PER_PIECE = 2_000_000


class Columns:
    """Its blocks have the border's columns, and in `absorbed`, each long label's parameter."""

    def __init__(self, spec: Spec, dense_type: type | None) -> None:
        """With no `dense_type`, the columns are stored as entries."""
        self.spec, self.dense_type = spec, dense_type
        self.bases: list[Array | Sparse] = []  # from each run of stored columns to its parameters
        if dense_type is None:
            self.bases = [self._straight.basis, *(term.basis for term in spec.smooth)]
        self.width = sum(basis.shape[0] for basis in self.bases) or spec.border

    @cached_property
    def _straight(self) -> StraightColumns:
        return StraightColumns(self.spec.straight, self.spec.layout, self.spec.fold_map)

    def __call__(self, blocks: Iterable[Block]) -> Iterator[Block]:
        most = _NUMBERS_PER_PIECE // (self.width if self.dense_type else 8 + len(self.bases))
        for block in blocks:
            for piece in block.pieces(most):
                yield self.of(Readings(piece, self.spec.layout, is_long=True))

    def of(self, readings: Readings) -> Block:
        spec, levels = self.spec, None
        if self.dense_type is None:
            dense, entries = self._straight.dense(readings), self._straight.entries(readings)
            start = self._straight.width - self._straight.dense_width
            for term in spec.smooth:
                entries += [(cells + start, x) for cells, x in term.entries(readings)]
                start += math.prod(term.shape)
            levels = as_matrix(entries, start) if entries else None
        else:
            dense = self._dense(readings)[1:].T
        codes = None
        if spec.long:  # a row with no parameter gets one more, which stays 0
            each = [(term.parameters(readings), spec.spans[term.key].start) for term in spec.long]
            codes = np.array(
                [np.where(at < 0, len(spec.owner), at + s) for at, s in each], np.intp
            ).T
            codes -= spec.border
        columns, block = slice(1 + dense.shape[1], None), readings.block
        if spec.target is not None:
            block = replace(block, y=spec.target(readings), offset=None)
        offset = np.zeros((len(block), 1)) if block.offset is None and spec.long else block.offset
        block = replace(block, dense=dense, sparse=levels, columns=columns, offset=offset)
        return replace(block, absorbed=codes, words=self._words(readings))

    def _words(self, readings: Readings) -> Sparse | None:
        """With a column for each parameter after the border."""
        spec = self.spec
        if not spec.texts:
            return None
        before = len(readings), spec.spans[spec.texts[0].key].start - spec.border
        each = (term.values(readings) for term in spec.texts)
        return sparse.hstack([sparse.csr_array(before), *each], format="csr")

    def _dense(self, readings: Readings) -> Array:
        spec, known, dtype = self.spec, readings.known, self.dense_type
        if any((term, dtype) not in known for term in spec.straight):
            values = self._straight.values(readings).astype(dtype, copy=False)
            known.update({(term, dtype): values[spec.spans[term.key]] for term in spec.straight})
        columns = np.empty((spec.border, len(readings)), dtype)
        straight = [known[term, dtype] for term in spec.straight]
        np.concatenate(straight, out=columns[: sum(map(len, straight))])
        for term in spec.smooth:
            term.write(readings, columns[spec.spans[term.key]])
        return columns

    def stored(self, b: Array) -> Array:
        """From (the border's parameters, any) to the coefficients of the stored columns."""
        if self.dense_type:
            return np.ascontiguousarray(b, self.dense_type)
        return _by_blocks(self.bases, b)

    def by_parameter(self, sums: Array) -> Array:
        """The transpose of `stored`."""
        return sums if self.dense_type else _by_blocks([basis.T for basis in self.bases], sums)

    def margins(self, block: Block, b: Array, stored: Array) -> Array:
        """(rows, outputs, models), for `b` as (parameters, outputs, models) and its `stored`."""
        z = block.times(stored).reshape(len(block), *b.shape[1:]).astype(float, copy=False)
        if block.absorbed is not None:
            levels = np.concatenate([b[self.spec.border :], 0 * b[:1]])
            for codes in block.absorbed.T:
                z += levels.take(codes, axis=0)
        if block.words is not None:
            own = b[self.spec.border :]
            z += (block.words @ own.reshape(len(own), -1)).reshape(z.shape)
        z *= self.spec.margin_unit
        if block.offset is not None:
            z += block.offset[..., None]
        return z


def _by_blocks(matrices: list[Array | Sparse], right: Array) -> Array:
    parts = np.split(right, np.cumsum([matrix.shape[1] for matrix in matrices])[:-1])
    return np.concatenate([matrix @ part for matrix, part in zip(matrices, parts, strict=True)])


def as_matrix(entries: Entries, width: int) -> Sparse:
    """CSR, with equally many entries in each row."""
    shape = len(entries), len(entries[0][0])
    cells, values = np.empty(shape, np.int32), np.empty(shape)
    for slot, (at, x) in enumerate(entries):
        cells[slot], values[slot] = at, x
    starts = np.arange(0, cells.size + 1, len(entries), dtype=np.int32)
    return sparse.csr_array((values.T.ravel(), cells.T.ravel(), starts), (shape[1], width))
