"""SQL that reads a cell as `predict` does."""

from sqlglot import exp

from foldwise.columns.inputs import NumberInput
from foldwise.export.spellings import DOTTED_CAPITAL, Spellings, cases, decomposed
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
from foldwise.model.schema import ModelData
from foldwise.numerics.ops import LARGEST
from foldwise.reading.cells.dates import MICROSECONDS_A_DAY
from foldwise.reading.cells.vocabulary import missing_values
from foldwise.reading.table import Notation

_UNREADABLE = 1.5 * LARGEST
# After training with a decimal comma, the point in the text 250.000 may set off thousands.
_GROUPED = "x LIKE '%.___' AND NOT x LIKE '0.%' AND NOT x LIKE '-0.%'"
_HAS_OFFSET = " OR ".join(f"SUBSTR(x, 11) LIKE '%{sign}%'" for sign in ("+", "-", "Z", "UTC"))
# The words that databases load into a BOOLEAN column, which then forgets them.
_YES_AND_NO = [("true", "false"), ("yes", "no"), ("y", "n"), ("t", "f"), ("on", "off"), ("1", "0")]


def read_number(cell: Node, entry: NumberInput, model: ModelData, dialect: Dialect) -> Node:
    """NULL for a missing cell. A NaN is one too, since its text is among the words."""
    word = call("LOWER", call("TRIM", fill(dialect.text, cell, dialect)))
    words = missing_values(model.missing_words)
    missing = is_among(call("COALESCE", word, string("")), words, dialect)
    branches: list[tuple[Node, Node]] = [(missing, exp.Null())]
    unreadable = double(_UNREADABLE, dialect)
    if entry.is_date:
        elapsed = as_double(fill(dialect.microseconds, cell, dialect))
        readable = dialect.is_moment
        value = divide(elapsed, double(MICROSECONDS_A_DAY, dialect), dialect)
    else:
        readable, value = dialect.is_numeral, fill(dialect.number, cell, dialect)
        if dialect.is_number:
            branches.insert(0, (fill(dialect.is_number, cell, dialect), as_double(cell)))
        if model.notations.get(entry.column, Notation()).decimal == ",":
            is_text = fill(dialect.is_text, cell, dialect)
            grouped = exp.And(this=is_text, expression=fill(_GROUPED, word, dialect))
            branches.append((grouped, unreadable))
    branches.append((fill(readable, cell, dialect), call("COALESCE", value, unreadable)))
    return case(branches, unreadable)


def has_offset(cell: Node, dialect: Dialect) -> Node:
    """Whether a time says how it stands to UTC."""
    written = fill(_HAS_OFFSET, call("UPPER", fill(dialect.text, cell, dialect)), dialect)
    if not dialect.is_instant:
        return written
    return exp.Or(this=written, expression=fill(dialect.is_instant, cell, dialect))


class LabelReader:
    """SQL from a label's cell to its tidy `text`, then its `key`, then its level's `position`."""

    def __init__(self, spellings: Spellings, dialect: Dialect) -> None:
        self.spellings, self.dialect = spellings, dialect
        self.positions, self.exact = self._forms(spellings.keys), self._forms(spellings.exact)
        self.positions = self._booleans() | self.positions

    def _booleans(self) -> dict[str, int]:
        """The level that the text of each of the database's booleans stands for."""
        keys, stored = self.spellings.keys, _YES_AND_NO[0 if self.dialect.has_booleans else -1]
        pairs = [pair for pair in _YES_AND_NO if keys.keys() >= set(pair)]
        pairs += [pair for pair in _YES_AND_NO[:2] if keys.keys() & set(pair)]
        if not pairs:
            return {}
        return {
            cell: keys[word] for cell, word in zip(stored, pairs[0], strict=True) if word in keys
        }

    def _forms(self, positions: dict[str, int]) -> dict[str, int]:
        if self.dialect.compose:
            return positions
        return {decomposed(key): position for key, position in positions.items()} | positions

    def text(self, cell: Node) -> Node:
        dialect = self.dialect
        text = fill(dialect.trim, fill(dialect.text, cell, dialect), dialect)
        if dialect.compose and not all(key.isascii() for key in self.positions | self.exact):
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
        key = case(
            [(string(label), _exact_key(position)) for label, position in self.exact.items()],
            key,
            of=text,
        )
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
        equal = [(string(known), integer(position)) for known, position in positions.items()]
        equal += [(_exact_key(i), integer(i)) for i in self.spellings.exact.values()]
        return case(equal, case(otherwise, integer(self.spellings.other)), of=key)


def _exact_key(position: int) -> Node:
    """The key of a level that is matched in its own case. No trimmed cell starts with a space."""
    return string(f" {position}")


def _any_case_glob(key: str) -> str | None:
    """A pattern for a key whose letters go beyond A to Z, or None for any other key."""
    places = [choices[0] if choices.isascii() else choices for choices in cases(key)]
    if all(len(choices) == 1 for choices in places):
        return None
    return "".join(f"[{c}]" if len(c) > 1 or c in "*?[" else c for c in places)
