"""The floats of a pandas frame, which stay in the matrices that pandas keeps them in."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
import polars as pl

from foldwise.numerics.arrays import Array
from foldwise.reading.storage.keepers import MemoryBatch


def _float_matrices(frame: Any) -> Iterator[tuple[int, Array]]:
    """Runs of neighbouring floats that pandas gives without a copy, with their first positions."""
    stop = 0
    for dtype, same in groupby(frame.dtypes.tolist()):
        first, stop = stop, stop + len(list(same))
        if isinstance(dtype, np.dtype) and dtype in (np.float64, np.float32):
            run = frame.iloc[:, first:stop] if stop - first < frame.shape[1] else frame
            yield from ((first + at, matrix) for at, matrix in _views(run))


def _views(floats: Any) -> Iterator[tuple[int, Array]]:
    row = floats.iloc[:1]
    if np.may_share_memory(row.to_numpy(), row.to_numpy()):  # two copies would not
        yield 0, floats.to_numpy()
        return
    columns, stop = [cells.to_numpy() for _, cells in floats.items()], 0
    for _, same in groupby(columns, lambda cells: id(cells.base)):
        first, stop = stop, stop + len(list(same))
        is_alone = stop - first == 1
        yield first, columns[first][:, None] if is_alone else floats.iloc[:, first:stop].to_numpy()


@dataclass(frozen=True, eq=False)
class FloatBlocks:
    """Matrices of rows × columns. A column's address is its matrix's start plus its position.

    One address is left out between two matrices, so consecutive ones lie side by side in one.
    """

    matrices: Sequence[Array]
    starts: Sequence[int]
    addresses: Mapping[str, int]  # by field

    @classmethod
    def of_pandas(cls, frame: Any) -> "FloatBlocks":
        matrices, starts, addresses = list[Array](), [], dict[str, int]()
        for first, matrix in _float_matrices(frame):
            starts.append(len(addresses) + len(matrices))
            matrices.append(matrix.view())
            matrices[-1].flags.writeable = False
            addresses.update((str(first + j), starts[-1] + j) for j in range(matrix.shape[1]))
        return cls(matrices, starts, addresses)

    def slice(self, offset: int, rows: int) -> "FloatBlocks":
        matrices = [matrix[offset : offset + rows] for matrix in self.matrices]
        return FloatBlocks(matrices, self.starts, self.addresses)

    def run(self, address: int, width: int = 1) -> Array:
        """A view of the columns at consecutive addresses."""
        block = bisect_right(self.starts, address) - 1
        first = address - self.starts[block]
        return self.matrices[block][:, first : first + width]

    def dtypes(self) -> dict[str, pl.DataType]:
        single, double = pl.Float32(), pl.Float64()
        each = [single if m.itemsize == 4 else double for m in self.matrices for _ in m.T]
        return dict(zip(self.addresses, each, strict=True))


@dataclass(frozen=True, eq=False)
class FloatBatch:
    """A batch whose floats become Polars columns only when they are read as such."""

    floats: FloatBlocks
    others: MemoryBatch

    def read(self, fields: Sequence[str], offset: int, rows: int) -> list[pl.Series]:
        floats = self.floats
        return [
            pl.Series(field, floats.run(floats.addresses[field])[offset : offset + rows, 0])
            if field in floats.addresses
            else self.others.read([field], offset, rows)[0]
            for field in fields
        ]
