"""The benchmark's tables. Each is made from its seed alone."""

import itertools
from dataclasses import dataclass, replace

import numpy as np

FOLDS = 5
POWERS = {"poisson": 1, "gamma": 2, "tweedie": 1.5}


@dataclass(frozen=True)
class Case:
    rows: int
    columns: int
    classes: int = 2  # 0 for a number
    l1_ratio: float = 0.0
    alphas: tuple[float, float, int] | None = (1, 1e-5, 20)  # None: one fit with no penalty
    levels: tuple[int, ...] = ()
    correlation: float = 0.7  # between neighbouring columns
    signal: float = 2.0  # the standard deviation of the true margin
    offset: float = -1.0
    heavy_tails: bool = False
    sorted_by_target: bool = False
    family: str | None = None  # one of POWERS, or "trials"; the target is then no class

    @property
    def size(self):
        return f"{self.rows:,} × {self.columns + sum(self.levels):,}"

    @property
    def trials(self):
        """For each row, if the target counts successes."""
        return 1.0 + np.arange(self.rows) % 19 if self.family == "trials" else None

    @property
    def path(self):
        return np.zeros(1) if self.alphas is None else np.geomspace(*self.alphas)


CASES = {
    "linear ridge": Case(300_000, 100, 0, alphas=(10, 1e-4, 50)),
    "linear lasso": Case(300_000, 100, 0, 1.0, (1, 1e-4, 50)),
    "logistic ridge": Case(100_000, 100),
    "logistic lasso": Case(100_000, 100, 2, 1.0, (0.1, 1e-4, 20)),
    "500 levels": Case(
        100_000, 10, alphas=(0.1, 1e-5, 20), levels=(5, 5, 10, 10, 20, 50, 100, 300)
    ),
    "wide lasso": Case(1_000, 10_000, 0, 1.0, (1, 0.05, 50)),
    "1% positives": Case(50_000, 50, offset=-6.4),
    "nearly separable": Case(50_000, 50, signal=40),
    "correlated at 0.99": Case(50_000, 50, correlation=0.99),
    "correlated, lasso": Case(50_000, 50, 2, 1.0, (0.1, 1e-4, 20), correlation=0.99),
    "heavy tails": Case(50_000, 50, heavy_tails=True),
    "sorted by target": Case(50_000, 50, sorted_by_target=True),
    "five classes": Case(20_000, 30, 5),
    "500 rows": Case(500, 20),
    "one fit": Case(1_000_000, 50, alphas=None),
}
_SHAPES = {
    "ridge": CASES["logistic ridge"],
    "500 levels": CASES["500 levels"],
    "one fit": replace(CASES["logistic ridge"], alphas=None),
}
FAMILY_CASES = {
    f"{family}, {shape}": replace(case, family=family, classes=0, signal=0.7)
    for family in [*POWERS, "trials"]
    for shape, case in _SHAPES.items()
}


def _draw(case, z, rng):
    mean = np.exp(z)
    if case.family == "trials":
        return rng.binomial(case.trials.astype(int), mean / (1 + mean))
    if case.family == "tweedie":  # a Poisson number of exponential amounts has a power of 1.5
        return rng.gamma(rng.poisson(np.sqrt(mean)), np.sqrt(mean))
    return rng.poisson(mean) if case.family == "poisson" else rng.gamma(2, mean / 2)


def make(case, seed=0):
    """Standardised numbers, level codes and the target."""
    rng = np.random.default_rng(seed)
    shape = case.columns, case.rows
    x = rng.standard_t(2.2, shape) if case.heavy_tails else rng.normal(size=shape)
    for before, column in itertools.pairwise(x):
        column *= np.sqrt(1 - case.correlation**2)
        column += case.correlation * before
    x = ((x - x.mean(axis=1, keepdims=True)) / x.std(axis=1, keepdims=True)).T.copy()
    effects = rng.normal(size=(case.columns, case.classes if case.classes > 2 else 1))
    effects[rng.permutation(case.columns)[30:]] = 0
    z = x @ effects
    z *= case.signal / z.std(axis=0)
    codes = np.zeros((case.rows, len(case.levels)), int)
    for column, count in zip(codes.T, case.levels, strict=True):
        popularity = np.cumsum(1 / np.arange(1, count + 1))
        column[:] = np.searchsorted(popularity, rng.uniform(0, popularity[-1], case.rows))
        z += rng.normal(0, 0.3, (count, 1))[column]
    if case.family:
        y = _draw(case, z[:, 0] + case.offset, rng)
    elif case.classes > 2:
        y = (z + rng.gumbel(size=z.shape)).argmax(axis=1)
    elif case.classes:
        y = z[:, 0] + case.offset > rng.logistic(size=case.rows)
    else:
        y = z[:, 0] + rng.normal(0, 2, case.rows)
    order = np.argsort(y, kind="stable") if case.sorted_by_target else slice(None)
    return x[order], codes[order], y[order].astype(float)


def folds(rows, origin=None):
    """`origin` gives the row that each came from, where a row was split in two."""
    fold = (np.arange(rows) if origin is None else origin) % FOLDS
    return [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(FOLDS)]
