"""The first look at a table: small summaries of each column that merge across partitions."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from foldwise.columns.atoms import Atom
from foldwise.columns.distinct import Distinct
from foldwise.columns.numeric.sample import RowSample
from foldwise.columns.numeric.summary import NumberProfile, summarise_numbers
from foldwise.columns.selection import Selection
from foldwise.limits import MAX_CLASSES, MAX_LEVELS
from foldwise.numerics.arrays import Array, scramble
from foldwise.reading.levels import LevelRule
from foldwise.reading.names import label_keys
from foldwise.reading.table import Partition
from foldwise.system.threads import parallel_map

_SAMPLE_ROWS, _SAMPLE_CELLS = 2000, 2_000_000
_TIME_SAMPLE = 200_000
_SCREENED = 8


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
class Profile:
    used_by_partition: dict[int, int]
    no_target: int
    incomplete: int  # rows that have a target, but lack a cell that the selection needs
    gaps: Counter[str]  # those cells, by column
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
            self.incomplete + other.incomplete,
            self.gaps + other.gaps,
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
        names = [*chosen.columns, *(a.column for a in self.numbers if a.transforms), *self.labels]
        frame = partition.load(list(dict.fromkeys(names)))
        width = len({*names, *(atom.column for atom in self.numbers)})
        w = chosen.weigh(frame, partition.locate)
        used = w > 0
        rows = np.flatnonzero(used)
        size = max(200, min(_SAMPLE_ROWS, _SAMPLE_CELLS // width))
        hashes = scramble(partition.start + rows)
        first = np.argpartition(hashes, size)[:size] if len(rows) > size else np.arange(len(rows))
        first = first[np.argsort(hashes[first])]
        sample = rows[first]

        def kept(name: str) -> pl.Series:
            return frame[name] if len(rows) == len(w) else frame[name].filter(used)

        target = kept(chosen.target.column)
        counts = np.ones(len(rows)) if chosen.counts is None else w[rows]
        classes = _class_counts(target, counts)
        profiles, values, lines = summarise_numbers(partition, self.numbers, frame, used, sample)
        numbers = dict(zip(self.numbers, profiles, strict=True))
        counted = parallel_map(lambda n: LabelProfile.of(kept(n), self.level_rules[n]), self.labels)
        labels = dict(zip(self.labels, counted, strict=True))
        groups: tuple[pl.DataFrame, ...] = ()
        if chosen.group is not None:
            columns = {"group": self.level_rules[chosen.group].keys(kept(chosen.group))}
            columns["target"] = target if classes is not None else target.clear(len(rows))
            columns |= {} if chosen.fold is None else {"fold": label_keys(kept(chosen.fold))}
            groups = (pl.DataFrame(columns).unique(),)
        times: tuple[Array, ...] = ()
        if chosen.time is not None:
            # Not every nth row, which in a panel can be the same few times over and over.
            picked = hashes % np.uint64(-(-self.table_rows // _TIME_SAMPLE)) == 0
            times = (kept(chosen.time).to_numpy()[picked].astype(float),)
        by_partition = None if classes is None else {partition.start: classes}
        absent = frame[chosen.target.column].null_count()
        positions = {atom: at for at, atom in enumerate(self.numbers)}
        drawn = RowSample(values, positions, frame[sample], hashes[first], size)
        weights = float(w.sum()), chosen.weights is not None and not (w % 1).any()

        def compared(name: str) -> pl.Series:
            if name in frame:
                return kept(name)
            line = lines[positions[Atom(name)]]
            return pl.Series(line if len(rows) == len(w) else line[rows])

        screened = self._screened()
        screen = screened, Distinct.of(_joint_hashes(list(map(compared, screened))))
        summaries = numbers, labels, drawn, by_partition, groups, times, *weights, *screen
        tallies = absent, *chosen.count_gaps(frame), float(counts.sum())
        facts = *tallies, *summaries
        return Profile({partition.start: len(rows)}, *facts)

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
