"""Array types, sums that can be merged, and a few functions that NumPy lacks."""

from dataclasses import fields, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Sparse: TypeAlias = Any  # a SciPy sparse array; SciPy ships no types

EPSILON = float(np.finfo(float).eps)


class Additive:
    """For a dataclass whose fields all add up."""

    def __add__(self: Any, other: Any) -> Any:
        sums = {f.name: getattr(self, f.name) + getattr(other, f.name) for f in fields(self)}
        return replace(self, **sums)


def x_log_x(x: Array) -> Array:
    """With its limit of 0 at 0."""
    return np.asarray(x * np.log(x * (x > 0) + (x <= 0)))  # np.where is three times as slow


def scramble(values: Array, seed: int = 0) -> Array:
    """A well-mixed 64-bit hash of integers (the SplitMix64 finaliser), the same everywhere."""
    mixed = values.astype(np.uint64) + np.uint64((seed + 1) * 0x9E3779B97F4A7C15 % 2**64)
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.asarray(mixed ^ (mixed >> np.uint64(31)))


def to_digits(values: Array, digits: int) -> Array:
    """Rounded to so many digits of the largest, so that they are short when written."""
    decimals = digits - 1 - int(np.floor(np.log10(np.abs(values).max(initial=0) + 1e-300)))
    return values if abs(decimals) > 300 else values.round(decimals) + 0.0
