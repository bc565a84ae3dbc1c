"""Linear models, solved exactly from the cross-products."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from foldwise.engine.costs import QuadraticCost
from foldwise.engine.level_gram import LevelGram
from foldwise.engine.problem import Problem
from foldwise.engine.training_set import Stack, TrainingSet, first_alike, runs
from foldwise.numerics.arrays import EPSILON, Array
from foldwise.numerics.inverse_root import inverse_root
from foldwise.numerics.spectrum import Spectrum, qr_factor
from foldwise.solvers.solution import Solution, Status
from foldwise.system.threads import parallel_map

_TOLERANCE = 1e-9
_MOST_FACTORED = 4  # penalties that each get a Cholesky factor; more share an eigendecomposition
_ELIMINATED_AT_ONCE = 2_000_000  # numbers
# Kinds of model. The third has a penalty and break points, and the last has signs alone.
_UNPENALISED, _RIDGE, _WITH_BREAKS, _SIGNED = range(4)


def least_squares(
    trains: Sequence[TrainingSet], stack: Stack, start: Array, problem: Problem | None = None
) -> Solution:
    """`problem` supplies the careful factors for models with no penalty."""
    penalised = stack.penalty.strength > 0
    smooth = np.where(penalised, _RIDGE, _UNPENALISED)
    kinds = np.where(stack.penalty.is_smooth, smooth, np.where(penalised, _WITH_BREAKS, _SIGNED))
    groups = runs(first_alike(stack.train, kinds, stack.free, stack.penalty.profile))

    def solve(models: Array) -> Array:
        first = models[0]
        train = trains[stack.train[first]]
        if kinds[first] == _SIGNED and problem is not None:
            careful = _careful_within_signs(problem, train, stack[first : first + 1])
            if careful is not None:
                return careful[None]
        if kinds[first] in (_WITH_BREAKS, _SIGNED):
            return _active_set_path(train, stack[models], start[models])
        if kinds[first] == _UNPENALISED and problem is not None:
            return _unpenalised(problem, train, stack.free[first])[None]
        return _ridge_path(train, stack[models])

    b = np.zeros_like(start)
    mapper = parallel_map if start.shape[1] > 40 else map
    for models, solved in zip(groups, mapper(solve, groups), strict=True):
        b[models] = solved
    gradient = QuadraticCost(trains).evaluate(b, stack).gradient
    violation = stack.violation(trains, b, gradient + stack.penalty.ridge * b)
    # Huge coefficients that cancel make the gradient itself this uncertain.
    sizes = np.array([np.sqrt(train.sizes) / train.unit for train in trains])[stack.train]
    rounding = 100 * EPSILON * np.vecdot(np.abs(b), sizes)
    solved_directly = (kinds == _UNPENALISED) & (problem is not None)
    status = np.where(
        solved_directly | (violation <= _TOLERANCE + rounding),
        Status.CONVERGED,
        Status.OUT_OF_ITERATIONS,
    )
    return Solution(b, status, violation, np.ones(len(b), int))


def _unpenalised(problem: Problem, train: TrainingSet, free: Array) -> Array:
    b = np.zeros(len(free))
    if identified := problem.identifier.identify(train, free):
        kept, root = identified.kept, identified.rank.inverse_root
        if identified.root is None:
            b[kept] = root @ (train.cross[kept, 0] @ root)
        else:
            triangle = qr_factor(identified.root[:, [*kept, -1]])[: len(kept)]
            b[kept] = np.linalg.solve(triangle[:, :-1], triangle[:, -1])
    return b


def _careful_within_signs(problem: Problem, train: TrainingSet, stack: Stack) -> Array | None:
    """From the QR factor, for terms so nearly dependent that cross-products lose the answer."""
    identified = problem.identifier.identify(train, stack.free[0])
    if identified is None or identified.root is None or identified.rank.relations:
        return None
    from scipy.optimize import lsq_linear

    root, kept, b = identified.root, identified.kept, np.zeros(len(train.sizes))
    signs = stack.penalty.signs[kept]
    bounds = np.where(signs > 0, 0, -np.inf), np.where(signs < 0, 0, np.inf)
    target, most = root[:, -1] / train.unit, 10 * len(kept)
    found = lsq_linear(root[:, kept], target, bounds, method="bvls", tol=EPSILON, max_iter=most)
    b[kept] = np.where(found.active_mask, 0, found.x) * train.unit
    return b


def _ridge_path(train: TrainingSet, stack: Stack) -> Array:
    assert train.gram is not None
    free, ridge, b = stack.free[0], stack.penalty.ridge, np.zeros(stack.free.shape)
    if free.any():
        solve = _ridge_solver(train.gram, stack)
        for _ in range(2):  # the second round corrects the first one's rounding
            b += solve((train.cross[:, 0] - b @ train.gram - ridge * b) * free)
    return b


def _ridge_solver(gram: Array | LevelGram, stack: Stack) -> Callable[[Array], Array]:
    """From each model's right-hand side to its solution, by the cheapest decomposition."""
    free, penalty = stack.free[0], stack.penalty
    if isinstance(gram, LevelGram):
        count = min(len(stack), 1 + len(stack) * gram.side.size // _ELIMINATED_AT_ONCE)
        batches = np.array_split(np.arange(len(stack)), count)
        parts = [(gram.eliminate(free, penalty[some].ridge), some) for some in batches]
        return lambda right: np.vstack([part.solve(right[some]) for part, some in parts])
    own = gram[np.ix_(free, free)]
    if len(stack) > _MOST_FACTORED:
        spectrum = Spectrum.of(own, penalty.factors(0)[free])
        on_free = partial(spectrum.solve, gain=np.ones(len(stack)), ridge=penalty.strength)
    else:
        roots = np.array([inverse_root(own + np.diag(ridge[free])) for ridge in penalty.ridge])
        on_free = partial(_by_roots, roots)

    def solve(right: Array) -> Array:
        solved = np.zeros_like(right)
        solved[:, free] = on_free(right[:, free])
        return solved

    return solve


def _by_roots(roots: Array, right: Array) -> Array:
    return np.asarray((roots.mT @ (roots @ right[..., None]))[..., 0])


def _active_set_path(train: TrainingSet, stack: Stack, start: Array) -> Array:
    """From the strongest penalty down, each solution starting the next."""
    from foldwise.solvers.active_set import descend

    gram = np.asarray(train.gram)
    free, ridges, thresholds = stack.free[0], stack.penalty.ridge, stack.penalty.thresholds
    order = np.argsort(-thresholds.max(axis=1), kind="stable")
    x, b = start[order[0]] * free, np.empty_like(start)
    lower, active, count = np.empty_like(gram), np.empty(len(x), np.int64), 0
    loss_gradient = gram @ x - train.cross[:, 0]
    signs = stack.penalty.signs
    factored_for, tolerance = ridges[order[0]], 1e-13 * train.unit
    for model in order:
        ridge = ridges[model]
        count *= np.array_equal(ridge, factored_for)
        gradient = loss_gradient + ridge * x
        arguments = gram, ridge, thresholds[model], signs, free, x, gradient, tolerance
        count = descend(*arguments, lower, active, int(count))
        b[model], factored_for = x, ridge
        loss_gradient = gradient - ridge * x
    return b
