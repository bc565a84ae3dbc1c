"""Fixed effects beside classes are the same wherever the rows live."""

import polars as pl
import pytest
from places_support import assert_same, table_for, write
from samples import fit, notes

pytestmark = pytest.mark.xdist_group("cluster")


def test_on_disk_and_on_dask(client, tmp_path, monkeypatch):
    table = table_for("binary")
    table = table.with_columns(y=pl.when(pl.col("person") < 5).then(pl.first("y")).otherwise("y"))
    options = {"formula": "y ~ age + kind | person + day", "folds": 0}
    expected, folder = fit(table, **options), write(table, tmp_path / "data")
    assert notes(expected, "alike_levels")
    monkeypatch.setattr("foldwise.fitting.rows.SHORT_ROWS", 100)  # so that passes go to the rows
    assert_same(fit(folder, memory_limit="1MB", **options), expected)
    assert_same(fit(folder, client=client, **options), expected)
