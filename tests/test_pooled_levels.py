"""Whole numbers as codes, and a slope for each level of a long label."""

import sqlite3

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import foldwise
from foldwise.export import to_sql
from foldwise.inference.importance import Parts
from foldwise.views.forms import describe_form

pytestmark = pytest.mark.filterwarnings("ignore::foldwise.DataWarning")


def test_each_code_has_its_own_effect_and_an_unseen_one_has_none(tmp_path):
    rng = np.random.default_rng(1)
    codes, effects = 41000 + 3 * np.arange(90), rng.normal(size=90)
    at, x = rng.integers(0, 90, 2500), rng.normal(size=2500)
    data = pd.DataFrame({"area": codes[at], "x": x})
    result = foldwise.fit(data.assign(y=effects[at] + x + 0.4 * rng.normal(size=2500)), "y")
    result.model.save(tmp_path / "model.json")
    model, zeros = foldwise.load(tmp_path / "model.json"), np.zeros(90)
    assert np.std(model.predict({"area": codes, "x": zeros}) - effects) < 0.1
    assert np.abs(model.predict({"area": codes + 1, "x": zeros})).max() < 0.5
    assert "as codes do" in describe_form(Parts.without_shrinkage(model), (0,))
    data.to_sql("data", database := sqlite3.connect(":memory:"))
    assert [row[0] for row in database.execute(to_sql(model))] == approx(model.predict(data))


def test_an_age_stays_a_curve():
    rng = np.random.default_rng(2)
    age = rng.integers(18, 80, 2000)
    data = pd.DataFrame({"age": age, "y": np.sin(age / 12) + 0.5 * rng.normal(size=2000)})
    [shape] = foldwise.fit(data, "y").model.shapes
    assert not shape.axes[0].codes


def test_each_of_many_shops_has_its_slope():
    rng = np.random.default_rng(3)
    shops, slopes = np.array([f"shop {k}" for k in range(150)]), 1 + 0.7 * rng.normal(size=150)
    at, x = rng.integers(0, 150, 3000), rng.normal(size=3000)
    data = pd.DataFrame(
        {"shop": shops[at], "x": x, "y": slopes[at] * x + 0.5 * rng.normal(size=3000)}
    )
    model = foldwise.fit(data, "y").model
    high, low = (model.predict({"shop": shops, "x": np.full(150, v)}) for v in (0.5, -0.5))
    assert np.std(high - low - slopes) < 0.16
