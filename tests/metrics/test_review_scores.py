"""KS, Gini, the calibration line and lift, against SciPy, statsmodels and closed forms."""

import functools
import operator

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from pytest import approx
from samples import fit, fit_once, houses
from scipy import special, stats
from sklearn.metrics import roc_auc_score

from foldwise.families import Gaussian
from foldwise.metrics.lift import lift_table
from foldwise.metrics.scores import summarise
from foldwise.metrics.tally import bucket_of, tally_classes
from foldwise.model.schema import Target
from foldwise.model.scorer import Scorer

LOG = sm.families.links.Log()
FAMILIES = {
    "linear": sm.families.Gaussian(),
    "binary": sm.families.Binomial(),
    "share": sm.families.Binomial(),
    "poisson": sm.families.Poisson(),
    "gamma": sm.families.Gamma(LOG),
    "tweedie": sm.families.Tweedie(LOG, 1.5),
}


def draw(kind, seed, slope, rows=600):
    rng = np.random.default_rng(seed)
    x, years = rng.normal(size=rows), rng.uniform(0.5, 2, rows)
    z = slope * x + seed / 3
    y = {
        "linear": 9 + z + rng.normal(size=rows),
        "binary": 1 * (z > rng.logistic(size=rows)),
        "share": rng.binomial(7, special.expit(z)) / 7,
        "poisson": rng.poisson(years * np.exp(z)),
        "gamma": rng.gamma(2, years * np.exp(z)),
        "tweedie": rng.gamma(rng.poisson(years * np.exp(z))),
    }[kind]
    return pl.DataFrame({"x": x, "years": years, "w": rng.integers(1, 4, rows), "y": y})


def gini_by_pairs(rates, sizes, totals):
    order = np.sign(rates[:, None] - rates)
    return totals @ order @ sizes / totals.sum() / sizes.sum()


@pytest.mark.parametrize("kind", FAMILIES)
def test_calibration_gini_and_lift_of_every_family(kind):
    family, new = FAMILIES[kind], draw(kind, 1, 0.5)
    has_exposure = kind in ("poisson", "gamma", "tweedie")
    options = {"task": kind, "exposure": "years"} if has_exposure else {}
    options = {"task": "logistic"} if kind == "share" else options
    model = fit_once(draw(kind, 0, 0.8), features=["x"], **options).model
    mean = model.predict_proba(new)[:, 1] if kind == "binary" else model.predict(new)
    y, w = new["y"].to_numpy(), new["w"].to_numpy()
    years = new["years"].to_numpy() if has_exposure else np.ones(len(y))
    z, scores = family.link(mean / years), model.score(new, weights="w")
    glm = functools.partial(sm.GLM, y, family=family, var_weights=w)
    line = glm(sm.add_constant(z), offset=np.log(years)).fit(tol=1e-12, cov_type="HC0")
    level = glm(np.ones(len(y)), offset=z + np.log(years)).fit(tol=1e-12, cov_type="HC0")
    for name, right in [("calibration_slope", line), ("calibration_intercept", level)]:
        score = scores[name]
        assert score.value == approx(right.params[-1], rel=1e-5)
        assert (score.lower + score.upper) / 2 == approx(score.value)
        assert 0.5 < (score.upper - score.value) / (2 * right.bse[-1]) < 2
    gini = gini_by_pairs(z, w * years, w * y)
    if kind == "binary":
        gini = 2 * roc_auc_score(y, z, sample_weight=w) - 1
    assert scores["gini"].value == approx(gini)
    assert scores["gini"].lower < gini < scores["gini"].upper
    assert ("ks" in scores) == (kind in ("binary", "share"))
    if "ks" in scores:
        sides = (np.repeat(z, np.round(7 * w * side).astype(int)) for side in (y, 1 - y))
        assert scores["ks"].value == approx(stats.ks_2samp(*sides).statistic)
    tenths, lift = np.argsort(-z).reshape(10, -1), model.lift(new.with_columns(years=1.0))
    assert lift["actual"].to_numpy() == approx(y[tenths].mean(axis=1))
    assert lift["predicted"].to_numpy() == approx((mean / years)[tenths].mean(axis=1))
    assert lift["lift"].to_numpy() == approx(y[tenths].mean(axis=1) / y.mean())
    assert lift["captured"].to_numpy() == approx(y[tenths].sum(axis=1).cumsum() / y.sum())


def test_long_tables_are_pooled_alike_however_they_are_cut():
    rng, rows = np.random.default_rng(0), 120_000
    z = 1000 + rng.normal(size=rows)
    y, w = 500 + z / 2 + rng.normal(size=rows), rng.uniform(1, 2, rows)
    scorer, found = Scorer(Gaussian(), Target("y", "number"), np.array([1000.0])), []
    for count in (1, 37):
        parts = np.array_split(np.arange(rows), count)
        tallies = (scorer.tally(z[at, None], y[at], w[at], at) for at in parts)
        tally = functools.reduce(operator.add, tallies)
        assert len(tally.ordering.entries.T) < 4000
        scores = summarise(tally)
        found.append([scores["calibration_slope"].value, lift_table(tally)[0].actual])
    assert found[0] == approx(found[1], rel=1e-9)
    assert found[0][0] == approx(np.polyfit(z, y, 1, w=np.sqrt(w))[0], rel=1e-4)
    top = z > np.quantile(z, 0.9, weights=w, method="inverted_cdf")
    assert found[0][1] == approx(np.average(y[top], weights=w[top]), abs=0.005)


def test_several_classes_average_ks_and_have_a_lift_each():
    table = houses("multinomial", gaps=False)
    model = fit_once(table).model
    pairs = zip(model.target.classes, model.predict_proba(table).T, strict=True)
    y = table["y"].to_numpy()
    gaps = [stats.ks_2samp(p[y == label], p[y != label]).statistic for label, p in pairs]
    assert model.score(table)["ks"].value == approx(np.mean(gaps))
    assert model.lift(table)["label"].to_list() == np.repeat(model.target.classes, 10).tolist()


def test_negative_targets_have_no_gini_or_lift():
    test = fit(houses("linear"), alpha=0).to_dict()["test"]
    assert "gini" not in test
    assert [tenth["lift"] for tenth in test["lift"]] == [None] * 10


def test_an_offset_leaves_the_baseline_ranks_unknown():
    table = draw("binary", 0, 1)
    result = fit(table, formula="y ~ x + offset(years)")
    test, scores = result.to_dict()["test"], result.model.score(table)
    for name in ("auc", "pr_auc", "ks", "gini"):
        assert test[f"baseline_{name}"] is scores[name].baseline is None
    assert fit(table, formula="y ~ x").to_dict()["test"]["baseline_auc"] == 0.5


def test_intervals_of_a_few_rows_stay_in_range():
    z, y = np.array([[-6.0], [5], [4], [6]]), np.array([0, 1, 0, 1])
    tally = tally_classes(z, y, np.ones(4), bucket_of(np.arange(4)), np.array([0.5, 0.5]), 0.5)
    scores = summarise(tally)
    assert 0 < scores["brier"].lower < scores["brier"].value < scores["brier"].upper == 1
    assert "calibration_slope" not in scores  # the predictions separate the classes
