"""Quantiles and tail areas. `df` of None means the normal distribution."""

import numpy as np
from scipy import special

from foldwise.numerics.arrays import Array


def critical_value(level: float, df: float | None) -> float:
    """The half-width of a two-sided interval, in standard errors."""
    upper = (1 + level) / 2
    return float(special.ndtri(upper) if df is None else special.stdtrit(df, upper))


def two_sided_p(statistic: Array, df: float | None) -> Array:
    tail = -np.abs(statistic)
    return np.asarray(2 * (special.ndtr(tail) if df is None else special.stdtr(df, tail)))


def f_tail(statistic: float, numerator_df: float, denominator_df: float) -> float:
    return float(special.fdtrc(numerator_df, denominator_df, statistic))


def chi_square_tail(statistic: float, df: float) -> float:
    return float(special.chdtrc(df, statistic))


def weighted_quantiles(values: Array, w: Array, levels: Array | float) -> Array:
    """Each value stands at the middle of its weight, and levels between them are interpolated."""
    order = np.argsort(values, kind="stable")
    middles = (w[order].cumsum() - w[order] / 2) / w.sum()
    return np.asarray(np.interp(levels, middles, values[order]))


def extended(x: Array | float, knots: Array, values: Array) -> Array:
    """Linear interpolation that carries straight on beyond the first and the last knot."""
    left = np.clip(np.searchsorted(knots, x) - 1, 0, len(knots) - 2)
    share = (x - knots[left]) / (knots[left + 1] - knots[left])
    return np.asarray(values[left] + share * (values[left + 1] - values[left]))
