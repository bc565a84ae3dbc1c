"""How much more the rows vary than their family says, and the rest of their likelihood."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from foldwise.engine.rows.blocks import Block
from foldwise.families import Family
from foldwise.numerics.arrays import Array
from foldwise.tuning.search import Trained


@dataclass(frozen=True)
class _PearsonKernel:
    family: Family
    coefficients: Array
    mix: Array

    def __call__(self, blocks: Iterable[Block]) -> Array:
        sums = np.zeros(2)
        for block in blocks:
            if times := self.mix[block.cell]:
                z = block.margins(self.coefficients, 1)
                constant = self.family.likelihood_constant(block.y, block.w)
                sums += times * np.array([block.w @ self.family.pearson(z, block.y), constant])
        return sums


def pearson_sums(trained: Trained) -> tuple[float, float]:
    """Σ w (y − μ)² / V(μ) over the training rows, and their `likelihood_constant`."""
    problem, train = trained.problem, trained.train
    coefficients = train.on_shared_columns(problem.layout, trained.b)
    pearson, constant = problem.source.reduce(_PearsonKernel(train.family, coefficients, train.mix))
    return float(pearson), float(constant)
