"""Headers of more than one row: group names over sub-names, and those of survey exports."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import reduce
from itertools import zip_longest
from typing import NamedTuple

from foldwise.messages import say
from foldwise.notes import Note, series
from foldwise.reading.grids.first_rows import (
    HeadRow,
    is_unit,
    is_value,
    is_word,
    numeric_columns,
    starts_with_year,
)
from foldwise.reading.storage.pieces import place_of

# What SurveyMonkey writes under a question that has a single answer.
_ANSWER_WORDS = {"Response", "Open-Ended Response"}
_ROWS_COMPARED = 20
_MOST_ROWS = 4
_JSON = re.compile(r"""\{\s*["'][^"']+["']\s*:.*\}""", re.DOTALL)


class HeaderRows(NamedTuple):
    """The names that some rows give, and the indices of the first and last of those rows."""

    names: HeadRow
    first: int
    last: int
    notes: list[Note]


def find_survey_header(rows: Sequence[HeadRow]) -> int:
    """The index of the names of a Qualtrics or SurveyMonkey export, or -1."""
    for index, row in enumerate(rows[1:], 1):
        if _is_import_ids(rows, index):
            return index - 2 if index > 1 and rows[index - 2].filled >= row.filled else index - 1
        if _is_answer_row(rows[index - 1], row):
            return index - 1
        if any(map(is_value, row.cells)) and row.filled >= rows[-1].filled:
            break
    return -1


def read_header(
    rows: Sequence[HeadRow], index: int, line_word: str, *, look_above: bool
) -> HeaderRows:
    """The header that the row at `index` is a part of."""
    row, below = rows[index], rows[index + 1 : index + 1 + _ROWS_COMPARED]

    def questions(last: int, names: HeadRow = row) -> HeaderRows:
        lines = series([place_of(line_word, other.line) for other in rows[index + 1 : last + 1]])
        message = say("Skipped {lines}, which a survey export has under its names.", lines=lines)
        return HeaderRows(names, index, last, [Note("skipped", message)])

    for last in range(index + 1, min(index + 3, len(rows))):
        if _is_import_ids(rows, last):
            return questions(last)
    if below and _is_answer_row(row, below[0]):
        return questions(index + 1, _joined(row, below[0], survey=True))
    last = header_end(rows, index)
    if last == index and len(below) > 1 and _is_questions(row, below[0], below[1:]):
        return questions(index + 1)
    first = index
    for start in range(index - 1, max(-1, last - _MOST_ROWS), -1) if look_above else ():
        if not _touch(rows[start], rows[start + 1]):
            break
        if _completes(rows[start], _names(rows[start + 1 : last + 1]), below[last - index :]):
            first = start
    if first == last:
        return HeaderRows(row, index, index, [])
    names = _names(rows[first : last + 1])
    if len(rows) > last + 2 and _names_index(names, rows[last + 1]):
        last += 1
        names = _overlaid([rows[last], names])
    top, bottom = rows[first].line, rows[last].line
    message = say("Read the names from rows {top} to {bottom}.", top=top, bottom=bottom)
    if line_word == "line":
        message = say("Read the names from lines {top} to {bottom}.", top=top, bottom=bottom)
    return HeaderRows(names, first, last, [Note("header", message)])


def header_end(rows: Sequence[HeadRow], first: int) -> int:
    """The last row of a header that starts at `first`."""
    lowest = min(first + _MOST_ROWS - 1, len(rows) - 2)
    return next((last for last in range(lowest, first, -1) if _is_header(rows, first, last)), first)


def _names(rows: Sequence[HeadRow]) -> HeadRow:
    return reduce(lambda names, upper: _joined(upper, names), reversed(rows))


def _overlaid(rows: Sequence[HeadRow]) -> HeadRow:
    """The last cell that is filled in each column."""
    columns = zip_longest(*(row.cells for row in reversed(rows)), fillvalue="")
    return HeadRow(rows[-1].line, [next(filter(None, cells), "") for cells in columns])


def _is_header(rows: Sequence[HeadRow], first: int, last: int) -> bool:
    """Whether these rows are one header, whose first name is repeated or merged down them."""
    header, below = rows[first : last + 1], rows[last + 1 : last + 1 + _ROWS_COMPARED]
    if not all(map(_touch, header, header[1:])):
        return False
    numeric, corner = numeric_columns(below), header[0].cell(0)

    def heads_numbers(row: HeadRow) -> bool:
        values = [p for p in numeric if is_value(row.cell(p))]
        if not values:
            return any(is_word(row.cell(p)) for p in numeric)
        periods_below = all(starts_with_year(other.cell(p)) for other in below for p in values)
        return all(starts_with_year(row.cell(p)) for p in values) and not periods_below

    if is_word(corner) and all(row.cell(0) == corner and heads_numbers(row) for row in header):
        named = any(is_word(row.cell(p)) for row in header for p in numeric)
        return named and below[0].cell(0) != corner
    if not all(heads_numbers(row) and not (corner and row.cell(0)) for row in header[1:-1]):
        return False
    return _is_sub_names(_overlaid(header[:-1]), header[-1], below)


def _is_import_ids(rows: Sequence[HeadRow], index: int) -> bool:
    """Whether a row is all JSON, as Qualtrics writes under its questions, unlike its neighbours."""

    def is_json(row: HeadRow) -> bool:
        return all(map(_JSON.fullmatch, filter(None, row.cells)))

    row, others = rows[index], [rows[index - 1], *rows[index + 1 : index + 2]]
    return is_json(row) and all(row.filled >= o.filled and not is_json(o) for o in others)


def _is_answer_row(names: HeadRow, row: HeadRow) -> bool:
    if row.cell(0) or not names.cell(0):
        return False
    if _letters(names.cell(0)) == "respondentid" and _letters(names.cell(1)) == "collectorid":
        return not row.cell(1)
    answers = [position for position, cell in enumerate(row.cells) if cell in _ANSWER_WORDS]
    asked = all(names.cell(position) for position in answers)
    evident = len(answers) > 1 or "Open-Ended Response" in row.cells or "?" in "".join(names.cells)
    return bool(answers) and asked and evident and not any(map(is_value, row.cells))


def _is_questions(names: HeadRow, row: HeadRow, below: Sequence[HeadRow]) -> bool:
    """Whether a row has the wording of each column's question, with no row of IDs to prove it."""
    cells = [row.cell(position) for position, name in enumerate(names.cells) if name]
    if not all(cells) or any(map(is_value, cells)):
        return False
    # Qualtrics puts "Start Date" under "StartDate".
    echoes = sum(
        _letters(name) == _letters(row.cell(p)) != "" for p, name in enumerate(names.cells)
    )
    over_numbers = [row.cell(position) for position in numeric_columns(below)]
    if not over_numbers:
        return echoes > 1 and "responseid" in map(_letters, cells)
    # The same words in several columns, such as "not asked", are a respondent's.
    if not all(map(is_word, over_numbers)) or 2 * len(set(over_numbers)) <= len(over_numbers):
        return False
    # One word among numbers may be a slip in a real row, even beside a question.
    asking = cells if len(over_numbers) > 1 else over_numbers
    asks = any(cell.endswith("?") and " " in cell for cell in asking)
    phrases = sum(len(cell.split()) > 2 for cell in over_numbers)
    return echoes > 1 or asks or phrases > max(1, len(over_numbers) / 2)


def _letters(cell: str) -> str:
    return re.sub(r"[\W_]", "", cell.lower())


def _groups(upper: HeadRow, lower: HeadRow) -> list[list[int]]:
    """The runs of sub-names under one name, which is either repeated or written once."""
    runs: list[list[int]] = []
    for position, cell in enumerate(lower.cells):
        if not cell:
            continue
        name = upper.cell(position)
        if runs and runs[-1][-1] == position - 1 and name in ("", upper.cell(runs[-1][0])):
            runs[-1].append(position)
        elif name:
            runs.append([position])
    return [run for run in runs if len(run) > 1]


def _joined(upper: HeadRow, lower: HeadRow, *, survey: bool = False) -> HeadRow:
    """The sub-names, after their group's name where they cannot stand alone."""
    heads = {position: run[0] for run in _groups(upper, lower) for position in run}
    uses = Counter(lower.cell(p) or upper.cell(p) for p in range(len(upper.cells)))
    uses.update(lower.cells[len(upper.cells) :])
    names = []
    for position in range(max(len(upper.cells), len(lower.cells))):
        group, name = upper.cell(heads.get(position, position)), lower.cell(position)
        if group and position not in heads and (survey or is_unit(name)):
            name = ""
        if name != group and (not name or uses[name] > 1 or is_value(name)):
            name = f"{group} {name}".strip()
        names.append(name)
    return HeadRow(lower.line, names)


def _touch(upper: HeadRow, lower: HeadRow) -> bool:
    return lower.line <= upper.line + 1 + "".join(upper.cells).count("\n")


def _is_sub_names(upper: HeadRow, row: HeadRow, below: Sequence[HeadRow]) -> bool:
    groups = _groups(upper, row)
    if not groups:
        return False
    grouped = {position for run in groups for position in run}
    filled = {position for position, cell in enumerate(row.cells) if cell}
    # A name that is merged down both rows leaves a gap where the data have none.
    gap = any(
        name and position not in filled and all(other.cell(position) for other in below)
        for position, name in enumerate(upper.cells)
    )
    if values := [position for position in filled if is_value(row.cells[position])]:
        if not grouped.issuperset(values):
            return False
        if all(starts_with_year(row.cells[position]) for position in values):
            alike = [starts_with_year(other.cell(p)) for other in below for p in values]
            return not any(alike) or (gap and 2 * sum(alike) < len(alike))
        counts = all(row.cells[p] == str(n) for run in groups for n, p in enumerate(run, 1))
        return counts and gap and filled == grouped
    words = {position for position in filled if is_word(row.cells[position])}
    if not words >= grouped or all(is_unit(row.cells[position]) for position in words):
        return False
    distinct = all(len({row.cells[position] for position in run}) == len(run) for run in groups)
    over_numbers = words.intersection(numeric_columns(below))
    return distinct and (len(over_numbers) > 1 or (gap and filled == grouped))


def _completes(upper: HeadRow, row: HeadRow, below: Sequence[HeadRow]) -> bool:
    """Whether the row above has group names that the header needs, and is not a title."""
    if not _groups(upper, row) or not any(upper.cells[1:]):
        return False
    key, value = upper.cell(0), upper.cell(1)
    if (
        upper.filled == 2
        and key
        and value
        and (key.endswith(":") or (is_value(value) and row.cell(0)))
    ):
        return False  # an export detail
    if not row.cell(0) and [other.cell(0) for other in below[:2]] == ["0", "1"] and upper.cell(0):
        return False  # a saved index
    before, after = (set(filter(None, names.cells)) for names in (row, _joined(upper, row)))
    return len(after) > len(before) or key == row.cell(0) != ""


def _names_index(names: HeadRow, row: HeadRow) -> bool:
    """Under two rows of names, pandas gives the name of the index a row of its own."""
    filled = [position for position, cell in enumerate(row.cells) if cell]
    return all(not names.cell(p) and is_word(row.cells[p]) for p in filled)
