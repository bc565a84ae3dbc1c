"""Fixed effects beside pyfixest: 500,000 rows, with 20,000 firms and 500 periods.

uv run --with pyfixest python benchmarks/panels.py
"""

import statistics
import timeit

import numpy as np
import pandas as pd
import pyfixest

import foldwise

ROWS, FIRMS, PERIODS = 500_000, 20_000, 500


def panel(terms):
    rng = np.random.default_rng(0)
    firm, period = rng.integers(FIRMS, size=ROWS), rng.integers(PERIODS, size=ROWS)
    effects = rng.normal(size=FIRMS)[firm] + rng.normal(size=PERIODS)[period]
    x = rng.normal(size=(ROWS, terms)) + effects[:, None] / 2
    y = x.sum(axis=1) + effects + rng.normal(size=ROWS)
    return pd.DataFrame(x).add_prefix("x").assign(firm=firm, period=period, y=y)


def seconds(call):
    call()
    return statistics.median(timeit.repeat(call, number=1, repeat=5))


def compare(terms):
    data = panel(terms)
    formula = f"y ~ {' + '.join(data.columns[:terms])} | firm + period"

    def ours(**options):
        return foldwise.fit(data, formula=formula, no_report=True, **options).model

    def theirs():
        return pyfixest.feols(formula, data, vcov={"CRV1": "firm"}, copy_data=False, lean=True)

    errors = list(ours(folds=0, test_size=0).std_errors.values())
    assert np.allclose(errors, theirs().se(), rtol=1e-5)
    times = seconds(lambda: ours(folds=0, test_size=0)), seconds(theirs), seconds(ours)
    print(f"| {terms} |", " | ".join(f"{time:.2f}" for time in times), "|")


if __name__ == "__main__":
    print("| Terms | One fit | pyfixest | All four steps |\n|--:|--:|--:|--:|")
    for count in (1, 3, 10):
        compare(count)
