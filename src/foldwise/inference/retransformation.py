"""The correction that turns a prediction of a transformed target into a mean in its own units.

Duan's smearing takes the mean of the back-transformed residuals, which a few odd rows can double.
So residuals are first held within limits that honest tails do not reach.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import msgspec
import numpy as np
from scipy.special import ndtri

from foldwise.columns.transforms import TRANSFORMS
from foldwise.engine.baseline import baseline_means
from foldwise.engine.rows.blocks import Block
from foldwise.model.prediction import back_transform
from foldwise.model.schema import Target
from foldwise.numerics.arrays import Array, scramble
from foldwise.numerics.distributions import weighted_quantiles
from foldwise.tuning.search import Trained, margin_coefficients

_SAMPLE_ROWS = 20_000
_REACH = 5  # in standard deviations, as a normal curve through that side's tenth would have them
_ODD_ROWS, _ODD_SHARES = 3, (0.005, 0.025)  # how many rows may lie past a limit


@dataclass(frozen=True)
class _Residuals:
    coefficients: Array
    mix: Array
    target: Target
    stride: int
    limits: tuple[float, float] = (-np.inf, np.inf)

    def _each(self, blocks: Iterable[Block]) -> Iterator[tuple[Block, Array]]:
        for block in blocks:
            if self.mix[block.cell]:
                yield block, block.y - block.margins(self.coefficients, 1)[:, 0, 0]

    def sample(self, blocks: Iterable[Block]) -> list[Array]:
        return [
            np.c_[errors, block.w][scramble(block.row, 3) % np.uint64(self.stride) == 0]
            for block, errors in self._each(blocks)
        ]

    def sums(self, blocks: Iterable[Block]) -> Array:
        assert self.target.transform
        sums, transform = np.zeros(2), TRANSFORMS[self.target.transform]
        for block, errors in self._each(blocks):
            bias = transform.bias(errors.clip(*self.limits))
            sums += block.w @ np.c_[bias, back_transform(self.target, block.y, mean=False)]
        return sums


def _limits(errors: Array, w: Array) -> tuple[float, float]:
    odd = np.clip(_ODD_ROWS / len(errors), *_ODD_SHARES)
    least, low, middle, high, most = weighted_quantiles(
        errors, w, np.array([odd, 0.1, 0.5, 0.9, 1 - odd])
    )
    below, above = middle + _REACH * (np.array([low, high]) - middle) / ndtri(0.9)
    return min(least, below), max(most, above)


def with_correction(trained: Trained, target: Target) -> tuple[Target, float]:
    """The target with its bias correction, and its mean in the user's units."""
    problem, train = trained.problem, trained.train
    if target.transform is None:
        return target, float(baseline_means(problem, train)[0])
    if train.family.task == "quantile":  # a quantile goes through a transform as it is
        return target, float(back_transform(target, baseline_means(problem, train))[0])
    coefficients = margin_coefficients(problem, train, trained.b)
    same = coefficients, train.mix, target, int(-(-train.rows // _SAMPLE_ROWS))
    limits = _limits(*np.concatenate(problem.source.reduce(_Residuals(*same).sample)).T)
    bias, mean = problem.source.reduce(_Residuals(*same, limits).sums) / train.weight
    correction = TRANSFORMS[target.transform].correction(bias)
    return msgspec.structs.replace(target, correction=float(correction)), float(mean)
