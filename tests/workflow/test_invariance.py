"""Changes to a table that must not change the answer."""

import threading

import numpy as np
import polars as pl
import pytest
from pytest import approx
from samples import TASKS, fit, flat, houses, predictions, with_parts

from foldwise.engine.places.local import LocalSource
from foldwise.engine.rows import blocks

OPTIONS = [{}, {"l1_ratio": 0.7}, {"degree": [1, 3]}]


def assert_same_scores(a, b):
    assert [row.loss for row in b.cv] == approx([row.loss for row in a.cv], rel=1e-6)
    assert b.chosen.alpha == approx(a.chosen.alpha)
    for name, score in a.test.scores.items():
        assert b.test.scores[name].value == approx(score.value, rel=1e-6), name


def assert_same(a, b):
    assert_same_scores(a, b)
    rel = 1e-4 if a.model.learned_penalties else 1e-6  # their search stops short of the optimum
    assert flat(b.model.coefficients) == approx(flat(a.model.coefficients), rel=rel, abs=1e-10)
    errors = [np.array(flat(result.model.std_errors), float) for result in (a, b)]
    assert errors[1] == approx(errors[0], rel=rel, nan_ok=True)


@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize("task", TASKS)
class TestSameAnswer:
    def test_in_any_row_order(self, task, options):
        table = with_parts(houses(task, seed=1))
        shuffled = table.sample(fraction=1, shuffle=True, seed=1)
        assert_same(*(fit(t, fold_column="part", **options) for t in (table, shuffled)))

    def test_in_any_units(self, task, options):
        table = houses(task, seed=2).with_columns(pl.col("age").round())
        other = table.with_columns(pl.col("area") * 1e-9, pl.col("age") * 1000 + 1.76e12)
        a, b = (fit(t, **options) for t in (table, other))
        assert_same_scores(a, b)
        assert predictions(b.model, other) == approx(predictions(a.model, table), abs=1e-7)

    def test_with_weights_or_repeated_rows(self, task, options):
        table = with_parts(houses(task, seed=3))
        w = np.random.default_rng(3).integers(0, 4, len(table))
        repeated = table[np.repeat(np.arange(len(table)), w)]
        # The search gives copies less say than rows that are declared to be separate.
        options = {"fold_column": "part", "se": "hc3", **(options or {"shapes": "none"})}
        assert_same(fit(repeated, **options), fit(table.with_columns(w=w), counts="w", **options))

    def test_with_any_block_size(self, task, options, monkeypatch):
        table = houses(task, seed=4)
        usual = fit(table, **options)
        monkeypatch.setattr(blocks, "_ROWS_WITH_LEVELS", 16)
        monkeypatch.setattr(blocks, "_LIST_COLUMNS_ABOVE", 1)
        assert_same(usual, fit(table, **options))


@pytest.mark.parametrize("task", TASKS)
def test_float32_input_is_computed_in_float64(task):
    single = houses(task).cast({"area": pl.Float32, "age": pl.Float32})
    double = single.cast({"area": pl.Float64, "age": pl.Float64})
    assert flat(fit(single).model.coefficients) == approx(
        flat(fit(double).model.coefficients), rel=1e-11
    )


@pytest.mark.parametrize("task", TASKS)
def test_a_penalised_fit_ignores_how_levels_are_spelled(task):
    table = houses(task)
    renamed = table.with_columns(pl.col("kind").replace("flat", "zzz"))
    a, b = (predictions(fit(t, alpha=0.05).model, t) for t in (table, renamed))
    assert b == approx(a, abs=1e-9)


def test_the_target_may_have_any_units():
    table = houses("linear")
    a, b = (fit(t, l1_ratio=1) for t in (table, table.with_columns(pl.col("y") * 1e-7 + 3)))
    assert [row.loss * 1e14 for row in b.cv] == approx([row.loss for row in a.cv], rel=1e-6)


@pytest.mark.parametrize("task", ["linear", "binary"])
def test_the_number_of_threads_changes_no_bit(task, monkeypatch):
    reduce, summed_on = LocalSource.reduce, set()

    def watched_reduce(source, kernel):
        def watched(blocks):
            summed_on.add(threading.get_ident())
            return kernel(blocks)

        return reduce(source, watched)

    monkeypatch.setattr(LocalSource, "reduce", watched_reduce)
    # Four threads and many tasks for them, whatever this machine has.
    monkeypatch.setattr("foldwise.system.threads.available_cpus", lambda: 4)
    monkeypatch.setattr("foldwise.engine.places.local._NUMBERS_PER_TASK", 20_000)
    table = houses(task, 60_000)
    one = fit(table, n_jobs=1, memory_limit="8GB").to_dict()
    assert summed_on == {threading.get_ident()}
    assert fit(table, n_jobs=4, memory_limit="8GB").to_dict() == one
    assert len(summed_on - {threading.get_ident()}) > 1
