"""The population stability index, from the summaries in a model file."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from pytest import approx
from samples import fit_once, houses

import foldwise

pytestmark = pytest.mark.filterwarnings("ignore::foldwise.DataWarning")


def psi(old, new):
    old, new = np.maximum(old, 0.5 / 1000), np.maximum(new, 0.5 / 1000)
    return (new - old) @ np.log(new / old)


def by_column(frame):
    return {row["column"]: row for row in frame.to_dicts()}


@pytest.mark.parametrize("task", ["linear", "binary", "multinomial"])
def test_training_rows_have_not_drifted(task):
    table = houses(task).with_columns(w=pl.col("age") + 1)
    found = fit_once(table, weights="w").model.drift(table)
    assert len(found) == (6 if task == "multinomial" else 4)
    assert found["psi"].max() < 1e-4


def test_the_index_of_numbers_and_labels(tmp_path):
    old, new = houses("linear", 1000), houses("linear", 800, seed=1)
    kinds = pl.col("kind").replace("loft", "barn")
    new = new.with_columns(pl.col("area") * 1.4, kinds).drop("y")
    fit_once(old).model.save(tmp_path / "m.json")
    model = foldwise.load(tmp_path / "m.json")
    found, edges = by_column(model.drift(new)), model.reference.numbers["area"].edges
    assert edges == approx(np.nanquantile(old["area"].to_numpy(), np.arange(1, 10) / 10), rel=0.02)

    def shares(table):
        counts = np.histogram(table["area"].drop_nulls(), [0, *edges, 1e9])[0]
        return np.r_[counts, table["area"].null_count()] / len(table)

    assert found["area"]["psi"] == approx(psi(shares(old), shares(new)))
    levels = [
        [(t["kind"] == k).mean() for k in ("flat", "house", "loft", "barn")] for t in (old, new)
    ]
    assert found["kind"]["psi"] == approx(psi(*levels))
    assert found["kind"]["moved_most"] in ("loft", "unseen in training")
    assert [found[c]["size"] for c in ("area", "age", "prediction")][:2] == ["large", "small"]
    assert found["prediction"]["psi"] > 0.05
    assert by_column(model.drift(old[:6]))["age"]["size"] == "too few rows"


@pytest.mark.parametrize("ones", [0.05, 0.5, 0.95])
def test_a_flag_has_a_bin_for_each_value(ones):
    table = houses("linear", 400).with_columns(flag=(np.arange(400) < 400 * ones) * 1.0)
    found = fit_once(table).model.drift(table.with_columns(flag=np.arange(400) % 4 // 3 * 1.0))
    assert by_column(found)["flag"]["psi"] == approx(psi([ones, 1 - ones], [0.25, 0.75]))


@pytest.mark.parametrize("rows", [9, 25, 60])
def test_no_bin_describes_a_single_row(rows):
    table = houses("linear", rows, gaps=False).drop("kind")
    for name, bins in fit_once(table).model.reference.numbers.items():
        assert not set(bins.edges) & set(table[name])
        assert np.histogram(table[name], [-1, *bins.edges, 1e9])[0].min() >= 5


def test_a_format_1_model_says_what_to_do():
    saved = Path(__file__).parents[1] / "saved_models" / "1"
    with pytest.raises(foldwise.InputError, match="Fit it again"):
        foldwise.load(saved / "linear.json").drift(saved / "linear.csv")


def test_the_commands(run):
    table = houses("binary")
    model, new = fit_once(table).model, table.with_columns(pl.col("age") / 2)
    model.save("m.json")
    new.write_csv("new.csv")
    new.drop("y").write_csv("bare.csv")
    scored = json.loads(run("score", "m.json", "new.csv", "--json").stdout)
    assert scored["drift"] == model.drift(new).to_dicts()
    assert scored["lift"][0] == approx(model.lift(new).to_dicts()[0])
    assert (
        json.loads(run("drift", "m.json", "bare.csv", "--json").stdout)["drift"] == scored["drift"]
    )
    screen = run("score", "m.json", "new.csv").stdout
    assert all(words in screen for words in ("KS", "Calibration slope", "captured", "PSI", "large"))


def test_an_input_that_a_formula_computes_drifts_by_its_name():
    table = houses("linear", gaps=False)
    model = fit_once(table, formula="y ~ I(area / (age + 1)) + I(age > 30) + log(area)").model
    found = by_column(model.drift(table.with_columns(pl.col("age") + 20)))
    assert list(found)[-1] == "log(area)"
    assert found.keys() == {"prediction", *(entry.name for entry in model.inputs)}
    assert [row["size"] for row in found.values()][1:] == ["large", "large", "small"]


def quick(table, **options):
    return foldwise.fit(table, "y", folds=0, test_size=0, no_report=True, **options).model


def test_a_flag_too_rare_for_the_sample_has_its_exact_share():
    at, y = np.arange(30_000), np.random.default_rng(0).normal(size=30_000)
    model = quick({"flag": 1 + (at < 6), "y": y}, alpha=0)
    found = by_column(model.drift({"flag": 1 + (at < 18)}))["flag"]
    assert (found["training_share"], found["new_share"]) == approx((0.0002, 0.0006))
    assert found["psi"] == approx(0.0004 * np.log(3), rel=0.01)


def shops_and_refunds(rng, rows, busier=1, unit=1):
    shares = np.tile([1, busier], 100)
    shops = rng.choice(200, rows, p=shares / shares.sum())
    refund = (rng.random(rows) < 0.06) * rng.exponential(size=rows) * unit
    return {"shop": [f"s{i}" for i in shops], "refund": refund, "y": rng.normal(size=rows)}


@pytest.mark.parametrize("rows", [600, 4000])
def test_many_levels_and_many_zeros_drift_only_when_they_change(rows):
    rng = np.random.default_rng(1)
    model = quick(shops_and_refunds(rng, rows), alpha=1)
    for new_rows in (1000, 10_000):
        assert model.drift(shops_and_refunds(rng, new_rows))["psi"][1:].max() < 0.1
    found = by_column(model.drift(shops_and_refunds(rng, 10_000, busier=4, unit=100)))
    assert found["refund"]["psi"] > 0.1
    if rows > 2000:  # half of the shops go from 50% of the rows to 80%
        assert found["shop"]["psi"] == approx(psi([0.5, 0.5], [0.2, 0.8]), rel=0.2)


def test_rows_with_an_empty_exposure_are_left_out():
    rng = np.random.default_rng(2)
    table = pl.DataFrame({"x": rng.normal(size=200), "years": 2.0, "y": rng.poisson(3, 200)})
    model = quick(table, task="poisson", exposure="years", alpha=0)
    gaps = table[:50].with_columns(pl.col("x") + 5, years=None)
    with pytest.warns(foldwise.DataWarning) as caught:
        found = model.drift(pl.concat([table, gaps], how="vertical_relaxed"))
    assert any("50 rows with no value in 'years'" in str(each.message) for each in caught)
    assert found["psi"].max() < 1e-4
