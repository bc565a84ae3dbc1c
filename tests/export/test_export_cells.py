"""A database reads a cell as `predict` does, or gives no number for it."""

from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from functools import cache

import duckdb
import numpy as np
import polars as pl
import psycopg
import pytest
from export_support import assert_agrees, fit

from foldwise import InputError
from foldwise.export import to_sql

DAYS = """
    14/03/24|03/04/2024|3-4-24|24-03-14|14.03.2024|240314|20240314|20240230|2024|2024-03|2024/03/04
    2024-3-4|2024.074|2024-074|2021-02-30|2023-02-29|2024-02-29|2024-04-31|2024-13-01|2024-14-03
    2024-00-10|2024-03-00|0000-00-00|0000-01-01|0024-03-14|-2024-03-14|12024-03-14|2024-03-14 BC
    2024-03-14x|2024-03-14T|2024-03-1409:30|2024-03-14Z|2024-03-14 or so|March 4, 24|J2460384|09:30
    2460384.5|1710408600|now|today|epoch|infinity|2024-03-14 09|2024-03-14 24:00:00|2024-03-14 24:30
    2024-03-14 09:30:60|2024-03-14 09:30:00.|2024-03-14 09:30:00.5e3|2024-03-14 09:30.5
    2024-03-14 9:30|2024-03-14 09:30 PM|2024-03-14 09:30:00 EST|2024-03-14 09:30:00 Asia/Seoul
"""
MOMENTS = [
    f"2024-03-14{clock}{offset}"
    for clock in ["T09:30", " 09:30:07", " 09:30:07.25"]
    for offset in [
        "Z",
        " UTC",
        "+05",
        "-0330",
        "+05:30",
        " +05:30",
        "-00:00",
        "+15:00",
        "+05:30:10",
    ]
]
NUMBERS = """
    1_000|0x10|0b11|0x1p3|1d|1.5f|1e|1e+|e5|1e999|1e-999|+5|5.|.5|.|+-5|- 5|1,5|1,000|1 000|1.2.3
    12abc|5%|(5)|5-|$5|007|inf|-Infinity|+nan|true|t|１２|2024-03-14
"""
BOOLEANS = "t|f|yes|no|on|Y|2|-1|01|00|+1|-0|1.|1.0|1.000|0.5|1e0|0x1|truer|tru|TRUE|trúe"


def listed(text):
    return [cell for line in text.strip().splitlines() for cell in line.strip().split("|")]


@cache
def model_of(kind):
    cells = {
        "date": [date(2024, 1, 1) + timedelta(i) for i in range(40)],
        "number": np.arange(40.0) / 3,
        "boolean": [i >= 20 for i in range(40)],
    }
    return fit({"x": cells[kind], "y": np.arange(40.0) % 37}, target="y")


@cache
def predicted(kind, cell):
    with suppress(InputError):
        return model_of(kind).predict(pl.DataFrame({"x": [cell]}))[0]


def results(database, kind, cells):
    """Each cell's prediction, and None where the database refuses the cell."""
    try:
        return database.predict(model_of(kind), pl.DataFrame({"x": cells}))["prediction"]
    except Exception as error:
        bad_value = isinstance(error, duckdb.DataError | psycopg.DataError)
        if not bad_value and "CAST_INVALID_INPUT" not in str(error):
            raise
    if len(cells) == 1:
        return [None]
    half = len(cells) // 2
    return results(database, kind, cells[:half]) + results(database, kind, cells[half:])


@pytest.mark.parametrize(
    ("kind", "cells"),
    [("date", listed(DAYS) + MOMENTS), ("number", listed(NUMBERS)), ("boolean", listed(BOOLEANS))],
    ids=["dates", "numbers", "booleans"],
)
def test_text_gives_the_same_number_or_none(database, kind, cells):
    found = zip(cells, results(database, kind, cells), strict=True)
    read = {cell: value for cell, value in found if value is not None}
    assert read
    assert [c for c in read if read[c] != pytest.approx(predicted(kind, c), rel=1e-10)] == []


def test_a_point_that_may_set_off_thousands(database):
    cells = [f"{i},5" for i in range(40)]
    model = fit({"x": cells, "y": np.arange(40.0) % 37}, target="y")
    found = database.predict(model, pl.DataFrame({"x": ["250.000", " -1.250"]}))
    assert found == {"prediction": [None, None]}
    assert_agrees(database, model, pl.DataFrame({"x": ["12.5", "0.125", "250"]}))
    assert_agrees(database, model, pl.DataFrame({"x": [250.125, None]}))


def test_a_number_is_no_date(database):
    assert results(database, "date", [45365, 240314, 1710408600]) == [None] * 3


def test_booleans_as_numbers(database):
    assert_agrees(database, model_of("number"), pl.DataFrame({"x": [True, False, None]}))


def test_a_moment_from_before_time_zones(database):
    # Seoul was then 8:27:52 ahead, which is an offset that text may not have.
    if database.name == "duckdb" and duckdb.__version__ == "1.4.0":
        pytest.skip("This DuckDB drops the seconds of an offset when it writes a time as text.")
    assert_agrees(
        database, model_of("date"), pl.DataFrame({"x": [datetime(1890, 1, 1, tzinfo=UTC)]})
    )


@pytest.mark.parametrize("database", ["mysql"], indirect=True)
@pytest.mark.parametrize(
    ("kind", "declared", "cells"),
    [
        ("number", "ENUM('30', '10', '2.5', 'NA')", ["10", "2.5", "30", "NA"]),
        ("number", "SET('30', '10')", ["10", "30"]),
        ("number", "BIT(1)", [1, 0]),
        ("number", "BIT(8)", [49, 200]),
        ("number", "BIGINT UNSIGNED", [0, 2**62]),
        ("number", "DECIMAL(6, 2)", [1.25, -3.0]),
        ("number", "YEAR", [1999, 2024]),
        ("number", "VARBINARY(9)", ["12.5", "NA"]),
        ("number", "VARCHAR(9) CHARACTER SET utf16", ["12.5", "NA"]),
        ("boolean", "BIT(1)", [True, False]),
        ("boolean", "ENUM('true', 'false')", ["false", "true"]),
        ("boolean", "ENUM('1', '0')", ["0", "1"]),
        ("date", "ENUM('2024-03-14', '2020-01-01')", ["2020-01-01", "2024-03-14"]),
        ("date", "TIMESTAMP NULL", [datetime(2024, 3, 14, 9, 30)]),
    ],
)
def test_column_types_of_mysql(database, kind, declared, cells):
    cells, model = [*cells, None], model_of(kind)
    database.execute(f"CREATE TEMPORARY TABLE data (x {declared})")
    database.connection.cursor().executemany("INSERT INTO data VALUES (%s)", [[c] for c in cells])
    found = database.query(to_sql(model, "mysql"))["prediction"]
    assert found == pytest.approx(model.predict(pl.DataFrame({"x": cells})).tolist())


def test_widths_that_training_joined(engine):
    labels = ["A1", "A1", "Ａ１", "Ａ1", "Ｂ동", "Ｂ동", "B동", "c"]
    model = fit(pl.DataFrame({"g": labels, "y": np.arange(8.0)}), target="y", features="g")
    assert model.inputs[0].levels == ("A1", "c", "Ｂ동")
    assert_agrees(engine, model, pl.DataFrame({"g": [*labels, "ａ１", "b동"]}))
