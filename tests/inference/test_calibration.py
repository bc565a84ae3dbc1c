"""Prediction intervals and the mean of a transformed target, on seeded simulations."""

import json

import numpy as np
import pytest
from pytest import approx

import foldwise

NOISE = {
    "normal": lambda rng, x: rng.normal(0, 3, len(x)),
    "growing": lambda rng, x: x * rng.gamma(2, 2, len(x)),
    "heavy": lambda rng, x: rng.standard_t(2.5, len(x)),
    "bent": lambda rng, x: (x - 5) ** 2 + rng.normal(0, 3, len(x)),
}


def table(rng, rows, noise):
    x = rng.uniform(1, 10, rows)
    return {"x": x, "z": rng.normal(size=rows), "y": 4 * x + NOISE[noise](rng, x)}


def misses(model, new, level):
    found = model.predict_table(new, interval=level)
    return np.array([new["y"] < found["lower"].to_numpy(), new["y"] > found["upper"].to_numpy()])


@pytest.mark.parametrize("noise", NOISE)
def test_each_end_misses_as_often_as_it_should_all_along(noise, tmp_path):
    rng = np.random.default_rng(1)
    foldwise.fit(table(rng, 10_000, noise), "y", l1_ratio=1, no_report=True, out=tmp_path)
    model, new = foldwise.load(tmp_path), table(rng, 30_000, noise)
    by_x = misses(model, new, 0.9)[:, np.argsort(new["x"])]
    assert by_x.reshape(2, 5, -1).mean(axis=2) == approx(0.05, abs=0.025)
    assert misses(model, new, 0.99).mean(axis=1) == approx(0.005, abs=0.004)
    assert misses(model, new, 0.6).mean(axis=1) == approx(0.2, abs=0.025)


def test_a_few_hundred_rows_are_enough():
    rng, rates = np.random.default_rng(2), []
    for _ in range(25):
        model = foldwise.fit(table(rng, 420, "growing"), "y", alpha=0, no_report=True).model
        assert model.inference.error_quantiles
        rates.append(misses(model, table(rng, 1000, "growing"), 0.9).mean(axis=1))
    assert np.mean(rates, axis=0) == approx(0.05, abs=0.015)


def test_a_target_that_is_never_negative_has_no_negative_limit():
    rng = np.random.default_rng(3)
    x = rng.uniform(0, 3, 3000)
    data = {"x": x, "y": np.exp(2 * x + rng.normal(0, 0.4, 3000))}
    found = foldwise.fit(data, "y", alpha=0).model.predict_table(data, interval=0.95)
    assert found["prediction"].min() < 0 <= found["lower"].min()


@pytest.mark.filterwarnings("ignore::foldwise.DataWarning")
def test_an_unusual_row_gets_a_wider_interval():
    model = foldwise.fit(table(np.random.default_rng(4), 500, "normal"), "y", alpha=0).model
    found = model.predict_table({"x": [5.0, 5.0], "z": [0.0, 40.0]}, interval=0.9)
    usual, unusual = found["upper"] - found["lower"]
    assert unusual / usual == approx(np.sqrt(1 + 40**2 / 500), rel=0.3)


def test_damaged_quantiles_are_refused(tmp_path):
    foldwise.fit(table(np.random.default_rng(5), 500, "normal"), "y", alpha=0, out=tmp_path)
    saved = json.loads((tmp_path / "model.json").read_text())
    del saved["inference"]["error_quantiles"]["errors"][0]
    (tmp_path / "model.json").write_text(json.dumps(saved))
    with pytest.raises(foldwise.InputError, match="damaged"):
        foldwise.load(tmp_path)


@pytest.mark.parametrize(("rows", "odd"), [(200, 2), (30_000, 8)])
def test_a_few_odd_rows_leave_the_correction_alone(rows, odd):
    rng = np.random.default_rng(6)
    x = rng.normal(size=rows)
    logs = x + rng.normal(0, 0.3, rows)
    x[:odd], logs[:odd] = 0, 10
    model = foldwise.fit({"x": x, "y": np.exp(logs)}, formula="log(y) ~ x", alpha=0).model
    clean = np.exp(logs[odd:]).mean()
    assert model.predict({"x": x[odd:]}).mean() == approx(clean, rel=0.07)


def test_a_target_that_is_mostly_zero_keeps_its_mean():
    rng = np.random.default_rng(7)
    data = {"x": rng.normal(size=5000), "y": (rng.random(5000) < 0.06) * rng.gamma(9, 100, 5000)}
    model = foldwise.fit(data, formula="log1p(y) ~ x", alpha=0).model
    assert model.predict(data).mean() == approx(data["y"].mean(), rel=0.05)
