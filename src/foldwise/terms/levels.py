"""A long label. Its block of the cross-products is diagonal, so the fit eliminates it."""

from dataclasses import dataclass

import numpy as np

from foldwise.numerics.arrays import Array
from foldwise.terms.readings import Readings
from foldwise.terms.term import Term


@dataclass(frozen=True, eq=False)
class Levels(Term):
    """An effect for each level of one of the design's labels."""

    parameter_of: Array  # each level's; −1 for one that has none, as a baseline
    columns: Array  # positions among the design's terms

    @property
    def width(self) -> int:
        return len(self.columns)

    def parameters(self, readings: Readings) -> Array:
        """Each row's."""
        return np.asarray(self.parameter_of[readings[self.inputs[0]]])


@dataclass(frozen=True, eq=False)
class FixedEffect(Term):
    """An effect with no penalty for each level of a label that stands behind a formula's `|`."""

    label: int  # among the absorbed ones
    span: slice  # of its levels, among those of all absorbed labels

    @property
    def width(self) -> int:
        return int(self.span.stop - self.span.start)

    def parameters(self, readings: Readings) -> Array:
        assert readings.block.absorbed is not None
        return np.asarray(readings.block.absorbed[:, self.label] - self.span.start)


@dataclass(frozen=True, eq=False)
class RandomIntercept(FixedEffect):
    """The same for `(1 | group)`, whose effects have a normal prior of a learned size."""
