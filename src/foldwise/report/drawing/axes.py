"""An axis: its range, its ticks, and where a value falls on it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from foldwise.formatting import LARGEST_IN_FULL
from foldwise.messages import worded
from foldwise.numerics.arrays import Array
from foldwise.report.drawing.lettering import text_width

Tick = tuple[float, str]
_MARGIN, _SPACE = 0.04, 0.5  # of the range; and in ems, between two labels
_UNITS = (1e12, "T"), (1e9, "B"), (1e6, "M")


@dataclass(frozen=True)
class Axis:
    """A `power` axis takes logarithms to base 10; a `date` axis takes days since 1970."""

    title: str
    limits: tuple[float, float] | None = None  # by default, the range of what is drawn
    style: Literal["number", "whole", "percent", "date", "power"] = "number"
    ticks: Sequence[Tick] | None = None

    def scale(self, drawn: Sequence[Array]) -> "Scale":
        low, high = self.limits or span(*drawn)
        ticks = self._ticks(low, high) if self.ticks is None else self.ticks
        slack = 1e-9 * (high - low)
        return Scale(low, high, [tick for tick in ticks if low - slack <= tick[0] <= high + slack])

    def _ticks(self, low: float, high: float) -> list[Tick]:
        for most in (6, 4, 3):
            step = _round_step((high - low) / most)
            step = max(step, 1) if self.style in ("whole", "power") else step
            values = step * np.arange(math.ceil(low / step - 1e-9), high / step + 1e-9)
            largest = np.abs(values).max(initial=0)
            ticks = [(value, self._label(value + 0.0, step, largest)) for value in values.tolist()]
            if sum(len(label) + 2 for _, label in ticks) <= 40:  # what fits on a phone
                break
        return ticks

    def _label(self, value: float, step: float, largest: float) -> str:
        if self.style == "date":
            moment = np.datetime64(round(value * 1440), "m")
            return str(np.datetime_as_string(moment, "D" if step >= 1 else "m")).replace("T", " ")
        if self.style == "power":
            return power_of_ten(round(value))
        text = f"{100 * value:.6g}%" if self.style == "percent" else figure(value, step, largest)
        return text.replace("-", "−")


@dataclass(frozen=True)
class Scale:
    """An axis whose range and ticks are settled."""

    low: float
    high: float
    ticks: Sequence[Tick]

    def share(self, values: ArrayLike) -> Array:
        """0 at the low end and 1 at the high end."""
        return np.asarray((np.asarray(values, float) - self.low) / (self.high - self.low))

    @property
    def placed(self) -> list[Tick]:
        """The ticks, in percent of the axis."""
        return [(round(100 * float(self.share(value)), 2), label) for value, label in self.ticks]

    @property
    def rooms(self) -> list[float]:
        """The least width of the axis, in ems, that shows each label. Every other goes first."""
        places = self.share([value for value, _ in self.ticks])
        widths = np.array([text_width(worded(label)) + _SPACE for _, label in self.ticks])
        rooms, stride = np.zeros(len(places)), 1
        while stride < len(places):
            own = widths[::stride]
            gaps = np.abs(np.diff(places[::stride])).clip(1e-6)
            rooms[stride :: 2 * stride] = ((own[1:] + own[:-1]) / 2 / gaps).max()
            stride *= 2
        return [round(room, 1) for room in rooms.tolist()]


def span(*values: ArrayLike) -> tuple[float, float]:
    """The range of the finite values, with a margin. It is never empty."""
    every = np.concatenate([np.zeros(0), *(np.ravel(some) for some in values)])
    every = every[np.isfinite(every)]
    low, high = (float(every.min()), float(every.max())) if len(every) else (0.0, 1.0)
    flat = high - low <= 1e-12 * abs(high) + 1e-300
    margin = (abs(high) / 10 or 1.0) if flat else _MARGIN * (high - low)
    return low - margin, high + margin


def figure(value: float, step: float, largest: float) -> str:
    """A tick's label. The `step` and the `largest` tick give an axis one unit: 0.5B, 1B, 1.5B."""
    if not value:
        return "0"
    if step < 1e-5:
        return f"{value:.12g}"
    if largest >= LARGEST_IN_FULL:
        return np.format_float_scientific(value, 11, trim="-")
    for unit, letter in _UNITS:
        if largest >= unit and step >= unit / 1000:
            return f"{value / unit:,.7g}{letter}"
    text = f"{value:,.{max(0, -math.floor(math.log10(step)))}f}"
    return text.replace(",", "") if largest < 1e4 else text  # they may be years


def power_of_ten(exponent: int) -> str:
    if -3 <= exponent <= 3:
        return f"{10.0**exponent:g}"
    return "10" + str(exponent).translate(str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹"))


def _round_step(least: float) -> float:
    unit = 10.0 ** math.floor(math.log10(least))
    return next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= least * (1 - 1e-9))
