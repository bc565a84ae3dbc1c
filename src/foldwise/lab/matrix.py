"""Part 6: several inputs at once, as H = Xw + b."""

from foldwise.lab.controls import Part, Readout, milestones, short, step_slider
from foldwise.lab.examples import Example
from foldwise.messages import say
from foldwise.report.drawing.axes import Axis, span
from foldwise.report.drawing.charts import COLOURS, Chart
from foldwise.report.sections.error_charts import agreement_chart

_SHOWN_ROWS = 5


def matrix_part(example: Example) -> Part:
    cost, y = example.cost(scaled=True), example.y
    run = cost.descend(b=y.mean(), learning_rate=0.1 * cost.rate_limit(), tolerance=1e-5)
    weights, biases = example.unscaled(run.w, run.b)
    caption = say(
        "Every row starts with the same prediction. Training moves the dots towards the line."
    )
    fit, steps = agreement_chart(example.target, span(y), caption), milestones(run)
    paths = Chart(
        say("The weights"),
        Axis(say("step"), style="whole"),
        Axis(say("w, for one standard deviation")),
    )
    for name, colour, path in zip(example.features, COLOURS, run.w.T, strict=False):
        paths.line(steps, path[steps], colour, name)
    frames, readouts = [], []
    for position, step in enumerate(steps):
        when, predicted = f"step={position}", cost.predict(run.w[step], run.b[step])
        with fit.frame(when), paths.frame(when):
            fit.dots(predicted, y, "blue faint")
            paths.upright(step, "ink thin dashed")
        frames.append(
            {
                "when": when,
                "w": [[short(w)] for w in weights[step]],
                "b": [[short(biases[step])]],
                "h": [[short(value)] for value in predicted[:_SHOWN_ROWS]],
            }
        )
        readouts.append(Readout(when, {say("cost J"): short(run.costs[step], 4)}))
    return {
        "source": example.source,
        "example": example,
        "x": [[short(value, 4) for value in row] for row in example.x[:_SHOWN_ROWS]],
        "y": [[short(value, 4)] for value in y[:_SHOWN_ROWS]],
        "frames": frames,
        "slider": step_slider(steps, len(steps)),
        "readouts": readouts,
        "charts": [fit, paths],
    }
