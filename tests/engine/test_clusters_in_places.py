"""Errors that are clustered two ways are the same wherever the rows live."""

import pytest
from places_support import assert_same, table_for, write
from samples import fit

pytestmark = pytest.mark.xdist_group("cluster")


@pytest.mark.parametrize(
    ("task", "formula"), [("linear", "y ~ age + kind | person"), ("binary", "y ~ area + s(age)")]
)
def test_on_disk_and_on_dask(client, tmp_path, task, formula):
    table, options = table_for(task), {"formula": formula, "cluster": "person,day", "folds": 0}
    expected, folder = fit(table, **options), write(table, tmp_path / "data")
    assert_same(fit(folder, memory_limit="1MB", **options), expected)
    assert_same(fit(folder, client=client, **options), expected)


@pytest.mark.parametrize("cluster", ["person,day", "person,kind"])  # pairs of one row, and of many
def test_in_batches_that_fit_the_memory(cluster, monkeypatch):
    table, options = table_for("linear"), {"formula": "y ~ age", "cluster": cluster}
    expected = fit(table, **options)
    monkeypatch.setattr("foldwise.engine.places.local.Local.spare", lambda _: 20_000)
    monkeypatch.setattr("foldwise.engine.places.local.Local.require", lambda *_: None)
    found = fit(table, **options)
    assert_same(found, expected)
    assert found.solver.passes > expected.solver.passes
