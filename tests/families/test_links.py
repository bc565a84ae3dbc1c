"""Each link with each distribution that it suits, against statsmodels."""

import warnings
from functools import cache

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from pytest import approx
from scipy.special import ndtr

import foldwise
from foldwise.errors import InputError
from foldwise.families import Poisson, family_of
from foldwise.families.links import LINKS
from foldwise.numerics.ops import NUMPY
from foldwise.sklearn import AdditiveClassifier, AdditiveRegressor

PEER_LINKS = {
    "identity": sm.families.links.Identity(),
    "log": sm.families.links.Log(),
    "probit": sm.families.links.Probit(),
    "cloglog": sm.families.links.CLogLog(),
}
TARGETS = {
    "level": ({"task": "linear"}, sm.families.Gaussian, ["log"]),
    "won": ({}, sm.families.Binomial, ["probit", "cloglog", "log", "identity"]),
    "wins": ({"trials": "trials"}, sm.families.Binomial, ["probit", "log"]),
    "claims": ({"task": "poisson"}, sm.families.Poisson, ["identity"]),
    "size": ({"task": "gamma"}, sm.families.Gamma, ["identity"]),
}
CASES = [(target, link) for target, (*_, links) in TARGETS.items() for link in links]
ONCE = {"folds": 0, "test_size": 0, "no_report": True}


@cache
def table(rows=400):
    rng = np.random.default_rng(0)
    a, b, trials = *rng.uniform(-1, 1, (2, rows)), rng.integers(1, 20, rows)
    mean, chance = 1000 * (3 + a), 0.4 + 0.15 * a
    columns = {"a": a, "b": b, "known": rng.uniform(-0.05, 0.05, rows), "trials": trials}
    columns |= {"level": rng.normal(mean, 1500), "size": rng.gamma(4, mean / 4)}
    columns |= {"won": rng.binomial(1, chance), "wins": rng.binomial(trials, chance)}
    return pl.DataFrame(columns | {"claims": rng.poisson(3 + a)})


@cache
def fits(target, link):
    options, peer, _ = TARGETS[target]
    data, formula = table(), f"{target} ~ a + b + offset(known)"
    y = data[target].to_numpy()
    y = np.c_[y, data["trials"] - y] if "trials" in options else y
    x = sm.add_constant(data["a", "b"].to_numpy())
    with warnings.catch_warnings(action="ignore"):  # of links that can leave the range
        glm = sm.GLM(y, x, peer(PEER_LINKS[link]), offset=data["known"].to_numpy())
        right = glm.fit(tol=1e-12, tol_criterion="params")
    own = foldwise.fit(data, formula=formula, link=link, se="classical", **options, **ONCE)
    return own.model, right


@pytest.mark.parametrize(("target", "link"), CASES)
def test_estimates_errors_and_predictions(target, link, tmp_path):
    model, right = fits(target, link)
    model.save(tmp_path / "model.json")
    model = foldwise.load(tmp_path / "model.json")
    found = model.coefficient_table()
    assert found["coefficient"].to_numpy() == approx(right.params, rel=1e-6)
    assert found["std_error"].to_numpy() == approx(right.bse, rel=1e-6)
    assert any("ratio" in name for name in found.columns) == (link == "log")
    predicted = model.predict_table(table(), interval=0.9)
    assert predicted["probability" if target == "won" else "prediction"].to_numpy() == approx(
        right.mu, rel=1e-6
    )
    low, high = predicted["lower", "upper"].to_numpy().T
    if target == "won":
        ends = right.get_prediction(right.model.exog, offset=right.model.offset).conf_int(alpha=0.1)
        assert np.c_[low, high] == approx(ends, rel=1e-5)
    else:
        y = right.model.endog
        assert 0.85 < np.mean((low <= y) & (y <= high)) < 0.99


@pytest.mark.parametrize(("target", "link"), CASES)
def test_marginal_effects(target, link):
    model, right = fits(target, link)
    w = table()["trials"].to_numpy() if target == "wins" else None

    def effects(b):
        z = right.model.exog @ b + right.model.offset
        return b[1:] * np.average(PEER_LINKS[link].inverse_deriv(z), weights=w)

    jacobian = sm.tools.numdiff.approx_fprime(right.params, effects, centered=True)
    errors = np.sqrt(np.diag(jacobian @ right.cov_params() @ jacobian.T))
    found = model.marginal_effects(table())
    assert found["effect"].to_numpy() == approx(effects(right.params), rel=1e-5)
    assert found["std_error"].to_numpy() == approx(errors, rel=1e-4)


def test_classes_are_scored_by_the_links_chances():
    model, right = fits("won", "cloglog")
    assert model.score(table())["loss"].value == approx(-right.llf / len(table()))


@pytest.mark.parametrize("link", ["probit", "cloglog"])
def test_separation_is_found(link):
    data = table().with_columns(won=1 * (pl.col("a") > 0))
    result = foldwise.fit(data, formula="won ~ a + b", link=link, **ONCE)
    assert "separation" in [note.code for note in result.notes]


def test_the_additive_estimators_take_a_link():
    x = table()["a", "b"]
    classifier = AdditiveClassifier("none", link="probit").fit(x, table()["won"])
    intercept, *slopes = classifier.model_.coefficients.values()
    assert classifier.predict_proba(x)[:, 1] == approx(ndtr(intercept + x.to_numpy() @ slopes))
    regressor = AdditiveRegressor("none", link="log").fit(x, table()["level"])
    intercept, *slopes = regressor.model_.coefficients.values()
    assert regressor.predict(x, exposure=2) == approx(2 * np.exp(intercept + x.to_numpy() @ slopes))


def test_chances_keep_their_digits_in_the_tails():
    z = np.linspace(-37, 8, 2001)
    assert LINKS["probit"].inverse(NUMPY, z) == approx(ndtr(z), rel=1e-11, abs=0)
    assert LINKS["cloglog"].inverse(NUMPY, z) == approx(-np.expm1(-np.exp(z)), rel=1e-10, abs=0)


@pytest.mark.parametrize("link", ["identity", "log"])
def test_a_chance_is_held_from_0_to_1(link):
    far = table().head(2).with_columns(a=pl.Series([-1e3, 1e3]))
    assert fits("won", link)[0].predict_table(far)["probability"].to_list() == approx(
        [0, 1], abs=2e-6
    )


@pytest.mark.parametrize("link", ["probit", "cloglog", "log", "identity"])
def test_the_slope_is_that_of_the_loss_beyond_the_edges_too(link):
    family, rng = family_of("logistic", 2, link=link), np.random.default_rng(1)
    z = rng.normal(0, 20, (1, 1, 50))
    for y in np.array([[0.0], [1.0]]):
        below, above = (family.differentiate(z + s, y, np.ones(1))[0] for s in (-1e-6, 1e-6))
        family.differentiate(slope := z.copy(), y, np.ones(1))
        assert (above - below) / 2e-6 == approx(slope.ravel(), rel=1e-3, abs=1e-6)
        assert (family.curvature(z, y) >= 0).all()


def test_poissons_quasi_likelihood_takes_a_negative_target():
    y, w = np.array([-0.5, 2.0]), np.ones(2)
    for differentiate in (Poisson().differentiate, Poisson().differentiate_compiled):
        loss, _ = differentiate(z := np.zeros((2, 1, 1)), y, w)
        assert (z.ravel(), loss) == (approx(1 - y), approx([2 * np.log(2)]))


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("size ~ a", {"link": "probit"}, "identity, log"),
        ("log(size) ~ a", {"link": "log"}, "not both"),
        ("size ~ a | trials", {"link": "log"}, "Fixed effects"),
        ("won ~ a", {"link": "probit", "firth": True}, "logit link"),
        ("claims ~ a", {"link": "identity", "task": "poisson", "exposure": "trials"}, "log link"),
    ],
)
def test_a_link_that_does_not_suit_is_refused(formula, options, words):
    with pytest.raises(InputError, match=words):
        foldwise.fit(table(), formula=formula, **options, **ONCE)
