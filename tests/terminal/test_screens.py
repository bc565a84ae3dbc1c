from pages_support import noisy
from samples import fit_once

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
