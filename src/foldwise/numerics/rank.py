"""Which columns are combinations of earlier ones."""

from dataclasses import dataclass

import numpy as np

from foldwise.numerics.arrays import Array, Sparse
from foldwise.numerics.spectrum import triangular_inverse

# A cross-product matrix cannot tell a smaller share of unexplained variance from none.
_GRAM_RESOLUTION = 1e-11


@dataclass(frozen=True)
class Rank:
    kept: Array  # positions of the independent columns
    relations: dict[int, Array]  # for each other column, its coefficients on all the columns
    inverse_root: Array | Sparse  # L, with L Lᵀ the inverse of the kept columns' cross-products
    inflation: float  # the largest variance inflation: the square of the condition, roughly

    def dense_inverse_root(self) -> Array:
        root = self.inverse_root
        return root if isinstance(root, np.ndarray) else np.asarray(root.toarray())

    def variances(self) -> Array:
        """The diagonal of the inverse."""
        return np.asarray((self.inverse_root**2).sum(axis=1))


def rank_from_gram(gram: Array) -> Rank:
    sizes = np.sqrt(gram.diagonal())
    unit = gram / np.outer(sizes, sizes)
    try:
        lower = np.linalg.cholesky(unit)
        if lower.diagonal().min() ** 2 > _GRAM_RESOLUTION:
            return _rank(np.arange(len(gram)), {}, triangular_inverse(lower).T, sizes)
    except np.linalg.LinAlgError:
        pass
    inverse = np.zeros_like(unit)  # of the lower Cholesky factor, grown a row at a time
    kept: list[int] = []
    relations = {}
    for column in range(len(unit)):
        count = len(kept)
        projection = inverse[:count, :count] @ unit[kept, column]
        coefficients = projection @ inverse[:count, :count]
        left = 1 - projection @ projection
        if left <= _GRAM_RESOLUTION * (1 + coefficients @ coefficients / 100):
            relations[column] = coefficients
        else:
            inverse[count, : count + 1] = np.r_[-coefficients, 1] / np.sqrt(left)
            kept.append(column)
    return _rank(np.array(kept), relations, inverse[: len(kept), : len(kept)].T, sizes)


def rank_from_root(root: Array, noise: Array, resolution: float) -> Rank:
    """`root` has the columns' cross-products. `noise` is each column's rounding error.

    A column counts as a repeat if it differs from one by no more than that, or by `resolution`.
    """
    sizes = np.linalg.norm(root, axis=0)
    unit, noise = (root / sizes).T, noise / sizes
    basis, inverse = np.zeros_like(unit), np.zeros((len(unit), len(unit)))
    kept: list[int] = []
    relations = {}
    for column, vector in enumerate(unit):
        count, projection = len(kept), np.zeros(len(kept))
        for _ in range(2):  # one round of Gram-Schmidt loses orthogonality; two do not
            overlap = basis[:count] @ vector
            vector, projection = vector - overlap @ basis[:count], projection + overlap
        coefficients = projection @ inverse[:count, :count]
        left = float(np.linalg.norm(vector))
        if left <= resolution + noise[column] + np.abs(coefficients) @ noise[kept]:
            relations[column] = coefficients
        else:
            basis[count] = vector / left
            inverse[count, : count + 1] = np.r_[-coefficients, 1] / left
            kept.append(column)
    return _rank(np.array(kept), relations, inverse[: len(kept), : len(kept)].T, sizes)


def _rank(kept: Array, relations: dict[int, Array], inverse_root: Array, sizes: Array) -> Rank:
    """Undo the scaling of the columns to unit length."""
    unscaled = {}
    for column, coefficients in relations.items():
        unscaled[column] = np.zeros(len(sizes))
        involved = np.where(np.abs(coefficients) > 1e-6, coefficients, 0)
        unscaled[column][kept[: len(coefficients)]] = involved
        unscaled[column] *= sizes[column] / sizes
    inflation = float(np.square(inverse_root).sum(axis=1).max())
    return Rank(kept, unscaled, inverse_root / sizes[kept, None], inflation)
