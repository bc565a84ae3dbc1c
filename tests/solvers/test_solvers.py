"""Gradient descent, L1 penalties and wide designs."""

import pkgutil

import numpy as np
import polars as pl
import pytest
from pytest import approx
from samples import (
    TASKS,
    fit,
    fit_once,
    flat,
    from_margins,
    houses,
    mean_loss,
    obvious_margins,
    outcome,
    predictions,
    standardised,
    targets,
)
from scipy import sparse

from foldwise import ConvergenceError, InputError
from foldwise.sklearn import LinearRegression, LogisticRegression, LogisticRegressionCV


@pytest.mark.parametrize(("alpha", "l1_ratio"), [(0, 0), (0.02, 0), (0.02, 0.5), (0.1, 1)])
@pytest.mark.parametrize("task", TASKS)
def test_descent_reaches_the_exact_answer(task, alpha, l1_ratio):
    exact, descent = (
        flat(fit_once(houses(task), alpha=alpha, l1_ratio=l1_ratio, solver=name).model.coefficients)
        for name in ("auto", "gd")
    )
    assert descent == approx(exact, rel=1e-6, abs=1e-8)
    assert [value == 0 for value in descent] == [value == 0 for value in exact]


def test_a_learning_rate_gives_plain_fixed_steps_from_the_start():
    x, y = np.array([-1.0, -1, 1, 1]), np.array([0.0, 1, 4, 6])  # x is already standardised
    result = fit_once(
        {"x": x, "y": y}, solver="gd", learning_rate=0.3, start={"Intercept": 1, "x": -2}
    )
    b, design = np.array([1.0, -2]), np.column_stack([np.ones(4), x])
    for cost, coefficients in zip(result.history.costs, result.history.coefficients, strict=True):
        assert (cost, *coefficients) == approx((np.mean((design @ b - y) ** 2) / 2, *b))
        b = b - 0.3 * design.T @ (design @ b - y) / 4
    assert len(result.history.costs) > 20


@pytest.mark.parametrize("solver", ["gd", "sgd"])
@pytest.mark.parametrize("task", TASKS)
def test_a_start_at_the_optimum_takes_no_step(task, solver):
    start = fit_once(houses(task), degree=2).model.coefficients
    assert fit_once(houses(task), degree=2, solver=solver, start=start).solver.iterations == 0


@pytest.mark.parametrize("task", TASKS)
def test_mini_batches_are_seeded_and_meet_their_tolerance(task):
    table = houses(task, 600).sort("y")
    first, again, other = (fit_once(table, solver="sgd", seed=seed) for seed in (0, 0, 1))
    assert first.solver.violation <= 1e-4
    assert first.model.coefficients == again.model.coefficients != other.model.coefficients
    assert predictions(first.model, table) == approx(
        predictions(fit_once(table).model, table), abs=5e-3
    )
    assert first.history.costs[-1] < first.history.costs[0]


def test_mini_batches_run_all_four_steps():
    exact, rough = (fit(houses("binary"), solver=name, repeats=1) for name in ("auto", "sgd"))
    assert [row.loss for row in rough.cv] == approx([row.loss for row in exact.cv], rel=2e-3)


@pytest.mark.parametrize("solver", ["gd", "sgd"])
@pytest.mark.parametrize("task", ["linear", "binary"])
def test_failing_descent_is_an_error_with_advice(task, solver):
    with pytest.raises(ConvergenceError, match="learning rate"):
        fit(houses(task), solver=solver, learning_rate=500, max_iter=300)
    with pytest.raises(ConvergenceError, match="max_iter="):
        fit(houses(task), solver=solver, max_iter=1)


def test_newton_out_of_iterations_is_an_error():
    with pytest.raises(ConvergenceError, match="max_iter="):
        fit(houses("binary"), max_iter=1)


def test_an_unknown_starting_term_is_named():
    with pytest.raises(InputError, match="'aera'"):
        fit_once(houses("linear"), solver="gd", start={"aera": 1})


@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize("task", TASKS)
def test_penalty_factors_and_exempt_columns(task, l1_ratio):
    table, every = houses(task, gaps=False), np.ones(300, bool)
    options = {
        "alpha": 0.05,
        "l1_ratio": l1_ratio,
        "unpenalised": "kind",
        "penalty_factors": {"age": 3},
    }
    t = targets(table["y"].to_numpy())
    z = obvious_margins(standardised(table, every), t, every, 0.05, l1_ratio, [1, 3, 0, 0, 0])
    assert predictions(fit_once(table, **options).model, table) == approx(
        from_margins(z, t), abs=2e-6
    )


def breach(estimator, x, y):
    """The optimality conditions of a linear or binary fit, worked out from its coefficients."""
    scale = x.std(axis=0)
    z = (x @ estimator.coef_.ravel() + estimator.intercept_)[:, None]
    slope, b = mean_loss(z, targets(y))[1][:, 0], estimator.coef_.ravel() * scale
    gradient = slope @ (x - x.mean(axis=0)) / np.where(scale > 0, scale, 1)
    gradient += estimator.alpha * (1 - estimator.l1_ratio) * b
    kink = estimator.alpha * estimator.l1_ratio
    each = np.where(b == 0, np.abs(gradient) - kink, np.abs(gradient + kink * np.sign(b)))
    return max(each.max(), abs(slope.sum()))


@pytest.mark.parametrize("l1_ratio", [0, 0.3, 1])
@pytest.mark.parametrize("task", ["linear", "binary"])
@pytest.mark.parametrize("shape", ["wide", "sparse", "correlated", "heavy tails", "square", "tall"])
def test_optimality_on_every_shape(shape, task, l1_ratio):
    rng = np.random.default_rng(0)
    rows, count = {
        "wide": (80, 2500),
        "sparse": (400, 2500),
        "square": (100, 120),
        "tall": (40_000, 50),
    }.get(shape, (500, 50))
    x = rng.standard_t(1.5 if shape == "heavy tails" else 30, (rows, count))
    x = x * (rng.random(x.shape) < 0.02) if shape == "sparse" else x
    x = x[:, :1] + x / 20 if shape == "correlated" else x
    y = outcome(task, x[:, :5].sum(axis=1), rng)
    kind = LinearRegression if task == "linear" else LogisticRegression
    estimator = kind(0.005, l1_ratio=l1_ratio).fit(
        sparse.csr_array(x) if shape == "sparse" else x, y
    )
    assert breach(estimator, x, y) < 1e-9 * max(1, y.std())


@pytest.fixture
def watch(monkeypatch):
    """`watch(name)` is a list that gains the result of every later call of that function."""

    def start(name, keep=lambda result: result):
        function, results = pkgutil.resolve_name(name), []

        def watched(*arguments, **keywords):
            result = function(*arguments, **keywords)
            results.append(keep(result))
            return result

        monkeypatch.setattr(name, watched)
        return results

    return start


@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("working_set", [True, False])
def test_the_wide_route_agrees_with_the_narrow_one(task, l1_ratio, working_set, monkeypatch, watch):
    options = {
        "formula": "y ~ area * kind + poly(age, 2)",
        "alpha": [0.1, 0.01],
        "l1_ratio": l1_ratio,
    }
    table = houses(task)
    left_over = watch("foldwise.solvers.routes.working_sets")  # the models that need too many terms
    orthant_steps = watch("foldwise.solvers.curvature.Curvature._orthant_step")
    narrow = fit(table, **options)
    assert not left_over
    assert not orthant_steps
    monkeypatch.setattr("foldwise.engine.memory._MOST_STORED_PRODUCTS", 0)
    monkeypatch.setattr("foldwise.solvers.working_set._FEWEST_TERMS", 2)
    if not working_set:
        monkeypatch.setattr("foldwise.solvers.working_set.NARROW", 0)
    with_hessians = watch("foldwise.solvers.routes.has_hessians")
    wide = fit(table, **options)
    assert set(with_hessians) == {False}
    assert bool(left_over) == bool(l1_ratio)
    assert any(map(len, left_over)) == bool(orthant_steps) == bool(l1_ratio and not working_set)
    assert [row.loss for row in wide.cv] == approx([row.loss for row in narrow.cv], rel=1e-6)
    assert predictions(wide.model, table) == approx(predictions(narrow.model, table), abs=1e-6)


def test_thousands_of_levels():
    rng = np.random.default_rng(0)
    code, y = np.arange(20_000) % 5000, rng.normal(size=20_000)
    table = pl.DataFrame({"shop": code, "y": y})
    model = fit_once(table, categorical="shop", alpha=1e-4).model
    shrunk = (np.bincount(code, y) / 4 - y.mean()) * 4 / (4 + 20_000 * 1e-4)
    assert model.predict(table[:5000]) == approx(y.mean() + shrunk, abs=1e-7)


def test_fast_validation_losses_are_true_ones(watch):
    """Large enough for shared Hessians, single precision and a start from a sample."""
    starts = watch("foldwise.solvers.routes.start_from_sample")
    rounded = watch("foldwise.engine.rows.blocks.Block.single_precision", keep=lambda b: b.w.dtype)
    rng = np.random.default_rng(0)
    x = rng.normal(size=(210_000, 45))
    y, alphas = outcome("binary", x[:, :9].sum(axis=1) - 2, rng), [0.1, 1e-3, 0]
    found = LogisticRegressionCV(
        alphas, cv=[(np.arange(150_000), np.arange(150_000, 210_000))]
    ).fit(x, y)
    assert any(start is not None and start.converged.all() for start in starts)
    assert set(rounded) == {np.dtype(np.float32)}
    for alpha, loss in zip(alphas, found.cv_loss_[0], strict=True):
        single = LogisticRegression(alpha).fit(x[:150_000], y[:150_000])
        assert breach(single, x[:150_000], y[:150_000]) < 1e-10
        z = single.decision_function(x[150_000:])[:, None]
        assert loss == approx(mean_loss(z, targets(y[150_000:]))[0], rel=5e-7)


def test_many_classes_share_factors_and_reach_the_optimum(watch):
    factored = watch("foldwise.solvers.curvature.Hessian.solve", keep=len)
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1500, 15))
    y = (x @ rng.normal(size=(15, 14)) / 2 + rng.gumbel(size=(1500, 14))).argmax(axis=1)
    found = LogisticRegressionCV([1e-2, 1e-4], cv=3).fit(x, y)
    assert max(factored) > 1
    residual = found.predict_proba(x) - np.eye(14)[y]
    slopes = (found.coef_ - found.coef_.mean(axis=0)).T * x.std(axis=0)[:, None]
    gradient = (x / x.std(axis=0)).T @ residual / 1500 + found.alpha_ * slopes
    assert np.abs(gradient).max() < 1e-10


def test_a_wide_search_is_exact_on_any_number_of_threads(watch, monkeypatch):
    """With single precision, compiled products and sliced bookkeeping, as at full size."""
    monkeypatch.setattr("foldwise.solvers.newton.loop._ROUGH_WORK", 0)
    monkeypatch.setattr("foldwise.system.compiled_choice._WORTH_HAVING", 0)
    monkeypatch.setattr("foldwise.system.threads._NUMBERS_PER_SLICE", 12_000)
    rounded = watch("foldwise.engine.rows.blocks.Block.single_precision", keep=len)
    rng = np.random.default_rng(0)
    x = sparse.random_array((600, 2500), density=0.02, format="csr", rng=rng)
    y, alphas = 1 * (x @ rng.normal(size=2500) > rng.logistic(size=600)), [1, 0.3, 0.1]
    split = np.arange(450), np.arange(450, 600)
    one, two = (
        LogisticRegressionCV(alphas, cv=[split, split[::-1]], n_jobs=count).fit(x, y)
        for count in (1, 2)
    )
    assert rounded
    assert np.array_equal(one.cv_loss_, two.cv_loss_)
    for alpha, loss in zip(alphas, one.cv_loss_[0], strict=True):
        single = LogisticRegression(alpha).fit(x[:450], y[:450])
        assert breach(single, x[:450].toarray(), y[:450]) < 1e-10
        z = single.decision_function(x[450:])[:, None]
        assert loss == approx(mean_loss(z, targets(y[450:]))[0], rel=1e-5)


@pytest.mark.parametrize("alpha", [0, 0.05])
def test_a_small_fit_takes_the_plain_loop_to_the_same_optimum(watch, monkeypatch, alpha):
    rng = np.random.default_rng(0)
    x, w = rng.normal(size=(300, 4)) * [1, 1e3, 1, 1e-3], rng.uniform(0.5, 2, 300)
    y = 1 * (x[:, 0] > rng.logistic(size=300))
    stacked = watch("foldwise.solvers.routes.newton")
    plain = LogisticRegression(alpha).fit(x, y, sample_weight=w)
    assert not stacked
    monkeypatch.setattr("foldwise.solvers.newton.small._MOST_NUMBERS", 0)
    general = LogisticRegression(alpha).fit(x, y, sample_weight=w)
    assert stacked
    assert plain.coef_ == approx(general.coef_, rel=1e-8)


def test_correlated_terms_of_too_many_classes_for_a_hessian_converge_soon(monkeypatch):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(400, 1)) + 0.05 * rng.normal(size=(400, 12))
    y = (5 * (x[:, :5] - x[:, 5:10]) + rng.gumbel(size=(400, 5))).argmax(axis=1)
    exact = LogisticRegression(1e-5).fit(x, y)
    monkeypatch.setattr("foldwise.solvers.curvature.NARROW", 20)
    found = LogisticRegression(1e-5).fit(x, y)
    assert found.n_iter_ < 40
    assert found.coef_ == approx(exact.coef_, abs=1e-6)
