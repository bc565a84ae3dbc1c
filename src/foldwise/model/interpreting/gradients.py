"""How a sum of predictions moves with a model's parameters, and so how uncertain it is."""

import itertools
import math
from collections.abc import Collection

import numpy as np

from foldwise.columns.inputs import LabelInput
from foldwise.families import Ordinal
from foldwise.model.evaluator import Evaluator, Rows, TermGroup
from foldwise.model.prediction import back_transform, outcomes, probabilities
from foldwise.model.schema import ModelData, Shape
from foldwise.numerics.arrays import Array

_STEP = 1e-4  # on the scale of a transformed target


def means_and_slopes(model: ModelData, z: Array) -> tuple[Array, Array]:
    """Predictions (rows, outcomes) and their slopes in the margins (rows, outcomes, margins).

    An outcome is the number, the positive class's probability, or that of each of several classes.
    """
    if model.margins > 1:
        p = probabilities(z)
        return p, (p[:, :, None] * (np.eye(p.shape[1]) - p[:, None, :]))[:, :, 1:]
    if isinstance(family := model.family, Ordinal):
        return family.mean(z), -family.cutpoint_slopes(z).sum(axis=2, keepdims=True)
    mean, slope = outcomes(model, z)[-1][:, None], model.family.mean_slope(z)
    if model.target.transform:
        step = _STEP * np.maximum(abs(z), 1)
        up, down = (back_transform(model.target, z + side * step) for side in (1, -1))
        slope = (up - down) / (2 * step)
    return mean, slope[:, :, None]


class Gradients:
    """Xᵀv, for X the terms and shapes of some rows in which a few inputs have been changed.

    The parameters are the terms' weights, and then the multiples of each shape's basis.
    """

    def __init__(self, evaluator: Evaluator, rows: Rows) -> None:
        self._evaluator, self._model = evaluator, evaluator.model
        self._products = np.array([evaluator.product(rows, group) for group in evaluator.groups])

    def of(self, rows: Rows, changed: Collection[int], v: Array) -> Array:
        """(parameters, any), for v shaped (rows, any)."""
        by_term, unchanged = np.zeros((len(self._model.terms), v.shape[1])), self._products @ v
        for group, product, total in zip(
            self._evaluator.groups, self._products, unchanged, strict=True
        ):
            if any(factor.input in changed for factor in group.numeric):
                product = self._evaluator.product(rows, group)
                total = product @ v
            by_term[group.terms] = (
                self._by_level(rows, group, product[:, None] * v) if group.labels else total
            )
        shapes = zip(self._model.shapes, self._evaluator.bases, strict=True)
        each = (
            basis.reshape(-1, len(s.basis)).T @ self._by_cell(rows, s, v)
            for s, basis in shapes
            if s.basis
        )
        return np.concatenate([by_term, *each])

    def _by_level(self, rows: Rows, group: TermGroup, v: Array) -> Array:
        labels = [e for i in group.labels if isinstance(e := self._model.inputs[i], LabelInput)]
        sizes = [len(entry.levels) + 1 for entry in labels]
        table = _sums([rows.values[i] for i in group.labels], sizes, v).reshape(*sizes, -1)
        for axis, entry in enumerate(labels):  # an unseen level counts as a share of each
            own = np.moveaxis(table, axis, 0)
            own[:-1] += np.multiply.outer(entry.shares, own[-1])
        return np.asarray(table[tuple(np.transpose(group.levels))])

    def _by_cell(self, rows: Rows, shape: Shape, v: Array) -> Array:
        sizes = [axis.size + (not axis.knots) for axis in shape.axes]
        neighbours = []
        for axis in shape.axes:
            left, share = self._evaluator.place(axis, rows.values[axis.input])
            whole = [(left, np.ones(rows.count))]
            neighbours.append(whole if share is None else [(left, 1 - share), (left + 1, share)])
        total = np.zeros((math.prod(sizes), v.shape[1]))
        for corner in itertools.product(*neighbours):
            places, shares = zip(*corner, strict=True)
            total += _sums(list(places), sizes, np.prod(shares, axis=0)[:, None] * v)
        return total


def _sums(places: list[Array], sizes: list[int], v: Array) -> Array:
    cells = np.ravel_multi_index(places, sizes)
    return np.column_stack([np.bincount(cells, own, math.prod(sizes)) for own in v.T])


def delta_errors(evaluator: Evaluator, gradients: Array) -> Array:
    """√(gᵀ V g) for gradients (any, margins, parameters); NaN if the model has no covariance."""
    if not evaluator.model.inference.covariance_root:
        return np.full(len(gradients), np.nan)
    return np.asarray(np.linalg.norm(np.tensordot(gradients, evaluator.root, 2), axis=1))
