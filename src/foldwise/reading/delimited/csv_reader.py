"""Reading a CSV: find its separator, header and likely types in the first lines, then parse it."""

import codecs
import re
from collections import Counter
from contextlib import closing
from dataclasses import replace
from itertools import islice
from pathlib import Path

import polars as pl

from foldwise.errors import InputError
from foldwise.messages import say
from foldwise.notes import Note
from foldwise.reading.cells.census import census_of_column, decimal_marks
from foldwise.reading.cells.deciding import NumberHints
from foldwise.reading.cells.numbers import EITHER_MARK
from foldwise.reading.cells.vocabulary import MISSING_VALUES
from foldwise.reading.contents import Contents
from foldwise.reading.delimited.chunks import Chunk, TextFile
from foldwise.reading.delimited.parsing import parse_all
from foldwise.reading.delimited.records import LineStart, Record, csv, read_lines, read_records
from foldwise.reading.grids.column_names import check_width
from foldwise.reading.grids.first_rows import HeadRow
from foldwise.reading.grids.footnotes import TAIL_ROWS, count_footnotes, footnote_note
from foldwise.reading.grids.grid import grid_contents
from foldwise.reading.grids.header_search import COMMENT, HEAD_ROWS, TableTop, find_table_top
from foldwise.reading.read_options import ReadOptions
from foldwise.reading.storage.keepers import Keeper
from foldwise.reading.storage.unpacking import Stamp

# Among equals the earlier wins: a comma is the likeliest to be inside a cell.
_SEPARATORS = {
    "\t": say("CSV, tabs"),
    ";": say("CSV, semicolons"),
    "|": say("CSV, bars"),
    ",": say("CSV, commas"),
}
_HEAD_BYTES = 1_000_000
_MOST_CHUNK_BYTES = 24_000_000
_INTEGER = re.compile(r"-?(0|[1-9][0-9]{0,17})")
_DECIMAL = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")
_EITHER_MARK = re.compile(EITHER_MARK)
_NOT_TEXT = re.compile("[\x01-\x08\x0e-\x19]|\0[^\0]\0|^.\0.\0?$")
_DRESSED = re.compile(r"[0-9][.,][0-9]")


def read_delimited(stamp: Stamp, options: ReadOptions, keeper: Keeper) -> Contents:
    path = stamp.path
    start, declared = _preamble(path)
    notes = []
    if declared:
        notes.append(Note("skipped", say("Skipped the line 'sep={mark}'.", mark=declared)))
    if (after := _after_comments(path, start, options.header_row)) != start:
        notes.append(
            Note("skipped", say("Skipped the comments before line {line}.", line=after.line))
        )
        start = after
    separator = options.separator or declared or _find_separator(path, start)
    head = _head(path, separator, start, options.header_row or 1)
    top = find_table_top(
        [HeadRow.trimmed(r.line, r.cells) for r in head], options.header_row, "line"
    )
    check_width(top.width - 1)
    start = next(record.end for record in head if record.line == top.last_above.line)
    end, footnotes = _before_footnotes(path, separator, top.width, start.offset)
    file = TextFile(stamp, separator, top.width, len(top.header.cells), end)
    if footnotes:
        data_lines = {record.line for record in head if record.end.offset <= end}
        top = replace(top, sample=[row for row in top.sample if row.line in data_lines])
    dtypes, hints = _expect(top, separator, options)

    line_bytes = max(1, (head[-1].end.offset - start.offset) / max(1, len(top.sample)))
    cell_bytes = sum(16 + line_bytes / file.width if d == pl.String else 8 for d in dtypes) + 8
    size = min(_MOST_CHUNK_BYTES, 0.8 * options.partition_bytes * min(1, line_bytes / cell_bytes))
    first = Chunk(file, start, max(1, int(size)))
    body, dtypes, empty_rows = parse_all(first, dtypes, options, keeper)
    stamp.check()
    description = _SEPARATORS.get(separator) or say("CSV, separated by {mark!r}", mark=separator)
    contents = grid_contents(description, body, dtypes, top, empty_rows, notes)
    return replace(contents, hints=hints, skipped_rows=[*contents.skipped_rows, *footnotes])


def _preamble(path: Path) -> tuple[LineStart, str | None]:
    """Skip a byte-order mark and the line with which Excel is told the separator."""
    with path.open("rb") as file:
        first = file.read(4096)
    offset = len(codecs.BOM_UTF8) if first.startswith(codecs.BOM_UTF8) else 0
    if line := re.match(rb'(?i)"?sep=([\t -!#-~])"?[ ,;\t]*(\r\n|\n|\r)', first[offset:]):
        return LineStart(offset + line.end(), 2), line[1].decode()
    return LineStart(offset, 1), None


def _after_comments(path: Path, start: LineStart, header_line: int | None) -> LineStart:
    """The last of the opening comments is left in if it may hold the names, as NumPy's does."""
    last, comment, offset = start, "", start.offset
    with closing(read_lines(path, start)) as lines:
        for number, line in enumerate(lines, start.line):
            here = LineStart(offset, number)
            offset += len(line.encode(errors="surrogateescape"))
            opens_cell = line.startswith('"') and line.count('"') % 2
            if COMMENT.match(line) and number != header_line and not opens_cell:
                last, comment = here, line
            elif line.strip():
                # In prose a space follows each comma; in a header, only if it does in the data.
                fields = r"[,;|\t]" if re.search(r"[,;|] ", line) else r"[,;|\t][^\s,;|]"
                names = re.search(fields, comment) or re.match(r"\W*\d", line)
                return last if not comment or (names and not header_line) else here
    return start


def _end(path: Path) -> int:
    """The offset after the last line that is not empty."""
    with path.open("rb") as file:
        start = file.seek(max(0, path.stat().st_size - _HEAD_BYTES))
        tail = file.read()
    length = len(tail.rstrip(b"\r\n\x1a"))
    line_end = re.match(rb"\r?\n", tail[length:])
    return start + length + (line_end.end() if line_end else 0)


def _before_footnotes(path: Path, separator: str, width: int, start: int) -> tuple[int, list[Note]]:
    """Where the data ends. Notes are cut off before parsing, since they have too few fields."""
    end = _end(path)
    with path.open("rb") as file:
        start = file.seek(min(end, max(start, end - _HEAD_BYTES)))
        lines = file.read(end - start).splitlines(keepends=True)[-TAIL_ROWS:]
    # A line with a lone quote may be part of a cell, so nothing up to it is judged here.
    lines = lines[max((i + 1 for i, line in enumerate(lines) if line.count(b'"') % 2), default=0) :]
    texts = [line.decode(errors="replace") for line in lines]
    try:
        rows = [next(csv.reader([t], delimiter=separator, skipinitialspace=True)) for t in texts]
    except csv.Error:
        return end, []
    if not (count := count_footnotes(rows, width)):
        return end, []
    notes = rows[-count:]
    while not rows[-count - 1]:
        count += 1
    return end - sum(map(len, lines[-count:])), [footnote_note(notes)]


def _find_separator(path: Path, start: LineStart) -> str:
    """The separator that cuts the most lines into the same number of fields."""
    lines, size = [], 0
    with closing(read_lines(path, start)) as source:
        for line in islice(source, HEAD_ROWS):
            lines.append(line)
            if (size := size + len(line)) > _HEAD_BYTES and len(lines) > 2:
                break

    def agreement(separator: str) -> float:
        check_width(max((line.count(separator) for line in lines if '"' not in line), default=0))
        try:
            rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
            widths = Counter(len(cells) for cells in rows if "".join(cells).strip())
        except csv.Error:
            return 0
        agreeing = max((count for width, count in widths.items() if width > 1), default=0)
        return agreeing / max(1, widths.total())

    scores = {separator: agreement(separator) for separator in _SEPARATORS}
    best = max(scores, key=scores.__getitem__)
    in_first_line = any(best in line for line in lines[:1])
    return best if scores[best] > (0 if in_first_line else 0.25) else ","


def _head(path: Path, separator: str, start: LineStart, header_line: int) -> list[Record]:
    """The first records that are not empty, from the header's line on where that is known."""
    head: list[Record] = []
    with closing(read_records(path, separator, start)) as records:
        for record in records:
            if record.line > header_line + 100_000:
                break
            if not "".join(record.cells).strip():
                continue
            if record.line < header_line and len(head) >= HEAD_ROWS // 2:
                continue
            head.append(record)
            enough = record.end.offset > _HEAD_BYTES and record.line > header_line + 8
            if len(head) >= HEAD_ROWS or enough:
                break
    if head and _NOT_TEXT.search("".join(head[0].cells)):
        raise InputError.saying(
            "The file is not a table that can be read. Save it as CSV, Excel, Parquet, Arrow "
            "or JSON Lines, or name its encoding with --encoding."
        )
    return head


def _expect(
    top: TableTop, separator: str, options: ReadOptions
) -> tuple[list[pl.DataType], NumberHints]:
    """Which columns to try as plain numbers. Any cell that disagrees turns one back into text."""
    dtypes: list[pl.DataType] = []
    marks: set[str] = set()
    undecided = []
    for position in range(top.width):
        cells = [cell for row in top.sample if (cell := row.cell(position))]
        cells = [cell for cell in cells if cell.lower() not in MISSING_VALUES]
        if cells and all(map(_INTEGER.fullmatch, cells)):
            dtypes.append(pl.Int64())
        elif all(map(_DECIMAL.fullmatch, cells)) and "." in "".join(cells):
            dtypes.append(pl.String() if options.decimal == "," else pl.Float64())
            if any("." in cell and not _EITHER_MARK.match(cell) for cell in cells):
                marks.add(".")
            else:
                undecided.append(position)
        else:
            dtypes.append(pl.String())
            if len(marks) < 2 and any(map(_DRESSED.search, cells)):
                marks |= decimal_marks(census_of_column(pl.Series(cells)))
    if "," in marks or (separator != "," and not marks):
        for position in undecided:
            dtypes[position] = pl.String()
    return dtypes, NumberHints(separator, frozenset(marks))
