"""Recognising the source lines and footnotes under a table."""

import re
from collections.abc import Sequence

from foldwise.messages import say_counted
from foldwise.notes import Note
from foldwise.reading.cells.vocabulary import PADDING

TAIL_ROWS = 40
_OPENING = re.compile(
    r"[(\[]?((data )?sources?|(foot)?notes?|n\.?b\.?|quellen?|anmerkung(en)?|hinweis|fuente|fonte"
    r"|notas?|bron|(자료 *)?출처|자료|주|주석|비고|참고|단위|注|資料|出典|来源) ?\d* ?([:：)]|$)"
    r"|[*†‡※©¹²³]+ ?[^\W\d]|# |\(?\d\) ?[^\W\d]|\[\d\] "
    r"|(copyright|generated|exported|downloaded|last updated|data as of)\b",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"\W*\d[\W\d]*\w{0,3}")


def count_footnotes(tail: Sequence[Sequence[str]], width: int) -> int:
    """How many of a table's last rows are notes. An empty row among them has no cells."""
    rows = [[cell.strip(PADDING) for cell in row] for row in tail]
    loose = len(rows)
    while loose and _is_loose(rows[loose - 1], width):
        loose -= 1
    data = [row for row in rows[:loose] if len(row) == width]
    if width < 2 or not data:
        return 0
    for index in range(loose, len(rows)):
        row = rows[index]
        if not any(row):
            continue
        position, text = next((p, cell) for p, cell in enumerate(row) if cell)
        above = [other[position] for other in data if position < width and other[position]]
        # A real row may be as sparse, but then its text is like the rest of its column.
        if _OPENING.match(text) and not any(map(_OPENING.match, above)):
            return len(rows) - index
        among_numbers = 2 * sum(bool(_NUMBER.fullmatch(cell)) for cell in above) > len(above)
        wordy = len(text.split()) > 3 + max((len(cell.split()) for cell in above), default=0)
        set_off = len(row) != width or not any(rows[index - 1]) or among_numbers
        alone = sum(map(bool, row)) == 1 or len(row) != width
        if alone and (wordy or set_off) and len(text.split()) > 2 and not _has_number(row):
            return len(rows) - index
    return 0


def footnote_note(rows: Sequence[Sequence[str]]) -> Note:
    texts = [" ".join(row).strip(PADDING) for row in rows]
    message = say_counted(
        "Skipped {count} line under the table, starting with '{text}'.",
        "Skipped {count:,} lines under the table, starting with '{text}'.",
        sum(map(bool, texts)),
        text=texts[0][:40],
    )
    return Note("skipped", message)


def _is_loose(row: Sequence[str], width: int) -> bool:
    """Whether a row lacks the shape of data."""
    filled = [cell for cell in row if cell]
    if filled and _OPENING.match(filled[0]):
        captioned = len(filled) == 2 and ":" in filled[0] and (width > 2 or not _has_number(row))
        return len(row) != width or len(filled) == 1 or captioned
    return not _has_number(row) and (len(filled) < 2 or len(row) != width)


def _has_number(row: Sequence[str]) -> bool:
    return any(map(_NUMBER.fullmatch, row))
