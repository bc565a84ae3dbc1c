"""The correction that turns a prediction of a transformed target into a mean in its own units."""

from collections.abc import Iterable
from dataclasses import dataclass

import msgspec
import numpy as np

from foldwise.columns.transforms import TRANSFORMS
from foldwise.engine.rows.blocks import Block
from foldwise.model.prediction import back_transform
from foldwise.model.schema import Target
from foldwise.numerics.arrays import Array
from foldwise.tuning.search import Trained, margin_coefficients


@dataclass(frozen=True)
class _CorrectionKernel:
    coefficients: Array
    mix: Array
    target: Target

    def __call__(self, blocks: Iterable[Block]) -> Array:
        assert self.target.transform
        sums, transform = np.zeros(2), TRANSFORMS[self.target.transform]
        for block in blocks:
            if self.mix[block.cell]:
                error = block.y - block.margins(self.coefficients, 1)[:, 0, 0]
                effect = transform.bias(error)
                sums += block.w @ np.c_[effect, back_transform(self.target, block.y, mean=False)]
        return sums


def with_correction(trained: Trained, target: Target) -> tuple[Target, float]:
    """The target with its bias correction (Duan's smearing), and its mean in the user's units."""
    problem, train = trained.problem, trained.train
    if target.transform is None:
        return target, float(train.target_means[0] + problem.family.shift)
    kernel = _CorrectionKernel(margin_coefficients(problem, train, trained.b), train.mix, target)
    effect, mean = problem.source.reduce(kernel) / train.weight
    correction = TRANSFORMS[target.transform].correction(effect)
    return msgspec.structs.replace(target, correction=float(correction)), float(mean)
