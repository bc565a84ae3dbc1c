"""How much more the rows vary than their family says, and the rest of their likelihood."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from foldwise.engine.places.source import Source
from foldwise.engine.rows.blocks import Block
from foldwise.families import Family
from foldwise.numerics.arrays import Array


@dataclass(frozen=True)
class RowSums:
    squares: float  # Σ w (y − μ)² / V(μ)
    likelihood_constant: float = 0.0
    are_counts: bool = False  # whole events or successes, whose dispersion is 1 if they fit
    floor: float = 0.0  # the summed loss of perfect predictions


@dataclass(frozen=True)
class _PearsonKernel:
    family: Family
    coefficients: Array
    mix: Array

    def __call__(self, blocks: Iterable[Block]) -> Array:
        sums = np.zeros(4)
        for block in blocks:
            if times := self.mix[block.cell]:
                z = block.margins(self.coefficients, 1)
                constant = self.family.likelihood_constant(block.y, block.w)
                events = block.w * block.y
                fractions = np.count_nonzero(abs(events - events.round()) > 1e-6)
                squares = block.w @ self.family.pearson(z, block.y)
                floor = block.w @ self.family.floor(block.y)
                sums += times * np.array([squares, constant, fractions, floor])
        return sums


def pearson_sums(source: Source, family: Family, coefficients: Array, mix: Array) -> RowSums:
    """Over the training rows."""
    kernel = _PearsonKernel(family, coefficients, mix)
    squares, constant, fractions, floor = source.reduce(kernel).tolist()
    return RowSums(squares, constant, not fractions and not family.estimates_dispersion, floor)
