"""The saved model holds only the columns that it uses, and keeps a target's floor at 0."""

import numpy as np
import polars as pl
import pytest
from pytest import approx

import foldwise
from foldwise.export import to_onnx, to_sql


@pytest.fixture(scope="module")
def table():
    rng, rows = np.random.default_rng(0), 2500
    site = rng.choice(["a", "b", "c", "noisy"], rows)
    idle, x, kind = rng.normal(size=rows), rng.uniform(-2, 2, rows), rng.choice(["p", "q"], rows)
    noise = np.where(site == "noisy", 1.5, 0.3) * rng.normal(size=rows)
    y = 2 * np.sin(2 * x) + (kind == "q") + noise
    return pl.DataFrame({"idle": idle, "site": site, "x": x, "kind": kind, "y": y})


@pytest.fixture(scope="module")
def result(table):
    return foldwise.fit(table, "y", max_effects=2)


def test_new_rows_need_only_the_columns_that_were_kept(table, result, tmp_path):
    result.model.save(tmp_path / "model.json")
    model, few = foldwise.load(tmp_path / "model.json"), table.select("x", "kind", "y")
    assert [entry.column for entry in model.inputs] == ["x", "kind"]
    truth = 2 * np.sin(2 * table["x"].to_numpy()) + (table["kind"] == "q").to_numpy()
    assert np.std(model.predict(few) - truth) < 0.1
    assert model.score(few)["r2"].value > 0.7
    assert model.drift(few).height == 3
    parts = model.predict_table(few, contributions=True).columns[1:]
    assert parts == [f"contribution[{name}]" for name in ("Intercept", "x", "kind")]
    assert set(model.marginal_effects(few)["term"]) == {"x", "kind[q]"}
    assert "idle" not in to_sql(model)


def test_a_left_out_column_keeps_its_keys(result):
    found = result.to_dict()
    assert found["coefficients"]["idle"] == found["coefficients"]["site[noisy]"] == 0
    assert found["std_errors"]["idle"] is None
    assert found["intervals"]["idle"] == [None, None]
    assert found["intervals"]["kind[q]"] == approx([1, 1], abs=0.15)
    assert [own["name"] for own in found["effects"]] == ["x", "kind"]
    assert found["effects"][1]["size"] == approx(0.5, abs=0.05)
    assert [own["effects"] for own in found["sizes"][:2]] == [1, 2]
    assert {own["column"] for own in found["left_out"]} == {"idle", "site"}


def test_a_left_out_label_sets_the_width_of_intervals_if_it_is_there(table, result):
    def widths(rows):
        found = result.model.predict_table(rows, interval=0.9)
        return (found["upper"] - found["lower"]).to_numpy() / (2 * 1.645)

    is_noisy = (table["site"] == "noisy").to_numpy()
    assert widths(table)[is_noisy].mean() == approx(1.5, rel=0.2)
    assert widths(table)[~is_noisy].mean() == approx(0.3, rel=0.2)
    assert widths(table.drop("site")).mean() == approx(np.sqrt(1.5**2 / 4 + 0.09 * 0.75), rel=0.2)


def test_a_target_that_is_never_negative_is_never_predicted_so():
    rng = np.random.default_rng(1)
    a, b = rng.uniform(0, 1, (2, 400))
    table = pl.DataFrame(
        {"a": a, "b": b, "y": np.maximum(a + b - 0.5 + rng.normal(0, 0.1, 400), 0)}
    )
    model = foldwise.fit(table, "y", link="identity", straight=["a", "b"]).model
    found = model.predict_table(table, interval=0.9, contributions=True)
    margin = found.select("^contribution.*$").sum_horizontal().to_numpy()
    assert margin.min() < 0 == found["lower"].min()
    assert model.predict(table) == approx(np.maximum(margin, 0))
    misses = table["y"].to_numpy() - np.maximum(margin, 0)
    assert model.score(table)["mae"].value == approx(np.abs(misses).mean())
    assert foldwise.fit(table, formula="y ~ a + b").model.predict(table).min() < 0

    duckdb = pytest.importorskip("duckdb")
    with duckdb.connect() as database:
        database.register("data", table)
        query = to_sql(model, "duckdb")
        assert database.sql(query).pl()["prediction"].to_numpy() == approx(np.maximum(margin, 0))


def test_a_formula_cannot_take_away_a_shape_that_it_lacks(table):
    with pytest.raises(foldwise.InputError, match="no such s"):
        foldwise.fit(table, formula="y ~ . - s(x, idle)")
    model = foldwise.fit(table, formula="y ~ kind + s(x) - s(x)", folds=0).model
    assert list(model.coefficients) == ["Intercept", "kind[q]"]


def test_the_estimators_steer_the_search():
    from foldwise.sklearn import AdditiveRegressor

    rng = np.random.default_rng(2)
    x = rng.uniform(-2, 2, (500, 4))
    y = x[:, 0] ** 2 + 3 * x[:, 0] + x[:, 1] * x[:, 2] + rng.normal(0, 0.3, 500)
    assert len(AdditiveRegressor(max_effects=1).fit(x, y).model_.importance) == 1
    found = AdditiveRegressor(straight=[0], no_pairs=["x1:x2"], focus=[3]).fit(x, y)
    assert "x0" not in found.curves_ and not found.pairs_
    assert "x3" in [entry.column for entry in found.model_.inputs]


def test_onnx_has_the_floor_and_only_the_kept_columns():
    runtime = pytest.importorskip("onnxruntime")
    rng = np.random.default_rng(3)
    idle, a = rng.uniform(0, 1, (2, 300))
    table = pl.DataFrame({"idle": idle, "a": a, "y": (a - 0.3 + rng.normal(0, 0.05, 300)).clip(0)})
    model = foldwise.fit(table, "y", link="identity", straight=["a"], max_effects=1).model
    graph = to_onnx(model)
    session = runtime.InferenceSession(graph.SerializeToString())
    [given] = session.get_inputs()
    found = session.run(None, {given.name: np.array([-1.0, 1.0, np.inf])})[0].ravel()
    assert found == approx([0, 0.65, np.nan], abs=0.06, nan_ok=True)


@pytest.mark.parametrize(("options", "warns"), [({}, False), ({"shapes": "none"}, True)])
def test_the_report_warns_of_negative_predictions_only_with_no_floor(options, warns, tmp_path):
    rng = np.random.default_rng(4)
    x = rng.uniform(0, 1, 600)
    table = pl.DataFrame({"x": x, "y": (1 + 3 * x) * rng.gamma(1, size=600)})
    foldwise.fit(table, "y", link="identity", **options).report(tmp_path / "report.html")
    assert ("is never below zero" in (tmp_path / "report.html").read_text("utf-8")) == warns
