"""The nearest allowed point, against SciPy's non-negative least squares on the dual problem."""

import numpy as np
import pytest
from pytest import approx
from scipy.optimize import nnls

from foldwise.fitting.projection import nearest


@pytest.mark.parametrize(("size", "count"), [(30, 10), (30, 45), (5, 200), (1, 3)])
def test_a_point_is_projected_on_a_cone(size, count):
    rng = np.random.default_rng(size + count)
    root, start = rng.normal(size=(size, size)) + 3 * np.eye(size), rng.normal(size=size)
    rows = rng.normal(size=(count, size))
    rows = np.r_[rows, rows[:2], rows[:1] + rows[1:2]]  # some say nothing new

    def breached(b):
        failed = rows[rows @ b < -1e-12]
        return failed, np.zeros(len(failed))

    normals = (rows @ root).T
    right = normals @ nnls(normals, -np.linalg.solve(root, start))[0]
    assert nearest(start, root, breached) == approx(right, abs=1e-8)
