"""From a row's cells to its prediction, in operations that SQL and ONNX both have."""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Generic, Protocol

import numpy as np
from msgspec.structs import replace

from foldwise.columns.derived.operations import cell_input
from foldwise.columns.inputs import Input, LabelInput, NumberInput
from foldwise.columns.transforms import TRANSFORMS
from foldwise.export.derived_values import as_input, cells_of, compute_expressions
from foldwise.export.shape_lookups import ShapeLookups
from foldwise.model.evaluator import (
    Evaluator,
    Rows,
    TermGroup,
    effect_name,
    offset_name,
    shape_table,
    term_groups,
    weight_matrix,
)
from foldwise.model.schema import ModelData
from foldwise.numerics.arrays import Array
from foldwise.numerics.ops import LARGEST, Ops, V, indicator
from foldwise.reading.cells.converting import numeric_codes
from foldwise.reading.cells.value_labels import bare_codes
from foldwise.reading.table import Notation

# The logarithm of an exposure of 0. Not every engine has an infinity, and this predicts 0 as well.
NO_EXPOSURE = -LARGEST / 2


class Backend(Ops[V], Protocol[V]):
    """What an exporter adds to the arithmetic: reading cells."""

    def read(self, model: ModelData) -> list[V]:
        """For each input: its number before any transform, or the position of its level."""


class Arithmetic(Generic[V]):
    """A row that `predict` would refuse gets nothing in every output."""

    def __init__(self, model: ModelData, backend: Backend[V]) -> None:
        self.model, self.backend = model, backend
        self.operate, self.call, self.where = backend.operate, backend.call, backend.where
        self._indicator = partial(indicator, backend)

    def outputs(self) -> list[V]:
        """In the order of `output_names`."""
        flaws, sums = self._sums(*self.inputs())
        return self.outcomes(self.margins(flaws, [[term for _, term in own] for own in sums]))

    def _sums(self, flaws: V, values: list[V]) -> tuple[V, list[list[tuple[str, V | float]]]]:
        shapes = ShapeLookups(self.backend, self.model, values, carried=[flaws, *values])
        flaws, *values = shapes.carried
        return flaws, [terms + self.offsets(values) for terms in self._summands(values, shapes)]

    def effects(self, flaws: V, values: list[V]) -> tuple[V, dict[str, list[V]]]:
        """The flaws, and what each effect adds to each margin, in the order of `predict`."""
        flaws, sums = self._sums(flaws, values)
        parts: dict[str, list[list[V | float]]] = {n: [[] for _ in sums] for n in self.names}
        for margin, terms in enumerate(sums):
            for effect, term in terms:
                parts[effect][margin].append(term)
        return flaws, {name: list(map(self.backend.total, own)) for name, own in parts.items()}

    @property
    def names(self) -> list[str]:
        no_rows = Rows(0, [np.zeros(0, np.intp)] * len(self.model.inputs))
        return list(Evaluator(self.model).contributions(no_rows))

    def if_sound(self, flaws: V, value: V) -> V:
        return self.where(self.operate(flaws, "<", 1), value, self.backend.nothing())

    def margins(self, flaws: V, summands: Iterable[Sequence[V | float]]) -> list[V]:
        """With one of 0 in front for the first of any classes."""
        sums = [self.backend.total([0.0])] if self.model.target.classes else []
        sums += map(self.backend.total, summands)
        return self.backend.step("margin", [self.if_sound(flaws, margin) for margin in sums])

    def outcomes(self, z: list[V]) -> list[V]:
        prediction, *chances = self.model.outcomes(self.backend, z)
        return [self._back_transform(prediction), *chances]

    def inputs(self) -> tuple[V, list[V]]:
        """The number of flawed cells, and each input after its transforms."""
        inputs, (flaws, values) = self.model.inputs, self._columns()
        chains = [entry.transforms if isinstance(entry, NumberInput) else () for entry in inputs]
        for depth in range(max([1, *map(len, chains)])):
            for position, chain in enumerate(chains):
                if depth < len(chain):
                    x, undefined = TRANSFORMS[chain[depth]].apply(self.backend, values[position])
                    values[position] = self.where(undefined, self.backend.nothing(), x)
                    flaws.append(self._indicator(undefined))
            count, *values = self.backend.step("input", [self.backend.total(flaws), *values])
            flaws = [count]
        for offset in self.model.offsets:
            x = values[offset.input]
            flaws.append(self._indicator(self.backend.is_nothing(x)))
            if offset.is_exposure:
                flaws.append(self._indicator(self.operate(x, "<", 0)))
        return self.backend.total(flaws) if flaws[1:] else flaws[0], values

    def _columns(self) -> tuple[list[V], list[V]]:
        """The flaws so far, and each input before its transforms, whether read or derived."""
        inputs, derived = self.model.inputs, {own.name: own for own in self.model.derived}
        stored = [entry for entry in inputs if entry.column not in derived]
        computed = [entry for entry in inputs if entry.column in derived]
        if not computed:
            return self._read(stored)
        expressions = [derived[entry.column].expression for entry in computed]
        flaws, values = self._read([*stored, *map(cell_input, cells_of(expressions))])
        results, flaws, values = compute_expressions(
            self.backend, expressions, values[len(stored) :], flaws, values[: len(stored)]
        )
        of_stored, of_computed = iter(values), iter(results)
        return flaws, [
            as_input(self.backend, derived[entry.column], entry, next(of_computed))
            if entry.column in derived
            else next(of_stored)
            for entry in inputs
        ]

    def _read(self, inputs: list[Input]) -> tuple[list[V], list[V]]:
        """Whether each cell is flawed, and its number or the position of its level."""
        widened = list(map(self._with_codes, inputs))
        values = self.backend.read(replace(self.model, inputs=tuple(widened)))
        if widened != inputs or any(map(self._missing_codes, inputs)):
            values = self.backend.step("known", list(map(self._decoded, inputs, values)))
        flaws = []
        for entry, x in zip(inputs, values, strict=True):
            if isinstance(entry, NumberInput):
                flaws.append(self._indicator(self.operate(self.call("abs", x), ">", LARGEST)))
            elif isinstance(entry, LabelInput) and entry.is_boolean:
                flaws.append(self._indicator(self.operate(x, "<", 0)))
        return flaws, values

    def _notation(self, entry: Input) -> Notation:
        return self.model.notations.get(entry.column, Notation())

    def _codes(self, entry: LabelInput) -> dict[str, str]:
        """Those whose value label is a level, as a database may hold either."""
        codes = bare_codes(self._notation(entry)).items()
        return {c: level for c, level in codes if level in entry.levels and c not in entry.levels}

    def _with_codes(self, entry: Input) -> Input:
        if not isinstance(entry, LabelInput):
            return entry
        return replace(entry, levels=(*entry.levels, *self._codes(entry)))

    def _missing_codes(self, entry: Input) -> list[float]:
        if not isinstance(entry, NumberInput) or entry.is_date:
            return []
        words = [*self.model.missing_words, *(self._notation(entry).missing_codes or ())]
        return list(filter(math.isfinite, numeric_codes(words))) if words else []

    def _decoded(self, entry: Input, x: V) -> V:
        """A code's level, or nothing for a number, such as -999, that was declared missing."""
        if isinstance(entry, LabelInput) and (levels := self._codes(entry).values()):
            unseen = len(entry.levels)
            positions = [*range(unseen), *map(entry.levels.index, levels), unseen]
            return self.backend.look_up(np.array(positions, float), [x])
        if not (codes := self._missing_codes(entry)):
            return x
        distances = [self.call("abs", self.operate(x, "-", code)) for code in codes]
        nearest = self.call("least", *distances) if distances[1:] else distances[0]
        return self.where(self.operate(nearest, ">", 0), x, self.backend.nothing())

    def _summands(
        self, values: list[V], shapes: ShapeLookups[V]
    ) -> list[list[tuple[str, V | float]]]:
        """For each margin: what adds up to it, but for offsets, each with its effect's name."""
        weights = weight_matrix(self.model)
        sums: list[list[tuple[str, V | float]]] = [[] for _ in range(self.model.margins)]
        for group in term_groups(self.model):
            table = group.table(self.model, weights)
            factors = list(group.columns(self.backend, self.model, values))
            for margin, terms in enumerate(sums):
                if table[..., margin].any():
                    term = self._weight(group, table[..., margin], values)
                    for factor in factors:
                        term = self.operate(term, "*", factor)
                    terms.append((group.effect(self.model), term))
        for shape in self.model.shapes:
            table = shape_table(shape, shape.values)
            effect = effect_name(self.model, (axis.input for axis in shape.axes))
            for margin, terms in enumerate(sums):
                terms.append((effect, shapes.value(table[..., margin], shape.axes)))
        for own in self.model.fixed_effects:
            of_level = self.backend.look_up(np.r_[own.effects, 0], [values[own.input]])
            sums[0].append((effect_name(self.model, [own.input]), of_level))
        sums[0] += [("Intercept", self.model.constant)] * self.model.has_constant
        return sums

    def offsets(self, values: Sequence[V] | Mapping[int, V]) -> list[tuple[str, V | float]]:
        """As `_summands`. The logarithm of 0 would be an error in SQL."""
        parts: list[tuple[str, V | float]] = []
        for offset in self.model.offsets:
            x = values[offset.input]
            if offset.is_exposure:
                x = self.where(self.operate(x, ">", 0), self.call("ln", x), NO_EXPOSURE)
            parts.append((offset_name(self.model, offset), x))
        return parts

    def _weight(self, group: TermGroup, table: Array, values: list[V]) -> V | float:
        if not group.labels:
            return float(table)
        return self.backend.look_up(table, [values[position] for position in group.labels])

    def _back_transform(self, z: V) -> V:
        target = self.model.target
        if target.never_negative:  # `greatest` would turn nothing into 0 in some engines
            return self.where(self.operate(z, "<", 0), 0.0, z)
        if target.transform is None:
            return z
        value, overflows = TRANSFORMS[target.transform].invert(self.backend, z, target.correction)
        return self.where(overflows, self.backend.nothing(), value)
