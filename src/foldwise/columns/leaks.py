"""How far one column determines the target, whatever the shape of the relation.

Sort rows by the column. If it determines the target, neighbours have nearly the same target: half
the mean squared step between them estimates the variance that the column leaves unexplained.
"""

import numpy as np
import polars as pl

from foldwise.reading.names import unnamed

_FEWEST_ROWS = 20
# The share of the target's variation that a leak leaves unexplained, at most.
_UNEXPLAINED_CLASSES, _UNEXPLAINED_NUMBER = 0.1, 0.015


def find_leaks(
    sample: pl.DataFrame, target: str, columns: list[str], *, classes: bool
) -> list[str]:
    """`sample` has rows in random order, so that ties carry no information."""
    if sample.height < _FEWEST_ROWS:
        return []
    ranks = unnamed(sample[target]).rank("average").to_numpy()
    if classes:
        sizes = np.unique(ranks, return_counts=True)[1]
        most = _UNEXPLAINED_CLASSES * (len(ranks) - sizes @ sizes / len(ranks))
    else:
        most = _UNEXPLAINED_NUMBER * ranks.var() * len(ranks)

    def unexplained(cells: pl.Series) -> float:
        values = cells if cells.dtype.is_numeric() else unnamed(cells).rank("dense")
        steps = np.diff(ranks[np.argsort(values.to_numpy(), kind="stable")])
        return float(np.count_nonzero(steps) if classes else steps @ steps / 2)

    return [name for name in columns if unexplained(sample[name]) < most]
