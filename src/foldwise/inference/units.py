"""Between a fit's standardised parameters and the user's own units."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from foldwise.engine.fold_map import as_matrix
from foldwise.engine.problem import Problem
from foldwise.engine.training_set import TrainingSet
from foldwise.errors import InputError
from foldwise.notes import listed
from foldwise.numerics.arrays import Array, Sparse
from foldwise.numerics.logits import against_first_class
from foldwise.solvers.refinement import refine
from foldwise.tuning.search import Trained


@dataclass(frozen=True)
class Units:
    problem: Problem
    train: TrainingSet

    @cached_property
    def _to_user(self) -> Sparse:
        layout = self.problem.layout
        statistics = layout.statistics(self.train.fold_map.means, layout.shift, layout.scale)
        return as_matrix(layout.to_user, statistics, (layout.terms, layout.terms))

    def standardised(self, vectors: Array) -> Array:
        """(parameters, any) as (terms, margins, any)."""
        by_output = vectors.reshape(self.train.outputs, len(self.train.sizes), -1)
        return against_first_class(by_output, 0).transpose(1, 0, 2)

    def weights(self, vectors: Array, *, shifted: bool = True) -> Array:
        """Likewise, for the terms as the model file defines them. A direction is not `shifted`."""
        b = self.standardised(vectors)
        weights = self.train.fold_map.weights(b.reshape(len(b), -1)).reshape(b.shape)
        weights[0] += self.problem.family.shift * shifted
        return weights

    def coefficients(self, vectors: Array, *, shifted: bool = True) -> Array:
        """Likewise, in the user's units."""
        weights = self.weights(vectors, shifted=shifted)
        return np.asarray(self._to_user @ weights.reshape(len(weights), -1)).reshape(weights.shape)

    def directions(self, vectors: Array) -> tuple[Array, Array]:
        """(terms, any) in the user's units; and the size of what was summed to give each."""
        fold_map = self.train.fold_map
        sizes = np.abs(vectors) / fold_map.scale[:, None]
        sizes[0] += np.abs(fold_map.mean) @ sizes
        return self._to_user @ fold_map.weights(vectors), abs(self._to_user.copy()) @ sizes

    def parameters(self, coefficients: Array) -> Array:
        """The inverse of `coefficients`, for one model given as (terms, margins)."""
        from scipy.sparse.linalg import spsolve

        weights = spsolve(self._to_user.copy(), coefficients).reshape(coefficients.shape)
        weights[0] -= self.problem.family.shift
        b = self.train.fold_map.standardise(weights).T
        return np.asarray(np.vstack([0 * b[:1], b]) if len(b) > 1 else b).ravel()


def final_coefficients(trained: Trained, *, exact: bool) -> tuple[Array, Array]:
    """The parameters and the coefficients (terms, margins). `exact` fits may be refined."""
    problem, train = trained.problem, trained.train
    if exact and problem.family.is_quadratic and not trained.candidate.alpha:
        refined = refine(problem, train, trained.free, trained.b)
        if refined is not None:
            return refined[0], refined[1][:, None]
    return trained.b, Units(problem, train).coefficients(trained.b)[..., 0]


def starting_values(start: Mapping[str, Any], terms: list[str], classes: tuple[str, ...]) -> Array:
    """(terms, margins), from values laid out as a model's coefficients are. The rest are 0."""
    tables = [start]
    if len(classes) > 2:
        if strays := [label for label in start if label not in classes[1:]]:
            raise InputError.saying(
                "Starting values go by class, for {classes}; got {strays}.",
                classes=listed(classes[1:]),
                strays=listed(strays),
            )
        tables = [start.get(label, {}) for label in classes[1:]]
    values = np.zeros((len(terms), len(tables)))
    position = {name: i for i, name in enumerate(terms)}
    for margin, table in enumerate(tables):
        for name, value in table.items():
            if name not in position:
                raise InputError.saying(
                    "The starting value for '{name}' names no term. They are {terms}.",
                    name=name,
                    terms=listed(terms, 12),
                )
            values[position[name], margin] = value or 0
    if not np.isfinite(values).all():
        raise InputError.saying("Starting values must be finite numbers.")
    return values
