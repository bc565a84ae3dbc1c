"""HC3 with a long label eliminated.

In the whitened coordinates of `Elimination.root`, a row touches the border and its own level alone.
So the middle of the sandwich has a diagonal block too, and so has its root.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from foldwise.engine.level_gram import Elimination
from foldwise.engine.leverage import shared_root
from foldwise.engine.rows.blocks import Block
from foldwise.inference.sandwich import Hc3Kernel, square_root
from foldwise.numerics.arrays import Additive, Array
from foldwise.tuning.search import Trained


@dataclass(frozen=True)
class _Spreads(Additive):
    """Σ s sᵀ for the middle, then for the blind directions. The level's entry ends s."""

    corners: Array  # (2, border + 1, border + 1)
    sides: Array  # (2, shared columns, border + 1): a level's row of the sum


@dataclass(frozen=True)
class _Kernel:
    model: Hc3Kernel

    def __call__(self, blocks: Iterable[Block]) -> _Spreads:
        width, _, rank = self.model.root.shape
        found = _Spreads(np.zeros((2, rank, rank)), np.zeros((2, width, rank)))
        for rows in self.model.effects(blocks):
            scores, alone = self.model.deleted_scores(rows)
            both = scores, rows.whitened[:, 0] * alone[:, None]
            for own, corner, side in zip(both, found.corners, found.sides, strict=True):
                corner += own.T @ own
                rows.block.add_transposed(side, own * own[:, -1:])
        return found


def hc3_roots(
    trained: Trained, eliminated: Elimination, variance: float, *, counted: bool, tempered: bool
) -> tuple[Array, Array]:
    """Roots of the covariance, and of the directions that a single row fixes."""
    problem, train, levels = trained.problem, trained.train, eliminated.gram.levels
    assert problem.moments.label is not None
    narrow = eliminated.narrow_root() / np.sqrt(train.weight)
    border, own = narrow[:, :-2], narrow[:, -2:].sum(axis=1)  # a row has one level, so they add up
    joined = np.c_[border, own]
    coefficients = train.fold_map.to_shared(trained.b[:, None])
    shared = shared_root(train.fold_map, joined, 1)
    dispersion = variance if tempered else None
    model = Hc3Kernel(problem.family, coefficients, shared, train.mix, counted, dispersion)
    found = problem.source.reduce(_Kernel(model))
    corners, sides = found.corners[:, :-1, :-1], found.sides[:, problem.moments.label.columns]
    prior = variance * trained.candidate.alpha * train.weight * problem.layout.penalty_factor
    corners[0] += (border.T * prior) @ border
    sides[0] += (prior * own)[levels, None] * joined[levels]

    def root(corner: Array, side: Array) -> Array:
        seen = np.flatnonzero((side[:, -1] > 0) & (own[levels] > 0))
        lengths, terms = np.sqrt(side[seen, -1]), levels.start + seen
        top = side[seen, :-1].T / lengths
        found = border @ np.c_[top, square_root(corner - top @ top.T, corner.max(initial=0))]
        found[terms, np.arange(len(seen))] += own[terms] * lengths
        found[0, : len(seen)] += eliminated.gram.mean[seen] * own[terms] * lengths
        return np.asarray(found)

    return root(corners[0], sides[0]), root(corners[1], sides[1])
