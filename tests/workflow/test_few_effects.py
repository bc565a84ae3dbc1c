"""The open model keeps the effects that it needs, and the user can overrule it."""

import numpy as np
import polars as pl
import pytest
from pytest import approx

import foldwise


def fit(table, **options):
    return foldwise.fit(table, "y", folds=3, no_report=True, **options)


def effects(result):
    pairs = {":".join(own) for own in result.to_dict()["shapes"]["pairs"]}
    return pairs | {name for name, b in result.model.coefficients.items() if b} - {"Intercept"}


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(1)
    x = pl.DataFrame(rng.uniform(-2, 2, (1500, 8)), schema=list("abcdefgh"))
    y = 2 * x["a"] ** 2 + 1.5 * x["b"] + 0.6 * x["c"] * x["d"]
    return x.with_columns(y=y + 0.5 * rng.normal(size=1500))


def test_noise_gets_no_effect_and_no_curve(table):
    result = fit(table)
    assert {"a", "b", "c:d"} <= effects(result) <= {*"abcd", "c:d"}
    assert result.to_dict()["shapes"]["curves"] == ["a"]


def test_max_effects_keeps_the_strongest(table):
    assert effects(fit(table, max_effects=2)) == {"a", "b"}


def test_a_straight_column_neither_bends_nor_pairs(table):
    shapes = fit(table, straight=["a", "c"]).to_dict()["shapes"]
    assert not {"a", "c"} & {*shapes["curves"], *(name for own in shapes["pairs"] for name in own)}


@pytest.mark.parametrize("banned", ["d", "c:d"])
def test_no_pairs_leaves_the_curves(table, banned):
    shapes = fit(table, no_pairs=[banned]).to_dict()["shapes"]
    assert "a" in shapes["curves"] and not shapes["pairs"]


def test_of_twins_one_is_kept(table):
    twinned = table.with_columns(inches=(pl.col("b") / 2.54).round(2))
    assert len({"b", "inches"} & effects(fit(twinned))) == 1


def test_focus_keeps_its_column_and_what_drives_it():
    rng = np.random.default_rng(2)
    age, other, chance, noise = rng.normal(size=(4, 500))
    dose = age + 0.4 * chance
    y = 0.05 * dose + 0.1 * age + other + noise
    table = pl.DataFrame({"dose": dose, "age": age, "other": other, "y": y})
    right = np.linalg.lstsq(np.column_stack([dose, age, other, np.ones(500)]), y)[0][0]
    found = fit(table, focus=["dose"]).model.marginal_effects(table).filter(term="dose")
    assert found["effect"].item() == approx(right, abs=0.03)
