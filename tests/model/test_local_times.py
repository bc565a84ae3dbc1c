"""The parts of a time are taken on the clock that its table was written in."""

import sqlite3
from contextlib import closing

import msgspec
import pandas as pd
import polars as pl
import pytest
from pytest import approx

import foldwise
from foldwise.export import to_onnx, to_sql
from foldwise.reading.table import Notation

pytestmark = pytest.mark.filterwarnings("ignore:.*far outside")


def times(zone, start="2023-03-20"):
    """Across the start of summer time."""
    return pd.Series(pd.date_range(start, periods=60, freq="7h", tz=zone))


def fit(cells, hours):
    table = {"at": cells, "y": list(hours)}
    return foldwise.fit(table, formula="y ~ hour(at)", alpha=0, folds=0, test_size=0).model


def as_text(at):
    return [moment.isoformat() for moment in at]


@pytest.mark.parametrize("zone", ["Europe/Berlin", "dateutil/Europe/Berlin", "+05:30", "-03:00"])
@pytest.mark.parametrize(
    "form", [pd.Series, as_text, lambda at: at.dt.strftime("%d %b %Y %H:%M %z")]
)
def test_hours_are_local(zone, form):
    if zone.startswith("dateutil") and pd.__version__ < "3":
        pytest.skip("pandas 2 cannot make times in the zones of the newest dateutil")
    at, later = times(zone), times(zone, "2031-10-20")
    model = fit(form(at), at.dt.hour)
    assert list(model.coefficients.values()) == approx([0, 1], abs=1e-9)
    for cells in [later, as_text(later), later.dt.tz_localize(None)]:
        assert model.predict({"at": cells}) == approx(list(later.dt.hour), abs=1e-9)
    if model.notations["at"].offsets[1:]:
        for export in (to_sql, to_onnx):
            with pytest.raises(foldwise.InputError, match="'at' on its local clock"):
                export(model)
    else:
        with closing(sqlite3.connect(":memory:")) as database:
            pd.DataFrame({"at": as_text(later)}).to_sql("data", database)
            found = [row[0] for row in database.execute(to_sql(model))]
        assert found == approx(list(later.dt.hour), abs=1e-9)


def test_new_rows_in_utc(tmp_path):
    at = times("Europe/Berlin")
    pl.from_pandas(pd.DataFrame({"at": at, "y": at.dt.hour})).write_parquet(tmp_path / "t")
    foldwise.fit(tmp_path / "t", formula="y ~ hour(at)", alpha=0).save(tmp_path / "m", report=False)
    utc = {"at": at.dt.tz_convert("UTC")}
    assert foldwise.load(tmp_path / "m").predict(utc) == approx(list(at.dt.hour), abs=1e-9)
    seoul = at.dt.tz_convert("Asia/Seoul")
    assert fit(as_text(seoul), seoul.dt.hour).predict(utc) == approx(list(seoul.dt.hour), abs=1e-9)
    with pytest.raises(foldwise.InputError, match="'at' is in UTC"):
        fit(as_text(at), at.dt.hour).predict(utc)


def test_a_model_that_names_no_clock_stays_in_utc():
    at = times("Asia/Seoul")
    model = msgspec.structs.replace(fit(at, at.dt.hour), notations={"at": Notation()})
    assert model.predict({"at": at}) == approx(list(at.dt.tz_convert(None).dt.hour), abs=1e-9)


def test_the_hour_of_a_time_of_day():
    cells = [f"{hour:02}:00" for hour in range(24)]
    assert fit(cells, range(24)).predict({"at": cells}) == approx(range(24), abs=1e-9)
