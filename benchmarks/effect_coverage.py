"""How often the 95% interval of a marginal effect covers the true one.

    python benchmarks/coverage.py [REPEATS]

Prints, for each case under the default and under --focus: how often the column got an interval,
and in those fits the mean estimate and the coverage.
"""

import sys

import numpy as np
import polars as pl

import foldwise

ROWS, GROUPS = 400, 40
# Each with the slope of the dose. An effect's standard error is about 0.05 in the first two.
CASES = {"weak": 0.1, "strong": 0.5, "confounded": 0.3, "two classes": 0.6, "groups": 0.4}


def simulate(case, rng):
    """The table, the options that describe it, and the true average slope."""
    x, dose, noise = rng.normal(size=(5, ROWS)), rng.normal(size=ROWS), rng.normal(size=ROWS)
    slope, rest, more, options = CASES[case], x[0].copy(), {}, {}
    if case == "confounded":
        dose = 0.8 * x[1] + 0.6 * dose
        rest += 0.15 * x[1]
    if case == "groups":
        site = np.arange(ROWS) % GROUPS
        dose, noise = ((own + rng.normal(size=GROUPS)[site]) / 2**0.5 for own in (dose, noise))
        more, options = {"site": site}, {"group": "site"}
    y = slope * dose + rest + noise
    if case == "two classes":
        chance = 1 / (1 + np.exp(-slope * dose - rest))
        y, slope = rng.binomial(1, chance), slope * np.mean(chance * (1 - chance))
    others = {f"x{i}": column for i, column in enumerate(x)}
    return pl.DataFrame({"dose": dose, **others, **more, "y": y}), options, slope


def trial(case, seed, **wishes):
    table, options, truth = simulate(case, np.random.default_rng(seed))
    model = foldwise.fit(table, "y", no_report=True, **options, **wishes).model
    for row in model.marginal_effects(table).filter(term="dose").to_dicts():
        if row["lower"] is not None:
            yield truth, row["effect"], row["lower"] <= truth <= row["upper"]


if __name__ == "__main__":
    repeats = int(sys.argv[1]) if sys.argv[1:] else 200
    for case in CASES:
        for name, wishes in {"default": {}, "`--focus`": {"focus": ["dose"]}}.items():
            found = [own for seed in range(repeats) for own in trial(case, seed, **wishes)]
            truth, estimate, covered = np.mean(found or [[np.nan] * 3], axis=0)
            cells = f"{len(found) / repeats:.0%} | {truth:.3f} | {estimate:.3f} | {covered:.0%}"
            print(f"| {case} | {name} | {cells} |", flush=True)
