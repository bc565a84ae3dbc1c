"""The model that uses no column: a constant margin, and any offset that the user gave."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from foldwise.engine.problem import Problem
from foldwise.engine.rows.blocks import Block
from foldwise.engine.training_set import TrainingSet
from foldwise.families import Family, Quantile
from foldwise.numerics.arrays import Array, scramble

_MOST_STEPS, _SETTLED, _SAMPLE_ROWS = 200, 1e-10, 100_000


@dataclass(frozen=True)
class _ConstantKernel:
    """The summed loss, slope and curvature at one constant margin."""

    family: Family
    margin: float
    mix: Array

    def __call__(self, blocks: Iterable[Block]) -> Array:
        sums = np.zeros(3)
        for block in blocks:
            if times := self.mix[block.cell]:
                z = (self.margin + _offset(block))[..., None]
                [loss], [curvature] = self.family.differentiate(z, block.y, block.w)
                sums += times * np.array([loss, block.w @ z[:, 0, 0], curvature])
        return sums


def _offset(block: Block) -> Array:
    return np.zeros((len(block), 1)) if block.stated_offset is None else block.stated_offset


def _targets(mix: Array, stride: np.uint64, blocks: Iterable[Block]) -> list[Array]:
    """y less the offset, and the weight, for one training row in `stride`."""
    return [
        np.c_[block.y[:, None] - _offset(block), block.w][scramble(block.row, 3) % stride == 0]
        for block in blocks
        if mix[block.cell]
    ]


def _needs_passes(problem: Problem) -> bool:
    is_offset = problem.moments.has_offset and not problem.family.null_allows_for_offset
    return is_offset or isinstance(problem.family, Quantile)


def _fitted_margin(problem: Problem, train: TrainingSet) -> float:
    """By Newton's method, within bounds that close in on the root. A quantile is a sample's."""
    key, family = train.mix.tobytes(), train.family
    if key not in problem.null_margins and isinstance(family, Quantile):
        drawn = partial(_targets, train.mix, np.uint64(-(-train.rows // _SAMPLE_ROWS)))
        y, w = np.concatenate(problem.source.reduce(drawn)).T
        found = np.quantile(y, family.quantile, weights=w, method="inverted_cdf")
        problem.null_margins[key] = float(found) - family.shift
    if key not in problem.null_margins:
        [margin], ends = train.family.null_margins(train.target_means), [-np.inf, np.inf]
        for _ in range(_MOST_STEPS):
            kernel = _ConstantKernel(train.family, margin, train.mix)
            _, slope, curvature = problem.source.reduce(kernel)
            ends[int(slope > 0)], reach = margin, 2 + abs(margin)
            step = np.clip(-slope / (curvature + 1e-200), -reach, reach)
            margin += step
            if abs(step) < _SETTLED:
                break
            if not ends[0] < margin < ends[1]:
                margin = sum(ends) / 2
        problem.null_margins[key] = float(margin)
    return problem.null_margins[key]


def _for_new_rows(problem: Problem, train: TrainingSet) -> tuple[Problem, TrainingSet]:
    """No held-out row is left out, so their baseline learns from every training row too."""
    if (every := problem.every_row) is problem.whole:
        return problem, train
    return every, replace(every.training_set(train.mix), family=train.family)


def baseline_means(problem: Problem, train: TrainingSet) -> Array:
    """The mean, or each class's share, that it predicts where the offset is 0."""
    problem, train = _for_new_rows(problem, train)
    family = train.family
    if _needs_passes(problem):
        return family.mean(np.array([_fitted_margin(problem, train) + family.shift]))
    if family.is_stratified:
        return train.target_means
    return family.mean(family.null_margins(train.target_means) + family.shift)


def baseline_loss(problem: Problem, train: TrainingSet, mix: Array) -> float:
    """The loss, on these cells, of the baseline that `train` gives."""
    if mix is not train.mix:
        problem, train = _for_new_rows(problem, train)
    moments, family = problem.baseline_moments, train.family
    weight, sums = mix @ moments.sums[:, 0], mix @ moments.targets[:, 0]
    if _needs_passes(problem) or not family.null_has_sums:
        [margin] = family.null_margins(train.target_means)
        margin = _fitted_margin(problem, train) if _needs_passes(problem) else margin
        kernel = _ConstantKernel(family.exact, margin, mix)
        total = family.score_factor * problem.source.reduce(kernel)[0]
    else:
        total = family.null_loss(train.target_means, sums, mix @ moments.target_squares, weight)
    return float(total / max(weight, 1e-300))
