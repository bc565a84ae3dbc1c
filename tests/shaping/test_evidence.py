"""The learned penalties, against a direct search of the marginal likelihood."""

import numpy as np
from foldwise.shaping.axes import Distribution, number_axis
from foldwise.shaping.evidence import Evidence, Kind
from foldwise.shaping.targets import Targets
from pytest import approx
from scipy import optimize, stats

from foldwise.families import Gaussian


def test_the_sizes_maximise_the_marginal_likelihood():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(30, 200))
    y = np.repeat([0.3, 0.05], 15) * rng.normal(size=30) @ x + 0.5 * rng.normal(size=200)
    model = Evidence(Targets(Gaussian(), y, np.ones(200, np.float32), None, None, False), 1.0)
    model.add([x], [(kind, np.ones(15), 0.1) for kind in (Kind.NUMBER, Kind.CURVE)])
    model.learn(60)

    def evidence(logs):
        *sizes, noise = np.exp(logs)
        covariance = (x.T * np.repeat(sizes, 15)) @ x + noise * np.eye(200)
        return stats.multivariate_normal.logpdf(y, cov=covariance)

    learned = np.log([*(1 / model.precision[[0, -1]]), model.dispersion])
    best = optimize.minimize(lambda logs: -evidence(logs), learned + 0.5)
    assert learned == approx(best.x, abs=0.1)
    without = evidence(learned - [0, 50, 0])
    assert model.gain(1) == approx(evidence(learned) - without, abs=0.05)


def test_modes_are_uncorrelated_and_the_same_for_either_sign():
    x, w = np.random.default_rng(1).gamma(2, size=1001), np.ones(1001)
    axis, mirrored = (number_axis(0, Distribution.of(s * x, w), 10) for s in (1, -1))
    columns = axis.columns(x)
    assert np.cov(columns, bias=True) == approx(np.eye(len(columns)), abs=1e-4)
    assert mirrored.variances == approx(axis.variances, rel=0.02)
