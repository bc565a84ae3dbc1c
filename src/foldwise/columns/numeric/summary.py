"""The range, the centre and the spread of every column of numbers, from one sweep."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
import polars as pl
from msgspec import Struct

from foldwise.columns.atoms import Atom
from foldwise.columns.distinct import Distinct
from foldwise.columns.numeric.runs import bands, load_runs
from foldwise.numerics.arrays import EPSILON, Array, scramble
from foldwise.reading.table import Partition

_SINGLE_EPSILON = float(np.finfo(np.float32).eps)
_FIRST_ROWS = 8  # a fraction in one of them shows that a column counts nothing


class NumberProfile(Struct, frozen=True, gc=False):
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
        is_typical = (self.spread > 0, self.present) >= (other.spread > 0, other.present)
        typical = self if is_typical else other
        return NumberProfile(
            present=self.present + other.present,
            low=min(self.low, other.low),
            high=max(self.high, other.high),
            centre=typical.centre,
            spread=typical.spread,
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


def summarise_numbers(
    partition: Partition, atoms: Sequence[Atom], frame: pl.DataFrame, used: Array, sample: Array
) -> tuple[list[NumberProfile], Array, list[Array]]:
    """Each atom's profile; its sampled values, as (atoms, rows); and all of its values."""
    runs, count = load_runs(partition, atoms, frame, used), len(atoms)
    kept = None if used.all() else np.flatnonzero(used)
    present = np.full(count, np.count_nonzero(used))
    low, high = np.empty((2, count))
    drawn, first = np.empty((count, len(sample))), np.empty((count, min(_FIRST_ROWS, len(used))))
    for span, band in bands(runs, slice(0, len(used))):
        values = band if kept is None else band.take(kept, axis=1)
        least = values.min(axis=1, initial=np.inf)
        if np.isnan(least).any():
            present[span] -= np.isnan(values).sum(axis=1)
            low[span] = np.fmin.reduce(values, axis=1, initial=np.inf)
            high[span] = np.fmax.reduce(values, axis=1, initial=-np.inf)
        else:
            low[span], high[span] = least, values.max(axis=1, initial=-np.inf)
        drawn[span], first[span] = band.take(sample, axis=1), band[:, :_FIRST_ROWS]
        if kept is not None and np.isinf(band).any():
            _refuse_infinity(partition, atoms[span])
    _refuse_infinity(partition, list(compress(atoms, np.maximum(-low, high) == np.inf)))

    lines = [line for run in runs for line in run]

    def cells(j: int) -> Array:
        return np.asarray(lines[j] if kept is None else lines[j][kept], float)

    lower, centre, upper = order_statistics(drawn, lambda n: [n // 6, n // 2, n * 5 // 6])
    for j in np.flatnonzero(np.isnan(centre)).tolist():  # none of the sampled rows has a value
        lower[j] = centre[j] = upper[j] = cells(j)[np.isnan(cells(j)).argmin()] if present[j] else 0
    with np.errstate(over="ignore"):
        spread = np.where(upper > lower, upper - lower, high - low) / 2
    is_whole = (first == np.floor(first)).all(axis=1)
    summaries = (part.tolist() for part in (present, low, high, centre, spread, is_whole))
    profiles = []
    for j, (rows, lowest, highest, middle, width, whole) in enumerate(zip(*summaries, strict=True)):
        is_single = lines[j].itemsize == 4
        if atoms[j].transforms:
            is_single = frame[atoms[j].column].dtype == pl.Float32
        counter = _counter(lines[j], partition.start) if whole else None
        distinct = [lowest, highest, middle] if rows else []
        if rows and not lowest < middle < highest:
            x = cells(j)
            distinct += x[(lowest < x) & (x < highest)][:1].tolist()
        found = rows, lowest, highest, middle, width if rows else 0.0, frozenset(distinct)
        profiles.append(NumberProfile(*found, _SINGLE_EPSILON if is_single else EPSILON, counter))
    return profiles, drawn, lines


def order_statistics(values: Array, ranks: Callable[[Array], list[Array]]) -> Array:
    """(ranks, columns) of (columns, rows); NaN for a column with no values.

    `ranks` is given the number of values that each column has.
    """
    places = np.array(ranks(values.shape[1] - np.isnan(values).sum(axis=1)))
    if not values.shape[1]:
        return np.full(places.shape, np.nan)
    return np.asarray(np.sort(values, axis=1)[np.arange(len(values)), places])


def _refuse_infinity(partition: Partition, atoms: Sequence[Atom]) -> None:
    """Reading a column as a whole checks it, and says which cell is at fault."""
    if atoms:
        partition.load(list(dict.fromkeys(atom.column for atom in atoms)))


def _counter(values: Array, start: int) -> Counter | None:
    head = values[:256]  # it rules out most columns
    if not len(head) or (head % 1).any() or len(np.unique(head)) < 0.9 * len(head):
        return None
    values = np.asarray(values, float)
    if (values != np.round(values)).any():
        return None
    offsets = values - np.arange(start, start + len(values))
    distinct = Distinct.of(scramble((values + 0.0).view(np.uint64)))
    return Counter(values.min(), values.max(), frozenset([offsets.min(), offsets.max()]), distinct)
