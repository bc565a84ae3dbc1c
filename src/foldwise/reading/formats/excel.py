"""Workbooks: choose a sheet, and find the table among its cells."""

import zlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from itertools import chain, repeat
from pathlib import Path
from typing import TYPE_CHECKING
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile, ZipFile

import polars as pl

from foldwise.errors import InputError
from foldwise.messages import say, say_counted, sentences
from foldwise.notes import Note, listed
from foldwise.reading.cells.numbers import unmistakable
from foldwise.reading.contents import Contents
from foldwise.reading.formats import sheet_markup as markup
from foldwise.reading.formats.sheet_cells import read_cells
from foldwise.reading.grids.first_rows import HeadRow
from foldwise.reading.grids.grid import grid_contents, is_blank
from foldwise.reading.grids.header_search import HEAD_ROWS, find_table_top
from foldwise.reading.names import label_key
from foldwise.reading.read_options import ReadOptions
from foldwise.reading.storage.keepers import LocalKeeper, MemoryBatch
from foldwise.reading.storage.pieces import LINE, Body, spans_of
from foldwise.reading.storage.unpacking import check_expansion

if TYPE_CHECKING:
    from python_calamine import CalamineSheet, CalamineWorkbook

_DAMAGE = BadZipFile, zlib.error, ParseError, KeyError, EOFError, OverflowError, RuntimeError


@dataclass(frozen=True)
class _Sheet:
    """One sheet's cells by column, each as its `text` and its `number`."""

    name: str
    left: int  # the sheet's own number, from 0, for the first of `columns`
    lines: pl.Series
    columns: list[pl.DataFrame]
    merges: Sequence[markup.Merge]
    uncomputed: Mapping[int, list[int]]


def read_excel(path: Path, name: str, options: ReadOptions, local: LocalKeeper) -> Contents:
    sheet, notes = _read_sheet(path, name, options.sheet)
    first = HEAD_ROWS + int((sheet.lines < (options.header_row or 0)).sum())
    texts = [column["text"].head(first) for column in sheet.columns]
    head = [HeadRow.trimmed(line, cells) for line, *cells in zip(sheet.lines, *texts, strict=False)]
    top = find_table_top(head, options.header_row, "row")

    above = top.last_above.line
    lines, columns = _data_rows(sheet, above)
    if merged := _fill_merged(lines, columns, sheet, above):
        message = say_counted(
            "Gave each row the value of its merged cell in {count} column ({columns}).",
            "Gave each row the value of its merged cell in {count:,} columns ({columns}).",
            len(merged),
            columns=listed(merged),
        )
        notes.append(Note("merged", message))
    stored = {str(position): _stored(column) for position, column in enumerate(columns)}
    written = {str(position): column["text"] for position, column in enumerate(columns)}
    frame = pl.DataFrame({**stored, LINE: lines})
    spans = spans_of(frame, local.keep(frame), options, MemoryBatch(pl.DataFrame(written)))
    description = say("Excel, sheet '{name}'", name=sheet.name)
    empty_rows = sheet.lines[-1] - above - len(lines)
    body = Body(spans, local)
    contents = grid_contents(description, body, frame.dtypes[:-1], top, empty_rows, notes)
    return replace(contents, faults=_formula_faults(contents, sheet))


def _read_sheet(path: Path, name: str, asked: str | None) -> tuple[_Sheet, list[Note]]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        # From an open file, so that the format is told by the content and not by the extension.
        with path.open("rb") as file:
            zipped = file.read(2) == b"PK"
            with ZipFile(path) if zipped else nullcontext() as archive:
                if archive:
                    size = sum(member.file_size for member in archive.infolist())
                    check_expansion(name, path.stat().st_size, size)
                file.seek(0)
                book = CalamineWorkbook.from_filelike(file)
                chosen, notes = _choose_sheet(book, archive, asked)
                return _cells_of(chosen, archive), notes
    except (CalamineError, *_DAMAGE) as error:
        raise InputError.saying(
            "{name} is not a workbook that can be read ({reason}). If it is a zip archive, "
            "unpack it; if it has a password, save it without one.",
            name=name,
            reason=str(error).partition("\n")[0],
        ) from error


def _is_ods(archive: ZipFile | None) -> bool:
    return archive is not None and "content.xml" in archive.namelist()


def _choose_sheet(
    book: "CalamineWorkbook", archive: ZipFile | None, asked: str | None
) -> tuple["CalamineSheet", list[Note]]:
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    def load(name: str) -> "CalamineSheet":
        if archive:
            markup.check_extent(archive, name)
        return book.get_sheet_by_name(name, load_merged_cells=not _is_ods(archive))

    names = book.sheet_names
    if asked is not None:
        matches = [name for name in names if label_key(name) == label_key(str(asked))]
        if not matches and str(asked).isdecimal() and 1 <= int(asked) <= len(names):
            matches = [names[int(asked) - 1]]
        if not matches:
            raise InputError.saying(
                "There is no sheet '{asked}'. --sheet takes {names}.",
                asked=asked,
                names=listed(names, 12),
            )
        return load(matches[0]), []
    if not names:
        raise InputError.saying("The workbook has no sheets.")
    if len(names) == 1:
        return load(names[0]), []
    chosen = None
    for entry in book.sheets_metadata:
        if entry.visible != SheetVisibleEnum.Visible or entry.typ != SheetTypeEnum.WorkSheet:
            continue
        sheet = load(entry.name)
        if sheet.height > 1:
            # A single column is more likely a page of notes, if anything better follows.
            if sheet.width > 1:
                chosen = sheet
                break
            chosen = chosen or sheet
    chosen = chosen or load(names[0])
    others = listed(name for name in names if name != chosen.name)
    message = say(
        "Read the sheet '{chosen}', not {others}. See --sheet.", chosen=chosen.name, others=others
    )
    return chosen, [Note("sheet", message)]


def _cells_of(sheet: "CalamineSheet", archive: ZipFile | None) -> _Sheet:
    if sheet.start is None or sheet.end is None:
        return _Sheet(sheet.name, 0, pl.Series(dtype=pl.Int64), [], [], {})
    (_, left), (bottom, right) = sheet.start, sheet.end
    formulas = markup.uncomputed_formulas(archive, sheet.name) if archive else {}
    uncomputed = {column: rows for column, rows in formulas.items() if left <= column <= right}
    # A row of formulas alone is not empty, nor is a gap in a table of one column.
    kept = set(chain(*uncomputed.values(), range(1, bottom + 2) if left == right else ()))
    beyond = repeat([None] * sheet.width, max(kept, default=0) - bottom - 1)
    rows = chain[Sequence[object]](sheet.iter_rows(empty_as_none=True), beyond)
    lines, columns = read_cells(rows, sheet.width, kept)
    for column, unknown in uncomputed.items():
        known = ~pl.lit(lines).is_in(unknown)
        columns[column - left] = columns[column - left].select(pl.when(known).then(pl.all()))
    ods = archive and _is_ods(archive)
    merges = markup.ods_merges(archive, sheet.name) if archive and ods else sheet.merged_cell_ranges
    return _Sheet(sheet.name, left, lines, columns, merges, uncomputed)


def _data_rows(sheet: _Sheet, above: int) -> tuple[pl.Series, list[pl.DataFrame]]:
    """The rows below the header, without those that hold only white space."""
    filled = sheet.lines.is_in(list(chain(*sheet.uncomputed.values()))) | (len(sheet.columns) == 1)
    for column in sheet.columns:
        if filled.all():
            break
        filled |= ~is_blank(column["text"])
    data = filled & (sheet.lines > above)
    return sheet.lines.filter(data), [column.filter(data) for column in sheet.columns]


def _fill_merged(
    lines: pl.Series, columns: list[pl.DataFrame], sheet: _Sheet, above: int
) -> list[str]:
    """Repeat each merged cell down its rows, and give the letters of those columns.

    It stays in its first column, since the others measure something else. Empty rows are gone by
    now, so a record or a total that is two rows high counts once.
    """
    ranges = defaultdict(list)
    for (top, column), (bottom, _) in sheet.merges:
        if above <= top < bottom and 0 <= column - sheet.left < len(columns):
            ranges[column - sheet.left].append((top + 1, bottom + 1))
    rows, changed = lines.to_frame("line").with_row_index("own"), []
    for position, spans in sorted(ranges.items()):
        merges = pl.DataFrame(sorted(spans), schema=["top", "bottom"], orient="row").join(
            rows.select(top="line", source="own"), on="top", maintain_order="left"
        )
        inside = (pl.col("line") <= pl.col("bottom")) & is_blank(columns[position]["text"])
        sources = rows.join_asof(merges, left_on="line", right_on="top").select(
            pl.when(inside).then("source").otherwise("own")
        )
        filled = columns[position][sources.to_series()]
        if not filled.equals(columns[position]):
            columns[position] = filled
            changed.append(markup.column_letters(position + sheet.left))
    return changed


def _stored(column: pl.DataFrame) -> pl.Series:
    text, numbers = column
    is_number = numbers.is_not_null()
    if is_blank(text.filter(~is_number)).all():
        return numbers
    return unmistakable(numbers).zip_with(is_number, text)


_RECALCULATE = say(
    "Open the workbook in a spreadsheet, recalculate it and save it, or leave the column out with "
    "--drop."
)


def _formula_faults(contents: Contents, sheet: _Sheet) -> dict[str, str]:
    """Formulas without a result matter only in the rows that are data, not in a skipped total."""
    if not sheet.uncomputed or not contents.totals or not contents.pieces:
        return {}
    lines = pl.concat(piece.span.read([LINE])[0] for piece in contents.totals.pieces())
    faults: dict[str, str] = {}
    for name, field in contents.totals.fields.items():
        column = int(field) + sheet.left
        if len(rows := lines.filter(lines.is_in(sheet.uncomputed.get(column, [])))):
            cell = f"{markup.column_letters(column)}{rows[0]}"
            fault = say_counted(
                "Column '{name}' has {count} formula with no stored value, first in cell {cell} "
                "of the sheet '{sheet}'.",
                "Column '{name}' has {count:,} formulas with no stored value, first in cell "
                "{cell} of the sheet '{sheet}'.",
                len(rows),
                name=name,
                cell=cell,
                sheet=sheet.name,
            )
            faults[name] = sentences(fault, _RECALCULATE)
    return faults
