"""A linear model with fixed effects, as an ordinary one on rows that have lost them.

By the Frisch–Waugh–Lovell theorem, the terms' coefficients are those of the columns less their own
regressions on the levels. Each training set has its own, which held-out rows then lose too.

Other families weigh their rows anew at each step, so the additive fit solves them. There this view
only tells which terms the levels explain, and how much the others vary.
"""

import functools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from foldwise.engine.absorbing.left_out import LeftOut, without_idle_levels
from foldwise.engine.absorbing.level_sums import LevelKernel, level_spans
from foldwise.engine.places.source import View
from foldwise.engine.problem import Problem
from foldwise.engine.rows.blocks import Block
from foldwise.numerics.arrays import Array

_FLAT = 1e-11  # a column with this share of its squares left does not vary within the levels
_PRECISION = 1e-9  # of what the iterations leave, when columns are checked for repeating others


@dataclass(frozen=True)
class _Demeaning:
    effects: Array  # (levels, shared columns after the constant and then any target)
    flat: Array  # the shared columns that the levels explain whole
    means: Array
    clustered_by: int | None  # an absorbed column, unless the rows have clusters already

    def __call__(self, blocks: Iterable[Block]) -> Iterator[Block]:
        for block in blocks:
            assert block.absorbed is not None and block.offset is not None
            each = (self.effects.take(codes, axis=0) for codes in block.absorbed.T)
            explained = functools.reduce(np.add, each)
            dense = block.expanded(len(self.means) + 1)[:, 1:] - explained[:, : len(self.means)]
            dense[:, self.flat] = self.means[self.flat]
            cluster = block.cluster
            if self.clustered_by is not None:
                cluster = block.absorbed[:, self.clustered_by]
            block = replace(block, dense=dense, sparse=None, cluster=cluster)
            of_target = explained[:, len(self.means) :]
            yield block.with_offset(block.stated_offset + of_target) if of_target.size else block


class Within(Problem):
    """The rows of `whole`, less the fixed effects of the cells in `mix`."""

    def __init__(
        self,
        whole: Problem,
        sizes: Sequence[int],
        mix: Array,
        *,
        grouped: bool,
        counted: bool = False,
    ) -> None:
        """`sizes` are the absorbed columns' numbers of levels. Unless `grouped`, the first
        column's levels are the clusters. If `counted`, weights are numbers of rows."""
        self.spans, self._every_row = level_spans(sizes), whole
        self.left_out: LeftOut | None = None
        self.is_solvable = whole.family.is_quadratic
        if not self.is_solvable:
            whole, self.left_out = without_idle_levels(whole, self.spans, mix, counted=counted)
        self._whole, layout, moments = whole, whole.layout, whole.moments.of(mix)
        target = whole.family if self.is_solvable else None
        self.sums = whole.source.reduce(LevelKernel(target, layout.width, sum(sizes), mix))
        squares = np.r_[moments.squares[1:], moments.target_squares]
        self.effects = self.sums.effects(self.spans, squares[: len(self.sums.sums) - 1])
        means = moments.sums[1:] / moments.sums[0]
        explained = np.einsum("lj,jl->j", self.effects, self.sums.sums[1:])[: len(means)]
        left = squares[:-1] - means * moments.sums[1:] - explained
        demeaning = _Demeaning(
            self.effects, left <= _FLAT * squares[:-1], means, None if grouped else 0
        )
        dense = replace(
            layout,
            dense=layout.width,
            shared_runs=(),
            precision=np.maximum(layout.precision, _PRECISION),
        )
        source = View(whole.source, demeaning)
        super().__init__(source, dense, whole.family, whole.cells, whole.memory)
        self.baseline_moments = whole.moments

    @property
    def whole(self) -> Problem:
        return self._whole

    @property
    def every_row(self) -> Problem:
        return self._every_row

    def fixed_effects(self, shared: Array) -> Array:
        """Each level's effect beside these shared coefficients."""
        return np.asarray(self.effects[:, -1] - self.effects[:, :-1] @ shared[1:])
