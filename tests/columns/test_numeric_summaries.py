"""Numbers that are profiled and encoded many at a time, beside each column taken alone."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pytest import approx

import foldwise
from foldwise.columns.atoms import Atom
from foldwise.columns.numeric.runs import bands
from foldwise.columns.numeric.summary import summarise_numbers
from foldwise.reading import open_table

ONCE = {"alpha": 0, "folds": 0, "test_size": 0, "no_report": True}


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("rows", [3, 5000, 40_000])
def test_bands_hold_every_column_once_in_order(order, rows):
    whole = np.random.default_rng(0).normal(size=(23, rows + 2)).astype(np.float32, order=order)
    found = list(bands([whole[:1], whole[1:20], whole[20:]], slice(1, rows + 1)))
    assert np.array_equal(np.vstack([band for _, band in found]), whole[:, 1:-1])
    for span, band in found:
        assert band.dtype == float and np.array_equal(band, whole[span, 1:-1])


def test_summaries_leave_out_missing_cells_and_unused_rows():
    table = pd.DataFrame(
        {
            "plain": [0.5, 99, 2.5, -1, 4],
            "gaps": [np.nan, -99, 7, np.nan, 3],
            "empty": [np.nan, 1, np.nan, np.nan, np.nan],
            "flag": np.array([0, 0.5, 1, 1, 0], np.float32),
        }
    )
    used = np.array([True, False, True, True, True])
    with open_table(table) as raw:
        [partition] = raw.typed(dict.fromkeys(table, "number")).partitions
        atoms, sample = list(map(Atom, table)), np.array([3, 0])
        found, drawn, _ = summarise_numbers(partition, atoms, pl.DataFrame(), used, sample)
    assert [own.present for own in found] == [4, 2, 0, 4]
    assert [(own.low, own.high) for own in found] == [(-1, 4), (3, 7), (np.inf, -np.inf), (0, 1)]
    assert [len(own.values) for own in found] == [3, 2, 0, 2]
    assert [own.precision > 1e-10 for own in found] == [False, False, False, True]
    assert np.array_equal(drawn, table.to_numpy()[[3, 0]].T, equal_nan=True)


@pytest.mark.parametrize("target", [1.0, np.nan], ids=["used", "unused"])
def test_an_infinity_is_refused_where_it_stands(target):
    table = pd.DataFrame(np.random.default_rng(1).normal(size=(50, 20))).add_prefix("x")
    table.loc[7, ["x2", "x0"]] = -np.inf, target
    with pytest.raises(foldwise.InputError, match=r"x2.*row 8"):
        foldwise.fit(table, "x0", **ONCE)


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame])
def test_plain_columns_among_others_give_least_squares(library):
    rng = np.random.default_rng(2)
    scales, centres = 10.0 ** rng.integers(-5, 6, 30), rng.choice([0, 50], 30)
    z = rng.normal(size=(400, 30))
    x, y = (z + centres) * scales, z.sum(axis=1) + rng.normal(size=400)
    x[::9, 11] = np.nan
    model = foldwise.fit(
        library({f"x{j}": x[:, j] for j in range(30)} | {"y": y}), "y", **ONCE
    ).model
    filled = np.where(np.isnan(x), np.nanmean(x, axis=0), x) / scales
    expected = np.linalg.lstsq(np.c_[filled, np.isnan(x[:, 11]), np.ones(400)], y)[0]
    slopes = {term.name: term.coefficient[0] for term in model.terms}
    assert [slopes[f"x{j}"] for j in range(30)] * scales == approx(expected[:30])
