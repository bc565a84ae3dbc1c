"""How wide text is, and where it may break. Widths are in ems, and err on the wide side."""

import re
import unicodedata
from itertools import accumulate

# A longer word may break at its joints: after "_" or "/", and before a bracket.
LONG_IN_CELL, LONG_IN_PROSE = 9, 18
LONGEST_UNBROKEN = 16  # a longer stretch with no joint, such as a hash, may break anywhere
_JOINT = re.compile(r"(?<=[_/])(?=[^_/])|(?<=.)(?=[\[(])")


def text_width(text: str) -> float:
    return sum(map(_letter_width, text))


def _letter_width(letter: str) -> float:
    if unicodedata.east_asian_width(letter) in "WF" or letter in "mwMW%@…→↓":
        return 1.0
    if letter in " ,.:;'()[]fijlrt-":
        return 0.33
    return 0.0 if unicodedata.combining(letter) else 0.72 if letter.isupper() else 0.59


def pieces(text: str, long: float) -> list[str]:
    """The text, cut wherever a long word may break."""
    cut = [""]
    for word in re.split(r"(\s+)", text):
        first, *others = _JOINT.split(word) if text_width(word) > long else [word]
        cut[-1] += first
        cut += others
    return cut


def wrapped_width(text: str) -> float:
    """The least width of a cell's text, when it takes as many lines as it can."""
    return max(map(text_width, " ".join(pieces(text, LONG_IN_CELL)).split(" ")))


def shortened(text: str, most: float) -> str:
    """Without its middle, if it is wider than this. Long names often differ only at one end."""
    if text_width(text) <= most:
        return text

    def fitting(letters: str, room: float) -> int:
        return sum(width <= room for width in accumulate(map(_letter_width, letters)))

    head, tail = fitting(text, 0.6 * (most - 1)), fitting(text[::-1], 0.4 * (most - 1))
    return text[:head] + "…" + text[len(text) - tail :]
