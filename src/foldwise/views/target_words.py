"""The words that depend on the kind of target. A new family gets its wording here."""

import math

import numpy as np
from numpy.typing import ArrayLike

from foldwise.formatting import number, ratio
from foldwise.messages import joined, say, say_counted, sentences
from foldwise.model.schema import ModelData
from foldwise.notes import listed
from foldwise.numerics.arrays import Array

_LARGEST_EXPONENT = 700  # exp overflows soon after
_RATIOS = {  # one, several, and as a heading
    "odds_ratio": (say("odds ratio"), say("odds ratios"), say("Odds ratio")),
    "rate_ratio": (say("rate ratio"), say("rate ratios"), say("Rate ratio")),
    "risk_ratio": (say("risk ratio"), say("risk ratios"), say("Risk ratio")),
    "ratio": (say("ratio"), say("ratios"), say("Ratio")),
}
_LOGARITHM = say("The coefficient is the logarithm of that ratio.")


class TargetWords:
    """What one model's prediction, loss, scores, coefficients and baseline are called."""

    title: str

    def __init__(self, model: ModelData) -> None:
        target, family = model.target, model.family
        self.scores, self._is_linear = family.score_names, model.task == "linear"
        self.ratio_column = family.ratio_column or ""
        # A price or a duration is no rate.
        kind = "ratio" if self._is_linear and self.ratio_column else self.ratio_column
        self.ratio, self.ratios, self.ratio_heading = _RATIOS.get(kind, ("", "", ""))
        self.loss = self.loss_in_full = say("RMSE") if self._is_linear else family.loss_name
        if target.transform:
            self.loss_in_full = say("{loss} of {target}", loss=self.loss, target=target.name)
        self.multiplies = family.multiplies  # whether effects are told as ratios
        self.is_share = family.counts_rows
        self.outcome = target.column  # what a picture of an effect has on its vertical axis
        self.offsets = [model.inputs[o.input].name for o in model.offsets if not o.is_exposure]
        if target.cutpoints:
            self._ordinal(model)
        elif target.quantile:
            self._quantile(model, target.quantile)
        elif target.classes:
            self._classes(model)
        elif self.is_share:
            self._share(model)
        elif family.is_quadratic:
            self._linear(model)
        else:
            self._log_link(model)
        if target.link and not family.has_log_link:
            self._other_link(target.link)
        if model.absorbed:
            self.title = say(
                "{title}, with fixed effects of {absorbed}",
                title=self.title,
                absorbed=listed(model.absorbed),
            )
        if self.offsets:
            self._with_offsets(model)

    def _with_offsets(self, model: ModelData) -> None:
        names = listed(self.offsets)
        offsets = say_counted(
            "the offset {names}", "the offsets {names}", len(self.offsets), names=names
        )
        self.title = say("{title}, with {offsets}", title=self.title, offsets=offsets)
        self.baseline = say(
            "from {offsets} and one constant, fitted to the training rows", offsets=offsets
        )
        if model.exposure:
            self.baseline = say(
                "from {offsets} and one constant, fitted to the training rows, in proportion to "
                "'{exposure}'",
                offsets=offsets,
                exposure=model.exposure,
            )
        elif model.target.transform:
            self.baseline = say(
                "from {offsets} and one constant, fitted to the training rows, and for '{column}' "
                "itself their mean",
                offsets=offsets,
                column=model.target.column,
            )

    def _linear(self, model: ModelData) -> None:
        target = model.target
        self.title, self.predicted = (
            say("Linear regression of {name}", name=target.name),
            f"'{target.column}'",
        )
        self.scale, self.unit = target.name, say("the units of {name}", name=target.name)
        self.headline_score = "rmse"
        self.baseline = say("the training mean")
        self.coefficient = say(
            "A coefficient is the change in the predicted '{name}' when its term rises by one and "
            "the others stay fixed.",
            name=target.name,
        )

    def _quantile(self, model: ModelData, level: float) -> None:
        self._linear(model)
        told = {"level": number(level), "name": model.target.name, "column": model.target.column}
        self.title = say("Regression of the {level} quantile of {name}", **told)
        self.predicted = say("the {level} quantile of '{column}'", **told)
        self.headline_score = "d2"
        self.baseline = say("the training rows' {level} quantile", **told)
        self.coefficient = say(
            "A coefficient is the change in the {level} quantile of '{name}' when its term rises "
            "by one and the others stay fixed.",
            **told,
        )

    def _ordinal(self, model: ModelData) -> None:
        column, classes = model.target.column, model.target.classes
        ranking = joined([f"'{label}'" for label in classes], " < ")
        self.title = say(
            "Ordinal regression of {column}: {ranking}", column=column, ranking=ranking
        )
        self.predicted = say(
            "the class of '{column}', from '{lowest}' to '{highest}',",
            column=column,
            lowest=classes[0],
            highest=classes[-1],
        )
        self.scale, self.unit = say("Log odds"), say("log odds of a higher class")
        self.headline_score = "distance"
        self.baseline = say("the training rows' class shares")
        change = say(
            "When a term rises by one and the others stay fixed, the odds of being above any given "
            "class are multiplied by its odds ratio: 2 doubles them, and 1 changes nothing."
        )
        self.coefficient = sentences(change, _LOGARITHM)

    def _classes(self, model: ModelData) -> None:
        target, column = model.target, model.target.column
        reference, one_of = target.modelled[0], listed(target.classes, last="or")
        self.title = say(
            "Logistic regression: whether {column} is {one_of}", column=column, one_of=one_of
        )
        self.predicted = say("whether '{column}' is {one_of}", column=column, one_of=one_of)
        self.scale, self.unit = (
            say("Log odds"),
            say("log odds against '{reference}'", reference=reference),
        )
        change = say(
            "When a term rises by one and the others stay fixed, the odds of a class against "
            "'{reference}' are multiplied by its odds ratio: 2 doubles them, and 1 changes "
            "nothing.",
            reference=reference,
        )
        if (positive := target.positive) is not None:
            self.unit = say("log odds")
            self.title = say(
                "Logistic regression: the chance that {column} is '{positive}'",
                column=column,
                positive=positive,
            )
            self.predicted = say(
                "the chance that '{column}' is '{positive}' rather than '{reference}'",
                column=column,
                positive=positive,
                reference=reference,
            )
            change = say(
                "When a term rises by one and the others stay fixed, the odds of '{positive}' "
                "against '{reference}' are multiplied by its odds ratio: 2 doubles them, and 1 "
                "changes nothing.",
                positive=positive,
                reference=reference,
            )
        self.headline_score = "auc"
        self.baseline = say("the training rows' class shares")
        self.coefficient = sentences(change, _LOGARITHM)

    def _share(self, model: ModelData) -> None:
        column, trials = model.target.column, model.target.trials
        self.title = say("Logistic regression of the share {column}", column=column)
        self.predicted = say("the share '{column}'", column=column)
        change = say(
            "When a term rises by one and the others stay fixed, the odds (share / rest) are "
            "multiplied by its odds ratio: 2 doubles them, and 1 changes nothing."
        )
        if trials:
            self.title = say(
                "Logistic regression of {column} out of {trials}", column=column, trials=trials
            )
            self.predicted = say(
                "the share of successes ('{column}') among the trials ('{trials}')",
                column=column,
                trials=trials,
            )
            self.outcome = f"{column} / {trials}"
            change = say(
                "When a term rises by one and the others stay fixed, the odds of a success are "
                "multiplied by its odds ratio: 2 doubles them, and 1 changes nothing."
            )
        self.scale, self.unit = self.ratio_heading, say("log odds")
        self.coefficient = sentences(change, _LOGARITHM)
        self.headline_score = "d2"
        self.baseline = say("the training rows' overall share")

    def _log_link(self, model: ModelData) -> None:
        column, exposure, power = model.target.column, model.exposure, model.target.power
        self.predicted = mean = say("the mean of '{column}'", column=column)
        self.baseline, self.unit = say("the training mean"), say("the log of the mean")
        if exposure:
            self.outcome, self.unit = (
                say("{column} per unit of {exposure}", column=column, exposure=exposure),
                say("the log of the rate"),
            )
            self.predicted = say(
                "'{column}', as a rate per unit of '{exposure}',", column=column, exposure=exposure
            )
            self.baseline = say(
                "the training rows' overall rate, times each row's '{exposure}'", exposure=exposure
            )
            mean = say(
                "the mean of '{column}' per unit of '{exposure}'", column=column, exposure=exposure
            )
        self.title = {
            "linear": say("Linear regression of {outcome}, with a log link", outcome=self.outcome),
            "poisson": say("Poisson regression of {outcome}", outcome=self.outcome),
            "negbin": say("Negative binomial regression of {outcome}", outcome=self.outcome),
            "gamma": say("Gamma regression of {outcome}", outcome=self.outcome),
            "tweedie": say(
                "Tweedie (power {power}) regression of {outcome}",
                power=number(power),
                outcome=self.outcome,
            ),
        }[model.task]
        self.headline_score = "d2"
        if self._is_linear:
            self.predicted, self.headline_score = f"'{column}'", "rmse"
        self.scale = self.ratio_heading
        self.coefficient = sentences(
            say(
                "When a term rises by one and the others stay fixed, {mean} is multiplied by "
                "its {ratio}: 2 doubles it, and 1 changes nothing.",
                mean=mean,
                ratio=self.ratio,
            ),
            _LOGARITHM,
        )

    def _other_link(self, link: str) -> None:
        self.title = say("{model}, with the {link} link", model=self.title, link=link)
        self.scale, self.unit = say("Effect"), say("units of the {link} link", link=link)
        if self.ratio:
            self.scale = self.ratio_heading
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
        return np.asarray(np.sqrt(np.maximum(values, 0))) if self._is_linear else values

    def shown_size(self, size: float) -> str:
        """An effect's standard deviation on the margin, which may move it either way."""
        return f"×/÷ {as_ratio(size)}" if self.multiplies else f"± {number(size, 3)}"


def as_ratio(change: float) -> str:
    """What a change in the margin multiplies a mean, or the odds, by."""
    return ratio(math.exp(min(change, _LARGEST_EXPONENT)), 3)
