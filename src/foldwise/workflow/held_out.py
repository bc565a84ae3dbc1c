"""Scoring fitted models on rows that they never saw."""

import functools
import operator
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from foldwise.engine.problem import Problem
from foldwise.engine.rows.blocks import Block
from foldwise.engine.training_set import TrainingSet
from foldwise.inference.retransformation import with_correction
from foldwise.metrics.scores import (
    EXACT_RANKS_UP_TO,
    Tally,
    bucket_of,
    summarise,
    tally_classes,
    tally_numbers,
)
from foldwise.model.prediction import back_transform
from foldwise.model.schema import Target
from foldwise.numerics.arrays import Array, scramble
from foldwise.numerics.logits import sigmoid
from foldwise.tuning.search import Trained, margin_coefficients
from foldwise.tuning.validation import Validation
from foldwise.workflow.findings import HeldOut

SAMPLE_ROWS = 20_000


@dataclass(frozen=True)
class _Predictor:
    coefficients: Array
    mean: float  # of its training target, on the fitted scale


@dataclass(frozen=True)
class _Seen:
    tallies: tuple[Tally, ...] = ()  # on the fitted scale, then in the user's units
    sample: tuple[Array, ...] = ()  # rows of: row, actual, weight, margins

    def __add__(self, other: "_Seen") -> "_Seen":
        if not self.tallies or not other.tallies:
            return self if self.tallies else other
        tallies = tuple(map(operator.add, self.tallies, other.tallies))
        return _Seen(tallies, self.sample + other.sample)


@dataclass(frozen=True)
class _HeldOutKernel:
    predictors: Mapping[int, _Predictor]  # by the cell that each is scored on
    target: Target
    original_mean: float | None
    spread: float
    stride: int

    def __call__(self, blocks: Iterable[Block]) -> _Seen:
        held = (self._see(block) for block in blocks if block.cell in self.predictors)
        return functools.reduce(operator.add, held, _Seen())

    def _see(self, block: Block) -> _Seen:
        predictor, target = self.predictors[block.cell], self.target
        z = block.margins(predictor.coefficients, predictor.coefficients.shape[1])[..., 0]
        bucket = bucket_of(block.cluster)
        if target.classes:
            tallies = [tally_classes(z, block.y, block.w, bucket, target.threshold, self.spread)]
        else:
            tallies = [tally_numbers(z[:, 0], block.y, block.w, bucket, predictor.mean)]
        if self.original_mean is not None:
            actual = back_transform(target, block.y, mean=False)
            predicted = back_transform(target, z[:, 0])
            tallies.append(tally_numbers(predicted, actual, block.w, bucket, self.original_mean))
        shown = scramble(block.row, 2) % np.uint64(self.stride) == 0
        return _Seen(tuple(tallies), (np.column_stack([block.row, block.y, block.w, z])[shown],))


@dataclass(frozen=True)
class _Scored:
    problem: Problem
    train: TrainingSet
    b: Array
    held: Array


def _assess(
    models: Sequence[_Scored], target: Target, original_mean: float | None, *, clustered: bool
) -> HeldOut:
    rows = sum(model.held @ model.problem.moments.rows for model in models)
    slopes = models[0].b.reshape(models[0].train.outputs, -1)[:, 1:]
    spread = float(np.linalg.norm(slopes)) if rows > EXACT_RANKS_UP_TO else 0.0
    by_problem: dict[Problem, dict[int, _Predictor]] = {}
    for model in models:
        problem, train = model.problem, model.train
        predictor = _Predictor(
            margin_coefficients(problem, train, model.b),
            train.target_means[0] + problem.family.shift,
        )
        by_problem.setdefault(problem, {})[int(model.held.argmax())] = predictor
    seen, stride = _Seen(), int(-(-rows // SAMPLE_ROWS))
    for problem, predictors in by_problem.items():
        seen += problem.source.reduce(
            _HeldOutKernel(predictors, target, original_mean, spread, stride)
        )
    tally, *original = seen.tallies
    shares = models[-1].train.target_means if target.classes else None
    curves = tuple(ranking.curve() for ranking in tally.rankings)
    sample = np.concatenate(seen.sample)
    sample = sample[np.argsort(sample[:, 0])]
    return HeldOut(
        scores=summarise(tally, shares, clustered=clustered),
        original_scores=summarise(original[0], None, clustered=clustered) if original else {},
        confusion=tally.confusion.sum(axis=0),
        curves=curves,
        auc_error=max((c.tie_error for c in curves if c.defined and spread), default=0.0),
        rows=sample[:, 0].astype(int),
        actual=sample[:, 1],
        margins=sample[:, 3:],
        weights=sample[:, 2],
    )


def score_test_rows(trained: Trained, target: Target, *, clustered: bool) -> HeldOut:
    target, mean = with_correction(trained, target)
    scored = _Scored(trained.problem, trained.train, trained.b, 1 - trained.train.mix)
    return _assess([scored], target, mean if target.transform else None, clustered=clustered)


def score_folds(validation: Validation, index: int, target: Target, *, clustered: bool) -> HeldOut:
    """One candidate's predictions for each fold, from the model that did not see that fold."""
    models = [
        _Scored(round_.problem, train, own[index], held)
        for round_, b in validation.models
        for train, own, held in zip(round_.trains, b, round_.held, strict=True)
    ]
    return _assess(models, target, None, clustered=clustered)


def best_threshold(validation: Validation, index: int, target: Target) -> float:
    [curve] = score_folds(validation, index, target, clustered=False).curves
    return float(sigmoid(np.array(curve.best_cut))) if curve.defined else 0.5
