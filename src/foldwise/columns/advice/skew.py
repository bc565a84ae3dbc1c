"""Noticing a target that a family with a log link would suit better than a linear model."""

import numpy as np

from foldwise.columns.numeric.summary import NumberProfile
from foldwise.messages import say
from foldwise.notes import Note
from foldwise.numerics.arrays import Array

_FEWEST_ROWS, _TRIMMED = 30, 0.005  # a few wild values make no skewed column
_SKEWED, _SKEWED_COUNT = 1.0, 0.5
_MANY = 0.03  # as a share of the rows


def family_notes(name: str, found: NumberProfile, sample: Array) -> list[Note]:
    """`sample` has some of the target's values."""
    if found.low < 0 or len(sample) < _FEWEST_ROWS:
        return []
    y = np.minimum(sample, np.quantile(sample, 1 - _TRIMMED))
    y = y if np.ptp(y) else sample
    if not np.ptp(y):
        return []
    skew, is_whole = np.mean(((y - y.mean()) / y.std()) ** 3), not (sample % 1).any()
    kind, advice = say("a count"), "--task poisson"
    if is_whole and found.low == 0 and np.mean(y == 1) >= _MANY and skew > _SKEWED_COUNT:
        advice = say("--task poisson, with --exposure if rows had unequal chances")
    elif skew < _SKEWED:
        return []
    elif found.high <= 1:
        kind, advice = say("a share"), "--task logistic"
    elif found.low > 0:
        kind = say("a skewed amount")
        advice = say("--task gamma, or poisson for a count") if is_whole else "--task gamma"
    elif np.mean(y == 0) >= _MANY or not is_whole:
        kind, advice = say("an amount with zeros"), "--task tweedie"
    message = say(
        "'{name}' looks like {kind}. A linear model's effects can add up to below 0, so try "
        "{options}.",
        name=name,
        kind=kind,
        options=advice,
    )
    return [Note("family", message, (name,))]
