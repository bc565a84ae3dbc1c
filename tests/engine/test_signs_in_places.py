"""Directions give the same model wherever the rows live."""

import pytest
from places_support import assert_same, table_for, write
from samples import fit, noted

pytestmark = pytest.mark.xdist_group("cluster")


@pytest.mark.parametrize(("task", "l1_ratio"), [("linear", 0), ("binary", 0), ("binary", 1)])
def test_disk_and_cluster_agree_with_memory(client, tmp_path, task, l1_ratio):
    table = table_for(task)
    options = {"features": "area,age,kind", "increasing": "area,age", "l1_ratio": l1_ratio}
    expected, folder = fit(table, **options), write(table, tmp_path / "data")
    for place in ({"memory_limit": "1MB"}, {"client": client}):
        found = fit(folder, **options, **place)
        assert_same(found, expected)
        assert found.data.place != "in memory"
        assert noted(found, "bound") == {"age"}
