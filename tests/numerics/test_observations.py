"""The distributions of single observations agree with SciPy's."""

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from foldwise.numerics.observations import Amounts, Counts, Shares, Successes

RNG = np.random.default_rng(0)
LEVEL, MEAN = RNG.uniform(0.001, 0.999, 300), RNG.lognormal(1, 3, 300)
SHARE = RNG.uniform(0.01, 0.99, 300)


@pytest.mark.parametrize("size", [0.05, 2, np.inf])
def test_counts(size):
    known = stats.poisson(MEAN) if size == np.inf else stats.nbinom(size, size / (size + MEAN))
    counts, y = Counts(MEAN, 1 / MEAN + 1 / size), known.ppf(LEVEL)
    assert counts.quantile(LEVEL).tolist() == y.tolist()
    assert np.array(counts.chances(y)) == approx(known.cdf([y - 1, y]))


def test_amounts_without_zeros_are_gamma():
    found = Amounts(MEAN, np.full(300, 0.25)).quantile(LEVEL)
    assert found == approx(stats.gamma(4, scale=MEAN / 4).ppf(LEVEL))


def test_amounts_with_zeros_follow_a_compound_poisson_sum():
    rng, levels = np.random.default_rng(1), np.array([0.4, 0.7, 0.95])
    sums = rng.gamma(rng.poisson(0.7, 400_000), 10)  # a power of 1.5
    amounts = Amounts(np.full(3, 7.0), np.full(3, 2 / 0.7), 1.5)
    assert amounts.chances(np.zeros(3))[1] == approx(np.exp(-0.7))
    assert amounts.quantile(levels) == approx(np.quantile(sums, levels), rel=0.03)


def test_shares():
    found = Shares(SHARE, SHARE * (1 - SHARE) / 9).quantile(LEVEL)
    assert found == approx(stats.beta(8 * SHARE, 8 * (1 - SHARE)).ppf(LEVEL))


@pytest.mark.parametrize(("trials", "slack"), [(1, 0), (7, 0), (60, 0), (300, 1)])
def test_successes(trials, slack):
    share, level = SHARE[:60], LEVEL[:60]
    known = stats.betabinom(trials, 9 * share, 9 * (1 - share))
    successes = Successes(share, share * (1 - share) / 10, np.full(60, float(trials)))
    y = known.ppf(level)
    assert successes.quantile(level) * trials == approx(y, abs=slack + 1e-9)
    found = np.array(successes.chances(y / trials))
    assert found == approx(known.cdf([y - 1, y]), abs=1e-9 + 0.003 * slack)
