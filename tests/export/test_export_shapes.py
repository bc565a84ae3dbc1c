"""Curves and pairs in every export."""

from datetime import date

import numpy as np
import polars as pl
import pytest
import sqlglot
from export_support import assert_agrees
from markdown_it import MarkdownIt
from msgspec.structs import replace
from shaped_models import (
    largest,
    learned,
    new_rows,
    number_axis,
    shaped,
    straight,
    table,
    with_shapes,
)

from foldwise.export import LeftOutWarning, to_csv, to_latex, to_markdown, to_sql
from foldwise.export.sql_dialects import DIALECTS
from foldwise.model.schema import ShapeAxis


@pytest.mark.parametrize("task", ["linear", "binary", "multinomial"])
def test_every_kind_of_shape(engine, task):
    model = shaped(task)
    assert_agrees(engine, model, new_rows(model))


@pytest.mark.parametrize("task", ["linear", "binary", "multinomial"])
def test_learned_shapes(engine, task):
    model = learned(task)
    assert_agrees(engine, model, new_rows(model))


def test_the_largest_usual_model(engine):
    model, rows = largest()
    assert_agrees(engine, model, rows[:30])


def test_the_largest_usual_model_fits_in_bigquery():
    assert len(to_sql(largest()[0], "bigquery").encode()) < 1_000_000


@pytest.mark.parametrize("dialect", DIALECTS)
def test_each_value_is_written_once(dialect):
    model = shaped("linear")
    sql = to_sql(model, dialect)
    assert len(sqlglot.parse(sql, read=dialect)) == 1
    assert ("SET jit = off" in sql) == (dialect == "postgres")
    values = np.concatenate([np.ravel(shape.values) for shape in model.shapes])
    assert {sql.count(repr(value)) for value in values.tolist()} == {1}


def test_a_row_that_predict_refuses_has_no_result(engine):
    model = shaped("linear")
    rows = table(3).with_columns(a=np.array([0.5, np.inf, 0.5]), b=np.array([-1.0, 1.0, 1.0]))
    found = engine.predict(model, rows)["prediction"]
    assert found == [None, None, pytest.approx(model.predict(rows[2:].fill_null("flat"))[0])]


def test_shapes_on_top_of_many_steps(engine):
    """SQLite's parser allows only so much nesting."""
    rows = table(200).with_columns(pl.col("b") + 1, new=pl.col("b") > 1)
    codes = ["-999", "-99", "-9", "9999", "99999"]
    model = straight(rows, "binary", formula="y ~ sqrt(log(b)) + day + kind + new", na=codes)
    day = number_axis(1, 200, 18_000, 18_500)
    model = with_shapes(model, [(day,), (number_axis(0, 13, 0), day), (day, ShapeAxis(3))])
    rows = rows.with_columns(rows["b"].scatter(0, -99), rows["day"].scatter(1, date(1900, 1, 1)))
    assert_agrees(engine, model, rows[:30])


def test_kept_columns_pass_through(database):
    model, rows = (
        shaped("linear"),
        table(20).drop_nulls().with_row_index().cast({"index": pl.Int64}),
    )
    database.load(rows)
    found = pl.DataFrame(database.query(to_sql(model, database.name, keep=["index"]))).sort("index")
    assert found["prediction"].to_numpy() == pytest.approx(model.predict(rows))


def test_the_coefficient_table_says_what_it_leaves_out():
    model, note = shaped("linear"), "also has 3 curves and 5 pairs, which this table leaves out."
    assert MarkdownIt().enable("table").render(to_markdown(model)).endswith(f"{note}</p>\n")
    assert to_latex(model).endswith(f"{note}\\par\n\\endgroup\n")
    assert "also has 1 curve, which" in to_markdown(replace(model, shapes=model.shapes[:1]))
    plain = replace(model, shapes=())
    assert "leaves out" not in to_markdown(plain) + to_latex(plain)
    with pytest.warns(LeftOutWarning, match=note) as caught:
        assert to_csv(model) == to_csv(plain)
    assert len(caught) == 1


def test_a_table_may_have_the_name_of_a_step(database):
    model, rows = shaped("linear"), table(20).drop_nulls()
    database.load(rows, "Knot_step")
    found = database.query(to_sql(model, database.name, table="Knot_step"))["prediction"]
    assert found == pytest.approx(model.predict(rows))
