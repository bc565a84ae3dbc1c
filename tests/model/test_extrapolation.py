"""New rows that lie where the training rows never did get a warning."""

import datetime
import json
import warnings

import numpy as np
import polars as pl
import pytest

import foldwise
from foldwise.errors import InputError

ONCE = {"folds": 0, "test_size": 0, "no_report": True}


def warned(model, rows):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model.predict(rows)
    return [str(warning.message) for warning in caught]


@pytest.fixture(scope="module")
def model():
    rng = np.random.default_rng(0)
    days = [datetime.date(2020, 1, 1) + datetime.timedelta(i % 60) for i in range(200)]
    data = {"income": np.linspace(21_234, 98_765, 200), "day": days, "y": rng.normal(size=200)}
    return foldwise.fit(pl.DataFrame(data), "y", **ONCE).model


def test_the_saved_range_is_rounded_outwards(model):
    assert model.inputs[0].range == (21_000, 99_000)


def test_far_values_are_counted_by_column(model):
    rows = {"income": [5e4, 5e6, 50.0, None], "day": ["2020-02-01"] * 4}
    [message] = [text for text in warned(model, rows) if "far" in text]
    assert "'income': 2 values" in message and "21000 to 99000, such as 5000000" in message
    [message] = warned(model, {"income": [5e4], "day": ["1970-01-01"]})
    assert "'day'" in message and "such as 1970-01-01" in message
    with pytest.warns(foldwise.DataWarning, match="income"):
        model.score({"income": [5e6, 5e4], "day": ["2020-02-01"] * 2, "y": [0.5, 1.5]})


def test_near_values_and_later_dates_are_not(model):
    assert not warned(model, {"income": [0.0, 130_000.0], "day": ["2020-12-31"] * 2})


def test_the_command_warns(model, run, tmp_path):
    model.save(tmp_path / "model.json")
    (tmp_path / "new.csv").write_text("income,day\n5000000,2020-02-01\n")
    assert "far outside" in run("predict", "model.json", "new.csv").stderr


def crossed(absent, formula="y ~ arm * dose", **options):
    pairs = [(arm, dose) for arm in "abc" for dose in ("low", "top") if (arm, dose) != absent]
    x, y = np.random.default_rng(0).normal(size=(2, 100))
    data = pl.DataFrame(pairs * 20, ["arm", "dose"], orient="row").with_columns(x=x, y=y)
    return foldwise.fit(data, formula=formula, no_report=True, **options).model, data


@pytest.mark.parametrize("absent", [("c", "top"), ("a", "low")])
@pytest.mark.parametrize(
    ("formula", "alpha"), [("y ~ arm * dose", 0), ("y ~ x + arm * dose", 1), ("y ~ x:arm:dose", 1)]
)
def test_a_pairing_that_never_occurred_is_named(tmp_path, absent, formula, alpha):
    fitted, data = crossed(absent, formula, alpha=alpha)
    fitted.save(tmp_path / "model.json")
    loaded = foldwise.load(tmp_path / "model.json")
    assert not warned(loaded, data)
    [message] = warned(loaded, [{"arm": absent[0], "dose": absent[1], "x": 0.0}])
    assert "'arm' and 'dose': 1 row" in message and "'{}' with '{}'".format(*absent) in message


@pytest.mark.parametrize(
    ("position", "damage"),
    [
        (0, {"limits": [2, 1]}),
        (0, {"range": [2, 1]}),
        (1, {"interactions": [{"inputs": [0, 1], "absent": [[0, 0]]}]}),
        (1, {"interactions": [{"inputs": [1, 2], "absent": [[0, 9]]}]}),
    ],
)
def test_a_damaged_file_is_refused(tmp_path, position, damage):
    path = tmp_path / "model.json"
    crossed(("c", "top"), "y ~ x + arm * dose", alpha=1)[0].save(path)
    content = json.loads(path.read_text())
    content["inputs"][position] |= damage
    path.write_text(json.dumps(content))
    with pytest.raises(InputError, match="damaged"):
        foldwise.load(path)
