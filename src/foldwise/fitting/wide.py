"""The information of words, and of any long labels beside them, solved by conjugate gradients.

A text of 200 words has 20,000 pairs of them, so the rows are far smaller than their cross-products.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy import sparse

from foldwise.numerics.arrays import Array, Sparse, scramble

_TOLERANCE, _MOST_STEPS = 1e-3, 500
_PROBES = 3  # their error in a text's degrees of freedom d is below √(2d / 3)


@dataclass(frozen=True, eq=False)
class Wide:
    """ZᵀZ, for the rows Z times the roots of their weights."""

    pieces: tuple[Sparse, ...]
    # The last solution. Only the penalty changes between solves, so it is a good start.
    _last: list[Array] = field(default_factory=list, init=False)

    def __add__(self, other: "Wide") -> "Wide":
        return Wide(self.pieces + other.pieces)

    @cached_property
    def _rows(self) -> tuple[Sparse, Sparse]:
        rows = sparse.vstack(self.pieces, format="csr")
        return rows, rows.T

    def times(self, b: Array) -> Array:
        rows, transposed = self._rows
        return np.asarray(transposed @ (rows @ b))

    def take(self, parameters: Array) -> "Wide":
        rows = self._rows[0]
        return Wide((rows if len(parameters) == rows.shape[1] else rows[:, parameters],))

    def solve(self, ridge: Array, diagonal: Array, right: Array, start: Array | None) -> Array:
        """(ZᵀZ + ridge)⁻¹ right, for all its columns at once."""
        ridge, inverse = ridge[:, None], 1 / (diagonal + ridge + 1e-12)[:, None]
        whole = np.einsum("ij,ij->j", right, inverse * right)
        enough = _TOLERANCE**2 * whole
        solved = np.zeros_like(right) if start is None else start.copy()
        residual = right.copy() if start is None else right - self.times(start) - ridge * start
        if (is_worse := np.einsum("ij,ij->j", residual, inverse * residual) > whole).any():
            solved[:, is_worse], residual[:, is_worse] = 0, right[:, is_worse]
        direction, previous = np.zeros_like(right), np.ones(right.shape[1])
        for _ in range(_MOST_STEPS):
            scaled = inverse * residual
            error = np.einsum("ij,ij->j", residual, scaled)
            if not (moving := error > enough).any():
                break
            direction = scaled + direction * (error / (previous + 1e-300))
            pushed = self.times(direction) + ridge * direction
            length = moving * error / (np.einsum("ij,ij->j", direction, pushed) + 1e-300)
            solved += length * direction
            residual -= length * pushed
            previous = error
        return solved

    def regress(self, ridge: Array, diagonal: Array, edge: Array) -> tuple[Array, Array]:
        """The border's columns on these; and a noisy guess at each one's degrees of freedom, whose
        sum is close (Hutchinson 1990)."""
        bits = scramble(np.arange(len(ridge) * _PROBES), 6) >> np.uint64(63)
        signs = bits.reshape(-1, _PROBES) * 2.0 - 1
        right = np.c_[edge, self.times(signs)]
        start = next((own for own in self._last if own.shape == right.shape), None)
        self._last[:] = [solved := self.solve(ridge, diagonal, right, start)]
        return solved[:, :-_PROBES], np.mean(signs * solved[:, -_PROBES:], axis=1)
