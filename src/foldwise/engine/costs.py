"""The mean loss of a stack of models, with its gradient and curvature.

Parameters `b` are shaped (models, parameters). The solvers add the penalty.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from foldwise.engine.derivatives import GradientKernel, HessianKernel, Totals, class_pairs
from foldwise.engine.memory import MemoryPlan
from foldwise.engine.places.source import Source
from foldwise.engine.training_set import Stack, TrainingSet
from foldwise.families import Family
from foldwise.numerics.arrays import Array
from foldwise.system.compiled_choice import worth_compiling
from foldwise.system.threads import parallel_map

_NUMBERS_FOR_THREADS = 200_000


@dataclass
class Evaluation:
    loss: Array
    gradient: Array
    curvature: Array  # the mean second derivative of the loss in the margin


class Cost(Protocol):
    @property
    def trains(self) -> Sequence[TrainingSet]: ...

    def evaluate(self, b: Array, stack: Stack) -> Evaluation: ...


@dataclass(frozen=True)
class QuadraticCost:
    """Squared error, from the cross-products alone."""

    trains: Sequence[TrainingSet]

    def evaluate(self, b: Array, stack: Stack) -> Evaluation:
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

    def groups(self, stack: Stack) -> list[tuple[int, slice]]:
        return stack.by_train() if len(self.trains) > 1 else [(0, slice(0, len(stack)))]

    def arguments(
        self, b: Array, stack: Stack, dtype: type = float
    ) -> tuple[Family, Array, Array, Array]:
        """What every kernel needs."""
        outputs, groups = self.family.outputs, self.groups(stack)
        width = self.trains[0].fold_map.expansion.shape[0]
        shared: Array = np.empty((width, outputs, len(b)), dtype)

        def carry(group: tuple[int, slice]) -> None:
            position, models = group
            by_term = b[models].reshape(-1, outputs, b.shape[1] // outputs).T
            mapped = self.trains[position].fold_map.to_shared(by_term.reshape(len(by_term), -1))
            shared[..., models] = mapped.reshape(width, outputs, -1)

        _for_each(carry, groups, b.size)
        place = np.arange(len(groups)).repeat([models.stop - models.start for _, models in groups])
        mixes = np.array([self.trains[position].mix for position, _ in groups])
        return self.family, shared, mixes, place

    def evaluation(self, totals: Totals, stack: Stack) -> Evaluation:
        weight = np.maximum(totals.weight, 1e-300)
        gradient = np.empty(stack.free.shape)

        def carry(group: tuple[int, slice]) -> None:
            position, models = group
            sums = totals.gradient[..., models] / weight[models]
            by_term = self.trains[position].fold_map.to_standard(sums.reshape(len(sums), -1))
            by_model = by_term.reshape(len(by_term), self.family.outputs, -1).T
            gradient[models] = by_model.reshape(len(by_model), -1)

        _for_each(carry, self.groups(stack), gradient.size)
        return Evaluation(totals.loss / weight, gradient, totals.curvature / weight)


def _for_each(
    carry: Callable[[tuple[int, slice]], None], groups: list[tuple[int, slice]], numbers: int
) -> None:
    list(parallel_map(carry, groups) if numbers > _NUMBERS_FOR_THREADS else map(carry, groups))


@dataclass(frozen=True)
class RowCost:
    """Any loss. Each call is one pass over the rows, shared by every model."""

    map: StackMap
    source: Source
    numbers_per_row: float  # a measure of the work for one row
    memory: MemoryPlan
    share: float = 1.0  # of the training sets' rows that the source holds
    compiled: bool = False

    @property
    def trains(self) -> Sequence[TrainingSet]:
        return self.map.trains

    def on_sample(self, sample: Source, share: float) -> "RowCost":
        return replace(self, source=sample, share=share)

    def for_passes(self, passes: int, stack: Stack, *, numba_loaded: bool = False) -> "RowCost":
        """With compiled loops, if about this many passes for these models repay them."""
        train = self.trains[0]
        margins = passes * len(stack) * train.outputs * train.rows * self.share
        if train.gram is None:  # a wide design's sparse products are compiled too
            margins *= 1 + min(self.numbers_per_row, 160) / 40
        return replace(self, compiled=worth_compiling(margins, loaded_anyway=numba_loaded))

    def evaluate(self, b: Array, stack: Stack, *, rough: bool = False) -> Evaluation:
        arguments = self.map.arguments(b, stack, np.float32 if rough else float)
        kernel = GradientKernel(*arguments, rough=rough, compiled=self.compiled)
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
        for position, models in self.map.groups(stack):
            train = self.trains[position]
            hessians[models] = train.fold_map.sandwich(sums[models]) / (train.weight * self.share)
        return hessians
