"""Dealing rows into cells: the folds and the test rows.

A row's cell depends on the seed and the data, never on how the table is cut into partitions.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import polars as pl

from foldwise.numerics.arrays import Array, scramble
from foldwise.reading.levels import LevelLookup, LevelRule

_ROWS_AT_ONCE = 16_384  # keeps the shuffle's scratch in cache


def shuffle(positions: Array, count: int, seed: int) -> Array:
    """Where a seeded permutation of range(count) sends `positions`, in constant memory.

    A Feistel network permutes the next power of four; what lands past `count` goes round again.
    """
    half = np.uint64(max(2, ((count - 1).bit_length() + 1) // 2))
    mask = (np.uint64(1) << half) - np.uint64(1)
    result = positions.astype(np.uint64)
    pending = np.arange(len(result))
    while len(pending):
        left, right = result[pending] >> half, result[pending] & mask
        for stage in range(4):
            left, right = right, left ^ (scramble(right, 4 * seed + stage) & mask)
        result[pending] = (left << half) | right
        pending = pending[result[pending] >= count]
    return result.astype(np.int64)


@dataclass(frozen=True)
class Deal:
    """Deals units (rows or groups) stratum by stratum. The test cell follows the folds."""

    sizes: Array  # units in each stratum
    tested: Array  # how many of each go to the test cell
    folds: int
    seed: int
    repeat: int = 0  # another repeat keeps the test units and deals the rest anew

    def cells(self, stratum: int, ranks: Array) -> Array:
        size, tested = int(self.sizes[stratum]), int(self.tested[stratum])
        seed = (self.seed * 1009 + stratum) * 1013
        place = shuffle(ranks, size, seed) - tested
        training = place >= 0
        if self.repeat:
            place[training] = shuffle(place[training], size - tested, seed + self.repeat)
        dealt_before = int((self.sizes - self.tested)[:stratum].sum())
        return np.where(training, (dealt_before + place) % self.folds, self.folds)


class Splitter(Protocol):
    def cells(self, frame: pl.DataFrame, strata: Array, start: int) -> Array:
        """The cells of `frame`, the used rows of the partition that begins at `start`."""


@dataclass(frozen=True)
class ByRow:
    deal: Deal
    before: dict[int, Array]  # for each partition, the used rows of each stratum that precede it

    def cells(self, frame: pl.DataFrame, strata: Array, start: int) -> Array:
        cells = np.empty(len(strata), np.int16)
        for stratum, first in enumerate(self.before[start]):
            rows = np.flatnonzero(strata == stratum)
            for done in range(0, len(rows), _ROWS_AT_ONCE):
                some = rows[done : done + _ROWS_AT_ONCE]
                cells[some] = self.deal.cells(stratum, first + done + np.arange(len(some)))
        return cells


@dataclass(frozen=True)
class Groups:
    column: str
    keys: pl.Series  # sorted
    rule: LevelRule

    @property
    def count(self) -> int:
        return len(self.keys)

    def positions(self, frame: pl.DataFrame) -> Array:
        keys = self.rule.keys(frame[self.column])
        return self.keys.search_sorted(keys).to_numpy().astype(np.int64)


@dataclass(frozen=True)
class ByGroup:
    groups: Groups
    cell_of_group: Array

    def cells(self, frame: pl.DataFrame, strata: Array, start: int) -> Array:
        return np.asarray(self.cell_of_group[self.groups.positions(frame)])


@dataclass(frozen=True)
class Periods:
    column: str
    starts: Array  # the first time of each period but the first

    @property
    def count(self) -> int:
        return len(self.starts) + 1

    def positions(self, frame: pl.DataFrame) -> Array:
        return np.searchsorted(self.starts, frame[self.column].to_numpy(), side="right")

    def cells(self, frame: pl.DataFrame, strata: Array, start: int) -> Array:
        return self.positions(frame)


@dataclass(frozen=True)
class ByColumn:
    column: str
    lookup: LevelLookup
    cell_of_level: Array

    def cells(self, frame: pl.DataFrame, strata: Array, start: int) -> Array:
        return np.asarray(self.cell_of_level[self.lookup(frame[self.column])])
