"""The candidates to try, and the stack of models that they make."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from foldwise.engine.problem import Problem
from foldwise.engine.training_set import Stack, TrainingSet
from foldwise.model.schema import Candidate
from foldwise.numerics.arrays import Array
from foldwise.penalties.elastic_net import ElasticNet
from foldwise.penalties.signs import allowed_pull
from foldwise.solvers.curvature import has_hessians


def is_underdetermined(problem: Problem, train: TrainingSet, degree: int) -> bool:
    """Whether a model with no penalty has at least as many terms as the rows can fix."""
    terms = problem.identifier.included(train, degree, np.ones(problem.layout.terms, bool)).sum()
    return bool(terms > min(train.rows, train.weight if train.lightest >= 1 else np.inf))


def default_alphas(
    problem: Problem, train: TrainingSet, l1_ratio: float, degree: int
) -> list[float]:
    """From the near-empty model down to no penalty, where a model with none can be trusted."""
    factor = np.tile(problem.layout.penalty_factor, train.outputs)
    terms = np.tile(train.fold_map.present & (problem.layout.degree <= degree), train.outputs)
    penalised = terms & (factor > 0)
    if not penalised.any():
        return [0.0]
    tall = has_hessians(train) and not is_underdetermined(problem, train, degree)
    count = 39 if problem.needs_no_rows else 19
    if l1_ratio:
        # The least penalty that keeps every coefficient at zero.
        signs = np.tile(problem.layout.signs, train.outputs)
        pull = allowed_pull(train.null_gradient(), signs)[penalised] / factor[penalised]
        top = max(pull.max(), 1e-6 * train.gradient_unit) / l1_ratio
        alphas = np.geomspace(top, top * l1_ratio * (1e-4 if tall else 1e-2), count)
    else:
        # A ridge penalty compares with the curvature, which only a log link ties to the target.
        numbers = (train.fold_map.present & problem.layout.is_numeric).sum()
        top = 10 ** np.ceil(np.log10(max(numbers, 10))) * 10 * train.family.usual_curvature
        alphas = np.geomspace(top, 1e-5 if tall or numbers < train.rows / 10 else 1e-3, count)
        alphas *= train.steepness
    rounded = [float(f"{alpha:.3g}") for alpha in alphas[1:]]
    return [float(alphas[0]), *rounded, *[0.0] * tall]


def make_candidates(
    problem: Problem,
    train: TrainingSet,
    alphas: Sequence[float] | None,
    l1_ratios: Sequence[float],
    degrees: Sequence[int],
) -> list[Candidate]:
    """With no `alphas`, the grid comes from the training rows."""
    candidates = []
    for degree, l1_ratio in itertools.product(degrees, l1_ratios):
        own = default_alphas(problem, train, l1_ratio, degree) if alphas is None else alphas
        candidates += [Candidate(alpha, l1_ratio, degree) for alpha in own]
    return candidates


def mild_ridge(train: TrainingSet) -> float:
    """A standard normal prior on each standardised coefficient."""
    return float(train.steepness / max(train.weight, train.rows))


def unvalidated_candidates(
    problem: Problem, train: TrainingSet, l1_ratio: float, degree: int
) -> list[Candidate]:
    """In order of preference: no penalty if that fit exists, else a mild one."""
    grid = default_alphas(problem, train, l1_ratio, degree)
    mild = grid[0] / 100 if l1_ratio else mild_ridge(train)
    unpenalised = [Candidate(0.0, l1_ratio, degree)] * (grid[-1] == 0)
    return [*unpenalised, Candidate(mild, l1_ratio, degree)]


def make_stack(
    problem: Problem, trains: Sequence[TrainingSet], candidates: Sequence[Candidate]
) -> Stack:
    """Every candidate for the first training set, then every candidate for the next."""
    alpha, l1_ratio = np.tile([(c.alpha, c.l1_ratio) for c in candidates], (len(trains), 1)).T
    kinds = [(candidate.degree, candidate.alpha > 0) for candidate in candidates]
    free = []
    for train in trains:
        masks = {
            kind: problem.identifier.free(train, kind[0], penalised=kind[1]) for kind in set(kinds)
        }
        free += [masks[kind] for kind in kinds]
    factor = np.tile(problem.layout.penalty_factor, problem.family.outputs)
    signs = np.tile(problem.layout.signs, problem.family.outputs)
    penalty = ElasticNet.sharing(alpha * l1_ratio, alpha * (1 - l1_ratio), factor, signs)
    return Stack(np.repeat(np.arange(len(trains)), len(candidates)), penalty, np.array(free))


def with_mild_ridge(stack: Stack, trains: Sequence[TrainingSet], terms: Array) -> Stack:
    """The same models, with a mild ridge penalty on those of `terms` that had no penalty."""
    penalty, added = stack.penalty, stack.unpenalised & np.tile(terms, trains[0].outputs)
    assert isinstance(penalty, ElasticNet)
    l2 = np.where(penalty.strength > 0, penalty.l2, 1)
    mild = np.array(list(map(mild_ridge, trains)))[stack.train] / (penalty.l1 + l2)
    factors = penalty.table[penalty.profile] * (penalty.strength > 0)[:, None]
    table = np.where(added, mild[:, None], factors)
    eased = replace(penalty, l2=l2, table=table, profile=np.arange(len(stack)))
    return replace(stack, penalty=eased)


def pure_terms(problem: Problem, train: TrainingSet) -> Array:
    """(terms, sides): true where a 0/1 term is never 1 on that side, which is separation.

    A side is a class, or being above 0, or for a share being below 1.
    """
    cross = train.cross[:, train.family.sides or slice(0)]
    together = cross + train.fold_map.mean[:, None] * cross[0]
    absent = together < max(0.5 * train.lightest / train.weight, 1e-15)
    indicator = train.fold_map.present & ~problem.layout.is_numeric
    indicator[0] = False
    return np.asarray(train.family.separated(absent) & indicator[:, None] & (cross[0] > 0))
