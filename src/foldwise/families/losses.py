"""The three losses, on margins shaped (rows, outputs, models).

Linear and binary models have one output; a multinomial model has one for each class.
"""

import functools
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from foldwise.numerics.arrays import Array
from foldwise.numerics.logits import log_softmax


class Loss(Protocol):
    @property
    def outputs(self) -> int: ...

    @property
    def score_factor(self) -> float:
        """The reported score is this many times the mean loss."""

    def consume(self, z: Array, y: Array, w: Array) -> tuple[Array, Array]:
        """Overwrite `z` with ∂loss/∂z. Return each model's weighted sums of loss and curvature."""

    def curvature(self, z: Array) -> Array:
        """∂²loss/∂z², shaped (rows, outputs, outputs, models)."""


@dataclass(frozen=True)
class SquaredError:
    """½ (z − y)²"""

    outputs = 1
    score_factor = 2.0

    def consume(self, z: Array, y: Array, w: Array) -> tuple[Array, Array]:
        errors = z[:, 0]
        errors -= y[:, None]
        return w @ np.square(errors) / 2, np.full(z.shape[2], w.sum())

    def curvature(self, z: Array) -> Array:
        return np.ones_like(z)[:, None]


@dataclass(frozen=True)
class CrossEntropy:
    """log(1 + exp(z)) − y z, for y of 0 or 1"""

    outputs = 1
    score_factor = 1.0

    def consume(self, z: Array, y: Array, w: Array) -> tuple[Array, Array]:
        # Working with the odds of the wrong class keeps tiny errors from rounding to zero.
        sign = (1 - 2 * y).astype(z.dtype)[:, None]
        wrong = z[:, 0]
        wrong *= sign
        excess: Array | float = 0.0
        if wrong.max() > _SATURATED:
            excess = w @ np.maximum(wrong - _SATURATED, 0)
            np.minimum(wrong, _SATURATED, out=wrong)
        np.exp(wrong, out=wrong)
        scratch = np.log1p(wrong)
        loss = w @ scratch + excess
        np.add(wrong, 1, out=scratch)
        wrong /= scratch
        curvature = w @ np.divide(wrong, scratch, out=scratch)
        wrong *= sign
        return loss, curvature

    def curvature(self, z: Array) -> Array:
        small = np.exp(-np.abs(z))
        return np.asarray(small / np.square(1 + small))[:, None]


# Beyond this margin log(1 + exp(z)) is z to the last bit, and exp(z) still fits a float32.
_SATURATED = 40.0


@dataclass(frozen=True)
class SoftmaxCrossEntropy:
    """log Σₖ exp(zₖ) − z_y, for y a class's position"""

    outputs: int
    score_factor = 1.0

    def consume(self, z: Array, y: Array, w: Array) -> tuple[Array, Array]:
        own = np.arange(len(y)), y.astype(np.intp)
        by_class = z.swapaxes(0, 1)
        z -= functools.reduce(np.maximum, by_class)[:, None]
        margin = z[own]
        np.exp(z, out=z)
        total = np.einsum("ikm->im", z)
        z /= total[:, None]
        squares = (w @ np.square(z).reshape(len(z), -1)).reshape(self.outputs, -1).sum(axis=0)
        z[own] -= 1
        curvature = np.maximum(w.sum() - squares, 1e-6 * w.sum()) / self.outputs
        return w @ (np.log(total) - margin), curvature

    def curvature(self, z: Array) -> Array:
        p, own = np.exp(log_softmax(z)), np.arange(self.outputs)
        second = -p[:, :, None] * p[:, None]
        second[:, own, own] = 0
        second[:, own, own] = -second.sum(axis=2)  # p(1 − p), without subtracting from 1
        return np.asarray(second)


def loss_for(classes: int) -> Loss:
    """The loss for a target with this many classes; 0 is a number."""
    if classes > 2:
        return SoftmaxCrossEntropy(classes)
    return CrossEntropy() if classes else SquaredError()
