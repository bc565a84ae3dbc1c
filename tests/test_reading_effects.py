"""Effects, pictures, means and tests from a saved model, against statsmodels."""

import json
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from pytest import approx
from typer.testing import CliRunner

import foldwise
from foldwise.cli.app import app

ONCE = {"folds": 0, "test_size": 0}


@pytest.fixture(scope="module")
def trial():
    rng = np.random.default_rng(5)
    data = pd.DataFrame({"x": rng.gamma(3, 4, 600), "z": rng.normal(3, 1, 600)})
    data["arm"], data["site"] = rng.choice(["a", "b-1", "c<"], 600), rng.choice(["n", "s"], 600)
    data["junk"], data["time"] = rng.normal(size=600), rng.uniform(0.5, 2, 600)
    data["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 400, 600), "D")
    data["y"] = 0.1 * data.x + 2 * np.sin(2 * data.z) + (data.arm == "a") + rng.normal(size=600)
    data["events"] = rng.poisson(data.time * np.exp(0.03 * data.x + 0.4 * (data.arm == "a")))
    return data


@pytest.fixture(scope="module")
def stated(trial):
    formula = "y ~ arm + x * site + z"
    return foldwise.fit(trial, formula=formula, **ONCE).model, smf.ols(formula, trial).fit()


def test_a_straight_effect_and_its_band(trial, stated):
    model, right = stated
    found, apart = model.effect("z", at=[1, 5]), np.array([1, 5]) - trial.z.mean()
    assert found["effect"].to_list() == approx(apart * right.params["z"])
    ends = np.sort(np.outer(apart, right.conf_int().loc["z"]))
    assert found.select("lower", "upper").to_numpy() == approx(ends)
    levels = model.effect("arm")
    assert (levels["effect"] * levels["share"]).sum() == approx(0, abs=1e-9)
    assert model.effect("site:x", at=[(3, "s"), (4, "s")])["effect"].diff()[1] == approx(
        right.params["x:site[T.s]"]
    )


def test_statements_match_statsmodels(stated):
    model, right = stated
    found = model.test(["2*(arm[b-1] - x) = arm[c<]/2 + 1", "Intercept = site[s] = x:site[s]"])
    rows = pd.DataFrame(0.0, range(3), right.params.index)
    rows.loc[0, ["arm[T.b-1]", "x", "arm[T.c<]"]] = 2, -2, -0.5
    rows.loc[1, ["Intercept", "site[T.s]"]] = rows.loc[2, ["site[T.s]", "x:site[T.s]"]] = 1, -1
    test = right.f_test((rows.to_numpy(), [1, 0, 0]))
    assert (found.statistic, found.df, found.p_value) == approx((test.fvalue, 3, test.pvalue))
    assert model.test(["z = 0", "2*z"]).df == 1
    assert model.test("arm[a] = arm[c<]").p_value == approx(right.pvalues["arm[T.c<]"])
    for wrong, words in [("x*z", "linear"), ("q = 1", "no coefficient"), ("z = 0 = 1", "contra")]:
        with pytest.raises(foldwise.InputError, match=words):
            model.test(wrong)


def test_means_keep_each_rows_exposure(trial):
    model = foldwise.fit(
        trial, formula="events ~ arm + x", task="poisson", exposure="time", **ONCE
    ).model
    right = smf.poisson("events ~ arm + x", trial, exposure=trial.time).fit(disp=0)
    for column, at in [("arm", ["c<", "a"]), ("x", [2, 20])]:
        each = [right.predict(trial.assign(**{column: v}), exposure=trial.time) for v in at]
        found = model.predicted_means(trial, column, at, weights="time")
        assert found["mean"].to_list() == approx(np.average(each, 1, trial.time), rel=1e-5)


def test_errors_of_means_and_of_effects_by_group(trial, stated):
    model, right = stated
    x = smf.ols(right.model.formula, trial).exog.mean(axis=0)
    x[1:3] = 0
    assert model.predicted_means(trial, "arm")["std_error"][0] == approx(right.t_test(x).sd.item())
    found = model.marginal_effects(trial, by="site").to_pandas().set_index(["term", "site"])
    assert list(found.loc["x", "n"][:2]) == approx([right.params["x"], right.bse["x"]])


def test_several_classes(trial):
    model = foldwise.fit(trial, formula="arm ~ y + site + day", **ONCE).model
    data = trial.assign(k=trial.arm.astype("category").cat.codes)
    data["d"] = (trial.day - trial.day.min()).dt.days
    right = smf.mnlogit("k ~ y + site + d", data).fit(disp=0)
    assert model.test("y[c<] = 0").p_value == approx(right.pvalues.loc["y", 1], rel=1e-3)
    assert model.test("y = 0").df == 2
    assert model.predicted_means(trial, "site")["mean"].sum() == approx(2)
    assert model.effect("day", at=["2020-06-01"])["class"].to_list() == ["b-1", "c<"]
    ElementTree.fromstring(model.plot("day").svg)


def test_an_open_model(trial):
    data = trial[["x", "z", "arm", "junk", "y"]]
    model = foldwise.fit(data, "y").model
    found = model.effect("z", at=data.z[:9])
    parts = model.predict_table(data[:9], contributions=True)
    assert found["effect"].to_list() == approx(parts["contribution[z]"].to_list(), abs=1e-6)
    assert ((found["lower"] <= found["effect"]) & (found["effect"] <= found["upper"])).all()
    assert model.test("arm[b-1] = arm[c<]").p_value > 0.001 > model.test("arm[c<]").p_value
    for call in (model.effect, model.plot, model.test, lambda c: model.predicted_means(data, c)):
        with pytest.raises(foldwise.InputError, match="left 'junk' out"):
            call("junk")


def test_the_commands(tmp_path, trial, stated):
    file, table, picture = (str(tmp_path / name) for name in ("m.json", "t.csv", "p.svg"))
    stated[0].save(file)
    trial.to_csv(table, index=False)
    for words in (
        ["effect", file, "x:site", "--at", "1,2", "--at", "n,s"],
        ["effect", file, "arm"],
        ["effects", file, table, "--by", "site"],
        ["means", file, table, "x"],
        ["test", file, "z = 0"],
    ):
        assert CliRunner().invoke(app, words, catch_exceptions=False).stdout
        assert json.loads(CliRunner().invoke(app, [*words, "--json"]).stdout)
    for name in ("x", "x:site", "arm"):
        CliRunner().invoke(app, ["plot", file, name, "--out", picture], catch_exceptions=False)
    assert "c<" in ElementTree.parse(picture).getroot().itertext()
    with pytest.raises(foldwise.InputError, match="did not write"):
        stated[0].plot("x").save(table)
