"""What the rows of each band weigh, and what was seen and predicted there."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from foldwise.engine.rows.blocks import Block
from foldwise.families import Family
from foldwise.fitting.tables import Tables
from foldwise.fitting.trained import Additive
from foldwise.model.schema import BandTotals
from foldwise.numerics.arrays import Array, to_digits
from foldwise.terms.bands import BandAxis
from foldwise.terms.readings import Readings


@dataclass(frozen=True)
class _Kernel:
    tables: Tables
    family: Family
    each: list[list[BandAxis]]

    def __call__(self, blocks: Iterable[Block]) -> Array:
        """(3, the cells of every table)"""
        counts = [math.prod(axis.count for axis in axes) for axes in self.each]
        sums, family = np.zeros((3, sum(counts))), self.family
        for block in blocks:
            readings, size = Readings(block, self.tables.layout), block.w
            offset = self.tables(block).offset
            assert offset is not None
            mean = family.mean(offset + self.tables.straight[0] + family.shift)
            if block.offset is not None and family.has_log_link:
                size = size * np.exp(block.offset[:, 0])
            predicted = mean @ np.arange(mean.shape[1]) if family.is_stratified else mean[:, 0]
            for axes, own in zip(
                self.each, np.split(sums, np.cumsum(counts), axis=1), strict=False
            ):
                bands = [axis.band(readings) for axis in axes]
                is_seen = np.all(
                    [b < axis.count for b, axis in zip(bands, axes, strict=True)], axis=0
                )
                cells = np.ravel_multi_index(bands, [axis.count for axis in axes], "clip")
                for line, x in zip(
                    own, (size, block.w * block.y, block.w * predicted), strict=True
                ):
                    line += np.bincount(cells, x * is_seen, len(line))
        return sums


def band_totals(model: Additive, tables: Tables) -> dict[tuple[int, ...], BandTotals]:
    """By a table's inputs, over the fit's rows."""
    rows, shapes = model.fit.rows, tables.shapes.values()
    each = [[axis for axis in shape.axes if isinstance(axis, BandAxis)] for shape in shapes]
    sums = rows.table.cells(rows.mix).reduce(_Kernel(tables, model.family, each))
    ends = np.cumsum([math.prod(axis.count for axis in axes) for axes in each])
    found = {}
    for inputs, (size, seen, predicted) in zip(
        tables.shapes, np.split(sums, ends, axis=1), strict=False
    ):
        lines = size / size.sum(), *(own / np.maximum(size, 1e-300) for own in (seen, predicted))
        found[inputs] = BandTotals(*(tuple(to_digits(own, 12).tolist()) for own in lines))
    return found
