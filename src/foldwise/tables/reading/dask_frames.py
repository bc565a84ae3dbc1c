"""A Dask data frame as a table. On a cluster its partitions stay on the workers."""

import hashlib
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from foldwise.errors import InputError
from foldwise.tables.reading.frames import to_polars
from foldwise.tables.reading.pieces import frame_of
from foldwise.tables.reading.raw import Contents
from foldwise.tables.reading.store import Block, Held, Workers


def is_dask_frame(data: object) -> bool:
    return hasattr(data, "__dask_graph__") and hasattr(data, "npartitions")


@dataclass(frozen=True)
class _Computed:
    """With no cluster, a partition is computed here each time it is read."""

    delayed: Any

    def frame(self) -> pl.DataFrame:
        return to_polars(self.delayed.compute(scheduler="synchronous"))


@dataclass(frozen=True)
class _Piece:
    start: int
    rows: int
    source: _Computed | Held

    @property
    def blocks(self) -> Sequence[Block]:
        return [] if isinstance(self.source, _Computed) else [self.source]

    def read(self, columns: Sequence[str]) -> pl.DataFrame:
        frame = self.source.frame()
        if len(frame) != self.rows:
            raise InputError("The Dask data frame changed between passes. Persist it first.")
        return frame_of([frame.get_column(name) for name in columns], self.rows)

    def locate(self, row: int) -> str:
        return f"row {self.start + row + 1}"


def _shape(piece: _Piece) -> tuple[int, dict[str, pl.DataType]]:
    """Its rows, and the type of each column that has a value."""
    frame = piece.source.frame()
    return len(frame), {c.name: c.dtype for c in frame if c.null_count() < len(c)}


def read_dask(data: Any, workers: Workers | None) -> Contents:
    parts = data.to_delayed()
    sources = workers.compute(parts) if workers else [_Computed(part) for part in parts]
    unmeasured = [_Piece(0, 0, source) for source in sources]
    shapes = list((workers.map if workers else map)(_shape, unmeasured))
    schema = dict(to_polars(data._meta).schema)
    for _, types in reversed(shapes):
        schema |= types
    sizes = [rows for rows, _ in shapes]
    starts = itertools.accumulate(sizes, initial=0)
    pieces = [piece for piece in map(_Piece, starts, sizes, sources) if piece.rows]
    return Contents("Dask data frame", schema, pieces)


def hash_recipe(data: Any) -> str:
    """Of how the frame is made, since its rows stay where they are."""
    return hashlib.sha256(str(data.__dask_tokenize__()).encode()).hexdigest()
