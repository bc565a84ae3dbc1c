"""What must hold for every transform."""

import math
from typing import get_args

import numpy as np
import pytest
from pytest import approx

from foldwise.columns.transforms import TRANSFORMS, TransformName
from foldwise.numerics.ops import NUMPY

X = np.array([-2, -1, -0.5, 0, 1e-12, 9e-5, 2e-4, 1, 3, 1e12])
every_transform = pytest.mark.parametrize("name", get_args(TransformName))


@every_transform
def test_both_forms_have_the_values_and_the_domain_of_the_math_module(name):
    values, undefined = TRANSFORMS[name].apply(NUMPY, X)
    with np.errstate(all="ignore"):
        fast = TRANSFORMS[name].ufunc(X)
    assert undefined.tolist() == (~np.isfinite(fast)).tolist()
    for x in X[undefined]:
        with pytest.raises(ValueError):
            getattr(math, name)(x)
    expected = approx([getattr(math, name)(x) for x in X[~undefined]], rel=1e-11, abs=0)
    assert values[~undefined] == expected and fast[~undefined] == expected


@every_transform
def test_the_inverse_undoes_it_and_says_where_it_overflows(name):
    transform, y = TRANSFORMS[name], X[X > 0]
    found, overflows = transform.invert(NUMPY, np.r_[transform.ufunc(y), 1e200], 0.0)
    assert found == approx(np.r_[y, np.inf])
    assert overflows.tolist() == [False] * len(y) + [True]


@every_transform
def test_the_correction_gives_the_mean_of_a_constant_model(name):
    transform, y = TRANSFORMS[name], np.array([1.0, 2, 4, 17])
    z = transform.ufunc(y)
    correction = transform.correction(transform.bias(z - z.mean()).mean())
    assert transform.invert(NUMPY, z.mean(), correction)[0] == approx(6)
