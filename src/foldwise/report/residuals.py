"""A linear model's errors on held-out rows."""

from collections.abc import Iterator

import numpy as np
from scipy import special

from foldwise.model.schema import Target
from foldwise.numerics.arrays import Array
from foldwise.report.axes import Axis, span
from foldwise.report.charts import Chart
from foldwise.workflow.findings import HeldOut

_TREND_BINS, _ROWS_PER_BIN = 12, 15


def residual_charts(target: Target, held: HeldOut, rows: int) -> Iterator[Chart]:
    predicted, actual = held.margins[:, 0], held.actual
    errors, across = actual - predicted, f"predicted {target.name}"
    sampled = f" A sample of {len(actual):,} of the {rows:,} rows is drawn." * (len(actual) < rows)
    style = "blue faint" + " small" * (len(actual) > 500)

    limits = span(predicted, actual)
    chart = Chart(
        "Predicted against actual",
        Axis(across, limits),
        Axis(f"actual {target.name}", limits),
        "Each dot is a row. Perfect predictions would lie on the line." + sampled,
    )
    chart.line(limits, limits, "grey dashed")
    chart.dots(predicted, actual, style)
    yield chart

    chart = Chart(
        "Residuals",
        Axis(across),
        Axis("actual − predicted"),
        "An even cloud is good. A bend suggests a higher degree; a funnel suggests a logarithm of "
        "the target, or robust standard errors." + sampled,
    )
    chart.level(0)
    chart.dots(predicted, errors, style)
    if (bins := min(_TREND_BINS, len(errors) // _ROWS_PER_BIN)) > 2:
        groups = np.array_split(np.argsort(predicted), bins)
        x, y = (
            [np.average(values[group], weights=held.weights[group]) for group in groups]
            for values in (predicted, errors)
        )
        chart.line(x, y, "orange", "local average")
    yield chart

    if len(errors) > 2 and errors.std() > 0:
        chart = Chart(
            "Are the errors bell-shaped? (Q-Q plot)",
            Axis("expected under a bell curve"),
            Axis("residual, in standard deviations"),
            "Prediction intervals assume that the dots follow the line. Ends that peel away mean "
            "more extreme errors, or fewer, than a bell curve has." + sampled,
        )
        expected, seen = normal_quantiles(errors, held.weights)
        chart.line(span(expected), span(expected), "grey dashed")
        chart.dots(expected, seen, style)
        yield chart


def normal_quantiles(errors: Array, weights: Array) -> tuple[Array, Array]:
    """Where a normal distribution would put each error, and the sorted, standardised errors."""
    order = np.argsort(errors)
    shares = weights[order] / weights.sum()
    centred = errors[order] - shares @ errors[order]
    return special.ndtri(shares.cumsum() - shares / 2), centred / np.sqrt(shares @ centred**2)
