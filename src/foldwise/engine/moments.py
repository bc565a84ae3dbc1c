"""The sums that one pass gives for each cell. A linear model needs nothing more."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from scipy import sparse

from foldwise.engine.rows.blocks import Block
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


@dataclass
class Moments:
    """Weighted sums over rows. T is the shifted target, or a 0/1 column for each class."""

    products: Array  # XᵀX, or only its diagonal for a wide design
    sums: Array  # Xᵀ1; the first is the total weight
    targets: Array  # XᵀT
    target_squares: float = 0.0
    rows: float = 0.0
    lightest: float = np.inf

    def __add__(self, other: "Moments") -> "Moments":
        return Moments(
            self.products + other.products,
            self.sums + other.sums,
            self.targets + other.targets,
            self.target_squares + other.target_squares,
            self.rows + other.rows,
            min(self.lightest, other.lightest),
        )

    @property
    def squares(self) -> Array:
        return self.products.diagonal() if self.products.ndim == 2 else self.products


@dataclass(frozen=True)
class MomentKernel:
    width: int
    classes: int
    target_shift: float
    narrow: bool

    def __call__(self, blocks: Iterable[Block]) -> Keyed[Moments]:
        found: Keyed[Moments] = Keyed()
        for block in blocks:
            if block.cell not in found:
                found[block.cell] = self.nothing()
            with np.errstate(all="ignore"):  # the caller checks that the sums are finite
                self._add(found[block.cell], block)
        return found

    def nothing(self) -> Moments:
        products = np.zeros((self.width,) * (1 + self.narrow))
        return Moments(products, np.zeros(self.width), np.zeros((self.width, self.classes or 1)))

    def _add(self, moments: Moments, block: Block) -> None:
        w = block.w
        if self.classes:
            targets = (block.y[:, None] == np.arange(self.classes)) * 1.0
        else:
            targets = (block.y - self.target_shift)[:, None]
        weighted = w[:, None] * targets
        block.add_transposed(moments.targets, weighted)
        if self.narrow:
            block.add_cross(moments.products, w if block.weighted else None)
            moments.sums = moments.products[0]
        else:
            block.add_transposed(moments.sums, w)
            block.squared().add_transposed(moments.products, w)
        moments.target_squares += float(np.vdot(weighted, targets))
        moments.rows += len(block)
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

    @property
    def finite(self) -> bool:
        return bool(np.isfinite(self.products.sum() + self.target_squares.sum()))

    def of(self, copies: Array) -> Moments:
        def mixed(stacked: Array) -> Array:
            return np.asarray(copies @ stacked.reshape(len(copies), -1)).reshape(stacked.shape[1:])

        return Moments(
            mixed(self.products),
            mixed(self.sums),
            mixed(self.targets),
            float(copies @ self.target_squares),
            float(copies @ self.rows),
            float(self.lightest[copies > 0].min(initial=np.inf)),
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
    target_shift: float

    def __call__(self, blocks: Iterable[Block]) -> Keyed[Root]:
        found: Keyed[Root] = Keyed()
        for block in blocks:
            for piece in block.pieces(2048):
                rows = np.column_stack([piece.expanded(self.width), piece.y - self.target_shift])
                rows *= np.sqrt(piece.w)[:, None]
                found[block.cell] = found.get(block.cell, Root(rows[:0])) + Root(rows)
        return found


def root_of(roots: Keyed[Root], copies: Array) -> Array:
    return triangular_root(np.vstack([root.factor * copies[c] ** 0.5 for c, root in roots.items()]))


@dataclass(frozen=True)
class SquareKernel:
    """Σ w·(x·column)² for each column of a sparse matrix, for terms that mix shared columns."""

    columns: Sparse
    copies: Array

    def __call__(self, blocks: Iterable[Block]) -> Array:
        total = np.zeros(self.columns.shape[1])
        for block in blocks:
            if self.copies[block.cell]:
                parts = [sparse.csr_array(np.c_[np.ones(len(block)), block.dense])]
                parts += [] if block.sparse is None else [block.all_levels(self.columns.shape[0])]
                values = sparse.hstack(parts, format="csr") @ self.columns
                total += values.power(2).T @ block.w * self.copies[block.cell]
        return total
