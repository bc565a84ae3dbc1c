"""`increasing` and `decreasing`, in the estimators."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import optimize, sparse

from foldwise import sklearn as own


def rows():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 3))
    x[:, 0] *= rng.random(300) < 0.3  # so that a sparse matrix's columns are reordered
    return pd.DataFrame(x, columns=list("abc")), x @ [-1, 0.5, -0.5] + rng.normal(size=300)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_signs_give_bounded_least_squares(form):
    x, y = rows()
    found = own.LinearRegression(increasing=[0, 1], decreasing=-1).fit(form(x.to_numpy()), y)
    bounds = [-np.inf, 0, 0, -np.inf], [np.inf, np.inf, np.inf, 0]
    right = optimize.lsq_linear(np.c_[np.ones(300), x], y, bounds, "bvls").x
    assert [found.intercept_, *found.coef_] == approx(right, abs=1e-7)


@pytest.mark.parametrize("has_label", [False, True])
@pytest.mark.parametrize(
    ("kind", "target"),
    [
        (own.LinearRegressionCV, np.asarray),
        (own.LogisticRegression, np.sign),
        (own.GammaRegressorCV, np.exp),
        (own.TweedieRegressor, np.exp),
    ],
)
def test_a_column_held_at_zero_is_as_if_left_out(kind, target, has_label):
    x, y = rows()
    x, y = x.assign(d=list("pqr") * 100) if has_label else x, target(y)
    found = kind(0.01, increasing="a", decreasing=["c"]).fit(x, y)
    right = kind(0.01).fit(x.drop(columns="a"), y)
    assert found.coef_.ravel() == approx(np.r_[0, right.coef_.ravel()], abs=1e-6)


def test_the_additive_estimators_pass_them_on():
    x, y = rows()
    found = own.AdditiveRegressor("none", increasing=[0], decreasing="b").fit(x, y)
    assert found.predict(x.assign(a=0.0, b=0.0)) == approx(found.predict(x))
    assert found.score(x, y) > 0.05


@pytest.mark.parametrize(
    ("signs", "words"),
    [
        ({"increasing": "a", "decreasing": 0}, "'a' is both"),
        ({"increasing": "e"}, "'e'"),
        ({"decreasing": [4]}, "decreasing.*got 4"),
        ({"increasing": np.ones(4, bool)}, "not a mask"),
        ({"increasing": "d"}, "'d' holds labels"),
    ],
)
def test_a_sign_that_cannot_be_meant_is_refused(signs, words):
    x, y = rows()
    with pytest.raises(ValueError, match=words):
        own.LinearRegression(**signs).fit(x.assign(d=list("pqr") * 100), y)
