"""Scoring a saved model on new rows whose target is known."""

import numpy as np

from foldwise.columns.inputs import row_weights
from foldwise.errors import InputError
from foldwise.metrics.scores import (
    EXACT_RANKS_UP_TO,
    Score,
    Tally,
    bucket_of,
    summarise,
    tally_classes,
    tally_numbers,
)
from foldwise.model.prediction import Predictor, back_transform
from foldwise.model.schema import ModelData
from foldwise.notes import Note, counted, listed
from foldwise.reading import RawTable
from foldwise.reading.levels import LevelLookup
from foldwise.reading.table import Kind


def score_table(
    model: ModelData, raw: RawTable, weights: str | None = None
) -> tuple[dict[str, Score], int, list[Note]]:
    """The scores, in the user's units; the number of rows scored; and notices."""
    target = model.target
    kind: Kind = "label" if target.classes and target.kind == "number" else target.kind
    more: dict[str, Kind] = {weights: "number"} if weights else {}
    predictor = Predictor(model, raw, {target.column: kind, **more})
    spread = 0.0
    if raw.rows > EXACT_RANKS_UP_TO:
        spread = float(np.linalg.norm([t.standardised for t in model.terms if t.factors]))
    total: Tally | None = None
    scored = unlabelled = 0
    for partition in predictor.table.partitions:
        frame, rows = predictor.load(partition)
        truth = frame[target.column]
        known = truth.is_not_null().to_numpy()
        w = row_weights(frame[weights], known, partition.locate) if weights else known * 1.0
        used = np.flatnonzero(w > 0)
        scored, unlabelled = scored + len(used), unlabelled + truth.null_count()
        if not len(used):
            continue
        z = predictor.margins(rows)[used]
        bucket = bucket_of(partition.start + used)
        if target.classes:
            y = LevelLookup(target.modelled)(truth)[used]
            if y.max() == len(target.classes):
                row = int(used[y.argmax()])
                raise InputError(
                    f"Column '{target.column}', {partition.locate(row)}: '{truth[row]}' is not one "
                    f"of the model's classes, {listed(target.classes)}. Mend or remove the row."
                )
            tally = tally_classes(z, y, w[used], bucket, target.threshold, spread)
        else:
            y = truth.to_numpy()[used].astype(float)
            predicted = back_transform(target, z[:, 0])
            tally = tally_numbers(predicted, y, w[used], bucket, model.baseline[0])
        total = tally if total is None else total + tally
    if total is None:
        raise InputError(f"No row has a value in '{target.column}', so none can be scored.")
    notices = predictor.notices()
    if unlabelled:
        message = f"Left out {counted(unlabelled, 'row')} with no value in '{target.column}'."
        notices.append(Note("missing", message, (target.column,)))
    shares = np.array(model.baseline) if target.classes else None
    return summarise(total, shares, clustered=False), scored, notices
