"""Scoring a saved model on new rows whose target is known."""

from dataclasses import dataclass, replace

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
from foldwise.model.schema import ModelData
from foldwise.model.scorer import Scorer
from foldwise.notes import Note, listed
from foldwise.reading import RawTable
from foldwise.reading.levels import LevelLookup
from foldwise.reading.table import Kind, Partition


@dataclass(frozen=True)
class NewScores:
    scores: dict[str, Score]  # in the user's units
    lift: tuple[Tenth, ...]
    drift: pl.DataFrame | None  # of all rows, also those with no target
    rows: int  # that were scored
    notices: list[Note]


def score_table(
    model: ModelData,
    raw: RawTable,
    weights: str | None = None,
    counts: str | None = None,
    encoder: InputEncoder | None = None,
    *,
    with_drift: bool = False,
) -> NewScores:
    """Everything comes from one pass over the rows.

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
    predictor = Predictor(model, raw, {target.column: kind, **more}, encoder, leaving_out=True)
    sizes = [term.standardised for term in model.terms if term.factors]
    slopes = np.array([*sizes, *(np.std(shape.values, axis=(1, 2)) for shape in model.shapes)])
    scorer = Scorer(family, target, np.array(model.baseline), rounding_step(raw.rows, slopes))

    def score(
        partition: Partition, frame: pl.DataFrame, rows: Rows
    ) -> tuple[Tally | None, BinWeights | None, int, int]:
        """The tally, the bins, and how many rows are scored and how many lack a value."""
        truth, z = frame[target.column], predictor.margins(rows)
        w = selection.weigh(frame, partition.locate)
        used = np.flatnonzero((w > 0) & ~np.isnan(z[:, 0]))  # an empty offset leaves no margin
        lacking = len(frame) - len(frame.drop_nulls(needed))
        binned = meter.count(frame, rows, z, partition.locate) if meter else None
        if not len(used):
            return None, binned, 0, lacking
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
        z, offset = z[used], predictor.offset(rows)
        offset = None if offset is None else offset[used]
        tally = scorer.tally(z, y, w[used], partition.start + used, offset=offset)
        return tally, binned, len(used), lacking

    total: Tally | None = None
    in_bins: BinWeights | None = None
    scored = unlabelled = 0
    for tally, binned, rows, without_target in predictor.map(score):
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
    return NewScores(
        summarise(total, counted=bool(counts)),
        lift_table(total, target.modelled),
        meter.table(in_bins) if meter else None,
        scored,
        notices + (meter.notices if meter else []),
    )
