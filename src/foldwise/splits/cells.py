"""Any splitter's folds as cells of rows, so that they can share passes."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from foldwise.messages import say
from foldwise.numerics.arrays import Array

# Overlapping folds multiply the cells. Past these limits the next folds start a new round.
_SPARE_CELLS, _MOST_FOLDS = 32, 100
_FOLDS_AT_ONCE = 5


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

    def with_folds(self, counts: list[Array]) -> "Cells":
        """`counts`: how often each row is trained on, then held out, for each fold in turn."""
        sizes = [self.count, *(int(count.max()) + 1 for count in counts)]
        key = self.of_row.astype(np.min_scalar_type(math.prod(sizes)))
        for size, count in zip(sizes[1:], counts, strict=True):
            key = key * size + count
        occurs = np.bincount(key) > 0
        old, *new = np.unravel_index(np.flatnonzero(occurs), sizes)
        train = np.vstack([self.train[:, old], *new[::2]])
        held = np.vstack([self.held[:, old], *new[1::2]])
        return Cells((occurs.cumsum() - 1).astype(np.int16).take(key), train, held)


def rounds_of(splits: Iterable[tuple[Array, Array]], rows: int) -> Iterator[Cells]:
    cells = Cells.single(rows)
    for counts in _batches(splits, rows):
        grown = cells.with_folds(counts)
        folds = len(grown.train)
        if len(cells.train) and (grown.count > folds + _SPARE_CELLS or folds > _MOST_FOLDS):
            yield cells
            grown = Cells.single(rows).with_folds(counts)
        cells = grown
    if not len(cells.train):
        raise ValueError(say("The splitter gave no splits."))
    yield cells


def _batches(splits: Iterable[tuple[Array, Array]], rows: int) -> Iterator[list[Array]]:
    """A few folds at a time, since renumbering the cells is the slow part."""
    batch: list[Array] = []
    for train, held in splits:
        batch += [_counts(train, rows), _counts(held, rows)]
        if len(batch) == 2 * _FOLDS_AT_ONCE or max(batch[-2].max(), batch[-1].max()) > 1:
            yield batch
            batch = []
    if batch:
        yield batch


def _counts(chosen: Array, rows: int) -> Array:
    chosen, once = np.asarray(chosen), np.zeros(rows, np.uint8)
    if len(chosen):
        once[chosen] = 1
    if not (distinct := np.count_nonzero(once)):
        raise ValueError(say("Each split needs rows to train on and rows to validate on."))
    if chosen.dtype == bool or distinct == len(chosen):
        return once
    return np.bincount(chosen % rows, minlength=rows)
