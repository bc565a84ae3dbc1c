"""The coefficient table as CSV, Markdown and LaTeX."""

import io
import re
import warnings
from collections.abc import Callable
from functools import partial
from typing import Literal

import polars as pl

from foldwise.errors import InputError
from foldwise.export.journal_text import journal_cells, journal_frame
from foldwise.formatting import printable
from foldwise.messages import joined, say, sentences, worded
from foldwise.model.coefficients import coefficient_table
from foldwise.model.phrases import shape_counts
from foldwise.model.schema import ModelData
from foldwise.notes import listed
from foldwise.system.safe_csv import write_csv
from foldwise.views.captions import describe_directions, describe_term_tests
from foldwise.views.coefficient_columns import AT_BOUND, exported_figures
from foldwise.views.journal_table import JournalTable
from foldwise.views.target_words import TargetWords

Style = Literal["full", "journal"]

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
        "χ": r"$\chi$",
        "²": r"\textsuperscript{2}",
        '"': r"\texttt{\char34}",
    }
)


class LeftOutWarning(UserWarning):
    """A table of coefficients is not the whole model, and its format has no room to say so."""


def to_csv(model: ModelData, style: Style = "full") -> str:
    """Every column with floats in full, or the journal's table. Safe to open in a spreadsheet."""
    out = io.BytesIO()
    is_journal = _is_journal(style)
    table = journal_frame(JournalTable(model)) if is_journal else _table(model.with_left_out())
    write_csv([table], out)
    if model.shapes:
        warnings.warn(_shapes_note(model), LeftOutWarning, stacklevel=2)
    return out.getvalue().decode()


def to_markdown(model: ModelData, style: Style = "full") -> str:
    """A pipe table, rounded for reading."""
    rows, is_text = _cells(
        model, style, _markdown_text, lambda figure: figure.translate(_ENTITIES), "&emsp;"
    )
    rows.insert(1, ["---" if text else "---:" for text in is_text])
    table = "".join(f"| {' | '.join(row)} |\n" for row in rows)
    return table + "".join(f"\n{note}\n" for note in _footnotes(model, style, _markdown_text))


def to_latex(model: ModelData, style: Style = "full") -> str:
    """A `tabular` that needs no package, rounded for reading."""
    rows, is_text = _cells(model, style, _latex_text, _latex_figure, r"\quad ")
    header, *body = [" & ".join(row) + r" \\" for row in rows]
    begin = rf"\begin{{tabular}}{{{''.join('l' if text else 'r' for text in is_text)}}}"
    lines = [begin, r"\hline", header, r"\hline", *body, r"\hline"]
    kind = r"p{0.8\linewidth}" if _is_journal(style) else "l"  # its notes are long, and must wrap
    for note in _footnotes(model, style, _latex_text):
        lines.append(rf"\multicolumn{{{len(is_text)}}}{{{kind}}}{{{note}}} \\")
    return "\n".join([*lines, r"\end{tabular}", ""])


def _is_journal(style: str) -> bool:
    if style not in ("full", "journal"):
        raise InputError.saying(
            "The style must be 'full' or 'journal'; got {style!r}.", style=style
        )
    return style == "journal"


def _table(model: ModelData) -> pl.DataFrame:
    """Where columns have a direction, `at_bound` marks each term that one holds at 0."""
    table = coefficient_table(model)
    if not model.increasing and not model.decreasing:
        return table
    return table.with_columns(at_bound=pl.Series([t.at_bound for t in model.terms] * model.margins))


def _footnotes(model: ModelData, style: Style, write_text: Callable[[str], str]) -> list[str]:
    """What a reader of the table alone would miss."""
    notes = [_shapes_note(model)] if model.shapes and not _is_journal(style) else []
    if model.absorbed and not _is_journal(style):  # the journal's title names them
        notes.append(
            say("The fixed effects of {absorbed} are not shown.", absorbed=listed(model.absorbed))
        )
    if model.family.has_log_link:
        ratio, column = TargetWords(model).ratio, model.target.column
        if model.exposure:
            notes.append(
                say(
                    "A {ratio} multiplies the mean of '{column}' per unit of '{exposure}'.",
                    ratio=ratio,
                    column=column,
                    exposure=model.exposure,
                )
            )
        else:
            notes.append(
                say("A {ratio} multiplies the mean of '{column}'.", ratio=ratio, column=column)
            )
    if offsets := TargetWords(model).offsets:
        notes.append(
            say("Added as an offset, with no coefficient: {offsets}.", offsets=listed(offsets))
        )
    notes.append(describe_directions(model))
    if _is_journal(style):
        tests = describe_term_tests(model) if model.inference.term_tests else ""
        tests = tests and sentences(say("The p beside a group's name is for all of it."), tests)
        notes = [
            joined([TargetWords(model).title, model.inference.explanation], ". "),
            tests,
            *notes,
        ]
    return [_one_line(note, write_text) for note in notes if note]


def _shapes_note(model: ModelData) -> str:
    return say(
        "The model also has {shapes}, which this table leaves out.", shapes=shape_counts(model)
    )


def _one_line(text: str, write_text: Callable[[str], str]) -> str:
    return write_text(printable(" ".join(worded(text).splitlines())))


def _cells(
    model: ModelData,
    style: Style,
    write_text: Callable[[str], str],
    write_figure: Callable[[str], str],
    indent: str,
) -> tuple[list[list[str]], list[bool]]:
    """The header and rows of the columns that hold anything, and which of them hold text."""

    text = partial(_one_line, write_text=write_text)
    if _is_journal(style):
        return journal_cells(JournalTable(model), text, write_figure, indent)

    def written(column: pl.Series) -> list[str]:
        if column.dtype == pl.String:
            return [text(value) for value in column]
        return [figure and write_figure(figure) for figure in exported_figures(column)]

    marks = pl.col(pl.Boolean).replace_strict(
        {True: worded(AT_BOUND), False: ""}, return_dtype=pl.String
    )
    columns = [column for column in _table(model).with_columns(marks) if column.count()]
    cells = [[text(column.name), *written(column)] for column in columns]
    return [list(row) for row in zip(*cells, strict=True)], [c.dtype == pl.String for c in columns]


def _markdown_text(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", text).translate(_ENTITIES)


def _latex_text(text: str) -> str:
    return re.sub("-(?=-)", "-{}", text.translate(_LATEX))


def _latex_figure(figure: str) -> str:
    powered = re.sub(r"e([-+]\d+)", lambda power: rf" \times 10^{{{int(power[1])}}}", figure)
    return f"${powered.replace(',', '{,}')}$"
