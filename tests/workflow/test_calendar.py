"""A date's calendar in the open model, and curves that join up."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import foldwise
from foldwise.export import to_onnx, to_sql

pytestmark = pytest.mark.filterwarnings("ignore::foldwise.DataWarning")


def visits(zone=None, days=120):
    """At random minutes, across the start of summer time. Evenings and Sundays are busy."""
    rng = np.random.default_rng(0)
    minutes = pd.to_timedelta(rng.integers(0, days * 1440, 600), "min")
    at = pd.Series(pd.Timestamp("2022-02-01", tz=zone) + minutes)
    hours = at.dt.hour + at.dt.minute / 60
    truth = np.cos((hours - 18) * np.pi / 12) + 1.0 * (at.dt.day_name() == "Sunday")
    return pd.DataFrame({"at": at, "y": truth + 0.1 * rng.normal(size=600)}), truth


def effects(result):
    return {own["name"] for own in result.to_dict()["effects"]}


def in_sql(model, table):
    with closing(sqlite3.connect(":memory:")) as database:
        table.to_sql("data", database)
        return [row[0] for row in database.execute(to_sql(model))]


def test_parts_of_dates():
    at = pd.Series(pd.date_range("1999-12-01", periods=300, freq="2501min"))
    in_leap_year = at.dt.day_of_year - 1 + ((at.dt.month > 2) & ~at.dt.is_leap_year)
    table = {"at": at, "y": at.dt.hour + at.dt.minute / 60 + 2 * at.dt.day + 3 * in_leap_year}
    formula = "y ~ time_of_day(at) + day_of_month(at) + day_of_year(at)"
    model = foldwise.fit(table, formula=formula, folds=0, test_size=0).model
    assert list(model.coefficients.values()) == approx([0, 1, 2, 3], abs=1e-8)


def test_hours_and_weekdays_are_found_on_the_local_clock():
    table, truth = visits("Europe/Berlin")
    result = foldwise.fit(table, "y")
    assert effects(result) == {"at.hour", "at.weekday"}
    assert np.std(result.model.predict(table) - truth) < 0.03
    assert "at.hour" not in result.model.coefficients
    assert "is highest around 1" in str(result)
    assert in_sql(result.model, table) == approx(result.model.predict(table), abs=1e-9)


def test_onnx_has_the_calendar():
    runtime = pytest.importorskip("onnxruntime")
    table = visits("Europe/Berlin")[0]
    model = foldwise.fit(table, "y").model
    session = runtime.InferenceSession(to_onnx(model).SerializeToString())
    days = (table["at"] - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)
    [entry] = session.get_inputs()
    found = session.run(None, {entry.name: days.to_numpy().reshape(-1, *entry.shape[1:])})[0]
    assert found.ravel() == approx(model.predict(table), abs=1e-9)


def test_an_unused_calendar_leaves_no_trace():
    table = visits("Europe/Berlin")[0]
    table["y"] = (table["at"] - table["at"].min()).dt.days + np.random.default_rng(2).normal(
        0, 10, 600
    )
    table["at"] = [moment.isoformat() for moment in table["at"]]
    result = foldwise.fit(table, "y")
    assert list(result.model.coefficients) == ["Intercept", "at"]
    assert not result.model.derived
    assert set(result.to_dict()["roles"]) == {"at", "y"}
    assert in_sql(result.model, table) == approx(result.model.predict(table), abs=1e-6)


@pytest.mark.parametrize("option", ["straight", "increasing"])
def test_a_date_with_a_stated_form_has_no_calendar(option):
    assert not foldwise.fit(visits()[0], "y", **{option: "at"}).model.derived


def test_counts_with_missing_times():
    table, truth = visits()
    table["y"] = np.random.default_rng(1).poisson(np.exp(2 + truth))
    table.loc[:9, "at"] = pd.NaT
    result = foldwise.fit(table, "y", task="poisson")
    assert np.std((np.log(result.model.predict(table)) - truth)[10:]) < 0.1
    assert in_sql(result.model, table) == approx(result.model.predict(table), rel=1e-9)


def test_a_period_wraps_values_around():
    rng = np.random.default_rng(2)
    table = pd.DataFrame({"x": rng.uniform(-20, 30, 300)})
    table["y"] = np.cos(table.x * np.pi / 5) + 0.1 * rng.normal(size=300)
    model = foldwise.fit(table, formula="y ~ s(x, period=10)").model
    new = pd.DataFrame({"x": [0, 1e-9, -1e-9, 1000, 5, -995]})
    found = model.predict(new)
    assert found == approx([1, 1, 1, 1, -1, -1], abs=0.07)
    assert found[:4] == approx([found[0]] * 4)
    assert in_sql(model, new) == approx(found)
    assert model.predict({"x": [-995.0]}) == approx(found[-1:])
