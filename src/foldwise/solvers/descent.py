"""Full-batch gradient descent. The penalty is applied by its proximal map after each step."""

import numpy as np

from foldwise.engine.costs import Cost
from foldwise.engine.training_set import Stack
from foldwise.numerics.arrays import Array
from foldwise.solvers.solution import History, Solution
from foldwise.solvers.walk import Walk

MOST_ITERATIONS = 100_000
_BLOWN_UP = 1e8  # times the starting cost
_MEMORY = 10  # a step may rise above the last cost, but not above this many recent ones


def gradient_descent(
    cost: Cost,
    stack: Stack,
    start: Array,
    tolerance: float,
    learning_rate: float | None = None,
    max_iter: int | None = None,
) -> Solution:
    """With no learning rate, each step's length comes from the curvature that the last one met."""
    solution, history = Solution.pending(start.copy()), History()
    now = Walk.starting(cost, stack, start, learning_rate or 1 / cost.trains[0].steepness)
    limit = max_iter or MOST_ITERATIONS
    recent = np.tile(now.value[:, None], _MEMORY)
    for iteration in range(limit + 1):
        now.record(history, iteration)
        violation = now.violation(cost)
        moving = ~(violation <= tolerance)
        blown = ~(now.value <= _BLOWN_UP * (np.abs(now.first_value) + now.unit**2))
        if iteration == limit and learning_rate is not None:
            # A bounded gradient cannot blow up: too long a step shows as a cost that rose.
            blown |= moving & (now.value > recent.min(axis=1) + 1e-9 * now.unit**2)
        if blown.any() or not moving.all() or iteration == limit:
            now.report(solution, moving, blown, violation, iteration)
            if blown.any() or not moving.any() or iteration == limit:
                break
            now, recent = now[moving], recent[moving]

        moved = now.stack.penalty.proximal(now.b - now.rate[:, None] * now.gradient, now.rate)
        trial = np.where(now.stack.free, moved, now.b)
        gradient, value = now.measure(cost, trial)
        accepted = np.ones(len(trial), bool)
        if learning_rate is None:
            step, rounding = trial - now.b, 1e-14 * (now.unit**2 + np.abs(now.value))
            enough = 1e-4 * np.vecdot(step, step) / now.rate - rounding
            accepted = value <= recent.max(axis=1) - enough
            following = _next_rate(step, gradient - now.gradient, now.rate)
            now.rate = np.where(accepted, following, now.rate / 4)
        now.move(accepted, trial, gradient, value)
        recent[:, iteration % _MEMORY] = now.value
    solution.history = history
    return solution


def _next_rate(step: Array, change: Array, rate: Array) -> Array:
    """Barzilai and Borwein's long step where the two nearly agree, else their short one."""
    measured = np.vecdot(step, change)
    with np.errstate(all="ignore"):
        long, short = np.vecdot(step, step) / measured, measured / np.vecdot(change, change)
        chosen = np.where(short < 0.5 * long, short, long)
    return np.asarray(np.clip(np.where(measured > 0, chosen, 2 * rate), 1e-100, 1e100))
