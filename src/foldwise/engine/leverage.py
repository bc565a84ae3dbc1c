"""Kernels that need each row's leverage: robust standard errors, influence and Firth's method."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from foldwise.engine.costs import Evaluation, RowCost
from foldwise.engine.fold_map import FoldMap
from foldwise.engine.identification import CAREFUL_ABOVE
from foldwise.engine.memory import WHITENED_PER_PIECE
from foldwise.engine.rows.blocks import Block
from foldwise.engine.training_set import Stack
from foldwise.families import Family
from foldwise.numerics.arrays import Array
from foldwise.numerics.logits import log_softmax, sigmoid
from foldwise.numerics.spectrum import damped_cholesky, triangular_inverse

LONE_ROW = 1e-9  # a row whose leverage is this near 1 fixes some term alone


def shared_root(fold_map: FoldMap, root: Array, outputs: int) -> Array:
    """A root L (parameters, rank) of a covariance, as (shared columns, outputs, rank)."""
    by_term = root.reshape(outputs, -1, root.shape[1]).transpose(1, 0, 2)
    return fold_map.to_shared(by_term.reshape(len(by_term), -1)).reshape(-1, outputs, root.shape[1])


@dataclass(frozen=True)
class RowEffects:
    """For each row of a block, under one model."""

    block: Block
    margins: Array  # (rows, outputs)
    residual: Array  # ∂loss/∂z, (rows, outputs)
    curvature: Array  # (rows, outputs, outputs)
    whitened: Array  # x L, (rows, outputs, rank), where L Lᵀ is the inverse information
    own: Array | None = None  # (rows, rank): the whitened gradient in the family's own parameters

    @property
    def spread(self) -> Array:
        """x (information)⁻¹ xᵀ, (rows, outputs, outputs). Times the curvature, it is leverage."""
        return np.asarray(np.einsum("ijr,ikr->ijk", self.whitened, self.whitened))

    def scores(self, residual: Array) -> Array:
        """Each row's gradient in whitened coordinates, (rows, rank)."""
        scores = np.einsum("ik,ikr->ir", residual, self.whitened)
        if self.own is not None:  # it grows by as much as the residual has been made to
            times = np.divide(residual, self.residual, np.ones(residual.shape), where=residual != 0)
            scores += times * self.own
        return np.asarray(scores)

    def deleted(self) -> tuple[Array, Array]:
        """The residual if one copy of the row were left out; and which rows alone fix a term."""
        if self.residual.shape[1] == 1:  # a division, far quicker than a solve for each row
            left = 1 - (self.curvature * self.spread)[:, 0]
            return self.residual / np.where(left < LONE_ROW, 1, left), left[:, 0] < LONE_ROW
        remaining = np.eye(self.residual.shape[1]) - self.curvature @ self.spread
        alone = np.linalg.det(remaining) < LONE_ROW
        remaining[alone] = np.eye(self.residual.shape[1])
        return np.linalg.solve(remaining, self.residual[..., None])[..., 0], alone


@dataclass(frozen=True)
class OneModel:
    family: Family
    coefficients: Array  # (shared columns, outputs)
    root: Array  # (shared columns, outputs, rank)
    mix: Array
    own_root: Array | None = field(default=None, kw_only=True)  # (own parameters, rank)

    def effects(self, blocks: Iterable[Block]) -> Iterator[RowEffects]:
        root = self.root.reshape(len(self.root), -1)
        for block in blocks:
            if self.mix[block.cell]:
                for piece in block.pieces(max(16, WHITENED_PER_PIECE // root.shape[1])):
                    margins = piece.margins(self.coefficients, self.family.outputs)[..., 0]
                    residual = margins[..., None].copy()
                    curvature = self.family.curvature(residual, piece.y)[..., 0]
                    self.family.differentiate(residual, piece.y, piece.w)
                    whitened = piece.times(root).reshape(len(piece), *self.root.shape[1:])
                    own = self.own_root
                    if own is not None:
                        found = self.family.own_derivatives(margins[:, 0], piece.y, piece.w)
                        own = found.slopes @ own
                    yield RowEffects(piece, margins, residual[..., 0], curvature, whitened, own)


@dataclass(frozen=True)
class _LogDeterminantGradient(OneModel):
    def __call__(self, blocks: Iterable[Block]) -> Array:
        gradient = np.zeros(self.coefficients.shape)
        for rows in self.effects(blocks):
            binary, spread = self.family.outputs == 1, rows.spread
            p = sigmoid(rows.margins) if binary else np.exp(log_softmax(rows.margins))
            pull = np.einsum("ikk->ik", spread) - 2 * np.einsum("ijk,ik->ij", spread, p)
            w = rows.block.w * self.mix[rows.block.cell]
            rows.block.add_transposed(gradient, np.einsum("ijk,ik,i->ij", rows.curvature, pull, w))
        return gradient


@dataclass(frozen=True)
class _WhitenedInformation(OneModel):
    """Lᵀ (information) L, from the whitened rows, which keep digits that cross-products lose."""

    def __call__(self, blocks: Iterable[Block]) -> Array:
        rank = self.root.shape[2]
        total = np.zeros((rank, rank))
        for rows in self.effects(blocks):
            w = rows.block.w * self.mix[rows.block.cell]
            weighted = (rows.curvature * w[:, None, None]) @ rows.whitened
            total += rows.whitened.reshape(-1, rank).T @ weighted.reshape(-1, rank)
        return total


@dataclass(frozen=True)
class FirthCost(RowCost):
    """Cross-entropy less half the log determinant of the information, which is always finite."""

    @np.errstate(all="ignore")  # a trial point may have no information at all; it is then rejected
    def evaluate(self, b: Array, stack: Stack, *, rough: bool = False) -> Evaluation:
        found, hessians = super().evaluate(b, stack), self.hessians(b, stack)
        family, shared, _, _ = self.map.arguments(b, stack)
        for model, free in enumerate(stack.free):
            train = self.trains[stack.train[model]]
            information = hessians[model][np.ix_(free, free)] * train.weight
            lower = damped_cholesky(information)
            root = np.zeros((len(free), len(lower)))
            root[free] = triangular_inverse(lower).T
            inflation = np.square(root[free]).sum(axis=1) @ information.diagonal()
            root = shared_root(train.fold_map, root, family.outputs)
            half_log_determinant = np.log(lower.diagonal()).sum()
            if (
                inflation > CAREFUL_ABOVE
            ):  # a second factor mends the first's rounding (Cholesky QR)
                whitened = _WhitenedInformation(family, shared[..., model], root, train.mix)
                lower = damped_cholesky(self.source.reduce(whitened))
                root = root @ triangular_inverse(lower).T
                half_log_determinant += np.log(lower.diagonal()).sum()
            kernel = _LogDeterminantGradient(family, shared[..., model], root, train.mix)
            gradient = train.fold_map.to_standard(self.source.reduce(kernel)).T.ravel()
            found.loss[model] -= half_log_determinant / train.weight
            found.gradient[model] -= gradient / (2 * train.weight)
        return found
