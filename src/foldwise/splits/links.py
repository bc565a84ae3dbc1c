"""Which groups, folds or periods are linked because they hold copies of the same row."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import sparse

from foldwise.columns.copies import Copies
from foldwise.columns.profile import merged_distinct
from foldwise.columns.selection import Selection
from foldwise.numerics.arrays import Array
from foldwise.reading.table import Mapper, Partition, Table

_BYTES_PER_ROW = 128  # a key and its unit, while they are merged and sorted

Units = Callable[[pl.DataFrame], Array]  # each row's group, fold or period; -1 for none


@dataclass(frozen=True)
class Links:
    copies: Copies
    selection: Selection
    table: Table
    mapper: Mapper
    spare_bytes: float

    def components(self, units: Units, count: int) -> Array:
        """For each of `count` units, a number that it shares with those that it is linked to.

        It takes a pass for each batch of keys that fits the spare memory.
        """
        from scipy.sparse.csgraph import connected_components

        batches = 1 + int(_BYTES_PER_ROW * self.table.rows / self.spare_bytes)
        component = np.arange(count)
        for batch in range(batches):
            look = functools.partial(_placed, self.copies, self.selection, units, batch, batches)
            frames: tuple[pl.DataFrame, ...] = ()
            for frame in self.mapper(look, self.table.partitions):
                frames = merged_distinct((*frames, frame))
            placed = pl.concat(frames).sort("key")
            key, unit = placed["key"].to_numpy(), component[placed["unit"].to_numpy()]
            same = np.flatnonzero(key[1:] == key[:-1])
            graph = sparse.coo_array(
                (np.ones(len(same)), (unit[same], unit[same + 1])), [count] * 2
            )
            component = connected_components(graph, directed=False)[1][component]
        # Numbered by their first unit, so that the number of batches does not matter.
        _, first, place = np.unique(component, return_index=True, return_inverse=True)
        return np.asarray(np.unique(first[place], return_inverse=True)[1])


def _placed(
    copies: Copies, selection: Selection, units: Units, batch: int, batches: int, part: Partition
) -> pl.DataFrame:
    frame = copies.keys.used_rows(part, selection)
    keys = copies.keys(frame)
    placed = pl.DataFrame({"key": keys, "unit": units(frame).astype(np.int64)})
    return placed.filter(keys % np.uint64(batches) == batch, pl.col("unit") >= 0).unique()
