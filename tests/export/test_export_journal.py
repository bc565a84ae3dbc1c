"""The table that journals print."""

import csv
import io

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from export_support import unpadded
from scipy import stats

import foldwise
from foldwise.export import to_csv, to_latex, to_markdown


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    x, g = rng.normal(size=300), rng.choice(["=a", "b|c", "d_&"], 300)
    ill = 1 * (x > rng.logistic(size=300))
    return pd.DataFrame({"x": x, "g": g, "ill": ill, "kind": rng.choice(list("klm"), 300)})


def fit(data, formula, alpha=0, **options):
    return foldwise.fit(data, formula=formula, alpha=alpha, folds=0, test_size=0, **options).model


def test_ratios_references_and_the_whole_column(data):
    full, less = (smf.logit(f, data).fit(disp=0) for f in ["ill ~ x + g", "ill ~ x"])
    ratio, (lower, upper) = np.exp(full.params["x"]), np.exp(full.conf_int().loc["x"])
    lines = unpadded(to_markdown(fit(data, "ill ~ x + g"), "journal")).splitlines()
    assert lines[0] == "| Term | Odds ratio (95% interval) | p |"
    assert lines[2:5] == [
        f"| x | {ratio:.3g} ({lower:.3g} to {upper:.3g}) | &lt;0.001 |",
        f"| g |  | {stats.chi2.sf(2 * (full.llf - less.llf), 2):.2g} |",
        "| &emsp;=a | reference |  |",
    ]
    assert lines[5].startswith("| &emsp;b\\|c | ")
    assert lines[7] == "| Number of rows | 300 |  |"


def test_latex_and_csv_keep_text_as_text(data):
    model = fit(data, "x ~ g")
    assert "\n\\quad d\\_\\& & $" in to_latex(model, "journal")
    rows = list(csv.DictReader(io.StringIO(to_csv(model, "journal"))))
    assert [row["Level"] for row in rows[:6]] == ["", "", "'=a", "b|c", "d_&", ""]
    assert float(rows[3]["Estimate"]) == pytest.approx(model.coefficients["g[b|c]"], rel=5e-3)


def test_several_classes_under_ridge_have_no_p(data):
    lines = unpadded(to_markdown(fit(data, "kind ~ g", alpha=0.1), "journal")).splitlines()
    assert lines[0].split(" | ")[1:] == [
        "Odds ratio, l against k (95% interval)",
        "Odds ratio, m against k (95% interval) |",
    ]
    assert lines[3] == "| &emsp;=a | reference | reference |"


def test_the_style_is_for_tables_only(data, run):
    model = fit(data, "ill ~ x", out="m")
    printed = run("export", "m", "--format", "latex", "--style", "journal").stdout
    assert printed == to_latex(model, "journal")
    assert "--style" in run("export", "m", "--format", "sql", "--style", "journal").stderr
    with pytest.raises(foldwise.InputError, match="journal"):
        to_csv(model, "apa")
