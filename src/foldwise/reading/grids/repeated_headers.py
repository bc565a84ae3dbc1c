"""Recognising the header again among the rows, where files were joined end to end."""

from functools import partial

import numpy as np
import polars as pl

from foldwise.errors import InputError
from foldwise.messages import say_counted
from foldwise.notes import Note
from foldwise.reading.cells.vocabulary import PADDING
from foldwise.reading.grids.first_rows import HeadRow, is_word
from foldwise.reading.grids.header_search import TableTop
from foldwise.reading.storage.pieces import LINE, Body, place_of

# Quotes stay on a name that follows a byte-order mark.
_TRIMMED = PADDING + '"'


def without_repeated_headers(body: Body, top: TableTop, width: int) -> tuple[Body, list[Note]]:
    """Titles and units go too, but only in a file whose names come again."""
    copies = partial(_copies, body, width, top.line_word)
    if not body.rows or top.header.filled < 2 or not copies(top.names_row):
        return body, []
    rows = np.unique([row for above in top.above for row in copies(above)])
    place = place_of(top.line_word, body.take(rows[:1], [LINE]).item())
    message = say_counted(
        "Skipped {count} row where the header comes again, from {place}.",
        "Skipped {count:,} rows where the header comes again, from {place}.",
        len(rows),
        place=place,
    )
    return body.without(rows), [Note("skipped", message)]


def _copies(body: Body, width: int, line_word: str, header: HeadRow) -> list[int]:
    names = [header.cell(position).strip(_TRIMMED) for position in range(width)]
    if (key := next((p for p, name in enumerate(names) if is_word(name)), None)) is None:
        return []
    rows = np.flatnonzero(pl.concat(body.measure(str(key), partial(_is_among, names))))
    if not 0 < len(rows) <= body.rows / 2:
        return []
    found = body.take(rows, [*map(str, range(width)), LINE])
    cells = found.drop(LINE).select(
        pl.all().cast(pl.String).str.strip_chars(_TRIMMED).str.strip_suffix(".0").fill_null("")
    )
    names = [name.removesuffix(".0") for name in names]
    same, moved = [], []
    for row, line, own in zip(
        rows.tolist(), found[LINE], map(list, cells.iter_rows()), strict=True
    ):
        if own == names:
            same.append(row)
        elif sorted(own) == sorted(names):
            moved.append(line)
        elif own[key] == names[key]:
            return []  # the column holds its own name, as the ticked boxes of a survey do
    if moved:
        raise InputError.saying(
            "The header comes again on {place}, with its names in another order. Give the "
            "joined files the same order of columns.",
            place=place_of(line_word, moved[0]),
        )
    return same


def _is_among(names: list[str], cells: pl.Series) -> pl.Series:
    if cells.dtype != pl.String:
        return pl.repeat(False, len(cells), eager=True)
    return cells.str.strip_chars(_TRIMMED).is_in(list(filter(None, names))).fill_null(False)
