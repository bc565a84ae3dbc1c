"""Mini-batch gradient descent with variance reduction (SVRG), a falling step and averaging.

The pass that tests each epoch's average also gives its full gradient. Batches are measured
against that point, which cancels most of their noise, even when the rows are sorted.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from foldwise.engine.costs import RowCost, StackMap
from foldwise.engine.derivatives import GradientKernel
from foldwise.engine.rows.blocks import Block
from foldwise.engine.training_set import Stack
from foldwise.numerics.arrays import Array
from foldwise.solvers.solution import History, Solution
from foldwise.solvers.walk import Walk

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
        usual = np.array([self.batch * train.weight / train.rows for train in self.map.trains])[
            stack.train
        ]
        for pick in rng.permutation(len(batches)):
            block, rows = batches[pick]
            kernel = GradientKernel(*self.map.arguments(np.vstack([b, self.anchor]), twice))
            totals = kernel([block.take(rows)])
            here, there = np.split(self.map.evaluation(totals, twice).gradient, 2)
            share = totals.weight[:count] / usual  # 0 for a model that does not train on the batch
            rate = self.rate * share
            moved = b - rate[:, None] * (here - there + self.anchor_gradient)
            b = np.where(stack.free, stack.penalty.proximal(moved, rate), b)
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
    solution, history = Solution.pending(start.copy()), History()
    rng, train = np.random.default_rng(seed), cost.trains[0]
    batch = int(np.clip(train.rows // 64, 16, 1024))
    steepest = train.sizes.sum() if train.gram is None else np.linalg.eigvalsh(train.gram)[-1]
    most = train.family.most_curvature * train.steepness
    bound = (steepest + train.sizes.sum() / batch) * most
    now = Walk.starting(cost, stack, start, learning_rate or 1 / bound)
    limit = max_iter or MOST_EPOCHS
    for number in range(limit + 1):
        now.record(history, number)
        violation = now.violation(cost)
        moving = ~(violation <= TOLERANCE)
        # A bounded gradient cannot blow up: too long a step ends above where it began.
        ceiling = 100 * (now.first_value + now.unit**2) if number < limit else now.first_value
        blown = ~(now.value <= ceiling)
        now.report(solution, moving, blown, violation, number)
        if blown.any() or not moving.any() or number == limit:
            break
        now = now[moving]

        rate = now.rate / np.sqrt(1 + number / _HALF_LIFE)
        fresh = now.b, np.zeros_like(now.b), np.zeros(len(rate), int)
        epoch = _Epoch(
            cost.map, now.stack, now.b, now.gradient, rate, batch, (seed, number), *fresh
        )
        with np.errstate(all="ignore"):
            for shard in rng.permutation(len(cost.source)):
                epoch = cost.source.visit(int(shard), epoch)
            trial = epoch.average
        gradient, value = now.measure(cost, trial)
        # Left to choose its own step, it undoes an epoch that raised the cost.
        kept = (value <= now.value) | (learning_rate is not None)
        if learning_rate is None:
            now.rate *= np.where(kept, 1.1, 0.5)
        now.move(kept, trial, gradient, value)
    solution.history = history
    return solution
