"""Controls, and the text that follows them. templates/lab.js shows what matches their positions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from foldwise.formatting import LARGEST_IN_FULL, column_value
from foldwise.lab.examples import Example
from foldwise.messages import say
from foldwise.numerics.arrays import Array
from foldwise.report.drawing.axes import Axis, figure, power_of_ten, span
from foldwise.report.drawing.charts import Chart

Part = dict[str, object]  # what one part's template needs
_NOISE = 1e-5


@dataclass(frozen=True)
class Control:
    """Its position is an index into `labels`. A `when` refers to it by `name`."""

    name: str
    title: str
    labels: Sequence[str]
    start: int = 0


@dataclass(frozen=True)
class Readout:
    """Figures under a slider, shown `when` the controls are at these positions: "step=4"."""

    when: str
    values: dict[Any, str]  # by their labels
    remark: str = ""  # explains what would puzzle a reader here


def short(value: float, digits: int = 3) -> str:
    """A large sum as the axes write it, 1.5B, and an extreme size as a textbook does, 2×10¹⁷."""
    rounded = float(f"{value:.{digits}g}")
    if 1e6 <= (size := abs(rounded)) < LARGEST_IN_FULL:
        return figure(rounded, size, size).replace("-", "−")
    text, _, exponent = column_value(rounded if size >= 1e6 else value, digits).partition("e")
    return text.replace("-", "−") + (f"×{power_of_ten(int(exponent))}" if exponent else "")


def denoised(values: ArrayLike, scale: Array | float) -> Array:
    """0 for what is so small beside `scale` that it is only rounding, or descent's last error."""
    return np.where(np.abs(values) < _NOISE * scale, 0.0, values)


def cost_text(example: Example, cost: float, digits: int = 3) -> str:
    """A cost of squared errors, which is 0 for an exact fit."""
    return short(float(denoised(cost, _NOISE * example.y.var())), digits)


def evenly_spaced(count: int, most: int) -> Array:
    """At most so many positions among `count`, from the first to the last."""
    return np.unique(np.linspace(0, count - 1, most).round().astype(int))


def milestones(last: int, count: int = 22) -> list[int]:
    """Steps to stop at: each of the first few, when most happens, and then ever fewer."""
    return sorted(
        {0, *np.geomspace(1, max(last, 1), count).round().clip(0, last).astype(int).tolist()}
    )


def step_slider(steps: Sequence[int], start: int = 0) -> Control:
    return Control("step", say("Step"), list(map(step_text, steps)), min(start, len(steps) - 1))


def step_text(step: int) -> str:
    return f"{step:,}" if step < 1e6 else short(step)


def cost_axis(title: str, highest: float) -> Axis:
    """Squared errors reach sizes that no column does, which are written as in the readouts."""
    limits = span([0, highest])
    ticks = Axis(title, limits).scale([]).ticks
    return Axis(
        title, limits, ticks=[(at, short(at) if "e" in text else text) for at, text in ticks]
    )


def data_chart(title: str, example: Example) -> Chart:
    """The target against the first feature, with room for lines that miss."""
    low, high = span(example.y)
    room = (high - low) / 5
    x = Axis(example.features[0], span(example.x[:, 0]))
    return Chart(title, x, Axis(example.target, (low - room, high + room)), "")
