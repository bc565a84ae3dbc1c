from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
import sqlglot
from export_support import assert_agrees, fit

from foldwise.export import to_sql
from foldwise.export.sql_dialects import DIALECTS

FORMULA = """y ~ I(a / b^2 - 1) + log(b + 1) + pmin(a, b, 2) + pmax(a, -1):site + exp(-abs(a))
    + I(b^a) + I(site == "west" | a > 1 & !flag) + I(site != "east"):b + I(wave == 2):a + C(wave)
    + cut(a, c(-Inf, -1, 0.5, Inf)) + C(month(day)) + year(day) + weekday(day) + hour(day)
    + ns(a * b, knots=c(-1, 1)) + offset(wave / 4)"""


def table(rows, seed):
    rng = np.random.default_rng(seed)
    hours = rng.integers(0, 800_000, rows).tolist()
    columns = {
        "a": rng.normal(size=rows).round(1),
        "b": rng.uniform(0.5, 3, rows),
        "site": rng.choice(["east", "north", "west"], rows),
        "flag": rng.random(rows) < 0.5,
        "day": [datetime(1950, 1, 1) + timedelta(hours=count) for count in hours],
    }
    frame = pl.DataFrame(columns)
    gaps = (pl.when(pl.Series(rng.random(rows) > 0.1)).then(name) for name in columns)
    return frame.with_columns(*gaps, wave=rng.integers(1, 4, rows), y=rng.normal(size=rows))


@pytest.fixture(scope="module")
def model():
    return fit(table(400, 0), formula=FORMULA)


def test_every_operation_agrees_with_predict(engine, model):
    new = table(60, 1).with_columns(pl.col("wave").replace(3, 7), pl.col("site").str.to_uppercase())
    assert_agrees(engine, model, new)


def test_a_row_that_predict_refuses_has_no_result(engine):
    formula = "y ~ I(1 / a) + sqrt(b - 0.1) + I((a + 9)^0.5) + cut(b, c(0, 1, 5)) + exp(a)"
    model = fit(table(100, 0).filter(pl.col("a") != 0), formula=formula)
    new = pl.DataFrame({"a": [1.0, 0, 1, -10, 1, 800], "b": [1.0, 1, 0.05, 1, 6, 1]})
    first, *others = engine.predict(model, new)["prediction"]
    assert first == pytest.approx(model.predict(new[:1])[0])
    assert others == [None] * 5


@pytest.mark.parametrize("dialect", DIALECTS)
def test_the_deepest_expression_makes_a_short_query(dialect):
    term = "pmin(" * 19 + "a / b" + ", 2)" * 19
    sql = to_sql(fit(table(50, 0), formula=f"y ~ {term}"), dialect)
    assert len(sql) < 60_000
    assert sqlglot.parse_one(sql, read=dialect).named_selects == ["prediction"]
