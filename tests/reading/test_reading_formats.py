import datetime as dt
import decimal
import json
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from reading_support import load, refusal, save

from foldwise.errors import InputError
from foldwise.reading import open_table, to_polars

DATA = {
    "x": [1.2345678901234e-8, None, 1.234],
    "town": ["서울", "Ayr", None],
    "day": [dt.date(1970, 1, 2), dt.date(1970, 1, 11), None],
    "sold": [True, False, True],
}
EXPECTED = {**DATA, "day": [1, 10, None], "sold": ["True", "False", "True"]}
FRAME = pl.DataFrame(DATA)


def workbook(folder, **sheets):
    path = folder / "book.xlsx"
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for index, row in enumerate(rows):
                sheet.write_row(index, 1, row)
    return path


@pytest.mark.parametrize(
    "data",
    [
        DATA,
        FRAME,
        FRAME.lazy(),
        FRAME.to_arrow(),
        FRAME.to_pandas(),
        FRAME.to_pandas(use_pyarrow_extension_array=True),
        pd.DataFrame(DATA).convert_dtypes(),
        pd.DataFrame(DATA, dtype=object),
        FRAME.to_dicts(),
    ],
)
def test_tables_in_memory(data):
    assert load(data).columns == EXPECTED
    with open_table(data) as raw:
        assert len(raw.fingerprint()) == 64


@pytest.mark.parametrize("writer", ["parquet", "ipc", "ipc_stream", "ndjson", "json"])
def test_file_formats_are_told_by_content(tmp_path, writer):
    getattr(FRAME, f"write_{writer}")(tmp_path / "data [1]")
    assert load(tmp_path / "data [1]").columns == EXPECTED


def test_pandas_needs_no_pyarrow():
    script = (
        "import sys; sys.modules['pyarrow'] = None\n"
        "import pandas as pd; from foldwise.reading import to_polars\n"
        "frame = pd.DataFrame({0: ['a', None], 'c': pd.Categorical([1, 2])})\n"
        "assert to_polars(frame).rows() == [('a', '1'), (None, '2')]"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_stored_types():
    frame = pl.DataFrame(
        {
            "code": pl.Series(["1", "2"], dtype=pl.Categorical),
            "money": [decimal.Decimal("1.10"), None],
            "wait": [dt.timedelta(hours=12), None],
            "gap": [float("nan"), 7.0],
            "text": ["1,200", "n/a"],
        }
    )
    assert load(frame).columns == {
        "code": ["1", "2"],
        "money": [1.1, None],
        "wait": [0.5, None],
        "gap": [None, 7],
        "text": [1200, None],
    }
    assert load(frame, {"gap": "label"}).columns == {"gap": [None, "7"]}
    assert to_polars(pd.DataFrame([[1, 2, 3]], columns=[0, "a", "a"])).columns == ["0", "a", "a_2"]


def test_clean_floats_are_not_copied():
    x = np.arange(1000.0)
    with open_table({"x": x}) as raw:
        loaded = raw.typed({"x": None}).partitions[0].load(["x"])
    assert np.shares_memory(loaded["x"].to_numpy(), x)


def test_bad_tables_in_memory():
    assert "row 2" in refusal({"x": [1.0, float("inf")]})
    assert "row 2" in refusal({"x": [1, "oops", 2.5]})
    assert "'y' has 1" in refusal({"x": [1, 2], "y": [1]})
    assert "--drop" in refusal({"x": [[1], [2]]})
    assert "ndarray" in refusal(np.zeros((2, 2)))


def test_excel(tmp_path):
    rows = [["Sales"], [], list(DATA), *FRAME.rows(), [1.234, "Total"]]
    path = workbook(tmp_path, notes=[["Read me"], ["twice"]], data=rows, more=[["a", "b"], [1, 2]])
    found = load(path)
    assert found.columns == EXPECTED
    assert found.places == ["row 4", "row 5", "row 6"]
    assert "--sheet" in found.notes
    assert load(path, sheet="More").columns == {"a": [1], "b": [2]}
    assert "'data'" in refusal(path, sheet="absent")


def test_excel_cells_of_mixed_types(tmp_path):
    rows = [["x", "zip"], [1.2345678901234e-8, "007"], [1.234, 12], ["1,200", "010"], ["#N/A", 3]]
    assert load(workbook(tmp_path, data=rows)).columns == {
        "x": [1.2345678901234e-8, 1.234, 1200, None],
        "zip": ["007", "12", "010", "3"],
    }
    with open_table(workbook(tmp_path, data=rows)) as raw:
        assert next(raw.verbatim(["x"]))["x"][1] == "1.234"
    rows = [["x"], *[[1]] * 1200, ["oops"]]
    assert "'oops' at row 1202" in refusal(workbook(tmp_path, data=rows))
    assert "empty" in refusal(workbook(tmp_path, data=[]))


def test_a_sheet_past_the_limit(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "far.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "x")
        sheet.write("XFD99999", 1)
    assert "XFD99999" in refusal(tmp_path / "far.xlsx")


@pytest.mark.parametrize("memory_limit", [None, 100])
def test_json_lines_with_late_keys_and_types(tmp_path, memory_limit):
    rows = [{"x": 1}, {"x": 1.234}, {"k": "a", "x": "1,200"}, {"x": float("nan")}]
    path = save(tmp_path, "// export\n" + "\n\n".join(map(json.dumps, rows)))
    found = load(path, memory_limit=memory_limit)
    assert found.columns == {"x": [1, 1.234, 1200, None], "k": [None, None, "a", None]}
    assert "line 2" in refusal(save(tmp_path, '{"x": 1}\n{"x": \n'))


def test_a_parquet_folder(tmp_path):
    parts = {
        "year=2023/part-2.parquet": {"x": [1], "k": [None]},
        "year=2023/part-10.parquet": {"k": ["a"], "x": [2.5]},
        "year=2024/part-0.parquet": {"x": pl.Series([None], dtype=pl.String), "k": ["b"]},
    }
    for name, columns in parts.items():
        pl.DataFrame(columns).write_parquet(tmp_path / name, mkdir=True)
    save(tmp_path, "", "_SUCCESS")
    expected = {"x": [1, 2.5, None], "k": [None, "a", "b"], "year": [2023, 2023, 2024]}
    assert load(tmp_path).columns == load(tmp_path / "*" / "*.parquet").columns == expected
    assert load(tmp_path).places[1] == "row 1 of year=2023/part-10.parquet"


@pytest.mark.parametrize("other", [{"x": ["a"]}, {"z": [1]}, None])
def test_a_conflicting_file_is_named(tmp_path, other):
    pl.DataFrame({"x": [1]}).write_parquet(tmp_path / "a.parquet")
    save(tmp_path, "", "b.parquet")
    if other:
        pl.DataFrame(other).write_parquet(tmp_path / "b.parquet")
    assert "b.parquet" in refusal(tmp_path)


def test_parquet_partitions_travel_and_notice_a_change(tmp_path):
    def elsewhere(function, items):
        return [pickle.loads(pickle.dumps(function))(pickle.loads(pickle.dumps(i))) for i in items]

    path = tmp_path / "a.parquet"
    pl.DataFrame({"x": [f"{n:,}" for n in range(20_000)]}).write_parquet(path)
    with open_table(path) as raw:
        sent = pickle.dumps(raw.typed({"x": None}, elsewhere).partitions[0])
    assert len(sent) < 2000
    assert pickle.loads(sent).load(["x"])["x"].to_list() == list(range(20_000))
    FRAME.write_parquet(path)
    with pytest.raises(InputError, match=r"a\.parquet changed"):
        pickle.loads(sent).load(["x"])


def test_a_name_that_looks_like_a_pattern_is_hashed_with_its_cells():
    def fingerprint(cells):
        with open_table({"^a$": cells}) as raw:
            return raw.fingerprint()

    assert fingerprint([1, 2]) == fingerprint([1, 2]) != fingerprint([1, 3])
