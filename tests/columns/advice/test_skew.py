import numpy as np
import pytest

import foldwise

RNG = np.random.default_rng(5)
X = RNG.normal(size=400)


def advice(y, **options):
    notes = foldwise.fit({"x": X, "y": y}, "y", alpha=0, folds=0, no_report=True, **options).notes
    return [note.message for note in notes if note.code == "family"]


@pytest.mark.parametrize(
    ("y", "task"),
    [
        (RNG.poisson(0.4, 400), "poisson"),
        (RNG.negative_binomial(1, 0.2, 400), "poisson"),
        (RNG.lognormal(8, 1, 400), "gamma"),
        (RNG.gamma(RNG.poisson(0.3, 400), 900), "tweedie"),
        (RNG.gamma(RNG.poisson(0.3, 400), 900).round(), "tweedie"),
        (RNG.beta(0.5, 6, 400), "logistic"),
    ],
)
def test_the_family_to_try_is_named(y, task):
    [message] = advice(y)
    assert f"--task {task}" in message
    assert not advice(y, task="linear")


@pytest.mark.parametrize(
    "y",
    [
        RNG.normal(170, 10, 400).round(),
        RNG.integers(0, 11, 400),
        RNG.lognormal(0, 1, 400) - 1,
        np.r_[RNG.normal(50, 5, 399), 9999],
    ],
    ids=["heights", "ratings", "signed", "one wild value"],
)
def test_other_numbers_get_no_advice(y):
    assert not advice(y)
