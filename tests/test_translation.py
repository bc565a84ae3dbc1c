"""Under a pseudo-language, any English that is left on a screen or a page escaped translation."""

import json
import re
import subprocess
import sys
from gettext import NullTranslations
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from babel.messages.pofile import read_po
from pages_support import words

import foldwise
from foldwise.export import to_csv, to_markdown
from foldwise.lab import lab_html
from foldwise.messages import CATALOGUE
from foldwise.report import report_html
from foldwise.terminal.fit_screen import fit_screen
from foldwise.terminal.model_screen import model_screen
from foldwise.terminal.output import as_text

ROOT = Path(__file__).parents[1]
NAMES = {"foldwise", "table", "Intercept", "AIC", "AUC", "BIC", "exp", "log"}
_CODE_OR_LETTER = re.compile(r"\{[^}]*\}|%\(\w+\)s|<[^>]*>|([A-Za-z])")


class Pseudo(NullTranslations):
    """Writes each Latin letter of a template as a Cyrillic one."""

    def __init__(self):
        super().__init__()
        self.asked = set()

    def gettext(self, message):
        self.asked.add(message)
        return _CODE_OR_LETTER.sub(lambda match: "ж" if match[1] else match[0], message)

    def ngettext(self, one, many, count):
        return self.gettext(one if count == 1 else many)


@pytest.fixture
def pseudo():
    token = CATALOGUE.set(catalogue := Pseudo())
    yield catalogue
    CATALOGUE.reset(token)


@pytest.fixture(scope="module")
def extracted(tmp_path_factory):
    template = tmp_path_factory.mktemp("babel") / "foldwise.pot"
    command = ["babel.messages.frontend", "-q", "extract", "-F", "pyproject.toml", "-o", template]
    subprocess.run([sys.executable, "-m", *command, "src"], cwd=ROOT, check=True)
    with template.open("rb") as file:
        entries = list(read_po(file))
    return {text for e in entries for text in (e.id if e.pluralizable else [e.id])}


def check(shown, pseudo, extracted, *untranslated):
    allowed = NAMES.union(*(re.findall("[A-Za-z]+", text) for text in untranslated))
    english = set(re.findall("[A-Za-z]{3,}", shown)) - allowed
    assert not english, " ".join(sorted(english))
    assert pseudo.asked <= extracted


def fitted(task):
    random = np.random.default_rng(0)
    x, g = random.normal(size=300), random.choice(["a", "b", "c"], 300)
    y = {
        "linear": x + random.normal(size=300),
        "logistic": np.where(x + random.normal(size=300) > 0, "p", "q"),
        "poisson": random.poisson(np.exp(x)),
    }
    table = pl.DataFrame({"x": x, "g": g, "y": y[task]})
    return foldwise.fit(table, target="y", task=task, shapes="none")


@pytest.mark.xdist_group("translation")
@pytest.mark.parametrize("task", ["linear", "logistic", "poisson"])
def test_a_fit_is_told_in_the_readers_language(task, pseudo, extracted):
    found = fitted(task)
    model = found.model
    # Effects are not yet told in messages, and code is the same in every language.
    page = re.sub(
        r'(?s)<section id="effects">.*?</section>|<pre>.*?</pre>|<div class="card half answers">'
        r"(.*?)</p>.*?</div>",
        r"\1",
        report_html(found),
    )
    screens = as_text(fit_screen(found)), as_text(model_screen(model))
    tables = to_markdown(model, "journal").replace("&emsp;", ""), to_csv(model, "journal")
    codes = [task, "shapes none", found.data.fingerprint, *(note.code for note in found.notes)]
    check(" ".join([words(page), *screens, *tables]), pseudo, extracted, *codes)


@pytest.mark.xdist_group("translation")
def test_the_lab_is_in_the_readers_language(pseudo, extracted):
    check(words(lab_html()), pseudo, extracted)


@pytest.mark.xdist_group("translation")
def test_a_saved_model_is_told_in_the_readers_language(pseudo, extracted, tmp_path):
    x, noise = np.random.default_rng(0).normal(size=(2, 40))
    model = foldwise.fit({"x": x, "z": 2 * x, "y": x + noise}, formula="y ~ x + z").model
    model.save(tmp_path / "model.json")
    loaded = foldwise.load(tmp_path / "model.json")
    assert loaded.cautions
    shown = as_text(model_screen(loaded))
    assert shown == as_text(model_screen(model))
    check(shown, pseudo, extracted, *(caution.code for caution in loaded.cautions))


@pytest.mark.parametrize(
    ("template", "count", "expected"),
    [("{count} rows", 3, "3 Zeilen"), ("{count} rows", "a", "?"), ("{count.real}", 3, "?")],
)
def test_only_a_catalogues_template_is_filled_in(template, count, expected, tmp_path):
    class German(NullTranslations):
        def gettext(self, message):
            return {"{count} rows": "{count:d} Zeilen"}.get(message, message)

    file = tmp_path / "model.json"
    fitted("linear").model.save(file)
    saved = json.loads(file.read_text("utf-8"))
    saved["inference"]["explanation"] = "?"
    saved["wordings"] = [{"text": "?", "templates": [template], "values": {"count": count}}]
    file.write_text(json.dumps(saved), "utf-8")
    assert foldwise.load(file).inference.explanation.translated(German()) == expected
