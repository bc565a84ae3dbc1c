"""Weights with enough digits that a reader who multiplies them out gets the prediction.

Three digits are too few beside a column of years, where w·x and b are large and nearly cancel.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from foldwise.formatting import LARGEST_IN_FULL
from foldwise.lab.controls import denoised, short
from foldwise.lab.examples import Example
from foldwise.numerics.arrays import Array

_CLOSE = 0.005  # how far rounding may move a prediction, in the target's standard deviations
_MOST_DIGITS = 15


def rounded(values: ArrayLike, digits: int) -> Array:
    """To so many significant digits, but like `short` it keeps whole units below a million."""

    def one(value: float) -> float:
        is_whole = 10**digits <= abs(value) < 1e6
        return float(f"{value:.0f}" if is_whole else f"{value:.{digits}g}")

    return np.asarray(np.vectorize(one)(values))


def in_full(value: float) -> str:
    """Every digit of a `rounded` value."""
    size = abs(value)
    is_cut_by_short = size % 1 if size < 1e6 else size != rounded(size, 7)
    if 999 < size < LARGEST_IN_FULL and is_cut_by_short:
        return f"{value:,.{_MOST_DIGITS}g}".replace("-", "−")
    return short(value, _MOST_DIGITS)


def rounded_model(example: Example, w: Array, b: ArrayLike) -> tuple[Array, float]:
    """`w` and `b` are in the columns' own units."""
    design = np.column_stack([example.x, np.ones(len(example.y))])
    model = denoised(np.append(w, b), example.y.std() / np.abs(design).max(axis=0))
    model = _fewest_digits(example, model, 3, lambda change: design @ change)
    return model[:-1], float(model[-1])


def rounded_rows(example: Example, rows: int, weights: Array) -> Array:
    """The first rows of X, for use with any of `weights`, which is (models, features)."""
    return _fewest_digits(example, example.x[:rows], 4, lambda change: change @ weights.T)


def target_digits(example: Example) -> int:
    """Enough to tell the rows' targets apart."""
    size, spread = np.floor(np.log10([np.abs(example.y).max(), example.y.std()]))
    return max(3, 2 + int(size - spread))


def _fewest_digits(
    example: Example, values: Array, least: int, moves: Callable[[Array], Array]
) -> Array:
    for digits in range(least, _MOST_DIGITS + 1):
        near = rounded(values, digits)
        if np.abs(moves(near - values)).max() <= _CLOSE * example.y.std():
            break
    return near
