"""What a pass over a model's blocks sums. Parameters come as (parameters, outputs, models)."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from foldwise.engine.rows.blocks import Block
from foldwise.families import Family
from foldwise.fitting.columns import Columns, as_matrix
from foldwise.fitting.quadratic import Information, Quadratic
from foldwise.fitting.spec import Spec
from foldwise.fitting.wide import Wide
from foldwise.numerics.arrays import Array, Sparse
from foldwise.numerics.workspace import scratch

_NUMBERS_PER_PIECE, _FEW_COLUMNS = 1_000_000, 16
_HUGE = 1e12  # a trial step far off must not overflow single precision before it is rejected


def derivatives(spec: Spec, b: Array, z: Array, block: Block) -> tuple[float, Array, Array]:
    """The summed loss, and each row's slope and expected curvature (rows, outputs), unweighted.

    `z` (rows, outputs, 1) are the margins of the parameters `b`, and are overwritten.
    """
    family, unit = spec.family.with_own(b[spec.own, 0, 0]).expected, spec.margin_unit
    if family.outputs == 1:
        curvature = family.curvature(z, block.y)[:, 0, :, 0]
    else:  # as if each class moved alone. Their sum is fixed, which makes up for the rest
        chances = family.coupling(z)[..., 0]
        curvature = chances * (1 - chances) * family.outputs / (family.outputs - 1)
    [loss], _ = family.differentiate(z, block.y, block.w)
    slope = unit / spec.loss_unit
    slopes, curvature = z[..., 0] * slope, curvature * (slope * unit)
    return float(loss) / spec.loss_unit, slopes.clip(-_HUGE, _HUGE), np.minimum(curvature, _HUGE)


@dataclass(frozen=True)
class Measure:
    """The `Quadratic` at one point."""

    columns: Columns
    b: Array
    with_information: bool

    def __call__(self, blocks: Iterable[Block]) -> Quadratic:
        columns, spec = self.columns, self.columns.spec
        outputs, levels = spec.family.outputs, len(self.b) - spec.border
        stored = columns.stored(self.b[: spec.border, :, 0])
        own = _OwnSums(spec, self.b, self.with_information)
        width = outputs + own.crossed
        sums, of_levels = np.zeros((columns.width, width)), np.zeros((levels + 1, width))
        loss = pearson = 0.0
        halves = scratch("halves", (outputs * self.with_information, *[columns.width] * 2), float)
        halves[...] = 0
        long = [_LevelSums(columns, levels) for _ in halves]
        for block in blocks:
            z = columns.margins(block, self.b, stored)
            crossed = own.add(z, block)
            summed, slope, curvature = derivatives(spec, self.b, z, block)
            pull, w = slope * block.w[:, None], curvature.T * block.w
            loss += summed
            pearson += float(pull[:, 0] @ (slope / np.maximum(curvature, 1e-300))[:, 0])
            pull = np.c_[pull, crossed] if own.crossed else pull
            block.add_transposed(sums, pull.astype(stored.dtype, copy=False))
            for codes in () if block.absorbed is None else block.absorbed.T:
                for total, x in zip(of_levels.T, pull.T, strict=True):
                    np.add.at(total, codes, x)
            if block.words is not None:
                of_levels[:-1] += block.words.T @ pull
            for half, of_long, weights in zip(halves, long, w, strict=False):
                block.add_half_cross(half, weights.astype(stored.dtype, copy=False))
                of_long.add(block, weights)
        gradient = np.concatenate([columns.by_parameter(sums), of_levels[:-1]]).T
        borders = (columns.by_parameter(columns.by_parameter(half).T) for half in halves)
        each = [own.beside(half + half.T) for own, half in zip(long, borders, strict=True)]
        own.write(gradient, each)
        return Quadratic(loss, pearson, gradient[:outputs], np.array(each) if each else 0)


class _OwnSums:
    """The derivatives in a family's own parameters, which have no columns."""

    def __init__(self, spec: Spec, b: Array, with_information: bool) -> None:
        self._spec, self._family = spec, spec.family.with_own(b[spec.own, 0, 0])
        count = len(b[spec.own])
        self._gradient, self._information = np.zeros(count), np.zeros((count, count))
        # How many of them are crossed with the columns, as further outputs are.
        self.crossed = count * with_information * self._family.is_stratified

    def add(self, z: Array, block: Block) -> Array:
        """Returns the rows' weighted cross derivatives."""
        if not len(self._gradient):
            return self._gradient
        w = block.w / self._spec.loss_unit
        found = self._family.own_derivatives(z[:, 0, 0], block.y, w)
        self._gradient += w @ found.slopes
        self._information += found.information
        return self._gradient if found.crossed is None else found.crossed * w[:, None]

    def write(self, sums: Array, information: list[Information]) -> None:
        """`sums` has the gradient, and then a row for each that is crossed."""
        own, border = self._spec.own, self._spec.border
        sums[0, own] = self._gradient
        for whole in information[:1]:
            if self.crossed:
                whole.border[own], whole.edge[:, own] = sums[1:, :border], sums[1:, border:].T
                whole.border[:, own] = sums[1:, :border].T
            whole.border[own, own] = self._information


class _LevelSums:
    """The long labels' and texts' part of one output's information."""

    def __init__(self, columns: Columns, levels: int) -> None:
        self.columns, border = columns, columns.spec.border
        self._is_narrow = border <= _FEW_COLUMNS  # so adding column by column beats a product
        self.edge = np.zeros((levels + 1, border), order="F" if self._is_narrow else "C")
        # the first column holds the weights
        self.links: list[tuple[Array, Array, Array]] = []
        self.rows: list[Sparse] = []
        self._each = columns.stored(np.eye(border)) if levels and not columns.dense_type else None

    def add(self, block: Block, w: Array) -> None:
        if block.words is not None:
            self._add_wide(block, w)
        if block.absorbed is None or block.words is not None:
            return
        step = max(1, _NUMBERS_PER_PIECE // self.edge.shape[1])
        for start, piece in zip(itertools.count(0, step), block.pieces(step)):
            assert piece.absorbed is not None
            if self._is_narrow:
                weighted = self._border(piece).T * w[start : start + step]
                for total, x in zip(self.edge.T, np.ascontiguousarray(weighted), strict=True):
                    for codes in piece.absorbed.T:
                        np.add.at(total, codes, x)
                continue
            present, codes = np.unique(piece.absorbed, return_inverse=True)
            entries = [(own, w[start : start + step]) for own in codes.T]
            by_level = as_matrix(list(entries), len(present)).T
            self.edge[present] += by_level @ self._border(piece)
        self.links += [(w, *pair) for pair in itertools.combinations(block.absorbed.T, 2)]

    def _border(self, block: Block) -> Array:
        return block.expanded(self.columns.width) if self._each is None else block.times(self._each)

    def _add_wide(self, block: Block, w: Array) -> None:
        rows, root = block.words, np.sqrt(w)[:, None]
        assert rows is not None
        if block.absorbed is not None:
            rows = rows + as_matrix([(at, 1.0) for at in block.absorbed.T], len(self.edge))[:, :-1]
        rows = rows.copy()
        rows.data *= np.repeat(root, np.diff(rows.indptr))
        self.rows.append(rows)
        step = max(1, _NUMBERS_PER_PIECE // self.edge.shape[1])
        for start, piece in zip(itertools.count(0, step), replace(block, words=None).pieces(step)):
            some = slice(start, start + step)
            self.edge[:-1] += rows[some].T @ (root[some] * self._border(piece))

    def beside(self, border: Array) -> Information:
        if self.columns.spec.texts:
            levels = np.zeros(len(self.edge) - 1)
            for rows in self.rows:
                levels += np.bincount(rows.indices, np.square(rows.data), len(levels))
            return Information(border, self.edge[:-1], levels, Wide(tuple(self.rows)))
        links = 0
        if len(self.columns.spec.long) > 1:
            w, *places = map(np.concatenate, zip(([], [], []), *self.links, strict=True))
            at = tuple(own.astype(np.intp) for own in places)
            links = sparse.csr_array((w, at), (len(self.edge),) * 2)
            links.resize((len(self.edge) - 1,) * 2)
        return Information(border, self.edge[:-1], self.edge[:-1, 0].copy(), links)


@dataclass(frozen=True)
class Losses:
    """The rows' weight, and then each model's summed loss as `family` reports it."""

    columns: Columns
    b: Array
    family: Family

    def __call__(self, blocks: Iterable[Block]) -> Array:
        border, totals = self.columns.spec.border, np.zeros(1 + self.b.shape[2])
        stored = self.columns.stored(self.b[:border].reshape(border, -1))
        own = self.b[self.columns.spec.own, 0].T
        families = list(map(self.family.with_own, own)) if own.size else [self.family.exact]
        for block in blocks:
            for piece in block.pieces(max(16, _NUMBERS_PER_PIECE // stored.shape[1])):
                z = self.columns.margins(piece, self.b, stored)
                totals[0] += piece.w.sum()
                each = zip(families, np.split(z, len(families), axis=2), strict=True)
                losses = [family.differentiate(z, piece.y, piece.w)[0] for family, z in each]
                totals[1:] += self.family.score_factor * np.concatenate(losses)
        return totals
