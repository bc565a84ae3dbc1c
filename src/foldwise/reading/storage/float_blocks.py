"""The floats of a pandas frame, which stay in the matrices that pandas keeps them in."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from foldwise.numerics.arrays import Array
from foldwise.reading.storage.keepers import MemoryBatch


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
        """pandas has no public way to its matrices. Without this one, there are simply none."""
        matrices, starts, addresses = list[Array](), [], dict[str, int]()
        for block in getattr(getattr(frame, "_mgr", None), "blocks", ()):
            values = block.values
            if type(values) is np.ndarray and values.dtype in (np.float64, np.float32):
                starts.append(len(addresses) + len(matrices))
                matrices.append(values.T)
                matrices[-1].flags.writeable = False
                fields = map(str, block.mgr_locs.as_array.tolist())
                addresses.update((field, at) for at, field in enumerate(fields, starts[-1]))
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
