"""Giving the saved model what its prediction intervals need, from the folds' errors."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from msgspec.structs import replace

from foldwise.columns.inputs import LabelInput, TextInput
from foldwise.engine.places.source import Place
from foldwise.inference.calibration import (
    FEWEST_ROWS,
    error_quantiles,
    has_enough_rows,
    score_quantiles,
)
from foldwise.inference.importance import UsedRows
from foldwise.inference.uneven_noise import Column, noise_factors, precision_power
from foldwise.inference.variance_function import FEWEST_HELD_OUT, Observed, learn_spread
from foldwise.model.applying.noise_scale import Precision
from foldwise.model.intervals import held_out_quantile
from foldwise.model.model import Model
from foldwise.model.schema import ErrorQuantiles
from foldwise.numerics.arrays import Array
from foldwise.reading.names import unnamed
from foldwise.reading.table import Partition
from foldwise.system.threads import parallel_map
from foldwise.workflow.findings import HeldOut
from foldwise.workflow.preparation import Prepared
from foldwise.workflow.results.training_reference import bin_numbers

_MOST_TRIED = 40  # inputs; each is read once more from the table
_MOST_BINS, _ROWS_PER_BIN, _ROWS_FOR_EDGES = 50, 40, 8000


def with_intervals(model: Model, prepared: Prepared, folds: HeldOut | None, place: Place) -> Model:
    """The model must have its importance."""
    if not (model.target.classes or model.target.quantile):  # theirs are of the estimate alone
        model = _with_noise(model, prepared, folds, place)
    return _with(model, unseen_variances=_unseen_variances(model, prepared))


def _with_noise(model: Model, prepared: Prepared, folds: HeldOut | None, place: Place) -> Model:
    selection = prepared.selection
    if selection.trials and selection.weighing:  # only their product is kept
        folds = None
    # Classical errors take weights as precisions. Otherwise they may be a survey's.
    has_weights = selection.weights is not None and not selection.trials
    power = float(has_weights and prepared.errors == "classical")
    if folds is None or len(folds.rows) < FEWEST_HELD_OUT:
        return _with_precision(_errors(model, prepared, folds)[0], prepared, power)

    w = np.ones(len(folds.rows)) if selection.trials else folds.weights
    model, z, errors = _errors(model, prepared, folds)
    tried = _tried_inputs(model) if len(z) >= FEWEST_ROWS else []
    names = [*(model.inputs[at].column for at in tried), *filter(None, [selection.group])]
    rows = UsedRows(_read_rows(prepared, place, names, folds.rows), w)
    clusters = None
    if selection.group or selection.compared:  # copies of a row have the same error
        keys = rows.frame[selection.group] if selection.group else pl.Series(folds.actual - z)
        clusters = unnamed(keys).rank("dense").cast(pl.Int64).to_numpy()
    if has_weights and (not power or len(z) >= FEWEST_ROWS):
        power = precision_power(errors - np.median(errors), w, clusters, power)
    model, scale = _with_precision(model, prepared, power), w ** (-power / 2)
    w = w ** (1 - power)  # a precision makes a row's error smaller, and no more common
    if not has_enough_rows(w):
        return model
    if power:
        model, z, errors = _errors(model, prepared, folds, w)

    centres = held_out_quantile(_quantiles(model, folds, z, errors, w), z, 0.5)
    errors = (errors - centres) / scale
    columns = list(parallel_map(partial(_column, model, rows), tried))
    factors = noise_factors(z, errors, w, columns, clusters)
    errors /= math.prod(found.at(rows.values(model, found.input)) for found in factors)
    quantiles = _quantiles(model, folds, z, centres + errors, w)
    return _with(model, error_quantiles=quantiles, noise_factors=factors)


def _with(model: Model, **fields: Any) -> Model:
    return replace(model, inference=replace(model.inference, **fields))


def _errors(
    model: Model, prepared: Prepared, folds: HeldOut | None, w: Array | None = None
) -> tuple[Model, Array, Array]:
    """The model with any spread, and the held-out predictions and errors.

    For a count, an amount or a share, those are margins, and normal scores under its spread.
    """
    none = np.zeros(0)
    if not model.family.has_deviance:
        z = model.family.mean(folds.margins[:, 0]) if folds else none
        return model, z, folds.actual - z if folds else none
    selection, drawn = prepared.selection, prepared.sample.others
    drawn = drawn.filter(selection.weigh(drawn, str) > 0)
    targets = drawn[model.target.column].cast(float).to_numpy()
    trials = drawn[selection.trials].cast(float).to_numpy() if selection.trials else None
    held_out = None
    if folds:
        w = folds.weights if w is None else w
        held_out = Observed(folds.margins[:, 0], folds.actual, w, folds.offsets)
    dispersion = model.inference.statistics.get("dispersion")
    spread, scores = learn_spread(model.family, targets, trials, dispersion, held_out)
    return (
        _with(model, spread=spread),
        model.family.natural(held_out.z) if held_out else none,
        scores,
    )


def _quantiles(model: Model, folds: HeldOut, z: Array, errors: Array, w: Array) -> ErrorQuantiles:
    if model.family.has_deviance:
        return score_quantiles(z, errors, w)
    return error_quantiles(z, errors, w, never_negative=bool(folds.actual.min() >= 0))


def _with_precision(model: Model, prepared: Prepared, power: float) -> Model:
    column, unit = prepared.selection.weights, prepared.selection.mean_weight
    if not (column and power):
        return model
    weights = prepared.used_rows().weights
    usual = unit * float(np.mean(weights[weights > 0] ** -power) ** (-1 / power))
    return _with(model, precision=Precision(column, power, unit, usual))


def _tried_inputs(model: Model) -> list[int]:
    """In a wide model, those that move the prediction most."""
    by_size = sorted(model.importance, key=lambda effect: -effect.size)
    inputs = [*(at for effect in by_size for at in effect.inputs), *range(len(model.inputs))]
    # A text's effect was fitted to these very rows, so it would pass for a guide to their errors.
    usable = (at for at in dict.fromkeys(inputs) if not isinstance(model.inputs[at], TextInput))
    return list(usable)[:_MOST_TRIED]


def _column(model: Model, rows: UsedRows, position: int) -> Column:
    entry, x = model.inputs[position], rows.values(model, position)
    if isinstance(entry, LabelInput):
        return Column(position, x, len(entry.levels) + 1)
    count = min(_MOST_BINS, len(x) // _ROWS_PER_BIN)
    some = x[:: 1 + len(x) // _ROWS_FOR_EDGES]
    [bins] = bin_numbers([some], np.full(len(some), 1 / len(some)), count)
    return Column(position, x, len(bins.shares), bins.edges)


def _read_rows(prepared: Prepared, place: Place, names: Sequence[str], rows: Array) -> pl.DataFrame:
    """These columns at these rising positions in the table."""
    if not names:
        return pl.DataFrame()
    take = partial(_take, list(dict.fromkeys(names)), rows)
    return pl.concat(place.map(take, prepared.table.partitions), how="vertical_relaxed")


def _take(names: list[str], rows: Array, partition: Partition) -> pl.DataFrame:
    first, end = rows.searchsorted([partition.start, partition.start + partition.rows])
    return partition.load(names)[rows[first:end] - partition.start]


def _unseen_variances(model: Model, prepared: Prepared) -> dict[str, float]:
    """By label: a new level's effects vary as those of the known levels do."""
    group, drawn, variances = prepared.selection.group, prepared.sample.others, {}
    for position, entry in enumerate(model.features):
        if not isinstance(entry, LabelInput):
            continue
        if group and not prepared.selection.time:
            pairs = drawn.select(list({entry.column, group})).n_unique()
            if pairs == drawn[entry.column].n_unique() and model.inference.error_quantiles:
                continue  # its levels were held out whole, so the errors have this in them
        sizes = [effect.size for effect in model.importance if position in effect.inputs]
        same = sum(share * share for share in entry.shares)
        # The average of a few levels is itself uncertain: (k + 1) / (k − 1) for k equal ones.
        variance = sum(size * size for size in sizes) * (1 + same) / max(1 - same, 1e-9)
        if 0 < variance < math.inf:
            variances[entry.name] = float(f"{variance:.6g}")
    return variances
