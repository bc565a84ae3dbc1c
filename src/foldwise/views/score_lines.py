"""Scores as the lines of a table and as headlines, with what each one means."""

from collections.abc import Iterator, Mapping
from functools import partial

from foldwise.formatting import LARGEST_IN_FULL, between, number, percent
from foldwise.messages import joined, say
from foldwise.metrics.scores import Score
from foldwise.model.schema import ModelData
from foldwise.views.target_words import TargetWords

_FOR_REVIEW = {
    "ks": "KS",
    "gini": say("Gini"),
    "calibration_slope": say("Calibration slope"),
    "calibration_intercept": say("Calibration intercept"),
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
    return joined(_meaning(model, key, name) for key, name in names.items())


def _meaning(model: ModelData, key: str, name: str) -> str:
    if key == "loss" and model.family.has_deviance:
        return say(
            "{name} is how far the predictions are from what was seen; 0 is perfect.", name=name
        )
    if model.target.quantile and key in ("loss", "d2"):
        if key == "d2":
            return say("{name} is the share of the baseline's loss that is gone.", name=name)
        return say(
            "{name} is the average miss, where one that is too low counts {low} and one that is "
            "too high {high}.",
            name=name,
            low=number(model.target.quantile),
            high=number(1 - model.target.quantile),
        )
    return {
        "below": say("{name} is the share of rows below their prediction.", name=name),
        "distance": say("{name} is how many classes the chosen one is off, on average.", name=name),
        "rps": say(
            "{name} is how wrong the probabilities are, a far class counting more; 0 is perfect.",
            name=name,
        ),
        "rmse": say("{name} is an average error in which large ones count more.", name=name),
        "mae": say("{name} is the average size of an error.", name=name),
        "r2": say("{name} is the share of the variation explained; 1 is perfect.", name=name),
        "loss": say("{name} is how wrong the probabilities are; 0 is perfect.", name=name),
        "auc": say("{name} is how well rows are ranked; 0.5 is luck, 1 is perfect.", name=name),
        "accuracy": say("{name} is the share of rows given the right class.", name=name),
        "precision": say("{name} is the share of positive predictions that are right.", name=name),
        "recall": say("{name} is the share of positive rows that are found.", name=name),
        "pr_auc": say("{name} is precision, averaged over all thresholds.", name=name),
        "brier": say("{name} is the squared error of the probabilities; 0 is perfect.", name=name),
        "d2": say(
            "{name} is the share of the baseline's deviance that is gone; 1 is perfect.", name=name
        ),
        "balance": say("{name} is the total predicted over the total seen; 1 is right.", name=name),
        "ks": say(
            "{name} is the widest gap between positive and negative rows' predictions; 0 is luck.",
            name=name,
        ),
        "gini": say("{name} is how well the predictions sort the rows; 0 is luck.", name=name),
        "calibration_slope": say(
            "{name} is 1 when right, and below 1 when predictions are too extreme.", name=name
        ),
        "calibration_intercept": say(
            "{name} is 0 when right, and above 0 when predictions are too low.", name=name
        ),
        "gain": say(
            "{name} is how far that loss is below the baseline's, compared row by row.", name=name
        ),
    }[key]


def _names(model: ModelData, scores: Scores) -> dict[str, str]:
    names = dict(TargetWords(model).scores)
    # Squared, an error in won is too long to write out. R² then tells the gain, as a share.
    if "gain" in scores and (scores["loss"].baseline or 0) < LARGEST_IN_FULL:
        names["gain"] = say("Gain in {loss_name}", loss_name=model.family.loss_name)
    return {key: name for key, name in (names | _FOR_REVIEW).items() if key in scores}


def with_interval(key: str, score: Score) -> str:
    """A score's figure, and after it any interval in brackets."""
    show = percent if key == "d2" else partial(number, digits=3)
    if score.lower is None or score.upper is None:
        return show(score.value)
    interval: str = say("95% interval {ends}", ends=between(score.lower, score.upper, show))
    if key == "d2" and score.lower < -1:  # it has no floor, so the digits would mislead
        interval = say("95% interval from far below 0 to {upper}", upper=show(score.upper))
    return say("{value} ({interval})", value=show(score.value), interval=interval)


def _baseline(key: str, score: Score, *, rounded: bool) -> float | None:
    # The baseline's R² misses 0 only by the luck of the split, so its last digits mean nothing.
    if rounded and key == "r2" and score.baseline:
        return round(score.baseline, 2)
    return score.baseline
