"""Xᵀ(y − Xv) in double-double arithmetic, for the last digits of a least-squares fit."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from foldwise.engine.memory import PRECISE_PER_PIECE
from foldwise.engine.rows.blocks import Block
from foldwise.numerics import doubledouble as dd
from foldwise.numerics.arrays import Array


@dataclass(frozen=True)
class PreciseSum:
    value: dd.Pair

    def __add__(self, other: "PreciseSum") -> "PreciseSum":
        return PreciseSum(dd.add(self.value, other.value))


@dataclass(frozen=True)
class ResidualKernel:
    coefficients: dd.Pair  # on the shared columns, for the target with no shift
    powers: tuple[tuple[int, int, int], ...]
    mix: Array

    def __call__(self, blocks: Iterable[Block]) -> PreciseSum:
        width = len(self.coefficients[0])
        total = dd.exact(np.zeros(width))
        for block in blocks:
            if self.mix[block.cell]:
                for piece in block.pieces(max(16, PRECISE_PER_PIECE // width)):
                    total = dd.add(total, self._sum(piece, width))
        return PreciseSum(total)

    def _sum(self, block: Block, width: int) -> dd.Pair:
        x = high, low = dd.exact(block.expanded(width))
        for column, base, exponent in self.powers:  # the stored powers were rounded
            power = factor = dd.exact(high[:, base])
            for _ in range(exponent - 1):
                power = dd.multiply(power, factor)
            high[:, column], low[:, column] = power
        products = dd.multiply(x, self.coefficients)
        residual = dd.add(dd.exact(block.y), dd.total((-products[0].T, -products[1].T)))
        if block.offset is not None:
            residual = dd.add(residual, dd.exact(-block.offset[:, 0]))
        residual = dd.multiply(residual, dd.exact(block.w * self.mix[block.cell]))
        return dd.total(dd.multiply(x, (residual[0][:, None], residual[1][:, None])))
