"""What fixed effects cost in degrees of freedom, counted as fixest and reghdfe count it."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from foldwise.engine.absorbing.within import Within
from foldwise.engine.rows.blocks import Block
from foldwise.numerics.arrays import Array

_MOST_ROUNDS = 50  # any singletons that are still left only count as ordinary rows


@dataclass(frozen=True)
class AbsorbedCounts:
    """A singleton is a row that its own fixed effect fits exactly, so it says nothing of a term."""

    parameters: int  # beside the constant
    singletons: int
    nested: int  # of the parameters, those within a cluster, which cost clustered errors nothing
    clusters: int  # that have a row which is no singleton


@dataclass(frozen=True)
class _Rows:
    """For each level: its rows, and their least and greatest cluster. And the clusters seen."""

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
    groups: int  # 0 where the first absorbed column's levels are the clusters
    counted: bool

    def __call__(self, blocks: Iterable[Block]) -> _Rows:
        levels, has_singles = len(self.is_single), self.is_single.any()
        ends = np.full(levels, np.iinfo(np.int64).max), np.full(levels, -1)
        found = _Rows(np.zeros(levels), *ends, np.zeros(self.groups or levels, bool))
        for block in blocks:
            assert block.absorbed is not None
            columns = block.absorbed.T
            kept: Array | slice = slice(None)
            if has_singles:
                kept = ~np.logical_or.reduce([self.is_single[codes] for codes in columns])
            cluster = (block.cluster % self.groups if self.groups else columns[0])[kept].astype(int)
            found.clusters[cluster] = True
            for position, column in enumerate(columns):
                codes = column[kept].astype(np.intp)
                np.add.at(found.rows, codes, block.w[kept] if self.counted else 1.0)
                if position or self.groups:  # else each level is its own cluster
                    np.minimum.at(found.least, codes, cluster)
                    np.maximum.at(found.most, codes, cluster)
        return found


def count_absorbed(problem: Within, groups: int, *, counted: bool) -> AbsorbedCounts:
    """Over all rows. Leaving out a singleton can leave another row alone, so it takes rounds."""
    spans, is_single, totals = problem.spans, np.zeros(len(problem.effects), bool), []
    for _ in range(_MOST_ROUNDS):
        found = problem.whole.source.reduce(_RowKernel(is_single, groups, counted))
        totals.append(found.rows[spans[0]].sum())
        if not (found.rows == 1).any():
            break
        is_single = is_single | (found.rows == 1)
    nested = sum(
        max(int(np.count_nonzero(found.rows[span])) - 1, 0)
        for span in spans
        if (found.least[span] >= found.most[span]).all()
    )
    singletons, parameters = round(totals[0] - totals[-1]), problem.sums.rank(spans) - 1
    nested = min(nested, max(parameters - singletons, 0))
    return AbsorbedCounts(parameters, singletons, nested, int(found.clusters.sum()))
