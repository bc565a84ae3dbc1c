"""Rows that a fit leaves out for an empty exposure, offset or number of trials."""

import numpy as np
import pandas as pd
import pytest
from polars.testing import assert_frame_equal
from pytest import approx

import foldwise


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("n ~ x", {"task": "poisson", "exposure": "size"}),
        ("n ~ x + offset(log(size))", {"task": "poisson"}),
        ("n ~ x", {"trials": "size"}),
    ],
)
@pytest.mark.filterwarnings("ignore::foldwise.DataWarning")
def test_scores_drift_and_effects_leave_them_out_too(formula, options):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(size=200), "size": rng.integers(5, 20, 200)})
    data["n"] = rng.binomial(data["size"], 1 / (1 + np.exp(1 - data.x)))
    data["size"] = data["size"].mask(data.index % 10 == 3)
    whole = data.dropna()
    once = {"alpha": 0, "folds": 0, "test_size": 0, "missing": "drop"}
    model = foldwise.fit(data, formula=formula, **once, **options).model
    with pytest.warns(foldwise.DataWarning, match="Left out 20 rows with no value in .*'size'"):
        assert model.score(data)["loss"].value == approx(model.score(whole)["loss"].value)
    assert_frame_equal(model.drift(data), model.drift(whole))
    assert_frame_equal(model.marginal_effects(data), model.marginal_effects(whole))
    if "trials" not in options:
        with pytest.raises(foldwise.InputError, match="the cell is empty"):
            model.predict(data)
