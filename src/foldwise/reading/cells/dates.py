"""Dates as people write them, read in each order of day, month and year."""

import re

import polars as pl

from foldwise.arguments import DATE_ORDERS

MICROSECONDS_A_DAY = 86_400_000_000

_MONTHS = [
    "january", "february", "march", "april", "may", "june",
    "july", "august", "september", "october", "november", "december",
]  # fmt: skip
_MONTH_NUMBERS = {
    spelling: str(number)
    for number, month in enumerate(_MONTHS, 1)
    for spelling in (month, month[:3], month[:4])
}
_MONTH = "(" + "|".join(sorted(_MONTH_NUMBERS, key=len, reverse=True)) + r")\.?"
_DAY = r"([0-9]{1,2})(?:st|nd|rd|th|\.)?"
_YEAR = r"([0-9]{4}|[0-9]{2})"
_FULL_YEAR = r"((?:1[5-9]|2[0-2])[0-9]{2})"
# Spellings whose order is certain, and their rewriting as year~month~day.
_CERTAIN = [
    (r"^([0-9]{4}) ?[-/.년年] ?([0-9]{1,2}) ?[-/.월月] ?([0-9]{1,2}) ?[.일日]?$", "${1}~${2}~${3}"),
    (rf"^{_FULL_YEAR}(?:[-/m]| ?[년年] ?)(0[1-9]|1[0-2]) ?[월月]?$", "${1}~${2}~1"),
    (rf"^{_FULL_YEAR} ?[년年] ?([1-9]) ?[월月]$", "${1}~${2}~1"),
    (rf"^(0?[1-9]|1[0-2])/{_FULL_YEAR}$", "${2}~${1}~1"),
    (rf"^{_FULL_YEAR}([0-9]{{2}})([0-9]{{2}})$", "${1}~${2}~${3}"),
    (rf"^{_DAY}[-/ ]?{_MONTH}[-/, ]*{_YEAR}$", "${3}~${2}~${1}"),
    (rf"^{_MONTH}[-/ ]{_DAY}[-/, ]+{_YEAR}$", "${3}~${1}~${2}"),
    (rf"^{_FULL_YEAR}[-/ ]{_MONTH}[-/ ]{_DAY}$", "${1}~${2}~${3}"),
    (rf"^{_MONTH}[-/, ]+{_FULL_YEAR}$", "${2}~${1}~1"),
]
_UNCERTAIN = r"^(?:[0-9]{1,2}[-/][0-9]{1,2}[-/][0-9]{2}|[0-9]{2}\.[0-9]{2}\.[0-9]{2}"
_UNCERTAIN += r"|[0-9]{1,2}[-/.] ?[0-9]{1,2}[-/.] ?[0-9]{4})$"
_WEEKDAY = (
    r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[., ]+| ?\([월화수목금토일]\)| [월화수목금토일]요일"
)
_CLOCK = (
    r"^(?<day>.*?)(?:(?:,? |t)(?<early_half>오전|오후|am|pm)? ?(?<hour>[01]?[0-9]|2[0-3])"
    r":(?<minute>[0-5][0-9])(?::(?<second>[0-5][0-9](?:[.,][0-9]+)?))? ?(?<half>am|pm)?"
    r" ?(?:z|utc|gmt)?(?:(?<east>[+-])(?<zone_hour>[0-9]{1,2}):?(?<zone_minute>[0-9]{2})?)?"
    r"(?: utc)?)?$"
)
MAY_BE_DATE = (
    r"(?i)\d ?[-/.년年／．] ?\d|^\d{8}(?:$|[ t])|^\d{4}m\d"
    r"|(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec).*\d"
)
_ISO = re.compile(
    r"[0-9]{4}-(?:0[1-9]|1[0-2])-(?:0[1-9]|[12][0-9]|3[01])"
    r"(?:([ T])[0-2][0-9](?::[0-5][0-9]){2}(\.[0-9]+)?(Z?))?"
)


def elapsed_days(moments: pl.Series) -> pl.Series:
    """Days since 1970-01-01 UTC, of a Date or Datetime column."""
    return days_of(moments.dt.epoch("us"))


def days_of(microseconds: pl.Series) -> pl.Series:
    # Whole days apart from the rest, so that midnight is exactly a whole number.
    days = (microseconds // MICROSECONDS_A_DAY).cast(pl.Float64)
    return days + (microseconds % MICROSECONDS_A_DAY) / MICROSECONDS_A_DAY


def iso_format(cells: pl.Series) -> str | None:
    """The first cell's format, if a program wrote the column: every cell is ISO 8601."""
    first = _ISO.fullmatch(str(cells.first(ignore_nulls=True)))
    if not first or not cells.str.contains(f"^{_ISO.pattern}$").all():
        return None
    clock = f"{first[1]}%H:%M:%S{'%.f' if first[2] else ''}{first[3]}" if first[1] else ""
    return f"%Y-%m-%d{clock}"


def read_iso_dates(cells: pl.Series) -> pl.Series | None:
    """The quick way to elapsed days, or None if it does not serve every cell."""
    if (spelling := iso_format(cells)) is None:
        return None
    repeats = "%H" not in spelling
    moments = cells.str.to_datetime(spelling, time_unit="us", strict=False, cache=repeats)
    return elapsed_days(moments) if moments.null_count() == cells.null_count() else None


def read_dates(cells: pl.Series) -> pl.DataFrame:
    """For each trimmed cell, its elapsed days under each of DATE_ORDERS, or null."""
    if (days := read_iso_dates(cells)) is not None:
        return pl.DataFrame(dict.fromkeys(DATE_ORDERS, days))
    nothing = pl.repeat(None, len(cells), dtype=pl.Float64, eager=True)
    if not len(rows := cells.str.contains(MAY_BE_DATE).arg_true()):
        return pl.DataFrame(dict.fromkeys(DATE_ORDERS, nothing))
    found = _read_spelled(cells.gather(rows))
    return pl.DataFrame({order: nothing.clone().scatter(rows, found[order]) for order in found})


def _read_spelled(cells: pl.Series) -> dict[str, pl.Series]:
    text = cells.str.normalize("NFKC").str.to_lowercase().str.replace_all(r"\s+", " ")
    parts = text.str.replace(_WEEKDAY, "").str.extract_groups(_CLOCK).struct.unnest()
    days = parts.select("day").join(
        _calendar(parts["day"].unique()), on="day", how="left", maintain_order="left"
    )
    clock = parts.select(_clock_microseconds()).to_series()
    return {order: days_of(days[order] + clock) for order in DATE_ORDERS}


def _calendar(days: pl.Series) -> pl.DataFrame:
    """Midnight of each distinct day in microseconds, under each order."""
    rewritten = days
    for pattern, replacement in _CERTAIN:
        rewritten = rewritten.str.replace(pattern, replacement)
    certain = rewritten != days
    fields = rewritten.str.extract_groups(r"^(?<a>\d+)\W+(?<b>\w+)\W+(?<c>\d+)$").struct.unnest()
    frame = fields.with_columns(day=days, certain=certain, open=days.str.contains(_UNCERTAIN))

    def midnight(year: str, month: str, day: str) -> pl.Expr:
        digits, number = pl.col(year).str.len_bytes(), pl.col(year).cast(pl.Int32, strict=False)
        century = pl.when(digits == 4).then(0).when(digits == 2)
        full_year = number + century.then(pl.when(number < 69).then(2000).otherwise(1900))
        parts = [full_year, pl.col(month).replace(_MONTH_NUMBERS), pl.col(day)]
        spelled = pl.concat_str(parts, separator="-")
        return spelled.str.to_date("%Y-%m-%d", strict=False).dt.epoch("us")

    readings = {"dmy": midnight(*"cba"), "mdy": midnight(*"cab"), "ymd": midnight(*"abc")}
    return frame.select(
        "day",
        **{
            order: pl.when("certain").then(readings["ymd"]).when("open").then(reading)
            for order, reading in readings.items()
        },
    )


def _clock_microseconds() -> pl.Expr:
    def number(name: str) -> pl.Expr:
        return pl.col(name).str.replace(",", ".").cast(pl.Float64).fill_null(0)

    half = pl.coalesce("half", "early_half")
    afternoon = half.is_in(["pm", "오후"]).cast(pl.Float64) * 12
    hour = pl.when(half.is_null()).then(number("hour")).otherwise(number("hour") % 12 + afternoon)
    east = pl.when(pl.col("east") == "-").then(-1).otherwise(1)
    minutes = hour * 60 + number("minute")
    minutes -= east * (number("zone_hour") * 60 + number("zone_minute"))
    return ((minutes * 60 + number("second")) * 1e6).round().cast(pl.Int64)
