"""Days that stand out, a country's named days, and rows later than those of training."""

import sqlite3
import sys

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from pytest import approx

import foldwise
from foldwise.columns.standing_out import standing_out
from foldwise.errors import InputError
from foldwise.export import to_onnx, to_sql

SEOLLAL = pd.to_datetime(["2020-01-25", "2021-02-12", "2022-02-01", "2023-01-22"])


def daily(first, last, shift):
    day = pd.Series(pd.date_range(first, last))
    noise = np.random.default_rng(3).normal(size=len(day))
    return pd.DataFrame({"day": day, "y": 20 + shift(day) + 0.3 * noise})


def closed(day):
    at = day.dt
    last_monday = (at.month == 5) & (at.day_of_week == 0) & (at.day >= 25)
    return -8.0 * (last_monday | ((at.month == 10) & (at.day == 3)))


def days_of(model):
    return {day.name for own in model.derived for day in own.expression.days}


@pytest.fixture(scope="module")
def korean():
    data = daily("2020-01-01", "2023-12-31", lambda day: closed(day) - 6.0 * day.isin(SEOLLAL))
    return foldwise.fit(data, "y", holidays="kr", test_size=0).model


def test_days_that_stand_out_are_learned():
    model = foldwise.fit(daily("2015-01-01", "2022-12-31", closed), "y").model
    assert days_of(model) == {"3 October", "last Monday of May"}
    new = pd.to_datetime(["2023-05-29", "2023-05-22", "2023-10-03", "2023-10-04"])
    assert model.predict({"day": new}) == approx([12, 20, 12, 20], abs=0.6)


def test_test_rows_show_no_holiday():
    data = daily("2015-01-01", "2022-12-31", lambda day: closed(day) * (day.dt.year > 2017))
    assert not days_of(foldwise.fit(data, "y", time="day", test_size=0.65).model)


def test_noise_and_one_wild_year_are_no_holiday():
    rng, dates = np.random.default_rng(0), np.arange(17000, 18500)
    for y in (rng.normal(size=1500), rng.standard_t(3, 1500), 1.0 * (rng.random(1500) < 0.05)):
        assert not standing_out(dates, y[:, None])
    assert not standing_out(dates, (rng.normal(size=1500) + 1000 * (dates == 17500))[:, None])


def test_named_days_need_no_library_once_saved(korean, tmp_path, monkeypatch):
    korean.save(tmp_path / "model.json")
    monkeypatch.setitem(sys.modules, "holidays", None)
    new = {"day": pd.to_datetime(["2025-01-29", "2025-01-22", "2025-05-26"])}
    assert foldwise.load(tmp_path / "model.json").predict(new) == approx([14, 20, 12], abs=1)
    with pytest.raises(InputError, match="'holidays' extra"):
        foldwise.fit(daily("2020-01-01", "2020-03-01", closed), "y", holidays="KR")


def test_predict_says_when_the_dates_have_run_out(korean):
    with pytest.warns(foldwise.DataWarning, match="1 row outside the years 2010 to 20"):
        korean.predict({"day": pd.to_datetime(["2025-01-01", "2090-01-01"])})


def test_exports_know_the_days(korean):
    new, database = daily("2024-01-01", "2025-12-31", closed), sqlite3.connect(":memory:")
    new.to_sql("data", database)
    right = korean.predict(new)
    assert [row[0] for row in database.execute(to_sql(korean))] == approx(right)
    session = onnxruntime.InferenceSession(to_onnx(korean).SerializeToString())
    days = new.day.to_numpy().astype("M8[D]").astype(float)
    shape = [-1, 1][: len(session.get_inputs()[0].shape)]
    assert session.run(None, {"day": days.reshape(shape)})[0].ravel() == approx(right)


def test_holidays_need_a_known_country_and_a_date():
    data = daily("2020-01-01", "2020-03-01", closed)
    with pytest.raises(InputError, match="does not know 'Narnia'"):
        foldwise.fit(data, "y", holidays="Narnia")
    with pytest.raises(InputError, match="needs a column of dates"):
        foldwise.fit(data.assign(day=range(len(data))), "y", holidays="KR")


@pytest.mark.parametrize(("stops", "right"), [(10_000, 20 + 0.02 * 1200), (300, 26)])
def test_a_trend_carries_on_only_if_the_folds_bear_it_out(stops, right):
    t = np.arange(1000.0)
    y = 20 + 0.02 * np.minimum(t, stops) + 0.3 * np.random.default_rng(1).normal(size=1000)
    model = foldwise.fit({"t": t, "y": y}, "y", time="t").model
    assert model.predict({"t": [1200.0]})[0] == approx(right, abs=0.4)


def test_the_losses_of_small_models_leave_out_the_calendar_that_a_forecast_keeps():
    day = pd.date_range("2020-01-01", periods=900)
    noise = 0.3 * np.random.default_rng(0).normal(size=900)
    data = pd.DataFrame(
        {"day": day, "y": 2 * (day.day_of_week > 4) + 1.5 * (day.day >= 25) + noise}
    )
    one, two, *_ = foldwise.fit(data, "y", time="day", no_report=True).to_dict()["sizes"]
    assert one["loss"] == approx(0.09 + np.var(1.5 * (day.day >= 25)), rel=0.2)
    assert two["loss"] < one["loss"] / 2
