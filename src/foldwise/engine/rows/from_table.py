"""From a partition of a table to blocks of the shared design."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from foldwise.columns.inputs import Factor, transformed
from foldwise.columns.outcome import Outcome
from foldwise.columns.selection import Selection
from foldwise.design.bases import find_basis
from foldwise.design.design import Design, Product
from foldwise.engine.rows.blocks import Block, block_rows, cut_by_cell, make_block
from foldwise.numerics.arrays import Array, Sparse
from foldwise.reading.levels import LevelLookup
from foldwise.reading.table import Partition
from foldwise.splits.dealing import Clusters, Splitter

# Rows are sorted into cells this many numbers at a time.
_CELLS_AT_ONCE = 2_500_000
_ONES = np.ones(block_rows(1, has_levels=True))  # every unweighted block shares them


@dataclass(frozen=True)
class Assignment:
    """Gives each row of a partition its target, weight and cell."""

    selection: Selection
    outcome: Outcome
    splitter: Splitter
    # Each partition's cells, by its start. Dealing is slow, and a cell takes a byte or two.
    _dealt: dict[int, Array] = field(default_factory=dict, init=False, repr=False, compare=False)

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process deals its own partitions."""
        return Assignment, (self.selection, self.outcome, self.splitter)

    def __call__(self, partition: Partition) -> Array:
        """Each row's cell; -1 for one that is not used."""
        if partition.start not in self._dealt or not partition.rows:
            return self.assign(partition.load(self.selection.columns), partition)[2]
        return self._dealt[partition.start]

    def assign(self, frame: pl.DataFrame, partition: Partition) -> tuple[Array, Array, Array]:
        w = self.selection.weigh(frame, partition.locate)
        used = w > 0
        y = self.outcome.encode(frame[self.outcome.atom.column], partition.locate, used)
        # An empty partition starts where the next one does.
        cells = self._dealt.get(partition.start) if partition.rows else np.zeros(0, np.int8)
        if cells is None:
            cells = self._dealt[partition.start] = self._deal(frame, y, used, partition.start)
        return y.astype(float, copy=False), w, cells

    def _deal(self, frame: pl.DataFrame, y: Array, used: Array, start: int) -> Array:
        strata = y[used].astype(np.int8) if self.outcome.classes else np.zeros(used.sum(), np.int8)
        names = dict.fromkeys([*self.selection.splitting, *self.selection.compared])
        splitting = pl.DataFrame([frame[name].filter(used) for name in names])
        dealt = self.splitter.cells(splitting, strata, start)
        cells = np.full(len(used), -1, np.int8 if dealt.max(initial=0) < 127 else np.int16)
        cells[used] = dealt
        return cells


class Encoder:
    """Computes the shared columns of a partition's rows, and cuts them into blocks by cell."""

    def __init__(self, design: Design, assignment: Assignment, clusters: Clusters | None) -> None:
        self.numbers, self.assignment, self.clusters = design.numbers, assignment, clusters
        self.lookups = {label.column: LevelLookup(label.levels) for label in design.labels}
        self.dense = [product for product in design.shared if not product.labels]
        self.runs = [
            (product, start - len(self.dense), design.shape(product))
            for product, start in design.shared.items()
            if product.labels
        ]
        self.sparse_width = design.layout.width - len(self.dense)

    def __call__(self, partition: Partition) -> Iterator[Block]:
        features = [*(number.column for number in self.numbers), *self.lookups]
        frame = partition.load(list(dict.fromkeys([*self.assignment.selection.columns, *features])))
        y, w, cells = self.assignment.assign(frame, partition)
        clusters = None if self.clusters is None else self.clusters.clusters(frame, partition.start)
        values = [
            transformed(frame[number.column], number.transforms, partition.locate, w > 0)
            for number in self.numbers
        ]
        codes = [lookup(frame[name]) for name, lookup in self.lookups.items()]
        most = block_rows(len(self.dense), bool(self.runs))
        stretches = -(-len(w) // max(6 * most, _CELLS_AT_ONCE // len(self.dense)))
        for stretch in np.array_split(np.arange(len(w)), max(1, stretches)):
            pieces = list(cut_by_cell(cells[stretch], most))
            if not pieces:
                continue
            # Columns are built with their rows already in order, so a block is a view of them.
            order = stretch[np.concatenate([local for _, local in pieces])]
            dense, level_values = self._numeric(values, order)
            end = 0
            for cell, local in pieces:
                span, end = slice(end, end + len(local)), end + len(local)
                rows = order[span]
                levels = self._levels([code[rows] for code in codes], level_values[span])
                row = partition.start + rows
                own_w = w[rows] if self.assignment.selection.weighing else _ONES[: len(rows)]
                cluster = row if clusters is None else clusters[rows]
                yield make_block(cell, dense[span], levels, y[rows], own_w, row, cluster)

    def _numeric(self, values: list[Array], rows: Array) -> tuple[Array, Array]:
        """The dense columns, and the number that each run of levels is multiplied by."""

        def columns(products: list[Product]) -> Array:
            matrix = np.empty((len(products), len(rows)))
            # A lone factor is written in its place, and each basis is evaluated once.
            pairs = list(zip(products, matrix, strict=True))
            factors = {product.parts[0]: out for product, out in pairs if len(product.parts) == 1}
            by_basis: dict[tuple[int, str], dict[Factor, Array]] = defaultdict(dict)
            for part in {part for product in products for part in product.parts}:
                if part not in factors:
                    factors[part] = np.empty(len(rows))
                by_basis[part.input, part.kind][part] = factors[part]
            for (position, kind), own in by_basis.items():
                x = values[position].take(rows)
                find_basis(kind).write_shared(self.numbers[position], x, own)
            for product, out in pairs:
                if not product.parts:
                    out[:] = 1
                elif factors[product.parts[0]] is not out:
                    out[:] = factors[product.parts[0]]
                    for part in product.parts[1:]:
                        out *= factors[part]
            return matrix.T

        with np.errstate(all="ignore"):  # the first pass reports a power that overflows
            return columns(self.dense[1:]), columns([product for product, _, _ in self.runs])

    def _levels(self, codes: list[Array], values: Array) -> Sparse | None:
        if not self.runs:
            return None
        indices = np.column_stack(
            [
                start + np.ravel_multi_index([codes[label] for label in product.labels], shape)
                for product, start, shape in self.runs
            ]
        ).astype(np.int32)
        starts = np.arange(0, indices.size + 1, len(self.runs), dtype=np.int32)
        parts = values.ravel(), indices.ravel(), starts
        return sparse.csr_array(parts, (len(values), self.sparse_width))
