"""Runs of untyped rows, and how a table is cut into them.

A `Span` is some rows of one batch. A `Piece` adds their place in the table and the columns' names.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate
from typing import Protocol

import numpy as np
import polars as pl

from foldwise.messages import Message, say
from foldwise.numerics.arrays import Array
from foldwise.reading.read_options import ReadOptions
from foldwise.reading.storage.keepers import Batch, Keeper, S

# Batches name their columns by position, so that no header can clash with this one.
LINE = "line"


def place_of(line_word: str, number: int) -> Message:
    """A text file has lines, a JSON array has objects, and any other table has rows."""
    if line_word == "line":
        return say("line {number}", number=number)
    if line_word == "object":
        return say("object {number}", number=number)
    return say("row {number}", number=number)


class Piece(Protocol):
    """Consecutive rows as they are stored."""

    @property
    def start(self) -> int: ...

    @property
    def rows(self) -> int: ...

    @property
    def batches(self) -> Sequence[object]:
        """Those that it reads. A cluster runs its tasks beside the ones that workers keep."""

    def read(self, columns: Sequence[str]) -> pl.DataFrame: ...

    def locate(self, row: int) -> str: ...


@dataclass(frozen=True)
class Span:
    """Rows of a batch. `written` has their text where the batch holds parsed numbers."""

    batch: Batch
    offset: int
    rows: int
    written: Batch | None = None
    # The positions, from the offset on, of stored rows that are left out and not counted.
    holes: tuple[int, ...] = ()

    @property
    def batches(self) -> Sequence[Batch]:
        return [self.batch]

    def read(self, fields: Sequence[str]) -> list[pl.Series]:
        found = self.batch.read(fields, self.offset, self.rows + len(self.holes))
        if not self.holes:
            return found
        kept = self._stored()
        return [cells.gather(kept) for cells in found]

    def take(self, positions: Array, fields: Sequence[str]) -> pl.DataFrame:
        """The rows at these rising positions. Only the stretch that holds them is read."""
        stored = self._stored()[positions] if self.holes else positions
        first, rows = int(stored[0]), int(stored[-1] - stored[0]) + 1
        return frame_of(self.batch.read(fields, self.offset + first, rows), rows)[stored - first]

    def without(self, positions: Array) -> "Span":
        if not len(positions):
            return self
        holes = sorted([*self.holes, *self._stored()[positions].tolist()])
        return replace(self, rows=self.rows - len(positions), holes=tuple(holes))

    def _stored(self) -> Array:
        return np.delete(np.arange(self.rows + len(self.holes)), list(self.holes))


@dataclass(frozen=True)
class SpanRows:
    """Some rows of a span, as a task that a cluster runs beside the span's batch."""

    span: Span
    start: int  # of the span, in its body
    positions: Array

    @property
    def batches(self) -> Sequence[Batch]:
        return self.span.batches


@dataclass(frozen=True)
class Body:
    """The rows of a sheet or text file, which are looked at where they are kept."""

    spans: Sequence[Span]
    keeper: Keeper

    @property
    def rows(self) -> int:
        return sum(span.rows for span in self.spans)

    def measure(self, field: str, function: Callable[[pl.Series], S]) -> Iterable[S]:
        """The function's result on each span's part of one column."""
        return self.keeper.map(partial(_measure, field, function), self.spans)

    def select(self, rows: Array) -> list[SpanRows]:
        """Each span's share of these rows, which are in rising order."""
        starts = list(accumulate((span.rows for span in self.spans), initial=0))[:-1]
        parts = zip(
            self.spans, starts, np.split(rows, np.searchsorted(rows, starts))[1:], strict=True
        )
        return [SpanRows(span, start, part - start) for span, start, part in parts]

    def take(self, rows: Array, fields: Sequence[str]) -> pl.DataFrame:
        parts = [part for part in self.select(rows) if len(part.positions)]
        return pl.concat(self.keeper.map(partial(_take, fields), parts))

    def without(self, rows: Array) -> "Body":
        spans = [part.span.without(part.positions) for part in self.select(rows)]
        return replace(self, spans=[span for span in spans if span.rows])


def _measure(field: str, function: Callable[[pl.Series], S], span: Span) -> S:
    return function(span.read([field])[0])


def _take(fields: Sequence[str], part: SpanRows) -> pl.DataFrame:
    return part.span.take(part.positions, fields)


@dataclass(frozen=True)
class StoredPiece:
    """A piece whose rows have been parsed, and are kept in a batch."""

    start: int
    span: Span
    fields: Mapping[str, str]
    # The word for the batch's LINE numbers; None where rows are simply counted.
    line_word: str | None
    # Columns that are read from here instead, with one row for each of the span's.
    overlay: tuple[Batch, frozenset[str]] | None = None

    @property
    def rows(self) -> int:
        return self.span.rows

    @property
    def batches(self) -> Sequence[Batch]:
        return [self.span.batch, self.overlay[0]] if self.overlay else [self.span.batch]

    def read(self, columns: Sequence[str]) -> pl.DataFrame:
        batch, covered = self.overlay or (self.span.batch, frozenset())
        found = self._read(Span(batch, 0, self.rows), [name for name in columns if name in covered])
        found |= self._read(self.span, [name for name in columns if name not in covered])
        return frame_of([found[name] for name in columns], self.rows)

    def read_written(self, columns: Sequence[str]) -> pl.DataFrame:
        found = self._read(replace(self.span, batch=self.span.written or self.span.batch), columns)
        return frame_of(list(found.values()), self.rows)

    def locate(self, row: int) -> str:
        if self.line_word is None:
            return place_of("row", self.start + row + 1)
        return place_of(self.line_word, self.span.take(np.array([row]), [LINE]).item())

    def _read(self, span: Span, columns: Sequence[str]) -> dict[str, pl.Series]:
        if not columns:
            return {}
        found = span.read([self.fields[name] for name in columns])
        return {name: cells.alias(name) for name, cells in zip(columns, found, strict=True)}


def frame_of(columns: Sequence[pl.Series], rows: int) -> pl.DataFrame:
    # Not `select`, which takes a name such as "*" or "^a$" for a pattern.
    if not columns:
        return pl.DataFrame(height=rows)
    return pl.DataFrame({cells.name: cells for cells in columns})


def row_bytes(frame: pl.DataFrame) -> float:
    """What one row takes once it is typed: 8 bytes a number, 16 and its letters a text."""
    total = 8.0 * frame.width
    for position, dtype in enumerate(frame.dtypes):
        if dtype == pl.String:
            total += 8 + frame.to_series(position).estimated_size() / max(frame.height, 1)
        elif not dtype.is_numeric():
            total += 8
    return max(total, 8.0)


def cuts(rows: int, bytes_a_row: float, options: ReadOptions) -> Iterator[tuple[int, int]]:
    """The offset and length of near-equal runs that each fit a partition."""
    most = max(1, int(options.partition_bytes / bytes_a_row))
    count = -(-rows // most)
    for index in range(count):
        offset = rows * index // count
        yield offset, rows * (index + 1) // count - offset


def spans_of(
    frame: pl.DataFrame, batch: Batch, options: ReadOptions, written: Batch | None = None
) -> list[Span]:
    return [Span(batch, *cut, written) for cut in cuts(frame.height, row_bytes(frame), options)]


def pieces_of(
    spans: Sequence[Span], fields: Mapping[str, str], line_word: str | None
) -> list[StoredPiece]:
    starts = accumulate((span.rows for span in spans), initial=0)
    return [StoredPiece(next(starts), span, fields, line_word) for span in spans]
