"""What each basis learns, such as a spline's knots, from the rows that one fit trains on."""

import functools
import operator
from dataclasses import dataclass, replace

import msgspec
import numpy as np

from foldwise.columns.inputs import held, transformed
from foldwise.design.bases import find_basis
from foldwise.design.bases.basis import Number
from foldwise.design.design import Design
from foldwise.engine.rows.from_table import Assignment
from foldwise.numerics.arrays import Array
from foldwise.numerics.ops import NUMPY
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
    x = held(NUMPY, x, number.limits)
    rows = np.flatnonzero((w * mix[cells] > 0) & ~np.isnan(x))
    some = rows[(partition.start + rows) % stride == 0]
    extremes = x[rows].min(initial=np.inf), x[rows].max(initial=-np.inf)
    return _Values(float(w[rows] @ x[rows]), w[rows].sum(), *extremes, (np.c_[x[some], w[some]],))


def with_knots(
    design: Design, table: Table, mapper: Mapper, assignment: Assignment, mix: Array
) -> Design:
    """The design for the rows of the cells in `mix`."""

    def learn(number: Number) -> Number:
        sample = functools.partial(_sample, number, assignment, mix, -(-table.rows // _SAMPLE))
        found = functools.reduce(operator.add, mapper(sample, table.partitions))
        x, w = np.concatenate(found.sample).T
        if found.weight:  # with no values at all, the basis raises its own error
            number = msgspec.structs.replace(number, mean=float(found.total / found.weight))
        return find_basis(number.basis).learn(number, x, w, (float(found.low), float(found.high)))

    return replace(design, numbers=[learn(n) if n.df else n for n in design.numbers])
