"""Seeded simulations: the intervals of scores hold the truth about 95 times in 100."""

import numpy as np
import pytest
from pytest import approx
from scipy import special

from foldwise.metrics.scores import summarise
from foldwise.metrics.tally import bucket_of, tally_classes, tally_numbers


def tally(kind, rng, rows, scale=1.0):
    """Of a fixed model on fresh rows."""
    x, cluster = rng.normal(size=rows), np.arange(rows)
    w = scale * rng.lognormal(0, 0.6, rows) if "weighted" in kind else np.ones(rows)
    if "linear" in kind:
        noise = rng.normal(size=rows)
        if "clustered" in kind:
            cluster = cluster // 5
            x, noise = x[cluster], (noise + rng.normal(size=rows)[cluster]) / 2
        return tally_numbers(0.4 * x, x / 2 + noise, w, bucket_of(cluster), 0.0)
    z = x - 2.5 * ("rare" in kind)
    y, share = z > rng.logistic(size=rows), special.expit(-2.15 * ("rare" in kind))
    shares = np.array([1 - share, share])
    return tally_classes(z[:, None], y, w, bucket_of(cluster), shares, share)


@pytest.mark.parametrize(
    "kind", ["linear", "weighted linear", "clustered linear", "binary", "weighted binary", "rare"]
)
def test_intervals_cover(kind):
    rng = np.random.default_rng(0)
    truth = summarise(tally(kind, rng, 400_000), rank_intervals=False)
    runs = [summarise(tally(kind, rng, 400, 3000), rank_intervals=False) for _ in range(400)]
    for name in truth.keys() - {"auc", "pr_auc", "ks", "gini"}:
        hits = [run[name].lower <= truth[name].value <= run[name].upper for run in runs]
        assert 0.91 <= np.mean(hits) <= 0.99, name


def test_the_weighted_auc_interval_covers():
    rng = np.random.default_rng(1)
    truth = summarise(tally("binary", rng, 400_000), rank_intervals=False)["auc"].value
    runs = [summarise(tally("weighted binary", rng, 150, 3000))["auc"] for _ in range(150)]
    assert 0.9 <= np.mean([run.lower <= truth <= run.upper for run in runs]) < 1


def test_the_gain_is_as_sure_as_a_paired_test():
    rng = np.random.default_rng(2)
    x = rng.normal(size=5000)
    y = x / 5 + rng.normal(size=5000)
    scores = summarise(tally_numbers(x / 5, y, np.ones(5000), bucket_of(np.arange(5000)), 0.0))
    differences = y**2 - (y - x / 5) ** 2
    assert scores["gain"].value == approx(differences.mean())
    reach = scores["gain"].upper - scores["gain"].value
    assert reach == approx(1.96 * differences.std() / np.sqrt(5000), rel=0.25)
    assert reach < (scores["loss"].upper - scores["loss"].value) / 2


@pytest.mark.parametrize("kind", ["weighted linear", "weighted binary"])
def test_weights_matter_by_their_ratios_and_counts_by_their_size(kind):
    def widths(scale, **how):
        scores = summarise(tally(kind, np.random.default_rng(3), 500, scale), **how)
        return np.array([score.upper - score.lower for score in scores.values()])

    assert widths(1e-3) == approx(widths(1e4))
    assert widths(400, counted=True) == approx(widths(100, counted=True) / 2, rel=0.02)
