"""A table as LaTeX that fits the line and needs no package.

Widths are counted in digits, generously, and written as shares of the line. A table that is too
wide wraps its cells, then takes smaller type, and at last goes on in another panel below.
"""

import math
import re
import unicodedata
from collections.abc import Iterator, Sequence

import numpy as np

from foldwise.export.journal_text import Cells, Rows
from foldwise.numerics.arrays import Array

INDENT = r"\quad "
_ESCAPES = str.maketrans(
    {char: f"\\{char}" for char in "&%$#_{}"}
    # After a row's \\, a bracket or a star would be read as its argument.
    | {char: f"{{{char}}}" for char in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        "'": r"\textquotesingle{}",
        "χ": r"$\chi$",
        "θ": r"$\theta$",
        "²": r"\textsuperscript{2}",
        '"': r"\texttt{\char34}",
    }
)
# How many digits fit on a line of the article class, at the worst of 10, 11 and 12 points.
_NORMAL, _SMALL, _SMALLEST = ("", 65), (r"\footnotesize", 77), (r"\scriptsize", 84)
_GAP = 1.0  # between columns
_WORD, _NAME, _PHRASE = 11, 14, 24  # the longest word kept whole; the least for names; ample
_WIDTHS = {
    char: width
    for chars, width in {
        "${}^": 0.0,
        ".,:;il": 0.6,
        " ()[]fjrst": 0.8,
        "0123456789*/acegovxyz": 1.05,
        "bdhknpqu": 1.15,
        "-_ABCDEFGHIJKLNOPQRSTUVXYZmw": 1.7,
    }.items()
    for char in chars
}
_WIDEST = 2.1
_CHARACTER = re.compile(r"\$\\\w+\$|\\[a-z]+\{[^}]*\}|\\.|\{.\}|-\{\}|.")  # as `text` wrote it
_BREAKS = re.compile(r"(?<= )|(?<=\\_)|(?<=:)")
_FIGURE = re.compile(r"(?<!\\)\$[-<\dp]|\d\}?\$")
_ALIGNED = {"l": r"\raggedright", "c": r"\centering", "r": r"\raggedleft"}


def text(plain: str) -> str:
    return re.sub("-(?=-)", "-{}", plain.translate(_ESCAPES))


def figure(plain: str) -> str:
    digits = plain.rstrip("*")
    stars = plain.removeprefix(digits)
    powered = re.sub(r"e([-+]\d+)", lambda power: rf"{{\times}}10^{{{int(power[1])}}}", digits)
    return f"${powered.replace(',', '{,}')}$" + (stars and rf"\textsuperscript{{{stars}}}")


def tabular(cells: Cells) -> str:
    columns = list(zip(*(row for rows in cells.sections for row in rows), strict=True))
    names = cells.alignment.index(cells.alignment.lstrip("l")[0])  # every panel repeats these
    most = np.array([max(map(_width, column)) for column in columns])
    least = np.array([max(map(_least, column)) for column in columns])
    least[names - 1] = np.clip(most[names - 1], least[names - 1], _NAME + _width(INDENT))
    ample = np.maximum(least, np.minimum(most, _PHRASE))
    everything = np.arange(len(columns))
    sets = everything[names:].reshape(-1, cells.together)

    def ways() -> Iterator[tuple[tuple[str, int], Array, list[Array]]]:
        yield _NORMAL, ample, [everything]
        for count in range(1, len(sets) + 1):
            panels = [np.r_[:names, own.ravel()] for own in np.array_split(sets, count)]
            yield from ((size, least, panels) for size in (_SMALL, _SMALLEST))

    for (size, line), needs, panels in ways():  # noqa: B007  the first way that fits
        if all((needs[own] + _GAP).sum() - _GAP <= line for own in panels):
            break
    out = [rf"\par\begingroup{size}\setlength{{\tabcolsep}}{{{_share(_GAP / 2, line)}}}"]
    for own in panels:
        widths = _widths(line - _GAP * (len(own) - 1), least[own], ample[own], most[own])
        alignment = [cells.alignment[j] for j in own]
        out += [rf"\noindent\begin{{tabular}}{{@{{}}{''.join(alignment)}@{{}}}}", r"\hline"]
        for rows in filter(None, cells.sections):
            shown = [[row[j] for j in own] for row in rows]
            out += [*_rows(shown, alignment, widths, line, rows is cells.sections[0]), r"\hline"]
        out.append(r"\end{tabular}\par\smallskip")
    if notes := _breakable(" ".join(cells.notes), line):
        out.append(rf"\noindent\raggedright{size or _SMALL[0]} {notes}\par")
    return "\n".join([*out, r"\endgroup", ""])


def _widths(room: float, least: Array, *goals: Array) -> Array:
    """Every column grows towards each goal in turn, and then all share what is left."""
    widths = least
    for goal in goals:
        wanted = np.maximum(goal - widths, 0)
        widths = widths + wanted * min(1, (room - widths.sum()) / max(wanted.sum(), 1e-9))
    return np.asarray(widths + (room - widths.sum()) / len(widths))


def _rows(
    rows: Rows, alignment: Sequence[str], widths: Array, line: float, is_head: bool
) -> Iterator[str]:
    """The header's boxes set the columns' widths. Any other cell has one only if it must wrap."""

    def box(lines: Sequence[str], side: str, room: float, place: str = "t") -> str:
        if place == "t" and not lines[1:] and _width(lines[0]) <= room + 1e-9:
            return lines[0]
        if lines[0].startswith(INDENT):
            return INDENT + box([lines[0].removeprefix(INDENT)], side, room - _width(INDENT))
        content = r"\par".join(rf"\strut {_breakable(own, room)}\strut" for own in lines)
        return rf"\parbox[{place}]{{{_share(room, line)}}}{{{_ALIGNED[side]}{content}}}"

    groups: list[Rows] = []
    for row in rows:
        # Beside a name that wraps, an error shares its estimate's box, to stay right under it.
        if groups and not row[0] and _width(groups[-1][0][0]) > widths[0]:
            groups[-1].append(row)
        else:
            groups.append([row])
    for group in groups:
        place = "b" if is_head and group is groups[0] else "t"
        cells = (
            box([first, *filter(None, rest)], side, room, place)
            for (first, *rest), side, room in zip(
                zip(*group, strict=True), alignment, widths, strict=True
            )
        )
        yield " & ".join(cells) + r" \\"


def _share(width: float, line: float) -> str:
    return rf"{math.floor(1000 * width / line) / 1000:g}\linewidth"


def _width(latex: str) -> float:
    plain = re.sub(r"\\textsuperscript|\\(?=_)", "", latex.replace(INDENT, "W"))
    plain = unicodedata.normalize("NFC", re.sub(r"\\[a-z]+|\\.", "W", plain))
    return sum(_WIDTHS.get(unicodedata.normalize("NFD", char)[0], _WIDEST) for char in plain)


def _least(cell: str) -> float:
    """The width of its longest figure or word."""
    parts = (part.strip() for part in _BREAKS.split(cell))
    return max(_width(own) if _FIGURE.search(own) else min(_width(own), _WORD) for own in parts)


def _breakable(cell: str, room: float) -> str:
    """With a way to end the line inside each word that is too long for it."""

    def pieces(word: str) -> Iterator[str]:
        for part in filter(None, _BREAKS.split(word)):
            piece = ""
            for character in _CHARACTER.findall(part):
                if _width(piece + character) > room:
                    yield piece
                    piece = ""
                piece += character
            yield piece

    return " ".join(
        r"\allowbreak{}".join(pieces(word)) if _width(word) > room + 1e-9 else word
        for word in cell.split(" ")
    )
