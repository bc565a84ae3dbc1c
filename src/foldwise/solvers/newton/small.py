"""Plain Newton steps for one small model, where the bookkeeping of a stack would be the work."""

from collections.abc import Iterable

import numpy as np

from foldwise.engine.costs import RowCost
from foldwise.engine.rows.blocks import Block, join
from foldwise.engine.training_set import Stack
from foldwise.numerics.arrays import Array
from foldwise.solvers.solution import Solution, Status

_MOST_NUMBERS = 100_000
# Near a finite optimum each step doubles the digits. On the way to infinity it adds a fifth of one.
_MOST_STEPS = 10


def _listed(blocks: Iterable[Block]) -> list[Block]:
    return list(blocks)


def plain_newton(cost: RowCost, stack: Stack, start: Array, tolerance: float) -> Solution | None:
    """None if the model is not small, or if whole steps do not soon reach its optimum."""
    train, free = cost.trains[0], stack.free[0]
    family, width = train.family, train.fold_map.expansion.shape[0]
    is_one = len(stack) == train.outputs == 1 and train.mix.all() and free.all()
    if not (is_one and train.rows * width <= _MOST_NUMBERS and stack.penalty.is_smooth[0]):
        return None
    blocks = cost.source.reduce(_listed)
    rows = join(blocks, width)
    w = np.concatenate([block.w * train.mix[block.cell] for block in blocks]) / train.weight
    x = train.fold_map.to_standard(rows.expanded(width).T)
    b, ridge, offset = start[0].copy(), stack.penalty.ridge[0], rows.offset
    for steps in range(_MOST_STEPS):
        z = (b @ x if offset is None else b @ x + offset[:, 0]).reshape(-1, 1, 1)
        with np.errstate(all="ignore"):
            hessian = (x * (w * family.curvature(z, rows.y).ravel())) @ x.T
            [loss], _ = family.differentiate(z, rows.y, w)
            gradient = x @ (w * z.ravel()) + ridge * b
            try:
                step = np.linalg.solve(hessian + np.diag(ridge), -gradient)
            except np.linalg.LinAlgError:
                return None
        goal = tolerance * min(max(2 * abs(loss) / train.unit**2, 1e-2), 1)
        if not (promised := -step @ gradient) >= 0:
            return None
        if promised**0.5 <= goal * train.unit:
            violation = stack.violation(cost.trains, b[None], gradient[None])
            if violation[0] <= goal:
                ending = np.array([Status.CONVERGED]), violation, np.array([steps])
                return Solution(b[None], *ending, loss=float(loss), hessian=hessian)
        b += step
    return None
