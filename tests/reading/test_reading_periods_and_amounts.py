"""Periods, times and amounts as offices and spreadsheets write them."""

import pandas as pd
import pyarrow as pa
import pytest
from pytest import approx
from reading_support import load, refusal, save, save_column


def days(*moments):
    return [pd.Timestamp(moment).timestamp() / 86_400 for moment in moments]


@pytest.mark.parametrize(
    ("moment", "cells"),
    [
        ("2019-03-01", ["2019. 03", "2019. 3", "2019. 03.", "2019M3", "03-2019"]),
        ("2019-07-01", ["2019.3/4", "2019 3/4", "2019년 3분기", "2019년 3/4분기", "2019Q3"]),
        ("2019-10-01", ["2019-Q4", "Q4 2019", "4Q2019", "2019. 4/4"]),
        ("2019-07-01", ["2019.2/2", "2019년 하반기", "2019-S2", "H2 2019"]),
        ("2019-03-04", ["2019/3/4", "2019.3.4"]),
        ("2020-01-01", ["2019-12-31 24:00", "2019-12-31T24:00:00", "2019-12-31 24"]),
        ("2020-01-01", ["2019-12-31 24:00:00"]),
        ("2019-03-04 06:05", ["20190304T060500", "20190304T1505+0900", "2019년 3월 4일 6시 5분"]),
        ("2019-03-04 06:05", ["2019-03-04T11:35:00+05:30", "2019-03-04T06:05:00Z"]),
    ],
)
def test_periods_and_times(tmp_path, moment, cells):
    assert load(save_column(tmp_path, cells)).columns["x"] == approx(
        days(moment) * len(cells), abs=1e-9
    )


@pytest.mark.parametrize("october", ["2019.10", "2019.1"])
def test_months_that_look_like_numbers(tmp_path, october):
    path = save(tmp_path, f"x,k\n2019.09,1\n{october},2\n2020.01,3\n")
    assert load(path).columns["x"] == days("2019-09", "2019-10", "2020-01")
    assert load(path, {"x": "number"}).columns["x"] == [2019.09, 2019.1, 2020.01]
    assert load({"x": [2019.1]}, {"x": "date"}).columns["x"] == days("2019-10")


@pytest.mark.parametrize("cells", [[2019.08, 2019.17, 2019.01], [2019.1, 2019.2, 2020.1]])
def test_numbers_that_look_like_months(tmp_path, cells):
    assert load(save_column(tmp_path, cells)).columns["x"] == cells


@pytest.mark.parametrize(
    "values",
    [
        {"06:05": 365 / 1440, "24:00": 1, "6:00:30 PM": 0.75 + 30 / 86_400, "오전 12:00": 0},
        {
            "3억 5,000만원": 35e7,
            "2억원": 2e8,
            "9,500만 원": 95e6,
            "900원": 900,
            "-1조2천억": -12e11,
        },
        {"1억2천5백만원": 125e6, "1만 2,500원": 12_500, "1.5억": 15e7, "3천만원": 3e7},
        {"1.2만 명": 12_000, "350명": 350},
        {"$1.2M": 12e5, "$300K": 3e5, "$950": 950},
        {"36.7 p": 36.7, "12": 12, "4.5 be": 4.5, "8.1 (e)": 8.1, "7*": 7, ":": None},
    ],
)
def test_amounts(tmp_path, values):
    assert load(save_column(tmp_path, values)).columns["x"] == approx(list(values.values()))


@pytest.mark.parametrize(
    "cells",
    [
        ["3억", "2억", "3억 5,000"],
        ["3만원", "2만 명"],
        ["59:30", "1:02:03"],
        ["06:05", "7"],
        ["3 h", "5 d"],
        ["2019.9", "2019.10", "2019.11", "2019.12"],
        ["2019-12-31 23:00", "2019-12-31 24:30"],
    ],
)
def test_what_has_two_readings_is_refused(tmp_path, cells):
    assert "Column 'x'" in refusal(save_column(tmp_path, cells))


@pytest.mark.parametrize("cells", [["1:20", "1:40", "1:80"], ["1 b", "2 c", "2 d"], ["Q1", "Q2"]])
def test_labels_stay_labels(tmp_path, cells):
    assert load(save_column(tmp_path, cells)).columns["x"] == cells


def test_a_reader_of_batches():
    columns = {"x": [1.0, 2.0, None], "town": ["a", "b", "c"]}
    assert load(pa.table(columns).to_reader(max_chunksize=2)).columns == columns
