"""Cutting time into periods, so that each fit is scored only on rows that come after its own.

    time →   | train        | 1            | 2            | gap | test |
    fold 1     trains  ·····  held out
    fold 2     trains                ·····  held out
    step 2     trains                                      ·····  held out

The dots are a gap. It cuts a period into two cells, as one fit leaves out what the next trains on.
"""

from dataclasses import dataclass

import numpy as np

from foldwise.columns.copies import Copies
from foldwise.errors import InputError
from foldwise.messages import say
from foldwise.numerics.arrays import Array
from foldwise.splits.dealing import Periods, Stretches
from foldwise.splits.gap import Gap

_FEWEST_TEST_TIMES = 5  # with fewer, leaving out one at a time gives no usable interval
_MOST_STRETCHES = 200


@dataclass(frozen=True)
class Schedule:
    cells: Periods
    parts: tuple[str, ...]  # the label of each cell
    reach: dict[int, int]  # for the first cell of each held-out part, how many cells train for it


class Timeline:
    """The times of the used rows, or of an even sample of them."""

    def __init__(self, column: str, times: Array, gap: Gap | None) -> None:
        self.column, self.times, self.gap = column, np.sort(times), gap
        self.distinct, self.first = np.unique(self.times, return_index=True)
        if len(self.distinct) < 2:
            raise InputError.saying(
                "--time '{column}' has one value, so no rows come later than others.", column=column
            )

    def test_start(self, share: float) -> float:
        """Infinite where there are no test rows."""
        if not share:
            return np.inf
        nearest = np.abs(self.first - len(self.times) * (1 - share)).argmin()
        return float(self.distinct[max(1, nearest)])

    def fold_starts(self, folds: int, test_start: float) -> Array:
        """Even periods before the test rows' gap. The first fold trains on as many rows as one."""
        rows = int(self._rows_before(self._opens(np.array([test_start])))[0])
        if self.gap and rows < 2:
            remedy = say("Shorten the gap, or lower --test-size.")
            raise self.gap.too_long(say("the test rows"), remedy)
        inner = np.arange(1, (self.first < rows).sum())
        if self.gap is None or not folds or not len(inner):
            every = np.asarray(self.distinct[inner])
            return every if len(inner) <= folds else self._cuts(0, rows, folds + 1)
        trained = self._rows_before(self._opens(self.distinct[inner]))
        if not trained[-1]:
            remedy = say("Shorten the gap, or skip cross-validation with --folds 0.")
            raise self.gap.too_long(say("any fold"), remedy)
        is_enough = trained >= np.minimum((rows - self.first[inner]) / folds, trained[-1])
        inner = inner[is_enough.argmax() :]
        if len(inner) <= folds:
            return np.asarray(self.distinct[inner])
        return np.append(self.distinct[inner[0]], self._cuts(self.first[inner[0]], rows, folds))

    def schedule(self, fold_starts: Array, test_start: float) -> Schedule:
        held = np.r_[fold_starts, test_start]
        opens = self._opens(held)
        starts = np.unique(np.r_[held, opens])
        labels = ["train", *(str(fold + 1) for fold in range(len(fold_starts))), "gap", "test"]
        part_starts = np.r_[fold_starts, opens[-1], test_start]
        parts = np.searchsorted(part_starts, np.r_[-np.inf, starts], side="right")
        cells, reach = (1 + np.searchsorted(starts, times) for times in (held, opens))
        return Schedule(
            Periods(self.column, starts),
            tuple(labels[part] for part in np.asarray(parts)),
            dict(zip(cells.tolist(), reach.tolist(), strict=True)),
        )

    def stretches(self, test_start: float, copies: Copies | None) -> Stretches:
        def starts(row: int) -> Array:
            count = min(_MOST_STRETCHES, int((len(self.times) - row) ** 0.5) + 1)
            return self._cuts(row, len(self.times), count)

        test = Periods(self.column, np.r_[test_start, starts(int(self._rows_before(test_start)))])
        by_row = test_start < np.inf and len(test.starts) < _FEWEST_TEST_TIMES
        return Stretches(Periods(self.column, starts(0)), test, by_row, copies)

    def _opens(self, starts: Array) -> Array:
        """Where training stops for rows that are held out from each of `starts`."""
        opens, exists = starts.astype(float), np.isfinite(starts)
        if self.gap is not None:
            opens[exists] = self.gap.opens(starts[exists])
        return opens

    def _rows_before(self, times: Array | float) -> Array:
        return np.asarray(np.searchsorted(self.times, times))

    def _cuts(self, start: int, stop: int, periods: int) -> Array:
        """The times that cut the rows from `start` to `stop` into even periods."""
        first, wanted = self.first, start + (stop - start) * np.arange(1, periods) / periods
        nearest = np.round(np.interp(wanted, first, np.arange(len(first)))).astype(int)
        inside = (first[nearest] > start) & (first[nearest] < stop)
        return np.asarray(self.distinct[np.unique(nearest[inside])])
