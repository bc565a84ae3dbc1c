"""What each basis learns, such as a spline's knots, from the rows that each fit trains on."""

import functools
import operator
from collections.abc import Iterator, Sequence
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

_SAMPLE, _NUMBERS_PER_PASS = 200_000, 12


@dataclass(frozen=True)
class _Values:
    """Summaries of some numbers in each cell, and an even sample of the used rows."""

    sums: Array  # (2, numbers, cells): the weighted sum, and the weight
    highest: Array  # (2, numbers, cells): of −x, and of x
    sample: tuple[Array, ...]  # each (2 + numbers, rows): the cell, the weight and the values

    def __add__(self, other: "_Values") -> "_Values":
        highest = np.maximum(self.highest, other.highest)
        return _Values(self.sums + other.sums, highest, self.sample + other.sample)


def _sample(
    numbers: Sequence[Number], assignment: Assignment, count: int, stride: int, partition: Partition
) -> _Values:
    names = [*assignment.selection.columns, *(number.column for number in numbers)]
    frame = partition.load(list(dict.fromkeys(names)))
    _, w, cells = assignment.assign(frame, partition)
    used = w > 0
    some = np.flatnonzero(used)
    some = some[(partition.start + some) % stride == 0]
    members = [np.flatnonzero(cells == cell) for cell in range(count)]
    sums, highest = np.empty((2, 2, len(numbers), count))
    sample = [cells[some], w[some]]
    for at, number in enumerate(numbers):
        x = transformed(frame[number.column], number.transforms, partition.locate, used)
        x = held(NUMPY, x, number.limits)
        sample.append(x[some])
        for cell, rows in enumerate(members):
            present = rows[~np.isnan(x[rows])] if number.has_missing else rows
            own, weights = x[present], w[present]
            sums[:, at, cell] = weights @ own, weights.sum()
            highest[:, at, cell] = -own.min(initial=np.inf), own.max(initial=-np.inf)
    return _Values(sums, highest, (np.array(sample),))


def _learned(number: Number, at: int, found: _Values, mixes: Sequence[Array]) -> Iterator[Number]:
    """The number as each mix learns it. One sort of its sample serves them all."""
    cells, w, x = (np.concatenate([part[row] for part in found.sample]) for row in (0, 1, 2 + at))
    order = np.argsort(x)[: np.count_nonzero(~np.isnan(x))]
    cells, w, x = cells.astype(np.intp)[order], w[order], x[order]
    for mix in mixes:
        trains = mix > 0
        total, weight = found.sums[:, at, trains].sum(axis=1)
        minus_low, high = found.highest[:, at, trains].max(axis=1).tolist()
        # With no values at all, the basis raises its own error.
        own = msgspec.structs.replace(number, mean=float(total / weight)) if weight else number
        rows = np.flatnonzero(trains[cells])
        yield find_basis(number.basis).learn(own, x[rows], w[rows], (-minus_low, high))


def with_knots(
    design: Design, table: Table, mapper: Mapper, assignment: Assignment, mixes: Sequence[Array]
) -> list[Design]:
    """For each mix, the design for the rows of its cells. One pass serves every mix."""
    numbers = [list(design.numbers) for _ in mixes]
    learning = [position for position, number in enumerate(design.numbers) if number.df]
    stride = -(-table.rows // _SAMPLE)
    for first in range(0, len(learning) if mixes else 0, _NUMBERS_PER_PASS):
        positions = learning[first : first + _NUMBERS_PER_PASS]
        some = [design.numbers[position] for position in positions]
        sample = functools.partial(_sample, some, assignment, len(mixes[0]), stride)
        found = functools.reduce(operator.add, mapper(sample, table.partitions))
        for at, position in enumerate(positions):
            for own, learned in zip(numbers, _learned(some[at], at, found, mixes), strict=True):
                own[position] = learned
    return [replace(design, numbers=own) for own in numbers]
