"""Where a family's own values start: θ, cutpoints, or the rounding of a quantile's loss.

Straight candidates are compared under these values, from one rough fit to a sample of the training
rows. Every additive fit, a fold's too, then learns its own.
"""

from collections.abc import Iterable
from functools import partial

import numpy as np

from foldwise.engine.rows.blocks import Block
from foldwise.families import Family, Quantile
from foldwise.model.schema import Candidate
from foldwise.numerics.arrays import Array
from foldwise.solvers.solution import Settings
from foldwise.tuning.candidates import mild_ridge
from foldwise.tuning.search import Search
from foldwise.workflow.row_sets import RowSets

_SAMPLE_ROWS, _STEPS = 10_000, 8


def piloted(row_sets: RowSets) -> Family:
    whole, mix = row_sets.training.problem.whole, row_sets.training.train.mix
    if not (family := whole.family).is_learned:
        return family
    rows = row_sets.training.train.rows
    problem = whole.on_sample(max(1, int(rows // _SAMPLE_ROWS)))
    train = problem.training_set(mix)
    terms = int(train.fold_map.present.sum())
    candidate = Candidate(mild_ridge(train) * terms**0.5, 0.0, row_sets.options.degrees[-1])
    b = Search([candidate], Settings()).retrain(problem, train, 0).b
    kernel = partial(_margins, train.on_shared_columns(problem.layout, b), mix)
    z, offset, y, w = np.concatenate(problem.source.reduce(kernel), axis=1)
    if isinstance(family, Quantile):
        # Its wide first loss says nothing of how hard the rows pull, so it is tuned twice.
        errors = y - z - family.shift
        return family.tuned(errors, w, 0, rows, stated=False).tuned(
            errors, w, terms, rows, stated=False
        )
    return _calibrated(family, np.c_[np.ones(len(z)), z - offset], offset, y, w)


def _margins(coefficients: Array, mix: Array, blocks: Iterable[Block]) -> list[Array]:
    found = []
    for block in (block for block in blocks if mix[block.cell]):
        offset = np.zeros(len(block)) if block.offset is None else block.offset[:, 0]
        found.append(np.array([block.margins(coefficients, 1).ravel(), offset, block.y, block.w]))
    return found


def _calibrated(family: Family, x: Array, offset: Array, y: Array, w: Array) -> Family:
    """Short Newton steps on its own parameters, and on a constant and a multiple of the margins."""
    b = np.r_[0.0, 1.0, family.own]
    for _ in range(_STEPS):
        family, z = family.with_own(b[2:]), (x @ b[:2] + offset)[:, None, None]
        own, weighted = family.own_derivatives(z.ravel(), y, w), x.T * w
        information, gradient = np.eye(len(b)) * 1e-6 * w.sum(), w @ own.slopes
        information[:2, :2] += weighted * family.curvature(z, y).ravel() @ x
        information[2:, 2:] += own.information
        diagonal = np.einsum("jj->j", information)[2:]
        diagonal[:] = np.maximum(abs(diagonal), abs(gradient))
        if own.crossed is not None:
            information[:2, 2:] = weighted @ own.crossed
            information[2:, :2] = information[:2, 2:].T
        family.differentiate(z, y, w)
        step = np.linalg.solve(information, np.r_[weighted @ z.ravel(), gradient])
        b -= step / max(1, abs(step).max())
        if abs(step).max() < 0.01:
            break
    return family.with_own(b[2:])
