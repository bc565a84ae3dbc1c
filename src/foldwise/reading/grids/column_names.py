"""Column names: tidy, composed and unique."""

import re
import unicodedata
from collections.abc import Iterable

from foldwise.errors import InputError
from foldwise.limits import MAX_COLUMNS
from foldwise.messages import say
from foldwise.notes import Note, listed
from foldwise.reading.cells.vocabulary import PADDING

SAVED_INDEX = re.compile(r"|Unnamed: 0(\.\d+)?|__index_level_\d+__")


def check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError.saying(
            "The table has {columns:,} columns, and the limit is {limit:,}. Save only those "
            "that the model needs.",
            columns=columns,
            limit=MAX_COLUMNS,
        )


def tidy_name(name: str) -> str:
    if name.isascii() and name.isprintable():
        return name.strip()
    return re.sub(r"\s*[\r\n]\s*", " ", unicodedata.normalize("NFC", name).strip(PADDING))


def name_columns(headers: Iterable[tuple[int, str]]) -> tuple[dict[str, int], list[Note]]:
    """The position of each column by its final name."""
    tidy = {position: tidy_name(header) for position, header in headers}
    check_width(len(tidy))
    taken = set(tidy.values())
    positions: dict[str, int] = {}
    copies: dict[str, int] = {}
    renamed = []
    for position, header in tidy.items():
        name = header
        if not header or header in positions:
            name = stem = header or f"column_{position + 1}"
            while name in taken:
                copies[stem] = copies.get(stem, 1) + 1
                name = f"{stem}_{copies[stem]}"
            taken.add(name)
            renamed.append(name)
        positions[name] = position
    message = say(
        "Columns with a repeated name or none are called {renamed}.", renamed=listed(renamed)
    )
    return positions, [Note("renamed", message, tuple(renamed))] if renamed else []


def index_note() -> Note:
    return Note("skipped", say("Skipped an unnamed column of row numbers (a saved index)."))
