"""Negative binomial, ordinal and quantile fits of 10 terms, with standard errors, beside peers.

uv run --with glum python benchmarks/learned_families.py [ROWS...]

R's peers need Rscript on PATH, with MASS, quantreg, conquer and fixest. glum cannot learn θ, so it
is given the true one. The slowest peers run on 100,000 rows at most.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import timeit
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import statsmodels.api as sm
from measuring import print_row
from statsmodels.miscmodels.ordinal_model import OrderedModel

import foldwise

TERMS, LEVEL, THETA, MOST_FOR_SLOW = 10, 0.9, 2.0, 100_000
NAMES = [f"x{j}" for j in range(TERMS)]
FORMULA = f"y ~ {' + '.join(NAMES)}"
IN_R = {
    "negbin": {
        "fixest": "fixest::fenegbin(f, rows, nthreads = threads)",
        "MASS (slow)": "summary(MASS::glm.nb(f, rows))$coefficients[, 1]",
    },
    "ordinal": {"MASS": "MASS::polr(update(f, factor(y) ~ .), rows, Hess = TRUE)"},
    "quantile": {
        f"quantreg {method}": (
            f"summary(quantreg::rq(f, {LEVEL}, rows, method = '{method}'), se = 'ker')"
            "$coefficients[, 1]"
        )
        for method in ("pfn", "fn")
    }
    | {"conquer": f"c(x0 = conquer::conquer(x, rows$y, {LEVEL}, ci = 'asymptotic')$coeff[2])"},
}
SCRIPT = """
rows <- data.table::fread("{path}", data.table = FALSE); x <- as.matrix(rows[, 1:{terms}])
f <- {formula}; threads <- {threads}
time <- min(replicate({repeats}, system.time(found <<- {call})[["elapsed"]]))
cat(if (is.list(found)) coef(found)[["x0"]] else found[["x0"]], time)
"""


def table(task, rows):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, TERMS)) + rng.normal(size=(rows, 1)) / 2
    z = x @ np.linspace(0.3, -0.2, TERMS)
    y = {
        "negbin": rng.poisson(np.exp(1 + z) * rng.gamma(THETA, 1 / THETA, rows)),
        "ordinal": np.searchsorted([-2, -0.5, 0.5, 2], 2 * z + rng.logistic(size=rows)),
        "quantile": z + np.exp(x[:, 1] / 5) * rng.standard_t(5, rows),
    }[task]
    return pd.DataFrame(x, columns=NAMES).assign(y=y)


def with_glum(data):
    from glum import GeneralizedLinearRegressor

    model = GeneralizedLinearRegressor(family=f"negative.binomial({1 / THETA})", alpha=0)
    return model.fit(data[NAMES], data.y, store_covariance_matrix=True).coef_[0]


def constant_and(data):
    return sm.add_constant(data[NAMES])


IN_PYTHON = {
    "negbin": {
        "statsmodels": lambda d: sm.NegativeBinomial(d.y, constant_and(d)).fit(disp=0).params["x0"],
        "glum": with_glum,
    },
    "ordinal": {
        "statsmodels (slow)": lambda d: (
            OrderedModel(d.y, d[NAMES], distr="logit").fit(method="lbfgs", disp=0).params["x0"]
        )
    },
    "quantile": {
        "statsmodels (slow)": lambda d: sm.QuantReg(d.y, constant_and(d)).fit(LEVEL).params["x0"]
    },
}


def timed(call, repeats):
    found = []
    time = min(timeit.repeat(lambda: found.append(call()), number=1, repeat=repeats))
    return found[0], time


def in_r(call, path, repeats):
    facts = {"terms": TERMS, "formula": FORMULA, "threads": os.cpu_count(), "repeats": repeats}
    script = SCRIPT.format(path=path.as_posix(), call=call, **facts)
    shown = subprocess.run(["Rscript", "-e", script], capture_output=True, check=True)
    return tuple(map(float, shown.stdout.split()))


def compare(task, rows, path):
    data, is_long = table(task, rows), rows > MOST_FOR_SLOW
    options = {"formula": FORMULA, "task": task, "folds": 0, "test_size": 0, "no_report": True}
    options |= {"quantile": LEVEL} if task == "quantile" else {}
    model, ours = timed(lambda: foldwise.fit(data, **options).model, 3)
    print_row(task, f"{rows:,}", "foldwise", f"{ours:.3g}", "")
    data.to_csv(path, index=False)
    for name, peer in (IN_PYTHON[task] | (IN_R[task] if shutil.which("Rscript") else {})).items():
        if not (is_long and "slow" in name):
            repeats = 1 if is_long or "slow" in name else 2
            is_r = isinstance(peer, str)
            slope, time = in_r(peer, path, repeats) if is_r else timed(partial(peer, data), repeats)
            assert abs(slope - model.coefficients["x0"]) < model.std_errors["x0"], name
            print_row(task, f"{rows:,}", name, f"{time:.3g}", f"{time / ours:.1f}×")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for count in list(map(int, sys.argv[1:])) or [100_000, 1_000_000]:
            for family in IN_R:
                compare(family, count, Path(folder, "rows.csv"))
