"""The inverse of a Cholesky factor, by halves. It is all matrix products, so threads share it."""

import numpy as np

from foldwise.numerics.arrays import Array
from foldwise.numerics.spectrum import SMALLEST_HALVED, damped_cholesky


def inverse_root(matrix: Array) -> Array:
    """A lower-triangular R with RᵀR the inverse of a positive definite matrix."""
    root = np.zeros_like(matrix)
    _fill(matrix, root)
    return root


def _fill(matrix: Array, root: Array) -> None:
    if len(matrix) <= SMALLEST_HALVED:
        root[...] = np.linalg.inv(damped_cholesky(matrix))
        return
    top, bottom = slice(len(matrix) // 2), slice(len(matrix) // 2, None)
    _fill(matrix[top, top], root[top, top])
    corner = matrix[bottom, top] @ root[top, top].T
    _fill(matrix[bottom, bottom] - corner @ corner.T, root[bottom, bottom])
    root[bottom, top] = -(root[bottom, bottom] @ (corner @ root[top, top]))
