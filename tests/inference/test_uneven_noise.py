"""Prediction intervals where the noise depends on columns, weights or unseen levels."""

import json

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy.stats import norm

import foldwise

pytestmark = pytest.mark.filterwarnings("ignore::foldwise.DataWarning")


def columns(rng, rows):
    numbers = {"x": rng.normal(size=rows), "load": rng.random(rows)}
    return pl.DataFrame({**numbers, "line": rng.choice(list("abcdef"), rows)})


def fitted(table, **options):
    return foldwise.fit(table, "y", **{"alpha": 0, "no_report": True, **options}).model


def half_widths(model, new):
    found = model.predict_table(new, interval=0.9)
    return (found["upper"] - found["lower"]).to_numpy() / 2


def test_the_width_follows_a_label_and_a_range_of_a_number(tmp_path):
    rng = np.random.default_rng(0)
    table = columns(rng, 6000)
    sd = np.where(table["line"] == "a", 4, 1) * np.where(table["load"].is_between(0.4, 0.6), 3, 1)
    fitted(table.with_columns(y=table["x"] + rng.normal(0, sd))).save(tmp_path / "m.json")
    new = {"x": [0.0] * 4, "load": [0.1, 0.5, 0.9, 0.5], "line": ["b", "b", "a", "a"]}
    found = half_widths(foldwise.load(tmp_path / "m.json"), new)
    assert found == approx(norm.ppf(0.95) * np.array([1, 3, 4, 12]), rel=0.15)

    saved = json.loads((tmp_path / "m.json").read_text())
    del saved["inference"]["noise_factors"][0]["factors"][0]
    (tmp_path / "m.json").write_text(json.dumps(saved))
    with pytest.raises(foldwise.InputError, match="damaged"):
        foldwise.load(tmp_path / "m.json")


def test_an_amount_is_covered_in_its_noisy_level():
    rng = np.random.default_rng(1)
    table = columns(rng, 9000)
    shape = np.where(table["line"] == "a", 1, 25)
    table = table.with_columns(y=np.exp(table["x"] / 3) * rng.gamma(shape, 1 / shape))
    found = fitted(table[:3000], task="gamma").predict_table(table[3000:], interval=0.9)
    covered = table[3000:].with_columns(pl.col("y").is_between(found["lower"], found["upper"]))
    assert covered.group_by("line").mean()["y"].to_numpy() == approx(0.9, abs=0.05)


@pytest.mark.parametrize("noise", ["normal", "lognormal"])
def test_even_noise_gets_no_factors(noise):
    rng = np.random.default_rng(2)
    for _ in range(5):
        table = columns(rng, 600)
        table = table.with_columns(y=table["x"] + getattr(rng, noise)(size=600))
        assert not fitted(table).inference.noise_factors


@pytest.mark.parametrize(
    ("rows", "power", "options"),
    [(250, 1, {"se": "classical", "folds": 0}), (250, 1, {}), (2000, 1, {}), (2000, 0, {})],
)
def test_weights_narrow_an_interval_only_if_they_are_precisions(rows, power, options):
    rng = np.random.default_rng(3)
    w, x = rng.choice([1.0, 25.0], rows), rng.normal(size=rows)
    table = {"x": x, "w": w, "y": x + rng.normal(0, w ** (-power / 2))}
    model = fitted(table, weights="w", **options)
    expected = norm.ppf(0.95) * np.array([1, 25]) ** (-power / 2)
    assert half_widths(model, {"x": [0, 0], "w": [1, 25]}) == approx(expected, rel=0.2)
    if power:
        with pytest.warns(foldwise.DataWarning, match="'w': 1 row with no weight"):
            found = half_widths(model, {"x": [0]})
        assert found == approx(np.sqrt(np.mean(expected**2)), rel=0.2)


@pytest.mark.parametrize("options", [{}, {"folds": 0}, {"group": "shop", "alpha": 0.001}])
def test_an_unseen_level_varies_as_the_known_ones_do(options):
    rng = np.random.default_rng(4)
    shop, x, effects = np.arange(2000) % 200, rng.normal(size=2000), rng.normal(0, 3, 200)
    y = x + effects[shop] + rng.normal(size=2000)
    table = {"x": x, "shop": [f"s{i}" for i in shop], "y": y}
    model = fitted(table, features=["x", "shop"], **options)
    found = half_widths(model, {"x": [0.0], "shop": ["new"]})
    assert found == approx(norm.ppf(0.95) * np.sqrt(1 + effects.var()), rel=0.2)
