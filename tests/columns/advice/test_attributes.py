"""Rows that repeat a subject's attributes are named, though no column names the subject."""

import numpy as np
import polars as pl
import pytest
from samples import fit


def visits(own_effect=1.0, digits=6):
    rng = np.random.default_rng(0)
    clinic = rng.integers(0, 40, 1200)
    beds, staff = rng.normal(50, 10, (2, 40)).round(digits)[:, clinic]
    age = rng.integers(20, 80, 1200)
    y = beds / 5 + own_effect * rng.normal(size=40)[clinic] + rng.normal(size=1200)
    return pl.DataFrame({"beds": beds, "staff": staff, "age": age, "clinic": clinic, "y": y})


def named(result):
    return [note.columns for note in result.notes if note.code == "repeated_subject"]


@pytest.mark.parametrize("classes", [False, True])
@pytest.mark.parametrize("digits", [0, 6])
def test_the_attributes_are_named_and_the_verdict_is_in_doubt(digits, classes):
    table = visits(2, digits).drop("clinic")
    result = fit(table.with_columns(pl.col("y") > 10) if classes else table, alpha=0)
    assert named(result) == [("beds", "staff")]
    assert result.verdict.code == "unknown" and "--group" in result.verdict.message


def test_a_group_settles_it():
    assert not named(fit(visits(), group="clinic", alpha=0))


def test_subjects_with_nothing_to_learn_by_heart_are_left_alone():
    result = fit(visits(own_effect=0), drop="clinic", alpha=0)
    assert not named(result) and result.verdict.code == "balanced"


def test_a_grid_and_curves_of_a_column_are_no_subjects():
    a, b = np.tile(np.mgrid[:20, :10].reshape(2, -1), 5)
    y = np.sin(a) + np.random.default_rng(0).normal(size=1000)
    assert not named(fit({"a": a, "b": b, "square": (a - 9.3) ** 2, "y": y}, alpha=0))
