"""A linear model with a log link: it is fitted as a Poisson model, and scored by squared error."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from foldwise.families.gaussian import Gaussian
from foldwise.families.links import held
from foldwise.families.poisson import Poisson
from foldwise.numerics.arrays import Array
from foldwise.numerics.ops import Ops, V


@dataclass(frozen=True)
class LogLinear(Poisson):
    """loss = ½ (exp(z) − y)². That is not convex, so it only scores, and no solver sees it."""

    ceiling: float = 1e130  # of a prediction
    centre: float = 0.0  # its rows are summarised as those of a `Gaussian` with this shift

    task, loss_name, score_names = Gaussian.task, Gaussian.loss_name, Gaussian.score_names
    has_deviance = False

    def null_margins(self, means: Array) -> Array:
        return self.link(means + self.centre)

    def null_loss(self, learned: Array, sums: Array, squares: float, weight: float) -> float:
        return Gaussian().null_loss(learned, sums, squares, weight)

    def allows(self, y: Array) -> Array:
        return np.ones(len(y), bool)

    def mean_slope(self, z: Array) -> Array:
        return np.asarray(self.mean(z) * (z < math.log(self.ceiling)))

    def mean(self, z: Array) -> Array:
        return np.asarray(np.exp(np.minimum(z, math.log(self.ceiling))))

    def inverse_link(
        self, ops: Ops[V], z: Sequence[V], labels: Sequence[str], threshold: float
    ) -> list[V]:
        return [self.link.inverse(ops, held(ops, z[0], -np.inf, math.log(self.ceiling)))]

    def half_deviance(self, z: Array, y: Array) -> Array:
        return np.asarray(np.square(self.mean(z) - y) / 2)

    def differentiate(self, z: Array, y: Array, w: Array) -> tuple[Array, Array]:
        means = self.mean(z[:, 0])
        errors = means - y[:, None]
        z[:, 0] = errors * means
        return w @ np.square(errors) / 2, w @ np.square(means)

    differentiate_compiled = differentiate
