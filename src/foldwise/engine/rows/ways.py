"""The columns of `--cluster`. Each is a way of clustering, and only standard errors read them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from foldwise.columns.profile import merged_distinct
from foldwise.columns.selection import Selection
from foldwise.engine.places.source import Place
from foldwise.engine.rows.blocks import Block
from foldwise.errors import InputError
from foldwise.messages import say
from foldwise.numerics.arrays import Array
from foldwise.reading.levels import LevelRule
from foldwise.reading.names import unnamed
from foldwise.reading.table import Partition, Table

_BYTES_PER_CLUSTER = 48  # while the partitions' keys are merged


def _keys(values: pl.Series, rule: LevelRule) -> Array:
    """Eight bytes for each, however long its name is."""
    if values.dtype.is_float():  # adding 0 turns -0 into 0
        return np.asarray((values.to_numpy().astype(float) + 0.0).view(np.uint64))
    return rule.keys(values).hash().to_numpy()


@dataclass(frozen=True)
class Way:
    column: str
    rule: LevelRule
    keys: Array  # of its clusters, sorted

    def positions(self, frame: pl.DataFrame) -> Array:
        """Each row's cluster. Those of the rows that are not used mean nothing."""
        cells = unnamed(frame[self.column])
        values = cells.unique()
        found = pl.Series(np.searchsorted(self.keys, _keys(values, self.rule)), dtype=pl.Int32)
        return cells.replace_strict(values, found).to_numpy()


def _distinct(selection: Selection, name: str, rule: LevelRule, part: Partition) -> pl.DataFrame:
    frame = part.load(list(dict.fromkeys([*selection.columns, name])))
    used, cells = selection.weigh(frame, part.locate) > 0, unnamed(frame[name])
    if (absent := cells.is_null().to_numpy() & used).any():
        raise InputError.saying(
            "Column '{name}', {place}: the cell is empty, and --cluster needs a value in every "
            "row. Fill it in, or give --missing drop to leave out incomplete rows.",
            name=name,
            place=part.locate(int(np.argmax(absent))),
        )
    return pl.DataFrame({"key": _keys(cells.filter(used).unique(), rule)})


def find_ways(selection: Selection, table: Table, place: Place) -> Iterator[Way]:
    for name in selection.cluster:
        rule, found = table.level_rules[name], tuple[pl.DataFrame, ...]()
        place.progress.begin_pass()
        for more in place.map(partial(_distinct, selection, name, rule), table.partitions):
            found = merged_distinct((*found, more))
            purpose = say("The clusters of '{name}'", name=name)
            place.require(_BYTES_PER_CLUSTER * len(found[0]), purpose)
        keys = pl.concat(found)["key"].unique().sort().to_numpy()
        if len(keys) < 2:
            raise InputError.saying(
                "'{name}' has the same value in every row that is used, and --cluster needs at "
                "least two clusters. Name another column, or leave it out.",
                name=name,
            )
        yield Way(name, rule, keys)


@dataclass(frozen=True)
class Numbering:
    """A block's clusters, as numbers below `count`."""

    count: int
    way: int | None = None  # of `Block.ways`; None for `Block.cluster`, less its finer cut

    def __call__(self, block: Block) -> Array:
        if self.way is None:
            return (block.cluster % self.count).astype(np.intp)
        assert block.ways is not None
        return block.ways[:, self.way].astype(np.intp)
