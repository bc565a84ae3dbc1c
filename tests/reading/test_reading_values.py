import random

import pytest
from reading_support import load, refusal, save, save_column

MARCH_14 = 19796.0


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([".11019", "760.", "1e-9", "+3"], [0.11019, 760, 1e-9, 3]),
        (["1.017", "125.000"], [1.017, 125]),
        (["1,234", "12"], [1234, 12]),
        (["1,234.5", "1,23,456"], [1234.5, 123456]),
        (["1.234,5", "2.000", "0,25"], [1234.5, 2000, 0.25]),
        (["125.000", "1.250.000"], [125_000, 1_250_000]),
        (["1\xa0234,5", "1’000"], [1234.5, 1000]),
        (["$1,200.50", "-$3", "$-4", "($5.00)", "$ (6)", "7"], [1200.5, -3, -4, -5, -6, 7]),
        (["1,200원", "₩300", "\\40"], [1200, 300, 40]),
        (["3만원", "1.5만원"], [30_000, 15_000]),
        (["12,50 €", "€3"], [12.5, 3]),
        (["7%", "12.5 %", "(1%)", "0"], [0.07, 0.125, -0.01, 0]),
        (["(500)", "−2", "3-", "１２．５"], [-500, -2, -3, 12.5]),
        (["3 kg", "4.5kg"], [3, 4.5]),
        (["59㎡", "84 m²"], [59, 84]),
        (["1", "NA", "n/a", "#DIV/0!", "None", "-", "?", "NaN", "", " "], [1, *[None] * 9]),
    ],
)
def test_numbers(tmp_path, cells, expected):
    assert load(save_column(tmp_path, cells)).columns["x"] == expected


def test_floats_are_rounded_correctly(tmp_path):
    rng = random.Random(0)
    cells = [f"{rng.random():.25f}e{rng.randint(-300, 300)}" for _ in range(500)]
    for extra in ([], ["NA"]):
        found = load(save_column(tmp_path, extra + cells)).columns["x"]
        assert found[len(extra) :] == list(map(float, cells))


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        (["1", "12O0", "3"], ["'x'", "'12O0'", "line 3", "--na", "--categorical"]),
        (["1", "10²", "3"], ["10²"]),
        (["1.5", "inf"], ["infinite", "line 3"]),
        (["1.5", "1e999"], ["infinite", "line 3"]),
        (["1.5", "2,5"], ["line 2", "line 3", "decimal mark"]),
        (["5%", "0.05"], ["one unit"]),
        (["$5", "€5"], ["one unit"]),
        (["01/02/2024", "03/04/2024"], ["01/02/2024", "line 2", "--date-order dmy"]),
        (["13/02/2024", "02/13/2024"], ["line 3", "one order"]),
        (["2024-01-05", "2024-02-30", "2024-03-01"], ["2024-02-30", "not a date"]),
        ([*map(str, range(12)), *["unknown"] * 30], ["unknown", "line 14"]),
    ],
)
def test_refusals(tmp_path, cells, words):
    message = refusal(save_column(tmp_path, cells))
    assert all(word in message for word in words), message


def test_the_decimal_mark_of_a_semicolon_file(tmp_path):
    path = save(tmp_path, "x;y\n125.000;1\n1.017;2\n")
    assert "--decimal" in refusal(path)
    assert load(path, decimal=",").columns["x"] == [125_000, 1017]
    assert load(path, decimal=".").columns["x"] == [125, 1.017]
    for other, expected in [("0,5", 125_000), ("0.5", 125)]:
        path = save(tmp_path, f"x;y\n125.000;{other}\n")
        assert load(path, {"x": "number"}).columns["x"] == [expected]


@pytest.mark.parametrize("memory_limit", [None, 20_000])
@pytest.mark.parametrize(
    ("usual", "late", "expected"),
    [
        ("3", "2.6", [3, 2.6]),
        ("3", "NA", [3, None]),
        ("3", " 4", [3, 4]),
        ("3", "007", ["3", "007"]),
        ("125.000", "1.250.000", [125_000, 1_250_000]),
        ("", "a", [None, "a"]),
    ],
)
def test_the_last_row_counts(tmp_path, usual, late, expected, memory_limit):
    found = load(save_column(tmp_path, [usual] * 400 + [late]), memory_limit=memory_limit)
    assert found.columns["x"] == [expected[0]] * 400 + expected[1:]


def test_declared_missing(tmp_path):
    for cells in (["1", "-999"], ["1.0", "-999.0"], ["1", "unknown"]):
        assert load(save_column(tmp_path, cells), na=("-999", "unknown")).columns["x"] == [1, None]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["007", "12"], ["007", "12"]),
        ([" a ", "A", "", "#N/A"], ["a", "A", None, None]),
        (["None", "Low"], ["None", "Low"]),
        (["NA", "EU", "APAC"], ["NA", "EU", "APAC"]),
        (["NA", "male", "female"], [None, "male", "female"]),
        (["+", "-"], ["+", "-"]),
        (["1st", "2nd", "3rd"], ["1st", "2nd", "3rd"]),
        (["TRUE", "false", "NA"], ["True", "False", None]),
    ],
)
def test_labels(tmp_path, cells, expected):
    assert load(save_column(tmp_path, cells)).columns["x"] == expected


def test_a_models_levels_settle_what_na_is(tmp_path):
    path = save_column(tmp_path, ["NA"])
    assert load(path, {"x": "label"}, {"x": ["EU", "NA"]}).columns["x"] == ["NA"]
    assert load(path, {"x": "label"}, {"x": ["male"]}).columns["x"] == [None]


@pytest.mark.parametrize(
    "cell",
    [
        "2024-03-14", "2024/3/14", "2024. 3. 14.", "2024년 3월 14일 (목)", "14/03/2024",
        "3/14/2024", "14.03.2024", "14 Mar 2024", "14-MAR-24", "Thursday, March 14th, 2024",
        "3/14/24", "2024-03-14T00:00:00Z", "2024-03-14 05:30:00.000+05:30",
        "2024-03-13T19:00-0500", "3/14/2024 12:00 AM", "2024-03-14 오전 12:00:00",
    ],
)  # fmt: skip
def test_dates(tmp_path, cell):
    found = load(save_column(tmp_path, [cell, "NA"]))
    assert (found.kinds["x"], found.columns["x"]) == ("date", [MARCH_14, None])


def test_timestamps_as_programs_write_them(tmp_path):
    for cells in (["2024-03-14T12:00:00.000Z", ""], ["2024-03-14 12:00:00", ""]):
        assert load(save_column(tmp_path, cells)).columns["x"] == [MARCH_14 + 0.5, None]


def test_long_columns_of_codes_and_dates(tmp_path):
    codes = [f"A-{number:05}" for number in range(1500)]
    assert load(save_column(tmp_path, codes)).columns["x"] == codes
    assert load(save_column(tmp_path, [*codes, " b ", "NULL"])).columns["x"] == [*codes, "b", None]
    days = ["2024-03-14"] * 1500
    assert load(save_column(tmp_path, days)).columns["x"] == [MARCH_14] * 1500
    assert "line 1502" in refusal(save_column(tmp_path, [*days, "2024-02-30"]))


def test_date_order_months_and_times(tmp_path):
    path = save_column(tmp_path, ["01/03/2024 6:00 pm"])
    assert load(path, date_order="dmy").columns["x"] == [MARCH_14 - 13 + 0.75]
    path = save_column(tmp_path, ["2024-03", "Mar 2024", "2024년 3월"])
    assert load(path).columns["x"] == [MARCH_14 - 13] * 3


@pytest.mark.parametrize(
    ("kind", "cells", "expected"),
    [
        ("label", ["7", "7.0", "007"], ["7", "7", "007"]),
        ("label", ["1.1", "1.10", "2.0"], ["1.1", "1.10", "2"]),
        ("label", ["7"], ["7"]),
        ("number", ["007"], [7]),
        ("number", [""], [None]),
        ("date", [""], [None]),
        ("date", ["20240314"], [MARCH_14]),
        ("boolean", ["1", "0"], ["True", "False"]),
        ("boolean", ["1.0", "FALSE", ""], ["True", "False", None]),
    ],
)
def test_forced_kinds(tmp_path, kind, cells, expected):
    assert load(save_column(tmp_path, cells), {"x": kind}).columns["x"] == expected


@pytest.mark.parametrize("kind", ["number", "date", "boolean"])
def test_a_forced_kind_converts_or_refuses(tmp_path, kind):
    assert "'soon' at line 2" in refusal(save_column(tmp_path, ["soon"]), {"x": kind})


def test_junk_in_an_unused_column_is_no_error(tmp_path):
    assert load(save_column(tmp_path, ["1", "2", "oops"]), {"k": None}).kinds == {"k": "label"}
