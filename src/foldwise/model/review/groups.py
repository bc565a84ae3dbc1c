"""One column's values as groups of rows: its levels, periods or round ranges."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np
import polars as pl

from foldwise.errors import InputError
from foldwise.messages import say, worded
from foldwise.numerics.arrays import Array
from foldwise.reading.levels import LevelLookup, LevelRule
from foldwise.reading.names import unnamed
from foldwise.reading.table import Partition, Table
from foldwise.system.threads import parallel_map

_READABLE, _MOST_GROUPS, _SAMPLE = 24, 200, 100_000
_RANGES, _LEEWAY = 5, 0.06  # a cut moves past this share of the rows to reach a round number
_PERIODS = "%Y-%m-%d", "%G-W%V", "%Y-%m", "%Y-Q%q", "%Y"  # each sorts as text

_Found = tuple[list[str], Callable[[pl.Series], Array]]  # names, and each filled cell's position


@dataclass(frozen=True)
class Groups:
    column: str
    names: list[str | None]  # in order; the last, None, has the empty cells
    _place: Callable[[pl.Series], Array]

    @classmethod
    def of(cls, table: Table, column: str) -> "Groups":
        """It reads that column alone."""
        filled = parallel_map(lambda p: _cells(p, column).drop_nulls(), table.partitions)
        if table.kinds[column] == "date":
            names, place = _periods(filled)
        elif table.kinds[column] == "number":
            names, place = _numbers(filled, table.rows)
        else:
            names, place = _labels(filled, table.level_rules[column], column)
        _refuse_many(column, len(names))
        return cls(column, [*names, None], place)

    def members(self, partition: Partition, used: Array) -> Iterator[tuple[int, Array]]:
        """Each group's position, and which of the `used` rows it has."""
        cells = _cells(partition, self.column).gather(used)
        places = np.full(len(cells), len(self.names) - 1)
        if len(filled := cells.drop_nulls()):
            places[cells.is_not_null().to_numpy()] = self._place(filled)
        order = np.argsort(places, kind="stable")
        present, starts = np.unique(places[order], return_index=True)
        return zip(present.tolist(), np.split(order, starts[1:]), strict=True)


def _cells(partition: Partition, column: str) -> pl.Series:
    return unnamed(partition.load([column]).to_series())


def _refuse_many(column: str, groups: int) -> None:
    if groups > _MOST_GROUPS:
        raise InputError.saying(
            "'{column}' has over {most} values. Give --by a column of a few groups.",
            column=column,
            most=_MOST_GROUPS,
        )


def _labels(parts: Iterable[pl.Series], rule: LevelRule, column: str) -> _Found:
    rows = Counter[str]()
    for cells in parts:
        rows.update(dict(cells.alias("label").value_counts().rows()))
        _refuse_many(column, rule.keys(pl.Series(list(rows), dtype=pl.String)).n_unique())
    counts = pl.DataFrame(list(rows.items()), {"spelling": pl.String, "rows": int}, orient="row")
    levels, _ = rule.levels(counts)
    if not rule.order and pl.Series(levels).cast(pl.Float64, strict=False).has_nulls():
        levels.sort(key=lambda label: re.sub(r"\d+", lambda n: n[0].zfill(20), label.casefold()))
    return levels, LevelLookup(levels)


def _periods(parts: Iterable[pl.Series]) -> _Found:
    days = np.unique(np.concatenate([[], *(cells.floor().unique() for cells in parts)]))
    dates = pl.Series(days).cast(pl.Int32).cast(pl.Date)
    each = [dates.dt.to_string(period) for period in _PERIODS]
    sizes = [labels.n_unique() for labels in each]
    size = next((size for size in sizes if size <= _READABLE), sizes[-1])
    # Monthly dates are months, though they are as few days.
    labels = each[max(at for at, own in enumerate(sizes) if own == size) if size > 1 else 0]
    is_first = labels.is_first_distinct()
    return labels.filter(is_first).to_list(), _cut_at(days[is_first.to_numpy()][1:])


def _numbers(parts: Iterable[pl.Series], rows: int) -> _Found:
    distinct, sample = np.zeros(0), [np.zeros(0)]
    for cells in parts:
        x = np.sort(_as_written(cells))
        distinct = np.union1d(distinct, x)[: _READABLE + 1]
        sample += [x[:: rows // _SAMPLE + 1].copy(), x[-1:].copy()]
    if len(distinct) <= _READABLE:
        return list(map(_shown, distinct)), _cut_at(distinct[1:])
    cuts = _round_cuts(np.sort(np.concatenate(sample)))
    ends = [f"{cut:,}".removesuffix(".0") if abs(cut) >= 1e4 else _shown(cut) for cut in cuts]
    names = [
        say("under {upper}", upper=ends[0]),
        *(say("{lower} to under {upper}", lower=a, upper=b) for a, b in pairwise(ends)),
        say("{lower} or more", lower=ends[-1]),
    ]
    return [str(worded(name)) for name in names], _cut_at(cuts)


def _as_written(cells: pl.Series) -> Array:
    """A 0.7 that was stored in single precision must not fall under 0.7."""
    exact = cells.cast(pl.String) if cells.dtype == pl.Float32 else cells
    return exact.cast(pl.Float64).to_numpy()


def _shown(value: float) -> str:
    return repr(float(value) + 0.0).removesuffix(".0")


def _cut_at(cuts: Array) -> Callable[[pl.Series], Array]:
    return lambda cells: np.searchsorted(cuts, _as_written(cells), "right")


def _round_cuts(ordered: Array) -> Array:
    """Near the fifths of the rows. A value that fills a fifth is cut off from its neighbours."""
    values, cuts = np.unique(ordered), []
    for share in np.arange(1, _RANGES) / _RANGES:
        low, high = np.quantile(ordered, [share - _LEEWAY, share + _LEEWAY], method="lower")
        at = int(np.searchsorted(values, low))
        spans = [(low, high)] if low < high else pairwise(values[max(at - 1, 0) : at + 2])
        cuts += [_roundest(*span) for span in spans]
    # Of cuts with no row between them, one is enough.
    return np.array(cuts)[np.unique(np.searchsorted(values, cuts), return_index=True)[1]]


def _roundest(low: float, high: float) -> float:
    """Above `low`, and at most `high`."""
    top = math.floor(math.log10(max(abs(low), abs(high), 1e-290)))
    for power, digit in product(range(top, top - 15, -1), (10, 5, 2)):
        multiple = math.floor(round(high / 10.0**power / digit, 9))
        if low < (cut := float(f"{multiple * digit}e{power}")) <= high:
            return cut
    return high
