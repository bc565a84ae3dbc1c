"""Where parsed rows wait: in memory while the budget lasts, in temporary files, or on workers."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, TypeVar

import polars as pl

from foldwise.errors import InputError
from foldwise.system.files import Scratch
from foldwise.system.threads import parallel_map

S = TypeVar("S")

# The rest of the limit is for imports, for parsing and for the fit itself.
_HELD_SHARE = 0.15


class Block(Protocol):
    def read(self, fields: Sequence[str], offset: int, rows: int) -> list[pl.Series]: ...


@dataclass(frozen=True)
class MemoryBlock:
    frame: pl.DataFrame

    def read(self, fields: Sequence[str], offset: int, rows: int) -> list[pl.Series]:
        return [self.frame.get_column(field).slice(offset, rows) for field in fields]


@dataclass(frozen=True)
class DiskBlock:
    path: Path

    def read(self, fields: Sequence[str], offset: int, rows: int) -> list[pl.Series]:
        try:
            scan = pl.scan_ipc(self.path, glob=False, hive_partitioning=False)
            return scan.select(fields).slice(offset, rows).collect().get_columns()
        except (OSError, pl.exceptions.PolarsError) as error:
            raise InputError(
                f"Cannot read the temporary file {self.path}: {error}. On a cluster, every worker "
                "must see the data, or else TMPDIR, at the same path."
            ) from error


class Held(Block, Protocol):
    def frame(self) -> pl.DataFrame:
        """All of it."""


class Keeper(Protocol):
    """Holds blocks. Only the functions that it runs may read them."""

    @property
    def at_once(self) -> int:
        """How many blocks it is worth making in one call."""

    def map(self, function: Callable[[Any], S], items: Sequence[Any]) -> Iterable[S]: ...

    def make(
        self, function: Callable[[Any], tuple[pl.DataFrame, S]], items: Sequence[Any]
    ) -> Iterator[tuple[Block, S]]:
        """For each item in order, keep the function's frame and pass on its summary."""

    def discard(self, block: Block) -> None: ...


class Workers(Keeper, Protocol):
    def agree(self, test: Callable[[], bool]) -> bool:
        """Whether the test holds on every worker."""

    def compute(self, delayed: Sequence[Any]) -> Sequence[Held]:
        """Keep the frames that these Dask tasks give."""


class Store:
    """This process as a keeper."""

    at_once = 1  # Polars parses one chunk on every thread

    def __init__(self, memory_limit: int | None, scratch: Scratch) -> None:
        self._room = float("inf") if memory_limit is None else memory_limit * _HELD_SHARE
        self.scratch = scratch

    def map(self, function: Callable[[Any], S], items: Sequence[Any]) -> Iterable[S]:
        return parallel_map(function, items)

    def make(
        self, function: Callable[[Any], tuple[pl.DataFrame, S]], items: Sequence[Any]
    ) -> Iterator[tuple[Block, S]]:
        return ((self.keep(frame), summary) for frame, summary in self.map(function, items))

    def expect(self, size: int) -> None:
        """Holding the start of a file that is too large would only take the fit's memory."""
        if size > self._room:
            self._room = 0

    def keep(self, frame: pl.DataFrame) -> Block:
        size = size_in_memory(frame)
        if size <= self._room:
            self._room -= size
            return MemoryBlock(frame)
        with self.scratch.new_file(pl.exceptions.ComputeError) as path:
            frame.write_ipc(path, compression="uncompressed")
        return DiskBlock(path)

    def discard(self, block: Block) -> None:
        if isinstance(block, DiskBlock):
            block.path.unlink()
        elif isinstance(block, MemoryBlock):
            self._room += size_in_memory(block.frame)


def size_in_memory(frame: pl.DataFrame) -> int:
    """Polars leaves the 16 bytes that point to each text out of its estimate."""
    return int(frame.estimated_size()) + 16 * frame.height * frame.dtypes.count(pl.String())
