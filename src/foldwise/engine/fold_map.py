"""One fit's centring, scaling and filling, as a linear map of the shared columns.

Solvers work with b, the coefficients of standardised terms. The map is applied to coefficients and
to summaries, never to rows.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from foldwise.design.layout import Layout, Template
from foldwise.engine.moments import Moments
from foldwise.numerics.arrays import Array, Sparse


@dataclass(frozen=True)
class FoldMap:
    expansion: Sparse  # (shared columns, terms), CSC
    mean: Array  # taken off each term; zeros without an intercept
    scale: Array
    present: Array  # false for a term that does not vary in these rows
    # For each number, and for each label:
    means: Array
    shares: tuple[Array, ...]

    @cached_property
    def _maps(self) -> tuple[Sparse, Sparse]:
        """The expansion with the standardising folded in, and its transpose."""
        expansion, terms = self.expansion, np.arange(len(self.scale) + 1)
        ends = expansion.indptr[1:]
        values = np.insert(expansion.data, ends, -self.mean)  # one more entry, for the constant
        values /= np.repeat(self.scale, np.diff(expansion.indptr) + 1)
        parts = values, np.insert(expansion.indices, ends, 0), expansion.indptr + terms
        matrix = sparse.csc_array(parts, expansion.shape)
        return matrix, matrix.T

    @property
    def matrix(self) -> Sparse:
        """(shared columns, terms), as `to_shared` applies it."""
        return self._maps[0]

    def weights(self, b: Array) -> Array:
        """From standardised coefficients (terms, any) to those of the terms themselves."""
        weights = b / self.scale[:, None]
        weights[0] -= self.mean @ weights
        return np.asarray(weights)

    def standardise(self, weights: Array) -> Array:
        """The inverse of `weights`."""
        b = weights * self.scale[:, None]
        b[0] += self.mean @ weights
        return np.asarray(b)

    def to_shared(self, b: Array) -> Array:
        return np.asarray(self._maps[0] @ b)

    def to_standard(self, sums: Array) -> Array:
        """The transpose of `to_shared`: from Xᵀ(anything) to the same for standardised terms."""
        return np.asarray(self._maps[1] @ sums)

    def sandwich(self, products: Array) -> Array:
        """From symmetric XᵀAX to the same for standardised terms.

        The last two axes run output by output, then column by column.
        """
        width, terms = self.expansion.shape
        *batch, size, _ = products.shape
        for _ in range(2):
            by_column = products.reshape(-1, width, products.shape[-1]).transpose(1, 0, 2)
            mapped = self.to_standard(by_column.reshape(width, -1)).reshape(
                terms, *by_column.shape[1:]
            )
            products = mapped.transpose(1, 0, 2).reshape(*batch, size // width * terms, -1)
            products = products.swapaxes(-1, -2)
        return np.ascontiguousarray(products)

    def for_new_rows(self, layout: Layout, b: Array) -> Array:
        """`to_shared`, with the training average for each level that these rows lack."""
        shared = self.to_shared(b)
        for run in layout.shared_runs:
            table = shared[run.span].reshape(*run.shape, -1)
            for axis, label in enumerate(run.labels):
                by_level, shares = np.moveaxis(table, axis, 0), self.shares[label]
                if not shares.all():
                    by_level[shares == 0] = np.tensordot(shares, by_level, 1)
        return shared

    def restricted(self, terms: Array) -> tuple["FoldMap", Array]:
        """For some of the terms, the constant among them; and the shared columns that they need."""
        expansion = self.expansion[:, terms]
        columns, rows = np.unique(expansion.indices, return_inverse=True)
        parts = expansion.data, rows, expansion.indptr
        smaller = replace(
            self,
            expansion=sparse.csc_array(parts, (len(columns), len(terms))),
            mean=self.mean[terms],
            scale=self.scale[terms],
            present=self.present[terms],
        )
        return smaller, columns


def as_matrix(template: Template, statistics: Array, shape: tuple[int, int]) -> Sparse:
    """Entries are listed term by term, so they need no sorting."""
    starts = np.searchsorted(template.column, np.arange(shape[1] + 1))
    return sparse.csc_array((template.values(statistics), template.row.copy(), starts), shape)


def learn_fold_map(
    layout: Layout, moments: Moments, squares_of: Callable[[Sparse], Array]
) -> tuple[FoldMap, Array]:
    """The scaling, and each standardised term's mean square.

    `squares_of` sums the squares of mixtures of shared columns, where `moments` cannot.
    """
    weight = moments.sums[0]
    average, squares = moments.sums / weight, moments.squares / weight
    observed = 1 - np.where(layout.missing_column < 0, 0, average[layout.missing_column])
    means = layout.shift + layout.scale * average[layout.value_column] / np.maximum(observed, 1e-15)
    statistics = layout.statistics(means, layout.shift, layout.scale)
    expansion = as_matrix(layout.to_shared, statistics, (layout.width, layout.terms))

    # A term's variance comes from its part that is not constant, which avoids cancellation.
    row, column = layout.to_shared.row, layout.to_shared.column
    varying = np.where(row == 0, 0, expansion.data)

    def by_term(entries: Array) -> Array:
        return np.bincount(column, entries, layout.terms)

    second = by_term(varying**2 * squares[row])
    if len(mixed := np.flatnonzero(by_term(row != 0) > 1)):
        mixtures = sparse.csc_array((varying, (row, column)), expansion.shape)[:, mixed]
        mixtures.eliminate_zeros()
        if moments.products.ndim == 2:
            second[mixed] = mixtures.multiply(moments.products @ mixtures).sum(axis=0) / weight
        elif moments.label:
            dense = mixtures.toarray()
            second[mixed] = (dense * moments.times(dense)).sum(axis=0) / weight
        else:
            second[mixed] = squares_of(mixtures) / weight
    variance = second - by_term(varying * average[row]) ** 2
    varies = variance > 1e-13 * by_term(np.abs(varying) * np.sqrt(squares[row])) ** 2
    variance = variance * varies
    mean = by_term(expansion.data * average[row])
    power = variance + mean**2

    spread = np.where(varies, variance, power)
    for run in layout.term_runs:  # a slope for each level: all are scaled as the number is
        spread[run.span] = power[run.span].sum()
    scale = np.where(layout.is_numeric & (spread > 0), np.sqrt(spread), 1)
    present = varies if layout.intercept else power > 0
    present[0], mean[0] = layout.intercept, 0
    size = (variance if layout.intercept else power) / scale**2
    size[0] = 1
    shares = tuple(average[run.span] for run in layout.label_columns)
    return FoldMap(expansion, mean * layout.intercept, scale, present, means, shares), size
