"""Each date's `holiday` label: a country's named days, and those that the training rows show."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from foldwise.columns.derived.days import ORDINARY, Day
from foldwise.columns.derived.expressions import Derivation, Expression
from foldwise.columns.public_holidays import public_holidays
from foldwise.columns.standing_out import standing_out
from foldwise.engine.places.source import Place
from foldwise.engine.rows.from_table import Assignment
from foldwise.errors import InputError
from foldwise.numerics.arrays import Array
from foldwise.reading.table import Partition, Table

_MOST_CLASSES = 10
_YEARS = -25_000, 80_000  # in days since 1970. Dates beyond these are placeholders


@dataclass(frozen=True)
class _DailySums:
    assignment: Assignment
    column: str

    def __call__(self, partition: Partition) -> pl.DataFrame:
        selection, classes = self.assignment.selection, len(self.assignment.outcome.classes)
        frame = partition.load(list(dict.fromkeys([*selection.columns, self.column])))
        y, w, cells = self.assignment.assign(frame, partition)
        if selection.exposure is not None:
            exposure = np.where(w > 0, frame[selection.exposure].cast(pl.Float64).to_numpy(), 1)
            y, w = y / exposure, w * exposure
        series = [y == k for k in range(min(classes, _MOST_CLASSES))] if classes > 2 else [y]
        sums = {f"y{k}": w * own for k, own in enumerate(series)}
        rows = pl.DataFrame({"date": frame[self.column].floor(), "cell": cells, "w": w, **sums})
        rows = rows.filter(pl.col("w") > 0, pl.col("date").is_between(*_YEARS))
        return rows.cast({"date": pl.Int64, "cell": pl.Int64}).group_by("date", "cell").sum()


@dataclass(frozen=True)
class Holidays:
    """Of one column of dates."""

    column: str
    sums: pl.DataFrame  # of the weights and the weighted target, by date and cell
    named: tuple[Day, ...]
    learned: tuple[Day, ...] = ()

    @property
    def derivation(self) -> Derivation:
        dates = Expression("column", column=self.column, kind="date")
        expression = Expression("holiday", (dates,), days=self.named + self.learned)
        return Derivation(f"{self.column}.holiday", expression, "label", "holiday")

    def shown_by(self, mix: Array) -> tuple[Day, ...]:
        """The days that stand out in these cells alone, beside the named ones."""
        named = [date for day in self.named for date in day.dates]
        own = self.sums.filter(
            pl.col("cell").is_in(np.flatnonzero(mix).tolist()), ~pl.col("date").is_in(named)
        )
        daily = own.drop("cell").group_by("date").sum().sort("date")
        means = daily.drop("date", "w").to_numpy() / daily["w"].to_numpy()[:, None]
        return tuple(standing_out(daily["date"].to_numpy(), means))

    def unproven(self, mix: Array) -> set[str]:
        """The learned days that a fold with these cells would not have found."""
        found = set(self.learned).difference(self.shown_by(mix) if self.learned else ())
        # Alone, the ordinary days' own effect would tell the others apart.
        return {day.name for day in found} | ({ORDINARY} if found else set())


def find_holidays(
    dates: Sequence[str],
    searched: Collection[str],
    country: str | None,
    table: Table,
    assignment: Assignment,
    training: Array,
    place: Place,
) -> tuple[Holidays, ...]:
    """Days are learned for the `searched` columns, and only the `training` cells have a say."""
    if country and not dates:
        raise InputError.saying(
            "--holidays needs a column of dates among the features. Write them as 2024-03-14."
        )
    found = []
    for column in dates:
        if not ((learns := column in searched) or country):
            continue
        place.progress.begin_pass()
        sums = pl.concat(place.map(_DailySums(assignment, column), table.partitions))
        sums = sums.filter(pl.col("cell").is_in(np.flatnonzero(training).tolist()))
        if not len(seen := np.unique(sums["date"])):
            continue
        own = Holidays(column, sums, public_holidays(country, seen) if country else ())
        own = Holidays(column, sums, own.named, own.shown_by(training) if learns else ())
        if (own.named or own.learned) and own.derivation.name not in table.kinds:
            found.append(own)
    return tuple(found)
