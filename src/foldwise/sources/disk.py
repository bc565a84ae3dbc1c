"""Rows that do not fit in memory: each block is built once, and read back for every pass."""

import secrets
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import sparse

from foldwise.errors import InputError
from foldwise.maths.arrays import Array
from foldwise.sources.source import Shard
from foldwise.tables.blocks import Block, consolidate


@contextmanager
def disk_errors(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot use temporary files in {folder}: {error.strerror}. Free some space there, "
            "or set TMPDIR to a folder on a larger disk."
        ) from error


@dataclass(frozen=True)
class _Entry:
    """What it takes to read one block back."""

    cell: int
    arrays: list[tuple[np.dtype[np.generic], tuple[int, ...]]]
    sparse_shape: tuple[int, int] | None


class Spilled:
    """A shard's blocks as raw arrays in one file, which goes when the shard does."""

    def __init__(self, shard: Shard, width: int, folder: Path) -> None:
        self.path, self.entries = folder / secrets.token_hex(8), list[_Entry]()
        weakref.finalize(self, self.path.unlink, missing_ok=True)
        with disk_errors(folder.parent), self.path.open("xb") as file:
            for block in consolidate(shard(), width):
                arrays = _arrays(block)
                file.writelines(array.ravel().data for array in arrays)
                shape = None if block.sparse is None else block.sparse.shape
                self.entries.append(_Entry(block.cell, [(a.dtype, a.shape) for a in arrays], shape))

    def __call__(self) -> Iterator[Block]:
        with disk_errors(self.path.parents[1]), self.path.open("rb") as file:
            for entry in self.entries:
                arrays = [np.empty(shape, dtype) for dtype, shape in entry.arrays]
                if any(file.readinto(array.ravel().data) != array.nbytes for array in arrays):
                    raise OSError(0, "one was cut short")
                yield _block(entry, arrays)


def _arrays(block: Block) -> list[Array]:
    arrays = [block.dense.T, block.y, block.w, block.row, block.cluster]
    if block.sparse is not None:
        arrays += [block.sparse.data, block.sparse.indices, block.sparse.indptr]
    return arrays if isinstance(block.columns, slice) else [*arrays, block.columns]


def _block(entry: _Entry, arrays: list[Array]) -> Block:
    by_column, y, w, row, cluster, *rest = arrays
    dense = by_column.T
    levels = sparse.csr_array(tuple(rest[:3]), entry.sparse_shape) if rest else None
    columns = rest[3] if rest[3:] else slice(1 + dense.shape[1], None)
    return Block(entry.cell, dense, levels, columns, y, w, row, cluster)
