"""What a workbook's XML says of a sheet and the library that reads its cells does not."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import PurePosixPath
from xml.etree import ElementTree
from zipfile import ZipFile

from foldwise.errors import InputError

MAX_SHEET_CELLS = 100_000_000

# The first and last cell, each as its row and column from 0.
Merge = tuple[tuple[int, int], tuple[int, int]]

_WORKBOOK = "xl/workbook.xml"
_CHUNK_BYTES = 4_000_000
_FILLED = re.compile(rb' r="([A-Z]{1,3})(\d{1,9})"[^<>]*(?<!/)>\s*<(?!/)')
_FORMULA = re.compile(
    rb'<(?:\w+:)?c(?= )(?=[^<>]* r="(?P<column>[A-Z]{1,3})(?P<row>\d{1,9})")(?P<attributes>[^<>]*)>'
    rb"\s*<(?:\w+:)?f\b[^<>]*(?:/>|>[^<]*</[^<>]*>)\s*"
    rb"(?P<stored><(?:\w+:)?(?:v|is)\b[^<>]*>(?P<value>[^<]*))?"
)
_ODS_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


def column_letters(column: int) -> str:
    return (column_letters(column // 26 - 1) if column >= 26 else "") + chr(65 + column % 26)


def _column_number(letters: bytes) -> int:
    return sum(26**place * (letter - 64) for place, letter in enumerate(reversed(letters))) - 1


def check_extent(archive: ZipFile, sheet: str) -> None:
    """A sheet is loaded as one rectangle around its values, however few they are."""
    width = height = 0
    for chunk in _chunks(archive, sheet):
        if cells := _FILLED.findall(chunk):
            width = max(width, 1 + max(map(_column_number, {letters for letters, _ in cells})))
            height = max(height, *map(int, {row for _, row in cells}))
        if width * height > MAX_SHEET_CELLS:
            raise InputError.saying(
                "The sheet '{sheet}' reaches cell {column}{row}, past the limit of {limit:,} "
                "cells. Delete any stray cells far from the table, or save it as CSV.",
                sheet=sheet,
                column=column_letters(width - 1),
                row=height,
                limit=MAX_SHEET_CELLS,
            )


def uncomputed_formulas(archive: ZipFile, sheet: str) -> dict[int, list[int]]:
    """By column from 0, the rows from 1 whose formula was saved without its result."""
    absent, zeros, computed = defaultdict(list), defaultdict(list), set()
    for chunk in _chunks(archive, sheet):
        if b"<f" not in chunk and b":f" not in chunk:
            continue
        for cell in _FORMULA.finditer(chunk):
            may_be_empty = cell["stored"] and re.search(rb't="(str|inlineStr)"', cell["attributes"])
            if cell["value"] == b"0":
                zeros[cell["column"]].append(int(cell["row"]))
            elif cell["value"] or may_be_empty:
                computed.add(cell["column"])
            else:
                absent[cell["column"]].append(int(cell["row"]))
    # Some programs store 0 for every formula, and ask the spreadsheet to work it out on opening.
    if zeros and re.search(rb'fullCalcOnLoad="(1|true)"', archive.read(_WORKBOOK)):
        for letters in zeros.keys() - computed:
            absent[letters] += zeros[letters]
    return {_column_number(letters): sorted(rows) for letters, rows in absent.items()}


def _chunks(archive: ZipFile, sheet: str) -> Iterator[bytes]:
    """The XML of an xlsx sheet, cut between rows. Other formats give nothing."""
    if _WORKBOOK not in archive.namelist():
        return
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {link.get("Id"): link.get("Target", "") for link in links}
    entries = ElementTree.fromstring(archive.read(_WORKBOOK)).iterfind("{*}sheets/{*}sheet")
    entry = {entry.get("name"): entry for entry in entries}[sheet]
    target = targets[{key.rpartition("}")[2]: value for key, value in entry.items()}["id"]]
    member = str(PurePosixPath("xl", target.lstrip("/").removeprefix("xl/"))).lower()
    with archive.open({name.lower(): name for name in archive.namelist()}[member]) as xml:
        rest = b""
        while more := xml.read(max(_CHUNK_BYTES, len(rest))):
            whole, row_end, rest = (rest + more).rpartition(b"row>")
            yield whole + row_end
        yield rest


def ods_merges(archive: ZipFile, sheet: str) -> list[Merge]:
    """The first column of each range that is merged down an OpenDocument sheet."""

    def count(element: ElementTree.Element, attribute: str) -> int:
        return int(element.get(f"{_ODS_TABLE}number-{attribute}", 1))

    merges: list[Merge] = []
    row = 0
    with archive.open("content.xml") as xml:
        for _, element in ElementTree.iterparse(xml):
            if element.tag == f"{_ODS_TABLE}table-row":
                column = 0
                for cell in element:
                    if (rows := count(cell, "rows-spanned")) > 1:
                        merges.append(((row, column), (row + rows - 1, column)))
                    column += count(cell, "columns-repeated")
                row += count(element, "rows-repeated")
                element.clear()
            elif element.tag == f"{_ODS_TABLE}table":
                if element.get(f"{_ODS_TABLE}name") == sheet:
                    break
                merges, row = [], 0
    return merges
