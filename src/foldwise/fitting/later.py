"""Rows after the last training time: a model keeps its last level, and its trend for a while."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields

import numpy as np

from foldwise.columns.inputs import Limits
from foldwise.design.layout import Layout
from foldwise.engine.places.source import View
from foldwise.engine.rows.blocks import Block
from foldwise.families import Family
from foldwise.fitting.catalogue import Catalogue
from foldwise.fitting.fit import Fit
from foldwise.fitting.passes import Losses
from foldwise.fitting.rows import Rows
from foldwise.fitting.tables import Tables, identify, tabulate
from foldwise.numerics.arrays import Array
from foldwise.terms.readings import Readings, within


@dataclass(frozen=True)
class Later:
    number: int  # the time's position among the inputs
    last: float  # the last time that the model was trained on
    horizon: float  # how far beyond that its trend carries on

    @property
    def limits(self) -> dict[int, Limits]:
        """Of a saved model, whose curves and pairs are level beyond their last knot."""
        return {self.number: (None, self.last + self.horizon)} if self.horizon < np.inf else {}

    def onward(self, fit: Fit, catalogue: Catalogue) -> "Onward":
        """A fold's knots go on beyond its own rows, so its held-out rows are moved instead."""
        tables, term = tabulate(fit, fit.b.T * fit.spec.margin_unit), catalogue.slopes[self.number]
        identify(tables, catalogue, len(fit.b))
        slope = tables.straight[term.columns[0]] * term.step
        if curve := tables.shapes.get((self.number,)):
            [axis] = curve.axes
            if len(seen := np.flatnonzero(axis.knots <= self.last)) > 1:
                x, w = axis.knots[seen], np.sqrt(axis.mass[seen]) + 1e-9
                slope = slope + np.polyfit(x - self.last, curve.values[seen], 1, w=w)[0]
        return Onward(self, fit.spec.layout, slope)


@dataclass(frozen=True)
class Onward:
    """Sets rows back to the last training time, and puts the trend since then in their offset."""

    later: Later
    layout: Layout
    slope: Array  # for each output

    def of(self, block: Block) -> Block:
        later = self.later
        ahead = np.nan_to_num(Readings(block, self.layout)[later.number] - later.last)
        trend = np.outer(ahead.clip(0, later.horizon), self.slope)
        block = within(block, self.layout, {later.number: (None, later.last)})
        return block.with_offset(trend if block.offset is None else trend + block.offset)

    def __call__(self, blocks: Iterable[Block]) -> Iterator[Block]:
        return map(self.of, blocks)

    def losses(self, held: Rows, fit: Fit, models: Sequence[Array], family: Family) -> Array:
        columns = held.table.columns(fit.spec)
        kernel = Losses(columns, np.ascontiguousarray(np.transpose(models)), family)
        if held.table.is_short:
            moved = (Readings(self.of(part.block), self.layout) for part in held.parts)
            totals = kernel(map(columns.of, moved))
        else:
            totals = View(View(held.table.cells(held.mix), self), columns).reduce(kernel)
        return np.asarray(totals[1:] / max(totals[0], 1e-300))

    def before(self, tables: Tables) -> Tables:
        own = {field.name: getattr(tables, field.name) for field in fields(tables)}
        return _OnwardTables(**own, onward=self)


@dataclass(kw_only=True)
class _OnwardTables(Tables):
    onward: Onward

    def __call__(self, block: Block) -> Block:
        return super().__call__(self.onward.of(block))
