"""Whether a table's rows repeat more often than chance would make them.

A row is expected n·p times in n rows. p is the product, over the columns, of how common the row's
value is among the *other* rows that share its value in one earlier column: the one that predicts
it best. So columns that depend on each other, or say the same thing twice, count only once.
"""

import numpy as np

from foldwise.numerics.arrays import Array

_SLACK = 3.0  # for dependence that no pair of columns shows
_RARE = 0.05  # the chance below which a row's repeats are a surprise


def surprising_repeats(values: Array, counts: Array, rows: int, share: float) -> Array:
    """Which of these different rows, (rows, columns), occur more often than chance explains.

    They occur `counts` times, and are a random `share` of the different rows among `rows`.
    """
    from scipy.special import gammainc

    repeated = counts > 1
    own, prior = counts[repeated], counts.mean()

    def others(codes: Array) -> Array:
        """For each repeated row, how many rows of other kinds have its code."""
        place = np.unique(codes, return_inverse=True)[1]
        return np.asarray(np.bincount(place, counts)[place[repeated]] - own)

    columns = sorted((np.unique(v, return_inverse=True)[1] for v in values.T), key=np.max)
    sharing = [others(codes) for codes in columns]
    log_chance = np.zeros(len(own))
    for position, codes in enumerate(columns):
        alone = (sharing[position] + own * share) / (counts.sum() - own + own * share)
        given = (
            (others(earlier * len(counts) + codes) + prior * alone) / (size + prior)
            for earlier, size in zip(columns[:position], sharing, strict=False)
        )
        log_chance += max(map(np.log, [alone, *given]), key=np.sum)
    surprising = np.zeros(len(counts), bool)
    # The Poisson chance of at least `own - 1` further rows.
    surprising[repeated] = gammainc(own - 1, _SLACK * rows * np.exp(log_chance)) < _RARE
    return surprising
