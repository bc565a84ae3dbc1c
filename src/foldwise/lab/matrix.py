"""Part 6: several inputs at once, as H = Xw + b."""

import numpy as np

from foldwise.lab.by_hand import in_full, rounded, rounded_model, rounded_rows, target_digits
from foldwise.lab.controls import Part, Readout, cost_text, milestones, step_slider, step_text
from foldwise.lab.examples import Example
from foldwise.learn import Cost
from foldwise.messages import say, sentences
from foldwise.numerics.arrays import Array
from foldwise.report.drawing.axes import Axis, span
from foldwise.report.drawing.charts import COLOURS, Chart
from foldwise.report.sections.error_charts import agreement_chart

_SHOWN_ROWS, _MANY_STEPS = 5, 1000
_RATE = 0.1  # as a share of the limit
_FLAT = 1e-10  # a curvature below this share of the sharpest is that of a redundant column
_ARRIVED = 1e-7  # the distance left, in the target's standard deviations


class LongDescent:
    """Descent on centred columns from w = 0, at any step, without taking the steps before it.

    Correlated columns need millions. Along each axis of the bowl, a step closes a fixed share of
    the distance that is left: the rate times the curvature.
    """

    def __init__(self, cost: Cost) -> None:
        self.b, self.rate = float(cost.y.mean()), _RATE * cost.rate_limit()
        bends, axes = np.linalg.eigh(cost.curvature()[:-1, :-1])
        curved = bends > _FLAT * bends[-1]
        self.is_redundant, self._axes = not curved.all(), axes[:, curved]
        self._distances = -cost.gradient(0, self.b).w @ self._axes / bends[curved]
        self._log_left = np.log1p(-self.rate * bends[curved])
        far = np.maximum(np.abs(self._distances) / (_ARRIVED * cost.y.std()), 1)
        self.last = max(int(np.ceil(np.max(np.log(far) / -self._log_left))), 1)

    def w(self, steps: list[int]) -> Array:
        """(steps, features)"""
        closed = -np.expm1(np.outer(steps, self._log_left))
        return np.asarray(closed * self._distances @ self._axes.T)


def matrix_part(example: Example) -> Part:
    cost, y = example.cost(scaled=True), example.y
    run = LongDescent(cost)
    steps = milestones(run.last)
    path = run.w(steps)
    weights, biases = example.unscaled(path, run.b)
    x, digits = rounded_rows(example, _SHOWN_ROWS, weights), target_digits(example)
    caption = say(
        "Every row starts with the same prediction. Training moves the dots towards the line."
    )
    fit, paths = agreement_chart(example.target, span(y), caption), _weights_chart(example, run)
    costs = [cost_text(example, cost.value(w, run.b), 4) for w in path]
    frames, readouts = [], []
    for position, step in enumerate(steps):
        when = f"step={position}"
        with fit.frame(when), paths.frame(when):
            fit.dots(cost.predict(path[position], run.b), y, "blue faint")
            paths.upright(_place(step), "ink thin dashed")
        w, b = rounded_model(example, weights[position], biases[position])
        h = rounded(x @ w + b, digits)
        frames.append({"when": when, "w": _cells(w), "b": _cells(np.array([b])), "h": _cells(h)})
        readouts.append(
            Readout(when, {say("cost J"): costs[position], say("its minimum"): costs[-1]})
        )
    return {
        "source": example.source,
        "example": example,
        "x": _cells(x),
        "y": _cells(rounded(y[:_SHOWN_ROWS], digits + 1)),
        "frames": frames,
        "slider": step_slider(steps, len(steps)),
        "readouts": readouts,
        "charts": [fit, paths],
    }


def _cells(values: Array) -> list[list[str]]:
    return [list(map(in_full, row)) for row in values.reshape(len(values), -1)]


def _place(step: int) -> float:
    """On a logarithmic axis that has room on its left for step 0."""
    return float(np.log10(step)) if step else -0.7


def _weights_chart(example: Example, run: LongDescent) -> Chart:
    steps = milestones(run.last, 80)
    places = np.array([_place(step) for step in steps])
    ticks = [(at, text) for at, text in Axis("", style="power").scale([places]).ticks if at >= 0]
    slow = say(
        "These columns are strongly correlated, which makes a narrow valley that standardising "
        "cannot widen. Descent takes {steps} steps, and a weight can still change, even in sign, "
        "long after the cost looks settled.",
        steps=step_text(run.last),
    )
    redundant = say(
        "Other weights would fit these rows just as well, because one column can be made from "
        "the others."
    )
    chart = Chart(
        say("The weights"),
        Axis(say("step"), ticks=[(_place(0), "0"), *ticks]),
        Axis(say("w, for one standard deviation")),
        sentences(slow if run.last > _MANY_STEPS else "", redundant if run.is_redundant else ""),
    )
    for name, colour, path in zip(example.features, COLOURS, run.w(steps).T, strict=False):
        chart.line(places, path, colour, name)
    return chart
