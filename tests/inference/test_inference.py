"""Each statistic against statsmodels, scikit-learn or a closed form."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from pytest import approx
from samples import fit, fit_once, flat, houses, with_parts
from scipy import optimize, special
from sklearn import metrics
from statsmodels.stats.outliers_influence import variance_inflation_factor

from foldwise import InputError


def design(table):
    kind = table["kind"].to_numpy()
    return np.column_stack(
        [np.ones(len(table)), table["area"], table["age"], kind == "house", kind == "loft"]
    )


def assert_table(model, expected):
    table = model.coefficient_table()
    assert table["coefficient"].to_numpy() == approx(expected.params.T.ravel(), rel=1e-7)
    assert table["std_error"].to_numpy() == approx(expected.bse.T.ravel(), rel=1e-7)
    assert table["p_value"].to_numpy() == approx(expected.pvalues.T.ravel(), rel=1e-5)
    assert table.select("lower", "upper").to_numpy() == approx(
        expected.conf_int().reshape(-1, 2), rel=1e-6
    )
    statistics = model.inference.statistics
    assert [statistics[k] for k in ["log_likelihood", "aic", "bic"]] == approx(
        [expected.llf, expected.aic, expected.bic]
    )


@pytest.mark.parametrize("se", ["classical", "hc3", "cluster"])
def test_least_squares(se):
    table, group = houses("linear", gaps=False), np.arange(300) % 23
    kinds = {
        "classical": ("nonrobust", None),
        "hc3": ("HC3", None),
        "cluster": ("cluster", {"groups": group}),
    }
    kind, more = kinds[se]
    expected = sm.OLS(table["y"].to_numpy(), design(table)).fit(
        cov_type=kind, cov_kwds=more, use_t=True
    )
    model = fit_once(table.with_columns(g=group), group="g", se=se).model
    assert_table(model, expected)
    statistics = model.inference.statistics
    assert [statistics["r2"], statistics["adjusted_r2"]] == approx(
        [expected.rsquared, expected.rsquared_adj]
    )
    assert statistics["f"] == approx(expected.fvalue)
    assert statistics["test_p_value"] == approx(expected.f_pvalue, rel=1e-6, abs=0)


def test_no_intercept_keeps_every_level_of_the_first_category():
    table = houses("linear", gaps=False)
    x = np.column_stack([design(table)[:, 1:3], table["kind"].to_dummies().to_numpy()])
    expected = sm.OLS(table["y"].to_numpy(), x).fit()
    assert_table(fit_once(table, no_intercept=True).model, expected)


@pytest.mark.parametrize("task", ["binary", "multinomial"])
def test_maximum_likelihood(task):
    table = houses(task, gaps=False)
    y = np.unique(table["y"].to_numpy(), return_inverse=True)[1]
    expected = (sm.Logit if task == "binary" else sm.MNLogit)(y, design(table)).fit(
        disp=0, tol=1e-12
    )
    model = fit_once(table).model
    assert_table(model, expected)
    statistics = model.inference.statistics
    assert statistics["likelihood_ratio"] == approx(expected.llr, rel=1e-6)
    assert statistics["test_p_value"] == approx(expected.llr_pvalue, rel=1e-4, abs=0)
    assert statistics["pseudo_r2"] == approx(expected.prsquared, rel=1e-6)
    assert model.coefficient_table()["odds_ratio"].to_numpy() == approx(
        np.exp(expected.params.T.ravel())
    )


def test_robust_errors_of_a_logistic_model():
    table, group = houses("binary", gaps=False), np.arange(300) % 23
    x, y = design(table), table["y"].to_numpy()
    plain = sm.Logit(y, x).fit(disp=0, tol=1e-12)
    p, bread = plain.predict(), plain.cov_params()
    leverage = np.einsum("ij,jk,ik->i", x, bread, x) * p * (1 - p)
    scores = x * ((y - p) / (1 - leverage))[:, None]
    hc3 = np.sqrt(np.diag(bread @ scores.T @ scores @ bread))
    assert flat(fit_once(table, se="hc3").model.std_errors) == approx(hc3)
    options = {"groups": group, "use_correction": False}
    clustered = sm.Logit(y, x).fit(disp=0, tol=1e-12, cov_type="cluster", cov_kwds=options).bse
    found = fit_once(table.with_columns(g=group), group="g", se="cluster").model.std_errors
    assert flat(found) == approx(clustered * np.sqrt(23 / 22))


def test_variance_inflation():
    table = houses("linear", gaps=False).with_columns(age=pl.col("age") + pl.col("area"))
    expected = [variance_inflation_factor(design(table), j) for j in range(1, 5)]
    assert [term.vif for term in fit_once(table).model.terms] == approx([None, *expected])


def test_hc3_gives_no_number_for_a_level_with_one_row():
    table = houses("linear", gaps=False)
    table[0, "kind"] = "tower"
    errors = fit_once(table, se="hc3").model.std_errors
    assert [name for name, error in errors.items() if error is None] == ["kind[tower]"]


@pytest.mark.parametrize("task", ["linear", "binary"])
def test_ridge_has_the_intervals_and_effects_of_no_penalty(task):
    table = houses(task, gaps=False)
    ridge, free = (fit_once(table, alpha=alpha).model for alpha in (0.5, 0))
    found = ridge.coefficient_table().join(free.coefficient_table(), "term")
    assert found["lower"].to_list() == approx(found["lower_right"].to_list(), rel=1e-5)
    assert found["p_value"].is_null().all()
    for column in ["effect", "upper"]:
        own, right = (model.marginal_effects(table)[column].to_list() for model in (ridge, free))
        assert own == approx(right, rel=1e-5)


def test_ridge_with_more_terms_than_rows_says_why_it_has_no_intervals():
    table = pl.DataFrame(np.random.default_rng(0).normal(size=(20, 31))).rename({"column_0": "y"})
    model = fit_once(table, alpha=0.5).model
    assert model.marginal_effects(table)["lower"].is_null().all()
    assert "no fit without the ridge" in model.inference.explanation


def test_a_faint_ridge_gives_each_level_the_error_of_its_distance_from_the_baseline():
    table = houses("linear", gaps=False)
    expected = [0, *sm.OLS(table["y"].to_numpy(), design(table)).fit().bse[3:]]
    assert flat(fit_once(table, alpha=1e-7).model.std_errors)[3:] == approx(expected, rel=1e-4)


def test_the_lasso_gives_no_errors_and_says_why():
    table = houses("linear", gaps=False)
    model = fit_once(table, alpha=0.05, l1_ratio=1).model
    assert set(model.std_errors.values()) == {None}
    with pytest.raises(InputError, match="lasso"):
        model.predict_table(table, interval=0.9)


@pytest.mark.parametrize("task", ["binary", "multinomial"])
def test_firth_maximises_the_penalised_likelihood(task):
    table = houses(task, 40, gaps=False).select(x=pl.col("age") / 30 - 1, y="y")
    x, y = (
        sm.add_constant(table["x"].to_numpy()),
        np.unique(table["y"].to_numpy(), return_inverse=True)[1],
    )
    likelihood = sm.MNLogit(y, x)

    def cost(b):
        return -likelihood.loglike(b) - np.linalg.slogdet(-likelihood.hessian(b))[1] / 2

    expected = optimize.minimize(cost, np.zeros(2 * y.max()), jac="3-point", tol=1e-9).x
    assert flat(fit_once(table, firth=True).model.coefficients) == approx(expected, abs=1e-5)


def test_prediction_intervals():
    table, new = houses("linear", gaps=False), houses("linear", 20, seed=9, gaps=False)
    expected = sm.OLS(table["y"].to_numpy(), design(table)).fit().get_prediction(design(new))
    found = fit_once(table).model.predict_table(new, interval=0.8).select("lower", "upper")
    assert found.to_numpy() == approx(expected.conf_int(obs=True, alpha=0.2))


def test_probability_intervals():
    table, new = houses("binary", gaps=False), houses("binary", 20, seed=9, gaps=False)
    fitted = sm.GLM(table["y"].to_numpy(), design(table), sm.families.Binomial()).fit(tol=1e-13)
    found = fit_once(table).model.predict_table(new, interval=0.9).select("lower", "upper")
    assert found.to_numpy() == approx(fitted.get_prediction(design(new)).conf_int(alpha=0.1))


def test_intervals_for_several_classes_follow_the_delta_method():
    table = houses("multinomial", gaps=False)
    y, row = np.unique(table["y"].to_numpy(), return_inverse=True)[1], design(table)[0]
    fitted = sm.MNLogit(y, design(table)).fit(disp=0, tol=1e-12)

    def log_odds(b):
        return special.logit(special.softmax(np.r_[0, b.reshape(2, -1) @ row])[1])

    b = fitted.params.T.ravel()
    slope = optimize.approx_fprime(b, log_odds, 1e-8)
    reach = 1.959964 * np.sqrt(slope @ fitted.cov_params() @ slope)
    found = fit_once(table).model.predict_table(table[:1], interval=0.95)
    assert found.select("lower[mid]", "upper[mid]").row(0) == approx(
        special.expit(log_odds(b) + np.array([-reach, reach])), rel=1e-4
    )


def held_out(task, **options):
    """The test scores, and step 2's model with the test rows."""
    table = with_parts(houses(task, 600, gaps=False))
    train, test = (
        table.filter(is_test == (pl.col("part") == "test")).drop("part")
        for is_test in (False, True)
    )
    result = fit(table, fold_column="part", alpha=0.01, **options)
    return result.test, fit_once(train, alpha=0.01).model, train["y"].to_numpy(), test


def test_linear_scores():
    found, model, seen, test = held_out("linear")
    y, predicted, mean = test["y"].to_numpy(), model.predict(test), np.full(len(test), seen.mean())
    oracles = {
        "rmse": metrics.root_mean_squared_error,
        "mae": metrics.mean_absolute_error,
        "r2": metrics.r2_score,
    }
    for name, oracle in oracles.items():
        assert (found.scores[name].value, found.scores[name].baseline) == approx(
            (oracle(y, predicted), oracle(y, mean))
        )
        assert model.score(test)[name].value == approx(oracle(y, predicted))


def test_binary_scores():
    found, model, seen, test = held_out("binary", threshold=0.3)
    y, p = test["y"].to_numpy(), model.predict_proba(test)[:, 1]
    expected = {
        "loss": metrics.log_loss(y, p),
        "auc": metrics.roc_auc_score(y, p),
        "accuracy": metrics.accuracy_score(y, p >= 0.3),
        "precision": metrics.precision_score(y, p >= 0.3),
        "recall": metrics.recall_score(y, p >= 0.3),
        "pr_auc": metrics.average_precision_score(y, p),
        "brier": metrics.brier_score_loss(y, p),
        "gain": metrics.log_loss(y, np.full(len(y), seen.mean())) - metrics.log_loss(y, p),
    }
    assert {name: found.scores[name].value for name in expected} == approx(expected)
    assert found.confusion == approx(metrics.confusion_matrix(y, p >= 0.3))
    assert found.scores["loss"].baseline == approx(
        metrics.log_loss(y, np.full(len(y), seen.mean()))
    )


def test_scores_for_several_classes():
    found, model, _, test = held_out("multinomial")
    y, p = test["y"].to_numpy(), model.predict_proba(test)
    assert found.scores["loss"].value == approx(metrics.log_loss(y, p))
    assert found.scores["auc"].value == approx(metrics.roc_auc_score(y, p, multi_class="ovr"))
    assert found.scores["accuracy"].value == approx(metrics.accuracy_score(y, model.predict(test)))


def test_a_rounded_auc_stays_within_its_stated_error(monkeypatch):
    exact = held_out("binary")[0]
    monkeypatch.setattr("foldwise.metrics.tally.EXACT_RANKS_UP_TO", 0)
    monkeypatch.setattr("foldwise.metrics.tally._STEPS_PER_SPREAD", 4)
    rounded = held_out("binary")[0]
    assert 0 < abs(rounded.scores["auc"].value - exact.scores["auc"].value) <= rounded.auc_error


def test_a_threshold_from_the_folds_maximises_their_balanced_accuracy():
    table = with_parts(houses("binary", 400, gaps=False))
    y, p = [], []
    for fold in "abc":
        train, held = table.filter(~pl.col("part").is_in([fold, "test"])), table.filter(part=fold)
        y += held["y"].to_list()
        p += fit_once(train, drop="part").model.predict_proba(held)[:, 1].tolist()
    threshold = fit(table, fold_column="part", alpha=0, threshold="cv").model.target.threshold
    false_alarms, recall, _ = metrics.roc_curve(y, p)
    best = (1 + np.max(recall - false_alarms)) / 2
    assert metrics.balanced_accuracy_score(y, np.array(p) >= threshold) == approx(best)
