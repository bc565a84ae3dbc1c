"""What counts, amounts and shares have in common."""

from abc import abstractmethod
from typing import ClassVar, Literal

import numpy as np

from foldwise.families.family import Family
from foldwise.messages import say
from foldwise.numerics.arrays import Array


class ByDeviance(Family):
    """The loss is half the deviance."""

    loss_name = say("mean deviance")
    score_names: ClassVar = {
        "loss": say("Mean deviance"),
        "d2": say("Deviance explained"),
        "balance": say("Predicted / seen"),
    }
    score_factor, has_deviance = 2.0, True
    # Real counts and shares vary more than their family says.
    default_errors: ClassVar[Literal["classical", "hc3"]] = "hc3"

    def losses(self, z: Array, y: Array) -> Array:
        return np.asarray(np.maximum(2 * self.half_deviance(z[:, 0], y), 0))

    @abstractmethod
    def half_deviance(self, z: Array, y: Array) -> Array:
        """Of each row, from its one margin."""

    def poor_start(self, means: Array) -> float:
        return self.null_loss(means, means, 0.0, 1.0)  # twice the null model's
