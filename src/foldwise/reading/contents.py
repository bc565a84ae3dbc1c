"""What every reader returns. Nothing after it knows which format a table came in."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from foldwise.notes import Note
from foldwise.reading.cells.deciding import NumberHints
from foldwise.reading.cells.value_labels import ValueLabels
from foldwise.reading.grids.totals import SkippedTotals
from foldwise.reading.storage.pieces import Piece
from foldwise.reading.table import Kind


@dataclass(frozen=True)
class Contents:
    """A table's columns with their stored types, and its rows in pieces that each fit in memory."""

    description: str
    schema: Mapping[str, pl.DataType]
    pieces: Sequence[Piece]
    notes: Sequence[Note] = ()
    hints: NumberHints = field(default_factory=NumberHints)
    # Why a column cannot be used; an error only for those who want it.
    faults: Mapping[str, str] = field(default_factory=dict)
    skipped_rows: Sequence[Note] = ()  # on empty rows and footnotes
    totals: SkippedTotals | None = None  # of every sheet and CSV, even if it has none
    # The categorical columns whose categories were numbers or booleans before they became text.
    category_kinds: Mapping[str, Kind] = field(default_factory=dict)
    value_labels: Mapping[str, ValueLabels] = field(default_factory=dict)
