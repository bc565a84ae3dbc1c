"""The saved model's coefficients, in the user's units and on a comparable scale."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from foldwise.columns.inputs import NumberInput
from foldwise.formatting import number
from foldwise.messages import joined, say
from foldwise.model.coefficients import baseline_terms, by_margin, coefficient_table
from foldwise.model.evaluator import covariance_root
from foldwise.model.schema import ModelData, Term
from foldwise.notes import listed
from foldwise.numerics.arrays import Array
from foldwise.numerics.distributions import critical_value
from foldwise.report.drawing.elements import Element, Prose, TableCard, bars
from foldwise.views.captions import (
    describe_bent_slopes,
    describe_cut,
    describe_errors,
    describe_spread,
    describe_term_tests,
)
from foldwise.views.coefficient_columns import term_test_rows, written_columns
from foldwise.views.target_words import TargetWords

_OPEN, _LARGEST, _MOST = 40, 25, 1000


def elements(model: ModelData) -> Iterator[Element]:
    yield from _coefficients(model)
    header, *rows = term_test_rows(model)
    if rows:
        caption = say(
            "A small p says that a column matters, with all its levels or powers together."
        )
        caption = joined(
            [
                caption,
                describe_term_tests(model),
                describe_cut(min(len(rows), _MOST), len(rows), "first"),
            ]
        )
        style = "folded" * (len(rows) > _OPEN)
        yield TableCard(
            say("Tests of whole terms"), [say("Term"), *header[1:]], rows[:_MOST], caption, style
        )


def _coefficients(model: ModelData) -> Iterator[Element]:
    table = coefficient_table(model).with_columns(reach=pl.Series(comparable_reach(model)))
    is_intercept = [not term.factors for term in model.terms] * model.margins
    table = table.with_columns(
        # An intercept is no effect, so it has neither a bar nor a ratio.
        pl.when(~pl.Series(is_intercept)).then(name).alias(name)
        for name in table.columns
        if name == "standardised" or "_ratio" in name
    )
    yield Prose(joined(_reading(model)))
    caption = say("A black line that crosses zero leaves the direction in doubt.")
    bounds = (own.message for own in model.cautions if own.code == "bound")
    caption = joined(
        [caption if model.inference.method != "none" else "", describe_errors(model), *bounds]
    )
    if len(table) <= _OPEN:
        yield _card(model, say("Every term"), table, caption)
        return
    size = pl.col("standardised").abs().fill_null(0)
    largest = table.sort(size, descending=True, maintain_order=True).head(_LARGEST)
    zeros = (table["coefficient"] == 0).sum()
    caption = joined([caption, describe_cut(_LARGEST, len(table), "largest")])
    caption = joined([caption, say("{zeros:,} are exactly 0.", zeros=zeros) if zeros else ""])
    yield _card(model, say("The largest terms"), largest, caption)
    rank = pl.when(pl.Series(is_intercept)).then(np.inf).otherwise(size)
    kept = table.filter(rank.rank("ordinal", descending=True) <= _MOST)
    more = describe_cut(len(kept), len(table), "show")
    yield replace(
        _card(model, say("{count:,} terms, in order", count=len(kept)), kept, more), style="folded"
    )


def comparable_reach(model: ModelData) -> Array:
    """The half-width of each standardised coefficient's interval; NaN where there is none."""
    inference, weight = model.inference, by_margin(model, "weight")
    divisor = np.tile([_divisor(model, term) for term in model.terms], model.margins)
    error = by_margin(model, "std_error") * divisor
    # Multiplying out centred powers and products adds to the coefficients of the lower terms.
    # The standardised value is then a multiple of the weight alone, which has its own error.
    alone = np.isclose(by_margin(model, "coefficient") * divisor, weight, 1e-7, 0)
    own = np.array(np.nan)
    if inference.covariance_root:
        own = np.linalg.norm(covariance_root(model)[:, : len(model.terms)], axis=2).ravel()
    if inference.method == "posterior":  # a level's weight is known only up to a shared shift
        levels = [any(f.kind == "level" for f in term.factors) for term in model.terms]
        own = np.where(levels * model.margins, np.nan, own)
    standardised = by_margin(model, "standardised")
    ratio = abs(standardised / np.where(weight == 0, np.nan, weight))
    contrasts = standardised == by_margin(model, "coefficient")
    alone, ratio = alone | contrasts, np.where(contrasts, 1, ratio)
    critical = critical_value(0.95, inference.degrees_of_freedom)
    return np.asarray(critical * np.where(alone | np.isnan(error), error, own) * ratio)


def _divisor(model: ModelData, term: Term) -> float:
    return math.prod(
        entry.scale**factor.index
        for factor in term.factors
        if factor.kind == "power" and isinstance(entry := model.inputs[factor.input], NumberInput)
    )


def _reading(model: ModelData) -> Iterator[str]:
    yield TargetWords(model).coefficient
    yield (
        say(
            "Columns have different units, so compare terms by the bars: they show the change for "
            "one standard deviation of a number, or for being in a level."
        )
    )
    if model.family.power and model.family.estimates_dispersion:
        yield describe_spread(model)
    if model.shapes:
        yield joined(
            [describe_bent_slopes(model), say("Read the whole effects under “What matters”.")]
        )
    if model.chosen.degree > 1 or any(len(term.factors) > 1 for term in model.terms):
        yield say("Powers and products move together, so their effect is easier to read above.")
    if baselines := baseline_terms(model):
        yield say(
            "Levels are measured against their baseline: {baselines}.",
            baselines=listed(baselines, 12),
        )
    elif any(factor.kind == "level" for term in model.terms for factor in term.factors):
        yield say("Read the differences between a column's levels: none of them is its baseline.")


def _card(model: ModelData, title: str, table: pl.DataFrame, caption: str) -> TableCard:
    """The shared columns, after each term's name, its bar and the bar's own value."""
    names, *figures = written_columns(model, table, report=True).items()
    comparable = table["standardised"].to_numpy()
    drawn = "", bars(comparable, table["reach"].to_numpy())
    values = (
        say("Comparable scale"),
        ["" if np.isnan(value) else number(value, 3) for value in comparable],
    )
    header, cells = zip(names, drawn, values, *figures, strict=True)
    return TableCard(title, header, list(zip(*cells, strict=True)), caption)
