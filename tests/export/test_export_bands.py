"""A banded model in SQL and ONNX."""

import re
from functools import cache

import numpy as np
import polars as pl
import pytest
from export_support import assert_agrees, assert_same_table

import foldwise
from foldwise.export import to_sql

pytestmark = pytest.mark.filterwarnings("ignore::foldwise.DataWarning")
KINDS = ["card", "tariff"]
BANDS = {"shapes": "bands", "max_bands": 4, "folds": 2, "test_size": 0, "no_report": True}


@cache
def example(kind):
    """The model, and rows at each break, just below it, missing and unseen."""
    rng, rows = np.random.default_rng(0), 3000
    x, age = rng.integers(-5, 5, rows) / 10, rng.uniform(18, 80, rows)
    months = rng.choice([-999, np.nan, *range(1, 30)], rows, p=[0.15, 0.15, *[0.7 / 29] * 29])
    home = rng.choice(np.array(["Own", "it's */ rent", "전세", "7", None]), rows)
    z = 1.5 * (x >= 0) + (age - 50) / 30 + (months < 0) - np.isnan(months) + (home == "Own")
    z += 2 * (x >= 0) * (home == "7") + (home == None) - 2  # noqa: E711
    table = pl.DataFrame(
        {"x": x, "age (years)": age, "months": months, "home": home.tolist()}
    ).fill_nan(None)
    options = dict(BANDS)
    if kind == "card":
        table = table.with_columns(y=z > rng.logistic(size=rows))
    else:
        years = rng.uniform(0.5, 2, rows)
        table = table.with_columns(years=years, y=rng.poisson(years * np.exp(z)))
        options |= {"task": "poisson", "exposure": "years"}
    model = foldwise.fit(table, "y", **options).model
    new = [table[:60]]
    for axis in {axis for shape in model.shapes for axis in shape.axes}:
        cells = [*axis.knots, -1e9, 1e9] if axis.knots else [" OWN ", "7.0", "boat", "(unseen)"]
        cells.append(None)
        column = pl.Series(model.inputs[axis.input].column, cells)
        new.append(table[: len(cells)].with_columns(column))
    return model, pl.concat(new).drop("y")


@pytest.mark.parametrize("kind", KINDS)
def test_predictions_agree_at_every_break(engine, kind):
    assert_agrees(engine, *example(kind))


def test_the_examples_have_every_kind_of_band():
    shapes = [shape for kind in KINDS for shape in example(kind)[0].shapes]
    axes = [axis for shape in shapes for axis in shape.axes]
    assert any(len(shape.axes) == 2 for shape in shapes)
    assert {value for axis in axes for value in axis.apart} >= {None, -999}
    assert any(0 in axis.knots for axis in axes)


@pytest.mark.parametrize("kind", KINDS)
def test_reasons_and_contributions_agree(database, kind):
    assert_same_table(database, *example(kind), reasons=3, contributions=True)


def test_points_agree(database):
    model, rows = example("card")
    assert_same_table(database, model, rows, points="600:50:20")
    assert_same_table(database, model, rows, points="0:1:-40", reasons=1, contributions=True)
    refused = rows[:1].with_columns(x=np.inf)
    assert database.predict(model, refused, points="600:50:20")["points"] == [None]


@cache
def other_columns():
    rng, rows = np.random.default_rng(1), 1500
    days, flag, case = rng.integers(18_000, 19_000, rows), rng.random(rows) < 0.5, ["AA", "Aa", "b"]
    table = pl.DataFrame({"day": days, "flag": flag, "Flag?": rng.choice(case, rows)})
    z = pl.col("flag") * 2 + (pl.col("day") > 18_500) * 2 + (pl.col("Flag?") == "AA") * 2
    y = (z + rng.normal(size=rows)).cast(pl.Int64).clip(1, 4)
    table = table.with_columns(pl.col("day").cast(pl.Date), y=y)
    return foldwise.fit(table, "y", task="ordinal", **BANDS).model, table[:200]


def test_dates_booleans_and_levels_that_differ_in_case(engine):
    model, rows = other_columns()
    assert len(model.shapes) >= 3
    assert_agrees(engine, model, rows)
    if engine.name == "sqlite":
        assert re.search(r'"day" < 18\d+ /\* 2020-\d\d-\d\d \*/', to_sql(model))
        assert_same_table(engine, model, rows, reasons=2, toward="1", contributions=True)


@pytest.mark.parametrize("dialect", ["sqlite", "mysql", "bigquery", "snowflake", "spark"])
def test_each_effect_is_a_case_with_its_breaks_and_levels(dialect):
    sql = re.sub(r"\s+", " ", to_sql(example("card")[0], dialect).replace("`", '"'))
    assert re.search(r'WHEN "x" < 0 THEN [^"]*("x"[^"]*)* END AS "x_effect"', sql)
    assert re.search(r"""WHEN "home" IN \([^)]*'Own'""", sql)
    assert '+ "home_effect"' in sql
