"""The ways in which a level can be written, for engines that cannot run `label_key`."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from functools import cache

from foldwise.columns.inputs import LabelInput
from foldwise.reading.cells.vocabulary import MISSING_LABELS, PADDING, WHOLE_NUMBER, missing_values
from foldwise.reading.levels import LevelLookup
from foldwise.reading.names import label_key

# What `predict` trims. SQL text cannot hold the null character.
SPACES = "".join(sorted({*PADDING, *filter(str.isspace, map(chr, range(0x80, 0x3001)))} - {"\0"}))
# A number as plain text, with no unit or separator.
NUMERAL = "^ *[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)? *$"
# The one capital whose lower case is two characters.
DOTTED_CAPITAL = "İ"
# Stands for the level of a cell that is neither true, false nor missing.
NOT_BOOLEAN = -1
_LAST_CASED_CHARACTER = 0x1E943


class Spellings:
    """A label column's keys, each with the position of its level."""

    def __init__(self, entry: LabelInput, declared: Sequence[str]) -> None:
        lookup = LevelLookup(entry.levels)
        self.keys, self.missing, self.other = lookup.positions, lookup.missing, lookup.unseen
        self.keys |= {label_key(text): lookup.position(text) for text in entry.width_variants}
        # Unlike the keys, these are matched in their own case.
        self.exact = lookup.exact
        self.missing_words = sorted(MISSING_LABELS.union(declared).difference(entry.levels))
        if entry.is_boolean:
            self.keys = dict.fromkeys(missing_values(declared), self.missing)
            for word, digit in [("false", "0"), ("true", "1")]:
                position = lookup.positions.get(word, lookup.unseen)
                self.keys |= dict.fromkeys([word, digit], position)
            self.missing_words, self.other = [], NOT_BOOLEAN

    @property
    def has_codes(self) -> bool:
        return any(map(is_code, self.keys))


def is_code(key: str) -> bool:
    return bool(re.fullmatch(WHOLE_NUMBER, key))


def decomposed(text: str) -> str:
    return unicodedata.normalize("NFD", text)


@cache
def _capitals() -> dict[str, str]:
    capitals: dict[str, str] = defaultdict(str)
    for char in map(chr, range(_LAST_CASED_CHARACTER)):
        if char.lower() != char and unicodedata.is_normalized("NFC", char):
            capitals[char.lower()] += char
    return dict(capitals)


def cases(key: str) -> list[str]:
    """For each character of a key: itself, and then the capitals that can stand in its place."""

    def capitals(place: int, char: str) -> str:
        if char.isascii():
            return char.upper() * char.isalpha()
        if char in "σς":
            # The lower case of a sigma depends on whether it ends a word.
            return "Σ" * (f"{key[:place]}Σ{key[place + 1 :]}".lower() == key)
        return _capitals().get(char, "")

    return [char + capitals(place, char) for place, char in enumerate(key)]
