"""The model that uses no column: a constant margin, and any offset that the user gave."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from foldwise.engine.problem import Problem
from foldwise.engine.rows.blocks import Block
from foldwise.engine.training_set import TrainingSet
from foldwise.families import Family
from foldwise.numerics.arrays import Array

_MOST_STEPS, _SETTLED = 200, 1e-10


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
                assert block.stated_offset is not None
                z = self.margin + block.stated_offset[..., None]
                [loss], [curvature] = self.family.differentiate(z, block.y, block.w)
                sums += times * np.array([loss, block.w @ z[:, 0, 0], curvature])
        return sums


def _needs_passes(problem: Problem) -> bool:
    return problem.moments.has_offset and not problem.family.null_allows_for_offset


def _fitted_margin(problem: Problem, train: TrainingSet) -> float:
    """By Newton's method, within bounds that close in on the root."""
    if (key := train.mix.tobytes()) not in problem.null_margins:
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
        return family.mean(np.array([_fitted_margin(problem, train)]))
    if family.is_stratified:
        return train.target_means
    return family.mean(family.null_margins(train.target_means) + family.shift)


def baseline_loss(problem: Problem, train: TrainingSet, mix: Array) -> float:
    """The loss, on these cells, of the baseline that `train` gives."""
    if mix is not train.mix:
        problem, train = _for_new_rows(problem, train)
    moments, family = problem.baseline_moments, train.family
    weight, sums = mix @ moments.sums[:, 0], mix @ moments.targets[:, 0]
    if _needs_passes(problem):
        kernel = _ConstantKernel(family, _fitted_margin(problem, train), mix)
        total = family.score_factor * problem.source.reduce(kernel)[0]
    else:
        total = family.null_loss(train.target_means, sums, mix @ moments.target_squares, weight)
    return float(total / max(weight, 1e-300))
