"""The rows that every fit of one design shares, and the training sets that their cells make."""

import copy
import functools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from foldwise.design.layout import Layout
from foldwise.engine.costs import RowCost, StackMap
from foldwise.engine.fold_map import learn_fold_map
from foldwise.engine.identification import Identifier
from foldwise.engine.level_gram import LevelGram, find_long_label
from foldwise.engine.memory import NARROW, MemoryPlan, is_narrow
from foldwise.engine.moments import CellMoments, CellRoots, MomentKernel, SquareKernel
from foldwise.engine.places.source import Source, Transform, View
from foldwise.engine.rows.blocks import Block, thin
from foldwise.engine.training_set import TrainingSet
from foldwise.errors import InputError
from foldwise.families import Family
from foldwise.messages import say
from foldwise.numerics.arrays import Array, Sparse


class NotFiniteError(InputError):
    """The rows hold NaN or infinity, or their products overflow."""


def takes_many_passes(layout: Layout, family: Family, cells: int, solver: str) -> bool:
    """If so, blocks are worth keeping rather than building again."""
    return not family.is_quadratic or solver == "sgd" or not is_narrow(layout.width, cells)


class Problem:
    """A source of blocks, with each cell's moments. Making one reads the rows once for those."""

    is_solvable = True  # by the straight solvers; if not, it only serves an additive fit

    def __init__(
        self, source: Source, layout: Layout, family: Family, cells: int, memory: MemoryPlan
    ) -> None:
        self.source, self.layout, self.family = source, layout, family
        self.cells, self.memory, self.narrow = cells, memory, is_narrow(layout.width, cells)
        # Whether the cross-products alone give every fit and every loss.
        self.needs_no_rows = self.narrow and family.is_quadratic
        label = find_long_label(layout) if self.narrow and layout.dense < layout.width else None
        kernel = MomentKernel(layout.width, family, self.narrow, label)
        self.moments = CellMoments(source.reduce(kernel), cells, kernel.nothing())
        self.baseline_moments = self.moments  # those of the rows before any view changed them
        if not self.moments.finite:
            raise NotFiniteError(
                say(
                    "Some values are infinite, or so large that their products overflow. Look for "
                    "extreme values, or lower the degree."
                )
            )
        self.identifier = Identifier(layout, CellRoots(source, layout.width, family).of)
        self._samples: dict[int, Source] = {}
        self.null_margins: dict[bytes, float] = {}  # those that took passes, by their mix

    @property
    def whole(self) -> "Problem":
        """The same rows, before any fixed effects were taken out of them."""
        return self

    @property
    def every_row(self) -> "Problem":
        """`whole`, with the training rows that fixed effects left out."""
        return self

    def training_set(self, mix: Array) -> TrainingSet:
        def squares_of(columns: Sparse) -> Array:
            return self.source.reduce(SquareKernel(columns, mix))

        moments = self.moments.of(mix)
        if not moments.sums[0] > 0:
            raise InputError.saying("A split leaves no rows, or no weight, to train on.")
        return TrainingSet.of(
            self.family, mix, *learn_fold_map(self.layout, moments, squares_of), moments
        )

    def level_hessian(self, train: TrainingSet, b: Array) -> LevelGram:
        """Of the mean loss at `b`, for a design with a long label and a family with one output."""
        coefficients = train.fold_map.to_shared(b[:, None])
        view = View(self.source, functools.partial(_curved, self.family, coefficients, train.mix))
        found = view.reduce(MomentKernel(self.layout.width, self.family, True, self.moments.label))
        return LevelGram.of(train.fold_map, found[0], train.weight)

    def cost(self, trains: Sequence[TrainingSet]) -> RowCost:
        # A sparse matrix's entries in a row are a guess; a table has one for each run of levels.
        entries = len(self.layout.shared_runs) or min(self.layout.width - self.layout.dense, 20)
        work = self.layout.dense + 8.0 * entries
        return RowCost(StackMap(trains), self.source, work, self.memory)

    def sample(self, stride: int) -> Source:
        """One row in `stride`."""
        if stride > 1 and stride not in self._samples:
            transform = functools.partial(thin, stride)
            self._samples[stride] = self.source.derive(transform, self.layout.width, 1 / stride)
        return self._samples.get(stride, self.source)

    def on_sample(self, stride: int) -> "Problem":
        if stride == 1:
            return self
        return Problem(self.sample(stride), self.layout, self.family, self.cells, self.memory)

    def through(self, transform: Transform) -> "Problem":
        """For scoring only: the same training sets, on blocks that `transform` has changed."""
        view = copy.copy(self)
        view.source, view.needs_no_rows, view._samples = View(self.source, transform), False, {}
        return view

    def with_family(self, family: Family) -> "Problem":
        """The same rows and moments, for a family with the same targets."""
        view = copy.copy(self)
        view.family = family
        return view

    def restricted(self, train: TrainingSet, terms: Array) -> RowCost:
        """The cost of one fit that may use only these terms."""
        fold_map, columns = train.fold_map.restricted(terms)
        select = functools.partial(_select, columns, self.layout.width, train.mix)
        dense = float((columns < self.layout.dense).sum())
        source = self.source.derive(select, len(columns), min(1, (dense + 8) / self.layout.dense))
        mix, sizes = np.ones(1), train.sizes[terms]
        if len(terms) * train.outputs <= NARROW and len(columns) <= 2 * NARROW:
            kernel = MomentKernel(len(columns), self.family, narrow=True)
            smaller = TrainingSet.of(self.family, mix, fold_map, sizes, source.reduce(kernel)[0])
        else:
            cross = train.cross[terms]
            smaller = replace(
                train, mix=mix, fold_map=fold_map, sizes=sizes, gram=None, cross=cross
            )
        return RowCost(StackMap([smaller]), source, dense + 8, MemoryPlan())


def _curved(
    family: Family, coefficients: Array, mix: Array, blocks: Iterable[Block]
) -> Iterator[Block]:
    """The rows that a fit trains on, as a single cell, weighted by the loss's curvature."""
    for block in blocks:
        if times := mix[block.cell]:
            curvature = family.curvature(block.margins(coefficients, 1), block.y).ravel()
            yield replace(block, cell=0, w=block.w * times * curvature)


def _select(columns: Array, width: int, mix: Array, blocks: Iterable[Block]) -> Iterator[Block]:
    """Some columns of the rows that a fit trains on, as a single cell."""
    for block in blocks:
        if times := mix[block.cell]:
            yield replace(block.select(columns, width), cell=0, w=block.w * times)
