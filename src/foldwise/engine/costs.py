"""The mean loss of a stack of models, with its gradient and curvature.

Parameters `b` are shaped (models, parameters). The solvers add the penalty.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from foldwise.engine.derivatives import GradientKernel, HessianKernel, Totals, class_pairs
from foldwise.engine.memory import MemoryPlan
from foldwise.engine.places.source import Source
from foldwise.engine.training_set import Stack, TrainingSet
from foldwise.families import Family
from foldwise.numerics.arrays import Array


@dataclass
class Evaluation:
    loss: Array
    gradient: Array
    curvature: Array  # the mean second derivative of the loss in the margin


class Cost(Protocol):
    @property
    def trains(self) -> Sequence[TrainingSet]: ...

    def evaluate(self, b: Array, stack: Stack, *, rough: bool = False) -> Evaluation: ...


@dataclass(frozen=True)
class QuadraticCost:
    """Squared error, from the cross-products alone."""

    trains: Sequence[TrainingSet]

    def evaluate(self, b: Array, stack: Stack, *, rough: bool = False) -> Evaluation:
        loss, gradient = np.empty(len(b)), np.empty_like(b)
        for position, models in stack.by_train():
            train, own = self.trains[position], b[models]
            assert train.gram is not None
            gradient[models] = own @ train.gram - train.cross[:, 0]
            change = np.einsum("mj,mj->m", own, gradient[models] - train.cross[:, 0])
            loss[models] = (train.target_square + change) / 2
        return Evaluation(loss, gradient, np.ones(len(b)))


@dataclass(frozen=True)
class StackMap:
    """Carries a stack between its training sets' standardised terms and the shared columns."""

    trains: Sequence[TrainingSet]

    @property
    def family(self) -> Family:
        return self.trains[0].family

    def arguments(self, b: Array, stack: Stack) -> tuple[Family, Array, Array, Array]:
        """What every kernel needs."""
        outputs, groups = self.family.outputs, stack.by_train()
        width = self.trains[0].fold_map.expansion.shape[0]
        shared, place = np.empty((width, outputs, len(b))), np.empty(len(b), int)
        for i, (position, models) in enumerate(groups):
            by_term = b[models].reshape(-1, outputs, b.shape[1] // outputs).T
            mapped = self.trains[position].fold_map.to_shared(by_term.reshape(len(by_term), -1))
            shared[..., models], place[models] = mapped.reshape(width, outputs, -1), i
        mixes = np.array([self.trains[position].mix for position, _ in groups])
        return self.family, shared, mixes, place

    def evaluation(self, totals: Totals, stack: Stack) -> Evaluation:
        weight = np.maximum(totals.weight, 1e-300)
        gradient = np.empty(stack.free.shape)
        for position, models in stack.by_train():
            sums = totals.gradient[..., models].reshape(len(totals.gradient), -1)
            by_term = self.trains[position].fold_map.to_standard(sums)
            by_model = by_term.reshape(len(by_term), self.family.outputs, -1).T
            gradient[models] = by_model.reshape(len(by_model), -1)
        gradient /= weight[:, None]
        return Evaluation(totals.loss / weight, gradient, totals.curvature / weight)


@dataclass(frozen=True)
class RowCost:
    """Any loss. Each call is one pass over the rows, shared by every model."""

    map: StackMap
    source: Source
    numbers_per_row: float  # a measure of the work for one row
    memory: MemoryPlan
    share: float = 1.0  # of the training sets' rows that the source holds

    @property
    def trains(self) -> Sequence[TrainingSet]:
        return self.map.trains

    def on_sample(self, sample: Source, share: float) -> "RowCost":
        return replace(self, source=sample, share=share)

    def evaluate(self, b: Array, stack: Stack, *, rough: bool = False) -> Evaluation:
        kernel = GradientKernel(*self.map.arguments(b, stack), rough=rough)
        return self.map.evaluation(self.source.reduce(kernel), stack)

    def hessians(self, b: Array, stack: Stack, *, rough: bool = False) -> Array:
        """Shaped (models, parameters, parameters)."""
        by_pair = self.source.reduce(HessianKernel(*self.map.arguments(b, stack), rough=rough))
        count, outputs, width = len(b), self.map.family.outputs, by_pair.shape[-1]
        sums = by_pair[:, None]
        if outputs > 1:
            (first, second), own = class_pairs(outputs), np.arange(outputs)
            sums = np.zeros((count, outputs, outputs, width, width))
            sums[:, first, second] = sums[:, second, first] = -by_pair
            sums[:, own, own] = -sums.sum(axis=2)
        sums = sums.transpose(0, 1, 3, 2, 4).reshape(count, outputs * width, -1)
        hessians = np.empty((count, b.shape[1], b.shape[1]))
        for position, models in stack.by_train():
            train = self.trains[position]
            hessians[models] = train.fold_map.sandwich(sums[models]) / (train.weight * self.share)
        return hessians
