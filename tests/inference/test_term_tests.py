"""Tests of whole terms, against statsmodels and refits."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from pytest import approx
from scipy import stats

import foldwise
from foldwise.inference import term_tests

ONCE = {"alpha": 0, "folds": 0, "test_size": 0}


@pytest.fixture(scope="module")
def data():
    rng, n = np.random.default_rng(0), 400
    table = pd.DataFrame({"x": rng.uniform(1, 3, n), "u": rng.normal(size=n)})
    table["g"], table["h"] = rng.choice(list("abcd"), n), rng.choice(list("pq"), n)
    table["region"] = np.where(table.g < "c", "north", "south")
    table["w"], table["firm"] = rng.integers(1, 4, n), rng.integers(0, 60, n)
    z = 0.5 * table.x + 0.4 * (table.g == "b") - 0.3 * table.u - 1
    return table.assign(
        y=z + rng.normal(size=n),
        ill=1 * (z > rng.logistic(size=n)),
        visits=rng.poisson(np.exp(z) * table.w),
        cost=rng.gamma(3, np.exp(z)),
        wins=rng.binomial(table.w, 1 / (1 + np.exp(-z))),
        kind=np.array(list("klm"))[np.digitize(z + rng.logistic(size=n), [-0.5, 0.8])],
    )


def found(data, formula, **options):
    return foldwise.fit(data, formula=formula, **ONCE | options).to_dict()["term_tests"]


@pytest.mark.parametrize("robust", [None, "hc3"])
def test_linear_terms_match_the_type_ii_table(data, robust):
    formula = "y ~ g * x + g * h + u"
    right = sm.stats.anova_lm(smf.ols(formula, data).fit(), typ=2, robust=robust).iloc[:-1]
    tests = found(data, formula, se=robust or "classical")
    assert set(tests) == set(right.index)
    for name, row in right.iterrows():
        assert tests[name] == approx({"statistic": row.F, "df": row.df, "p_value": row["PR(>F)"]})


GLMS = {
    "ill": ({}, sm.families.Binomial()),
    "visits": ({"task": "poisson", "exposure": "w"}, sm.families.Poisson()),
    "cost": ({"task": "gamma"}, sm.families.Gamma(sm.families.links.Log())),
}


@pytest.mark.parametrize("target", GLMS)
def test_a_main_effect_is_refitted_without_its_interaction(data, target):
    options, family = GLMS[target]
    exposure = data.w if "exposure" in options else None
    full, both, less = (
        smf.glm(f"{target} ~ {terms}", data, family=family, exposure=exposure).fit(tol=1e-12)
        for terms in ["x * g", "x + g", "x"]
    )
    tests = found(data, f"{target} ~ x * g", se="classical", **options)
    for name, (small, large) in {"g": (less, both), "x:g": (both, full)}.items():
        statistic = (small.deviance - large.deviance) / full.scale
        right = {"statistic": statistic, "df": 3, "p_value": stats.chi2.sf(statistic, 3)}
        if target == "cost":
            p = stats.f.sf(statistic / 3, 3, full.df_resid)
            right |= {"statistic": statistic / 3, "p_value": p}
        assert tests[name] == approx(right, rel=1e-5)


def test_several_classes_and_counts(data):
    rows = data.loc[data.index.repeat(data.w)].assign(k=lambda t: t.kind.map("klm".index))
    full, less = (smf.mnlogit(f, rows).fit(disp=0) for f in ["k ~ x + g", "k ~ x"])
    test = found(data, "kind ~ x + g", counts="w")["g"]
    assert (test["statistic"], test["df"]) == approx((2 * (full.llf - less.llf), 6))


def test_successes_out_of_trials(data):
    full, less = (
        smf.glm(f"wins + I(w - wins) ~ {terms}", data, family=sm.families.Binomial()).fit()
        for terms in ["x + g", "x"]
    )
    test = found(data, "wins ~ x + g", trials="w", se="classical")["g"]
    assert test["statistic"] == approx(less.deviance - full.deviance)


def test_clustered_errors_give_walds_test(data):
    fitted = smf.ols("y ~ x + g", data).fit(cov_type="cluster", cov_kwds={"groups": data.firm})
    right = fitted.f_test(np.eye(5)[1:4])
    test = found(data, "y ~ x + g", group="firm", se="cluster")["g"]
    assert test == approx({"statistic": right.fvalue, "df": 3, "p_value": right.pvalue})


def test_beside_fixed_effects(data):
    right = sm.stats.anova_lm(smf.ols("y ~ x + g + C(firm)", data).fit(), typ=2).loc["g"]
    test = found(data, "y ~ x + g | firm", se="classical")["g"]
    assert test == approx({"statistic": right.F, "df": 3, "p_value": right["PR(>F)"]})


@pytest.mark.parametrize("target", ["y", "ill"])
def test_the_shorter_way_for_a_long_label_gives_the_same(data, target, monkeypatch):
    monkeypatch.setattr(term_tests, "_MOST_WORK", 0)
    right = found(data, f"{target} ~ x * g + u")
    monkeypatch.setattr(term_tests, "_MANY", 1)
    assert found(data, f"{target} ~ x * g + u") == {k: approx(v) for k, v in right.items()}


def test_a_label_with_hundreds_of_levels():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"g": np.arange(900) % 300, "x": rng.normal(size=900)})
    table["y"] = 1000 + table.x + rng.normal(size=900)
    full, less = (smf.ols(f, table).fit() for f in ["y ~ x + C(g)", "y ~ x"])
    test = found(table, "y ~ x + C(g)")["g"]
    assert list(test.values()) == approx(np.array(full.compare_f_test(less))[[0, 2, 1]])


def test_a_large_job_says_that_it_uses_walds_test(data, monkeypatch):
    monkeypatch.setattr(term_tests, "_MOST_WORK", 0)
    result = foldwise.fit(data, formula="ill ~ x + g", **ONCE).to_dict()
    right = smf.logit("ill ~ x + g", data).fit(disp=0).wald_test(np.eye(5)[1:4], scalar=True)
    assert result["term_tests"]["g"]["statistic"] == approx(right.statistic)
    assert "Wald" in result["inference"]["term_test_method"]


@pytest.mark.parametrize("target", ["y", "ill"])
def test_a_column_that_another_repeats_has_no_test(data, target):
    tests = found(data, f"{target} ~ region + g + x")
    assert "region" not in tests
    model = smf.ols if target == "y" else smf.logit
    full, less = (model(f"{target} ~ x + {term}", data).fit(disp=0) for term in ["g", "region"])
    right = full.compare_f_test(less)[0] if target == "y" else 2 * (full.llf - less.llf)
    assert (tests["g"]["statistic"], tests["g"]["df"]) == approx((right, 2))


def test_a_column_takes_its_powers_and_its_missing_flag(data):
    gaps = data.assign(x=data.x.mask(data.index < 30))
    filled = gaps.assign(flag=gaps.x.isna(), x=gaps.x.fillna(0))
    full, less = (smf.ols(f, filled).fit() for f in ["y ~ x + I(x**2) + flag + u", "y ~ u"])
    test = found(gaps, "y ~ poly(x, 2) + u", missing="impute")["x"]
    assert list(test.values()) == approx(np.array(full.compare_f_test(less))[[0, 2, 1]])
    assert found(data, "y ~ ns(x, 4) + u")["x"]["df"] == 4


def test_a_term_at_its_bound_is_left_out(data):
    tests, right = found(data, "ill ~ x + g + u", increasing=["u"]), found(data, "ill ~ x + g")
    assert tests == {name: approx(test) for name, test in right.items()}


def test_no_test_under_a_penalty(data):
    result = foldwise.fit(data, formula="y ~ x + g", **ONCE | {"alpha": 0.1}).to_dict()
    assert result["term_tests"] == {}
    assert "--alpha 0" in result["inference"]["term_test_method"]


def test_a_curve_is_tested_together_with_its_slope(data):
    tests = found(data, "y ~ s(x) + g")
    assert list(tests) == ["x", "g"] and tests["x"]["p_value"] < 1e-3


def test_no_robust_test_of_a_level_with_one_row(data):
    lone = data.assign(g=data.g.mask(data.index == 0, "e"))
    assert list(found(lone, "y ~ x + g", se="hc3")) == ["x"]


def test_show_and_the_report_have_them(data, run, tmp_path):
    result = foldwise.fit(data, formula="ill ~ x + g", out=tmp_path / "m", **ONCE)
    statistic = f"{result.to_dict()['term_tests']['g']['statistic']:.4g}"
    for page in [run("show", "m").stdout, (tmp_path / "m/report.html").read_text("utf-8")]:
        assert statistic in page.partition("Tests of whole terms")[2]
