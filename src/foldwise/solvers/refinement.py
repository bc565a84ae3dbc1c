"""Iterative refinement of an unpenalised linear fit, to the accuracy that its input allows.

Powers of a centred column are well conditioned, but expanding them in the user's units cancels
digits. So the weights and both linear maps are kept as exact fractions until the end.
"""

from dataclasses import replace
from fractions import Fraction

import numpy as np

from foldwise.design.layout import Template
from foldwise.engine.identification import CAREFUL_ABOVE
from foldwise.engine.problem import Problem
from foldwise.engine.residuals import ResidualKernel
from foldwise.engine.training_set import TrainingSet
from foldwise.numerics.arrays import EPSILON, Array
from foldwise.penalties.signs import held_at_zero

_CHEAP_NUMBERS = 100_000
_MOST_ROUNDS = 6


def _fractions(values: Array) -> Array:
    return np.array([Fraction(value) for value in values], dtype=object)


def _product(rows: Array, columns: Array, values: Array, vector: Array, size: int) -> Array:
    product = np.zeros(size, object)
    np.add.at(product, rows, values * vector[columns])
    return product


def _exact_values(template: Template, statistics: Array) -> Array:
    return replace(template, multiplier=template.multiplier.astype(object)).values(statistics)


def refine(
    problem: Problem, train: TrainingSet, free: Array, b: Array
) -> tuple[Array, Array] | None:
    """Better standardised coefficients and those in the user's units; None if not worth a pass."""
    layout, fold_map = problem.layout, train.fold_map
    identified = problem.identifier.identify(train, free & ~held_at_zero(b, layout.signs))
    if identified is None:
        return None
    cheap = train.rows * layout.width <= _CHEAP_NUMBERS
    if not cheap and identified.rank.inflation <= CAREFUL_ABOVE:
        return None
    statistics = layout.statistics(*map(_fractions, (fold_map.means, layout.shift, layout.scale)))
    to_shared, to_user = layout.to_shared, layout.to_user
    expansion = _exact_values(to_shared, statistics)
    weights = _fractions(fold_map.weights(b[:, None])[:, 0])
    weights[0] += Fraction(problem.family.shift)
    kept, inverse_root, b = identified.kept, identified.rank.inverse_root, b.copy()
    previous = np.inf
    for _ in range(_MOST_ROUNDS):
        shared = _product(to_shared.row, to_shared.column, expansion, weights, layout.width)
        high = shared.astype(float)
        pair = high, (shared - _fractions(high)).astype(float)
        sums = problem.source.reduce(ResidualKernel(pair, layout.powers, train.mix)).value
        precise = _fractions(sums[0]) + _fractions(sums[1])
        by_term = _product(to_shared.column, to_shared.row, expansion, precise, layout.terms)
        descent = (by_term - _fractions(fold_map.mean) * by_term[0]).astype(float) / fold_map.scale
        step = np.zeros(layout.terms)
        step[kept] = inverse_root @ (descent[kept] / train.weight @ inverse_root)
        size = np.abs(step).max()
        if size >= previous:
            break
        weights += _fractions(fold_map.weights(step[:, None])[:, 0])
        b += step
        # What is left after a step is about its size times the relative error of the solve.
        left = size * min(1.0, 100 * EPSILON * identified.rank.inflation)
        if left <= 1e-20 * np.abs(b).max():
            break
        previous = size
    if (b * layout.signs < 0).any():  # it was within rounding of its bound
        return None
    user = _product(
        to_user.row, to_user.column, _exact_values(to_user, statistics), weights, layout.terms
    )
    return b, user.astype(float)
