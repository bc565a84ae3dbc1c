"""What a model with fixed effects says of new rows, against the regression on dummies."""

import numpy as np
import polars as pl
import pytest
import statsmodels.formula.api as smf
from pytest import approx

import foldwise
from foldwise.export import to_markdown


def panel(firms, each, seed=1):
    rng, firm = np.random.default_rng(seed), np.repeat(np.arange(firms), each)
    x = rng.normal(size=len(firm))
    y = x + 2 * rng.normal(size=firms)[firm] + rng.normal(size=len(firm))
    return pl.DataFrame({"firm": [f"f{i}" for i in firm], "x": x, "y": y})


def fitted(table, **options):
    options = {"formula": "y ~ x | firm", "test_size": 0, "no_report": True, **options}
    return foldwise.fit(table, **options).model


def test_intervals_allow_for_the_error_of_a_levels_effect():
    table = panel(40, 3)
    found = fitted(table, se="classical", folds=0).predict_table(table, interval=0.95)
    expected = smf.ols("y ~ x + firm", table.to_pandas()).fit().get_prediction().summary_frame()
    width = (expected["obs_ci_upper"] - expected["obs_ci_lower"]).to_numpy()
    # The file lacks each level's mean of x, so the slope's small share is not exact.
    assert (found["upper"] - found["lower"]).to_numpy() == approx(width, rel=0.05)


@pytest.mark.parametrize("options", [{"folds": 0}, {}, {"group": "firm"}])
def test_intervals_cover_the_rows_of_an_unseen_level(options):
    new = panel(4000, 1, seed=2).with_columns(firm=pl.lit("new"))
    found = fitted(panel(200, 10), **options).predict_table(new, interval=0.9)
    assert new["y"].is_between(found["lower"], found["upper"]).mean() == approx(0.9, abs=0.05)


def test_unseen_levels_of_an_absorbed_column_are_drift():
    table = panel(10, 30)
    model = fitted(table, folds=0)
    assert model.drift(table).filter(column="firm")["psi"].item() == approx(0, abs=1e-12)
    moved = model.drift(table.with_columns(pl.col("firm").replace("f0", "new")))
    least = 0.5 / 300
    expected = 2 * (0.1 - least) * np.log(0.1 / least)
    assert moved.filter(column="firm")["psi"].item() == approx(expected)


def test_the_table_of_coefficients_names_the_effects_that_it_lacks():
    assert "The fixed effects of 'firm' are not shown." in to_markdown(
        fitted(panel(10, 5), folds=0)
    )
