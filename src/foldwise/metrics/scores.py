"""Scores of predictions against the truth, with jackknife intervals."""

from typing import Any

import numpy as np
from msgspec import Struct

from foldwise.metrics import ordering as lines
from foldwise.metrics.calibration_line import calibration_scores
from foldwise.metrics.ordering import Ordering, lorenz_gini
from foldwise.metrics.ranking import Curve
from foldwise.metrics.tally import (
    BASELINE_LOSS,
    LOSS,
    SQUARED_WEIGHT,
    WEIGHT,
    DevianceTally,
    QuantileTally,
    Tally,
)
from foldwise.numerics.arrays import Array

_FEWEST_BUCKETS = 3
_KS_BIAS = 0.4  # a largest gap is too large by chance, so its interval reaches this much lower
_OF_ORDER = ("auc", "pr_auc", "ks", "gini")
_SIGNED = ("gain", "gini", "ks", "calibration_slope", "calibration_intercept")


class Score(Struct, frozen=True, omit_defaults=True):
    value: float
    baseline: float | None = None  # of always predicting the training mean or class shares
    lower: float | None = None  # a 95% interval
    upper: float | None = None


def summarise(
    tally: Tally, *, clustered: bool = False, counted: bool = False, rank_intervals: bool = True
) -> dict[str, Score]:
    """Each score that is defined, and the `gain`: the baseline's loss less the model's.

    Weights matter only by their ratios, unless they are `counted`: numbers of identical rows.
    Without `rank_intervals`, the scores of order get none; theirs are the only ones that take time.
    """
    filled = np.flatnonzero(tally.sums[:, WEIGHT])
    left_out = np.r_[-1, filled if len(filled) >= _FEWEST_BUCKETS else filled[:0]]
    # The first line keeps every bucket, and each later one leaves one out.
    kept = (np.arange(len(tally.sums)) != left_out[:, None]) * 1.0
    with np.errstate(all="ignore"):
        sums = kept @ tally.sums
        means = sums.T / sums[:, WEIGHT]
        for_ranks = left_out if rank_intervals else left_out[:1]
        if tally.rankings:
            confusion = np.tensordot(kept, tally.confusion, 1)
            ranked = _rank_scores(tally, for_ranks)
            scores, baselines = _class_scores(means, confusion, ranked)
            trials = _trials(tally, counted=counted)
            if len(tally.rankings) == 1:
                log_odds, bucket, yes, no = tally.rankings[0].entries.T
                scores |= calibration_scores("logit", 0, log_odds, yes, yes + no, bucket, left_out)
        else:
            kinds = {DevianceTally: _deviance_scores, QuantileTally: _quantile_scores}
            scores, baselines = kinds.get(type(tally), _number_scores)(means)
            trials = {"below": sums[0, WEIGHT] / (1 if counted else means[SQUARED_WEIGHT, 0])}
            if tally.ordering:
                scores |= _ordering_scores(tally.ordering, left_out, for_ranks)
        baselines |= {"ks": 0.0, "gini": 0.0}
        if tally.baseline_ranks:  # better than luck, by an amount that is not measured
            baselines |= dict.fromkeys(_OF_ORDER, np.nan)
        ranges = {"brier": (0, 1 if len(tally.rankings) == 1 else 2), "ks": (0, 1), "gini": (-1, 1)}
        # Both losses leave out the same rows, so what they have in common cancels.
        scores["gain"], baselines["gain"] = means[BASELINE_LOSS] - means[LOSS], 0.0
        # A row counted 3 times is three independent rows, though all land in one bucket.
        deflation = 1 / means[SQUARED_WEIGHT, 0] if counted and not clustered else 1.0
        result: dict[str, Score] = {}
        for name, values in scores.items():
            if np.isfinite(values[0]):
                bounds = _interval(name, values[0], values[1:], deflation, trials.get(name))
                if name == "gini" and tally.rankings:
                    ends = result["auc"].lower, result["auc"].upper
                    bounds = tuple(None if end is None else 2 * end - 1 for end in ends)
                if name == "ks" and bounds[0] is not None:
                    bounds = bounds[0] - _KS_BIAS * (values[0] - bounds[0]), bounds[1]
                if name in ranges and None not in bounds:
                    bounds = tuple(np.clip(np.array(bounds), *ranges[name]).tolist())
                baseline = baselines.get(name, np.nan)
                known = float(baseline) if np.isfinite(baseline) else None
                result[name] = Score(float(values[0]), known, *bounds)
    return result


def _number_scores(means: Array) -> tuple[dict[str, Array], dict[str, float]]:
    squared, base_squared, absolute, base_absolute, offset = means[LOSS:]
    variance = base_squared - offset**2
    variance = np.where(variance > 1e-12 * base_squared, variance, np.nan)

    def scores(mse: Array, mae: Array) -> dict[str, Array]:
        return {"loss": mse, "rmse": np.sqrt(mse), "mae": mae, "r2": 1 - mse / variance}

    baselines = scores(base_squared, base_absolute)
    return scores(squared, absolute), {name: values[0] for name, values in baselines.items()}


def _deviance_scores(means: Array) -> tuple[dict[str, Array], dict[str, float]]:
    """The share of the baseline's deviance explained; the total predicted over that seen."""
    loss, base_loss, predicted, base_predicted, seen, floor = means[LOSS:]
    explained = (base_loss - loss) / (base_loss - floor)
    scores = {"loss": loss, "d2": explained, "balance": predicted / seen}
    return scores, {"loss": base_loss[0], "d2": 0.0, "balance": base_predicted[0] / seen[0]}


def _quantile_scores(means: Array) -> tuple[dict[str, Array], dict[str, float]]:
    loss, base_loss, below, base_below = means[LOSS:]
    scores = {"loss": loss, "d2": 1 - loss / base_loss, "below": below}
    return scores, {"loss": base_loss[0], "d2": 0.0, "below": base_below[0]}


def _ordering_scores(ordering: Ordering, left_out: Array, for_ranks: Array) -> dict[str, Array]:
    if not ordering.is_exact:  # its buckets are pooled
        left_out = for_ranks = left_out[:1]
    entries, ginis, gaps = ordering.entries, [], []
    for bucket in () if ordering.has_negative else for_ranks:
        sizes, seen = ordering.totals(lines.SIZE, lines.SEEN, without_bucket=bucket)
        ginis.append(lorenz_gini(sizes[::-1], seen[::-1]))
        if ordering.link == "logit" and len(sizes):  # successes against failures
            gaps.append(Curve(np.zeros(0), seen, sizes - seen).ks)
    scores = {name: np.array(own) for name, own in [("ks", gaps), ("gini", ginis)] if own}
    key, seen, w = entries[[lines.PULLED_KEY, lines.PULLED_SEEN, lines.PULL]]
    return scores | calibration_scores(
        ordering.link, ordering.power, key / w, seen, w, entries[lines.BUCKET], left_out
    )


def _rank_scores(tally: Tally, left_out: Array) -> Array:
    """AUC, PR-AUC and KS, averaged over the classes, without each of these buckets."""
    found = np.full((3, len(left_out)), np.nan)
    for position, bucket in enumerate(left_out):
        if curves := [c for ranking in tally.rankings if (c := ranking.curve(bucket)).defined]:
            precision = curves[0].average_precision if len(tally.rankings) == 1 else np.nan
            auc, ks = np.mean([(curve.auc, curve.ks) for curve in curves], axis=0)
            found[:, position] = auc, precision, ks
    return found


def _class_scores(
    means: Array, confusion: Array, ranked: Array
) -> tuple[dict[str, Array], dict[str, float]]:
    loss, base_loss, brier, base_brier, base_accuracy, *ordered = means[LOSS:]
    total = confusion.sum(axis=(1, 2))
    scores = {"loss": loss, "auc": ranked[0], "accuracy": confusion.trace(0, 1, 2) / total}
    baselines = {"loss": base_loss[0], "auc": 0.5, "accuracy": base_accuracy[0]}
    if confusion.shape[1] == 2:
        scores["precision"] = confusion[:, 1, 1] / confusion[:, :, 1].sum(axis=1)
        scores["recall"] = confusion[:, 1, 1] / confusion[:, 1].sum(axis=1)
        scores["pr_auc"], baselines["pr_auc"] = ranked[1], confusion[0, 1].sum() / total[0]
    for name, own, baseline in zip(("rps", "distance"), ordered[::2], ordered[1::2], strict=False):
        scores[name], baselines[name] = own, baseline[0]
    scores |= {"brier": brier, "ks": ranked[2], "gini": 2 * ranked[0] - 1}
    return scores, baselines | {"brier": base_brier[0]}


def _trials(tally: Tally, *, counted: bool) -> dict[str, float]:
    """How many rows stand behind each score that is a share: Σw if counted, else (Σw)² / Σw²."""
    confusion = tally.confusion.sum(axis=0)

    def rows(part: Any) -> float:
        weight = confusion[part].sum()
        return float(weight if counted else weight**2 / tally.confusion_squares[part].sum())

    rarest = min((rows(label) for label in np.flatnonzero(confusion.any(axis=1))), default=0)
    return {
        "accuracy": rows(...),
        "auc": rarest,
        "ks": rarest,
        "recall": rows(1),
        "pr_auc": rows(1),
        "precision": rows(np.s_[:, 1]),
    }


def wilson(share: float, trials: float, critical: float) -> tuple[float, float]:
    """An interval for a share, which stays wide at 0 and 1."""
    pull = critical**2 / trials
    reach = np.sqrt(pull * max(share * (1 - share), 0) + pull**2 / 4)
    low, high = (share + pull / 2 + np.array([-reach, reach])) / (1 + pull)
    # Rounding must not leave a share of 0 or 1 outside its own interval.
    return float(np.clip(low, 0, max(share, 0))), float(np.clip(high, min(share, 1), 1))


def _interval(
    name: str, value: float, replicates: Array, deflation: float, trials: float | None
) -> tuple[float | None, ...]:
    """A 95% interval from the scores with one bucket of rows left out at a time."""
    count = len(replicates)
    if not count or not np.isfinite(replicates).all():
        return None, None
    variance = (count - 1) * replicates.var() * deflation
    from foldwise.numerics.distributions import critical_value  # predicting needs no SciPy

    critical = critical_value(0.95, count - 1)
    if trials is not None:
        # For the number of trials that would give this variance.
        if variance > 1e-20 and 0 < value < 1:
            implied = value * (1 - value) / variance
            trials = implied if name in _OF_ORDER else min(trials, implied)
        return wilson(value, trials, critical)
    reaches = critical * np.sqrt(variance) * np.array([-1, 1])
    if name in _SIGNED:
        bounds = value + reaches
    else:
        # Losses are positive and skewed, so the interval is symmetric in their logarithm.
        is_explained = name in ("r2", "d2")
        loss = 1 - value if is_explained else value
        bounds = loss * np.exp(reaches / loss) if loss > 0 else np.full(2, loss)
        bounds = 1 - bounds[::-1] if is_explained else bounds
    return (float(bounds[0]), float(bounds[1])) if np.isfinite(bounds).all() else (None, None)


def scores_dict(scores: dict[str, Score]) -> dict[str, Any]:
    """As `--json` prints them."""
    plain, gain = {n: s for n, s in scores.items() if n != "gain"}, scores.get("gain")
    return {
        **{name: score.value for name, score in plain.items()},
        **{f"baseline_{name}": score.baseline for name, score in plain.items()},
        "intervals": {name: [score.lower, score.upper] for name, score in plain.items()},
        "gain": gain and {"value": gain.value, "lower": gain.lower, "upper": gain.upper},
    }
