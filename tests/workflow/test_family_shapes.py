"""Counts, amounts and shares get the curves that are there, and their noise gets none."""

import numpy as np
import polars as pl
import pytest
from pytest import approx

import foldwise

pytestmark = pytest.mark.filterwarnings("ignore::foldwise.DataWarning")
GRID = np.linspace(-1.9, 1.9, 40)
POISSON = {"task": "poisson"}
OPTIONS = {
    "exposure": POISSON | {"exposure": "size"},
    "trials": {"task": "logistic", "trials": "size"},
    "overdispersed": POISSON,
    "rare": POISSON,
    "huge": POISSON,
    "gamma": {"task": "gamma", "weights": "size"},
    "mostly zeros": {"task": "tweedie"},
    "groups": POISSON | {"group": "size"},
}


def curve(a):
    return 0.7 * np.cos(1.5 * a)


def made(case, bend=1.0, seed=0):
    rng, rows = np.random.default_rng(seed), 8000 if case in ("rare", "mostly zeros") else 2000
    table = pl.DataFrame(rng.uniform(-2, 2, (rows, 4)), list("abcd"))
    mean = np.exp(0.3 * table["b"].to_numpy() + bend * curve(table["a"].to_numpy()))
    size, group = np.ceil(np.exp(table["c"].to_numpy() ** 2)), np.arange(rows) // 20
    if case == "groups":  # a pair of c and d could learn each group's own effect by heart
        table, size = table.with_columns(pl.col("c", "d").gather(group)), group
    y = {
        "exposure": lambda: rng.poisson(mean * size / 5),
        "trials": lambda: rng.binomial(size.astype(int), rng.beta(5 * mean, 5)),
        "overdispersed": lambda: rng.poisson(20 * mean * rng.exponential(size=rows)),
        "rare": lambda: rng.poisson(0.025 * mean),
        "huge": lambda: rng.poisson(1e9 * mean),
        "gamma": lambda: rng.gamma(size, mean / size),
        "mostly zeros": lambda: rng.gamma(rng.poisson(0.1 * mean**0.5), 1e4 * mean**0.5),
        "groups": lambda: rng.poisson(3 * mean * np.exp(0.7 * rng.normal(size=rows)[group])),
    }[case]()
    return table.with_columns(y=y, **({"size": size} if len(OPTIONS[case]) > 1 else {}))


def along_a(model):
    """The margin, less its mean."""
    others = {name: np.full(len(GRID), float(name == "size")) for name in ["b", "c", "d", "size"]}
    found = model.predict({"a": GRID, **others})
    margins = np.log(found / (1 - found) if model.task == "logistic" else found)
    return margins - margins.mean()


def fit(table, case, **options):
    return foldwise.fit(table, "y", no_report=True, **OPTIONS[case], **options).model


@pytest.mark.parametrize("case", OPTIONS)
def test_a_true_curve_is_found(case):
    model = fit(made(case), case)
    most = {"rare": 0.2, "mostly zeros": 0.2, "trials": 0.15, "huge": 0.005}.get(case, 0.1)
    assert np.std(along_a(model) - curve(GRID)) < most
    assert "s(c, d)" not in [shape.name for shape in model.shapes]


@pytest.mark.parametrize("case", OPTIONS)
def test_noise_gains_no_shapes(case):
    assert not fit(made(case, bend=0, seed=1), case).shapes


def test_groups_own_effects_do_not_pass_for_a_pair_in_a_linear_model():
    table = made("groups").with_columns(pl.col("y").log1p())
    model = foldwise.fit(table, "y", group="size", no_report=True).model
    names = [shape.name for shape in model.shapes]
    assert "s(a)" in names and "s(c, d)" not in names


def test_a_true_pair_of_groups_columns_is_found():
    table = made("groups").with_columns(pl.col("y").log1p() + 0.5 * pl.col("c") * pl.col("d"))
    model = foldwise.fit(table, "y", group="size", no_report=True).model
    assert {"s(a)", "s(c, d)"} <= {shape.name for shape in model.shapes}


def test_an_amount_has_the_same_shapes_in_any_units():
    table = made("gamma")
    one, other = (fit(table.with_columns(pl.col("y") * unit), "gamma") for unit in (1, 1e6))
    assert along_a(other) == approx(along_a(one), abs=1e-4)


def test_a_formula_bends_beside_an_offset():
    formula = "y ~ s(a) + s(c) + b + offset(log(size))"
    model = foldwise.fit(made("exposure"), formula=formula, folds=0, **POISSON).model
    assert np.std(along_a(model) - curve(GRID)) < 0.05
    along_c = model.predict({"a": 0 * GRID, "b": 0 * GRID, "c": GRID, "size": 1 + 0 * GRID})
    assert np.log(along_c).std() < 0.05


@pytest.mark.parametrize("options", [{}, {"increasing": ["a"], "decreasing": ["c"]}])
def test_the_shapes_are_the_same_from_disk(options, monkeypatch):
    table, options = made("exposure"), {"folds": 2, **options}
    held = fit(table, "exposure", **options)
    monkeypatch.setattr("foldwise.api.room_for_blocks", lambda *_: 0)
    result = foldwise.fit(table, "y", no_report=True, **OPTIONS["exposure"], **options)
    assert "streamed from disk" in str(result.to_dict()) and held.shapes
    assert result.model.predict(table) == approx(held.predict(table), rel=1e-4)
