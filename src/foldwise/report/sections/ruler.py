"""The horizontal axis of a number's effect, and where its rows lie along it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from foldwise.columns.inputs import NumberInput
from foldwise.messages import say
from foldwise.numerics.arrays import Array
from foldwise.report.drawing.axes import Axis, figure, span
from foldwise.views.calendar_words import cycle_ticks

_POINTS, _BINS, _TICKS = 60, 40, 5
_CROWDED = 0.1  # of the range: if three rows in four lie within it, an even axis hides them


class Ruler:
    """Even, or logarithmic for a column with a long upper tail. `x` are the values to draw."""

    def __init__(
        self,
        entry: NumberInput,
        ends: tuple[float, float],
        knots: Sequence[float],
        values: Array,
        weights: Array,
    ) -> None:
        if entry.period and not entry.part:
            ends, values = (0, entry.period), values % entry.period
        self._entry, (low, high), present = entry, ends, ~np.isnan(values)
        self._values, self._weights = values[present].clip(low, high), weights[present]
        self._is_whole = not (values[present] % 1).any()
        self._is_date = entry.is_date and not entry.transforms
        # Only a curve has detail to lose. A straight effect should look straight.
        self._unit, positive = 0.0, self._values[self._values > 0]
        if knots and low >= 0 and len(positive) and not (self._is_date or entry.period):
            least = np.quantile(positive, 0.05)
            crowded = np.quantile(self._values, 0.75) - low < _CROWDED * (high - low)
            self._unit = float(least) if crowded and high > 100 * least else 0.0
        even = np.linspace(self.place(low), self.place(high), _POINTS)
        even = self._unit * np.sinh(even) if self._unit else even
        self.x = np.unique(np.r_[even, knots].clip(low, high))

    def place(self, x: ArrayLike) -> Array:
        """The inverse hyperbolic sine is a logarithm that also has a place for 0."""
        return np.asarray(np.arcsinh(np.divide(x, self._unit)) if self._unit else x)

    def axis(self) -> Axis:
        name, limits = self._entry.name, span(self.place(self.x))
        if self._is_date:
            return Axis(name, limits, "date")
        if self._entry.part in ("hour", "season"):
            ticks = [own for own in cycle_ticks(self._entry) if limits[0] <= own[0] <= limits[1]]
            return Axis(name, limits, ticks=ticks)
        if not self._unit:
            return Axis(name, limits, "whole" if np.ptp(self.x) >= 2 else "number")
        powers = np.arange(np.ceil(np.log10(self._unit)), np.log10(self.x[-1]) + 0.1)
        values = [0.0, *(10 ** powers[:: -(-len(powers) // _TICKS)]).tolist()]
        ticks = [(float(self.place(value)), figure(value, value, value)) for value in values]
        return Axis(say("{name} (logarithmic scale)", name=name), limits, ticks=ticks)

    def histogram(self) -> tuple[Array, Array]:
        """The outline of the bars, whose tallest has a height of 1."""
        low, high = self.place(self.x[[0, -1]])
        if not len(self._values) or high - low <= 1e-12 * abs(high):
            return np.zeros(0), np.zeros(0)
        edges = np.linspace(low, high, _BINS + 1)
        if not self._unit and high - low < 1e6 and self._is_whole:
            # Bins that hold unequal counts of whole numbers would draw a false comb.
            step = np.ceil((high - low + 1) / _BINS)
            edges = np.arange(np.floor(low) - 0.5, high + step, step)
        rows, _ = np.histogram(self.place(self._values), edges, weights=self._weights)
        return np.repeat(edges, 2), np.r_[0, np.repeat(rows / rows.max(), 2), 0]
