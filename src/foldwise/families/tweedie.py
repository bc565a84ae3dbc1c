"""An amount that may be zero, with a log link and a variance of φ·μᵖ for a power p from 1 to 2.

With μ = exp(z), the loss is a rising part, a falling part and a constant:

    μ²⁻ᵖ / (2 − p)  +  y μ¹⁻ᵖ / (p − 1)  −  y²⁻ᵖ / ((p − 1)(2 − p))

Poisson and gamma are its limits at 1 and 2, where one part becomes a straight line in z.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from foldwise.families.by_deviance import ByDeviance
from foldwise.families.family import MODELS_TO_VECTORISE
from foldwise.numerics.arrays import Array
from foldwise.numerics.ops import Ops, V, exp
from foldwise.numerics.workspace import scratch

USUAL_POWER = 1.5
_LARGEST_MARGIN = 700.0  # of a prediction, so that it is finite


def _reach(z: Array) -> int:
    """The largest exponent at which sums of an exponential, and of its square, stay in range."""
    return 40 if z.dtype == np.float32 else 300


def exponential(z: Array, rate: float, name: str) -> Array:
    """exp(rate·z) in scratch memory, with the exponent held within its reach."""
    reach = _reach(z)
    out = np.multiply(z, rate, out=scratch(name, z.shape, z.dtype))
    return np.asarray(np.exp(np.clip(out, -reach, reach, out=out), out=out))


@dataclass(frozen=True)
class Tweedie(ByDeviance):
    """Its targets are y·e^((1−p)·offset), e^((2−p)·offset), the rest of the loss, and y > 0.

    Their sums give the loss of any constant margin, so the baseline needs no pass.
    """

    power: float = USUAL_POWER
    is_expected: bool = False

    task = "tweedie"
    ratio_name = "rate ratio"
    range_words = "0 or more"
    has_log_link = estimates_dispersion = True
    most_curvature = 4.0  # it has no bound, so descent shortens the steps that fail
    rough_reach = 20.0

    @property
    def sides(self) -> slice | None:
        return slice(3, None) if self.power < 2 else None

    @property
    def expected(self) -> Self:
        return replace(self, is_expected=True)

    def allows(self, y: Array) -> Array:
        return np.asarray(y >= 0)

    def parts(self, z: Array, y: Array) -> tuple[Array, Array]:
        """μ²⁻ᵖ and y μ¹⁻ᵖ. The loss's slope is the first less the second."""
        falling = exponential(z, 1 - self.power, "falling")
        falling *= y.astype(z.dtype, copy=False)
        return exponential(z, 2 - self.power, "rising"), falling

    def constant(self, y: Array) -> Array:
        """What makes the loss zero where μ = y."""
        return np.asarray(y ** (2 - self.power) / ((1 - self.power) * (2 - self.power)))

    def straight(self, z: Array, y: Array) -> Array:
        """The part of the loss that is a straight line in z, where there is one."""
        return np.zeros_like(z)

    def curved(self, rising: Array, falling: Array) -> Array:
        """The part of the loss that its `parts`, or sums of them, make."""
        return np.asarray(rising / (2 - self.power) + falling / (self.power - 1))

    def half_deviance(self, z: Array, y: Array) -> Array:
        return np.asarray(self.curved(*self.parts(z, y)) + self.straight(z, y) + self.constant(y))

    def targets(self, y: Array, offset: Array | None = None) -> Array:
        z = np.zeros(len(y)) if offset is None else offset[:, 0]
        rising, falling = self.parts(z, y)
        return np.column_stack([falling, rising, self.straight(z, y) + self.constant(y), y > 0])

    def differentiate(self, z: Array, y: Array, w: Array) -> tuple[Array, Array]:
        return self._totals(*self._summed_parts(z, y, w), w @ self.constant(y))

    def differentiate_compiled(self, z: Array, y: Array, w: Array) -> tuple[Array, Array]:
        from foldwise.families.compiled_losses import summed_constant, tweedie

        if z.shape[2] < MODELS_TO_VECTORISE:
            rising, falling, straight = self._summed_parts(z, y, w)
        else:
            rising, falling, straight = tweedie(z, y, w, self.power, _reach(z))
        return self._totals(rising, falling, straight, summed_constant(y, w, self.power))

    def _summed_parts(self, z: Array, y: Array, w: Array) -> tuple[Array, Array, Array | float]:
        """Overwrite `z` with the slope. Return the weighted sums of the `parts` and `straight`."""
        margins = z[:, 0]
        straight = self.summed_straight(margins, y, w)
        rising, falling = self.parts(margins, y[:, None])
        np.subtract(rising, falling, out=margins)
        return w @ rising, w @ falling, straight

    def summed_straight(self, z: Array, y: Array, w: Array) -> Array | float:
        """w @ `straight`, for each model."""
        return 0.0

    def _totals(
        self, rising: Array, falling: Array, straight: Array | float, constant: Array | float
    ) -> tuple[Array, Array]:
        rising, falling = rising.astype(float), falling.astype(float)
        return self.curved(rising, falling) + straight + constant, self._second(rising, falling)

    def _second(self, rising: Array, falling: Array) -> Array:
        return np.asarray((2 - self.power) * rising + (self.power - 1) * falling)

    def curvature(self, z: Array, y: Array) -> Array:
        rising, falling = self.parts(z, y[:, None, None])
        second = rising + np.zeros_like(z) if self.is_expected else self._second(rising, falling)
        return second.astype(z.dtype, copy=False)[:, None]

    def null_margins(self, means: Array) -> Array:
        return self.link(np.maximum(means[:1] / means[1], 1e-130))

    def _at(self, z: float, sums: Array) -> tuple[Array, Array]:
        """The sums of the `parts` where every margin is z and the offset."""
        return sums[1] * np.exp((2 - self.power) * z), sums[0] * np.exp((1 - self.power) * z)

    def null_loss(self, learned: Array, sums: Array, squares: float, weight: float) -> float:
        z = self.null_margins(learned)
        # At either limit, the straight part's slope is the one part that stays constant.
        slope = sums[1] * (self.power == 2) - sums[0] * (self.power == 1)
        return max(0.0, 2 * float(self.curved(*self._at(z[0], sums)) + slope * z[0] + sums[2]))

    def null_gradient(self, cross: Array) -> Array:
        return np.subtract(*self._at(self.null_margins(cross[0])[0], cross.T))[None]

    def at_zero(self, cross: Array, square: float) -> tuple[float, Array]:
        loss = self.null_loss(np.ones(2), cross[0], square, 1.0)
        return loss, (cross[:, 1] - cross[:, 0])[None]

    def unit(self, means: Array, square: float, *, centred: bool) -> float:
        return float(np.sqrt(self._at(self.null_margins(means)[0], means)[0]))

    def link(self, means: Array) -> Array:
        return np.asarray(np.log(means))

    def mean(self, z: Array) -> Array:
        return np.asarray(np.exp(np.minimum(z, _LARGEST_MARGIN, dtype=float)))

    def inverse_link(
        self, ops: Ops[V], z: Sequence[V], labels: Sequence[str], threshold: float
    ) -> list[V]:
        too_large = ops.operate(z[0], ">", _LARGEST_MARGIN)
        return [exp(ops, ops.where(too_large, _LARGEST_MARGIN, z[0]))]

    def log_likelihood(self, loss: float, rows: float, constant: float = 0.0) -> float:
        return np.nan  # the density has no closed form
