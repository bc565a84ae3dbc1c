"""Correct digits on NIST's linear regression problems: nist.py FOLDER

FOLDER holds each problem as NAME.csv, with the target in a column y, and certified.json:
{NAME: {"degree": 2, "intercept": true, "coefficients": ["0.67E-03", ...]}}.
"""

import json
import sys
import warnings
from decimal import Decimal
from pathlib import Path

import numpy as np
import polars as pl
import statsmodels.api as sm
from sklearn.linear_model import LinearRegression

import foldwise


def fewest_digits(found, certified):
    errors = [
        abs(Decimal(float(a)) / Decimal(b) - 1) for a, b in zip(found, certified, strict=True)
    ]
    return max(0, -float(max(*errors, Decimal("1e-15")).log10()))


def answers(table, degree, intercept):
    y, columns = table["y"].to_numpy(), table.drop("y").to_numpy().astype(float)
    powers = np.hstack([columns**k for k in range(1, degree + 1)])
    design = sm.add_constant(powers) if intercept else powers
    options = {"alpha": 0, "folds": 0, "test_size": 0, "degree": degree, "task": "linear"}
    features = table.drop("y").columns
    own = foldwise.fit(table, "y", features=features, no_intercept=not intercept, **options)
    peer = LinearRegression(fit_intercept=intercept).fit(powers, y)
    return {
        "foldwise": list(own.model.coefficients.values()),
        "statsmodels": sm.OLS(y, design).fit().params,
        "statsmodels, QR": sm.OLS(y, design).fit(method="qr").params,
        "NumPy `lstsq`": np.linalg.lstsq(design, y)[0],
        "scikit-learn": [peer.intercept_] * intercept + list(peer.coef_),
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    folder = Path(sys.argv[1])
    problems = json.loads((folder / "certified.json").read_text())
    for row, (name, problem) in enumerate(problems.items()):
        table = pl.read_csv(folder / f"{name}.csv", infer_schema=False).cast(pl.Float64)
        found = answers(table, problem["degree"], problem["intercept"])
        if not row:
            print(f"| Problem | {' | '.join(found)} |\n|---|{'--:|' * len(found)}")
        digits = [f"{fewest_digits(b, problem['coefficients']):.1f}" for b in found.values()]
        print(f"| {name} | {' | '.join(digits)} |")
