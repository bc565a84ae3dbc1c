"""What both kinds of gradient descent keep track of."""

from dataclasses import dataclass

import numpy as np

from foldwise.engine.costs import Cost
from foldwise.engine.training_set import Stack
from foldwise.numerics.arrays import Array
from foldwise.solvers.solution import History, PerModel, Solution, Status


@dataclass
class Walk(PerModel):
    """The models that are still moving."""

    position: Array  # in the whole stack
    stack: Stack
    unit: Array
    rate: Array
    b: Array
    gradient: Array  # of the loss alone
    value: Array  # of the loss and the penalty
    first_value: Array

    @classmethod
    def starting(cls, cost: Cost, stack: Stack, start: Array, rate: float) -> "Walk":
        gradient, value = _measure(cost, stack, start)
        positions, rates = np.arange(len(stack)), np.full(len(stack), rate)
        units = stack.units(cost.trains)
        return cls(positions, stack, units, rates, start.copy(), gradient, value, value.copy())

    def measure(self, cost: Cost, trial: Array) -> tuple[Array, Array]:
        """The gradient and the value there."""
        with np.errstate(all="ignore"):  # too long a step is found by its value
            return _measure(cost, self.stack, trial)

    def move(self, accepted: Array, trial: Array, gradient: Array, value: Array) -> None:
        self.b[accepted], self.gradient[accepted] = trial[accepted], gradient[accepted]
        self.value[accepted] = value[accepted]

    def violation(self, cost: Cost) -> Array:
        smooth = self.gradient + self.stack.penalty.ridge * self.b
        return self.stack.violation(cost.trains, self.b, smooth)

    def record(self, history: History, iteration: int) -> None:
        if self.position[0] == 0:
            history.record(iteration, self.value[0], self.b[0])

    def report(
        self, solution: Solution, moving: Array, blown: Array, violation: Array, iteration: int
    ) -> None:
        status = np.where(moving, Status.OUT_OF_ITERATIONS, Status.CONVERGED)
        status[blown] = Status.DIVERGED
        iterations = np.full(len(status), iteration)
        solution[self.position] = Solution(self.b, status, violation, iterations)


def _measure(cost: Cost, stack: Stack, b: Array) -> tuple[Array, Array]:
    found = cost.evaluate(b, stack)
    return found.gradient * stack.free, found.loss + stack.penalty.value(b)
