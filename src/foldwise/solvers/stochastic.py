"""Mini-batch gradient descent with a falling step and averaging.

The pass that tests each epoch's average also gives its full gradient. Batches are measured
against that point, which cancels most of their noise, even when the rows are sorted.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from foldwise.maths.arrays import Array
from foldwise.objective.costs import RowCost, StackMap
from foldwise.objective.fit import Stack
from foldwise.objective.kernels import GradientKernel
from foldwise.solvers.solution import History, Solution, Status
from foldwise.tables.blocks import Block

TOLERANCE = 1e-4
MOST_EPOCHS = 5000
_HALF_LIFE = 300  # epochs until the step has fallen by √2


@dataclass(frozen=True)
class _Epoch:
    """The state of an epoch. Called on a shard's blocks, it returns the state after them."""

    map: StackMap
    stack: Stack
    anchor: Array
    anchor_gradient: Array
    rate: Array
    batch: int
    seed: tuple[int, ...]
    b: Array
    total: Array  # of the iterates, later ones counting for more
    steps: Array

    def __call__(self, blocks: Iterable[Block]) -> "_Epoch":
        rng = np.random.default_rng([*self.seed, int(self.steps.sum())])
        batches = [
            (block, rows)
            for block in blocks
            for rows in np.array_split(rng.permutation(len(block)), -(-len(block) // self.batch))
        ]
        b, total, steps = self.b.copy(), self.total.copy(), self.steps.copy()
        count, stack = len(b), self.stack
        twice = stack[np.tile(np.arange(count), 2)]
        usual = np.array([self.batch * fit.weight / fit.rows for fit in self.map.fits])[stack.fit]
        for pick in rng.permutation(len(batches)):
            block, rows = batches[pick]
            kernel = GradientKernel(*self.map.arguments(np.vstack([b, self.anchor]), twice))
            totals = kernel([block.take(rows)])
            here, there = np.split(self.map.evaluation(totals, twice).gradient, 2)
            share = totals.weight[:count] / usual  # 0 for a model that does not train on the batch
            rate = self.rate * share
            moved = b - rate[:, None] * (here - there + self.anchor_gradient)
            b = np.where(stack.free, stack.penalty.shrink(moved, rate), b)
            steps += share > 0
            total += b * (steps * (share > 0))[:, None]
        return replace(self, b=b, total=total, steps=steps)

    @property
    def average(self) -> Array:
        return np.asarray(self.total / (self.steps * (self.steps + 1) / 2)[:, None])


def stochastic_descent(
    cost: RowCost,
    stack: Stack,
    start: Array,
    seed: int,
    learning_rate: float | None = None,
    max_iter: int | None = None,
) -> Solution:
    solution, history, rng = Solution.pending(start.copy()), History(), np.random.default_rng(seed)
    position, b, fit = np.arange(len(stack)), start.copy(), cost.fits[0]
    unit = np.array([fit.unit for fit in cost.fits])[stack.fit]
    batch = int(np.clip(fit.rows // 64, 16, 1024))
    steepest = fit.sizes.sum() if fit.gram is None else np.linalg.eigvalsh(fit.gram)[-1]
    bound = (steepest + fit.sizes.sum() / batch) * (0.5 if fit.classes else 1)
    rate = np.full(len(b), learning_rate or 1 / bound)
    found = cost.evaluate(b, stack)
    gradient, value = found.gradient, found.loss + stack.penalty.value(b)
    first, limit = value, max_iter or MOST_EPOCHS
    for epoch in range(limit + 1):
        if position[0] == 0:
            history.record(epoch, value[0], b[0])
        violation = stack.violation(cost.fits, b, gradient + stack.penalty.ridge * b)
        # A bounded gradient cannot blow up: too long a step ends above where it began.
        blown = ~(value <= (100 * (first + unit**2) if epoch < limit else first))
        status = np.where(violation <= TOLERANCE, Status.CONVERGED, Status.OUT_OF_ITERATIONS)
        status[blown] = Status.DIVERGED
        solution[position] = Solution(b, status, violation, np.full(len(b), epoch))
        moving = status == Status.OUT_OF_ITERATIONS
        if blown.any() or not moving.any() or epoch == limit:
            break
        state = position, b, gradient, value, unit, first, rate
        position, b, gradient, value, unit, first, rate = (a[moving] for a in state)
        stack = stack[moving]

        scheduled = rate / np.sqrt(1 + epoch / _HALF_LIFE)
        fresh = b, np.zeros_like(b), np.zeros(len(b), int)
        walk = _Epoch(cost.map, stack, b, gradient, scheduled, batch, (seed, epoch), *fresh)
        with np.errstate(all="ignore"):
            for shard in rng.permutation(len(cost.source)):
                walk = cost.source.visit(int(shard), walk)
            trial = walk.average
            found = cost.evaluate(trial, stack)
            new_value = found.loss + stack.penalty.value(trial)
        # Left to choose its own step, it undoes an epoch that raised the cost.
        kept = (new_value <= value) | (learning_rate is not None)
        if learning_rate is None:
            rate *= np.where(kept, 1.1, 0.5)
        b, gradient = (
            np.where(kept[:, None], *pair) for pair in [(trial, b), (found.gradient, gradient)]
        )
        value = np.where(kept, new_value, value)
    solution.history = history
    return solution
