"""Options mean the same in whatever container they come."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from samples import houses

import foldwise
from foldwise import api
from foldwise.export import to_sql
from foldwise.report.repeating import python_call, shell_command


def outcome(path, target="y", **options):
    found = foldwise.fit(path, target, no_report=True, **options)
    return json.dumps(found.to_dict()), python_call(found), shell_command(found)


@pytest.fixture
def path(tmp_path):
    houses("linear").write_csv(tmp_path / "t.csv")
    return tmp_path / "t.csv"


def keys(values):
    return dict.fromkeys(values).keys()


@pytest.mark.parametrize(
    "kind", [pd.Index, pd.Series, pl.Series, np.array, pa.array, tuple, set, iter, keys]
)
def test_any_sequence(path, kind):
    lists = {"features": ["age", "area"], "alpha": [0.1, 1.0], "degree": [1, 2], "na": [-9, 7]}
    lists |= {"drop": [], "unpenalised": ["age"], "target": ["y"]}
    given = {name: kind(values) for name, values in lists.items()}
    assert outcome(path, **given) == outcome(path, **lists)


def test_any_scalar(path):
    given = {"alpha": np.array(0.5), "seed": np.uint8(3), "no_intercept": np.True_, "na": -999}
    given |= {"penalty_factors": pd.Series({"age": 2}), "header_row": np.int64(1)}
    found = outcome(path, np.str_("y"), drop=Path("kind"), n_jobs=np.int64(1), **given)
    assert found[2] == (
        "foldwise fit t.csv --target y --drop kind --alpha 0.5 --no-intercept "
        "--penalty-factors age=2 --seed 3 --na -999 --header-row 1"
    )


@pytest.mark.parametrize("keep", [np.array(["age"]), pl.Series(["age"]), {"age"}, Path("age")])
def test_kept_columns(path, keep):
    model = foldwise.fit(path, "y", alpha=0, folds=0, no_report=True).model
    assert model.predict_table(path, keep=keep).columns == ["age", "prediction"]
    assert to_sql(model, keep=keep) == to_sql(model, keep=["age"])


def test_a_number_can_stand_for_missing():
    table = {"x": [1, 2, -999, 4, 5], "y": [2, 4, 0, 8, 10]}
    for na in (-999, -999.0, np.array([-999.0, np.nan])):
        found = foldwise.fit(table, "y", na=na, missing="drop", alpha=0)
        assert found.model.coefficients["x"] == pytest.approx(2)


@pytest.mark.parametrize(
    "wrong",
    [
        {"weights": np.ones(9)},
        {"features": [["age"], ["area"]]},
        {"alpha": {"a": 1}},
        {"firth": "no"},
        {"penalty_factors": [1, 2]},
        {"header_row": "first"},
        {"n_jobs": 1.5},
        {"task": np.array(["linear", "logistic"])},
        {"out": 3},
    ],
)
def test_a_wrong_option_is_named_before_the_fit(path, monkeypatch, wrong):
    monkeypatch.setattr(api, "four_steps", None)
    with pytest.raises(foldwise.InputError, match=next(iter(wrong)).replace("_", ".")):
        foldwise.fit(path, "y", **wrong)


def test_exports_need_no_import_of_their_own():
    code = "import foldwise; print(foldwise.export.to_table.__name__)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "to_table"
