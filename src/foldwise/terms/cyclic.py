"""The axis of a number that comes round again, as the hour of the day does."""

import numpy as np

from foldwise.numerics.arrays import Array
from foldwise.numerics.interpolation import locate
from foldwise.terms.axis import Axis, Distribution, principal, rounded

_ROWS_PER_KNOT, _SEGMENTS = 8, (24, 122)  # at most, a knot for every third day of a year


def cycle_segments(observations: float) -> int:
    return int(np.clip(observations / _ROWS_PER_KNOT, *_SEGMENTS))


def cyclic_knots(seen: Distribution, period: float, segments: int) -> Array:
    """From 0 to the period, which are one place. Few values, such as whole hours, each get one."""
    if 3 <= len(seen.values) <= segments and np.diff(seen.values).min() > period / segments / 4:
        inner = seen.values[(seen.values > 1e-6 * period) & (seen.values < (1 - 1e-6) * period)]
    else:
        inner = np.linspace(0, period, segments + 1)[1:-1]
        inner = rounded(inner, np.full(len(inner), period / segments))
    return np.concatenate([[0], inner, [period]])


def cyclic_axis(position: int, seen: Distribution, knots: Array, *, for_pair: bool) -> Axis:
    """The rough prior penalises first differences around the circle. Its modes are waves, and the
    smooth prior has the squares of their variances."""
    count, (left, share) = len(knots), locate(knots, seen.values)
    hats = np.zeros((len(left), count))
    hats[np.arange(len(left)), left], hats[np.arange(len(left)), left + 1] = 1 - share, share
    mass, products = seen.shares @ hats, hats.T @ (seen.shares[:, None] * hats)
    # A walk from knot to knot that ends where it began: a Brownian bridge.
    steps = np.diff(knots) / knots[-1]
    walk = (np.tri(count, count - 1, -1) - (knots / knots[-1])[:, None]) * np.sqrt(steps)
    waves, variances = principal(walk - mass @ walk / mass.sum(), products)
    modes, spectra = np.pad(waves, ((0, len(seen.apart)), (0, 0))), np.array([variances] * 2)
    spectra[1] **= 2
    axis = Axis(position, modes, spectra, np.r_[mass, seen.apart_shares], knots, seen.apart)
    return axis.finished(for_pair=for_pair, period=float(knots[-1]))
