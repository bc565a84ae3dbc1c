"""The coefficient table as CSV, Markdown and LaTeX."""

import io
import re
from collections import Counter
from collections.abc import Callable

import polars as pl

from foldwise.formatting import printable
from foldwise.model.coefficients import coefficient_table
from foldwise.model.schema import ModelData
from foldwise.notes import counted
from foldwise.system.safe_csv import write_csv
from foldwise.views.coefficient_columns import exported_figures

# An underscore inside a word means nothing in Markdown, and a colon only before //.
_MARKDOWN = re.compile(r"[\\`*\[\]|~^$@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
_LATEX = str.maketrans(
    {char: f"\\{char}" for char in "&%$#_{}"}
    # After a row's \\, a bracket or a star would be read as its argument.
    | {char: f"{{{char}}}" for char in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        "'": r"\textquotesingle{}",
        '"': r"\texttt{\char34}",
    }
)


def to_csv(model: ModelData) -> str:
    """Every column, with floats in full. Safe to open in a spreadsheet."""
    out = io.BytesIO()
    write_csv([coefficient_table(model)], out)
    return out.getvalue().decode()


def to_markdown(model: ModelData) -> str:
    """A pipe table, rounded for reading."""
    rows, is_text = _cells(model, _markdown_text, lambda figure: figure.translate(_ENTITIES))
    rows.insert(1, ["---" if text else "---:" for text in is_text])
    table = "".join(f"| {' | '.join(row)} |\n" for row in rows)
    return f"{table}\n{_left_out(model)}\n" if model.shapes else table


def to_latex(model: ModelData) -> str:
    """A `tabular` that needs no package, rounded for reading."""
    rows, is_text = _cells(model, _latex_text, _latex_figure)
    header, *body = [" & ".join(row) + r" \\" for row in rows]
    begin = rf"\begin{{tabular}}{{{''.join('l' if text else 'r' for text in is_text)}}}"
    lines = [begin, r"\hline", header, r"\hline", *body, r"\hline"]
    if model.shapes:
        lines.append(rf"\multicolumn{{{len(is_text)}}}{{l}}{{{_left_out(model)}}} \\")
    return "\n".join([*lines, r"\end{tabular}", ""])


def _left_out(model: ModelData) -> str:
    sizes = Counter("curve" if len(shape.axes) == 1 else "pair" for shape in model.shapes)
    shapes = " and ".join(counted(count, kind) for kind, count in sorted(sizes.items()))
    return f"The model also has {shapes}, which this table leaves out."


def _cells(
    model: ModelData, write_text: Callable[[str], str], write_figure: Callable[[str], str]
) -> tuple[list[list[str]], list[bool]]:
    """The header and rows of the columns that hold anything, and which of them hold text."""

    def text(value: str) -> str:
        return write_text(printable(" ".join(value.splitlines())))

    def written(column: pl.Series) -> list[str]:
        if column.dtype == pl.String:
            return [text(value) for value in column]
        return [figure and write_figure(figure) for figure in exported_figures(column)]

    columns = [column for column in coefficient_table(model) if column.count()]
    cells = [[text(column.name), *written(column)] for column in columns]
    return [list(row) for row in zip(*cells, strict=True)], [c.dtype == pl.String for c in columns]


def _markdown_text(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", text).translate(_ENTITIES)


def _latex_text(text: str) -> str:
    return re.sub("-(?=-)", "-{}", text.translate(_LATEX))


def _latex_figure(figure: str) -> str:
    powered = re.sub(r"e([-+]\d+)", lambda power: rf" \times 10^{{{int(power[1])}}}", figure)
    return f"${powered.replace(',', '{,}')}$"
