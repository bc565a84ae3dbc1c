"""Which words of each text the model knows. They come from the training rows, and see no y."""

import functools
from collections.abc import Sequence
from dataclasses import replace

import msgspec
import numpy as np
import polars as pl

from foldwise.columns.words import tokens
from foldwise.design.design import Design
from foldwise.engine.rows.from_table import Assignment
from foldwise.numerics.arrays import Array, scramble
from foldwise.reading.table import Mapper, Partition, Table

FEWEST_ROWS = 4  # a rarer word could point to a person, and would say little
_MOST_WORDS, _SAMPLE = 20_000, 100_000


def _count(
    names: Sequence[str], assignment: Assignment, mix: Array, stride: int, partition: Partition
) -> tuple[int, list[pl.DataFrame]]:
    """The sampled rows, and for each text, how many of them have each word."""
    cells, rows = assignment(partition), partition.start + np.arange(partition.rows)
    is_drawn = (cells >= 0) & (mix[cells] > 0) & (scramble(rows, 5) % np.uint64(stride) == 0)
    frame = partition.load(names).filter(is_drawn)
    return len(frame), [tokens(frame[name]).unique().group_by("word").len() for name in names]


def with_vocabulary(
    design: Design, table: Table, mapper: Mapper, assignment: Assignment, mix: Array
) -> Design:
    """For the rows of the cells in `mix`. The commonest words come first."""
    if not design.texts:
        return design
    names, stride = [text.column for text in design.texts], -(-table.rows // _SAMPLE)
    count = functools.partial(_count, names, assignment, mix, stride)
    rows, counts = zip(*mapper(count, [p for p in table.partitions if p.rows]), strict=True)
    texts = []
    for text, parts in zip(design.texts, zip(*counts, strict=True), strict=True):
        found = pl.concat(parts).group_by("word").sum().filter(pl.col("len") >= FEWEST_ROWS)
        found = found.sort("len", "word", descending=[True, False]).head(_MOST_WORDS)
        rarities = 1 + np.log(sum(rows) / found["len"].to_numpy())
        texts.append(
            msgspec.structs.replace(
                text, words=tuple(found["word"]), rarities=tuple(rarities.round(3).tolist())
            )
        )
    return replace(design, texts=texts)
