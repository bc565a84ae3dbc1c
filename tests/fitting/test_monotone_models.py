"""A shaped model never moves against a column's direction, and is the best one that does not."""

import itertools

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy.optimize import minimize

import foldwise
from foldwise.fitting.tables import tabulate

pytestmark = pytest.mark.filterwarnings("ignore::foldwise.DataWarning")
HELD = {"increasing": ["a", "d"], "decreasing": ["b"], "no_report": True}
TASKS = ["linear", "logistic", "poisson", "gamma", "tweedie", "share"]


def wavy(rows, task="linear", seed=0):
    """The truth goes against every direction somewhere, and against that of d everywhere."""
    rng = np.random.default_rng(seed)
    table = pl.DataFrame(rng.uniform(-2, 2, (rows, 4)), list("abcd")).with_columns(
        kind=rng.choice(list("pqr"), rows), part=np.resize(["1", "2", "test"], rows)
    )
    a, b, c, d = table[:, :4].to_numpy().T
    z = 0.5 * a + 0.5 * np.sin(3 * a) - 0.4 * b + 0.3 * a * b + 0.3 * b * c - 0.3 * d
    z += 0.6 * a * (table["kind"] == "q").to_numpy()
    y = {
        "linear": z + 0.3 * rng.normal(size=rows),
        "logistic": 3 * z > rng.logistic(size=rows),
        "poisson": rng.poisson(np.exp(z + 1)),
        "gamma": rng.gamma(5, np.exp(z)),
        "tweedie": rng.gamma(rng.poisson(np.exp(z / 2 + 1)), np.exp(z / 2)),
        "share": rng.binomial(20, 1 / (1 + np.exp(-z))) / 20,
    }
    return table.with_columns(y=y[task])


def fit(table, task="linear", **options):
    task = "logistic" if task == "share" else task
    return foldwise.fit(table, "y", task=task, fold_column="part", **HELD, **options)


def least_step(model, column, direction):
    """Along the column, at many values of the others, far ones and an unseen level included."""
    rng, points = np.random.default_rng(1), 120
    others = {name: rng.uniform(-2.6, 2.6, 150) for name in "abcd"}
    others["kind"] = rng.choice([*"pqr", "new"], 150)
    grid = {name: np.repeat(values, points) for name, values in others.items()}
    grid[column] = np.sort(rng.uniform(-3, 3, (150, points))).ravel()
    found = model.predict_proba(grid)[:, 1] if model.target.classes else model.predict(grid)
    return (direction * np.diff(found.reshape(150, points))).min()


def assert_monotone(model):
    for column, direction in [("a", 1), ("d", 1), ("b", -1)]:
        assert least_step(model, column, direction) >= -1e-13


@pytest.mark.parametrize("task", TASKS)
def test_the_saved_model_is_monotone_everywhere(task, tmp_path):
    result = fit(wavy(1050, task), task)
    result.model.save(tmp_path / "model.json")
    model = foldwise.load(tmp_path / "model.json")
    names = [shape.name for shape in model.shapes]
    assert "s(a)" in names and any(name.startswith("s(a, ") for name in names)
    assert_monotone(model)
    assert model.coefficients["d"] == 0 and result.solver.violation < 1e-4
    assert np.isnan(np.array(result.to_dict()["intervals"]["d"], float)).all()


def test_a_formula_is_monotone_beyond_its_knots():
    table, formula = wavy(900), "y ~ s(a, b) + s(b, c) + s(a, kind) + s(d)"
    assert_monotone(foldwise.fit(table, formula=formula, folds=0, **HELD).model)


def test_columns_that_repeat_each_other_may_both_have_a_direction():
    table = wavy(600, "poisson").with_columns(d=-2 * pl.col("a"))
    options = {"formula": "y ~ d + s(a, b)", "task": "poisson", "alpha": 0, "folds": 0}
    assert_monotone(foldwise.fit(table, **options, **HELD).model)


def test_every_score_comes_from_a_monotone_model():
    table = wavy(900)
    test, rest = (table.filter((pl.col("part") == "test") == side) for side in (True, False))
    result, alone = fit(table), fit(rest).model.score(test)["loss"].value
    assert result.test.scores["loss"].value == approx(alone, rel=1e-3)
    # Were d free in the folds, it would take 0.12 off their loss.
    assert result.validation.scores["loss"].value > result.final_loss


def test_a_curve_follows_a_truth_that_is_level_and_then_rises():
    rng = np.random.default_rng(2)
    x, grid = rng.uniform(-2, 2, 1500), np.linspace(-1.9, 1.9, 100)
    table = {"x": x, "y": x.clip(0, 1) * 2 + 0.3 * rng.normal(size=1500)}
    found = foldwise.fit(table, "y", increasing=["x"], no_report=True).model.predict({"x": grid})
    assert found == approx(grid.clip(0, 1) * 2, abs=0.12) and np.diff(found).min() >= 0


@pytest.mark.parametrize("task", ["linear", "poisson"])
def test_the_fit_is_the_constrained_optimum(task, final_fits):
    """SciPy gets the same cost, and every inequality written out from the model's own tables."""
    table = wavy(500, task).with_columns(pl.col("a", "b").round())
    formula = "y ~ s(a, b) + s(a, kind) + d"
    foldwise.fit(table, formula=formula, task=task, folds=0, test_size=0, **HELD)
    [fitted] = final_fits
    spec, layout, count = fitted.spec, fitted.spec.layout, fitted.b.size
    [block] = fitted.rows.blocks(spec)
    x, y = block.expanded(count) * spec.margin_unit, block.y - spec.family.shift

    def cost(b):
        z = x @ b
        loss, slope = ((z - y) ** 2 / 2, z - y)
        if task == "poisson":
            loss, slope = np.exp(z.clip(max=50)) - y * z, np.exp(z.clip(max=50)) - y
        total = loss.sum() / spec.loss_unit + fitted.ridge @ b**2 / 2
        return total / 500, (slope @ x / spec.loss_unit + fitted.ridge * b) / 500

    tables = tabulate(fitted, np.eye(count))
    slopes = tables.straight[1:] / spec.fold_map.scale[1:, None]
    slope_a, slope_b, slope_d = slopes[layout.is_numeric[1:]] / layout.scale[:, None]
    curve_a, curve_b, a_b, a_kind = (tables.shapes[i].values for i in [(0,), (1,), (0, 1), (0, 3)])
    rows = [slope_d]
    for k, j in itertools.product(range(4), range(5)):
        rows.append(-(slope_b + np.diff(curve_b + a_b[j], axis=0)[k]))
        for level in range(a_kind.shape[1]):
            rows.append(slope_a + np.diff(curve_a + a_b[:, j] + a_kind[:, level], axis=0)[k])
    rows = np.array(rows)
    allowed = {"type": "ineq", "fun": rows.dot, "jac": lambda _: rows}
    options = {"ftol": 1e-14, "maxiter": 1000}
    right = minimize(cost, np.zeros(count), jac=True, constraints=allowed, options=options)
    assert (rows @ fitted.b[0]).min() >= 0 and (rows @ fitted.b[0] < 1e-8).sum() > 3
    assert cost(fitted.b[0])[0] == approx(right.fun, abs=1e-8)
    assert x @ fitted.b[0] == approx(x @ right.x, abs=1e-4)


def test_a_long_table_is_monotone_too(long_from):
    long_from(500)
    result = fit(wavy(1050, "poisson"), "poisson")
    assert result.model.shapes and result.solver.violation < 1e-4
    assert_monotone(result.model)


def test_a_wide_table_is_monotone_too(monkeypatch):
    monkeypatch.setattr("foldwise.workflow.search.open_model.MOST_COLUMNS", 8)
    model = fit(wavy(600)).model
    assert model.shapes
    assert_monotone(model)
