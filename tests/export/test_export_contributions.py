"""Contributions in SQL equal those of `predict`."""

from functools import cache

import numpy as np
import polars as pl
import pytest
from export_support import fit
from samples import houses

import foldwise
from foldwise.export import to_sql

pytestmark = pytest.mark.filterwarnings("ignore::foldwise.DataWarning")


@cache
def example(kind):
    table = houses({"classes": "multinomial", "rate": "binary"}.get(kind, "linear"), 500)
    if kind == "shapes":
        table = table.with_columns(pl.col("y") + (pl.col("age") - 30) ** 2 / 30)
        model = foldwise.fit(table, "y", no_report=True).model
        assert model.shapes
        return table, model
    options = {
        "classes": {"formula": "y ~ area * kind + ns(age, 3)"},
        "rate": {"target": "y", "task": "poisson", "exposure": "age"},
        "absorbed": {"formula": "y ~ age | kind", "alpha": 0},
    }
    return table, fit(table, **options[kind])


@pytest.mark.parametrize("kind", ["classes", "rate", "absorbed", "shapes"])
def test_contributions_agree(database, kind):
    table, model = example(kind)
    table = table[:30].with_columns(pl.col("kind").replace("loft", "barn"), id=pl.int_range(30))
    expected = model.predict_table(table, contributions=True, keep=["id"])
    database.load(table)
    try:
        found = database.query(to_sql(model, database.name, keep=["id"], contributions=True))
    finally:
        database.execute("DROP TABLE data")
    assert list(found) == expected.columns
    assert found["id"] == list(range(30))
    for column in expected.select(pl.col(pl.Float64)):
        np.testing.assert_allclose(found[column.name], column, rtol=1e-10, atol=1e-10)


def test_no_exposure_contributes_minus_infinity(database):
    table, model = example("rate")
    database.load(table[:2].with_columns(age=pl.Series([0.0, 2.0])))
    try:
        found = database.query(to_sql(model, database.name, contributions=True))
    finally:
        database.execute("DROP TABLE data")
    lowest = None if database.name == "mysql" else -np.inf
    assert found["contribution[exposure(age)]"] == [lowest, pytest.approx(np.log(2))]
    assert found["prediction"][0] == 0
