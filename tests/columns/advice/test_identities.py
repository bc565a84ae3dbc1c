import numpy as np
import polars as pl
import pytest
from samples import fit_once, noted, notes

from foldwise.columns.advice.identities import Identity, find_identity

A, B, C = pl.col("a"), pl.col("b"), pl.col("c")


def amounts(rows=300, others=5):
    values = np.random.default_rng(0).uniform(10, 100, (rows, 3 + others)).round(2)
    return pl.DataFrame(values, ["a", "b", "c", *(f"x{j}" for j in range(others))])


def search(table):
    x = table.drop("y").cast(pl.Float64)
    return find_identity(x.to_numpy().T, table["y"].cast(pl.Float64).to_numpy(), x.columns)


@pytest.mark.parametrize(
    ("target", "columns", "words"),
    [
        (A + B, "ab", "sum"),
        ((A + B).round(), "ab", "sum"),
        (2 * A - B + C / 2 + 7, "abc", "sum"),
        (A * B, "ab", "product"),
        ((A / B).round(3), "ab", "ratio"),
        (-A * C / B**2, "abc", "product"),
    ],
)
def test_a_computed_target_is_a_leak(target, columns, words):
    result = fit_once(amounts().with_columns(y=target))
    [note] = notes(result, "leak")
    assert note.columns == tuple(columns)
    assert words in note.message


def test_a_good_model_is_no_leak():
    noise = np.random.default_rng(1).normal(0, 2, 300)  # R² is 0.997
    assert not noted(fit_once(amounts().with_columns(y=A + B + noise)), "leak")


def test_a_small_difference_of_large_columns():
    table = amounts(others=40).with_columns(a=1000 * C, b=1000 * C + B).drop("c")
    assert search(table.with_columns(y=B - A)) == Identity(("a", "b"), is_product=False)


def test_a_score_of_many_items():
    table = amounts(others=20)
    items = table.columns[:15]
    assert search(table.with_columns(y=pl.sum_horizontal(items))).columns == tuple(items)


def test_parts_with_missing_cells_and_zeros():
    row = pl.int_range(300)
    table = amounts().with_columns(b=B * (row % 5 > 0))
    gaps = pl.when(row % 7 > 0).then(A).alias("a")
    assert search(table.with_columns(gaps, y=A + B)) == Identity(("a", "b"), is_product=False)
    assert search(table.with_columns(gaps, y=A * B)) == Identity(("a", "b"), is_product=True)


@pytest.mark.parametrize("rows", [20, 200])
def test_among_thousands_of_columns_chance_finds_nothing(rows):
    table = amounts(rows, others=3000)
    assert search(table.rename({"a": "y"})) is None
    if rows > 20:
        assert search(table.with_columns(y=A + B + C)).columns == ("a", "b", "c")


def test_huge_rows_alone_make_no_identity():
    row = pl.int_range(300)
    table = amounts().with_columns(a=A + 1e6 * (row == 0), b=B + 1e6 * (row == 1))
    assert search(table.with_columns(y=C + 1e6 * (row < 2)).drop("c")) is None
