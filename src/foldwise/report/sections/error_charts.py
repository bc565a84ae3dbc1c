"""A linear model's errors on held-out rows."""

from collections.abc import Iterator

import numpy as np
from scipy import special

from foldwise.formatting import percent
from foldwise.messages import say, sentences
from foldwise.model.schema import ModelData
from foldwise.numerics.arrays import Array, scramble
from foldwise.report.drawing.axes import Axis, span
from foldwise.report.drawing.charts import Chart
from foldwise.workflow.findings import HeldOut

_TREND_BINS, _ROWS_PER_BIN, _MOST_DOTS = 12, 15, 2000


def error_charts(model: ModelData, held: HeldOut, rows: int) -> Iterator[Chart]:
    target = model.target
    drawn = np.argsort(scramble(held.rows, 3))[:_MOST_DOTS]
    predicted, actual, weights = (
        model.family.mean(held.margins[drawn, 0]),
        held.actual[drawn],
        held.weights[drawn],
    )
    if target.never_negative:
        predicted = predicted.clip(0)
    errors = actual - predicted
    sampled = (
        say("A sample of {count:,} of the {rows:,} rows is drawn.", count=len(actual), rows=rows)
        if len(actual) < rows
        else ""
    )
    style = "blue faint" + " small" * (len(actual) > 500)

    caption = say("Each dot is a row. Perfect predictions would lie on the line.")
    if level := target.quantile:
        caption = say(
            "Each dot is a row. All along the line, {share} of the dots should lie below it.",
            share=percent(level),
        )
    chart = agreement_chart(target.name, span(predicted, actual), sentences(caption, sampled))
    chart.dots(predicted, actual, style)
    yield chart
    if level:
        yield _shares_below(level, held, target.name)
        return

    chart = Chart(
        say("Residuals"),
        Axis(say("predicted {name}", name=target.name)),
        Axis(say("actual − predicted")),
        sentences(
            say(
                "An even cloud is good. A bend suggests a higher degree; a funnel suggests a "
                "logarithm of the target, or robust standard errors."
            ),
            sampled,
        ),
    )
    chart.level(0)
    chart.dots(predicted, errors, style)
    if (bins := min(_TREND_BINS, len(errors) // _ROWS_PER_BIN)) > 2:
        groups = np.array_split(np.argsort(predicted), bins)
        x, y = (
            [np.average(values[group], weights=weights[group]) for group in groups]
            for values in (predicted, errors)
        )
        chart.line(x, y, "orange", say("local average"))
    yield chart

    if len(errors) > 2 and errors.std() > 0:
        meaning = (
            say("Prediction intervals assume that the dots follow the line.")
            if model.inference.error_quantiles is None
            else say("Prediction intervals follow the errors that were seen, whatever their shape.")
        )
        chart = Chart(
            say("Are the errors bell-shaped? (Q-Q plot)"),
            Axis(say("expected under a bell curve")),
            Axis(say("residual, in standard deviations")),
            sentences(
                say(
                    "Ends that peel away from the line mean more extreme errors, or fewer, "
                    "than a bell curve has."
                ),
                meaning,
                sampled,
            ),
        )
        expected, seen = normal_quantiles(errors, weights)
        chart.line(span(expected), span(expected), "grey dashed")
        chart.dots(expected, seen, style)
        yield chart


def _shares_below(level: float, held: HeldOut, name: str) -> Chart:
    predicted, w = held.margins[:, 0], held.weights
    bins = np.clip(len(w) * min(level, 1 - level) // 10, 1, _TREND_BINS)
    groups = np.array_split(np.argsort(predicted), int(bins))
    x, shares = (
        [np.average(values[group], weights=w[group]) for group in groups]
        for values in (predicted, held.actual < predicted)
    )
    chart = Chart(
        say("Rows below their prediction"),
        Axis(say("predicted {name}", name=name), span(predicted)),
        Axis(say("share below"), (0, 1), "percent"),
        say("Each dot is a group of rows with like predictions. They should lie near the line."),
    )
    chart.level(level)
    chart.dots(np.array(x), np.array(shares), "blue")
    return chart


def agreement_chart(name: str, limits: tuple[float, float], caption: str) -> Chart:
    """Equal axes for predicted and actual values, and the line where the two agree."""
    x, y = (
        Axis(say("predicted {name}", name=name), limits),
        Axis(say("actual {name}", name=name), limits),
    )
    chart = Chart(say("Predicted against actual"), x, y, caption)
    chart.line(limits, limits, "grey dashed")
    return chart


def normal_quantiles(errors: Array, weights: Array) -> tuple[Array, Array]:
    """Where a normal distribution would put each error, and the sorted, standardised errors."""
    order = np.argsort(errors)
    shares = weights[order] / weights.sum()
    centred = errors[order] - shares @ errors[order]
    return special.ndtri(shares.cumsum() - shares / 2), centred / np.sqrt(shares @ centred**2)
