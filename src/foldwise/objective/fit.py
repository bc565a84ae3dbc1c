"""One set of training rows, as a solver sees it: summaries on the standardised scale."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from foldwise.maths.arrays import Array
from foldwise.maths.penalty import Penalty
from foldwise.objective.moments import Moments
from foldwise.objective.scaling import Scaling

# The intercept of a class that the training rows lack: a probability of 1e-13.
_ABSENT_CLASS = -30.0


@dataclass(frozen=True)
class Fit:
    """Averages are over the training rows. Parameters run output by output, then term by term."""

    train: Array  # how many times each cell counts
    scaling: Scaling
    weight: float
    rows: float
    lightest: float  # the smallest weight of a row
    sizes: Array  # each term's mean square
    gram: Array | None  # the mean of x xᵀ; None for a wide design
    cross: Array  # the mean of x tᵀ, for t the shifted target or the 0/1 class columns
    target_square: float

    @classmethod
    def of(cls, train: Array, scaling: Scaling, sizes: Array, moments: Moments) -> "Fit":
        weight = float(moments.sums[0])
        gram = None
        if moments.products.ndim == 2:
            gram = scaling.sandwich(moments.products / weight)
        cross = scaling.to_standard(moments.targets / weight)
        counts = weight, moments.rows, moments.lightest
        return cls(train, scaling, *counts, sizes, gram, cross, moments.target_squares / weight)

    @property
    def classes(self) -> int:
        return 0 if self.cross.shape[1] == 1 else int(self.cross.shape[1])

    @property
    def outputs(self) -> int:
        return self.classes if self.classes > 2 else 1

    @property
    def shares(self) -> Array:
        """Of each class; for a number, its shifted mean."""
        return np.asarray(self.cross[0])

    @cached_property
    def unit(self) -> float:
        """The size of the target, which optimality is measured against."""
        if self.classes:
            return 1.0
        centre = self.shares[0] * self.scaling.present[0]
        variance = max(self.target_square - centre**2, 1e-14 * self.target_square)
        return float(np.sqrt(variance)) or 1.0

    @cached_property
    def gradient_scale(self) -> Array:
        """What each breach of optimality is divided by. Only an uncentred term is larger than 1."""
        return np.tile(self.unit * np.sqrt(np.maximum(self.sizes, 1)), self.outputs)

    def parameters_of(self, terms: Array) -> Array:
        """The positions of these terms' parameters."""
        return np.asarray(np.arange(self.outputs)[:, None] * len(self.sizes) + terms).ravel()

    def null_model(self) -> Array:
        """The best parameters that use no column."""
        b = np.zeros((self.outputs, len(self.sizes)))
        if self.scaling.present[0]:
            if self.classes:
                logs = np.log(np.where(self.shares > 0, self.shares, np.exp(_ABSENT_CLASS)))
                reference = logs[np.argmax(self.shares > 0)] if self.classes > 2 else logs[0]
                b[:, 0] = (logs - reference)[-self.outputs :]
            else:
                b[:, 0] = self.shares
        return b.ravel()

    def null_gradient(self) -> Array:
        """The gradient at the null model."""
        gradient = -self.cross.T[-self.outputs :].copy()
        if self.scaling.present[0]:
            gradient[:, 0] = 0
        elif self.classes:
            gradient += self.cross.sum(axis=1) / self.classes
        return np.asarray(gradient.ravel())


@dataclass(frozen=True)
class Stack:
    """Models that are solved together."""

    fit: Array  # each model's position among the objective's fits
    penalty: Penalty
    free: Array  # (models, parameters); the others keep their starting values

    def __len__(self) -> int:
        return len(self.fit)

    def __getitem__(self, models: Array | slice) -> "Stack":
        return Stack(self.fit[models], self.penalty[models], self.free[models])

    @property
    def strength(self) -> Array:
        return np.asarray(self.penalty.l1 + self.penalty.l2)

    def null_models(self, fits: Sequence[Fit]) -> Array:
        return np.asarray(np.array([fit.null_model() for fit in fits])[self.fit])

    def units(self, fits: Sequence[Fit]) -> Array:
        return np.asarray(np.array([fit.unit for fit in fits])[self.fit])

    def violation(self, fits: Sequence[Fit], b: Array, smooth_gradient: Array) -> Array:
        """Each model's largest breach of the optimality conditions."""
        scales = np.array([fit.gradient_scale for fit in fits])[self.fit]
        return np.asarray(
            (np.abs(self.penalty.steepest(b, smooth_gradient)) * self.free / scales).max(axis=1)
        )

    def by_fit(self) -> list[tuple[int, slice]]:
        """Each stretch of models that share a fit, with that fit's position."""
        return [(int(self.fit[models.start]), models) for models in stretches(self.fit, step=0)]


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
