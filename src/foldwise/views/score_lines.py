"""Scores as the lines of a table and as headlines, with what each one means."""

from collections.abc import Iterator, Mapping
from functools import partial

from foldwise.formatting import LARGEST_IN_FULL, between, number, percent
from foldwise.metrics.scores import Score
from foldwise.model.schema import ModelData
from foldwise.views.target_words import TargetWords

# For each score: its name as a headline, if it can be one, and its meaning.
_EXPLAINED = {
    "rmse": ("Typical error (RMSE)", "the typical error, with large ones counting more"),
    "mae": ("Average miss (MAE)", "the average size of an error"),
    "r2": ("Explained (R²)", "the share of the variation explained; 1 is perfect"),
    "loss": ("Log loss", "how wrong the probabilities are; 0 is perfect"),
    "auc": ("Ranking (AUC)", "how well rows are ranked; 0.5 is luck, 1 is perfect"),
    "accuracy": ("Right answers", "the share of rows given the right class"),
    "precision": ("", "the share of positive predictions that are right"),
    "recall": ("", "the share of positive rows that are found"),
    "pr_auc": ("", "precision, averaged over all thresholds"),
    "brier": ("", "the squared error of the probabilities; 0 is perfect"),
    "d2": ("Deviance explained", "the share of the baseline's deviance that is gone; 1 is perfect"),
    "balance": ("Predicted / seen", "the total predicted over the total seen; 1 is right"),
    "ks": ("", "the widest gap between positive and negative rows' predictions; 0 is luck"),
    "gini": ("", "how well the predictions sort the rows; 0 is luck"),
    "calibration_slope": ("", "1 when right, and below 1 when predictions are too extreme"),
    "calibration_intercept": ("", "0 when right, and above 0 when predictions are too low"),
    "gain": ("", "how far that loss is below the baseline's, compared row by row"),
}
_DEVIANCE = ("Mean deviance", "how far the predictions are from what was seen; 0 is perfect")
_FOR_REVIEW = {
    "ks": "KS",
    "gini": "Gini",
    "calibration_slope": "Calibration slope",
    "calibration_intercept": "Calibration intercept",
}
Scores = Mapping[str, Score]


def score_lines(
    model: ModelData,
    scores: Scores,
    beside: Scores | None = None,
    *,
    rounded: bool = False,
    brief: bool = False,
) -> Iterator[list[str]]:
    """Each score's name, value, 95% interval, baseline and any value from `beside`.

    The report has them `rounded` more. A `brief` table lacks those that only a review needs.
    """
    show = partial(number, digits=3 if rounded else 4)
    for key, name in _names(model, scores).items():
        if not (brief and key in _FOR_REVIEW):
            score = scores[key]
            baseline = _baseline(key, score, rounded=rounded)
            line = [name, show(score.value), between(score.lower, score.upper), show(baseline)]
            yield [*line, show(beside[key].value if key in beside else None)] if beside else line


def score_meanings(model: ModelData, scores: Scores) -> str:
    names = _names(model, scores)
    return " ".join(f"{name} is {_explained(model, key)[1]}." for key, name in names.items())


def _explained(model: ModelData, key: str) -> tuple[str, str]:
    return _DEVIANCE if key == "loss" and model.family.has_deviance else _EXPLAINED[key]


def _names(model: ModelData, scores: Scores) -> dict[str, str]:
    names = dict(TargetWords(model).scores)
    # Squared, an error in won is too long to write out. R² then tells the gain, as a share.
    if "gain" in scores and (scores["loss"].baseline or 0) < LARGEST_IN_FULL:
        names["gain"] = f"Gain in {model.family.loss_name}"
    return {key: name for key, name in (names | _FOR_REVIEW).items() if key in scores}


def headline(model: ModelData, key: str, score: Score) -> list[str]:
    """A plain name, the value, the interval in words (or nothing) and the baseline."""
    show = percent if key in ("accuracy", "d2") else partial(number, digits=3)
    interval = f"95% interval {between(score.lower, score.upper, show)}"
    # These scores have no floor, so the digits of a very low end would mislead.
    if key in ("r2", "d2") and (score.lower or 0) < -1:
        interval = f"95% interval from far below 0 to {show(score.upper)}"
    interval *= None not in (score.lower, score.upper)
    name = _explained(model, key)[0]
    return [name, show(score.value), interval, show(_baseline(key, score, rounded=True))]


def _baseline(key: str, score: Score, *, rounded: bool) -> float | None:
    # The baseline's R² misses 0 only by the luck of the split, so its last digits mean nothing.
    if rounded and key == "r2" and score.baseline:
        return round(score.baseline, 2)
    return score.baseline
