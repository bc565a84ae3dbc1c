"""The coefficient table, of one model or several, as CSV, Markdown and LaTeX."""

import re
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Literal

import polars as pl
from rich.cells import cell_len

from foldwise.errors import InputError
from foldwise.export import latex
from foldwise.export.journal_text import Cells, Notation, journal_cells, journal_frame
from foldwise.formatting import printable
from foldwise.keywords import for_python
from foldwise.messages import say, worded
from foldwise.model.coefficients import coefficient_table
from foldwise.model.phrases import shape_counts
from foldwise.model.schema import ModelData
from foldwise.notes import listed
from foldwise.system.safe_csv import csv_bytes
from foldwise.views.coefficient_columns import AT_BOUND, exported_figures
from foldwise.views.journal_facts import reading_notes
from foldwise.views.journal_table import JournalTable
from foldwise.views.table_words import column_title, term_name

Style = Literal["full", "journal"] | None  # by default, full wherever it can be
Models = ModelData | Iterable[ModelData] | Mapping[str, ModelData]

# An underscore inside a word means nothing in Markdown, and a colon only before //.
_MARKDOWN = re.compile(r"[\\`*\[\]|~^$@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
_RULES = {"l": "--", "c": "::", "r": "-:"}  # the ends of the line under a heading


class LeftOutWarning(UserWarning):
    """A table of coefficients is not the whole model, and its format has no room to say so."""


@for_python
def to_csv(
    model: Models, style: Style = None, *, std_errors: bool = False, language: str | None = None
) -> str:
    """Every column with floats in full, or the journal's table. Safe to open in a spreadsheet."""
    shown = _shown(model, style, std_errors)
    if isinstance(shown, JournalTable):
        table = journal_frame(shown)
    else:
        table = _table(shown.with_left_out())
        if shown.shapes:
            warnings.warn(worded(_shapes_note(shown)), LeftOutWarning, stacklevel=4)
    return csv_bytes(table).decode()


@for_python
def to_markdown(
    model: Models, style: Style = None, *, std_errors: bool = False, language: str | None = None
) -> str:
    """A pipe table, rounded for reading. A list of models, or a dict by name, goes side by side."""
    write = Notation(_markdown_text, _markdown_text, "&emsp;")
    cells = _cells(_shown(model, style, std_errors), write)
    header, *body = chain(*cells.sections)
    columns = map(_lined_up, zip(header, *body, strict=True), cells.alignment)
    table = "".join(f"| {' | '.join(row)} |\n" for row in zip(*columns, strict=True))
    return table + "".join(f"\n{note}\n" for note in cells.notes)


@for_python
def to_latex(
    model: Models, style: Style = None, *, std_errors: bool = False, language: str | None = None
) -> str:
    """As `to_markdown`, in a `tabular` that is as wide as the line and needs no package."""
    write = Notation(latex.text, latex.figure, latex.INDENT)
    return latex.tabular(_cells(_shown(model, style, std_errors), write))


def _shown(given: Models, style: Style, std_errors: bool) -> ModelData | JournalTable:
    """The one model of a full table, or else the journal's."""
    if style not in (None, "full", "journal"):
        raise InputError.saying(
            "The style must be 'full' or 'journal'; got {style!r}.", style=style
        )
    if isinstance(given, ModelData) and style != "journal" and (style or not std_errors):
        return given
    if style == "full":
        raise InputError.saying(
            "The style 'full' takes one model, with no name. Use the style 'journal'."
        )
    if isinstance(given, Mapping):
        models = {str(name): own for name, own in given.items()}
    else:
        each = list(given) if isinstance(given, Iterable) else [given]
        models = {f"({i})" if each[1:] else "": own for i, own in enumerate(each, 1)}
    if not models or not all(isinstance(own, ModelData) for own in models.values()):
        raise InputError.saying(
            "A table takes a model, a list of models or a dict of them by name. A fit's model is "
            "`result.model`, and `foldwise.load` reads a saved one."
        )
    return JournalTable(models, std_errors=std_errors)


def _table(model: ModelData) -> pl.DataFrame:
    """Where columns have a direction, `at_bound` marks each term that one holds at 0."""
    table = coefficient_table(model)
    if not model.increasing and not model.decreasing:
        return table
    return table.with_columns(at_bound=pl.Series([t.at_bound for t in model.terms] * model.margins))


def _shapes_note(model: ModelData) -> str:
    return say(
        "The model also has {shapes}, which this table leaves out.", shapes=shape_counts(model)
    )


def _cells(shown: ModelData | JournalTable, notation: Notation) -> Cells:
    def one_line(text: str) -> str:
        return notation.text(printable(" ".join(worded(text).splitlines())))

    write = replace(notation, text=one_line)
    return (
        journal_cells(shown, write)
        if isinstance(shown, JournalTable)
        else _full_cells(shown, write)
    )


def _full_cells(model: ModelData, write: Notation) -> Cells:
    """The columns that hold anything."""

    def written(column: pl.Series) -> list[str]:
        if column.dtype == pl.String:
            return [write.text(term_name(own) if column.name == "term" else own) for own in column]
        return [figure and write.figure(figure) for figure in exported_figures(column)]

    marks = pl.col(pl.Boolean).replace_strict(
        {True: worded(AT_BOUND), False: ""}, return_dtype=pl.String
    )
    columns = [column for column in _table(model).with_columns(marks) if column.count()]
    body = [list(row) for row in zip(*map(written, columns), strict=True)]
    notes = [_shapes_note(model)] if model.shapes else []
    if absorbed := listed(model.absorbed):
        notes.append(say("The fixed effects of {absorbed} are not shown.", absorbed=absorbed))
    return Cells(
        [[[write.text(column_title(column.name)) for column in columns]], body],
        "".join("l" if column.dtype == pl.String else "r" for column in columns),
        [write.text(note) for note in [*notes, *reading_notes(model)] if note],
    )


def _lined_up(cells: Sequence[str], side: str) -> list[str]:
    """A column with its rule, of one width in a terminal, where Hangul takes two cells."""
    width = max(5, *map(cell_len, cells))
    gaps = (" " * (width - cell_len(cell)) for cell in cells)
    heading, *body = (
        gap + cell if side == "r" else cell + gap for cell, gap in zip(cells, gaps, strict=True)
    )
    return [heading, ("-" * (width - 2)).join(_RULES[side]), *body]


def _markdown_text(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", text).translate(_ENTITIES)
