"""The middle of a robust covariance: how much the rows' gradients really vary."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from foldwise.maths.arrays import Additive, Array
from foldwise.objective.leverage import OneModel
from foldwise.tables.blocks import Block


@dataclass(frozen=True)
class RowSpread(Additive):
    """In whitened coordinates, (rank, rank)."""

    middle: Array
    blind: Array  # the directions that a single row fixes, so that no residual measures them


@dataclass(frozen=True)
class Hc3Kernel(OneModel):
    def __call__(self, blocks: Iterable[Block]) -> RowSpread:
        middle, blind = np.zeros((2, self.root.shape[2], self.root.shape[2]))
        for rows in self.effects(blocks):
            residual, alone = rows.deleted()
            scores = rows.scores(residual) * np.sqrt(rows.block.w)[:, None]
            fixed = rows.whitened[alone].reshape(-1, len(middle))
            middle += scores.T @ scores
            blind += fixed.T @ fixed
        return RowSpread(middle, blind)


@dataclass(frozen=True)
class ClusterSums:
    """Each cluster's summed gradient, in pieces of (clusters, sums)."""

    pieces: tuple[tuple[Array, Array], ...] = ()

    def __add__(self, other: "ClusterSums") -> "ClusterSums":
        merged = ClusterSums(self.pieces + other.pieces)
        sizes = [len(clusters) for clusters, _ in merged.pieces]
        return merged.compact() if sum(sizes[1:]) > sum(sizes[:1]) else merged

    def compact(self) -> "ClusterSums":
        clusters, sums = map(np.concatenate, zip(*self.pieces, strict=True))
        order = np.argsort(clusters, kind="stable")
        distinct, starts = np.unique(clusters[order], return_index=True)
        return ClusterSums(((distinct, np.add.reduceat(sums[order], starts)),))


@dataclass(frozen=True)
class ClusterKernel(OneModel):
    def __call__(self, blocks: Iterable[Block]) -> ClusterSums:
        total = ClusterSums()
        for rows in self.effects(blocks):
            scores = rows.scores(rows.residual) * rows.block.w[:, None]
            total += ClusterSums(((rows.block.cluster, scores),)).compact()
        return total
