"""An amount that may be zero, with a log link and a variance of φ·μᵖ for a power p from 1 to 2.

With μ = exp(z), the loss is a rising part, a falling part and a constant:

    μ²⁻ᵖ / (2 − p)  +  y μ¹⁻ᵖ / (p − 1)  −  y²⁻ᵖ / ((p − 1)(2 − p))

Poisson and gamma are its limits at 1 and 2, where one part becomes a straight line in z.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from foldwise.families.by_deviance import ByDeviance
from foldwise.families.family import MODELS_TO_VECTORISE
from foldwise.families.links import LOG
from foldwise.messages import say
from foldwise.numerics.arrays import Array
from foldwise.numerics.workspace import scratch

USUAL_POWER = 1.5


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

    task, link = "tweedie", LOG
    target_rule = say("The target of a tweedie model must be 0 or more.")
    estimates_dispersion = True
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
        return self._totals(rising, falling, straight, summed_constant(y.clip(0), w, self.power))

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
        return self._summed_loss(self.null_margins(learned)[0], sums)

    def _summed_loss(self, z: float, sums: Array) -> float:
        # At either limit, the straight part's slope is the one part that stays constant.
        slope = sums[1] * (self.power == 2) - sums[0] * (self.power == 1)
        return max(0.0, 2 * float(self.curved(*self._at(z, sums)) + slope * z + sums[2]))

    def null_gradient(self, cross: Array) -> Array:
        return np.subtract(*self._at(self.null_margins(cross[0])[0], cross.T))[None]

    def at_constant(self, z: float, cross: Array, square: float) -> tuple[float, Array]:
        return self._summed_loss(z, cross[0]), np.subtract(*self._at(z, cross.T))[None]

    def unit(self, means: Array, square: float, *, centred: bool) -> float:
        return float(np.sqrt(self._at(self.null_margins(means)[0], means)[0]))

    def log_likelihood(self, loss: float, rows: float, constant: float = 0.0) -> float:
        return np.nan  # the density has no closed form
