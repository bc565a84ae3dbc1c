"""Tables on which curves go wrong unless all terms are fitted together, to every row."""

import numpy as np
import polars as pl
import pytest
from pytest import approx
from samples import fit

FEW = {"folds": 3}
ONCE = {"folds": 0, "test_size": 0}


@pytest.mark.parametrize("formula", [None, "y ~ s(size) + firm", "y ~ s(size) | firm"])
def test_a_long_label_does_not_flatten_the_curve_of_a_number_that_goes_with_it(formula):
    rng = np.random.default_rng(0)
    firm = np.arange(5500) % 550
    usual = rng.uniform(-1.5, 1.5, 550)[firm]
    size = usual + rng.uniform(-0.8, 0.8, 5500)
    y = 2 * np.cos(size) - usual + 0.3 * rng.normal(size=5500)
    table = pl.DataFrame({"size": size, "firm": np.char.add("f", firm.astype(str)), "y": y})
    model = fit(table, **({"formula": formula, **ONCE} if formula else FEW)).model
    low, middle, high = model.predict({"size": [-1.5, 0, 1.5], "firm": ["f0"] * 3})
    assert middle - (low + high) / 2 == approx(2 - 2 * np.cos(1.5), abs=0.12)


def test_a_skewed_column_with_a_straight_effect_is_neither_clipped_nor_bent():
    rng = np.random.default_rng(1)
    income, hour = rng.lognormal(0, 1.6, 1500), rng.uniform(0, 6, 1500)
    y = 3 * income + 4 * np.cos(hour) + rng.normal(size=1500)
    model = fit({"income": income, "hour": hour, "y": y}, **FEW).model
    tail = np.linspace(0, income.max(), 30)
    assert model.shapes
    assert model.predict({"income": tail, "hour": 0 * tail + np.pi}) == approx(3 * tail - 4, abs=2)


@pytest.mark.parametrize("formula", [None, "y ~ s(hours) + z"])
@pytest.mark.parametrize(("code", "every"), [(999, 50), (-99, 20)])
def test_a_code_has_its_own_effect_and_leaves_the_other_rows_alone(code, every, formula):
    rng = np.random.default_rng(2)
    hours, z = rng.uniform(10, 50, 1500).round(), rng.normal(size=1500)
    hours[::every] = code
    y = np.where(hours == code, 5, hours / 5) + z + 0.3 * rng.normal(size=1500)
    model = fit(
        {"hours": hours, "z": z, "y": y}, **({"formula": formula} if formula else FEW)
    ).model
    found = model.predict({"hours": [10, 30, 50, code], "z": [0] * 4})
    assert found == approx([2, 6, 10, 5], abs=0.15)


def test_a_missing_cell_has_its_own_place_in_a_pair():
    rng = np.random.default_rng(3)
    a, b = rng.uniform(-1, 1, (2, 1500))
    a[::5] = np.nan
    y = np.where(np.isnan(a), -2, 3 * a) * b + 0.2 * rng.normal(size=1500)
    model = fit({"a": a, "b": b, "y": y}, **FEW).model
    found = model.predict({"a": [None, None, 0.0, 0.5], "b": [-0.8, 0.8, 0.8, 0.8]})
    assert found == approx([1.6, -1.6, 0, 1.2], abs=0.12)


def test_a_trend_in_a_column_of_years_carries_on_and_grows_less_sure():
    rng = np.random.default_rng(4)
    year = rng.integers(1995, 2025, 1200)
    y = (year - 2010) + 0.01 * (year - 2010) ** 2 + 0.3 * rng.normal(size=1200)
    model = fit({"year": year, "y": y}, **FEW).model
    found = model.predict_table({"year": [2024, 2029]}, interval=0.9)
    assert model.shapes and found["prediction"].diff()[1] == approx(6.65, abs=1.9)
    assert (found["upper"] - found["lower"]).diff()[1] > 0


def test_errors_through_a_curve_are_its_spread_and_its_test_holds_its_level():
    rng = np.random.default_rng(5)
    a, idle = rng.uniform(-2, 2, (2, 200))
    effects, p_values, some = [], [], {"a": np.linspace(0.2, 1, 9), "idle": np.zeros(9)}
    for _ in range(50):
        table = {"a": a, "idle": idle, "y": np.cos(2 * a) + 0.4 * rng.normal(size=200)}
        model = fit(table, formula="y ~ s(a) + s(idle)", **ONCE).model
        effects.append(model.marginal_effects(some)["effect", "std_error"].row(0))
        p_values.append([model.inference.term_tests[name].p_value for name in ("a", "idle")])
    (effect, error), (real, null) = np.transpose(effects), np.transpose(p_values)
    assert error.mean() == approx(effect.std(), rel=0.3)
    assert real.max() < 1e-10 and np.mean(null < 0.1) <= 0.2 and 0.3 < null.mean() < 0.65


@pytest.mark.parametrize("together", [0, 0.6])
def test_a_pair_hands_its_columns_what_they_say_alone_and_no_noise(together):
    """For normal a and b of correlation r, a · b hands each of them r / (1 + r²) of its square."""
    rng = np.random.default_rng(6)
    a, b = rng.multivariate_normal([0, 0], [[1, together], [together, 1]], 1500).T
    table = {"a": a, "b": b, "y": a * b + 0.2 * rng.normal(size=1500)}
    found = fit(table, formula="y ~ s(a, b)", **ONCE).model.predict_table(table, contributions=True)
    wrong = found["contribution[a]"].to_numpy() - together / (1 + together**2) * a**2
    assert wrong.std() < 0.08
