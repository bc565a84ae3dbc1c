"""Recognising the rows of totals that people put below a table."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import polars as pl

from foldwise.notes import Note
from foldwise.tables.reading.numbers import read_numbers
from foldwise.tables.reading.pieces import LINE, Span
from foldwise.tables.reading.spellings import PADDING

_SUMMARY_WORD = re.compile(
    r"\W*((grand |sub-?)?totals?( général| general)?|totale|totaal|sum|summe|somme|suma"
    r"|gesamt(summe)?|insgesamt|mean|average|avg|moyenne|mittelwert"
    r"|합 *계|총 *계|소 *계|총 *합계?|계|전 *체|평 *균|合計|合计|总计)\W*(\(.*\))?",
    re.IGNORECASE,
)
_MOST_SUMMARY_ROWS = 3
# Below this many rows, a last row equals the sum of the others by chance too often.
_FEWEST_UNLABELLED = 8
_MOST_COLUMNS_COMPARED = 40

Cells = dict[str, str | float | None]


def without_totals(
    spans: list[Span], fields: Sequence[str], line_word: str
) -> tuple[list[Span], list[Note]]:
    body = spans
    labelled: list[tuple[int, Cells, str]] = []
    while _rows(body) > 2 and len(labelled) < _MOST_SUMMARY_ROWS:
        line, cells = _last_row(body, fields)
        label = next((field for field, cell in cells.items() if _is_summary_word(cell)), None)
        if label is None:
            break
        labelled.append((line, cells, label))
        body = _without_last(body)

    notes = []
    for line, cells, label in labelled:
        word = str(cells[label])
        if any((span.column(label).cast(pl.String) == word).any() for span in body):
            break
        if not _sums_up(cells, label, body):
            message = f"Kept {line_word} {line} as data: it says '{word}' but does not add up."
            notes.append(Note("total_kept", f"{message} Delete it if it is a total."))
            break
        spans = _without_last(spans)
        notes.append(Note("skipped", f"Skipped the '{word}' row on {line_word} {line}."))
    if not labelled and _rows(spans) > _FEWEST_UNLABELLED:
        line, cells = _last_row(spans, fields)
        if _is_bare_total(cells, body := _without_last(spans)):
            return body, [Note("skipped", f"Skipped the row of totals on {line_word} {line}.")]
    return spans, notes


def _rows(spans: Sequence[Span]) -> int:
    return sum(span.rows for span in spans)


def _is_summary_word(cell: object) -> bool:
    return isinstance(cell, str) and len(cell) < 40 and _SUMMARY_WORD.fullmatch(cell) is not None


def _last_row(spans: Sequence[Span], fields: Sequence[str]) -> tuple[int, Cells]:
    last = spans[-1]
    found = last.block.read([LINE, *fields], last.offset + last.rows - 1, 1)
    line, *cells = (column[0] for column in found)
    trimmed = [cell.strip(PADDING) or None if isinstance(cell, str) else cell for cell in cells]
    return line, dict(zip(fields, trimmed, strict=True))


def _without_last(spans: list[Span]) -> list[Span]:
    *others, last = spans
    return [*others, replace(last, rows=last.rows - 1)] if last.rows > 1 else others


def _readings(cells: pl.Series) -> list[pl.Series]:
    """The numbers under either decimal mark: a total adds up under the right one."""
    if cells.dtype != pl.String:
        return [cells.cast(pl.Float64).drop_nans()]
    point, comma, _ = read_numbers(cells.str.strip_chars(PADDING))
    return [point.fill_nan(None), comma.fill_nan(None)]


def _compare(cell: str | float, field: str, body: Sequence[Span]) -> list[list[float]]:
    """Under each mark that reads the cell: its value, and its column's sum, count and peak."""
    found = {
        mark: [float(reading[0]), 0.0, 0.0, 0.0]
        for mark, reading in enumerate(_readings(pl.Series([cell])))
        if reading.count()
    }
    for span in body if found else []:
        readings = _readings(span.column(field))
        for mark, sums in found.items():
            sums[1] += float(readings[mark].sum())
            sums[2] += readings[mark].count()
            sums[3] = max(sums[3], float(cast(float, readings[mark].abs().max() or 0)))
    return [sums for sums in found.values() if sums[2]]


def _sums_up(cells: Cells, label: str, body: Sequence[Span]) -> bool:
    filled = [(field, cell) for field, cell in cells.items() if cell is not None and field != label]
    averaged = re.search("(?i)mean|av|moy|mitt|평", str(cells[label])) is not None
    for field, cell in filled[:_MOST_COLUMNS_COMPARED]:
        for value, total, count, _ in _compare(cell, field, body):
            # The cells above are often shown rounded.
            if math.isclose(value, total / count if averaged else total, rel_tol=0.005):
                return True
    first = body[0]
    among_numbers = _readings(first.column(label).head(100))[0].count() > min(first.rows, 100) / 2
    gaps = [field for field, cell in cells.items() if cell is None][:_MOST_COLUMNS_COMPARED]
    return among_numbers or any(_is_full(first.column(field)) for field in gaps)


def _is_full(cells: pl.Series) -> bool:
    return not cells.has_nulls() and not (cells.dtype == pl.String and (cells == "").any())


def _is_bare_total(cells: Cells, body: Sequence[Span]) -> bool:
    filled = [(field, cell) for field, cell in cells.items() if cell is not None]
    beyond_any_row = False
    for field, cell in filled[:_MOST_COLUMNS_COMPARED]:
        matches = [
            abs(value) > peak
            for value, total, _, peak in _compare(cell, field, body)
            if math.isclose(value, total, rel_tol=1e-9)
        ]
        if not matches:
            return False
        beyond_any_row |= any(matches)
    return beyond_any_row and len(cells) > 1
