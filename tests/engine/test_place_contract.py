"""One contract for every place that rows can live: the answer is that of memory."""

import dask.dataframe
import polars as pl
import pytest
from places_support import ROWS, assert_same, table_for, write
from pytest import approx
from samples import fit

import foldwise

pytestmark = pytest.mark.xdist_group("cluster")


@pytest.fixture(params=["disk", "cluster"])
def place(request):
    return (
        {"memory_limit": "1MB"}
        if request.param == "disk"
        else {"client": request.getfixturevalue("client")}
    )


@pytest.mark.parametrize(
    ("task", "options"),
    [
        ("linear", {"degree": [1, 2], "weights": "w", "se": "hc3"}),
        ("linear", {"formula": "y ~ ns(age, 3) + area * kind", "time": "day", "alpha": 0}),
        ("linear", {"l1_ratio": 1, "repeats": 2, "solver": "gd"}),
        ("linear", {"formula": "y ~ area + age | person + kind", "weights": "w"}),
        ("binary", {"group": "person", "threshold": "cv"}),
        ("binary", {"l1_ratio": 1, "missing": "drop"}),
        ("binary", {"formula": "y ~ ns(area / (age + 1), 2) + I(kind == 'loft') * abs(day - 9)"}),
        ("linear", {"formula": "I(y / 2) ~ cut(age, c(-Inf, 20, Inf)) + pmin(area, 90)"}),
        ("binary", {"firth": True, "folds": 0}),
        ("multinomial", {"l1_ratio": 0.5, "weights": "w"}),
    ],
)
def test_same_answer(place, task, options, tmp_path):
    table = table_for(task)
    options = options if "formula" in options else {"features": "area,age,kind", **options}
    found = fit(write(table, tmp_path / "data"), **options, **place)
    assert_same(found, fit(table, **options))
    assert found.data.place != "in memory"


@pytest.mark.parametrize(
    "options",
    [
        {"task": "poisson", "exposure": "sent"},
        {"task": "tweedie", "l1_ratio": 1, "group": "person"},
        {"trials": "sent", "weights": "w", "alpha": 0},
        {"formula": "y ~ area + kind + offset(log(sent))", "trials": "sent"},
    ],
    ids=str,
)
def test_counts_and_shares(place, options, tmp_path):
    table = table_for("binary").with_columns(sent=pl.col("person") % 4 + 2)
    table = table.with_columns(y=(pl.col("y").rank("dense") - 1) * (pl.col("person") % 3))
    options = options if "formula" in options else {"features": "area,age,kind", **options}
    found = fit(write(table, tmp_path / "data"), **options, **place)
    assert_same(found, fit(table, **options))
    assert found.data.place != "in memory"


@pytest.mark.parametrize("options", [{}, {"group": "person"}], ids=str)
def test_copies_of_rows(place, options, tmp_path):
    table = table_for("binary").tail(ROWS // 2)
    table = pl.concat([table, table.with_columns(pl.col("person") + 100)])
    options = {"features": "area,age,kind", "alpha": 0, "folds": 0, **options}
    found = fit(write(table, tmp_path / "data"), **options, **place)
    assert_same(found, fit(table, **options))
    assert "duplicates" in {note.code for note in found.notes}


def test_wild_cells(place, tmp_path):
    table = table_for("linear")
    table = table.with_columns(table["age"].cast(pl.Float64).scatter([3, ROWS - 2], 1e7))
    found = fit(write(table, tmp_path / "data"), features="area,age,kind", **place)
    expected = fit(table, features="area,age,kind")
    assert_same(found, expected)
    [age], [same] = ([e for e in r.model.inputs if e.column == "age"] for r in (found, expected))
    assert age.limits == same.limits and age.limits[1] < 1e6


def test_wide_lasso_and_mini_batches(place, tmp_path, monkeypatch):
    table = table_for("binary")
    folder, options = (
        write(table, tmp_path / "data"),
        {"features": "area,age,kind", "alpha": 0.02, "folds": 0},
    )
    exact = fit(table, **options).final_loss
    assert fit(folder, solver="sgd", **options, **place).final_loss == approx(exact, rel=1e-3)
    expected = fit(table, l1_ratio=1, **options)
    monkeypatch.setattr("foldwise.engine.memory._MOST_STORED_PRODUCTS", 0)
    assert_same(fit(folder, l1_ratio=1, **options, **place), expected)


def test_the_report_and_predictions(place, tmp_path):
    table = table_for("binary")
    result = foldwise.fit(write(table, tmp_path / "data"), "y", out=tmp_path / "out", **place)
    assert "barn" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    streamed = result.model.predict_proba(tmp_path / "data", memory_limit=200_000)
    assert streamed == approx(result.model.predict_proba(table))


@pytest.mark.parametrize("form", ["csv", "glob", "lazy", "dask"])
def test_every_form_of_input(place, form, tmp_path):
    table = table_for("binary")
    folder = write(table, tmp_path / "data")
    table.write_csv(tmp_path / "t.csv")
    forms = {
        "csv": tmp_path / "t.csv",
        "glob": folder / "*.parquet",
        "lazy": pl.scan_parquet(folder),
        "dask": dask.dataframe.read_parquet(folder),
    }
    assert_same(fit(forms[form], alpha=[0.1, 0], **place), fit(table, alpha=[0.1, 0]))


def test_a_bad_cell_of_a_csv_is_located(place, tmp_path):
    table = table_for("linear").with_columns(pl.col("age").cast(str))
    table[ROWS - 5, "age"] = "old"
    table.write_csv(tmp_path / "t.csv")
    with pytest.raises(foldwise.InputError, match=f"'age' has 'old' at line {ROWS - 3}"):
        fit(tmp_path / "t.csv", **{"memory_limit": "1MB", **place})


def test_a_bad_value_is_located_wherever_it_is_read(place, tmp_path):
    table = table_for("linear")
    table[ROWS - 1, "age"] = float("inf")
    with pytest.raises(foldwise.InputError, match=r"'age'.*part-2\.parquet"):
        fit(write(table, tmp_path / "data"), **place)


@pytest.mark.parametrize(("task", "short"), [("linear", ROWS), ("binary", 900)])
def test_curves_and_pairs(place, task, short, tmp_path, long_from):
    long_from(short)
    table = table_for("linear")
    bent = table["y"] + 4 * (table["area"] / 15).sin().fill_null(0) * (table["kind"] == "flat")
    table = table.with_columns(y=bent if task == "linear" else bent > bent.median())
    options = {"features": "area,age,kind", "missing": "drop", "folds": 2}
    found, expected = (
        fit(write(table, tmp_path / "data"), **options, **place),
        fit(table, **options),
    )
    assert [shape.name for shape in found.model.shapes] == [s.name for s in expected.model.shapes]
    assert expected.model.shapes and found.shapes.loss == approx(expected.shapes.loss, rel=1e-4)
    assert found.model.coefficients == approx(expected.model.coefficients, rel=1e-3, abs=1e-4)


def test_a_curve_beside_fixed_effects_in_a_long_table(place, tmp_path, long_from):
    long_from(900)
    table = table_for("linear")
    options = {"formula": "y ~ s(age) + area | person + kind", "weights": "w", "folds": 2}
    found, expected = (
        fit(write(table, tmp_path / "data"), **options, **place),
        fit(table, **options),
    )
    assert found.data.place != "in memory" and found.cv_loss == approx(expected.cv_loss, rel=1e-4)
    assert found.model.predict(table) == approx(expected.model.predict(table), abs=1e-3)
    assert found.model.std_errors == approx(expected.model.std_errors, rel=1e-3)
