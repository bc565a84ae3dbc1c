"""A penalty favours none of a spline's knots."""

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy.interpolate import CubicSpline
from sklearn.linear_model import ElasticNet

import foldwise

RNG = np.random.default_rng(0)
X, Z, KIND = RNG.gamma(3, size=300), RNG.normal(2, size=300), RNG.choice(["a", "b", "c"], 300)
Y = np.sin(X) * (1 + (KIND == "b")) + Z * np.log(X) + RNG.normal(size=300)
TABLE = pl.DataFrame({"x": X, "z": Z, "kind": KIND, "y": Y, "w": RNG.uniform(0.2, 3, 300)})
KNOTS = np.quantile(X, np.linspace(0, 1, 5))
COLUMNS = CubicSpline(KNOTS, np.eye(5), bc_type="natural")(X)


def fit(table, right_side, **options):
    return foldwise.fit(table, formula=f"y ~ {right_side}", folds=0, test_size=0, **options).model


@pytest.mark.parametrize("l1_ratio", [0, 1], ids=["ridge", "lasso"])
@pytest.mark.parametrize(
    ("right_side", "options"),
    [
        ("ns(x, 4)", {}),
        ("ns(x, 1)", {}),
        ("ns(x, 4)", {"weights": "w"}),
        ("ns(x, 4) * kind", {}),
        ("ns(x, 4) * kind", {"unpenalised": "x"}),
        ("kind / ns(x, 3)", {}),
        ("ns(x, 3) * z * kind", {}),
        ("ns(x, 3) * ns(z, 2)", {}),
        ("ns(x, 3) + kind - 1", {}),
    ],
    ids=str,
)
def test_the_sign_does_not_matter(right_side, options, l1_ratio):
    mirrored = TABLE.with_columns(x=7 - 10 * pl.col("x"))
    first, second = (
        fit(table, right_side, alpha=0.05, l1_ratio=l1_ratio, **options).predict(table)
        for table in (TABLE, mirrored)
    )
    assert second == approx(first, abs=1e-7)


@pytest.mark.parametrize("l1_ratio", [0.5, 1])
def test_every_knot_has_a_standardised_column(l1_ratio):
    standardised = COLUMNS / COLUMNS.std(axis=0)
    expected = ElasticNet(0.05, l1_ratio=l1_ratio, tol=1e-12).fit(standardised, Y)
    found = fit(TABLE, "ns(x, 4)", alpha=0.05, l1_ratio=l1_ratio)
    assert found.predict(TABLE) == approx(expected.predict(standardised), abs=1e-7)


def test_without_a_penalty_the_lowest_knot_has_no_term():
    found = fit(TABLE, "ns(x, 4)", alpha=0).coefficients
    expected = np.linalg.lstsq(np.c_[np.ones(300), COLUMNS[:, 1:]], Y)[0]
    assert list(found) == ["Intercept", *(f"ns(x, 4)[{j}]" for j in range(1, 5))]
    assert list(found.values()) == approx(expected)


@pytest.mark.parametrize("right_side", ["ns(x, 4) - 1", "ns(x, 4):z - 1"])
def test_a_penalty_brings_back_no_term_that_was_left_out(right_side):
    model = fit(TABLE, right_side, alpha=0.05)
    assert model.predict({"x": [X.min()], "z": [1.0]}) == approx([0])


def test_a_saved_model_keeps_the_lowest_knot(tmp_path):
    model = fit(TABLE, "ns(x, 4) * kind", alpha=0.05)
    model.save(tmp_path / "model.json")
    assert foldwise.load(tmp_path / "model.json").predict(TABLE) == approx(model.predict(TABLE))
