"""The first look at a table: small summaries of each column that merge across partitions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from foldwise.columns.atoms import Atom
from foldwise.columns.distinct import Distinct
from foldwise.columns.inputs import transformed
from foldwise.columns.selection import Selection
from foldwise.limits import MAX_CLASSES, MAX_LEVELS
from foldwise.numerics.arrays import EPSILON, Array, scramble
from foldwise.reading.levels import LevelRule
from foldwise.reading.names import label_keys
from foldwise.reading.table import Partition

_SAMPLE_ROWS, _SAMPLE_CELLS = 2000, 2_000_000
_TIME_SAMPLE = 200_000
_SCREENED = 8


@dataclass(frozen=True)
class NumberProfile:
    """Of the used rows, except `counter`."""

    present: int
    low: float
    high: float
    centre: float  # rough and robust: these two only guard against rounding
    spread: float
    values: frozenset[float]  # up to three of them
    precision: float
    counter: "Counter | None"  # None unless the column holds whole numbers that seldom repeat

    def __add__(self, other: "NumberProfile") -> "NumberProfile":
        typical = max(self, other, key=lambda profile: (profile.spread > 0, profile.present))
        return replace(
            typical,
            present=self.present + other.present,
            low=min(self.low, other.low),
            high=max(self.high, other.high),
            values=frozenset(sorted(self.values | other.values)[:3]),
            precision=max(self.precision, other.precision),
            counter=self.counter and other.counter and self.counter + other.counter,
        )


@dataclass(frozen=True)
class Counter:
    """Of all rows, used or not."""

    low: float
    high: float
    offsets: frozenset[float]  # value − row position: one value if it counts the rows in order
    distinct: Distinct

    def __add__(self, other: "Counter") -> "Counter":
        offsets = frozenset(sorted(self.offsets | other.offsets)[:2])
        low, high = min(self.low, other.low), max(self.high, other.high)
        return Counter(low, high, offsets, self.distinct + other.distinct)


@dataclass(frozen=True)
class LabelProfile:
    present: int
    distinct: Distinct
    counts: pl.DataFrame | None  # spelling, rows; None if there are too many
    rule: LevelRule

    @classmethod
    def of(cls, labels: pl.Series, rule: LevelRule) -> "LabelProfile":
        counts = labels.alias("spelling").drop_nulls().value_counts(name="rows")
        counts = counts.cast({"spelling": pl.String, "rows": pl.Int64})
        distinct = Distinct.of(counts["spelling"].hash().to_numpy())
        return cls(int(counts["rows"].sum()), distinct, _if_few(counts), rule)

    def __add__(self, other: "LabelProfile") -> "LabelProfile":
        counts = None
        if self.counts is not None and other.counts is not None:
            counts = _if_few(pl.concat([self.counts, other.counts]).group_by("spelling").sum())
        present, distinct = self.present + other.present, self.distinct + other.distinct
        return LabelProfile(present, distinct, counts, self.rule)

    @property
    def spellings(self) -> int:
        return round(self.distinct.estimate) if self.counts is None else len(self.counts)

    def levels(self) -> tuple[list[str], list[str]]:
        """The levels in order, and the spellings that were merged into them."""
        assert self.counts is not None
        return self.rule.levels(self.counts)


def _if_few(counts: pl.DataFrame) -> pl.DataFrame | None:
    return counts if len(counts) <= MAX_LEVELS else None


@dataclass(frozen=True)
class RowSample:
    """The used rows whose positions have the smallest hashes, in the order of those hashes."""

    rows: pl.DataFrame
    hashes: Array
    size: int

    def __add__(self, other: "RowSample") -> "RowSample":
        hashes = np.r_[self.hashes, other.hashes]
        first = np.argsort(hashes)[: self.size]
        rows = pl.concat([self.rows, other.rows], how="vertical_relaxed")
        return RowSample(rows[first], hashes[first], self.size)

    def without_copies(self, keys: Array) -> "RowSample":
        first = np.sort(np.unique(keys, return_index=True)[1])
        return RowSample(self.rows[first], self.hashes[first], self.size)


@dataclass(frozen=True)
class Profile:
    used_by_partition: dict[int, int]
    no_target: int
    weight: float  # how many rows the used ones stand for: their counts, or else their number
    numbers: dict[Atom, NumberProfile]
    labels: dict[str, LabelProfile]
    sample: RowSample
    # For each partition: {target value: (rows, rows that they stand for)}. None if there are many.
    classes: dict[int, dict[str | float, tuple[int, float]]] | None
    groups: tuple[pl.DataFrame, ...]  # distinct (group, target, fold) combinations
    times: tuple[Array, ...]  # an even sample
    total_weight: float  # of the weights or counts, as they were given
    has_whole_weights: bool
    screened: tuple[str, ...]  # a few columns: rows that differ in them are not copies
    screen: Distinct  # of those columns' values together

    @cached_property
    def used(self) -> int:
        return sum(self.used_by_partition.values())

    @cached_property
    def missing(self) -> dict[str, int]:
        """The empty cells of each column, in the used rows."""
        present = {atom.column: found.present for atom, found in self.numbers.items()}
        present |= {name: found.present for name, found in self.labels.items()}
        return {name: self.used - count for name, count in present.items()}

    def __add__(self, other: "Profile") -> "Profile":
        both = self.classes is not None and other.classes is not None
        return Profile(
            self.used_by_partition | other.used_by_partition,
            self.no_target + other.no_target,
            self.weight + other.weight,
            {atom: mine + other.numbers[atom] for atom, mine in self.numbers.items()},
            {name: mine + other.labels[name] for name, mine in self.labels.items()},
            self.sample + other.sample,
            {**(self.classes or {}), **(other.classes or {})} if both else None,
            merged_distinct(self.groups + other.groups),
            self.times + other.times,
            self.total_weight + other.total_weight,
            self.has_whole_weights and other.has_whole_weights,
            self.screened,
            self.screen + other.screen,
        )


def merged_distinct(frames: tuple[pl.DataFrame, ...]) -> tuple[pl.DataFrame, ...]:
    """Merge when the newer frames outweigh the first, which keeps the total work linear."""
    if len(frames) > 1 and sum(map(len, frames[1:])) > len(frames[0]):
        return (pl.concat(frames).unique(),)
    return frames


@dataclass(frozen=True)
class Profiler:
    """Profiles one partition."""

    selection: Selection
    numbers: Sequence[Atom]  # with no power or spline
    labels: Sequence[str]
    table_rows: int
    level_rules: Mapping[str, LevelRule]

    def __call__(self, partition: Partition) -> Profile:
        chosen = self.selection
        names = [*chosen.columns, *(atom.column for atom in self.numbers), *self.labels]
        frame = partition.load(list(dict.fromkeys(names)))
        w = chosen.weigh(frame, partition.locate)
        used = w > 0
        rows = np.flatnonzero(used)
        size = max(200, min(_SAMPLE_ROWS, _SAMPLE_CELLS // frame.width))
        hashes = scramble(partition.start + rows)
        first = np.argpartition(hashes, size)[:size] if len(rows) > size else np.arange(len(rows))
        first = first[np.argsort(hashes[first])]
        sample = rows[first]

        def kept(name: str) -> pl.Series:
            return frame[name] if len(rows) == len(w) else frame[name].filter(used)

        target = kept(chosen.target.column)
        counts = np.ones(len(rows)) if chosen.counts is None else w[rows]
        classes = _class_counts(target, counts)
        numbers = {}
        for atom in self.numbers:
            column = frame[atom.column]
            values = transformed(column, atom.transforms, partition.locate, used)
            precision = float(np.finfo(np.float32).eps) if column.dtype == pl.Float32 else EPSILON
            numbers[atom] = _profile_number(values, used, sample, precision, partition.start)
        labels = {name: LabelProfile.of(kept(name), self.level_rules[name]) for name in self.labels}
        groups: tuple[pl.DataFrame, ...] = ()
        if chosen.group is not None:
            columns = {"group": self.level_rules[chosen.group].keys(kept(chosen.group))}
            columns["target"] = target if classes is not None else target.clear(len(rows))
            columns |= {} if chosen.fold is None else {"fold": label_keys(kept(chosen.fold))}
            groups = (pl.DataFrame(columns).unique(),)
        times: tuple[Array, ...] = ()
        if chosen.time is not None:
            picked = (partition.start + rows) % -(-self.table_rows // _TIME_SAMPLE) == 0
            times = (kept(chosen.time).to_numpy()[picked].astype(float),)
        by_partition = None if classes is None else {partition.start: classes}
        absent = frame[chosen.target.column].null_count()
        drawn = RowSample(frame[sample], hashes[first], size)
        weights = float(w.sum()), chosen.weights is not None and not (w % 1).any()
        screened = self._screened()
        screen = screened, Distinct.of(_joint_hashes([kept(name) for name in screened]))
        summaries = numbers, labels, drawn, by_partition, groups, times, *weights, *screen
        return Profile({partition.start: len(rows)}, absent, float(counts.sum()), *summaries)

    def _screened(self) -> tuple[str, ...]:
        """The target and some features; seldom the first number or label, as that may be an id."""
        target = self.selection.target.column
        numbers = [atom.column for atom in self.numbers if atom.column != target]
        labels = [name for name in self.labels if name != self.selection.fold]
        features = [*numbers[:0:-1], *labels[:0:-1]] if len(numbers) > 2 else [*numbers, *labels]
        return tuple(dict.fromkeys([target, *features[:_SCREENED]]))


def _joint_hashes(columns: list[pl.Series]) -> Array:
    widened = (c.cast(pl.Float64) if c.dtype.is_numeric() else c for c in columns)
    return pl.DataFrame({str(i): c for i, c in enumerate(widened)}).hash_rows().to_numpy()


def _class_counts(target: pl.Series, w: Array) -> dict[str | float, tuple[int, float]] | None:
    most = 4 * MAX_CLASSES  # leaves room for several spellings of each
    if target.head(4 * most).n_unique() > most or target.n_unique() > most:
        return None
    counts = pl.DataFrame({"value": target, "w": w}).group_by("value").agg(pl.len(), pl.sum("w"))
    return {value: (rows, weight) for value, rows, weight in counts.iter_rows()}


def _profile_number(
    values: Array, used: Array, sample: Array, precision: float, start: int
) -> NumberProfile:
    present = values if used.all() else values[used]
    if np.isnan(present.sum()):
        present = present[~np.isnan(present)]
    counter = _counter(values, start)
    if not len(present):
        return NumberProfile(0, np.inf, -np.inf, 0.0, 0.0, frozenset(), precision, counter)
    low, high = float(present.min()), float(present.max())
    some = np.sort(values[sample])
    some = some[~np.isnan(some)]
    some = some if len(some) else present[:1]
    centre = float(some[len(some) // 2])
    spread = float(some[len(some) * 5 // 6] - some[len(some) // 6]) / 2 or (high - low) / 2
    inner = [centre] if low < centre < high else present[(low < present) & (present < high)][:1]
    distinct = frozenset(map(float, [low, high, *inner]))
    return NumberProfile(len(present), low, high, centre, spread, distinct, precision, counter)


def _counter(values: Array, start: int) -> Counter | None:
    head = values[:256]  # it rules out most columns
    if not len(head) or (head % 1).any() or len(np.unique(head)) < 0.9 * len(head):
        return None
    if (values != np.round(values)).any():
        return None
    offsets = values - np.arange(start, start + len(values))
    distinct = Distinct.of(scramble((values + 0.0).view(np.uint64)))
    return Counter(values.min(), values.max(), frozenset([offsets.min(), offsets.max()]), distinct)
