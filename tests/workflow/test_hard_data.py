"""Ill-conditioned, aliased, separated and rare data."""

import mpmath
import numpy as np
import polars as pl
import pytest
from pytest import approx
from samples import fit, fit_once, flat, houses, noted, notes

from foldwise import ConvergenceError, InputError
from foldwise.families import Binomial, Multinomial


def exact_least_squares(columns, y):
    with mpmath.workdps(120):
        x = mpmath.matrix(columns).T
        return [float(v) for v in mpmath.lu_solve(x.T * x, x.T * mpmath.matrix(list(y)))]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("low", "high", "degree", "intercept"),
    [
        (-9, -3, 10, True),
        (1950, 2025, 4, True),
        (1.7e12, 1.8e12, 3, True),
        (1e-9, 9e-9, 6, True),
        (5, 9, 5, False),
    ],
)
def test_polynomials_to_thirteen_digits(low, high, degree, intercept, seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(low, high, 60)
    y = np.sin(5 * (x - low) / (high - low)) + rng.normal(size=60) / 100
    with mpmath.workdps(120):
        columns = [[mpmath.mpf(v) ** k for v in x] for k in range(not intercept, degree + 1)]
    found = fit_once({"x": x, "y": y}, degree=degree, no_intercept=not intercept).model.coefficients
    assert flat(found) == approx(exact_least_squares(columns, y), rel=1e-13, abs=0)


def test_nearly_collinear_columns_are_kept_and_exact():
    rng = np.random.default_rng(0)
    a = rng.normal(size=50)
    b, y = a + 1e-8 * rng.normal(size=50), rng.normal(size=50)
    result = fit_once({"a": a, "b": b, "y": y})
    assert flat(result.model.coefficients) == approx(
        exact_least_squares([[1] * 50, list(a), list(b)], y), rel=1e-11
    )
    assert not notes(result, "aliased")


def test_a_well_conditioned_linear_model_takes_three_passes():
    assert fit(houses("linear", 30_000), alpha=0).solver.passes == 3


@pytest.mark.parametrize("dtype", [pl.Float64, pl.Float32])
@pytest.mark.parametrize("task", ["linear", "binary", "multinomial"])
def test_an_aliased_column_is_named_with_its_relation(task, dtype):
    table = houses(task, gaps=False).with_columns(total=pl.col("area") + 2 * pl.col("age") - 3)
    table = table.cast(dict.fromkeys(["area", "age", "total"], dtype))
    result = fit_once(table)
    assert "total = area + 2·age − 3." in notes(result, "aliased")[0].message
    expected = flat(fit_once(table.drop("total")).model.coefficients)
    assert [v for v in flat(result.model.coefficients) if v is not None] == approx(expected)
    shared = fit_once(table, alpha=0.01).model.coefficient_table()
    assert set(shared.filter(pl.col("std_error").is_null())["term"]) == {
        "Intercept",
        "area",
        "age",
        "total",
    }


def test_a_missing_standard_error_is_explained():
    table = houses("linear", gaps=False)
    assert "dash" not in repr(fit_once(table, alpha=0.01))
    assert "dash" in repr(fit_once(table.with_columns(twice=2 * pl.col("age")), alpha=0.01))


def test_a_category_inside_another_is_aliased():
    table = houses("linear").with_columns(is_flat=pl.col("kind") == "flat")
    result = fit_once(table)
    assert noted(result, "aliased") == {"is_flat"}
    assert result.model.coefficients["is_flat[True]"] is None


def test_constant_and_empty_columns_are_left_out():
    table = houses("linear").with_columns(one=0.1, word=pl.lit("x"), blank=pl.lit(None, pl.Float64))
    result = fit(table)
    assert noted(result, "constant") == {"one", "word", "blank"}
    assert result.model.coefficients == approx(fit(houses("linear")).model.coefficients)


def test_more_columns_than_rows_needs_a_penalty():
    x = np.random.default_rng(0).normal(size=(30, 60))
    result = fit(pl.DataFrame(x).with_columns(y=x[:, 0] + x[:, 1]))
    assert all(row.candidate.alpha > 0 for row in result.cv)
    assert notes(result, "wide")
    assert set(result.model.std_errors.values()) == {None}


def separated(kind, rows=200):
    rng = np.random.default_rng(0)
    a, b, c = rng.normal(size=(3, rows))
    shop, y = rng.choice(["p", "q", "r"], rows), 1 * (c > rng.logistic(size=rows))
    if kind == "complete":
        y = 1 * (a > 0.3)
    elif kind == "quasi":
        a = np.round(a)
        y = np.where(a == 0, y, a > 0)
    elif kind == "level":
        y[shop == "p"] = 1
    elif kind == "marker":
        a = 1 * (np.arange(rows) < 4)
        y[:4] = 0
    elif kind == "combination":
        y = 1 * (a + b > 0)
    elif kind == "quasi combination":
        a, b = np.round(a), np.round(b)
        y = np.where(a == b, y, a > b)
    elif kind == "one of three classes":
        y = np.where(a > 1, "top", np.where(y, "low", "mid"))
    return pl.DataFrame({"a": a, "b": b, "c": c, "shop": shop, "y": y})


@pytest.mark.parametrize("rows", [200, 5000])
@pytest.mark.parametrize(
    ("kind", "columns"),
    [
        ("complete", {"a"}),
        ("quasi", {"a"}),
        ("level", {"shop"}),
        ("marker", {"a"}),
        ("combination", {"a", "b"}),
        ("quasi combination", {"a", "b"}),
        ("one of three classes", {"a"}),
    ],
)
def test_separation_is_named(kind, columns, rows):
    table = separated(kind, rows)
    result = fit(table)
    assert noted(result, "separation") == columns
    assert result.chosen.alpha > 0
    descent = [{"solver": "gd"}] * (rows == 200)  # slow to give up, and the same at any length
    for options in [{}, {"folds": 0, "test_size": 0}, *descent]:
        with pytest.raises(ConvergenceError, match=f"'{min(columns)}'.*firth=True"):
            fit(table, alpha=0, **options)


@pytest.mark.parametrize("kind", ["complete", "quasi", "level", "combination"])
def test_firth_is_finite_under_separation(kind):
    result = fit(separated(kind), firth=True)
    assert np.isfinite(flat(result.model.std_errors)).all()
    assert result.solver.violation < 1e-9


def test_a_strong_but_finite_effect_is_not_separation():
    x = np.linspace(-1, 1, 2000)
    y = 1 * (x > 0)
    y[[999, 1000]] = y[[1000, 999]]
    assert fit_once({"x": x, "y": y}).model.coefficients["x"] > 1000
    assert not notes(fit({"x": x, "y": y}), "separation")


def test_a_wild_outlier_is_not_separation():
    table = houses("binary", gaps=False)
    wild = pl.concat([table, table[:1].with_columns(area=1e9, y=pl.lit(1, pl.Int64))])
    assert fit_once(wild).model.coefficients == approx(fit_once(table).model.coefficients, rel=1e-6)


def test_a_level_that_only_the_test_rows_have_does_not_stop_the_fit():
    table = houses("binary", 400).with_columns(
        part=np.array(["a", "b", "c", "test"])[np.arange(400) % 4]
    )
    table[3, "kind"] = "tower"
    result = fit(table, fold_column="part", alpha=[0, 10])
    assert result.chosen.alpha == 10
    assert noted(result, "separation") == {"kind"}


@pytest.mark.parametrize("count", [2, 3, 4, 7])
def test_a_rare_class_gets_fewer_folds_and_a_warning(count):
    x = np.random.default_rng(count).normal(size=200)
    result = fit({"x": x, "y": np.arange(200) < count})
    assert noted(result, "rare_class") == {"y"}
    assert 2 <= len(result.splits.validated) <= min(count, 5)


def test_a_class_with_one_row_is_refused_by_name():
    with pytest.raises(InputError, match="'otter'"):
        fit({"x": range(21), "y": ["cat", "dog"] * 10 + ["otter"]})


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_losses_do_not_overflow_at_any_margin(dtype):
    z = np.array([-1e30, -800, 0, 800, 1e30], dtype)
    one = np.ones(1, dtype)
    with np.errstate(over="raise", invalid="raise"):
        binary = Binomial().differentiate(z[None, None].copy(), one, one)[0]
        several = Multinomial(2).differentiate(np.array([[0 * z, z]]), one, one)[0]
    assert binary == approx(np.logaddexp(0, -z))
    assert several == approx(np.logaddexp(0, -z))


@pytest.mark.parametrize("seed", [1, 3, 4])
def test_rounding_never_raises_the_degree_of_an_exact_fit(seed):
    x = np.random.default_rng(seed).normal(size=40).round(2) * 10 ** (seed % 3) + 2000 * (seed % 2)
    table, asked = {"x": x, "y": 1.8 * x + 32}, {"degree": [1, 2, 3, 4], "folds": 5, "repeats": 1}
    assert fit(table, formula="y ~ x", **asked).chosen.degree == 1
