"""The screen, the report and the exported table say the same things, and those are right."""

import numpy as np
import pytest
import statsmodels.api as sm
from pages_support import noisy, words
from samples import fit, fit_once

from foldwise import export
from foldwise.metrics.scores import Score
from foldwise.report import report_html
from foldwise.views.coefficient_columns import written_columns
from foldwise.views.score_lines import score_lines, score_meanings, with_interval
from foldwise.views.step_summaries import step_summaries


def test_every_front_shows_the_coefficient_and_interval_of_statsmodels():
    table = noisy(200, classes=2)
    result = fit_once(table, positive="class 1")
    x, y = sm.add_constant(table.drop("y").to_numpy()), (table["y"] == "class 1").to_numpy()
    expected = sm.Logit(y, x).fit(disp=0)
    value, (low, high) = expected.params[1], expected.conf_int()[1]
    for shown in (repr(result), words(report_html(result))):
        assert f"{value:.4g}" in shown
        assert f"{np.exp(low):.{3 if shown == repr(result) else 4}g} to " in shown
        assert f"{np.exp(value):.4g}" in shown
    assert f"{low:.3g} to {high:.3g}" in words(report_html(result))
    assert f"| x0 | {value:.4g} |" in " ".join(export.to_markdown(result.model).split())


@pytest.mark.parametrize(
    ("classes", "alpha", "on_screen", "in_report"),
    [
        (0, 0, ["95% interval", "p"], ["95% interval", "p"]),
        (0, 1, ["95% interval"], ["95% interval, free of shrinkage"]),
        (
            3,
            0,
            ["p", "odds ratio", "95% interval"],
            ["95% interval", "Odds ratio", "Its interval", "p"],
        ),
    ],
)
def test_only_the_columns_that_apply_are_shown(classes, alpha, on_screen, in_report):
    model = fit_once(noisy(150, classes=classes), alpha=alpha).model
    table = model.coefficient_table()
    assert list(written_columns(model, table, report=False))[3:] == on_screen
    assert list(written_columns(model, table, report=True))[2:] == in_report


@pytest.mark.parametrize(("classes", "count"), [(0, 6), (2, 12), (3, 7)])
def test_every_score_that_is_shown_is_explained(classes, count):
    model = fit(noisy(150, classes=classes), alpha=0.1, folds=0).model
    names = [name for name, *_ in score_lines(model, model.test_scores)]
    assert len(names) == count
    assert all(f"{name} is " in score_meanings(model, model.test_scores) for name in names)


def test_a_score_with_its_interval():
    assert with_interval("d2", Score(0.9, 0, 0.8, 0.9999)) == "90% (95% interval 80% to 99.99%)"
    assert (
        with_interval("d2", Score(0.3, 0, -4, 0.7)) == "30% (95% interval from far below 0 to 70%)"
    )
    assert with_interval("rmse", Score(0.12345)) == "0.123"


def test_the_last_step_gives_the_root_mean_squared_error_of_the_saved_model():
    table = noisy(100)
    result = fit(table, alpha=0, folds=0)
    rmse = np.sqrt(np.mean((result.model.predict(table) - table["y"].to_numpy()) ** 2))
    first, *_, last = step_summaries(result)
    assert (first.action.brief, first.loss.full, first.strips) == ("skipped", "", {})
    assert last.loss == (f"RMSE {rmse:.4g}", f"RMSE {rmse:.4g} on its own rows")
    assert last.strips == {"": [("train", 100)]}
