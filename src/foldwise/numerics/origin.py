"""Where to measure a column from."""

import numpy as np

from foldwise.numerics.arrays import Array


def choose_origin(
    centre: Array, spread: Array, always: Array | bool = False
) -> tuple[Array, Array]:
    """A shift and a scale that keep products of columns accurate, and round no value themselves.

    The scale is a power of two and the shift a small multiple of one. A column that is near zero
    and of moderate size is left alone, unless it is to be raised to powers (`always`).
    """
    power = np.exp2(np.round(np.log2(np.where(spread > 0, spread, np.abs(centre) + (centre == 0)))))
    shift = np.round(centre / power * 16) * power / 16
    shift = np.where(spread > 0, shift * (always | (np.abs(centre) > spread)), centre)
    return shift, np.where(always | (np.abs(np.log2(power)) > 10), power, 1.0)
