"""SQL that reads a cell as `predict` does."""

from collections.abc import Sequence

from sqlglot import exp

from foldwise.export.arithmetic import LARGEST
from foldwise.export.spellings import DOTTED_CAPITAL, Spellings, cases, decomposed, missing_values
from foldwise.export.sql_dialects import Dialect
from foldwise.export.sql_syntax import (
    Node,
    as_double,
    call,
    case,
    divide,
    double,
    fill,
    integer,
    is_among,
    string,
)
from foldwise.tables.reading.dates import MICROSECONDS_A_DAY

_UNREADABLE = 1.5 * LARGEST


def read_number(cell: Node, is_date: bool, declared: Sequence[str], dialect: Dialect) -> Node:
    """NULL for a missing cell. A NaN is one too, since its text is among the words."""
    word = call("LOWER", call("TRIM", fill(dialect.text, cell, dialect)))
    missing = is_among(call("COALESCE", word, string("")), missing_values(declared), dialect)
    branches: list[tuple[Node, Node]] = [(missing, exp.Null())]
    if is_date:
        elapsed = as_double(fill(dialect.microseconds, cell, dialect))
        readable, value = (
            dialect.is_moment,
            divide(elapsed, double(MICROSECONDS_A_DAY, dialect), dialect),
        )
    else:
        readable, value = dialect.is_numeral, fill(dialect.number, cell, dialect)
        if dialect.is_number:
            branches.insert(0, (fill(dialect.is_number, cell, dialect), as_double(cell)))
    unreadable = double(_UNREADABLE, dialect)
    branches.append((fill(readable, cell, dialect), call("COALESCE", value, unreadable.copy())))
    return case(branches, unreadable)


class LabelReader:
    """Three steps, each of which takes the result of the one before."""

    def __init__(self, spellings: Spellings, dialect: Dialect) -> None:
        self.spellings, self.dialect = spellings, dialect
        self.positions = dict(spellings.keys)
        if not dialect.compose:
            for key, position in spellings.keys.items():
                self.positions.setdefault(decomposed(key), position)

    def text(self, cell: Node) -> Node:
        dialect = self.dialect
        text = fill(dialect.trim, fill(dialect.text, cell, dialect), dialect)
        if dialect.compose and not all(key.isascii() for key in self.positions):
            return fill(dialect.compose, text, dialect)
        return text

    def key(self, text: Node) -> Node:
        """NULL for a missing cell."""
        spellings, dialect, key = self.spellings, self.dialect, text
        if spellings.has_codes:
            key = fill(dialect.without_zero_decimals, key, dialect)
        if any(DOTTED_CAPITAL.lower() in known for known in self.positions):
            key = call("REPLACE", key, string(DOTTED_CAPITAL), string(DOTTED_CAPITAL.lower()))
        key = self._translate(key) if dialect.lower_case == "translate" else call("LOWER", key)
        if not spellings.missing_words:
            return key
        return case([(is_among(text, spellings.missing_words, dialect), exp.Null())], key)

    def _translate(self, text: Node) -> Node:
        letters = {
            capital: capital.lower()
            for key in self.positions
            for choices in cases(key)
            for capital in choices[1:]
        }
        if not letters:
            return text
        capitals = sorted(letters)
        small = "".join(letters[capital] for capital in capitals)
        return call("TRANSLATE", text, string("".join(capitals)), string(small))

    def position(self, key: Node) -> Node:
        positions = dict(self.positions)
        # Put in lower case alone, a capital sigma never takes its final form.
        for known, position in self.positions.items():
            positions.setdefault(known.replace("ς", "σ"), position)
        otherwise: list[tuple[Node, Node]] = [
            (exp.Is(this=key, expression=exp.Null()), integer(self.spellings.missing))
        ]
        if self.dialect.lower_case == "ascii":
            otherwise += [
                (exp.Glob(this=key, expression=string(pattern)), integer(position))
                for known, position in self.positions.items()
                if (pattern := _any_case_glob(known))
            ]
        exact = [(string(known), integer(position)) for known, position in positions.items()]
        return case(exact, case(otherwise, integer(self.spellings.other)), of=key)


def _any_case_glob(key: str) -> str | None:
    """A pattern for a key whose letters go beyond A to Z, or None for any other key."""
    places = [choices[0] if choices.isascii() else choices for choices in cases(key)]
    if all(len(choices) == 1 for choices in places):
        return None
    return "".join(f"[{c}]" if len(c) > 1 or c in "*?[" else c for c in places)
