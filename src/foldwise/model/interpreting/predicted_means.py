"""The mean prediction if every row had one value of a column, and all else stayed as it is."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from foldwise.columns.inputs import LabelInput
from foldwise.errors import InputError
from foldwise.model.coefficients import check_level
from foldwise.model.evaluator import source_kinds
from foldwise.model.interpreting.averaging import OUTPUTS, Predicted, Sum, averages, sum_rows
from foldwise.model.interpreting.changes import ChangedRows, sloped_columns
from foldwise.model.interpreting.effects import refuse_left_out
from foldwise.model.interpreting.grids import (
    as_shown,
    given_cells,
    inputs_of,
    own_grid,
    plainest,
    untransformed,
)
from foldwise.model.prediction import input_name
from foldwise.model.schema import ModelData
from foldwise.notes import Note, listed
from foldwise.numerics.arrays import Array
from foldwise.reading import RawTable
from foldwise.reading.names import label_key


def predicted_means(
    model: ModelData,
    raw: RawTable,
    column: str,
    at: Any = None,
    weights: str | None = None,
    counts: str | None = None,
    level: float = 0.95,
) -> tuple[pl.DataFrame, list[Note]]:
    """[class], the column, mean, std_error, lower and upper; and notices."""
    check_level(level)
    model = model.without_shrinkage()
    column = _find(model, str(column))
    cells = _usual(model, column) if at is None else given_cells(model, column, at)
    entry = plainest(model, column) if inputs_of(model, column) else None

    def measure(changes: ChangedRows, predicted: Predicted, w: Array) -> Iterator[tuple[int, Sum]]:
        for place, value in enumerate(cells):
            if isinstance(entry, LabelInput):
                changed = changes.at_level(model.inputs.index(entry), entry.levels.index(value))
            else:
                changed = changes.at_number(column, float("nan") if value is None else value)
            means, gradient = predicted(*changed, w)
            yield place, Sum(w.sum(), w @ means, gradient, frozenset(changed[1]))

    groups, notices = sum_rows(model, raw, measure, weights, counts)
    sums = list(groups[None].values())
    # The covariance leaves out absorbed labels, and any term that has no error.
    fitted = [t for t in model.terms if any(t.coefficient) and not t.at_bound]
    has_error = not model.fixed_effects and all(None not in t.std_error for t in fitted)
    cells = as_shown(cells, is_date=source_kinds(model).get(column) == "date")
    names = [cells.alias(input_name(column, {"mean", *OUTPUTS}))]
    return averages(model, names, "mean", sums, level, True, has_error), notices


def _find(model: ModelData, column: str) -> str:
    labels = [entry.column for entry in model.features if isinstance(entry, LabelInput)]
    known = list(dict.fromkeys([*labels, *sloped_columns(model)]))
    refuse_left_out(model, [column])
    for name in sorted(known, key=lambda name: name != column):
        if label_key(name) == label_key(column):
            return name
    raise InputError.saying(
        "The model has no feature '{name}'. It has {columns}.",
        name=column,
        columns=listed(known, 12),
    )


def _usual(model: ModelData, column: str) -> pl.Series:
    """A label's levels, a number's two values, or round values near its training tenths."""
    if inputs_of(model, column):
        entry = plainest(model, column)
        if isinstance(entry, LabelInput):
            return own_grid(model, column, 0)[0]
        bins = model.reference.numbers.get(entry.name) if model.reference else None
        if values := entry.two_values or (bins and bins.edges):
            return pl.Series(column, untransformed(entry, pl.Series(values).to_numpy()))
    raise InputError.saying("Give the values of '{column}' with --at.", column=column)
