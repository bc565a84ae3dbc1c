"""Fitting a shaped model to all its rows, once a sample has chosen its columns and penalties.

It is then a ridge regression on more columns, which are computed block by block and never stored.
The usual solvers fit it wherever the rows live, and the usual methods give its uncertainty.
A monotone model has the same passes, and steps of its own.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from foldwise.design.layout import Layout, plain_layout
from foldwise.engine.costs import QuadraticCost
from foldwise.engine.fold_map import FoldMap
from foldwise.engine.places.source import View
from foldwise.engine.problem import Problem
from foldwise.engine.rows.blocks import Block, make_block
from foldwise.engine.training_set import Stack, TrainingSet
from foldwise.model.schema import Candidate
from foldwise.numerics.arrays import Array
from foldwise.numerics.inverse_root import inverse_root
from foldwise.shaping.bends import Bend, columns_of
from foldwise.shaping.monotone.descent import descend
from foldwise.shaping.monotone.rises import Rises
from foldwise.shaping.readings import Limits, Readings, within
from foldwise.shaping.shaped import Shaped
from foldwise.shaping.straight import StraightPart
from foldwise.solvers import routes
from foldwise.solvers.solution import Settings, Solution, Status
from foldwise.tuning.candidates import make_stack
from foldwise.tuning.search import Trained

_NUMBERS_PER_PIECE = 1_500_000
_TOLERANCE = 1e-4  # far below the noise in penalties that were themselves estimated
_MONOTONE_TOLERANCE, _MONOTONE_STEPS = 1e-7, 100
_DAMPING = 1e-9  # terms that repeat each other may all have signs, and so all be fitted
_CANDIDATE = Candidate(1.0, 0.0, 1)


@dataclass(frozen=True)
class Expansion:
    """From blocks of straight terms to blocks of a shaped model's columns, all in one cell."""

    layout: Layout
    mix: Array
    means: Array
    part: StraightPart
    bends: Sequence[Bend]
    limits: Limits

    @classmethod
    def of(cls, shaped: Shaped) -> "Expansion":
        layout, train = shaped.straight.problem.layout, shaped.straight.train
        return cls(
            layout, train.mix, train.fold_map.means, shaped.part, shaped.bends, shaped.limits
        )

    def __call__(self, blocks: Iterable[Block]) -> Iterator[Block]:
        width = len(self.part.terms) + sum(map(len, self.bends))
        for block in blocks:
            if self.mix[block.cell]:
                yield from map(self.expand, block.pieces(_NUMBERS_PER_PIECE // width))

    def expand(self, block: Block) -> Block:
        block = self.part.with_offset(within(block, self.layout, self.limits))
        bent = columns_of(self.bends, Readings(block, self.layout, self.means))
        columns = np.concatenate([self.part.columns(block)[1:], *bent], dtype=float)
        return make_block(0, columns.T, None, *block.per_row)


def refit(shaped: Shaped) -> tuple[Shaped, Trained]:
    """The model with better coefficients, and as a ridge regression on its own columns."""
    straight, count = shaped.straight.problem, shaped.b.shape[1] - 1
    layout = plain_layout(np.zeros(count), np.ones(count), np.arange(count), count, intercept=True)
    source = View(straight.source, Expansion.of(shaped))
    layout.signs[: len(shaped.part.terms)] = straight.layout.signs[shaped.part.terms]
    problem = Problem(source, layout, straight.family, 1, straight.memory)
    train = problem.training_set(np.ones(1))
    fold_map = train.fold_map
    layout.penalty_factor[:] = shaped.ridge / train.weight / fold_map.scale**2
    stack = make_stack(problem, [train], [_CANDIDATE])
    if shaped.part.is_bounded:
        return _refit_monotone(shaped, problem, train, stack)
    start = _standardised(shaped.b, fold_map).reshape(1, -1)
    solution = routes.solve(problem, [train], stack, start, Settings(), _TOLERANCE)
    ridge = Trained(problem, train, _CANDIDATE, stack.free[0], solution)
    if ridge.status == Status.SEPARATED:
        return shaped, ridge
    return replace(shaped, b=fold_map.to_shared(ridge.b.reshape(train.outputs, -1).T).T), ridge


def _standardised(b: Array, fold_map: FoldMap) -> Array:
    """From (outputs, columns) to the parameters of the ridge regression on those columns."""
    found = b * fold_map.scale * fold_map.present
    found[:, 0] += b[:, 1:] @ fold_map.means
    return np.asarray(found)


def _refit_monotone(
    shaped: Shaped, problem: Problem, train: TrainingSet, stack: Stack
) -> tuple[Shaped, Trained]:
    """It works on the shaped model's own coefficients, in margin units, as `Rises` does."""
    fold_map, rows, ridge = train.fold_map, problem.cost([train]), stack.penalty.ridge[0]
    cost = QuadraticCost([train]) if problem.needs_no_rows else rows
    free, unit = stack.free[0], shaped.straight.train.margin_unit

    def standardised(b: Array) -> Array:
        return _standardised(b[None] * unit, fold_map)

    def measure(b: Array) -> tuple[float, Array]:
        own = standardised(b)
        found = cost.evaluate(own, stack)
        [gradient] = (found.gradient + ridge * own) * unit
        total = found.loss[0] + stack.penalty.value(own)[0]
        return total, gradient * fold_map.scale + gradient[0] * np.r_[0, fold_map.means]

    def root_at(b: Array) -> Array:
        [hessian] = [train.gram] if problem.needs_no_rows else rows.hessians(standardised(b), stack)
        hessian, root = np.asarray(hessian) + np.diag(ridge), np.zeros((len(b), free.sum()))
        hessian += np.diag(_DAMPING * hessian.diagonal())
        root[free] = inverse_root(hessian[np.ix_(free, free)]).T
        return fold_map.to_shared(root) / unit

    rises = Rises(shaped.straight, shaped.part, shaped.part.terms, shaped.bends)
    limits = _MONOTONE_STEPS, _MONOTONE_TOLERANCE * train.unit
    b, length, steps = descend(measure, root_at, shaped.b[0] * free / unit, rises, *limits)
    status = Status.CONVERGED if length < _TOLERANCE * train.unit else Status.OUT_OF_ITERATIONS
    ending = np.array([status]), np.array([length / train.unit]), np.array([steps])
    fitted = Trained(problem, train, _CANDIDATE, free, Solution(standardised(b), *ending))
    return replace(shaped, b=b[None] * unit), fitted
