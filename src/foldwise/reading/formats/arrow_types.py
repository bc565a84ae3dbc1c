"""Arrow's rarer types as plain ones, and the categories that its dictionaries declare."""

import calendar
import json
import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import polars as pl

from foldwise.errors import InputError
from foldwise.reading.cells.categories import as_text
from foldwise.reading.cells.clocks import with_offset

Decoder = Callable[[pl.Series], pl.Series]

# Enough values to tell what a column of bytes holds.
SAMPLED_VALUES = 1000
_DAYS_IN = {"year": 365.25, "mon": 365.25 / 12, "day": 1, "hour": 1 / 24, "min": 1 / 1440}
_DAYS_IN["sec"] = 1 / 86_400
_ODD_OFFSET = re.compile(r"([+-])(\d\d):?(?!00)(\d\d)")
_MONTHS_IN = {"M": 1, "Q": 3, "Y": 12, "A": 12}
_MICROSECONDS_IN = {"h": 3600 * 10**6, "min": 60 * 10**6, "s": 10**6, "ms": 1000, "us": 1}
# As pandas spelled them before 2.2.
_OLD_UNITS = {"H": "h", "T": "min", "S": "s", "L": "ms", "U": "us", "N": "ns"}
_MONTHS = "JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC"
_WEEKDAYS = "SUN MON TUE WED THU FRI SAT"


def is_beyond_polars(dtype: Any) -> bool:
    """Of an arro3 type. Polars refuses a whole table for one interval, or a zone such as +05:30."""
    return bool(type(dtype).is_interval(dtype) or _ODD_OFFSET.fullmatch(dtype.tz or ""))


def within_polars(array: Any) -> pl.Series:
    """An arro3 array that `is_beyond_polars`: intervals as days, and times as ISO text."""
    from arro3.core import DataType

    if not (zone := _ODD_OFFSET.fullmatch(array.type.tz or "")):
        text = pl.Series(array.cast(DataType.string()))  # such as "3 mons 2 days"
        counts = {unit: text.str.extract(rf"(\S+) {unit}").cast(pl.Float64) for unit in _DAYS_IN}
        days = pl.DataFrame([(counts[u] * _DAYS_IN[u]).alias(u) for u in counts]).sum_horizontal()
        return days.set(text.is_null(), None)
    minutes = int(zone[1] + "1") * (60 * int(zone[2]) + int(zone[3]))
    utc = pl.Series(array.cast(DataType.timestamp("us", tz="UTC"))).dt.replace_time_zone(None)
    return with_offset(utc.dt.offset_by(f"{minutes}m"), pl.repeat(minutes, len(utc), eager=True))


def decoder_of(dtype: pl.DataType, sample: Callable[[], pl.Series]) -> Decoder | None:
    """What makes such a column plain, if it needs it. `sample` gives some of its values."""
    if isinstance(dtype, pl.BaseExtension):
        if dtype.ext_name() == "pandas.period":
            return partial(_period_starts, json.loads(dtype.ext_metadata() or "")["freq"])
        if dtype.ext_name() == "pandas.interval":
            return partial(_ranges, json.loads(dtype.ext_metadata() or "")["closed"])
        return _storage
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


def pandas_categoricals(metadata: str | bytes | None) -> dict[str, bool]:
    """Whether each column that was categorical was ordered, as pandas describes a table."""
    try:
        columns = json.loads(metadata or "")["columns"]
        own = (c for c in columns if c["pandas_type"] == "categorical")
        return {c["field_name"]: bool((c.get("metadata") or {}).get("ordered")) for c in own}
    except (ValueError, LookupError, TypeError):
        return {}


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


def _utf8(cells: pl.Series) -> pl.Series:
    try:
        return cells.cast(pl.String)
    except pl.exceptions.PolarsError as error:
        raise InputError.saying(
            "Column '{name}' mixes text with bytes that are not UTF-8. Save it as text, or "
            "leave it out with --drop.",
            name=cells.name,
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
