"""The middle of a robust covariance: how much the rows' gradients really vary."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.linalg import orth

from foldwise.engine.leverage import LONE_ROW, OneModel, RowEffects
from foldwise.engine.places.source import Source
from foldwise.engine.rows.blocks import Block
from foldwise.engine.rows.ways import Numbering
from foldwise.engine.training_set import runs
from foldwise.numerics.arrays import Additive, Array, scramble

_MOST_NUMBERED = 1_000_000  # sums that each thread may hold, for every cluster at once
_COPIES = 14  # of the clusters' sums, while threads make them and they are merged
_ROUNDING = 1e-9  # of the variances that cancel in two-way clustering

ClusterOf = Callable[[Block], Array]


def square_root(matrix: Array, size: float = 0.0, least: float = 0.0) -> Array:
    """Of a positive semi-definite matrix, with its eigenvalues raised to `least`.

    `size` is that of any terms that cancelled in it.
    """
    values, vectors = np.linalg.eigh(matrix)
    values = np.maximum(values, least)
    return np.asarray(vectors * np.sqrt(values * (values > 1e-14 * values.max(initial=size))))


@dataclass(frozen=True)
class RowSpread(Additive):
    """In whitened coordinates, (rank, rank)."""

    middle: Array
    blind: Array  # the directions that a single row fixes, so that no residual measures them


def _gradients(model: OneModel, blocks: Iterable[Block]) -> Iterator[tuple[Block, Array]]:
    """Each row's, weighted and whitened."""
    for rows in model.effects(blocks):
        yield rows.block, rows.scores(rows.residual) * rows.block.w[:, None]


@dataclass(frozen=True)
class Hc0Kernel:
    """Σ g gᵀ over the rows' whitened gradients, with no allowance for leverage."""

    model: OneModel

    def __call__(self, blocks: Iterable[Block]) -> Array:
        middle = np.zeros((self.model.root.shape[2],) * 2)
        for _, scores in _gradients(self.model, blocks):
            middle += scores.T @ scores
        return middle


@dataclass(frozen=True)
class Hc3Kernel(OneModel):
    """Leaves out one row at a time: all of a weighted row, or one occurrence of a counted row.

    A row of leverage h and residual r then has the variance r² / (1 − h)². Its mean is 1 / (1 − h)
    times the truth, which has no bound in a small table. Given a `dispersion` φ, the variance is
    tempered to (1 + h) r² + h φ V(μ), whose mean is 1 + h (1 − h) times the truth.
    """

    counted: bool = True
    dispersion: float | None = None
    level_spread: Array | None = None  # what each eliminated level adds to its rows' spread

    def row_squares(self, residual: Array, curvature: Array, spread: Array, w: Array) -> Array:
        """Each row's weighted variance, for one output; NaN where the row alone fixes a term."""
        unit = 1 if self.counted else w
        leverage, square = unit * curvature * spread, unit * residual**2
        if self.dispersion is not None:
            leverage = leverage.clip(0, 1)
            return np.asarray(w * (square + leverage * (square + self.dispersion * curvature)))
        return np.asarray(w * square / np.where(1 - leverage < LONE_ROW, np.nan, 1 - leverage) ** 2)

    def deleted_scores(self, rows: RowEffects) -> tuple[Array, Array]:
        """Each row's whitened gradient if it were left out; and which rows alone fix a term."""
        if self.family.outputs == 1:
            spread = rows.spread.ravel()
            if self.level_spread is not None:  # of several labels, the one that adds most
                spread = spread + self.level_spread[rows.block.absorbed].max(axis=1)
            parts = rows.residual.ravel(), rows.curvature.ravel(), spread
            sizes = np.sqrt(self.row_squares(*parts, rows.block.w))
            return rows.scores(np.nan_to_num(sizes)[:, None]), np.isnan(sizes)
        w = rows.block.w[:, None]
        unit = rows if self.counted else replace(rows, curvature=rows.curvature * w[..., None])
        residual, alone = unit.deleted()
        return rows.scores(residual) * (np.sqrt(w) if self.counted else w), alone

    def __call__(self, blocks: Iterable[Block]) -> RowSpread:
        middle, blind = np.zeros((2, self.root.shape[2], self.root.shape[2]))
        for rows in self.effects(blocks):
            scores, alone = self.deleted_scores(rows)
            fixed = rows.whitened[alone].reshape(-1, len(middle))
            middle += scores.T @ scores
            blind += fixed.T @ fixed
        return RowSpread(middle, blind)


@dataclass(frozen=True)
class _LevelHc3Kernel(Hc3Kernel):
    """The same sums on the shared columns, where a row has few entries. For one output."""

    compiled: bool = False

    def __call__(self, blocks: Iterable[Block]) -> RowSpread:
        inverse = self.root[:, 0] @ self.root[:, 0].T
        middle, blind = np.zeros((2, *inverse.shape))
        for block in (block for block in blocks if self.mix[block.cell]):
            z = block.margins(self.coefficients, 1)
            curvature = self.family.curvature(z, block.y).ravel()
            self.family.differentiate(z, block.y, block.w)
            spread = block.quadratic_form(inverse, compiled=self.compiled)
            squares = self.row_squares(z.ravel(), curvature, spread, block.w)
            (block.add_half_cross if self.compiled else block.add_cross)(
                middle, np.nan_to_num(squares)
            )
            if (alone := np.isnan(squares)).any():
                block.take(np.flatnonzero(alone)).add_cross(blind, None)
        return RowSpread(middle + middle.T if self.compiled else middle, blind)


def row_spread(source: Source, model: Hc3Kernel, *, is_sparse: bool, compiled: bool) -> RowSpread:
    """The middle of HC3."""
    if not is_sparse:
        return source.reduce(model)
    found, root = source.reduce(_LevelHc3Kernel(**vars(model), compiled=compiled)), model.root[:, 0]
    return RowSpread(root.T @ found.middle @ root, root.T @ found.blind @ root)


@dataclass(frozen=True)
class _ClusterSums:
    """Each cluster's summed gradient, in pieces of (clusters, sums)."""

    pieces: tuple[tuple[Array, Array], ...] = ()

    def __add__(self, other: "_ClusterSums") -> "_ClusterSums":
        merged = _ClusterSums(self.pieces + other.pieces)
        sizes = [len(clusters) for clusters, _ in merged.pieces]
        return merged.compact() if sum(sizes[1:]) > sum(sizes[:1]) else merged

    def compact(self) -> "_ClusterSums":
        clusters, sums = map(np.concatenate, zip(*self.pieces, strict=True))
        order = np.argsort(clusters, kind="stable")
        distinct, starts = np.unique(clusters[order], return_index=True)
        return _ClusterSums(((distinct, np.add.reduceat(sums[order], starts)),))


@dataclass(frozen=True)
class _ClusterKernel:
    """The sums of one batch of clusters: of their gradients, or with no model, of their rows."""

    model: OneModel | None
    cluster_of: ClusterOf
    batch: int
    batches: int

    def _in_batch(self, block: Block) -> Block:
        batch = scramble(self.cluster_of(block)) % np.uint64(self.batches)
        return block.take(np.flatnonzero(batch == self.batch))

    def __call__(self, blocks: Iterable[Block]) -> _ClusterSums:
        blocks = filter(len, map(self._in_batch, blocks) if self.batches > 1 else blocks)
        ones = ((block, np.ones((len(block), 1))) for block in blocks)
        total = _ClusterSums()
        for block, values in _gradients(self.model, blocks) if self.model else ones:
            total += _ClusterSums(((self.cluster_of(block), values),)).compact()
        return total


def _in_batches(
    source: Source, model: OneModel | None, cluster_of: ClusterOf, most: int, spare_bytes: float
) -> Iterator[Array]:
    """It takes a pass for each batch of clusters that fits the spare memory."""
    width = model.root.shape[2] if model else 1
    batches = 1 + int(_COPIES * 8 * width * most / spare_bytes)
    for batch in range(batches):
        if (found := source.reduce(_ClusterKernel(model, cluster_of, batch, batches))).pieces:
            yield found.compact().pieces[0][1]


@dataclass(frozen=True)
class _NumberedKernel:
    """For each cluster, its rows and then its gradient: (1 + rank, clusters). It needs no sort."""

    model: OneModel
    way: Numbering

    def __call__(self, blocks: Iterable[Block]) -> Array:
        sums = np.zeros((1 + self.model.root.shape[2], self.way.count))
        for block, scores in _gradients(self.model, blocks):
            cluster = self.way(block)
            for total, own in zip(sums, [1.0, *scores.T], strict=True):
                np.add.at(total, cluster, own)
        return sums


def cluster_spread(
    source: Source, model: OneModel, cluster_of: ClusterOf, most: int, spare_bytes: float
) -> tuple[Array, int]:
    """Σ g gᵀ over the gradients of at `most` so many clusters, whitened; and their number."""
    rank = model.root.shape[2]
    are_few = rank * most <= min(_MOST_NUMBERED, spare_bytes / 8 / _COPIES)
    if are_few and isinstance(cluster_of, Numbering):
        sums = source.reduce(_NumberedKernel(model, cluster_of))
        return sums[1:] @ sums[1:].T, int(np.count_nonzero(sums[0]))
    middle, count = np.zeros((rank, rank)), 0
    for sums in _in_batches(source, model, cluster_of, most, spare_bytes):
        middle += sums.T @ sums
        count += len(sums)
    return middle, count


def _pair_of(first: Numbering, second: Numbering, block: Block) -> Array:
    return np.asarray(first(block) * second.count + second(block))


def multiway_spread(
    source: Source,
    model: OneModel,
    ways: Sequence[Numbering],
    shown: Array,
    rows: int,
    spare_bytes: float,
) -> tuple[Array, list[int], bool]:
    """`cluster_spread` of one or two ways; their clusters; and whether it had to be repaired.

    Two ways are the sum of each, less that of their pairs (Cameron, Gelbach and Miller 2011). Its
    negative eigenvalues become 0. They are whitened, so the terms' units have no say in that.
    Nor has a parameter that is not among those `shown`, which are rows of the whitening root.
    """
    each = [cluster_spread(source, model, way, way.count, spare_bytes) for way in ways]
    counts = [count for _, count in each]
    if len(ways) == 1:
        return each[0][0], counts, False
    pairs = partial(_pair_of, ways[0], ways[1]), min(rows, counts[0] * counts[1]), spare_bytes
    # Most panels have one row for each pair, and then no gradient has to be kept.
    if pairs[1] == rows and all(own.max() == 1 for own in _in_batches(source, None, *pairs)):
        twice = source.reduce(Hc0Kernel(model))
    else:
        twice = cluster_spread(source, model, *pairs)[0]
    middle, size = each[0][0] + each[1][0] - twice, float(np.linalg.norm(twice))
    basis = orth(shown.T)
    seen, rest = basis @ basis.T, np.eye(len(middle)) - basis @ basis.T
    seen, rest = seen @ middle @ seen, rest @ middle @ rest
    root = square_root(seen + rest, size)
    return root @ root.T, counts, bool(np.linalg.eigvalsh(seen)[0] < -_ROUNDING * size)


@dataclass(frozen=True)
class _ClusterInformation:
    """For each cluster, its gradient and then its share of the information: (1 + rank, rank)."""

    model: OneModel
    count: int

    def __call__(self, blocks: Iterable[Block]) -> Array:
        rank = self.model.root.shape[2]
        sums = np.zeros((self.count, 1 + rank, rank))
        for rows in self.model.effects(blocks):
            w, cluster = rows.block.w[:, None], rows.block.cluster % self.count
            scores = rows.scores(rows.residual) * w
            weighted = (rows.curvature * w[..., None]) @ rows.whitened
            for own in runs(cluster):
                sums[cluster[own[0]], 0] += scores[own].sum(axis=0)
                left, right = (part[own].reshape(-1, rank) for part in (rows.whitened, weighted))
                sums[cluster[own[0]], 1:] += left.T @ right
        return sums


def jackknife_spread(source: Source, model: OneModel, count: int) -> tuple[Array, int]:
    """As `cluster_spread`, from the Newton step that leaving out each cluster would take (CR3)."""
    sums = source.reduce(_ClusterInformation(model, count))
    sums = sums[sums.any(axis=(1, 2))]
    values, vectors = np.linalg.eigh(np.eye(sums.shape[2]) - sums[:, 1:])
    # A direction that only this cluster fixes has no step without it.
    along = np.einsum("gj,gjk->gk", sums[:, 0], vectors) / np.where(values > 1e-8, values, np.inf)
    steps = np.einsum("gjk,gk->gj", vectors, along)
    return steps.T @ steps * (1 - 1 / len(sums)), len(sums)
