"""A banded model as a workbook: its tables, and a calculator whose formulas read them."""

import io
import math
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import numpy as np
import polars as pl
import xlsxwriter
from rich.cells import cell_len
from xlsxwriter.utility import xl_col_to_name

from foldwise.errors import InputError
from foldwise.export.arithmetic import Arithmetic
from foldwise.export.sheet_bands import EXAMPLES, Calculator, Lists, quoted
from foldwise.export.sheet_formulas import ROW, Formula
from foldwise.formatting import printable
from foldwise.messages import say, sentences, worded
from foldwise.model.band_table import band_table
from foldwise.model.bands import Lookup, lookups
from foldwise.model.evaluator import offset_name
from foldwise.model.prediction import output_names
from foldwise.model.schema import ModelData
from foldwise.views.band_tables import describe_rule
from foldwise.views.table_words import column_title, term_name
from foldwise.views.target_words import TargetWords

_CALCULATOR, _TABLES, _LISTS = say("Calculator"), say("Tables"), say("Bands")
_HEADER = 3  # its row from 0, under a title and a line of help
_NO_EXPOSURE = -9999.0  # for the logarithm of 0: it predicts 0 too
_MOST_ROWS, _MOST_COLUMNS, _LONGEST_TEXT, _LONGEST_FORMULA = 1_048_576, 16_384, 32_767, 8192
_TYPED = {"bg_color": "#FFF8DC", "border": 1, "border_color": "#D9D9D9"}
_HEADING = {"bold": True, "bg_color": "#E8EDF3", "text_wrap": True, "valign": "bottom"}
_DECIMALS = {"num_format": "#,##0.0000"}


def workbook(model: ModelData, points: str | None) -> bytes:
    table, lists = band_table(model, points), Lists(_LISTS)
    table = table.filter(pl.int_range(pl.len()) < len(table) - len(model.target.cutpoints))
    table = table.select(table.columns[: table.columns.index("column")])
    for own in model.derived:
        if any(entry.column == own.name for entry in model.inputs):
            raise InputError.saying(
                "A workbook does not compute '{name}'. Make it a column of the table and fit "
                "again, or use --format sql.",
                name=own.name,
            )
    calculator = Calculator(model, lists)
    results, working = _calculate(calculator, table)
    longest = max(len(own.text) for own in calculator.formulas if own)
    sizes = len(lists.rows), len(calculator.headings), longest
    if np.greater(sizes, (_MOST_ROWS, _MOST_COLUMNS, _LONGEST_FORMULA // 2)).any():
        raise InputError.saying("This model is too large for a workbook. Use --format sql.")
    out = io.BytesIO()
    with xlsxwriter.Workbook(out, {"in_memory": True}) as book:
        _write_calculator(_Sheet(book, _CALCULATOR), calculator, results, working)
        _write_tables(_Sheet(book, _TABLES), model, table)
        _write_lists(_Sheet(book, _LISTS), lists)
    return out.getvalue()


def _calculate(sheet: Calculator, table: pl.DataFrame) -> tuple[int, int]:
    """The columns at which the results end, and at which the working starts."""
    model, found, has_points = sheet.model, lookups(sheet.model), "points" in table
    outputs = list(map(sheet.reserve, output_names(model) + ["points"] * has_points))
    kinds = {"band": "band", "value": "contribution"} | ({"points": "points"} if has_points else {})
    parts = [{kind: sheet.reserve(f"{kinds[kind]}[{own.name}]") for kind in kinds} for own in found]
    offsets = [sheet.reserve(f"contribution[{offset_name(model, o)}]") for o in model.offsets]
    working, read = len(sheet.headings), sheet.read(model)

    def looked_up(kind: str, effect: str, row: Formula | None = None) -> Formula:
        rows, letter = (
            (table["effect"] == effect).arg_true(),
            xl_col_to_name(table.columns.index(kind)),
        )
        first, last = (f"${letter}${_HEADER + 2 + rows[at]}" for at in (0, -1))
        values = table[kind].gather(rows).to_numpy()
        if row is None:
            return Formula(f"{quoted(_TABLES)}!{first}", np.repeat(values, EXAMPLES))
        return Formula(f"INDEX({quoted(_TABLES)}!{first}:{last},{row})", values[row.values - 1])

    terms = {kind: [looked_up(kind, "Intercept")] for kind in kinds}
    for lookup, columns in zip(found, parts, strict=True):
        row = _row(sheet, lookup, read)
        for kind, column in columns.items():
            terms[kind].append(sheet.put(column, looked_up(kind, lookup.name, row)))
    for offset, column in zip(model.offsets, offsets, strict=True):
        x = read[offset.input]
        if offset.is_exposure:
            x = sheet.where(Formula(f"{x}=0", x.values == 0), _NO_EXPOSURE, sheet.call("ln", x))
        known = Formula(f"IF(ISNUMBER({read[offset.input]}),{x},NA())", x.values)
        terms["value"].append(sheet.put(column, known))
    total = sheet.total(terms["value"])
    margin = sheet.add(say("sum of the values"), total.text, total.values)
    classes = model.target.modelled
    results = Arithmetic(model, sheet).outcomes([sheet.total([0.0])] * bool(classes) + [margin])
    if classes:
        [names] = sheet.lists.add([say("Classes")], [[label] for label in classes])
        best = results[0]
        results[0] = Formula(f"INDEX({names},{best})", np.array(classes)[best.values - 1])
    results += [sheet.total(terms["points"])] if has_points else []
    for column, result in zip(outputs, results, strict=True):
        sheet.put(column, result)
    return outputs[-1] + 1, working


def _row(sheet: Calculator, lookup: Lookup, read: Sequence[Formula]) -> Formula:
    """Among the effect's rows of the table, from 1."""
    each = zip(lookup.shape.axes, lookup.bands, strict=True)
    down, *rest = (sheet.band(lookup.name, axis, bands, read[axis.input]) for axis, bands in each)
    if not rest:
        return down
    [across], (height, width) = rest, lookup.values.shape
    other = height * width + 1
    text = f"IF(OR({down}>{height},{across}>{width}),{other},({down}-1)*{width}+{across})"
    is_other = (down.values > height) | (across.values > width)
    values = np.where(is_other, other, (down.values - 1) * width + across.values)
    return sheet.add(say("row of {name}", name=lookup.name), text, values)


class _Sheet:
    """Writes each cell as what it is, so that text is never taken for a formula or a link."""

    def __init__(self, book: Any, name: str) -> None:
        self.book, self.page = book, book.add_worksheet(worded(name))
        self._formats: dict[str, Any] = {}
        self.page.hide_gridlines(2)
        self.page.set_landscape()
        self.page.fit_to_pages(1, 0)

    def format(self, style: dict[str, Any]) -> Any:
        if (key := repr(style)) not in self._formats:
            self._formats[key] = self.book.add_format(style)
        return self._formats[key]

    def write(self, row: int, column: int, value: Any, **style: Any) -> None:
        if isinstance(value, datetime):
            has_time = value.time() != datetime.min.time()
            style["num_format"] = "yyyy-mm-dd" + " hh:mm:ss" * has_time
        page, look = self.page, self.format(style)
        if isinstance(value, Formula):
            stored = printable(value.values) if isinstance(value.values, str) else value.values
            page.write_formula(row, column, value.text.replace(ROW, str(row + 1)), look, stored)
        elif not isinstance(value, str):
            page.write(row, column, value, look)
        elif (text := worded(value)[:_LONGEST_TEXT]).startswith("<r>") and text.endswith("</r>"):
            # XlsxWriter would take it for its own markup.
            page.write_rich_string(row, column, text[0], text[1], text[2:], look)
        else:
            page.write_string(row, column, text, look)

    def introduce(self, title: str, remark: str, header: Sequence[str], span: int) -> None:
        self.write(0, 0, title, bold=True, font_size=14)
        self.page.merge_range(1, 0, 1, span - 1, "")
        self.write(1, 0, remark, text_wrap=True, valign="top", font_color="#555555")
        self.page.set_row(1, 48)
        for column, name in enumerate(header):
            self.write(_HEADER, column, name, **_HEADING)
        self.page.freeze_panes(_HEADER + 1, 0)
        self.page.repeat_rows(_HEADER)


def _width(cells: Sequence[Any], most: int = 40) -> int:
    return min(most, 2 + max([10, *(cell_len(worded(c)) for c in cells if isinstance(c, str))]))


def _write_calculator(sheet: _Sheet, calculator: Calculator, results: int, working: int) -> None:
    remark = say(
        "Type or paste over the examples in the yellow cells, and copy the last row down for more. "
        "An empty cell is missing. #N/A means that a cell is not a number or a date, or that an "
        "exposure or offset is empty. The working is in the folded columns on the right."
    )
    headings = calculator.headings
    sheet.introduce(TargetWords(calculator.model).title, remark, headings, 8)
    first, last = _HEADER + 1, _HEADER + EXAMPLES
    for column, formula in enumerate(calculator.formulas):
        if formula is None:
            cells = values = calculator.typed[column]
            style: dict[str, Any] = dict(_TYPED)
            if choices := calculator.choices.get(column):
                style["num_format"] = "@"  # or else 1-2 would become a date
                listing = {"validate": "list", "source": f"={choices}", "show_error": False}
                sheet.page.data_validation(first, column, last, column, listing)
        else:
            values = np.broadcast_to(formula.values, EXAMPLES).tolist()
            values = [
                "#N/A" if isinstance(v, float) and not math.isfinite(v) else v for v in values
            ]
            cells = [Formula(formula.text, value) for value in values]
            style = {"bold": column < results}
            style |= _DECIMALS if isinstance(values[0], float) and column < working else {}
            style |= {"indent": 1, "align": "left"} if isinstance(values[0], str) else {}
        for row, cell in enumerate(cells, first):
            sheet.write(row, column, cell, **style)
        folded = {"level": 1, "hidden": True} if column >= working else {}
        sheet.page.set_column(column, column, _width([headings[column], *values]), None, folded)
    sheet.page.set_column(len(headings), len(headings), None, None, {"collapsed": True})


def _write_tables(sheet: _Sheet, model: ModelData, table: pl.DataFrame) -> None:
    """Where there are factors, each value is the logarithm of one, so either can be edited."""
    edited = ["factor" if "factor" in table else "value", "points"]
    remark = say("Edit a yellow cell, and the calculator follows. Keep the rows in their order.")
    if "points" in table:
        remark = sentences(remark, say("Points and factors do not follow each other."))
    sheet.introduce(
        _TABLES, sentences(describe_rule(model), remark), list(map(column_title, table.columns)), 8
    )
    styles: dict[str, dict[str, Any]] = {
        "share": {"num_format": "0.0%"},
        "points": {},
        "effect": {},
        "band": {"text_wrap": True},
    }
    starts = table["effect"].is_first_distinct()
    for at, cells in enumerate(table.iter_rows(named=True)):
        row = _HEADER + 1 + at
        cells["effect"] = term_name(cells["effect"])
        if "factor" in cells:
            factor = f"{xl_col_to_name(table.columns.index('factor'))}{ROW}"
            cells["value"] = Formula(f"LN({factor})", cells["value"])
        for column, (name, value) in enumerate(cells.items()):
            style: dict[str, Any] = {"valign": "top", **styles.get(name, _DECIMALS)}
            style |= _TYPED if name in edited else {}
            style |= {"top": 1, "top_color": "#808080"} if starts[at] else {}
            is_shown = not isinstance(value, float) or math.isfinite(value)
            value = printable(value) if name == "band" else value
            sheet.write(row, column, value if is_shown else None, **style)
    for column, series in enumerate(table):
        sheet.page.set_column(column, column, _width([series.name, *series], 60))


def _write_lists(sheet: _Sheet, lists: Lists) -> None:
    headings = set(lists.headings)
    for row, cells in enumerate(lists.rows):
        for column, value in enumerate(cells):
            sheet.write(row, column, value, align="left", **(_HEADING if row in headings else {}))
    sheet.page.set_column(0, 0, 40)
