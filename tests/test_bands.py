"""`--shapes bands`: the breaks, the values, and the four steps around them."""

from itertools import combinations

import numpy as np
import polars as pl
import pytest
from pytest import approx
from samples import fit

import foldwise
from foldwise.model.bands import band_name, lookups
from foldwise.numerics.segments import best_runs, roundest, roundest_days

pytestmark = pytest.mark.filterwarnings("ignore::foldwise.DataWarning")


def tables(model):
    return {
        own.name: dict(
            zip(
                [band_name(model, own.shape.axes[0], b) for b in own.bands[0]],
                own.values,
                strict=True,
            )
        )
        for own in lookups(model)
        if own.values.ndim == 1
    }


def policies(rows=4000):
    rng = np.random.default_rng(0)
    age, years = rng.integers(18, 80, rows), rng.uniform(0.2, 2, rows)
    region = rng.choice([*"abcdefgh", None], rows)
    power = rng.choice([0, 9999, np.nan], rows, p=[0.8, 0.1, 0.1])
    power = np.where(power == 0, rng.uniform(40, 200, rows).round(), power)
    z = 1 + (age < 25) + 0.5 * np.isin(region, [*"ace"]) - 0.7 * (power == 9999)
    z += 0.4 * np.isnan(power) + 0.003 * np.where(power < 9999, power - 120, 0)
    columns = {"age": age, "region": region.tolist(), "power": power, "years": years}
    return pl.DataFrame({**columns, "y": rng.poisson(years * np.exp(z))})


@pytest.fixture(scope="module")
def tariff():
    return foldwise.fit(
        policies(), "y", task="poisson", exposure="years", shapes="bands", max_bands=4
    )


def test_the_runs_are_the_best_of_all_cuts():
    rng = np.random.default_rng(0)
    values, weights, sizes = rng.normal(size=(9, 2)), rng.uniform(1, 3, 9), np.ones(9)

    def error(cuts):
        runs = zip(np.split(values, cuts), np.split(weights, cuts), strict=True)
        return sum(w @ np.square(v - np.average(v, 0, w)).sum(axis=1) for v, w in runs)

    allowed = [
        c for k in range(3) for c in combinations(range(1, 9), k) if np.diff([0, *c, 9]).min() > 1
    ]
    right = min(allowed, key=lambda cuts: error(cuts) + 0.3 * len(cuts))
    cuts, left = best_runs(values * weights[:, None], weights, sizes, 2, 3, np.full(8, 0.3))
    assert tuple(cuts) == right and left == approx(error(right))


def test_breaks_are_the_roundest_in_their_range():
    above, up_to = np.array([[29, 0.21, -3, 12_345, 0.1], [30, 0.27, 2, 17_000, 0.1000004]])
    assert roundest(above, up_to)[0].tolist() == [30, 0.25, 0, 15_000, 0.1000001]
    days = np.array(["2020-11-20", "2021-03-03", "2021-03-20"], "M8[D]").astype(float)
    found = roundest_days(days[:-1], days[1:])[0].astype("M8[D]")
    assert found.astype(str).tolist() == ["2021-01-01", "2021-03-20"]


def test_steps_groups_codes_and_missing_cells_are_found(tariff):
    found = tables(tariff.model)
    assert max(found["age"].values()) - min(found["age"].values()) == approx(1, abs=0.1)
    assert any(name.endswith("below 25") for name in found["age"])
    assert tariff.cv_loss < 1.01 * tariff.shapes.smooth_loss
    assert [*found["power"]][-2:] == ["9999", "missing"] and len(found["power"]) <= 6
    assert found["power"]["missing"] - found["power"]["9999"] == approx(1.1, abs=0.1)
    high = {
        level for name, value in found["region"].items() if value > 0 for level in name.split(", ")
    }
    assert high == set("ace") and "missing" in found["region"]
    assert "Banding changed it by" in str(tariff)


def test_each_row_gets_its_band_and_the_totals_are_its_rows(tariff, tmp_path):
    tariff.save(tmp_path / "fit")
    model, data = foldwise.load(tmp_path / "fit"), policies()
    rows = data.hstack(model.predict_table(data, contributions=True))
    for own in lookups(model):
        totals, part = own.shape.totals, pl.col(f"contribution[{own.name}]")
        assert min(totals.shares) > 0.01
        for value, *told in zip(
            own.values.ravel(), totals.shares, totals.observed, totals.predicted, strict=True
        ):
            years, seen, said = (
                rows.filter((part - value).abs() < 1e-12)
                .select("years", "y", "prediction")
                .sum()
                .row(0)
            )
            assert told == approx([years / data["years"].sum(), seen / years, said / years])
    assert model.marginal_effects(data)["term"].str.starts_with("region").all()


def test_each_fold_has_bands_of_its_own_rows():
    """Grouping levels of pure noise on all the rows would look like a gain."""
    rng = np.random.default_rng(1)
    data = {"shop": rng.integers(0, 100, 1500).astype(str), "y": rng.normal(size=1500)}
    result = fit(data, shapes="bands", categorical="shop")
    assert result.cv_loss > 0.995 * result.cv_baseline
    assert len(result.model.predict(data)) == 1500 and str(result)


def test_units_and_row_order_leave_the_bands_alone():
    data, options = policies(2000), {"task": "poisson", "shapes": "bands", "test_size": 0}
    data = data.select("age", "y", fold=pl.int_range(2000) % 3)
    other = data.reverse().with_columns(pl.col("age") / 1000)
    first, second = (fit(own, fold_column="fold", **options).model for own in (data, other))
    assert first.predict(data) == approx(second.predict(other)[::-1], rel=1e-4)


@pytest.mark.parametrize("task", ["linear", "logistic", "negbin", "ordinal", "quantile"])
def test_directions_and_pairs_in_every_family(task, tmp_path):
    rng = np.random.default_rng(2)
    a, b, c = rng.uniform(-1, 1, (3, 2500))
    z = np.sin(4 * a) + 2 * a + 3 * b * c + rng.logistic(size=2500) / 2
    y = {
        "logistic": z > 0,
        "ordinal": np.searchsorted([-1, 1], z),
        "negbin": rng.poisson(np.exp(z / 2)),
    }
    data = {"a": a, "b": b, "c": c, "y": y.get(task, z)}
    result = foldwise.fit(data, "y", task=task, shapes="bands", increasing="a", folds=3)
    result.save(tmp_path / "fit")
    found = {own.name: own.values for own in lookups(foldwise.load(tmp_path / "fit"))}
    assert np.diff(found["a"]).min() >= 0 and max(found["b:c"].shape) <= 4
    assert result.cv_loss < 1.35 * result.shapes.smooth_loss


def test_what_makes_no_lookup_table_is_refused():
    with pytest.raises(foldwise.InputError, match="more than two classes"):
        fit(policies(300), "region", shapes="bands")
    with pytest.raises(foldwise.InputError, match="is for"):
        fit(policies(300), max_bands=3)
