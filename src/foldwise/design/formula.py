"""Formulas as R writes them, parsed into a closed list of operations. Nothing is evaluated."""

import itertools
import math
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence

from msgspec.structs import replace

from foldwise.columns.atoms import Atom, Formula
from foldwise.design.quantities import QuantityParser, as_atom
from foldwise.design.tokens import CURVES, WHOLE_TERMS, Token
from foldwise.errors import InputError
from foldwise.limits import MAX_COLUMNS, MAX_DEGREE
from foldwise.messages import say

_MOST_FACTORS, _MOST_SPLINE_COLUMNS = 6, 50
_ONLY_COLUMNS = say(
    "After |, list plain columns with +, as in y ~ x | firm + year. They are fixed effects: "
    "foldwise has no instruments."
)
_ONE_GROUP = say(
    "A random intercept takes one plain column, as in (1 | school). For classes within schools, "
    "give each class a name that no other school uses, and write (1 | school) + (1 | class)."
)
_NO_RANDOM_SLOPES = say(
    "Only random intercepts are fitted, each added as + (1 | group). For an effect of x that "
    "changes with the group, write s(x, C(group)) in its place."
)

Terms = list[tuple[Atom, ...]]


def parse_formula(text: str, columns: Sequence[str], reserved: Collection[str] = ()) -> Formula:
    """`.` stands for every column but the target's and the `reserved` ones."""
    return _Parser(unicodedata.normalize("NFC", text), columns, reserved).formula()


class _Parser(QuantityParser):
    def __init__(self, text: str, columns: Sequence[str], reserved: Collection[str]) -> None:
        super().__init__(text, columns)
        self.reserved, self.intercept = set(reserved), True
        self.offsets: list[Atom] = []
        self.random: dict[str, Token] = {}
        self.spelled_out: set[Atom] = set()  # unlike those that only `.` brings

    def formula(self) -> Formula:
        target = self._target()
        self.reserved.add(target.column)
        self.reserved.update(name for expression in self.derived for name in expression.sources)
        self._expect(
            "~", say("A formula looks like `price ~ area + type` or `I(price / area) ~ age`.")
        )
        terms = self._sum()
        absorbed = self._absorbed(terms) if self._accept("|") else ()
        if self.next.kind != "end":
            self._fail(say("Join terms with +, -, * or :. Put a name with spaces in `backticks`."))
        self._check_random(absorbed)
        shapes = tuple(
            tuple(replace(atom.plain, period=atom.period) for atom in term)
            for term in terms
            if term[0].is_smooth
        )
        terms = self._consistent([part for term in terms for part in _straight(term)])
        terms = self._without_spanned(terms)
        used = {atom.column for term in [*terms, (target, *self.offsets)] for atom in term}
        return Formula(
            target,
            tuple(sorted(terms, key=len)),
            self.intercept,
            shapes,
            tuple(dict.fromkeys(self.offsets)),
            absorbed,
            tuple(own for own in self.derived.values() if own.name in used),
            tuple(self.random),
        )

    def _without_spanned(self, terms: Terms) -> Terms:
        """In `. + ns(x, 4)` the spline holds the straight line, so `.` does not bring it again."""
        curved = {term[0].plain for term in terms if len(term) == 1 and term[0].df}
        if not curved or not self.intercept:
            return terms
        uses = Counter(atom for term in terms for atom in term)
        spanned = {(atom,) for atom in curved - self.spelled_out if uses[atom] == 1}
        return [term for term in terms if term not in spanned]

    def _absorbed(self, terms: Terms) -> tuple[str, ...]:
        """What follows `|`: plain columns, joined by +."""
        names: dict[str, Token] = {}
        while not names or self._accept("+"):
            first = self.next
            if first.kind == "sign" or self._function():
                self._fail(_ONLY_COLUMNS)
            names[self._column()] = first
        if self.next.kind != "end":
            self._fail(_ONLY_COLUMNS)
        self._refuse_instruments(terms, names)
        return tuple(names)

    def _refuse_instruments(self, terms: Terms, absorbed: dict[str, Token]) -> None:
        """R's ivreg repeats each control after the |, where its fixed effects would erase it.

        A column that is crossed with another, as in `C(t) * treated | id + t`, is no such control.
        """
        behind = {own.name: own.expression.sources for own in self.derived.values()}
        read = [{s for a in term for s in behind.get(a.column, [a.column])} for term in terms]
        crossed = {name for names in read if not names <= absorbed.keys() for name in names}
        for name, token in absorbed.items():
            if {name} in read and name not in crossed:
                self._fail(
                    say(
                        "'{name}' is on both sides of the |, as in a formula for instrumental "
                        "variables. foldwise has no instruments: the columns after | are fixed "
                        "effects. For two-stage least squares, use R's ivreg or Python's "
                        "linearmodels.",
                        name=name,
                    ),
                    token,
                )

    def _consistent(self, terms: Terms) -> Terms:
        """A column that is C(…) anywhere is that label everywhere, with the same baseline."""
        labels: dict[str, Atom] = {}
        for atom in (atom for term in terms for atom in term if atom.as_label):
            known = labels.get(atom.column, atom).baseline
            if known is None or atom.baseline == known:
                labels[atom.column] = atom
            elif atom.baseline is not None:
                raise InputError.saying(
                    "The formula gives '{column}' two baselines, '{known}' and '{baseline}'. "
                    "Keep one of them.",
                    column=atom.column,
                    known=known,
                    baseline=atom.baseline,
                )

        def same(atom: Atom) -> Atom:
            is_plain = atom.as_label or atom == Atom(atom.column)
            return labels.get(atom.column, atom) if is_plain else atom

        return _distinct([tuple(map(same, term)) for term in terms])

    def _sum(self) -> Terms:
        terms: Terms = []
        sign = self._accept("-") or "+"
        while sign:
            if self.next.text in ("0", "1") and self.next.kind == "number":
                self.intercept = (self._take().text == "1") == (sign == "+")
            elif sign == "+" and not self.depth and self._function() == "offset":
                self._offset()
            elif sign == "+" and not self.depth and self._ahead(3) == ["(", "1", "|"]:
                self._random_intercept()
            elif sign == "+":
                terms += self._product()
            else:
                terms = self._without(terms)
            sign = self._accept("+", "-")
        return _distinct(terms)

    def _without(self, terms: Terms) -> Terms:
        """What follows a minus. Whoever writes `. - s(a, b)` has the search in mind."""
        first, gone = self.next, set(map(frozenset, self._product()))
        if any(atom.is_smooth for term in gone.difference(map(frozenset, terms)) for atom in term):
            self._fail(
                say(
                    "There is no such s() to take away: a formula has only the curves and pairs "
                    "that it names, and . brings none. To let the search find the others, drop "
                    "the formula and give --no-pairs a:b or --straight a."
                ),
                first,
            )
        return [term for term in terms if frozenset(term) not in gone]

    def _offset(self) -> None:
        self._take()
        self._expect("(")
        self.offsets.append(self._atom())
        self._expect(")")

    def _ahead(self, count: int) -> list[str]:
        return [token.text for token in self.tokens[self.position : self.position + count]]

    def _random_intercept(self) -> None:
        self.position += 3
        first = self.next
        if self._function():
            self._fail(_ONE_GROUP)
        self.random[self._column()] = first
        if not self._accept(")"):
            self._fail(_ONE_GROUP)

    def _check_random(self, absorbed: Sequence[str]) -> None:
        for name, token in self.random.items():
            if absorbed:
                self._fail(
                    say(
                        "A formula may have random intercepts or fixed effects after |, but not "
                        "both. Write the fixed ones as terms, as in C({column}).",
                        column=absorbed[0],
                    ),
                    token,
                )
            if any(atom.column == name for atom in self.spelled_out):
                self._fail(
                    say(
                        "'{name}' has a random intercept, so it cannot also be in a term. "
                        "For a trend beside it, copy the column under another name.",
                        name=name,
                    ),
                    token,
                )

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
                    say("For a power write I(x^2) or poly(x, 2); (a + b)^2 makes interactions."),
                    sign,
                )
            for _ in range(self._whole(_MOST_FACTORS) - 1):
                terms = _distinct([*terms, *self._cross(terms, base)])
        return terms

    def _cross(self, left: Terms, right: Terms) -> Terms:
        self._refuse_smooth([*left, *right])
        if len(left) * len(right) > 2 * MAX_COLUMNS:
            self._fail(
                say("This makes more than {limit:,} interactions, the limit.", limit=MAX_COLUMNS)
            )
        crossed = [tuple(dict.fromkeys(a + b)) for a in left for b in right]
        for term in crossed:
            if len(term) > 1 and any(atom.as_words for atom in term):
                self._fail(say("words() cannot be multiplied. Add it with +."))
            if len({atom.name for atom in term}) < len(term):
                self._fail(
                    say(
                        "A term multiplies a column by its own power or spline. Use I(x^3) or poly."
                    )
                )
            if len(term) > _MOST_FACTORS:
                self._fail(say("A term may multiply at most {limit} columns.", limit=_MOST_FACTORS))
        return _distinct(crossed)

    def _refuse_smooth(self, factors: Terms) -> None:
        if any(atom.is_smooth for term in factors for atom in term):
            self._fail(
                say(
                    "s() cannot be multiplied. For a curve that changes with another column, "
                    "write s(x, z)."
                ),
                self.tokens[self.position - 1],
            )

    def _primary(self) -> Terms:
        if self.next.text == "(":
            self._expect("(")
            terms = self._sum()
            if self.next.text == "|":
                self._fail(_NO_RANDOM_SLOPES)
            self._expect(")")
            return terms
        if self._accept("."):
            return [(Atom(name),) for name in self.columns if name not in self.reserved]
        function = self._function()
        if function not in WHOLE_TERMS:
            self.spelled_out.add(atom := self._atom(bare=False, may_raise=True))
            return [(atom,)]
        self._take()
        self._expect("(")
        if function == "s":
            return [self._smooth()]
        if function == "C":
            atoms = [self._label()]
        elif function == "words":
            atoms = [Atom(self._column(), as_words=True)]
        else:
            atom = self._atom()
            self._expect(
                ",", say("Say how many columns, as in {function}(x, 3).", function=function)
            )
            atoms = self._powers(atom) if function == "poly" else [self._spline(atom, function)]
        self._expect(")")
        self.spelled_out.update(atoms)
        return [(atom,) for atom in atoms]

    def _powers(self, atom: Atom) -> list[Atom]:
        """What follows `poly(x,`."""
        self._keyword("degree")
        count = self._whole(MAX_DEGREE)
        if self._accept(","):
            if not self._keyword("raw") or self.next.text not in ("TRUE", "True", "T"):
                self._fail(say("poly gives plain powers, so its only setting is raw=TRUE."))
            self._take()
        return [replace(atom, power=power + 1) for power in range(count)]

    def _spline(self, atom: Atom, function: str) -> Atom:
        """What follows `ns(x,`: a number of columns, or the inner knots."""
        atom = replace(atom, basis=CURVES[function])
        if not self._keyword("knots"):
            self._keyword("df")
            return replace(atom, df=self._whole(_MOST_SPLINE_COLUMNS))
        first, knots = self.next, sorted(self._numbers())
        is_sound = len(set(filter(math.isfinite, knots))) == len(knots) < _MOST_SPLINE_COLUMNS
        if not is_sound:
            self._fail(
                say("Give up to {limit} different, finite knots.", limit=_MOST_SPLINE_COLUMNS - 1),
                first,
            )
        return replace(atom, df=len(knots) + 1, knots=tuple(knots))

    def _smooth(self) -> tuple[Atom, ...]:
        """What follows `s(`: one column or two, and the closing bracket."""
        atoms: list[Atom] = []
        while not atoms or self._accept(","):
            first = self.next
            if atoms and self._keyword("period"):
                atoms[-1] = self._cyclic(atoms[-1])
                continue
            is_keyword = first.kind == "name" and self.tokens[self.position + 1].text == "="
            if is_keyword and first.text == "by":
                self._fail(say("For a curve that changes with another column, write s(x, z)."))
            if is_keyword or (first.kind == "number" and self._is_alone()):
                self._fail(
                    say(
                        "s() takes only columns, and learns how smooth to be. For a spline of a "
                        "fixed size, write ns(x, 4)."
                    )
                )
            if len(atoms) == 2:
                self._fail(say("s() takes one column or two."))
            atom = self._primary()[0][0] if self._function() == "C" else self._bent_quantity()
            if atoms and atoms[0].column == atom.column:
                self._fail(say("A pair needs two different columns."), first)
            self.spelled_out.add(atom)
            atoms.append(replace(atom, is_smooth=True))
        self._expect(")")
        return tuple(atoms)

    def _cyclic(self, atom: Atom) -> Atom:
        """What follows `period=`, which is of the column before it."""
        first, period = self.next, self._number()
        if atom.as_label or not 0 < period < math.inf:
            self._fail(
                say("A period is above 0 and follows a number, as in s(hour, period=24)."), first
            )
        return replace(atom, period=period)

    def _is_alone(self) -> bool:
        """Whether the next token is a whole argument."""
        return self.tokens[self.position + 1].text in (",", ")")

    def _bent_quantity(self) -> Atom:
        first = self.next
        if self._function() not in WHOLE_TERMS:
            expression = self._quantity()
            atom = as_atom(expression) or Atom(self._derive(expression, first))
            if atom.power == 1:
                return atom
        self._fail(say("s() finds the curve itself. Give it a column, or its log or sqrt."), first)

    def _label(self) -> Atom:
        """C(x), C(x, ref="a") or C(x, Treatment("a"))."""
        first, expression, baseline = self.next, self._quantity(), None
        column = self._derive(expression, first) if expression.column is None else expression.column
        if self._accept(","):
            if wrapped := self.next.text == "Treatment":
                self._take()
                self._expect("(")
            self._keyword("ref", "reference", "baseline", "base")
            sign, token = self._accept("-"), self._take()
            if token.kind not in ("number", "decimal") + (() if sign else ("text", "name")):
                self._fail(say('Name the baseline level, as in C(type, ref="flat").'), token)
            baseline = token.text[1:-1] if token.kind == "text" else sign + token.text
            if wrapped:
                self._expect(")")
        return Atom(column, as_label=True, baseline=baseline)


def _straight(term: tuple[Atom, ...]) -> Terms:
    """s(x, z) brings the terms x and z. Any other term is itself."""
    if not term[0].is_smooth:
        return [term]
    return [(replace(atom, is_smooth=False, period=None),) for atom in term]


def _distinct(terms: Terms) -> Terms:
    """a:b and b:a are one term."""
    first: dict[frozenset[Atom], tuple[Atom, ...]] = {}
    for term in terms:
        first.setdefault(frozenset(term), term)
    return list(first.values())
