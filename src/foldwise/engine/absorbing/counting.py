"""What fixed effects cost in degrees of freedom, counted as fixest and reghdfe count it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from foldwise.engine.absorbing.within import Within
from foldwise.engine.places.source import Source
from foldwise.engine.rows.blocks import Block
from foldwise.engine.rows.ways import Numbering
from foldwise.numerics.arrays import Array

_MOST_ROUNDS = 50  # any singletons that are still left only count as ordinary rows


@dataclass(frozen=True)
class AbsorbedCounts:
    """A singleton is a row that its own fixed effect fits exactly, so it says nothing of a term."""

    parameters: int  # beside the constant
    singletons: int
    nested: int  # of the parameters, those within a cluster, which cost clustered errors nothing
    clusters: tuple[int, ...]  # each way's that have a row which is no singleton


@dataclass(frozen=True)
class _Rows:
    """For each level: its rows, and their least and greatest cluster. And the clusters seen.

    All but `rows` have a line for each way of clustering.
    """

    rows: Array
    least: Array
    most: Array
    clusters: Array

    def __add__(self, other: "_Rows") -> "_Rows":
        ends = np.minimum(self.least, other.least), np.maximum(self.most, other.most)
        return _Rows(self.rows + other.rows, *ends, self.clusters | other.clusters)


@dataclass(frozen=True)
class _RowKernel:
    is_single: Array  # for each level; their rows are left out
    ways: Sequence[Numbering]  # none where the first absorbed column's levels are the clusters
    counted: bool

    def __call__(self, blocks: Iterable[Block]) -> _Rows:
        levels, has_singles = len(self.is_single), self.is_single.any()
        counts = [way.count for way in self.ways] or [levels]
        least, most = (np.full((len(counts), levels), end) for end in (max(counts), -1))
        found = _Rows(np.zeros(levels), least, most, np.zeros((len(counts), max(counts)), bool))
        for block in blocks:
            assert block.absorbed is not None
            columns = block.absorbed.T
            kept: Array | slice = slice(None)
            if has_singles:
                kept = ~np.logical_or.reduce([self.is_single[codes] for codes in columns])
            clusters = [way(block)[kept] for way in self.ways] or [columns[0][kept].astype(int)]
            for seen, cluster in zip(found.clusters, clusters, strict=True):
                seen[cluster] = True
            for position, column in enumerate(columns):
                codes = column[kept].astype(np.intp)
                np.add.at(found.rows, codes, block.w[kept] if self.counted else 1.0)
                if position or self.ways:  # else each level is its own cluster
                    for way, cluster in enumerate(clusters):
                        np.minimum.at(least[way], codes, cluster)
                        np.maximum.at(most[way], codes, cluster)
        return found


def within_clusters(source: Source, levels: int, ways: Sequence[Numbering]) -> Array:
    """Whether each level has all its rows in one cluster, in either way."""
    found = source.reduce(_RowKernel(np.zeros(levels, bool), ways, counted=False))
    return np.asarray((found.least >= found.most).any(axis=0))


def count_absorbed(problem: Within, ways: Sequence[Numbering], *, counted: bool) -> AbsorbedCounts:
    """Over all rows. Leaving out a singleton can leave another row alone, so it takes rounds."""
    spans, is_single, totals = problem.spans, np.zeros(len(problem.effects), bool), []
    for _ in range(_MOST_ROUNDS):
        found = problem.whole.source.reduce(_RowKernel(is_single, ways, counted))
        totals.append(found.rows[spans[0]].sum())
        if not (found.rows == 1).any():
            break
        is_single = is_single | (found.rows == 1)
    nested = sum(
        max(int(np.count_nonzero(found.rows[span])) - 1, 0)
        for span in spans
        if (found.least[:, span] >= found.most[:, span]).all(axis=1).any()
    )
    singletons, parameters = round(totals[0] - totals[-1]), problem.sums.rank(spans) - 1
    nested = min(nested, max(parameters - singletons, 0))
    return AbsorbedCounts(
        parameters, singletons, nested, tuple(found.clusters.sum(axis=1).tolist())
    )
