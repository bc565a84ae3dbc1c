"""Columns of numbers as one matrix, from every kind of table."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from foldwise import InputError
from foldwise.reading import ReadOptions, open_table
from foldwise.reading.formats.columnar import FilePiece

X = np.random.default_rng(0).normal(size=(3000, 4))
X[5, 1] = np.nan
NAMES = ["a", "b", "c", "d"]


def matrices(data, columns, **options):
    with open_table(data, ReadOptions(**options)) as raw:
        table = raw.typed(dict.fromkeys(raw.columns))
        return [partition.load_numbers(columns) for partition in table.partitions]


@pytest.mark.parametrize("form", ["pandas", "polars", "csv", "parquet"])
@pytest.mark.parametrize("columns", ["abcd", "bc", "dnab", "aa", "n", ""])
def test_every_table_gives_the_same_matrix(form, columns, tmp_path):
    frame = pd.DataFrame(X, columns=NAMES).assign(n=np.arange(len(X)), word="w")
    data = frame if form == "pandas" else pl.from_pandas(frame)
    if form in ("csv", "parquet"):
        getattr(data, f"write_{form}")(tmp_path / form)
        data = tmp_path / form
    found = matrices(data, list(columns), memory_limit=1_000_000)
    assert len(found) > 1 and not any(matrix.flags.writeable for matrix in found)
    np.testing.assert_array_equal(np.vstack(found), frame[list(columns)].to_numpy(float))


@pytest.mark.skipif(pd.__version__ < "3", reason="pandas 2 copies a slice of a frame's columns")
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("order", "CF")
def test_neighbouring_pandas_floats_are_not_copied(dtype, order):
    x = X.astype(dtype, order)
    frame = pd.DataFrame(x, columns=NAMES, copy=False)
    frame["y"] = x[:, 0] + 1
    [matrix] = matrices(frame, ["b", "c"])
    assert np.shares_memory(matrix, x) and matrix.dtype == dtype and x.flags.writeable


def test_a_matrix_honours_declared_codes_and_refuses_infinity():
    frame = pd.DataFrame({"a": [1.0, -999.0], "b": [np.nan, np.inf]})
    np.testing.assert_array_equal(matrices(frame[["a"]], ["a"], na=("-999",))[0], [[1], [np.nan]])
    with pytest.raises(InputError, match="'b' has the infinite value 'inf' at row 2"):
        matrices(frame, ["a", "b"])


@pytest.mark.parametrize(("limit", "decodings"), [(None, 1), (500_000, 2)])
def test_parquet_is_decoded_once_if_it_fits(limit, decodings, tmp_path, monkeypatch):
    pl.DataFrame(X, schema=NAMES).write_parquet(tmp_path / "t.parquet")
    asked, read = [], FilePiece.read
    monkeypatch.setattr(FilePiece, "read", lambda at, names: asked.extend(names) or read(at, names))
    with open_table(tmp_path / "t.parquet", ReadOptions(memory_limit=limit)) as raw:
        first = raw.typed(dict.fromkeys(NAMES)).partitions[0]
        first.load(["a", "b"])
        np.testing.assert_array_equal(first.load_numbers(["c", "b"]), X[: first.rows, [2, 1]])
    assert asked.count("b") == decodings
