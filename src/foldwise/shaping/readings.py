"""Reading the table's own numbers and levels back from blocks, and a bounded sample of blocks."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from foldwise.design.layout import Layout
from foldwise.engine.problem import Problem
from foldwise.engine.rows.blocks import Block, join
from foldwise.numerics.arrays import Array, scramble

Limits = Mapping[int, tuple[float, float]]  # by the position of a number

_MOST_ROWS, _FEWEST_ROWS, _MOST_NUMBERS = 30_000, 1000, 3_000_000
_RARE = 0.2  # of the classes' average size


class Readings(dict[int, Array]):
    """By input (the numbers, then the labels): values with no gaps, or positions of levels."""

    def __init__(self, block: Block, layout: Layout, means: Array) -> None:
        self.block, self.layout, self.means = block, layout, means

    def __missing__(self, position: int) -> Array:
        block, layout = self.block, self.layout
        if position < len(self.means):
            stored = block.dense[:, layout.value_column[position] - 1]
            values = stored * layout.scale[position] + layout.shift[position]
            if (flag := layout.missing_column[position]) >= 0:
                values[block.dense[:, flag - 1] > 0] = self.means[position]
        else:  # every row has one entry for each run of levels, and the labels' own come first
            label = position - len(self.means)
            entries = block.all_levels(layout.width).indices.reshape(len(block), -1)
            values = entries[:, label] + block.first_sparse - layout.label_columns[label].start
        self[position] = values
        return np.asarray(values)


def within(block: Block, layout: Layout, limits: Limits) -> Block:
    """The block with these numbers held to their limits."""
    if not limits:
        return block
    dense = block.dense.copy(order="K")
    for position, ends in limits.items():
        stored, flag = dense[:, layout.value_column[position] - 1], layout.missing_column[position]
        low, high = (np.array(ends) - layout.shift[position]) / layout.scale[position]
        np.clip(stored, low, high, out=stored, where=True if flag < 0 else dense[:, flag - 1] == 0)
    return replace(block, dense=dense)


@dataclass(frozen=True)
class _Draw:
    mix: Array
    shares: Array  # one for all rows, or one for each class

    def __call__(self, blocks: Iterable[Block]) -> list[Block]:
        drawn = []
        for block in blocks:
            if self.mix[block.cell]:
                kept = scramble(block.row, 4) / 2.0**64 < self.of(block)
                drawn.append(block if kept.all() else block.take(np.flatnonzero(kept)))
        return drawn

    def of(self, block: Block) -> Array:
        return self.shares[block.y.astype(np.intp)] if len(self.shares) > 1 else self.shares


@dataclass(frozen=True)
class Sample:
    """Rows in the table's order, which are the same wherever the table lives.

    A rare class keeps more of its rows, and the other rows weigh more to make up for it.
    """

    rows: Block
    cells: Array
    share: float  # of all the rows
    is_even: bool

    @classmethod
    def of(cls, problem: Problem, mix: Array, most: int = _MOST_ROWS) -> "Sample":
        per_row = max(problem.layout.dense, problem.family.outputs**2)
        wanted = np.clip(_MOST_NUMBERS // per_row, _FEWEST_ROWS, most)
        share = min(1.0, float(wanted / (mix @ problem.moments.rows)))
        draw = _Draw(mix, np.array([share]))
        if share < 1 and problem.family.is_stratified:
            sizes = mix @ problem.moments.targets[:, 0]
            boosts = np.maximum(_RARE * sizes.mean() / np.maximum(sizes, 1e-300), 1)
            draw = _Draw(mix, np.minimum(share * boosts, 1))
        blocks = problem.source.reduce(draw)
        cells = np.repeat([block.cell for block in blocks], list(map(len, blocks)))
        rows = join(blocks, problem.layout.width)
        rows = replace(rows, w=rows.w * (draw.shares.max() / draw.of(rows)))
        order = np.argsort(rows.row)
        return cls(rows.take(order), cells[order], share, bool(np.ptp(draw.shares) == 0))

    def part(self, mix: Array) -> Block:
        return self.rows.take(np.flatnonzero(mix[self.cells]))
