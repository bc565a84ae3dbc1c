"""θ, cutpoints and quantiles are the same wherever the rows live."""

import polars as pl
import pytest
from places_support import table_for, write
from pytest import approx
from samples import fit

pytestmark = pytest.mark.xdist_group("cluster")


@pytest.mark.parametrize("task", ["negbin", "ordinal", "quantile"])
def test_on_disk_and_on_dask(client, tmp_path, task, monkeypatch):
    share = pl.col("y").rank() / pl.len()
    y = {"negbin": (share**3 * 30).floor(), "ordinal": (share * 3.9).floor()}.get(task, pl.col("y"))
    table = table_for("linear").with_columns(y=y)
    options = {"formula": "y ~ area + s(age) + kind", "task": task, "folds": 2}
    expected, folder = fit(table, **options), write(table, tmp_path / "data")
    on_dask = fit(folder, client=client, **options)
    monkeypatch.setattr("foldwise.fitting.rows.SHORT_ROWS", 2399)  # as a long table is fitted
    for found in (on_dask, fit(folder, memory_limit="1MB", **options)):
        assert found.model.predict(table) == approx(expected.model.predict(table), 0.01, 1e-3)
        assert found.model.std_errors == approx(expected.model.std_errors, rel=0.05)
        assert found.cv_loss == approx(expected.cv_loss, rel=1e-3)
