"""Averages of predictions over a table's rows, changed in some way, and their errors."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import polars as pl

from foldwise.columns.inputs import row_weights
from foldwise.errors import InputError
from foldwise.families import Ordinal
from foldwise.messages import say
from foldwise.model.applying.encoding import InputEncoder
from foldwise.model.evaluator import Evaluator, Rows, source_kinds
from foldwise.model.interpreting.changes import ChangedRows
from foldwise.model.interpreting.gradients import Gradients, delta_errors, means_and_slopes
from foldwise.model.prediction import Predictor, weighing_column
from foldwise.model.schema import ModelData
from foldwise.notes import Note
from foldwise.numerics.arrays import Array
from foldwise.numerics.distributions import critical_value
from foldwise.reading import RawTable
from foldwise.reading.names import find_columns
from foldwise.reading.table import Kind, Partition

_CELLS_AT_ONCE, _FEWEST_ROWS, _MOST_GROUPS = 1_000_000, 256, 200
OUTPUTS = ("class", "std_error", "lower", "upper")

K = TypeVar("K", bound=Hashable)
# From rows, the inputs changed in them and weights: each prediction, and the gradient of their sum.
Predicted = Callable[[Rows, set[int], Array], tuple[Array, Array]]


@dataclass(frozen=True)
class Sum:
    """One effect or prediction, summed over some rows."""

    weight: float
    effect: Array  # (outcomes)
    gradient: Array  # (parameters, outcomes × margins)
    inputs: frozenset[int]  # those that moved

    def __add__(self, other: "Sum") -> "Sum":
        sums = self.effect + other.effect, self.gradient + other.gradient
        return Sum(self.weight + other.weight, *sums, self.inputs | other.inputs)


def sum_rows(
    model: ModelData,
    raw: RawTable,
    measure: Callable[[ChangedRows, Predicted, Array], Iterator[tuple[K, Sum]]],
    weights: str | None,
    counts: str | None,
    by: str | None = None,
) -> tuple[dict[Any, dict[K, Sum]], list[Note]]:
    """What `measure` finds, summed for each value of `by` in order, or else under None."""
    weights, kinds = weighing_column(weights, counts), source_kinds(model)
    encoder = InputEncoder(Evaluator(model))
    weighing, notices = _weighing(model, raw, weights)
    more: dict[str, Kind] = dict.fromkeys(weighing, "number")
    if by is not None:
        with suppress(InputError):
            [by] = find_columns([by], [*kinds, *more])
        more.setdefault(by, "label")
    predictor = Predictor(model, raw, more | kinds, encoder, leaving_out=True)
    width = (
        len(model.inputs) + len(encoder.evaluator.groups) + max(len(model.target.classes), 2) ** 2
    )
    step = max(_FEWEST_ROWS, _CELLS_AT_ONCE // width)

    def measured(frame: pl.DataFrame, w: Array) -> dict[K, Sum]:
        changes = ChangedRows(encoder, frame)
        gradients = Gradients(encoder.evaluator, changes.rows)
        centre: Array | float = 0.0
        if model.absorbed and not model.family.is_quadratic:
            # Fixed effects move against a coefficient, so as to keep the mean prediction.
            z = encoder.evaluator.margins(changes.rows)[..., None]
            told = w * model.family.expected.curvature(z, np.ones(len(w))).ravel()
            centre = gradients.of(changes.rows, set(), told[:, None] / told.sum())

        def predicted(rows: Rows, changed: set[int], v: Array) -> tuple[Array, Array]:
            z = encoder.evaluator.margins(rows)
            means, slopes = means_and_slopes(model, z)
            pulls = v[:, None] * slopes.reshape(len(v), -1)
            gradient = gradients.of(rows, changed, pulls) - centre * pulls.sum()
            if isinstance(family := model.family, Ordinal):
                gradient = np.r_[gradient, np.tensordot(v, family.cutpoint_slopes(z), 1).T]
            return means, gradient

        return dict(measure(changes, predicted, w))

    def summed(partition: Partition, frame: pl.DataFrame, rows: Rows) -> dict[Any, dict[K, Sum]]:
        w, groups = np.ones(rows.count), dict[Any, dict[K, Sum]]()
        if (offset := predictor.offset(rows)) is not None:  # as in fitting, no exposure is no row
            w = w * np.isfinite(offset[:, 0])
        for name in weighing:  # an empty cell is refused only in a column that the user named
            used = (w > 0) & (frame[name].is_not_null().to_numpy() | (name == weights))
            w = w * row_weights(frame[name], used, partition.locate)
        for value, members in _members(frame, by) if kinds else ():
            members = members[w[members] > 0]
            for at in range(0, len(members), step):
                some = members[at : at + step]
                _add(groups.setdefault(value, {}), measured(frame[some], w[some]))
        return groups

    total: dict[Any, dict[K, Sum]] = {}
    for groups in predictor.map(summed):
        for value, sums in groups.items():
            _add(total.setdefault(value, {}), sums)
        _refuse_many(by, len(total))
    if model.features and not total:
        raise InputError.saying(
            "There is no row to average the effects over. Give rows with some weight."
        )
    order = pl.Series(list(total) or [None])
    as_numbers = order.cast(pl.Float64, strict=False)
    places = (as_numbers if as_numbers.null_count() == order.null_count() else order).arg_sort()
    return {v: total.get(v, {}) for v in order.gather(places)}, [*predictor.notices(), *notices]


def _members(frame: pl.DataFrame, by: str | None) -> list[tuple[Any, Array]]:
    if by is None:
        return [(None, np.arange(frame.height))]
    groups = frame[by].alias("by").to_frame().with_row_index().group_by("by").agg("index")
    _refuse_many(by, groups.height)
    return [(value, np.array(members)) for value, members in groups.rows()]


def _refuse_many(by: str | None, count: int) -> None:
    if count > _MOST_GROUPS:
        raise InputError.saying(
            "'{column}' has over {most} values. Give --by a column of a few groups.",
            column=by,
            most=_MOST_GROUPS,
        )


def _weighing(model: ModelData, raw: RawTable, given: str | None) -> tuple[list[str], list[Note]]:
    """The columns whose product weighs a row, as in training; and notices of absent ones."""
    trained_with = model.reference.weighted_by if model.reference and not given else None
    columns, notices = [given] if given else [], []
    for name in filter(None, [trained_with, model.target.trials]):
        with suppress(InputError):
            find_columns([name], raw.columns)
            columns.append(name)
        if name not in columns:
            message = say(
                "Training rows were weighed by '{name}', which these rows lack, so the average "
                "of the effects does without it.",
                name=name,
            )
            notices.append(Note("missing", message, (name,)))
    return list(dict.fromkeys(columns)), notices


def _add(total: dict[K, Sum], more: dict[K, Sum]) -> None:
    for subject, own in more.items():
        total[subject] = total[subject] + own if subject in total else own


def averages(
    model: ModelData,
    names: Sequence[pl.Series],
    title: str,
    sums: Sequence[Sum],
    level: float,
    has_value: Array | bool,
    has_error: Array | bool,
) -> pl.DataFrame:
    """[class], the `names`, the mean under its `title`, std_error, lower and upper."""
    classes = model.target.classes if model.target.classes[2:] else ()
    count, value, error = len(classes) or 1, np.zeros(0), np.zeros(0)
    if sums:
        weight = np.array([own.weight or np.nan for own in sums])
        value = np.transpose([own.effect for own in sums]) / weight
        gradients = np.stack([own.gradient.T for own in sums], axis=1)
        gradients = gradients.reshape(count, model.margins, len(sums), -1).swapaxes(1, 2)
        error = (
            delta_errors(Evaluator(model), np.concatenate(gradients)).reshape(count, -1) / weight
        )
        value = np.where(has_value, value, np.nan).ravel()
        error = np.where(has_error & (error > 0), error, np.nan).ravel()
    reach = critical_value(level, model.inference.degrees_of_freedom) * error
    columns: dict[str, object] = {}
    if classes:
        columns["class"] = pl.Series([label for label in classes for _ in sums], dtype=pl.String)
    columns |= {own.name: pl.concat([own] * count) for own in names}
    columns |= {title: value, "std_error": error, "lower": value - reach, "upper": value + reach}
    return pl.DataFrame(columns).fill_nan(None)
