"""The words that depend on the kind of target. A new family gets its wording here."""

import math

import numpy as np
from numpy.typing import ArrayLike

from foldwise.formatting import number, ratio
from foldwise.messages import say
from foldwise.model.schema import ModelData
from foldwise.notes import listed
from foldwise.numerics.arrays import Array

_LARGEST_EXPONENT = 700  # exp overflows soon after


class TargetWords:
    """What one model's prediction, loss, scores, coefficients and baseline are called."""

    def __init__(self, model: ModelData) -> None:
        target, family = model.target, model.family
        self.scores, self.ratio = family.score_names, family.ratio_name
        self.loss = "RMSE" if model.task == "linear" else family.loss_name
        self.loss_in_full = self.loss + f" of {target.name}" * bool(target.transform)
        self.multiplies = family.multiplies  # whether effects are told as ratios
        self.is_share = family.counts_rows
        self.outcome = target.column  # what a picture of an effect has on its vertical axis
        self.offsets = [model.inputs[o.input].name for o in model.offsets if not o.is_exposure]
        if target.classes:
            self._classes(model)
        elif self.is_share:
            self._share(model)
        elif family.is_quadratic:
            self._linear(model)
        else:
            self._log_link(model)
        if target.link and not family.has_log_link:
            self._other_link(model, target.link)
        if model.absorbed:
            self.title += f", with fixed effects of {listed(model.absorbed)}"
        if self.offsets:
            named = f"the offset{'s' * bool(self.offsets[1:])} {listed(self.offsets)}"
            self.title += f", with {named}"
            self.baseline = f"from {named} and one constant, fitted to the training rows"
            self.baseline += f", in proportion to '{model.exposure}'" * bool(model.exposure)
            if target.transform:
                self.baseline += f", and for '{target.column}' itself their mean"

    def _linear(self, model: ModelData) -> None:
        target = model.target
        self.title, self.predicted = f"Linear regression of {target.name}", f"'{target.column}'"
        self.scale, self.unit = target.name, f"the units of {target.name}"
        self.headline_scores = "rmse", "mae", "r2"
        self.baseline = "the training mean"
        self.coefficient = (
            f"A coefficient is the change in the predicted '{target.name}' when its term rises "
            "by one and the others stay fixed."
        )

    def _classes(self, model: ModelData) -> None:
        target, column = model.target, model.target.column
        reference, one_of = f"'{target.modelled[0]}'", listed(target.classes, last="or")
        self.title = f"Logistic regression: whether {column} is {one_of}"
        self.predicted, odds_of = f"whether '{column}' is {one_of}", "a class"
        self.scale, self.unit = "Log odds", f"log odds against {reference}"
        if target.positive is not None:
            odds_of, self.unit = f"'{target.positive}'", "log odds"
            self.title = f"Logistic regression: the chance that {column} is {odds_of}"
            self.predicted = f"the chance that '{column}' is {odds_of} rather than {reference}"
        self.headline_scores = "accuracy", "auc", "loss"
        self.baseline = "the training rows' class shares"
        self.coefficient = _odds_words(f"of {odds_of} against {reference}")

    def _share(self, model: ModelData) -> None:
        column, trials = model.target.column, model.target.trials
        self.title = f"Logistic regression of the share {column}"
        self.predicted, self.coefficient = f"the share '{column}'", _odds_words("(share / rest)")
        if trials:
            self.title = f"Logistic regression of {column} out of {trials}"
            self.predicted = f"the share of successes ('{column}') among the trials ('{trials}')"
            self.outcome, self.coefficient = f"{column} / {trials}", _odds_words("of a success")
        self.scale, self.unit = "Odds ratio", "log odds"
        self.headline_scores = "d2", "balance", "loss"
        self.baseline = "the training rows' overall share"

    def _log_link(self, model: ModelData) -> None:
        column, exposure, power = model.target.column, model.exposure, model.target.power
        kind = model.task.capitalize() + f" (power {number(power)})" * (model.task == "tweedie")
        self.title, self.predicted = f"{kind} regression of {column}", f"the mean of '{column}'"
        self.baseline, multiplied = "the training mean", self.predicted
        if exposure:
            self.outcome = f"{column} per unit of {exposure}"
            self.title = f"{kind} regression of {self.outcome}"
            self.predicted = f"'{column}', as a rate per unit of '{exposure}',"
            self.baseline = f"the training rows' overall rate, times each row's '{exposure}'"
            multiplied += f" per unit of '{exposure}'"
        self.scale, self.unit = "Rate ratio", f"the log of the {'rate' if exposure else 'mean'}"
        self.headline_scores = "d2", "balance", "loss"
        if model.task == "linear":
            self.title += ", with a log link"
            self.predicted, self.headline_scores = f"'{column}'", ("rmse", "mae", "r2")
            self.scale, self.ratio = "Ratio", "ratio"  # a price or a duration is no rate
        self.coefficient = (
            f"When a term rises by one and the others stay fixed, {multiplied} is multiplied by "
            f"its {self.ratio}: 2 doubles it, and 1 changes nothing. The coefficient is the "
            "logarithm of that ratio."
        )

    def _other_link(self, model: ModelData, link: str) -> None:
        self.title = say("{model}, with the {link} link", model=self.title, link=link)
        self.scale, self.unit = say("Effect"), say("units of the {link} link", link=link)
        if self.ratio:
            self.scale = say("Risk ratio")
            self.coefficient = say(
                "When a term rises by one and the others stay fixed, the chance is multiplied by "
                "its risk ratio: 2 doubles it, and 1 changes nothing. The coefficient is the "
                "logarithm of that ratio."
            )
        elif link == "identity":
            self.coefficient = say(
                "A coefficient is the change in the predicted mean or chance when its term rises "
                "by one and the others stay fixed."
            )
        else:
            self.coefficient = say(
                "A coefficient is the change in the {link} of the chance when its term rises by "
                "one and the others stay fixed. Marginal effects give the change in the chance.",
                link=link,
            )

    def shown_loss(self, loss: ArrayLike) -> Array:
        """A mean squared error is shown as its root, which has the target's units."""
        values = np.asarray(loss, float)
        return np.asarray(np.sqrt(np.maximum(values, 0))) if self.loss == "RMSE" else values

    def shown_size(self, size: float) -> str:
        """An effect's standard deviation on the margin, which may move it either way."""
        return f"×/÷ {as_ratio(size)}" if self.multiplies else f"± {number(size, 3)}"


def as_ratio(change: float) -> str:
    """What a change in the margin multiplies a mean, or the odds, by."""
    return ratio(math.exp(min(change, _LARGEST_EXPONENT)), 3)


def _odds_words(of: str) -> str:
    return (
        f"When a term rises by one and the others stay fixed, the odds {of} are multiplied by its "
        "odds ratio: 2 doubles them, and 1 changes nothing. The coefficient is the logarithm of "
        "that ratio."
    )
