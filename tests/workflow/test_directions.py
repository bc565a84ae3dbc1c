"""--increasing and --decreasing, from the options to the saved model."""

import json

import numpy as np
import polars as pl
import pytest
from pytest import approx
from samples import fit, fit_once, houses, noted, notes, with_parts
from scipy.optimize import lsq_linear

import foldwise
from foldwise import ConvergenceError, InputError


def by_name(result):
    return {term.name: term for term in result.model.terms}


@pytest.mark.parametrize(
    "options", [{}, {"se": "hc3"}, {"alpha": 0.1}, {"solver": "gd"}, {"no_intercept": True}]
)
@pytest.mark.parametrize("task", ["linear", "binary"])
def test_a_held_term_leaves_the_model_without_it(task, options):
    table = houses(task)
    held = fit_once(table, increasing=["area", "age"], **options)
    without, terms = fit_once(table, drop=["age"], **options), by_name(held)
    age = terms.pop("age")
    assert (age.at_bound, age.weight, age.coefficient, age.std_error) == (True, (0,), (0,), (None,))
    for name, term in by_name(without).items():
        assert not terms[name].at_bound
        assert terms[name].coefficient == approx(term.coefficient, rel=1e-5)
        assert terms[name].std_error == approx(term.std_error, rel=1e-5)
    assert held.model.inference.statistics == approx(without.model.inference.statistics, rel=1e-5)
    assert noted(held, "bound") == {"age"}


def test_the_file_keeps_the_directions_and_the_caution(tmp_path):
    path = tmp_path / "model.json"
    fit_once(houses("linear"), increasing=["age"], decreasing=["area"]).model.save(path)
    model = foldwise.load(path)
    assert (model.increasing, model.decreasing) == (("age",), ("area",))
    assert [term.name for term in model.terms if term.at_bound] == ["area", "age"]
    assert [caution.code for caution in model.cautions] == ["bound", "bound"]
    path.write_text(json.dumps(json.loads(path.read_text()) | {"increasing": ["kind"]}))
    with pytest.raises(InputError, match="damaged"):
        foldwise.load(path)


def test_a_direction_that_the_rows_follow_changes_nothing():
    table, formula = houses("linear"), "y ~ log(area) + age + kind"
    free = fit_once(table, formula=formula)
    bound = fit_once(table, formula=formula, increasing=["area"], decreasing=["age"])
    assert bound.model.coefficients == approx(free.model.coefficients, rel=1e-12)
    assert not notes(bound, "bound")


def test_a_date_that_counts_the_rows_can_have_a_direction():
    days = np.arange(50)
    table = {"day": np.datetime64("2020-01-01") + days, "id": days, "y": np.cos(days) - days}
    assert by_name(fit_once(table, features=["day"], increasing=["day"]))["day"].at_bound
    assert fit_once(table, drop=["day"], decreasing=["id"]).model.coefficients["id"] < -0.9


def test_what_the_lasso_drops_is_not_at_a_bound():
    table = houses("linear").with_columns(noise=np.random.default_rng(1).normal(size=300))
    for way in ("increasing", "decreasing"):
        ways = {"increasing": ["age"], "decreasing": []}
        ways[way] += ["noise"]
        result = fit_once(table, alpha=0.2, l1_ratio=1, **ways)
        assert result.model.coefficients["noise"] == 0
        assert noted(result, "bound") == {"age"}


def test_the_lasso_grid_starts_where_an_allowed_term_enters():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 200))
    y = a - 9 * b
    result = fit({"a": a, "b": b, "y": y}, l1_ratio=1, increasing=["b"], test_size=0)
    top = abs(np.mean((a - a.mean()) / a.std() * y))
    assert max(row.candidate.alpha for row in result.cv) == approx(top)


@pytest.mark.parametrize("rows", [100, 30_000])
@pytest.mark.parametrize("ties", [False, True])
def test_only_an_allowed_direction_separates(rows, ties):
    rng = np.random.default_rng(0)
    x, z = rng.normal(size=(2, rows))
    x = x.round() if ties else x
    table = {"x": x, "z": z, "y": np.where(x == 0, rng.random(rows) < 0.5, x > 0)}
    result = fit_once(table, decreasing=["x"])
    assert (noted(result, "bound"), noted(result, "separation")) == ({"x"}, set())
    with pytest.raises(ConvergenceError, match="'x' separates"):
        fit_once(table, increasing=["x"])


def test_leaving_one_out_refits_within_the_bounds():
    rng = np.random.default_rng(3)
    x = rng.normal(size=(420, 2))
    y, columns = x @ [1, -0.5] + rng.normal(size=420), np.c_[np.ones(420), x]
    bounds, errors = ([-np.inf, -np.inf, 0], np.inf), []
    for row in range(420):
        rest = np.arange(420) != row
        b = lsq_linear(columns[rest], y[rest], bounds, method="bvls").x
        errors.append(y[row] - columns[row] @ b)
    result = fit_once({"a": x[:, 0], "b": x[:, 1], "y": y}, folds="loo", increasing=["b"])
    assert result.cv[0].loss == approx(np.mean(np.square(errors)), rel=1e-9)


@pytest.mark.parametrize("task", ["linear", "binary"])
def test_every_fold_keeps_the_direction(task):
    table, options = with_parts(houses(task)), {"fold_column": "part", "alpha": [1, 0.01, 0]}
    held, without = fit(table, increasing=["age"], **options), fit(table, drop=["age"], **options)
    assert [row.loss for row in held.cv] == approx([row.loss for row in without.cv], rel=1e-6)


@pytest.mark.parametrize("options", [{}, {"alpha": 0.01}])
@pytest.mark.parametrize("task", ["linear", "poisson"])
def test_beside_a_long_label(task, options):
    rng = np.random.default_rng(0)
    x, z, level = *rng.normal(size=(2, 3000)), rng.integers(0, 150, 3000)
    y = rng.poisson(np.exp(1.5 + 0.3 * x - 0.3 * z + np.sin(level) / 3))
    table = pl.DataFrame({"x": x, "z": z, "shop": [f"s{i}" for i in level], "y": y})
    held = by_name(fit_once(table, task=task, increasing=["x", "z"], **options))
    for name, term in by_name(fit_once(table, task=task, drop=["z"], **options)).items():
        assert held[name].coefficient == approx(term.coefficient, abs=1e-7)
        assert held[name].std_error == approx(term.std_error, rel=1e-6)


@pytest.mark.parametrize("options", [{"alpha": 0}, {"alpha": None, "firth": True}])
def test_a_copy_of_a_column_is_held_at_zero(options):
    table = houses("binary", gaps=False)
    doubled = table.with_columns(twice=2 * pl.col("area"))
    result = fit_once(doubled, increasing=["area", "twice"], **options)
    expected = by_name(fit_once(table, **options))["area"]
    assert by_name(result)["area"].coefficient == approx(expected.coefficient)
    assert by_name(result)["area"].std_error == approx(expected.std_error)
    assert noted(result, "bound") == noted(result, "aliased") == {"twice"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"decreasing": ["age"]}, "'age' is in both"),
        ({"drop": ["age"]}, "'age', which is not a feature"),
        ({"decreasing": ["kind"]}, "'kind' holds labels"),
        ({"degree": 2}, r"the powers of .*s\(age\)"),
        ({"formula": "y ~ age + I(age^2)"}, r"its powers .*s\(age\)"),
        ({"formula": "y ~ ns(age, 3)"}, r"its spline .*s\(age\)"),
        ({"formula": "y ~ age * kind"}, r"interaction .*s\(age, kind\)"),
        ({"formula": "y ~ area * age"}, r"interaction .*s\(age, area\)"),
        ({"formula": "y ~ age + area + offset(area)", "decreasing": ["area"]}, "an offset"),
    ],
)
def test_what_would_break_the_promise_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        fit_once(houses("linear", gaps=False), increasing=["age"], **options)


def test_other_columns_may_bend_and_interact():
    result = fit_once(houses("linear"), formula="y ~ age + ns(area, 3) * kind", increasing=["age"])
    assert noted(result, "bound") == {"age"}


def test_three_classes_are_refused():
    with pytest.raises(InputError, match="each of 3 classes"):
        fit_once(houses("multinomial"), increasing=["age"])


def test_a_wide_ridge_path_keeps_the_direction():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(40, 2050))
    table = with_parts(pl.DataFrame(x).with_columns(y=-5 * x[:, 0] + rng.normal(size=40)))
    options = {"fold_column": "part", "alpha": [10, 1]}
    held = fit(table, increasing=["column_0"], **options)
    without = fit(table, drop=["column_0"], **options)
    assert [row.loss for row in held.cv] == approx([row.loss for row in without.cv], rel=1e-5)


@pytest.mark.parametrize("task", ["linear", "binary"])
def test_a_rounded_copy_with_no_direction_takes_the_effect(task):
    table = houses(task, gaps=False)
    doubled = table.with_columns(months=(12 * pl.col("age")).cast(pl.Float32))
    found = fit_once(doubled, increasing=["age"]).model.coefficients
    assert found["age"] is None
    assert 12 * found["months"] == approx(fit_once(table).model.coefficients["age"], rel=1e-5)
