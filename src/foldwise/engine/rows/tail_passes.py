"""The two passes behind `wild_cells.py`: each column's tails, and what limits would do."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from foldwise.columns.atoms import Atom
from foldwise.columns.inputs import Limits, held, transformed
from foldwise.columns.tails import Tails
from foldwise.engine.rows.from_table import Assignment
from foldwise.numerics.arrays import Array
from foldwise.numerics.ops import NUMPY
from foldwise.reading.table import Partition

_Trial = tuple[Atom, Limits]


@dataclass(frozen=True)
class Beyond:
    """The cells beyond some limits: how many there are, and the first of them."""

    count: int = 0
    where: str = ""
    value: float = 0.0  # before any transform

    def __add__(self, other: "Beyond") -> "Beyond":
        first = self if self.count else other
        return Beyond(self.count + other.count, first.where, first.value)


@dataclass(frozen=True)
class Line:
    """The sums that regress the target, or each class's 0/1 column, on one column x."""

    rows: int
    of_x: Array  # the weighted sums of 1, x and x²
    of_y: Array  # (3, targets): those of y, xy and y²

    @classmethod
    def of(cls, x: Array, y: Array, w: Array, classes: int) -> "Line":
        wx = w * x
        if classes:
            of_y = [np.bincount(y.astype(int), v, classes) for v in (w, wx, w)]
        else:
            of_y = [np.array([v @ y]) for v in (w, wx, w * y)]
        return cls(len(x), np.array([w.sum(), wx.sum(), wx @ x]), np.array(of_y))

    def __add__(self, other: "Line") -> "Line":
        return Line(self.rows + other.rows, self.of_x + other.of_x, self.of_y + other.of_y)

    @property
    def r2(self) -> float:
        (weight, x, xx), (y, xy, yy) = self.of_x, self.of_y
        with np.errstate(all="ignore"):
            explained = np.square(xy - x * y / weight).sum() / (xx - x * x / weight)
            share = explained / (yy - y * y / weight).sum()
        return min(1.0, float(share)) if np.isfinite(share) else 0.0


class LimitEffect(NamedTuple):
    """What some limits do to a column."""

    training: Line
    test: Line
    beyond: Beyond


@dataclass(frozen=True)
class TailPasses:
    """What each pass takes from a partition: first of its training rows, then of its test rows."""

    assignment: Assignment
    training: Array  # 1 for each cell of training rows

    def tails(self, atoms: Sequence[Atom], partition: Partition) -> list[tuple[Tails, ...]]:
        """Where the rows are split by time, the latest training rows come third."""
        frame, _, w, sides = self._load(atoms, partition)
        used = w > 0
        columns = (
            transformed(frame[a.column], a.transforms, partition.locate, used) for a in atoms
        )
        return [tuple(Tails.of(x[side]) for side in sides) for x in columns]

    def lines(
        self, trials: Sequence[_Trial], shifts: Mapping[Atom, float], partition: Partition
    ) -> list[LimitEffect]:
        frame, y, w, sides = self._load([atom for atom, _ in trials], partition)
        outcome, found = self.assignment.outcome, []
        y, classes = y - outcome.shift, len(outcome.classes)
        for atom, limits in trials:
            x = transformed(frame[atom.column], atom.transforms, partition.locate, w > 0)
            limited, present = held(NUMPY, x, limits), ~np.isnan(x)
            with np.errstate(all="ignore"):  # a wild value's square may overflow
                training, test = (
                    Line.of(limited[rows] - shifts.get(atom, 0), y[rows], w[rows], classes)
                    for rows in (side & present for side in sides[:2])
                )
            beyond = Beyond()
            if len(rows := np.flatnonzero((limited != x) & present & (w > 0))):
                first = int(rows[0])
                beyond = Beyond(len(rows), partition.locate(first), frame[atom.column][first])
            found.append(LimitEffect(training, test, beyond))
        return found

    def _load(
        self, atoms: Sequence[Atom], partition: Partition
    ) -> tuple[pl.DataFrame, Array, Array, list[Array]]:
        names = [*self.assignment.selection.columns, *(atom.column for atom in atoms)]
        frame = partition.load(list(dict.fromkeys(names)))
        y, w, cells = self.assignment.assign(frame, partition)
        trains = self.training[cells] > 0
        sides = [(w > 0) & trains, (w > 0) & ~trains]
        if self.assignment.selection.time is not None:
            sides.append(cells == np.flatnonzero(self.training)[-1])
        return frame, y, w, sides
