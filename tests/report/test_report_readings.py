"""The report's sentences, against the rows that they speak of."""

import html
import re
from dataclasses import replace
from functools import cache
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

import foldwise
from foldwise.metrics.scores import Score
from foldwise.report.page import report_html
from foldwise.report.sections.averages import Averages
from foldwise.report.sections.readings import read_off
from foldwise.report.summary.check import Check
from foldwise.report.summary.figures import figures
from foldwise.report.summary.judgement import judgement
from foldwise.views.journal_table import JournalTable
from foldwise.views.pair_cells import PairCells

READING = r"chance of '(.)' averages (\S+)% at (\d), and (\S+)% at (\d)"


def text(result):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", report_html(result))).split())


@cache
def searched():
    rng = np.random.default_rng(0)
    x, level = rng.uniform(0, 10, 900), rng.choice(14, 900, p=[0.08] * 12 + [0.02] * 2)
    y = 3 * np.cos(x / 2) + 9 * (level == 12) - 9 * (level == 13) + rng.normal(0, 0.3, 900)
    data = {"x": x, "inches": x / 2.54, "idle": rng.normal(size=900), "y": y}
    return foldwise.fit(data | {"town": [f"t{k}" for k in level]}, "y", folds=3)


def test_a_label_has_a_direction_and_its_table_keeps_both_ends():
    said = text(searched())
    assert re.search(r"is 1[78]\.\d+ higher for 't12' than for 't13'", said)
    assert re.search(r"Share of rows t12 .* t13 \S+ \S+ Of 14, these are the 10", said)


def test_the_screen_and_the_report_say_what_was_left_out_and_why():
    for said in (text(searched()), " ".join(repr(searched()).split())):
        assert re.search(r"told by another column: '(inches|x)' \(by '(x|inches)'\)", said)
        assert "nothing clear to the rest: 'idle'" in said
        assert re.search(r"this model 2 \S+ \+ .+? 3 ", said)


def test_the_journal_table_has_no_slope_for_a_curve():
    lines = JournalTable({"": searched().model}).terms
    [curve] = (line.estimates[0] for line in lines if line.term in ("x", "inches", "idle"))
    assert curve.word.startswith("curve") and not curve.value


def test_a_sentence_on_each_class_has_the_mean_chances_of_real_rows():
    rng = np.random.default_rng(1)
    x, other = rng.integers(0, 5, 600), rng.normal(0, 3, 600)
    y = np.array(list("pqr"))[np.digitize(x + other + rng.logistic(size=600), [1, 3])]
    table = pl.DataFrame({"x": x, "other": other, "y": y})
    result = foldwise.fit(table, "y", alpha=0, folds=0, no_report=True)
    said = re.findall(READING, read_off(Averages(result), 0))
    assert {(own[0], own[2], own[4]) for own in said} == {("p", "0", "4"), ("r", "0", "4")}
    for label, high, top, low, bottom in said:
        for place, chance in ((top, high), (bottom, low)):
            chances = result.model.predict_table(table.with_columns(x=int(place)))
            mean = chances[:, 1 + "pqr".index(label)].mean()
            assert float(chance) == pytest.approx(100 * mean, abs=0.51)


def test_a_pair_is_described_only_where_rows_lie():
    rng = np.random.default_rng(2)
    a = rng.uniform(0, 10, 600)
    b = a + rng.uniform(-2, 2, 600)
    data = {"a": a, "b": b, "y": -((a - b) ** 2) + rng.normal(0, 0.1, 600)}
    result = foldwise.fit(data, formula="y ~ a + b + s(a, b)", folds=3, no_report=True)
    words = PairCells(Averages(result).parts, (0, 1), result.sample).describe()
    ends = {n: (float(lo), float(hi)) for n, lo, hi in re.findall(r"(\w) is (\S+) to (\S+)", words)}
    inside = [(ends[name][0] <= data[name]) & (data[name] <= ends[name][1]) for name in "ab"]
    assert np.all(inside, axis=0).sum() >= 4


def test_the_typical_miss_is_the_median_and_the_worst_is_named():
    rng = np.random.default_rng(3)
    x = rng.normal(size=400)
    y = x + rng.choice([-1, 1], 400) + 30 * (np.arange(400) == 41)
    result = foldwise.fit({"x": x, "y": y}, "y", alpha=0, test_size=0, no_report=True)
    _, most, worst = figures(Check(result))
    assert float(most.remark.split()[-1]) == pytest.approx(1, abs=0.1)
    assert worst.remark.startswith("Row 42:")
    assert float(worst.value) == pytest.approx(30, abs=1.5)


def test_a_gain_that_the_folds_do_not_bear_out_is_not_called_clear():
    result = searched()
    folds = replace(result.validation, scores=result.validation.scores | {"gain": Score(-1.0)})
    found = SimpleNamespace(
        **vars(result) | {"validation": folds}, rows=result.rows, shapes=result.shapes
    )
    assert "far better" in judgement(Check(result)).headline
    assert "could be luck" in judgement(Check(found)).headline
