"""Turning stored cells into typed ones, once the way to read their column is settled."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import polars as pl

from foldwise.errors import InputError
from foldwise.reading.cells.dates import days_of, elapsed_days, read_dates, read_iso_dates
from foldwise.reading.cells.numbers import read_numbers
from foldwise.reading.cells.spellings import PADDING, WHOLE_NUMBER, ZERO_DECIMALS
from foldwise.reading.cells.survey import is_missing
from foldwise.reading.table import Kind, Locate, Notation

_BOOLEANS = {"true": "True", "false": "False", "1": "True", "0": "False"}
_NOUNS = {"number": "a number", "date": "a date", "boolean": "true or false"}


@dataclass(frozen=True)
class Plan:
    kind: Kind
    # For labels every spelling of missing; for other kinds those beyond the usual ones.
    missing: tuple[str, ...] = ()
    decimal: str = "."
    date_order: str = "ymd"
    # Labels that are known to need no change.
    tidy: bool = False
    # What the cells or the user showed; `decimal` and `date_order` may be mere defaults.
    notation: Notation = field(default_factory=Notation)


def stored_kind(name: str, dtype: pl.DataType) -> Kind:
    """The kind that a column's storage implies."""
    if dtype.is_numeric() or dtype in (pl.Null, pl.Duration, pl.Time):
        return "number"
    if dtype in (pl.Date, pl.Datetime):
        return "date"
    if dtype == pl.Boolean:
        return "boolean"
    if dtype in (pl.String, pl.Categorical, pl.Enum):
        return "label"
    raise InputError(
        f"Column '{name}' holds lists, objects or bytes, not single values. "
        "Leave it out with --drop, or split it into plain columns."
    )


def convert(cells: pl.Series, plan: Plan, locate: Locate) -> pl.Series:
    """The typed column: `cells` itself where nothing has to change."""
    stored = stored_kind(cells.name, cells.dtype)
    if stored == "number":
        cells = _stored_numbers(cells, plan)
    if plan.kind == "label":
        return _labels(cells, plan)
    if stored == plan.kind == "date":
        return elapsed_days(cells)
    if plan.kind == "number" and stored in ("number", "boolean"):
        numbers = cells if cells.dtype in (pl.Float32, pl.Float64) else cells.cast(pl.Float64)
    else:
        numbers = _from_text(_text(cells), plan, locate)
    if plan.kind == "number" and not math.isfinite(numbers.sum()):
        infinite = numbers.is_infinite().arg_true()
        if len(infinite):
            row = infinite[0]
            raise InputError(
                f"Column '{cells.name}' has the infinite value '{cells[row]}' at {locate(row)}. "
                f"Correct it, or pass --na '{cells[row]}' if it means missing."
            )
    return numbers


def _stored_numbers(cells: pl.Series, plan: Plan) -> pl.Series:
    if cells.dtype == pl.Duration:
        return days_of(cells.dt.total_microseconds())
    if cells.dtype == pl.Time:
        return days_of(cells.to_physical() // 1000)
    if cells.dtype == pl.Decimal:
        return cells.cast(pl.String).cast(pl.Float64) if plan.kind == "number" else cells
    if cells.dtype == pl.Null:
        return cells.cast(pl.Float64)
    if cells.dtype.is_float() and math.isnan(cells.sum()):
        cells = cells.fill_nan(None)
    return _without_codes(cells, plan)


def numeric_codes(words: Sequence[str]) -> pl.Series:
    """Those of the words that are numbers."""
    return pl.Series(words, dtype=pl.String).cast(pl.Float64, strict=False).drop_nulls().drop_nans()


def _without_codes(numbers: pl.Series, plan: Plan) -> pl.Series:
    """Blank the numbers, such as -999, that the user declared missing."""
    if not plan.missing:
        return numbers
    codes = numeric_codes(plan.missing)
    if codes.is_empty():
        return numbers
    dtype = numbers.dtype if numbers.dtype.is_float() else pl.Float64()
    declared = numbers.cast(dtype).is_in(codes.cast(dtype).implode())
    return numbers.set(declared.fill_null(False), None) if declared.any() else numbers


def _text(cells: pl.Series) -> pl.Series:
    if cells.dtype == pl.Boolean:
        return pl.Series(cells.name, ["False", "True"]).gather(cells.cast(pl.UInt32))
    text = cells if cells.dtype == pl.String else cells.cast(pl.String)
    if cells.dtype == pl.Datetime:
        return text.str.replace(r"\.0+$", "").str.replace(" 00:00:00$", "")
    return text.str.replace(r"\.0+$", "") if cells.dtype.is_float() else text


def _from_text(cells: pl.Series, plan: Plan, locate: Locate) -> pl.Series:
    if plan.kind == "date" and not plan.missing and (iso := read_iso_dates(cells)) is not None:
        return iso
    text = cells.str.strip_chars(PADDING)
    missing = is_missing(text, plan.missing)
    if missing.any():
        text = text.set(missing, None)
    if plan.kind == "number":
        typed = read_numbers(text)["point" if plan.decimal == "." else "comma"]
    elif plan.kind == "date":
        distinct = text.drop_nulls().unique()
        days = read_dates(distinct)[plan.date_order]
        typed = text.replace_strict(distinct, days, default=None, return_dtype=pl.Float64)
    else:
        words = text.str.to_lowercase().str.replace(r"^([01])[.,]0+$", "${1}")
        typed = words.replace_strict(_BOOLEANS, default=None, return_dtype=pl.String)
    unread = (typed.is_null() & ~missing).arg_true()
    if len(unread):
        value = text[unread[0]][:60]
        raise InputError(
            f"Column '{cells.name}' has '{value}' at {locate(unread[0])}, which is not "
            f"{_NOUNS[plan.kind]}. Correct it, or pass --na '{value}' if it means missing."
        )
    if plan.kind == "number":
        typed = _without_codes(typed.fill_nan(None), plan)
    return typed.alias(cells.name)


def declared_order(dtype: pl.DataType, plan: Plan) -> tuple[str, ...]:
    """An Enum's categories, tidied as its cells are."""
    if not isinstance(dtype, pl.Enum):
        return ()
    return tuple(_labels(dtype.categories, plan).drop_nulls().unique(maintain_order=True))


def _labels(cells: pl.Series, plan: Plan) -> pl.Series:
    text = _text(cells)
    if plan.tidy:
        return text
    distinct = text.unique().drop_nulls()
    tidy = distinct.str.strip_chars(PADDING)
    if (tidy.str.len_bytes() != tidy.str.len_chars()).any():
        tidy = tidy.str.normalize("NFC")
    if plan.decimal == ",":
        tidy = tidy.str.replace(r"^(-?[0-9]+),([0-9]+)$", "${1}.${2}")
    tidy = tidy.str.replace(f"^({WHOLE_NUMBER}){ZERO_DECIMALS}$", "${1}")
    tidy = tidy.set(tidy.is_in(["", *plan.missing]), None)
    changed = tidy.ne_missing(distinct)
    return text.replace(distinct.filter(changed), tidy.filter(changed)) if changed.any() else text
