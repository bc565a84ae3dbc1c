"""How far one column determines the target, whatever the shape of the relation.

Sort rows by the column. If it determines the target, neighbours have nearly the same target: half
the mean squared step between them estimates the variance that the column leaves unexplained.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from foldwise.maths.arrays import Additive, Array

_FEWEST_ROWS = 20


@dataclass(frozen=True)
class Dependence(Additive):
    unexplained: float
    total: float
    rows: int

    def is_leak(self, *, classes: bool) -> bool:
        most = 0.1 if classes else 0.015
        return self.rows >= _FEWEST_ROWS and self.unexplained < most * self.total


class LeakProbe:
    """For a sample of rows in random order, so that ties carry no information."""

    def __init__(self, target: pl.Series) -> None:
        self.is_number = target.dtype.is_numeric()
        self.ranks = target.rank("average").to_numpy()
        count = len(self.ranks)
        if self.is_number:
            self.total = float(self.ranks.var() * count) if count else 0.0
        else:
            sizes = np.unique(self.ranks, return_counts=True)[1]
            self.total = float(count - sizes @ sizes / max(count, 1))

    def __call__(self, values: Array) -> Dependence:
        steps = np.diff(self.ranks[np.argsort(values, kind="stable")])
        unexplained = steps @ steps / 2 if self.is_number else np.count_nonzero(steps)
        return Dependence(float(unexplained), self.total, len(self.ranks))
