"""Part 7: logistic regression as a network of one neuron."""

import numpy as np

from foldwise.lab.controls import Control, Part, Readout, milestones, short, step_slider
from foldwise.lab.examples import Example
from foldwise.learn import Cost, Descent, sigmoid
from foldwise.messages import say, sentences
from foldwise.numerics.arrays import Array
from foldwise.report.drawing.axes import Axis, span
from foldwise.report.drawing.charts import Chart

_STEPS = 2000
_CLASS_COLOURS = ("orange", "blue")


def neuron_part(example: Example) -> Part:
    cost, (best, _) = example.cost(scaled=True), example.best()
    # A poor start, so that there is a long way for the boundary to move.
    start = -np.sign(best) * np.array([1, -0.5])[: len(best)]
    rate = 0.1 * cost.rate_limit()
    run = cost.descend(start, 0.5, learning_rate=rate, steps=_STEPS, tolerance=1e-4)
    steps, chart = milestones(run.steps[-1]), _rows_chart(example)
    chart.caption = sentences(chart.caption, example.separation() or _unfinished(example, run))
    weights, biases = example.unscaled(run.w, run.b)
    rows = example.row_costs()
    losses = np.array([[row.value(run.w[step], run.b[step]) for step in steps] for row in rows])
    followed = _rows_to_follow(example, losses)
    frames, readouts = [], []
    for position, step in enumerate(steps):
        when, w, b = f"step={position}", run.w[step], run.b[step]
        with chart.frame(when):
            _draw_boundary(chart, example, weights[step], biases[step])
        right = ((cost.predict(w, b) >= 0.5) == example.y).sum()
        values = {
            say("cost J"): short(run.costs[step]),
            say("rows right"): say("{right} of {count}", right=right, count=len(example.y)),
        }
        for choice, row in enumerate(followed.values()):
            frames.append({"when": f"{when} row={choice}", **_one_row(rows[row], w, b)})
            remark = _climb(losses[row, : position + 1])
            readouts.append(Readout(f"{when} row={choice}", values, remark))
    across, height = example.x[:, 0], _heights(example)
    for y, colour in enumerate(_CLASS_COLOURS):
        own = example.y == y
        chart.dots(across[own], height[own], colour, sentences(example.classes[y], f"(y = {y})"))
    for choice, row in enumerate(followed.values()):  # last, so that no other dot covers it
        with chart.frame(f"row={choice}"):
            chart.dots(across[row], height[row], "ink ring", say("the row followed"))
            chart.dots(across[row], height[row], "ring-hole")
            chart.dots(across[row], height[row], _CLASS_COLOURS[int(example.y[row])])
    return {
        "source": example.source,
        "features": example.features,
        "rows": Control("row", say("Follow"), list(followed)),
        "slider": step_slider(steps, 4),
        "readouts": readouts,
        "frames": frames,
        "chart": chart,
    }


def _unfinished(example: Example, run: Descent) -> str:
    least = short(example.cost(scaled=True).value(*example.best()))
    if run.status == "converged" or least == short(run.costs[-1]):
        return ""
    return say(
        "This run stops after {steps:,} steps, short of the minimum cost of {least}.",
        steps=_STEPS,
        least=least,
    )


def _rows_to_follow(example: Example, losses: Array) -> dict[str, int]:
    """A typical learner of each class, and the row that fares worst. `losses` is (rows, steps)."""
    followed: dict[str, int] = {}
    climbs = losses[:, -1] - losses.min(axis=1)
    for y in (1, 0):
        rows = np.flatnonzero(example.y == y)
        rows = rows[climbs[rows] <= climbs[rows].min()]
        middle = rows[np.argsort(losses[rows, -1])[len(rows) // 2]]
        followed[say("a row of ‘{label}’", label=example.classes[y])] = int(middle)
    if _climb(losses[worst := int(climbs.argmax())]):
        followed[say("a row whose loss climbs")] = worst
    return followed


def _climb(losses: Array) -> str:
    """A remark if the last of one row's losses is visibly above an earlier one."""
    least, now = _fixed(losses.min()), _fixed(losses[-1])
    if least == now:
        return ""
    return say(
        "This row’s loss has climbed from {least} to {now}. Descent lowers the mean of all rows, "
        "and some rows pay for it.",
        least=least,
        now=now,
    )


def _heights(example: Example) -> Array:
    return example.x[:, 1] if len(example.features) > 1 else example.y


def _rows_chart(example: Example) -> Chart:
    upward = example.features[1] if len(example.features) > 1 else say("y, and ŷ")
    return Chart(
        say("The decision boundary"),
        Axis(example.features[0], span(example.x[:, 0])),
        Axis(upward, span(_heights(example))),
        say(
            "On the boundary ŷ is 0.5. On its shaded side the neuron says '{label}'.",
            label=example.classes[1],
        ),
    )


def _draw_boundary(chart: Chart, example: Example, w: Array, b: float) -> None:
    (left, right), (bottom, top) = span(example.x[:, 0]), span(_heights(example))
    corners = np.array([[left, bottom], [right, bottom], [right, top], [left, top]])
    z = corners[:, : len(w)] @ w + b
    # Walk round the plot, keeping the corners on the positive side and the places where z is 0.
    side, crossings = [], []
    for here, after in zip(range(4), [1, 2, 3, 0], strict=True):
        if z[here] >= 0:
            side.append(corners[here])
        if (z[here] >= 0) != (z[after] >= 0):
            share = z[here] / (z[here] - z[after])
            crossings.append(corners[here] + share * (corners[after] - corners[here]))
            side.append(crossings[-1])
    chart.area([x for x, _ in side], [y for _, y in side], "blue")
    chart.line([x for x, _ in crossings], [y for _, y in crossings], "ink")
    if len(w) == 1:
        grid = np.linspace(left, right, 80)
        chart.line(grid, sigmoid(w[0] * grid + b), "green", "ŷ")


def _one_row(row: Cost, w: Array, b: float) -> dict[str, object]:
    [x], [y], gradient = row.x, row.y, row.gradient(w, b)
    values = {"b": b, "z": x @ w + b, "y_hat": row.predict(w, b)[0], "loss": row.value(w, b)}
    vectors = {"x": x, "w": w, "dw": gradient.w}
    return {
        "y": f"{y:g}",
        "dz": _fixed(gradient.b),
        **{name: _fixed(value) for name, value in values.items()},
        **{name: list(map(_fixed, vector)) for name, vector in vectors.items()},
    }


def _fixed(value: float) -> str:
    return f"{round(value, 2) + 0.0:.2f}".replace("-", "−")
