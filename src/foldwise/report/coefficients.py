"""The saved model's coefficients, in the user's units and on a comparable scale."""

import math
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import polars as pl

from foldwise.columns.inputs import NumberInput
from foldwise.formatting import between, number, odds_ratio, p_value
from foldwise.model.coefficients import baseline_levels, by_margin, coefficient_table
from foldwise.model.phrases import describe_errors
from foldwise.model.schema import ModelData, Term
from foldwise.notes import listed
from foldwise.numerics.arrays import Array
from foldwise.numerics.distributions import critical_value
from foldwise.report.blocks import Block, Cell, Section, Table, Text, bars, shown_of

_OPEN, _LARGEST, _MOST = 40, 25, 1000


def coefficients_section(model: ModelData) -> Section:
    table = coefficient_table(model).with_columns(reach=pl.Series(comparable_reach(model)))
    is_intercept = [not term.factors for term in model.terms] * model.margins
    table = table.with_columns(
        # An intercept is no effect, so it has neither a bar nor an odds ratio.
        pl.when(~pl.Series(is_intercept)).then(name).alias(name)
        for name in table.columns
        if name.startswith(("standardised", "odds_ratio"))
    )
    blocks: list[Block] = [Text(" ".join(_reading(model)))]
    if len(table) <= _OPEN:
        blocks.append(_table(model, "Every term", table, _method(model)))
    else:
        size = pl.col("standardised").abs().fill_null(0)
        largest = table.sort(size, descending=True, maintain_order=True).head(_LARGEST)
        zeros = (table["coefficient"] == 0).sum()
        caption = _method(model) + shown_of(_LARGEST, len(table), "largest")
        caption += f" {zeros:,} are exactly 0." * bool(zeros)
        blocks.append(_table(model, "The largest terms", largest, caption))
        rank = pl.when(pl.Series(is_intercept)).then(np.inf).otherwise(size)
        kept = table.filter(rank.rank("ordinal", descending=True) <= _MOST)
        more = shown_of(len(kept), len(table), "largest; the command foldwise show lists them all")
        blocks.append(_table(model, f"{len(kept):,} terms, in order", kept, more, "folded"))
    return Section("coefficients", "The coefficients", blocks)


def comparable_reach(model: ModelData) -> Array:
    """The half-width of each standardised coefficient's interval; NaN where there is none."""
    inference, weight = model.inference, by_margin(model, "weight")
    divisor = np.tile([_divisor(model, term) for term in model.terms], model.margins)
    error = by_margin(model, "std_error") * divisor
    # Multiplying out centred powers and products adds to the coefficients of the lower terms.
    # The standardised value is then a multiple of the weight alone, which has its own error.
    mixed = ~np.isclose(by_margin(model, "coefficient") * divisor, weight, 1e-7, 0) & ~np.isnan(
        error
    )
    own = np.array([np.linalg.norm(row) for row in inference.covariance_root] or np.nan)
    if inference.method == "posterior":  # a level's weight is known only up to a shared shift
        levels = [any(f.kind == "level" for f in term.factors) for term in model.terms]
        own = np.where(levels * model.margins, np.nan, own)
    ratio = abs(by_margin(model, "standardised") / np.where(weight == 0, np.nan, weight))
    critical = critical_value(0.95, inference.degrees_of_freedom)
    return np.asarray(critical * np.where(mixed, own, error) * ratio)


def _divisor(model: ModelData, term: Term) -> float:
    return math.prod(
        entry.scale**factor.index
        for factor in term.factors
        if factor.kind == "power" and isinstance(entry := model.inputs[factor.input], NumberInput)
    )


def _reading(model: ModelData) -> Iterator[str]:
    target = model.target
    if not target.classes:
        yield (
            f"A coefficient is the change in the predicted '{target.name}' when its term rises by "
            "one and the others stay fixed."
        )
    else:
        odds = f"'{target.positive}'" if target.positive is not None else "a class"
        yield (
            f"When a term rises by one and the others stay fixed, the odds of {odds} against "
            f"'{target.modelled[0]}' are multiplied by its odds ratio: 2 doubles them, and 1 "
            "changes nothing. The coefficient is the logarithm of that ratio."
        )
    yield (
        "Columns have different units, so compare terms by the bars: they show the change for one "
        "standard deviation of a number, or for being in a level."
    )
    if model.chosen.degree > 1 or any(len(term.factors) > 1 for term in model.terms):
        yield "Powers and products move together, so their effect is easier to read above."
    if baselines := [f"{name}[{level}]" for name, level in baseline_levels(model).items()]:
        yield f"Levels are measured against their baseline: {listed(baselines, 12)}."
    elif any(factor.kind == "level" for term in model.terms for factor in term.factors):
        yield "Every level has its own term, so read the differences between a column's levels."


def _method(model: ModelData) -> str:
    line = "A black line that crosses zero leaves the direction in doubt. "
    return line * (model.inference.method != "none") + describe_errors(model)


def _table(
    model: ModelData, title: str, table: pl.DataFrame, caption: str, style: str = ""
) -> Table:
    def intervals(prefix: str, show: Callable[[float], str]) -> list[Cell]:
        ends = table.select(f"{prefix}lower", f"{prefix}upper")
        return [between(low, high, show) for low, high in ends.rows()]

    method, comparable = model.inference.method, table["standardised"].to_numpy()
    interval = "Approximate 95% posterior interval" if method == "posterior" else "95% interval"
    names: list[Cell] = [
        row["term"] + (f" ({row['class']})" if "class" in row else "") for row in table.to_dicts()
    ]
    columns: list[tuple[str, list[Cell]]] = [
        ("Term (class)" if model.margins > 1 else "Term", names),
        ("Comparable scale", bars(comparable, table["reach"].to_numpy())),
        ("Coefficient", ["left out" if v is None else number(v) for v in table["coefficient"]]),
    ]
    if method != "none":
        columns.append((interval, intervals("", partial(number, digits=3))))
    if model.target.classes:
        columns.append(("Odds ratio", list(map(odds_ratio, table["odds_ratio"]))))
        if method != "none":
            columns.append(("Its interval", intervals("odds_ratio_", odds_ratio)))
    if method not in ("none", "posterior"):
        columns.append(("p", list(map(p_value, table["p_value"]))))
    columns.append(("Bar", ["" if np.isnan(value) else number(value, 3) for value in comparable]))
    header, cells = zip(*columns, strict=True)
    return Table(title, header, list(zip(*cells, strict=True)), caption, style)
