"""Whether a table's rows repeat more often than chance would make them.

Chance leaves near misses, however the columns depend on each other: where rows often agree in
everything, others agree in half of the columns, or in all but the target. `has_near_misses` looks
for those. Where there are none, `surprising_repeats` judges each row.

A row is expected n·p times in n rows. p is the product, over the columns, of how common the row's
value is among the *other* rows that share its value in one earlier column: the one that predicts
it best. So columns that depend on each other, or say the same thing twice, count only once.
"""

import numpy as np

from foldwise.numerics.arrays import Array, scramble

_SLACK = 3.0  # for dependence that no pair of columns shows
_RARE = 0.05  # the chance below which a row's repeats are a surprise
_MOST_NEAR_MISSES = 0.3  # for each row that repeats
_FEWEST_PATTERNS = 10  # in the columns that confirm a match
_MOST_DISAGREEMENT = 0.1  # of targets with the same features, against that of any two


def patterns(values: Array) -> Array:
    """Numbers the rows of these codes, (rows, columns), so that equal rows get the same number."""
    keys = np.zeros(len(values), np.uint64)
    for column in values.T:
        keys = scramble(keys ^ column.astype(np.uint64))
    return np.asarray(np.unique(keys, return_inverse=True)[1])


def has_near_misses(values: Array, counts: Array, share: float) -> bool:
    """False only if half of the columns tell these different rows apart, and the rest vary too."""
    ranked = np.argsort([-_variety(column) for column in values.T], kind="stable")
    splits = [(ranked[:1], ranked[1:]), (ranked[::2], ranked[1::2])]
    return not any(
        _tell_apart(values[:, some], counts, share)
        and _variety(patterns(values[:, rest])) >= _FEWEST_PATTERNS
        for some, rest in splits
    )


def targets_disagree(values: Array, counts: Array, share: float) -> bool:
    """Whether rows with the same features often differ in a coarse target, the first column."""
    if _tell_apart(values[:, :1], counts, share):
        return False
    equal = counts @ (counts - 1)
    near = (np.square(np.bincount(patterns(values[:, 1:]), counts)).sum() - counts @ counts) / share
    by_chance = 1 - np.square(np.bincount(patterns(values[:, :1]), counts) / counts.sum()).sum()
    return bool(near > _MOST_DISAGREEMENT * by_chance * (near + equal))


def _variety(codes: Array) -> float:
    """One over the chance that two rows share a code."""
    sizes = np.unique(codes, return_counts=True)[1]
    return float(sizes.sum() ** 2 / (sizes @ sizes))


def _tell_apart(values: Array, counts: Array, share: float) -> bool:
    """Whether different rows share these values far less often than rows repeat."""
    place = patterns(values)
    alone = np.bincount(place)[place] == 1
    allowed = _MOST_NEAR_MISSES * (counts > 1).mean() * share  # a sample hides most of them
    return bool(np.average(alone, weights=counts) >= np.exp(-allowed))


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
