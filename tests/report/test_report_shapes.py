"""What the screen and the report say of models that the search has bent."""

import re
from functools import cache

import numpy as np
import polars as pl
import pytest
from chromium import OVERFLOW
from pages_support import MARKUP, noisy, words

import foldwise
from foldwise.export import to_markdown
from foldwise.report import report_html
from foldwise.report.sections.averages import Averages
from foldwise.report.sections.pairs import pair_elements
from foldwise.terminal.model_screen import model_screen
from foldwise.terminal.output import as_text


def table(task="linear", rows=1500):
    rng = np.random.default_rng(0)
    age, u, v = rng.uniform(10, 70, rows), rng.uniform(-1, 1, rows), rng.uniform(-1, 1, rows)
    kind = rng.choice([MARKUP, "강남구"], rows)
    y = 4 * u * v + 2 * u * np.where(kind == MARKUP, 1, -1) - np.abs(age - 40) / 4
    y += rng.normal(0, 0.5, rows)
    if task != "linear":
        cuts = np.quantile(y, [0.5] if task == "binary" else [0.3, 0.7])
        y = np.array(list("pqr"))[np.searchsorted(cuts, y)]
    return pl.DataFrame({"age": age, "u": u, "v": v, "kind": kind, "y": y})


@cache
def bent(task="linear"):
    result = foldwise.fit(table(task), "y", folds=3)
    assert result.model.learned_penalties
    return result


def test_the_screen_gives_both_scores_and_a_line_for_each_effect():
    result = bent()
    screen, scores = " ".join(repr(result).split()), result.shapes
    assert f"{scores.straight_loss**0.5:.4g} straight, {scores.loss**0.5:.4g} with shapes" in screen
    for said in (screen, " ".join(as_text(model_screen(result.model)).split())):
        size, peak = re.search(r"form age ± (\S+) has a peak near (\S+)", said).groups()
        assert float(size) == pytest.approx(30 / 4 / 12**0.5, rel=0.05)
        assert float(peak) == pytest.approx(40, abs=3)
        assert "a higher u adds more where v is high" in said
        assert "--shapes none" in said
        assert not re.search("alpha|no penalty|Coefficients", said)


def test_a_straight_model_keeps_its_table():
    screen = " ".join(repr(foldwise.fit(noisy(400), "y", shapes="none", no_report=True)).split())
    assert "Coefficients of the saved model" in screen
    assert "Effects in" not in screen


def test_a_search_that_only_drops_a_column_claims_no_shapes():
    result = foldwise.fit(noisy(400), "y", no_report=True)
    screen = " ".join(repr(result).split())
    assert "No curve or pair was worth keeping." in screen
    assert float(re.search(r"x0 ± \S+ straight, (\S+) per", screen)[1]) == pytest.approx(
        2, abs=0.15
    )
    assert "curve" not in to_markdown(result.model, style="journal")


def test_the_journal_table_tests_a_stated_curve_and_pair():
    model = foldwise.fit(table(rows=400), formula="y ~ s(age) + s(u, v)", folds=3).model
    written = " ".join(to_markdown(model, style="journal").split())
    assert re.search(r"age \| curve, [\d.]+ df \| &lt;0.001", written)
    assert re.search(r"u:v \| pair, [\d.]+ df \| &lt;0.001", written)


def test_a_stated_curve_has_its_form_and_its_table():
    screen = " ".join(repr(foldwise.fit(table(), formula="y ~ s(age) + u", folds=3)).split())
    assert "has a peak near" in screen
    assert "The slope of 'age' is only the straight part" in screen
    assert "with shapes" not in screen


def test_the_report_does_not_pass_the_straight_model_off_as_the_saved_one():
    text = words(report_html(bent()))
    assert "The effect of 'age': has a peak near" in text
    assert "Would more rows help the straight model?" in text
    assert "only the straight part" in text
    assert not re.search(r"With (alpha|no penalty)|\(chosen\)|goes with a", text)


def test_the_pictures_follow_the_truth():
    average, x = Averages(bent()), np.array([20.0, 30, 50, 60])
    curve, (lower, upper) = average.predictions({0: x})["y"], average.bands(0, x)["y"]
    assert curve == pytest.approx([-5, -2.5, -2.5, -5], abs=0.3)
    assert ((upper - lower > 0.05) & (upper - lower < 0.8)).all()
    [heat] = (
        item for item in pair_elements(average) if "v (down) × u" in getattr(item, "title", "")
    )
    corners = [float(heat.rows[row][column].text) for row in (0, -1) for column in (1, -1)]
    assert corners == pytest.approx(4 * 0.8 * 0.875 * np.array([1, -1, -1, 1]), abs=0.4)


@pytest.mark.parametrize("task", ["linear", "binary", "multinomial"])
def test_curves_and_pairs_are_drawn_as_text_and_fit_a_phone(visit, task):
    html = report_html(bent(task))
    assert not re.search(r"\b(nan|inf|None)\b", html)
    page = visit(html, width=390)
    curve = page.locator("#effects figure").first
    assert curve.locator("h3").inner_text() == "age"
    interval = "sticks.blue" if task == "multinomial" else "area.blue"
    for marks in ("line.blue", interval, "area.grey"):
        assert curve.locator(f"path.{marks}").bounding_box()["width"] > 180
    assert page.locator("#effects .legend", has_text=MARKUP).count() == 1
    assert page.locator(".heat .scroll").first.evaluate("e => e.scrollWidth <= e.clientWidth")
    assert page.locator("img, script").count() == 0
    assert page.evaluate(OVERFLOW) == 0


def test_a_long_tail_gets_a_logarithmic_axis():
    rng = np.random.default_rng(0)
    x = rng.lognormal(3, 2, 600)
    data = {"x": x, "y": np.log(x) + rng.normal(0, 0.2, 600)}
    ruler = Averages(foldwise.fit(data, formula="y ~ s(x)", folds=3, no_report=True)).ruler(0)
    places = {label: place for place, label in ruler.axis().ticks}
    assert places["1000"] - places["100"] == pytest.approx(places["100"] - places["10"], rel=0.01)
    across, heights = ruler.histogram()
    assert places["10"] < np.average(across, weights=heights) < places["100"]
