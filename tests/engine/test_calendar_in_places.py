"""A calendar gives the same model wherever the rows live."""

from datetime import datetime

import numpy as np
import polars as pl
import pytest
from places_support import ROWS, write
from pytest import approx

import foldwise

pytestmark = pytest.mark.xdist_group("cluster")


@pytest.mark.filterwarnings("ignore::foldwise.DataWarning")
def test_disk_and_cluster_agree_with_memory(client, tmp_path):
    ends = datetime(2022, 3, 1), datetime(2022, 7, 1)
    at = pl.datetime_range(*ends, "1h", time_zone="Europe/Berlin", eager=True)[:ROWS]
    noise = np.random.default_rng(0).normal(0, 0.2, ROWS)
    table = pl.DataFrame({"at": at, "y": (at.dt.hour() == 8).to_numpy() + noise})
    expected, folder = foldwise.fit(table, "y").model, write(table, tmp_path / "data")
    assert [own.name for own in expected.derived] == ["at.hour"]
    for place in ({"memory_limit": "1MB"}, {"client": client}):
        found = foldwise.fit(folder, "y", **place)
        assert found.data.place != "in memory"
        assert found.model.predict(table) == approx(expected.predict(table), abs=0.01)
