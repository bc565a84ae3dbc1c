"""Which solver fits which models."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from foldwise.engine.costs import Cost, Evaluation, QuadraticCost, RowCost
from foldwise.engine.identification import Identifier
from foldwise.engine.leverage import FirthCost
from foldwise.engine.problem import Problem
from foldwise.engine.training_set import Stack, TrainingSet
from foldwise.numerics.arrays import Array
from foldwise.penalties.signs import within_signs
from foldwise.solvers.curvature import Curvature, has_hessians
from foldwise.solvers.descent import gradient_descent
from foldwise.solvers.lanczos import ridge_paths
from foldwise.solvers.least_squares import least_squares
from foldwise.solvers.newton import newton
from foldwise.solvers.newton.refresh import HessianBudget
from foldwise.solvers.newton.signed import release_in_turn
from foldwise.solvers.newton.small import plain_newton
from foldwise.solvers.solution import Settings, Solution, Status
from foldwise.solvers.stochastic import stochastic_descent
from foldwise.solvers.working_set import working_sets

TIGHT = 1e-11  # for a model that is kept
# A diagonal Hessian takes about so many more passes; a full one, so many operations × parameters³.
_EXTRA_PASSES, _DECOMPOSITION = 100, 20
_DESCENT_FLOOR = 1e-10
_LONGEST_STRIDE = 24  # for a lone model, whose passes over all rows are not shared
_SAMPLE_ROWS_PER_PARAMETER, _FEWEST_SAMPLE_ROWS = 150, 10_000


@dataclass(frozen=True)
class _SignedFirthCost(FirthCost):
    """Terms with a sign may repeat others, so the determinant is that of an independent set."""

    identifier: Identifier = field(kw_only=True)

    def evaluate(self, b: Array, stack: Stack, *, rough: bool = False) -> Evaluation:
        independent = np.zeros_like(stack.free)
        for own, position, free in zip(independent, stack.train, stack.free, strict=True):
            if identified := self.identifier.identify(self.trains[position], free):
                own[identified.kept] = True
        return super().evaluate(b, replace(stack, free=independent))


def starting_tolerance(train: TrainingSet) -> float:
    """A tenth of the distance that chance puts between these rows' optimum and a fold's."""
    return float(np.clip(0.05 * np.sqrt(train.outputs * len(train.sizes) / train.rows), 1e-4, 1e-2))


def validation_tolerance(train: TrainingSet) -> float:
    """Keeps a validation loss within about 1e-7 of its exact value, or 1e-5 for a wide design.

    The error is at most the decrement times the validation gradient, which grows as rows get few.
    With a Hessian, the step that Newton's method adds at the end removes nearly all of it.
    Without one, the errors of many parameters mostly cancel in the loss.
    """
    if not (has_hessians(train) or train.family.is_quadratic):
        return float(5e-7 * np.sqrt(train.outputs * len(train.sizes)))
    loose = 1 if train.family.is_quadratic else 100
    return loose * (4e-7 if train.rows >= 100 * train.outputs * len(train.sizes) else 2e-8)


def solve(
    problem: Problem,
    trains: Sequence[TrainingSet],
    stack: Stack,
    start: Array,
    settings: Settings,
    tolerance: float,
    curvature: Curvature | None = None,
) -> Solution:
    """`start` may be overwritten. Where it is against a sign, the solver starts from 0."""
    start = within_signs(start, stack.penalty.signs)
    if settings.solver != "auto":
        return _by_descent(problem, trains, stack, start, settings, tolerance)
    if problem.needs_no_rows:
        return least_squares(trains, stack, start, problem)
    cost = problem.cost(trains)
    is_plain = not (settings.firth or settings.max_iter or problem.family.is_quadratic)
    if is_plain and tolerance == TIGHT and (found := plain_newton(cost, stack, start, tolerance)):
        return found
    if settings.firth:
        cost = FirthCost(**vars(cost))
        if problem.layout.signs.any():
            cost = _SignedFirthCost(**vars(cost), identifier=problem.identifier)

    def on_few_terms(small: RowCost, some: Stack, begin: Array) -> Solution:
        if problem.family.is_quadratic and small.trains[0].gram is not None:
            return least_squares(small.trains, some, begin)
        return newton(small, some, begin, None, tolerance, settings.max_iter)

    solution, rest = Solution.pending(start), np.arange(len(stack))
    if not has_hessians(trains[0]) and stack.penalty.is_sparse.any():
        rest = working_sets(problem, trains, stack, solution, on_few_terms, tolerance)
    elif problem.family.is_quadratic and not has_hessians(trains[0]) and not settings.max_iter:
        rest = ridge_paths(cost, stack, solution, tolerance)
    elif len(cheap := _better_without_hessians(problem, cost, stack, settings)):
        diagonal = problem.cost([replace(train, gram=None) for train in trains])
        _in_waves(diagonal, stack, solution, cheap, None, tolerance, settings.max_iter)
        rest = np.flatnonzero(~solution.converged)
    at_once = problem.memory.wave(start.shape[1], with_hessians=has_hessians(trains[0]))
    if len(rest) == len(stack) <= at_once:
        solution = newton(cost, stack, solution.b, curvature, tolerance, settings.max_iter)
    else:
        _in_waves(cost, stack, solution, rest, curvature, tolerance, settings.max_iter)
    for model in _stalled_within_signs(trains[0], stack, solution, settings):
        own = slice(model, model + 1)
        solution[own] = release_in_turn(cost, problem.identifier, stack[own], tolerance)
        solution.loss = solution.hessian = None
    return solution


def _stalled_within_signs(
    train: TrainingSet, stack: Stack, solution: Solution, settings: Settings
) -> Array:
    applies = stack.penalty.signs.any() and train.outputs == 1 and has_hessians(train)
    if not applies or settings.firth or settings.max_iter:
        return np.zeros(0, int)
    return np.flatnonzero((solution.status == Status.OUT_OF_ITERATIONS) & ~stack.penalty.is_sparse)


def _in_waves(
    cost: RowCost,
    stack: Stack,
    solution: Solution,
    models: Array,
    curvature: Curvature | None,
    tolerance: float,
    max_iter: int | None,
) -> None:
    at_once = cost.memory.wave(solution.b.shape[1], with_hessians=has_hessians(cost.trains[0]))
    # A wave lasts as long as its slowest model, so the weakly penalised go together.
    models = models[np.argsort(stack.penalty.strength[models], kind="stable")]
    for first in range(0, len(models), at_once):
        wave = np.sort(models[first : first + at_once])
        known = None if curvature is None else curvature[wave]
        solution[wave] = newton(cost, stack[wave], solution.b[wave], known, tolerance, max_iter)


def _better_without_hessians(
    problem: Problem, cost: RowCost, stack: Stack, settings: Settings
) -> Array:
    """The ridge models, if a long label makes the Hessian nearly diagonal and dear to decompose."""
    train, size = cost.trains[0], stack.free.shape[1]
    if not problem.moments.label or not has_hessians(train) or settings.firth or settings.max_iter:
        return np.zeros(0, int)
    passes = _EXTRA_PASSES * len(stack) / len(cost.trains) * HessianBudget(cost, size).per_model
    if _DECOMPOSITION * size**3 < passes:
        return np.zeros(0, int)
    # Only exact Hessians tell whether terms with no penalty separate the classes.
    exempt = (stack.unpenalised & stack.free).reshape(len(stack), train.outputs, -1)[..., 1:]
    return np.flatnonzero(~stack.penalty.is_sparse & ~exempt.any(axis=(1, 2)))


def start_from_sample(
    problem: Problem, train: TrainingSet, stack: Stack, start: Array
) -> Solution | None:
    """Rough solutions on a small share of a long table; None where that would save nothing."""
    enough = max(_FEWEST_SAMPLE_ROWS, _SAMPLE_ROWS_PER_PARAMETER * start.shape[1])
    stride = int(train.rows // enough)
    stride = min(stride, _LONGEST_STRIDE) if len(stack) == 1 else stride
    if stride < 12 or problem.family.is_quadratic or not has_hessians(train):
        return None
    cost = problem.cost([train]).on_sample(problem.sample(stride), 1 / stride)
    found = newton(cost, stack, start, None, 1e-2, max_iter=12)
    if not found.converged.all():  # the sample may lack a level or a class
        found.b[~found.converged] = start[~found.converged]
        return replace(found, curvature=None)
    # A sample's exact Hessians would misjudge the levels that it lacks; its steps are safe.
    found.curvature.hessians[:] = Curvature.at_null([train], stack).hessians
    return found


def _by_descent(
    problem: Problem,
    trains: Sequence[TrainingSet],
    stack: Stack,
    start: Array,
    settings: Settings,
    tolerance: float,
) -> Solution:
    solution, rows = Solution.pending(start.copy()), problem.cost(trains)
    # A gradient also vanishes on the way to infinity, so descent cannot see separation itself.
    unpenalised = stack.unpenalised[:, 1 : problem.layout.terms].any(axis=1) | (
        stack.penalty.strength == 0
    )
    if problem.family.can_separate and unpenalised.any():
        null = stack[unpenalised].null_models(trains)
        solution[unpenalised] = newton(rows, stack[unpenalised], null, None, 1e-8)
    finite = solution.status != Status.SEPARATED
    if finite.any():
        limits = settings.learning_rate, settings.max_iter
        if settings.solver == "sgd":
            found = stochastic_descent(rows, stack[finite], start[finite], settings.seed, *limits)
        else:
            cost: Cost = QuadraticCost(trains) if problem.needs_no_rows else rows
            goal = max(min(tolerance, 1e-8), _DESCENT_FLOOR)
            found = gradient_descent(cost, stack[finite], start[finite], goal, *limits)
        solution[finite], solution.history = found, found.history
    return solution
