"""Rows that do not fit in memory: each block is built once, and read back for every pass."""

import weakref
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from foldwise.engine.places.source import Shard
from foldwise.engine.rows.blocks import Block, consolidate
from foldwise.numerics.arrays import Array
from foldwise.system.files import Scratch, reading_back


@dataclass(frozen=True)
class _Entry:
    """What it takes to read one block back."""

    cell: int
    arrays: list[tuple[np.dtype[np.generic], tuple[int, ...]]]
    sparse_shape: tuple[int, int] | None
    per_row: int  # how many of the arrays have an entry for each row
    words_shape: tuple[int, int] | None
    has_ways: bool


class Spilled:
    """A shard's blocks as raw arrays in one file, which goes when the shard does."""

    def __init__(self, shard: Shard, width: int, scratch: Scratch) -> None:
        self.entries: list[_Entry] = []
        with scratch.new_file() as self.path, self.path.open("xb") as file:
            weakref.finalize(self, self.path.unlink, missing_ok=True)
            for block in consolidate(shard(), width):
                arrays = _arrays(block)
                file.writelines(array.ravel().data for array in arrays)
                shape = None if block.sparse is None else block.sparse.shape
                forms = [(array.dtype, array.shape) for array in arrays]
                words = None if block.words is None else block.words.shape
                facts = len(block.per_row), words, block.ways is not None
                self.entries.append(_Entry(block.cell, forms, shape, *facts))

    def __call__(self) -> Iterator[Block]:
        with reading_back(self.path), self.path.open("rb") as file:
            for entry in self.entries:
                arrays = [np.empty(shape, dtype) for dtype, shape in entry.arrays]
                if any(file.readinto(array.ravel().data) != array.nbytes for array in arrays):
                    raise OSError("it was cut short")
                yield _block(entry, arrays)


def _arrays(block: Block) -> list[Array]:
    arrays = [block.dense.T, *block.per_row]
    if block.ways is not None:
        arrays.append(block.ways)
    if block.words is not None:
        arrays += [block.words.data, block.words.indices, block.words.indptr]
    if block.sparse is not None:
        arrays += [block.sparse.data, block.sparse.indices, block.sparse.indptr]
    return arrays if isinstance(block.columns, slice) else [*arrays, block.columns]


def _block(entry: _Entry, arrays: list[Array]) -> Block:
    dense, rest = arrays[0].T, arrays[1 + entry.per_row :]
    words, ways = None, rest.pop(0) if entry.has_ways else None
    if entry.words_shape:
        words, rest = sparse.csr_array(tuple(rest[:3]), entry.words_shape), rest[3:]
    levels = sparse.csr_array(tuple(rest[:3]), entry.sparse_shape) if rest else None
    columns = rest[3] if rest[3:] else slice(1 + dense.shape[1], None)
    block = Block(entry.cell, dense, levels, columns, *arrays[1 : 1 + entry.per_row])
    return replace(block, words=words, ways=ways)
