"""Part 1: a line, its errors and its cost."""

import numpy as np

from foldwise.lab.controls import (
    Control,
    Part,
    Readout,
    cost_axis,
    cost_text,
    data_chart,
    denoised,
    evenly_spaced,
    short,
)
from foldwise.lab.examples import Example, three_points
from foldwise.messages import say
from foldwise.report.drawing.axes import Axis, span
from foldwise.report.drawing.charts import Chart

_POSITIONS, _MOST_ERRORS = 31, 60


def hypothesis_part(own: Example | None) -> Part:
    classic = three_points()
    example = own or classic
    x, y, cost = example.x[:, 0], example.y, example.cost()
    if own is None:
        slopes, pivot = np.arange(-5, _POSITIONS - 5) / 10, np.zeros(2)
    else:
        # A line with no bias would miss most data, so this one turns about the mean row.
        best = own.unscaled(*own.best())[0][0]
        unit = y.std() / x.std()
        slopes = denoised(best + np.linspace(-1.5, 1.5, _POSITIONS) * unit, unit)
        pivot = np.array([x.mean(), y.mean()])
    biases = pivot[1] - slopes * pivot[0]
    errors = [2 * cost.value(w, b) for w, b in zip(slopes, biases, strict=True)]

    line = data_chart(say("The line and its errors"), example)
    if own is None:
        line.x, line.y = Axis("x", (0, 3.3), "whole"), Axis("y", (-1.6, 7.6))
    line.caption = (
        say("The errors of {count} rows are drawn.", count=_MOST_ERRORS)
        if len(x) > _MOST_ERRORS
        else ""
    )
    some = evenly_spaced(len(x), _MOST_ERRORS)
    bowl = Chart(
        say("The cost of every w"), Axis("w", span(slopes)), cost_axis(say("cost"), max(errors))
    )
    bowl.line(slopes, errors, "grey dashed", say("mean squared error"))
    bowl.line(slopes, np.divide(errors, 2), "blue thin", say("J, its half"))
    ends, readouts = np.array(span(x, pivot[0])), []
    for position, (w, b, error) in enumerate(zip(slopes, biases, errors, strict=True)):
        when, gradient = f"w={position}", cost.gradient(w, b)
        slope = float(denoised(gradient.w[0] - pivot[0] * gradient.b, x.std() * y.std()))
        with line.frame(when), bowl.frame(when):
            line.sticks(x[some], y[some], cost.predict(w, b)[some], "orange thin", say("errors"))
            line.line(ends, w * ends + b, "blue", say("hypothesis"))
            reach = np.ptp(slopes) / 10 * np.array([-1, 1])
            bowl.line(w + reach, error / 2 + slope * reach, "orange", say("slope here"))
            bowl.dots(w, error, "grey")
            bowl.dots(w, error / 2, "blue large")
        values = {
            say("mean squared error"): cost_text(example, error),
            say("cost J"): cost_text(example, error / 2),
            say("slope dJ/dw"): short(slope),
        }
        readouts.append(Readout(when, values))
    line.dots(x, y, "ink" + " small" * (len(x) > _MOST_ERRORS), say("rows"))
    return {
        "source": example.source,
        "is_own": own is not None,
        "slider": Control("w", "w", list(map(short, slopes)), 5),
        "readouts": readouts,
        "charts": [line, bowl],
        "classic": [short(2 * classic.cost().value(w)) for w in range(3)],
    }
