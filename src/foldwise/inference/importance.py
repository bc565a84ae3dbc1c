"""A model as a sum of effects, and the size of each on real rows.

An effect is everything that depends on one input, or on the same few inputs: terms and shapes. Its
size is the standard deviation of its contribution to the margin.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl
from msgspec.structs import replace

from foldwise.columns.atoms import Atom
from foldwise.columns.inputs import LabelInput, TextInput, transformed
from foldwise.model.applying.texts import Text
from foldwise.model.evaluator import (
    Evaluator,
    Rows,
    TermGroup,
    average_inputs,
    shape_table,
    weight_matrix,
)
from foldwise.model.schema import Importance, ModelData, Shape, Term
from foldwise.numerics.arrays import Array
from foldwise.numerics.interpolation import interpolate
from foldwise.numerics.logits import with_first_class
from foldwise.reading.levels import LevelLookup

Inputs = tuple[int, ...]  # an effect's positions among the model's inputs, in order


@dataclass(frozen=True)
class UsedRows:
    """A sample of the rows that a model learned from, with their weights."""

    frame: pl.DataFrame
    weights: Array
    numbers: Mapping[Atom, Array] = field(default_factory=dict)  # those that need no reading
    _effects: dict[TextInput, Array] = field(default_factory=dict, compare=False)  # of texts

    def with_trials(self, model: ModelData) -> "UsedRows":
        """A share weighs as much as its trials, as it did in the fit."""
        if model.target.trials is None:
            return self
        trials = self.frame[model.target.trials].cast(pl.Float64).to_numpy()
        return UsedRows(self.frame, self.weights * trials, self.numbers, self._effects)

    def values(self, model: ModelData, position: int) -> Array:
        """One input: numbers with NaN where missing, level positions, or a text's effect."""
        entry = model.inputs[position]
        if isinstance(entry, LabelInput):
            return LevelLookup(entry.levels)(self.frame[entry.column])
        if isinstance(entry, TextInput):
            if entry not in self._effects:
                text = Text(entry, model.margins)
                self._effects[entry] = text.effect(text.read(self.frame[entry.column]))
            return self._effects[entry]
        if entry.atom in self.numbers:
            return self.numbers[entry.atom]
        return transformed(self.frame[entry.column], entry.transforms, str)


class Parts:
    """A model's terms and shapes, by the effect that they belong to."""

    def __init__(self, model: ModelData) -> None:
        self.model, self.evaluator, self.weights = model, Evaluator(model), weight_matrix(model)
        self.groups: dict[Inputs, list[TermGroup]] = defaultdict(list)
        for group in self.evaluator.groups:
            self.groups[group.inputs].append(group)
        self.shapes = {tuple(sorted(a.input for a in shape.axes)): shape for shape in model.shapes}
        self.bent = set(self.shapes)

    @classmethod
    def without_shrinkage(cls, model: ModelData) -> "Parts":
        """A straight effect may then have a curve for its band's sake, which is not `bent`."""
        parts = cls(model.without_shrinkage())
        parts.bent = cls(model).bent
        return parts

    @cached_property
    def _average(self) -> list[Array]:
        return average_inputs(self.model)

    def name(self, inputs: Inputs) -> str:
        return " × ".join(self.model.inputs[position].name for position in inputs)

    def rows(self, values: Mapping[int, Array]) -> Rows:
        """Rows with these inputs' values, which are average in every other input."""
        count, columns = max(map(len, values.values()), default=1), list(self._average)
        for position, column in values.items():
            columns[position] = column
        return Rows(count, columns)

    def total(self, rows: Rows, groups: Sequence[TermGroup], shapes: Sequence[Shape]) -> Array:
        """(rows, margins): what these terms and shapes add up to."""
        z = np.zeros((rows.count, self.model.margins))
        for group in groups:
            z += self.evaluator.share(rows, group, group.table(self.model, self.weights))
        for shape in shapes:
            places = [self.evaluator.place(axis, rows.values[axis.input]) for axis in shape.axes]
            z += interpolate(shape_table(shape, shape.values), places)
        return z

    def contribution(self, inputs: Inputs, values: Mapping[int, Array]) -> Array:
        if inputs and inputs[0] in self.evaluator.texts:
            return values[inputs[0]]
        shapes = [self.shapes[inputs]] if inputs in self.shapes else []
        return self.total(self.rows(values), self.groups.get(inputs, []), shapes)

    def term(self, inputs: Inputs, kind: str, index: int) -> Term | None:
        """The effect's term that is this one factor."""
        for group in self.groups.get(inputs, []):
            if not group.labels and [(f.kind, f.index) for f in group.numeric] == [(kind, index)]:
                return self.model.terms[group.terms[0]]
        return None

    def noise(self, position: int, x: Array) -> Array:
        """(x, margins, any): `noise[i] @ noise[i].T` is the covariance of a number's own effect.

        A curve is measured from its average, and anything else from the column's mean.
        """
        model, rows = self.model, self.rows({position: np.r_[self._average[position], x]})
        if model.inference.covariance_root:
            noise = self.evaluator.noise(rows, [position])
        else:
            term = self.term((position,), "power", 1)
            errors = np.nan_to_num(np.array(term.std_error if term else [0] * model.margins, float))
            noise = rows.values[position][:, None, None] * np.diag(errors)
        return np.asarray(noise[1:] - noise[0] * ((position,) not in self.shapes))

    def errors(self, shape: Shape) -> Array:
        """The standard error of each of its values, laid out as they are."""
        if not (shape.basis and self.model.inference.covariance_root):
            return np.zeros(np.shape(shape.values))
        by_cell = np.transpose(shape.basis) @ self.evaluator.shape_root(shape)
        return np.asarray(np.linalg.norm(by_cell, axis=2).reshape(np.shape(shape.values)))


def measure_importance(model: ModelData, sample: UsedRows) -> tuple[Importance, ...]:
    """Of each effect that moves the prediction, in the model's order."""
    effects = [tuple(sorted({factor.input for factor in term.factors})) for term in model.terms]
    shaped = [tuple(sorted(axis.input for axis in shape.axes)) for shape in model.shapes]
    uses = Counter(effects + shaped)
    sizes, others = dict.fromkeys(filter(None, uses), 0.0), []
    for inputs, term in zip(effects, model.terms, strict=True):
        if uses[inputs] == 1 and [(f.kind, f.index) for f in term.factors] == [("power", 1)]:
            slope = term.standardised  # the spread of a lone straight term, over all rows
            sizes[inputs] = _spread(np.outer([-1, 1], slope)) if slope[1:] else abs(slope[0])
        else:
            others.append(term)
    sample = sample.with_trials(model)
    if shaped or any(term.factors for term in others):
        parts = Parts(replace(model, terms=tuple(others)))
        for inputs in filter(None, {**parts.groups, **parts.shapes}):
            sizes[inputs] = _size(parts, inputs, sample)
    for position, entry in enumerate(model.inputs):
        if isinstance(entry, TextInput):
            sizes[position,] = _spread(sample.values(model, position), sample.weights)
    known = ((inputs, size) for inputs, size in sizes.items() if 0 < size < np.inf)
    return tuple(Importance(inputs, float(f"{size:.8g}")) for inputs, size in known)


def ranked(model: ModelData) -> list[Importance]:
    return sorted(model.importance, key=lambda effect: -effect.size)


def _size(parts: Parts, inputs: Inputs, sample: UsedRows) -> float:
    """The model itself knows the spread of a label over all rows."""
    model, entry = parts.model, parts.model.inputs[inputs[0]]
    if len(inputs) == 1 and inputs not in parts.shapes and isinstance(entry, LabelInput):
        z = parts.contribution(inputs, {inputs[0]: np.arange(len(entry.levels))})
        return _spread(z, np.array(entry.shares))
    values = {position: sample.values(model, position) for position in inputs}
    return _spread(parts.contribution(inputs, values), sample.weights)


def _spread(z: Array, weights: Array | None = None) -> float:
    if z.shape[1] > 1:  # no class is special, so measure each against their average
        z = with_first_class(z)
        z = z - z.mean(axis=1, keepdims=True)
    z = z - z[0]  # a constant becomes exactly 0
    unit = np.abs(z).max() or 1.0  # the squares may overflow
    deviations = (z - np.average(z, axis=0, weights=weights)) / unit
    return float(unit * np.sqrt(np.average(deviations**2, axis=0, weights=weights).max()))
