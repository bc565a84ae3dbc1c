"""Evaluating a model's terms and shapes on rows, with no rows × levels or rows × knots array."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl

from foldwise.columns.inputs import Factor, LabelInput, NumberInput, transformed
from foldwise.design.bases import find_basis
from foldwise.design.bases.basis import filled
from foldwise.model.extrapolation import Extrapolation
from foldwise.model.schema import Grid, ModelData, Shape, ShapeAxis
from foldwise.notes import Note, counted
from foldwise.numerics import interpolation
from foldwise.numerics.arrays import Array
from foldwise.numerics.ops import NUMPY, Ops, V
from foldwise.reading.levels import LevelLookup
from foldwise.reading.names import unnamed
from foldwise.reading.table import Kind, Locate

_ROWS_IN_CACHE = 16_384


@dataclass
class TermGroup:
    """Terms that share their numeric factors and differ only in their levels."""

    numeric: tuple[Factor, ...]
    labels: tuple[int, ...]  # positions among the inputs
    terms: list[int] = field(default_factory=list)
    levels: list[list[int]] = field(default_factory=list)

    def table(self, model: ModelData, values: Array) -> Array:
        """`values` (a row for each term) by level, with one axis for each label input.

        A baseline level holds zeros. One more place on each axis holds the training average,
        which is what an unseen level gets.
        """
        shares = [_label(model, position).shares for position in self.labels]
        table = np.zeros([*map(len, shares), values.shape[1]])
        if not self.labels:
            return np.asarray(values[self.terms].sum(axis=0))
        table[tuple(np.transpose(self.levels))] = values[self.terms]
        for axis, share in enumerate(shares):
            average = np.expand_dims(np.tensordot(share, table, (0, axis)), axis)
            table = np.concatenate([table, average], axis)
        return table

    def columns(self, ops: Ops[V], model: ModelData, values: Sequence[V]) -> Iterator[V]:
        """The value of each numeric factor, from those of the model's inputs."""
        for factor in self.numeric:
            entry = model.inputs[factor.input]
            assert isinstance(entry, NumberInput)
            yield find_basis(factor.kind).column(ops, entry, factor, values[factor.input])

    def effect(self, model: ModelData) -> str:
        """The name of the column or interaction that these terms belong to."""
        return effect_name(model, [*(factor.input for factor in self.numeric), *self.labels])


Tables = list[tuple[TermGroup, Array]]
ShapeTables = list[tuple[Shape, Array]]


def effect_name(model: ModelData, inputs: Iterable[int]) -> str:
    """`a` for one input, `a:b` for two, and `Intercept` for none."""
    return ":".join(model.inputs[i].column for i in sorted(set(inputs))) or "Intercept"


def term_groups(model: ModelData) -> list[TermGroup]:
    groups: dict[object, TermGroup] = {}
    for position, term in enumerate(model.terms):
        numeric = tuple(factor for factor in term.factors if factor.kind != "level")
        levels = [factor for factor in term.factors if factor.kind == "level"]
        labels = tuple(factor.input for factor in levels)
        if (numeric, labels) not in groups:
            groups[numeric, labels] = TermGroup(numeric, labels)
        groups[numeric, labels].terms.append(position)
        groups[numeric, labels].levels.append([factor.index for factor in levels])
    return list(groups.values())


def table_shapes(model: ModelData) -> Iterator[int]:
    for group in term_groups(model):
        yield math.prod(len(_label(model, position).levels) for position in group.labels)


def input_kinds(model: ModelData) -> dict[str, Kind]:
    """How each column must be read: as it was in training."""
    kinds: dict[str, Kind] = {}
    for entry in model.inputs:
        if isinstance(entry, LabelInput):
            kinds[entry.column] = "boolean" if entry.is_boolean else "label"
        else:
            kinds[entry.column] = "date" if entry.is_date else "number"
    return kinds


def weight_matrix(model: ModelData) -> Array:
    """(terms, margins)"""
    return np.array([term.weight for term in model.terms])


def axis_size(axis: ShapeAxis) -> int:
    """How many values a shape has along this axis."""
    return len(axis.knots) or len(axis.levels) + 1


def level_places(model: ModelData, axis: ShapeAxis) -> Array:
    """The place on a label's axis of each of its input's levels, and last, of an unseen one."""
    places = np.full(len(_label(model, axis.input).levels) + 1, len(axis.levels))
    places[list(axis.levels)] = np.arange(len(axis.levels))
    places[-1] += 1
    return places


def shape_table(shape: Shape, grids: Sequence[Grid]) -> Array:
    """A shape's values or errors, with an axis for each of its own and a last one for margins.

    One more place on a label's axis holds the zeros that an unseen level gets.
    """
    table = np.array(grids, dtype=float).reshape(len(grids), *map(axis_size, shape.axes))
    unseen = [(0, 0 if axis.knots else 1) for axis in shape.axes]
    return np.ascontiguousarray(np.pad(np.moveaxis(table, 0, -1), [*unseen, (0, 0)]))


def _label(model: ModelData, position: int) -> LabelInput:
    entry = model.inputs[position]
    assert isinstance(entry, LabelInput)
    return entry


@dataclass(frozen=True)
class Rows:
    """For each input: numbers with NaN where missing, or level positions."""

    count: int
    values: list[Array]

    def __getitem__(self, rows: slice) -> "Rows":
        return Rows(len(range(self.count)[rows]), [column[rows] for column in self.values])


class Evaluator:
    """Applies a model to frames, and counts the cells that training did not prepare it for."""

    def __init__(self, model: ModelData) -> None:
        self.model = model
        self.groups = term_groups(model)
        self._lookups = {
            entry.column: LevelLookup(entry.levels)
            for entry in model.inputs
            if isinstance(entry, LabelInput)
        }
        self._missing: Counter[str] = Counter()
        self._unseen: Counter[str] = Counter()
        self._examples: dict[str, str] = {}
        self._extrapolation = Extrapolation(model.inputs)

    def encode(self, frame: pl.DataFrame, count: int, locate: Locate) -> Rows:
        values = []
        for entry in self.model.inputs:
            column = frame[entry.column]
            if isinstance(entry, NumberInput):
                values.append(transformed(column, entry.transforms, locate))
                continue
            values.append(self._lookups[entry.column](column))
            unseen = unnamed(column).filter(values[-1] == len(entry.levels)).drop_nulls()
            if len(unseen):
                self._unseen[entry.column] += len(unseen)
                self._examples.setdefault(entry.column, unseen[0])
        self._missing.update({name: frame[name].null_count() for name in input_kinds(self.model)})
        self._extrapolation.count(values)
        return Rows(count, values)

    @cached_property
    def _weights(self) -> Tables:
        return self.tables(weight_matrix(self.model))

    @cached_property
    def _shape_values(self) -> ShapeTables:
        return [(shape, shape_table(shape, shape.values)) for shape in self.model.shapes]

    @cached_property
    def _shape_errors(self) -> ShapeTables:
        return [(s, shape_table(s, s.errors)) for s in self.model.shapes if s.errors]

    def margins(self, rows: Rows) -> Array:
        """(rows, margins): the terms and the shapes together."""
        total = self.combine(rows, self._weights)
        for start in range(0, rows.count if self.model.shapes else 0, _ROWS_IN_CACHE):
            block = slice(start, start + _ROWS_IN_CACHE)
            for _, values in self._interpolated(rows[block], self._shape_values):
                total[block] += values
        return total

    def contributions(self, rows: Rows) -> dict[str, Array]:
        """Each effect's (rows, margins), by its `effect_name`. They add up to `margins`."""
        parts: dict[str, Array] = {}
        for group, table in self._weights:
            name = group.effect(self.model)
            parts[name] = parts.get(name, 0) + self.share(rows, group, table)
        for shape, values in self._interpolated(rows, self._shape_values):
            name = effect_name(self.model, (axis.input for axis in shape.axes))
            parts[name] = parts.get(name, 0) + values
        return parts

    def shape_variance(self, rows: Rows) -> Array:
        """(rows, margins): the sum of the shapes' squared standard errors."""
        squares = (errors**2 for _, errors in self._interpolated(rows, self._shape_errors))
        return sum(squares, start=np.zeros((rows.count, self.model.margins)))

    def _interpolated(self, rows: Rows, tables: ShapeTables) -> Iterator[tuple[Shape, Array]]:
        axes = {axis for shape, _ in tables for axis in shape.axes}
        places = {axis: self.place(axis, rows.values[axis.input]) for axis in axes}
        for shape, table in tables:
            yield shape, interpolation.interpolate(table, [places[axis] for axis in shape.axes])

    def place(self, axis: ShapeAxis, values: Array) -> interpolation.Place:
        """Where an input's values lie on this axis of a `shape_table`."""
        entry = self.model.inputs[axis.input]
        if isinstance(entry, NumberInput):
            return interpolation.locate(axis.knots, filled(NUMPY, entry, values))
        return level_places(self.model, axis)[values], None

    def tables(self, values: Array, groups: Iterable[TermGroup] | None = None) -> Tables:
        """`values` has a row for each term. Only these `groups` count, or else all."""
        return [
            (g, g.table(self.model, values)) for g in (self.groups if groups is None else groups)
        ]

    def share(self, rows: Rows, group: TermGroup, table: Array) -> Array:
        """One group's part of `combine`."""
        looked_up = table[tuple(rows.values[position] for position in group.labels)]
        return np.asarray(self._product(rows, group)[:, None] * looked_up)

    def combine(self, rows: Rows, tables: Tables) -> Array:
        """(the rows' terms) @ values, for the values that `tables` were made from."""
        total = np.zeros((rows.count, tables[0][1].shape[-1]))
        if plain := [(group, table) for group, table in tables if not group.labels]:
            products = np.array([self._product(rows, group) for group, _ in plain])
            total += products.T @ np.array([table for _, table in plain])
        for group, table in tables:
            if group.labels:
                total += self.share(rows, group, table)
        return total

    def _product(self, rows: Rows, group: TermGroup) -> Array:
        return math.prod(group.columns(NUMPY, self.model, rows.values), start=np.ones(rows.count))

    def notices(self) -> list[Note]:
        notices = []
        for column, count in (+self._missing).items():
            cells = counted(count, "missing cell")
            rule = (
                "treated as in training" if column in self._lookups else "given the training mean"
            )
            notices.append(Note("missing", f"'{column}': {cells}, {rule}.", (column,)))
        for column, count in self._unseen.items():
            message = (
                f"'{column}': {counted(count, 'row')} with a level unseen in training, such as "
                f"'{self._examples[column]}', given the average effect."
            )
            notices.append(Note("unseen", message, (column,)))
        return notices + self._extrapolation.notices()
