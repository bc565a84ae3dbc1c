"""Rows of counts, amounts, shares or plain numbers in order of their prediction.

It is to them what a `Ranking` is to classes: the source of the Gini index, the calibration line and
the lift table.
"""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from foldwise.numerics.arrays import Array

EXACT_UP_TO = 20_000  # rows
# The lines of a piece. A row's size is its weight times any exposure. `SEEN` and `PREDICTED` are
# totals. The last three are the weight in the calibration line, and that times the target and key.
KEY, BUCKET, SIZE, SEEN, PREDICTED, PULL, PULLED_SEEN, PULLED_KEY = range(8)


@dataclass(frozen=True)
class Ordering:
    """Sums at each key: the prediction on the scale of the link, without any exposure.

    Past `EXACT_UP_TO` rows, keys whose distances from the baseline agree to eight binary digits
    are pooled, and so are the buckets. That bounds the size, and needs no sorting.
    """

    link: str  # identity, log or logit
    power: float  # under a log link, the variance goes with this power of the mean
    pieces: tuple[tuple[float, Array], ...]  # the baseline's key, and (lines, entries)
    rows: int
    has_negative: bool  # shares of a total then mean nothing

    @classmethod
    def of(
        cls,
        link: str,
        power: float,
        centre: float,
        key: Array,
        predicted: Array,
        y: Array,
        w: Array,
        bucket: Array,
        log_exposure: Array | None = None,
    ) -> "Ordering":
        size = pull = w
        seen = pulled_seen = w * y
        if log_exposure is not None:
            size, pull = w * np.exp(log_exposure), w * np.exp((2 - power) * log_exposure)
            pulled_seen = seen * np.exp((1 - power) * log_exposure)
        lines = np.array([key, bucket, size, seen, w * predicted, pull, pulled_seen, pull * key])
        return cls(link, power, ((centre, lines),), len(y), bool((y < 0).any()))

    def __add__(self, other: "Ordering") -> "Ordering":
        merged = replace(
            self,
            pieces=self.pieces + other.pieces,
            rows=self.rows + other.rows,
            has_negative=self.has_negative or other.has_negative,
        )
        entries = sum(lines.shape[1] for _, lines in merged.pieces)
        is_due = entries > 2 * EXACT_UP_TO + 4000 * len({centre for centre, _ in merged.pieces})
        return replace(merged, pieces=merged._pooled()) if is_due else merged

    def scaled(self, factor: float) -> "Ordering":
        """With every weight multiplied by this."""
        factors = np.r_[1, 1, np.full(6, factor)][:, None]
        return replace(self, pieces=tuple((c, lines * factors) for c, lines in self.pieces))

    @property
    def is_exact(self) -> bool:
        return self.rows <= EXACT_UP_TO

    @np.errstate(all="ignore")
    def _pooled(self) -> tuple[tuple[float, Array], ...]:
        by_centre = defaultdict(list)
        for centre, lines in self.pieces:
            by_centre[centre].append(lines)
        pooled = []
        for centre, pieces in by_centre.items():
            lines = np.hstack(pieces)
            # The top half of a float32 is its sign, its exponent and its leading digits.
            codes = ((lines[KEY] - centre).astype(np.float32).view(np.uint32) >> 16).astype(np.intp)
            used = np.flatnonzero(np.bincount(codes))
            middles = ((used << 16) + 2**15).astype(np.uint32).view(np.float32).astype(float)
            sums = [np.bincount(codes, line)[used] for line in lines[SIZE:]]
            pooled.append((centre, np.array([centre + middles, 0 * middles, *sums])))
        return tuple(pooled)

    @cached_property
    def entries(self) -> Array:
        """(lines, entries)"""
        return np.hstack([lines for _, lines in (self.pieces if self.is_exact else self._pooled())])

    @cached_property
    def _places(self) -> Array:
        # Equal rows must tie, though their last bits depend on their place in a block.
        keys = self.entries[KEY]
        order = np.argsort(-keys)
        ordered, places = keys[order], np.zeros(len(keys), np.intp)
        least = 1e-13 * np.maximum(abs(ordered[1:]), self.link != "identity")
        places[order[1:]] = np.cumsum(ordered[:-1] - ordered[1:] > least)
        return places

    def totals(self, *lines: int, without_bucket: int = -1) -> list[Array]:
        """Each line's sum at each different key, the highest first."""
        kept = self.entries[BUCKET] != without_bucket
        return [np.bincount(self._places, self.entries[line] * kept) for line in lines]


def lorenz_gini(sizes: Array, totals: Array) -> float:
    """Twice the area between the diagonal and the Lorenz curve. The lowest predictions lead."""
    below = totals.cumsum() - totals / 2
    return float(1 - 2 * (sizes / sizes.sum()) @ (below / totals.sum()))
