import datetime as dt
import gzip
from functools import partial

import duckdb
import pandas as pd
import pyreadstat
import pytest
from pytest import approx
from reading_support import load, refusal, save

import foldwise
from foldwise.export import to_sql
from foldwise.reading import open_table

LABELLED = [
    pyreadstat.write_dta,
    pyreadstat.write_sav,
    partial(pyreadstat.write_sav, compress=True),
]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "설문"


@pytest.mark.parametrize("write", [*LABELLED, pyreadstat.write_xport])
def test_values_and_dates(path, write):
    columns = {
        "x": [1.5, None],
        "town": ["서울", ""],
        "day": [dt.date(1970, 1, 11), None],
        "moment": pd.to_datetime([None, "1969-12-30 12:00"]),
    }
    write(pd.DataFrame(columns), path)
    expected = {"x": [1.5, None], "town": ["서울", None], "day": [10, None], "moment": [None, -1.5]}
    assert load(path).columns == expected
    assert load(save(path.parent, gzip.compress(path.read_bytes()))).columns == expected
    assert "table.csv" in refusal(save(path.parent, path.read_bytes()[:250]))


@pytest.mark.parametrize("version", [114, 118])
def test_stata_periods(path, version):
    units = ["tc", "td", "tw", "tm", "tq", "th"]
    frame = pd.DataFrame({f"at_{u}": pd.to_datetime(["1958-11-20", "2024-08-15"]) for u in units})
    formats = dict(zip(frame, units, strict=True))
    frame.to_stata(path, convert_dates=formats, write_index=False, version=version)
    assert load(path).columns == load(pd.read_stata(path)).columns


@pytest.mark.parametrize("write", LABELLED)
def test_value_labels_are_categories_in_code_order(path, write):
    labels = {10: "high", 1: "placebo", 2: "low", 3: "low"}
    write(pd.DataFrame({"dose": [10, 1, 2, 3, 4]}), path, variable_value_labels={"dose": labels})
    with open_table(path) as raw:
        cells = next(raw.verbatim(["dose"]))["dose"]
    assert list(cells.dtype.categories) == ["placebo", "low (2)", "low (3)", "4", "high"]
    assert list(cells) == ["high", "placebo", "low (2)", "low (3)", "4"]


@pytest.mark.parametrize("write", LABELLED)
@pytest.mark.parametrize(
    ("values", "labels", "absent"),
    [
        ([30, 41, 99, 101], {99: "Refused"}, [99]),
        ([30, 41, 999, -1], {999: "ei vastausta", -1: "Don't know"}, [999, -1]),
        ([30, 41, 99], {99: "99 or older"}, []),
        ([1, 2, 3, 4, 5, 9], {1: "never", 3: "at times", 5: "always", 9: "no answer"}, [9]),
        ([-3, 0, 1, 2, 3], {-3: "against", 3: "for"}, []),
    ],
)
def test_partly_labelled_numbers(path, write, values, labels, absent):
    write(pd.DataFrame({"x": values}), path, variable_value_labels={"x": labels})
    found = load(path)
    assert found.columns == {"x": [None if value in absent else value for value in values]}
    assert all(label in found.notes for label in labels.values())


def test_a_single_precision_code(path):
    pd.DataFrame({"x": [1.5, 99.9]}, dtype="float32").to_stata(path, write_index=False)
    assert load(path, na=("99.9",)).columns == {"x": [1.5, None]}


def test_declared_missing_codes(path):
    frame = pd.DataFrame({"x": [1, 2, 95], "sex": [1, 2, 9], "town": ["a", "b", "?x"]})
    missing = {"x": [{"lo": 90, "hi": 99}], "sex": [9], "town": ["?x"]}
    labels = {"sex": {1: "m", 2: "f", 9: "other"}, "town": {"a": "Ayr"}}
    pyreadstat.write_sav(frame, path, missing_ranges=missing, variable_value_labels=labels)
    expected = {"x": [1, 2, None], "sex": ["m", "f", None], "town": ["Ayr", "b", None]}
    assert load(path).columns == expected
    tagged = {"variable_value_labels": {"sex": {1: "m", 2: "f", "a": "other"}}}
    frame = pd.DataFrame({"sex": [1, 2, "a"]})
    pyreadstat.write_dta(frame, path, missing_user_values={"sex": ["a"]}, **tagged)
    assert load(path).columns == {"sex": ["m", "f", None]}


def labelled(path, labels, **columns):
    pyreadstat.write_sav(pd.DataFrame(columns), path, variable_value_labels=labels)
    return path


def test_a_code_scores_the_same_in_any_table(path):
    labels = {"job": {1: "cook", 2: "vet", 3: "pilot"}, "mood": {1: "low", 5: "high", 9: "refused"}}
    job, mood = [1, 2, 3, 1, 2, 3, 1], [1, 2, 3, 4, 5, 3, 2]
    y = [10 * (j == 2) + m for j, m in zip(job, mood, strict=True)]
    labelled(path, labels, job=job, mood=mood, y=y)
    model = foldwise.fit(path, "y", alpha=0, folds=0, test_size=0).model
    new, right = {"job": [2, 1, 2], "mood": [1, 5, 9]}, approx([11, 5, 10 + sum(mood) / 7])
    recoded = {"job": {1: "vet", 2: "cook"}}
    with pytest.warns(foldwise.DataWarning, match="missing"):
        assert model.predict(labelled(path, labels, **new)) == right
        assert model.predict(labelled(path, recoded, job=[1, 2, 1], mood=new["mood"])) == right
        assert model.predict(labelled(path, {"job": {1: "Koch", 2: "Tierarzt"}}, **new)) == right
        assert model.predict(pd.DataFrame(new, dtype=float)) == right
        assert model.predict([{"job": "vet", "mood": 9}]) == approx([10 + sum(mood) / 7])
    with duckdb.connect() as database:
        database.register("data", pd.DataFrame(new))
        assert list(database.sql(to_sql(model, dialect="duckdb")).df().prediction) == right


@pytest.mark.parametrize("word", ["7", "moved"])
def test_na_names_a_code_or_its_label(path, word):
    labels = {"job": {1: "cook", 2: "vet", 7: "moved"}, "x": {7: "moved"}}
    found = load(labelled(path, labels, job=[1, 2, 7], x=[5, 6, 7]), na=(word,))
    assert found.columns == {"job": ["cook", "vet", None], "x": [5, 6, None]}


@pytest.mark.parametrize("version", [114, 117])
@pytest.mark.parametrize(
    ("encoding", "towns"),
    [("cp949", ["인천", "광주"]), ("utf-8", ["인천", "Köln"]), ("cp1252", ["Köln", "Nîmes"])],
)
def test_an_old_stata_file_names_no_encoding(path, version, encoding, towns):
    stored = [town.encode(encoding).decode("latin-1") for town in towns]
    frame = pd.DataFrame({"town": stored, "coded": pd.Categorical(stored)})
    frame.to_stata(path, version=version, write_index=False)
    assert load(path).columns == {"town": towns, "coded": towns}


def test_windows_text_in_a_transport_file(path):
    pyreadstat.write_xport(pd.DataFrame({"unit": ["#mol/L"]}), path, column_labels=["In #mol"])
    path.write_bytes(path.read_bytes().replace(b"#mol", b"\xb5mol"))
    assert load(path).columns == {"unit": ["µmol/L"]}
