"""The middle of a robust covariance: how much the rows' gradients really vary."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from foldwise.engine.leverage import OneModel
from foldwise.engine.problem import Problem
from foldwise.engine.rows.blocks import Block
from foldwise.numerics.arrays import Additive, Array

_COPIES = 14  # of the clusters' sums, while threads make them and they are merged


@dataclass(frozen=True)
class RowSpread(Additive):
    """In whitened coordinates, (rank, rank)."""

    middle: Array
    blind: Array  # the directions that a single row fixes, so that no residual measures them


@dataclass(frozen=True)
class Hc3Kernel(OneModel):
    """Leaves out one row at a time: all of a weighted row, or one occurrence of a counted row."""

    counted: bool = True

    def __call__(self, blocks: Iterable[Block]) -> RowSpread:
        middle, blind = np.zeros((2, self.root.shape[2], self.root.shape[2]))
        for rows in self.effects(blocks):
            w = rows.block.w[:, None]
            unit = rows if self.counted else replace(rows, curvature=rows.curvature * w[..., None])
            residual, alone = unit.deleted()
            scores = rows.scores(residual) * (np.sqrt(w) if self.counted else w)
            fixed = rows.whitened[alone].reshape(-1, len(middle))
            middle += scores.T @ scores
            blind += fixed.T @ fixed
        return RowSpread(middle, blind)


@dataclass(frozen=True)
class _ClusterSums:
    """Each cluster's summed gradient, in pieces of (clusters, sums)."""

    pieces: tuple[tuple[Array, Array], ...] = ()

    def __add__(self, other: "_ClusterSums") -> "_ClusterSums":
        merged = _ClusterSums(self.pieces + other.pieces)
        sizes = [len(clusters) for clusters, _ in merged.pieces]
        return merged.compact() if sum(sizes[1:]) > sum(sizes[:1]) else merged

    def compact(self) -> "_ClusterSums":
        clusters, sums = map(np.concatenate, zip(*self.pieces, strict=True))
        order = np.argsort(clusters, kind="stable")
        distinct, starts = np.unique(clusters[order], return_index=True)
        return _ClusterSums(((distinct, np.add.reduceat(sums[order], starts)),))


@dataclass(frozen=True)
class _ClusterKernel:
    model: OneModel
    batch: int
    batches: int
    modulus: int | None

    def __call__(self, blocks: Iterable[Block]) -> _ClusterSums:
        if (modulus := self.modulus) is not None:
            blocks = (replace(block, cluster=block.cluster % modulus) for block in blocks)
        if self.batches > 1:
            blocks = (
                b.take(np.flatnonzero(b.cluster % self.batches == self.batch)) for b in blocks
            )
        total = _ClusterSums()
        for rows in self.model.effects(filter(len, blocks)):
            scores = rows.scores(rows.residual) * rows.block.w[:, None]
            total += _ClusterSums(((rows.block.cluster, scores),)).compact()
        return total


def cluster_spread(
    problem: Problem, model: OneModel, most: int, *, numbered: bool
) -> tuple[Array, int]:
    """Σ g gᵀ over the gradients of at `most` so many clusters, whitened; and their number.

    `numbered` clusters are `Block.cluster` modulo `most`; the quotient is a finer cut for scores.
    It takes a pass for each batch of clusters that fits the spare memory.
    """
    rank = model.root.shape[2]
    middle, count = np.zeros((rank, rank)), 0
    batches = 1 + int(_COPIES * 8 * rank * most / problem.memory.spare_bytes)
    for batch in range(batches):
        found = problem.source.reduce(
            _ClusterKernel(model, batch, batches, most if numbered else None)
        )
        if found.pieces:
            [(clusters, sums)] = found.compact().pieces
            middle += sums.T @ sums
            count += len(clusters)
    return middle, count
