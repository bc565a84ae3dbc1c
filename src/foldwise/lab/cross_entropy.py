"""Part 4: the logistic loss, and why it is not squared error."""

import numpy as np

from foldwise.lab.controls import Control, Part, Readout, evenly_spaced, short
from foldwise.lab.examples import Example, two_valleys
from foldwise.learn import Cost, Descent, sigmoid
from foldwise.messages import say, sentences
from foldwise.report.drawing.axes import Axis
from foldwise.report.drawing.charts import Chart
from foldwise.report.drawing.elements import TableCard

STARTS = np.arange(-2, 13) / 4
_SHOWN_ROWS = 5


def loss_part(example: Example) -> Part:
    margins = np.arange(-20, 21) / 4
    chances = sigmoid(margins)
    # One row with x = 1, so that its margin is w.
    losses = [[Cost([1], [y], "cross_entropy").value(z) for z in margins] for y in (0, 1)]
    squash = Chart(say("The sigmoid"), Axis("z = wx + b"), Axis("ŷ = σ(z)"))
    squash.line(margins, chances, "grey")
    price = Chart(say("The loss of one row"), Axis("ŷ"), Axis(say("loss")))
    price.line(chances, losses[1], "blue", "y = 1: −log ŷ")
    price.line(chances, losses[0], "orange", "y = 0: −log(1 − ŷ)")
    readouts = []
    for position, (z, chance, if_0, if_1) in enumerate(zip(margins, chances, *losses, strict=True)):
        when = f"z={position}"
        with squash.frame(when), price.frame(when):
            squash.dots(z, chance, "ink large")
            price.dots(chance, if_1, "blue large")
            price.dots(chance, if_0, "orange large")
        values = {"ŷ": chance, say("loss if y = 1"): if_1, say("loss if y = 0"): if_0}
        readouts.append(Readout(when, {name: short(value) for name, value in values.items()}))
    return {
        "slider": Control("z", "z", list(map(short, margins)), 26),
        "readouts": readouts,
        "charts": [squash, price],
        "rows": _losses_and_cost(example),
    }


def _losses_and_cost(example: Example) -> TableCard:
    cost, (w, b) = example.cost(scaled=True), example.best()
    chances, losses = cost.predict(w, b), [row.value(w, b) for row in example.row_costs()]
    spaced = evenly_spaced(len(losses), _SHOWN_ROWS)
    rows = [
        [str(rank + 1), f"{cost.y[row]:g}", short(chances[row]), short(losses[row])]
        for rank, row in zip(spaced, np.argsort(losses)[spaced], strict=True)
    ]
    rows.append(
        [say("Cost J: the mean of all {count}", count=len(losses)), "", "", short(cost.value(w, b))]
    )
    caption = say(
        "{source}. y is 1 for '{label}', and ŷ is from the trained model.",
        source=example.source,
        label=example.classes[1],
    )
    caption = sentences(caption, example.separation())
    header = [say("Row, from best predicted to worst"), "y", "ŷ", say("Loss")]
    return TableCard(say("A loss for each row, one cost for all"), header, rows, caption)


def valley_costs() -> list[Cost]:
    example = two_valleys()
    return [
        Cost(example.x, example.y, "sigmoid_squared_error", bias=False),
        Cost(example.x, example.y, "cross_entropy", bias=False),
    ]


def valley_runs(cost: Cost) -> list[Descent]:
    """Steps short enough that none leaps from one valley to another."""
    rate = 0.4 * cost.rate_limit()
    return [cost.descend(w, learning_rate=rate, steps=5000, tolerance=1e-6) for w in STARTS]


def valleys_part() -> Part:
    example, grid = two_valleys(), np.linspace(-0.8, 3.3, 206)
    charts, minima = [], []
    readouts = [Readout(f"start={position}", {}) for position in range(len(STARTS))]
    titles = say("Squared error through a sigmoid"), say("Cross-entropy")
    labels = say("squared error ends at w"), say("cross-entropy ends at w")
    for title, label, cost in zip(titles, labels, valley_costs(), strict=True):
        chart, runs = Chart(title, Axis("w"), Axis(say("cost J"))), valley_runs(cost)
        chart.line(grid, [cost.value(w) for w in grid], "grey")
        for run, readout in zip(runs, readouts, strict=True):
            start, end = run.w[[0, -1], 0]
            way = np.sort(np.r_[start, end, grid[(grid - start) * (grid - end) < 0]])
            with chart.frame(readout.when):
                chart.line(way, [cost.value(w) for w in way], "orange")
                chart.dots(start, run.costs[0], "orange", say("start"))
                chart.dots(end, run.costs[-1], "blue large", say("where descent ends"))
            readout.values[label] = short(end, 2)
        minima.append(list(dict.fromkeys(short(run.w[-1, 0], 2) for run in runs)))
        charts.append(chart)
    return {
        "source": example.source,
        "slider": Control("start", say("Start at w"), list(map(short, STARTS)), len(STARTS) - 1),
        "readouts": readouts,
        "charts": charts,
        "minima": minima,
        "rows": [", ".join(map(short, np.sort(example.x[example.y == y, 0]))) for y in (0, 1)],
    }
