"""A spline's knots, from the rows that one fit trains on."""

import functools
import operator
from dataclasses import dataclass, replace

import numpy as np

from foldwise.columns.inputs import transformed
from foldwise.design.design import Design, Number
from foldwise.engine.rows.from_table import Assignment
from foldwise.errors import InputError
from foldwise.numerics.arrays import Array
from foldwise.reading.table import Mapper, Partition, Table

_SAMPLE = 200_000


@dataclass(frozen=True)
class _Values:
    """One column's weighted sum and weight, and an even sample of it that has both extremes."""

    total: float
    weight: float
    low: float
    high: float
    sample: tuple[Array, ...]  # each (values, 2): a value and its weight

    def __add__(self, other: "_Values") -> "_Values":
        extremes = min(self.low, other.low), max(self.high, other.high)
        sums = self.total + other.total, self.weight + other.weight
        return _Values(*sums, *extremes, self.sample + other.sample)


def _sample(
    number: Number, assignment: Assignment, mix: Array, stride: int, partition: Partition
) -> _Values:
    frame = partition.load(list(dict.fromkeys([*assignment.selection.columns, number.column])))
    _, w, cells = assignment.assign(frame, partition)
    x = transformed(frame[number.column], number.transforms, partition.locate, w > 0)
    rows = np.flatnonzero((w * mix[cells] > 0) & ~np.isnan(x))
    some = rows[(partition.start + rows) % stride == 0]
    extremes = x[rows].min(initial=np.inf), x[rows].max(initial=-np.inf)
    return _Values(float(w[rows] @ x[rows]), w[rows].sum(), *extremes, (np.c_[x[some], w[some]],))


def with_knots(
    design: Design, table: Table, mapper: Mapper, assignment: Assignment, mix: Array
) -> Design:
    """Knots go at the extremes and at even quantiles, as R's `ns` puts them."""

    def learn(number: Number) -> Number:
        sample = functools.partial(_sample, number, assignment, mix, -(-table.rows // _SAMPLE))
        found = functools.reduce(operator.add, mapper(sample, table.partitions))
        x, w = np.concatenate(found.sample).T
        distinct, place = np.unique(x, return_inverse=True)
        if len(distinct) <= number.spline_df:
            raise InputError(
                f"A spline of '{number.name}' with {number.spline_df} columns needs more than the "
                f"{len(distinct)} different values that its training rows have. Ask for fewer."
            )
        shares = np.linspace(0, 1, number.spline_df + 1)
        ends = np.bincount(place, w / min(1, w.mean())).cumsum()
        rank = (ends[-1] - 1) * shares
        below, above = (
            distinct[np.searchsorted(ends[:-1], np.floor(rank) + step, side="right")]
            for step in (0, 1)
        )
        knots = below + (rank % 1) * (above - below)
        if (np.diff(knots) <= 0).any():  # a value so common that two quantiles fall on it
            knots = np.quantile(distinct, shares)
        inner = map(float, knots[1:-1])
        all_knots = (float(found.low), *inner, float(found.high))
        return replace(number, knots=all_knots, fill=float(found.total / found.weight))

    return replace(design, numbers=[learn(n) if n.spline_df else n for n in design.numbers])
