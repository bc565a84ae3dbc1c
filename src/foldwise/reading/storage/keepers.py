"""Where parsed rows wait: in memory while the budget lasts, in temporary files, or on workers."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, TypeVar

import polars as pl

from foldwise.messages import say
from foldwise.system.files import Scratch, reading_back
from foldwise.system.threads import parallel_map

S = TypeVar("S")

# The rest of the limit is for imports, for parsing and for the fit itself.
_HELD_SHARE = 0.15
_SHARED_PATH = say(
    "On a cluster, every worker must see the data, or else TMPDIR, at the same path."
)


class Batch(Protocol):
    """Parsed rows in one place. Their columns are called `fields`, named by position: "0", "1"."""

    def read(self, fields: Sequence[str], offset: int, rows: int) -> list[pl.Series]: ...


@dataclass(frozen=True)
class MemoryBatch:
    frame: pl.DataFrame

    def read(self, fields: Sequence[str], offset: int, rows: int) -> list[pl.Series]:
        return [self.frame.get_column(field).slice(offset, rows) for field in fields]


@dataclass(frozen=True)
class DiskBatch:
    path: Path

    def read(self, fields: Sequence[str], offset: int, rows: int) -> list[pl.Series]:
        with reading_back(self.path, pl.exceptions.PolarsError, _SHARED_PATH):
            scan = pl.scan_ipc(self.path, glob=False, hive_partitioning=False)
            return scan.select(fields).slice(offset, rows).collect().get_columns()


class DaskPartition(Protocol):
    def frame(self) -> pl.DataFrame:
        """All of its rows."""


class Keeper(Protocol):
    """Holds batches. Only the functions that it runs may read them."""

    at_once: int  # how many batches it is worth making in one call

    def map(self, function: Callable[[Any], S], items: Sequence[Any]) -> Iterable[S]: ...

    def make(
        self, function: Callable[[Any], tuple[pl.DataFrame, S]], items: Sequence[Any]
    ) -> Iterator[tuple[Batch, S]]:
        """For each item in order, keep the function's frame and pass on its summary."""

    def discard(self, batch: Batch) -> None: ...


class Workers(Keeper, Protocol):
    """A cluster as a keeper."""

    def agree(self, test: Callable[[], bool]) -> bool:
        """Whether the test holds on every worker."""

    def compute(self, delayed: Sequence[Any]) -> Sequence[DaskPartition]:
        """Keep the frames that these Dask tasks give."""


class LocalKeeper:
    """This process as a keeper: in memory up to a share of the limit, then in temporary files.

    `once` says that rows will be loaded only once, so that nothing is gained by preparing them.
    """

    at_once = 1  # Polars parses one chunk on every thread

    def __init__(self, memory_limit: int | None, scratch: Scratch, *, once: bool = False) -> None:
        self._room = float("inf") if memory_limit is None else memory_limit * _HELD_SHARE
        self.scratch, self.once = scratch, once
        self._claiming = threading.Lock()

    def map(self, function: Callable[[Any], S], items: Sequence[Any]) -> Iterable[S]:
        return parallel_map(function, items)

    def make(
        self, function: Callable[[Any], tuple[pl.DataFrame, S]], items: Sequence[Any]
    ) -> Iterator[tuple[Batch, S]]:
        return ((self.keep(frame), summary) for frame, summary in self.map(function, items))

    def expect(self, size: int) -> None:
        """Holding the start of a file that is too large would only take the fit's memory."""
        if size > self._room:
            self._room = 0

    def claim(self, frame: pl.DataFrame) -> bool:
        """Take room in memory for the frame, if there is enough."""
        size = size_in_memory(frame)
        with self._claiming:
            fits = size <= self._room
            self._room -= size * fits
        return fits

    def keep(self, frame: pl.DataFrame) -> Batch:
        if self.claim(frame):
            # Polars parses a column in several parts, and NumPy can only share a whole one.
            return MemoryBatch(frame if self.once else frame.rechunk())
        with self.scratch.new_file(pl.exceptions.ComputeError) as path:
            frame.write_ipc(path, compression="uncompressed")
        return DiskBatch(path)

    def discard(self, batch: Batch) -> None:
        if isinstance(batch, DiskBatch):
            batch.path.unlink()
        elif isinstance(batch, MemoryBatch):
            self._room += size_in_memory(batch.frame)


def size_in_memory(frame: pl.DataFrame) -> int:
    """Polars leaves the 16 bytes that point to each text out of its estimate."""
    return int(frame.estimated_size()) + 16 * frame.height * frame.dtypes.count(pl.String())
