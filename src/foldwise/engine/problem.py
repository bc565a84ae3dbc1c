"""A source of rows with its design, and the fits that can be made from its cells."""

import functools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from foldwise.design.layout import Layout
from foldwise.engine.costs import RowCost, StackMap
from foldwise.engine.derivatives import GradientKernel
from foldwise.engine.fold_map import learn_fold_map
from foldwise.engine.moments import (
    CellMoments,
    Keyed,
    MomentKernel,
    Root,
    RootKernel,
    SquareKernel,
    root_of,
)
from foldwise.engine.places.source import Source
from foldwise.engine.rows.blocks import Block, thin
from foldwise.engine.training_set import TrainingSet
from foldwise.errors import InputError
from foldwise.families.losses import loss_for
from foldwise.numerics.arrays import Array, Sparse
from foldwise.numerics.rank import Rank, rank_from_gram, rank_from_root

# Up to this many parameters, a square matrix of them is affordable.
NARROW = 2000
_MOST_STORED_PRODUCTS = 100_000_000
# Cross-products lose about this factor of accuracy; beyond it a second pass forms QR factors.
CAREFUL_ABOVE = 1e5
_PARAMETERS_AT_ONCE = 6_000_000
_USUAL_BYTES = 1.2e9  # what batches of models take with no memory limit


class NotFiniteError(InputError):
    """The rows hold NaN or infinity, or their products overflow."""


def is_narrow(layout: Layout, cells: int) -> bool:
    return layout.width <= NARROW and cells * layout.width**2 <= _MOST_STORED_PRODUCTS


@dataclass(frozen=True)
class Identified:
    """The unpenalised terms of a fit, and how they depend on each other."""

    terms: Array
    rank: Rank  # positions in it are among `terms`
    root: Array | None  # of the standardised [X y], if cross-products were not accurate enough

    @property
    def kept(self) -> Array:
        return np.asarray(self.terms[self.rank.kept])


class Problem:
    """Building one is the first pass."""

    def __init__(
        self,
        source: Source,
        layout: Layout,
        classes: int,
        target_shift: float,
        cells: int,
        spare_bytes: float = np.inf,
    ) -> None:
        self.spare_bytes = spare_bytes
        # Under a memory limit, every batch of models is this share of its usual size.
        self.allowance = min(1.0, spare_bytes / _USUAL_BYTES)
        self.source, self.layout, self.classes = source, layout, classes
        self.target_shift, self.cells = target_shift * layout.intercept, cells
        self.loss, self.narrow = loss_for(classes), is_narrow(layout, cells)
        kernel = MomentKernel(layout.width, classes, self.target_shift, self.narrow)
        self.moments = CellMoments(source.reduce(kernel), cells, kernel.nothing())
        if not self.moments.finite:
            raise NotFiniteError(
                "Some values are infinite, or so large that their products overflow. "
                "Look for extreme values, or lower the degree."
            )
        self._identified: dict[tuple[bytes, bytes], Identified | None] = {}
        self._samples: dict[int, Source] = {}

    def training_set(self, mix: Array) -> TrainingSet:
        def squares_of(columns: Sparse) -> Array:
            return self.source.reduce(SquareKernel(columns, mix))

        moments = self.moments.of(mix)
        if not moments.sums[0] > 0:
            raise InputError("A split leaves no rows, or no weight, to train on.")
        return TrainingSet.of(mix, *learn_fold_map(self.layout, moments, squares_of), moments)

    def cost(self, trains: Sequence[TrainingSet]) -> RowCost:
        # A sparse matrix's entries in a row are a guess; a table has one for each run of levels.
        entries = len(self.layout.shared_runs) or min(self.layout.width - self.layout.dense, 20)
        work = self.layout.dense + 8.0 * entries
        stack_map = StackMap(trains, self.loss, self.target_shift)
        return RowCost(stack_map, self.source, work, allowance=self.allowance)

    def sample(self, stride: int) -> Source:
        """One row in `stride`."""
        if stride > 1 and stride not in self._samples:
            transform = functools.partial(thin, stride)
            self._samples[stride] = self.source.derive(transform, self.layout.width, 1 / stride)
        return self._samples.get(stride, self.source)

    def on_sample(self, stride: int) -> "Problem":
        if stride == 1:
            return self
        same = self.layout, self.classes, self.target_shift, self.cells, self.spare_bytes
        return Problem(self.sample(stride), *same)

    def restricted(self, train: TrainingSet, terms: Array) -> RowCost:
        """The cost of one fit that may use only these terms."""
        fold_map, columns = train.fold_map.restricted(terms)
        select = functools.partial(_select, columns, self.layout.width, train.mix)
        dense = float((columns < self.layout.dense).sum())
        source = self.source.derive(select, len(columns), min(1, (dense + 8) / self.layout.dense))
        mix, sizes = np.ones(1), train.sizes[terms]
        if len(terms) * train.outputs <= NARROW and len(columns) <= 2 * NARROW:
            kernel = MomentKernel(len(columns), self.classes, self.target_shift, narrow=True)
            smaller = TrainingSet.of(mix, fold_map, sizes, source.reduce(kernel)[0])
        else:
            cross = train.cross[terms]
            smaller = replace(
                train, mix=mix, fold_map=fold_map, sizes=sizes, gram=None, cross=cross
            )
        return RowCost(StackMap([smaller], self.loss, self.target_shift), source, dense + 8)

    @cached_property
    def roots(self) -> Keyed[Root]:
        return self.source.reduce(RootKernel(self.layout.width, self.target_shift))

    def included(self, train: TrainingSet, degree: int, unpenalised: Array) -> Array:
        """The terms of a model, before any that repeat others are dropped."""
        included = train.fold_map.present & (self.layout.degree <= degree)
        for run in self.layout.term_runs:
            if unpenalised[run.start]:
                table = included[run.span].reshape(run.shape)
                for label in run.contrasted:
                    first = np.argmax(train.fold_map.shares[label] > 0)
                    np.moveaxis(table, run.labels.index(label), 0)[first] = False
        return np.asarray(included)

    def identify(self, train: TrainingSet, terms: Array) -> Identified | None:
        """None if there is nothing to decide, or the design is too wide to tell."""
        key = train.mix.tobytes(), terms.tobytes()
        if key not in self._identified:
            self._identified[key] = self._identify(train, np.flatnonzero(terms))
        return self._identified[key]

    def _identify(self, train: TrainingSet, terms: Array) -> Identified | None:
        if train.gram is None or not len(terms):
            return None
        layout = self.layout
        rank = rank_from_gram(train.gram[np.ix_(terms, terms)])
        # Sums of 0/1 columns are exact; a relation among numbers may be only a near one.
        numeric = layout.is_numeric[terms]
        doubtful = any(numeric[j] or numeric[r != 0].any() for j, r in rank.relations.items())
        if rank.inflation <= CAREFUL_ABOVE and not doubtful:
            return Identified(terms, rank, None)
        shared = root_of(self.roots, train.mix) / np.sqrt(train.weight)
        root = np.column_stack([train.fold_map.to_standard(shared[:, :-1].T).T, shared[:, -1]])
        noise = (
            2 * layout.precision * (1 + layout.offset / train.fold_map.scale) * layout.is_numeric
        )
        # Newton's method works with a Hessian, which squares the condition.
        resolution = 1e-7 if self.classes else 1e-12
        return Identified(terms, rank_from_root(root[:, terms], noise[terms], resolution), root)

    def free(self, train: TrainingSet, degree: int, *, penalised: bool) -> Array:
        """The parameters that a model may move."""
        unpenalised = self.layout.penalty_factor * penalised == 0
        terms = self.included(train, degree, unpenalised)
        open_terms = terms & unpenalised
        if open_terms[1:].any() and (identified := self.identify(train, open_terms)):
            terms[open_terms] = False
            terms[identified.kept] = True
        free = np.tile(terms, (train.outputs, 1))
        if self.classes > 2:
            # Adding the same to every class changes nothing, so one class is held at zero.
            free[np.argmax(train.shares > 0), unpenalised] = False
            free[train.shares == 0] = False
        elif self.classes and not train.shares.all():
            free[:] = False
        return free.ravel()

    def for_new_rows(self, train: TrainingSet, b: Array) -> Array:
        """(models, parameters) as (shared columns, outputs, models), for rows that it never saw."""
        by_term = b.reshape(len(b), train.outputs, -1).T
        shared = train.fold_map.for_new_rows(self.layout, by_term.reshape(len(by_term), -1))
        return shared.reshape(len(shared), train.outputs, -1)

    def batches(self, trains: int, models_each: int) -> list[slice]:
        """The fits whose models are solved, or scored, together."""
        size = models_each * self.loss.outputs * self.layout.terms
        step = max(1, int(self.allowance * _PARAMETERS_AT_ONCE / size))
        return [slice(first, first + step) for first in range(0, trains, step)]

    def scores(self, trains: Sequence[TrainingSet], b: Array, cells: Array) -> Array:
        """The score of b[f, m] on the rows that cells[f] counts, shaped (fits, models)."""
        batches = self.batches(*b.shape[:2])
        return np.concatenate(
            [self._scores(trains[some], b[some], cells[some]) for some in batches]
        )

    def _scores(self, trains: Sequence[TrainingSet], b: Array, cells: Array) -> Array:
        shared = [self.for_new_rows(train, own) for train, own in zip(trains, b, strict=True)]
        if self.narrow and not self.classes:
            return np.array(list(map(self._squared_error, shared, cells)))
        place = np.repeat(np.arange(len(trains)), b.shape[1])
        stacked = self.loss, np.concatenate(shared, axis=2), cells, place, self.target_shift
        totals = self.source.reduce(GradientKernel(*stacked, with_gradient=False))
        losses = self.loss.score_factor * totals.loss / np.maximum(totals.weight, 1e-300)
        return np.asarray(losses.reshape(len(trains), -1))

    def null_score(self, train: TrainingSet, copies: Array) -> float:
        """The score, on these cells, of predicting the mean or the class shares of `fit`."""
        weight, sums = copies @ self.moments.sums[:, 0], copies @ self.moments.targets[:, 0]
        if self.classes:
            total = -sums @ np.log(np.maximum(train.shares, 1e-300))
        else:
            mean = train.shares[0]
            total = copies @ self.moments.target_squares - 2 * mean * sums[0] + mean**2 * weight
        return float(total / max(weight, 1e-300))

    def _squared_error(self, shared: Array, copies: Array) -> Array:
        v, moments = shared[:, 0], self.moments.of(copies)
        total = moments.target_squares + (v * (moments.products @ v - 2 * moments.targets)).sum(0)
        size = moments.target_squares + (np.sqrt(moments.squares) @ np.abs(v)) ** 2
        if (total < 1e-6 * size).any():  # the subtraction has left too few digits
            root = root_of(self.roots, copies)
            total = np.square(root[:, :-1] @ v - root[:, -1:]).sum(axis=0)
        return np.asarray(total / max(moments.sums[0], 1e-300))


def _select(columns: Array, width: int, mix: Array, blocks: Iterable[Block]) -> Iterator[Block]:
    """Some columns of the rows that a fit trains on, as a single cell."""
    for block in blocks:
        if copies := mix[block.cell]:
            yield replace(block.select(columns, width), cell=0, w=block.w * copies)
