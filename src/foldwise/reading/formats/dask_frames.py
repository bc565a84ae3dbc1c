"""A Dask data frame as a table. On a cluster its partitions stay on the workers."""

import hashlib
import itertools
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import polars as pl

from foldwise.errors import InputError
from foldwise.messages import say
from foldwise.reading.cells.categories import merge_enums
from foldwise.reading.contents import Contents
from foldwise.reading.formats.frames import read_frame, to_polars
from foldwise.reading.read_options import ReadOptions
from foldwise.reading.storage.keepers import DaskPartition, Workers
from foldwise.reading.storage.pieces import frame_of, place_of


def is_dask_frame(data: object) -> bool:
    return hasattr(data, "__dask_graph__") and hasattr(data, "npartitions")


@dataclass(frozen=True)
class _Fetched:
    """A partition that comes to this process each time it is read."""

    fetch: Callable[[], Any]

    def frame(self) -> pl.DataFrame:
        return to_polars(self.fetch())


@dataclass(frozen=True)
class _DaskPiece:
    """One partition. Each may declare categories of its own, so `enums` has the whole table's."""

    start: int
    rows: int
    source: DaskPartition
    enums: Mapping[str, pl.Enum] = field(default_factory=dict)

    @property
    def batches(self) -> Sequence[DaskPartition]:
        return [self.source]

    def read(self, columns: Sequence[str]) -> pl.DataFrame:
        frame = self.source.frame()
        if len(frame) != self.rows:
            raise InputError.saying("The Dask data frame changed between passes. Persist it first.")
        return frame_of([self._cast(frame.get_column(name)) for name in columns], self.rows)

    def _cast(self, cells: pl.Series) -> pl.Series:
        dtype = self.enums.get(cells.name, cells.dtype)
        return cells if cells.dtype == dtype else cells.cast(pl.String).cast(dtype)

    def locate(self, row: int) -> str:
        return place_of("row", self.start + row + 1)


def _shape(piece: _DaskPiece) -> tuple[int, dict[str, pl.DataType]]:
    """Its rows, and the type of each column that has a value."""
    frame = piece.source.frame()
    return len(frame), {c.name: c.dtype for c in frame if c.null_count() < len(c)}


def _default_client() -> Any:
    distributed = sys.modules.get("distributed")
    try:
        return distributed.default_client() if distributed else None
    except ValueError:
        return None


def _sources(data: Any, workers: Workers | None) -> Sequence[DaskPartition]:
    import dask.config

    # With a default client, Dask plans shuffles that only a cluster can run. Without one it plans
    # them on one machine's disk, in an order of rows that may change between passes.
    client = _default_client()
    with dask.config.set({} if client else {"dataframe.shuffle.method": "tasks"}):
        parts = data.to_delayed()
    if workers:
        return workers.compute(parts)
    if client:  # the user's own computes each partition once; with none, every read computes it
        return [_Fetched(future.result) for future in client.compute(parts)]
    return [_Fetched(partial(part.compute, scheduler="synchronous")) for part in parts]


def read_dask(data: Any, workers: Workers | None) -> Contents:
    sources = _sources(data, workers)
    unmeasured = [_DaskPiece(0, 0, source) for source in sources]
    shapes = list((workers.map if workers else map)(_shape, unmeasured))
    described = read_frame(data._meta, ReadOptions())
    schema = dict(described.schema)
    for _, types in reversed(shapes):
        schema |= types
    enums = {}
    for name in schema:
        found = [types[name] for _, types in shapes if name in types]
        declared = [dtype for dtype in found if isinstance(dtype, pl.Enum)]
        if declared and len(declared) == len(found):
            schema[name] = enums[name] = merge_enums(declared)
        elif declared:
            schema[name] = pl.Categorical()
    sizes = [rows for rows, _ in shapes]
    starts = itertools.accumulate(sizes, initial=0)
    pieces = map(_DaskPiece, starts, sizes, sources, itertools.repeat(enums))
    filled = [piece for piece in pieces if piece.rows]
    return Contents(say("Dask data frame"), schema, filled, category_kinds=described.category_kinds)


def hash_recipe(data: Any) -> str:
    """Of how the frame is made, since its rows stay where they are."""
    return hashlib.sha256(str(data.__dask_tokenize__()).encode()).hexdigest()
