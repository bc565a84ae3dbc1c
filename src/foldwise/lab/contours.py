"""Parts 2 and 3: descent on the contours of a line's cost."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from foldwise.lab.by_hand import in_full, rounded_model
from foldwise.lab.controls import (
    Control,
    Part,
    Readout,
    cost_axis,
    cost_text,
    data_chart,
    denoised,
    milestones,
    short,
    step_slider,
)
from foldwise.lab.examples import Example
from foldwise.learn import Cost, Descent
from foldwise.messages import say, sentences
from foldwise.numerics.arrays import Array
from foldwise.report.drawing.axes import Axis, span
from foldwise.report.drawing.charts import COLOURS, Chart
from foldwise.report.drawing.elements import TableCard

# As shares of the limit. Above a half, a step crosses the floor of the valley.
RATES = 0.007, 0.47, 0.98, 1.04
_RATE_NAMES = say("crawling"), say("steady"), say("overshooting"), say("diverging")
_RATE_COLOURS = ("purple", "green", "orange", "red")
_START = 235  # degrees round the minimum: up one side of the valley, and some way along it
_STEPS, _PATIENCE, _NARROW_VALLEY = 40, 3000, 100
_FAR_FROM_ZERO = 30  # standard deviations
_STALLED = 0.02  # of the gap to the minimum: a step closes less, while more than this is left


@dataclass(frozen=True)
class Bowl:
    """A line's cost over (w, b), with x standardised or as it is."""

    example: Example
    scaled: bool

    @cached_property
    def cost(self) -> Cost:
        return self.example.cost(scaled=self.scaled)

    @cached_property
    def _bottom(self) -> tuple[Array, float]:
        return self.example.best()

    @cached_property
    def least(self) -> float:
        return self.example.cost(scaled=True).value(*self._bottom)

    def texts(self, w: float, b: float) -> tuple[str, str]:
        if self.scaled:
            slope, bias = denoised([w, b], self.example.y.std())
            return short(slope), short(bias)
        (slope,), bias = rounded_model(self.example, np.array([w]), b)
        return in_full(slope), in_full(bias)

    def around(self, radius: float, degrees: Array | float) -> tuple[Array, Array]:
        """(w, b) on a contour. On a standardised x the contours are circles about the minimum."""
        angles, reach = np.radians(np.atleast_1d(degrees)), radius * self.example.y.std()
        w = self._bottom[0] + reach * np.cos(angles)[:, None]
        b = self._bottom[1] + reach * np.sin(angles)
        if not self.scaled:
            w, b = self.example.unscaled(w, b)
        return w[:, 0], b

    def descend(self, degrees: float, share: float, steps: int, tolerance: float) -> Descent:
        (w,), (b,) = self.around(2, degrees)
        rate = share * self.cost.rate_limit()
        return self.cost.descend(w, b, learning_rate=rate, steps=steps, tolerance=tolerance)

    def contours(self) -> Chart:
        turn = np.linspace(0, 360, 91)
        w, b = self.around(2.3, turn)
        caption = say("Each ring joins lines of equal cost. The minimum is at the centre.")
        across, up = "w", "b"
        if self.scaled:
            across, up = say("w, for one standard deviation"), say("b, at the column's mean")
        elif abs(self.example.x.mean()) > _FAR_FROM_ZERO * self.example.x.std():
            thin = say("The column lies so far from 0 that the rings are squeezed into a line.")
            caption = sentences(caption, thin)
        chart = Chart(say("The cost from above"), Axis(across, span(w)), Axis(up, span(b)), caption)
        chart.square = True
        for radius in (0.25, 0.5, 1, 1.5, 2, 2.5, 3):
            chart.area(*self.around(radius, turn), "blue wash")
            chart.line(*self.around(radius, turn), "grey thin faint")
        chart.dots(*self.around(0, 0), "ink")
        return chart


def descent_part(example: Example) -> Part:
    views, readouts, facts = [], [], []
    for units, bowl in enumerate(Bowl(example, scaled) for scaled in (False, True)):
        runs = [bowl.descend(_START, share, _STEPS, 0) for share in RATES]
        contours, line = bowl.contours(), data_chart(say("The line so far"), example)
        line.dots(example.x[:, 0], example.y, "ink faint small")
        falls = Chart(
            say("The cost, step by step"),
            Axis(say("step"), span([0, _STEPS]), "whole"),
            cost_axis(say("cost J"), 1.6 * runs[0].costs[0]),
        )
        falls.level(bowl.least, name=say("the minimum"))
        ends, limit = np.array([example.x.argmin(), example.x.argmax()]), bowl.cost.rate_limit()
        for rate, (name, share) in enumerate(zip(_RATE_NAMES, RATES, strict=True)):
            run, colour = runs[rate], _RATE_COLOURS[rate]
            falls.line(run.steps, run.costs, f"{colour} thin", name)
            # Neither crawling nor diverging is the valley's fault.
            stalls = _stalls(bowl, run) & (rate in (1, 2))
            for step in range(_STEPS + 1):
                at, chosen = min(step, len(run.steps) - 1), f"units={units} rate={rate}"
                w, b, cost, when = run.w[at, 0], run.b[at], run.costs[at], f"{chosen} step={step}"
                heights = bowl.cost.predict(w, b)[ends]
                with contours.frame(f"{chosen} step>={step}"):
                    last = slice(max(at - 1, 0), at + 1)
                    contours.line(run.w[last], run.b[last], f"{colour} thin")
                    contours.dots(w, b, f"{colour} small")
                with contours.frame(when), falls.frame(when), line.frame(when):
                    contours.dots(w, b, f"{colour} large")
                    falls.dots(step, cost, f"{colour} large")
                    line.line(example.x[ends], heights, colour)
                values: dict[str, str] = {say("rate"): short(share * limit)}
                values |= zip("wb", bowl.texts(w, b), strict=True)
                values[say("cost J")] = cost_text(example, cost)
                outside = {
                    say("the rings"): _misses(contours.x, w) or _misses(contours.y, b),
                    say("the cost’s chart"): _misses(falls.y, cost),
                    say("the line’s chart"): _misses(line.y, heights),
                }
                left = [name for name, is_outside in outside.items() if is_outside]
                remark = _stall_remark(bowl) if stalls[at] else _remark(bowl, w, b, left)
                readouts.append(Readout(when, values, remark))
        views.append([contours, falls, line])
        facts.append([short(limit), _steps_needed(bowl)])
    rows = zip(
        [say("Limit on the rate"), say("Steps to close 99.99% of the gap")], *facts, strict=True
    )
    caption = say("Both start from the same line, each at its steady rate.")
    return {
        "source": example.source,
        "units": Control(
            "units", say("The column"), [say("as it is"), say("standardised")], _is_narrow(example)
        ),
        "rates": Control("rate", say("The rate"), _RATE_NAMES, 1),
        "slider": step_slider(range(_STEPS + 1), 12),
        "readouts": readouts,
        "views": views,
        "limits": [limit for limit, _ in facts],
        "scaling": TableCard(
            say("What scaling changes"),
            ["", say("As it is"), say("Standardised")],
            list(rows),
            caption,
            "half",
        ),
    }


def _misses(axis: Axis, values: Array | float) -> bool:
    """Whether all the values lie beyond one end of the axis."""
    low, high = axis.limits or (-np.inf, np.inf)
    return bool(np.max(values) < low or np.min(values) > high)


def _stalls(bowl: Bowl, run: Descent) -> Array:
    """For each step, whether it made next to no progress although the minimum is still far."""
    gap = run.costs - bowl.least
    return np.asarray(np.r_[False, gap[1:] > (1 - _STALLED) * gap[:-1]] & (gap > _STALLED * gap[0]))


def _stall_remark(bowl: Bowl) -> str:
    return say(
        "The run has stalled, short of the minimum cost of {least}. No rate suits a valley this "
        "narrow: standardise the column.",
        least=cost_text(bowl.example, bowl.least),
    )


def _remark(bowl: Bowl, w: float, b: float, left: Sequence[str]) -> str:
    """`left` names the charts that the run is no longer on."""
    texts = []
    if bowl.scaled:
        (slope,), bias = rounded_model(bowl.example, *bowl.example.unscaled(np.array([w]), b))
        texts.append(
            say(
                "Standardising changed the units of w and b. In the column’s own, this line has w "
                "= {slope} and b = {bias}.",
                slope=in_full(slope),
                bias=in_full(bias),
            )
        )
    if len(left) == 3:
        texts.append(say("The run has left all three charts."))
    elif len(left) == 2:
        texts.append(say("The run has left {one} and {other}.", one=left[0], other=left[1]))
    elif left:
        texts.append(say("The run has left {chart}.", chart=left[0]))
    return sentences(*texts, say("Go back a few steps, or lower the rate.") if left else "")


def _is_narrow(example: Example) -> bool:
    """Whether, without scaling, descent would seem to stand still."""
    least, most = np.linalg.eigvalsh(example.cost().curvature())
    return bool(most > _NARROW_VALLEY * least)


def _steps_needed(bowl: Bowl) -> str:
    run = bowl.descend(_START, RATES[1], _PATIENCE, 1e-6)
    gap = run.costs - bowl.least
    close = run.steps[gap <= 1e-4 * gap[0]]
    return f"{close[0]:,}" if len(close) else say("over {steps:,}", steps=_PATIENCE)


def starts_part(example: Example) -> Part:
    bowl = Bowl(example, scaled=_is_narrow(example))
    runs = [bowl.descend(angle, 0.2, 3 * _PATIENCE, 1e-8) for angle in range(25, 360, 60)]
    steps, contours = milestones(max(run.steps[-1] for run in runs)), bowl.contours()
    sizes = np.array([np.abs(bowl.cost.x).max(), 1])
    rows: list[list[list[str]]] = [[] for _ in steps]  # a table for each position of the slider
    for run, colour in zip(runs, COLOURS, strict=True):
        contours.dots(run.w[0], run.b[0], colour)
        stops = np.minimum(steps, len(run.steps) - 1)
        for position, at in enumerate(stops):
            with contours.frame(f"step>={position}"):
                since = np.unique(np.linspace(stops[max(position - 1, 0)], at, 8).astype(int))
                contours.line(run.w[since], run.b[since], colour)
            with contours.frame(f"step={position}"):
                contours.dots(run.w[at], run.b[at], f"{colour} large")
            w, b = denoised([run.w[at, 0], run.b[at]], example.y.std() / sizes)
            now = short(w, 4), short(b, 4), cost_text(example, run.costs[at], 4)
            rows[position].append([f"({short(run.w[0, 0])}, {short(run.b[0])})", *now])
    header = [say("Start (w, b)"), "w", "b", say("cost J")]
    return {
        "source": say("{source}, standardised", source=example.source)
        if bowl.scaled
        else example.source,
        "slider": step_slider(steps, len(steps)),
        "contours": contours,
        "tables": [TableCard(say("Six runs"), header, lines, style="half") for lines in rows],
    }
