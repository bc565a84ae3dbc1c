"""A wild cell is named, and an open model holds its column to limits."""

import json

import numpy as np
import polars as pl
import pytest
from pytest import approx

import foldwise

PARTS = ["a", "b", "c", "d", "test"]


def homes(rows, seed=0, **wild):
    """`wild` gives a column's cells as {row: value}."""
    rng = np.random.default_rng(seed)
    data = {"area": rng.normal(100, 20, rows).round(), "age": rng.normal(20, 8, rows).round()}
    data["price"] = 2 * data["area"] - 5 * data["age"] + rng.normal(0, 10, rows)
    for column, cells in wild.items():
        data[column][list(cells)] = list(cells.values())
    return pl.DataFrame(data).with_columns(part=np.resize(PARTS, rows))


def fit(data, target="price", **options):
    return foldwise.fit(data, target, fold_column="part", no_report=True, **options)


def extremes(result):
    notes = [note for note in result.to_dict()["notes"] if note["code"] == "extreme"]
    return {column: note["message"] for note in notes for column in note["columns"]}


def limits(result):
    inputs = [e for e in result.model.inputs if hasattr(e, "limits")]
    return {e.column: e.limits for e in inputs if e.limits != (None, None)}


def clean_r2(result):
    new = homes(1000, seed=1)
    price = new["price"].to_numpy()
    return 1 - np.mean((price - result.model.predict(new)) ** 2) / price.var()


@pytest.mark.parametrize(
    ("rows", "wild"),
    [
        (1000, {"area": {0: 9999}}),
        (1000, {"area": {4: 9999}}),  # a test row
        (1000, {"area": {4: -999}}),
        (1000, {"area": {1: 1e200}}),
        (1000, {"area": dict.fromkeys(range(8), 9999)}),
        (1000, {"area": {0: 999, 1: 99_999, 2: -999}, "age": {4: -999, 7: -999}}),
        (40, {"area": {0: 9999}}),
    ],
    ids=str,
)
def test_clean_rows_are_predicted_well_wherever_the_cell_fell(rows, wild):
    result = fit(homes(rows, **wild))
    assert extremes(result).keys() == limits(result).keys() == wild.keys()
    assert clean_r2(result) > 0.9
    assert result.test.scores["r2"].value > 0.8


def test_the_fit_is_that_of_the_table_with_the_cell_at_its_limit(tmp_path):
    homes(500, area={7: 9999}).write_csv(tmp_path / "homes.csv")
    result = fit(tmp_path / "homes.csv", out=tmp_path / "out")
    assert "'area', line 9: 9999 is far" in extremes(result)["area"]
    low, high = limits(result)["area"]
    assert low is None and 0 <= high - homes(500)["area"].max() < 10
    mended = fit(homes(500, area={7: high}))
    assert result.model.coefficients == approx(mended.model.coefficients, rel=1e-3)
    area, age = json.loads((tmp_path / "out/model.json").read_text())["inputs"]
    assert area["limits"] == [None, high] and "limits" not in age
    with pytest.warns(foldwise.DataWarning, match="held to its limits"):
        far, edge = foldwise.load(tmp_path / "out").predict({"area": [1e4, high], "age": [9, 9]})
    assert far == edge


@pytest.mark.parametrize("wild", [{}, {0: 9999}], ids=str)
def test_the_test_rows_steer_nothing(wild):
    data = homes(500, area=wild)
    scaled = pl.when(pl.col("part") == "test").then(pl.col("area") * 100).otherwise("area")
    tables = [data, homes(500, area=wild | {4: 1e6, 9: -1e6}), data.with_columns(area=scaled)]
    first, *others = (fit(table).to_dict()["cv"] for table in tables)
    for other in others:
        assert [c["loss"] for c in other] == approx([c["loss"] for c in first], rel=1e-9)


@pytest.mark.parametrize("options", [{"alpha": 0}, {"folds": 0}], ids=str)
def test_a_stated_model_only_gets_the_note(options):
    data = homes(300, area={0: 9999}).drop("part")
    result = foldwise.fit(data, "price", no_report=True, **options)
    x = np.c_[np.ones(300), data["area"], data["age"]]
    right = np.linalg.lstsq(x, data["price"].to_numpy())[0]
    assert list(result.model.coefficients.values()) == approx(right)
    assert "as stated" in extremes(result)["area"] and not limits(result)


@pytest.mark.parametrize("coded", [20, 50])
def test_a_code_in_many_rows_is_not_wild(coded):
    data = homes(1000, area=dict.fromkeys(range(coded), 999))
    result = fit(data)
    assert not extremes(result) and all((high or 999) >= 999 for _, high in limits(result).values())
    assert "as stated" in extremes(fit(data, alpha=0))["area"]


def test_a_wild_cell_beyond_a_code_is_held_at_the_code():
    result = fit(homes(1000, area=dict.fromkeys(range(30), 999) | {30: 1e7}))
    assert 999 <= limits(result)["area"][1] < 1100


def test_a_wild_target_is_named_and_left_alone():
    data = homes(300, price={3: 1e6})
    result = fit(data)
    assert list(extremes(result)) == ["price"] and not limits(result)
    assert result.model.baseline[0] == approx(data["price"].mean())


def test_classes_are_guarded_too():
    data = homes(1000, area={0: 99_999}).with_columns(price=pl.col("price") > 100)
    result, new = fit(data), homes(1000, seed=1)
    assert list(limits(result)) == ["area"]
    assert np.mean(result.model.predict(new) == (new["price"] > 100).to_numpy()) > 0.9


@pytest.mark.parametrize("seed", range(3))
def test_honest_skew_is_not_wild(seed):
    rng, rows = np.random.default_rng(seed), 1000
    x = {
        "income": rng.lognormal(10, 1.5, rows),
        "visits": rng.negative_binomial(0.5, 0.1, rows) * (rng.random(rows) < 0.1),
        "flag": 1.0 * (rng.random(rows) < 0.005),
        "growth": np.exp(np.linspace(0, 12, rows)),
        "order": np.where(np.arange(rows) % 333 == 5, 5000, rng.normal(10, 2, rows)),
    }
    y = x["income"] / 1e5 + x["order"] / 10 + rng.normal(size=rows)
    result = fit(pl.DataFrame({**x, "y": y, "part": np.resize(PARTS, rows)}), "y")
    assert not extremes(result) and not limits(result)


def test_a_limit_on_time_leaves_room_for_later_rows():
    year = np.repeat(np.arange(2000.0, 2020), 50)
    y = year - 2000 + np.random.default_rng(0).normal(0, 0.3, 1000)
    day = (year - 1970) * 365.25
    day[0] = 2_900_000
    data = pl.DataFrame({"day": pl.Series(day).cast(pl.Int32).cast(pl.Date), "y": y})
    result = foldwise.fit(data, "y", no_report=True)
    assert "9909-" in extremes(result)["day"]
    assert result.model.predict({"day": ["2024-01-01"]}) == approx([24], abs=1.5)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_trend_goes_on_into_the_test_rows(sign):
    rng, week = np.random.default_rng(0), np.arange(600.0)
    users = sign * (week + rng.normal(0, 5, 600))
    y = users + rng.normal(0, 5, 600)
    users[10] = sign * 99_999
    data = pl.DataFrame({"week": week, "users": users, "y": y})
    result = foldwise.fit(data, "y", features="users", time="week", no_report=True)
    assert list(limits(result)) == ["users"]
    assert result.test.scores["rmse"].value < 25  # a flat line from the last training row gives 70


def test_a_long_tail_does_not_hide_a_wild_cell():
    rng = np.random.default_rng(0)
    x = rng.lognormal(0, 2, 1000) * (rng.random(1000) < 0.2)
    y, largest = x + rng.normal(size=1000), x.max()
    x[0] = 100 * largest
    result = fit(pl.DataFrame({"x": x, "y": y, "part": np.resize(PARTS, 1000)}), "y")
    assert limits(result)["x"][1] < 1.1 * largest
    assert "extreme" in {note.code for note in result.notes}
