"""The faster ways through a pass give what the plain formulas give."""

import subprocess
import sys

import numpy as np
import pytest
from pytest import approx
from scipy import sparse, special

from foldwise.engine.derivatives import GradientKernel, HessianKernel, class_pairs
from foldwise.engine.rows.blocks import make_block
from foldwise.families import Binomial, Multinomial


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


@pytest.mark.parametrize("family", [Binomial(), Multinomial(5)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("spread", [0.01, 3, 1000])
def test_compiled_losses_are_the_plain_ones(family, dtype, spread):
    rng = np.random.default_rng(0)
    z = (spread * rng.normal(size=(300, family.outputs, 11))).astype(dtype)
    y, w = rng.integers(family.classes, size=300) * 1.0, rng.uniform(0.5, 2, 300).astype(dtype)
    plain, close = z.astype(float), 30 * float(np.finfo(dtype).eps)
    loss, curvature = family.differentiate(plain, y, w.astype(float))
    found = family.differentiate_compiled(z, y, w)
    assert found[0] == approx(loss, rel=close)
    assert found[1] == approx(curvature, rel=0, abs=300 * close)
    assert np.abs(z - plain).max() < close / 4


def test_a_margin_that_is_no_number_gives_no_loss():
    for family in Binomial(), Multinomial(3):
        z = np.zeros((4, family.outputs, 8))
        z[1, -1, 2] = np.nan
        loss, _ = family.differentiate_compiled(z, np.zeros(4), np.ones(4))
        assert np.isnan(loss).tolist() == [m == 2 for m in range(8)]


@pytest.mark.parametrize(("levels", "models"), [(5, 3), (5, 11), (5000, 16)])
@pytest.mark.parametrize("rough", [False, True])
@pytest.mark.parametrize("compiled", [False, True])
def test_gradients_with_sparse_columns(levels, models, rough, compiled):
    blocks, mix = blocks_of(2, levels, rows=200), np.array([[1.0, 2], [0, 1]])
    b, train = np.random.default_rng(1).normal(size=(4 + levels, 1, models)), np.arange(models) % 2
    found = GradientKernel(Binomial(), b, mix, train, rough, compiled=compiled)(blocks)
    x = np.vstack([block.expanded(len(b)) for block in blocks])
    w = np.vstack([block.w[:, None] * mix[train, block.cell] for block in blocks])
    y, z = np.concatenate([block.y for block in blocks])[:, None], x @ b[:, 0]
    close = 1e-3 if rough else 1e-11
    assert np.abs(found.gradient[:, 0] - x.T @ (w * (special.expit(z) - y))).max() < close
    assert found.loss == approx((w * (np.logaddexp(0, z) - y * z)).sum(axis=0), abs=close)


def test_a_small_search_does_not_load_numba():
    code = (
        "import sys, numpy as np; from foldwise.sklearn import LogisticRegressionCV;"
        "x = np.random.default_rng(0).normal(size=(1000, 6));"
        "LogisticRegressionCV().fit(x[:, 1:], x[:, 0] > x[:, 1]); print('numba' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
