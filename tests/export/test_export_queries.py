"""The query's table, its kept columns, the dialects that are not run, and what is refused."""

from datetime import date
from functools import cache

import msgspec
import numpy as np
import polars as pl
import pytest
import sqlglot
from export_support import fit
from sqlglot import exp

from foldwise import InputError
from foldwise.export import to_onnx, to_sql
from foldwise.export.sql_dialects import DIALECTS

ODD_NAME, ODD_LABEL = "r`a\"t'e\\; --", 'o\'neil \\ "é" $1\\'
ROWS = pl.DataFrame(
    {
        ODD_NAME: np.sqrt(np.arange(36)),
        "shop": [ODD_LABEL, "7", "b", "c"] * 9,
        "day": [date(2024, 1, 1 + i % 7) for i in range(36)],
        "y": ["a", "it's", "c"] * 12,
    }
)


@cache
def model():
    return fit(ROWS, target="y", degree=2)


def with_classes(*classes):
    target = msgspec.structs.replace(model().target, classes=classes)
    return msgspec.structs.replace(model(), target=target)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_one_select_in_which_names_and_labels_stay_text(dialect, caplog):
    sql = to_sql(model(), dialect, table="my shop.sales")
    assert not caplog.records
    [select] = sqlglot.parse(sql, read=dialect)
    assert isinstance(select, exp.Select)
    steps = {step.alias for step in select.find_all(exp.CTE)}
    assert [(t.db, t.name) for t in select.find_all(exp.Table) if t.name not in steps] == [
        ("my shop", "sales")
    ]
    read = {column.name for column in select.find_all(exp.Column) if column.table}
    assert read == {ODD_NAME, "shop", "day"}
    assert {ODD_LABEL, "it's"} <= {literal.this for literal in select.find_all(exp.Literal)}
    pattern = "probability_{}" if dialect == "bigquery" else "probability[{}]"
    assert select.named_selects == ["prediction", *map(pattern.format, ["a", "c", "it's"])]


@pytest.mark.parametrize("dialect", DIALECTS)
def test_no_literal_is_a_decimal(dialect):
    select = sqlglot.parse_one(to_sql(model(), dialect), read=dialect)
    fractions = [n for n in select.find_all(exp.Literal) if not n.is_string and "." in n.this]
    assert fractions
    for literal in fractions:
        parent = literal.parent.parent if isinstance(literal.parent, exp.Neg) else literal.parent
        is_cast = isinstance(parent, exp.Cast) and parent.to.is_type("double")
        assert is_cast or ("e" in literal.this and dialect not in ("postgres", "snowflake"))


def test_spark_finds_no_variable_in_the_name_of_an_output():
    sql = to_sql(with_classes("a", "b", "${x}"), "spark")
    assert "${" not in sql
    assert "`probability[_{x}]`" in sql


def test_indents_give_way_to_the_limit_of_bigquery():
    spare = 1_000_000 - len(to_sql(model(), "bigquery").encode())
    sql = to_sql(model(), "bigquery", table="t" * (spare + 100))
    assert len(sql.encode()) <= 1_000_000
    assert sql.count("\n") == 1


def test_mysql_tells_accents_apart():
    assert "utf8mb4_0900_bin" in to_sql(model(), "mysql")


def test_kept_columns_come_first(database):
    rows = ROWS.with_columns(id=np.arange(36), prediction=pl.lit("old"))
    database.load(rows, "my.odd table")
    keep = ["id", "shop", "prediction"]
    found = database.query(to_sql(model(), database.name, table='"my.odd table"', keep=keep))
    expected = model().predict_table(rows, keep=keep)
    assert list(found) == expected.columns
    for name in expected.columns[:4]:
        assert found[name] == expected[name].to_list()


def test_an_absent_column_is_an_error(database):
    with pytest.raises(Exception, match="shop"):
        database.predict(model(), ROWS.drop("shop"))


@pytest.mark.parametrize(
    ("export", "message"),
    [
        (lambda: to_sql(model(), "oracle"), "'oracle'.*'spark'"),
        (lambda: to_sql(model(), table=" "), "table="),
        (lambda: to_sql(model(), keep=[f"c{i}" for i in range(2000)]), "sqlite allows 2,000"),
        (lambda: to_sql(model(), "mysql", keep=[f"c{i}" for i in range(1017)]), "allows 1,017"),
        (lambda: to_sql(with_classes("a", "b", "c\0d")), "null character"),
        (lambda: to_sql(with_classes("a", "b" * 60 + "1", "b" * 60 + "2"), "postgres"), "bbb"),
        (lambda: to_sql(with_classes("a", "b/c", "b.c"), "bigquery"), "b/c"),
        (lambda: to_sql(model(), "spark", keep=["a${x}"]), r"'a\$\{x\}' for a variable"),
        (lambda: to_sql(model(), "spark", "${x}"), "for a variable"),
        (
            lambda: to_sql(with_classes("a", "b", "é" * 250_000), "bigquery"),
            "bigquery allows 1,000,000",
        ),
        (lambda: to_onnx(fit(ROWS, formula="y ~ 1")), "'y' uses no column"),
    ],
)
def test_refusals(export, message):
    with pytest.raises(InputError, match=message):
        export()
