"""Categories that the data declares, as an Enum of their text in the declared order."""

from collections.abc import Sequence
from itertools import chain

import polars as pl

from foldwise.reading.table import Kind


def as_text(values: pl.Series) -> pl.Series:
    """Values of any type as people write them: 3 for 3.0, and a day without its midnight."""
    if values.dtype == pl.String:
        return values
    if values.dtype == pl.Boolean:
        return pl.Series(values.name, ["False", "True"]).gather(values.cast(pl.UInt32))
    if values.dtype == pl.Duration:
        return values.dt.to_string("polars")
    if getattr(values.dtype, "time_zone", None):
        values = values.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    text = values.cast(pl.String)
    if values.dtype == pl.Datetime:
        return text.str.replace(r"\.0+$", "").str.replace(" 00:00:00$", "")
    has_point = values.dtype.is_float() or values.dtype == pl.Decimal
    return text.str.replace(r"\.0+$", "") if has_point else text


def enum_of(*levels: pl.Series) -> pl.Enum:
    """Of these values, in the order in which they first come."""
    return pl.Enum(pl.concat(map(as_text, levels)).drop_nulls().unique(maintain_order=True))


def category_kind(dtype: pl.DataType, *, ordered: bool) -> Kind | None:
    """What the categories were. Labels are told only where their order is not meant."""
    if dtype.is_numeric() or dtype == pl.Boolean:
        return "number" if dtype.is_numeric() else "boolean"
    return None if ordered else "label"


def merge_enums(enums: Sequence[pl.Enum]) -> pl.Enum:
    """For parts of a table that each declare their own categories."""
    orders = sorted((enum.categories.to_list() for enum in enums), key=len, reverse=True)
    levels = list(dict.fromkeys(chain(*orders)))
    numeric = not pl.Series(levels, dtype=pl.String).cast(pl.Float64, strict=False).has_nulls()
    key = float if numeric else str
    if all(order == sorted(order, key=key) for order in orders):
        levels.sort(key=key)
    return pl.Enum(levels)
