"""Coefficients with a sign, in every family and solver, against SciPy and the KKT conditions."""

import itertools

import numpy as np
import pytest
import statsmodels.api as sm
from pytest import approx
from samples import fit_once
from scipy.optimize import lsq_linear, minimize
from scipy.special import expit

SIGNS = np.array([1, 1, -1, -1, 0])
# For each family: its options, the mean for a margin, and the power of its variance.
FAMILIES = {
    "linear": ({}, lambda z: z, 0),
    "binary": ({}, expit, None),
    "share": ({"task": "logistic"}, expit, None),
    "poisson": ({"task": "poisson"}, np.exp, 1),
    "gamma": ({"task": "gamma"}, np.exp, 2),
    "tweedie": ({"task": "tweedie", "power": 1.5}, np.exp, 1.5),
}


def sample(family, rows=300, count=5):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, count)) + 0.6 * rng.normal(size=(rows, 1))
    z = x[:, :5] @ [0.6, -0.5, -0.4, 0.5, -0.3]
    draws = {
        "linear": lambda: z + rng.normal(size=rows),
        "binary": lambda: 1.0 * (rng.random(rows) < expit(z)),
        "share": lambda: rng.binomial(8, expit(z)) / 8,
        "poisson": lambda: rng.poisson(np.exp(z)),
        "gamma": lambda: rng.gamma(3, np.exp(z) / 3),
        "tweedie": lambda: rng.gamma(rng.poisson(np.exp(z)) * 2.0, 0.5),
    }
    return x * rng.uniform(0.5, 20, count) + 3, draws[family]()


def signed_fit(family, x, y, signs, **options):
    """The standardised columns, and the coefficients that go with them."""
    names = np.array([f"x{j}" for j in range(x.shape[1])])
    table = dict(zip(names.tolist(), x.T, strict=True)) | {"y": y}
    ways = {"increasing": names[signs > 0].tolist(), "decreasing": names[signs < 0].tolist()}
    model = fit_once(table, **ways, **FAMILIES[family][0], **options).model
    first, *rest = (value or 0 for value in model.coefficients.values())
    columns = np.c_[np.ones(len(y)), (x - x.mean(axis=0)) / x.std(axis=0)]
    return columns, np.r_[first + x.mean(axis=0) @ rest, rest * x.std(axis=0)]


def breach(family, columns, y, b, signs, alpha=0.0, l1_ratio=0.0):
    _, mean, power = FAMILIES[family]
    fitted, signs = mean(columns @ b), np.r_[0, signs]
    slope = (fitted - y) * (fitted ** (1 - power) if power else 1)
    penalised = np.arange(len(b)) > 0
    gradient = slope @ columns / len(y) + alpha * (1 - l1_ratio) * b * penalised
    kink = alpha * l1_ratio * penalised
    assert (b * signs >= 0).all()
    pull = np.where(signs == 0, np.abs(gradient), -signs * gradient)
    return np.where(b == 0, pull - kink, np.abs(gradient + kink * np.sign(b))).max()


@pytest.mark.parametrize("solver", ["auto", "gd"])
@pytest.mark.parametrize(("alpha", "l1_ratio"), [(0, 0), (0.05, 0), (0.02, 0.5), (0.01, 1)])
@pytest.mark.parametrize("family", FAMILIES)
def test_signed_fits_are_optimal(family, alpha, l1_ratio, solver):
    x, y = sample(family)
    columns, b = signed_fit(family, x, y, SIGNS, alpha=alpha, l1_ratio=l1_ratio, solver=solver)
    assert breach(family, columns, y, b, SIGNS, alpha, l1_ratio) < 1e-7
    assert (b[1:] == 0).tolist()[:4] == [False, True, False, True]


@pytest.mark.parametrize("family", FAMILIES)
def test_mini_batches_reach_the_bounds_exactly(family):
    x, y = sample(family)
    columns, b = signed_fit(family, x, y, SIGNS, solver="sgd", start={"x0": 0.01, "x1": 0.02})
    assert breach(family, columns, y, b, SIGNS) < 3e-4
    assert b[2] == b[4] == 0


@pytest.mark.parametrize("solver", ["gd", "sgd"])
def test_a_start_against_a_sign_begins_at_zero(solver):
    x, y = sample("linear")
    columns, free = signed_fit("linear", x, y, 0 * SIGNS)
    start = {f"x{j}": value for j, value in enumerate(free[1:] / x.std(axis=0))}
    _, b = signed_fit("linear", x, y, SIGNS, solver=solver, start=start)
    assert breach("linear", columns, y, b, SIGNS) < 3e-4


@pytest.mark.parametrize("count", [5, 60])
def test_least_squares_agrees_with_scipy(count):
    x, y = sample("linear", count=count)
    signs = np.resize(SIGNS, count)
    columns, b = signed_fit("linear", x, y, signs)
    low, high = np.where(np.r_[0, signs] > 0, 0, -np.inf), np.where(np.r_[0, signs] < 0, 0, np.inf)
    assert b == approx(lsq_linear(columns, y, (low, high), method="bvls").x, abs=1e-11)


def test_firth_agrees_with_scipy():
    x, y = sample("binary", rows=80)
    columns, b = signed_fit("binary", x, y, SIGNS, firth=True)

    def cost(b):
        z = columns @ b
        information = (columns.T * expit(z) * expit(-z)) @ columns
        return (np.logaddexp(0, z) - y * z).sum() - np.linalg.slogdet(information)[1] / 2

    bounds = [(0 if sign > 0 else None, 0 if sign < 0 else None) for sign in [0, *SIGNS]]
    found = minimize(cost, 0 * b, method="L-BFGS-B", jac="3-point", bounds=bounds, tol=1e-14)
    assert b == approx(found.x, abs=1e-5)
    assert b[2] == 0


@pytest.mark.parametrize(("alpha", "l1_ratio"), [(1.0, 0), (0.1, 0.5), (0.05, 1)])
@pytest.mark.parametrize("family", ["linear", "binary", "poisson"])
def test_wide_designs_are_optimal(family, alpha, l1_ratio):
    x, y = sample(family, rows=60, count=2100)
    signs = np.resize(SIGNS, 2100)
    columns, b = signed_fit(family, x, y, signs, alpha=alpha, l1_ratio=l1_ratio)
    assert breach(family, columns, y, b, signs, alpha, l1_ratio) < 1e-7


@pytest.mark.parametrize("family", ["linear", "binary"])
@pytest.mark.parametrize("signs", [[1, 1, 1], [1, -1, 0], [-1, 1, 1], [0, 0, 1], [0, 1, -1]])
def test_terms_that_repeat_others_lose_no_allowed_fit(family, signs):
    x, y = sample(family)
    x, signs = np.c_[x[:, 3] + x[:, 0], x[:, 3], x[:, 0]], np.array(signs)
    columns, b = signed_fit(family, x, y, signs)
    assert breach(family, columns, y, b, signs) < 1e-8
    assert (b == 0).any()


@pytest.mark.parametrize("gap", [1e-4, 1e-6, 1e-8])
def test_nearly_equal_columns_get_the_best_of_all_active_sets(gap):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 1)) + gap * rng.normal(size=(200, 5))
    y = x[:, 0] + rng.normal(size=200)
    columns, b = signed_fit("linear", x, y, SIGNS)
    allowed = []
    for used in itertools.product([True, False], repeat=4):
        mask, own = np.r_[True, used, True], np.zeros(6)
        own[mask] = np.linalg.lstsq(columns[:, mask], y)[0]
        allowed += [own] * bool((own[1:] * SIGNS >= 0).all())
    best = min(allowed, key=lambda own: np.square(y - columns @ own).sum())
    assert b[1:] == approx(best[1:], rel=1e-5)


def nearly_equal_sample(family, gap):
    rng = np.random.default_rng(1)
    x = rng.normal(size=(300, 1)) + gap * rng.normal(size=(300, 6))
    if family == "binary":
        return x, 1.0 * (rng.random(300) < expit(x[:, 0]))
    return x, rng.poisson(np.exp(x[:, 0] / 2))


@pytest.mark.parametrize("signs", [[1, 1, 1, 0, 0, 0], [1, 1, 1, -1, -1, -1]])
@pytest.mark.parametrize("family", ["binary", "poisson"])
def test_nearly_equal_columns_under_a_link_get_the_best_of_all_active_sets(family, signs):
    (x, y), signs = nearly_equal_sample(family, 1e-7), np.array(signs)
    columns, b = signed_fit(family, x, y, signs)
    peer = sm.families.Binomial() if family == "binary" else sm.families.Poisson()
    allowed = []
    for used in itertools.product(*([True, False] if sign else [True] for sign in signs)):
        mask, own = np.r_[True, used], np.zeros(7)
        basis, triangle = np.linalg.qr(columns[:, mask])
        own[mask] = np.linalg.solve(triangle, sm.GLM(y, basis, peer).fit(tol=1e-12).params)
        allowed += [own] * bool((own[1:] * signs >= 0).all())
    best = min(allowed, key=lambda own: peer.deviance(y, peer.fitted(columns @ own)))
    assert columns @ b == approx(columns @ best, abs=1e-5)
    assert (b == 0).tolist() == (best == 0).tolist()


@pytest.mark.parametrize("family", ["binary", "poisson"])
def test_signed_columns_too_alike_to_tell_apart_fit_as_one(family):
    (x, y), signs = nearly_equal_sample(family, 1e-8), np.array([1, 1, 1, -1, -1, -1])
    columns, b = signed_fit(family, x, y, signs)
    alone, own = signed_fit(family, x[:, :1], y, np.zeros(1))
    assert columns @ b == approx(alone @ own, abs=1e-6)
