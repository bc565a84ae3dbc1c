import gzip
import io
import pickle
import zipfile

import polars as pl
import pytest
from reading_support import load, refusal, save

from foldwise.reading import open_table


def zipped(member):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr(member, "x\n1\n")
    return content.getvalue()


@pytest.mark.parametrize(
    ("kind", "content"),
    [
        ("HTML", b"\xef\xbb\xbf\n<!-- export -->\n<TABLE border=1><tr><td>1,2"),
        ("HTML", "<html><body>서울".encode("utf-16")),
        ("XML", b'<?xml version="1.0"?>\n<Workbook>'),
        ("PDF", b"%PDF-1.7\n"),
        ("image", b"\x89PNG\r\n\x1a\n"),
        ("Word", zipped("word/document.xml")),
        ("zip archive", zipped("data.csv")),
        ("HWP", b"\xd0\xcf\x11\xe0" + "HwpSummaryInformation\0".encode("utf-16-le")),
        ("SQLite", b"SQLite format 3\0"),
        ("pickle", pickle.dumps([1])),
        ("RDS", gzip.compress(b"X\n\0\0\0\3\0\4")),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_no_table_is_named(tmp_path, kind, content):
    assert kind in refusal(save(tmp_path, content, "data.xls"))


@pytest.mark.parametrize("name", ["BMI", "ORC", "<5", "X", "GIF89a"])
def test_a_header_is_no_signature(tmp_path, name):
    assert load(save(tmp_path, f"{name},y\n1,2\n3,5\n")).columns == {name: [1, 3], "y": [2, 5]}


@pytest.mark.parametrize(
    ("kind", "log"),
    [
        ("Delta", "_delta_log/0.json"),
        ("Iceberg", "metadata/v1.metadata.json"),
        ("Hudi", ".hoodie/a"),
    ],
)
def test_a_table_with_a_log_is_refused_by_name(tmp_path, kind, log):
    table = tmp_path / "sales"
    pl.DataFrame({"x": [1]}).write_parquet(table / "data/a.parquet", mkdir=True)
    (table / log).parent.mkdir()
    (table / log).write_text("{}")
    for data in [tmp_path, table, table / "data", table / "*/*.parquet"]:
        assert f"{kind} table" in refusal(data)
    assert load(table / "data/a.parquet").columns == {"x": [1]}


def test_the_files_behind_a_stream_or_a_plan_are_listed(tmp_path, monkeypatch):
    path, other = save(tmp_path, "x,y\n1,2\n"), tmp_path / "other.parquet"
    with path.open() as redirected:
        monkeypatch.setattr("sys.stdin", redirected)
        with open_table("-") as raw:
            assert any(map(path.samefile, raw.files))
    pl.DataFrame({"x": [1], "z": [3]}).write_parquet(other)
    with open_table(pl.scan_csv(path).join(pl.scan_parquet(other), on="x")) as raw:
        assert set(raw.files) == {path, other}
