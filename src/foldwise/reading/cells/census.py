"""What a column of text holds, as small counts that add up over pieces."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations

import polars as pl

from foldwise.arguments import DATE_ORDERS
from foldwise.reading.cells.clocks import written_offsets
from foldwise.reading.cells.dates import (
    DOTTED_MONTH,
    MAY_BE_DATE,
    iso_format,
    iso_offsets,
    read_dates,
)
from foldwise.reading.cells.numbers import FLAG, LEADING_ZERO, MAY_BE_NUMBER, read_numbers
from foldwise.reading.cells.vocabulary import CLOCK_TIME, PADDING, missing_values
from foldwise.reading.names import unnamed
from foldwise.reading.storage.pieces import Piece

# Enough distinct values to tell a few stray words from a column of codes.
MOST_EXAMPLES = 24
_MAY_BE_VALUE = rf"{MAY_BE_NUMBER}|(?i:^[+-]?(?:inf|nan))|{MAY_BE_DATE}"
_FEWEST_UNIFORM = 1000
_CODE = r"^[A-Za-z_-]*[0-9][A-Za-z0-9_-]*$"
_START_OF_2040 = 25_567  # days since 1970
_REGION = r"^[A-Z]{2,5}$|(?i)^(?:europe|asia|africa|oceania)$"


@dataclass(frozen=True)
class CellCount:
    """How many cells are of one sort, and the first distinct ones with their rows."""

    count: int = 0
    examples: dict[str, int] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return self.count > 0

    def __add__(self, other: "CellCount") -> "CellCount":
        examples: dict[str, int] = {}
        for value, row in sorted(
            [*self.examples.items(), *other.examples.items()], key=lambda example: example[1]
        ):
            if len(examples) < MOST_EXAMPLES:
                examples.setdefault(value, row)
        return CellCount(self.count + other.count, examples)

    @property
    def first(self) -> tuple[str, int]:
        return next(iter(self.examples.items()))


class Census(dict[str, CellCount]):
    """Counts by sort of cell. All but the first two count only cells that have a value.

    spelled_missing, untidy (as a label it might not stay as written);
    present, boolean, region (a code like EU, beside which NA is one too), plus;
    number, not_number, zero_led, point_only, comma_only, either_mark, no_unit, "unit kg",
    flagged, dotted_month (2020.03), short_month (2020.3), late_month (2020.11);
    beside times: ratio (1:80), seconds (1:02:03), over_a_day (59:30);
    date, not_date, "not dmy" (a date, but not in that order), "dmy mdy" (the two differ),
    "late dmy" (in that order, a two-digit year that is read as far in the future),
    "offset 540" (a time that is so many minutes east of UTC).
    """

    def __missing__(self, sort: str) -> CellCount:
        return CellCount()

    def merge(self, other: "Census") -> None:
        for sort, count in other.items():
            self[sort] += count

    @property
    def units(self) -> dict[str, CellCount]:
        found = {sort[5:]: count for sort, count in self.items() if sort.startswith("unit ")}
        return dict(sorted(found.items(), key=lambda unit: unit[1].first[1]))

    @property
    def offsets(self) -> tuple[int, ...]:
        return tuple(sorted(int(sort[7:]) for sort in self if sort.startswith("offset ")))


def is_missing(trimmed: pl.Series, na: Sequence[str]) -> pl.Series:
    return trimmed.str.to_lowercase().is_in(missing_values(na)).fill_null(True)


def census_of_piece(columns: Sequence[str], na: Sequence[str], piece: Piece) -> dict[str, Census]:
    return {
        cells.name: census_of_column(unnamed(cells).cast(pl.String), piece.start, na)
        for cells in piece.read(columns)
    }


def census_of_column(cells: pl.Series, start: int = 0, na: Sequence[str] = ()) -> Census:
    if not na and (uniform := _uniform_census(cells, start)):
        return uniform
    distinct = (
        cells.to_frame("value")
        .with_row_index("row")
        .group_by("value", maintain_order=True)
        .agg(pl.col("row").first(), count=pl.len())
        .with_columns(pl.col("value").str.strip_chars(PADDING), written="value")
    )
    census = Census()

    def count(sort: str, chosen: pl.Series) -> None:
        if chosen.any():
            found = distinct.filter(chosen)
            first = found.head(MOST_EXAMPLES)
            examples = zip(first["value"].str.head(60), first["row"], strict=True)
            rows = {value: start + row for value, row in reversed(list(examples))}
            census[sort] += CellCount(int(found["count"].sum()), rows)

    missing = is_missing(distinct["value"], na)
    count("spelled_missing", missing & (distinct["value"] != ""))
    written = distinct["written"]
    changes = (written != distinct["value"]) | written.str.contains(r"[.,][0-9]|[^ -~]")
    count("untidy", changes | (missing & written.is_not_null()))
    distinct = distinct.filter(~missing)
    values = distinct["value"]
    if values.is_empty():
        return census
    count("present", values.is_not_null())
    count("boolean", values.str.contains("(?i)^(?:true|false)$"))
    count("region", values.str.contains(_REGION) & ~values.is_in(["YES", "NO"]))
    count("plus", values == "+")
    if not values.str.contains(_MAY_BE_VALUE).any():
        census["not_number"] = census["not_date"] = census["present"]
        return census

    point, comma, unit = read_numbers(values)
    number = point.is_not_null() | comma.is_not_null()
    count("number", number)
    count("not_number", ~number)
    if number.any():
        count("zero_led", values.str.contains(LEADING_ZERO))
        count("point_only", number & comma.is_null())
        count("comma_only", number & point.is_null())
        count("either_mark", point != comma)
        count("no_unit", unit.is_null() & (point.fill_null(comma) != 0))
        for name in unit.filter(number).drop_nulls().unique():
            count(f"unit {name}", number & (unit == name))
        count("flagged", number & values.str.contains(FLAG))
        count("dotted_month", values.str.contains(DOTTED_MONTH))
    if census["dotted_month"]:
        count("short_month", values.str.contains(r"^[0-9]{4}\.[2-9]$"))
        count("late_month", values.str.contains(r"^[0-9]{4}\.1[12]$"))
    if values.str.contains(":", literal=True).any():
        count("ratio", ~number & values.str.contains(r"^[0-9]+:[0-9]+$"))
    if census[f"unit {CLOCK_TIME}"]:
        count("seconds", values.str.contains(":..:"))
        count("over_a_day", values.str.contains(r"^(?:2[5-9]|[3-9][0-9]):..$"))
    # These are read as dates too, where a model asks for one.
    if (
        number.all()
        and not values.str.contains(rf"^[0-9]{{8}}$|^[0-9]{{4}}\. |{DOTTED_MONTH}").any()
    ):
        census["not_date"] = census["present"]
        return census

    dates = read_dates(values)
    date = dates.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
    count("date", date)
    count("not_date", ~date)
    if date.any():
        short_year = ~values.str.contains(r"^[^:]*\d{4}")
        for order in DATE_ORDERS:
            count(f"late {order}", short_year & (dates[order] >= _START_OF_2040))
            count(f"not {order}", date & dates[order].is_null())
        for order, other in combinations(DATE_ORDERS, 2):
            count(f"{order} {other}", dates[order] != dates[other])
        offsets = written_offsets(values)
        for minutes in offsets.filter(date).drop_nulls().unique():
            count(f"offset {minutes}", date & (offsets == minutes))
    return census


def _uniform_census(cells: pl.Series, start: int) -> Census | None:
    """Timestamps and identifiers have too many distinct values to look at each one closely."""
    if len(cells) < _FEWEST_UNIFORM:
        return None
    rows = cells.head(_FEWEST_UNIFORM).arg_unique().head(MOST_EXAMPLES + 1)
    first = zip(cells.gather(rows), rows, strict=True)
    every = CellCount() + CellCount(
        cells.count(), {cell[:60]: start + row for cell, row in first if cell}
    )
    if iso_format(cells):
        census = Census(present=every, date=every, not_number=every)
        if (offsets := iso_offsets(cells)) is not None:
            for minutes in offsets.drop_nulls().unique():
                at = (offsets == minutes).arg_true()
                census[f"offset {minutes}"] = CellCount(len(at), {cells[at[0]]: start + at[0]})
        return census
    varied = len(every.examples) == MOST_EXAMPLES
    if varied and cells.str.contains(_CODE).all() and not cells.str.contains(_MAY_BE_VALUE).any():
        return Census(present=every, not_date=every, not_number=every)
    return None


def decimal_marks(census: Census) -> set[str]:
    """The marks that a column of numbers proves its file to use."""
    if census["number"].count <= census["not_number"].count:
        return set()
    return {mark for mark, sort in [(".", "point_only"), (",", "comma_only")] if census[sort]}
