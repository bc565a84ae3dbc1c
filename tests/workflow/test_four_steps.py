import numpy as np
import polars as pl
import pytest
from pytest import approx
from samples import (
    TASKS,
    fit,
    fit_once,
    flat,
    from_margins,
    houses,
    noted,
    notes,
    obvious_margins,
    obvious_score,
    predictions,
    standardised,
    targets,
    with_parts,
)

from foldwise import InputError


@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
@pytest.mark.parametrize("task", TASKS)
def test_every_step_matches_separate_fits(task, l1_ratio):
    table = with_parts(houses(task))
    result = fit(table, fold_column="part", alpha=[0.1, 0.003], l1_ratio=l1_ratio, degree=[1, 2])
    part, t = table["part"].to_numpy(), targets(table["y"].to_numpy())

    def score(train, held, candidate):
        x = standardised(table, train, candidate.degree)
        return obvious_score(x, t, train, held, candidate.alpha, l1_ratio)

    train = part != "test"
    assert len(result.cv) == 4
    for row in result.cv:
        expected = [score(train & (part != k), part == k, row.candidate) for k in "abc"]
        assert row.fold_losses == approx(expected, rel=2e-6)
        assert row.loss == approx(np.mean(expected), rel=2e-6)
    assert result.chosen == min(result.cv, key=lambda row: row.loss).candidate
    assert result.test.scores["loss"].value == approx(score(train, ~train, result.chosen), rel=2e-6)
    every = np.ones(len(table), bool)
    x = standardised(table, every, result.chosen.degree)
    z = obvious_margins(x, t, every, result.chosen.alpha, l1_ratio)
    assert predictions(result.model, table) == approx(from_margins(z, t), abs=2e-6)


@pytest.mark.parametrize("task", ["linear", "binary"])
def test_a_level_that_a_fold_lacks_gets_the_average_effect(task):
    table = with_parts(houses(task))
    only_in_a = (pl.col("part") == "a") & (pl.col("age") > 40)
    table = table.with_columns(kind=pl.when(only_in_a).then(pl.lit("boat")).otherwise("kind"))
    part, t = table["part"].to_numpy(), targets(table["y"].to_numpy())
    train = np.isin(part, ["b", "c"])
    expected = obvious_score(standardised(table, train), t, train, part == "a", 0.01)
    assert fit(table, fold_column="part", alpha=0.01).cv[0].fold_losses[0] == approx(expected)


@pytest.mark.parametrize("formula", ["y ~ .", "y ~ ns(age, 3) + area * kind"])
@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_test_rows_steer_nothing(formula, l1_ratio):
    table, held = with_parts(houses("linear")), pl.col("part") == "test"
    changed = table.with_columns(
        *(
            pl.when(held).then(pl.col(name) * 1e4).otherwise(name).alias(name)
            for name in ["area", "age", "y"]
        ),
        kind=pl.when(held).then(pl.lit("barn")).otherwise("kind"),
    )
    a, b = (
        fit(t, formula=formula, fold_column="part", l1_ratio=l1_ratio) for t in (table, changed)
    )
    assert [row.candidate.alpha for row in b.cv] == approx([row.candidate.alpha for row in a.cv])
    assert [row.loss for row in b.cv] == approx([row.loss for row in a.cv])
    assert b.training_loss == approx(a.training_loss)


@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize("task", TASKS)
def test_the_default_grid_runs_from_the_empty_model_to_no_penalty(task, l1_ratio):
    result = fit(houses(task), l1_ratio=l1_ratio)
    assert result.cv[0].loss == approx(result.cv_baseline, rel=0.03)
    assert result.cv[-1].candidate.alpha == 0
    assert result.solver.violation < 1e-9


def test_three_points_give_their_line_and_say_what_was_skipped():
    result = fit({"x": [1, 2, 3], "y": [1, 2, 3]})
    assert result.model.coefficients == approx({"Intercept": 0, "x": 1}, abs=1e-14)
    assert notes(result, "few_rows")
    assert (result.cv, result.test) == ((), None)


@pytest.mark.parametrize("rows", range(2, 24))
def test_every_small_table_gives_a_model(rows):
    result = fit(houses("linear", rows, seed=rows), features=["area", "age", "kind"])
    assert result.rows["used"] == rows
    assert bool(notes(result, "few_rows")) == (rows < 20)


def test_rows_with_no_target_are_counted():
    table = houses("linear").with_columns(y=pl.when(pl.int_range(300) >= 7).then("y"))
    result = fit(table)
    assert (result.rows["read"], result.rows["used"]) == (300, 293)
    assert result.splits.table()["row"].to_list() == list(range(7, 300))
    assert "y" in noted(result, "missing")


def test_missing_rows_can_be_dropped():
    table = houses("linear").with_columns(empty=pl.lit(None, pl.Float64))
    expected = fit_once(table.drop("empty").drop_nulls()).model.coefficients
    assert fit_once(table, missing="drop").model.coefficients == approx(expected)


def test_the_one_standard_error_rule_takes_the_strongest_close_penalty():
    table = houses("linear")
    best, simple = fit(table), fit(table, select="1se")
    lowest = min(best.cv, key=lambda row: row.loss)
    bar = lowest.loss + np.std(lowest.fold_losses, ddof=1) / np.sqrt(5)
    assert simple.chosen.alpha == max(row.candidate.alpha for row in best.cv if row.loss <= bar)
    assert simple.chosen.alpha > best.chosen.alpha


def test_leave_one_out_matches_the_closed_form():
    table = houses("linear", 60, gaps=False).drop("kind")
    x, y = np.column_stack([np.ones(60), table["area"], table["age"]]), table["y"].to_numpy()
    hat = x @ np.linalg.pinv(x)
    expected = np.mean(((y - hat @ y) / (1 - hat.diagonal())) ** 2)
    assert fit_once(table, folds="loo").cv[0].loss == approx(expected, rel=1e-9)


@pytest.mark.parametrize("task", ["linear", "binary"])
def test_repeats_add_new_folds_and_keep_the_test_rows(task):
    once, thrice = (fit(houses(task), alpha=0.01, repeats=count) for count in (1, 3))
    losses = thrice.cv[0].fold_losses
    assert losses[:5] == approx(once.cv[0].fold_losses)
    assert len(set(losses)) == 15
    assert thrice.test.scores["loss"].value == approx(once.test.scores["loss"].value)


def test_the_verdict_tells_over_from_underfitting():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(60, 25))
    noisy = pl.DataFrame(x).with_columns(y=x[:, 0] + rng.normal(size=60))
    assert fit(noisy, alpha=0).verdict.code == "overfit"
    bowl = {"x": x.ravel(), "y": x.ravel() ** 2 + rng.normal(size=1500) / 3}
    assert fit(bowl, shapes="none").verdict.code == "underfit"
    assert fit(bowl).verdict.code == "balanced"
    assert fit(bowl, degree=[1, 2, 3]).verdict.code == "balanced"


def test_the_positive_class_flips_the_signs():
    table = houses("binary")
    one, zero = (fit_once(table, positive=label).model for label in (1, 0))
    assert flat(zero.coefficients) == approx([-value for value in flat(one.coefficients)])
    assert zero.predict_proba(table) == approx(one.predict_proba(table))
    assert zero.predict(table).tolist() == one.predict(table).tolist()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"alpha": -1}, "alpha="),
        ({"alpha": float("nan")}, "alpha="),
        ({"alpha": []}, "alpha="),
        ({"l1_ratio": 2}, "l1_ratio="),
        ({"degree": 0}, "degree="),
        ({"degree": 1.5}, "whole"),
        ({"folds": 1}, "folds="),
        ({"test_size": 1}, "test_size="),
        ({"solver": "adam"}, "auto, gd or sgd"),
        ({"se": "cluster"}, "group="),
        ({"firth": True}, "logistic"),
        ({"features": ["aera"]}, "Did you mean 'area'"),
        ({"features": ["y"]}, "is the target"),
        ({"alpha": [0, 1], "folds": 0}, "needs cross-validation"),
        ({"task": "logistic"}, "more than 100"),
        ({"memory_limit": "lots"}, "memory_limit="),
        ({"weights": "area"}, "the weight is missing"),
    ],
)
def test_bad_options_are_named(options, words):
    with pytest.raises(InputError, match=words):
        fit(houses("linear"), **options)


def test_a_misspelled_keyword_gets_a_suggestion():
    with pytest.raises(TypeError, match="test_size"):
        fit(houses("linear"), testsize=0.1)
