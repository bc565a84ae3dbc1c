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


def derivatives(spec: Spec, z: Array, block: Block) -> tuple[float, Array, Array]:
    """The summed loss, and each row's slope and expected curvature (rows, outputs), unweighted.

    The margins `z` (rows, outputs, 1) are overwritten.
    """
    family, unit = spec.family.expected, spec.margin_unit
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
        sums, of_levels = np.zeros((columns.width, outputs)), np.zeros((levels + 1, outputs))
        loss = pearson = 0.0
        halves = scratch("halves", (outputs * self.with_information, *[columns.width] * 2), float)
        halves[...] = 0
        long = [_LevelSums(columns, levels) for _ in halves]
        for block in blocks:
            own, slope, curvature = derivatives(spec, columns.margins(block, self.b, stored), block)
            pull, w = slope * block.w[:, None], curvature.T * block.w
            loss += own
            pearson += float(pull[:, 0] @ (slope / np.maximum(curvature, 1e-300))[:, 0])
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
        return Quadratic(loss, pearson, gradient, np.array(each) if each else 0)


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
        for block in blocks:
            for piece in block.pieces(max(16, _NUMBERS_PER_PIECE // stored.shape[1])):
                z = self.columns.margins(piece, self.b, stored)
                totals[0] += piece.w.sum()
                totals[1:] += (
                    self.family.score_factor * self.family.differentiate(z, piece.y, piece.w)[0]
                )
        return totals
