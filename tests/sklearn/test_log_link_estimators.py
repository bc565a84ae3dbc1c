"""The estimators of counts and amounts, against scikit-learn and statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from pytest import approx
from scipy import sparse
from sklearn import config_context, linear_model, metrics, model_selection
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from foldwise import sklearn as own

KINDS = {
    1.0: (own.PoissonRegressor(), own.PoissonRegressorCV()),
    1.3: (own.TweedieRegressor(power=1.3), own.TweedieRegressorCV(power=1.3)),
    1.5: (own.TweedieRegressor(), own.TweedieRegressorCV()),
    2.0: (own.GammaRegressor(), own.GammaRegressorCV()),
}


def made(power, *, cv=False, **changes):
    model = KINDS[power][cv]
    return type(model)(**model.get_params() | changes)


def claims(power, rows=240):
    rng = np.random.default_rng(0)
    x, exposure = rng.normal(size=(rows, 3)), rng.uniform(0.2, 3, rows)
    mean = exposure * np.exp(0.4 * x[:, 0] - 0.3 * x[:, 1])
    y = {1: rng.poisson(mean), 2: rng.gamma(2, mean / 2)}.get(power, rng.gamma(rng.poisson(mean)))
    return x * [1, 10, 0.1] + [0, 500, 3], y, 1 + np.arange(rows) % 3, exposure


def peer(power, alpha):
    return linear_model.TweedieRegressor(
        power=power, alpha=alpha, link="log", solver="newton-cholesky", tol=1e-11
    )


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("cv", [False, True])
@pytest.mark.parametrize("power", [1, 1.5, 2])
def test_scikit_learns_own_checks(power, cv):
    results = check_estimator(made(power, cv=cv), on_fail=None)
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}


@pytest.mark.parametrize("power", KINDS)
def test_a_penalised_fit_and_its_score_are_scikit_learns(power):
    x, y, w, _ = claims(power)
    scaler = StandardScaler().fit(x, sample_weight=w)
    scaled = scaler.transform(x)
    found, right = made(power, alpha=0.2).fit(x, y, w), peer(power, 0.2).fit(scaled, y, w)
    assert found.coef_ * scaler.scale_ == approx(right.coef_, abs=1e-6)
    assert found.predict(x) == approx(right.predict(scaled), rel=1e-6)
    assert found.score(x[:99], y[:99], w[:99]) == approx(right.score(scaled[:99], y[:99], w[:99]))


@pytest.mark.parametrize("power", KINDS)
def test_the_folds_losses_are_those_of_separate_fits(power):
    (x, y, w, exposure), alphas = claims(power), [1.0, 0.01]
    found = made(power, cv=True, alphas=alphas).fit(x, y, w, exposure=exposure)
    # An exposure is the same as a rate with this weight.
    rate, weight = y / exposure, w * exposure ** (2 - power)
    splits = model_selection.KFold().split(x)
    for losses, (train, held) in zip(found.cv_loss_, splits, strict=True):
        scaled = StandardScaler().fit(x[train], sample_weight=w[train]).transform(x)
        for loss, alpha in zip(losses, alphas, strict=True):
            right = peer(power, alpha * w[train].sum() / weight[train].sum())
            mean = right.fit(scaled[train], rate[train], weight[train]).predict(scaled) * exposure
            deviance = metrics.mean_tweedie_deviance(
                y[held], mean[held], sample_weight=w[held], power=power
            )
            assert loss == approx(deviance, rel=1e-6)


@pytest.mark.parametrize("form", ["dense", "sparse", "frame", "no intercept"])
@pytest.mark.parametrize("power", [1, 1.5, 2])
def test_an_exposure_is_that_of_statsmodels(power, form):
    x, y, w, exposure = claims(power)
    x[:, 2] = np.arange(len(x)) % 4 == 0
    frame = pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "c": np.where(x[:, 2], "yes", "no")})
    data = {"sparse": sparse.csr_array(x), "frame": frame}.get(form, x)
    intercept = form != "no intercept"
    found = made(power, fit_intercept=intercept).fit(data, y, w, exposure)
    family = sm.families.Poisson() if power == 1 else sm.families.Tweedie(var_power=power)
    given = {"family": family, "exposure": exposure, "var_weights": w}
    right, null = (
        sm.GLM(y, columns, **given).fit(tol=1e-13)
        for columns in (sm.add_constant(x) if intercept else x, np.ones(len(y)))
    )
    assert found.coef_ == approx(right.params[-3:], abs=1e-6)
    assert found.predict(data, exposure) == approx(right.mu, rel=1e-5)
    assert found.predict(data) == approx(right.mu / exposure, rel=1e-5)
    assert found.score(data, y, w, exposure) == approx(1 - right.deviance / null.deviance)


def test_leaving_one_out_refits_each_fold():
    x, y, *_ = claims(1, 30)
    found = own.PoissonRegressorCV([0.1], cv=model_selection.LeaveOneOut()).fit(x, y)
    mean = own.PoissonRegressor(0.1).fit(x[1:], y[1:]).predict(x[:1])
    assert found.cv_loss_[0, 0] == approx(metrics.mean_poisson_deviance(y[:1], mean), rel=1e-5)


def test_an_exposure_is_routed_and_rows_without_any_are_left_out():
    x, y, _, exposure = claims(1)
    y[:9] = exposure[:9] = 0
    with config_context(enable_metadata_routing=True):
        model = own.PoissonRegressor().set_fit_request(exposure=True)
        model.set_score_request(exposure=True)
        found = model_selection.cross_val_score(model, x, y, cv=2, params={"exposure": exposure})
    model.fit(x[9:120], y[9:120], exposure=exposure[9:120])
    assert found[1] == approx(model.score(x[120:], y[120:], exposure=exposure[120:]))


@pytest.mark.parametrize(
    ("model", "y", "exposure", "words"),
    [
        (own.PoissonRegressor(), [1, -2, 3], None, "-2 at row 1.*0 or more"),
        (own.GammaRegressorCV(), [1, 2, 0], None, "0 at row 2.*above 0.*Tweedie"),
        (own.TweedieRegressor(power=2), [1, 2, 0], None, "above 0"),
        (own.TweedieRegressor(power=0), [1, 2, 3], None, "power.*from 1 to 2"),
        (own.PoissonRegressor(), [0, 0, 0], None, "0 in every row"),
        (own.PoissonRegressor(), [1, 2, 3], [1, 0, 1], "2 at row 1.*exposure is 0"),
        (own.PoissonRegressor(), [1, 2, 3], [1, -1, 1], "exposure needs one number"),
        (own.AdditiveRegressor(), [1, 2, 3], [1, 2, 1], "log link"),
        (own.AdditiveRegressor(power=1.2), [1, 2, 3], None, "task='tweedie'"),
        (own.AdditiveRegressor(task="counts"), [1, 2, 3], None, "one of linear"),
    ],
)
def test_bad_input_is_named(model, y, exposure, words):
    with pytest.raises(ValueError, match=words):
        model.fit(np.eye(3), y, exposure=exposure)


def test_a_level_of_zeros_warns_and_takes_a_mild_penalty():
    x, y, *_ = claims(1)
    x[:, 2] = np.arange(len(y)) < 20
    y[:20] = 0
    with pytest.warns(ConvergenceWarning, match="y is 0"):
        found = own.PoissonRegressor().fit(x, y)
    assert found.coef_ == approx(own.PoissonRegressor(1e-4).fit(x, y).coef_, rel=1e-4)


def test_the_additive_regressor_bends_a_rate():
    rng = np.random.default_rng(1)
    x, exposure = rng.uniform(-2, 2, (1500, 2)), rng.uniform(1, 9, 1500)
    rate = np.exp(np.sin(2 * x[:, 0]))
    y = rng.poisson(rate * exposure)
    found = own.AdditiveRegressor("curves", task="tweedie", power=1.1, cv=3)
    found.fit(x, y, exposure=exposure)
    assert "x0" in found.curves_ and found.model_.target.power == 1.1
    assert np.abs(np.log(found.predict(x) / rate)).mean() < 0.06
    assert found.predict(x, exposure) == approx(found.predict(x) * exposure)
