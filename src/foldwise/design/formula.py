"""Formulas as R writes them, parsed into a closed list of operations. Nothing is evaluated."""

import itertools
import re
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NoReturn, cast

from msgspec.structs import replace

from foldwise.columns.atoms import Atom, Formula
from foldwise.columns.transforms import TRANSFORMS, TransformName
from foldwise.design.bases import BASES
from foldwise.errors import InputError
from foldwise.limits import MAX_COLUMNS, MAX_DEGREE
from foldwise.reading.names import find_columns

_TOKEN = re.compile(
    r"""\s*(?:(?P<quoted>`(?:[^`]|``)+`)|(?P<text>"[^"]*"|'[^']*')|(?P<number>\d+(?![\w.]))
    |(?P<name>\w[\w.]*)|(?P<sign>\*\*|[-~+*:/^().,=|])|(?P<other>\S))""",
    re.VERBOSE,
)
_CURVES = {basis.function: kind for kind, basis in BASES.items() if basis.function}
_WHOLE_TERMS = ("poly", *_CURVES, "s", "C")  # no transform can be taken of these
_FUNCTIONS = [*TRANSFORMS, "I", *_WHOLE_TERMS, "offset"]
_ALIASES = {"factor": "C", "as.factor": "C", "ln": "log"}
_DEEPEST, _MOST_FACTORS, _MOST_SPLINE_COLUMNS = 20, 6, 50

Terms = list[tuple[Atom, ...]]


@dataclass(frozen=True)
class _Token:
    kind: str
    text: str
    start: int


def parse_formula(text: str, columns: Sequence[str], reserved: Collection[str] = ()) -> Formula:
    """`.` stands for every column but the target and the `reserved` ones."""
    return _Parser(unicodedata.normalize("NFC", text), columns, reserved).formula()


class _Parser:
    def __init__(self, text: str, columns: Sequence[str], reserved: Collection[str]) -> None:
        self.text, self.columns, self.reserved = text, columns, set(reserved)
        found = [(str(match.lastgroup), match) for match in _TOKEN.finditer(text)]
        self.tokens = [_Token(kind, match[kind], match.start(kind)) for kind, match in found]
        self.tokens.append(_Token("end", "", len(text)))
        self.position, self.depth, self.intercept = 0, 0, True
        self.offsets: list[Atom] = []

    def formula(self) -> Formula:
        first = self.next
        target = self._quantity()
        if len(target.transforms) > 1 or target.power > 1:
            self._fail("The target can be a column, or one log or sqrt of a column.", first)
        self.reserved.add(target.column)
        self._expect("~", "A formula looks like `price ~ area + type`.")
        terms = self._sum()
        absorbed = self._absorbed() if self._accept("|") else ()
        if self.next.kind != "end":
            self._fail("Join terms with +, -, * or :. Put a name with spaces in `backticks`.")
        shapes = tuple(tuple(atom.plain for atom in term) for term in terms if term[0].is_smooth)
        terms = self._consistent([part for term in terms for part in _straight(term)])
        return Formula(
            target,
            tuple(sorted(terms, key=len)),
            self.intercept,
            shapes,
            tuple(dict.fromkeys(self.offsets)),
            absorbed,
        )

    def _absorbed(self) -> tuple[str, ...]:
        """What follows `|`: plain columns, joined by +."""
        names = [self._column()]
        while self._accept("+"):
            names.append(self._column())
        if self.next.kind != "end":
            self._fail("After |, list plain columns with +, as in y ~ x | firm + year.")
        return tuple(dict.fromkeys(names))

    def _consistent(self, terms: Terms) -> Terms:
        """A column that is C(…) anywhere is that label everywhere."""
        labels = {atom.column: atom for term in terms for atom in term if atom.as_label}
        return _distinct(
            [
                tuple(labels.get(a.column, a) if a == Atom(a.column) else a for a in term)
                for term in terms
            ]
        )

    @property
    def next(self) -> _Token:
        return self.tokens[self.position]

    def _take(self) -> _Token:
        token = self.next
        self.position += token.kind != "end"
        return token

    def _accept(self, *signs: str) -> str:
        return self._take().text if self.next.kind == "sign" and self.next.text in signs else ""

    def _expect(self, sign: str, advice: str = "") -> None:
        if not self._accept(sign):
            self._fail(f"Expected {sign} here. {advice}".strip())
        self.depth += (sign == "(") - (sign == ")")
        if self.depth > _DEEPEST:
            self._fail(f"Brackets may nest at most {_DEEPEST} deep.")

    def _fail(self, message: str, token: _Token | None = None) -> NoReturn:
        start = (token or self.next).start
        line = re.sub(r"\s", " ", self.text)
        before, after = line[max(0, start - 50) : start], line[start : start + 40]
        width = sum(1 + (unicodedata.east_asian_width(char) in "WF") for char in before)
        raise InputError(
            f"In the formula, at character {start + 1}: {message}\n"
            f"  {before}{after}\n  {' ' * width}^"
        )

    def _sum(self) -> Terms:
        terms: Terms = []
        sign = self._accept("-") or "+"
        while sign:
            if self.next.text in ("0", "1") and self.next.kind == "number":
                self.intercept = (self._take().text == "1") == (sign == "+")
            elif sign == "+" and not self.depth and self._function() == "offset":
                self._offset()
            elif sign == "+":
                terms += self._product()
            else:
                gone = set(map(frozenset, self._product()))
                terms = [term for term in terms if frozenset(term) not in gone]
            sign = self._accept("+", "-")
        return _distinct(terms)

    def _offset(self) -> None:
        self._take()
        self._expect("(")
        first = self.next
        self.offsets.append(self._quantity())
        if self.offsets[-1].power > 1:
            self._fail("offset takes a column, or its log or sqrt.", first)
        self._expect(")")

    def _product(self) -> Terms:
        terms = self._interaction()
        while sign := self._accept("*", "/"):
            others = self._interaction()
            if sign == "*":
                terms = _distinct([*terms, *others, *self._cross(terms, others)])
            else:
                every = tuple(dict.fromkeys(itertools.chain(*terms)))
                terms = _distinct([*terms, *self._cross([every], others)])
        return terms

    def _interaction(self) -> Terms:
        terms = self._power()
        while self._accept(":"):
            terms = self._cross(terms, self._power())
        return terms

    def _power(self) -> Terms:
        terms = base = self._primary()
        sign = self.next
        if self._accept("^", "**"):
            self._refuse_smooth(base)
            if len(base) == 1:
                self._fail(
                    "For a power write I(x^2) or poly(x, 2); (a + b)^2 makes interactions.", sign
                )
            for _ in range(self._whole(_MOST_FACTORS) - 1):
                terms = _distinct([*terms, *self._cross(terms, base)])
        return terms

    def _cross(self, left: Terms, right: Terms) -> Terms:
        self._refuse_smooth([*left, *right])
        if len(left) * len(right) > 2 * MAX_COLUMNS:
            self._fail(f"This makes more than {MAX_COLUMNS:,} interactions, the limit.")
        crossed = [tuple(dict.fromkeys(a + b)) for a in left for b in right]
        for term in crossed:
            if len({atom.name for atom in term}) < len(term):
                self._fail(
                    "A term multiplies a column by its own power or spline. Use I(x^3) or poly."
                )
            if len(term) > _MOST_FACTORS:
                self._fail(f"A term may multiply at most {_MOST_FACTORS} columns.")
        return _distinct(crossed)

    def _refuse_smooth(self, factors: Terms) -> None:
        if any(atom.is_smooth for term in factors for atom in term):
            self._fail(
                "s() cannot be multiplied. For a curve that changes with another column, "
                "write s(x, z).",
                self.tokens[self.position - 1],
            )

    def _primary(self) -> Terms:
        if self.next.text == "(":
            self._expect("(")
            terms = self._sum()
            self._expect(")")
            return terms
        if self._accept("."):
            return [(Atom(name),) for name in self.columns if name not in self.reserved]
        function = self._function()
        if function not in _WHOLE_TERMS:
            return [(self._quantity(),)]
        self._take()
        self._expect("(")
        if function == "s":
            return [self._smooth()]
        first = self.next
        atoms = [self._label()] if function == "C" else [self._quantity()]
        if function != "C":
            if atoms[0].power > 1:
                self._fail(f"{function} takes a column, or its log or sqrt.", first)
            self._expect(",", f"Say how many columns, as in {function}(x, 3).")
            self._keyword("degree" if function == "poly" else "df")
            count = self._whole(MAX_DEGREE if function == "poly" else _MOST_SPLINE_COLUMNS)
            if function == "poly":
                atoms = [replace(atoms[0], power=power + 1) for power in range(count)]
            else:
                atoms = [replace(atoms[0], basis=_CURVES[function], df=count)]
        self._expect(")")
        return [(atom,) for atom in atoms]

    def _smooth(self) -> tuple[Atom, ...]:
        """What follows `s(`: one column or two, and the closing bracket."""
        atoms: list[Atom] = []
        while not atoms or self._accept(","):
            first = self.next
            is_keyword = first.kind == "name" and self.tokens[self.position + 1].text == "="
            if is_keyword and first.text == "by":
                self._fail("For a curve that changes with another column, write s(x, z).")
            if is_keyword or first.kind == "number":
                self._fail(
                    "s() takes only columns, and learns how smooth to be. "
                    "For a spline of a fixed size, write ns(x, 4)."
                )
            if len(atoms) == 2:
                self._fail("s() takes one column or two.")
            function = self._function()
            if function == "C":
                atom = self._primary()[0][0]
            elif function in _WHOLE_TERMS or (atom := self._quantity()).power > 1:
                self._fail(
                    "s() finds the curve itself. Give it a column, or its log or sqrt.", first
                )
            if atoms and atoms[0].column == atom.column:
                self._fail("A pair needs two different columns.", first)
            atoms.append(replace(atom, is_smooth=True))
        self._expect(")")
        return tuple(atoms)

    def _function(self) -> str | None:
        """The name of the function that is called next, if one is."""
        if self.next.kind != "name" or self.tokens[self.position + 1].text != "(":
            return None
        name = self.next.text.removeprefix("np.")
        name = _ALIASES.get(name, name)
        if name not in _FUNCTIONS:
            self._fail(
                f"'{self.next.text}' is not a known function. They are {', '.join(_FUNCTIONS)}."
            )
        return name

    def _quantity(self) -> Atom:
        """A column, its log or square root, or I(a power of those)."""
        function, first = self._function(), self.next
        if function is None:
            return Atom(self._column())
        if function == "offset":
            self._fail("An offset stands alone, after a plus sign: y ~ x + offset(z).")
        if function in _WHOLE_TERMS:
            self._fail(f"{function} cannot be used here.")
        self._take()
        self._expect("(")
        atom = self._quantity()
        if atom.power > 1:
            self._fail("Take the power last, as in I(log(x)^2).", first)
        if function != "I":
            atom = replace(atom, transforms=(*atom.transforms, cast("TransformName", function)))
        elif self._accept("^", "**"):
            atom = replace(atom, power=self._whole(MAX_DEGREE))
        self._expect(
            ")", "A formula does no arithmetic: use log1p(x), I(x^2) or a:b, or add a column."
        )
        return atom

    def _label(self) -> Atom:
        """C(x), C(x, ref="a") or C(x, Treatment("a"))."""
        column, baseline = self._column(), None
        if self._accept(","):
            if wrapped := self.next.text == "Treatment":
                self._take()
                self._expect("(")
            self._keyword("ref", "reference", "baseline", "base")
            token = self._take()
            if token.kind not in ("text", "number", "name"):
                self._fail('Name the baseline level, as in C(type, ref="flat").', token)
            baseline = token.text[1:-1] if token.kind == "text" else token.text
            if wrapped:
                self._expect(")")
        return Atom(column, as_label=True, baseline=baseline)

    def _keyword(self, *names: str) -> None:
        if self.next.text in names and self.tokens[self.position + 1].text == "=":
            self.position += 2

    def _whole(self, most: int) -> int:
        token = self._take()
        if token.kind != "number" or len(token.text) > 3 or not 1 <= int(token.text) <= most:
            self._fail(f"Expected a whole number from 1 to {most}.", token)
        return int(token.text)

    def _column(self) -> str:
        token = self._take()
        if token.kind not in ("name", "quoted"):
            self._fail("Expected a column's name. Put an unusual one in `backticks`.", token)
        name = token.text[1:-1].replace("``", "`") if token.kind == "quoted" else token.text
        try:
            return find_columns([name], self.columns)[0]
        except InputError as error:
            self._fail(str(error), token)


def _straight(term: tuple[Atom, ...]) -> Terms:
    """s(x, z) brings the terms x and z. Any other term is itself."""
    return [(replace(atom, is_smooth=False),) for atom in term] if term[0].is_smooth else [term]


def _distinct(terms: Terms) -> Terms:
    """a:b and b:a are one term."""
    first: dict[frozenset[Atom], tuple[Atom, ...]] = {}
    for term in terms:
        first.setdefault(frozenset(term), term)
    return list(first.values())
