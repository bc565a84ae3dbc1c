"""Seeded tables, and slow, obvious fits to compare with."""

from pathlib import Path

import numpy as np
import polars as pl
from scipy import optimize, special

import foldwise

PENGUINS = Path(__file__).parents[1] / "examples" / "penguins.csv"
TASKS = ["linear", "binary", "multinomial"]


def fit(data, target="y", **options):
    return foldwise.fit(data, None if "formula" in options else target, no_report=True, **options)


def fit_once(data, target="y", **options):
    return fit(data, target, **{"alpha": 0, "folds": 0, "test_size": 0, **options})


def notes(result, code):
    return [note for note in result.notes if note.code == code]


def noted(result, code):
    return {column for note in notes(result, code) for column in note.columns}


def flat(values):
    """Coefficients by term or by class and term, as one list."""
    return [
        number
        for value in values.values()
        for number in (flat(value) if isinstance(value, dict) else [value])
    ]


def outcome(task, z, rng):
    if task == "linear":
        return z + rng.normal(size=len(z))
    if task == "binary":
        return 1 * (z > rng.logistic(size=len(z)))
    margins = np.column_stack([0 * z, z, -z / 2]) + rng.gumbel(size=(len(z), 3))
    return np.array(["low", "mid", "top"])[margins.argmax(axis=1)]


def houses(task, rows=300, seed=0, gaps=True):
    rng = np.random.default_rng(seed)
    area, age = rng.lognormal(4.5, 0.4, rows), rng.uniform(0, 60, rows)
    kind = rng.choice(["flat", "house", "loft"], rows)
    y = outcome(task, (area - 95) / 40 - (age - 30) / 25 + (kind == "loft") - 0.3, rng)
    if gaps:
        area[rng.random(rows) < 0.1] = np.nan
    return pl.DataFrame({"area": area, "age": age, "kind": kind, "y": y}).fill_nan(None)


def with_parts(table):
    return table.with_columns(part=np.array(["a", "b", "c", "test"])[np.arange(len(table)) % 4])


def standardised(table, train, degree=1):
    """The design that the model's definition describes, learned from the `train` rows."""
    columns = []
    for name in table.drop("y", "part", strict=False).columns:
        x = table[name].to_numpy()
        if table[name].dtype == pl.String:
            levels = np.unique(x[train])
            indicators = (x[:, None] == levels) * 1.0
            indicators[~np.isin(x, levels)] = indicators[train].mean(axis=0)
            columns += list(indicators.T)
            continue
        centred = np.nan_to_num(x - np.nanmean(x[train]))
        for power in (centred**k for k in range(1, degree + 1)):
            columns.append((power - power[train].mean()) / power[train].std())
        if np.isnan(x[train]).any():
            columns.append(np.isnan(x) * 1.0)
    return np.column_stack(columns)


def targets(y):
    """A number as one column; classes as 0/1 columns."""
    return y[:, None] if y.dtype.kind == "f" else (y[:, None] == np.unique(y)) * 1.0


def mean_loss(z, t):
    """The mean loss and its derivative in the margins."""
    if t.shape[1] == 1:
        return np.mean((z - t) ** 2) / 2, (z - t) / len(t)
    full = z if t.shape[1] > 2 else np.column_stack([0 * z, z])
    slope = (special.softmax(full, axis=1) - t)[:, -z.shape[1] :]
    return -np.sum(t * special.log_softmax(full, axis=1)) / len(t), slope / len(t)


def obvious_margins(x, t, train, alpha, l1_ratio=0.0, factors=1.0):
    """By a general-purpose optimiser, with each slope split in a positive and a negative part."""
    outputs, count = t.shape[1] if t.shape[1] > 2 else 1, x.shape[1]
    weight = alpha * np.broadcast_to(factors, count)[:, None]

    def unpack(v):
        v = v.reshape(-1, outputs)
        return v[0], v[1 : count + 1], v[count + 1 :]

    def cost(v):
        intercept, up, down = unpack(v)
        b = up - down
        loss, slope = mean_loss(x[train] @ b + intercept, t[train])
        smooth = x[train].T @ slope + weight * (1 - l1_ratio) * b
        penalty = np.sum(weight * (l1_ratio * (up + down) + (1 - l1_ratio) * b**2 / 2))
        parts = slope.sum(axis=0), weight * l1_ratio + smooth, weight * l1_ratio - smooth
        return loss + penalty, np.vstack(parts).ravel()

    bounds = [(None, None)] * outputs + [(0, None)] * (2 * count * outputs)
    options = {"ftol": 0, "gtol": 1e-11, "maxiter": 20_000, "maxfun": 50_000, "maxcor": 30}
    best = np.zeros(len(bounds))
    for _ in range(3):  # it can stall at a bound, and a restart frees it
        best = optimize.minimize(cost, best, jac=True, bounds=bounds, options=options).x
    intercept, up, down = unpack(best)
    return x @ (up - down) + intercept


def obvious_score(x, t, train, held, alpha, l1_ratio=0.0):
    z = obvious_margins(x, t, train, alpha, l1_ratio)
    return mean_loss(z[held], t[held])[0] * (2 if t.shape[1] == 1 else 1)


def predictions(model, table):
    """Numbers, or each class's probability."""
    return model.predict_proba(table) if model.target.classes else model.predict(table)[:, None]


def from_margins(z, t):
    if t.shape[1] == 1:
        return z
    return special.softmax(z if t.shape[1] > 2 else np.column_stack([0 * z, z]), axis=1)
