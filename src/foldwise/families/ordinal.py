"""One of several ordered classes, with proportional odds: P(y ≤ k) = logistic(cutpoint k − z)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import ClassVar, Self

import numpy as np

from foldwise.families.categorical import Categorical
from foldwise.families.family import OwnDerivatives
from foldwise.families.links import LOGIT
from foldwise.messages import say
from foldwise.numerics.arrays import Array
from foldwise.numerics.logits import sigmoid
from foldwise.numerics.ops import Ops, V

_REACH = 150.0  # of a margin or a cutpoint, so that products of their exponentials are finite
_LOG_GAPS = -20.0, 4.0


@dataclass(frozen=True)
class Ordinal(Categorical):
    """Between the cutpoints l and u, loss = log(1 + e^(z−u)) + log(1 + e^(l−z)) − log(1 − e^(l−u)).

    Its own parameters are the logarithms of the gaps, which keeps the cutpoints in order. The one
    nearest to 0 stays where it is, as the intercept moves them all.
    """

    classes: int
    cutpoints: tuple[float, ...]

    task, is_learned, rough_reach, usual_curvature = "ordinal", True, 0.0, 1 / 3
    score_names: ClassVar = {
        "loss": say("Log loss"),
        "rps": say("Ranked probability score"),
        "distance": say("Classes off"),
        "accuracy": say("Accuracy"),
    }

    @classmethod
    def even(cls, classes: int) -> Self:
        return cls(classes, tuple(LOGIT(np.arange(1, classes) / classes).tolist()))

    def separated(self, absent: Array) -> Array:
        """Only a level whose rows are all in the first class, or all in the last."""
        found = np.zeros_like(absent)
        found[:, 0], found[:, -1] = absent[:, :-1].all(axis=1), absent[:, 1:].all(axis=1)
        return found

    @property
    def own(self) -> Array:
        return np.asarray(np.log(np.diff(self.cutpoints)))

    def with_own(self, own: Array) -> Self:
        reached = np.r_[0, np.exp(own.clip(*_LOG_GAPS)).cumsum()]
        reached += self.cutpoints[self._anchor] - reached[self._anchor]
        return replace(self, cutpoints=tuple(reached.tolist()))

    @property
    def is_stretched(self) -> bool:
        """Whether a gap has grown to its limit, as it does where the classes are separated."""
        return bool(self.own.max() > _LOG_GAPS[1] - 0.01)

    @cached_property
    def _anchor(self) -> int:
        return int(np.argmin(np.abs(self.cutpoints)))

    @cached_property
    def jacobian(self) -> Array:
        """∂cutpoints/∂own"""
        gaps = np.arange(self.classes - 2)
        sides = (np.arange(self.classes - 1)[:, None] > gaps) * 1.0 - (self._anchor > gaps)
        return np.asarray(sides * np.diff(self.cutpoints))

    @cached_property
    def _ends(self) -> tuple[Array, Array, Array]:
        """For each class: e^l, e^−u, and 1 − e^(l−u)."""
        cutpoints = np.clip(self.cutpoints, -_REACH, _REACH)
        spans = -np.expm1(-np.r_[np.inf, np.diff(self.cutpoints), np.inf])
        return np.r_[0, np.exp(cutpoints)], np.r_[np.exp(-cutpoints), 0], spans

    def _odds(self, z: Array, y: Array) -> tuple[Array, Array, Array]:
        """Of a class below y and of one above it, for z shaped (rows, any); and y as an index."""
        at, (lower, upper, _) = y.astype(np.intp), self._ends
        grown = np.exp(np.clip(z, -_REACH, _REACH, dtype=float))
        return lower[at][:, None] / grown, upper[at][:, None] * grown, at

    def _losses(self, below: Array, above: Array, at: Array) -> Array:
        return np.asarray(np.log1p(below + above + below * above) - np.log(self._ends[2])[at, None])

    def differentiate(self, z: Array, y: Array, w: Array) -> tuple[Array, Array]:
        below, above, at = self._odds(z[:, 0], y)
        loss, not_below, not_above = w @ self._losses(below, above, at), 1 + below, 1 + above
        below, above = below / not_below, above / not_above
        z[:, 0] = above - below
        return loss, w @ (below / not_below + above / not_above)

    def losses(self, z: Array, y: Array) -> Array:
        return self._losses(*self._odds(z, y))[:, 0]

    def curvature(self, z: Array, y: Array) -> Array:
        below, above, _ = self._odds(z[:, 0], y)
        second = below / np.square(1 + below) + above / np.square(1 + above)
        return np.asarray(second, z.dtype)[:, None, None]

    def own_derivatives(self, z: Array, y: Array, w: Array) -> OwnDerivatives:
        """The information is that of the cutpoints, in which the loss is convex."""
        below, above, at = self._odds(z[:, None], y)
        below, above, ends = below[:, 0], above[:, 0], np.pad(self.jacobian, ((1, 1), (0, 0)))
        # Classes run along the rows of these, and own parameters along the columns.
        lower, upper, push = ends[:-1], ends[1:], 1 / self._ends[2] - 1
        by_lower, by_upper = lower.T[:, at], upper.T[:, at]
        slopes = by_lower * (below / (1 + below) + push[at])
        slopes -= by_upper * (above / (1 + above) + push[at])
        bends = below / np.square(1 + below), above / np.square(1 + above)
        sums: list[Array] = [np.bincount(at, w * own, self.classes) for own in bends]
        sums.append(np.bincount(at, w, self.classes) * push * (1 + push))
        moves = zip([lower, upper, upper - lower], sums, strict=True)
        information = np.sum([x.T * own @ x for x, own in moves], axis=0)
        return OwnDerivatives(slopes.T, -(by_lower * bends[0] + by_upper * bends[1]).T, information)

    def null_margins(self, means: Array) -> Array:
        below = means.cumsum()[:-1].clip(1e-9, 1 - 1e-9)
        each = self.cutpoints - LOGIT(below)
        return np.array([np.average(each, weights=below * (1 - below))])

    def null_gradient(self, cross: Array) -> Array:
        return self.at_constant(self.null_margins(cross[0])[0], cross, 0.0)[1]

    def at_constant(self, z: float, cross: Array, square: float) -> tuple[float, Array]:
        slopes = np.full((self.classes, 1, 1), z)
        [loss], _ = self.differentiate(slopes, np.arange(self.classes), cross[0])
        return float(loss), (cross @ slopes[:, 0]).T

    def _log_chances(self, z: Array) -> Array:
        ends = np.r_[-np.inf, self.cutpoints, np.inf]
        outside = np.logaddexp(0, z - ends[1:]) + np.logaddexp(0, ends[:-1] - z)
        return np.asarray(np.log(self._ends[2]) - outside)

    def natural(self, z: Array) -> Array:
        logs = self._log_chances(z)
        return np.asarray(logs[..., 1:] - logs[..., :1])

    def mean(self, z: Array) -> Array:
        return np.asarray(np.exp(self._log_chances(z)))

    def cutpoint_slopes(self, z: Array) -> Array:
        """∂chances/∂cutpoints, (rows, classes, cutpoints). The margin undoes them all."""
        gaps = np.array(self.cutpoints) - z
        signs = np.eye(self.classes, self.classes - 1) - np.eye(self.classes, self.classes - 1, -1)
        return np.asarray((sigmoid(gaps) * sigmoid(-gaps))[:, None] * signs)

    def inverse_link(
        self, ops: Ops[V], z: Sequence[V], labels: Sequence[str], threshold: float
    ) -> list[V]:
        """Each chance is a product, so that it keeps its digits in either tail."""
        gaps = ops.step("gap", [ops.operate(cut, "-", z[-1]) for cut in self.cutpoints])
        sides = [side for gap in gaps for side in (gap, ops.operate(0.0, "-", gap))]
        sides = ops.step("side", [LOGIT.inverse(ops, side) for side in sides])
        spans = self._ends[2][1:-1].tolist()
        inner = (
            ops.operate(ops.operate(sides[2 * k + 1], "*", sides[2 * next_]), "*", span)
            for (k, next_), span in zip(pairwise(range(len(gaps))), spans, strict=True)
        )
        chances = ops.step("chance", [sides[0], *inner, sides[-1]])
        peak, *chances = ops.step("peak", [ops.call("greatest", *chances), *chances])
        return [ops.first_label([ops.operate(x, ">=", peak) for x in chances], labels), *chances]
