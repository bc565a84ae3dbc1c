"""Recognising the rows of totals that people put below a table."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import cast

import polars as pl

from foldwise.notes import Note
from foldwise.tables.reading.numbers import read_numbers
from foldwise.tables.reading.pieces import LINE, Body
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


def without_totals(kept: Body, fields: Sequence[str], line_word: str) -> tuple[Body, list[Note]]:
    body = kept
    labelled: list[tuple[int, Cells, str]] = []
    while body.rows > 2 and len(labelled) < _MOST_SUMMARY_ROWS:
        line, cells = _last_row(body, fields)
        label = next((field for field, cell in cells.items() if _is_summary_word(cell)), None)
        if label is None:
            break
        labelled.append((line, cells, label))
        body = body.without_last()

    notes = []
    for line, cells, label in labelled:
        word = str(cells[label])
        if any(body.measure(label, partial(_holds, word))):
            break
        if not _sums_up(cells, label, body):
            message = f"Kept {line_word} {line} as data: it says '{word}' but does not add up."
            notes.append(Note("total_kept", f"{message} Delete it if it is a total."))
            break
        kept = kept.without_last()
        notes.append(Note("skipped", f"Skipped the '{word}' row on {line_word} {line}."))
    if not labelled and kept.rows > _FEWEST_UNLABELLED:
        line, cells = _last_row(kept, fields)
        if _is_bare_total(cells, body := kept.without_last()):
            return body, [Note("skipped", f"Skipped the row of totals on {line_word} {line}.")]
    return kept, notes


def _is_summary_word(cell: object) -> bool:
    return isinstance(cell, str) and len(cell) < 40 and _SUMMARY_WORD.fullmatch(cell) is not None


def _holds(word: str, cells: pl.Series) -> bool:
    return (cells.cast(pl.String) == word).any()


def _last_row(body: Body, fields: Sequence[str]) -> tuple[int, Cells]:
    line, *cells = body.last_row([LINE, *fields])
    trimmed = [cell.strip(PADDING) or None if isinstance(cell, str) else cell for cell in cells]
    return line, dict(zip(fields, trimmed, strict=True))


def _readings(cells: pl.Series) -> list[pl.Series]:
    """The numbers under either decimal mark: a total adds up under the right one."""
    if cells.dtype != pl.String:
        return [cells.cast(pl.Float64).drop_nans()]
    point, comma, _ = read_numbers(cells.str.strip_chars(PADDING))
    return [point.fill_nan(None), comma.fill_nan(None)]


def _figures(cells: pl.Series) -> list[tuple[float, int, float]]:
    """Under each mark: the sum, the count and the largest size."""
    return [
        (float(numbers.sum()), numbers.count(), float(cast(float, numbers.abs().max() or 0)))
        for numbers in _readings(cells)
    ]


def _compare(cell: str | float, field: str, body: Body) -> list[tuple[float, float, int, float]]:
    """Under each mark that reads the cell: its value, and its column's sum, count and peak."""
    values = [reading[0] for reading in _readings(pl.Series([cell]))]
    if all(value is None for value in values):
        return []
    found = []
    by_mark = zip(*body.measure(field, _figures), strict=True)
    for value, by_span in zip(values, by_mark, strict=True):
        sums, counts, peaks = zip(*by_span, strict=True)
        if value is not None and any(counts):
            found.append((float(value), sum(sums), sum(counts), max(peaks)))
    return found


def _sums_up(cells: Cells, label: str, body: Body) -> bool:
    filled = [(field, cell) for field, cell in cells.items() if cell is not None and field != label]
    averaged = re.search("(?i)mean|av|moy|mitt|평", str(cells[label])) is not None
    for field, cell in filled[:_MOST_COLUMNS_COMPARED]:
        for value, total, count, _ in _compare(cell, field, body):
            # The cells above are often shown rounded.
            if math.isclose(value, total / count if averaged else total, rel_tol=0.005):
                return True
    first = replace(body, spans=body.spans[:1])
    gaps = [field for field, cell in cells.items() if cell is None][:_MOST_COLUMNS_COMPARED]
    among_numbers = all(first.measure(label, _is_mostly_numbers))
    return among_numbers or any(all(first.measure(field, _is_full)) for field in gaps)


def _is_mostly_numbers(cells: pl.Series) -> bool:
    return _readings(cells.head(100))[0].count() > min(len(cells), 100) / 2


def _is_full(cells: pl.Series) -> bool:
    return not cells.has_nulls() and not (cells.dtype == pl.String and (cells == "").any())


def _is_bare_total(cells: Cells, body: Body) -> bool:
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
