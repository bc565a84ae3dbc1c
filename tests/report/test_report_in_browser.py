import polars as pl
import pytest
from chromium import OVERFLOW
from pages_support import MARKUP, noisy
from samples import PENGUINS

import foldwise
from foldwise.report import report_html

SHARED = ["Loss against the penalty", "Would more rows help", "The coefficient path"]
OF_CLASSES = ["(ROC)", "Precision against recall", "(calibration)", *SHARED]
OF_NUMBERS = ["Predicted against actual", "Residuals", "(Q-Q plot)", *SHARED]


@pytest.mark.parametrize(
    ("target", "titles"),
    [("body_mass_g", OF_NUMBERS), ("sex", OF_CLASSES), ("species", OF_CLASSES)],
)
def test_report_draws_its_plots_and_fits_a_phone(visit, target, titles):
    page = visit(report_html(foldwise.fit(PENGUINS, target)), width=360)
    for title in titles:
        chart = page.locator("figure", has=page.locator("h3", has_text=title))
        assert chart.locator("path.blue").first.bounding_box()["width"] > 50
        assert chart.locator(".tick.x").count() >= 2
    assert page.evaluate(OVERFLOW) == 0


def test_markup_and_korean_stay_text_in_the_report(visit):
    table = noisy(200, classes=2).with_columns(
        pl.col("y").replace({"class 1": MARKUP}),
        지역=pl.when(pl.col("x2") > 0).then(pl.lit("강남구")).otherwise(pl.lit(MARKUP)),
    )
    result = foldwise.fit(table.rename({"x0": MARKUP, "y": f"y{MARKUP}"}), f"y{MARKUP}")
    page = visit(report_html(result), width=360)
    assert page.locator("img, script").count() == 0
    assert page.locator("h1").inner_text().startswith(f"Predicting y{MARKUP[:20]}")
    assert page.title().startswith(f"Predicting y{MARKUP}")
    assert MARKUP in page.locator(".axis-title.x").all_inner_texts()
    assert "지역[강남구]" in page.locator("#coefficients").inner_text()
    assert page.evaluate(OVERFLOW) == 0


def test_a_notebook_and_the_report_keep_their_own_styles(visit):
    shown = foldwise.fit(noisy(100).rename({"x0": MARKUP}), "y")._repr_html_()
    page = visit(f"<meta charset=utf-8><style>h1 {{ display: none }}</style>{shown}")
    assert page.frame_locator("iframe").locator("h1").is_visible()
    assert page.evaluate("getComputedStyle(document.body).maxWidth") == "none"
    assert page.locator("img").count() == 0
