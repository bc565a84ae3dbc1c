"""The faster ways through a pass give what the plain formulas give."""

import numpy as np
import pytest
from pytest import approx
from scipy import sparse, special

from foldwise.engine.derivatives import HessianKernel, class_pairs
from foldwise.engine.rows.blocks import make_block
from foldwise.families import Multinomial


def blocks_of(classes, levels, rows=1100):
    """Two cells, each of three dense columns and some sparse ones."""
    rng, found = np.random.default_rng(0), []
    for cell in range(2):
        others = sparse.random_array((rows, levels), density=4 / levels, format="csr", rng=rng)
        y, w = rng.integers(classes, size=rows) * 1.0, rng.uniform(0.5, 2, rows)
        row = np.arange(rows)
        found.append(make_block(cell, rng.normal(size=(rows, 3)), others, y, w, row, row))
    return found


@pytest.mark.parametrize("classes", [3, 7])
@pytest.mark.parametrize("rough", [False, True])
def test_hessians_of_several_classes(classes, rough):
    blocks, mix = blocks_of(classes, 5), np.array([[1.0, 2], [0, 1]])
    b = np.random.default_rng(1).normal(size=(9, classes, 2))
    found = HessianKernel(Multinomial(classes), b, mix, np.arange(2), rough)(blocks)
    x = np.vstack([block.expanded(9) for block in blocks])
    for model, times in enumerate(mix):
        w = np.concatenate([block.w * times[block.cell] for block in blocks])
        p = special.softmax(x @ b[..., model], axis=1)
        expected = [
            (x.T * w * p[:, k] * p[:, j]) @ x for k, j in np.transpose(class_pairs(classes))
        ]
        assert found[model] == approx(np.array(expected), abs=1e-3 if rough else 1e-10)
