"""A formula's text as tokens, and errors that point at one of them."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NoReturn

from foldwise.columns.derived.expressions import FUNCTIONS
from foldwise.design.bases import BASES
from foldwise.errors import InputError
from foldwise.messages import joined, say, sentences
from foldwise.reading.names import find_columns

_TOKEN = re.compile(
    r"""(?P<quoted>`(?:[^`]|``)+`)|(?P<text>"[^"]*"|'[^']*')|(?P<number>\d++(?![\w.]))
    |(?P<decimal>(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?(?![\w.]))
    |(?P<name>\w[\w.]*)|(?P<sign>\*\*|[<>=!]=|[-~+*:/^().,=|&!<>])|(?P<other>\S)""",
    re.VERBOSE,
)
CURVES = {basis.function: kind for kind, basis in BASES.items() if basis.function}
WHOLE_TERMS = ("poly", *CURVES, "s", "C", "words")  # these cannot stand inside an expression
_KNOWN = [*FUNCTIONS, "I", *WHOLE_TERMS, "offset"]
_ALIASES = {"factor": "C", "as.factor": "C", "ln": "log", "minimum": "pmin", "maximum": "pmax"}
_DEEPEST = 20


@dataclass(frozen=True)
class Token:
    kind: str  # the name of a group in `_TOKEN`, or "end"; a "number" is whole
    text: str
    start: int


class TokenReader:
    """Steps through a formula about a table with these `columns`."""

    def __init__(self, text: str, columns: Sequence[str]) -> None:
        self.text, self.columns = text, columns
        self.tokens = [Token(str(m.lastgroup), m[0], m.start()) for m in _TOKEN.finditer(text)]
        self.tokens.append(Token("end", "", len(text)))
        self.position = self.depth = 0

    @property
    def next(self) -> Token:
        return self.tokens[self.position]

    def _take(self) -> Token:
        token = self.next
        self.position += token.kind != "end"
        return token

    def _accept(self, *signs: str) -> str:
        return self._take().text if self.next.kind == "sign" and self.next.text in signs else ""

    def _expect(self, sign: str, advice: str = "") -> None:
        if not self._accept(sign):
            self._fail(sentences(say("Expected {sign} here.", sign=sign), advice))
        self.depth += (sign == "(") - (sign == ")")
        if self.depth > _DEEPEST:
            self._fail(say("Brackets may nest at most {limit} deep.", limit=_DEEPEST))

    def _fail(self, message: str, token: Token | None = None) -> NoReturn:
        start = (token or self.next).start
        line = re.sub(r"\s", " ", self.text)
        before, after = line[max(0, start - 50) : start], line[start : start + 40]
        width = sum(1 + (unicodedata.east_asian_width(char) in "WF") for char in before)
        fault = say(
            "In the formula, at character {position}: {fault}", position=(start + 1), fault=message
        )
        raise InputError(joined([fault, f"  {before}{after}", f"  {' ' * width}^"], "\n"))

    def _function(self) -> str | None:
        """The name of the function that is called next, if one is."""
        if self.next.kind != "name" or self.tokens[self.position + 1].text != "(":
            return None
        name = self.next.text.removeprefix("np.")
        name = _ALIASES.get(name, name)
        if name not in _KNOWN:
            self._fail(
                say(
                    "'{text}' is not a known function. They are {known}.",
                    text=self.next.text,
                    known=", ".join(_KNOWN),
                )
            )
        return name

    def _keyword(self, *names: str) -> bool:
        """Step over `name =`, if one of these comes next."""
        is_next = self.next.text in names and self.tokens[self.position + 1].text == "="
        self.position += 2 * is_next
        return is_next

    def _whole(self, most: int) -> int:
        token = self._take()
        if token.kind != "number" or len(token.text) > 3 or not 1 <= int(token.text) <= most:
            self._fail(say("Expected a whole number from 1 to {most}.", most=most), token)
        return int(token.text)

    def _column(self) -> str:
        token = self._take()
        if token.kind not in ("name", "quoted", "decimal"):
            self._fail(say("Expected a column's name. Put an unusual one in `backticks`."), token)
        name = token.text[1:-1].replace("``", "`") if token.kind == "quoted" else token.text
        try:
            return find_columns([name], self.columns)[0]
        except InputError as error:
            self._fail(error.message, token)
