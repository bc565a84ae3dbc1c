"""Options that name a column: the baseline level, and time."""

import numpy as np
import polars as pl
import pytest
from pytest import approx
from samples import fit, fit_once

from foldwise import InputError
from foldwise.declaration import OPTIONS


def trial():
    rng = np.random.default_rng(0)
    dose, x = np.arange(90) % 3, rng.normal(size=90)
    arm = rng.choice(["a", "b"], 90)
    return pl.DataFrame({"arm": arm, "dose": dose, "x": x, "y": 50 + x + rng.normal(size=90)})


def test_baselines_of_labels_and_of_numbers_made_labels():
    usual = fit_once(trial(), categorical="dose").model.coefficients
    chosen = fit_once(trial(), categorical="dose", baseline={"arm": "b", "dose": 2})
    assert chosen.model.coefficients["arm[a]"] == approx(-usual["arm[b]"])
    assert chosen.model.coefficients["dose[0]"] == approx(-usual["dose[2]"])
    parsed = OPTIONS["baseline"].kind.parse("city=Paris, TX, age=>=65")
    assert parsed == {"city": "Paris, TX", "age": ">=65"}


@pytest.mark.parametrize(
    ("baseline", "message"),
    [({"dose": 2}, "holds numbers"), ({"arm": "c"}, "not a level"), ({"y": 1}, "not a feature")],
)
def test_a_baseline_that_cannot_apply(baseline, message):
    with pytest.raises(InputError, match=message):
        fit_once(trial(), baseline=baseline)


@pytest.mark.parametrize("se", ["classical", "hc3"])
def test_terms_that_span_the_constant_are_compared_with_the_mean(se):
    a, b = (
        fit_once(trial(), formula=formula, se=se).model.inference.statistics
        for formula in ("y ~ 0 + arm + x", "y ~ arm + x")
    )
    assert a == approx(b)
    assert a["r2"] < 0.7


def test_time_is_a_feature_unless_it_is_dropped():
    table = trial().with_row_index("day").with_columns(pl.col("y") + pl.col("day"))
    assert fit(table, time="day", alpha=0).model.coefficients["day"] == approx(1, abs=0.02)
    assert "day" not in fit(table, time="day", drop="day", alpha=0).model.coefficients


@pytest.mark.parametrize("months", [5, 60])
def test_a_short_test_period_keeps_its_intervals(months):
    x, noise = np.random.default_rng(0).normal(size=(2, 1200))
    table = pl.DataFrame({"month": np.arange(1200) % months, "x": x, "y": x + noise})
    result = fit(table, time="month", alpha=0, se="cluster")
    rmse = result.test.scores["rmse"]
    assert 0.8 < rmse.lower < 1 < rmse.upper < 1.25
    assert ("few_times" in {note.code for note in result.notes}) is (months == 5)
    assert result.model.inference.degrees_of_freedom < months
