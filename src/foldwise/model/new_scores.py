"""Scoring a saved model on new rows whose target is known."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from foldwise.columns.atoms import Atom
from foldwise.columns.selection import Selection
from foldwise.errors import InputError
from foldwise.messages import say_counted
from foldwise.metrics.lift import Tenth, lift_table
from foldwise.metrics.scores import Score, summarise
from foldwise.metrics.tally import Tally, rounding_step
from foldwise.model.applying.encoding import InputEncoder
from foldwise.model.evaluator import Rows
from foldwise.model.prediction import Predictor, weighing_column
from foldwise.model.review.drift import BinWeights, DriftMeter
from foldwise.model.review.group_scores import GroupSums, group_table
from foldwise.model.review.groups import Groups
from foldwise.model.schema import ModelData
from foldwise.model.scorer import Scorer
from foldwise.notes import Note, listed
from foldwise.numerics.arrays import Array
from foldwise.reading import RawTable
from foldwise.reading.levels import LevelLookup
from foldwise.reading.names import find_columns
from foldwise.reading.table import Kind, Partition


@dataclass(frozen=True)
class NewScores:
    scores: dict[str, Score]  # in the user's units
    lift: tuple[Tenth, ...]
    drift: pl.DataFrame | None  # of all rows, also those with no target
    rows: int  # that were scored
    notices: list[Note]
    groups: pl.DataFrame | None  # a line for each group of the column `by`


def _grouped(read: Callable[..., Predictor], column: str) -> tuple[Predictor, Groups]:
    """A column that cannot be typed, such as the grades 1, 2 and X, may still be a few labels."""

    def as_kind(kind: Kind | None) -> tuple[Predictor, Groups]:
        predictor = read(also={column: kind})
        return predictor, Groups.of(predictor.table, column)

    try:
        return as_kind(None)
    except InputError:
        with suppress(InputError):
            return as_kind("label")
        raise


def score_table(
    model: ModelData,
    raw: RawTable,
    weights: str | None = None,
    counts: str | None = None,
    encoder: InputEncoder | None = None,
    *,
    with_drift: bool = False,
    by: str | None = None,
) -> NewScores:
    """Everything comes from one pass over the rows, after a look at the column `by` alone.

    Only the ratios of `weights` matter. `counts` says how many times each row occurred.
    """
    weights = weighing_column(weights, counts)
    if counts and model.target.trials:
        raise InputError.saying(
            "This model counts trials already. Give --weights in place of --counts."
        )
    target, family = model.target, model.family
    kind: Kind = "label" if target.classes and target.kind == "number" else target.kind
    selection = Selection(
        Atom(target.column), weights, exposure=model.exposure, trials=target.trials
    )
    selection = replace(selection, complete=tuple(selection.sizes))
    needed = list(filter(None, [target.column, target.trials]))
    more: dict[str, Kind] = dict.fromkeys(filter(None, [weights, *selection.sizes]), "number")
    meter = DriftMeter(model, raw, weights, counted=bool(counts)) if with_drift else None
    more |= meter.needed if meter else {}
    read = partial(Predictor, model, raw, {target.column: kind, **more}, encoder, leaving_out=True)
    predictor, groups = (
        (read(), None) if by is None else _grouped(read, *find_columns([by], raw.columns))
    )
    sizes = [term.standardised for term in model.terms if term.factors]
    slopes = np.array([*sizes, *(np.std(shape.values, axis=(1, 2)) for shape in model.shapes)])
    scorer = Scorer(family, target, np.array(model.baseline), rounding_step(raw.rows, slopes))

    def score(
        partition: Partition, frame: pl.DataFrame, rows: Rows
    ) -> tuple[Tally | None, BinWeights | None, dict[int, GroupSums], int, int]:
        """The tally, the bins, the groups, and how many rows are scored and lack a value."""
        truth, z = frame[target.column], predictor.margins(rows)
        w = selection.weigh(frame, partition.locate)
        used = np.flatnonzero((w > 0) & ~np.isnan(z[:, 0]))  # an empty offset leaves no margin
        lacking = len(frame) - len(frame.drop_nulls(needed))
        binned = meter.count(frame, rows, z, partition.locate) if meter else None
        if not len(used):
            return None, binned, {}, 0, lacking
        if target.classes:
            y = LevelLookup(target.modelled)(truth)[used]
            if y.max() == len(target.classes):
                row = int(used[y.argmax()])
                raise InputError.saying(
                    "Column '{column}', {place}: '{truth}' is not one of the model's classes, "
                    "{classes}. Mend or remove the row.",
                    column=target.column,
                    place=partition.locate(row),
                    truth=truth[row],
                    classes=listed(target.classes),
                )
        else:
            y = truth.cast(pl.Float64).to_numpy()
            y, w = selection.per_trial(family, frame, y, w, partition.locate)
            y = y[used]
        z, w, offset = z[used], w[used], predictor.offset(rows)
        offset = None if offset is None else offset[used]

        def tally(at: Array | slice) -> Tally:
            own = None if offset is None else offset[at]
            return scorer.tally(z[at], y[at], w[at], partition.start + used[at], offset=own)

        def sums(at: Array) -> GroupSums:
            exposure = np.ones(len(at))
            if model.exposure:
                exposure = frame[model.exposure].gather(used[at]).cast(pl.Float64).to_numpy()
            own = z[at], y[at], w[at], exposure
            return GroupSums.of(model, tally(at), *own, counted=bool(counts))

        grouped = (
            {group: sums(at) for group, at in groups.members(partition, used)} if groups else {}
        )
        return tally(slice(None)), binned, grouped, len(used), lacking

    total: Tally | None = None
    in_bins: BinWeights | None = None
    scored = unlabelled = 0
    in_groups: dict[int, GroupSums] = {}
    for tally, binned, grouped, rows, without_target in predictor.map(score):
        for group, own in grouped.items():
            in_groups[group] = in_groups[group] + own if group in in_groups else own
        in_bins = binned if in_bins is None else in_bins + binned
        scored, unlabelled = scored + rows, unlabelled + without_target
        if tally is not None:
            total = tally if total is None else total + tally
    if total is None:
        names = listed([target.column, *selection.sizes])
        raise InputError.saying(
            "No row has a value in {names}, so none can be scored.", names=names
        )
    notices = predictor.notices()
    if unlabelled:
        names = listed(needed, last="or")
        message = say_counted(
            "Left out {count:,.0f} row with no value in {names}.",
            "Left out {count:,.0f} rows with no value in {names}.",
            unlabelled,
            names=names,
        )
        notices.append(Note("missing", message, tuple(needed)))
    scores = summarise(total, counted=bool(counts))
    return NewScores(
        scores,
        lift_table(total, target.modelled),
        meter.table(in_bins) if meter else None,
        scored,
        notices + (meter.notices if meter else []),
        group_table(model, groups, in_groups, scores, counted=bool(counts)) if groups else None,
    )
