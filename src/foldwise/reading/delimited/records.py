"""Reading delimited text one record at a time: slow, but forgiving and exact about lines."""

import _csv
import io
from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass
from importlib.util import module_from_spec
from pathlib import Path
from typing import Any

import polars as pl

from foldwise.errors import InputError
from foldwise.limits import MAX_FIELD_BYTES
from foldwise.messages import say
from foldwise.reading.storage.unpacking import MAX_LINE_LENGTH, not_text

# The limit on a field belongs to an instance of the module. This one is ours, and not the host's.
csv: Any = module_from_spec(_csv.__spec__)
csv.__spec__.loader.exec_module(csv)
csv.field_size_limit(MAX_FIELD_BYTES)


@dataclass(frozen=True)
class LineStart:
    """The start of a line."""

    offset: int
    line: int


@dataclass(frozen=True)
class Record:
    """One row of the file, from the line where it starts. Quoted cells may span lines."""

    line: int
    cells: list[str]
    end: LineStart


def _field_too_long(line: int) -> InputError:
    return InputError.saying(
        "A field on line {line} is longer than the limit of {limit:,} bytes. Look for a quote "
        "that is never closed, or remove the column.",
        line=line,
        limit=MAX_FIELD_BYTES,
    )


def check_field_sizes(texts: Iterable[pl.Series], lines: pl.Series) -> None:
    for cells in texts:
        if len(too_long := (cells.str.len_bytes() > MAX_FIELD_BYTES).arg_true()):
            raise _field_too_long(lines[too_long[0]])


def read_lines(path: Path, start: LineStart) -> Generator[str, None, None]:
    with path.open("rb") as file:
        file.seek(start.offset)
        # Bad bytes are let through here so that they can be reported with their line.
        with io.TextIOWrapper(file, "utf-8", "surrogateescape", newline="") as text:
            for number, line in enumerate(iter(lambda: text.readline(MAX_LINE_LENGTH), "")):
                if len(line) == MAX_LINE_LENGTH:
                    raise InputError.saying(
                        "Line {line} is longer than the limit of {limit:,} characters. Check "
                        "that the file is a table.",
                        line=start.line + number,
                        limit=MAX_LINE_LENGTH,
                    )
                yield line


def read_records(path: Path, separator: str, start: LineStart) -> Generator[Record, None, None]:
    offset, line = start.offset, start.line
    pending: list[str] = []

    def counted_lines() -> Iterator[str]:
        nonlocal offset
        for text in read_lines(path, start):
            try:
                offset += len(text.encode())
            except UnicodeError:
                raise not_text(say("Line {line}", line=line + len(pending)), "UTF-8") from None
            pending.append(text)
            yield text

    try:
        for cells in csv.reader(counted_lines(), delimiter=separator, skipinitialspace=True):
            if len(pending) > 1:
                _check_quotes(pending, separator, line)
            if sum(map(len, pending)) > MAX_FIELD_BYTES / 4 and any(
                len(cell.encode()) > MAX_FIELD_BYTES for cell in cells
            ):
                raise _field_too_long(line)
            yield Record(line, cells, LineStart(offset, line + len(pending)))
            line += len(pending)
            pending.clear()
    except csv.Error:
        raise _field_too_long(line) from None


def _check_quotes(lines: list[str], separator: str, line: int) -> None:
    """A stray quote would swallow the rows after it, so one that spans lines must be exact."""
    try:
        list(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        raise InputError.saying(
            'A quote (") opens on line {line} and is not closed properly. Close or remove it.',
            line=line,
        ) from None
