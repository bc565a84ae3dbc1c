"""Every kind of note has a decision, and the cautions are plain."""

import ast
import re
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from pages_support import noisy, words
from samples import fit

import foldwise
from foldwise.notes import Note
from foldwise.report import report_html
from foldwise.report.summary import cautions as listing
from foldwise.report.summary import note_sentences as decisions
from foldwise.report.summary.check import Check

LAST = "The model shows patterns, not causes, and holds only for rows like the ones it saw."


def cautions(result):
    return iter([*listing.cautions(Check(result)), listing.ALWAYS])


@cache
def clean():
    return fit(noisy(600), alpha=0)


def codes_in_the_source():
    """The first argument of `Note(...)`, and of the small functions that wrap it."""
    texts = (path.read_text("utf-8") for path in Path(foldwise.__file__).parent.rglob("*.py"))
    for text in (text for text in texts if "Note(" in text):
        for call in ast.walk(ast.parse(text)):
            if isinstance(call, ast.Call) and re.search(r"\b_?[Nn]ote$", ast.unparse(call.func)):
                given = call.args[:1] + [word.value for word in call.keywords if word.arg == "code"]
                yield from (code.value for code in given if isinstance(code, ast.Constant))


def test_every_note_code_has_exactly_one_decision():
    decided = [
        *decisions.SENTENCES,
        *decisions.TOLD_BY_COUNTS,
        *decisions.FOR_THE_RECORD,
        *decisions.AFTER_FITTING,
    ]
    assert sorted(decided) == sorted(set(codes_in_the_source()))


def test_a_clean_table_has_only_the_standing_caution():
    assert list(cautions(clean())) == [LAST]


@pytest.mark.parametrize("code", sorted(decisions.SENTENCES.keys() - {"missing", "wide"}))
def test_a_note_is_retold_without_jargon(code):
    notes = (Note(code, "jargon", ("x0",)), Note(code, "jargon", ("{x1}",)))
    said, _ = cautions(replace(clean(), notes=notes))
    assert not re.search(r"jargon|--|penalt|coefficient|fold|\bterms?\b|\blevels?\b", said)
    assert ("'x0'" in said) == ("'{x1}'" in said)


def test_a_note_for_the_record_is_listed_but_is_no_caution():
    result = fit(noisy(600).with_columns(same=1), alpha=0)
    [note] = result.notes
    assert list(cautions(result)) == [LAST]
    assert note.message in words(report_html(result))


def test_a_leak_comes_first():
    table = noisy(60).with_columns(copy=2 * pl.col("y"))
    assert next(cautions(fit(table, alpha=0))).startswith("'y' can be read almost exactly from")


@pytest.mark.parametrize("alpha", [0, 0.1])
def test_a_repeated_column_is_told_but_shared_gaps_are_only_gaps(alpha):
    gap = pl.when(pl.int_range(600) >= 3)
    table = noisy(600).with_columns(gap.then("x0"), gap.then("x1"), twice=2 * pl.col("x2"))
    repeated, gaps, _ = cautions(fit(table, alpha=alpha))
    assert repeated.startswith("Some or all of 'twice' can be worked out from other columns")
    assert gaps.startswith("3 rows have no measurements of 'x0' and 'x1'.")


@pytest.mark.parametrize(
    ("column", "told"), [("x2", "10% of the rows have no 'x2'"), ("y", "60 rows of 600 could not")]
)
def test_gaps_are_told_only_when_there_are_many(column, told):
    def with_gaps(count):
        table = noisy(600).with_columns(pl.when(pl.int_range(600) >= count).then(column))
        return list(cautions(fit(table, alpha=0)))

    assert with_gaps(3) == [LAST]
    assert with_gaps(60)[0].startswith(told)


def test_more_columns_than_rows():
    assert "more to learn than it has rows" in " ".join(cautions(fit(noisy(30, 40), alpha=1)))


@pytest.mark.parametrize(("se", "count"), [("classical", 1), (None, 0)])
def test_overdispersion_is_a_caution_only_where_the_errors_ignore_it(se, count):
    rng = np.random.default_rng(0)
    x = rng.normal(size=600)
    table = {"x": x, "y": rng.poisson(rng.gamma(2, 3 * np.exp(x)))}
    said = cautions(fit(table, task="poisson", alpha=0, se=se))
    assert sum("vary more" in caution for caution in said) == count
