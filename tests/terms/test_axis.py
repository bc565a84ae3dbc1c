"""An axis's modes, and which of a number's values are codes."""

import numpy as np
import pytest
from pytest import approx

from foldwise.numerics.interpolation import interpolate, locate
from foldwise.terms.axis import Distribution, number_axis


def seen(x, *, may_have_codes=True):
    flags = {"has_missing": bool(np.isnan(x).any()), "may_have_codes": may_have_codes}
    return Distribution.of(x, np.ones(len(x)), **flags)


def test_modes_are_uncorrelated_and_the_same_for_either_sign():
    x = np.random.default_rng(1).gamma(2, size=1001)
    axis, mirrored = (
        number_axis(0, own, own.knots(10), for_pair=False) for own in (seen(x), seen(-x))
    )
    columns = interpolate(axis.modes, [locate(axis.knots, x)])
    assert columns.mean(axis=0) == approx(0, abs=1e-9)
    assert np.cov(columns.T, bias=True) == approx(np.eye(columns.shape[1]), abs=1e-6)
    assert mirrored.spectra == approx(axis.spectra, rel=0.02)


@pytest.mark.parametrize(
    ("rows", "added", "codes"),
    [
        (1000, {999: 5}, [999]),
        (1000, {999: 4}, []),
        (10_000, {999: 21}, [999]),
        (10_000, {999: 19}, []),
        (1000, {151: 30}, [151]),
        (1000, {149: 30}, []),
        (1000, {-51: 30}, [-51]),
        (1000, {-49: 30}, []),
        (1000, {-99: 30, 999: 30}, [-99, 999]),
        (1000, {997: 9, 998: 9, 999: 9}, [997, 998, 999]),
        (1000, {996: 9, 997: 9, 998: 9, 999: 9}, []),
        (1000, {999: 30, np.nan: 30}, [999, None]),
    ],
    ids=str,
)
def test_a_code_is_common_and_far_from_the_other_values(rows, added, codes):
    x = np.r_[np.linspace(0, 100, rows), np.repeat(list(added), list(added.values()))]
    found = seen(x)
    assert list(found.apart) == codes
    assert found.shares.sum() + found.apart_shares.sum() == approx(1)
    assert not any(seen(x, may_have_codes=False).apart)


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        ([1, 2, 3, 4, 9], [9]),
        ([1, 2, 3, 9], []),
        (range(8), []),
        ([0, 1], []),
        ([1, 2, 3, 4, 5, 8, 9], [8, 9]),
        (2 ** np.arange(8), []),
        (10 ** np.arange(6), []),
        ([*2 ** np.arange(6), 999], [999]),
        ([3, 7, 28, 90, 120, 180, 270, 360, 365], []),
    ],
)
def test_a_code_needs_several_ordinary_values_beside_it(values, codes):
    assert list(seen(np.repeat(np.array(values, float), 50)).apart) == codes
