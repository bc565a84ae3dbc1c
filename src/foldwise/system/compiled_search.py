"""Counting the knots at or below each value. Importing this loads Numba."""

import numpy as np

from foldwise.system.compiling import compiled


@compiled
def count_passed(knots: np.ndarray, x: np.ndarray) -> np.ndarray:
    """As `searchsorted` from the right. Comparing with every knot beats guessing at branches."""
    counts = np.zeros(len(x), np.intp)
    for start in range(0, len(x), 1024):
        own, values = counts[start : start + 1024], x[start : start + 1024]
        for knot in knots:
            for i in range(len(values)):
                own[i] += values[i] >= knot
    return counts
