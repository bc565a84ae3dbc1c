"""The difference of two fits' losses, with a paired 95% interval.

    difference = Σ w (a's loss − b's loss) / Σ w

What the two models get wrong alike cancels row by row, so the interval is far narrower than those
of the two losses would suggest. It is the interval of `gain`, with `a` in the baseline's place.
"""

from dataclasses import dataclass

import numpy as np

from foldwise.errors import InputError
from foldwise.messages import say
from foldwise.metrics.scores import summarise
from foldwise.metrics.tally import (
    BASELINE_LOSS,
    BUCKETS,
    LOSS,
    SQUARED_WEIGHT,
    WEIGHT,
    tally_numbers,
)
from foldwise.notes import Note
from foldwise.numerics.arrays import Array
from foldwise.workflow.comparing.matching import require_match
from foldwise.workflow.comparing.record import LossRecord
from foldwise.workflow.comparing.sums import Buckets, PartSums


@dataclass(frozen=True)
class Difference:
    """a's loss less b's, so above 0 favours b. Too few rows or groups give no interval."""

    value: float
    lower: float | None
    upper: float | None
    a: float
    b: float
    rows: int


@dataclass(frozen=True)
class Paired:
    target: str
    loss: str
    a: str  # each model, in a few words
    b: str
    validation: Difference | None
    test: Difference | None
    notes: tuple[Note, ...]


def pair(a: LossRecord, b: LossRecord) -> Paired:
    require_match(a, b)
    notes, loss, field = [], a.loss, "loss"
    if a.loss != b.loss:
        loss, field = say("mean squared error"), "squared_error"
        message = say(
            "The fits report different losses ({a}; {b}), so both are scored by their mean squared "
            "error in the units of '{target}'.",
            a=a.loss,
            b=b.loss,
            target=a.target,
        )
        notes.append(Note("scale", message))
    if any(part.bucket_hash != b.parts[name].bucket_hash for name, part in a.parts.items()):
        message = say(
            "The fits found different copies of rows, so the intervals are approximate: those of "
            "independent rows, widened as much as clustering widens that of either fit's own loss."
        )
        notes.append(Note("duplicates", message))
    found = {
        name: _difference(part, b.parts[name], field, counted="counts" in a.columns)
        for name, part in a.parts.items()
    }
    validation, test = found.get("validation"), found.get("test")
    notes.append(Note("choosing", _advice(has_folds=bool(validation), has_test=bool(test))))
    return Paired(a.target, loss, a.model, b.model, validation, test, tuple(notes))


def _advice(*, has_folds: bool, has_test: bool) -> str:
    if not has_folds:
        return say(
            "There are no folds to choose on. If you choose on the test rows, they are no longer a "
            "test, and the chosen model's score will flatter it."
        )
    if not has_test:
        return say(
            "Choose on validation. That flatters the chosen model, and no test rows are left."
        )
    return say("Choose on validation, so that the test stays a test. Then report the test score.")


def _difference(a: PartSums, b: PartSums, field: str, *, counted: bool) -> Difference:
    def losses(own: Buckets) -> Array:
        if not getattr(own, field):
            raise InputError.saying(
                "One fit's predictions are so large that its loss overflows, so there is no "
                "difference to measure. See that fit's notes."
            )
        return np.asarray(np.divide(getattr(own, field), sum(own.weight)))

    def reach(part: PartSums, own: Buckets, first: Array, second: Array | float) -> float:
        return _reach(own, first, second, counted=counted and own is part.by_row)

    is_shared = a.bucket_hash == b.bucket_hash
    one, other = ((own.by_cluster if is_shared else None) or own.by_row for own in (a, b))
    first, second = losses(one), losses(other)
    half = reach(a, one, first, second)
    if not is_shared:
        widenings = [1.0]
        for part in (a, b):
            both = part.by_row, part.by_cluster or part.by_row
            apart, together = (reach(part, own, losses(own), 0) for own in both)
            widenings.append(together / apart if apart else 1.0)
        half *= float(np.max(widenings))
    value = float(first.sum() - second.sum())
    lower, upper = (value - half, value + half) if np.isfinite(half) else (None, None)
    return Difference(value, lower, upper, float(first.sum()), float(second.sum()), a.rows)


def _reach(buckets: Buckets, first: Array, second: Array | float, *, counted: bool) -> float:
    """Half the interval's width, from each bucket's part of two mean losses; NaN if it has none."""
    zeros, total = np.zeros(BUCKETS), sum(buckets.weight)
    tally = tally_numbers(zeros, zeros, zeros, np.arange(BUCKETS), 0.0)  # an empty one
    tally.sums[:, WEIGHT], tally.sums[:, SQUARED_WEIGHT] = buckets.weight, buckets.squared_weight
    tally.sums[:, BASELINE_LOSS], tally.sums[:, LOSS] = total * first, total * second
    gain = summarise(tally, counted=counted).get("gain")
    return np.nan if gain is None or gain.upper is None else gain.upper - gain.value
