"""Dates as people write them, read in each order of day, month and year."""

import re

import polars as pl

from foldwise.arguments import DATE_ORDERS
from foldwise.reading.cells.clocks import ZONE, on_clock, stored_microseconds, written_offsets
from foldwise.reading.table import Notation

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
# 2020.03, which is a number too. As a number, October has lost its last digit.
DOTTED_MONTH = rf"^{_FULL_YEAR}\.(?:0[1-9]|1[0-2]?)$"


def _period(first_month: int, *spellings: str) -> list[tuple[str, str]]:
    return [(f"^{spelling}$", f"${{1}}~{first_month}~1") for spelling in spellings]


def _quarter(n: int) -> list[tuple[str, str]]:
    after = rf"{_FULL_YEAR}(?:[. ] ?{n}/4|[-/._년]? ?(?:q{n}|{n}q|제? ?{n}(?:/4)? ?분기))"
    return _period(3 * n - 2, after, rf"(?:q{n}|{n}q)[-/ ]?{_FULL_YEAR}")


def _half(n: int, word: str) -> list[tuple[str, str]]:
    after = rf"{_FULL_YEAR}(?:[. ] ?{n}/2|[-/._년]? ?(?:[hs]{n}|{n}h|{word}))"
    return _period(6 * n - 5, after, rf"(?:h{n}|{n}h)[-/ ]{_FULL_YEAR}")


# Spellings whose order is certain, and their rewriting as year~month~day.
_CERTAIN = [
    *(spelling for n in (1, 2, 3, 4) for spelling in _quarter(n)),
    *_half(1, "상반기"),
    *_half(2, "하반기"),
    *_period(10, rf"{_FULL_YEAR}\.1"),
    (r"^([0-9]{4}) ?[-/.년年] ?([0-9]{1,2}) ?[-/.월月] ?([0-9]{1,2}) ?[.일日]?$", "${1}~${2}~${3}"),
    (rf"^{_FULL_YEAR}(?:[-/.m]| ?[.년年] ?)(0[1-9]|1[0-2]) ?[.월月]?$", "${1}~${2}~1"),
    (rf"^{_FULL_YEAR}(?:\. |m)([1-9])\.?$", "${1}~${2}~1"),
    (rf"^{_FULL_YEAR} ?[년年] ?([1-9]) ?[월月]$", "${1}~${2}~1"),
    (rf"^(0?[1-9]|1[0-2])[-/]{_FULL_YEAR}$", "${2}~${1}~1"),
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
# Other spellings of a time, and their rewriting with colons.
_TIMES = [
    (r"^([0-9]{8})[t ]([0-9]{2})([0-9]{2})([0-9]{2})", "${1} ${2}:${3}:${4}"),
    (r"^([0-9]{8})[t ]([0-9]{2})([0-9]{2})", "${1} ${2}:${3}"),
    (r"^([0-9]{4}[-/.][0-9]{2}[-/.][0-9]{2})[t :]([0-9]{2})$", "${1} ${2}:00"),
    (r"([0-9])시$", "${1}:00"),
    (r"([0-9])시 ?([0-9]{2})분$", "${1}:${2}"),
    (r"([0-9])시 ?([0-9])분$", "${1}:0${2}"),
]
_CLOCK = (
    r"^(?<day>.*?)(?:(?:,? |t)(?<early_half>오전|오후|am|pm)? ?(?<hour>[01]?[0-9]|2[0-4])"
    r":(?<minute>[0-5][0-9])(?::(?<second>[0-5][0-9](?:[.,][0-9]+)?))? ?(?<half>am|pm)?"
    rf"{ZONE})?$"
)
MAY_BE_DATE = (
    r"(?i)\d ?[-/.년年／．] ?\d|^\d{8}(?:$|[ t])|^\d{4}m\d|분기$|반기$|^\d{4} \d/"
    r"|^\d{4}[-/._]? ?(?:[qhs]\d|\d[qh])$|^(?:[qh]\d|\d[qh])[-/ ]?\d{4}$"
    r"|(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec).*\d"
)
_ISO_ZONE = r"(?:Z|[+-][01][0-9]:[0-5][0-9])"
_ISO = re.compile(
    r"[0-9]{4}-(?:0[1-9]|1[0-2])-(?:0[1-9]|[12][0-9]|3[01])"
    rf"(?:([ T])[0-2][0-9](?::[0-5][0-9]){{2}}(?:\.[0-9]+)?{_ISO_ZONE}?)?"
)


def elapsed_days(moments: pl.Series, clock: Notation | None = None) -> pl.Series:
    """Days since 1970-01-01 of a Date or Datetime column: in UTC, unless a `clock` is given."""
    return days_of(stored_microseconds(moments, clock))


def days_of(microseconds: pl.Series) -> pl.Series:
    # Whole days apart from the rest, so that midnight is exactly a whole number.
    days = (microseconds // MICROSECONDS_A_DAY).cast(pl.Float64)
    return days + (microseconds % MICROSECONDS_A_DAY) / MICROSECONDS_A_DAY


def iso_format(cells: pl.Series) -> str | None:
    """The first cell's format, if a program wrote the column: every cell is ISO 8601."""
    first = _ISO.fullmatch(str(cells.first(ignore_nulls=True)))
    if not first or not cells.str.contains(f"^{_ISO.pattern}$").all():
        return None
    return f"%Y-%m-%d{first[1]}%H:%M:%S%.f" if first[1] else "%Y-%m-%d"


def iso_offsets(cells: pl.Series) -> pl.Series | None:
    """`written_offsets` of a column that has an `iso_format`, or None if no cell has one."""
    return written_offsets(cells) if cells.str.contains(f"{_ISO_ZONE}$").any() else None


def read_iso_dates(cells: pl.Series, clock: Notation | None = None) -> pl.Series | None:
    """The quick way to elapsed days, or None if it does not serve every cell."""
    if (spelling := iso_format(cells)) is None:
        return None
    repeats = "%H" not in spelling
    if (offsets := iso_offsets(cells)) is not None:
        cells = cells.str.replace(f"{_ISO_ZONE}$", "")
    moments = cells.str.to_datetime(spelling, time_unit="us", strict=False, cache=repeats)
    if moments.null_count() > cells.null_count():
        return None
    written = moments.dt.epoch("us")
    return days_of(written if offsets is None else on_clock(written, offsets, clock))


def read_dates(cells: pl.Series, clock: Notation | None = None) -> pl.DataFrame:
    """For each trimmed cell, its elapsed days under each of DATE_ORDERS, or null.

    They are in UTC, unless a `clock` is given.
    """
    if (days := read_iso_dates(cells, clock)) is not None:
        return pl.DataFrame(dict.fromkeys(DATE_ORDERS, days))
    nothing = pl.repeat(None, len(cells), dtype=pl.Float64, eager=True)
    if not len(rows := cells.str.contains(MAY_BE_DATE).arg_true()):
        return pl.DataFrame(dict.fromkeys(DATE_ORDERS, nothing))
    found = _read_spelled(cells.gather(rows), clock)
    return pl.DataFrame({order: nothing.clone().scatter(rows, found[order]) for order in found})


def _read_spelled(cells: pl.Series, clock: Notation | None) -> dict[str, pl.Series]:
    text = cells.str.normalize("NFKC").str.to_lowercase().str.replace_all(r"\s+", " ")
    text = text.str.replace(_WEEKDAY, "")
    for pattern, replacement in _TIMES:
        text = text.str.replace(pattern, replacement)
    parts = text.str.extract_groups(_CLOCK).struct.unnest()
    days = parts.select("day").join(
        _calendar(parts["day"].unique()), on="day", how="left", maintain_order="left"
    )
    time, offsets = parts.select(_clock_microseconds()).to_series(), written_offsets(text)
    return {order: days_of(on_clock(days[order] + time, offsets, clock)) for order in DATE_ORDERS}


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
    time = (((hour * 60 + number("minute")) * 60 + number("second")) * 1e6).round().cast(pl.Int64)
    return pl.when(time <= MICROSECONDS_A_DAY).then(time)  # 24:00 ends the day, and 24:30 is none
