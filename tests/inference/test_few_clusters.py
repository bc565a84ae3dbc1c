"""With few groups, the default standard errors leave out one group at a time."""

import numpy as np
from pytest import approx

import foldwise

ONCE = {"alpha": 0, "folds": 0, "test_size": 0, "group": "g", "no_report": True}


def schools(rng, groups):
    g = np.repeat(np.arange(groups), rng.integers(5, 30, groups))
    x = rng.normal(size=groups)[g]
    return {"g": g, "x": x, "y": x + rng.normal(size=groups)[g] + rng.normal(size=len(g))}


def test_they_are_those_of_refitting_without_each_group():
    data = schools(np.random.default_rng(0), 9)
    g, x, y = data.values()
    steps = [np.polyfit(x[g != k], y[g != k], 1) - np.polyfit(x, y, 1) for k in range(9)]
    slope, intercept = np.sqrt(np.square(steps).sum(axis=0) * 8 / 9)
    found = foldwise.fit(data, "y", **ONCE).model.std_errors
    assert found == approx({"Intercept": intercept, "x": slope})


def test_their_intervals_cover():
    rng = np.random.default_rng(1)
    ends = [
        foldwise.fit(schools(rng, 8), "y", **ONCE).to_dict()["intervals"]["x"] for _ in range(150)
    ]
    assert np.mean([lower < 1 < upper for lower, upper in ends]) == approx(0.95, abs=0.04)


def test_the_plain_sandwich_says_when_clusters_are_too_few():
    model = foldwise.fit(schools(np.random.default_rng(2), 9), "y", se="cluster", **ONCE).model
    assert "too narrow" in model.inference.explanation
