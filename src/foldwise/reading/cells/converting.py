"""Turning stored cells into typed ones, once the way to read their column is settled."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from foldwise.errors import InputError
from foldwise.messages import Message, say, say_counted, sentences
from foldwise.reading.cells.categories import as_text
from foldwise.reading.cells.census import is_missing
from foldwise.reading.cells.dates import days_of, elapsed_days, read_dates, read_iso_dates
from foldwise.reading.cells.numbers import read_numbers
from foldwise.reading.cells.vocabulary import PADDING, WHOLE_NUMBER, ZERO_DECIMALS
from foldwise.reading.names import unnamed
from foldwise.reading.table import Kind, Locate, Notation

_BOOLEANS = {"true": "True", "false": "False", "1": "True", "0": "False"}
_NOUNS = {"number": say("a number"), "date": say("a date"), "boolean": say("true or false")}


@dataclass(frozen=True)
class Conversion:
    """How one column's stored cells become values of its kind, the same in every piece."""

    kind: Kind
    # For labels every spelling of missing; for other kinds those beyond the usual ones.
    missing: tuple[str, ...] = ()
    decimal: str = "."
    date_order: str = "ymd"
    # Labels that are known to need no change.
    tidy: bool = False
    # What the cells or the user showed; `decimal` and `date_order` may be mere defaults.
    notation: Notation = field(default_factory=Notation)
    clock: Notation | None = None  # the one that times are read on, where that is not UTC
    levels: Mapping[str, str] = field(default_factory=dict)  # that codes stand for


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
    raise InputError.saying(
        "Column '{name}' holds lists, objects or bytes, not single values. Leave it out with "
        "--drop, or split it into plain columns.",
        name=name,
    )


def convert(cells: pl.Series, conversion: Conversion, locate: Locate) -> pl.Series:
    """The typed column: `cells` itself where nothing has to change."""
    is_plain = conversion.kind == "number" and not conversion.missing
    if is_plain and isinstance(cells.dtype, pl.Float64 | pl.Float32) and math.isfinite(cells.sum()):
        return cells
    plain = unnamed(cells)
    typed = _typed(cells.name, plain, conversion, locate)
    return cells if typed is plain else typed.alias(cells.name)


def unreadable(column: str, value: str, place: str, kind: Kind, count: int = 1) -> Message:
    fault = say_counted(
        "Column '{column}' has '{value}' at {place}, which is not {kind}.",
        "Column '{column}' has '{value}' at {place}, which is not {kind} ({count:,} cells like "
        "it).",
        count,
        column=column,
        value=value,
        place=place,
        kind=_NOUNS[kind],
    )
    advice = say("Correct it, or pass --na '{value}' if it means missing.", value=value)
    return sentences(fault, advice)


def _typed(name: str, cells: pl.Series, conversion: Conversion, locate: Locate) -> pl.Series:
    stored = stored_kind(name, cells.dtype)
    if stored == "number":
        cells = _stored_numbers(cells, conversion)
    if conversion.kind == "label":
        return _labels(cells, conversion)
    if stored == conversion.kind == "date":
        return elapsed_days(cells, conversion.clock)
    if conversion.kind == "number" and stored in ("number", "boolean"):
        numbers = cells if cells.dtype in (pl.Float32, pl.Float64) else cells.cast(pl.Float64)
    else:
        numbers = _from_text(name, _text(cells), conversion, locate)
    if conversion.kind == "number" and not math.isfinite(numbers.sum()):
        infinite = numbers.is_infinite().arg_true()
        if len(infinite):
            row = infinite[0]
            raise InputError.saying(
                "Column '{name}' has the infinite value '{cell}' at {place}. Correct it, or "
                "pass --na '{cell}' if it means missing.",
                name=name,
                cell=cells[row],
                place=locate(row),
            )
    return numbers


def _stored_numbers(cells: pl.Series, conversion: Conversion) -> pl.Series:
    if cells.dtype == pl.Duration:
        return days_of(cells.dt.total_microseconds())
    if cells.dtype == pl.Time:
        return days_of(cells.to_physical() // 1000)
    if cells.dtype == pl.Decimal:
        return cells.cast(pl.String).cast(pl.Float64) if conversion.kind == "number" else cells
    if cells.dtype == pl.Null:
        return cells.cast(pl.Float64)
    if cells.dtype.is_float() and math.isnan(cells.sum()):
        cells = cells.fill_nan(None)
    return _without_codes(cells, conversion)


def numeric_codes(words: Sequence[str]) -> pl.Series:
    """Those of the words that are numbers."""
    return pl.Series(words, dtype=pl.String).cast(pl.Float64, strict=False).drop_nulls().drop_nans()


def _without_codes(numbers: pl.Series, conversion: Conversion) -> pl.Series:
    """Blank the numbers, such as -999, that the user declared missing."""
    if not conversion.missing or (codes := numeric_codes(conversion.missing)).is_empty():
        return numbers
    dtype = numbers.dtype if numbers.dtype.is_float() else pl.Float64()
    declared = numbers.cast(dtype).is_in(codes.cast(dtype).implode())
    return numbers.set(declared.fill_null(False), None) if declared.any() else numbers


def _text(cells: pl.Series) -> pl.Series:
    return cells.cast(pl.String) if cells.dtype == pl.Decimal else as_text(cells)


def _from_text(name: str, cells: pl.Series, conversion: Conversion, locate: Locate) -> pl.Series:
    if (
        conversion.kind == "date"
        and not conversion.missing
        and (iso := read_iso_dates(cells, conversion.clock)) is not None
    ):
        return iso
    text = cells.str.strip_chars(PADDING)
    missing = is_missing(text, conversion.missing)
    if missing.any():
        text = text.set(missing, None)
    if conversion.kind == "number":
        typed = read_numbers(text)["point" if conversion.decimal == "." else "comma"]
    elif conversion.kind == "date":
        distinct = text.drop_nulls().unique()
        days = read_dates(distinct, conversion.clock)[conversion.date_order]
        typed = text.replace_strict(distinct, days, default=None, return_dtype=pl.Float64)
    else:
        words = text.str.to_lowercase().str.replace(r"^([01])[.,]0+$", "${1}")
        typed = words.replace_strict(_BOOLEANS, default=None, return_dtype=pl.String)
    unread = (typed.is_null() & ~missing).arg_true()
    if len(unread):
        value = text[unread[0]][:60]
        raise InputError(unreadable(name, value, locate(unread[0]), conversion.kind))
    if conversion.kind == "number":
        typed = _without_codes(typed.fill_nan(None), conversion)
    return typed


def declared_order(dtype: pl.DataType, conversion: Conversion) -> tuple[str, ...]:
    """An Enum's categories, or the levels of value labels, tidied as the cells are."""
    if labelled := conversion.notation.value_labels:
        declared = pl.Series(list(labelled))
    elif isinstance(dtype, pl.Enum):
        declared = dtype.categories
    else:
        return ()
    return tuple(_labels(declared, conversion).drop_nulls().unique(maintain_order=True))


def _labels(cells: pl.Series, conversion: Conversion) -> pl.Series:
    if conversion.levels:
        plain = replace(conversion, levels={}, tidy=False)
        return _labels(_labels(cells, plain).replace(conversion.levels), plain)
    text = _text(cells)
    is_whole = cells.dtype.is_integer() and not len(numeric_codes(conversion.missing))
    if conversion.tidy or is_whole:
        return text
    distinct = text.unique().drop_nulls()
    tidy = distinct.str.strip_chars(PADDING)
    if (tidy.str.len_bytes() != tidy.str.len_chars()).any():
        tidy = tidy.str.normalize("NFC")
    if conversion.decimal == ",":
        tidy = tidy.str.replace(r"^(-?[0-9]+),([0-9]+)$", "${1}.${2}")
    tidy = tidy.str.replace(f"^({WHOLE_NUMBER}){ZERO_DECIMALS}$", "${1}")
    tidy = tidy.set(tidy.is_in(["", *conversion.missing]), None)
    changed = tidy.ne_missing(distinct)
    return text.replace(distinct.filter(changed), tidy.filter(changed)) if changed.any() else text
