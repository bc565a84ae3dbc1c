"""Arrow's rarer types as plain ones, and the categories that its dictionaries declare."""

import calendar
import json
import os
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from typing import Any

import polars as pl

from foldwise.errors import InputError
from foldwise.reading.cells.categories import as_text
from foldwise.reading.cells.dates import MICROSECONDS_A_DAY

Decoder = Callable[[pl.Series], pl.Series]

# Enough values to tell what a column of bytes holds.
SAMPLED_VALUES = 1000
_DAYS_A_MONTH = 365.25 / 12
_MONTHS_IN = {"M": 1, "Q": 3, "Y": 12, "A": 12}
_MICROSECONDS_IN = {"h": 3600 * 10**6, "min": 60 * 10**6, "s": 10**6, "ms": 1000, "us": 1}
# As pandas spelled them before 2.2.
_OLD_UNITS = {"H": "h", "T": "min", "S": "s", "L": "ms", "U": "us", "N": "ns"}
_MONTHS = "JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC"
_WEEKDAYS = "SUN MON TUE WED THU FRI SAT"


@cache
def admit_every_type() -> None:
    """Polars otherwise refuses a whole table for one interval, or one zone such as +05:30."""
    os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")
    os.environ.setdefault("POLARS_IMPORT_INTERVAL_AS_STRUCT", "1")
    pl.Config.reload_env_vars()


def decoder_of(dtype: pl.DataType, sample: Callable[[], pl.Series]) -> Decoder | None:
    """What makes such a column plain, if it needs it. `sample` gives some of its values."""
    if isinstance(dtype, pl.BaseExtension):
        if dtype.ext_name() == "pandas.period":
            return partial(_period_starts, json.loads(dtype.ext_metadata() or "")["freq"])
        if dtype.ext_name() == "pandas.interval":
            return partial(_ranges, json.loads(dtype.ext_metadata() or "")["closed"])
        return _storage
    if isinstance(dtype, pl.Datetime) and dtype.time_zone not in (None, "UTC"):
        return _in_utc
    if isinstance(dtype, pl.Struct) and [f.name for f in dtype.fields][:-1] == ["months", "days"]:
        return _interval_days if dtype.fields[-1].dtype == pl.Duration else None
    if dtype != pl.Binary:
        return None
    values = sample()
    with suppress(pl.exceptions.PolarsError):  # they are not UTF-8
        if not values.cast(pl.String).str.contains(r"[\x00-\x08]").any():
            return _utf8
    return _uuids if (values.bin.size() == 16).all() else None


def plain(cells: pl.Series) -> pl.Series:
    decode = decoder_of(cells.dtype, lambda: cells.drop_nulls().head(SAMPLED_VALUES))
    return decode(cells).alias(cells.name) if decode else cells


def pandas_categoricals(metadata: str | bytes | None) -> set[str]:
    """The columns that were categorical, by the description that pandas stores with a table."""
    try:
        columns = json.loads(metadata or "")["columns"]
        return {c["field_name"] for c in columns if c["pandas_type"] == "categorical"}
    except (ValueError, LookupError, TypeError):
        return set()


def dictionary_of(array: Any) -> pl.Series:
    """The texts or numbers of an Arrow dictionary in stored order, which Polars does not keep."""
    from arro3.core import DataType, dictionary_dictionary

    if DataType.is_dictionary(array.type):
        values = pl.Series(dictionary_dictionary(array))
        if values.dtype in (pl.String, pl.Boolean) or values.dtype.is_float():
            return values
        # Periods are stored as integers too.
        if values.dtype.is_integer() and b"ARROW:extension:name" not in array.field.metadata:
            return values
    return pl.Series(dtype=pl.String)


def _storage(cells: pl.Series) -> pl.Series:
    return cells.ext.storage()


def _in_utc(cells: pl.Series) -> pl.Series:
    assert isinstance(cells.dtype, pl.Datetime)
    return cells.to_physical().cast(pl.Datetime(cells.dtype.time_unit, "UTC"))


def _interval_days(cells: pl.Series) -> pl.Series:
    months, days, rest = cells.struct.unnest()
    return months * _DAYS_A_MONTH + days + rest.dt.total_microseconds() / MICROSECONDS_A_DAY


def _utf8(cells: pl.Series) -> pl.Series:
    try:
        return cells.cast(pl.String)
    except pl.exceptions.PolarsError as error:
        raise InputError(
            f"Column '{cells.name}' mixes text with bytes that are not UTF-8. "
            "Save it as text, or leave it out with --drop."
        ) from error


def _uuids(cells: pl.Series) -> pl.Series:
    return cells.bin.encode("hex").str.replace("^(.{8})(.{4})(.{4})(.{4})", "$1-$2-$3-$4-")


def _ranges(closed: str, cells: pl.Series) -> pl.Series:
    """As pandas prints them: (0, 10]."""
    left, right = map(as_text, _storage(cells).struct.unnest())
    opening = "[" if closed in ("left", "both") else "("
    return opening + left + ", " + right + ("]" if closed in ("right", "both") else ")")


def _period_starts(frequency: str, cells: pl.Series) -> pl.Series:
    """A period is stored as a count of its unit since 1970; Q-MAR is a year that ends in March."""
    count = _storage(cells)
    unit, _, end = re.sub(r"^\d+", "", frequency).partition("-")
    unit = _OLD_UNITS.get(unit, unit)
    if unit in _MONTHS_IN:
        months = count * _MONTHS_IN[unit] + _MONTHS.split().index(end or "DEC") - 11
        return month_starts(1970, months)
    if unit == "W":
        return (7 * count + _WEEKDAYS.split().index(end or "SUN") - 10).cast(pl.Date)
    if unit == "B":
        weekdays = count + calendar.THURSDAY
        return (weekdays // 5 * 7 + weekdays % 5 - calendar.THURSDAY).cast(pl.Date)
    if unit in _MICROSECONDS_IN:
        return (count * _MICROSECONDS_IN[unit]).cast(pl.Datetime("us"))
    return count.cast(pl.Datetime("ns") if unit == "ns" else pl.Date)


def month_starts(year: int, months: pl.Series) -> pl.Series:
    """The first days of the months that lie so many after January of the year."""
    count = pl.lit(months)
    return pl.select(pl.date(year + count // 12, count % 12 + 1, 1)).to_series()
