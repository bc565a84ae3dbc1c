"""Controls, and the text that follows them. templates/lab.js shows what matches their positions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from foldwise.formatting import number
from foldwise.lab.examples import Example
from foldwise.learn import Descent
from foldwise.report.drawing.axes import Axis, span
from foldwise.report.drawing.charts import Chart

Part = dict[str, object]  # what one part's template needs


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
    values: dict[str, str]


def short(value: float, digits: int = 3) -> str:
    return number(float(value), digits).replace("-", "−")


def milestones(*runs: Descent) -> list[int]:
    """Steps to stop at: each of the first few, when most happens, and then ever fewer."""
    last = max(len(run.steps) for run in runs) - 1
    return sorted(
        {0, *np.geomspace(1, max(last, 1), 22).round().clip(0, last).astype(int).tolist()}
    )


def step_slider(steps: Sequence[int], start: int = 0) -> Control:
    return Control("step", "Step", [f"{step:,}" for step in steps], min(start, len(steps) - 1))


def data_chart(title: str, example: Example, caption: str = "") -> Chart:
    """The target against the first feature, with room for lines that miss."""
    low, high = span(example.y)
    room = (high - low) / 5
    x = Axis(example.features[0], span(example.x[:, 0]))
    return Chart(title, x, Axis(example.target, (low - room, high + room)), caption)
