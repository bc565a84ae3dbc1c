"""One set of training rows, as a solver sees it: summaries on the standardised scale."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from foldwise.design.layout import Layout
from foldwise.engine.fold_map import FoldMap
from foldwise.engine.level_gram import LevelGram
from foldwise.engine.moments import Moments
from foldwise.families import Family
from foldwise.numerics.arrays import Array
from foldwise.penalties.penalty import Penalty


@dataclass(frozen=True)
class TrainingSet:
    """Averages are over the training rows. Parameters run output by output, then term by term."""

    family: Family
    mix: Array  # how many times each cell counts
    fold_map: FoldMap
    weight: float
    rows: float
    lightest: float  # the smallest weight of a row
    sizes: Array  # each term's mean square
    gram: Array | LevelGram | None  # the mean of x xᵀ; None for a wide design
    cross: Array  # the mean of x tᵀ, for t the family's targets
    target_square: float
    has_offset: bool = False

    @classmethod
    def of(
        cls, family: Family, mix: Array, fold_map: FoldMap, sizes: Array, moments: Moments
    ) -> "TrainingSet":
        weight = float(moments.sums[0])
        gram: Array | LevelGram | None = None
        if moments.label:
            gram = LevelGram.of(fold_map, moments, weight)
        elif moments.products.ndim == 2:
            gram = fold_map.sandwich(moments.products / weight)
        cross = fold_map.to_standard(moments.targets / weight)
        counts = weight, moments.rows, moments.lightest
        square = moments.target_squares / weight
        return cls(family, mix, fold_map, *counts, sizes, gram, cross, square, moments.has_offset)

    @property
    def outputs(self) -> int:
        return self.family.outputs

    @property
    def target_means(self) -> Array:
        """Of the family's targets: the share of each class; for a number, its shifted mean."""
        return np.asarray(self.cross[0])

    @cached_property
    def unit(self) -> float:
        """The root of the loss's natural size."""
        centred = bool(self.fold_map.present[0])
        return self.family.unit(self.target_means, self.target_square, centred=centred)

    @cached_property
    def margin_unit(self) -> float:
        """The natural size of a margin."""
        return self.family.margin_unit(self.target_means, self.unit)

    @property
    def steepness(self) -> float:
        """The natural size of the loss's curvature, which under a log link depends on the mean."""
        return (self.unit / self.margin_unit) ** 2

    @property
    def gradient_unit(self) -> float:
        return self.steepness * self.margin_unit

    @cached_property
    def gradient_scale(self) -> Array:
        """What each breach of optimality is divided by. Only an uncentred term is larger than 1."""
        return np.tile(self.gradient_unit * np.sqrt(np.maximum(self.sizes, 1)), self.outputs)

    def parameters_of(self, terms: Array) -> Array:
        """The positions of these terms' parameters."""
        return np.asarray(np.arange(self.outputs)[:, None] * len(self.sizes) + terms).ravel()

    def null_model(self) -> Array:
        """The best parameters that use no column."""
        b = np.zeros((self.outputs, len(self.sizes)))
        if self.fold_map.present[0]:
            b[:, 0] = self.family.null_margins(self.target_means)
        return b.ravel()

    def null_gradient(self) -> Array:
        """The gradient at the null model."""
        if not self.fold_map.present[0]:
            return self.family.at_constant(0.0, self.cross, self.target_square)[1].ravel()
        gradient = self.family.null_gradient(self.cross)
        gradient[:, 0] = 0
        return np.asarray(gradient.ravel())

    def on_shared_columns(self, layout: Layout, b: Array) -> Array:
        """`for_new_rows` of one model: (shared columns, outputs)."""
        return self.for_new_rows(layout, b[None])[..., 0]

    def for_new_rows(self, layout: Layout, b: Array) -> Array:
        """(models, parameters) as (shared columns, outputs, models), for rows that it never saw."""
        by_term = b.reshape(len(b), self.outputs, -1).T
        shared = self.fold_map.for_new_rows(layout, by_term.reshape(len(by_term), -1))
        return shared.reshape(len(shared), self.outputs, -1)


@dataclass(frozen=True)
class Stack:
    """Models that are solved together."""

    train: Array  # each model's position among the training sets
    penalty: Penalty
    free: Array  # (models, parameters); the others keep their starting values

    def __len__(self) -> int:
        return len(self.train)

    def __getitem__(self, models: Array | slice) -> "Stack":
        return Stack(self.train[models], self.penalty[models], self.free[models])

    @property
    def unpenalised(self) -> Array:
        return np.asarray(self.penalty.ridge + self.penalty.thresholds == 0)

    def null_models(self, trains: Sequence[TrainingSet]) -> Array:
        return np.asarray(np.array([train.null_model() for train in trains])[self.train])

    def units(self, trains: Sequence[TrainingSet]) -> Array:
        return np.asarray(np.array([train.unit for train in trains])[self.train])

    def violation(self, trains: Sequence[TrainingSet], b: Array, smooth_gradient: Array) -> Array:
        """Each model's largest breach of the optimality conditions."""
        scales = np.array([train.gradient_scale for train in trains])[self.train]
        return np.asarray(
            (np.abs(self.penalty.subgradient(b, smooth_gradient)) * self.free / scales).max(axis=1)
        )

    def by_train(self) -> list[tuple[int, slice]]:
        """Each stretch of models that share a training set, with its position."""
        return [(int(self.train[models.start]), models) for models in stretches(self.train, step=0)]


def stretches(numbers: Array, step: int) -> list[slice]:
    """Where an array goes on in equal steps. Slices are many times faster than an index."""
    edges = [0, *(np.flatnonzero(numbers[1:] - numbers[:-1] != step) + 1).tolist(), len(numbers)]
    return list(itertools.starmap(slice, itertools.pairwise(edges)))


def runs(keys: Array) -> list[Array]:
    """The positions of each distinct key."""
    order = np.argsort(keys, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(keys[order])) + 1) if len(keys) else []


def first_alike(*keys: Array) -> Array:
    """For each model, the first one that has the same row in every one of `keys`."""
    seen: dict[tuple[bytes, ...], int] = {}
    rows = zip(*keys, strict=True)
    return np.array(
        [seen.setdefault(tuple(k.tobytes() for k in row), m) for m, row in enumerate(rows)]
    )
