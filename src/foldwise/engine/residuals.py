"""Xᵀ(y − Xv) in double-double arithmetic, for the last digits of a least-squares fit."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from foldwise.engine.memory import PRECISE_PER_PIECE
from foldwise.engine.rows.blocks import Block
from foldwise.numerics.arrays import Array

Pair = tuple[Array, Array]  # high and low: good to about 32 digits on any platform


def _two_sum(a: Array, b: Array) -> Pair:
    """a + b and its rounding error (Knuth)."""
    total = a + b
    b_part = total - a
    return total, (a - (total - b_part)) + (b - b_part)


def _halves(a: Array) -> Pair:
    """Two 26-bit halves, whose products are exact (Veltkamp)."""
    spread = a * (2.0**27 + 1)
    high = spread - (spread - a)
    return high, a - high


def _add(a: Pair, b: Pair) -> Pair:
    high, error = _two_sum(a[0], b[0])
    return _two_sum(high, error + (a[1] + b[1]))


def _multiply(a: Pair, b: Pair) -> Pair:
    high = a[0] * b[0]
    (a1, a2), (b1, b2) = _halves(a[0]), _halves(b[0])
    error = ((a1 * b1 - high) + a1 * b2 + a2 * b1) + a2 * b2
    return _two_sum(high, error + (a[0] * b[1] + a[1] * b[0]))


def _total(a: Pair) -> Pair:
    """The sum along the first axis, by pairs."""
    high, low = a
    while len(high) > 1:
        half = len(high) // 2
        summed = _add((high[:half], low[:half]), (high[half : 2 * half], low[half : 2 * half]))
        high = np.concatenate([summed[0], high[2 * half :]])
        low = np.concatenate([summed[1], low[2 * half :]])
    return high[0], low[0]


def _exact(a: Array) -> Pair:
    return a, np.zeros_like(a)


@dataclass(frozen=True)
class PreciseSum:
    value: Pair

    def __add__(self, other: "PreciseSum") -> "PreciseSum":
        return PreciseSum(_add(self.value, other.value))


@dataclass(frozen=True)
class ResidualKernel:
    coefficients: Pair  # on the shared columns, for the target with no shift
    powers: tuple[tuple[int, int, int], ...]
    mix: Array

    def __call__(self, blocks: Iterable[Block]) -> PreciseSum:
        width = len(self.coefficients[0])
        total = _exact(np.zeros(width))
        for block in blocks:
            if self.mix[block.cell]:
                for piece in block.pieces(max(16, PRECISE_PER_PIECE // width)):
                    total = _add(total, self._sum(piece, width))
        return PreciseSum(total)

    def _sum(self, block: Block, width: int) -> Pair:
        x = high, low = _exact(block.expanded(width))
        for column, base, exponent in self.powers:  # the stored powers were rounded
            power = factor = _exact(high[:, base])
            for _ in range(exponent - 1):
                power = _multiply(power, factor)
            high[:, column], low[:, column] = power
        products = _multiply(x, self.coefficients)
        residual = _add(_exact(block.y), _total((-products[0].T, -products[1].T)))
        if block.offset is not None:
            residual = _add(residual, _exact(-block.offset[:, 0]))
        residual = _multiply(residual, _exact(block.w * self.mix[block.cell]))
        return _total(_multiply(x, (residual[0][:, None], residual[1][:, None])))
