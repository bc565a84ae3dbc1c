"""Headers of more than one row: group names over sub-names, and those of survey exports."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from foldwise.notes import Note
from foldwise.reading.grids.first_rows import (
    HeadRow,
    is_unit,
    is_value,
    is_word,
    is_year,
    numeric_columns,
)

# What SurveyMonkey writes under a question that has a single answer.
_ANSWER_WORDS = {"Response", "Open-Ended Response"}
_ROWS_COMPARED = 20


class HeaderRows(NamedTuple):
    """The names that some rows give, and the indices of the first and last of those rows."""

    names: HeadRow
    first: int
    last: int
    notes: list[Note]


def find_survey_header(rows: Sequence[HeadRow]) -> int:
    """The index of the names of a Qualtrics or SurveyMonkey export, or -1."""
    for index, row in enumerate(rows[1:], 1):
        if _is_import_ids(row):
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
        lines = " and ".join(f"{line_word} {other.line}" for other in rows[index + 1 : last + 1])
        note = Note("skipped", f"Skipped {lines}, which a survey export has under its names.")
        return HeaderRows(names, index, last, [note])

    def two_rows(first: int) -> HeaderRows:
        upper, lower, *rest = rows[first : first + 4]
        names, last = _joined(upper, lower), first + 1
        if len(rest) == 2 and _names_index(names, rest[0]):
            cells = [name or rest[0].cell(position) for position, name in enumerate(names.cells)]
            names, last = HeadRow(names.line, cells), last + 1
        lines = f"{line_word}s {upper.line} to {rows[last].line}"
        return HeaderRows(names, first, last, [Note("header", f"Read the names from {lines}.")])

    for distance, other in enumerate(below[:2], 1):
        if _is_import_ids(other):
            return questions(index + distance)
    if below and _is_answer_row(row, below[0]):
        return questions(index + 1, _joined(row, below[0], survey=True))
    if len(below) > 1 and _is_sub_names(row, below[0], below[1:]):
        return two_rows(index)
    if len(below) > 1 and _is_questions(row, below[0], below[1:]):
        return questions(index + 1)
    if look_above and index and _completes(rows[index - 1], row, below):
        return two_rows(index - 1)
    return HeaderRows(row, index, index, [])


def _is_import_ids(row: HeadRow) -> bool:
    return all(re.match(r"""\{\s*["']ImportId["']""", cell) for cell in row.cells if cell)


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
        if not name or uses[name] > 1 or is_value(name):
            name = f"{group} {name}".strip()
        names.append(name)
    return HeadRow(lower.line, names)


def _touch(upper: HeadRow, lower: HeadRow) -> bool:
    return lower.line <= upper.line + 1 + "".join(upper.cells).count("\n")


def _is_sub_names(upper: HeadRow, row: HeadRow, below: Sequence[HeadRow]) -> bool:
    groups = _groups(upper, row)
    if not groups or not _touch(upper, row):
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
        if all(is_year(row.cells[position]) for position in values):
            return not any(is_year(other.cell(p)) for other in below for p in values)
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
    if not _touch(upper, row) or not _groups(upper, row) or not any(upper.cells[1:]):
        return False
    key, value = upper.cell(0), upper.cell(1)
    if upper.filled == 2 and key and value and (key.endswith(":") or is_value(value)):
        return False  # an export detail
    if not row.cell(0) and [other.cell(0) for other in below[:2]] == ["0", "1"] and upper.cell(0):
        return False  # a saved index
    before, after = (set(filter(None, names.cells)) for names in (row, _joined(upper, row)))
    return len(after) > len(before)


def _names_index(names: HeadRow, row: HeadRow) -> bool:
    """Under two rows of names, pandas gives the name of the index a row of its own."""
    filled = [position for position, cell in enumerate(row.cells) if cell]
    return all(not names.cell(p) and is_word(row.cells[p]) for p in filled)
