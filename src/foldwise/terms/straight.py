"""Straight terms: slopes, the levels of short labels, and whatever else the design lists."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from foldwise.design.layout import Layout
from foldwise.engine.fold_map import FoldMap
from foldwise.numerics.arrays import Array
from foldwise.terms.readings import Readings
from foldwise.terms.term import Entries, Term


@dataclass(frozen=True, eq=False)
class Straight(Term):
    """Some of the design's columns, standardised as the straight model has them."""

    columns: Array  # positions among the design's terms
    step: float = 0.0  # if it is a number's own slope: what one unit adds to its column
    # The family's own parameters follow the intercept, so that one solver learns them all. They
    # have no column: a pass fills in their derivatives.
    own: int = 0

    @property
    def width(self) -> int:
        return len(self.columns) + self.own

    def rises(self, number: int, knots: Array) -> tuple[Array, Array] | None:
        if not self.step or self.inputs != (number,):
            return None
        return self.step * np.diff(knots)[:, None], np.ones((1, 1))


class StraightColumns:
    """The shared columns that some straight terms need, and the map from those to the terms."""

    def __init__(self, terms: Sequence[Straight], layout: Layout, fold_map: FoldMap) -> None:
        whole = fold_map.matrix[:, np.concatenate([term.columns for term in terms])]
        is_used = np.bincount(np.r_[0, whole.indices], minlength=layout.width) > 0
        self._runs, self.width = {}, int(is_used[: layout.dense].sum())
        self._dense = None if self.width == layout.dense else is_used[1 : layout.dense].nonzero()[0]
        self.dense_width = self.width
        for position, run in enumerate(layout.shared_runs):
            if is_used[run.span].any():
                is_used[run.span], self._runs[position] = True, self.width - self.dense_width
                self.width += run.span.stop - run.start
        starts = np.insert(whole.indptr, [1] * terms[0].own, whole.indptr[1])
        parts = whole.data, (is_used.cumsum() - 1)[whole.indices], starts
        self.basis = sparse.csc_array(parts, (self.width, len(starts) - 1))

    def dense(self, readings: Readings) -> Array:
        """(rows, columns after the constant)"""
        dense = readings.block.dense
        return dense if self._dense is None else dense.T[self._dense].T

    def entries(self, readings: Readings) -> Entries:
        """Of the columns after the dense ones."""
        each = (readings.run(run) for run in self._runs)
        return [(at + start, x) for (at, x), start in zip(each, self._runs.values(), strict=True)]

    def values(self, readings: Readings) -> Array:
        """(the terms' columns, rows)"""
        shared, rows = np.zeros((self.width, len(readings))), np.arange(len(readings))
        shared[0], shared[1 : self.dense_width] = 1, self.dense(readings).T
        for cells, values in self.entries(readings):
            shared[self.dense_width + cells, rows] = values
        return np.asarray(self.basis.T @ shared)
