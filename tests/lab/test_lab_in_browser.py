import re

import polars as pl
import pytest
from chromium import OVERFLOW
from pages_support import MARKUP, noisy

from foldwise.lab import lab_html

SHOWN_MARKS = """form => [...form.querySelectorAll('.plot path:not(.grid)')]
    .filter(path => path.getClientRects().length).map(path => path.getAttribute('d'))"""


@pytest.fixture(scope="module")
def lab():
    return lab_html()


def test_every_slider_changes_its_plot(visit, lab):
    page = visit(lab, width=360)
    assert page.locator("section").count() == 7
    forms = page.locator("form").all()
    assert len(forms) >= 7
    for form in forms:
        seen = []
        for position in ("0", "4"):
            form.locator("[type=range]").fill(position)
            seen.append(form.evaluate(SHOWN_MARKS))
            assert form.locator("output span:visible").count() == 1
        assert seen[0] and seen[0] != seen[1]
    assert page.evaluate(OVERFLOW) == 0


def test_the_lab_shows_the_costs_of_the_three_points(visit, lab):
    part = visit(lab).locator("#part-1")
    shown = {}
    for position in ("5", "15", "25"):
        part.locator("[type=range]").fill(position)
        shown[part.locator("output").inner_text()] = part.locator("b:visible").all_inner_texts()[1]
    assert shown == {"0": "4.67", "1": "0", "2": "4.67"}


def test_the_rates_do_what_their_names_say(visit, lab):
    part = visit(lab).locator("#part-2")

    def cost_at(step):
        part.locator("[type=range]").fill(str(step))
        return float(part.locator(".readout:visible b").last.inner_text().replace(",", ""))

    start, ends = cost_at(0), {}
    for name in ("crawling", "steady", "overshooting", "diverging"):
        part.locator("label", has_text=name).click()
        ends[name] = cost_at(40)
    assert ends["steady"] < ends["overshooting"] < ends["crawling"] < start < ends["diverging"]


@pytest.fixture(scope="module")
def in_won():
    table = (
        noisy(40, columns=4)
        .select(pl.all() * 3e8 + 1.5e9)
        .with_columns(x1=pl.int_range(1985, 2025))
    )
    return lab_html(table, "y", ["x0", "x1", "x2", "x3"])


def test_prices_in_won_have_no_exponent_and_years_no_comma(visit, in_won):
    page = visit(in_won)
    assert not re.search(r"\de[-+−]\d", page.locator("main").text_content())
    assert "1985" in page.locator(".matrices:visible span").all_inner_texts()


@pytest.mark.parametrize("name", ["lab", "in_won"])
def test_every_matrix_and_table_is_whole_on_a_phone(visit, request, name):
    page = visit(request.getfixturevalue(name), width=390)
    boxes = [figure.bounding_box() for figure in page.locator(".matrices:visible figure").all()]
    assert len(boxes) == 5
    assert all(0 <= box["x"] <= 390 - box["width"] for box in boxes)
    hidden = "all => Math.max(...all.map(one => one.scrollWidth - one.clientWidth))"
    assert page.locator(".matrices > div, #part-3 .scroll").evaluate_all(hidden) <= 1


def test_the_diagram_marks_the_stage(visit, lab):
    form = visit(lab).locator("#part-5 form").last
    lit = "all => all.flatMap((one, i) => getComputedStyle(one).opacity == 1 ? [i] : [])"
    for stage, step in enumerate([0, 0, 0, 0, 0, 1, 2, 3]):
        form.locator("[type=range]").fill(str(stage))
        assert form.locator(".strip:visible").evaluate_all(lit) == [stage]
        assert form.locator(".steps h3:visible").evaluate_all(lit) == [step]


def test_nothing_covers_the_row_that_is_followed(visit, lab):
    part = visit(lab).locator("#part-7")
    part.locator("label", has_text="climbs").click()
    part.locator("[type=range]").fill("12")
    assert "loss has climbed" in part.locator(".remark:visible").inner_text()
    ring = part.locator("path.ring.on").get_attribute("d")
    assert part.locator("form").evaluate(SHOWN_MARKS)[-3:] == [ring] * 3


def test_play_moves_the_slider(visit, lab):
    page = visit(lab)
    page.clock.install(time=0)  # on a busy machine, a real clock lets a step pass unseen
    page.clock.pause_at(3600)
    part = page.locator("#part-3")
    part.get_by_role("button", name="Play").click()
    assert part.locator("output").inner_text() == "0"
    page.clock.run_for(1000)
    assert int(part.locator("output").inner_text()) > 0
    part.get_by_role("button", name="Pause").click()
    assert part.get_by_role("button").inner_text() == "Play"


@pytest.mark.parametrize("classes", [0, 2])
def test_markup_stays_text_in_the_lab(visit, classes):
    table = noisy(40, classes=classes).rename({"x0": MARKUP, "y": "결과"})
    page = visit(lab_html(table, "결과", [MARKUP, "x1"]), width=360)
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 1)
    assert MARKUP in page.locator(".axis-title.x").all_text_contents()
    assert page.evaluate(OVERFLOW) == 0


def test_the_neuron_and_the_controls_follow_the_dark_theme(visit, lab, browser):
    if browser.browser_type.name != "chromium":
        pytest.skip("Only Chromium emulates a colour scheme.")
    page = visit(lab)
    page.emulate_media(color_scheme="dark")

    def lightness(selector, name):
        colour = page.locator(selector).first.evaluate(f"one => getComputedStyle(one).{name}")
        return sum(map(float, re.findall(r"[\d.]+", colour)[:3])) / 765

    assert lightness(".neuron text", "fill") - lightness(".neuron circle", "fill") > 0.5
    assert lightness(".formula", "color") - lightness(".formula", "backgroundColor") > 0.5
    assert lightness("button", "backgroundColor") - lightness("button", "color") > 0.5
