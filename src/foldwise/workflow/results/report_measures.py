"""The extra measurements that the report draws. On a long table they use a sample of the rows."""

import heapq
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from foldwise.engine.absorbing.within import Within
from foldwise.engine.leverage import OneModel
from foldwise.engine.mean_losses import mean_losses
from foldwise.engine.problem import Problem
from foldwise.engine.rows.blocks import Block
from foldwise.engine.training_set import TrainingSet
from foldwise.errors import FoldwiseError
from foldwise.inference.covariance import Uncertainty, row_kernel_arguments
from foldwise.numerics.arrays import Array
from foldwise.numerics.logits import against_first_class
from foldwise.solvers.curvature import has_hessians
from foldwise.solvers.solution import Settings
from foldwise.tuning.search import Search, Trained
from foldwise.tuning.validation import Round, Validation
from foldwise.workflow.findings import Diagnostics, Influence

_MOST_ROWS, _MOST_WORK = 100_000, 1e9  # work is rows × parameters²
_MOST_INFLUENCE_WORK, _FEWEST_SEARCHED = 1e10, 1000
_MOST_CURVE_WORK = 1.02e9  # folds × parameters³: each fit factors a square matrix
_INFLUENTIAL, _PATH_TERMS, _FOLDS, _SIZES = 10, 300, 5, 6


@dataclass(frozen=True)
class _Largest:
    rows: tuple[Influence, ...] = ()

    def __add__(self, other: "_Largest") -> "_Largest":
        both = self.rows + other.rows
        return _Largest(tuple(heapq.nlargest(_INFLUENTIAL, both, lambda row: row.cook_distance)))


@dataclass(frozen=True)
class _InfluenceKernel(OneModel):
    divisor: float  # the parameters times the noise variance

    def __call__(self, blocks: Iterable[Block]) -> _Largest:
        largest = _Largest()
        for rows in self.effects(blocks):
            if self.family.counts_rows:  # a row is left out with all of its trials
                w = rows.block.w[:, None]
                rows = replace(
                    rows, residual=w * rows.residual, curvature=w[..., None] * rows.curvature
                )
            cook = np.square(rows.scores(rows.deleted()[0])).sum(axis=1) / self.divisor
            leverage = np.einsum("ijk,ijk->i", rows.curvature, rows.spread)
            margin = against_first_class(rows.margins, 1)[:, 0] + self.family.shift
            top = np.argsort(-cook)[:_INFLUENTIAL]
            columns = rows.block.row, cook, leverage, rows.block.y, margin
            largest += _Largest(
                tuple(map(Influence, *(column[top].tolist() for column in columns)))
            )
        return largest


def diagnose(
    names: list[str],
    search: Search,
    validation: Validation | None,
    final: Trained,
    loss: float,
    uncertainty: Uncertainty,
) -> Diagnostics:
    problem, train = final.problem, final.train
    size = min(len(final.b), 300) if problem.narrow else problem.layout.dense**0.5
    stride = max(1, int(train.rows // np.clip(_MOST_WORK / size**2, 5000, _MOST_ROWS)))
    influence, influence_rows = _influence(final, loss, uncertainty, stride)
    if validation is None:
        return Diagnostics(0, influence_rows, (), (), np.zeros((0, 0, 0)), (), influence)

    round_, b = validation.models[0]
    b, trains, fitted = b[-_FOLDS:], round_.trains[-_FOLDS:], validation.fitted
    b = b if fitted.all() else b[:, fitted]
    if problem.needs_no_rows:
        stride = 1  # cross-products give the losses on every row, with no pass
    scorer = round_.problem.on_sample(stride)
    training = mean_losses(scorer, trains, b, np.array([own.mix for own in trains])).mean(axis=0)
    path = against_first_class(b.mean(axis=0).reshape(b.shape[1], train.outputs, -1), 1)
    largest = np.abs(path[..., 1:]).max(axis=(0, 1), initial=0)
    terms = 1 + np.sort(np.argsort(-largest)[: min(_PATH_TERMS, np.count_nonzero(largest))])
    return Diagnostics(
        curve_rows=_sample_size(train, stride),
        influence_rows=influence_rows,
        training_losses=tuple(training.tolist()),
        path_terms=tuple(names[term] for term in terms),
        path=path[..., terms],
        learning_curve=_learning_curve(
            scorer, trains, round_.held[-_FOLDS:], final, search.settings
        ),
        influence=influence,
    )


def _sample_size(train: TrainingSet, stride: int) -> int:
    return round(train.rows / stride) if stride > 1 else 0


def _influence(
    final: Trained, loss: float, uncertainty: Uncertainty, stride: int
) -> tuple[tuple[Influence, ...], int]:
    """The rows, and the size of the sample that they were found in."""
    problem, train, root = final.problem, final.train, uncertainty.inverse_root
    if root is None:
        return (), 0
    work_per_row = train.outputs * root.shape[1] * (problem.layout.dense + 20 * train.outputs)
    stride = max(stride, math.ceil(train.rows * work_per_row / _MOST_INFLUENCE_WORK))
    if stride > 1 and train.rows / stride < _FEWEST_SEARCHED:
        return (), 0
    variance = (uncertainty.residual_sd or loss**0.5) ** 2
    variance = variance if problem.family.estimates_dispersion else 1
    if problem.family.has_deviance:  # or in overdispersed counts every row would seem influential
        variance = uncertainty.statistics.get("dispersion", variance)
    divisor = max(uncertainty.parameters * variance, 1e-300)
    family, coefficients, shared, mix = row_kernel_arguments(final, root)
    # The root is of the expected information, so the leverages need the expected curvature.
    kernel = _InfluenceKernel(family.expected, coefficients, shared, mix, divisor)
    return problem.sample(stride).reduce(kernel).rows, _sample_size(train, stride)


def _learning_curve(
    problem: Problem, trains: Sequence[TrainingSet], held: Array, final: Trained, settings: Settings
) -> tuple[tuple[float, float, float], ...]:
    """The chosen candidate, trained on ever more of a fold's training cells."""
    folds = int(_MOST_CURVE_WORK / len(final.b) ** 3) if has_hessians(final.train) else 1
    if not folds or isinstance(final.problem, Within):  # fewer rows would need new fixed effects
        return ()
    if trains[0].mix.sum() != trains[-1].mix.sum():
        folds = 1  # forward folds: only the last has every earlier period
    trains, held = trains[-folds:], held[-folds:]
    filled = [np.flatnonzero(train.mix * problem.moments.rows) for train in trains]
    orders = [np.roll(cells, -i)[::-1] for i, cells in enumerate(filled)]
    points = []
    for count in np.unique(
        np.linspace(0, len(orders[0]), _SIZES + 1)[1:].round().clip(1).astype(int)
    ):
        mixes = np.zeros_like(held)
        for mix, order in zip(mixes, orders, strict=True):
            mix[order[:count]] = 1
        try:
            smaller = [problem.training_set(mix) for mix in mixes]
            search = Search([final.candidate], Settings(firth=settings.firth))
            found = search.cross_validate(problem, smaller[0], [Round(problem, smaller, held)])
        except FoldwiseError:
            continue
        complete = all(
            train.target_means[train.family.sides or slice(0)].all() for train in smaller
        )
        if found.fitted[0] and complete:
            own = mean_losses(problem, smaller, found.models[0][1], mixes).mean()
            rows = np.mean([train.rows for train in smaller])
            points.append((float(rows), float(own), float(found.pooled[0])))
    return tuple(points)
