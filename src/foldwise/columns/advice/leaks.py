"""How far one column determines the target, whatever the shape of the relation.

Sort rows by the column. If it determines the target, neighbours have nearly the same target: half
the mean squared step between them estimates the variance that the column leaves unexplained.
"""

from collections.abc import Iterable

import numpy as np
import polars as pl

from foldwise.columns.numeric.runs import bands
from foldwise.numerics.arrays import Array
from foldwise.reading.names import unnamed

_FEWEST_ROWS = 20
# The share of the target's variation that a leak leaves unexplained, at most.
_UNEXPLAINED_CLASSES, _UNEXPLAINED_NUMBER = 0.1, 0.015


def find_leaks(
    target: pl.Series, numbers: Array, labels: Iterable[pl.Series], *, classes: bool
) -> Array:
    """Whether each number of (columns, rows) is a leak, and then each label.

    The rows are in random order, so that ties carry no information.
    """
    codes = [unnamed(cells).rank("dense").to_numpy() for cells in labels]
    values = np.vstack([numbers, *codes]) if codes else numbers
    if len(target) < _FEWEST_ROWS:
        return np.zeros(len(values), bool)
    ranks = unnamed(target).rank("average").to_numpy()
    if classes:
        sizes = np.unique(ranks, return_counts=True)[1]
        most = _UNEXPLAINED_CLASSES * (len(ranks) - sizes @ sizes / len(ranks))
    else:
        most = _UNEXPLAINED_NUMBER * ranks.var() * len(ranks)
    found = np.zeros(len(values), bool)
    for span, band in bands([values], slice(0, len(ranks))):
        # The stable sort is several times slower, and only ties and missing cells need it.
        ordered = np.sort(band, axis=1)
        has_ties = not (ordered[:, 1:] > ordered[:, :-1]).all()
        steps = np.diff(ranks[np.argsort(band, axis=1, stable=has_ties)], axis=1)
        unexplained = np.count_nonzero(steps, axis=1) if classes else np.vecdot(steps, steps) / 2
        found[span] = unexplained < most
    return found
