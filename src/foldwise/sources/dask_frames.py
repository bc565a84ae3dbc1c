"""A Dask data frame as a table. On a cluster its partitions stay on the workers."""

import hashlib
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from foldwise.errors import InputError
from foldwise.sources.cluster import Cluster, Remote
from foldwise.sources.source import Place
from foldwise.tables.reading import ReadOptions, to_polars, typed_table
from foldwise.tables.table import Kind, Mapper, Table


def is_dask_frame(data: object) -> bool:
    return hasattr(data, "__dask_graph__") and hasattr(data, "npartitions")


@dataclass(frozen=True)
class _Computed:
    """With no cluster, a partition is computed here each time it is read."""

    delayed: Any

    def get(self) -> Any:
        return self.delayed.compute(scheduler="synchronous")


@dataclass(frozen=True)
class _Piece:
    start: int
    rows: int
    frame: Remote | _Computed

    def read(self, columns: Sequence[str]) -> pl.DataFrame:
        frame = to_polars(self.frame.get())
        if len(frame) != self.rows:
            raise InputError("The Dask data frame changed between passes. Persist it first.")
        return frame.select(columns)

    def locate(self, row: int) -> str:
        return f"row {self.start + row + 1}"


def _shape(frame: Remote | _Computed) -> tuple[int, dict[str, pl.DataType]]:
    """Its rows, and the type of each column that has a value."""
    table = to_polars(frame.get())
    return len(table), {c.name: c.dtype for c in table if c.null_count() < len(c)}


class DaskTable:
    name, description = "table", "Dask data frame"

    def __init__(self, data: Any, options: ReadOptions, place: Place) -> None:
        self.options, self._token = options, str(data.__dask_tokenize__())
        parts = data.to_delayed()
        frames = place.hold(parts) if isinstance(place, Cluster) else list(map(_Computed, parts))
        shapes = list(place.map(_shape, frames))
        self.schema = dict(to_polars(data._meta).schema)
        for _, types in reversed(shapes):
            self.schema |= types
        sizes = [rows for rows, _ in shapes]
        starts = itertools.accumulate(sizes, initial=0)
        self.pieces = [piece for piece in map(_Piece, starts, sizes, frames) if piece.rows]
        self.columns, self.rows = list(self.schema), sum(sizes)

    def fingerprint(self) -> str:
        """Of the recipe for the frame, since its rows stay where they are."""
        return hashlib.sha256(self._token.encode()).hexdigest()

    def typed(self, wanted: Mapping[str, Kind | None], mapper: Mapper) -> Table:
        return typed_table(self.pieces, self.schema, wanted, self.options, mapper)
