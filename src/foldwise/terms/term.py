"""What every term provides. A model is link(mean) = offset + the sum of its terms."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field

import numpy as np

from foldwise.numerics.arrays import Array

Key = tuple[str, tuple[int, ...]]
# A term's few nonzeros in each row: for each slot, the rows' cells and their values there.
Entries = list[tuple[Array, Array | float]]


@dataclass(frozen=True, eq=False)
class Term(ABC):
    """Some parameters that share a penalty, and the columns that they multiply.

    The penalty is a normal prior. Parameter j has the variance Σ over components c of
    size[c] · spectra[c, j], and the fit learns the sizes. Or else it has a fixed `ridge`.
    """

    kind: str  # terms of one kind are expected to be of about one size
    inputs: tuple[int, ...]  # positions among the design's numbers and then its labels
    # Each parameter's penalty, beside the mean loss, unless that is to be learned.
    ridge: Array | None = field(default=None, kw_only=True)

    @property
    def key(self) -> Key:
        return self.kind, self.inputs

    @property
    @abstractmethod
    def width(self) -> int:
        """The number of parameters."""

    @property
    def spectra(self) -> Array:
        return np.ones((1, self.width))

    def rises(self, number: int, knots: Array) -> tuple[Array, Array] | None:
        """How each column rises with a number from knot to knot, if it depends on that.

        The rise is `along` (steps, width) times a row of `across` (other places, width).
        """
        return None
