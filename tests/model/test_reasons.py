"""A prediction's main reasons, against contributions less their training means."""

import numpy as np
import polars as pl
import pytest
from pytest import approx
from samples import fit, fit_once, houses

from foldwise import InputError

pytestmark = pytest.mark.filterwarnings("ignore::foldwise.DataWarning")


def assert_ranked(found, moves, sign=0):
    """`moves` has each effect's distance from the average row."""
    names, sizes = np.array(list(moves)), np.array(list(moves.values())).T
    for row, own in zip(found.to_dicts(), sizes, strict=True):
        order = np.argsort(-own * sign if sign else -abs(own))
        right = [at for at in order if own[at] * sign >= 0][:2]
        assert [row["reason[1]"], row["reason[2]"]] == [*names[right], None, None][:2]
        assert [row[f"reason_size[{i + 1}]"] for i in range(len(right))] == approx(
            own[right], abs=1e-6
        )


@pytest.mark.parametrize(
    ("task", "toward", "sign"),
    [("linear", None, 0), ("linear", "lower", -1), ("binary", "higher", 1), ("binary", "0", -1)],
)
def test_reasons_are_ranked_by_their_distance_from_the_average(task, toward, sign):
    table = houses(task)
    formula = "y ~ area + ns(age, 3) + kind + kind:area"
    model = fit_once(table, formula=formula, missing="impute").model
    parts = model.predict_table(table, contributions=True)
    moves = {n: parts[f"contribution[{n}]"] for n in ("area", "age", "kind", "area:kind")}
    moves = {name: (part - part.mean()).to_numpy() for name, part in moves.items()}
    assert_ranked(model.predict_table(table, reasons=2, toward=toward), moves, sign)


def test_a_curve_is_measured_from_its_mean():
    table = houses("linear", 600).select("age", y=pl.col("y") + (pl.col("age") - 30) ** 2 / 30)
    model = fit(table).model
    found = model.predict_table(table, reasons=1, contributions=True)
    assert model.shapes
    part = found["contribution[age]"]
    assert found["reason_size[1]"].to_numpy() == approx((part - part.mean()).to_numpy(), abs=1e-6)


@pytest.mark.parametrize("toward", [None, "low", "top"])
def test_one_of_several_classes_is_measured_against_the_others(toward):
    table = houses("multinomial", gaps=False)
    model = fit_once(table.drop("kind")).model
    found = model.predict_table(table, reasons=2, toward=toward)
    moves, labels = {}, [toward or label for label in found["prediction"]]
    for name in ("area", "age"):
        slopes = {"low": 0, **{label: own[name] for label, own in model.coefficients.items()}}
        against = [slopes[c] - (sum(slopes.values()) - slopes[c]) / 2 for c in labels]
        moves[name] = (table[name] - table[name].mean()).to_numpy() * against
    assert_ranked(found, moves, int(bool(toward)))


def test_an_exposure_is_no_reason():
    table = houses("binary", gaps=False).select("age", "area", "y")
    model = fit_once(table, task="poisson", exposure="area").model
    found = model.predict_table([{"age": 3.0, "area": 900.0}], reasons=2)
    assert found.select("reason[1]", "reason[2]").row(0) == ("age", None)


@pytest.mark.parametrize(
    "how", [{"reasons": 0}, {"toward": "higher"}, {"reasons": 1, "toward": "up"}]
)
def test_bad_requests(how):
    table = houses("linear", gaps=False)
    with pytest.raises(InputError, match=r"reasons|toward"):
        fit_once(table).model.predict_table(table, **how)


def test_a_column_called_intercept_is_not_the_intercept():
    x = np.arange(20.0)
    table = pl.DataFrame({"Intercept": x, "y": 5 + 2 * x + (x % 4 == 0)})
    found = fit_once(table).model.predict_table(table, reasons=1, contributions=True)
    slope = np.polyfit(x, table["y"], 1)[0]
    assert found["reason[1]"].unique().to_list() == ["`Intercept`"]
    assert found["reason_size[1]"].to_numpy() == approx(slope * (x - x.mean()))
    assert found["contribution[Intercept]"].n_unique() == 1
