"""Average marginal effects, against statsmodels, closed forms and the model's own predictions."""

import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from pytest import approx

import foldwise
from foldwise.model.interpreting import averaging

ONCE = {"alpha": 0, "folds": 0, "test_size": 0}


@pytest.fixture(scope="module")
def data():
    rng, n = np.random.default_rng(1), 600
    table = pd.DataFrame({"x": rng.uniform(1, 3, n), "flag": rng.integers(0, 2, n)})
    table["g"], table["w"] = rng.choice(list("abc"), n), rng.integers(1, 4, n)
    table["member"] = rng.random(n) < 0.4
    z = 0.5 * table.x + 0.4 * (table.g == "b") - 0.3 * table.flag - 1
    return table.assign(
        y=z + np.sin(3 * table.x) + rng.normal(size=n) / 2,
        ill=1 * (z > rng.logistic(size=n)),
        visits=rng.poisson(np.exp(z) * table.w),
        cost=rng.gamma(3, np.exp(z)),
        wins=rng.binomial(table.w, 1 / (1 + np.exp(-z))),
        kind=np.digitize(z + rng.logistic(size=n), [-0.5, 0.8]),
    )


def fit(data, formula, **options):
    return foldwise.fit(data, formula=formula, **ONCE | options).model


def effects(model, data, **options):
    table = model.marginal_effects(data, **options)
    return {term: (effect, error) for term, effect, error, *_ in table.rows()}


def test_a_logistic_model_matches_statsmodels(data):
    right = smf.logit("ill ~ x + flag", data).fit(disp=0).get_margeff(dummy=True)
    table = fit(data, "ill ~ x + flag").marginal_effects(data).drop("term").to_numpy()
    assert table == approx(np.c_[right.margeff, right.margeff_se, right.conf_int()], rel=1e-5)


def test_several_classes_match_statsmodels(data):
    right = smf.mnlogit("kind ~ x + w", data).fit(disp=0).get_margeff()
    table = fit(data, "kind ~ x + w", task="logistic").marginal_effects(data)
    assert table["class"].to_list() == list("001122")
    assert table["effect"].to_numpy() == approx(right.margeff.T.ravel(), rel=1e-5)
    assert table["std_error"].to_numpy() == approx(right.margeff_se.T.ravel(), rel=1e-4)


LOG = sm.families.links.Log()
GLMS = {
    "y": ({}, sm.families.Gaussian()),
    "visits": ({"task": "poisson", "exposure": "w"}, sm.families.Poisson()),
    "cost": ({"task": "gamma"}, sm.families.Gamma(LOG)),
    "wins": ({"trials": "w"}, sm.families.Binomial()),
}


@pytest.mark.parametrize("target", GLMS)
def test_through_transforms_powers_and_interactions(data, target):
    options, family = GLMS[target]
    exposure = data.w if "exposure" in options else None
    left = "wins + I(w - wins)" if target == "wins" else target
    right = smf.glm(
        f"{left} ~ np.log(x) * g + I(x**2) + member", data, family=family, exposure=exposure
    ).fit(tol=1e-12)

    def by_hand(high, low, apart):
        def effect(b):
            means = []
            for rows in (high, low):
                levels = np.c_[rows.g == "b", rows.g == "c"]
                log = np.log(rows[["x"]].to_numpy())
                x = np.c_[np.ones(len(rows)), levels, rows.member, log, log * levels, rows.x**2]
                each = right.model.predict(b, x, exposure=exposure)
                means.append(np.average(each, weights=data.w if target == "wins" else None))
            return (means[0] - means[1]) / apart

        b = right.params.to_numpy()
        gradient = np.array([effect(b + h) - effect(b - h) for h in 1e-4 * np.eye(len(b))]) / 2e-4
        return approx((effect(b), np.sqrt(gradient @ right.cov_params() @ gradient)), rel=1e-4)

    model = fit(data, f"{target} ~ log(x) * g + I(x^2) + member", se="classical", **options)
    assert effects(model, data) == {
        "x": by_hand(data.assign(x=data.x + 1e-4), data.assign(x=data.x - 1e-4), 2e-4),
        "g[b]": by_hand(data.assign(g="b"), data.assign(g="a"), 1),
        "g[c]": by_hand(data.assign(g="c"), data.assign(g="a"), 1),
        "member[True]": by_hand(data.assign(member=True), data.assign(member=False), 1),
    }


def test_a_transformed_target_is_in_its_own_units(data):
    model, right = fit(data, "log(cost) ~ x"), smf.ols("np.log(cost) ~ x", data).fit()
    mean, slope = model.predict(data), right.params["x"]
    gradient = np.array([slope * mean.mean(), (mean * (1 + slope * data.x)).mean()])
    error = np.sqrt(gradient @ right.cov_params() @ gradient)
    assert effects(model, data)["x"] == approx((slope * mean.mean(), error), rel=1e-5)


@pytest.mark.parametrize("formula", ["y ~ s(x, g)", "y ~ ns(x, 4) * g"])
def test_curves_and_pairs_follow_the_predictions(data, formula):
    model, rows = fit(data, formula), data[data.x.between(1.1, 2.9)]
    found, predict = (
        effects(model, rows),
        lambda **cells: model.predict(rows.assign(**cells)).mean(),
    )
    slope = (predict(x=rows.x + 1e-5) - predict(x=rows.x - 1e-5)) / 2e-5
    assert found["x"][0] == approx(slope, rel=1e-3)
    assert found["g[b]"][0] == approx(predict(g="b") - predict(g="a"))
    assert found["g[b]"][1] == approx(0.5 * np.sqrt(2 / 200), rel=0.3)


def test_a_slope_and_its_curve_do_not_add_their_errors():
    """Under a long tail and a rare class, the two all but cancel."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"a": rng.lognormal(0, 0.7, 3000)})
    table["b"] = table.a * rng.lognormal(0, 0.4, 3000)
    chance = 1 / (1 + np.exp(4 + 2 * np.log(table.a * table.b)))
    found = []
    for _ in range(12):
        rows = table.assign(ill=1 * (rng.random(3000) < chance))
        found.append(effects(fit(rows, "ill ~ s(a, b)"), rows)["a"])
    effect, error = np.transpose(found)
    assert 0.6 < error.mean() / effect.std(ddof=1) < 2


def test_through_arithmetic_on_several_columns(data):
    model = fit(data, "y ~ I(w / x^2) + I(w > 2) + cut(x, c(0, 2, 3)) + I(x * (g == 'b')) + g")
    _, ratio, step, interval, product, level, _ = model.coefficients.values()
    rows = data.assign(x=data.x.round(1))  # some lie on the breaks
    assert [effect for effect, _ in effects(model, rows).values()][:5] == approx(
        [
            ratio * (rows.x**-2).mean(),
            (-2 * ratio * rows.w / rows.x**3 + product * (rows.g == "b")).mean(),
            step,
            interval,
            level + product * rows.x.mean(),
        ]
    )


def test_beside_fixed_effects(data):
    model = fit(data, "y ~ x | g", se="classical")
    assert effects(model, data) == {"x": approx((model.coefficients["x"], model.std_errors["x"]))}


def test_counts_are_repeated_rows_in_any_pieces(data, tmp_path, monkeypatch):
    model = fit(data, "ill ~ x * g")
    right = effects(model, data.loc[data.index.repeat(data.w)])
    monkeypatch.setattr(averaging, "_CELLS_AT_ONCE", 1)
    for part in range(3):
        data[part::3].to_parquet(tmp_path / f"{part}.parquet")
    assert effects(model, tmp_path, counts="w") == {k: approx(v) for k, v in right.items()}


@pytest.mark.parametrize("option", ["counts", "weights"])
def test_rows_weigh_as_they_did_in_training(data, option):
    model = fit(data, "ill ~ x", **{option: "w"})
    right = smf.logit("ill ~ x", data.loc[data.index.repeat(data.w)]).fit(disp=0).get_margeff()
    assert effects(model, data)["x"][0] == approx(right.margeff[0], rel=1e-5)
    with pytest.warns(foldwise.DataWarning, match="weighed by 'w'"):
        equal = effects(model, data.drop(columns="w"))
    assert equal == effects(model, data.assign(one=1), weights="one")


@pytest.mark.parametrize("term", ["dose", "log(dose)", "I(dose * x)"])
def test_two_values_in_training_give_the_change_between_them(data, term):
    rows = data.assign(dose=10 + 15 * data.flag)
    model = fit(rows, f"ill ~ x + {term}" + " + dose" * ("*" in term))
    low, high = (model.predict_table(rows.assign(dose=d))["probability"].mean() for d in (10, 25))
    assert effects(model, rows.assign(dose=10))["dose"][0] == approx(high - low)


def test_a_third_value_keeps_the_slope_where_the_rows_given_have_two(data):
    model, rows = fit(data, "ill ~ w"), data[data.w < 3]
    p = model.predict_table(rows)["probability"].to_numpy()
    assert effects(model, rows)["w"][0] == approx(model.coefficients["w"] * np.mean(p * (1 - p)))


def test_trials_that_are_also_named_count_once(data):
    model = fit(data, "wins ~ x", trials="w")
    assert effects(model, data, weights="w") == effects(model, data)


def test_a_slope_is_averaged_where_the_number_is_known(data):
    gaps = data.assign(x=data.x.mask(data.index < 100), twice=2 * data.flag)
    model = fit(gaps, "y ~ x + flag + twice")
    with pytest.warns(foldwise.DataWarning, match="missing"):
        found = effects(model, gaps)
    assert found["x"] == approx((model.coefficients["x"], model.std_errors["x"]))
    assert found["twice"] == (None, None)


def test_what_cannot_be_known_is_null(data):
    lasso = fit(data, "y ~ x", alpha=0.01, l1_ratio=1)
    assert effects(lasso, data)["x"] == (approx(lasso.coefficients["x"]), None)
    zeros = data.assign(w=data.w - 1)
    with pytest.warns(foldwise.DataWarning, match="no average slope"):
        assert effects(fit(zeros, "y ~ sqrt(w)"), zeros)["w"] == (None, None)
    with pytest.raises(foldwise.InputError, match="no row"):
        lasso.marginal_effects(data.assign(w=0), weights="w")


def test_the_command(data, run):
    data.to_csv("rows.csv", index=False)
    model = fit(data, "ill ~ x + g", out="m")
    printed = json.loads(run("effects", "m", "rows.csv", "--json").stdout)["effects"]
    assert printed == [approx(row) for row in model.marginal_effects(data).to_dicts()]
    assert f"{printed[0]['effect']:.4g}" in run("effects", "m", "rows.csv").stdout
