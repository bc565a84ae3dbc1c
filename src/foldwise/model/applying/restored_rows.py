"""Which of the rows that look like totals are data to a trained model."""

from collections.abc import Collection, Mapping, Sequence
from itertools import compress

import numpy as np
import polars as pl

from foldwise.messages import say_counted
from foldwise.notes import Note
from foldwise.numerics.arrays import Array
from foldwise.reading import RawTable
from foldwise.reading.grids.totals import TotalRow
from foldwise.reading.levels import LevelLookup
from foldwise.reading.table import Kind


def restore_data_rows(
    raw: RawTable,
    kinds: Mapping[str, Kind],
    levels: Mapping[str, Collection[str | None]],
    *,
    scoring: bool,
) -> list[Note]:
    """A row at a trained level is data. Unless it is to be scored, so is any that can be read."""
    totals = raw.totals
    if not totals or not totals.skipped or not kinds:
        return []
    found = totals.skipped
    trained, filled, unreadable = np.zeros((3, len(found)), bool)
    for (name, kind), cells in zip(kinds.items(), totals.cells(list(kinds)), strict=True):
        text = cells.cast(pl.String).str.strip_chars().replace("", None)
        labelled = np.array([total.field == totals.fields[name] for total in found])
        known = _is_known(text, levels.get(name, ()))
        trained |= labelled & known
        filled |= text.is_not_null().to_numpy()
        unreadable |= labelled & ~known
        if kind in ("number", "date"):
            unreadable |= text.str.contains(r"^\D*\p{L}\D*$").fill_null(False).to_numpy()
    is_data = trained if scoring else filled & ~unreadable
    raw.skip_only(list(compress(found, ~is_data)))
    return _doubts(list(compress(found, is_data & ~trained)))


def _is_known(text: pl.Series, levels: Collection[str | None]) -> Array:
    labels = list(filter(None, levels))
    return LevelLookup(labels)(text) < len(labels) if labels else np.zeros(len(text), bool)


def _doubts(kept: Sequence[TotalRow]) -> list[Note]:
    if not kept:
        return []
    message = say_counted(
        "Predicted {count:,.0f} row that may be a total, from {place}.",
        "Predicted {count:,.0f} rows that may be a total, from {place}.",
        len(kept),
        place=kept[0].place,
    )
    return [Note("total_kept", message)]
