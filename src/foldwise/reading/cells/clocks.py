"""Times that have a zone or an offset, as UTC or on the clock of a model's training table."""

import re

import polars as pl

from foldwise.reading.table import Notation

_MICROSECONDS_A_MINUTE = 60_000_000
ZONE = (
    r" ?(?<utc>z|utc|gmt)?"
    r"(?:(?<east>[+-])(?<zone_hour>[0-9]{1,2}):?(?<zone_minute>[0-9]{2})?)?(?: utc)?"
)
_AFTER_A_TIME = rf"(?i)(?::[0-9]{{2}}|[0-9]{{8}}[t ][0-9]{{4}})[0-9:.,]* ?(?:[ap]m)?(?<all>{ZONE})$"


def written_offsets(cells: pl.Series) -> pl.Series:
    """Each time's minutes east of UTC, or null where its text names none."""
    zones = cells.str.extract(_AFTER_A_TIME)
    distinct = zones.drop_nulls().unique()
    parts = distinct.str.to_lowercase().str.extract_groups(f"^{ZONE}$").struct.unnest()
    hours, minutes = (pl.col(n).cast(pl.Int64).fill_null(0) for n in ("zone_hour", "zone_minute"))
    east = pl.when(pl.col("east") == "-").then(-1).otherwise(1) * (60 * hours + minutes)
    named = pl.col("east").is_not_null() | pl.col("utc").is_not_null()
    offsets = parts.select(pl.when(named).then(east)).to_series()
    return zones.replace_strict(distinct, offsets, default=None, return_dtype=pl.Int64)


def stored_clock(dtype: pl.DataType) -> Notation:
    """The zone of a stored column. Polars holds the offset +09:00 as the zone Etc/GMT-9."""
    zone = getattr(dtype, "time_zone", None)
    if fixed := re.fullmatch(r"(?:Etc/)?UTC|Etc/GMT([+-]\d+)", zone or ""):
        return Notation(offsets=(-60 * int(fixed[1] or 0),))
    return Notation(zone=zone)


def stored_microseconds(moments: pl.Series, clock: Notation | None) -> pl.Series:
    """Since 1970, of a Date or Datetime column: in UTC, unless a `clock` is given."""
    utc = moments.dt.epoch("us")
    if clock is None or getattr(moments.dtype, "time_zone", None) is None:
        return utc
    written = moments.dt.replace_time_zone(None).dt.epoch("us")
    return on_clock(written, (written - utc) // _MICROSECONDS_A_MINUTE, clock)


def on_clock(written: pl.Series, offsets: pl.Series, clock: Notation | None) -> pl.Series:
    """Microseconds as `written`, moved to the `clock`, or else to UTC. With no offset they stay."""
    utc = written - offsets.fill_null(0) * _MICROSECONDS_A_MINUTE
    if clock is None:
        return utc
    if clock.zone:
        there = utc.cast(pl.Datetime("us", "UTC")).dt.convert_time_zone(clock.zone)
        moved = there.dt.replace_time_zone(None).dt.epoch("us")
        return moved.zip_with(offsets.is_not_null(), written)
    if len(clock.offsets) != 1:
        return written
    # Another offset may be the same place in summer, but UTC says nothing of the place.
    [trained] = clock.offsets
    moves = (offsets * trained == 0).fill_null(False)
    return (utc + trained * _MICROSECONDS_A_MINUTE).zip_with(moves, written)


def with_offset(moments: pl.Series, offsets: pl.Series) -> pl.Series:
    """Local times as ISO text, for the zones that Polars cannot hold, such as +05:30."""
    distinct = offsets.drop_nulls().unique()
    texts = [f"{'-' if m < 0 else '+'}{abs(m) // 60:02}:{abs(m) % 60:02}" for m in distinct]
    zones = offsets.replace_strict(distinct, texts, default=None, return_dtype=pl.String)
    return moments.dt.to_string("%Y-%m-%d %H:%M:%S%.f") + zones
