"""The sums that one pass gives for each cell. A linear model needs nothing more."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from scipy import sparse

from foldwise.engine.memory import WHITENED_PER_PIECE
from foldwise.engine.places.source import Source
from foldwise.engine.rows.blocks import Block
from foldwise.families import Family
from foldwise.numerics.arrays import Array, Sparse
from foldwise.numerics.spectrum import qr_factor, triangular_root

T = TypeVar("T")


class Keyed(dict[int, T]):
    """Summaries that add up key by key."""

    def __add__(self, other: "Keyed[T]") -> "Keyed[T]":
        merged: Keyed[Any] = Keyed(self)
        for key, summary in other.items():
            merged[key] = merged[key] + summary if key in merged else summary
        return merged


@dataclass(frozen=True)
class LongLabel:
    """A label whose levels' products with each other are not stored, as they are all zero."""

    columns: slice  # its shared columns
    terms: slice
    others: Array  # the other shared columns


@dataclass
class Moments:
    """Weighted sums over rows. T is the family's targets."""

    products: Array  # XᵀX, or only its diagonal for a wide design or with a long label
    sums: Array  # Xᵀ1; the first is the total weight
    targets: Array  # XᵀT
    target_squares: float = 0.0
    rows: float = 0.0
    lightest: float = np.inf
    label: LongLabel | None = None
    edge: Array | None = None  # the columns of XᵀX that are not the long label's
    has_offset: bool = False

    def __add__(self, other: "Moments") -> "Moments":
        return Moments(
            self.products + other.products,
            self.sums + other.sums,
            self.targets + other.targets,
            self.target_squares + other.target_squares,
            self.rows + other.rows,
            min(self.lightest, other.lightest),
            self.label,
            None if self.edge is None or other.edge is None else self.edge + other.edge,
            self.has_offset or other.has_offset,
        )

    @property
    def squares(self) -> Array:
        return self.products.diagonal() if self.products.ndim == 2 else self.products

    def times(self, matrix: Array) -> Array:
        """XᵀX @ matrix, for a narrow design."""
        if self.label is None or self.edge is None:
            return np.asarray(self.products @ matrix)
        levels, others = self.label.columns, self.label.others
        product = self.edge @ matrix[others]
        product[others] += self.edge[levels].T @ matrix[levels]
        product[levels] += self.products[levels, None] * matrix[levels]
        return np.asarray(product)


@dataclass(frozen=True)
class MomentKernel:
    width: int
    family: Family
    narrow: bool
    label: LongLabel | None = None

    def __call__(self, blocks: Iterable[Block]) -> Keyed[Moments]:
        found: Keyed[Moments] = Keyed()
        for block in blocks:
            if block.cell not in found:
                found[block.cell] = self.nothing()
            with np.errstate(all="ignore"):  # the caller checks that the sums are finite
                self._add(found[block.cell], block)
        return found

    def nothing(self) -> Moments:
        products = np.zeros((self.width,) * (1 + (self.narrow and not self.label)))
        targets = np.zeros_like(self.family.targets(np.ones(self.width)))
        edge = np.zeros((self.width, len(self.label.others))) if self.label else None
        return Moments(products, np.zeros(self.width), targets, label=self.label, edge=edge)

    def _add(self, moments: Moments, block: Block) -> None:
        w, targets = block.w, self.family.targets(block.y, block.offset)
        weighted = w[:, None] * targets
        block.add_transposed(moments.targets, weighted)
        if self.label and moments.edge is not None:
            others = self.label.others
            for piece in block.pieces(WHITENED_PER_PIECE // len(others)):
                rows = piece.select(others, self.width).expanded(len(others))
                piece.add_transposed(moments.edge, rows * piece.w[:, None])
        if moments.products.ndim == 2:
            block.add_cross(moments.products, w if block.weighted else None)
            moments.sums = moments.products[0]
        else:
            block.add_transposed(moments.sums, w)
            block.squared().add_transposed(moments.products, w)
        moments.target_squares += float(np.vdot(weighted, targets))
        moments.rows += len(block)
        moments.has_offset = block.offset is not None
        moments.lightest = min(moments.lightest, float(w.min()))


class CellMoments:
    """Every cell's moments, stacked so that any mixture of cells is one product."""

    def __init__(self, found: Keyed[Moments], cells: int, nothing: Moments) -> None:
        each = [found.get(cell, nothing) for cell in range(cells)]
        self.products = np.array([moments.products for moments in each])
        self.sums = np.array([moments.sums for moments in each])
        self.targets = np.array([moments.targets for moments in each])
        self.target_squares = np.array([moments.target_squares for moments in each])
        self.rows = np.array([moments.rows for moments in each])
        self.lightest = np.array([moments.lightest for moments in each])
        self.label, self.has_offset = nothing.label, any(moments.has_offset for moments in each)
        self.edges = np.array([moments.edge for moments in each]) if self.label else None

    @property
    def finite(self) -> bool:
        return bool(np.isfinite(self.products.sum() + self.target_squares.sum()))

    def of(self, mix: Array) -> Moments:
        def mixed(stacked: Array) -> Array:
            return np.asarray(mix @ stacked.reshape(len(mix), -1)).reshape(stacked.shape[1:])

        return Moments(
            mixed(self.products),
            mixed(self.sums),
            mixed(self.targets),
            float(mix @ self.target_squares),
            float(mix @ self.rows),
            float(self.lightest[mix > 0].min(initial=np.inf)),
            self.label,
            None if self.edges is None else mixed(self.edges),
            self.has_offset,
        )


@dataclass(frozen=True)
class Root:
    """A triangular factor of the cross-products of [X y], which does not square the condition."""

    factor: Array

    def __add__(self, other: "Root") -> "Root":
        return Root(qr_factor(np.vstack([self.factor, other.factor])))


@dataclass(frozen=True)
class RootKernel:
    width: int
    family: Family

    def __call__(self, blocks: Iterable[Block]) -> Keyed[Root]:
        found: Keyed[Root] = Keyed()
        for block in blocks:
            for piece in block.pieces(2048):
                targets = self.family.targets(piece.y, piece.offset)
                rows = np.column_stack([piece.expanded(self.width), targets[:, -1]])
                rows *= np.sqrt(piece.w)[:, None]
                found[block.cell] = found.get(block.cell, Root(rows[:0])) + Root(rows)
        return found


class CellRoots:
    """Every cell's `Root`. The pass is made only if one is asked for."""

    def __init__(self, source: Source, width: int, family: Family) -> None:
        self._source, self._kernel = source, RootKernel(width, family)

    @cached_property
    def _roots(self) -> Keyed[Root]:
        return self._source.reduce(self._kernel)

    def of(self, mix: Array) -> Array:
        return triangular_root(
            np.vstack([r.factor * mix[c] ** 0.5 for c, r in self._roots.items()])
        )


@dataclass(frozen=True)
class SquareKernel:
    """Σ w·(x·column)² for each column of a sparse matrix, for terms that mix shared columns."""

    columns: Sparse
    mix: Array

    def __call__(self, blocks: Iterable[Block]) -> Array:
        total = np.zeros(self.columns.shape[1])
        for block in blocks:
            if self.mix[block.cell]:
                parts = [sparse.csr_array(np.c_[np.ones(len(block)), block.dense])]
                parts += [] if block.sparse is None else [block.all_levels(self.columns.shape[0])]
                values = sparse.hstack(parts, format="csr") @ self.columns
                total += values.power(2).T @ block.w * self.mix[block.cell]
        return total
