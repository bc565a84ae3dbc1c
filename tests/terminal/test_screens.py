import polars as pl
from pages_support import noisy
from samples import fit, fit_once

import foldwise
from foldwise.terminal.model_screen import model_screen
from foldwise.terminal.output import as_text


def terms_on(screen):
    firsts = (line.split()[0] for line in screen.splitlines() if line.strip())
    return [word for word in firsts if word.startswith("x") and word[1:].rstrip(",").isdigit()]


def test_fit_shows_the_terms_that_matter_most_and_show_lists_them_all():
    result = fit_once(noisy(200, columns=40))
    assert terms_on(repr(result))[:2] == ["x0", "x1"]
    assert len(terms_on(repr(result))) == 17
    assert "These are the 18 that matter most of 41" in repr(result)
    assert terms_on(as_text(model_screen(result.model))) == [f"x{i}" for i in range(40)]


def test_a_name_stays_text():
    model = fit_once(noisy(50).rename({"x0": "[red]{0}\x1b[2J"})).model
    assert r"[red]{0}\x1b[2J" in as_text(model_screen(model))


def test_a_baseline_level_is_not_counted_as_a_term_at_zero():
    table = noisy(200, columns=40).with_columns(kind=pl.Series(["a", "b"] * 100))
    screen = " ".join(repr(fit_once(table, alpha=0.1)).split())
    assert "that matter most of 43; `foldwise show`" in screen


def test_columns_that_are_left_out_are_listed_last():
    lines = repr(fit_once(noisy(50, columns=3), drop="x0")).splitlines()
    assert [line.split()[0] for line in lines[2:5]] == ["target", "number", "left"]


def test_show_gives_the_straight_and_the_shaped_score(tmp_path):
    result = fit(noisy(200).with_columns(y=pl.col("y") + 3 * pl.col("x0") ** 2), out=tmp_path)
    straight, shaped = (
        result.shapes.straight_loss**0.5,
        result.validation.scores["loss"].value ** 0.5,
    )
    screen = " ".join(as_text(model_screen(foldwise.load(tmp_path))).split())
    assert f"RMSE: {straight:.4g} straight, {shaped:.4g} with shapes. Shapes score better" in screen
