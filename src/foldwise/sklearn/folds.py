"""Any splitter's folds as cells of rows, so that they can share passes."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from foldwise.maths.arrays import Array

# Overlapping folds multiply the cells. Past these limits the next folds start a new round.
_SPARE_CELLS, _MOST_FOLDS = 32, 100


@dataclass(frozen=True)
class Cells:
    """Rows share a cell when every fold treats them alike."""

    of_row: Array
    train: Array  # (folds, cells): how many times a fold trains on a cell's rows
    held: Array

    @classmethod
    def single(cls, rows: int) -> "Cells":
        return cls(np.zeros(rows, np.int16), np.zeros((0, 1)), np.zeros((0, 1)))

    @property
    def count(self) -> int:
        return int(self.train.shape[1])

    def with_fold(self, train: Array, held: Array) -> "Cells":
        """`train` and `held` count each row."""
        sizes = self.count, int(train.max()) + 1, int(held.max()) + 1
        key = self.of_row.astype(np.min_scalar_type(math.prod(sizes)))
        key = (key * sizes[1] + train) * sizes[2] + held
        occurs = np.bincount(key) > 0
        old, trained, validated = np.unravel_index(np.flatnonzero(occurs), sizes)
        of_row = (occurs.cumsum() - 1).astype(np.int16).take(key)
        return Cells(
            of_row,
            np.vstack([self.train[:, old], trained]),
            np.vstack([self.held[:, old], validated]),
        )


def rounds_of(splits: Iterable[tuple[Array, Array]], rows: int) -> Iterator[Cells]:
    def counts(chosen: Array) -> Array:
        chosen, once = np.asarray(chosen), np.zeros(rows, np.uint8)
        if len(chosen):
            once[chosen] = 1
        if not (distinct := np.count_nonzero(once)):
            raise ValueError("Each split needs rows to train on and rows to validate on.")
        return (
            once
            if chosen.dtype == bool or distinct == len(chosen)
            else np.bincount(chosen % rows, minlength=rows)
        )

    cells = Cells.single(rows)
    for train, held in splits:
        fold = counts(train), counts(held)
        grown, folds = cells.with_fold(*fold), len(cells.train)
        if folds and (grown.count > folds + _SPARE_CELLS or folds == _MOST_FOLDS):
            yield cells
            grown = Cells.single(rows).with_fold(*fold)
        cells = grown
    if not len(cells.train):
        raise ValueError("The splitter gave no splits.")
    yield cells
