"""The levels that say nothing of any term, outside a linear model.

One whose targets are all alike, such as a firm that never has a patent, has no finite effect. One
with a single row fits it exactly. Each training set leaves out its own, judged by its own rows.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from foldwise.engine.places.source import View
from foldwise.engine.problem import Problem
from foldwise.engine.rows.blocks import Block
from foldwise.errors import InputError
from foldwise.families import Family
from foldwise.numerics.arrays import Array


class NoRowsLeftError(InputError):
    """Every level is left out."""


@dataclass(frozen=True)
class _Without:
    """Held-out cells keep all their rows."""

    levels: Array
    mix: Array
    scale: float = 1.0  # of the weights that stay

    def __call__(self, blocks: Iterable[Block]) -> Iterator[Block]:
        for block in blocks:
            assert block.absorbed is not None
            if self.mix[block.cell]:
                is_out = np.logical_or.reduce([self.levels.take(at) for at in block.absorbed.T])
                block = block.take(np.flatnonzero(~is_out)) if is_out.any() else block
                block = block if self.scale == 1 else replace(block, w=block.w * self.scale)
            if len(block):
                yield block


@dataclass(frozen=True)
class _SideKernel:
    """For each level: its rows, their weight, and how many are on each of the family's sides."""

    family: Family
    levels: int
    mix: Array
    counted: bool

    def __call__(self, blocks: Iterable[Block]) -> Array:
        sides = self.family.sides or slice(0)
        sums = np.zeros((2 + self.family.targets(np.ones(1))[:, sides].size, self.levels))
        for block in (block for block in blocks if self.mix[block.cell]):
            assert block.absorbed is not None
            columns = [
                block.w if self.counted else 1.0,
                block.w,
                *self.family.targets(block.y)[:, sides].T,
            ]
            for codes in block.absorbed.T.astype(np.intp):
                for total, column in zip(sums, columns, strict=True):
                    np.add.at(total, codes, column)
        return sums


@dataclass(frozen=True)
class LeftOut:
    alike: Array  # for each level
    single: Array
    alike_rows: int = 0
    single_rows: int = 0


def without_idle_levels(
    problem: Problem, spans: list[slice], mix: Array, *, counted: bool
) -> tuple[Problem, LeftOut]:
    """Leaving out one level can leave another's targets alike, so it takes rounds."""
    count = max(span.stop for span in spans)
    alike, single, source = np.zeros(count, bool), np.zeros(count, bool), problem.source
    kernel, lost = _SideKernel(problem.family, count, mix, counted), [0.0, 0.0]
    sums = source.reduce(kernel)
    while True:
        is_alike = (sums[0] > 0) & (sums[2:] == 0).any(axis=0)
        kind = int(not is_alike.any())
        if not (found := sums[0] == 1 if kind else is_alike).any():
            break
        (alike, single)[kind][found] = True
        source, before = (
            View(problem.source, _Without(alike | single, mix)),
            sums[0, spans[0]].sum(),
        )
        sums = source.reduce(kernel)
        lost[kind] += before - sums[0, spans[0]].sum()
    if not sums[0].any():
        raise NoRowsLeftError.saying(
            "No training rows are left once the levels with one row, or whose targets are all "
            "alike, are left out. Absorb fewer columns, or give --folds 0 --test-size 0."
        )
    left_out = LeftOut(alike, single, round(lost[0]), round(lost[1]))
    if source is problem.source:
        return problem, left_out
    scale = 1 if problem.family.counts_rows else sums[0].sum() / sums[1].sum()  # to a mean of 1
    source = View(problem.source, _Without(alike | single, mix, scale))
    # A copy is quicker to read, but one for each fold would take too much memory.
    if not problem.moments.rows[mix == 0].any():
        source = problem.source.derive(source.transform, problem.layout.width, 1)
    return Problem(source, problem.layout, problem.family, problem.cells, problem.memory), left_out
