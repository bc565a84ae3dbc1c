"""Weights matter only by their ratios, and counts are repeated rows."""

import json
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from pytest import approx
from samples import fit, fit_once

from foldwise import InputError


def survey(seed=0, rows=300):
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=(2, rows))
    w = np.round(1000 * np.exp(0.5 * x + 0.5 * rng.normal(size=rows)))
    return pl.DataFrame({"x": x, "z": z, "w": w, "y": x + rng.normal(size=rows)})


@pytest.mark.parametrize(("se", "kind"), [(None, "HC3"), ("classical", "nonrobust")])
def test_errors_are_those_of_weighted_least_squares(se, kind):
    table = survey()
    x = sm.add_constant(table["x", "z"].to_numpy())
    right = sm.WLS(table["y"].to_numpy(), x, table["w"].to_numpy()).fit(cov_type=kind)
    model = fit_once(table, weights="w", se=se).model
    assert list(model.std_errors.values()) == approx(right.bse)
    assert model.inference.degrees_of_freedom == approx(297)


@pytest.mark.parametrize("options", [{}, {"formula": "y ~ ns(x, 3) + z", "alpha": 0}], ids=str)
@pytest.mark.parametrize("classes", [False, True])
def test_the_size_of_the_weights_changes_nothing(classes, options):
    table = survey().with_columns(pl.col("y") > 0) if classes else survey()
    options = {"weights": "w", **options}
    a, b = (fit(table.with_columns(pl.col("w") * size), **options) for size in (1, 1e-9))
    assert a.model.coefficients == approx(b.model.coefficients)
    assert a.model.std_errors == approx(b.model.std_errors)
    assert a.model.inference.statistics == approx(b.model.inference.statistics)
    assert a.test.scores["loss"].upper == approx(b.test.scores["loss"].upper)
    assert ["--counts" in str(result.notes) for result in (a, b)] == [True, False]


def test_errors_cover_under_survey_weights():
    covered = []
    for seed in range(70):
        model = fit_once(survey(seed), weights="w").model
        truth = {"Intercept": 0, "x": 1, "z": 0}
        found, errors = model.coefficients, model.std_errors
        covered += [abs(found[name] - b) < 1.97 * errors[name] for name, b in truth.items()]
    assert 0.92 < np.mean(covered) < 0.98


def test_the_score_command_tells_counts_from_weights(tmp_path):
    survey().write_csv(path := tmp_path / "t.csv")
    fit_once(path, drop="w", out=tmp_path / "m")

    def width(flag):
        command = [sys.executable, "-c", "from foldwise.cli.app import main; main()", "score"]
        printed = subprocess.check_output([*command, tmp_path / "m", path, flag, "w", "--json"])
        return np.ptp(json.loads(printed)["intervals"]["rmse"])

    assert width("--weights") > 10 * width("--counts")


def test_weights_and_counts_exclude_each_other():
    with pytest.raises(InputError, match="not both"):
        fit(survey(), weights="w", counts="z")
