"""Every kind of term and target gives what `predict_table` gives."""

from datetime import UTC, date, datetime, timedelta
from functools import cache

import msgspec
import numpy as np
import polars as pl
import pytest
from export_support import assert_agrees, fit

import foldwise


def houses(seed, count=150):
    rng = np.random.default_rng(seed)
    area, age = rng.lognormal(4, 0.4 + 0.3 * seed, count), rng.uniform(0, 60 + 40 * seed, count)
    kind = rng.choice(["flat", "house", "barn", "boat"][: 3 + seed], count)
    z = np.log(area) - 4 + np.sin(age / 10) + (kind == "flat") + rng.normal(size=count)
    return pl.DataFrame(
        {
            "area": np.where(rng.random(count) < 0.1, np.nan, area),
            "age": [None if i % 11 == 0 else years for i, years in enumerate(age)],
            "rooms": rng.integers(0, 6, count).astype(np.int32),
            "tiny": rng.random(count) * 1e-12,
            "kind": [None if i % 13 == 0 else str(label) for i, label in enumerate(kind)],
            "town": rng.choice(["North", "South", "East"][: 2 + seed], count),
            "price": np.exp(z),
            "sold": np.where(z > 0.5, "yes", "no"),
            "grade": np.array(["it's low", "mid", "높음"])[np.digitize(z, [0, 1])],
        }
    )


@cache
def model_of(formula, **options):
    return fit(houses(0), formula=formula, **options)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("price ~ area + age + rooms + kind", {"degree": 3}),
        ("price ~ area * kind * town + area:age - 1", {"alpha": 0}),
        ("log(price) ~ log(area) + sqrt(age) + log1p(rooms) + log1p(tiny) + area", {}),
        ("log10(price) ~ log2(area) + poly(log10(area), 2) + log1p(sqrt(age))", {}),
        ("log2(price) ~ ns(age, 4) * kind + ns(log(area), 3)", {}),
        ("log1p(price) ~ C(rooms) + kind:town", {}),
        ("sqrt(price) ~ area + age", {}),
        ("price ~ area + kind", {"alpha": 1000, "l1_ratio": 1}),
        ("sold ~ area * kind + age", {}),
        ("sold ~ area + kind", {"positive": "no", "threshold": 0.7}),
        ("grade ~ log(area) * town + ns(log1p(sqrt(sqrt(age))), 3) + kind * C(rooms)", {}),
    ],
)
def test_formulas(engine, formula, options):
    assert_agrees(engine, model_of(formula, **options), houses(1))


def test_limits(engine):
    wild = houses(0).with_columns(age=pl.Series([9999.0, -999.0, *houses(0)["age"][2:]]))
    model = foldwise.fit(wild, "price", features="area,age,kind", no_report=True).model
    [(low, high)] = [entry.limits for entry in model.inputs if entry.column == "age"]
    assert -2 < low < 2 and 58 < high < 62
    assert_agrees(engine, model, houses(1).with_columns(pl.col("age") - 20))


def test_single_precision_columns(engine):
    assert_agrees(engine, model_of("price ~ area"), houses(1).cast({"area": pl.Float32}))


def test_no_rows(engine):
    found = engine.predict(model_of("sold ~ area * kind + age"), houses(1).clear())
    assert found == {"prediction": [], "probability": []}


def test_intercept_alone(database):
    assert_agrees(database, model_of("grade ~ 1"), houses(1))


@pytest.mark.parametrize("target", ["sold", "grade", "price"])
def test_extreme_margins(engine, target):
    sizes = [0.0, *np.geomspace(1e2, 1e7, 60), 1e30, 1e300]
    rows = pl.DataFrame({"area": [*sizes, *np.negative(sizes)]})
    assert_agrees(engine, model_of(f"{target} ~ area"), rows)


def test_a_prediction_past_the_range_of_doubles(engine):
    found = engine.predict(model_of("log(price) ~ area"), pl.DataFrame({"area": [-1e9, 1e9]}))
    assert found == {"prediction": [0.0, None]}


def test_a_power_that_underflows(engine):
    x = np.tile([-2.0, -1, 0, 1, 2], 8)
    model = fit({"x": x, "y": x**2 + np.arange(40) / 40}, target="y", degree=4)
    assert_agrees(engine, model, pl.DataFrame({"x": [1e-90, 0.0, 1.0]}))


def test_ties(engine):
    for formula in ["sold ~ area", "grade ~ area"]:
        model = model_of(formula)
        terms = [msgspec.structs.replace(t, weight=(0.0,) * model.margins) for t in model.terms]
        assert_agrees(engine, msgspec.structs.replace(model, terms=tuple(terms)), houses(1, 3))


def test_integers_neither_overflow_nor_truncate(engine):
    rng = np.random.default_rng(0)
    rows = pl.DataFrame(
        {"a": rng.integers(2**30, 2**31, 50).astype(np.int32), "b": rng.integers(0, 2**62, 50)}
    )
    model = fit(rows.with_columns(y=rng.normal(size=50)), formula="y ~ poly(a, 3) + a * b")
    assert_agrees(engine, model, rows)


@pytest.mark.parametrize("target", ["price", "sqrt(price)", "log(price)", "sold", "grade"])
def test_a_value_that_predict_refuses_gives_nothing(engine, target):
    good = {"area": 50.0, "age": 0.0, "rooms": 2.0}
    flaws = [{"area": 0.0}, {"area": -1.0}, {"age": -1e-9}, {"rooms": -1.0}, {"age": np.inf}]
    model = model_of(f"{target} ~ log(area) + sqrt(age) + log1p(rooms)")
    found = engine.predict(model, pl.DataFrame([good | flaw for flaw in [{}, *flaws]]))
    for first, *rest in found.values():
        assert first is not None
        assert rest == [None] * len(flaws)


def test_numbers_stored_as_text(database):
    cells = ["50", " 61.5 ", "1e2", "-3", "", "NA", " n/a", "NaN", "None", "#DIV/0!", None]
    assert_agrees(database, model_of("price ~ area"), pl.DataFrame({"area": cells}))


def test_a_word_among_numbers_gives_no_number(database):
    model, rows = model_of("price ~ area"), pl.DataFrame({"area": ["large", "12 or so"]})
    assert database.predict(model, rows) == {"prediction": [None, None]}


START = datetime(2024, 3, 14, 9, 30)
MOMENTS = [START + timedelta(seconds=i * 61.999_9) for i in range(40)]


@cache
def model_of_time():
    return fit({"when": [*MOMENTS, None], "y": np.arange(41.0) % 37}, target="y")


@pytest.mark.parametrize(
    "cells",
    [
        [*MOMENTS, None],
        [moment.replace(tzinfo=UTC) for moment in MOMENTS],
        [date(2024, 3, 14), date(1950, 1, 1), date(2400, 2, 29), None],
    ],
    ids=["timestamps", "with a zone", "dates"],
)
def test_dates(engine, cells):
    assert_agrees(engine, model_of_time(), pl.DataFrame({"when": cells}))


def test_dates_stored_as_text(database):
    cells = ["2024-03-14", "2024-03-14T09:30:00Z", "2024-03-14 15:10:07.25+05:30", "", "NA", None]
    assert_agrees(database, model_of_time(), pl.DataFrame({"when": cells}))


@pytest.mark.parametrize("zone", ["Europe/Berlin", "Etc/GMT-9"])
def test_a_time_with_no_offset_is_on_the_clock_of_the_model(database, zone):
    when = pl.datetime_range(datetime(2024, 1, 1), datetime(2024, 1, 5), "1h", eager=True)
    table = pl.DataFrame({"when": when.dt.replace_time_zone(zone), "y": when.dt.hour()})
    model = fit(table, formula="y ~ hour(when)")
    local = ["2024-07-14 12:00", "2024-01-14T23:30:00", "2024-03-14", None]
    assert model.predict({"when": local[:3]}).round().tolist() == [12, 23, 0]
    for cells in local, [datetime(2024, 7, 14, 12)], ["2024-07-14 12:00", "2024-07-14T12:00:00Z"]:
        assert_agrees(database, model, pl.DataFrame({"when": cells}))


def test_more_terms_than_an_expression_may_be_deep(engine):
    rng = np.random.default_rng(0)
    rows = pl.DataFrame(rng.normal(size=(20, 260)))
    assert len(wide_model().terms) > 1000
    assert_agrees(engine, wide_model(), rows)


@cache
def wide_model():
    rng = np.random.default_rng(1)
    table = pl.DataFrame(rng.normal(size=(60, 260))).with_columns(y=rng.normal(size=60))
    return fit(table, target="y", degree=4, alpha=1)
