"""A shaped model: straight terms, and a table of values for each curve and pair.

To the rest of foldwise it is a straight model whose rows carry the shapes as an offset, so scoring,
calibration and thresholds need to know nothing more.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from foldwise.design.layout import Layout
from foldwise.engine.rows.blocks import Block
from foldwise.numerics.arrays import Array
from foldwise.numerics.interpolation import interpolate
from foldwise.shaping.axes import Axis, Distribution
from foldwise.shaping.bends import Bend
from foldwise.shaping.readings import Limits, Readings, within
from foldwise.shaping.straight import StraightPart
from foldwise.solvers.solution import Solution, Status
from foldwise.tuning.search import Trained


@dataclass(frozen=True)
class Tables:
    """What turns a block of straight terms into one that carries the shapes."""

    layout: Layout
    means: Array
    limits: Limits
    axes: Sequence[tuple[Axis, ...]]
    values: Sequence[Array]  # (places..., any): outputs, or roots of their covariance

    def each(self, block: Block) -> Iterator[Array]:
        """Each shape's values, (rows, any), for a block that is within the limits."""
        readings = Readings(block, self.layout, self.means)
        places = {a: a.place(readings[a.input]) for a in {a for own in self.axes for a in own}}
        for axes, table in zip(self.axes, self.values, strict=True):
            yield interpolate(table, [places[axis] for axis in axes])

    def __call__(self, block: Block) -> Block:
        block = within(block, self.layout, self.limits)
        parts = [*self.each(block), *([] if block.offset is None else [block.offset])]
        return block.with_offset(reduce(np.add, parts) if parts else None)


@dataclass(frozen=True)
class ByCell:
    """Gives each cell's blocks the shapes of its own model, and leaves the other cells out."""

    tables: Mapping[int, Tables]

    def __call__(self, blocks: Iterable[Block]) -> Iterator[Block]:
        return (self.tables[block.cell](block) for block in blocks if block.cell in self.tables)


@dataclass(frozen=True)
class Shaped:
    straight: Trained  # the straight model of the same rows
    part: StraightPart
    bends: Sequence[Bend]
    limits: Limits
    values: Mapping[int, Distribution]  # of each bent number
    b: Array  # (outputs, columns): the straight part's terms, then each bend's columns
    ridge: Array  # for each column, beside the summed loss of all the training rows
    strongest: float  # the largest gain in log evidence of any bend

    def separate(self, vectors: Array) -> tuple[Array, Tables]:
        """From (columns, any) to the same for every straight term, and to tables.

        A curve's trend moves into its number's own term, whose coefficient is then the slope.
        """
        layout, train, terms = self.straight.problem.layout, self.straight.train, self.part.terms
        straight = np.zeros((layout.terms, *vectors.shape[1:]))
        straight[terms], tables = vectors[: len(terms)], []
        ends = np.cumsum([len(terms), *map(len, self.bends)])
        for bend, start, end in zip(self.bends, ends, ends[1:], strict=False):
            tables.append(bend.table(vectors[start:end]))
            [axis, *other] = bend.axes
            if not other and (term := self.part.own_term(axis.input, terms)) is not None:
                seen, mean = self.values[axis.input], train.fold_map.means[axis.input]
                centred = seen.values - seen.shares @ seen.values
                modes = interpolate(axis.modes[:, bend.modes[0]], [axis.place(seen.values)])
                by_mode = (seen.shares * centred) @ modes / (seen.shares @ centred**2)
                slope = np.tensordot(by_mode, vectors[start:end], 1)
                tables[-1] -= np.multiply.outer(axis.knots - mean, slope)
                straight[term] += slope * layout.scale[axis.input] * train.fold_map.scale[term]
        axes = [bend.axes for bend in self.bends]
        return straight, Tables(layout, train.fold_map.means, self.limits, axes, tables)

    def parameters(self) -> tuple[Array, Tables]:
        """The straight terms' parameters, as the engine lays them out, and the shapes' tables."""
        straight, tables = self.separate(self.b.T)
        return (straight.T + self.part.rest).ravel(), tables

    def trained(self, solved: Solution | None = None) -> Trained:
        """As a straight model on rows that carry the shapes. `solved` says how the fit ended."""
        (b, tables), problem = self.parameters(), self.straight.problem
        view = problem.through(ByCell(dict.fromkeys(range(problem.cells), tables)))
        solution = Solution(b[None], np.array([Status.CONVERGED]), np.zeros(1), np.ones(1, int))
        if solved is not None:
            solution = replace(solved, b=b[None], curvature=None, hessian=None)
        return replace(self.straight, problem=view, solution=solution)
