"""Leverages, Lanczos's method and eliminated labels, against plain linear algebra."""

import numpy as np
import polars as pl
import pytest
from pytest import approx
from sklearn.model_selection import KFold, LeaveOneOut

import foldwise
from foldwise.sklearn import LinearRegressionCV


def ridge_predictions(x, y, alpha, new):
    centre, mean = x.mean(axis=0), y.mean()
    x = x - centre
    dual = np.linalg.solve(x @ x.T + alpha * len(y) * np.eye(len(y)), y - mean)
    return mean + (new - centre) @ (x.T @ dual)


def test_leverages_match_a_refit_without_each_row():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(420, 4)) * [1, 10, 100, 0.1] + 5
    y = x[:, 0] + rng.normal(size=420)
    alphas = [1.0, 0.01, 0.0]
    found = LinearRegressionCV(alphas, cv=LeaveOneOut(), select="1se").fit(x, y)
    z = np.c_[np.ones(420), (x - x.mean(axis=0)) / x.std(axis=0)]
    expected = np.empty((420, 3))
    for row, column in np.ndindex(expected.shape):
        rest, ridge = np.delete(z, row, 0), np.diag([0, *[419 * alphas[column]] * 4])
        b = np.linalg.solve(rest.T @ rest + ridge, rest.T @ np.delete(y, row))
        expected[row, column] = (z[row] @ b - y[row]) ** 2
    assert found.cv_loss_ == approx(expected, rel=1e-7)
    means = expected.mean(axis=0)
    bar = means.min() + expected[:, means.argmin()].std(ddof=1) / np.sqrt(420)
    assert found.alpha_ == alphas[np.argmax(means <= bar)]


def test_a_row_that_alone_fixes_a_term_is_predicted_without_that_term():
    rng = np.random.default_rng(1)
    x = np.c_[rng.normal(size=450), np.arange(450) == 0]
    y, w = x[:, 0] + rng.normal(size=450), rng.uniform(0.5, 2, 450)
    found = LinearRegressionCV([0.0], cv=LeaveOneOut()).fit(x, y, w)
    line = np.polyfit(x[1:, 0], y[1:], 1, w=np.sqrt(w[1:]))
    assert found.cv_loss_[0, 0] == approx((np.polyval(line, x[0, 0]) - y[0]) ** 2, rel=1e-5)


@pytest.mark.parametrize("shared", [0, 3])
def test_wide_ridge_paths_match_the_dual(shared):
    rng = np.random.default_rng(2)
    x = rng.normal(size=(60, 2100)) + shared * rng.normal(size=(60, 4)) @ rng.normal(size=(4, 2100))
    y, alphas = 1e6 * (x[:, 0] + rng.normal(size=60)), [100, 1, 1e-3]
    factors = rng.uniform(0.8, 1.2, 2100)
    found = LinearRegressionCV(alphas, cv=3, penalty_factors=factors).fit(x, y)
    for losses, (train, held) in zip(found.cv_loss_, KFold(3).split(x), strict=True):
        z = x / x[train].std(axis=0) / np.sqrt(factors)
        errors = [ridge_predictions(z[train], y[train], a, z[held]) - y[held] for a in alphas]
        assert losses == approx(np.square(errors).mean(axis=1), rel=1e-7)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"alpha": 0},
        {"alpha": 0.01, "se": "hc3"},
        {"alpha": 0, "se": "hc3", "weights": "w"},
        {"alpha": 0, "se": "hc3", "formula": "y ~ shop"},
        {"alpha": 0.01, "se": "hc3", "formula": "y ~ 0 + shop + x"},
        {"alpha": 0.01, "l1_ratio": 1},
        {"alpha": 0.01, "formula": "y ~ 0 + shop + kind + x"},
        {"alpha": 0.01, "formula": "y ~ 0 + kind + shop + x"},
        {"alpha": 0, "formula": "y ~ x + shop + size"},
        {"alpha": [0.01, 1e-4, 0], "formula": "high ~ x + shop + kind"},
        {"alpha": 0.001, "formula": "high ~ x + shop", "weights": "w"},
    ],
)
def test_eliminating_a_label_changes_no_answer(options, monkeypatch):
    rng = np.random.default_rng(3)
    shop, x = rng.integers(0, 130, 900), rng.normal(size=900)
    table = pl.DataFrame(
        {
            "x": pl.Series(np.where(rng.random(900) < 0.05, np.nan, x + 50), nan_to_null=True),
            "shop": [f"s{code}" for code in shop],
            "kind": rng.choice(["a", "b", "c"], 900),
            "size": np.sqrt(shop),
            "w": rng.uniform(0.5, 2, 900),
            "y": x + rng.normal(size=130)[shop] + rng.normal(size=900),
        }
    )
    table = table.with_columns(high=pl.col("y") > 0)
    table[0, "shop"] = "single"
    options = {"formula": "y ~ x + shop + kind", "no_report": True, **options}
    found = foldwise.fit(table, **options)
    monkeypatch.setattr("foldwise.engine.problem.find_long_label", lambda layout: None)
    expected = foldwise.fit(table, **options)

    def numbers(result):
        terms = [[*t.coefficient, *t.std_error, t.vif] for t in result.model.terms]
        return np.array(terms, float)

    assert [row.loss for row in found.cv] == approx([row.loss for row in expected.cv], rel=1e-6)
    assert numbers(found) == approx(numbers(expected), rel=1e-6, abs=1e-8, nan_ok=True)
    found_root, expected_root = (r.model.inference.covariance_root for r in (found, expected))
    variances = [np.square(row).sum() for row in expected_root]
    assert [np.square(row).sum() for row in found_root] == approx(variances, rel=1e-6)
    assert found.model.inference.statistics == approx(expected.model.inference.statistics)
