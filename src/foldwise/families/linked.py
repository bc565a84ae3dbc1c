"""Any distribution with any of its links.

A distribution is written once, as a loss in the margin t of its own link, where it can be fused and
compiled. Another link only changes the variable: t = own link(mean(z)), and the chain rule does
the rest. The curvature is the expected one (Fisher scoring), which is never negative.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from foldwise.errors import InputError
from foldwise.families.family import Family
from foldwise.families.links import IDENTITY, LOG, LOGIT, Link, held
from foldwise.numerics.arrays import Array
from foldwise.numerics.ops import Ops, V

# What a link leaves as it is.
_OF_THE_DISTRIBUTION = (
    *("task", "loss_name", "score_names", "score_factor", "has_deviance", "target_rule", "power"),
    *("is_stratified", "estimates_dispersion", "usual_curvature", "counts_rows", "allows"),
    *("likelihood_constant", "poor_start", "hold_fixed", "unit", "default_errors"),
)


@dataclass(frozen=True)
class Linked(Family):
    """Where the link would take a mean out of the distribution's range, it is held at the edge."""

    base: Family
    link: Link

    null_allows_for_offset = False
    most_curvature = 4.0  # it has no bound, so descent shortens the steps that fail
    rough_reach = 0.0  # the tails need double precision

    def __post_init__(self) -> None:
        vars(self).update({name: getattr(self.base, name) for name in _OF_THE_DISTRIBUTION})

    @property
    def distribution(self) -> Family:
        return self.base

    @property
    def ratio_column(self) -> str | None:
        is_risk = (self.link, self.base.link) == (LOG, LOGIT)
        return "risk_ratio" if is_risk else self.link.ratio_column

    @property
    def sides(self) -> slice | None:
        return None if self.link == IDENTITY else self.base.sides

    @cached_property
    def _edges(self) -> tuple[float, float]:
        if self.link.steepest > 1:  # it keeps a chance in range by itself
            return self.link.reach
        if self.link == LOG:  # it keeps a mean above 0
            return self.link.reach[0], min(math.log(self.base.mean_range[1]), self.link.reach[1])
        return self.base.mean_range

    def _held(self, z: Array) -> Array:
        return np.asarray(np.clip(z, *self._edges, dtype=float))

    def natural(self, z: Array) -> Array:
        own, z = self.base.link, self._held(z)
        return self.link.log_odds(z) if own == LOGIT else np.array(own(self.link.mean(z)))

    def natural_slope(self, z: Array) -> Array:
        return self._slope(z, self.natural(z))

    def _slope(self, z: Array, t: Array) -> Array:
        return np.asarray(np.exp(self.link.log_slope(self._held(z)) - self.base.link.log_slope(t)))

    def mean(self, z: Array) -> Array:
        return self.base.mean(self.natural(z))

    def mean_slope(self, z: Array) -> Array:
        return np.asarray(self.link.slope(self._held(z)) * (z == self._held(z)))

    def margins_at(self, means: Array) -> Array:
        if self.base.is_quadratic and not (means > 0).all():
            raise InputError.saying(
                "A log link predicts only numbers above 0, and the target's mean in the "
                "training rows is {mean:.3g}. Leave out --link.",
                mean=means.min(),
            )
        with np.errstate(divide="ignore"):
            return self._held(self.link(means[..., -1:]))

    def inverse_link(
        self, ops: Ops[V], z: Sequence[V], labels: Sequence[str], threshold: float
    ) -> list[V]:
        [margin] = ops.step("held", [held(ops, z[-1], *self._edges)])
        [mean] = ops.step("mean", [self.link.inverse(ops, margin)])
        return self.base.outcomes_at(ops, mean, labels, threshold)

    def targets(self, y: Array, offset: Array | None = None) -> Array:
        return self.base.targets(y)

    def losses(self, z: Array, y: Array) -> Array:
        return self.base.losses(self.natural(z), y)

    def _continued(self, z: Array) -> tuple[Array, Array]:
        """t and ∂t/∂z. Past an edge t goes straight on, so that a solver meets no corner."""
        t = self.natural(z)
        slope = self._slope(z, t)
        return t + slope * (z - self._held(z)), slope

    def differentiate(self, z: Array, y: Array, w: Array) -> tuple[Array, Array]:
        t, slope = self._continued(z)
        curvature = w @ self._information(t, slope, y)[:, 0, 0]
        loss, _ = self.base.differentiate(t, y, w)
        z[...] = t * slope
        return loss, curvature

    def curvature(self, z: Array, y: Array) -> Array:
        return self._information(*self._continued(z), y)

    def _information(self, t: Array, slope: Array, y: Array) -> Array:
        return np.asarray(self.base.expected.curvature(t, y) * np.square(slope)[:, None])

    def pearson(self, z: Array, y: Array) -> Array:
        return self.base.pearson(self.natural(z), y)

    def null_margins(self, means: Array) -> Array:
        return self.margins_at(self.base.mean(self.base.null_margins(means)))

    def null_loss(self, learned: Array, sums: Array, squares: float, weight: float) -> float:
        return self.base.null_loss(learned, sums, squares, weight)

    def null_gradient(self, cross: Array) -> Array:
        slope = self.natural_slope(self.null_margins(cross[0]))
        return np.asarray(self.base.null_gradient(cross) * slope)

    def at_constant(self, z: float, cross: Array, square: float) -> tuple[float, Array]:
        margin = np.array([z])
        loss, gradient = self.base.at_constant(self.natural(margin).item(), cross, square)
        return loss, gradient * self.natural_slope(margin)

    def margin_unit(self, means: Array, unit: float) -> float:
        """What moves the distribution's own margin by its unit, but no more than a link's 1."""
        found = self.base.margin_unit(means, unit) / self.natural_slope(self.null_margins(means))
        return float(min(found.item(), 1.0) if self.base.is_quadratic else found.item())

    def log_likelihood(self, loss: float, rows: float, constant: float = 0.0) -> float:
        return self.base.log_likelihood(loss, rows, constant)
