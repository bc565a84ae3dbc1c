"""A block's rows as terms see them: each input's values, and what has been computed from those."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from foldwise.columns.inputs import Limits
from foldwise.design.layout import Layout
from foldwise.engine.rows.blocks import Block
from foldwise.numerics.arrays import Array


class Readings:
    """`is_long` says that these rows are part of a table that repays compiled loops."""

    def __init__(self, block: Block, layout: Layout, *, is_long: bool = False) -> None:
        self.block, self.layout, self.is_long = block, layout, is_long
        self.known: dict[Hashable, Any] = {}

    def __len__(self) -> int:
        return len(self.block)

    def __getitem__(self, position: int) -> Array:
        """A number's values, with NaN where missing; or the positions of a label's levels."""
        block, layout = self.block, self.layout
        if (label := position - len(layout.shift)) >= 0:
            return self.run(label)[0]
        values = block.dense[:, layout.value_column[position] - 1]
        if layout.shift[position] or layout.scale[position] != 1:
            values = values * layout.scale[position] + layout.shift[position]
        if (flag := layout.missing_column[position]) >= 0:
            values = np.where(block.dense[:, flag - 1] > 0, np.nan, values)
        return np.asarray(values)

    def run(self, run: int) -> tuple[Array, Array]:
        """Each row's one entry in a run of levels, and its value. The labels' own come first."""
        columns, values = self._entries
        return columns[:, run] - self.layout.shared_runs[run].start, values[:, run]

    @cached_property
    def _entries(self) -> tuple[Array, Array]:
        levels, columns = self.block.sparse, self.block.columns
        assert levels is not None
        at = (
            levels.indices + columns.start
            if isinstance(columns, slice)
            else columns[levels.indices]
        )
        shape = len(self), len(self.layout.shared_runs)
        return at.reshape(shape), levels.data.reshape(shape)


def within(block: Block, layout: Layout, limits: Mapping[int, Limits]) -> Block:
    """The block with these numbers held to their limits."""
    if not limits:
        return block
    dense = block.dense.copy(order="K")
    for position, ends in limits.items():
        stored, flag = dense[:, layout.value_column[position] - 1], layout.missing_column[position]
        low, high = (np.array(ends, float) - layout.shift[position]) / layout.scale[position]
        has_value = True if flag < 0 else dense[:, flag - 1] == 0
        np.copyto(stored, np.fmin(np.fmax(stored, low), high), where=has_value)  # NaN is no limit
    return replace(block, dense=dense)
