"""An axis: its range, its ticks, and where a value falls on it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from foldwise.numerics.arrays import Array

Tick = tuple[float, str]
_MARGIN = 0.04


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
            ticks = [(value, self._label(value + 0.0, step)) for value in values.tolist()]
            if sum(len(label) + 2 for _, label in ticks) <= 40:  # what fits on a phone
                break
        return ticks

    def _label(self, value: float, step: float) -> str:
        if self.style == "date":
            moment = np.datetime64(round(value * 1440), "m")
            return str(np.datetime_as_string(moment, "D" if step >= 1 else "m")).replace("T", " ")
        if self.style == "power":
            return power_of_ten(round(value))
        if self.style == "percent":
            return f"{100 * value:.6g}%"
        if 1e-5 <= step < 1e7:
            text = f"{value:,.{max(0, -math.floor(math.log10(step)))}f}"
            text = text.replace(",", "") if abs(value) < 1e4 else text
        else:
            text = f"{value:.12g}" if step < 1 else np.format_float_scientific(value, 11, trim="-")
        return "0" if not value else text.replace("-", "−")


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


def span(*values: ArrayLike) -> tuple[float, float]:
    """The range of the finite values, with a margin. It is never empty."""
    every = np.concatenate([np.zeros(0), *(np.ravel(some) for some in values)])
    every = every[np.isfinite(every)]
    low, high = (float(every.min()), float(every.max())) if len(every) else (0.0, 1.0)
    flat = high - low <= 1e-12 * abs(high) + 1e-300
    margin = (abs(high) / 10 or 1.0) if flat else _MARGIN * (high - low)
    return low - margin, high + margin


def power_of_ten(exponent: int) -> str:
    if -3 <= exponent <= 3:
        return f"{10.0**exponent:g}"
    return "10" + str(exponent).translate(str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹"))


def _round_step(least: float) -> float:
    unit = 10.0 ** math.floor(math.log10(least))
    return next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= least * (1 - 1e-9))
