"""What a reader sees on a phone and on paper, as a browser lays it out."""

import re
from functools import cache

import numpy as np
import polars as pl
import pytest
from chromium import OVERFLOW
from pages_support import words

import foldwise
from foldwise.report import report_html
from foldwise.report.drawing.lettering import pieces, text_width

PHONE = 390
LONG = "days_since_the_customer_last_opened_the_account"
ANSWERS = ["매우불만족", "불만족", "그저그런편이다", "대체로만족한다"]

CUT_TABLES = """() => [...document.querySelectorAll('.scroll')]
    .filter(room => room.scrollWidth > room.clientWidth + 1).map(room => room.innerText)"""
# A word or a number that stands on two lines has two boxes.
BROKEN_WORDS = r"""() => {
    const broken = [], range = document.createRange();
    const texts = document.createTreeWalker(document.querySelector('main'), NodeFilter.SHOW_TEXT);
    for (let text; text = texts.nextNode();) {
        if (text.parentElement.closest('pre, .vast')) continue;
        for (const word of text.data.matchAll(/(--)?[\p{L}\d]+([.,]\d+)*/gu)) {
            range.setStart(text, word.index);
            range.setEnd(text, word.index + word[0].length);
            if ([...range.getClientRects()].filter(box => box.width).length > 1)
                broken.push(word[0]);
        }
    }
    return broken;
}"""


@cache
def report(kind):
    random, rows = np.random.default_rng(0), 240
    x, place = random.normal(size=rows), random.choice(["경기도성남시분당구", "서울 강남구"], rows)
    z = x + (place == "서울 강남구") + random.normal(size=rows)
    ranks = z.argsort().argsort()
    y = {
        "won": (1.5e10 + 2e9 * z).round(-6),
        "binary": (z > 0.5).astype(int),
        "four answers": np.array(ANSWERS)[ranks * 4 // rows],
        "nine classes": [f"a rather long class {rank * 9 // rows}" for rank in ranks],
    }[kind]
    table = pl.DataFrame({LONG: x, "주로이용하는지역": place, "y": y})
    return report_html(foldwise.fit(table, "y", alpha=[0.01, 0.1], shapes="none", repeats=1))


@pytest.mark.parametrize("kind", ["won", "binary", "four answers", "nine classes"])
def test_no_table_is_cut_and_no_word_is_broken_at_any_width(visit, kind):
    page = visit(report(kind))
    page.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")
    for width in (320, 360, PHONE, 520, 780, 1100):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate(CUT_TABLES) == [], width
        assert page.evaluate(BROKEN_WORDS) == [], width
        assert page.evaluate(OVERFLOW) == 0, width


def test_a_terms_name_and_its_odds_ratio_share_a_phones_screen(visit):
    row = visit(report("binary"), PHONE).locator("#coefficients tr", has_text=LONG).first
    name, ratio = row.locator("td").first, row.locator("[data-heading='Odds ratio']")
    assert float(ratio.inner_text()) > 2
    assert ratio.evaluate("cell => getComputedStyle(cell, '::before').content") != "none"
    for box in (name.bounding_box(), ratio.bounding_box()):
        assert 0 <= box["x"] < box["x"] + box["width"] <= PHONE
    assert row.bounding_box()["height"] < 200


@pytest.mark.parametrize("section", ["#effects", "#coefficients"])
def test_a_long_name_leaves_room_for_its_bar(visit, section):
    row = visit(report("binary"), PHONE).locator(f"{section} tr", has_text=LONG).first
    assert row.locator(".bar div").bounding_box()["width"] > 120


@pytest.mark.parametrize("kind", ["four answers", "nine classes"])
def test_a_confusion_matrix_fills_a_phone_with_each_count_under_its_heading(visit, kind):
    matrix = visit(report(kind), PHONE).locator(".matrix")
    middles = """cells => cells.slice(1).map(cell => cell.getBoundingClientRect())
        .map(box => box.x + box.width / 2)"""
    counts = matrix.locator("tbody tr:first-child td").evaluate_all(middles)
    assert matrix.locator("th").evaluate_all(middles) == pytest.approx(counts, abs=1)
    assert min(np.diff(counts)) > 25


def test_a_terms_bar_stands_beside_the_number_that_it_draws(visit):
    rows = visit(report("won")).locator("#coefficients tr:has(.bar)").all()
    figures = [float(row.locator(".bar + td").inner_text().replace(",", "")) for row in rows]
    lengths = [row.locator(".bar b").bounding_box()["width"] for row in rows]
    assert np.divide(lengths, max(lengths)) == pytest.approx(
        np.abs(figures) / np.abs(figures).max(), abs=0.005
    )


def test_a_levels_bar_stands_between_its_name_and_its_prediction(visit):
    row = visit(report("won")).locator("#effects tr", has_text="서울 강남구").first
    name, _, predicted, share = row.locator("td").all_inner_texts()
    assert row.locator("td:nth-child(2) b").count() == 1
    assert name == "서울 강남구" and share.endswith("%")
    assert float(predicted.replace(",", "")) == pytest.approx(1.7e10, rel=0.05)


def test_paper_shows_folded_tables_and_whole_charts(visit, browser):
    if browser.browser_type.name != "chromium":
        pytest.skip("Only Chromium can be told to lay a page out for paper.")
    page = visit(report("binary"), width=688)  # A4, less its margins
    folded = page.locator("details td").first
    assert not folded.evaluate("cell => cell.checkVisibility()")
    page.emulate_media(media="print")
    assert folded.evaluate("cell => cell.checkVisibility()")
    assert all(plot.bounding_box()["height"] > 150 for plot in page.locator(".plot").all())
    assert page.evaluate(CUT_TABLES) == []


def test_korean_is_measured_by_its_width():
    assert text_width("매우불만족") == 5 > 1.5 * text_width("abcde")


def test_a_long_name_breaks_only_at_its_joints():
    assert pieces("a_b or region_name[north_east]", 9) == [
        "a_b or region_",
        "name",
        "[north_",
        "east]",
    ]


TOUCHING_LABELS = """() => [...document.querySelectorAll('.plot')].flatMap(plot => {
    const shown = [...plot.querySelectorAll('.tick.x')].filter(tick => tick.offsetWidth);
    const boxes = shown.map(tick => tick.getBoundingClientRect());
    if (shown.length < 2) return ['too few'];
    return shown.filter((_, at) => at && boxes[at].left < boxes[at - 1].right + 3)
        .map(tick => tick.innerText);
})"""


def test_axis_labels_give_way_on_a_phone_and_are_all_there_on_a_desk(visit):
    x = np.linspace(0, 10_000, 200)
    table = {"price": x, "y": 1e5 + 37 * x + np.random.default_rng(0).normal(0, 1e4, 200)}
    page = visit(report_html(foldwise.fit(table, "y", alpha=0)))
    labels = page.locator(".tick.x")
    assert labels.evaluate_all("ticks => ticks.every(tick => tick.offsetWidth)")
    for width in (320, 360):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate(TOUCHING_LABELS) == []
    assert page.evaluate(OVERFLOW) == 0


def test_shaded_figures_are_readable_in_the_dark_and_paper_stays_light(visit, browser):
    if browser.browser_type.name != "chromium":
        pytest.skip("Only Chromium can be told which theme the reader prefers.")
    page = visit(report("four answers"))

    def colours(selector, part):
        written = page.locator(selector).evaluate_all(
            f"a => a.map(e => getComputedStyle(e).{part})"
        )
        for own in written:
            red, green, blue, alpha = [*map(float, re.findall(r"[\d.]+", own)), 1.0][:4]
            yield np.array([red, green, blue]) / (255 if own.startswith("rgb") else 1), alpha

    def contrasts():
        """The light of the figures over that of each cell."""
        [(ink, _)], [(card, _)] = colours(".matrix", "color"), colours(".matrix", "backgroundColor")
        shades = colours(".matrix .shaded", "backgroundColor")
        seen = np.array([ink, *(alpha * own + (1 - alpha) * card for own, alpha in shades)])
        light = ((seen + 0.055) / 1.055) ** 2.4 @ [0.2126, 0.7152, 0.0722] + 0.05
        return light[0] / light[1:]

    page.emulate_media(color_scheme="dark")
    assert contrasts().min() > 4.5
    page.emulate_media(media="print")
    assert contrasts().max() < 1 / 4.5


def test_several_classes_get_sticks_and_a_column_each():
    effects = report("four answers").split('id="effects"')[1].split("</section>")[0]
    assert 'class="area blue"' not in effects and 'class="sticks purple thin"' in effects
    row = re.search(r"서울 강남구 (.*?%) (.*?%) (.*?%) (.*?%) ", words(effects)).groups()
    assert sum(int(share.strip("<>%")) for share in row) == pytest.approx(100, abs=2)
