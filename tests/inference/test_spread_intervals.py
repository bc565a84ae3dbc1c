"""Prediction intervals of counts, amounts and shares."""

import runpy
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy import stats

import foldwise

STUDY = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/interval_coverage.py"))
ROW = {"a": 0.5, "b": 0.0}


@cache
def model_of(case, rows=3000, **options):
    table = STUDY["simulate"](case, rows, np.random.default_rng(0))
    options = {"formula": "y ~ a + b", "no_report": True, **STUDY["CASES"][case], **options}
    return foldwise.fit(table, **options).model


def coverage(case, model):
    new = STUDY["simulate"](case, 10_000, np.random.default_rng(1))
    actual = new["y"] / (new["trials"] if model.target.trials else 1)
    return np.array(STUDY["covered"](model, new, actual))


@pytest.mark.parametrize("case", STUDY["CASES"])
def test_each_fifth_is_covered(case):
    found = coverage(case, model_of(case))
    most = 0.94 if case in ("gamma", "lognormal", "bare share") else 0.98  # the rest have ties
    assert found.min() > 0.86 and found.max() < most


@pytest.mark.parametrize(
    ("case", "options"),
    [
        ("negative binomial", {"rows": 200}),
        ("negative binomial", {"alpha": 0.01, "l1_ratio": 1}),
        ("negative binomial", {"formula": "y ~ s(a) + b"}),
        ("quasi-Poisson", {"alpha": 0, "folds": 0}),
        ("beta-binomial", {"alpha": 0, "folds": 0}),
        ("beta-binomial", {"weights": "size"}),
        ("gamma", {"alpha": 0, "folds": 0}),
    ],
)
def test_other_fits_are_covered(case, options):
    found = coverage(case, model_of(case, **options))
    assert found.min() > 0.85 and found.mean() < 0.96


def test_counts_are_whole_and_follow_the_exposure():
    rows = [{**ROW, "size": size} for size in (0, 0.001, 1, 3)]
    found = model_of("Poisson").predict_table(rows, interval=0.9)
    ends = found.select("lower", "upper").to_numpy()
    assert not (ends % 1).any() and not ends[:2].any()
    known = stats.poisson(found["prediction"].to_numpy()[2:, None]).ppf([0.05, 0.95])
    assert ends[2:] == approx(known, abs=1)


def test_trials_come_from_the_row_or_else_from_training():
    model = model_of("beta-binomial")
    usual = model.inference.spread.usual_trials
    found = model.predict_table([{**ROW, "trials": n} for n in (1, 4, usual)], interval=0.9)
    assert found.select("lower", "upper").rows()[:2] == [(0, 1), (0, 0.75)]
    for row in (ROW, {**ROW, "trials": None}, {**ROW, "trials": 0}):
        with pytest.warns(foldwise.DataWarning, match=f"no trials.* {usual:.0f}, the median"):
            assert model.predict_table([row], interval=0.9).row(0) == approx(found.row(2))
    with pytest.raises(foldwise.InputError, match="trials must be 0 or more"):
        model.predict_table([{**ROW, "trials": -2}], interval=0.9)


def test_a_bare_share_can_be_exactly_zero():
    table = STUDY["simulate"]("beta-binomial", 3000, np.random.default_rng(0))
    table = table.with_columns(y=(5 * pl.col("y") / pl.col("trials")).round() / 5)
    model = foldwise.fit(table, formula="y ~ a + b", task="logistic", no_report=True).model
    assert min(STUDY["covered"](model, table, table["y"])) > 0.86


@pytest.mark.filterwarnings("ignore::foldwise.DataWarning")
@pytest.mark.parametrize("case", STUDY["CASES"])
@pytest.mark.parametrize("level", [0.5, 0.999999])
def test_bounds_stay_in_range_far_from_training(case, level):
    model = model_of(case)
    rows = pl.DataFrame({"a": [-1e6, -300, -30, 0, 30, 300, 1e6], "b": 0, "size": 1, "trials": 500})
    lower, upper = model.predict_table(rows, interval=level).select("lower", "upper").to_numpy().T
    assert model.family.allows(np.r_[lower, upper]).all()
    assert np.isfinite(upper).all() and (lower <= upper).all()
    assert model.predict_table(rows[:0], interval=level).shape == (0, 3)
