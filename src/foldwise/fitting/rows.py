"""The rows that additive fits read. Several fits, such as the folds, share one table."""

import functools
import operator
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from foldwise.design.layout import Layout
from foldwise.engine.moments import Keyed
from foldwise.engine.places.source import Kernel, Source, View
from foldwise.engine.problem import Problem
from foldwise.engine.rows.blocks import Block, join
from foldwise.families import Family
from foldwise.fitting.columns import Columns
from foldwise.fitting.directions import Directions
from foldwise.fitting.passes import Losses, Measure
from foldwise.fitting.quadratic import Quadratic
from foldwise.fitting.spec import Spec
from foldwise.numerics.arrays import Array, scramble
from foldwise.terms.readings import Readings
from foldwise.terms.smooth import Smooth
from foldwise.terms.straight import Straight
from foldwise.terms.term import Term
from foldwise.terms.words import Words

S = TypeVar("S")
# A table within both of these is short: it is brought into this process, wherever it lives.
SHORT_ROWS, _SHORT_NUMBERS = 30_000, 15_000_000
_MOST_CELLS, _FEW_ENTRIES, _MOST_SHARED = 1500, 24, 4
_CANCELLED = 1e-6  # a loss that is a smaller share of its sums has too few digits left


def uniform(block: Block) -> Array:
    """A number from 0 to 1 for each row, which is the same however the table is cut."""
    return np.asarray(scramble(block.row, 4) / 2.0**64)


def _in_cells(mix: Array, blocks: Iterable[Block]) -> Iterable[Block]:
    return (block for block in blocks if mix[block.cell])


@dataclass(frozen=True)
class _Survey:
    """A share of the rows; and for each number, the greatest of −x and of x on all rows."""

    drawn: list[Block]
    highest: Array

    @classmethod
    def of(cls, layout: Layout, share: float, blocks: Iterable[Block]) -> "_Survey":
        if share == 1:
            return cls(list(blocks), np.zeros(0))
        drawn, highest = [], np.full((2, len(layout.shift)), np.nan)
        for block in blocks:
            drawn.append(block.take(np.flatnonzero(uniform(block) < share)))
            each = map(Readings(block, layout).__getitem__, range(len(layout.shift)))
            own = np.reshape([(-np.fmin.reduce(x), np.fmax.reduce(x)) for x in each], (-1, 2))
            highest = np.fmax(highest, own.T)
        return cls(drawn, highest)

    def __add__(self, other: "_Survey") -> "_Survey":
        return _Survey(self.drawn + other.drawn, np.fmax(self.highest, other.highest))


def _word_sums(blocks: Iterable[Block]) -> Array:
    return np.asarray(sum(block.w @ block.words for block in blocks if block.words is not None))


def in_order(blocks: Sequence[Block], width: int) -> Block:
    whole = join(blocks, width)
    order = np.argsort(whole.row)
    return replace(whole.take(order), dense=whole.dense.T.take(order, axis=1).T)


@dataclass(frozen=True)
class _ByPart:
    columns: Columns
    kernel: Kernel[Any]
    part_of_cell: Array

    def __call__(self, blocks: Iterable[Block]) -> Keyed[Any]:
        parts: dict[int, list[Block]] = {}
        for block in blocks:
            parts.setdefault(int(self.part_of_cell[block.cell]), []).append(block)
        return Keyed({part: self.kernel(self.columns(own)) for part, own in parts.items()})


class Table:
    """The cells of `mix`. Those that all the `splits` treat alike are one part."""

    def __init__(
        self, problem: Problem, mix: Array, splits: Sequence[Array] = (), *, precise: bool
    ) -> None:
        """Unless `precise`, a short table's columns are in single precision."""
        self.problem, self.layout, self.mix = problem, problem.layout, mix
        _, first, alike = np.unique([mix, *splits], True, True, axis=1)
        self._part_of_cell = first[alike]  # a part goes by its first cell
        self.source = self.cells(mix)
        rows = mix @ problem.moments.rows
        share = min(1.0, SHORT_ROWS / rows, _SHORT_NUMBERS / (rows * self.layout.dense))
        self.is_short = share == 1
        self.dense_type = np.float64 if precise else np.float32
        survey = self.source.reduce(functools.partial(_Survey.of, self.layout, share))
        drawn, self._highest = survey.drawn, survey.highest
        # What is learned from x alone, such as knots, needs no more than a sample.
        self.sample = Readings(in_order(drawn, self.layout.width), self.layout)
        self.parts: dict[int, Readings] = {}  # of the sample
        for part in np.unique(self._part_of_cell[[b.cell for b in drawn]]):
            own = [block for block in drawn if self._part_of_cell[block.cell] == part]
            self.parts[int(part)] = Readings(in_order(own, self.layout.width), self.layout)
        self._shared: dict[Spec, Keyed[Quadratic]] = {}
        self._widest: list[Spec] = []

    def columns(self, spec: Spec) -> Columns:
        """Entries lose to matrix products once their two-way tables outgrow the cache, or where
        they are many and stand for few parameters."""
        count = sum(2 ** len(term.axes) for term in spec.smooth)
        are_few = count <= max(_FEW_ENTRIES, spec.border / 4)
        if not self.is_short and are_few and (entries := Columns(spec, None)).width <= _MOST_CELLS:
            return entries
        return Columns(spec, self.dense_type)

    def cells(self, mix: Array) -> Source:
        return View(self.problem.source, functools.partial(_in_cells, mix))

    def ends(self, number: int) -> tuple[float, float] | None:
        """Its least and greatest value, where the sample may lack them."""
        return None if self.is_short else (-self._highest[0, number], self._highest[1, number])

    def at_zero(self, spec: Spec) -> Keyed[Quadratic]:
        """By part. Squared error needs no more, so one pass serves every fit of these terms."""
        if spec not in self._shared:
            columns = self.columns(spec)
            kernel = Measure(columns, np.zeros((len(spec.owner), 1, 1)), with_information=True)
            if self.is_short:
                found = Keyed({at: kernel([columns.of(own)]) for at, own in self.parts.items()})
            else:
                found = self.source.reduce(_ByPart(columns, kernel, self._part_of_cell))
            self._shared[spec] = found
        return self._shared[spec]

    def covering(self, spec: Spec, *, may_be_new: bool = True) -> Spec | None:
        """Widest terms that hold these. Folds of a long table mostly find the same terms, and
        entries cost no more for being wide, so one pass can serve them all."""
        if self.is_short or spec.long or spec.texts or spec.target:
            return None
        wanted = set(map(_identity, spec.terms))
        for known in self._widest:
            if wanted <= set(map(_identity, known.terms)):
                return known
        whole = spec.with_terms(map(_widest, spec.terms))
        if not may_be_new or self.columns(spec).dense_type or self.columns(whole).dense_type:
            return None
        self._widest.append(whole)
        if len(self._widest) > _MOST_SHARED:
            self._shared.pop(self._widest.pop(0), None)
        return whole


def _widest(term: Term) -> Term:
    is_shape = term.kind in ("curve", "pair")
    return term.resized(np.inf) if isinstance(term, Smooth) and is_shape else term


def _identity(term: Term) -> Hashable:
    if isinstance(term, Smooth):
        return term.key, term.axes, term.kind in ("curve", "pair") or term.modes.tobytes()
    return term.key, isinstance(term, Straight) and term.columns.tobytes()


class Rows:
    """Some cells of a table, for one fit at a time."""

    def __init__(self, table: Table, mix: Array) -> None:
        self.table, self.mix, moments = table, mix, table.problem.moments
        self.weight, self.count = float(mix @ moments.sums[:, 0]), float(mix @ moments.rows)
        self.parts = [readings for part, readings in table.parts.items() if mix[part]]
        some = table.sample.block
        self.are_independent = bool((some.cluster == some.row).all() and np.ptp(some.w) == 0)
        self._columns: Columns | None = None
        self._blocks: list[Block] = []
        self._directions: tuple[Spec, Directions] | None = None

    def columns(self, spec: Spec) -> Columns:
        if self._columns is None or self._columns.spec is not spec:
            self.release()
            self._columns = self.table.columns(spec)
        return self._columns

    def directions(self, spec: Spec) -> Directions:
        if self._directions is None or self._directions[0] is not spec:
            self._directions = spec, Directions(spec)
        return self._directions[1]

    def word_means(self, term: Words) -> Array:
        return np.asarray(self._word_means[term.span])

    @functools.cached_property
    def _word_means(self) -> Array:
        return np.asarray(self.table.cells(self.mix).reduce(_word_sums) / self.weight)

    def release(self) -> None:
        """Give up the memory of the columns at hand."""
        self._columns, self._blocks = None, []

    def blocks(self, spec: Spec) -> list[Block]:
        """One for each of `parts`."""
        columns = self.columns(spec)
        self._blocks = self._blocks or [columns.of(readings) for readings in self.parts]
        return self._blocks

    def source(self, spec: Spec) -> Source:
        """The model's blocks."""
        if self.table.is_short:
            return Held(self.blocks(spec))
        return View(self.table.cells(self.mix), self.columns(spec))

    def measure(self, spec: Spec, b: Array, *, with_information: bool) -> Quadratic:
        kernel = Measure(self.columns(spec), b.T[..., None], with_information)
        found = self.source(spec).reduce(kernel)
        if not isinstance(found.information, int):
            # The loss need not be convex in a family's own parameters. Each steps by 1 at most.
            own = np.einsum("jj->j", found.information[0].border)[spec.own]
            own[:] = np.maximum(abs(own), abs(found.gradient[0, spec.own]))
        return found

    def errors(self, spec: Spec, b: Array) -> tuple[Array, Array]:
        """y less the margin, and the weight, for the rows of the sample."""
        columns, blocks = self.columns(spec), self.blocks(spec)
        stored = columns.stored(b.T[: spec.border])
        each = (own.y - columns.margins(own, b.T[..., None], stored).ravel() for own in blocks)
        return np.concatenate([*each]) - spec.family.shift, np.concatenate([x.w for x in blocks])

    def shared_measure(self, spec: Spec, b: Array) -> Quadratic | None:
        """For squared error, from a pass that other fits can use too, if there is one."""
        if (whole := self.table.covering(spec)) is None and b.any():
            return None
        parts = (own for part, own in self.table.at_zero(whole or spec).items() if self.mix[part])
        found: Quadratic = functools.reduce(operator.add, parts)
        if whole is None:
            return found
        each = [whole.spans[term.key].start + np.arange(term.width) for term in spec.terms]
        return found.take(np.concatenate(each)).moved(b)

    def losses(self, spec: Spec, models: Sequence[Array], family: Family) -> Array:
        """The mean loss of each of these parameters."""
        if family == spec.family and family.is_quadratic and self.weight:
            is_known = self.table.covering(spec, may_be_new=False)
            if is_known and (start := self.shared_measure(spec, 0 * models[0])):
                losses = np.array([start.moved(b).loss for b in models])
                if losses.min() > _CANCELLED * start.loss:
                    return np.asarray(losses * spec.loss_unit * family.score_factor / self.weight)
        kernel = Losses(self.columns(spec), np.ascontiguousarray(np.transpose(models)), family)
        totals = self.source(spec).reduce(kernel)
        return np.asarray(totals[1:] / max(totals[0], 1e-300))


@dataclass(frozen=True)
class Held:
    """A source of blocks that are at hand."""

    blocks: Sequence[Block]

    def __len__(self) -> int:
        return 1

    def reduce(self, kernel: Kernel[S]) -> S:
        return kernel(self.blocks)

    def visit(self, shard: int, kernel: Kernel[S]) -> S:
        return kernel(self.blocks)

    def derive(
        self, transform: Callable[[Iterable[Block]], Iterable[Block]], width: int, share: float
    ) -> Source:
        return Held(list(transform(self.blocks)))
