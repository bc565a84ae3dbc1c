"""Fixed effects under a link, for levels that were fitted, left out and never seen."""

import numpy as np
import polars as pl
import pytest
from export_support import assert_agrees

import foldwise


@pytest.fixture(scope="module", params=["poisson", "logistic"])
def fitted(request):
    rng = np.random.default_rng(0)
    firm, x = np.arange(120) % 12, rng.normal(size=120)
    y = rng.poisson(np.exp(x / 2)) * (firm > 0)
    y = y if request.param == "poisson" else np.where(y > 0, "yes", "no")
    table = pl.DataFrame({"firm": [f"f{own}" for own in firm], "x": x, "y": y})
    options = {"task": request.param, "folds": 0, "test_size": 0, "no_report": True}
    return foldwise.fit(table, formula="y ~ x | firm", **options).model


def test_exports_agree(engine, fitted):
    assert_agrees(engine, fitted, pl.DataFrame({"firm": ["f0", "f1", "new"], "x": [0.5, -1, 2]}))
