"""Fixed effects beside fixest and pyfixest: 3 terms, 25 rows a firm and 100 periods.

uv run --with pyfixest python benchmarks/panels.py [ROWS...]

Every fit has errors clustered by firm. fixest needs Rscript on PATH.
"""

import math
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import print_header, print_row

import foldwise

try:
    import pyfixest
except ImportError:
    pyfixest = None

ROWS_PER_FIRM, PERIODS, REPEATS = 25, 100, 3
RIGHT = "~ x0 + x1 + x2 | firm + period"
FIXEST = {
    "linear": "feols(",
    "poisson": "fepois(",
    "logistic": "feglm(family = 'binomial', ",
    "negbin": "fenegbin(",
}
PYFIXEST = {
    "linear": ("feols", {}),
    "poisson": ("fepois", {}),
    "logistic": ("feglm", {"family": "logit"}),
}
SCRIPT = """
library(fixest); setFixest_nthreads({threads}); setFixest_notes(FALSE)
rows <- read.csv("{path}")
fit <- function() se({call}fml = y {right}, data = rows, cluster = ~firm))[1:3]
cat(fit(), median(replicate({repeats}, system.time(fit())[["elapsed"]])))
"""


def panel(task, rows):
    rng, firms = np.random.default_rng(0), rows // ROWS_PER_FIRM
    firm, period = rng.integers(firms, size=rows), rng.integers(PERIODS, size=rows)
    effects = (rng.normal(size=firms)[firm] + rng.normal(size=PERIODS)[period]) / 2
    x = rng.normal(size=(rows, 3)) + effects[:, None] / 2
    z = x.sum(axis=1) / 5 + effects
    y = {
        "linear": z + rng.normal(size=rows),
        "poisson": rng.poisson(np.exp(z)),
        "logistic": 1 * (z > rng.logistic(size=rows)),
        "negbin": rng.poisson(np.exp(z) * rng.gamma(2, 0.5, rows)),
    }[task]
    return pd.DataFrame(x).add_prefix("x").assign(firm=firm, period=period, y=y)


def seconds(call):
    return statistics.median(timeit.repeat(call, number=1, repeat=REPEATS))


def fixest_seconds(task, data, errors):
    if not shutil.which("Rscript"):
        return math.nan
    with tempfile.TemporaryDirectory() as folder:
        data.to_csv(path := Path(folder, "rows.csv"), index=False)
        facts = {"path": path.as_posix(), "threads": os.cpu_count(), "repeats": REPEATS}
        script = SCRIPT.format(call=FIXEST[task], right=RIGHT, **facts)
        shown = subprocess.run(["Rscript", "-e", script], capture_output=True, check=True)
    *theirs, time = map(float, shown.stdout.split())
    assert np.allclose(errors, theirs, rtol=0.02)
    return time


def pyfixest_seconds(task, data, errors):
    if pyfixest is None or task not in PYFIXEST:
        return math.nan
    name, options = PYFIXEST[task]
    options = {"vcov": {"CRV1": "firm"}, "copy_data": False, "lean": True, **options}

    def theirs():
        return getattr(pyfixest, name)(f"y {RIGHT}", data, **options)

    assert np.allclose(errors, theirs().se(), rtol=0.02)
    return seconds(theirs)


def compare(task, rows):
    data = panel(task, rows)

    def ours(**options):
        return foldwise.fit(data, formula=f"y {RIGHT}", task=task, no_report=True, **options).model

    errors = list(ours(folds=0, test_size=0).std_errors.values())
    times = [seconds(lambda: ours(folds=0, test_size=0))]
    times += [fixest_seconds(task, data, errors), pyfixest_seconds(task, data, errors)]
    times.append(timeit.timeit(ours, number=1))
    print_row(task, f"{rows:,}", *("" if math.isnan(time) else f"{time:.3g}" for time in times))


if __name__ == "__main__":
    print_header("One fit", "fixest", "pyfixest", "All four steps")
    for count in list(map(int, sys.argv[1:])) or [100_000, 1_000_000]:
        for family in FIXEST:
            compare(family, count)
