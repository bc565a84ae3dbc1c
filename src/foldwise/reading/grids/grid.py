"""What sheets and text files share once their cells are parsed: empty rows and columns."""

from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl

from foldwise.messages import say, say_counted
from foldwise.notes import Note, listed
from foldwise.reading.cells.vocabulary import PADDING
from foldwise.reading.contents import Contents
from foldwise.reading.grids.column_names import SAVED_INDEX, index_note, name_columns
from foldwise.reading.grids.footnotes import TAIL_ROWS, count_footnotes, footnote_note
from foldwise.reading.grids.header_search import TableTop
from foldwise.reading.grids.repeated_headers import without_repeated_headers
from foldwise.reading.grids.stubs import fill_labels
from foldwise.reading.grids.totals import SkippedTotals, find_totals
from foldwise.reading.storage.pieces import LINE, Body


def is_blank(cells: pl.Series) -> pl.Series:
    if cells.dtype == pl.String:
        return (cells.str.strip_chars(PADDING) == "").fill_null(True)
    return cells.is_null()


def without_empty_rows(frame: pl.DataFrame) -> pl.DataFrame:
    """In a table of one column an empty row is a missing cell, and stays."""
    columns = [cells for cells in frame if cells.name != LINE]
    if len(columns) < 2 or any(c.dtype != pl.String and not c.has_nulls() for c in columns):
        return frame
    empty = pl.Series([True])
    for cells in sorted(columns, key=lambda cells: cells.dtype == pl.String):
        if not (empty := is_blank(cells) & empty).any():
            return frame
    return frame.filter(~empty)


def grid_contents(
    description: str,
    body: Body,
    dtypes: Sequence[pl.DataType],
    top: TableTop,
    empty_rows: int,
    notes: Iterable[Note],
) -> Contents:
    """The table without its footnotes, totals, empty columns and saved index."""
    notes = [*notes, *top.notes]
    body, skipped = _without_footnotes(body, len(dtypes), top.line_word)
    body, repeats = without_repeated_headers(body, top, len(dtypes))
    skipped += repeats
    if empty_rows:
        message = say_counted(
            "Skipped {count} empty row.", "Skipped {count:,} empty rows.", empty_rows
        )
        skipped.insert(0, Note("skipped", message))
    headers = {
        position: top.header.cell(position)
        for position in range(len(dtypes))
        if top.header.cell(position) or not all(body.measure(str(position), _is_empty))
    }
    if empty_columns := len(dtypes) - len(headers):
        message = say_counted(
            "Skipped {count} empty column.", "Skipped {count:,} empty columns.", empty_columns
        )
        notes.append(Note("skipped", message))
    body, filled = fill_labels(body, [str(position) for position in headers])
    found, doubts = find_totals(body, [str(position) for position in headers], top.line_word)
    data = body.without(np.array([total.row for total in found], int))
    for position, header in list(headers.items())[:-1]:
        if not (SAVED_INDEX.fullmatch(header) and all(data.measure(str(position), _numbers_rows))):
            break
        del headers[position]
        notes.append(index_note())
    positions, name_notes = name_columns(headers.items())
    schema = {name: dtypes[position] for name, position in positions.items()}
    fields = {name: str(position) for name, position in positions.items()}
    if names := tuple(name for name, field in fields.items() if field in filled):
        message = say(
            "Repeated each label of {names} in the empty cells below it. If those cells are "
            "missing, write NA in them.",
            names=listed(names),
        )
        notes.append(Note("filled_down", message, names))
    totals = SkippedTotals(body, fields, top.line_word, found)
    notes, pieces = [*notes, *doubts, *name_notes], totals.pieces()
    return Contents(description, schema, pieces, notes, skipped_rows=skipped, totals=totals)


def _without_footnotes(body: Body, width: int, line_word: str) -> tuple[Body, list[Note]]:
    last = np.arange(max(0, body.rows - TAIL_ROWS), body.rows)
    if not len(last):
        return body, []
    tail = body.take(last, [LINE, *map(str, range(width))]).cast(pl.String).fill_null("")
    rows: list[Sequence[str]] = []
    for step, cells in zip(tail[LINE].cast(int).diff(), tail.drop(LINE).rows(), strict=True):
        # In a text file, a cell with line breaks takes several lines and leaves none empty.
        breaks = "".join(rows[-1]).count("\n") if rows and line_word == "line" else 0
        rows += [(), cells] if step and step > 1 + breaks else [cells]
    if not (count := count_footnotes(rows, width)):
        return body, []
    notes = list(filter(None, rows[-count:]))
    return body.without(last[-len(notes) :]), [footnote_note(notes)]


def _is_empty(cells: pl.Series) -> bool:
    return is_blank(cells).all()


def _numbers_rows(cells: pl.Series) -> bool:
    """Whole numbers from 0 up that differ, or that count up and restart as joined tables do."""
    cells = cells.str.strip_chars(PADDING) if cells.dtype == pl.String else cells
    numbers = cells.cast(pl.Float64, strict=False)
    if numbers.has_nulls() or (numbers != numbers.abs().floor()).any():
        return False
    return (numbers.diff() == 1).sum() >= 0.8 * len(cells) or numbers.n_unique() == len(cells)
