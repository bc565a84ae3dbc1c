"""Several models in one journal table, and LaTeX that fits the line."""

import csv
import io
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from export_support import unpadded

import foldwise
from foldwise.export import to_csv, to_latex, to_markdown

LONG = "household_disposable_income_per_equivalent_adult_" + "W" * 30
LABELS = ["50% & $5 #1 {a}~^\\", "[x]*<b>|`'\"--", "Überstundenvergütungsanspruchsberechtigte"]


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(200, 3)) * [1, 1, 1e7], columns=["a", "b", LONG])
    return frame.assign(
        y=2 * frame.a + rng.normal(size=200),
        ill=1 * (frame.a > rng.logistic(size=200)),
        g=rng.choice(LABELS, 200),
        firm=[f"f{i % 20}" for i in range(200)],
    )


def fit(data, formula, **options):
    return foldwise.fit(data, formula=formula, folds=0, test_size=0, **options).model


@pytest.fixture(scope="module")
def models(data):
    return [
        fit(data, "y ~ a * b"),
        fit(data[:150], "y ~ b * a + g | firm", cluster="firm"),
        fit(data, f"ill ~ a + g + {LONG}"),
    ]


def table(markdown):
    """Each row's cells by its name, followed by those of the line under it."""
    lines = [
        re.split(r" \| ", e[2:-2]) for e in unpadded(markdown).splitlines() if e.startswith("| ")
    ]
    pairs = zip(lines, [*lines[1:], []], strict=True)
    return {row[0]: row[1:] + below[1:] for row, below in pairs}


def test_each_model_has_its_own_estimates_and_errors(data, models):
    linear = smf.ols("y ~ a * b", data).fit()
    logit = smf.logit(f"ill ~ a + g + I({LONG} / 1e7)", data).fit(disp=0)
    first, _, third, error, _, third_error = table(to_markdown(models, std_errors=True))["a"]
    assert (first, error) == (rf"{linear.params.a:.3g}\*\*\*", f"({linear.bse.a:.3g})")
    assert (third, third_error) == (rf"{logit.params.a:.3g}\*\*\*", f"({logit.bse.a:.3g})")
    rows = table(to_markdown(models))
    assert rows["Shown"][:3] == ["Estimate", "Estimate", "Odds ratio"]
    assert rows["a"][5] == "({:.3g} to {:.3g})".format(*np.exp(logit.conf_int().loc["a"]))


def test_terms_are_matched_whatever_their_order(models):
    rows = table(to_markdown(models))
    assert "b:a" not in rows
    assert [bool(cell) for cell in rows["a:b"][:3]] == [True, True, False]


def test_the_foot_and_the_notes(models):
    text = to_markdown(models)
    rows = table(text)
    assert rows["&emsp;firm"][:3] == ["no", "yes", "no"]
    assert rows["Number of rows"][:3] == ["200", "150", "200"]
    assert rows["Clusters"][:3] == ["", "firm (20)", ""]
    assert "\nModel (2): Standard errors are clustered" in text
    assert "only models of the same target and rows" in text
    assert "Model (1): Whole terms" not in text  # it has no group


def test_csv_has_a_figure_in_each_cell(models):
    text = to_csv({"A": models[0], "=B": models[1]})
    row = next(row for row in csv.DictReader(io.StringIO(text)) if row["Term"] == "a")
    for name, model in zip(["A", "=B"], models, strict=False):
        assert float(row[f"Estimate, {name}"]) == pytest.approx(model.coefficients["a"], rel=5e-3)
        assert float(row[f"95% lower, {name}"]) < model.coefficients["a"]


def test_what_is_no_list_of_models_is_refused(models):
    for given in ([], {}, "model.json", [models[0], None]):
        with pytest.raises(foldwise.InputError, match="list of models"):
            to_markdown(given)
    with pytest.raises(foldwise.InputError, match="one model"):
        to_markdown(models, "full")


def test_the_command(models, run, tmp_path):
    paths = [str(tmp_path / name) for name in ("a.json", "b.json")]
    for model, path in zip(models, paths, strict=False):
        model.save(path)
    printed = run("export", *paths, "--format", "latex", "--std-errors", "--names", "A,B").stdout
    assert printed == to_latex({"A": models[0], "B": models[1]}, std_errors=True)
    assert "each model" in run("export", *paths, "--format", "csv", "--names", "A").stderr
    assert "one model" in run("export", *paths, "--format", "sql").stderr
    assert run("export", *paths, "--format", "csv", "--out", paths[1]).stderr
    assert foldwise.load(paths[1]).rows == 150


def latex_tables(models):
    side_by_side = [to_latex((models * 3)[:count]) for count in (2, 3, 8)]
    return [to_latex(models[2]), to_latex(models[2], "journal"), *side_by_side]


def test_the_columns_of_each_panel_add_up_to_the_line(models):
    for latex in latex_tables(models):
        gap = 2 * float(re.search(r"tabcolsep\}\{([\d.]+)", latex)[1])
        headers = [line for line in latex.splitlines() if line.startswith(r"\parbox[b]")]
        assert len(headers) == latex.count(r"\begin{tabular}") > 0
        for header in headers:
            shares = list(map(float, re.findall(r"([\d.]+)\\linewidth", header)))
            assert 0.95 < sum(shares) + gap * (len(shares) - 1) <= 1
    assert re.findall(r"strut \((\d)\)\\strut", latex) == list("12345678")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles_within_the_line(models, tmp_path):
    body = "".join(latex_tables(models))
    source = rf"\documentclass[12pt]{{article}}\begin{{document}}{body}\end{{document}}"
    (tmp_path / "t.tex").write_text(source, encoding="utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "t.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, check=True)
    assert rb"Overfull \hbox" not in done.stdout
