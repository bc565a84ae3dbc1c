"""The coefficient table keeps users' text as text."""

import csv
import io
import re
from functools import cache

import numpy as np
from export_support import fit, unpadded
from markdown_it import MarkdownIt

from foldwise.export import to_csv, to_latex, to_markdown

NAMES = ["=cmd()", "a|b *c* _d_ `e` \\", "<b>&amp;[x](http://y)", r"\input{z} 5% $#~^ --", "a_b"]


@cache
def model():
    rng = np.random.default_rng(0)
    columns = {name: rng.normal(size=50) * 1e8**i for i, name in enumerate(NAMES)}
    return fit({**columns, "y": rng.normal(size=50) + 25_000}, target="y", alpha=0)


def test_csv_holds_full_floats_and_no_formula():
    rows = list(csv.DictReader(io.StringIO(to_csv(model()))))
    assert list(rows[0]) == model().coefficient_table().columns
    assert [row["term"] for row in rows] == ["Intercept", "'=cmd()", *NAMES[1:]]
    assert [float(row["coefficient"]) for row in rows] == list(model().coefficients.values())


def test_markdown_renders_each_name_as_written():
    tokens = MarkdownIt().enable("table").parse(to_markdown(model()))
    cells = [token.children for token in tokens if token.type == "inline"]
    assert {part.type for cell in cells for part in cell} == {"text"}
    texts = ["".join(part.content for part in cell) for cell in cells]
    width = model().coefficient_table().width
    assert texts[::width] == ["term", "Intercept", *NAMES]
    assert texts[width + 1] == "25,000"


def test_latex_holds_no_command_from_the_data():
    latex = to_latex(model()).replace(r"\allowbreak{}", "")
    assert r"\textbackslash{}input\{z\} 5\% \$\#\textasciitilde{}\textasciicircum{} -{}-" in latex
    assert "$25{,}000$" in latex
    assert r"{\times}10^{-" in latex
    rows = [line for line in latex.splitlines() if line.endswith(r"\\")]
    assert sum(len(re.findall(r"(?<!\\)&", row)) for row in rows) == 8 * (len(NAMES) + 2)


def test_a_line_break_in_a_label_does_not_end_a_row():
    broken = fit({"g": ["a\nb", "c"] * 10, "y": np.arange(20.0)}, target="y")
    assert "\n| g\\[a b\\] | " in unpadded(to_markdown(broken))
    assert "\ng{[}a b{]} & " in to_latex(broken)


def test_several_classes_and_no_empty_column():
    table = {"x": np.arange(30.0), "y": ["a", "b", "c"] * 10}
    header, _, *rows = unpadded(to_markdown(fit(table, target="y", l1_ratio=1))).splitlines()
    assert header.startswith("| class | term | coefficient |")
    assert "p_value" not in header
    assert [row.split(" | ")[0] for row in rows] == ["| b", "| b", "| c", "| c"]
