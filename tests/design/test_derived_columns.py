import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
from pytest import approx
from samples import fit, fit_once, flat
from scipy.interpolate import CubicSpline

import foldwise
from foldwise import InputError
from foldwise.model.applying.encoding import InputEncoder
from foldwise.model.evaluator import Evaluator


def study(rows=300):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"age": rng.uniform(20, 70, rows), "mass": rng.uniform(50, 110, rows)})
    data["site"], data["wave"] = rng.choice(["e", "n", "w"], rows), rng.integers(1, 5, rows)
    data["day"] = pd.Timestamp("2019-01-01") + pd.to_timedelta(rng.integers(0, 3e4, rows), "h")
    data["smokes"] = rng.random(rows) < 0.4
    return data.assign(y=data.age + 5 * (data.site == "w") + rng.gamma(4, 3, rows))


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("y ~ I(mass / age^2) + log(age + 1)", "y ~ I(mass / age**2) + np.log(age + 1)"),
        ("y ~ age * I(age > 50)", "y ~ age * I(age > 50)"),
        ("y ~ I(site == 'w' | !smokes & age < 40)", "y ~ I((site == 'w') | ~smokes & (age < 40))"),
        ("y ~ pmin(mass, 80) + abs(age - 45)", "y ~ np.minimum(mass, 80) + np.abs(age - 45)"),
        ("y ~ cut(age, c(0, 40, 60, Inf))", "y ~ pd.cut(age, [0, 40, 60, 99])"),
        ("y ~ C(month(day)) + hour(day)", "y ~ C(day.dt.month) + I(day.dt.hour)"),
        ("y ~ I(day >= '2020-03-01')", "y ~ I(day >= '2020-03-01')"),
        ("y ~ C(wave) + I((wave > 2) * age)", "y ~ C(wave) + I((wave > 2) * age)"),
        ("y ~ poly(mass / age, 2, raw=TRUE)", "y ~ I(mass / age) + I((mass / age)**2)"),
        ("I(y / mass) ~ mass + exp(-age / 10)", "I(y / mass) ~ mass + np.exp(-age / 10)"),
    ],
)
def test_same_fit_as_statsmodels_after_saving(tmp_path, ours, theirs):
    data = study()
    right, result = smf.ols(theirs, data).fit(), fit_once(data, formula=ours)
    result.model.save(tmp_path / "m.json")
    model = foldwise.load(tmp_path / "m.json")
    assert sorted(flat(model.coefficients)) == approx(sorted(right.params))
    assert model.predict(data.rename(columns=str.upper)) == approx(right.fittedvalues.to_numpy())
    assert model.score(data)["loss"].value == approx(np.mean(right.resid**2))


def test_a_comparison_as_the_target_has_two_classes():
    data = study()[["y", "age"]]
    right = smf.logit("high ~ age", data.assign(high=1 * (data.y > 60))).fit(disp=0)
    model = fit_once(data, formula="I(y > 60) ~ .").model
    assert model.predict_proba(data[["age"]])[:, 1] == approx(right.predict(), abs=1e-6)
    assert model.score(data)["loss"].value == approx(-right.llf / len(data))


def test_an_outermost_logarithm_of_the_target_is_undone():
    data = study().eval("ratio = y / mass")
    for ours, same in [("log(y + 1)", "log1p(y)"), ("log(y / mass)", "log(ratio)")]:
        found, right = (fit_once(data, formula=f"{left} ~ age").model for left in (ours, same))
        assert found.predict(data) == approx(right.predict(data))
        assert found.score(data)["mae"].value == approx(right.score(data)["mae"].value)


def test_shapes_offsets_and_the_report_see_an_ordinary_column(tmp_path):
    data = study().eval("r = mass / age").eval("o = mass / 50").drop(columns="day")
    data.to_csv(tmp_path / "t.csv", index=False)
    formula = "y ~ s(mass / age) + offset(mass / 50) + I(site == 'w')"
    result = foldwise.fit(tmp_path / "t.csv", formula=formula, out=tmp_path / "m")
    right = fit(data.eval("w = site == 'w'"), formula="y ~ s(r) + offset(o) + w").model
    table = result.model.predict_table(data, contributions=True)
    assert table["prediction"].to_numpy() == approx(right.predict(data.eval("w = site == 'w'")))
    assert "contribution[I(mass / age)]" in table.columns
    assert result.to_dict()["shapes"]["curves"] == ["I(mass / age)"]
    assert "I(mass / age)" in (tmp_path / "m" / "report.html").read_text()
    assert "I(mass / age)" in repr(result)


def test_typed_sources_become_inputs():
    data = study().drop(columns=["day", "smokes"])
    model = fit_once(data, formula="y ~ age + I(mass / age) + I(site != 'e')").model
    evaluator = Evaluator(model)
    rows = InputEncoder(evaluator).encode_sources(pl.from_pandas(data))
    assert evaluator.margins(rows)[:, 0] == approx(model.predict(data))


def test_a_missing_source_makes_a_missing_value():
    data = study()
    data.loc[::7, "mass"] = np.nan
    made = data.assign(r=np.minimum(data.mass, 80), h=(data.mass > 70).where(data.mass.notna()))
    right = fit_once(made.astype({"h": "boolean"}), formula="y ~ r + h").model
    model = fit_once(data, formula="y ~ pmin(mass, 80) + I(mass > 70)").model
    assert flat(model.coefficients) == approx(flat(right.coefficients))
    with pytest.warns(foldwise.DataWarning, match="1 missing cell"):
        assert np.isfinite(model.predict([{"mass": None}, {"mass": 60.0}])).all()


@pytest.mark.parametrize(
    ("term", "words"),
    [
        ("I(1 / (x + 4))", "x \\+ 4 is 0"),
        ("log(x + 1)", r"log\(-3\) is not a finite"),
        ("I(x^0.5)", r"\(-4\)\^0.5 is not a finite"),
        ("exp(-200 * x)", r"exp\(800\) is too large"),
        ("cut(x, c(-4, 2, 9))", "the value -4 is in no interval"),
    ],
)
def test_an_undefined_value_names_its_line(tmp_path, term, words):
    path = tmp_path / "t.csv"
    path.write_text("x,y\n1,2\n2,3\n-4,5\n3,9\n3,8\n")
    with pytest.raises(InputError, match=f"line 4: {words}"):
        fit_once(path, formula=f"y ~ {term}")
    path.write_text("x,y\n1,2\n2,3\n-4,\n3,9\n3,8\n")  # a row with no target is not used
    model = fit_once(path, formula=f"y ~ {term}").model
    with pytest.raises(InputError, match=f"line 4: {words}"):
        model.predict(path)


def test_a_row_of_no_weight_may_divide_by_zero():
    data = study().eval("w = wave - 1")
    right = smf.wls("I(y / w) ~ age", data[data.w > 0], weights=data.w[data.w > 0]).fit()
    model = fit_once(data, formula="I(y / w) ~ age", weights="w").model
    assert flat(model.coefficients) == approx(right.params.to_numpy())
    loss = np.average(right.resid**2, weights=data.w[data.w > 0])
    assert model.score(data, weights="w")["loss"].value == approx(loss)


def test_the_baseline_of_a_cut():
    data = study()
    means = data.groupby(pd.cut(data.age, [0, 40, 100, 200]), observed=True).y.mean().to_numpy()
    found = fit_once(data, formula="y ~ cut(age, c(0, 40, 100))", baseline={"age": "(40,100]"})
    assert found.model.coefficients == approx(
        {"Intercept": means[1], "cut(age, c(0, 40, 100))[(0,40]]": means[0] - means[1]}
    )


def test_chosen_knots():
    data = study()
    model = fit(data, formula="y ~ ns(age, knots=c(30, 50))", alpha=0).model
    knots = [data.age.min(), 30, 50, data.age.max()]
    basis = CubicSpline(knots, np.eye(4), bc_type="natural")(data.age)
    assert model.predict(data) == approx(basis @ np.linalg.lstsq(basis, data.y)[0])
    assert "ns(age, knots=c(30, 50))[3]" in model.coefficients
    with pytest.raises(InputError, match="knot 90 is not inside"):
        fit(data, formula="y ~ ns(age, knots=90)")


def test_a_direction_holds_through_expressions():
    data, formula = study(), "y ~ log(100 - age) + I(age > 50)"
    ways = ["increasing", "decreasing"]
    free, held = (fit_once(data, formula=formula, **{way: ["age"]}) for way in ways)
    ages = {"age": np.linspace(20, 70, 30)}
    assert (np.diff(free.model.predict(ages)) > 0).all()
    assert np.diff(held.model.predict(ages)) == approx(0)


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("y ~ age + abs(age - 40)", {"increasing": ["age"]}, "need not move one way"),
        ("y ~ cut(age, c(0, 40, 99))", {"increasing": ["age"]}, "need not move one way"),
        ("y ~ age + offset(-age)", {"increasing": ["age"]}, "the other way"),
        ("y ~ I(age - mass)", {"increasing": ["age", "mass"]}, "opposite effect"),
        ("y ~ I(y / age)", {}, "is the target"),
        ("I(y > 50) ~ y", {}, "is the target"),
        ("y ~ I(site + 1)", {}, "not a number"),
        ("y ~ I(site > 'e')", {}, "no order"),
        ("y ~ I(age == 'old')", {}, "holds numbers"),
        ("y ~ month(age)", {}, "needs dates"),
        ("y ~ age + offset(cut(age, c(0, 40, 99)))", {}, "gives labels"),
    ],
)
def test_what_a_table_refuses(formula, options, words):
    with pytest.raises(InputError, match=words):
        fit_once(study(), formula=formula, **options)


def nested(depth):
    inner = {"operation": "column", "column": "age"}
    for _ in range(depth):
        inner = {"operation": "abs", "operands": [inner]}
    return inner


@pytest.mark.parametrize(
    "expression",
    [
        {"operation": "eval", "operands": [nested(0)]},
        {"operation": "/", "operands": [nested(0)]},
        {"operation": "+", "operands": [nested(1)] * 150},
        {"operation": "column", "column": "I(age > 50)"},
        {"operation": "<", "operands": [nested(0), {"operation": "text"}]},
        {"operation": "!", "operands": [nested(20)]},
        nested(1),
    ],
)
def test_a_model_file_is_held_to_the_same_limits(tmp_path, expression):
    path = tmp_path / "m.json"
    fit_once(study(), formula="y ~ I(age > 50)").model.save(path)
    content = json.loads(path.read_text())
    content["derived"][0]["expression"] = expression
    path.write_text(json.dumps(content))
    with pytest.raises(InputError, match="damaged"):
        foldwise.load(path)
