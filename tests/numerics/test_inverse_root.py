import numpy as np
import pytest
from pytest import approx

from foldwise.numerics.inverse_root import inverse_root


@pytest.mark.parametrize("size", [1, 48, 49, 211])
def test_it_is_the_inverse_of_the_cholesky_factor(size):
    x = np.random.default_rng(size).normal(size=(2 * size, size))
    assert inverse_root(x.T @ x) == approx(np.linalg.inv(np.linalg.cholesky(x.T @ x)), abs=1e-12)
