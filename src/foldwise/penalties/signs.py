"""Bounds at zero. A sign of +1 allows b ≥ 0, −1 allows b ≤ 0, and 0 allows any value."""

import numpy as np

from foldwise.numerics.arrays import Array


def within_signs(b: Array, signs: Array) -> Array:
    """The nearest point that the signs allow."""
    return np.where(b * signs < 0, 0.0, b) if signs.any() else b


def allowed_pull(gradient: Array, signs: Array) -> Array:
    """How hard the loss pulls each parameter off zero, in a direction that it may take."""
    return np.abs(within_signs(gradient, -signs))


def held_at_zero(b: Array, signs: Array) -> Array:
    return np.asarray((signs != 0) & (b == 0))
