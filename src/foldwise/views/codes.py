"""Whether a number's effect is to be told as that of codes, and not as a trend."""

import numpy as np

from foldwise.inference.importance import Parts
from foldwise.numerics.arrays import Array

_JAGGED = 0.4  # von Neumann's ratio, halved: 1 where neighbours are unrelated, and 0 for a curve


def codes_of(parts: Parts, position: int) -> Array:
    """Empty, unless its values have effects of their own that say little of their neighbours'."""
    shape = parts.shapes.get((position,))
    if shape is None or not len(codes := np.array(shape.axes[0].codes)):
        return np.zeros(0)
    z = parts.contribution((position,), {position: codes})
    is_jagged = np.square(np.diff(z, axis=0)).mean() > 2 * _JAGGED * z.var(axis=0, ddof=1).mean()
    return codes if is_jagged else codes[:0]
