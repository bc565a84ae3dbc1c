"""Arrays that a thread reuses for every block, since fresh pages can cost more than the sums."""

import math
import threading

import numpy as np
from numpy.typing import DTypeLike

from foldwise.numerics.arrays import Array

_own = threading.local()


def scratch(name: str, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Uninitialised, and valid until this thread next asks for `name`."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if len(vars(_own).get(name, ())) < size:
        vars(_own)[name] = np.empty(size, np.uint8)
    return np.ndarray(shape, dtype, vars(_own).get(name))


def scratch_like(name: str, model: Array, dtype: DTypeLike | None = None) -> Array:
    """In the memory order of `model`."""
    if model.strides[0] < model.strides[-1]:
        return scratch(name, model.shape[::-1], dtype or model.dtype).T
    return scratch(name, model.shape, dtype or model.dtype)
