"""Counts, amounts, shares and offsets: `predict` agrees with statsmodels, and exports with it."""

import warnings
from functools import cache

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from export_support import assert_agrees, fit
from pytest import approx
from scipy.special import expit

import foldwise

LOG = sm.families.links.Log()


@cache
def policies(seed, count=200):
    rng = np.random.default_rng(seed)
    x, years, known = rng.normal(size=count), rng.uniform(0.5, 3, count), rng.normal(0, 0.3, count)
    mean, trials = years * np.exp(0.5 * x), rng.integers(1, 30, count)
    wins = rng.binomial(trials, expit(x + known))
    columns = {"x": x, "years": years, "known": known, "trials": trials, "wins": wins}
    columns |= {"claims": rng.poisson(mean), "size": rng.gamma(3, mean), "share": wins / trials}
    columns |= {"cost": rng.gamma(rng.poisson(mean), 5), "won": rng.binomial(1, expit(x + known))}
    return pl.DataFrame(columns)


POISSON, BINOMIAL = sm.families.Poisson(), sm.families.Binomial()
CASES = {
    "poisson": ("claims ~ x", {"task": "poisson", "exposure": "years"}, POISSON),
    "logged": ("claims ~ x + offset(log(years))", {"task": "poisson"}, POISSON),
    "gamma": ("size ~ x", {"task": "gamma", "exposure": "years"}, sm.families.Gamma(LOG)),
    "tweedie": (
        "cost ~ x",
        {"task": "tweedie", "exposure": "years"},
        sm.families.Tweedie(LOG, var_power=1.5),
    ),
    "trials": ("wins ~ x + offset(known)", {"task": "logistic", "trials": "trials"}, BINOMIAL),
    "share": ("share ~ x + offset(known)", {"task": "logistic"}, BINOMIAL),
    "classes": ("won ~ x + offset(known)", {"task": "logistic"}, BINOMIAL),
    "linear": ("size ~ x + offset(known)", {}, sm.families.Gaussian()),
    "transformed": ("log(size) ~ x + offset(log(years))", {}, None),
    "probit": ("won ~ x + offset(known)", {"link": "probit"}, None),
    "cloglog": ("share ~ x + offset(known)", {"task": "logistic", "link": "cloglog"}, None),
    "linear log": ("claims ~ x", {"task": "linear", "link": "log", "exposure": "years"}, None),
    "gamma identity": ("size ~ x + offset(known)", {"task": "gamma", "link": "identity"}, None),
    "curve": ("claims ~ s(x)", {"task": "poisson", "exposure": "years"}, None),
    "twice": ("claims ~ x + years + offset(known)", {"task": "poisson", "exposure": "years"}, None),
}


@cache
def model_of(case):
    formula, options, _ = CASES[case]
    return fit(policies(0), formula=formula, alpha=0, **options)


@pytest.mark.parametrize("case", [case for case, (*_, family) in CASES.items() if family])
def test_predictions_and_scores_agree_with_statsmodels(case):
    formula, _, family = CASES[case]
    model, target = model_of(case), "share" if case == "trials" else formula.split()[0]

    def parts(rows):
        offset = rows["known"] if "known" in formula else rows["years"].log()
        w = rows["trials"].to_numpy() if case == "trials" else np.ones(len(rows))
        return rows[target].to_numpy(), sm.add_constant(rows["x"].to_numpy()), offset.to_numpy(), w

    y, x, offset, w = parts(policies(0))
    known = sm.GLM(y, x, family, offset=offset, var_weights=w).fit(tol=1e-13)
    y, x, offset, w = parts(new := policies(1))
    mean, found = known.predict(x, offset=offset), model.predict_table(new, contributions=True)
    shown = found["probability" if case == "classes" else "prediction"].to_numpy()
    assert shown == approx(mean, rel=1e-5)
    margins = found.select("^contribution.*$").sum_horizontal().to_numpy()
    assert margins == approx(family.link(mean), abs=1e-5)
    assert model.predict(new.to_dicts()) == approx(model.predict(new), rel=1e-12)
    if model.family.has_deviance:
        deviance = family.deviance(y, mean, var_weights=w) / w.sum()
        assert model.score(new)["loss"].value == approx(deviance, rel=1e-5)


def test_a_transformed_target_keeps_its_offset():
    rows = [{"x": 0.3, "years": 1.0}, {"x": 0.3, "years": 4.0}]
    one, four = model_of("transformed").predict(rows)
    assert four == approx(4 * one)


@pytest.mark.parametrize("case", CASES)
def test_exports_and_saved_files_agree(engine, case, tmp_path):
    model_of(case).save(tmp_path / "m.json")
    model, rows = foldwise.load(tmp_path / "m.json"), policies(1)[:20]
    assert model == model_of(case)
    if case != "transformed":
        rows = rows.with_columns(x=pl.Series([1e6, -1e6, 1400, -1390, 1e300, *rows["x"][5:]]))
    if model.exposure:
        rows = rows.with_columns(years=pl.Series([0.0, *rows["years"][1:-2], 1e-300, 0]))
        with warnings.catch_warnings(action="ignore", category=foldwise.DataWarning):
            predicted = model.predict(rows)
        assert predicted[0] == predicted[-1] == 0 and np.isfinite(predicted).all()
    assert_agrees(engine, model, rows)


@pytest.mark.parametrize(
    ("case", "column", "wrong"),
    [
        ("poisson", "years", [-1.0, None, np.inf]),
        ("logged", "years", [-1.0, 0.0, None]),
        ("classes", "known", [None]),
        ("linear", "known", [None, np.inf]),
        ("share", "known", [None]),
    ],
)
def test_an_unknown_offset_gives_no_prediction(engine, case, column, wrong):
    model, rows = model_of(case), pl.DataFrame({"x": 0.5, column: [*wrong, 1.0]})
    for values in engine.predict(model, rows).values():
        assert [value is None for value in values] == [True] * len(wrong) + [False]
    for row in rows[:-1].to_dicts():
        for data in ([row], pl.DataFrame([row], rows.schema)):
            with pytest.raises(foldwise.InputError, match=column):
                model.predict(data)


def test_an_unscored_row_needs_no_exposure():
    rows = pl.DataFrame({"x": [0.1, 0.2, 0.3], "years": [1, 2, None], "claims": [1, 3, None]})
    with pytest.warns(foldwise.DataWarning) as caught:
        model_of("poisson").score(rows)
    assert [str(w.message) for w in caught] == ["Left out 1 row with no value in 'claims'."]
