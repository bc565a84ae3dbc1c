"""The values at which a column's effect is read, and how many training rows lie near each."""

from typing import Any

import numpy as np
import polars as pl

from foldwise.columns.inputs import LabelInput, NumberInput, TextInput, transformed
from foldwise.columns.transforms import TRANSFORMS
from foldwise.errors import InputError
from foldwise.model.evaluator import input_kinds, source_kinds
from foldwise.model.review.reference import Bins
from foldwise.model.schema import ModelData
from foldwise.notes import listed
from foldwise.numerics.arrays import Array
from foldwise.numerics.ops import NUMPY
from foldwise.reading.cells.converting import Conversion, convert
from foldwise.reading.levels import LevelLookup


def inputs_of(model: ModelData, column: str) -> dict[int, NumberInput | LabelInput]:
    """A text has no grid."""
    each = enumerate(model.inputs)
    return {at: e for at, e in each if e.column == column and not isinstance(e, TextInput)}


def plainest(model: ModelData, column: str) -> NumberInput | LabelInput:
    """The input that describes a column: its labels, or else its least transformed number."""
    own = inputs_of(model, column).values()
    return min(own, key=lambda e: len(e.transforms) if isinstance(e, NumberInput) else -1)


def own_grid(model: ModelData, column: str, points: int) -> tuple[pl.Series, Array]:
    """The cells, and each one's share of the rows. A number's come from its saved tenths."""
    entry = plainest(model, column)
    if isinstance(entry, LabelInput):
        return pl.Series(column, entry.levels, pl.String), np.array(entry.shares)
    bins = model.reference.numbers.get(entry.name) if model.reference else None
    if entry.two_values:
        x = np.array(entry.two_values)
        shares = abs(x[::-1] - entry.mean)
    else:
        low, high = entry.range or (entry.mean - 2 * entry.scale, entry.mean + 2 * entry.scale)
        axes = [a for s in model.shapes if not s.axes[1:] for a in s.axes]
        knots = [k for a in axes if model.inputs[a.input] == entry for k in (*a.knots, *a.apart)]
        bends = [k for k in knots if k is not None and points > 30]
        x = np.unique(np.r_[np.linspace(low, high, points), bends].clip(low, high))
        shares = np.diff(np.r_[0, _share_below((x[1:] + x[:-1]) / 2, bins, low, high), 1])
    shares, x = shares / shares.sum(), untransformed(entry, x)
    if bins and (missing := bins.shares[-1]):
        x, shares = np.r_[x, np.nan], np.r_[shares * (1 - missing), missing]
    return pl.Series(column, x, nan_to_null=True), shares


def _share_below(x: Array, bins: Bins | None, low: float, high: float) -> Array:
    edges = np.r_[low, bins.edges if bins else (), high]
    shares = np.array(bins.shares[:-1] if bins else [1.0]) + 1e-12
    through = np.r_[0, shares.cumsum()] / shares.sum()
    below = np.interp(x, edges, through)
    if len(edges) > 4:  # rows thin out in the outer bins, from the density of their neighbours
        for end, edge, inner in [(0, 1, 2), (-1, -2, -3)]:
            reach = (edges[edge] - edges[inner]) * shares[end] / shares[edge]
            beyond, last = (x - edges[edge]) / reach, (edges[end] - edges[edge]) / reach
            passed = np.expm1(-beyond.clip(0)) / np.expm1(-max(last, 1e-9))
            below = np.where(
                beyond > 0, through[edge] + passed * (through[end] - through[edge]), below
            )
    return np.asarray(below)


def untransformed(entry: NumberInput, x: Array) -> Array:
    for name in reversed(entry.transforms):
        x = TRANSFORMS[name].invert(NUMPY, x, 0.0)[0]
    return x


def given_cells(model: ModelData, column: str, values: Any) -> pl.Series:
    """The user's values of a column: its own levels, numbers, or dates as days."""
    own = inputs_of(model, column)
    entry = plainest(model, column) if own else None
    values = [values] if np.ndim(values) == 0 else values
    if not isinstance(values, pl.Series):
        values = pl.Series(getattr(values, "tolist", lambda: list(values))(), strict=False)
    kind = (source_kinds(model) | input_kinds(model))[column]
    cells = convert(
        values.alias(column), Conversion("label" if kind == "boolean" else kind), lambda _: "--at"
    )
    if not isinstance(entry, LabelInput):
        return cells.cast(pl.Float64).alias(column)
    places = LevelLookup(entry.levels)(cells)
    for row in np.flatnonzero(places == len(entry.levels)).tolist():
        raise InputError.saying(
            "'{column}' has no level '{level}'. It has {levels}.",
            column=column,
            level=cells[row],
            levels=listed(map(entry.level_name, range(len(entry.levels))), 12),
        )
    return pl.Series(column, entry.levels, pl.String).gather(places)


def as_input(entry: NumberInput | LabelInput, cells: pl.Series) -> Array:
    if isinstance(entry, LabelInput):
        return LevelLookup(entry.levels)(cells)
    return transformed(cells, entry.transforms, lambda _: "--at")


def as_shown(cells: pl.Series, *, is_date: bool) -> pl.Series:
    """Days become dates again."""
    if is_date:
        return ((cells * 86_400).round() * 1000).cast(pl.Int64).cast(pl.Datetime("ms"))
    return cells
