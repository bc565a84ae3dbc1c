"""Counting distinct values in bounded memory, whatever partitions the rows come in."""

from dataclasses import dataclass

import numpy as np

from foldwise.numerics.arrays import Array

_KEPT = 4096  # exact up to this many values, and within about 2% beyond


@dataclass(frozen=True)
class Distinct:
    """A "k minimum values" sketch: the smallest hashes are a fair sample of the distinct values."""

    hashes: Array  # sorted
    counts: Array  # how often each occurred

    @classmethod
    def of(cls, hashes: Array) -> "Distinct":
        distinct, counts = np.unique(hashes, return_counts=True)
        return cls(distinct[:_KEPT].copy(), counts[:_KEPT].copy())

    def __add__(self, other: "Distinct") -> "Distinct":
        distinct, place = np.unique(np.r_[self.hashes, other.hashes], return_inverse=True)
        counts = np.bincount(place, np.r_[self.counts, other.counts])
        return Distinct(distinct[:_KEPT], counts[:_KEPT])

    @property
    def is_exact(self) -> bool:
        return len(self.hashes) < _KEPT

    @property
    def estimate(self) -> float:
        if self.is_exact:
            return len(self.hashes)
        return (_KEPT - 1) * 2.0**64 / float(self.hashes[-1])

    def never_repeats(self, rows: int) -> bool:
        # The estimate shows a very common value that the sample happens to lack.
        return bool((self.counts == 1).all() and self.estimate >= 0.9 * rows)
