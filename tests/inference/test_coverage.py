"""Seeded simulations: a 95% interval holds the truth about 95 times in 100."""

import numpy as np
import polars as pl
import pytest
from samples import fit, fit_once
from scipy import special

RUNS = 150


def assert_covers(hits):
    """Within three binomial standard errors below, and not so wide that it never misses."""
    assert 0.895 <= np.mean(hits) < 1


def draw(kind, rng, rows=300):
    group = np.arange(rows) % 60
    x, noise = rng.normal(size=rows), rng.normal(size=rows)
    if kind == "hc3":
        noise *= 0.2 + x**2
    if kind == "cluster":
        x, noise = x + 2 * rng.normal(size=60)[group], noise + 2 * rng.normal(size=60)[group]
    y = 1 * (x > rng.logistic(size=rows)) if kind == "logistic" else x + noise
    return pl.DataFrame({"x": x, "g": group, "y": y})


@pytest.mark.parametrize("kind", ["classical", "hc3", "cluster", "logistic"])
def test_coefficients(kind):
    rng, hits = np.random.default_rng(0), []
    options = {"hc3": {"se": "hc3"}, "cluster": {"group": "g"}}.get(kind, {})
    for _ in range(RUNS):
        slope = fit_once(draw(kind, rng), features="x", **options).model.coefficient_table()[1]
        hits.append(slope["lower"].item() <= 1 <= slope["upper"].item())
    assert_covers(hits)


def test_ridge_intervals_when_the_truth_is_drawn_from_the_prior():
    rng, hits = np.random.default_rng(1), []
    for _ in range(40):
        x, b = rng.normal(size=(100, 10)), rng.normal(size=10) / np.sqrt(100 * 0.5)
        table = pl.DataFrame(x).with_columns(y=x @ b + rng.normal(size=100))
        found = fit_once(table, alpha=0.5).model.coefficient_table()[1:]
        hits += list((found["lower"].to_numpy() <= b) & (b <= found["upper"].to_numpy()))
    assert_covers(hits)


def test_new_observations_and_probabilities():
    rng, observations, chances = np.random.default_rng(2), [], []
    for _ in range(RUNS):
        table = draw("classical", rng, 25)
        bounds = fit_once(table[:15], features="x").model.predict_table(table[15:], interval=0.95)
        observations += list(
            (bounds["lower"] <= table[15:]["y"]) & (table[15:]["y"] <= bounds["upper"])
        )
        model = fit_once(draw("logistic", rng), features="x").model
        bounds = model.predict_table({"x": [0.8]}, interval=0.95)
        chances.append(bounds["lower"].item() <= special.expit(0.8) <= bounds["upper"].item())
    assert_covers(observations)
    assert_covers(chances)


@pytest.mark.parametrize("kind", ["classical", "cluster", "logistic"])
def test_test_scores(kind):
    """The training rows stay the same, so a large sample gives the model's true scores."""
    rng = np.random.default_rng(3)

    def fresh(rows, part):
        table = draw(kind, rng, rows)
        return table.with_columns(g=part + pl.col("g").cast(pl.String), part=pl.lit(part))

    train = fresh(300, "a")
    population = pl.concat(fresh(60, "test") for _ in range(1500))
    truth = fit_once(train, features="x").model.score(population)
    hits = {name: [] for name in truth}
    options = {"group": "g"} if kind == "cluster" else {}
    for _ in range(RUNS):
        table = pl.concat([train, fresh(300, "test")])
        scores = fit(table, features="x", fold_column="part", alpha=0, **options).test.scores
        for name, score in scores.items():
            hits[name].append(score.lower <= truth[name].value <= score.upper)
    assert min(map(np.mean, hits.values())) >= 0.88
    assert np.mean(list(hits.values())) < 0.99


def test_the_validation_gain():
    """The truth is the expected gain of the folds' own models, which has a closed form here."""
    rng, hits = np.random.default_rng(4), []
    for _ in range(100):
        table = draw("classical", rng, 150).with_columns(part=np.arange(150) % 3)
        truths = []
        for fold in range(3):
            x, y = table.filter(pl.col("part") != fold).select("x", "y").to_numpy().T
            slope, intercept = np.polyfit(x, y, 1)
            truths.append(1 + y.mean() ** 2 - intercept**2 - (slope - 1) ** 2)
        gain = fit(table, features="x", fold_column="part", alpha=0).validation.scores["gain"]
        hits.append(gain.lower <= np.mean(truths) <= gain.upper)
    assert_covers(hits)


@pytest.mark.parametrize(
    ("formula", "task"),
    [("y ~ x + s(g)", None), ("y ~ x + (1 | g)", None), ("I(abs(y)) ~ x + (1 | g)", "negbin")],
)
def test_a_ridge_penalty_leaves_the_interval_alone_and_gives_no_p_value(formula, task):
    data = draw("classical", np.random.default_rng(0))
    free, shrunk = (
        fit_once(data, None, formula=formula, task=task, alpha=alpha)
        .model.coefficient_table()
        .filter(term="x")
        for alpha in (0, 1)
    )
    assert shrunk["lower", "upper"].row(0) == pytest.approx(free["lower", "upper"].row(0), abs=0.01)
    assert shrunk["p_value"].item() is None


def test_the_effects_that_a_search_chose_have_no_p_values():
    found = fit(draw("classical", np.random.default_rng(0)), "y").to_dict()
    assert found["std_errors"]["x"] > 0
    assert set(found["p_values"].values()) == {None}
