"""One decomposition that solves a ridge system for every penalty, and triangular factors."""

from dataclasses import dataclass

import numpy as np

from foldwise.numerics.arrays import EPSILON, Array

_APART, _EVEN = 1e-12, 100  # products that count as 0, and a ratio of factors that costs no digits
SMALLEST_HALVED = 48  # a smaller matrix goes to LAPACK whole


@dataclass(frozen=True)
class Spectrum:
    """Vectors V that make both H and D = diag(factor) diagonal: VᵀHV = Λ and VᵀDV = I − Λ."""

    vectors: Array
    values: Array

    @classmethod
    def of(cls, hessian: Array, factor: Array) -> "Spectrum":
        exempt = factor == 0
        apart = (np.abs(hessian[exempt] - np.eye(len(factor))[exempt]) < _APART).all()
        if apart and factor.max() <= _EVEN * factor[~exempt].min(initial=np.inf):
            # Exempt terms stand apart, as a centred model's intercept does, so D alone whitens.
            scale = np.sqrt(factor + exempt)
            scaled = hessian / scale / scale[:, None]
            scaled[exempt, exempt] = -1  # an eigenvalue that no other term has
            values, vectors = np.linalg.eigh(scaled)
            own = np.where(values < -0.5, 1, values.clip(0))
            whole = np.where(values < -0.5, 1, 1 + own)
            return cls(vectors / scale[:, None] / np.sqrt(whole), (own / whole).clip(EPSILON))
        whitener = triangular_inverse(damped_cholesky(hessian + np.diag(factor)))
        values, vectors = np.linalg.eigh(whitener @ hessian @ whitener.T)
        return cls(whitener.T @ vectors, np.clip(values, EPSILON, 1))

    def solve(self, right: Array, gain: Array, ridge: Array) -> Array:
        """Row m of the result is (gain[m]·H + ridge[m]·D)⁻¹ right[m]."""
        diagonal = gain[:, None] * self.values + ridge[:, None] * (1 - self.values)
        return np.asarray((right @ self.vectors / diagonal) @ self.vectors.T)


def damped_cholesky(matrix: Array) -> Array:
    """The lower factor of a positive semi-definite matrix, damped as little as possible."""
    floor = np.diag(np.maximum(matrix.diagonal(), EPSILON * matrix.diagonal().max()) + 1e-300)
    for damping in [0, 1e-14, 1e-11, 1e-8, 1e-5]:
        try:
            return np.asarray(np.linalg.cholesky(matrix + damping * floor))
        except np.linalg.LinAlgError:
            continue
    return np.asarray(np.linalg.cholesky(matrix + floor + 2 * np.diag(np.abs(matrix).sum(axis=1))))


def triangular_inverse(lower: Array) -> Array:
    """By halves, with a quarter of the arithmetic that a general inverse takes."""
    if len(lower) <= SMALLEST_HALVED:
        return np.linalg.inv(lower)
    half, inverse = len(lower) // 2, np.zeros_like(lower)
    top = inverse[:half, :half] = triangular_inverse(lower[:half, :half])
    bottom = inverse[half:, half:] = triangular_inverse(lower[half:, half:])
    inverse[half:, :half] = -(bottom @ (lower[half:, :half] @ top))
    return inverse


def qr_factor(matrix: Array) -> Array:
    return np.asarray(np.linalg.qr(matrix, mode="r"))


def triangular_root(matrix: Array) -> Array:
    """A square upper-triangular R with RᵀR = matrixᵀ matrix."""
    root = qr_factor(matrix)
    return np.asarray(np.pad(root, ((0, root.shape[1] - root.shape[0]), (0, 0))))
