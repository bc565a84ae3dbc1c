"""Reasons in SQL equal those of `predict`."""

import numpy as np
import polars as pl
import pytest
from export_support import assert_same_table, fit
from msgspec.structs import replace
from test_export_contributions import example

import foldwise
from foldwise.export import to_sql

pytestmark = pytest.mark.filterwarnings("ignore::foldwise.DataWarning")


@pytest.mark.parametrize(
    ("kind", "toward"),
    [
        ("classes", None),
        ("classes", 1),
        ("rate", "lower"),
        ("absorbed", "higher"),
        ("shapes", None),
    ],
)
def test_reasons_agree(database, kind, toward):
    table, model = example(kind)
    table = table[:30].with_columns(pl.col("kind").replace("loft", "barn"))
    toward = model.target.classes[toward] if toward == 1 else toward
    assert_same_table(database, model, table, reasons=5, toward=toward, contributions=True)


def test_a_tie_goes_to_the_first_effect_and_a_refused_row_has_no_reasons(database):
    a, b = np.tile([-1.0, 1.0], 10), np.repeat([-1.0, 1.0], 10)
    model = fit(pl.DataFrame({"a": a, "b": b, "y": a - b}), formula="y ~ a + b")
    terms = [replace(t, weight=(w,)) for t, w in zip(model.terms, [0.0, 1.0, -1.0], strict=True)]
    model = replace(model, terms=tuple(terms), reference=None)
    rows = pl.DataFrame({"a": [2.0, 0.0, 0.0, np.inf], "b": [2.0, 1.0, 0.0, 1.0]})
    found = database.predict(model, rows, reasons=2)
    assert found["reason[1]"] == ["a", "b", None, None]
    assert found["reason[2]"] == ["b", None, None, None]
    assert found["reason_size[2]"] == [pytest.approx(-2), None, None, None]


def test_the_query_grows_in_step_with_the_effects(database):
    if database.name != "sqlite":
        pytest.skip("SQLite has the tightest limits.")
    rng = np.random.default_rng(0)
    table = pl.DataFrame(rng.normal(size=(200, 131)), [*(f"x{i}" for i in range(130)), "y"])
    few, many = (fit(table[:, -count:], target="y") for count in (14, 131))
    assert len(to_sql(many, reasons=2)) < 11 * len(to_sql(few, reasons=2))
    assert_same_table(database, many, table[:5], reasons=2)
    with pytest.raises(foldwise.InputError, match="at most 20 reasons"):
        to_sql(many, reasons=21)
