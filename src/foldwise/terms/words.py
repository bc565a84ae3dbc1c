"""A text: thousands of columns with a few nonzeros a row, and one penalty for them all."""

from dataclasses import dataclass

from foldwise.numerics.arrays import Sparse
from foldwise.terms.readings import Readings
from foldwise.terms.term import Term


@dataclass(frozen=True, eq=False)
class Words(Term):
    span: slice  # of its words, among those of all texts

    @property
    def width(self) -> int:
        return int(self.span.stop - self.span.start)

    def values(self, readings: Readings) -> Sparse:
        words = readings.block.words
        assert words is not None
        return words if words.shape[1] == self.width else words[:, self.span]
