"""The words that depend on the kind of target. A new family gets its wording here."""

import numpy as np
from numpy.typing import ArrayLike

from foldwise.model.schema import ModelData
from foldwise.notes import listed
from foldwise.numerics.arrays import Array


class TargetWords:
    """What one model's prediction, loss, scores, coefficients and baseline are called."""

    def __init__(self, model: ModelData) -> None:
        target, column = model.target, model.target.column
        family = model.family
        self.scores, self.ratio = family.score_names, family.ratio_name
        self.loss = "RMSE" if family.is_quadratic else family.loss_name
        self.loss_in_full = self.loss + f" of {target.name}" * bool(target.transform)
        if not target.classes:
            self.title, self.predicted = f"Linear regression of {target.name}", f"'{column}'"
            self.scale, self.unit = target.name, f"the units of {target.name}"
            self.headline_scores = "rmse", "mae", "r2"
            self.baseline, self.baseline_of = "the training mean", "the average of"
            self.coefficient = (
                f"A coefficient is the change in the predicted '{target.name}' when its term rises "
                "by one and the others stay fixed."
            )
            return
        reference, one_of = f"'{target.modelled[0]}'", listed(target.classes, last="or")
        self.title = f"Logistic regression: whether {column} is {one_of}"
        self.predicted, odds_of = f"whether '{column}' is {one_of}", "a class"
        self.scale, self.unit = "Log odds", f"log odds against {reference}"
        if target.positive is not None:
            odds_of, self.unit = f"'{target.positive}'", "log odds"
            self.title = f"Logistic regression: the chance that {column} is {odds_of}"
            self.predicted = f"the chance that '{column}' is {odds_of} rather than {reference}"
        self.headline_scores = "accuracy", "auc", "loss"
        self.baseline, self.baseline_of = "the training rows' class shares", "each class's share of"
        self.coefficient = (
            f"When a term rises by one and the others stay fixed, the odds of {odds_of} against "
            f"{reference} are multiplied by its odds ratio: 2 doubles them, and 1 changes nothing. "
            "The coefficient is the logarithm of that ratio."
        )

    def shown_loss(self, loss: ArrayLike) -> Array:
        """A mean squared error is shown as its root, which has the target's units."""
        values = np.asarray(loss, float)
        return np.asarray(np.sqrt(np.maximum(values, 0))) if self.loss == "RMSE" else values
