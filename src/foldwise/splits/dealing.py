"""Dealing rows into cells: the folds and the test rows.

A row's cell depends on the seed and the data, never on how the table is cut into partitions.
"""

import functools
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import polars as pl

from foldwise.columns.copies import Copies
from foldwise.numerics.arrays import Array, scramble
from foldwise.reading.levels import LevelLookup, LevelRule

_ROWS_AT_ONCE = 65_536  # keeps the shuffle's scratch in cache


def shuffle(positions: Array, count: int, seed: int) -> Array:
    """Where a seeded permutation of range(count) sends `positions`, in little memory.

    A Feistel network permutes the next power of four; what lands past `count` goes round again.
    """
    half = max(2, ((count - 1).bit_length() + 1) // 2)
    stages = _stages(half, seed)

    def once(places: Array) -> Array:
        left, right = places >> half, places & (len(stages[0]) - 1)
        for table in stages:
            left ^= table.take(right)
            left, right = right, left
        return np.asarray((left << half) | right)

    result = once(positions.astype(np.int64))
    pending = np.flatnonzero(result >= count)
    while len(pending):
        result[pending] = places = once(result[pending])
        pending = pending.compress(places >= count)
    return result


@functools.lru_cache(maxsize=8)
def _stages(half: int, seed: int) -> list[Array]:
    """The network's four functions as tables. Each is about as long as the root of the count."""
    every, mask = np.arange(2**half), np.uint64(2**half - 1)
    return [(scramble(every, 4 * seed + stage) & mask).astype(np.int64) for stage in range(4)]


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
class ByCopies:
    """Deals the different rows, so that a copy follows its original."""

    deal: Deal
    copies: Copies

    def cells(self, frame: pl.DataFrame, strata: Array, start: int) -> Array:
        keys, cells = self.copies.keys(frame), np.empty(len(strata), np.int16)
        for stratum, known in enumerate(self.copies.strata):
            own = keys[strata == stratum]
            # Among too many keys to list, a random rank gives nearly the same shares.
            size = np.uint64(self.deal.sizes[stratum])
            ranks = np.searchsorted(known.hashes, own) if known.is_exact else own % size
            cells[strata == stratum] = self.deal.cells(stratum, ranks)
        return cells


class Clusters(Protocol):
    """Sets of rows that may depend on each other."""

    @property
    def count(self) -> int: ...

    def clusters(self, frame: pl.DataFrame, start: int) -> Array:
        """`Block.cluster` for every row of the partition that begins at `start`."""


@dataclass(frozen=True)
class Groups:
    column: str
    keys: pl.Series  # sorted
    rule: LevelRule
    joined: Array | None = None  # each key's group, where copies of rows join some

    @property
    def count(self) -> int:
        return len(self.keys) if self.joined is None else int(self.joined.max()) + 1

    def find(self, keys: pl.Series) -> Array:
        found = self.keys.search_sorted(keys).to_numpy().astype(np.int64)
        # A row that is not used may have a key past the last.
        return found if self.joined is None else self.joined.take(found, mode="clip")

    def positions(self, frame: pl.DataFrame) -> Array:
        return self.find(self.rule.keys(frame[self.column]))

    def clusters(self, frame: pl.DataFrame, start: int) -> Array:
        return self.positions(frame)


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
class Stretches:
    """Even stretches of time as clusters, which are cut finer within the test period.

    A row's cluster is its stretch + `count` × its piece of the test period. Standard errors take
    the stretch alone, and the test scores' intervals the whole number.
    """

    whole: Periods
    test: Periods  # its first period is all that comes before the test rows
    by_row: bool  # the test period has too few times, so each of its rows is a piece
    copies: Copies | None = None

    @property
    def count(self) -> int:
        return self.whole.count

    def clusters(self, frame: pl.DataFrame, start: int) -> Array:
        piece = self.test.positions(frame)
        if self.by_row:
            rows = start + np.arange(len(frame))
            if self.copies is not None:
                rows = self.copies.clusters(frame, start) % 2**48
            piece = (piece > 0) * (1 + rows)
        return np.asarray(self.whole.positions(frame) + self.count * piece)


@dataclass(frozen=True)
class ByColumn:
    column: str
    lookup: LevelLookup
    cell_of_level: Array

    def cells(self, frame: pl.DataFrame, strata: Array, start: int) -> Array:
        return np.asarray(self.cell_of_level[self.lookup(frame[self.column])])
