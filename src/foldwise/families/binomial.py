"""One of two classes: logistic regression."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from foldwise.families.categorical import Categorical
from foldwise.families.family import MODELS_TO_VECTORISE
from foldwise.families.links import CLOGLOG, IDENTITY, LOG, PROBIT
from foldwise.numerics.arrays import Array
from foldwise.numerics.ops import Ops, V, exp
from foldwise.numerics.workspace import scratch_like

# Beyond this margin log(1 + exp(z)) is z to the last bit, and exp(z) still fits a float32.
_SATURATED = 40.0


@dataclass(frozen=True)
class Binomial(Categorical):
    """loss = log(1 + exp(z)) − y z, for y of 0 or 1"""

    classes = 2
    other_links, mean_range = (PROBIT, CLOGLOG, LOG, IDENTITY), (1e-6, 1 - 1e-6)

    def differentiate(self, z: Array, y: Array, w: Array) -> tuple[Array, Array]:
        # Working with the odds of the wrong class keeps tiny errors from rounding to zero.
        sign = (1 - 2 * y).astype(z.dtype)[:, None]
        wrong = z[:, 0]
        wrong *= sign
        excess: Array | float = 0.0
        if wrong.max() > _SATURATED:
            excess = w @ np.maximum(wrong - _SATURATED, 0)
            np.minimum(wrong, _SATURATED, out=wrong)
        np.exp(wrong, out=wrong)
        spare = np.log1p(wrong, out=scratch_like("loss", wrong))
        loss = w @ spare + excess
        np.add(wrong, 1, out=spare)
        wrong /= spare
        curvature = w @ np.divide(wrong, spare, out=spare)
        wrong *= sign
        return loss, curvature

    def differentiate_compiled(self, z: Array, y: Array, w: Array) -> tuple[Array, Array]:
        from foldwise.families.compiled_losses import binomial

        return (binomial if z.shape[2] >= MODELS_TO_VECTORISE else self.differentiate)(z, y, w)

    def losses(self, z: Array, y: Array) -> Array:
        return np.asarray(np.logaddexp(0, (1 - 2 * y) * z[:, 0]))

    def curvature(self, z: Array, y: Array) -> Array:
        small = np.exp(-np.abs(z))
        return np.asarray(small / np.square(1 + small))[:, None]

    def inverse_link(
        self, ops: Ops[V], z: Sequence[V], labels: Sequence[str], threshold: float
    ) -> list[V]:
        peak, *z = ops.step("peak", [ops.call("greatest", *z), *z])  # so no exponent is above 0
        against, odds = ops.step("odds", [exp(ops, ops.operate(x, "-", peak)) for x in z])
        chance = ops.operate(odds, "/", ops.operate(against, "+", odds))
        return self.outcomes_at(ops, chance, labels, threshold)

    def outcomes_at(self, ops: Ops[V], mean: V, labels: Sequence[str], threshold: float) -> list[V]:
        sides = [ops.operate(mean, side, threshold) for side in ("<", ">=")]
        return [ops.first_label(sides, labels), mean]

    def hold_fixed(self, free: Array, means: Array, unpenalised: Array) -> None:
        free &= means.all()
