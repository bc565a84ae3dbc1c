"""Wald's joint test of linear statements about coefficients, such as `arm[b] = arm[c]`."""

import itertools
import math
import re
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from foldwise.columns.inputs import NumberInput
from foldwise.errors import InputError
from foldwise.model.coefficients import baseline_terms
from foldwise.model.evaluator import covariance_root
from foldwise.model.interpreting.effects import refuse_left_out
from foldwise.model.interpreting.whole_terms import TermTest
from foldwise.model.schema import ModelData
from foldwise.notes import listed
from foldwise.numerics.arrays import Array
from foldwise.numerics.distributions import chi_square_tail, f_tail

_NUMBER = re.compile(r"(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?(?=\s*([-+*/=)]|$))")
_END = re.compile(r"\s*([-+*/=)]|$)")
_LONGEST_NESTING = 50

Key = frozenset[tuple[int, str, int]]  # a term's factors, without their centres


def wald_test(model: ModelData, statements: str | Sequence[str]) -> TermTest:
    """F where intervals use t, and otherwise χ². `df` counts the independent statements.

    With several classes `age[b]` is one class's coefficient, and a plain `age` means each in turn.
    """
    model = model.without_shrinkage()
    statements = [statements] if isinstance(statements, str) else list(statements)
    count, rows = len(model.terms), list[Array]()
    for margin in range(model.margins):
        places: dict[str, int | None] = dict.fromkeys(baseline_terms(model))
        for j, term in enumerate(model.terms):
            for own, label in enumerate(model.target.classes[1:] if model.margins > 1 else ()):
                places[f"{term.name}[{label}]"] = own * count + j
            places[term.name] = margin * count + j
        for statement in statements:
            rows += _Parser(model, str(statement), places).equations()
    if not model.inference.covariance_root:
        raise InputError.saying(
            "This model has no covariance to test with. State it with --formula, and no penalty."
        )
    table = np.array(rows).reshape(-1, count * model.margins + 1)
    used = np.flatnonzero(table[:, :-1].any(axis=0))
    if not len(used):
        raise InputError.saying("Give a statement about coefficients, such as 'a = b'.")
    root = _coefficient_root(model)[used]
    terms = [(model.terms[j % count], j // count) for j in used.tolist()]
    curves = {shape.axes[0].input for shape in model.shapes if not shape.axes[1:]}
    for (term, margin), error in zip(terms, np.linalg.norm(root, axis=1), strict=True):
        if [f.input in curves and f.kind == "power" for f in term.factors] == [True]:
            raise InputError.saying(
                "'{name}' is a curve, so it has no one slope to test. See its marginal effect, or "
                "fit again with it straight: by --straight '{name}', or without s() in a formula.",
                name=term.name,
            )
        saved = term.std_error[margin]
        is_baseline = term.coefficient[margin] == 0 and not error and not term.at_bound
        if not is_baseline and (saved is None or not math.isclose(saved, error, rel_tol=1e-3)):
            raise InputError.saying(
                "'{name}' has no standard error that can be used in a test.", name=term.name
            )
    gaps = table[:, used] @ [term.coefficient[m] or 0.0 for term, m in terms] + table[:, -1]
    noise = table[:, used] @ root
    sizes = np.linalg.norm(noise, axis=1)
    sizes[sizes == 0] = 1
    standardised, _, rank, _ = np.linalg.lstsq(noise / sizes[:, None], gaps / sizes, rcond=1e-7)
    chi_square = float(standardised @ standardised)
    if not rank or abs((noise @ standardised - gaps) / sizes).max() > 1e-5 * (1 + chi_square**0.5):
        raise InputError.saying(
            "These statements cannot be tested together: they contradict each other, or too few "
            "rows or clusters bear on them. Give fewer."
        )
    if (df := model.inference.degrees_of_freedom) is None:
        return TermTest(chi_square, int(rank), chi_square_tail(chi_square, int(rank)))
    return TermTest(chi_square / int(rank), int(rank), f_tail(chi_square / rank, int(rank), df))


def _coefficient_root(model: ModelData) -> Array:
    """(margins × terms, rank): the saved root is of the weights, and this of the coefficients."""
    keys = [frozenset((f.input, f.kind, f.index) for f in term.factors) for term in model.terms]
    saved, place = covariance_root(model), {key: j for j, key in enumerate(keys)}
    root = np.zeros((model.margins, len(keys), saved.shape[2]))
    for j in range(len(keys)):
        for key, multiple in _multiplied_out(model, j):
            if key in place:
                root[:, place[key]] += multiple * saved[:, j]
    # Where a label's first level has a term, the others are shown as differences from it.
    firsts = {(i, kind, 0) for key in keys for i, kind, _ in key if kind == "level"}
    for first in sorted(firsts):
        for key, term in zip(keys, model.terms, strict=True):
            if first in key and not any(term.coefficient):
                rest, own = key - {first}, root[:, place[key]].copy()
                for other, j in place.items():
                    if rest < other and [part[:2] for part in other - rest] == [first[:2]]:
                        root[:, j] -= own
                if rest in place:
                    root[:, place[rest]] += own
    return root.reshape(-1, saved.shape[2])


def _multiplied_out(model: ModelData, position: int) -> Iterator[tuple[Key, float]]:
    """A term's ((x − centre) / scale)ᵏ, in powers of x."""
    sums = []
    for f in model.terms[position].factors:
        own: list[tuple[tuple[int, str, int] | None, float]] = [((f.input, f.kind, f.index), 1.0)]
        if f.kind == "power" and isinstance(entry := model.inputs[f.input], NumberInput):
            k, origin = f.index, -f.centre / entry.scale
            own = [
                (
                    (f.input, f.kind, j) if j else None,
                    math.comb(k, j) * origin ** (k - j) / entry.scale**j,
                )
                for j in range(k + 1)
            ]
        sums.append(own)
    for choice in itertools.product(*sums):
        yield frozenset(part for part, _ in choice if part), math.prod(m for _, m in choice)


class _Parser:
    """A value is a multiple of each coefficient, and then a constant.

    A name may hold any sign, so at each point the longest known one is taken.
    """

    def __init__(self, model: ModelData, text: str, places: Mapping[str, int | None]) -> None:
        self._model, self._text, self._rest, self._places = model, text, text.strip(), places

    def equations(self) -> list[Array]:
        """Values that are said to be 0. So is a statement with no equals sign."""
        if self._text.count("(") > _LONGEST_NESTING:
            raise self._unreadable()
        sides = [self._sum()]
        while self._take("==") or self._take("="):
            sides.append(self._sum())
        if self._rest or not np.isfinite(sides).all():
            raise self._unreadable()
        return [left - right for left, right in itertools.pairwise(sides)] or sides

    def _take(self, sign: str) -> bool:
        if found := self._rest.startswith(sign):
            self._rest = self._rest[len(sign) :].lstrip()
        return found

    def _sum(self) -> Array:
        total = self._product()
        while self._rest.startswith(("+", "-")):
            total = total + self._product()
        return total

    @np.errstate(all="ignore")
    def _product(self) -> Array:
        value = self._value()
        while (divides := self._take("/")) or self._take("*"):
            other = self._value()
            if not divides and other[:-1].any():
                value, other = other, value
            if other[:-1].any():
                raise self._unreadable()
            value = value / other[-1] if divides else value * other[-1]
        return value

    def _value(self) -> Array:
        value, sign = np.zeros(len(self._model.terms) * self._model.margins + 1), 1
        while (minus := self._take("-")) or self._take("+"):
            sign = -sign if minus else sign
        rest = self._rest
        names = [n for n in self._places if rest.startswith(n) and _END.match(rest, len(n))]
        number = _NUMBER.match(rest)
        if names and len(name := max(names, key=len)) > (number.end() if number else 0):
            refuse_left_out(self._model, [name])
            self._take(name)
            if (place := self._places[name]) is not None:
                value[place] = 1
        elif number:
            self._take(number[0])
            value[-1] = float(number[0])
        elif self._take("("):
            value = self._sum()
            if not self._take(")"):
                raise self._unreadable()
        elif name := re.split(r"[-+*/=]", rest)[0].strip():
            refuse_left_out(self._model, [name, name.rstrip(") ")])
            raise InputError.saying(
                "The model has no coefficient '{name}'. It has {terms}.",
                name=name,
                terms=listed([term.name for term in self._model.terms], 12),
            )
        else:
            raise self._unreadable()
        return sign * value

    def _unreadable(self) -> InputError:
        return InputError.saying(
            "'{statement}' is not a linear statement. Add up multiples of coefficients, as in "
            "'2*a + b = 1'.",
            statement=self._text,
        )
