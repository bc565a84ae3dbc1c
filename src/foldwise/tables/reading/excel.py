"""Workbooks, whose cells each have a type of their own."""

import re
import zipfile
import zlib
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import polars as pl

from foldwise.errors import InputError
from foldwise.notes import Note, listed
from foldwise.tables.names import label_key
from foldwise.tables.reading.deciding import Dialect
from foldwise.tables.reading.grid import grid_contents, is_blank, without_empty_rows
from foldwise.tables.reading.inputs import check_expansion
from foldwise.tables.reading.layout import HEAD_ROWS, Row, find_layout
from foldwise.tables.reading.numbers import as_shown, unmistakable
from foldwise.tables.reading.options import ReadOptions
from foldwise.tables.reading.pieces import LINE, Body, spans_of
from foldwise.tables.reading.raw import Contents
from foldwise.tables.reading.store import MemoryBlock, Store

if TYPE_CHECKING:
    from fastexcel import ExcelReader

MAX_SHEET_CELLS = 100_000_000


def read_excel(path: Path, name: str, options: ReadOptions, store: Store) -> Contents:
    import fastexcel

    try:
        _check_size(path, name)
        # From bytes, so that the format is told by the content and not by the extension.
        book = fastexcel.read_excel(path.read_bytes())
        sheet, notes = _choose_sheet(book, options.sheet)
        text, numbers, stored_as_number = _cells(book, sheet)
    except (
        fastexcel.FastExcelError,
        pl.exceptions.PanicException,
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        RuntimeError,
    ) as error:
        raise InputError(
            f"{name} is not a workbook that can be read ({str(error).splitlines()[0]}). If it is "
            "a zip archive, unpack it; if it has a password, save it without one."
        ) from error

    first_rows = text.head(HEAD_ROWS + (options.header_row or 0)).iter_rows()
    head = [Row.trimmed(line, cells) for line, cells in enumerate(first_rows, 1)]
    layout = find_layout(head, options.header_row, "row")
    above = layout.last_above.line
    lines = pl.int_range(above + 1, text.height + 1, eager=True).alias(LINE)
    columns = []
    for cells, values, is_number in zip(text, numbers, stored_as_number, strict=True):
        all_numbers = (is_number | is_blank(cells))[above:].all()
        stored = values if all_numbers else unmistakable(values).zip_with(is_number, cells)
        columns.append(stored[above:].alias(cells.name))
    frame = without_empty_rows(pl.DataFrame([*columns, lines]))
    written = text[above:].filter(lines.is_in(frame[LINE].implode()))
    return grid_contents(
        Body(spans_of(frame, store.keep(frame), options, MemoryBlock(written)), store),
        frame.dtypes[:-1],
        layout,
        description=f"Excel, sheet '{sheet}'",
        dialect=Dialect(),
        line_word="row",
        empty_rows=len(lines) - frame.height,
        notes=notes,
    )


def _check_size(path: Path, name: str) -> None:
    """A sheet is loaded as one rectangle, however few of its cells are filled."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        check_expansion(name, path.stat().st_size, sum(member.file_size for member in members))
        for member in members:
            if not member.filename.startswith("xl/worksheets/"):
                continue
            with archive.open(member) as sheet:
                corner = re.search(rb'dimension ref="\w+:([A-Z]+)(\d+)"', sheet.read(4096))
            if corner:
                width = sum(26**place * (c - 64) for place, c in enumerate(reversed(corner[1])))
                if width * int(corner[2]) > MAX_SHEET_CELLS:
                    raise InputError(
                        f"A sheet of {name} reaches cell {(corner[1] + corner[2]).decode()}, past "
                        f"the limit of {MAX_SHEET_CELLS:,} cells. Save the table as CSV."
                    )


def _choose_sheet(book: "ExcelReader", asked: str | None) -> tuple[str, list[Note]]:
    names = book.sheet_names
    if asked is not None:
        matches = [name for name in names if label_key(name) == label_key(str(asked))]
        if not matches and str(asked).isdecimal() and 1 <= int(asked) <= len(names):
            matches = [names[int(asked) - 1]]
        if not matches:
            raise InputError(f"There is no sheet '{asked}'. --sheet takes {listed(names, 12)}.")
        return matches[0], []
    if not names:
        raise InputError("The workbook has no sheets.")
    if len(names) == 1:
        return names[0], []
    chosen = None
    for name in names:
        sheet = book.load_sheet(name, header_row=None, dtypes="string")
        if sheet.visible == "visible" and sheet.height > 1:
            # A single column is more likely a page of notes, if anything better follows.
            if sheet.width > 1:
                chosen = name
                break
            chosen = chosen or name
    chosen = chosen or names[0]
    others = listed(name for name in names if name != chosen)
    return chosen, [Note("sheet", f"Read the sheet '{chosen}', not {others}. See --sheet.")]


def _cells(book: "ExcelReader", sheet: str) -> tuple[pl.DataFrame, list[pl.Series], pl.DataFrame]:
    """Every cell as text, as a number, and whether it is stored as one."""

    def view(dtype: Literal["string", "float", "boolean"]) -> pl.DataFrame:
        loaded = book.load_sheet(
            sheet, header_row=None, skip_rows=0, schema_sample_rows=None, dtypes=dtype
        )
        return loaded.to_polars() if loaded.width else pl.DataFrame()

    texts, numbers, flags = {}, [], {}
    # The text view rounds numbers and the float view parses text; only numbers and booleans
    # have a value in the boolean view, which tells them apart.
    views = zip(view("string"), view("float"), view("boolean"), strict=True)
    for position, (text, values, truth) in enumerate(views):
        is_number = truth.is_not_null() & values.is_not_null() & ~text.is_in(["true", "false"])
        is_number = is_number.fill_null(False)
        text = text.str.replace(r"^(\d{4}-\d\d-\d\d) 00:00:00$", "${1}")
        texts[str(position)] = as_shown(values).zip_with(is_number, text)
        numbers.append(values)
        flags[str(position)] = is_number
    return pl.DataFrame(texts), numbers, pl.DataFrame(flags)
