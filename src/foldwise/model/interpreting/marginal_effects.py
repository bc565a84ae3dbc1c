"""Average marginal effects: what each column does to the prediction, in the target's units.

    a number:   the mean over rows of ∂μ/∂x
    two values: the mean over rows of μ(at the greater) − μ(at the lesser)
    a level:    the mean over rows of μ(at that level) − μ(at the baseline)

All are sums of predictions μ on changed rows, so their errors follow by the delta method.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import polars as pl

from foldwise.columns.inputs import LabelInput, row_weights, shown
from foldwise.errors import InputError
from foldwise.messages import say
from foldwise.model.applying.encoding import InputEncoder
from foldwise.model.coefficients import check_level
from foldwise.model.evaluator import Evaluator, Rows, source_kinds
from foldwise.model.interpreting.changes import ChangedRows, sloped_columns, two_values
from foldwise.model.interpreting.gradients import Gradients, delta_errors, means_and_slopes
from foldwise.model.prediction import Predictor, weighing_column
from foldwise.model.schema import ModelData
from foldwise.notes import Note
from foldwise.numerics.arrays import Array
from foldwise.numerics.distributions import critical_value
from foldwise.reading import RawTable
from foldwise.reading.names import find_columns
from foldwise.reading.table import Kind, Partition

_CELLS_AT_ONCE, _FEWEST_ROWS = 1_000_000, 256

Subject = str | tuple[int, int]  # a column of numbers, or a label input and one of its levels


@dataclass(frozen=True)
class _Sum:
    """One effect, summed over some rows."""

    weight: float
    effect: Array  # (outcomes)
    gradient: Array  # (parameters, outcomes × margins)
    inputs: frozenset[int]  # those that moved

    def __add__(self, other: "_Sum") -> "_Sum":
        sums = self.effect + other.effect, self.gradient + other.gradient
        return _Sum(self.weight + other.weight, *sums, self.inputs | other.inputs)


def marginal_effects(
    model: ModelData,
    raw: RawTable,
    weights: str | None = None,
    counts: str | None = None,
    level: float = 0.95,
) -> tuple[pl.DataFrame, list[Note]]:
    """[class], term, effect, std_error, lower and upper; and notices. Null is what is not known."""
    check_level(level)
    model = model.without_shrinkage()
    weights, kinds = weighing_column(weights, counts), source_kinds(model)
    encoder = InputEncoder(Evaluator(model))
    weighing, notices = _weighing(model, raw, weights)
    more: dict[str, Kind] = dict.fromkeys(weighing, "number")
    predictor = Predictor(model, raw, more | kinds, encoder, leaving_out=True)
    numbers = sloped_columns(model)
    width = len(model.inputs) + len(encoder.evaluator.groups) + (model.margins + 1) ** 2
    step = max(_FEWEST_ROWS, _CELLS_AT_ONCE // width)

    def summed(partition: Partition, frame: pl.DataFrame, rows: Rows) -> dict[Subject, _Sum]:
        w, sums = np.ones(rows.count), dict[Subject, _Sum]()
        if (offset := predictor.offset(rows)) is not None:  # as in fitting, no exposure is no row
            w = w * np.isfinite(offset[:, 0])
        for name in weighing:  # an empty cell is refused only in a column that the user named
            used = (w > 0) & (frame[name].is_not_null().to_numpy() | (name == weights))
            w = w * row_weights(frame[name], used, partition.locate)
        frame, w = (frame.filter(w > 0), w[w > 0]) if kinds else (frame, w[:0])
        for at in range(0, len(w), step):
            _add(sums, dict(_effects(encoder, frame[at : at + step], w[at : at + step], numbers)))
        return sums

    total: dict[Subject, _Sum] = {}
    for sums in predictor.map(summed):
        _add(total, sums)
    if model.features and not total:
        raise InputError.saying(
            "There is no row to average the effects over. Give rows with some weight."
        )
    notices = [*predictor.notices(), *notices]
    for name in numbers:
        if (pair := two_values(model, name)) and not np.isclose(pair[1] - pair[0], 1):
            low, high = (shown(value, is_date=kinds.get(name) == "date") for value in pair)
            message = say(
                "'{name}' has two values, so its effect is the change from {low} to {high}.",
                name=name,
                low=low,
                high=high,
            )
            notices.append(Note("two_values", message, (name,)))
        if name in total and np.isnan(total[name].effect).any():
            message = say(
                "'{name}' has no average slope: a row lies at the edge of its transform.", name=name
            )
            notices.append(Note("extreme", message, (name,)))
    return _table(model, {key: own for key, own in total.items() if own.inputs}, level), notices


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


def _add(total: dict[Subject, _Sum], more: dict[Subject, _Sum]) -> None:
    for subject, own in more.items():
        total[subject] = total[subject] + own if subject in total else own


def _effects(
    encoder: InputEncoder, frame: pl.DataFrame, w: Array, numbers: list[str]
) -> Iterator[tuple[Subject, _Sum]]:
    changes, model = ChangedRows(encoder, frame), encoder.evaluator.model
    gradients = Gradients(encoder.evaluator, changes.rows)

    def predicted(rows: Rows, changed: set[int], v: Array) -> tuple[Array, Array]:
        """Each row's prediction, and the gradient of their sum with the weights v."""
        means, slopes = means_and_slopes(model, encoder.evaluator.margins(rows))
        return means, gradients.of(rows, changed, v[:, None] * slopes.reshape(len(v), -1))

    for name in numbers:
        if (found := changes.around(name)) is None:
            means, gradient = predicted(changes.rows, set(), w)
            every = frozenset(range(len(model.inputs)))
            yield name, _Sum(w.sum(), means[0] * np.nan, gradient * np.nan, every)
            continue
        above, below, apart, changed = found
        has_value = apart > 0
        v = w * has_value / np.where(has_value, apart, 1)
        (high, rising), (low, falling) = (predicted(rows, changed, v) for rows in (above, below))
        yield name, _Sum(w[has_value].sum(), v @ (high - low), rising - falling, frozenset(changed))
    for position, entry in enumerate(model.features):
        if isinstance(entry, LabelInput):
            low, falling = predicted(*changes.at_level(position, 0), w)
            for level in range(1, len(entry.levels)):
                high, rising = predicted(*changes.at_level(position, level), w)
                own = _Sum(w.sum(), w @ (high - low), rising - falling, frozenset([position]))
                yield (position, level), own


def _name(model: ModelData, subject: Subject) -> str:
    if isinstance(subject, str):
        return subject
    entry = model.inputs[subject[0]]
    assert isinstance(entry, LabelInput)
    return f"{entry.name}[{entry.level_name(subject[1])}]"


def _what_is_known(model: ModelData, sums: dict[Subject, _Sum]) -> Iterator[tuple[bool, bool]]:
    """Whether each has an effect, and an error: not where the coefficient table lacks them."""
    terms: dict[tuple[int, int | None], list[int]] = {}
    for position, term in enumerate(model.terms):
        for factor in term.factors:
            if factor.kind != "missing":
                level = factor.index if factor.kind == "level" else None
                terms.setdefault((factor.input, level), []).append(position)
    for subject, own in sums.items():
        level = None if isinstance(subject, str) else subject[1]
        moved = [model.terms[j] for i in own.inputs for j in terms.get((i, level), [])]
        kept = [term for term in moved if None not in term.coefficient]
        has_effect = bool(kept or not moved)
        yield has_effect, has_effect and all(t.at_bound or None not in t.std_error for t in kept)


def _table(model: ModelData, sums: dict[Subject, _Sum], level: float) -> pl.DataFrame:
    classes = model.target.classes if model.margins > 1 else ()
    names = [_name(model, subject) for subject in sums]
    effect = error = np.zeros(0)
    if sums:
        count, weight = len(classes) or 1, np.array([own.weight or np.nan for own in sums.values()])
        has_effect, has_error = np.transpose(list(_what_is_known(model, sums)))
        effect = np.transpose([own.effect for own in sums.values()]) / weight
        gradients = np.stack([own.gradient.T for own in sums.values()], axis=1)
        gradients = gradients.reshape(count, model.margins, len(sums), -1).swapaxes(1, 2)
        error = (
            delta_errors(Evaluator(model), np.concatenate(gradients)).reshape(count, -1) / weight
        )
        effect = np.where(has_effect, effect, np.nan).ravel()
        error = np.where(has_error & (error > 0), error, np.nan).ravel()
    reach = critical_value(level, model.inference.degrees_of_freedom) * error
    columns: dict[str, object] = {}
    if classes:
        columns["class"] = pl.Series([label for label in classes for _ in names], dtype=pl.String)
    columns["term"] = pl.Series(names * (len(classes) or 1), dtype=pl.String)
    columns |= {"effect": effect, "std_error": error}
    return pl.DataFrame(columns | {"lower": effect - reach, "upper": effect + reach}).fill_nan(None)
