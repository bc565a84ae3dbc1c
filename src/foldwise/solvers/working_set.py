"""L1 penalties on a wide design: solve on a few promising terms, then check all the others."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from foldwise.engine.costs import RowCost
from foldwise.engine.memory import NARROW
from foldwise.engine.problem import Problem
from foldwise.engine.training_set import Stack, TrainingSet, first_alike, runs
from foldwise.numerics.arrays import Array
from foldwise.penalties.signs import allowed_pull
from foldwise.solvers.solution import Solution, Status
from foldwise.system.threads import parallel_map

_FEWEST_TERMS, _GROWTH = 300, 0.5  # how many terms join those that are in use
_PENALTIES_AT_ONCE, _NEWTON_PENALTIES_AT_ONCE = 12, 8  # a wasted Newton fit costs more

Solve = Callable[[RowCost, Stack, Array], Solution]


@dataclass
class _Path:
    """One fit's models, from the strongest penalty down."""

    train: TrainingSet
    models: Array  # those still to solve
    b: Array  # where the next one starts
    priority: Array  # for each term, its gradient over the penalty: above 1 it wants to enter
    required: Array  # terms that a check found missing

    stride: int  # how many penalties to try with one set of terms

    def working_set(self, stack: Stack) -> Array:
        free = stack.free[self.models[0]].reshape(self.train.outputs, -1).any(axis=0)
        chosen = self.required | self.b.reshape(self.train.outputs, -1).any(axis=0)
        chosen |= free & (stack.penalty.factors(self.models[0])[: len(free)] == 0)
        chosen[0] = True
        priority = np.where(free & ~chosen, self.priority, -1)
        order = np.argsort(-priority)[: (priority >= 0).sum()]
        extra = max(_FEWEST_TERMS, int(chosen.sum() * _GROWTH))
        chosen[order[:extra]] = True
        return np.flatnonzero(chosen)


def working_sets(
    problem: Problem,
    trains: Sequence[TrainingSet],
    stack: Stack,
    solution: Solution,
    solve: Solve,
    tolerance: float,
) -> Array:
    """Fill in `solution`, which holds the starts. Return the models that need too many terms."""
    cost, penalty = problem.cost(trains), stack.penalty
    terms, outputs = problem.layout.terms, problem.family.outputs
    most = _PENALTIES_AT_ONCE if problem.family.is_quadratic else _NEWTON_PENALTIES_AT_ONCE

    def priority(gradient: Array, models: Array) -> Array:
        pull = allowed_pull(gradient, penalty.signs) / np.maximum(
            penalty[models].thresholds, 1e-300
        )
        return np.asarray(pull.reshape(-1, terms).max(axis=0))

    def advance(task: tuple[_Path, Array, int]) -> Solution:
        path, chosen, count = task
        models = path.models[:count]
        places = path.train.parameters_of(chosen)
        free = np.ascontiguousarray(stack.free[np.ix_(models, places)])
        small = Stack(np.zeros(len(models), int), penalty[models].restricted(places), free)
        found = solve(
            problem.restricted(path.train, chosen), small, np.tile(path.b[places], (len(models), 1))
        )
        b = np.zeros((len(models), terms * outputs))
        b[:, places] = found.b
        return Solution(b, found.status, found.violation, found.iterations)

    paths, too_wide = [], []
    for models in runs(first_alike(stack.train, penalty.path, stack.free)):
        if not penalty.is_sparse[models[0]]:
            too_wide += list(models)
            continue
        train, models = (
            trains[stack.train[models[0]]],
            models[np.argsort(-penalty.strength[models])],
        )
        first = priority(train.null_gradient() * stack.free[models[0]], models[:1])
        start = solution.b[models[0]].copy()
        paths.append(_Path(train, models, start, first, np.zeros(terms, bool), most))
    while paths:
        tasks = []
        for path in paths:
            chosen = path.working_set(stack)
            if len(chosen) * outputs <= NARROW:
                tasks.append((path, chosen, path.stride))
            else:
                solution.b[path.models] = path.b
                too_wide += list(path.models)
        if not tasks:
            break
        tried = [path.models[:count] for path, _, count in tasks]
        for models, found in zip(tried, parallel_map(advance, tasks), strict=True):
            solution[models] = found
        every = np.concatenate(tried)
        gradient = cost.evaluate(solution.b[every], stack[every]).gradient
        gradient *= stack.free[every]
        gradients = np.split(gradient, np.cumsum([len(models) for models in tried])[:-1])
        for (path, chosen, _), models, own in zip(tasks, tried, gradients, strict=True):
            excess = (
                (allowed_pull(own, penalty.signs) - stack.penalty[models].thresholds)
                .reshape(len(own), outputs, -1)
                .max(1)
            )
            excess[:, chosen] = 0
            worst = excess.max(axis=1) / path.train.gradient_unit
            solution.violation[models] = np.maximum(solution.violation[models], worst)
            failed = (worst > tolerance) & (solution.status[models] == Status.CONVERGED)
            solved = int(failed.argmax()) if failed.any() else len(models)
            guide = min(solved, len(models) - 1)
            if not solved:  # growing the set at every failure guarantees an end
                path.required[chosen[path.priority[chosen] > 1]] = True
            else:
                path.required[:] = False
            path.b = solution.b[models[guide]].copy()
            path.priority = priority(own[guide:], models[guide:])
            path.models = path.models[solved:]
            path.stride = min(most, max(2, solved + 2 * (solved == len(models))))
        paths = [path for path, _, _ in tasks if len(path.models)]
    return np.array(too_wide, int)
