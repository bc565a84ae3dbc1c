"""Parsing a run of lines: by Polars where that is provably right, else record by record."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from foldwise.errors import InputError
from foldwise.limits import MAX_FIELD_BYTES
from foldwise.messages import say, say_counted, sentences
from foldwise.reading.cells.vocabulary import PADDING
from foldwise.reading.delimited.records import LineStart, check_field_sizes, read_records
from foldwise.reading.grids.grid import is_blank, without_empty_rows
from foldwise.reading.storage.keepers import MemoryBatch
from foldwise.reading.storage.pieces import LINE
from foldwise.reading.storage.unpacking import Stamp

_CACHE_BYTES = 1 << 17
_BATCH_CELLS = 100_000


@dataclass(frozen=True)
class TextFile:
    """A UTF-8 file whose separator and width are known."""

    stamp: Stamp
    separator: str
    width: int  # the fields in a row
    header_width: int  # a trailing separator makes it differ
    end: int  # where the data ends, before any trailing empty lines


@dataclass(frozen=True)
class Chunk:
    """The whole records in about `size` bytes. As a batch, it gives their cells as text."""

    file: TextFile
    start: LineStart
    size: int

    def read(self, fields: Sequence[str], offset: int, rows: int) -> list[pl.Series]:
        frame, _, _ = self.parse([pl.String()] * self.file.width)
        return MemoryBatch(frame).read(fields, offset, rows)

    def parse(self, dtypes: Sequence[pl.DataType]) -> tuple[pl.DataFrame, LineStart, int]:
        """The rows, where they end, and how many empty ones were left out.

        Columns take the given types where every cell allows it, and are text otherwise.
        """
        self.file.stamp.check()
        data = self._bytes()
        size = len(data) if data else self.size
        frame, end = (data and self._parse_quickly(data, dtypes)) or self._parse_slowly(size)
        for cells in frame.get_columns()[self.file.header_width : self.file.width]:
            if len(filled := (~is_blank(cells)).arg_true()):
                raise self._ragged(frame[LINE][filled[0]], self.file.width, self.file.header_width)
        kept = without_empty_rows(frame)
        return kept, end, frame.height - kept.height

    def likely_next(self) -> "Chunk | None":
        """From a count of quotes and line ends. Only parsing this chunk shows if it is right."""
        data = self._bytes()
        if not data or self.start.offset + len(data) >= self.file.end:
            return None
        start = LineStart(self.start.offset + len(data), self.start.line + _count(data, "\n"))
        return replace(self, start=start)

    def _bytes(self) -> bytes | None:
        """Whole lines with every quote closed, if such an end comes soon."""
        with self.file.stamp.path.open("rb") as file:
            file.seek(min(self.start.offset + self.size, self.file.end) - 1)
            rest = file.readline(MAX_FIELD_BYTES)
            stop = min(file.tell(), self.file.end)
            if not rest.endswith(b"\n") and stop < self.file.end:
                return None
            file.seek(self.start.offset)
            data = file.read(stop - self.start.offset)
            if b'"' not in data or _count(data, '"') % 2 == 0:
                return data
            more = file.read(min(MAX_FIELD_BYTES, self.file.end - stop))
        quotes, length = 1, 0
        for line in more.split(b"\n")[:-1]:
            quotes, length = quotes + line.count(b'"'), length + len(line) + 1
            if quotes % 2 == 0:
                return data + more[:length]
        return None

    def _parse_quickly(
        self, data: bytes, dtypes: Sequence[pl.DataType]
    ) -> tuple[pl.DataFrame, LineStart] | None:
        separator, quoted = self.file.separator, b'"' in data
        if b"\r" in data and _count(data, "\r") != _count(data, "\r\n"):
            return None
        if quoted and _count(data, separator + ' "'):
            return None
        if pl.Int64() in dtypes and _has_leading_zero(data, separator):
            dtypes = [pl.String() if dtype == pl.Int64 else dtype for dtype in dtypes]
        frame = self._read_csv(data, dtypes)
        if frame is None:
            frame = self._read_csv(data, [pl.String()] * len(dtypes))
        if frame is None:
            return None
        texts = [cells for cells in frame if cells.dtype == pl.String]
        if self._has_short_rows(data, frame, texts if quoted else []):
            return None

        lines = pl.int_range(self.start.line, self.start.line + frame.height, eager=True)
        line_count = frame.height
        if quoted and (line_count := _count(data, "\n") + (data[-1:] != b"\n")) != frame.height:
            breaks = pl.DataFrame([_matches(cells, "\n") for cells in texts]).sum_horizontal()
            if not texts or frame.height + breaks.sum() != line_count:
                return None
            lines += breaks.cum_sum() - breaks
        check_field_sizes(texts, lines)
        end = LineStart(self.start.offset + len(data), self.start.line + line_count)
        return frame.hstack([lines.alias(LINE)]), end

    def _read_csv(self, data: bytes, dtypes: Sequence[pl.DataType]) -> pl.DataFrame | None:
        schema = {str(position): dtype for position, dtype in enumerate(dtypes)}
        try:
            return pl.read_csv(data, has_header=False, separator=self.file.separator, schema=schema)
        except (pl.exceptions.PolarsError, OSError):
            return None

    def _has_short_rows(self, data: bytes, frame: pl.DataFrame, quoted: list[pl.Series]) -> bool:
        """Polars pads a short row with nulls, so count the separators."""
        if self.file.width == 1 or not frame.to_series(-1).has_nulls():
            return False
        separator, each_row = self.file.separator, self.file.width - 1
        found = _count(data, separator) - sum(_matches(c, separator).sum() for c in quoted)
        lacking, remainder = divmod(frame.height * each_row - found, each_row)
        if not lacking and not remainder:
            return False
        # An empty line inside quotes would be counted for a short row.
        if remainder or any(cells.str.contains(r"\n\r?\n").any() for cells in quoted):
            return True
        return lacking != _count(data, "\n\n") + _count(data, "\n\r\n")

    def _parse_slowly(self, size: int) -> tuple[pl.DataFrame, LineStart]:
        width, end = self.file.width, self.start
        schema = {**{str(position): pl.String() for position in range(width)}, LINE: pl.Int64()}
        stop = min(self.start.offset + size, self.file.end)
        frames: list[pl.DataFrame] = []
        rows: list[list[str | int | None]] = []
        with closing(read_records(self.file.stamp.path, self.file.separator, end)) as records:
            for record in records:
                cells, end = record.cells, record.end
                if len(cells) != width:
                    if any(cell.strip(PADDING) for cell in cells):
                        raise self._ragged(record.line, len(cells), width)
                    cells = [""] * width
                rows.append([*(cell or None for cell in cells), record.line])
                if end.offset >= stop:
                    break
                if len(rows) * width >= _BATCH_CELLS:
                    frames.append(pl.DataFrame(rows, schema=schema, orient="row"))
                    rows = []
        return pl.concat([*frames, pl.DataFrame(rows, schema=schema, orient="row")]), end

    def _ragged(self, line: int, found: int, expected: int) -> InputError:
        fault = say_counted(
            "The row on line {line} has {count} field where the table has {expected:,}.",
            "The row on line {line} has {count:,} fields where the table has {expected:,}.",
            found,
            line=line,
            expected=expected,
        )
        advice = say(
            "Mend that line, and put quotes around any cell that holds {separator!r}. If the "
            "table was misread, pass --separator or --header-row.",
            separator=self.file.separator,
        )
        return InputError(sentences(fault, advice))


def _matches(cells: pl.Series, text: str) -> pl.Series:
    return cells.str.count_matches(text, literal=True).fill_null(0).cast(pl.Int64)


def _count(data: bytes, text: str) -> int:
    """Occurrences, overlapping ones too; several times faster than `bytes.count`."""
    codes, pattern, total = np.frombuffer(data, np.uint8), text.encode(), 0
    last = len(codes) - len(pattern) + 1
    for start in range(0, last, _CACHE_BYTES):
        stop = min(start + _CACHE_BYTES, last)
        found = codes[start:stop] == pattern[0]
        for shift in range(1, len(pattern)):
            found &= codes[start + shift : stop + shift] == pattern[shift]
        total += int(np.count_nonzero(found))
    return total


def _has_leading_zero(data: bytes, separator: str) -> bool:
    """Whether some field may be a code like 007, which an integer would not keep."""
    if data[:1] == b"0" and data[1:2].isdigit():
        return True
    codes = np.frombuffer(data, np.uint8)
    for start in range(0, len(codes), _CACHE_BYTES):
        block = codes[start : start + _CACHE_BYTES + 2]
        # Line ends, tabs, spaces and quotes all come before the comma in ASCII.
        found = block[:-2] <= ord(",")
        if separator > ",":
            found |= block[:-2] == ord(separator)
        found &= block[1:-1] == ord("0")
        found &= block[2:] >= ord("0")
        if separator > "9":
            found &= block[2:] <= ord("9")
        if found.any():
            return True
    return False
