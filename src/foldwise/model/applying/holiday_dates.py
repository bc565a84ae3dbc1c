"""Noticing dates beyond the years for which a model lists a country's holidays."""

import numpy as np

from foldwise.columns.derived.expressions import Derivation
from foldwise.messages import row_count, say
from foldwise.model.schema import ModelData
from foldwise.notes import Note
from foldwise.numerics.arrays import Array


def listed_years(model: ModelData) -> dict[str, Array]:
    """For each column of dates that has named holidays, their first year and their last."""

    def dates(own: Derivation) -> list[int]:
        return [date for day in own.expression.days for date in day.dates]

    return {
        own.expression.sources[0]: np.array([min(found), max(found)], "M8[D]").astype("M8[Y]")
        for own in model.derived
        if (found := dates(own))
    }


def count_unlisted(dates: Array, years: Array) -> int:
    start, end = (years + np.arange(2)).astype("M8[D]").astype(int)
    return int(np.count_nonzero((dates < start) | (dates >= end)))


def unlisted_note(column: str, count: int, years: Array) -> Note:
    message = say(
        "'{column}': {rows} outside the years {first} to {last}, for which the model lists public "
        "holidays. Those holidays are missed there. Fit the model again on rows nearer that time.",
        column=column,
        rows=row_count(count),
        first=str(years[0]),
        last=str(years[1]),
    )
    return Note("extreme", message, (column,))
