"""The Gram matrix of a design that is mostly one label, without its square of zeros.

No row has two levels, so before centring their block is a diagonal D. With the other terms (the
border) first, the matrix is [[C, Sᵀ], [S, D]]. Eliminating D leaves the small Schur complement
C − Sᵀ D⁻¹ S, so a fit costs levels × border² and not levels³.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from foldwise.design.layout import Layout
from foldwise.engine.fold_map import FoldMap
from foldwise.engine.moments import LongLabel, Moments
from foldwise.numerics.arrays import EPSILON, Array, Sparse
from foldwise.numerics.inverse_root import inverse_root

# With fewer levels, or fewer for each other column, one eigendecomposition costs less.
_FEWEST_LEVELS, _LEVELS_PER_OTHER = 120, 2


def find_long_label(layout: Layout) -> LongLabel | None:
    """A label that is worth eliminating, and whose levels are terms by themselves alone."""
    row, column = layout.to_shared.row, layout.to_shared.column
    for run in layout.term_runs:
        count = run.span.stop - run.start
        if len(run.labels) > 1 or count < _FEWEST_LEVELS or layout.is_numeric[run.start]:
            continue
        shared = layout.label_columns[run.labels[0]].span
        from_levels = (shared.start <= row) & (row < shared.stop)
        to_levels = (run.start <= column) & (column < run.span.stop)
        is_alone = np.array_equal(from_levels, to_levels) and to_levels.sum() == count
        if is_alone and count >= _LEVELS_PER_OTHER * (layout.width - count):
            return LongLabel(shared, run.span, np.delete(np.arange(layout.width), shared))
    return None


@dataclass(frozen=True)
class LevelGram:
    """Acts as the square array, which is formed only for a method that indexes or converts it."""

    border: Array  # the positions of the other terms, the constant first
    levels: slice
    corner: Array  # C
    side: Array  # S, (levels, border)
    shares: Array  # D
    mean: Array  # what centring takes off each level

    __array_ufunc__ = None  # so that an array leaves `array @ self` to this class

    @classmethod
    def of(cls, fold_map: FoldMap, moments: Moments, weight: float) -> "LevelGram":
        label = moments.label
        assert label is not None
        assert moments.edge is not None
        border = np.delete(np.arange(len(fold_map.scale)), label.terms)
        picked = np.zeros((len(fold_map.scale), len(border)))
        picked[border, np.arange(len(border))] = 1
        shared = fold_map.to_shared(picked)[label.others]
        products = moments.edge @ shared / weight
        corner, side = shared.T @ products[label.others], products[label.columns]
        shares = moments.squares[label.columns] / weight
        return cls(border, label.terms, corner, side, shares, fold_map.mean[label.terms])

    def __len__(self) -> int:
        return len(self.border) + len(self.shares)

    def __rmatmul__(self, b: Array) -> Array:
        others, levels = b[..., self.border], b[..., self.levels]
        others[..., 0] -= levels @ self.mean
        product = np.empty(b.shape)
        product[..., self.border] = others @ self.corner + levels @ self.side
        product[..., self.levels] = others @ self.side.T + levels * self.shares
        product[..., self.levels] -= product[..., :1] * self.mean
        return product

    @cached_property
    def _square(self) -> Array:
        return self.__rmatmul__(np.eye(len(self)))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self._square, dtype, copy=copy)

    def __getitem__(self, index: Any) -> Array:
        return np.asarray(self._square[index])

    def eliminate(self, free: Array, ridge: Array) -> "Elimination":
        """Of the `free` terms, with `ridge` (perhaps a row for each model) on the diagonal."""
        moving, others = free[self.levels], np.flatnonzero(free[self.border])
        inverse = moving / np.where(moving, self.shares + ridge[..., self.levels], 1)
        side, own = self.side[:, others], np.arange(len(others))
        schur = self.corner[np.ix_(others, others)] - (side.T * inverse[..., None, :]) @ side
        schur[..., own, own] += ridge[..., self.border[others]]
        return Elimination(self, inverse, others, schur)


@dataclass(frozen=True)
class Elimination:
    """`solve` is for a stack of models, and the roots are for a single one."""

    gram: LevelGram
    inverse: Array  # of the levels' diagonal; 0 for a level that is not free
    others: Array  # the free terms of the border, as positions in it
    schur: Array

    @cached_property
    def _border_root(self) -> Array:
        """The columns of `root` that the border adds, as an array."""
        gram, small = self.gram, np.zeros((len(self.gram.border), len(self.others)))
        if len(self.others):
            small[self.others] = inverse_root(self.schur).T
        root = np.empty((len(gram), len(self.others)))
        root[gram.border], root[gram.levels] = small, -self.inverse[:, None] * (gram.side @ small)
        root[0] += gram.mean @ root[gram.levels]
        return root

    def solve(self, right: Array) -> Array:
        """Both are (models, terms). A constant that centres the levels must be free."""
        gram, b = self.gram, np.zeros_like(right)
        side, border = gram.side[:, self.others], gram.border[self.others]
        own = self.inverse * (right[:, gram.levels] + gram.mean * right[:, :1])
        # Terms that repeat each other under a vanishing penalty must not make this singular.
        floor = np.diag(16 * EPSILON * gram.corner.diagonal()[self.others])
        reduced = right[:, border] - own @ side
        others = np.linalg.solve(self.schur + floor, reduced[..., None])[..., 0]
        b[:, border], b[:, gram.levels] = others, own - self.inverse * (others @ side.T)
        b[:, 0] += b[:, gram.levels] @ gram.mean
        return b

    def root(self) -> Sparse:
        """L (terms, free terms), with L Lᵀ the inverse. The levels' columns come last, in order."""
        gram, free = self.gram, np.flatnonzero(self.inverse)
        spread = np.sqrt(self.inverse[free])
        values = np.c_[gram.mean[free] * spread, spread].ravel()
        rows = np.c_[0 * free, gram.levels.start + free].ravel()
        own = sparse.csc_array((values, rows, 2 * np.arange(len(free) + 1)), (len(gram), len(free)))
        return sparse.hstack([sparse.csc_array(self._border_root), own], format="csr")

    def narrow_root(self) -> Array:
        """A few columns that give each level's step from the first the variance that `root` does.

        Past the first, a level's own column moves only that step, so they can be added up.
        """
        gram, own = self.gram, np.zeros((len(self.gram), 2))
        own[gram.levels.start, 0] = np.sqrt(self.inverse[0])
        own[gram.levels][1:, 1] = np.sqrt(self.inverse[1:])
        own[0] = gram.mean @ own[gram.levels]
        return np.hstack([self._border_root, own])
