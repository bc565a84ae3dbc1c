"""How a new count, amount or share varies about its predicted mean."""

from typing import TYPE_CHECKING

import numpy as np
from msgspec import Struct

from foldwise.families import Family
from foldwise.numerics.arrays import Array
from foldwise.numerics.logits import sigmoid

if TYPE_CHECKING:
    from foldwise.numerics.observations import Distribution

LARGEST_LOG, _LARGEST_LOG_ODDS = 200.0, 30.0
_LEAST_POWER = 1.1  # a Poisson model of amounts that are not whole is taken as Tweedie's


class VariancePart(Struct, frozen=True):
    """factor · mean^mean_power · size^size_power

    With a log link, the size is exp(offset), such as an exposure. For a share it is the trials,
    and mean · (1 − mean) takes the place of the mean.
    """

    factor: float
    mean_power: float
    size_power: float

    def __post_init__(self) -> None:
        if not (self.factor >= 0 and 1 <= self.mean_power <= 2 and -1 <= self.size_power <= 0):
            raise ValueError("wrong part of the variance")


class Spread(Struct, frozen=True, omit_defaults=True):
    """The variance is the sum of the `parts`, beyond what counting alone gives to whole numbers."""

    parts: tuple[VariancePart, ...] = ()
    is_whole: bool = False  # whether the target is a count, or successes out of trials
    usual_trials: float = 1.0  # for a new row that does not give its own
    edge: float = 0.0  # a bare share that is nearer than this to 0 or 1 is exactly that

    def __post_init__(self) -> None:
        if not (self.usual_trials > 0 and 0 <= self.edge <= 0.5):
            raise ValueError("wrong spread")

    def relative_variance(self, family: Family, z: Array, log_size: Array) -> Array:
        """The sum of the `parts` over the square of the mean's slope in the margin `z`."""
        log_slope, total = np.log(mean_and_slope(family, z)[1]), np.zeros(len(z))
        for part in self.parts:
            exponent = (part.mean_power - 2) * log_slope + part.size_power * log_size
            total += part.factor * np.exp(exponent.clip(-LARGEST_LOG, LARGEST_LOG))
        return total

    def distribution(
        self, family: Family, z: Array, log_size: Array, doubt: Array | float = 0.0
    ) -> "Distribution":
        """Of a new observation. `doubt` is the variance of the margins `z` themselves."""
        from foldwise.numerics import observations  # SciPy is slow to import

        mean, slope = mean_and_slope(family, z)
        relative = self.relative_variance(family, z, log_size) + doubt + 1e-12
        if not family.has_log_link:
            if self.is_whole:
                return observations.Successes(mean, relative * slope**2, np.exp(log_size))
            return observations.Shares(mean, relative * slope**2, self.edge)
        if self.is_whole:
            return observations.Counts(mean, relative + 1 / mean)
        return observations.Amounts(mean, relative, max(family.power, _LEAST_POWER))


def mean_and_slope(family: Family, z: Array) -> tuple[Array, Array]:
    """The mean and its derivative in the margin, both kept clear of the ends of their range."""
    if family.has_log_link:
        mean = np.exp(z.clip(-LARGEST_LOG, LARGEST_LOG))
        return mean, mean
    mean = sigmoid(z.clip(-_LARGEST_LOG_ODDS, _LARGEST_LOG_ODDS))
    return mean, mean * (1 - mean)
