"""The catalogues are whole, and under a pseudo-language no English is left on a screen or page."""

import json
import re
from gettext import GNUTranslations, NullTranslations

import catalogues
import numpy as np
import polars as pl
import pytest
from catalogues import forms
from pages_support import words

import foldwise
from foldwise.export import to_csv, to_markdown
from foldwise.lab import lab_html
from foldwise.messages import CATALOGUE
from foldwise.particles import with_particles
from foldwise.report import report_html
from foldwise.terminal.fit_screen import fit_screen
from foldwise.terminal.model_screen import model_screen
from foldwise.terminal.output import as_text

NAMES = {"foldwise", "table", "AIC", "AUC", "BIC", "exp", "log"}
_KEPT = re.compile(r"\{\w[^{}]*\}|\{\{|\}\}|%\(\w+\)\w|%%|</?\w+[^>]*>|(?<![\w-])--[a-z][a-z0-9-]*")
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
def template():
    return catalogues.extract()


@pytest.fixture(scope="module")
def extracted(template):
    return {text for entry in template for text in forms(entry.id)}


@pytest.fixture(scope="module", params=catalogues.FILES, ids=lambda path: path.parts[-3])
def translations(request):
    return request.param, {e.id: forms(e.string) for e in catalogues.read(request.param) if e.id}


@pytest.mark.xdist_group("translation")
def test_every_message_has_a_translation(template, translations):
    done = {english for english, texts in translations[1].items() if all(texts)}
    assert done == {entry.id for entry in template if entry.id}, "Run tests/catalogues.py."


@pytest.mark.xdist_group("translation")
def test_a_translation_keeps_the_placeholders_tags_and_options(translations):
    for english, texts in translations[1].items():
        for text in filter(None, texts):
            assert set(_KEPT.findall(text)) == set(_KEPT.findall(forms(english)[-1])), text
            values = dict.fromkeys(re.findall(r"[{(](\w+)", text), 1)
            assert not re.search(
                r"은\(는|이\(가|을\(를|과\(와|로\(로|라\(라|나\(나", with_particles(text, values)
            )


@pytest.mark.xdist_group("translation")
def test_the_compiled_catalogue_is_fresh(translations):
    path, written = translations
    with path.with_suffix(".mo").open("rb") as file:
        compiled = GNUTranslations(file)
    for english, texts in written.items():
        found = (
            compiled.gettext(english)
            if isinstance(english, str)
            else compiled.ngettext(*english, 1)
        )
        assert found == (texts[0] or forms(english)[0]), "Run tests/catalogues.py."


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
    page = re.sub(r"(?s)<pre>.*?</pre>", "", report_html(found))  # code has no language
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
