"""Under ridge, a level's coefficient is its distance from the baseline."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from pytest import approx

import foldwise

ONCE = {"folds": 0, "test_size": 0}


@pytest.fixture
def trial():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(5, 2, 600), "arm": rng.choice(list("abc"), 600)})
    data["site"] = rng.choice(["north", "south"], 600)
    effect = (data.arm == "b") * (1 + 0.3 * data.x) - (data.site == "south") * (data.arm == "c")
    return data.assign(y=effect + rng.normal(size=600))


@pytest.mark.parametrize("terms", ["arm + x", "arm * x", "arm * site + x", "0 + arm + site"])
def test_a_faint_ridge_gives_the_contrasts_of_least_squares(trial, terms):
    model = foldwise.fit(trial, formula=f"y ~ {terms}", alpha=1e-9, **ONCE).model
    right = smf.ols(f"y ~ {terms}", trial).fit()
    for found, wanted in [(model.coefficients, right.params), (model.std_errors, right.bse)]:
        wanted = {name.replace("[T.", "["): value for name, value in wanted.items()}
        assert found == approx(dict.fromkeys(found, 0) | wanted, rel=1e-4)


@pytest.mark.parametrize("l1_ratio", [0, 0.5])
def test_the_odds_ratio_is_what_the_model_predicts(trial, l1_ratio):
    data, formula = trial.assign(y=1 * (trial.y > 0.5)), "y ~ C(arm, ref='c') + x"
    result = foldwise.fit(data, formula=formula, alpha=0.02, l1_ratio=l1_ratio, **ONCE)
    chances = result.model.predict_proba({"arm": ["c", "b"], "x": [0.0, 0.0]})
    baseline, other = chances[:, 1] / chances[:, 0]
    ratios = result.to_dict()["odds_ratios"]
    assert [ratios[name] for name in ["Intercept", "arm[c]", "arm[b]"]] == approx(
        [baseline, 1, other / baseline]
    )
    assert "measured against 'arm[c]'" in " ".join(repr(result).split())


def test_the_screen_gives_an_odds_ratio_its_interval(trial):
    data = trial.assign(y=1 * (trial.y > 0.5))
    lower, upper = np.exp(smf.logit("y ~ site", data).fit(disp=0).conf_int().iloc[1])
    screen = repr(foldwise.fit(data, formula="y ~ site", alpha=0, **ONCE))
    assert f"{lower:.3g} to {upper:.3g}" in screen


@pytest.mark.parametrize(
    "terms", ["ns(x, 3)", "ns(x, 3) * arm", "ns(x, 2) * ns(z, 2)", "0 + arm + ns(x, 3)"]
)
def test_under_a_faint_ridge_knots_are_measured_from_the_lowest(trial, terms):
    data = trial.assign(z=np.cos(np.arange(600)))
    ridge, plain = (
        foldwise.fit(data, formula=f"y ~ {terms}", alpha=alpha, **ONCE).model for alpha in (1e-9, 0)
    )
    zeros = dict.fromkeys(ridge.coefficients, 0)
    assert "ns(x, 3)[0]" in zeros or "ns(x, 2)[0]" in zeros
    assert ridge.coefficients == approx(zeros | plain.coefficients, rel=1e-3, abs=1e-9)
    assert ridge.std_errors == approx(zeros | plain.std_errors, rel=1e-3, abs=1e-9)
