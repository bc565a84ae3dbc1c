"""Keeping what the first look at a file decoded, until those rows are encoded."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from foldwise.engine.places.local import Local
from foldwise.engine.places.source import Place
from foldwise.reading.partitions import TypedPiece
from foldwise.reading.storage.pieces import frame_of
from foldwise.reading.table import Table

# In tables the size of this one: it and its blocks must fit with room to spare.
_COPIES_OF_ROOM = 4


class Retained(TypedPiece):
    """A partition that decodes each column once, until it is told to `forget`."""

    def __init__(self, partition: TypedPiece) -> None:
        super().__init__(partition.piece, partition.conversions)
        self._kept: dict[str, pl.Series] | None = {}

    def forget(self) -> None:
        self._kept = None

    def load(self, columns: Sequence[str]) -> pl.DataFrame:
        if (kept := self._kept) is None:
            return super().load(columns)
        fresh = [name for name in columns if name not in kept]
        found = kept | (super().load(fresh).to_dict() if fresh else {})
        # Text can be of any length, so only what is known to fit is kept.
        kept.update((name, found[name]) for name in fresh if found[name].dtype.is_numeric())
        return frame_of([found[name] for name in columns], self.rows)


def retaining(table: Table, place: Place) -> Table:
    """The table, with its files read once if this machine has ample room for them."""
    size = 8 * table.rows * len(table.kinds)
    if not isinstance(place, Local) or not place.room or _COPIES_OF_ROOM * size > place.room():
        return table
    partitions = [
        Retained(part) if type(part) is TypedPiece and not part.batches else part
        for part in table.partitions
    ]
    return replace(table, partitions=partitions)
