"""What Newton's method keeps for each model between passes."""

from dataclasses import dataclass

import numpy as np

from foldwise.engine.training_set import Stack
from foldwise.numerics.arrays import Array
from foldwise.solvers.curvature import Curvature
from foldwise.solvers.solution import PerModel


@dataclass
class Active(PerModel):
    """The models that are still moving."""

    position: Array  # in the whole stack
    stack: Stack
    curvature: Curvature
    b: Array
    loss: Array
    cost: Array
    gradient: Array  # of the loss and the ridge
    gain: Array  # the mean curvature
    unit: Array
    margin_unit: Array
    open_ended: Array  # whether a separating direction would go unpenalised
    rough: Array  # whether it was last evaluated in single precision
    exact: Array  # whether its Hessian was taken at b
    age: Array  # steps since it was last given a Hessian
    length: Array  # the share of the next step to try
    previous: Array  # the decrement before the last accepted step
    stalls: Array  # steps near the optimum that rounding held up
    escapes: Array  # steps in a row that looked like the way to infinity

    def step(self) -> tuple[Array, Array]:
        with np.errstate(all="ignore"):
            step, decrement = self.curvature.step(self.b, self.gradient, self.gain, self.stack)
        if (lost := ~np.isfinite(decrement)).any():  # the curvature is singular, to rounding
            step[lost], decrement[lost], self.length[lost] = 0, 1, 0
        return step, decrement / self.unit
