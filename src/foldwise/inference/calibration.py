"""Learning prediction intervals from the errors that the folds made on rows they never saw.

An error's centre and size are followed closely along the predictions. The shape of its
distribution needs more rows, so that comes from a wider window of errors put on one scale.
"""

import numpy as np
from scipy.special import ndtri

from foldwise.model.schema import ErrorQuantiles
from foldwise.numerics.arrays import Array
from foldwise.numerics.distributions import extended, weighted_quantiles

FEWEST_ROWS = 300
_TAILS = (0.0005, 0.005, 0.025, 0.05, 0.1, 0.25)
_LEVELS = np.array([*_TAILS, 0.5, *(round(1 - tail, 4) for tail in reversed(_TAILS))])
_MOST_BINS, _ROWS_PER_BIN = 20, 80
_WINDOW_ROWS, _WINDOW_SHARE = 400, 0.15
_MOST_SCORE_BINS, _SCORES_PER_BIN = 10, 500


def error_quantiles(
    predicted: Array, errors: Array, w: Array, *, never_negative: bool
) -> ErrorQuantiles:
    """All on the fitted scale. It takes `has_enough_rows` to know the tails."""
    order = np.argsort(predicted, kind="stable")
    z, errors, w = predicted[order], errors[order], w[order]
    even = np.linspace(0, len(z), min(_MOST_BINS, len(z) // _ROWS_PER_BIN), endpoint=False)
    if len(z) >= 2 * _MOST_BINS * _ROWS_PER_BIN:  # errors change fastest at the two ends
        even = np.r_[even, _ROWS_PER_BIN, len(z) - _ROWS_PER_BIN]
    starts = np.unique(np.searchsorted(z, z[even.astype(int)]))  # equal predictions stay together
    bins = list(map(slice, starts, [*starts[1:], len(z)]))

    def medians(values: Array) -> Array:
        return np.array([weighted_quantiles(values[rows], w[rows], 0.5) for rows in bins])

    knots, centres = medians(z), medians(errors)
    errors = errors - np.interp(z, knots, centres)
    sizes = np.array([_typical_size(errors[rows], w[rows]) for rows in bins])
    sizes = np.maximum(sizes, 1e-3 * sizes.mean() + 1e-300)
    errors /= np.interp(z, knots, sizes)
    table = []
    for rows, centre, size in zip(bins, centres, sizes, strict=True):
        width = min(len(z), max(_WINDOW_ROWS, int(_WINDOW_SHARE * len(z)), rows.stop - rows.start))
        first = np.clip((rows.start + rows.stop - width) // 2, 0, len(z) - width)
        window = slice(first, first + width)
        table.append(tuple((centre + size * _quantiles(errors[window], w[window])).tolist()))
    levels = tuple(_LEVELS.tolist())
    return ErrorQuantiles(levels, tuple(knots.tolist()), tuple(table), never_negative)


def score_quantiles(z: Array, scores: Array, w: Array) -> ErrorQuantiles:
    """The same for normal scores, which change so little along the margins that wide bins do."""
    count = int(np.clip(_effective_rows(w) // _SCORES_PER_BIN, 1, _MOST_SCORE_BINS))
    edges = weighted_quantiles(z, w, np.arange(1, count) / count)
    places = np.searchsorted(edges, z)  # equal margins stay together
    bins = [rows for place in range(count) if (rows := places == place).sum() >= _ROWS_PER_BIN]
    knots = tuple(float(weighted_quantiles(z[rows], w[rows], 0.5)) for rows in bins)
    table = tuple(tuple(_quantiles(scores[rows], w[rows]).tolist()) for rows in bins)
    return ErrorQuantiles(tuple(_LEVELS.tolist()), knots, table, never_negative=True)


def has_enough_rows(w: Array) -> bool:
    return len(w) >= FEWEST_ROWS and _effective_rows(w) >= FEWEST_ROWS / 2


def _effective_rows(w: Array) -> float:
    return float(w.sum() ** 2 / (w @ w))


def _typical_size(errors: Array, w: Array) -> float:
    """The mean absolute error, with the largest few held back so that none decides it alone."""
    sizes = np.abs(errors)
    return float(np.average(np.minimum(sizes, weighted_quantiles(sizes, w, 0.95)), weights=w))


def _quantiles(errors: Array, w: Array) -> Array:
    """Levels beyond the rows' reach carry on from the last two that are within it."""
    rows = _effective_rows(w)
    levels = _LEVELS[np.minimum(_LEVELS, 1 - _LEVELS) >= min(1 / rows, 0.1)]
    # A new row falls below the k-th of n with a chance of k / (n + 1).
    found = weighted_quantiles(errors, w, (levels * (rows + 1) - 0.5) / rows)
    return extended(ndtri(_LEVELS), ndtri(levels), found)
