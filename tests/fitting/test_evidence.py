"""The learned penalties, against a direct search of the restricted likelihood."""

from dataclasses import replace

import numpy as np
import pytest
from pytest import approx
from samples import fit
from scipy import optimize

from foldwise.fitting.evidence import Dropping
from foldwise.fitting.fit import Effort


@pytest.fixture
def fitted(final_fits):
    rng = np.random.default_rng(0)
    a, b = rng.uniform(-2, 2, (2, 300))
    y = np.sin(2 * a) + 0.3 * np.abs(b) + 0.4 * rng.normal(size=300)
    fit({"a": a, "b": b, "y": y}, formula="y ~ s(a) + s(b)", folds=0, test_size=0)
    return final_fits[0]


def evidence_of(fitted):
    """As a function of the sizes and the noise: the density of what straight terms leave of y."""
    spec = fitted.spec
    [block] = fitted.rows.blocks(spec)
    x, is_learned = block.expanded(spec.border), np.isnan(spec.stated_ridge)
    rest = np.c_[x[:, is_learned], block.y / spec.margin_unit]
    rest -= x[:, ~is_learned] @ np.linalg.lstsq(x[:, ~is_learned], rest)[0]
    r, count = np.linalg.qr(rest, "r"), len(x) - np.count_nonzero(~is_learned)
    z, y = r[:, :-1], r[:, -1]

    def evidence(sizes, noise):
        variances = (sizes[:, spec.owner] * spec.spectra).sum(axis=0)[is_learned]
        covariance = (z * variances) @ z.T + noise * np.eye(len(y))
        spread = np.linalg.slogdet(covariance)[1] + (count - len(y)) * np.log(noise)
        return -(spread + y @ np.linalg.solve(covariance, y)) / 2

    return evidence


def test_the_sizes_maximise_the_restricted_likelihood(fitted):
    evidence, sizes = evidence_of(fitted), fitted.sizes.copy()

    def cost(logs):
        sizes[:2, -2:] = np.exp(logs[1:]).reshape(2, 2)
        return -evidence(sizes, np.exp(logs[0]))

    best = optimize.minimize(cost, np.full(5, -2.0), bounds=[(-30, 10)] * 5)
    assert evidence(fitted.sizes, fitted.dispersion) == approx(-cost(best.x), abs=0.05)
    assert fitted.dispersion == approx(np.exp(best.x[0]), rel=0.01)
    direct = replace(fitted, sizes=sizes).learn(Effort(updates=0, settled=1e-7))
    assert fitted.freedom.sum() == approx(direct.freedom.sum(), abs=0.2)


def test_a_term_gains_what_the_likelihood_would_lose_without_it(fitted):
    evidence, sizes, last = evidence_of(fitted), fitted.sizes.copy(), fitted.spec.terms[-1]
    sizes[:, -1] = 0
    lost = evidence(fitted.sizes, fitted.dispersion) - evidence(sizes, fitted.dispersion)
    assert Dropping(fitted).gain([last]) == approx(lost, abs=0.01)


def test_dropping_terms_gives_the_fit_without_them(fitted):
    spec, dropping = fitted.spec, Dropping(fitted)
    [block], kept = fitted.rows.blocks(spec), np.ones(spec.border, bool)
    for term in (spec.terms[-1], spec.terms[1]):
        dropping.drop([term])
        kept[spec.spans[term.key]] = False
    x, y = block.expanded(spec.border)[:, kept], (block.y - spec.family.shift) / spec.margin_unit
    right = np.linalg.solve(x.T @ x + np.diag(fitted.ridge[kept]), x.T @ y)
    assert dropping.b[0, kept] == approx(right, abs=1e-8)
    assert dropping.b[0, ~kept] == approx(0, abs=1e-12)
