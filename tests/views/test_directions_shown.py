"""A term that its column's direction holds at 0 is shown as such, wherever terms are listed."""

import io

import polars as pl
import pytest
from pages_support import noisy, words
from samples import fit_once

from foldwise import export
from foldwise.report import report_html
from foldwise.terminal.model_screen import model_screen
from foldwise.terminal.output import as_text

DIRECTIONS = "The prediction may only rise with 'x1', and only fall with 'x0'."


def held_at_bound(classes):
    """y falls with x1, which may only raise it."""
    table = noisy(100, columns=2, classes=classes)
    table = table.with_columns(x0=-pl.col("x0"))
    return fit_once(table, increasing=["x1"], decreasing=["x0"])


@pytest.mark.parametrize("classes", [0, 2])
def test_the_screen_and_the_report(classes):
    result = held_at_bound(classes)
    screen, page = as_text(model_screen(result.model)), words(report_html(result))
    rows = [line for line in screen.splitlines() if line.startswith("  x")]
    assert ["at its bound" in row for row in rows] == [False, True]
    assert " to " not in rows[1]
    assert "x1 0 0 at its bound" in page
    for shown in (" ".join(screen.split()), page):
        assert DIRECTIONS in shown
        assert "'x1' is held at 0 by --increasing" in shown
        assert "cannot pin down" not in shown


def test_the_exported_tables():
    model = held_at_bound(0).model
    table = pl.read_csv(io.StringIO(export.to_csv(model)))
    assert table["at_bound"].to_list() == [False, False, True]
    assert table.select("std_error", "lower", "upper", "p_value").row(2) == (None,) * 4
    for text in (export.to_markdown(model), export.to_latex(model)):
        [marked] = [line for line in text.splitlines() if "at its bound" in line]
        assert marked.lstrip("| ").startswith("x1")
    assert DIRECTIONS in export.to_markdown(model)
    assert "at_bound" not in export.to_csv(fit_once(noisy(100)).model)
