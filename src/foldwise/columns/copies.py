"""Finding copies: rows with the same target and features, as a bad join or oversampling makes.

Nothing is kept for each row. A row's key is a hash of its values, so any partition can compute it.
"""

import functools
import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from foldwise.columns.distinct import Distinct
from foldwise.columns.inputs import LabelInput
from foldwise.columns.outcome import Outcome
from foldwise.columns.profile import Profile
from foldwise.columns.selection import Selection
from foldwise.numerics.arrays import Array, scramble
from foldwise.numerics.repeats import has_near_misses, surprising_repeats, targets_disagree
from foldwise.reading.levels import LevelLookup
from foldwise.reading.table import Mapper, Partition, Table

_LEAST_SHARE, _FEWEST_COPIES = 0.02, 4  # fewer copies move no score, and may be a coincidence
_FEWEST_ORIGINALS = 20  # fewer patterns are categories, and too few to deal into folds
_EVEN = 0.9  # of the different rows occur equally often in a table that was copied whole
_NOTICEABLE = 1.1  # a factor in the variance, so 5% in a standard error
_MOST_JUDGED = 40  # columns; leaving some out only makes chance the likelier explanation


@dataclass(frozen=True)
class RowKeys:
    """Gives copies the same key, which is the same on every machine."""

    lookups: dict[
        str, LevelLookup | None
    ]  # the target, then the features; None for a number or text

    @classmethod
    def of(
        cls, outcome: Outcome, numbers: Sequence[str], labels: Sequence[LabelInput]
    ) -> "RowKeys":
        classes = None if outcome.kind == "number" else LevelLookup(outcome.modelled)
        levels = {label.column: LevelLookup(label.levels) for label in labels}
        return cls({outcome.atom.column: classes, **dict.fromkeys(numbers), **levels})

    def used_rows(self, partition: Partition, selection: Selection) -> pl.DataFrame:
        frame = partition.load(list(dict.fromkeys([*selection.columns, *self.lookups])))
        return frame.filter(selection.weigh(frame, partition.locate) > 0)

    def codes(self, column: pl.Series) -> Array:
        if (lookup := self.lookups[column.name]) is not None:
            return lookup(column).astype(np.uint64)
        if not column.dtype.is_numeric():
            return column.cast(pl.String).hash().to_numpy()
        values = column.cast(pl.Float64).fill_null(np.inf).to_numpy()
        return np.asarray((values + 0.0).view(np.uint64))  # adding 0 turns -0 into 0

    def __call__(self, frame: pl.DataFrame) -> Array:
        keys = np.zeros(len(frame), np.uint64)
        for name in self.lookups:
            keys = scramble(keys ^ self.codes(frame[name]))
        return keys


@dataclass(frozen=True)
class Copies:
    keys: RowKeys
    strata: tuple[Distinct, ...]  # the different rows of each class, or of the whole table
    share: float  # of the rows that repeat an earlier one, from a sample

    @property
    def count(self) -> int:
        """Of different rows."""
        return sum(round(stratum.estimate) for stratum in self.strata)

    @property
    def sway_errors(self) -> bool:
        """Whether taking copies for new rows would understate a standard error noticeably."""
        sizes = [stratum.counts for stratum in self.strata if len(stratum.counts)]
        inflation = max(float(counts @ counts / counts.sum()) for counts in sizes)
        return inflation > _NOTICEABLE or self.share > 1 - 1 / _NOTICEABLE

    def clusters(self, frame: pl.DataFrame, start: int) -> Array:
        return self.keys(frame).view(np.int64)


@dataclass(frozen=True)
class _Sample:
    """A fair sample of the different rows."""

    distinct: Distinct
    values: Array  # the target's codes, then some features'
    rows: int  # that it was drawn from, with their copies

    def __add__(self, other: "_Sample") -> "_Sample":
        distinct = self.distinct + other.distinct
        first = np.unique(np.r_[self.distinct.hashes, other.distinct.hashes], return_index=True)[1]
        values = np.r_[self.values, other.values][first[: len(distinct.hashes)]]
        return _Sample(distinct, values, self.rows + other.rows)

    @property
    def share(self) -> float:
        return len(self.values) / self.distinct.estimate

    @property
    def is_copied_whole(self) -> bool:
        """Chance cannot make every count a multiple of one number, whatever the columns are."""
        counts = self.distinct.counts
        times = np.gcd.reduce(counts.astype(int))
        return bool(times > 1 and np.mean(counts == times) >= _EVEN)

    def shows_copies(self, *, only_labels: bool) -> bool:
        counts, values = self.distinct.counts, self.values
        if len(counts) < _FEWEST_ORIGINALS or (counts > 1).sum() < _FEWEST_COPIES:
            return False
        has_one_feature = values.shape[1] == 2  # whose values may recur, and fix the target
        if only_labels and len(np.unique(values[:, 1:], axis=0)) == len(values):
            values = values[:, 1:]  # the target may be looked up from the labels, as a tariff is
        if not self.is_copied_whole and (
            has_one_feature or has_near_misses(values, counts, self.share)
        ):
            return False
        surprising = surprising_repeats(values, counts, self.rows, self.share)
        surplus = (counts[surprising] - 1).sum()
        # Where chance is at work, most repeats are no surprise and most rare rows occur once.
        is_usual = 2 * surprising.sum() >= min((counts > 1).sum(), (counts == 1).sum())
        return bool(is_usual and surplus >= max(_FEWEST_COPIES, _LEAST_SHARE * counts.sum()))


def _samples(
    keys: RowKeys, selection: Selection, outcome: Outcome, judged: list[str], partition: Partition
) -> list[_Sample]:
    """One for each class, or for the whole partition."""
    frame = keys.used_rows(partition, selection)
    hashes, strata = keys(frame), np.zeros(len(frame))
    if outcome.classes:
        strata = outcome.encode(frame[outcome.atom.column], partition.locate)

    def sample(rows: Array) -> _Sample:
        distinct = Distinct.of(hashes[rows])
        some = rows[hashes[rows] <= distinct.hashes.max(initial=0)]
        drawn = frame[some[np.unique(hashes[some], return_index=True)[1]]]
        return _Sample(distinct, np.column_stack([keys.codes(drawn[n]) for n in judged]), len(rows))

    return [sample(np.flatnonzero(strata == s)) for s in range(len(outcome.classes) or 1)]


def may_have_copies(profile: Profile, keys: RowKeys) -> bool:
    """False where a few columns already tell the rows apart, which saves a pass."""
    if not set(profile.screened) <= keys.lookups.keys():
        return True
    counts = profile.screen.counts
    if counts.sum() - len(counts) >= max(_FEWEST_COPIES, _LEAST_SHARE / 2 * counts.sum()):
        return True
    # A sample of different rows can miss a few that are copied very often. One of rows does not.

    def repeats(names: Iterable[str]) -> bool:
        some = RowKeys({name: keys.lookups[name] for name in names})
        found = some(profile.sample.frame(some.lookups))
        return len(np.unique(found)) < len(found)

    return not profile.screen.is_exact and repeats(profile.screened) and repeats(keys.lookups)


def find_copies(
    keys: RowKeys,
    selection: Selection,
    outcome: Outcome,
    profile: Profile,
    table: Table,
    mapper: Mapper,
) -> Copies | None:
    """None if few rows repeat, or if chance explains those that do."""
    target, *features = keys.lookups
    if not features:
        return None
    features.sort(key=lambda name: -profile.sample[name].n_unique())
    look = functools.partial(_samples, keys, selection, outcome, [target, *features[:_MOST_JUDGED]])
    strata = functools.reduce(
        lambda a, b: list(map(operator.add, a, b)), mapper(look, table.partitions)
    )
    samples = [functools.reduce(operator.add, strata)]
    joint = samples[0]
    if not joint.is_copied_whole and targets_disagree(
        joint.values, joint.distinct.counts, joint.share
    ):
        return None
    if outcome.classes and not joint.distinct.is_exact:
        samples += strata  # the joint sample can miss a rare class that was oversampled
    only_labels = all(keys.lookups[name] is not None for name in features)
    if not any(sample.shows_copies(only_labels=only_labels) for sample in samples):
        return None
    originals = sum(sample.rows / sample.distinct.counts.mean() for sample in strata)
    return Copies(keys, tuple(sample.distinct for sample in strata), 1 - originals / profile.used)
