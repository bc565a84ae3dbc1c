"""From a partition of a table to blocks of the shared design."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from foldwise.columns.inputs import NO_LIMITS, Factor, transformed
from foldwise.columns.numeric.runs import bands, load_runs
from foldwise.columns.outcome import Outcome
from foldwise.columns.selection import Selection
from foldwise.columns.words import weighted_words
from foldwise.design.bases import find_basis
from foldwise.design.design import Design, Product
from foldwise.engine.absorbing.level_sums import level_spans
from foldwise.engine.rows.blocks import Block, block_rows, cut_by_cell, make_block
from foldwise.engine.rows.ways import Way
from foldwise.numerics.arrays import Array, Sparse
from foldwise.reading.levels import LevelLookup
from foldwise.reading.table import Partition
from foldwise.splits.dealing import Clusters, Splitter
from foldwise.system.threads import parallel_map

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
        y, w = self.selection.per_trial(self.outcome.family(), frame, y, w, partition.locate)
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

    def __init__(
        self,
        design: Design,
        assignment: Assignment,
        clusters: Clusters | None,
        only_cell: int | None = None,
        ways: Sequence[Way] = (),
    ) -> None:
        self.only_cell, self.texts, self.ways = only_cell, design.texts, ways
        self.numbers, self.assignment, self.clusters = design.numbers, assignment, clusters
        self.lookups = {label.column: LevelLookup(label.levels) for label in design.labels}
        spans = level_spans([len(label.levels) for label in design.groupings])
        self.absorbed = {
            label.column: (LevelLookup(label.levels), span.start)
            for label, span in zip(design.groupings, spans, strict=True)
        }
        self.dense = [product for product in design.shared if not product.labels]
        self.runs = [
            (product, start - len(self.dense), design.shape(product))
            for product, start in design.shared.items()
            if product.labels
        ]
        self.sparse_width = design.layout.width - len(self.dense)
        # Most numbers make one column and need only a shift and a scale: they go many at a time.
        uses = Counter(part.input for product in design.shared for part in product.parts)
        plain = [at for at, n in enumerate(self.numbers) if uses[at] == 1 and n.limits == NO_LIMITS]
        self.plain, layout = [self.numbers[at].atom for at in plain], design.layout
        self.shift, self.scale = layout.shift[plain, None], layout.scale[plain, None]
        self.is_moved = (self.shift != 0) | (self.scale != 1)
        self.plain_columns = layout.value_column[plain] - 1
        self.others = sorted(set(uses).difference(plain))
        self.other_columns = np.delete(np.arange(len(self.dense) - 1), self.plain_columns).tolist()

    def __call__(self, partition: Partition) -> Iterator[Block]:
        others = {at: self.numbers[at] for at in self.others}
        features = [*(number.column for number in others.values()), *self.lookups, *self.absorbed]
        features += [atom.column for atom in self.plain if atom.transforms]
        features += [text.column for text in self.texts] + [way.column for way in self.ways]
        frame = partition.load(list(dict.fromkeys([*self.assignment.selection.columns, *features])))
        y, w, cells = self.assignment.assign(frame, partition)
        if self.only_cell is not None:
            cells = np.where(cells == self.only_cell, cells, -1)
        clusters = None if self.clusters is None else self.clusters.clusters(frame, partition.start)
        ways = np.column_stack([way.positions(frame) for way in self.ways]) if self.ways else None
        used, selection = w > 0, self.assignment.selection
        known = self._known(frame, selection.offset(frame, partition.locate, used))
        values = {
            at: transformed(frame[number.column], number.transforms, partition.locate, used)
            for at, number in others.items()
        }
        plain = load_runs(partition, self.plain, frame, used)
        codes = [lookup(frame[name]) for name, lookup in self.lookups.items()]
        texts = [weighted_words(frame[t.column], t.words, t.rarities) for t in self.texts]
        words = sparse.hstack(texts, format="csr") if texts else None
        most = block_rows(len(self.dense), bool(self.runs))
        # Rounding up could halve the blocks, which would then be copied again to be joined.
        stretches = round(len(w) / max(6 * most, _CELLS_AT_ONCE // len(self.dense)))
        for stretch in np.array_split(np.arange(len(w)), max(1, stretches)):
            pieces = list(cut_by_cell(cells[stretch], most))
            if not pieces:
                continue
            # Columns are built with their rows already in order, so a block is a view of them.
            within = np.concatenate([local for _, local in pieces])
            order = stretch[within]
            columns = np.empty((len(self.dense) - 1, len(order)))
            multipliers = np.empty((len(self.runs), len(order)))
            with np.errstate(all="ignore"):  # the first pass reports a power that overflows
                self._write_plain(plain, slice(stretch[0], stretch[-1] + 1), within, columns)
                outs = [(self.dense[1 + j], columns[j]) for j in self.other_columns]
                outs += [(run[0], out) for run, out in zip(self.runs, multipliers, strict=True)]
                self._write_products(values, order, outs)
            dense, level_values = columns.T, multipliers.T
            end = 0
            for cell, local in pieces:
                span, end = slice(end, end + len(local)), end + len(local)
                rows = order[span]
                levels = self._levels([code[rows] for code in codes], level_values[span])
                row = partition.start + rows
                own_w = w[rows] if selection.weighing or selection.trials else _ONES[: len(rows)]
                cluster = row if clusters is None else clusters[rows]
                more = (own.take(rows, axis=0) for own in known)
                block = make_block(cell, dense[span], levels, y[rows], own_w, row, cluster, *more)
                if ways is not None:
                    block = replace(block, ways=ways.take(rows, axis=0))
                yield block if words is None else replace(block, words=words[rows])

    def _known(self, frame: pl.DataFrame, offset: Array | None) -> list[Array]:
        """The rows' offsets and absorbed levels, as far as the model has them."""
        if not self.absorbed:
            return [] if offset is None else [offset[:, None]]

        def positions(name: str) -> Array:
            lookup, start = self.absorbed[name]
            return np.asarray(start + lookup(frame[name]))

        codes = list(parallel_map(positions, list(self.absorbed)))
        offset = np.zeros(len(frame)) if offset is None else offset
        return [offset[:, None], np.column_stack(codes)]

    def _write_plain(self, runs: list[Array], stretch: slice, rows: Array, columns: Array) -> None:
        """`rows` are counted from the start of the stretch."""
        for span, band in bands(runs, stretch):
            places = self.plain_columns[span]
            are_neighbours = places[-1] - places[0] == len(places) - 1
            out = columns[places[0] : places[-1] + 1] if are_neighbours else None
            out = band.take(rows, axis=1, out=out, mode="clip")  # the default mode copies `out`
            if self.is_moved[span].any():
                out -= self.shift[span]
                out /= self.scale[span]
            if not are_neighbours:
                columns[places] = out

    def _write_products(
        self, values: Mapping[int, Array], rows: Array, outs: list[tuple[Product, Array]]
    ) -> None:
        """Each product's numeric part. A lone factor is written in place, and each basis once."""
        factors = {product.parts[0]: out for product, out in outs if len(product.parts) == 1}
        by_basis: dict[tuple[int, str], dict[Factor, Array]] = defaultdict(dict)
        for part in {part for product, _ in outs for part in product.parts}:
            if part not in factors:
                factors[part] = np.empty(len(rows))
            by_basis[part.input, part.kind][part] = factors[part]
        taken, x = -1, rows
        for (position, kind), own in sorted(by_basis.items()):
            if position != taken:
                taken, x = position, values[position].take(rows)
            find_basis(kind).write_shared(self.numbers[position], x, own)
        for product, out in outs:
            if not product.parts:
                out[:] = 1
            elif factors[product.parts[0]] is not out:
                out[:] = factors[product.parts[0]]
                for part in product.parts[1:]:
                    out *= factors[part]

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
