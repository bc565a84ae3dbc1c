"""How well a model of counts, amounts or shares orders and totals its held-out rows."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from foldwise.formatting import number, percent
from foldwise.messages import say, sentences
from foldwise.metrics.ordering import lorenz_gini
from foldwise.model.schema import ModelData
from foldwise.numerics.arrays import Array
from foldwise.report.drawing.axes import Axis, span
from foldwise.report.drawing.charts import Chart
from foldwise.views.target_words import TargetWords
from foldwise.workflow.findings import HeldOut

_GROUPS, _MOST_POINTS, _FEW_ROWS = 10, 400, 100


@dataclass(frozen=True)
class RankedRates:
    """Rows in order of their predicted rate. Ties are pooled, so their own order cannot matter.

    A row's size is its weight times its exposure, and its total is its weight times its target.
    """

    rates: Array  # each different prediction, for a size of 1, from the lowest
    sizes: Array
    totals: Array  # as seen
    squares: Array  # the summed squares of each row's total less its predicted total

    @classmethod
    def pooled(cls, rates: Array, sizes: Array, totals: Array) -> "RankedRates":
        # Rows that are alike may differ by rounding, once their offsets are taken out again.
        _, first, tie = np.unique(np.log(rates + 1e-300).round(9), True, True)
        summed = sizes, totals, np.square(totals - rates * sizes)
        return cls(rates[first], *(np.bincount(tie, values) for values in summed))

    @classmethod
    def of(cls, model: ModelData, held: HeldOut) -> "RankedRates":
        """Under a log link every offset scales the mean, so it counts as exposure."""
        offsets = held.offsets * model.family.has_log_link
        rates = model.family.mean(held.margins[:, 0] - offsets)
        return cls.pooled(rates, held.weights * np.exp(offsets), held.weights * held.actual)

    def tenths(self) -> tuple[Array, Array, Array]:
        """Each tenth's predicted rate, its actual rate, and that one's standard error.

        The tenths are equal in size. A row that straddles two is shared between them.
        """
        ends, size = np.r_[0, self.sizes.cumsum()], self.sizes.sum() / _GROUPS
        starts = size * np.arange(_GROUPS)[:, None]
        inside = np.diff(ends.clip(starts, starts + size))  # (tenths, rates)
        parts = inside / np.where(self.sizes > 0, self.sizes, 1)
        error = np.sqrt(np.square(parts) @ self.squares)
        return inside @ self.rates / size, parts @ self.totals / size, error / size

    def lorenz(self) -> tuple[Array, Array]:
        """The running share of the size, and of the total seen."""
        sizes, totals = (np.r_[0, values.cumsum()] for values in (self.sizes, self.totals))
        return sizes / sizes[-1], totals / totals[-1]

    def gini(self) -> float:
        return lorenz_gini(self.sizes, self.totals)


def rate_charts(model: ModelData, held: HeldOut, rows: int) -> Iterator[Chart]:
    ranked, drawn = RankedRates.of(model, held), len(held.actual)
    remark = (
        say("It is made from a sample of {drawn:,} of the {rows:,} rows.", drawn=drawn, rows=rows)
        if drawn < rows
        else ""
    )
    remark = sentences(
        remark, say("With so few rows, much of it is chance.") if rows < _FEW_ROWS else ""
    )
    size, rate = _size_and_rate(model, held)
    yield _tenths_chart(ranked, size, rate, remark, is_share=TargetWords(model).is_share)
    if ranked.totals.any():
        gini = held.scores["gini"].value if "gini" in held.scores else ranked.gini()
        yield _lorenz_chart(ranked, gini, size, model.target.column, remark)


def _size_and_rate(model: ModelData, held: HeldOut) -> tuple[str, str]:
    """What the tenths hold equal amounts of, and what they compare."""
    words, units = TargetWords(model), []
    if words.is_share or not model.offsets:
        plain = say("the weight") if np.ptp(held.weights) else say("the rows")
        return say("the trials") if model.target.trials else plain, words.outcome
    for offset in model.offsets:
        entry = model.inputs[offset.input]
        is_size = offset.is_exposure or entry.name == f"log({entry.column})"
        units.append(entry.column if is_size else f"exp({entry.name})")
    size = " × ".join(units)
    return say("the exposure ({size})", size=size), say(
        "{column} per unit of {size}", column=model.target.column, size=size
    )


def _tenths_chart(
    ranked: RankedRates, size: str, rate: str, remark: str, *, is_share: bool
) -> Chart:
    predicted, actual, error = (own[::-1] for own in ranked.tenths())  # as the lift table has them
    low, high = ((actual + side * error).clip(0, 1 if is_share else None) for side in (-2, 2))
    x = np.arange(1, _GROUPS + 1)
    chart = Chart(
        say("Predicted and actual, by tenth"),
        Axis(
            say("tenth, from the highest predictions"), ticks=[(at, str(at)) for at in x.tolist()]
        ),
        Axis(rate, span(0, predicted, high), "percent" if is_share else "number"),
        sentences(
            say(
                "Rows are sorted by their prediction and cut into ten groups, each with a "
                "tenth of {size}. The dots should follow the line. A stick is roughly how far "
                "chance moves its dot, if rows are independent.",
                size=size,
            ),
            remark,
        ),
    )
    chart.line(x, predicted, "orange", say("predicted"))
    chart.sticks(x, low, high, "blue thin")
    chart.dots(x, actual, "blue", say("actual"))
    return chart


def _lorenz_chart(ranked: RankedRates, gini: float, size: str, column: str, remark: str) -> Chart:
    x, y = ranked.lorenz()
    top = 1 - np.interp(1 - 1 / _GROUPS, x, y)
    chart = Chart(
        say("How well it sorts the rows (Lorenz curve)"),
        Axis(say("share of {size}, lowest predictions first", size=size), (0, 1), "percent"),
        Axis(say("share of all {column}", column=column), (0, 1), "percent"),
        sentences(
            say(
                "The rows with the highest predictions make up 10% of {size}, and {share} of all "
                "'{column}'. The further the curve sags, the better the model tells low from high. "
                "The Gini index is twice the area between the curve and the diagonal; 0 is luck.",
                size=size,
                share=percent(top),
                column=column,
            ),
            remark,
        ),
        square=True,
    )
    drawn = x if len(x) <= _MOST_POINTS else np.linspace(0, 1, _MOST_POINTS)
    chart.line(
        drawn,
        np.interp(drawn, x, y),
        "blue",
        say("the model: Gini {gini}", gini=number(round(gini, 3), 3)),
    )
    chart.line([0, 1], [0, 1], "grey dashed", say("no better than luck"))
    return chart
