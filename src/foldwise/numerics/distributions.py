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
