"""The verdict follows the evidence, and its advice can be followed."""

import numpy as np
import polars as pl
import pytest
from samples import fit, houses, notes, with_parts


def line(rows, seed=0, slope=3.0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=rows)
    return pl.DataFrame({"x": x, "y": slope * x + rng.normal(size=rows)})


def changed_in_test(table, column, value):
    table = with_parts(table)
    return table.with_columns(
        pl.when(pl.col("part") == "test").then(value).otherwise(column).alias(column)
    )


def test_test_rows_that_lose_to_the_baseline_are_heeded():
    verdict = fit(changed_in_test(line(400), "y", -pl.col("y")), fold_column="part").verdict
    assert verdict.code == "unstable"
    assert "above the baseline's" in verdict.message


def test_one_wild_test_row_is_heeded_though_its_interval_is_wide():
    wild = pl.when(pl.int_range(400) == 3).then(9999.0).otherwise("x")
    result = fit(changed_in_test(line(400), "x", wild), fold_column="part", alpha=0)
    assert result.test.scores["r2"].value < -1000
    assert result.test.scores["gain"].upper > 0
    assert result.verdict.code == "unstable"


def codes_over_seeds(slope):
    rng = np.random.default_rng(1)
    x = rng.normal(size=(189, 6))
    table = pl.DataFrame(x).with_columns(y=1 * (slope * x[:, 0] - 0.8 > rng.logistic(size=189)))
    return {fit(table, seed=seed, alpha=[1, 0.1, 0.01]).verdict.code for seed in range(6)}


@pytest.mark.parametrize(("slope", "code"), [(0.2, "underfit"), (2.0, "balanced")])
def test_the_seed_does_not_move_a_plain_verdict_on_a_small_table(slope, code):
    assert codes_over_seeds(slope) == {code}


@pytest.mark.parametrize("slope", [0.8, 1.0, 1.2])
def test_the_seed_never_turns_a_close_verdict_into_its_opposite(slope):
    codes = codes_over_seeds(slope)
    assert codes <= {"underfit", "unknown"} or codes <= {"unknown", "balanced"}


def test_noise_is_never_praised():
    codes = {fit(line(60, seed, slope=0), repeats=1).verdict.code for seed in range(20)}
    assert codes <= {"underfit", "unknown"}


def test_underfitting_is_ruled_out_only_after_a_look():
    straight, looked = fit(line(500), shapes="none").verdict, fit(line(500)).verdict
    assert (straight.code, looked.code) == ("balanced", "balanced")
    assert "may underfit" in straight.message
    assert "sign of under- or overfitting" in looked.message
    assert "sign of under- or overfitting" in fit(line(500), degree=[1, 2]).verdict.message


def test_no_degree_is_advised_for_labels_and_flags():
    rng = np.random.default_rng(0)
    table = {"g": rng.choice(list("abc"), 600), "flag": rng.integers(0, 2, 600)}
    verdict = fit({**table, "y": rng.normal(size=600)}).verdict
    assert verdict.code == "underfit"
    assert "--degree" not in verdict.message
    assert "--degree 2,3,4" in fit(line(600, slope=0), degree=2).verdict.message
    assert "--degree 2," in fit(line(600, slope=0), folds=0).verdict.message


def test_the_penalty_is_named_only_where_the_user_set_it():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(60, 30))
    table = pl.DataFrame(x).with_columns(y=x.sum(axis=1) + 4 * rng.normal(size=60))
    stated, chosen = fit(table, alpha=0).verdict, fit(table, shapes="none").verdict
    assert (stated.code, chosen.code) == ("overfit", "overfit")
    assert "leaving out --alpha" in stated.message
    assert "penalty" not in chosen.message
    assert "a smaller --alpha" in fit(line(500), alpha=1000).verdict.message


def test_a_log_model_is_judged_in_the_users_units():
    table = line(800, slope=1).with_columns(y=(pl.col("x") + pl.col("y") / 5).exp())
    table = table.with_columns(x=pl.when(pl.int_range(800) == 5).then(9.0).otherwise("x"))
    result = fit(with_parts(table), formula="log(y) ~ x", fold_column="part", alpha=0)
    assert result.validation.scores["r2"].value > 0.5
    assert result.validation.original_scores["r2"].value < 0
    assert result.verdict.code == "unstable"
    assert "'y' itself" in result.verdict.message


@pytest.mark.parametrize(("positive", "side"), [(1, "lower"), (0, "higher")])
def test_a_class_that_is_never_found_is_named_with_the_threshold(positive, side):
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, 2000)
    table = {"x": x, "y": 1 * (1.5 * x - 3 > rng.logistic(size=2000))}
    [note] = notes(fit(table, alpha=0, positive=positive), "rare_class")
    assert "finds none of the held-out rows where 'y' is '1'" in note.message
    assert f"a {side} --threshold" in note.message
    assert not notes(fit(table, alpha=0, positive=positive, threshold="cv"), "rare_class")
    assert not notes(fit(houses("binary"), alpha=0), "rare_class")


def test_balanced_noise_has_no_rare_class():
    table = {"x": np.random.default_rng(0).normal(size=1000), "y": 1 * (np.arange(1000) < 480)}
    result = fit(table, alpha=100)
    assert not result.test.confusion[:, 1].any()
    assert not notes(result, "rare_class")


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({"alpha": 0}, "leaving out --alpha, so that the folds look for shapes"),
        ({"shapes": "none"}, "leaving out --shapes none, so that"),
        ({"formula": "y ~ x"}, "try s(x) in the formula for a curve"),
    ],
)
def test_a_stated_model_is_told_how_to_get_shapes(options, advice):
    assert advice in fit(line(500), **options).verdict.message
