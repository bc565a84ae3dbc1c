"""Telling a finite optimum from separation, where coefficients escape to infinity.

On that way each exact Newton step adds 1 to the margins of the rows that are being separated, so
the steps stay long while the decrement falls by √e each time.
"""

import numpy as np

from foldwise.engine.costs import RowCost
from foldwise.numerics.arrays import Array
from foldwise.solvers.newton.state import Active

# A model that may have no optimum gets exact Hessians once it has taken this many iterations.
PATIENCE = 10
# Bounds on the summed squares of a step's margins: with an exact Hessian, and with any.
_PROVES_OPTIMUM, _NEGLIGIBLE_STEP = 0.25, 0.01
_ESCAPE_RATIOS, _ESCAPES_NEEDED = (0.3, 0.9), 3  # the ratio is 1/√e on the way to infinity


def judge_escape(
    cost: RowCost, now: Active, m: int, step: Array, decrement: float, iteration: int
) -> tuple[bool, bool]:
    """Whether model `m`, if it has stopped improving, may be at an optimum; and if it has none."""
    train = cost.trains[now.stack.train[m]]
    if (
        train.family.is_stratified
        and not train.has_offset  # which may put the rows on their sides with no help from a term
        and not now.stack.penalty.strength[m]
        and now.loss[m] * train.weight * cost.share < train.lightest / 2
    ):
        return False, True  # every row is on its own side
    step = step.reshape(train.outputs, -1)
    moved = np.vdot(step, step * train.sizes if train.gram is None else step @ train.gram)
    moved *= train.family.link.steepest**2
    # An exact Newton step that moves no row's margin by 1 proves that an optimum exists.
    now.open_ended[m] = not (now.exact[m] and moved * train.rows < _PROVES_OPTIMUM)
    if moved * train.rows < _NEGLIGIBLE_STEP or not now.open_ended[m]:
        return True, False
    steady = _ESCAPE_RATIOS[0] < decrement / now.previous[m] < _ESCAPE_RATIOS[1]
    now.escapes[m] = (now.escapes[m] + now.exact[m]) * steady
    flat = decrement**2 < max(1e-9 / train.rows, 1e-13)
    has_none = bool(flat and now.escapes[m] >= _ESCAPES_NEEDED)
    return not steady and iteration > PATIENCE + 1, has_none
