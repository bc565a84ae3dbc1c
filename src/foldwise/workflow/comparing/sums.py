"""What a fit keeps of its held-out rows, so that it can be compared with another without them.

The paired interval leaves out one bucket of rows at a time, as that of `gain` does. A bucket's sum
of row-by-row differences is the difference of two sums, so each fit can take its own. Checksums
then tell whether two fits had the same rows, folds, targets and weights.
"""

from dataclasses import dataclass

import numpy as np
from msgspec import Struct

from foldwise.engine.rows.blocks import Block
from foldwise.families import Family
from foldwise.metrics.tally import BUCKETS, bucket_of
from foldwise.model.prediction import back_transform
from foldwise.model.schema import Target
from foldwise.numerics.arrays import Additive, Array, scramble


class Buckets(Struct, frozen=True):
    """A sum for each bucket. Losses are weighted, and left empty if they overflow."""

    weight: tuple[float, ...]
    squared_weight: tuple[float, ...]
    loss: tuple[float, ...]  # the one that the fit reports
    squared_error: tuple[float, ...]  # in the user's units


class PartSums(Struct, frozen=True):
    """Of the validated rows, or of the test rows."""

    rows: int
    by_row: Buckets
    by_cluster: Buckets | None  # where rows may depend on each other
    # Hashes of which rows these are, and of the fold and the bucket of each.
    row_hash: str
    fold_hash: str
    bucket_hash: str
    # Sums in which each row has a random multiplier. Unlike hashes, they can bear rounding.
    target_check: float
    target_size: float  # Σ|y|, which that rounding is measured against
    weight_check: float


@dataclass(frozen=True)
class RunningSums(Additive):
    """`PartSums` while a pass adds them up. The checks are of the first repeat alone."""

    buckets: Array  # (by row and perhaps by cluster, the fields of `Buckets`, buckets)
    hashes: Array
    checks: Array

    def finished(self, repeats: int, loss: float | None, *, is_squared: bool) -> PartSums:
        """`loss` is the reported one, which may know of repeats that were not scored by row."""
        sums = self.buckets / repeats
        weight, _, total, _ = sums[0].sum(axis=1)
        if loss is not None and 0 < total < np.inf:
            sums[:, slice(2, 4) if is_squared else 2] *= loss * weight / total
        by_row, *by_cluster = (
            Buckets(*(tuple(line.tolist()) if np.isfinite(line).all() else () for line in own))
            for own in sums
        )
        rows, target, size, weights = self.checks.tolist()
        row, fold, bucket = (f"{value:016x}" for value in self.hashes.tolist())
        clustered = by_cluster[0] if by_cluster else None
        return PartSums(int(rows), by_row, clustered, row, fold, bucket, target, size, weights)


@dataclass(frozen=True)
class Summing:
    """Takes the sums of one model on one block."""

    family: Family
    target: Target
    clustered: bool
    is_first_repeat: bool

    def __call__(self, block: Block, fold: int, margins: Array) -> RunningSums:
        """`margins` are as the engine has them: without the shift, and one for each output."""
        w, buckets = block.w, [bucket_of(block.row)]
        if self.clustered:
            buckets.append(bucket_of(block.cluster))
        with np.errstate(over="ignore", invalid="ignore"):
            actual, predicted = self._in_users_units(block.y, margins)
            losses = self.family.losses(margins, block.y), np.square(actual - predicted)
            quantities = [w, w * w, *(w * own for own in losses)]
        sums = np.array([[np.bincount(b, q, BUCKETS) for q in quantities] for b in buckets])
        if not self.is_first_repeat:
            return RunningSums(sums, np.zeros(3, np.uint64), np.zeros(4))
        drawn = scramble(block.row, 5)
        # These sums wrap around, and are the same in any order.
        rows = drawn.sum(keepdims=True)
        hashes = rows, rows * np.uint64(fold), [drawn @ buckets[-1].astype(np.uint64)]
        multipliers = (drawn >> np.uint64(11)).view(np.int64) / 2.0**53
        checks = len(w), multipliers @ actual, np.abs(actual).sum(), multipliers @ w
        return RunningSums(sums, np.concatenate(hashes), np.array(checks))

    def _in_users_units(self, y: Array, margins: Array) -> tuple[Array, Array]:
        """The target and its predicted mean. Classes that are not numbers count from 0."""
        target, means = self.target, self.family.mean(margins + self.family.shift)
        if not target.classes:
            return back_transform(target, y, mean=False), back_transform(target, means[:, 0])
        value = float if target.kind == "number" else sorted(target.classes).index
        values = np.array([value(label) for label in target.modelled], float)
        return values[y.astype(np.intp)], means @ values
