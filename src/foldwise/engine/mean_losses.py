"""The reported loss of fitted models on any mix of cells."""

from collections.abc import Sequence

import numpy as np

from foldwise.engine.derivatives import GradientKernel
from foldwise.engine.problem import Problem
from foldwise.engine.training_set import TrainingSet
from foldwise.numerics.arrays import Array


def mean_losses(problem: Problem, trains: Sequence[TrainingSet], b: Array, mixes: Array) -> Array:
    """The loss of b[t, m] on the rows that mixes[t] counts, shaped (training sets, models)."""
    if len({train.family for train in trains}) > 1:  # each has learned its own values
        each = ((problem.with_family(own.family), slice(t, t + 1)) for t, own in enumerate(trains))
        return np.concatenate([_batch(own, trains[at], b[at], mixes[at]) for own, at in each])
    batches = problem.memory.batches(len(b), b[0].size)
    return np.concatenate([_batch(problem, trains[some], b[some], mixes[some]) for some in batches])


def _batch(problem: Problem, trains: Sequence[TrainingSet], b: Array, mixes: Array) -> Array:
    shared = [train.for_new_rows(problem.layout, own) for train, own in zip(trains, b, strict=True)]
    if problem.needs_no_rows:
        return np.array([_squared_error(problem, *one) for one in zip(shared, mixes, strict=True)])
    place = np.repeat(np.arange(len(trains)), b.shape[1])
    stacked = problem.family.exact, np.concatenate(shared, axis=2), mixes, place
    totals = problem.source.reduce(GradientKernel(*stacked, with_gradient=False))
    losses = problem.family.score_factor * totals.loss / np.maximum(totals.weight, 1e-300)
    return np.asarray(losses.reshape(len(trains), -1))


def _squared_error(problem: Problem, shared: Array, mix: Array) -> Array:
    v, moments = shared[:, 0], problem.moments.of(mix)
    total = moments.target_squares + (v * (moments.times(v) - 2 * moments.targets)).sum(0)
    size = moments.target_squares + (np.sqrt(moments.squares) @ np.abs(v)) ** 2
    if (total < 1e-6 * size).any():  # the subtraction has left too few digits
        root = problem.identifier.root_of(mix)
        total = np.square(root[:, :-1] @ v - root[:, -1:]).sum(axis=0)
    return np.asarray(total / max(moments.sums[0], 1e-300))
