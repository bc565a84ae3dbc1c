"""Solving with long labels eliminated, against dense matrices."""

import numpy as np
import pytest
from pytest import approx
from scipy import sparse

from foldwise.fitting.quadratic import Factor, Information


def two_labels(rng):
    """Three columns beside labels of 30 and 4 levels, and their information."""
    dummies = [np.eye(count)[rng.integers(0, count, 400)] for count in (30, 4)]
    x = np.hstack([rng.normal(size=(400, 3)), *dummies])
    whole = (x.T * rng.uniform(0.5, 2, 400)) @ x
    links = sparse.csr_array(np.triu(whole[3:, 3:], 1))
    return whole, Information(whole[:3, :3], whole[3:, :3], whole.diagonal()[3:], links)


def test_the_solution_is_that_of_the_whole_matrix():
    rng = np.random.default_rng(0)
    (whole, information), ridge, right = two_labels(rng), rng.random(37), rng.normal(size=37)
    inverse, factor = np.linalg.inv(whole + np.diag(ridge)), Factor(information, ridge, [30, 4])
    assert factor.solve(right) == approx(inverse @ right, abs=1e-6)
    assert factor.root.T @ factor.root == approx(inverse[:3, :3])


@pytest.mark.parametrize("seed", range(5))
def test_rounding_does_not_run_off_along_the_constant_that_fixed_effects_share(seed):
    rng = np.random.default_rng(seed)
    factor = Factor(two_labels(rng)[1], np.zeros(37), [30, 4])
    assert np.abs(factor.solve(1e-14 * rng.normal(size=37))).max() < 1e-4
