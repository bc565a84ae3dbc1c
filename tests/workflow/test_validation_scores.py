"""The folds' scores, their repeats, and fits that lose a score to a separated split."""

import numpy as np
import polars as pl
import pytest
from pytest import approx
from samples import TASKS, fit, fit_once, houses, notes, with_parts
from sklearn import metrics

from foldwise import ConvergenceError
from foldwise.report import report_html


def test_validation_scores_are_those_of_separate_fits():
    table = with_parts(houses("binary", gaps=False))
    y, p, base = [], [], []
    for fold in "abc":
        train, held = table.filter(~pl.col("part").is_in([fold, "test"])), table.filter(part=fold)
        y += held["y"].to_list()
        p += fit_once(train, drop="part").model.predict_proba(held)[:, 1].tolist()
        base += [train["y"].mean()] * len(held)
    found = fit(table, fold_column="part", alpha=0).to_dict()["validation"]
    assert found["auc"] == approx(metrics.roc_auc_score(y, p), abs=1e-3)
    assert found["brier"] == approx(metrics.brier_score_loss(y, p), rel=1e-4)
    assert found["baseline_brier"] == approx(metrics.brier_score_loss(y, base))
    gain = metrics.log_loss(y, base) - metrics.log_loss(y, p)
    assert found["gain"]["value"] == approx(gain, rel=1e-4)


@pytest.mark.parametrize("kept", [5e6, 0])
@pytest.mark.parametrize("task", TASKS)
def test_the_validation_loss_is_the_chosen_candidates(task, kept, monkeypatch):
    monkeypatch.setattr("foldwise.tuning.validation._MOST_KEPT", kept)
    result = fit(houses(task), alpha=[0.1, 0.01])
    loss = result.validation.scores["loss"]
    assert result.splits.repeats == 3
    assert (loss.value, loss.baseline) == approx((result.cv_loss, result.cv_baseline), rel=1e-6)
    assert len(result.validation.rows) == result.validation.weight == approx(result.rows["train"])


def test_repeats_do_not_narrow_the_intervals():
    def width(repeats):
        score = fit(houses("binary"), alpha=0.01, repeats=repeats).validation.scores["accuracy"]
        return score.upper - score.lower

    assert width(8) == approx(width(1), rel=0.2)


@pytest.mark.parametrize(
    ("rows", "options", "repeats"),
    [
        (100, {}, 5),
        (100, {"repeats": 1}, 1),
        (100, {"time": "age"}, 1),
        (40, {"folds": "loo"}, 1),
        (1000, {}, 1),
    ],
)
def test_folds_are_repeated_where_that_is_cheap_and_random(rows, options, repeats):
    result = fit(houses("linear", rows), alpha=0.1, **options)
    assert result.splits.repeats == repeats
    assert len(result.cv[0].fold_losses) == repeats * len(result.splits.validated)


def test_a_sampled_auc_keeps_the_rare_class(monkeypatch):
    rng = np.random.default_rng(0)
    x = rng.normal(size=20_000)
    table = {"x": x, "y": 1 * (x - 5 > rng.logistic(size=20_000))}
    exact = fit(table, alpha=0).validation
    monkeypatch.setattr("foldwise.workflow.held_out._MOST_RANKED", 4000)
    sampled = fit(table, alpha=0).validation
    assert len(sampled.curves[0].log_odds) < 4000
    assert sampled.curves[0].positive.sum() == exact.curves[0].positive.sum()
    assert sampled.scores["auc"].value == approx(exact.scores["auc"].value, abs=0.015)
    assert sampled.scores["loss"] == exact.scores["loss"]


def test_the_screen_shows_the_folds_scores():
    result = fit(houses("binary"), alpha=0.01)
    assert f"{result.validation.scores['auc'].value:.4g}" in repr(result)
    assert "Validation scores" in repr(fit(houses("binary"), alpha=0.01, test_size=0))


def overlapping_only_in(part):
    table = with_parts(pl.DataFrame({"x": np.linspace(-1, 1, 80)}))
    flipped = (pl.col("part") == part) & (pl.col("x").abs() < 0.5)
    return table.with_columns(y=((pl.col("x") > 0) ^ flipped).cast(int))


@pytest.mark.parametrize("part", ["a", "test"])
def test_a_separated_split_is_scored_with_a_mild_penalty(part):
    table = overlapping_only_in(part)
    result = fit(table, fold_column="part", alpha=0)
    assert result.model.coefficients == approx(fit_once(table, drop="part").model.coefficients)
    [note] = notes(result, "candidate")
    assert "scored with a mild ridge penalty" in note.message
    rows = table.filter(~pl.col("part").is_in(["a", "test"]))
    mild = fit_once(rows, drop="part", alpha=1 / len(rows)).model
    right = mild.score(table.filter(part="a"))["loss"].value
    assert result.cv[0].fold_losses[0] == approx(right, rel=1e-3)
    assert result.test is not None
    assert "no finite fit" in repr(result)
    assert "no finite fit" in report_html(result)


def test_separation_of_all_rows_is_still_refused():
    with pytest.raises(ConvergenceError, match="'x' separates"):
        fit(overlapping_only_in("none"), fold_column="part", alpha=0)
