"""Scores of predictions against the truth, with jackknife intervals."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from msgspec import Struct

from foldwise.metrics.ranking import Ranking
from foldwise.numerics.arrays import Additive, Array, scramble
from foldwise.numerics.distributions import critical_value
from foldwise.numerics.logits import decide, log_softmax, with_first_class

BUCKETS = 50
EXACT_RANKS_UP_TO = 100_000
_STEPS_PER_SPREAD = 1024


class Score(Struct, frozen=True, omit_defaults=True):
    value: float
    baseline: float | None = None  # of always predicting the training mean or class shares
    lower: float | None = None  # a 95% interval
    upper: float | None = None


class Rankings(tuple[Ranking, ...]):
    """One for the positive class, or one for each of several classes against the rest."""

    def __add__(self, other: "Rankings") -> "Rankings":  # type: ignore[override]
        return Rankings(a + b for a, b in zip(self, other, strict=True))


@dataclass(frozen=True)
class Tally(Additive):
    """Weighted sums over scored rows, kept apart for each bucket."""

    sums: Array  # (buckets, quantities); the first two are Σw and Σw²
    confusion: Array  # (buckets, actual, predicted)
    rankings: Rankings


def bucket_of(clusters: Array) -> Array:
    """Rows that may depend on each other are left out together."""
    return (scramble(clusters) % BUCKETS).astype(np.intp)


def _by_bucket(bucket: Array, w: Array, *quantities: Array) -> Array:
    return np.column_stack([np.bincount(bucket, w * q, BUCKETS) for q in (1, w, *quantities)])


def tally_numbers(predicted: Array, y: Array, w: Array, bucket: Array, mean: float) -> Tally:
    error, spread = y - predicted, y - mean
    sums = _by_bucket(bucket, w, error**2, abs(error), spread**2, abs(spread), spread)
    return Tally(sums, np.zeros((BUCKETS, 0, 0)), Rankings())


def tally_classes(
    z: Array, y: Array, w: Array, bucket: Array, threshold: float, spread: float = 0.0
) -> Tally:
    """With a `spread`, the typical size of the margins, log odds are rounded to save memory."""
    margins, y = with_first_class(z), y.astype(np.intp)
    count = margins.shape[1]
    log_chances = log_softmax(margins)
    actual = y[:, None] == np.arange(count)
    brier = np.square(np.exp(log_chances) - actual).sum(axis=1) / (2 if count == 2 else 1)
    cells = (bucket * count + y) * count + decide(z, threshold)
    confusion = np.bincount(cells, w, BUCKETS * count**2).reshape(BUCKETS, count, count)
    rankings = []
    for label in range(count == 2, count):
        log_odds = margins[:, label] - np.logaddexp.reduce(np.delete(margins, label, 1), axis=1)
        if spread:
            step = 2.0 ** np.floor(np.log2(spread)) / _STEPS_PER_SPREAD
            log_odds = np.round(log_odds / step) * step
        rankings.append(Ranking.of(log_odds, bucket, actual[:, label], w))
    return Tally(_by_bucket(bucket, w, -log_chances[actual], brier), confusion, Rankings(rankings))


def _number_scores(sums: Array) -> tuple[dict[str, float], dict[str, float]]:
    squared, absolute, base_squared, base_absolute, offset = sums[2:] / sums[0]
    variance = base_squared - offset**2
    variance = variance if variance > 1e-12 * base_squared else np.nan

    def scores(mse: float, mae: float) -> dict[str, float]:
        return {"loss": mse, "rmse": np.sqrt(mse), "mae": mae, "r2": 1 - mse / variance}

    return scores(squared, absolute), scores(base_squared, base_absolute)


def _class_scores(tally: Tally, without: int) -> dict[str, float]:
    kept = np.arange(BUCKETS) != without
    sums, confusion = tally.sums[kept].sum(axis=0), tally.confusion[kept].sum(axis=0)
    curves = [curve for ranking in tally.rankings if (curve := ranking.curve(without)).defined]
    scores = {
        "loss": sums[2] / sums[0],
        "auc": float(np.mean([curve.auc for curve in curves])) if curves else np.nan,
        "accuracy": confusion.trace() / sums[0],
    }
    if len(confusion) == 2:
        scores["precision"] = confusion[1, 1] / confusion[:, 1].sum()
        scores["recall"] = confusion[1, 1] / confusion[1].sum()
        scores["pr_auc"] = curves[0].average_precision if curves else np.nan
    return scores | {"brier": sums[3] / sums[0]}


def _class_baselines(tally: Tally, shares: Array) -> dict[str, float]:
    actual = tally.confusion.sum(axis=(0, 2)) / tally.sums[:, 0].sum()
    brier = 1 - 2 * actual @ shares + shares @ shares
    baselines = {
        "loss": -actual[actual > 0] @ np.log(shares[actual > 0]),
        "auc": 0.5,
        "accuracy": actual[shares.argmax()],
        "brier": brier / (2 if len(shares) == 2 else 1),
    }
    return baselines | ({"pr_auc": actual[1]} if len(shares) == 2 else {})


def summarise(tally: Tally, shares: Array | None, *, clustered: bool) -> dict[str, Score]:
    """Each defined score. `shares` are the classes' in training; None for a linear model."""
    totals = tally.sums.sum(axis=0)

    def scores(without: int) -> dict[str, float]:
        if shares is None:
            return _number_scores(tally.sums[np.arange(BUCKETS) != without].sum(axis=0))[0]
        return _class_scores(tally, without)

    filled = np.flatnonzero(tally.sums[:, 0])
    # A row of weight 3 is three independent rows, though all three land in one bucket.
    deflation = 1.0 if clustered else totals[0] / totals[1]
    confusion = tally.confusion.sum(axis=0)
    trials = {"accuracy": totals[0]}
    if len(confusion):
        trials["auc"] = confusion.sum(axis=1).min()
        trials |= dict.fromkeys(["recall", "pr_auc"], confusion[1].sum())
        trials["precision"] = confusion[:, 1].sum()
    with np.errstate(all="ignore"):
        baselines = _number_scores(totals)[1] if shares is None else _class_baselines(tally, shares)
        replicates = [scores(int(bucket)) for bucket in filled] if len(filled) > 2 else []
        result = {}
        for name, value in scores(-1).items():
            if np.isfinite(value):
                others = np.array([replicate[name] for replicate in replicates])
                bounds = _interval(name, value, others, deflation, trials.get(name))
                baseline = baselines.get(name, np.nan)
                known = float(baseline) if np.isfinite(baseline) else None
                result[name] = Score(float(value), known, *bounds)
    return result


def _interval(
    name: str, value: float, replicates: Array, deflation: float, trials: float | None
) -> tuple[float | None, float | None]:
    """A 95% interval from the scores with one bucket of rows left out at a time."""
    count = len(replicates)
    if not count or not np.isfinite(replicates).all():
        return None, None
    variance = (count - 1) * replicates.var() * deflation
    critical = critical_value(0.95, count - 1)
    if trials is not None:
        # Wilson's interval, which stays wide at 0 and 1, for the number of trials that would
        # give this variance.
        if variance > 1e-20 and 0 < value < 1:
            implied = value * (1 - value) / variance
            trials = implied if name in ("auc", "pr_auc") else min(trials, implied)
        pull = critical**2 / trials
        reach = np.sqrt(pull * value * (1 - value) + pull**2 / 4)
        low, high = (value + pull / 2 + np.array([-reach, reach])) / (1 + pull)
        return max(0.0, float(low)), min(1.0, float(high))
    flip: Callable[[float], float] = (lambda x: 1 - x) if name == "r2" else (lambda x: x)
    # Losses are positive and skewed, so the interval is symmetric in their logarithm.
    stretch = np.exp(critical * np.sqrt(variance) / flip(value)) if flip(value) > 0 else 1.0
    low, high = sorted([flip(flip(value) / stretch), flip(flip(value) * stretch)])
    return (float(low), float(high)) if np.isfinite([low, high]).all() else (None, None)


def scores_dict(scores: dict[str, Score]) -> dict[str, Any]:
    return {
        **{name: score.value for name, score in scores.items()},
        **{f"baseline_{name}": score.baseline for name, score in scores.items()},
        "intervals": {name: [score.lower, score.upper] for name, score in scores.items()},
    }
