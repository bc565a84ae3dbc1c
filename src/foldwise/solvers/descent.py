"""Full-batch gradient descent. The penalty is applied by its proximal map after each step."""

import numpy as np

from foldwise.maths.arrays import Array
from foldwise.objective.costs import Cost
from foldwise.objective.fit import Stack
from foldwise.solvers.solution import History, Solution, Status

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
    position, b = np.arange(len(stack)), start.copy()
    unit = np.array([fit.unit for fit in cost.fits])[stack.fit]
    found = cost.evaluate(b, stack)
    gradient, value = found.gradient * stack.free, found.loss + stack.penalty.value(b)
    ceiling = _BLOWN_UP * (np.abs(value) + unit**2)
    recent = np.tile(value[:, None], _MEMORY)
    rate = np.full(len(b), learning_rate or 1.0)
    limit = max_iter or MOST_ITERATIONS
    for iteration in range(limit + 1):
        if position[0] == 0:
            history.record(iteration, value[0], b[0])
        violation = stack.violation(cost.fits, b, gradient + stack.penalty.ridge * b)
        blown = ~(value <= ceiling)
        done = (violation <= tolerance) | blown | (iteration == limit)
        if done.any():
            status = np.where(violation <= tolerance, Status.CONVERGED, Status.OUT_OF_ITERATIONS)
            # A bounded gradient cannot blow up: too long a step shows as a cost that rose.
            rose = (status != Status.CONVERGED) & (value > recent.min(axis=1) + 1e-9 * unit**2)
            status[blown | (rose & (learning_rate is not None))] = Status.DIVERGED
            ended = Solution(b, status, violation, np.full(len(b), iteration))
            solution[position[done]] = ended[done]
            if done.all() or blown.any():
                break
            state = position, b, gradient, value, unit, ceiling, recent, rate
            position, b, gradient, value, unit, ceiling, recent, rate = (a[~done] for a in state)
            stack = stack[~done]

        trial = np.where(stack.free, stack.penalty.shrink(b - rate[:, None] * gradient, rate), b)
        with np.errstate(over="ignore", invalid="ignore"):
            found = cost.evaluate(trial, stack)
            new_value = found.loss + stack.penalty.value(trial)
        new_gradient, accepted = found.gradient * stack.free, np.ones(len(b), bool)
        if learning_rate is None:
            step = trial - b
            enough = 1e-4 * np.vecdot(step, step) / rate - 1e-14 * (unit**2 + np.abs(value))
            accepted = new_value <= recent.max(axis=1) - enough
            rate = np.where(accepted, _next_rate(step, new_gradient - gradient, rate), rate / 4)
        b[accepted], gradient[accepted] = trial[accepted], new_gradient[accepted]
        value[accepted] = new_value[accepted]
        recent[:, iteration % _MEMORY] = value
    solution.history = history
    return solution


def _next_rate(step: Array, change: Array, rate: Array) -> Array:
    """Barzilai and Borwein's long step where the two nearly agree, else their short one."""
    measured = np.vecdot(step, change)
    with np.errstate(all="ignore"):
        long, short = np.vecdot(step, step) / measured, measured / np.vecdot(change, change)
        chosen = np.where(short < 0.5 * long, short, long)
    return np.asarray(np.clip(np.where(measured > 0, chosen, 2 * rate), 1e-12, 1e12))
