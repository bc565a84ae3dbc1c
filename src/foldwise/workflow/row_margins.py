"""The margins of every held-out row: in memory, or in temporary files if they are too many.

Passes see the rows fold by fold, and users want them in the table's order. So there is a file for
each span of row numbers, which is small enough to sort when it is read back.
"""

import weakref
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from foldwise.model.prediction import outcomes, output_names
from foldwise.model.schema import ModelData
from foldwise.numerics.arrays import Array
from foldwise.system.files import Scratch, reading_back

_BYTES_PER_SPAN = 4_000_000
_SHARE_OF_SPARE = 1 / 8  # of the memory, which step 4's standard errors and the report need too


def entry_type(table_rows: int, margins: int) -> np.dtype[np.void]:
    """What is kept of one row: 14 bytes, in all but the longest tables and for several classes."""
    row = np.uint32 if table_rows < 2**32 else np.int64
    return np.dtype([("row", row), ("part", np.int16), ("margins", float, (margins,))])


def entries(kind: np.dtype[np.void], rows: Array, part: int, margins: Array) -> Array:
    made = np.empty(len(rows), kind)
    made["row"], made["part"], made["margins"] = rows, part, margins
    return made


def prediction_columns(model: ModelData, margins: Array) -> list[pl.Series]:
    shown, *chances = outcomes(model, np.array(margins))
    first = pl.Series(model.target.modelled).gather(shown) if chances else shown
    return list(map(pl.Series, output_names(model), [first, *chances]))


class RowMargins:
    """Entries of one `entry_type`. Its files go when it does, or when the program ends."""

    def __init__(
        self, kind: np.dtype[np.void], held: Iterable[Array] = (), correction: float = 0.0
    ) -> None:
        self.kind, self._held = kind, list(held)
        self.correction = correction  # of a transformed target: step 2's, not the saved model's
        self._scratch: Scratch | None = None
        self._files: dict[int, Path] = {}

    @classmethod
    def within(cls, spare_bytes: float, table_rows: int, margins: int) -> "RowMargins":
        store = cls(entry_type(table_rows, margins))
        if table_rows * store.kind.itemsize > _SHARE_OF_SPARE * spare_bytes:
            store._scratch = Scratch()
            weakref.finalize(store, store._scratch.close)
        return store

    @property
    def spills(self) -> bool:
        return self._scratch is not None

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy may outlive the files, so it holds the rows itself."""
        held = list(self.in_order()) if self.spills else self._held
        return RowMargins, (self.kind, held, self.correction)

    def add(self, pieces: Iterable[Array]) -> None:
        if self._scratch is None:
            self._held += pieces
            return
        for piece in pieces:
            for span, own in self._by_span(piece):
                with self._scratch.new_file() as unused:
                    path = self._files.setdefault(span, unused)
                    with path.open("ab") as file:
                        file.write(own.tobytes())

    def in_order(self) -> Iterator[Array]:
        """The entries by row number, a span at a time."""
        held: dict[int, list[Array]] = {}
        for piece in self._held:
            for span, own in self._by_span(piece):
                held.setdefault(span, []).append(own)
        for span in sorted(held | self._files):
            if span in held:
                found = np.concatenate(held[span])
            else:
                with reading_back(self._files[span]):
                    found = np.frombuffer(self._files[span].read_bytes(), self.kind)
            yield found.take(np.argsort(found["row"], kind="stable"))

    def _by_span(self, piece: Array) -> Iterator[tuple[int, Array]]:
        """Views of the runs that lie in one span. A block's rows mostly rise, so they are few."""
        spans = piece["row"] // max(1, _BYTES_PER_SPAN // self.kind.itemsize)
        for run in np.split(piece, np.flatnonzero(spans[1:] != spans[:-1]) + 1):
            if len(run):
                yield int(spans[0]), run
                spans = spans[len(run) :]
