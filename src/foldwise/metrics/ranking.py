"""Scores that need the rows in order (AUC, PR-AUC, curves), from a summary that can be merged."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from foldwise.numerics.arrays import Array

_COMPACT_ABOVE = 200_000


@dataclass(frozen=True)
class Ranking:
    """Weights of positive and negative rows at each log odds, in each bucket of rows.

    Equal log odds merge, so rounding them first bounds the size.
    """

    pieces: tuple[Array, ...]  # each (entries, 4): log odds, bucket, positive, negative

    @classmethod
    def of(cls, log_odds: Array, bucket: Array, is_positive: Array, w: Array) -> "Ranking":
        return cls((np.column_stack([log_odds, bucket, w * is_positive, w * ~is_positive]),))

    def __add__(self, other: "Ranking") -> "Ranking":
        merged = Ranking(self.pieces + other.pieces)
        backlog = sum(map(len, merged.pieces[1:]))
        return merged.compact() if backlog > max(_COMPACT_ABOVE, len(self.pieces[0])) else merged

    def scaled(self, factor: float) -> "Ranking":
        """With every weight multiplied by this."""
        return Ranking(tuple(piece * [1, 1, factor, factor] for piece in self.pieces))

    def compact(self) -> "Ranking":
        entries = np.concatenate(self.pieces)
        entries = entries[np.lexsort((entries[:, 1], entries[:, 0]))]
        changes = (entries[1:, :2] != entries[:-1, :2]).any(axis=1)
        starts = np.flatnonzero(np.r_[True, changes])
        sums = np.add.reduceat(entries[:, 2:], starts)
        return Ranking((np.column_stack([entries[starts, :2], sums]),))

    @property
    def entries(self) -> Array:
        """All pieces in one, with equal log odds together if they were rounded and merged."""
        return self._sorted[2]

    @cached_property
    def _sorted(self) -> tuple[Array, Array, Array]:
        entries = np.concatenate(self.pieces)
        negated, place = np.unique(-entries[:, 0], return_inverse=True)
        return -negated, place, entries

    def curve(self, without_bucket: int = -1) -> "Curve":
        log_odds, place, entries = self._sorted
        kept = entries[:, 1] != without_bucket
        positive, negative = (np.bincount(place, entries[:, i] * kept) for i in (2, 3))
        present = positive + negative > 0
        return Curve(log_odds[present], positive[present], negative[present])


@dataclass(frozen=True)
class Curve:
    """The weight of positive and of negative rows at each log odds, highest first."""

    log_odds: Array
    positive: Array
    negative: Array

    @property
    def defined(self) -> bool:
        return bool(self.positive.any() and self.negative.any())

    @property
    def recall(self) -> Array:
        return np.asarray(self.positive.cumsum() / self.positive.sum())

    @property
    def false_alarms(self) -> Array:
        return np.asarray(self.negative.cumsum() / self.negative.sum())

    @property
    def precision(self) -> Array:
        return np.asarray(self.positive.cumsum() / (self.positive + self.negative).cumsum())

    @property
    def auc(self) -> float:
        above = self.positive.cumsum() - self.positive / 2
        return float(above @ self.negative / (self.positive.sum() * self.negative.sum()))

    @property
    def ks(self) -> float:
        """The largest gap between the two classes' distributions (Kolmogorov and Smirnov)."""
        return float(abs(self.recall - self.false_alarms).max())

    @property
    def tie_error(self) -> float:
        """The most that the order within equal log odds could move the AUC."""
        return float(self.positive @ self.negative / self.positive.sum() / self.negative.sum() / 2)

    @property
    def average_precision(self) -> float:
        return float(self.precision @ self.positive / self.positive.sum())

    @property
    def best_cut(self) -> float:
        """The log odds that give the highest balanced accuracy, midway between two rows."""
        best = int(np.argmax(self.recall - self.false_alarms))
        return float(self.log_odds[best : best + 2].mean())
