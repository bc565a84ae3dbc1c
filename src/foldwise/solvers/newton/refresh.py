"""When an exact Hessian is worth its cost.

Slow models build up credit with the passes that they use. A Hessian is bought when the credit
covers it, so neither passes nor Hessians can take much more than half of the time.
"""

import numpy as np

from foldwise.engine.costs import RowCost
from foldwise.engine.derivatives import FEW_COLUMNS, class_pairs
from foldwise.engine.training_set import Stack
from foldwise.numerics.arrays import Array

# Costs are in floating-point operations, at the speed of a large matrix product.
_ITERATION_OVERHEAD = 3e7
# Times the cube of the parameters. Passes over levels are quicker than their count suggests.
_FACTORING, _FACTORING_BESIDE_LEVELS = 6, 30
_MOST_PATIENCE = 60


class HessianBudget:
    """What passes and Hessians cost in one solve, and the credit that it has built up."""

    def __init__(self, cost: RowCost, size: int) -> None:
        train, numbers = cost.trains[0], cost.numbers_per_row
        rows, pairs = train.rows * cost.share, len(class_pairs(train.outputs)[0])
        self.per_model = rows * train.outputs * (4 * numbers + 150)
        self.per_pass = rows * 40 * numbers + _ITERATION_OVERHEAD
        products = 1.5 * numbers**2 + (150 if numbers <= FEW_COLUMNS else 40 * numbers)
        factoring = _FACTORING_BESIDE_LEVELS if len(train.sizes) > 4 * numbers else _FACTORING
        self.per_hessian = rows * pairs * products + factoring * size**3
        self.most = cost.memory.hessians(size)
        self.credit = 0.0
        # The iterations after which every slow model gets its own Hessian, whatever the credit.
        self.patience = min(_MOST_PATIENCE, self.per_hessian / self.per_model / 4)

    def is_cheap(self, models: int) -> bool:
        """Whether Hessians for all cost no more than a couple of passes."""
        return self.per_hessian * models <= 2 * (self.per_model * models + self.per_pass)

    def saves_passes(self, passes_left: float) -> bool:
        """For a lone model, which an exact Hessian would finish in about two passes."""
        return (passes_left - 2) * (self.per_model + self.per_pass) > self.per_hessian

    def leaders(self, stack: Stack, slow: Array, insisting: Array, decrement: Array) -> Array:
        """For each model, the one whose exact Hessian it should take; -1 to keep its own."""
        self.credit += slow.sum() * (self.per_model + self.per_pass / len(stack))
        leaders = np.where(insisting, np.arange(len(stack)), -1)
        if not len(waiting := (slow & ~insisting).nonzero()[0]):
            return leaders
        if self.credit >= len(waiting) * self.per_hessian or self.is_cheap(len(stack)):
            self.credit = max(0.0, self.credit - len(waiting) * self.per_hessian)
            leaders[waiting] = waiting
            return leaders
        strength = np.log10(stack.penalty.strength + 1e-6)
        while len(waiting) and self.credit >= self.per_hessian:
            self.credit -= self.per_hessian
            leader = waiting[decrement[waiting].argmax()]
            near = np.abs(strength[waiting] - strength[leader]) <= 0.5
            leaders[waiting[near]], waiting = leader, waiting[~near]
        return leaders
