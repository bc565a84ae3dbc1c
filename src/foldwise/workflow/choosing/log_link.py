"""A log link as one more candidate of the open linear model.

Prices and durations are often products of their causes, which an additive model needs many pairs
to follow. The candidate is fitted as a Poisson model, and judged by its squared error.
"""

from dataclasses import replace

import numpy as np

from foldwise.families import LogLinear
from foldwise.shaping.contest import Contest, held_back, paired_gain
from foldwise.shaping.learning import Brief
from foldwise.shaping.saving import FinalShaped
from foldwise.tuning.search import Trained
from foldwise.tuning.validation import Round, Validation
from foldwise.workflow.row_sets import RowSets

FAMILY = LogLinear()
_FEWEST_ROWS = 300
_LEAST_FANNING = 0.2  # the correlation of the errors' sizes with the predictions
_LEAST_GAIN, _ERRORS = 0.03, 2.0  # as a share of the loss, and in standard errors
_ROOM = 2.0  # a prediction may be this many times the largest target


def is_worth_trying(row_sets: RowSets, brief: Brief, additive: Contest) -> bool:
    """Where effects multiply, errors grow with the prediction. A trend would grow without end."""
    options, outcome, held = row_sets.options, row_sets.prepared.outcome, additive.held
    is_open = brief.pairs and not brief.trends and options.se != "classical"
    if not is_open or outcome.task != "linear" or outcome.ends[0] < 0 or held is None:
        return False
    if len(held.y) < _FEWEST_ROWS or not np.ptp(held.predicted):
        return False
    sizes = np.abs(held.y - held.predicted)
    return bool(np.ptp(sizes) and np.corrcoef(sizes, held.predicted)[0, 1] > _LEAST_FANNING)


def wins(multiplied: Contest, additive: Contest, *, counted: bool) -> bool:
    own, other = multiplied.held, additive.held
    assert own is not None and other is not None
    before, after = (np.square(held.y - held.predicted) for held in (other, own))
    gains = before - after
    if np.average(gains, weights=own.w) < _LEAST_GAIN * np.average(before, weights=own.w):
        return False
    usual, error = paired_gain(own.clusters, own.w, held_back(gains), counted=counted)
    return usual > _ERRORS * error


def ceiling(row_sets: RowSets) -> float:
    """The most that is predicted, as a far value in a new row would otherwise be exponentiated."""
    return float(f"{_ROOM * row_sets.prepared.outcome.ends[1]:.2g}")


def as_linear(trained: Trained) -> Trained:
    """The same predictions, scored as those of a linear model."""
    return trained.with_family(FAMILY)


def folds_as_linear(folds: Validation) -> Validation:
    def converted(round_: Round) -> Round:
        trains = [replace(train, family=FAMILY) for train in round_.trains]
        return replace(round_, problem=round_.problem.with_family(FAMILY), trains=trains)

    return replace(folds, models=[(converted(round_), b) for round_, b in folds.models])


def final_as_linear(final: FinalShaped) -> FinalShaped:
    """The Poisson likelihood was only a way to fit it, so its statistics go."""
    trained, parameters = as_linear(final.trained), final.uncertainty.parameters
    uncertainty = replace(
        final.uncertainty,
        residual_sd=trained.training_loss() ** 0.5,
        statistics={"parameters": parameters} if np.isfinite(parameters) else {},
    )
    return replace(final, trained=trained, uncertainty=uncertainty)
