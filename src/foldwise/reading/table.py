"""A table whose columns have been given types, cut into partitions that load on demand."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

import polars as pl
from msgspec import Struct

from foldwise.notes import Note
from foldwise.numerics.arrays import Array
from foldwise.reading.levels import LevelRule

Kind = Literal["number", "date", "label", "boolean"]

# Runs a function on each item, wherever the rows live, and yields the results in order.
Mapper = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]
Locate = Callable[[int], str]  # as `Partition.locate`


class Notation(Struct, frozen=True, omit_defaults=True):
    """How a column's numbers, dates or codes were written. None is what its cells did not show."""

    decimal: Literal[".", ","] | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    unit: str | None = None
    zone: str | None = None  # of stored times, such as Europe/Berlin
    offsets: tuple[int, ...] = ()  # of other times, in minutes east of UTC
    local: bool = False  # whether times are read on that clock, and not in UTC
    # Of a column with value labels: each code's level, or else the codes that are missing.
    value_labels: dict[str, str] | None = None
    missing_codes: tuple[str, ...] | None = None

    @property
    def is_zoned(self) -> bool:
        """Whether its clock differs from UTC."""
        return bool(self.zone or any(self.offsets))


class Partition(Protocol):
    """Consecutive rows. One that refers to files can be sent to another process."""

    @property
    def start(self) -> int:
        """The 0-based position of its first row among the table's data rows."""

    @property
    def rows(self) -> int: ...

    def load(self, columns: Sequence[str]) -> pl.DataFrame:
        """The typed columns, with null for every missing cell.

        A number is a finite Float64 (Float32 if stored so). A date is Float64 days since
        1970-01-01, in UTC unless its notation is `local`. A label is a String, trimmed and
        composed. A boolean is the String "False" or "True".
        """

    def load_numbers(self, columns: Sequence[str]) -> Array:
        """Columns of numbers or dates as a read-only matrix of rows × columns, NaN where missing.

        It is float32 if all of them are stored so. Neighbours in a pandas frame are not copied.
        """

    def number_runs(self, columns: Sequence[str]) -> list[Array]:
        """`load_numbers` as runs of neighbouring columns, which are not copied into one matrix.

        They may still hold an infinity. Whoever finds one calls `load_numbers`, which refuses it.
        """

    def locate(self, row: int) -> str:
        """Where a user finds this partition's 0-based `row`: "line 21", "row 7 of a.parquet"."""


@dataclass(frozen=True)
class Table:
    """The typed columns by name, with their rows in partitions and notes on how they were read."""

    kinds: dict[str, Kind]
    partitions: Sequence[Partition]
    notes: tuple[Note, ...]
    notations: Mapping[str, Notation]  # of numbers, dates, and the labels that have one
    level_rules: Mapping[str, LevelRule]  # of every column
    # What the categories of a categorical column were before they became labels.
    category_kinds: Mapping[str, Kind] = field(default_factory=dict)

    @property
    def rows(self) -> int:
        return sum(partition.rows for partition in self.partitions)
