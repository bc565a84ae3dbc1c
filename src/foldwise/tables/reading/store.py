"""Where parsed rows wait: in memory while the budget lasts, then in temporary files."""

import shutil
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Protocol

import polars as pl

from foldwise.errors import InputError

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
            raise InputError(f"Cannot read the temporary file {self.path}: {error}") from error


class Store:
    def __init__(self, memory_limit: int | None) -> None:
        self._room = float("inf") if memory_limit is None else memory_limit * _HELD_SHARE
        self._folder: Path | None = None
        self._numbers = count()
        self._lock = threading.Lock()

    def keep(self, frame: pl.DataFrame) -> Block:
        size = frame.estimated_size() + 16 * frame.height * frame.dtypes.count(pl.String())
        with self._lock:
            if size <= self._room:
                self._room -= size
                return MemoryBlock(frame)
        with self.new_file() as path:
            frame.write_ipc(path, compression="uncompressed")
        return DiskBlock(path)

    def discard(self, block: Block) -> None:
        if isinstance(block, DiskBlock):
            block.path.unlink()
        elif isinstance(block, MemoryBlock):
            self._room += block.frame.estimated_size()

    @contextmanager
    def new_file(self) -> Iterator[Path]:
        """Yield a path to write to, and explain a failure to do so."""
        try:
            with self._lock:
                if self._folder is None:
                    self._folder = Path(tempfile.mkdtemp(prefix="foldwise-")).resolve()
            yield self._folder / str(next(self._numbers))
        except (OSError, pl.exceptions.ComputeError) as error:
            raise InputError(
                f"Cannot write temporary files in {tempfile.gettempdir()}: {error}. If that disk "
                "is full, free some space or set TMPDIR to a folder on a larger one."
            ) from error

    def close(self) -> None:
        if self._folder is not None:
            shutil.rmtree(self._folder, ignore_errors=True)
