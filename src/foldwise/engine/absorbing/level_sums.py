"""The normal equations of the fixed effects alone, and their solution.

With D the 0/1 columns of every absorbed level, DᵀWD is sparse and each column's own block is
diagonal. The largest is eliminated exactly, and conjugate gradients solve for the rest.
"""

import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from foldwise.engine.rows.blocks import Block
from foldwise.errors import ConvergenceError
from foldwise.families import Family
from foldwise.numerics.arrays import Array, Sparse

_TOLERANCE, _MOST_STEPS = 1e-13, 100_000
_MERGED_ABOVE, _AT_ONCE = 1_000_000, 200_000
_WORK_PER_PAIR = 600  # multiplications in a dense product that cost as much as the iterations


def level_spans(sizes: Sequence[int]) -> list[slice]:
    """Where each column's levels lie among all of them. The largest column comes first."""
    spans, start = [slice(0)] * len(sizes), 0
    for column in sorted(range(len(sizes)), key=lambda column: -sizes[column]):
        spans[column], start = slice(start, start + sizes[column]), start + sizes[column]
    return spans


@dataclass(frozen=True)
class LevelSums:
    """Weighted sums over the rows of each level."""

    sums: Array  # (shared columns and then any target, levels); the first line is the weights
    pieces: tuple[Sparse, ...]  # that add up to `pairs`

    def __add__(self, other: "LevelSums") -> "LevelSums":
        """Pieces are merged only when they outweigh the first, which keeps the work linear."""
        both = LevelSums(self.sums + other.sums, self.pieces + other.pieces)
        backlog = sum(piece.nnz for piece in both.pieces[1:])
        if backlog > max(_MERGED_ABOVE, both.pieces[0].nnz):
            return LevelSums(both.sums, (both.pairs.tocoo(),))
        return both

    @cached_property
    def pairs(self) -> Sparse:
        """The weight of each two levels together, above the diagonal."""
        parts = zip(*((piece.data, *piece.coords) for piece in self.pieces), strict=True)
        w, *places = map(np.concatenate, parts)
        return sparse.csr_array((w, places), self.pieces[0].shape)

    def effects(self, spans: Sequence[slice], sizes: Array) -> Array:
        """(levels, columns after the constant): each column regressed on the levels.

        Each absorbed column's effects average 0, which is also what a level with no rows gets.
        `sizes` has each column's sum of squares, which the error is measured against.
        """
        weights, longest = self.sums[0], min(span.stop for span in spans)
        effects = LevelSystem(weights, self.pairs, longest).solve(
            self.sums[1:].T, _TOLERANCE**2 * sizes
        )
        for span in spans:
            effects[span] -= weights[span] @ effects[span] / weights[span].sum()
        return np.asarray(effects * (weights > 0)[:, None])

    def rank(self, spans: Sequence[slice]) -> int:
        """Exact for one or two columns. With more it may count too many, which is cautious."""
        from scipy.sparse.csgraph import connected_components

        has_rows, ordered = self.sums[0] > 0, sorted(spans, key=lambda span: span.start)

        def islands(one: slice, other: slice) -> int:
            """In each, a constant can move from one column's levels to the other's."""
            links = self.pairs[one][:, other]
            graph = sparse.block_array([[None, links], [sparse.csr_array(links.shape[::-1]), None]])
            empty = (~has_rows[one]).sum() + (~has_rows[other]).sum()
            return int(connected_components(graph, directed=False, return_labels=False) - empty)

        repeated = (
            max(islands(earlier, span) for earlier in ordered[:position])
            for position, span in enumerate(ordered[1:], 1)
        )
        return int(has_rows.sum()) - sum(repeated)


@dataclass(frozen=True)
class LevelKernel:
    family: Family | None  # whose target is summed too
    width: int
    levels: int
    mix: Array

    def __call__(self, blocks: Iterable[Block]) -> LevelSums:
        sums = np.zeros((self.width + bool(self.family), self.levels))
        entries = [(np.zeros(0), np.zeros(0, np.int32), np.zeros(0, np.int32))]
        for block in (block for block in blocks if self.mix[block.cell]):
            assert block.absorbed is not None
            w, codes = block.w * self.mix[block.cell], np.ascontiguousarray(block.absorbed.T)
            target = self.family.targets(block.y, block.offset).T if self.family else ()
            for total, column in zip(sums, [*block.expanded(self.width).T, *target], strict=True):
                weighted = column * w
                for own in codes:
                    np.add.at(total, own, weighted)
            for one, other in itertools.combinations(codes, 2):
                entries.append((w, np.minimum(one, other), np.maximum(one, other)))
        w, *places = map(np.concatenate, zip(*entries, strict=True))
        return LevelSums(sums, (sparse.coo_array((w, places), (self.levels, self.levels)),))


class LevelSystem:
    """A matrix with these `weights` on its diagonal and `pairs` above it, whose first `longest`
    levels are those of one label."""

    def __init__(self, weights: Array, pairs: Sparse, longest: int) -> None:
        inverse = np.divide(1, weights, out=np.zeros_like(weights), where=weights > 0)[:, None]
        self._first, self._rest = inverse[:longest], inverse[longest:]
        # A label's levels share no row, so the first label's rows hold only the others' columns.
        end, shape = pairs.indptr[longest], (longest, len(self._rest))
        parts = pairs.data[:end], pairs.indices[:end] - longest, pairs.indptr[: longest + 1]
        self._across = sparse.csr_array(parts, shape)
        self._back, self._weights = self._across.T, weights[longest:, None]
        self._among = None
        if end < pairs.nnz:
            among = pairs[longest:, longest:]
            self._among = among + among.T
        # A few periods beside many firms: the complement is small, and quicker to write out.
        is_small = 0 < (longest + 10) * len(self._rest) ** 2 < _WORK_PER_PAIR * end
        self._times = self._written_out().__matmul__ if is_small else self._schur

    def _written_out(self) -> Array:
        schur, step = np.diagflat(self._weights), max(1, _AT_ONCE // len(self._rest))
        for start in range(0, len(self._first), step):
            some = slice(start, start + step)
            table = self._across[some].toarray()
            table *= np.sqrt(self._first[some])
            schur -= table.T @ table
        return np.asarray(schur if self._among is None else schur + self._among)

    def _schur(self, x: Array) -> Array:
        pushed = self._weights * x - self._back @ (self._first * (self._across @ x))
        return np.asarray(pushed if self._among is None else pushed + self._among @ x)

    def solve(self, right: Array, errors: Array) -> Array:
        """`errors` are the squared residuals that each column may keep."""
        first, rest = np.split(right, [len(self._first)])
        reduced = rest - self._back @ (self._first * first)
        rest = _conjugate_gradients(self._times, reduced, self._rest, errors)
        return np.concatenate([self._first * (first - self._across @ rest), rest])


def _conjugate_gradients(
    times: Callable[[Array], Array], right: Array, inverse_diagonal: Array, errors: Array
) -> Array:
    """For every column of `right` at once. The matrix may be singular."""
    solved, moving = np.zeros_like(right), np.arange(right.shape[1])
    residual, direction, previous = right.copy(), np.zeros_like(right), np.ones(len(moving))
    for _ in range(_MOST_STEPS):
        scaled = inverse_diagonal * residual
        error = np.einsum("ij,ij->j", residual, scaled)
        if not (error > errors[moving]).any():
            return solved
        direction = scaled + direction * (error / previous)
        pushed = times(direction)
        bend = np.einsum("ij,ij->j", direction, pushed)
        # A step that is all rounding would run off along the directions that change nothing.
        if not (kept := (error > errors[moving]) & (bend > 0)).any():
            return solved
        moving, previous, length = moving[kept], error[kept], error[kept] / bend[kept]
        direction = direction[:, kept]
        solved[:, moving] += length * direction
        residual = residual[:, kept] - length * pushed[:, kept]
    raise ConvergenceError.saying(
        "The fixed effects did not converge, as few rows link their levels. Absorb fewer columns."
    )
