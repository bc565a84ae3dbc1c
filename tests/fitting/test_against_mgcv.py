"""Stated curves against mgcv. Its splines are not ours, so the two agree only closely.

The answers are from mgcv 1.9-4: `summary` and `predict` of `gam(formula, family, method = "REML")`.
"""

import numpy as np
import polars as pl
import pytest
from pytest import approx
from samples import fit

from foldwise.model.evaluator import Evaluator, Rows

TASKS = {"gaussian": "linear", "binomial": "logistic", "poisson": "poisson"}


def stated(table, right_side, family="gaussian", se="classical", **options):
    options = {"task": TASKS[family], "se": se, "folds": 0, "test_size": 0, **options}
    return fit(table, formula=f"y ~ {right_side}", **options).model


def trial(family):
    """The curve of a is strong, and that of b is faint."""
    rng = np.random.default_rng(0)
    a, b, z = rng.uniform(-2, 2, (3, 1000))
    z += 0.5 * a**2
    margin = np.sin(1.5 * a) + 0.06 * b**2 + 0.3 * z
    y = {
        "gaussian": margin + rng.normal(size=1000),
        "binomial": 1 * (margin > rng.logistic(size=1000)),
        "poisson": rng.poisson(np.exp(margin - 0.5)),
    }
    return pl.DataFrame({"a": a, "b": b, "z": z, "y": y[family]})


# z's coefficient and error; the degrees of freedom and scale; a's Wald statistic; b's p-value.
SUMMARIES = {
    "gaussian": (0.31627, 0.027789, 11.143, 1.0044, 75.835 * 7.601, 0.013271),
    "binomial": (0.30496, 0.060678, 8.9666, None, 105.86, 0.33549),
    "poisson": (0.31544, 0.027243, 11.151, None, 369.39, 0.0010792),
}
# The margins and their errors where a is −1.5, 0 and 1.5, and the others are 0.
MARGINS = {
    "gaussian": ([-0.80973, 0.04419, 0.77765], [0.10060, 0.09049, 0.09745]),
    "binomial": ([-0.82798, -0.08675, 0.64422], [0.18752, 0.16274, 0.18618]),
    "poisson": ([-1.32199, -0.65632, 0.22050], [0.13317, 0.10759, 0.08640]),
}


@pytest.mark.parametrize("family", TASKS)
def test_coefficients_errors_and_tests(family):
    model = stated(trial(family), "s(a) + s(b) + z", family)
    slope, error, freedom, scale, wald, p_value = SUMMARIES[family]
    assert model.coefficients["z"] == approx(slope, abs=0.05 * error)
    assert model.std_errors["z"] == approx(error, rel=0.005)
    assert model.inference.residual_sd == (scale and approx(scale, rel=0.002))
    # mgcv's curves have 9 columns, and ours have more with which to follow the rows.
    assert model.inference.statistics["parameters"] == approx(freedom, rel=0.3)
    a, b = (model.inference.term_tests[name] for name in "ab")
    assert a.statistic * (a.df if scale else 1) == approx(wald, rel=0.02) and a.p_value < 1e-15
    assert np.log(b.p_value) == approx(np.log(p_value), rel=0.2)


@pytest.mark.parametrize("family", TASKS)
def test_the_curve_and_its_band(family):
    evaluator = Evaluator(stated(trial(family), "s(a) + s(b) + z", family))
    rows = Rows(3, [np.array([-1.5, 0, 1.5]), np.zeros(3), np.zeros(3)])
    margins, errors = MARGINS[family]
    assert evaluator.margins(rows)[:, 0] == approx(margins, abs=0.6 * min(errors))
    assert np.linalg.norm(evaluator.noise(rows)[:, 0], axis=1) == approx(errors, rel=0.25)


def panel(family="gaussian"):
    rng = np.random.default_rng(1)
    shop, week = rng.integers(0, 130, 1500), rng.integers(0, 12, 1500)
    own = rng.normal(size=130)[shop] + 0.5 * rng.normal(size=12)[week]
    a, z = np.tanh(0.5 * own + rng.normal(size=(2, 1500))) * 2
    margin = np.sin(1.5 * a) + 0.3 * z + 0.5 * own
    y = margin + rng.normal(size=1500) if family == "gaussian" else rng.poisson(np.exp(margin + 1))
    return pl.DataFrame({"a": a, "z": z, "shop": shop, "week": week, "y": y}).with_columns(
        shop=pl.format("s{}", "shop"), week=pl.format("w{}", "week")
    )


@pytest.mark.parametrize(
    ("family", "labels", "z", "shop", "freedom"),
    [
        ("gaussian", "+ shop", (0.30159, 0.02301), (-0.57633, 0.63502), 137.46),
        ("gaussian", "| shop", (0.30159, 0.02301), None, 137.46),
        ("gaussian", "+ shop + week", (0.27340, 0.023185), (-0.46378, 0.62826), 148.51),
        ("gaussian", "+ week | shop", (0.27340, 0.023185), None, 148.51),
        ("gaussian", "| shop + week", (0.27340, 0.023185), None, 148.51),
        ("poisson", "+ shop", (0.30438, 0.011613), (-0.44146, 0.43837), 138.41),
        ("poisson", "+ shop + week", (0.27975, 0.011824), (-0.32556, 0.43943), 149.48),
    ],
)
def test_a_curve_beside_a_long_label_or_fixed_effects(family, labels, z, shop, freedom):
    """mgcv had the labels as dummies."""
    model = stated(panel(family), f"s(a) + z {labels}", family)
    for name, known in {"z": z, "shop[s1]": shop}.items():
        if known:
            assert model.coefficients[name] == approx(known[0], abs=0.05 * known[1])
            assert model.std_errors[name] == approx(known[1], rel=0.005)
    assert model.inference.statistics["parameters"] == approx(freedom, abs=2.5)


@pytest.mark.parametrize(
    ("family", "labels", "options"),
    [
        ("gaussian", "+ shop", {}),
        ("gaussian", "+ shop", {"se": "hc3"}),
        ("gaussian", "+ shop", {"se": None, "group": "town"}),
        ("gaussian", "| shop", {}),
        ("gaussian", "| shop + week", {}),
        ("poisson", "+ shop", {"se": "hc3"}),
        ("poisson", "+ shop", {"se": None}),
    ],
    ids=str,
)
def test_eliminating_levels_gives_what_their_dummies_give(family, labels, options, monkeypatch):
    table = panel(family)[:700].with_columns(town=pl.int_range(700) % 70)
    found = stated(table, f"s(a) + z {labels}", family, **options)
    monkeypatch.setattr("foldwise.fitting.catalogue._LONG", 1000)
    right = stated(table, f"s(a) + z {labels.replace('|', '+')}", family, **options)
    assert found.predict(table) == approx(right.predict(table), abs=0.02, rel=2e-3)
    for name in "az":
        assert found.std_errors[name] == approx(right.std_errors[name], rel=0.01)
    if family == "poisson":  # a shop with no counts calls for a ridge, which has no tests
        return
    tests = [model.inference.term_tests["a"] for model in (found, right)]
    assert (tests[0].statistic, tests[0].df) == approx((tests[1].statistic, tests[1].df), rel=0.05)
