"""The declaration of the options, the signatures and the manual stay in step."""

import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest
from samples import houses

import foldwise
from foldwise.declaration import OPTIONS, ReadFields, declared
from foldwise.export import to_sql
from foldwise.keywords import with_keywords
from foldwise.options import Options
from foldwise.report.repeating import python_call, shell_command
from foldwise.sklearn import LinearRegression, LinearRegressionCV

TABLE = {"x": [1.0, 2, 3, 5], "y": [2.0, 4, 7, 9]}


@pytest.fixture(scope="module")
def model():
    return foldwise.fit(TABLE, "y", no_report=True).model


def test_fit_takes_every_option_by_name():
    parameters = inspect.signature(foldwise.fit).parameters
    assert parameters.keys() == {*OPTIONS, "data", "client", "progress", "language"}
    assert all(parameters[name].default is None for name in OPTIONS)
    assert all(entry.annotation is not entry.empty for entry in parameters.values())


@pytest.mark.parametrize("method", ["predict", "predict_proba", "predict_table", "score"])
def test_a_model_takes_the_options_of_reading_by_name(model, method):
    parameters = inspect.signature(getattr(model, method)).parameters
    own = {"data", "interval", "keep", "contributions", "reasons", "toward", "weights", "counts"}
    own |= {"by"} if method == "score" else {"points"}
    assert parameters.keys() - own == declared(ReadFields).keys()


def test_the_reference_lists_the_declared_options():
    text = (Path(__file__).parents[1] / "docs" / "reference.md").read_text(encoding="utf-8")
    section = text.split("### Options of `fit`")[1].split("###")[0]
    listed = {name.replace("-", "_") for name in re.findall(r"`--([a-z1-]+)", section)}
    assert listed == {*OPTIONS, "json"}


def test_help_imports_no_heavy_library():
    code = "import sys, foldwise.cli.app; print({'numpy', 'polars'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_none_is_the_default(model):
    found = foldwise.fit(TABLE, **{**dict.fromkeys(OPTIONS), "target": "y"})
    assert found.options == {"target": "y"}
    assert found.model.coefficients == model.coefficients
    nothing = dict.fromkeys([*declared(ReadFields), "interval", "keep", "contributions"])
    assert model.predict_table(TABLE, **nothing).equals(model.predict_table(TABLE))


def test_a_misspelt_keyword_gets_a_suggestion(model):
    with pytest.raises(TypeError, match=r"^fit\(\) has no option 'alhpa'. Did you mean 'alpha'"):
        foldwise.fit(TABLE, "y", alhpa=1)
    with pytest.raises(TypeError, match=r"^predict\(\) has no option 'shet'. Did you mean 'sheet'"):
        model.predict(TABLE, shet="a")


@pytest.mark.parametrize(
    ("given", "stated"),
    [
        ({}, False),
        ({"repeats": 1, "seed": 3, "drop": "a", "folds": 3}, False),
        ({"firth": False, "no_intercept": False, "unpenalised": [], "penalty_factors": {}}, False),
        ({"target": None, "formula": "y ~ ."}, True),
        ({"shapes": "pairs"}, False),
        ({"shapes": "none"}, True),
        ({"shapes": "none", "alpha": 1}, True),
        ({"alpha": 0}, True),
        ({"l1_ratio": 0}, True),
        ({"degree": 1}, True),
        ({"solver": "auto"}, True),
        ({"firth": True}, True),
        ({"no_intercept": True}, True),
        ({"unpenalised": "a"}, True),
        ({"penalty_factors": {"a": 2}}, True),
    ],
)
def test_a_stated_model(given, stated):
    options = Options(**{"target": "y", **given})
    assert options.stated is stated
    assert options.most_shapes == ("none" if stated else "pairs")


@pytest.mark.parametrize(
    ("given", "advice"),
    [
        ({"alpha": 0}, 'Leave out alpha= to search, or else leave out shapes="curves"'),
        ({"degree": 2, "no_intercept": True}, "Leave out degree= and no_intercept=True to"),
        ({"folds": 0}, "Leave out folds=0 to search"),
        ({"target": None, "formula": "y ~ x"}, r"write s\(x\) for a curve"),
    ],
)
def test_a_search_for_shapes_needs_an_open_model(given, advice):
    assert Options(target="y", shapes="curves").most_shapes == "curves"
    with pytest.raises(foldwise.InputError, match=advice):
        foldwise.fit(TABLE, **{"target": "y", "shapes": "curves", **given})


def test_repeating_keeps_the_defaults_that_say_something(tmp_path):
    houses("linear").write_csv(path := tmp_path / "t.csv")
    given = {"l1_ratio": 0, "degree": 1, "repeats": 1, "solver": "auto"}
    found = foldwise.fit(path, "y", seed=0, select="best", no_report=True, n_jobs=1, **given)
    assert found.options == {"target": "y", **given}
    assert shell_command(found).endswith("y --l1-ratio 0 --degree 1 --repeats 1 --solver auto")
    assert "degree=1" in python_call(found)


@pytest.mark.parametrize(
    ("flags", "keywords"),
    [
        ("Leave out --alpha 0 and --firth.", "Leave out alpha=0 and firth=True."),
        ("It is for --solver gd or sgd.", 'It is for solver="gd" or "sgd".'),
        ("Try --degree 1,2,3, or --select 1se.", 'Try degree=[1,2,3], or select="1se".'),
        ("--folds 0 --test-size 0.25 fits.", "folds=0, test_size=0.25 fits."),
        ("Pass --decimal ',' or --date-order dmy", "Pass decimal=',' or date_order=\"dmy\""),
        ("Stata's '--drop' is odd: use --drop.", "Stata's '--drop' is odd: use drop=."),
        ("Pass --na 'it's --na 1' if so.", "Pass na='it's --na 1' if so."),
        ('Got "a --drop b" in --time.csv and a/--out', None),
        ("Run uv sync --extra sql, not --dropped.", None),
    ],
)
def test_flags_become_keywords(flags, keywords):
    assert with_keywords(flags) == (keywords or flags)


def test_errors_name_keywords(model):
    x, y = [[value] for value in TABLE["x"]], TABLE["y"]
    calls = {
        "^l1_ratio= takes": lambda: foldwise.fit(TABLE, "y", l1_ratio=2),
        "no column '--drop'": lambda: foldwise.fit(TABLE, "--drop"),
        "^interval= must": lambda: model.predict_table(TABLE, interval=2),
        "^header_row= counts": lambda: model.predict(TABLE, header_row=0),
        " dialect= takes": lambda: to_sql(model, dialect="x"),
        'for solver="gd"': lambda: LinearRegression(learning_rate=1).fit(x, y),
        "^random_state= takes": lambda: LinearRegression(random_state=-1).fit(x, y),
        "^alphas= takes": lambda: LinearRegressionCV([-1], cv=2).fit(x, y),
    }
    for message, call in calls.items():
        with pytest.raises(foldwise.InputError, match=message):
            call()


def test_a_warning_points_at_the_callers_line(model, tmp_path):
    (path := tmp_path / "new.csv").write_text("x\n1\nNA\n3\n")
    with pytest.warns(foldwise.DataWarning) as caught:
        model.predict(path)
    assert [warning.filename for warning in caught] == [__file__]
