"""Leaving out rows by their leverages, through the four steps."""

import numpy as np
import polars as pl
import pytest
from pytest import approx

import foldwise


def table_of(rows):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, 2))
    return pl.DataFrame({"a": x[:, 0], "b": x[:, 1], "y": x[:, 0] + rng.normal(size=rows)})


@pytest.mark.parametrize("rows", [600, 7000])
def test_every_output_has_a_fold_for_each_row(rows, tmp_path):
    table = table_of(rows)
    result = foldwise.fit(table, "y", folds="loo", alpha=0, degree=1, out=tmp_path / "run")
    splits = result.splits.table().filter(pl.col("part") != "test")
    assert splits["part"].to_list() == [str(fold + 1) for fold in range(rows * 4 // 5)]
    *columns, y = table[splits["row"]].to_numpy().T
    basis = np.linalg.qr(np.column_stack([y * 0 + 1, *columns]))[0]
    errors = (y - basis @ (y @ basis)) / (1 - np.square(basis).sum(axis=1))
    assert result.cv[0].loss == approx(np.mean(errors**2), rel=1e-9)
    assert result.validation.scores["mae"].value == approx(np.abs(errors).mean(), rel=1e-9)
    assert result.validation.actual - result.validation.margins[:, 0] == approx(errors)
    assert f"{len(y):,} folds" in (tmp_path / "run" / "report.html").read_text("utf-8")
    if len(y) <= 5000:
        assert result.cv[0].fold_losses == approx(errors**2)


def test_a_curve_is_still_found():
    table = table_of(600).with_columns(y=pl.col("y") + 2 * pl.col("b").abs())
    result = foldwise.fit(table, "y", folds="loo", no_report=True)
    assert result.shapes.is_chosen
    assert result.validation.scores["rmse"].value < 1.15
