import numpy as np
import pytest
from scipy.linalg import solve_triangular

from foldwise.numerics.spectrum import triangular_inverse


@pytest.mark.parametrize("size", [1, 48, 49, 201])
def test_the_inverse_by_halves_is_that_of_lapack(size):
    x = np.random.default_rng(size).normal(size=(size + 5, size))
    lower = np.linalg.cholesky(x.T @ x)
    expected = solve_triangular(lower, np.eye(size), lower=True)
    assert triangular_inverse(lower) == pytest.approx(expected, abs=1e-12)
