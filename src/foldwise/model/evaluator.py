"""Evaluating a model's terms and shapes on rows, with no rows × levels or rows × knots array."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from foldwise.columns.inputs import Factor, LabelInput, NumberInput, TextInput, held, refuse_rows
from foldwise.columns.selection import OFFSET_RULE
from foldwise.design.bases import find_basis
from foldwise.design.bases.basis import filled
from foldwise.messages import say
from foldwise.model.applying.number_terms import NumberTerms
from foldwise.model.applying.stacked_shapes import StackedShapes
from foldwise.model.applying.texts import Text
from foldwise.model.schema import ModelData, Offset, Shape, ShapeAxis
from foldwise.numerics import interpolation
from foldwise.numerics.arrays import Array, Sparse
from foldwise.numerics.ops import NUMPY, Ops, V
from foldwise.reading.table import Kind, Locate

_OF_HALF_AN_EVENT = 2.0  # the variance of the logarithm of a rate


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

    def columns(
        self, ops: Ops[V], model: ModelData, values: Sequence[V] | Mapping[int, V]
    ) -> Iterator[V]:
        """The value of each numeric factor, from those of the model's inputs."""
        for factor in self.numeric:
            entry = model.inputs[factor.input]
            assert isinstance(entry, NumberInput)
            yield find_basis(factor.kind).column(ops, entry, factor, values[factor.input])

    @property
    def inputs(self) -> tuple[int, ...]:
        return tuple(sorted({*(factor.input for factor in self.numeric), *self.labels}))

    def effect(self, model: ModelData) -> str:
        """The name of the column or interaction that these terms belong to."""
        return effect_name(model, self.inputs)


Tables = list[tuple[TermGroup, Array]]
ShapeTables = list[tuple[Shape, Array]]


def effect_name(model: ModelData, inputs: Iterable[int]) -> str:
    """`a` for one input, `a:b` for two, and `Intercept` for none."""
    name = ":".join(model.inputs[i].column for i in sorted(set(inputs)))
    return "`Intercept`" if name == "Intercept" else name or "Intercept"  # as terms are named


def offset_name(model: ModelData, offset: Offset) -> str:
    return f"{'exposure' if offset.is_exposure else 'offset'}({model.inputs[offset.input].name})"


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


def level_combinations(model: ModelData) -> int:
    """How many the terms' tables have between them."""
    labels = (group.labels for group in term_groups(model))
    return sum(math.prod(len(_label(model, i).levels) for i in own) for own in labels)


def input_kinds(model: ModelData) -> dict[str, Kind]:
    """The kind of each input's column, derived or not, as it was in training."""
    kinds: dict[str, Kind] = {}
    for entry in model.inputs:
        if isinstance(entry, LabelInput):
            kinds[entry.column] = "boolean" if entry.is_boolean else "label"
        elif isinstance(entry, TextInput):
            kinds[entry.column] = "label"
        else:
            kinds[entry.column] = "date" if entry.is_date else "number"
    return kinds


def source_kinds(model: ModelData, more: Mapping[str, Kind] = {}) -> dict[str, Kind]:
    """The columns that a table must have for the inputs and `more`, and how each is read."""
    wanted = {**input_kinds(model), **more}
    derived = {own.name: own.expression for own in model.derived}
    kinds: dict[str, Kind] = {}
    for name, kind in wanted.items():
        if name not in derived:
            kinds[name] = kind
            continue
        for part in derived[name].parts():
            # Numbers can be read from labels, but not the other way round.
            if part.column is not None and kinds.get(part.column) != "label":
                kinds[part.column] = wanted.get(part.column, part.kind)
    return kinds


def weight_matrix(model: ModelData) -> Array:
    """(terms, margins)"""
    return np.array([term.weight for term in model.terms])


def covariance_root(model: ModelData) -> Array:
    """(margins, the terms and then the shapes' bases, rank), for a model that has one."""
    saved = model.inference.covariance_root
    root = np.zeros((len(saved), max(map(len, saved))))
    for row, own in zip(root, saved, strict=True):
        row[: len(own)] = own
    return root.reshape(model.margins, -1, root.shape[1])


def noise_variance(model: ModelData) -> float:
    sd = model.inference.residual_sd or 0.0
    return sd * sd  # a power would raise an error where this overflows


def average_inputs(model: ModelData) -> list[Array]:
    """Those of one average row. The place after a label's last level is its levels' average."""
    return [
        np.zeros((1, model.margins))
        if isinstance(e, TextInput)
        else np.array([len(e.levels) if isinstance(e, LabelInput) else e.mean])
        for e in model.inputs
    ]


def level_places(model: ModelData, axis: ShapeAxis) -> Array:
    """The place on a label's axis of each of its input's levels, and last, of an unseen one."""
    places = np.full(len(_label(model, axis.input).levels) + 1, len(axis.levels))
    places[list(axis.levels)] = np.arange(len(axis.levels))
    places[-1] += 1
    return places


def shape_table(shape: Shape, grids: Sequence[Any]) -> Array:
    """A shape's values or basis, with an axis for each of its own and a last one for the grids.

    One more place on a label's axis holds the zeros that an unseen level gets.
    """
    table = np.array(grids, dtype=float).reshape(len(grids), *(axis.size for axis in shape.axes))
    unseen = [(0, 0 if axis.knots else 1) for axis in shape.axes]
    return np.ascontiguousarray(np.pad(np.moveaxis(table, 0, -1), [*unseen, (0, 0)]))


def _label(model: ModelData, position: int) -> LabelInput:
    entry = model.inputs[position]
    assert isinstance(entry, LabelInput)
    return entry


@dataclass(frozen=True)
class Rows:
    """For each input: numbers with NaN where missing, level positions, or a text's effect."""

    count: int
    values: list[Array]
    of_numbers: Array | None = None  # the margins of the `NumberTerms`, if they are known already
    sizes: Array | None = None  # for intervals: trials or precision weights; NaN where missing
    # For intervals: what the `noise_inputs` multiply the noise by, if they were read.
    noise_scale: Array | None = None
    words: Mapping[int, Sparse] = field(default_factory=dict)  # of each text, for reasons

    def __getitem__(self, rows: slice) -> "Rows":
        optional = self.of_numbers, self.sizes, self.noise_scale
        more = (None if own is None else own[rows] for own in optional)
        of_numbers, sizes, scale = more
        values, words = (
            [own[rows] for own in self.values],
            {i: x[rows] for i, x in self.words.items()},
        )
        return Rows(len(range(self.count)[rows]), values, of_numbers, sizes, scale, words)


class Evaluator:
    """Applies a model to rows. Each table is made once, when it is first needed."""

    def __init__(self, model: ModelData) -> None:
        self.model = model
        self.groups = term_groups(model)
        self.texts = {
            position: Text(entry, model.margins)
            for position, entry in enumerate(model.inputs)
            if isinstance(entry, TextInput)
        }

    @cached_property
    def number_terms(self) -> NumberTerms:
        return NumberTerms(self.model)

    @cached_property
    def _other_weights(self) -> Tables:
        """Of the terms that are not `number_terms`."""
        covered, weights = self.number_terms.terms, weight_matrix(self.model)
        weights[list(covered)] = 0
        return self.tables(weights, (g for g in self.groups if not covered.issuperset(g.terms)))

    @cached_property
    def _weights(self) -> Tables:
        return self.tables(weight_matrix(self.model))

    @cached_property
    def _shape_values(self) -> StackedShapes:
        return self._stacked([(s, shape_table(s, s.values)) for s in self.model.shapes])

    @cached_property
    def root(self) -> Array:
        return covariance_root(self.model)

    @cached_property
    def bases(self) -> list[Array]:
        return [shape_table(shape, shape.basis) for shape in self.model.shapes]

    @cached_property
    def _term_roots(self) -> Tables:
        by_term = self.root[:, : len(self.model.terms)].transpose(1, 0, 2)
        return self.tables(by_term.reshape(len(by_term), -1))

    @cached_property
    def _unshrunk(self) -> "Evaluator":
        return Evaluator(self.model.without_shrinkage())

    @property
    def cutpoint_root(self) -> Array:
        """(cutpoints, rank)"""
        return self.root[0, self.root.shape[1] - len(self.model.target.cutpoints) :]

    def shape_root(self, shape: Shape) -> Array:
        """(margins, directions of its basis, rank)"""
        before = self.model.shapes[: self.model.shapes.index(shape)]
        start = len(self.model.terms) + sum(len(own.basis) for own in before)
        return self.root[:, start : start + len(shape.basis)]

    def noise(self, rows: Rows, inputs: Collection[int] | None = None) -> Array:
        """(rows, margins, rank): `noise[i] @ noise[i].T` is the covariance of row i's margins; or
        of the effect of just these `inputs`."""

        if self.model.unshrunk:
            return self._unshrunk.noise(rows, inputs)

        def counts(own: Iterable[int]) -> bool:
            return inputs is None or set(own) == set(inputs)

        total = np.zeros((rows.count, len(self.root), self.root.shape[2]))
        if tables := [(group, table) for group, table in self._term_roots if counts(group.inputs)]:
            total += self.combine(rows, tables).reshape(total.shape)
        for shape, basis in zip(self.model.shapes, self.bases, strict=True):
            if shape.basis and counts(axis.input for axis in shape.axes):
                places = [self.place(axis, rows.values[axis.input]) for axis in shape.axes]
                total += np.tensordot(
                    interpolation.interpolate(basis, places), self.shape_root(shape), (1, 1)
                )
        return total

    def _stacked(self, tables: ShapeTables) -> StackedShapes:
        labels = [axis for shape, _ in tables for axis in shape.axes if not axis.knots]
        return StackedShapes(self.model, tables, {a: level_places(self.model, a) for a in labels})

    def margins(self, rows: Rows) -> Array:
        """(rows, margins): the terms, shapes, fixed effects and offsets together."""
        if rows.of_numbers is None:
            total = self.combine(rows, self._weights)
        elif self._other_weights:
            total = rows.of_numbers + self.combine(rows, self._other_weights)
        else:
            total = rows.of_numbers
        if self.model.shapes:
            total = total + self._shape_values.total(rows.values, rows.count)
        total = sum(self._texts(rows).values(), total)
        if self.model.has_constant:
            total = sum(self._absorbed(rows).values(), total)
        return sum(self.offsets(rows).values(), total) if self.model.offsets else total

    @cached_property
    def _fixed_effects(self) -> dict[int, Array]:
        return {own.input: np.c_[[*own.effects, 0.0]] for own in self.model.fixed_effects}

    def _absorbed(self, rows: Rows) -> dict[str, Array]:
        """The constant and each absorbed column's (rows, 1)."""
        parts = {"Intercept": np.full((rows.count, 1), self.model.constant)}
        for position, table in self._fixed_effects.items():
            parts[effect_name(self.model, [position])] = table[rows.values[position]]
        return parts

    @cached_property
    def _fixed_effect_variances(self) -> dict[int, Array]:
        """Each level's rows, and then the variance of the effects."""
        model, tables = self.model, {}
        for own in model.fixed_effects:
            shares = np.array(_label(model, own.input).shares)
            rows = np.maximum(shares * model.rows, 1)
            tables[own.input] = np.r_[rows, shares @ np.square(own.effects)]
        return tables

    def fixed_effect_variance(self, rows: Rows, z: Array) -> Array:
        """(rows): a level's effect is a mean of its rows. An unseen one varies as the others do."""
        model, total = self.model, np.zeros(rows.count)
        noise: Array | float = noise_variance(model)
        is_linked = bool(model.absorbed) and not model.family.is_quadratic
        if is_linked:  # a row with a small mean tells little
            told = model.family.expected.curvature(z[..., None], np.ones(len(z))).ravel()
            noise = (noise or 1) / np.maximum(told, 1e-100)
        for position, table in self._fixed_effect_variances.items():
            at = rows.values[position]
            is_seen = at < len(table) - 1
            seen = noise / np.where(is_seen, table[at], 1)
            seen = np.minimum(seen, _OF_HALF_AN_EVENT) if is_linked else seen
            total += np.where(is_seen, seen, table[-1])
        return total

    def offsets(self, rows: Rows) -> dict[str, Array]:
        """Each one's (rows, 1), by its name. An exposure of 0 gives minus infinity."""
        parts = {}
        for offset in self.model.offsets:
            x = np.asarray(rows.values[offset.input], float) + np.zeros(rows.count)
            x = NUMPY.call("ln", x) if offset.is_exposure else x
            parts[offset_name(self.model, offset)] = x[:, None]
        return parts

    def refuse_unknown_offsets(self, rows: Rows, locate: Locate, used: Array | None = None) -> None:
        """No mean can stand in for one, as it does for a missing feature."""
        for offset in self.model.offsets:
            x, rule = np.asarray(rows.values[offset.input], float), OFFSET_RULE
            is_wrong = np.isnan(x)
            if offset.is_exposure:
                is_wrong, rule = ~(x >= 0), say("The exposure must be 0 or more; 1 gives the rate.")
            is_wrong = is_wrong if used is None else is_wrong & used
            refuse_rows(self.model.inputs[offset.input].column, x, is_wrong, locate, rule)

    def contributions(self, rows: Rows) -> dict[str, Array]:
        """Each effect's (rows, margins), by its `effect_name`. They add up to `margins`."""
        parts = self._absorbed(rows) if self.model.has_constant else {}
        for group, table in self._weights:
            name = group.effect(self.model)
            parts[name] = parts.get(name, 0) + self.share(rows, group, table)
        each = self._shape_values.each(rows.values, rows.count)
        for shape, values in zip(self.model.shapes, each, strict=True):
            name = effect_name(self.model, (axis.input for axis in shape.axes))
            parts[name] = parts.get(name, 0) + values
        return parts | self._texts(rows) | self.offsets(rows)

    def _texts(self, rows: Rows) -> dict[str, Array]:
        model, zeros = self.model, np.zeros((rows.count, 1))
        return {
            effect_name(model, [at]): rows.values[at].reshape(-1, model.margins) + zeros
            for at in self.texts
        }

    def place(self, axis: ShapeAxis, values: Array) -> interpolation.Place:
        """Where an input's values lie on this axis of a `shape_table`."""
        entry = self.model.inputs[axis.input]
        if isinstance(entry, NumberInput):
            x = (
                held(NUMPY, values, entry.limits)
                if None in axis.apart
                else filled(NUMPY, entry, values)
            )
            return interpolation.locate(
                axis.knots, x % entry.period if entry.period else x, axis.apart
            )
        return level_places(self.model, axis)[values], None

    def tables(self, values: Array, groups: Iterable[TermGroup] | None = None) -> Tables:
        """`values` has a row for each term. Only these `groups` count, or else all."""
        return [
            (g, g.table(self.model, values)) for g in (self.groups if groups is None else groups)
        ]

    def share(self, rows: Rows, group: TermGroup, table: Array) -> Array:
        """One group's part of `combine`."""
        if len(group.labels) == 1 and not group.numeric:
            levels = rows.values[group.labels[0]]
            if len(levels) == rows.count:
                return np.asarray(table.take(levels, axis=0))
        looked_up = table[tuple(rows.values[position] for position in group.labels)]
        return np.asarray(self.product(rows, group)[:, None] * looked_up)

    def combine(self, rows: Rows, tables: Tables) -> Array:
        """(the rows' terms) @ values, for the values that `tables` were made from."""
        total = np.zeros((rows.count, tables[0][1].shape[-1]))
        if plain := [(group, table) for group, table in tables if not group.labels]:
            products = np.array([self.product(rows, group) for group, _ in plain])
            total += products.T @ np.array([table for _, table in plain])
        for group, table in tables:
            if group.labels:
                total += self.share(rows, group, table)
        return total

    def product(self, rows: Rows, group: TermGroup) -> Array:
        """Of a group's numeric factors."""
        numbers = {f.input: np.asarray(rows.values[f.input], float) for f in group.numeric}
        return math.prod(group.columns(NUMPY, self.model, numbers), start=np.ones(rows.count))
