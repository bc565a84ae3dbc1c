"""Finding the header, and what surrounds it, among the first rows of a sheet or text file."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from foldwise.errors import InputError
from foldwise.messages import say, say_counted
from foldwise.notes import Note
from foldwise.reading.grids.column_names import check_width
from foldwise.reading.grids.first_rows import (
    HeadRow,
    is_unit_row,
    is_value,
    is_word,
    is_year,
    numeric_columns,
)
from foldwise.reading.grids.tall_headers import find_survey_header, header_end, read_header
from foldwise.reading.storage.pieces import place_of

HEAD_ROWS = 200
# Not a cell such as "#", "#12" or "#N/A" with another after it.
COMMENT = re.compile(r'"?(#|//|%)(?![^\s,;|]*[,;|\t]+[^\s,;|])')
_MOST_TITLE_ROWS = HEAD_ROWS // 2


@dataclass(frozen=True)
class TableTop:
    """The column names, and what lies around them in the first rows."""

    header: HeadRow
    names_row: HeadRow  # the first row of the header, as it is written
    above: list[HeadRow]  # the rows before the data: titles, the header and units
    sample: list[HeadRow]  # the first data rows that are not empty
    notes: list[Note]
    line_word: str  # what messages call a row of this file: "line" or "row"

    @property
    def last_above(self) -> HeadRow:
        return self.above[-1]

    @property
    def width(self) -> int:
        """The fields in a data row. A trailing separator may be on one side of the header only."""
        named = len(self.header.cells)
        if not self.sample:
            return named
        usual = Counter(len(row.cells) for row in self.sample).most_common(1)[0][0]
        longer = self.sample if usual > named else [self.header]
        return named if any(any(row.cells[min(named, usual) :]) for row in longer) else usual


def find_table_top(head: Sequence[HeadRow], header_row: int | None, line_word: str) -> TableTop:
    rows = [row for row in head if row.filled]
    if not rows:
        raise InputError.saying("The table is empty: it has no header and no rows.")
    check_width(max(row.filled for row in rows))
    numeric = numeric_columns(rows[len(rows) // 2 :])
    if header_row is not None:
        index = next((i for i, row in enumerate(rows) if row.line == header_row), -1)
        if index < 0:
            raise InputError.saying(
                "--header-row {header_row} is an empty row, or is past the end.",
                header_row=header_row,
            )
    elif (index := find_survey_header(rows[:_MOST_TITLE_ROWS])) < 0:
        index = _find_header(rows, numeric)
    header, first, last, notes = read_header(rows, index, line_word, look_above=header_row is None)
    if header_row is None and first == last and _is_data(header, rows[last + 1 :], numeric):
        raise InputError.saying(
            "The table seems to have no header: {place} holds values, not names. Add a row of "
            "column names, or pass --header-row {line} if these are the names.",
            place=place_of(line_word, header.line),
            line=header.line,
        )
    below = rows[last + 1 :]
    if first:
        title = next(filter(None, rows[0].cells))[:40]
        place = place_of(line_word, rows[first].line)
        message = say_counted(
            "Skipped {count} row above the header on {place}, starting with '{title}'.",
            "Skipped {count:,} rows above the header on {place}, starting with '{title}'.",
            first,
            place=place,
            title=title,
        )
        notes.insert(0, Note("skipped", message))
    if len(below) > 1 and is_unit_row(below[0], numeric_columns(below[1:])):
        place = place_of(line_word, below[0].line)
        notes.append(Note("skipped", say("Skipped the row of units on {place}.", place=place)))
        last += 1
    return TableTop(header, rows[first], rows[: last + 1], rows[last + 1 :], notes, line_word)


def _find_header(rows: Sequence[HeadRow], numeric: list[int]) -> int:
    """The first row, unless a later one has more names and only titles come before it."""
    header, widest = 0, rows[0].filled
    for index, row in enumerate(rows[1:_MOST_TITLE_ROWS], 1):
        previous = rows[index - 1]
        names_numbers = any(is_word(row.cell(position)) for position in numeric)
        names_only = names_numbers and not any(map(is_value, row.cells))
        if row.cells == rows[header].cells and row.filled > 1:
            break  # the header of a second file
        if header == index - 1 and _is_comment(previous, row, names_only=names_only):
            header, widest = index, 0
        elif row.filled > widest:
            # ",name" is the header over a saved index, not a title.
            indexed = rows[header].filled == row.filled - 1 and not rows[header].cells[0]
            titles = (widest == 1 or 2 * widest <= row.filled) and not indexed
            fuller = len(row.cells) > len(rows[header].cells)
            years = widest == 1 and _is_axis(row, rows[index + 1 :])
            words = all(map(is_word, filter(None, row.cells)))
            if (
                (names_only and not is_unit_row(row, numeric))
                or (titles and (years or names_numbers or not numeric))
                or (titles and header_end(rows, index) > index)
                or (widest == 1 and fuller and words)
            ):
                header = index
        elif names_only and row.filled == widest and row.line > previous.line + 1:
            # Export details that are as wide as the table, set off from it by an empty row.
            details = index > 1 or previous.cells[0].endswith(":")
            header = index if details and not is_unit_row(row, numeric) else header
        widest = max(widest, row.filled)
        holds_numbers = numeric and all(is_value(row.cell(position)) for position in numeric)
        if holds_numbers and header != index and row.filled >= rows[-1].filled:
            break
    return header


def _is_comment(row: HeadRow, below: HeadRow, *, names_only: bool) -> bool:
    """A line that looks like a comment is the header if data follow it, as NumPy saves them."""
    widths = len(row.cells), len(below.cells)
    unlike = max(row.filled, below.filled) > min(widths)
    return COMMENT.match(row.cells[0]) is not None and (unlike or (names_only and below.filled > 1))


def _is_data(row: HeadRow, below: Sequence[HeadRow], numeric: list[int]) -> bool:
    cells = [row.cell(position) for position in numeric]
    return any(map(is_value, cells)) and not any(map(is_word, cells)) and not _is_axis(row, below)


def _is_axis(row: HeadRow, below: Sequence[HeadRow]) -> bool:
    """Whether a row's numbers are years or column numbers, unlike the cells below them."""
    positions = [position for position, cell in enumerate(row.cells) if is_value(cell)]
    if not positions or not all(row.cells[position].isdecimal() for position in positions):
        return False
    numbers = [int(row.cells[position]) for position in positions]
    under = [cell for other in below[:20] for p in positions if is_value(cell := other.cell(p))]
    steps = {later - earlier for earlier, later in pairwise(numbers)}
    if all(is_year(row.cells[position]) for position in positions):
        alike = sum(map(is_year, under))
        return len(set(numbers)) > 1 and 2 * alike < len(under)
    decimals_below = not all(cell.lstrip("-").isdecimal() for cell in under)
    return steps == {1} and numbers[0] == 0 and (decimals_below or len(numbers) > 3)
