"""(1 | group), against statsmodels' REML."""

import sqlite3

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from pytest import approx

import foldwise
from foldwise.export import to_sql

QUICK = {"folds": 0, "test_size": 0}


@pytest.fixture
def pupils():
    rng = np.random.default_rng(3)
    room = rng.integers(0, 90, 700)
    school = room // 3
    data = pd.DataFrame({"school": school, "room": room, "x": rng.normal(size=700) + school % 3})
    data["funds"] = rng.normal(size=30)[school]
    data["z"] = 0.5 * data.x + 0.8 * rng.normal(size=30)[school] + 0.5 * rng.normal(size=90)[room]
    return data.assign(y=data.z + data.funds + rng.normal(size=700))


def test_a_column_that_is_constant_in_each_group_keeps_its_coefficient(pupils, tmp_path):
    right = smf.mixedlm("y ~ x + funds", pupils, groups="school").fit()
    result = foldwise.fit(pupils, formula="y ~ x + funds + (1 | school)")
    found = result.to_dict()
    assert found["coefficients"] == approx(dict(right.fe_params), abs=1e-3)
    assert found["std_errors"] == approx(dict(right.bse_fe), rel=0.01)
    assert found["inference"]["group_sd"] == approx(
        {"school": right.cov_re.iloc[0, 0] ** 0.5}, 2e-3
    )
    result.model.save(tmp_path / "model.json")
    model = foldwise.load(tmp_path / "model.json")
    assert model.predict(pupils) == approx(right.fittedvalues.to_numpy(), abs=2e-3)
    with pytest.warns(foldwise.DataWarning):
        unseen = model.predict({"x": [0.0], "funds": [0.0], "school": [99]})
    assert unseen == approx([right.fe_params["Intercept"]], abs=1e-3)


def test_rooms_within_schools(pupils):
    rooms = {"room": "0 + C(room)"}
    right = smf.mixedlm("y ~ x", pupils, "1", rooms, groups="school").fit()
    found = foldwise.fit(pupils, formula="y ~ x + (1 | school) + (1 | room)", **QUICK).to_dict()
    sds = {"school": right.cov_re.iloc[0, 0] ** 0.5, "room": right.vcomp[0] ** 0.5}
    assert found["inference"]["group_sd"] == approx(sds, rel=0.01)
    assert found["std_errors"] == approx(dict(right.bse_fe), rel=0.02)


@pytest.mark.parametrize("task", ["logistic", "poisson"])
def test_other_families(pupils, task, tmp_path):
    rng, z = np.random.default_rng(0), pupils.z - 0.5
    drawn = rng.poisson(np.exp(z)) if task == "poisson" else 1 * (z > rng.logistic(size=700))
    data = pupils.assign(y=drawn)
    result = foldwise.fit(data, formula="y ~ x + (1 | room)", task=task)
    found = result.to_dict()
    assert found["coefficients"]["x"] == approx(0.5, abs=3 * found["std_errors"]["x"])
    assert found["inference"]["group_sd"]["room"] == approx((z - 0.5 * data.x).std(), rel=0.3)
    result.model.save(tmp_path / "model.json")
    assert foldwise.load(tmp_path / "model.json").inference.group_sd
    if task == "poisson":
        data.to_sql("data", database := sqlite3.connect(":memory:"))
        exported = [row[0] for row in database.execute(to_sql(result.model))]
        assert exported == approx(result.model.predict(data))


@pytest.mark.parametrize(
    ("terms", "words"),
    [
        ("x + (x | school)", "Only random intercepts"),
        ("x + (1 + x | school)", "Only random intercepts"),
        ("x + (1 | school/room)", "one plain column"),
        ("school + (1 | school)", "cannot also be in a term"),
        ("x + (1 | school) | room", "not both"),
        ("x + (1 | z)", "fewer groups than rows"),
    ],
)
def test_what_is_refused(pupils, terms, words):
    with pytest.raises(foldwise.InputError, match=words):
        foldwise.fit(pupils, formula=f"y ~ {terms}")
