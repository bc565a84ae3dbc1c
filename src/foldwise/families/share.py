"""A share from 0 to 1, with a logit link. Successes out of trials are a share, weighted by them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from foldwise.families.binomial import Binomial
from foldwise.families.by_deviance import ByDeviance
from foldwise.families.links import LOGIT
from foldwise.messages import say
from foldwise.numerics.arrays import Array, x_log_x


def _entropy(y: Array) -> Array:
    return np.asarray(-x_log_x(y) - x_log_x(1 - y))


@dataclass(frozen=True)
class Share(ByDeviance):
    """loss = log(1 + exp(z)) − y z − entropy(y)

    Its targets are y > 0, y < 1, the entropy, 1 − y and y.
    """

    task, link, counts_rows = "logistic", LOGIT, True  # a row weighs as much as its trials
    other_links, mean_range = Binomial.other_links, Binomial.mean_range
    target_rule = say("The target of a logistic model must be from 0 to 1.")
    usual_curvature, most_curvature = 0.25, 0.25
    null_allows_for_offset = False

    @property
    def sides(self) -> slice:
        return slice(2)

    def allows(self, y: Array) -> Array:
        return np.asarray((y >= 0) & (y <= 1))

    def targets(self, y: Array, offset: Array | None = None) -> Array:
        return np.column_stack([y > 0, y < 1, _entropy(y), 1 - y, y])

    def half_deviance(self, z: Array, y: Array) -> Array:
        return np.asarray(y * np.logaddexp(0, -z) + (1 - y) * np.logaddexp(0, z) - _entropy(y))

    def differentiate(self, z: Array, y: Array, w: Array) -> tuple[Array, Array]:
        return self._from_nearer_class(Binomial().differentiate, z, y, w, w @ _entropy(y))

    def differentiate_compiled(self, z: Array, y: Array, w: Array) -> tuple[Array, Array]:
        from foldwise.families.compiled_losses import summed_constant

        # Poisson's constant is y log y − y, and the two shares add up to 1.
        entropy = -summed_constant(y, w, 1) - summed_constant(1 - y, w, 1) - w.sum(dtype=float)
        return self._from_nearer_class(Binomial().differentiate_compiled, z, y, w, entropy)

    def _from_nearer_class(
        self,
        differentiate: Callable[[Array, Array, Array], tuple[Array, Array]],
        z: Array,
        y: Array,
        w: Array,
        entropy: Array | float,
    ) -> tuple[Array, Array]:
        """The loss of a share differs from that of 0 or 1 by a straight line in z."""
        nearer = y.round()
        slope = (nearer - y).astype(z.dtype)
        rest = (w * slope) @ z[:, 0] - entropy
        loss, curvature = differentiate(z, nearer, w)
        z[:, 0] += slope[:, None]
        return loss + rest, curvature

    def curvature(self, z: Array, y: Array) -> Array:
        return Binomial().curvature(z, y)

    def null_margins(self, means: Array) -> Array:
        return self.link(means[-1:])

    def null_loss(self, learned: Array, sums: Array, squares: float, weight: float) -> float:
        return self._summed_loss(self.null_margins(learned)[0], sums, weight)

    def _summed_loss(self, z: float, sums: Array, weight: float) -> float:
        loss = sums[-1] * np.logaddexp(0, -z) + (weight - sums[-1]) * np.logaddexp(0, z)
        return max(0.0, 2 * float(loss - sums[2]))

    def at_constant(self, z: float, cross: Array, square: float) -> tuple[float, Array]:
        mean = self.mean(np.array([[z]]))
        return self._summed_loss(z, cross[0], 1.0), mean * cross[:, 3] - (1 - mean) * cross[:, 4]

    def likelihood_constant(self, y: Array, w: Array) -> float:
        """A bare share has no likelihood. With whole successes, the weights are the trials."""
        from scipy.special import gammaln  # predicting needs no SciPy

        successes = w * y
        if np.abs(np.r_[successes, w] - np.r_[successes, w].round()).max() > 1e-6:
            return np.nan
        ways = gammaln(w + 1) - gammaln(successes + 1) - gammaln(w - successes + 1)
        return float(ways.sum() - w @ _entropy(y))

    def log_likelihood(self, loss: float, rows: float, constant: float = 0.0) -> float:
        return constant - rows * loss / 2

    def poor_start(self, means: Array) -> float:
        return float(2 * np.log(2))
