import itertools
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from pytest import approx
from samples import TASKS, fit, fit_once, houses

import foldwise

SAVED = Path(__file__).parents[1] / "saved_models"


@pytest.mark.parametrize("task", TASKS)
def test_a_model_survives_saving_whole(task, tmp_path):
    model = fit(houses(task), formula="y ~ ns(age, 2) + log(area) * kind").model
    model.save(tmp_path / "m.json")
    assert foldwise.load(tmp_path / "m.json") == model


def test_the_file_does_not_grow_with_the_rows(tmp_path):
    sizes = []
    for rows in (5000, 50_000):
        fit(houses("linear", rows), alpha=0).model.save(tmp_path / "m.json")
        sizes.append((tmp_path / "m.json").stat().st_size)
    assert sizes[1] < 1.05 * sizes[0]


def folder_and_name(path):
    return f"{path.parent.name}/{path.stem}"


@pytest.mark.parametrize("path", sorted(SAVED.glob("*/*.json")), ids=folder_and_name)
def test_files_of_every_released_format_still_predict(path):
    """The files are never regenerated: they stand for the ones that users hold."""
    model, expected = foldwise.load(path), pl.read_csv(path.with_suffix(".csv"), infer_schema=False)
    interval = 0.9 if any(name.startswith("lower") for name in expected.columns) else None
    reasons = 1 if "reason[1]" in expected.columns else None
    points = "600:50:20" if "points" in expected.columns else None
    rows = path.parent / "rows.csv"
    found = model.predict_table(rows, interval=interval, reasons=reasons, points=points)
    assert found.columns == expected.columns
    for name in found.columns:
        if found[name].dtype == pl.String:
            assert found[name].to_list() == expected[name].to_list()
        else:
            frozen = expected[name].cast(pl.Float64).to_numpy()
            assert found[name].to_numpy() == approx(frozen, rel=1e-10, nan_ok=True)
    stored = json.loads(path.read_text(encoding="utf-8"))
    assert [list(t.coefficient) for t in model.terms] == [t["coefficient"] for t in stored["terms"]]


@pytest.mark.parametrize("path", sorted(SAVED.glob("2/*.json")), ids=lambda path: path.stem)
def test_no_field_of_a_format_2_file_is_lost(path, tmp_path):
    """Loading passes over a field that it does not know, so a renamed one would vanish quietly."""
    model = foldwise.load(path)
    model.save(tmp_path / "m.json")
    old, new = (json.loads(own.read_bytes()) for own in (path, tmp_path / "m.json"))
    assert foldwise.load(tmp_path / "m.json") == model
    for was, now in zip(old.get("shapes", []), new.get("shapes", []), strict=True):
        assert np.ravel(now.pop("basis")).tolist() == np.ravel(was.pop("errors")).tolist()
    # The recorded intervals check the covariance that these became.
    for own, name in itertools.product((old, new), ["covariance_root", "overlap", "effect_scales"]):
        own["inference"].pop(name, None)
    assert not any(own.pop("part") for own in new.get("derived", []))
    assert new == old | {"format_version": 3, "left_out": [], "unshrunk": None}


@pytest.mark.parametrize("path", sorted(SAVED.glob("3/*.json")), ids=lambda path: path.stem)
def test_no_field_of_a_format_3_file_is_lost(path, tmp_path):
    foldwise.load(path).save(tmp_path / "m.json")
    assert json.loads((tmp_path / "m.json").read_bytes()) == json.loads(path.read_bytes())


@pytest.mark.parametrize("path", sorted(SAVED.glob("[23]/*.json")), ids=folder_and_name)
def test_saved_files_still_measure_drift(path):
    frozen = pl.read_csv(path.parent / "drift.csv").filter(model=path.stem)
    found = foldwise.load(path).drift(path.parent / "rows.csv")
    assert dict(found["column", "psi"].rows()) == approx(dict(frozen["column", "psi"].rows()))


def edited(change):
    def edit(text):
        content = json.loads(text)
        change(content)
        return json.dumps(content)

    return edit


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (lambda text: text[: len(text) // 2], "cut short"),
        (lambda text: "", "not a foldwise model"),
        (lambda text: '{"weights": [1, 2]}', "not a foldwise model"),
        (edited(lambda m: m.update(format_version=99)), "newer foldwise"),
        (edited(lambda m: m["terms"][1].update(weight=[1, 2])), "wrong number of values"),
        (edited(lambda m: m["terms"][1].update(weight=[float("nan")])), "damaged"),
        (edited(lambda m: m["terms"][1]["factors"][0].update(input=50)), "wrong factor"),
        (edited(lambda m: m["terms"][1]["factors"][0].update(kind="wave")), "wrong factor"),
        (edited(lambda m: m["terms"][1]["factors"][0].update(kind="spline")), "wrong factor"),
        (edited(lambda m: m["inputs"][0].update(transforms=["load"])), "transforms"),
        (edited(lambda m: m["inference"]["covariance_root"].pop()), "wrong covariance"),
    ],
)
def test_bad_files_get_clear_errors(edit, words, tmp_path):
    path = tmp_path / "m.json"
    fit_once(houses("linear")).model.save(path)
    path.write_text(edit(path.read_text(encoding="utf-8")), encoding="utf-8")
    with pytest.raises(foldwise.InputError, match=words):
        foldwise.load(path)


@pytest.mark.parametrize(
    ("name", "change", "words"),
    [
        ("shaped_linear", lambda m: m.update(rows=0), "no rows"),
        ("shaped_linear", lambda m: m["inputs"][0].update(column="kind"), "number and a label"),
        ("shaped_linear", lambda m: m["inputs"][0].update(knots=[1.0]), "wrong input"),
        ("shaped_linear", lambda m: m["inference"].update(overlap=-1), "wrong covariance"),
        ("shaped_linear", lambda m: m["inference"]["covariance_root"].pop(), "wrong covariance"),
        ("shaped_linear", lambda m: m["shapes"][0]["errors"][0][0].pop(), "wrong basis"),
        ("trials", lambda m: m["target"].update(trials=""), "wrong trials"),
        ("shaped_multinomial", lambda m: m["target"].update(kind="number"), "wrong classes"),
        ("shaped_multinomial", lambda m: m["target"].update(classes=list("aab")), "wrong classes"),
        ("fixed_effects", lambda m: m.update(inputs=[]), "wrong fixed effects"),
        ("poisson_exposure", lambda m: m["offsets"][0].update(input=0), "wrong offsets"),
    ],
)
def test_damage_is_found_on_loading(name, change, words, tmp_path):
    text = (SAVED / "2" / f"{name}.json").read_text(encoding="utf-8")
    (tmp_path / "m.json").write_text(edited(change)(text), encoding="utf-8")
    with pytest.raises(foldwise.InputError, match=f"damaged.*{words}"):
        foldwise.load(tmp_path / "m.json")


def test_an_interval_that_overflows_is_not_known(tmp_path):
    text = (SAVED / "2" / "trials.json").read_text(encoding="utf-8")
    huge = edited(lambda m: m["terms"][1].update(std_error=[1e308]))
    (tmp_path / "m.json").write_text(huge(text), encoding="utf-8")
    assert foldwise.load(tmp_path / "m.json").coefficient_table()["upper"][1] is None


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda m: m.update(notations={}), "unknown field `notations`"),
        (lambda m: m["inputs"][0].update(limits=[0, 1]), "unknown field `limits`"),
        (lambda m: m["terms"][1]["factors"][0].update(kind="curve"), "'curve'"),
        (lambda m: m["terms"][1]["factors"][0].update(input=50), "wrong factor"),
        (lambda m: m["chosen"].pop("alpha"), "`alpha`"),
    ],
)
def test_format_1_holds_only_what_it_was_released_with(change, words, tmp_path):
    text = (SAVED / "1" / "linear.json").read_text(encoding="utf-8")
    (tmp_path / "m.json").write_text(edited(change)(text), encoding="utf-8")
    with pytest.raises(foldwise.InputError, match=f"damaged.*{words}"):
        foldwise.load(tmp_path / "m.json")


def test_a_format_1_model_is_saved_again_in_format_3(tmp_path):
    model = foldwise.load(SAVED / "1" / "formula.json")
    model.save(tmp_path / "m.json")
    assert json.loads((tmp_path / "m.json").read_bytes())["format_version"] == 3
    assert foldwise.load(tmp_path / "m.json") == model


def test_predicting_loads_no_solver():
    code = (
        "import sys, foldwise; foldwise.load(sys.argv[1]).predict(sys.argv[2]);"
        "assert not [m for m in sys.modules if m.startswith(('foldwise.solvers', 'numba'))]"
    )
    paths = SAVED / "1" / "linear.json", SAVED / "1" / "rows.csv"
    assert subprocess.run([sys.executable, "-W", "ignore", "-c", code, *paths]).returncode == 0


def test_gaps_and_unseen_levels_are_filled_and_counted():
    table = houses("linear", gaps=False)
    model, row = fit_once(table).model, {"age": 10.0, "area": table["area"].mean(), "kind": "flat"}
    with pytest.warns(foldwise.DataWarning) as caught:
        found = model.predict(
            [row | {"area": None}, row | {"kind": "yurt"}, row | {"kind": " FLAT"}]
        )
    average = model.predict(table.with_columns(age=row["age"], area=row["area"])).mean()
    assert found == approx([model.predict([row])[0], average, model.predict([row])[0]])
    assert "1 missing cell" in str(caught[0].message)
    assert "'yurt'" in str(caught[1].message)


def test_contributions_add_up_to_the_margin():
    table = houses("binary")
    found = fit_once(table, formula="y ~ poly(age, 2) + area * kind").model.predict_table(
        table, contributions=True
    )
    parts = found.select(pl.selectors.starts_with("contribution"))
    assert parts.columns == [
        f"contribution[{n}]" for n in ["Intercept", "age", "area", "kind", "area:kind"]
    ]
    assert 1 / (1 + np.exp(-parts.sum_horizontal().to_numpy())) == approx(
        found["probability"].to_numpy()
    )


@pytest.mark.parametrize(
    "convert", [pl.DataFrame.to_pandas, pl.DataFrame.to_arrow, pl.DataFrame.lazy]
)
def test_every_kind_of_table(convert):
    table = houses("binary").with_columns(y=pl.col("y") == 1, new=pl.col("age") < 9)
    expected, found = fit(table).model, fit(convert(table)).model
    assert found.coefficients == approx(expected.coefficients)
    assert found.predict(convert(table)).tolist() == expected.predict(table).tolist()
    assert found.predict(table).dtype == bool


@pytest.mark.parametrize("task", ["linear", "binary", "multinomial"])
def test_no_rows_give_the_usual_columns(task, tmp_path):
    table, options = houses(task), {"interval": 0.9, "keep": ["kind"], "contributions": True}
    model = fit(table, alpha=0.1).model
    table.clear().write_csv(tmp_path / "none.csv")
    for data in (table.clear(), tmp_path / "none.csv"):
        assert model.predict_table(data, **options).equals(
            model.predict_table(table, **options)[:0]
        )
        assert model.predict(data).shape == (0,)


def test_predicting_takes_a_memory_limit_as_fit_does(tmp_path):
    table = houses("linear", 3000)
    table.write_csv(tmp_path / "t.csv")
    model = fit(table).model
    assert model.predict(tmp_path / "t.csv", memory_limit="200kB") == approx(model.predict(table))
