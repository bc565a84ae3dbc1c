"""The first rows of a sheet or text file, and what sort of cells they hold."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from foldwise.reading.cells.vocabulary import MISSING_VALUES, PADDING, UNITS, any_of

_VALUE = re.compile(rf"[-+−(\s$€£¥₩]*[.,]?\d[-+\d.,:/'\sTZeE]*{any_of(UNITS)}?\)?")
_AFTER_YEAR = re.compile(r"(\.0|[-./ ]*(0?[1-9]|1[0-2])([-./ ]+\d\d?)?\.?)?")
_UNIT = re.compile(rf"\(\D.*\)|\[.*\]|{any_of(UNITS)}(/\w+)?|units?|단위", re.IGNORECASE)


@dataclass(frozen=True)
class HeadRow:
    """One row's cells as trimmed text, with its line number in the file."""

    line: int
    cells: list[str]

    @classmethod
    def trimmed(cls, line: int, cells: Sequence[str | None]) -> "HeadRow":
        return cls(line, [(cell or "").strip(PADDING) for cell in cells])

    @property
    def filled(self) -> int:
        return len(self.cells) - self.cells.count("")

    def cell(self, position: int) -> str:
        return self.cells[position] if position < len(self.cells) else ""


def is_value(cell: str) -> bool:
    return len(cell) < 64 and _VALUE.fullmatch(cell) is not None


def is_word(cell: str) -> bool:
    return cell.lower() not in MISSING_VALUES and not is_value(cell)


def numeric_columns(rows: Sequence[HeadRow]) -> list[int]:
    """The positions whose cells are mostly numbers or dates."""
    width = max(len(row.cells) for row in rows)
    rows = rows[: max(5, min(25, 2000 // width))]

    def lead_of_values(position: int) -> int:
        cells = (row.cell(position) for row in rows)
        return sum(1 if is_value(c) else -1 for c in cells if c.lower() not in MISSING_VALUES)

    return [position for position in range(width) if lead_of_values(position) > 0]


def is_year(cell: str) -> bool:
    return len(cell) == 4 and cell.isdecimal() and 1800 <= int(cell) <= 2200


def starts_with_year(cell: str) -> bool:
    """As 2023, 2023.01, 202301 and 2023-01-31 do."""
    return is_year(cell[:4]) and _AFTER_YEAR.fullmatch(cell[4:]) is not None


def is_unit(cell: str) -> bool:
    return _UNIT.fullmatch(unicodedata.normalize("NFKC", cell)) is not None


def is_unit_row(row: HeadRow, numeric: list[int]) -> bool:
    cells = [unicodedata.normalize("NFKC", cell) for cell in row.cells]
    if row.filled > 1 and not "".join(cells).strip("-–—"):
        # Dashes stand for "no unit", or underline the names.
        return bool(numeric)
    words = {position for position, cell in enumerate(cells) if is_word(cell)}
    over_numbers = words.intersection(numeric)
    if not over_numbers or any(map(is_value, row.cells)):
        return False
    known = {position for position in words if is_unit(cells[position])}
    # One unknown word may be a slip in a real row, which must be reported and not dropped.
    return known == words or (len(over_numbers) > 1 and 2 * len(known) >= len(over_numbers))
