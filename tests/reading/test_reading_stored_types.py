"""Arrow's rarer types and declared categories, in every container that can hold them."""

import datetime as dt
import decimal
import os
import uuid

import dask.dataframe as dd
import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from distributed import Client
from reading_support import load, refusal

from foldwise.reading import open_table

EPOCH = pd.Timestamp("1970-01-01")


@pytest.fixture(params=["memory", "parquet", "file", "stream"])
def store(request, tmp_path):
    def save(table):
        table, path = pa.table(table), tmp_path / "table"
        if request.param == "memory":
            return table
        if request.param == "parquet":
            pq.write_table(table, path)
        else:
            with getattr(pa.ipc, f"new_{request.param}")(path, table.schema) as writer:
                writer.write(table)
        return path

    return save


def declared(data, column="c"):
    with open_table(data) as raw:
        contents, cells = raw._contents, pl.concat(raw.verbatim([column]))[column]
    assert cells.dtype == contents.schema[column]
    kind = contents.category_kinds.get(column)
    return cells.dtype.categories.to_list(), cells.to_list(), None if kind == "label" else kind


def test_zones_uuids_and_unannotated_text(store):
    keys = [uuid.UUID(int=3**80), uuid.UUID(int=1)]
    table = {
        "at": pa.array([dt.datetime(1970, 1, 2, 12), None], pa.timestamp("us", "+05:30")),
        "key": pa.array([key.bytes for key in keys], pa.uuid()),
        "town": ["서울".encode(), None],
        "photo": [b"\xff\xd8", b"\0"],
    }
    expected = {"at": [1.5, None], "key": list(map(str, keys)), "town": ["서울", None]}
    assert load(store(table), dict.fromkeys(expected)).columns == expected
    assert "--drop" in refusal(store(table), {"photo": None})
    assert (
        load(pd.DataFrame({"key": keys, "town": table["town"]})).columns.items() <= expected.items()
    )


def test_a_decimal_too_wide_for_polars(tmp_path):
    table = pa.table({"x": [1], "wide": pa.array([decimal.Decimal(2)], pa.decimal256(50, 2))})
    assert load(table).columns == {"x": [1], "wide": [2]}
    pq.write_table(table, tmp_path / "t.parquet")
    assert load(tmp_path / "t.parquet", {"x": None}).columns == {"x": [1]}


def test_a_period_is_its_start(store):
    units = ["Y", "Y-JUN", "Q", "Q-MAR", "M", "2M", "W", "W-WED", "D", "h", "min", "s", "ms"]
    frame = pd.DataFrame(
        {u: pd.PeriodIndex(["1961-05-17 12:00", "2024-02-29"], freq=u) for u in units}
    )
    expected = {u: list((frame[u].dt.start_time - EPOCH) / pd.Timedelta(days=1)) for u in units}
    assert load(store(frame)).columns == load(frame).columns == expected


def test_a_pandas_interval_is_a_label(store):
    frame = pd.DataFrame({"band": pd.interval_range(0, 2)})
    assert load(store(frame)).columns == load(frame).columns == {"band": ["(0, 1]", "(1, 2]"]}


def test_sql_intervals(tmp_path):
    path = tmp_path / "t.parquet"
    duckdb.sql("SELECT 1 AS x, INTERVAL '3 days' AS wait").to_parquet(str(path))
    assert load(path, {"x": None}).columns == {"x": [1]}
    assert "'wait'" in refusal(path)
    assert load(pa.table({"wait": [pa.MonthDayNano([12, 2, 0])]})).columns == {"wait": [367.25]}


def test_int96_times_far_from_today(tmp_path):
    days, path = [dt.datetime(1500, 1, 1), dt.datetime(9999, 12, 31)], tmp_path / "t.parquet"
    table = pa.table({"day": days})
    pq.write_table(table, path, use_deprecated_int96_timestamps=True, store_schema=False)
    assert load(path).columns == {"day": [(day - dt.datetime(1970, 1, 1)).days for day in days]}


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (
            pd.Categorical([None, "aa", "AA"], ["zz", "aa", "AA"]),
            (["zz", "aa", "AA"], [None, "aa", "AA"], None),
        ),
        (pd.Categorical([10.0, 5, 7.5]), (["5", "7.5", "10"], ["10", "5", "7.5"], "number")),
        (pd.Categorical([True, False]), (["False", "True"], ["True", "False"], "boolean")),
    ],
)
def test_declared_categories(store, cells, expected):
    frame = pd.DataFrame({"c": cells})
    assert declared(store(frame)) == declared(frame) == expected
    assert declared(dd.from_pandas(frame, npartitions=2)) == expected


def test_a_dictionary_that_only_compresses_declares_nothing(store):
    with open_table(store({"c": pa.array(["b", "a"]).dictionary_encode()})) as raw:
        assert next(raw.verbatim(["c"]))["c"].dtype == pl.Categorical


def test_categories_of_text_beside_those_of_booleans(store):
    frame = pd.DataFrame({"c": ["b", "a"], "flag": [True, False]}).astype("category")
    assert declared(store(frame)) == (["a", "b"], ["b", "a"], None)


def test_parts_with_categories_of_their_own(tmp_path):
    frame = pd.DataFrame({"c": ["c", "b", "a", "b"]})
    parts = dd.from_pandas(frame, npartitions=2).astype("category")
    parts.to_parquet(tmp_path)
    assert declared(tmp_path) == declared(parts) == (["a", "b", "c"], list(frame.c), None)


def test_a_shuffled_dask_frame_beside_a_default_client():
    frame = pd.DataFrame({"k": [1, 2, 3, 4] * 5, "x": range(20)})
    with Client(
        processes=False, n_workers=1, dashboard_address=None, protocol="tcp", host="127.0.0.1"
    ):
        shuffled = dd.from_pandas(frame, npartitions=3).shuffle("k")
        for data in [shuffled, shuffled.persist()]:
            found = load(data).columns
            assert sorted(zip(found["x"], found["k"], strict=True)) == list(enumerate(frame.k))


def test_types_beyond_polars_leave_the_environment_alone(store):
    at = pa.array([0, None], pa.timestamp("s", "-03:30"))
    for rows in (2, 0):
        with open_table(store(pa.table({"x": [1, 2], "at": at})[:rows])) as raw:
            assert raw.rows == rows
    with open_table(store({"at": at})) as raw:
        assert raw.typed({"at": None}).notations["at"].offsets == (-210,)
    assert "POLARS_IGNORE_TIMEZONE_PARSE_ERROR" not in os.environ
