"""How much noisier than the usual row a row is, by its columns and its weight."""

import numpy as np
import polars as pl
from msgspec import Struct

from foldwise.columns.inputs import Input, LabelInput, NumberInput, transformed
from foldwise.numerics.arrays import Array
from foldwise.reading.levels import LevelLookup
from foldwise.reading.table import Locate


class NoiseFactors(Struct, frozen=True, omit_defaults=True):
    """What one input multiplies the size of the noise by.

    A label has a factor for each level and then one for an unseen level. A number has one up to
    each of its `edges`, one above the last, and one for a missing value.
    """

    input: int
    factors: tuple[float, ...]
    edges: tuple[float, ...] | None = None  # None for a label

    def __post_init__(self) -> None:
        edges = list(self.edges or ())
        is_whole = self.edges is None or len(self.factors) == len(edges) + 2
        if not (is_whole and edges == sorted(set(edges)) and min(self.factors, default=0) > 0):
            raise ValueError("wrong factors of the noise")

    def at(self, values: Array) -> Array:
        return np.array(self.factors)[places(values, self.edges)]

    def usual(self, entry: Input) -> float:
        """For a table that lacks the column: the factor that gives the average variance."""
        shares = entry.shares if isinstance(entry, LabelInput) else None  # bins are about even
        return float(np.sqrt(np.average(np.square(self.factors[:-1]), weights=shares)))

    def of(self, entry: Input, column: pl.Series, locate: Locate) -> Array:
        if isinstance(entry, LabelInput):
            return self.at(LevelLookup(entry.levels)(column))
        assert isinstance(entry, NumberInput)
        return self.at(transformed(column, entry.transforms, locate))


class Precision(Struct, frozen=True):
    """The noise's variance is proportional to the weight in `column` to the power of −`power`."""

    column: str
    power: float
    unit: float  # the weight that leaves the noise as it is
    usual: float  # for a new row that gives none: the weight with the average variance

    def __post_init__(self) -> None:
        if not (0 < self.power <= 1 and self.unit > 0 and self.usual > 0):
            raise ValueError("wrong precision")

    def at(self, weights: Array) -> Array:
        known = np.where(weights > 0, weights, self.usual)
        return np.asarray((self.unit / known) ** (self.power / 2))


def places(values: Array, edges: tuple[float, ...] | None) -> Array:
    """Positions among an input's factors."""
    if edges is None:
        return values
    return np.where(np.isnan(values), len(edges) + 1, np.searchsorted(edges, values))
