"""The quick ways to a prediction give what the general reader and the plain formula give."""

import copy
import pickle
import random
import subprocess
import sys
import warnings
from datetime import date, timedelta
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pytest
from msgspec.structs import replace
from polars.testing import assert_series_equal
from shaped_models import shaped, straight, table

import foldwise


@cache
def model_of(name):
    if name != "codes":
        return shaped(name)
    kinds = np.resize(["1", "2", "NA", "1,5", "Flat", "2.5", "loft"], 300)
    rows = table(300).with_columns(kind=kinds, side=pl.col("side") == "east")
    formula = "y ~ a + I(a^2) + b + log(b) + day + kind * side"
    return straight(rows, "linear", formula=formula, categorical="kind", na=["-999", "none"])


def outcome(call):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = call()
        except foldwise.InputError as error:
            result = str(error)
    return result, [(str(w.message), w.filename) for w in caught]


ODD = [None, np.nan, np.inf, -999, 0, 1e6, 2**70, True, "1,5", "NA", np.float32(0.1), [1]]
LABELS = [None, "NA", " loft", "FLAT", "yurt", "none", "", "1,5", "2.5", "2.0", 1, 2.0, True]


def random_row(rng, sides):
    def mostly(usual, odd):
        return usual if rng.random() < 0.9 else rng.choice(odd)

    day = date(2020, 1, 1) + timedelta(rng.randint(-1500, 1500))
    return {
        "a": mostly(rng.choice([rng.gauss(0, 6), rng.randint(-3, 3)]), ODD),
        "b": mostly(rng.lognormvariate(0, 2), ODD),
        "day": mostly(day, [None, "2020-02-03", 5]),
        "kind": rng.choice(["loft", "loft", rng.choice(LABELS)]),
        "side": mostly(rng.choice(sides), [None, "east", True, 1, "true"]),
    } | rng.choice([{}, {"id": 7}])


@pytest.mark.parametrize("name", ["linear", "binary", "multinomial", "codes"])
@pytest.mark.parametrize("seed", range(2))
def test_the_direct_way_equals_the_general_reader(name, seed):
    rng, model, taken = random.Random(f"{name}{seed}"), model_of(name), 0
    sides = [False, True] if name == "codes" else ["east", "west"]
    for _ in range(40):
        rows = [random_row(rng, sides) for _ in range(rng.choice([1, 1, 3]))]
        taken += model._plain_rows.read(rows) is not None
        assert_same_both_ways(model, rows)
    assert 8 < taken < 40


def assert_same_both_ways(model, rows):
    direct, said = outcome(lambda: model.predict_table(rows))
    general, expected = outcome(lambda: model.predict_table(rows, memory_limit="1GB"))
    assert said == expected
    if isinstance(general, str):
        assert direct == general
        return
    assert direct.schema == general.schema
    for ours, theirs in zip(direct, general, strict=True):
        assert_series_equal(ours, theirs, rel_tol=1e-12, abs_tol=1e-12)


ROW = {"a": 0.5, "b": 2, "day": date(2020, 2, 1), "kind": "loft", "side": "east"}


def test_plain_rows_never_reach_the_general_reader(monkeypatch):
    model = shaped("multinomial")
    expected = model.predict_proba(pl.DataFrame([ROW]))
    monkeypatch.delattr("foldwise.model.model.open_new_rows")
    for data in ([ROW], ROW, [ROW | {"id": 7}]):
        np.testing.assert_allclose(model.predict_proba(data), expected, rtol=1e-12)


def test_a_spare_key_that_takes_a_columns_name_is_left_to_the_general_reader():
    model = shaped("linear")
    assert model.predict([{"a ": -1.0, **ROW}]) == pytest.approx(model.predict([ROW | {"a": -1}]))


def test_a_model_that_has_predicted_can_be_copied_and_changed():
    model = shaped("linear")
    before = model.predict([ROW])
    for same in (pickle.loads(pickle.dumps(model)), copy.deepcopy(model)):
        assert same == model and same.predict([ROW]) == before
    assert replace(model, shapes=()).predict([ROW]) != before


@pytest.mark.parametrize("shift", [0, 1e9])
@pytest.mark.parametrize("form", ["pandas", "scattered", "single", "polars"])
def test_a_long_frame_follows_the_formula(form, shift):
    rng, names = np.random.default_rng(0), [f"x{j}" for j in range(40)]
    x = rng.normal(size=(15_000, 40)) + shift * (form != "single")
    x = x.astype(np.float32 if form == "single" else float)
    model = straight(pl.DataFrame(x[:300], schema=names), "linear", target="y", degree=1)
    first = model.inputs[0]
    limited = replace(first, limits=(None, first.mean + 1))
    model = replace(model, inputs=(limited, *model.inputs[1:]))
    x[[7, 14_000], 3], x[9000, 5] = np.nan, x[9000, 5] + 500
    frame = pd.DataFrame(x, columns=names)
    data = {"scattered": frame.iloc[:, ::-1], "polars": pl.from_pandas(frame)}.get(form, frame)
    predicted, said = outcome(lambda: model.predict(data))
    filled = np.where(np.isnan(x), [entry.mean for entry in model.inputs], x.astype(float))
    filled[:, 0] = filled[:, 0].clip(max=first.mean + 1)
    expected = model.terms[0].weight[0] + sum(
        t.weight[0] * (filled[:, f.input] - f.centre) / model.inputs[f.input].scale
        for t in model.terms
        for f in t.factors
    )
    np.testing.assert_allclose(predicted, expected, rtol=0, atol=1e-12)
    assert [message[:18] for message, _ in said] == ["'x3': 2 missing ce", "'x5': 1 value far "]
    np.testing.assert_array_equal(frame, x)


def test_an_infinity_among_floats_is_refused_with_its_place():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 2)), columns=["a", "b"])
    model = straight(pl.from_pandas(frame), "linear", target="y")
    frame.loc[[2, 40], "b"] = np.nan, -np.inf
    with pytest.raises(foldwise.InputError, match="'b' has the infinite value '-inf' at row 41"):
        model.predict(frame)


def test_predicting_imports_no_scipy(tmp_path):
    shaped("binary").save(tmp_path / "model.json")
    table(5).write_csv(tmp_path / "rows.csv")
    code = "import foldwise, sys; foldwise.load('.').predict('rows.csv'); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True).split()
    assert "polars" in modules and "scipy" not in modules


@pytest.mark.parametrize("task", ["linear", "multinomial"])
def test_powers_and_missing_flags_add_up_as_their_terms_do(task):
    model = straight(table(300), task, target="y", degree=4)
    assert {"a[missing]", "a^4"} <= {term.name for term in model.terms}
    rows = table(200, seed=1, reach=1.2)
    found, _ = outcome(lambda: model.predict_table(rows, contributions=True))
    if task == "linear":
        margin, parts = found["prediction"], found.drop("prediction")
    else:
        margin = (found["probability[r]"] / found["probability[p]"]).log()
        parts = found.select(r"^contribution.*\[r\]$")
    np.testing.assert_allclose(margin, parts.sum_horizontal(), rtol=1e-11, atol=1e-11)
