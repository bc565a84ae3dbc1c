"""From a row's cells to its prediction, in operations that SQL and ONNX both have."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Generic, Literal, Protocol, TypeVar

import numpy as np

from foldwise.columns.atoms import Transform
from foldwise.columns.inputs import Factor, Input, NumberInput
from foldwise.model.evaluator import TermGroup, term_groups, weight_matrix
from foldwise.model.prediction import LOG_OF_BASE
from foldwise.model.schema import ModelData
from foldwise.numerics.arrays import Array
from foldwise.numerics.splines import NaturalSpline
from foldwise.reading.cells.converting import numeric_codes

V = TypeVar("V")
Operator = Literal["+", "-", "*", "/", "<", "<=", ">", ">="]
Function = Literal["abs", "exp", "ln", "sqrt", "power", "greatest", "least"]

# A cell that is read as more than this was infinite, or was no number at all.
LARGEST = 1e308
# Past these, databases raise an error where NumPy gives 0 or infinity.
_LEAST_EXPONENT, _GREATEST_EXPONENT = -700.0, 709.78


class Backend(Protocol[V]):
    """Builds values of type V, each of which stands for one cell of every row."""

    def read(self, model: ModelData) -> list[V]:
        """For each input: its number before any transform, or the position of its level."""

    def step(self, name: str, values: Sequence[V]) -> list[V]:
        """Compute the values once. No earlier value may be used afterwards."""

    def nothing(self) -> V:
        """NULL or NaN. Arithmetic passes it on, and no comparison with it holds."""

    def is_nothing(self, value: V) -> V: ...

    def operate(self, left: V | float, operator: Operator, right: V | float) -> V: ...

    def call(self, function: Function, *arguments: V | float) -> V: ...

    def where(self, condition: V, then: V | float, otherwise: V | float) -> V: ...

    def total(self, values: Sequence[V | float]) -> V: ...

    def look_up(self, table: Array, positions: Sequence[V]) -> V:
        """`table[positions]`, with a position for each axis."""

    def first_label(self, conditions: Sequence[V], labels: Sequence[str]) -> V:
        """The label of the first condition that holds."""


class Arithmetic(Generic[V]):
    """A row that `predict` would refuse gets nothing in every output."""

    def __init__(self, model: ModelData, backend: Backend[V]) -> None:
        self.model, self.backend = model, backend
        self.operate, self.call, self.where = backend.operate, backend.call, backend.where

    def outputs(self) -> list[V]:
        """In the order of `output_names`."""
        flaws, *values = self._inputs()
        sound = self.operate(flaws, "<", 1)
        margins: list[V | float] = [0.0] if self.model.target.classes else []
        margins += self._margins(values)
        guarded = [self.where(sound, margin, self.backend.nothing()) for margin in margins]
        z = self.backend.step("margin", guarded)
        return self._classify(z) if self.model.target.classes else [self._back_transform(z[0])]

    def _inputs(self) -> list[V]:
        """The number of flawed cells, and then each input after its transforms."""
        inputs, values = self.model.inputs, self.backend.read(self.model)
        for code in filter(math.isfinite, numeric_codes(self.model.missing_words)):
            values = self.backend.step(
                "known", list(map(partial(self._unless, code), inputs, values))
            )
        chains = [entry.transforms if isinstance(entry, NumberInput) else () for entry in inputs]
        flaws = []
        for entry, x in zip(inputs, values, strict=True):
            if isinstance(entry, NumberInput):
                flaws.append(self._indicator(self.operate(self.call("abs", x), ">", LARGEST)))
            elif entry.is_boolean:
                flaws.append(self._indicator(self.operate(x, "<", 0)))
        for depth in range(max([1, *map(len, chains)])):
            for position, chain in enumerate(chains):
                if depth < len(chain):
                    values[position], undefined = self._transform(chain[depth], values[position])
                    flaws.append(self._indicator(undefined))
            count, *values = self.backend.step("input", [self.backend.total(flaws), *values])
            flaws = [count]
        return [*flaws, *values]

    def _unless(self, code: float, entry: Input, x: V) -> V:
        """Nothing for a number, such as -999, that was declared missing."""
        if not isinstance(entry, NumberInput) or entry.is_date:
            return x
        differs = self.operate(self.call("abs", self.operate(x, "-", code)), ">", 0)
        return self.where(differs, x, self.backend.nothing())

    def _indicator(self, condition: V) -> V:
        return self.where(condition, 1.0, 0.0)

    def _transform(self, transform: Transform, x: V) -> tuple[V, V]:
        """The transformed value, and whether `x` is outside the transform's domain."""
        operate = self.operate
        if transform == "sqrt":
            undefined, value = operate(x, "<", 0), self.call("sqrt", x)
        elif transform == "log1p":
            # Near 0, the sum 1 + x loses the digits of x, and this fraction keeps them.
            fraction = operate(operate(x, "*", operate(x, "+", 6)), "/", self._line(x, 4, 6))
            near_zero = operate(self.call("abs", x), "<", 1e-4)
            value = self.where(near_zero, fraction, self.call("ln", operate(x, "+", 1)))
            undefined = operate(x, "<=", -1)
        else:
            undefined, value = operate(x, "<=", 0), self.call("ln", x)
            if transform != "log":
                value = operate(value, "/", LOG_OF_BASE[transform])
        return self.where(undefined, self.backend.nothing(), value), undefined

    def _line(self, x: V, slope: float, intercept: float) -> V:
        scaled = x if slope == 1 else self.operate(x, "*", slope)
        return self.operate(scaled, "+", intercept) if intercept else scaled

    def _margins(self, values: list[V]) -> list[V]:
        weights = weight_matrix(self.model)
        sums: list[list[V | float]] = [[] for _ in range(self.model.margins)]
        for group in term_groups(self.model):
            table = group.table(self.model, weights)
            factors = [self._factor(factor, values[factor.input]) for factor in group.numeric]
            for margin, terms in enumerate(sums):
                if table[..., margin].any():
                    term = self._weight(group, table[..., margin], values)
                    for factor in factors:
                        term = self.operate(term, "*", factor)
                    terms.append(term)
        return [self.backend.total(terms) for terms in sums]

    def _weight(self, group: TermGroup, table: Array, values: list[V]) -> V | float:
        if not group.labels:
            return float(table)
        return self.backend.look_up(table, [values[position] for position in group.labels])

    def _factor(self, factor: Factor, x: V) -> V:
        entry, missing = self.model.inputs[factor.input], self.backend.is_nothing(x)
        assert isinstance(entry, NumberInput)
        if factor.kind == "missing":
            return self._indicator(missing)
        filled = self.where(missing, entry.mean, x)
        if factor.kind == "spline":
            return self._spline(NaturalSpline.through(entry.knots), factor.index, filled)
        scaled = self._standardise(filled, factor.centre, entry.scale)
        if factor.index == 1:
            return scaled
        # PostgreSQL raises an error when a power underflows.
        tiny = self.operate(self.call("abs", scaled), "<", 1e-100 ** (1 / max(factor.index, 1)))
        return self.call("power", self.where(tiny, 0.0, scaled), factor.index)

    def _standardise(self, x: V, centre: float, scale: float) -> V:
        centred = self.operate(x, "-", centre) if centre else x
        return centred if scale == 1 else self.operate(centred, "/", scale)

    def _spline(self, spline: NaturalSpline, column: int, x: V) -> V:
        t = self._standardise(x, spline.start, spline.width)

        def beyond(value: V, position: float) -> V:
            return self.call("greatest", self.operate(value, "-", position), 0.0)

        capped = self.call("least", t, 1.0)
        pieces = [t, beyond(t, 1.0)]
        pieces += [self.call("power", beyond(capped, knot), 3) for knot in spline.positions]
        weights = np.r_[spline.slope[column], spline.tail[column], spline.cubes[:, column]]
        return self.backend.total(
            [self.operate(weight, "*", x) for weight, x in zip(weights, pieces, strict=True)]
        )

    def _exp(self, z: V) -> V:
        return self.where(self.operate(z, "<", _LEAST_EXPONENT), 0.0, self.call("exp", z))

    def _back_transform(self, z: V) -> V:
        target = self.model.target
        if target.transform is None:
            return z
        if target.transform == "sqrt":
            largest, root = math.sqrt(LARGEST), self.where(self.operate(z, "<", 1e-150), 0.0, z)
            value = self._line(self.call("power", root, 2), 1, target.correction)
        else:
            z = self._line(z, LOG_OF_BASE[target.transform], target.correction)
            largest = _GREATEST_EXPONENT
            value = self._line(self._exp(z), 1, -1 if target.transform == "log1p" else 0)
        return self.where(self.operate(z, ">", largest), self.backend.nothing(), value)

    def _classify(self, z: list[V]) -> list[V]:
        """The softmax, shifted so that no exponent is above 0."""
        target, step = self.model.target, self.backend.step
        peak, *z = step("peak", [self.call("greatest", *z), *z])
        if len(z) == 2:
            against, odds = step("odds", [self._exp(self.operate(x, "-", peak)) for x in z])
            chance = self.operate(odds, "/", self.operate(against, "+", odds))
            sides = [self.operate(chance, side, target.threshold) for side in ("<", ">=")]
            return [self.backend.first_label(sides, target.modelled), chance]
        best = self.backend.first_label([self.operate(x, ">=", peak) for x in z], target.classes)
        shares = [self._exp(self.operate(x, "-", peak)) for x in z]
        best, whole, *shares = step("odds", [best, self.backend.total(shares), *shares])
        return [best, *(self.operate(share, "/", whole) for share in shares)]
