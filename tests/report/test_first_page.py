"""The first page stands alone: one judgement, figures that agree, no jargon, one sheet."""

import re
from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
import pytest
from chromium import OVERFLOW
from pages_support import first_page, noisy, words
from samples import fit

from foldwise.messages import CATALOGUE, catalogue_of
from foldwise.metrics.scores import wilson
from foldwise.notes import Note
from foldwise.report import report_html
from foldwise.report.drawing.lettering import shortened, text_width
from foldwise.report.sections.rounding import alike
from foldwise.report.summary.note_sentences import SENTENCES
from foldwise.workflow.findings import Verdict

JARGON = r"fold|devian|baseline|RMSE|AUC|R²|log |odds|quantile|loss|validat|interval|coefficient"
WORDS = ["great", "awful", "slow", "fast", "cheap", "fine", "table", "chair", "box", "lamp"]
KINDS = {
    "linear": {},
    "binary": {},
    "classes": {},
    "ordinal": {"task": "ordinal", "order": list("pqr")},
    "counts": {"task": "poisson", "exposure": "size"},
    "quantile": {"task": "quantile", "quantile": 0.9},
    "transformed": {"formula": "log(y) ~ x + kind"},
    "panel": {"formula": "y ~ x + kind | size"},
    "dated": {"time": "size"},
}


@cache
def fitted(kind):
    random, rows = np.random.default_rng(0), 150
    x, size = random.normal(size=rows), np.arange(rows) // 15 + 1
    label = random.choice(["low", "high"], rows)
    z = x + (label == "high") + random.normal(0, 0.4, rows)
    ranks = np.array(list("pqr"))[np.digitize(z, [0, 1])]
    y = {
        "binary": np.where(z > 0.5, "yes", "no"),
        "classes": ranks,
        "ordinal": ranks,
        "counts": random.poisson(size * np.exp(z)),
        "transformed": np.exp(z),
    }.get(kind, z)
    options = KINDS[kind] | ({} if "formula" in KINDS[kind] else {"features": ["x", "kind"]})
    return fit({"x": x, "kind": label, "size": size, "y": y}, alpha=0, folds=3, **options)


@pytest.mark.parametrize("kind", KINDS)
def test_it_gives_one_judgement_and_sized_effects_without_jargon(kind):
    said = first_page(report_html(fitted(kind)))
    assert len(re.findall(r"It predicts (far|clearly) better than a simple guess\.", said)) == 1
    assert len(re.findall("checked on", said)) == 1
    assert re.search(r"x As it goes from \S+ to \S+, the .*? (rises|falls) by \d", said)
    assert re.search(r"is [\d.]+( percentage points)? higher for '(high|low)' than for", said)
    assert ("what is usual for each 'size'" in said) == (kind == "panel")
    assert not re.search(JARGON, said, re.IGNORECASE)


def test_few_test_rows_are_pooled_with_the_folds_but_the_latest_rows_are_not():
    result = fitted("linear")
    miss = 0.8 * result.validation.scores["mae"].value + 0.2 * result.test.scores["mae"].value
    said = first_page(report_html(result))
    assert "checked on 150 rows" in said and f"Average miss {miss:.3g} " in said
    result = fitted("dated")
    said = first_page(report_html(result))
    assert "checked on the latest 30 rows" in said
    assert f"Average miss {result.test.scores['mae'].value:.3g} " in said


@pytest.mark.parametrize(
    ("change", "headline"),
    [
        ({"verdict": Verdict("unstable", "")}, "Do not rely on it yet"),
        ({"verdict": Verdict("unknown", "")}, "by how much is not certain"),
        ({"notes": (Note("leak", "", ("x",)),)}, "too good to be true"),
    ],
)
def test_good_figures_are_not_praised_against_a_doubt(change, headline):
    said = first_page(report_html(replace(fitted("linear"), **change)))
    assert headline in said and "better than" not in said


def test_a_smooth_series_is_no_leak_of_its_date():
    days = np.arange(200)
    table = {"day": np.datetime64("2020-01-01") + days, "y": days + np.sin(days)}
    assert "leak" not in [note.code for note in fit(table, alpha=0, time="day").notes]


def test_a_pair_is_sized_by_what_it_adds_to_the_two_columns():
    random = np.random.default_rng(0)
    a, b = random.choice([-1, 1], (2, 400))
    result = fit({"a": a, "b": b, "y": 5 * a * b + random.normal(size=400)}, formula="y ~ a * b")
    told = r"'[ab]' is (-?1) and '[ab]' is (-?1), the prediction is (\S+) (\w+) than the two"
    one, other, gap, way = re.search(told, first_page(report_html(result))).groups()
    assert float(gap) == pytest.approx(5, abs=0.8)
    assert way == ("higher" if one == other else "lower")


def test_a_text_is_told_by_its_strong_words_alone():
    random = np.random.default_rng(0)
    texts = [" ".join(random.choice(WORDS, 9)) for _ in range(400)]
    y = np.array([text.count("great") - text.count("awful") for text in texts])
    result = fit({"review": texts, "y": y + random.normal(0, 0.3, 400)}, folds=3)
    said = first_page(report_html(result))
    assert re.search("higher with 'great'. The prediction is lower with '[^']*awful", said)
    assert re.search(r"lowers most -1\.\d+ .* raises most 1\.\d+", said)


def test_a_column_that_matters_by_its_gaps_gets_no_slope():
    x, noise = np.random.default_rng(0).normal(size=(2, 200))
    is_empty = np.arange(200) % 4 == 0
    result = fit({"x": np.where(is_empty, np.nan, x), "y": 5 * is_empty + noise}, alpha=0)
    said = first_page(report_html(result))
    gap = re.search(r"is (\S+) higher for an empty cell than for a usual value", said)[1]
    assert float(gap) == pytest.approx(5, abs=0.4)


def test_a_turn_is_told_with_its_place():
    x = np.linspace(0, 10, 101)
    result = fit({"x": x, "y": (x - 4) ** 2 + np.sin(9 * x)}, formula="y ~ x + I(x**2)")
    said = first_page(report_html(result))
    assert re.search(r"falls and then rises, over a span of 30\.\d\. 0\.5 12\.\d 4 ", said)


@pytest.mark.parametrize(
    ("values", "shares", "shown"),
    [
        ([3896.2, 4621.4], False, ["3,900", "4,620", "720"]),
        ([1000.04, 1000.31], False, ["1,000.04", "1,000.31", "0.27"]),
        ([0.00004, 0.632], True, ["<1%", "63%", "63 percentage points"]),
        ([0.0272, 0.0419], True, ["2.7%", "4.2%", "1.5 percentage points"]),
        ([0.0, 0.0], False, ["0.00", "0.00", "0.00"]),
    ],
)
def test_a_gap_is_that_of_the_figures_as_they_are_shown(values, shares, shown):
    assert alike(values, shares=shares) == shown


def test_a_long_name_keeps_both_ends():
    short = shortened("처음" + "가" * 50 + "끝", 20)
    assert short.startswith("처음") and short.endswith("끝") and text_width(short) <= 20


def test_a_perfect_share_lies_in_its_interval():
    assert {wilson(1.0, trials, 2.0)[1] for trials in range(5, 100)} == {1.0}


@cache
def crowded():
    """Long names everywhere, four effects that overlap, several classes and every caution."""
    long = "고객이 지난 열두 달 동안 매장에서 쓴 금액에 대한 응답 {}".format
    table, random = noisy(300, 4), np.random.default_rng(0)
    z = table.drop("y").to_numpy() @ [1, 1, 1, 1] + random.normal(size=300)
    x = table.drop("y").to_numpy() + 3 * z[:, None] / 4 + random.normal(size=(300, 1))
    columns = {long(at): x[:, at] for at in range(3)}
    columns[long(3)] = [long(k) for k in np.digitize(z + random.normal(size=300), [-1, 1])]
    columns[long(4)] = [long(10 + k) for k in np.digitize(z, [-4, -2, -1, 0, 1.5])]
    result = fit(pl.DataFrame(columns), long(4), alpha=0.001, folds=3)
    notes = (Note(code, "", tuple(columns)[:4]) for code in SENTENCES)
    return replace(result, notes=tuple(notes))


def test_cautions_that_do_not_fit_are_counted_and_listed_later():
    page = report_html(crowded())
    count = int(re.search(r"(\d+) more cautions", first_page(page))[1])
    assert "can be read almost exactly" in first_page(page)
    later = page.split("More to be careful about")[1].split("</table>")[0]
    assert later.count("<tr>") == count > 10
    assert "Check them for mistakes" in words(later)


@pytest.mark.parametrize("language", ["en", "ko"])
def test_a_crowded_page_fits_a_phone_and_one_sheet(visit, browser, language):
    token = CATALOGUE.set(catalogue_of(language))
    try:
        page = visit(report_html(crowded()), width=320)
    finally:
        CATALOGUE.reset(token)
    assert page.locator("html").get_attribute("lang") == language
    assert page.evaluate(OVERFLOW) == 0
    lefts = page.locator(".lines span").evaluate_all("all => all.map(e => e.offsetLeft)")
    assert len(set(lefts)) == 1  # each name stands over its own bar
    if browser.browser_type.name == "chromium":  # only it can be told to lay out for paper
        page.evaluate("document.querySelectorAll('section, footer').forEach(e => e.remove())")
        page.evaluate("document.querySelector('main').append('the second sheet')")
        assert len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) == 2
