"""Whole fits of each family with a deviance, against statsmodels and closed forms."""

import copy

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from pytest import approx
from scipy.special import expit

import foldwise
from foldwise import ConvergenceError, InputError

ONCE = {"alpha": 0, "folds": 0, "test_size": 0, "no_report": True}
LOG = sm.families.links.Log()
CASES = {
    "claims": ({"task": "poisson", "exposure": "years"}, sm.families.Poisson()),
    "size": ({"task": "gamma", "exposure": "years"}, sm.families.Gamma(LOG)),
    "cost": ({"task": "tweedie", "power": 1.3, "exposure": "years"}, sm.families.Tweedie(LOG, 1.3)),
    "won": ({"trials": "bids"}, sm.families.Binomial()),
    "share": ({"task": "logistic"}, sm.families.Binomial()),
}
every_family = pytest.mark.parametrize("target", CASES)


@pytest.fixture(scope="module")
def table():
    rng, rows = np.random.default_rng(11), 600
    data = pd.DataFrame({"age": rng.uniform(18, 80, rows), "zone": rng.choice(list("abc"), rows)})
    z = 0.5 - 0.02 * data.age + 0.5 * (data.zone == "b")
    data["years"], data["bids"] = rng.uniform(0.2, 3, rows), rng.integers(1, 30, rows)
    data["claims"] = rng.poisson(data.years * np.exp(z))
    data["size"] = rng.gamma(2, 500 * data.years * np.exp(z))
    data["cost"] = rng.gamma(2 * data.claims, 500)
    data["won"] = rng.binomial(data.bids, expit(z + rng.normal(0, 0.5, rows)))
    data["share"] = data.won / data.bids
    data["part"] = np.resize(["a", "b", "c", "test"], rows)
    return data.assign(w=rng.uniform(0.5, 2, rows), times=rng.integers(1, 4, rows))


def fit(data, target, right="age + zone", **options):
    return foldwise.fit(data, formula=f"{target} ~ {right}", **(CASES[target][0] | options))


def glm(data, target, right="age + zone", **more):
    left = "won + I(bids - won)" if target == "won" else target
    exposure = data.years if "exposure" in CASES[target][0] else None
    family = copy.copy(CASES[target][1])  # a fit leaves its trials in the family
    return smf.glm(f"{left} ~ {right}", data, family=family, exposure=exposure, **more).fit(
        tol=1e-13
    )


def means(fitted, data, target):
    exposure = data.years if "exposure" in CASES[target][0] else None
    return fitted.predict(data, exposure=exposure).to_numpy()


def seen(data, target):
    """The targets and the weights."""
    return (data.share, data.bids) if target == "won" else (data[target], np.ones(len(data)))


def mean_deviance(data, target, predicted):
    y, w = seen(data, target)
    return CASES[target][1].deviance(y, predicted, var_weights=w) / w.sum()


def ordered(values):
    return np.asarray(values)[[0, 3, 1, 2]]  # statsmodels puts the levels first


def listed(by_term):
    return list(by_term.values())


@every_family
def test_classical_statistics_are_those_of_a_glm(table, target):
    right, model = glm(table, target), fit(table, target, se="classical", **ONCE).model
    assert listed(model.coefficients) == approx(ordered(right.params), rel=1e-7)
    assert listed(model.std_errors) == approx(ordered(right.bse), rel=1e-6)
    statistics = model.inference.statistics
    assert statistics["deviance"] == approx(right.deviance)
    assert statistics["dispersion"] == approx(right.pearson_chi2 / right.df_resid)
    assert statistics["pseudo_r2"] == approx(1 - right.deviance / glm(table, target, "1").deviance)
    if target in ("claims", "won"):
        assert statistics["aic"] == approx(right.aic)
        gained = glm(table, target, "1").deviance - right.deviance
        assert statistics["likelihood_ratio"] == approx(gained)
    elif target == "size":
        shape = len(table) / right.deviance
        density = sm.families.Gamma(LOG).loglike(table["size"], right.mu, scale=1 / shape)
        assert statistics["log_likelihood"] == approx(density)
    else:
        assert "aic" not in statistics


@every_family
def test_hc3_leaves_out_each_row_and_the_default_is_near_it(table, target):
    right, (y, w) = glm(table, target), seen(table, target)
    x, mu, family = right.model.exog, np.asarray(right.mu), CASES[target][1]
    slope = 1 / family.link.deriv(mu)
    variance = mu * (1 - mu) if target in ("won", "share") else family.variance(mu)
    information = np.asarray(w * slope**2 / variance)
    inverse = np.linalg.inv(x.T * information @ x)
    leverage = information * np.einsum("ij,jk,ik->i", x, inverse, x)
    scores = x * np.asarray(w * (y - mu) * slope / variance / (1 - leverage))[:, None] @ inverse
    for se, closeness in [("hc3", 1e-6), (None, 0.02)]:
        model = fit(table, target, se=se, **ONCE).model
        assert model.inference.method == "hc3"
        assert listed(model.std_errors) == approx(
            ordered(np.linalg.norm(scores, axis=0)), closeness
        )


@every_family
def test_held_out_scores_and_their_baseline(table, target):
    result = fit(table, target, fold_column="part", alpha=0)
    train, test = table[table.part != "test"], table[table.part == "test"]
    predicted, null = (means(glm(train, target, r), test, target) for r in ("age + zone", "1"))
    loss, baseline = (mean_deviance(test, target, own) for own in (predicted, null))
    scores, (y, w) = result.test.scores, seen(test, target)
    assert (scores["loss"].value, scores["loss"].baseline) == approx((loss, baseline))
    assert scores["d2"].value == approx(1 - loss / baseline)
    assert scores["balance"].value == approx(w @ predicted / (w @ y))
    assert result.validation.scores["loss"].value == approx(result.cv_loss)
    assert result.validation.scores["loss"].baseline == approx(result.cv_baseline)


@every_family
def test_a_saved_model_scores_new_rows(table, target):
    scores = fit(table[:400], target, **ONCE).model.score(table[400:])
    for right, value in [("age + zone", scores["loss"].value), ("1", scores["loss"].baseline)]:
        predicted = means(glm(table[:400], target, right), table[400:], target)
        assert value == approx(mean_deviance(table[400:], target, predicted))


@every_family
@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
def test_a_penalised_fit_meets_its_optimality_conditions(table, target, l1_ratio):
    data = table.assign(noise=np.random.default_rng(1).normal(size=len(table)))
    y, w = seen(data, target)
    alpha = 0.01 * (data.cost.mean() ** 0.7 if target == "cost" else 1)
    model = fit(data, target, "age + noise", **ONCE | {"alpha": alpha, "l1_ratio": l1_ratio}).model
    mu, x = model.predict(data), data[["age", "noise"]].to_numpy()
    power = {"size": 2, "cost": 1.3}.get(target, 1)
    sd = np.sqrt(np.cov(x.T, aweights=w, ddof=0).diagonal())
    gradient = (x / sd).T @ (w * (mu - y) * mu ** (1 - power)) / w.sum()
    b = np.array([model.coefficients[name] for name in ("age", "noise")]) * sd
    pull = -(gradient + alpha * (1 - l1_ratio) * b) / alpha
    assert b[0] < 0
    assert pull[b != 0] == approx(l1_ratio * np.sign(b[b != 0]), abs=1e-6)
    assert (np.abs(pull) <= l1_ratio + 1e-6).all()


@every_family
@pytest.mark.parametrize(("solver", "tolerance"), [("gd", 1e-6), ("sgd", 2e-2)])
def test_descent_reaches_the_same_fit(table, target, solver, tolerance):
    model = fit(table, target, solver=solver, **ONCE).model
    assert listed(model.coefficients) == approx(ordered(glm(table, target).params), abs=tolerance)


@every_family
def test_weights_are_those_of_a_glm(table, target):
    model = fit(table, target, weights="w", **ONCE).model
    right = glm(table, target, var_weights=table.w)
    assert listed(model.coefficients) == approx(ordered(right.params), rel=1e-7)


@pytest.mark.parametrize("target", ["claims", "size", "cost"])
def test_counts_are_repeated_rows(table, target):
    repeated = fit(table.loc[table.index.repeat(table.times)], target, se="hc3", **ONCE).model
    counted = fit(table, target, counts="times", se="hc3", **ONCE).model
    assert counted.coefficients == approx(repeated.coefficients)
    assert counted.std_errors == approx(repeated.std_errors)


@pytest.mark.parametrize("target", ["claims", "size", "cost"])
@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize("factor", [1e-9, 1e12])
def test_the_units_of_the_target_only_move_the_intercept(table, target, l1_ratio, factor):
    usual = fit(table, target, l1_ratio=l1_ratio, repeats=1)
    scaled = fit(
        table.assign(**{target: table[target] * factor}), target, l1_ratio=l1_ratio, repeats=1
    )
    assert len(scaled.cv) == len(usual.cv)
    assert scaled.model.predict(table) == approx(factor * usual.model.predict(table), rel=2e-3)


@every_family
@pytest.mark.parametrize("option", [{"group": "firm"}, {"time": "firm"}, {"folds": "loo"}])
def test_other_ways_to_split(table, target, option):
    data = table[:120].assign(firm=np.arange(120) // 2)
    result = fit(data, target, alpha=0, no_report=True, **option)
    assert listed(result.model.coefficients) == approx(ordered(glm(data, target).params), rel=1e-6)
    assert 0 < result.cv_loss < 2 * result.cv_baseline


def test_a_fold_is_not_upset_by_a_row_whose_margin_is_huge(table):
    data = table.assign(age=table.age.mask(table.index == 0, -1e6))
    result = fit(data, "claims", fold_column="part", alpha=[0, 1])
    assert len(result.cv) == 2
    assert np.isfinite(result.model.predict(data.assign(age=-1e12))).all()


@pytest.mark.parametrize(("target", "words"), [("claims", "above 0"), ("won", "above 0")])
def test_a_level_with_only_zeros_is_named(table, target, words):
    data = table.assign(**{target: table[target].mask(table.zone == "c", 0)})
    [note] = [note for note in fit(data, target).notes if note.code == "separation"]
    assert note.columns == ("zone",)
    assert f"no row with zone[c] is {words}" in note.message
    with pytest.raises(ConvergenceError, match=r"zone\[c\]"):
        fit(data, target, **ONCE)


def test_a_number_that_parts_the_zeros_from_the_rest_is_named(table):
    data = table.assign(dose=np.where(table.claims > 0, 0, table.w * (table.age > 60)))
    with pytest.raises(ConvergenceError, match="'dose' separates the zeros of 'claims'"):
        fit(data, "claims", "age + dose", **ONCE)


def test_a_perfect_fit_of_counts_is_no_separation():
    data = pd.DataFrame({"x": [0, 1, 2, 3.0], "y": [1, 2, 4, 8]})
    model = foldwise.fit(data, formula="y ~ x", task="poisson", **ONCE).model
    assert listed(model.coefficients) == approx([0, np.log(2)], abs=1e-9)


@pytest.mark.parametrize(
    ("target", "column", "value", "words"),
    [
        (
            "claims",
            "claims",
            -1,
            "value is -1. The target of a poisson model must be 0 or more",
        ),
        ("size", "size", 0, "must be above 0. For amounts with zeros, use --task tweedie"),
        ("cost", "cost", -2.5, "value is -2.5"),
        ("share", "share", 1.2, "value is 1.2. The target of a logistic model must be from 0"),
        ("won", "won", 99, "value is 99. Successes run from 0 to the number of trials"),
        ("size", "years", 0, "value is 0. Nothing can have happened there"),
        ("claims", "years", -1, "value is -1. --exposure needs a number, 0 or more"),
        ("claims", "years", None, "cell is empty"),
        ("won", "bids", None, "cell is empty. --trials needs"),
    ],
)
def test_a_value_out_of_range_is_refused_with_its_line(
    tmp_path, table, target, column, value, words
):
    data = table.astype({column: float})
    data.loc[40, column] = value
    data.to_csv(tmp_path / "t.csv", index=False)
    with pytest.raises(InputError, match=f"Column '{column}', line 42") as error:
        fit(tmp_path / "t.csv", target, missing="impute")
    assert words in error.value.message


@pytest.mark.parametrize(("target", "size"), [("claims", "years"), ("won", "bids")])
def test_rows_where_nothing_could_happen_are_left_out(table, target, size):
    data = pd.concat([table, table[:3].assign(**{target: 0, size: 0})])
    result = fit(data, target, **ONCE)
    assert result.model.coefficients == approx(fit(table, target, **ONCE).model.coefficients)
    assert f"Left out 3 rows with 0 in '{size}'." in [note.message for note in result.notes]


def test_failures_beside_the_trials_are_a_leak(table):
    result = fit(table.assign(lost=table.bids - table.won), "won", "age + lost", **ONCE)
    assert [note.columns for note in result.notes if note.code == "leak"] == [("lost",)]


def test_shares_are_not_taken_for_successes(table):
    with pytest.raises(InputError, match="holds shares"):
        foldwise.fit(table, formula="share ~ age", trials="bids")


def test_numbers_called_labels_stay_classes(table):
    data = table.assign(grade=np.resize([0, 0.5, 1], len(table)))
    model = foldwise.fit(data, "grade", features="age", categorical="grade", **ONCE).model
    assert model.target.classes == ("0", "0.5", "1")


@pytest.mark.parametrize("family", [sm.families.Gaussian(), sm.families.Binomial()])
@pytest.mark.parametrize("options", [{}, {"folds": "loo"}])
def test_an_offset_reaches_the_fit_and_the_baseline(table, family, options):
    is_linear = isinstance(family, sm.families.Gaussian)
    data = table[: 600 if is_linear else 80].assign(
        y=table.claims if is_linear else 1 * (table.claims > 0)
    )
    result = foldwise.fit(
        data[["y", "age", "years"]], formula="y ~ . + offset(log(years))", alpha=0, **options
    )
    is_test = (result.splits.table()["part"] == "test").to_numpy()

    def predict(right, train, rows):
        fitted = smf.glm(f"y ~ {right}", train, family=family, offset=np.log(train.years)).fit()
        return fitted.predict(rows, offset=np.log(rows.years)).to_numpy()

    assert result.model.predict_table(data)[:, -1].to_numpy() == approx(predict("age", data, data))
    test, loss = data[is_test], result.test.scores["loss"]
    for right, value in [("age", loss.value), ("1", loss.baseline)]:
        deviance = family.deviance(test.y, predict(right, data[~is_test], test))
        assert value == approx(deviance / len(test) / (1 if is_linear else 2))
    assert result.validation.scores["loss"].baseline == approx(result.cv_baseline)


def test_shapes_leave_the_exposure_in_the_baseline(table):
    rng = np.random.default_rng(2)
    data = table.assign(claims=rng.poisson(table.years * np.exp(1 + np.sin(table.age / 6))))
    options = {"features": ["age"], "fold_column": "part", **CASES["claims"][0]}
    shaped, straight = (
        foldwise.fit(data, "claims", shapes=s, **options) for s in ("curves", "none")
    )
    assert shaped.model.shapes
    assert shaped.test.scores["loss"].baseline == approx(straight.test.scores["loss"].baseline)
    assert shaped.test.scores["loss"].value < straight.test.scores["loss"].value / 2


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"formula": "claims ~ age", "exposure": "years"}, "needs a log link"),
        ({"formula": "won ~ age", "trials": "bids", "task": "poisson"}, "makes a logistic model"),
        ({"formula": "claims ~ age", "power": 1.5}, "is for"),
        ({"formula": "log(size) ~ age", "task": "gamma"}, "has a link of its own"),
        ({"formula": "zone ~ age + offset(w)"}, "more than two classes"),
        ({"formula": "claims ~ age * offset(w)"}, "stands alone"),
        ({"formula": "claims ~ age", "task": "poisson", "firth": True}, "is for logistic"),
    ],
)
def test_options_that_do_not_go_together(table, options, words):
    with pytest.raises(InputError, match=words):
        foldwise.fit(table, **options)
