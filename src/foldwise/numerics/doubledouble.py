"""Arithmetic on pairs (high, low) of float arrays, good to about 32 digits on any platform."""

import numpy as np

from foldwise.numerics.arrays import Array

Pair = tuple[Array, Array]


def _two_sum(a: Array, b: Array) -> Pair:
    """a + b and its rounding error (Knuth)."""
    total = a + b
    b_part = total - a
    return total, (a - (total - b_part)) + (b - b_part)


def _halves(a: Array) -> Pair:
    """Two 26-bit halves, whose products are exact (Veltkamp)."""
    spread = a * (2.0**27 + 1)
    high = spread - (spread - a)
    return high, a - high


def add(a: Pair, b: Pair) -> Pair:
    high, error = _two_sum(a[0], b[0])
    return _two_sum(high, error + (a[1] + b[1]))


def multiply(a: Pair, b: Pair) -> Pair:
    high = a[0] * b[0]
    (a1, a2), (b1, b2) = _halves(a[0]), _halves(b[0])
    error = ((a1 * b1 - high) + a1 * b2 + a2 * b1) + a2 * b2
    return _two_sum(high, error + (a[0] * b[1] + a[1] * b[0]))


def total(a: Pair) -> Pair:
    """The sum along the first axis, by pairs."""
    high, low = a
    while len(high) > 1:
        half = len(high) // 2
        summed = add((high[:half], low[:half]), (high[half : 2 * half], low[half : 2 * half]))
        high = np.concatenate([summed[0], high[2 * half :]])
        low = np.concatenate([summed[1], low[2 * half :]])
    return high[0], low[0]


def exact(a: Array) -> Pair:
    return a, np.zeros_like(a)
