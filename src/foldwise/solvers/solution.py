"""What a solver is asked for, and what it returns."""

from dataclasses import dataclass, field, fields, replace
from enum import IntEnum
from typing import Any

import numpy as np

from foldwise.declaration import SolverName
from foldwise.numerics.arrays import Array


class Status(IntEnum):
    CONVERGED = 0
    OUT_OF_ITERATIONS = 1
    DIVERGED = 2  # the steps were too long
    SEPARATED = 3  # there is no finite optimum


@dataclass(frozen=True)
class Settings:
    solver: SolverName = "auto"
    learning_rate: float | None = None
    max_iter: int | None = None
    seed: int = 0
    firth: bool = False


class PerModel:
    """For a dataclass whose fields each have an entry for every model."""

    def __getitem__(self: Any, models: Array) -> Any:
        return replace(self, **{f.name: getattr(self, f.name)[models] for f in fields(self)})


@dataclass
class History:
    """The first model's cost and parameters. A long run keeps evenly spaced iterations."""

    iterations: list[int] = field(default_factory=list)
    costs: list[float] = field(default_factory=list)
    parameters: list[Array] = field(default_factory=list)
    _stride: int = 1

    def record(self, iteration: int, cost: float, b: Array) -> None:
        if self.iterations and self.iterations[-1] % self._stride:
            del self.iterations[-1], self.costs[-1], self.parameters[-1]
        self.iterations.append(iteration)
        self.costs.append(float(cost))
        self.parameters.append(b.copy())
        if len(self.costs) > max(50, min(10_000, 2_000_000 // len(b))) and len(self.costs) % 2:
            del self.iterations[1::2], self.costs[1::2], self.parameters[1::2]
            self._stride *= 2


@dataclass
class Solution:
    """One row or entry for each model of a stack."""

    b: Array
    status: Array
    violation: Array
    iterations: Array
    curvature: Any = None  # what Newton's method learned, for nearby models to start from
    history: History | None = None
    # What the last passes measured at a lone model's `b`, so that nobody measures it again.
    loss: float | None = None
    hessian: Array | None = None

    @classmethod
    def pending(cls, start: Array) -> "Solution":
        """It takes `start` over, and writes the solutions into it."""
        count = len(start)
        status = np.full(count, Status.OUT_OF_ITERATIONS)
        return cls(start, status, np.full(count, np.inf), np.zeros(count, int))

    @property
    def converged(self) -> Array:
        return np.asarray(self.status == Status.CONVERGED)

    def __getitem__(self, models: Array) -> "Solution":
        curvature = None if self.curvature is None else self.curvature[models]
        per_model = self.b, self.status, self.violation, self.iterations
        b, status, violation, iterations = (values[models] for values in per_model)
        return Solution(b, status, violation, iterations, curvature, self.history)

    def __setitem__(self, models: Array | slice, other: "Solution") -> None:
        self.b[models], self.status[models] = other.b, other.status
        self.violation[models], self.iterations[models] = other.violation, other.iterations
