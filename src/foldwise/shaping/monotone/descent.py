"""Newton's method under `Rises`: each step goes to the best allowed point of a local quadratic."""

from collections.abc import Callable

import numpy as np

from foldwise.numerics.arrays import Array
from foldwise.shaping.monotone.projection import nearest
from foldwise.shaping.monotone.rises import Rises

_HALVINGS, _ROUNDING = 30, 1e-9
_FAST = 0.2  # while steps shrink by this factor, the Hessian at hand will do


def descend(
    measure: Callable[[Array], tuple[float, Array]],
    root_at: Callable[[Array], Array],
    b: Array,
    rises: Rises,
    steps: int,
    tolerance: float,
) -> tuple[Array, float, int]:
    """Coefficients that are allowed, the length of the last step, and the number of steps.

    `measure` gives the cost and its gradient, and `root_at` an R with R Rᵀ the inverse Hessian. A
    step's length is in that Hessian's norm, and is 0 just where the optimality conditions hold.
    """
    (cost, gradient), root, length = measure(b), root_at(b), np.inf
    is_allowed = not len(rises.breached(b)[0])
    for taken in range(1, steps + 1):
        downhill = -gradient @ root
        free = b + root @ downhill
        back = nearest(free, root, rises.breached)
        target = rises.settled(free + root @ back)
        before, length = length, float(np.linalg.norm(downhill + back))
        if length < tolerance or steps == 1:
            return target, length, taken
        # The allowed set is convex, so a step from inside it may be shortened.
        for _ in range(_HALVINGS):
            trial, gradient = measure(target)
            if trial <= cost + _ROUNDING * abs(cost) or not is_allowed:
                break
            target = (b + target) / 2
        else:
            return b, length, taken
        if length > _FAST * before or not is_allowed:
            root = root_at(target)
        b, cost, is_allowed = target, trial, True
    return b, length, steps
