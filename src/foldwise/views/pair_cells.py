"""What a pair adds in each cell of a grid, on the rows that lie there."""

import math
from functools import partial

import numpy as np

from foldwise.columns.inputs import Input, LabelInput, NumberInput, shown
from foldwise.formatting import between, column_value
from foldwise.inference.importance import Inputs, Parts, UsedRows
from foldwise.messages import say
from foldwise.numerics.arrays import Array
from foldwise.views.calendar_words import place_on_cycle

_ACROSS, _DOWN = 5, 8  # five figures fit across a phone
_FEWEST = 5  # rows in a cell, in all but small tables


class PairCells:
    """`means` has a row for each of `rows`, and NaN where few rows lie. It is of one `margin`."""

    def __init__(self, parts: Parts, pair: Inputs, sample: UsedRows) -> None:
        inputs, weights = parts.model.inputs, sample.with_trials(parts.model).weights
        values = {at: sample.values(parts.model, at) for at in pair}
        across, down = sorted(pair, key=lambda at: len(_bins(inputs[at], values[at], _DOWN)[0]))
        self.across, self.down = inputs[across], inputs[down]
        self.columns, column = _bins(self.across, values[across], _ACROSS)
        self.rows, row = _bins(self.down, values[down], _DOWN)
        z = parts.contribution(pair, values)
        self.margin, inside = int(np.argmax(z.std(axis=0))), (row >= 0) & (column >= 0)
        cell, size = (row * len(self.columns) + column)[inside], len(self.rows) * len(self.columns)
        sums, totals, counts = (
            np.bincount(cell, w[inside], size)
            for w in (weights * z[:, self.margin], weights, 1.0 * (weights > 0))
        )
        totals = np.where(counts >= np.clip(len(z) // 100, 1, _FEWEST), totals, np.nan)
        self._row, self._column = row, column
        self.means = (sums / totals).reshape(len(self.rows), len(self.columns))

    def _strongest(self) -> tuple[int, int]:
        return divmod(int(np.nanargmax(np.abs(self.means))), len(self.columns))

    def strongest(self) -> tuple[dict[str, str], Array]:
        """The names and bins of the strongest cell, and which sampled rows lie in it."""
        row, column = self._strongest()
        place = {"one": self.down.name, "here": self.rows[row]}
        place |= {"other": self.across.name, "there": self.columns[column]}
        return place, (self._row == row) & (self._column == column)

    def describe(self) -> str:
        place, _ = self.strongest()
        if self.means[self._strongest()] > 0:
            return say("the pair adds most where {one} is {here} and {other} is {there}", **place)
        return say("the pair takes off most where {one} is {here} and {other} is {there}", **place)


def written(entry: NumberInput, value: float, width: float) -> str:
    """A place on a number's axis, as exact as a stretch of this `width` deserves."""
    if entry.is_date and not entry.transforms:
        return shown(value, is_date=True)
    if entry.part:
        return place_on_cycle(entry, value)
    digits = 1 - math.floor(math.log10(min(width, 10 * abs(value)) or 1))
    return column_value(round(float(value), digits), 8)


def _bins(entry: Input, values: Array, most: int) -> tuple[list[str], Array]:
    """Their names, and each sampled row's bin or -1. A number's hold about as many rows each."""
    if isinstance(entry, LabelInput):
        common = np.sort(np.argsort(-np.array(entry.shares), kind="stable")[:most])
        places = np.full(len(entry.levels) + 1, -1)
        places[common] = np.arange(len(common))
        return [entry.level_name(level) for level in common], places[values]
    assert isinstance(entry, NumberInput)
    missing, values = (
        np.isnan(values),
        values % entry.period if entry.period and not entry.part else values,
    )
    starts = distinct = np.unique(values[~missing])
    if len(distinct) > most:
        levels = np.arange(most) / most
        places = np.searchsorted(distinct, np.quantile(values[~missing], levels))
        # A value that fills several bins gets one, and the next bin starts after it.
        places[1:] += places[1:] == places[:-1]
        starts = distinct[np.unique(places.clip(max=len(distinct) - 1))]
    ends = np.r_[distinct[np.searchsorted(distinct, starts[1:]) - 1], distinct[-1:]]
    width = 5 * np.diff(np.unique(np.r_[starts, ends[-1:]])).min(initial=np.inf)
    show = partial(written, entry, width=width)
    names = [
        show(start) if show(start) == show(end) else between(start, end, show)
        for start, end in zip(starts, ends, strict=True)
    ]
    return names, np.where(missing, -1, np.searchsorted(starts, values, "right") - 1)
