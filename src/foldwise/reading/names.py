"""When two spellings are the same name or label."""

import difflib
import unicodedata
from collections.abc import Iterable, Sequence

import polars as pl

from foldwise.errors import InputError
from foldwise.messages import say, sentences
from foldwise.notes import listed

# Korean and Japanese keyboards have a second, full-width set of ASCII's characters.
_NARROW = {0x3000: " "} | {code + 0xFEE0: chr(code) for code in range(0x21, 0x7F)}
_ANY_WIDE = f"[{''.join(map(chr, _NARROW))}]"


def unnamed(cells: pl.Series) -> pl.Series:
    """Polars takes a name such as `^a$` for a pattern, and most methods of the series then fail."""
    return cells.alias("")


def narrowed(text: str) -> str:
    """`Ａ１` becomes `A1`."""
    return text if text.isascii() else text.translate(_NARROW)


def all_narrowed(labels: pl.Series) -> pl.Series:
    """`narrowed` of every value."""
    if not labels.str.contains(_ANY_WIDE).any():
        return labels
    return labels.str.replace_many(list(map(chr, _NARROW)), list(_NARROW.values()))


def label_key(text: str) -> str:
    """Labels match whatever their case, outer spaces or Unicode composition."""
    return unicodedata.normalize("NFC", text).strip().lower()


def label_keys(labels: pl.Series) -> pl.Series:
    """`label_key` of every value."""
    text = unnamed(labels).cast(pl.String)
    return text.str.normalize("NFC").str.strip_chars().str.to_lowercase()


def lookalikes(levels: Sequence[str | None]) -> list[str]:
    """Levels that differ from another only in the width of their letters or a last full stop."""
    labels = pl.Series(levels, dtype=pl.String).drop_nulls()
    keys = labels.str.normalize("NFKC").str.strip_suffix(".")
    if label_keys(labels).is_unique().all():  # else their case is known to matter
        keys = label_keys(keys)
    return labels.filter(keys.is_duplicated()).to_list()


def find_columns(wanted: Iterable[str], columns: Sequence[str]) -> list[str]:
    """The table's own spelling of each wanted name. A single string lists them with commas."""
    if isinstance(wanted, str):
        wanted = [wanted] if wanted in columns else filter(str.strip, wanted.split(","))
    exact = set(columns)
    by_key: dict[str, list[str]] = {}

    def find(name: str) -> str:
        if name in exact:
            return name
        for column in () if by_key else columns:
            by_key.setdefault(label_key(column), []).append(column)
        matches = by_key.get(label_key(name), [])
        if len(matches) == 1:
            return matches[0]
        if matches:
            raise InputError.saying(
                "'{name}' could mean {matches}. Spell it as the table does.",
                name=name,
                matches=listed(matches),
            )
        near = difflib.get_close_matches(label_key(name), by_key, n=1)
        hint = (
            say("Did you mean '{name}'?", name=by_key[near[0]][0])
            if near
            else say("It has {columns}.", columns=listed(columns, 12))
        )
        raise InputError(sentences(say("The table has no column '{name}'.", name=name), hint))

    return [find(str(name)) for name in wanted]
