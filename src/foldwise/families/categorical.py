"""What two and several classes have in common."""

from typing import ClassVar

import numpy as np

from foldwise.families.family import Family
from foldwise.families.links import LOGIT
from foldwise.messages import say
from foldwise.numerics.arrays import Array
from foldwise.numerics.logits import log_softmax, with_first_class

_ABSENT_SHARE = np.exp(-30.0)  # given to a class that the training rows lack


class Categorical(Family):
    """y is a class's position, and the targets are each class's 0/1 column."""

    task, link = "logistic", LOGIT
    loss_name = say("log loss")
    score_names: ClassVar = {
        **{
            "loss": say("Log loss"),
            "auc": "AUC",
            "accuracy": say("Accuracy"),
            "precision": say("Precision"),
        },
        **{"recall": say("Recall"), "pr_auc": "PR-AUC", "brier": say("Brier score")},
    }
    is_stratified, null_allows_for_offset = True, False
    usual_curvature, most_curvature = 0.25, 0.5
    classes: int

    def targets(self, y: Array, offset: Array | None = None) -> Array:
        return np.asarray((y[:, None] == np.arange(self.classes)) * 1.0)

    def null_margins(self, means: Array) -> Array:
        logs = np.log(np.where(means > 0, means, _ABSENT_SHARE))
        reference = logs[np.argmax(means > 0) if self.outputs > 1 else 0]
        return np.asarray(logs - reference)[-self.outputs :]

    def null_loss(self, learned: Array, sums: Array, squares: float, weight: float) -> float:
        return float(-sums @ np.log(np.maximum(learned, 1e-300)))

    def at_constant(self, z: float, cross: Array, square: float) -> tuple[float, Array]:
        shares = self.mean(np.full(self.outputs, z))
        gradient = (np.outer(shares, cross.sum(axis=1)) - cross.T)[-self.outputs :]
        return self.null_loss(shares, cross[0], square, 1.0), gradient

    def log_likelihood(self, loss: float, rows: float, constant: float = 0.0) -> float:
        return -rows * loss

    def margins_at(self, means: Array) -> Array:
        return self.null_margins(means)

    def mean(self, z: Array) -> Array:
        rows = z.reshape(-1, self.outputs)
        shares = np.exp(log_softmax(rows if self.outputs > 1 else with_first_class(rows)))
        return np.asarray(shares.reshape(*z.shape[:-1], self.classes))

    def poor_start(self, means: Array) -> float:
        return float(2 * np.log(self.classes))
