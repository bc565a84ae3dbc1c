"""Fixed effects beside counts, amounts and classes, against fixest 0.14.2 and dummy columns.

The real table is Grunfeld's (1958) investment panel of 11 firms and 20 years, from statsmodels.
"""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from samples import fit, fit_once, flat, noted, notes
from statsmodels.datasets import grunfeld

import foldwise

pytestmark = pytest.mark.filterwarnings("ignore::foldwise.DataWarning")

RIGHT = "~ log(value) + log(capital) | firm + year"
MODELS = {
    "poisson": {"formula": f"count {RIGHT}", "task": "poisson"},
    "weights": {"formula": f"count {RIGHT}", "task": "poisson", "weights": "capital"},
    "exposure": {"formula": f"count {RIGHT}", "task": "poisson", "exposure": "assets"},
    "gamma": {"formula": f"invest {RIGHT}", "task": "gamma"},
    "logistic": {"formula": f"high {RIGHT}"},
    "probit": {"formula": f"high {RIGHT}", "link": "probit"},
}
# Of feglm: nobs and coef; then se with "iid" and ssc(K.adj = FALSE), "hetero", and by firm.
RECORDED = {
    "poisson": (
        180,
        (0.711846, 0.06990176),
        (0.2099095, 0.06547077),
        (0.1297764, 0.04513315),
        (0.2427138, 0.02867991),
    ),
    "weights": (
        180,
        (0.8333009, 0.2376855),
        (0.01281961, 0.005112353),
        (0.2158564, 0.07623519),
        (0.3030009, 0.0716846),
    ),
    "exposure": (
        180,
        (-0.136517, 0.028562),
        (0.2116169, 0.06544793),
        (0.1254507, 0.03746585),
        (0.2165697, 0.03000283),
    ),
    "gamma": (
        220,
        (0.455417, 0.07919686),
        (0.08785995, 0.03645162),
        (0.09870593, 0.03729297),
        (0.1804846, 0.0428753),
    ),
    "logistic": (
        112,
        (-3.941972, 1.120975),
        (1.735234, 1.0745),
        (1.847788, 1.202652),
        (1.475607, 1.594195),
    ),
    "probit": (
        112,
        (-2.298887, 0.5993179),
        (0.9657672, 0.5905046),
        (0.983212, 0.6342803),
        (0.6979953, 0.8197187),
    ),
}


@pytest.fixture(scope="module")
def firms():
    data = grunfeld.load_pandas().data
    high = 1 * (data.invest > 0.12 * data.value)
    return data.assign(count=data.invest // 20, high=high, assets=data.value + data.capital)


def panel(seed=0, firms=60, years=6):
    rng = np.random.default_rng(seed)
    firm, year = np.divmod(np.arange(firms * years), years)
    size = rng.normal(size=firms)[firm]
    x, other = size / 2 + rng.normal(size=len(firm)), rng.normal(size=len(firm))
    y = rng.poisson(np.exp(0.4 * x + size + year / 10 - 1))
    return pd.DataFrame({"firm": firm, "year": year, "x": x, "other": other, "y": y})


COUNTS = {"formula": "y ~ x + other | firm + year", "task": "poisson"}


@pytest.mark.parametrize("name", MODELS)
def test_as_fixest(firms, name):
    rows, coefficients, *errors = RECORDED[name]
    for se, expected in zip(["classical", "hc3", None], errors, strict=True):
        if (name, se) == ("weights", "classical"):  # here only the weights' ratios count
            continue
        model = fit_once(firms, se=se, **MODELS[name]).model
        assert model.rows == rows
        assert flat(model.coefficients) == approx(coefficients, rel=1e-4)
        assert flat(model.std_errors) == approx(expected, rel=1e-4)


def test_negative_binomial_as_fenegbin(firms):
    """Its errors take the observed information, and these the expected one, as glm.nb's do."""
    data, options = (
        firms.assign(y=firms.invest.round()),
        {"formula": f"y {RIGHT}", "task": "negbin"},
    )
    model = fit_once(data, **options).model
    assert flat(model.coefficients) == approx([0.4084216, 0.0700592], rel=1e-4)
    assert model.family.theta == approx(47.35994, rel=1e-4)
    assert flat(model.std_errors) == approx([0.1863812, 0.0418598], rel=0.04)
    classical = fit_once(data, se="classical", **options).model
    assert flat(classical.std_errors) == approx(
        [0.0758358, 0.0301869], rel=1e-4
    )  # glm.nb on dummies


@pytest.mark.parametrize(
    ("left", "options"),
    [
        ("y ~ x + other", {"task": "tweedie"}),
        ("y ~ x * other", {"task": "poisson", "counts": "times"}),
        ("y ~ x + other", {"trials": "trials"}),
    ],
)
def test_as_with_dummies(left, options):
    data = panel(firms=20).assign(times=lambda d: 1 + d.index % 3, trials=lambda d: d.y + 2)
    data = data[data.groupby("firm").y.transform("sum") > 0]
    found = fit_once(data, formula=f"{left} | firm + year", se="classical", **options).model
    dummies = fit_once(data, formula=f"{left} + C(firm) + C(year)", se="classical", **options).model
    for term in found.coefficients:
        assert found.coefficients[term] == approx(dummies.coefficients[term], abs=1e-5)
        assert found.std_errors[term] == approx(dummies.std_errors[term], rel=1e-4)
    assert found.predict(data) == approx(dummies.predict(data), rel=1e-4)
    for name in ("deviance", "parameters", "pseudo_r2"):
        assert found.inference.statistics[name] == approx(dummies.inference.statistics[name], 1e-5)


def test_row_order_and_units_change_nothing():
    data = panel()
    moved = data.sample(frac=1, random_state=0).assign(x=data.x * 1e4 + 1e6, y=data.y * 1e7)
    one, other = (fit_once(own, **COUNTS).model for own in (data, moved))
    assert other.coefficients["x"] * 1e4 == approx(one.coefficients["x"], rel=1e-5)
    assert other.std_errors["x"] * 1e4 == approx(one.std_errors["x"], rel=1e-4)


def test_levels_are_left_out_in_rounds_and_counted():
    data = panel()
    data = data[data.groupby("firm").y.transform("sum") > 0]
    # Firm 101's only patent is in a year that no other firm has, so its other rows are all 0.
    more = {"firm": [100, 100, 101, 101, 101], "year": [0, 1, 0, 1, 50], "y": [0, 0, 0, 0, 3]}
    found = fit_once(pd.concat([data, pd.DataFrame(more).assign(x=1.0, other=0.5)]), **COUNTS)
    expected = fit_once(data, **COUNTS)
    assert found.model.rows == len(data)
    assert found.model.coefficients == approx(expected.model.coefficients)
    assert found.model.std_errors == approx(expected.model.std_errors)
    assert "4 rows in 2 levels of 'firm'" in notes(found, "alike_levels")[0].message
    assert "1 row " in notes(found, "singletons")[0].message
    assert not notes(expected, "alike_levels")


def test_predictions_for_left_out_and_unseen_levels(tmp_path):
    data = panel()
    fit_once(data, **{**COUNTS, "formula": "y ~ x | firm"}).model.save(tmp_path / "model.json")
    model = foldwise.load(tmp_path / "model.json")
    totals = data.assign(mean=model.predict(data)).groupby("firm")[["y", "mean"]].sum()
    assert totals["mean"][totals.y > 0].tolist() == approx(totals.y[totals.y > 0].tolist(), 1e-4)
    assert (totals.y == 0).any()
    assert totals["mean"][totals.y == 0].between(0.05, 0.5).all()
    assert model.predict(data.assign(firm=-1)).mean() == approx(data.y.mean())


def test_the_interval_of_a_chance_allows_for_its_level():
    data = panel().assign(y=lambda d: 1 * (d.y > 0))
    result = fit_once(data, formula="y ~ x | firm")
    bounds = result.model.predict_table(data.assign(x=data.x.mean()), interval=0.9)
    assert (bounds["upper"] - bounds["lower"]).median() > 0.4  # six rows tell little of a firm
    assert noted(result, "short_panel") == {"firm"}
    long = panel(firms=10, years=40).assign(y=lambda d: 1 * (d.y > 0))
    assert not notes(fit_once(long, formula="y ~ x | firm"), "short_panel")


def test_test_targets_reach_no_training_and_every_held_out_row_is_scored():
    data = panel()
    first = fit(data, folds=2, repeats=1, **COUNTS)
    changed = data.assign(y=np.where(data.index.isin(first.test.rows), 5, data.y))
    second = fit(changed, folds=2, repeats=1, **COUNTS)
    assert len(first.test.rows) + len(first.validation.rows) == len(data)
    assert second.test.rows.tolist() == first.test.rows.tolist()
    assert second.test.margins == approx(first.test.margins)
    assert second.validation.margins == approx(first.validation.margins)
    assert first.cv[0].loss == approx(first.validation.scores["loss"].value)
    training_mean = data.y.drop(first.test.rows).mean()
    balance = first.test.scores["balance"].baseline
    assert balance == approx(training_mean / data.y[first.test.rows].mean())


def test_forecasts_skip_a_first_period_whose_rows_are_all_singletons():
    result = fit(panel(), formula="y ~ x | firm", task="poisson", time="year")
    assert "never vary within a level" in notes(result, "rare_class")[0].message
    assert result.validation.scores["d2"].value > 0


@pytest.mark.parametrize("link", [None, "probit", "cloglog"])
def test_a_level_of_one_class_is_never_predicted_with_certainty(link):
    data = panel().assign(y=lambda d: 1 * (d.y > 0))
    chances = fit_once(data, formula="y ~ x | firm", link=link).model.predict_proba(data)[:, 1]
    means = data.assign(chance=chances).groupby("firm")[["y", "chance"]].mean()
    assert means.chance[means.y == 0].between(0.01, 0.1).tolist() == [True] * 7
    assert means.chance[means.y == 1].between(0.9, 0.99).mean() == 1


def test_an_average_effect_on_counts_is_the_coefficient_times_their_mean():
    data = panel()
    data = data[data.groupby("firm").y.transform("sum") > 0]
    model = fit_once(data, **COUNTS).model
    effect = model.marginal_effects(data).row(0, named=True)
    assert effect["effect"] == approx(model.coefficients["x"] * data.y.mean(), rel=1e-4)
    assert effect["std_error"] == approx(model.std_errors["x"] * data.y.mean(), rel=1e-4)


def test_a_curve_beside_fixed_effects():
    data = panel(firms=100, years=10)
    size = np.random.default_rng(1).normal(size=100)[data.firm]
    data["y"] = np.random.default_rng(2).poisson(np.exp(1 + np.cos(data.x) + size))
    model = fit_once(data, formula="y ~ s(x) | firm + year", task="poisson").model
    low, middle, high = np.log(
        model.predict({"x": [-1.5, 0, 1.5], "firm": [0] * 3, "year": [0] * 3})
    )
    assert middle - (low + high) / 2 == approx(1 - np.cos(1.5), abs=0.1)


def test_a_column_that_separates_the_zeros_is_named():
    data = panel().assign(other=lambda d: (d.y == 0) * (d.index % 4 == 0) * (1.0 + d.year))
    assert noted(fit_once(data, **COUNTS), "separation") == {"other"}
    assert not notes(fit_once(panel(), **COUNTS), "separation")
    labelled = data.assign(other=np.where(data.other > 0, "yes", "no"))
    assert len(notes(fit_once(labelled, **COUNTS), "separation")) == 1


def test_a_term_that_the_levels_explain_has_no_coefficient():
    result = fit_once(panel().assign(other=lambda d: d.firm % 7), **COUNTS)
    assert list(result.model.coefficients) == ["x"]
    assert noted(result, "aliased") == {"other"}


def test_the_report_tells_of_the_levels():
    data = panel().assign(y=lambda d: 1 * (d.y > 0))
    page = foldwise.fit(data, formula="y ~ x | firm + year", folds=2)._repr_html_()
    assert "the outcome is always the same" in page
    assert "look larger than they" in page


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"alpha": 0.1}, "only a linear model can have a penalty"),
        ({"solver": "gd"}, "cannot be fitted with solver"),
        ({"link": "identity"}, "under this link"),
        ({"formula": "y ~ x | row"}, "No training rows are left"),
        ({"formula": "kind ~ x | firm", "task": "logistic"}, "a number or two classes"),
    ],
)
def test_refusals(options, words):
    data = panel().assign(row=lambda d: d.index, kind=lambda d: d.index % 3)
    with pytest.raises(foldwise.InputError, match=words):
        fit_once(data, **COUNTS | options)
