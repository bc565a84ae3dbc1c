"""Between log odds and probabilities. Several classes run along axis 1."""

import numpy as np

from foldwise.numerics.arrays import Array


def sigmoid(z: Array) -> Array:
    small = np.exp(-np.abs(z))
    return np.asarray(np.where(z >= 0, 1, small) / (1 + small))


def log_softmax(z: Array) -> Array:
    """Log probabilities along axis 1."""
    shifted = z - z.max(axis=1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True)))


def with_first_class(z: Array) -> Array:
    """Margins against the first class, with that class's own zero in front."""
    return np.column_stack([np.zeros(len(z)), z])


def decide(z: Array, threshold: float) -> Array:
    """The position of the predicted class among the modelled ones."""
    if z.shape[1] == 1:
        return (sigmoid(z[:, 0]) >= threshold).astype(np.intp)
    return np.asarray(with_first_class(z).argmax(axis=1))


def against_first_class(by_output: Array, axis: int) -> Array:
    """Several classes are fitted alike and reported against the first."""
    if by_output.shape[axis] == 1:
        return by_output
    first, others = np.split(by_output, [1], axis)
    return np.asarray(others - first)
