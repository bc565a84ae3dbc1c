"""A sheet's cells, each of a type of its own, as columns of text and numbers."""

import datetime as dt
from collections.abc import Collection, Iterable, Sequence
from itertools import islice
from typing import Any

import polars as pl

from foldwise.reading.cells.categories import as_text
from foldwise.reading.cells.dates import elapsed_days

_CELLS_AT_ONCE = 500_000
_DAY = dt.timedelta(days=1)
_NUMBERS = {float, int, type(None)}
# A spreadsheet counts 1900-01-01 as day 1.
_SERIAL_OF_1970 = 25_568


def read_cells(
    rows: Iterable[Sequence[Any]], width: int, kept: Collection[int]
) -> tuple[pl.Series, list[pl.DataFrame]]:
    """The numbers of the rows that are filled or `kept`, and each column's `text` and `number`."""
    numbered = enumerate(rows, 1)
    wanted = ((line, row) for line, row in numbered if row.count(None) < width or line in kept)
    lines: list[int] = []
    parts: list[list[pl.DataFrame]] = [[_column([])] for _ in range(width)]
    while batch := list(islice(wanted, max(1, _CELLS_AT_ONCE // max(1, width)))):
        lines += [line for line, _ in batch]
        for part, cells in zip(parts, zip(*(row for _, row in batch), strict=True), strict=True):
            part.append(_column(cells))
    columns = [_past_midnight(pl.concat(parts.pop(), rechunk=True)) for _ in range(width)]
    return pl.Series(lines, dtype=pl.Int64), columns[::-1]


def _column(cells: Sequence[Any]) -> pl.DataFrame:
    if set(map(type, cells)) <= _NUMBERS:
        numbers = pl.Series(cells, dtype=pl.Float64)
        return pl.DataFrame({"text": as_text(numbers), "number": numbers})
    numbers = pl.Series([_number(cell) for cell in cells], dtype=pl.Float64)
    text = pl.Series([_text(cell) for cell in cells], dtype=pl.String)
    return pl.DataFrame({"text": text.fill_null(as_text(numbers)), "number": numbers})


def _number(cell: Any) -> float | None:
    if isinstance(cell, dt.time):
        cell = dt.datetime.combine(dt.date.min, cell) - dt.datetime.min
    if isinstance(cell, dt.timedelta):
        return cell / _DAY
    return cell if type(cell) in _NUMBERS else None


def _text(cell: Any) -> str | None:
    if isinstance(cell, str):
        return cell or None
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, dt.timedelta):
        hours, rest = divmod(abs(cell), dt.timedelta(hours=1))
        return f"{'-' if cell.days < 0 else ''}{hours}{str(rest)[1:]}"
    return None if type(cell) in _NUMBERS else str(cell).removesuffix(" 00:00:00")


def _past_midnight(column: pl.DataFrame) -> pl.DataFrame:
    """A time of 24:00 or later in a clock's format arrives as a date early in 1900."""
    text, number = column
    early = text.str.contains(r"^1900-0[12]-\d\d(?: \d\d:\d\d:\d\d(?:\.\d+)?)?$")
    if not early.any() or not text.str.contains(":").any():
        return column
    if (text.str.contains(r"^\d{4}-") & ~early).any():
        return column
    moments = text.str.replace(r"^(.{10})$", "${1} 00:00:00").str.to_datetime(
        "%Y-%m-%d %H:%M:%S%.f", strict=False
    )
    return column.with_columns(number.fill_null(elapsed_days(moments) + _SERIAL_OF_1970))
