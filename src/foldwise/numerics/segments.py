"""Cutting a row of cells into the few runs that are most nearly level, at round numbers."""

import numpy as np

from foldwise.numerics.arrays import Array

_FINEST_DIGIT = 15


def best_runs(
    sums: Array, weights: Array, sizes: Array, least: float, most: int, prices: Array
) -> tuple[Array, float]:
    """The cells at which new runs start, by dynamic programming; and the squared error left.

    `sums` (cells, any) are of weighted values. A run's `sizes` add up to `least` or more, and a cut
    before cell i + 1 costs `prices[i]`. The error is what more cuts could still remove.
    """
    total, weight, size = (np.r_[0 * x[:1], x.cumsum(axis=0)] for x in (sums, weights, sizes))
    table = np.square(total - total[:, None]).sum(axis=2)  # (start, end)
    table /= np.maximum(weight - weight[:, None], 1e-300)
    table[size - size[:, None] < max(min(least, size[-1]) * (1 - 1e-9), 1e-300)] = -np.inf
    best, before, gains = table[0], [], [table[0, -1]]
    for _ in range(most - 1):
        options = (best - np.r_[np.inf, prices, np.inf])[:, None] + table
        before.append(options.argmax(axis=0))
        gains.append((best := options.max(axis=0))[-1])
    cuts = [len(sizes)]
    for starts in reversed(before[: int(np.argmax(gains))]):
        cuts.insert(0, int(starts[cuts[0]]))
    found = np.array(cuts[:-1], int)
    whole = explained(sums, weights, np.arange(1, len(sums)))
    return found, whole - explained(sums, weights, found)


def explained(sums: Array, weights: Array, cuts: Array) -> float:
    """The weighted sum of the runs' squared means."""
    sums, weights = (np.add.reduceat(own, np.r_[0, cuts]) for own in (sums, weights))
    return float((np.square(sums).sum(axis=1) / np.maximum(weights, 1e-300)).sum())


def roundest(above: Array, up_to: Array) -> tuple[Array, Array]:
    """In each range, the number with the fewest digits, ending in 5 if it can; and its step."""
    found, steps = up_to.copy(), np.full(len(up_to), np.nan)
    top = int(np.log10(np.abs(np.r_[above, up_to]).max(initial=1e-300)) + 1)
    for digit in range(top, top - _FINEST_DIGIT, -1):
        for step in (10.0**digit, 10.0**digit / 2):
            near = (np.floor(above / step) + 1) * step
            is_new = (near <= up_to) & np.isnan(steps)
            found[is_new] = [round(x, 1 - digit) + 0.0 for x in near[is_new].tolist()]
            steps[is_new] = step
    return found, np.nan_to_num(steps, nan=10.0 ** (top - _FINEST_DIGIT))


def roundest_days(above: Array, up_to: Array) -> tuple[Array, Array]:
    """Likewise for days since 1970: the start of a year, or else of a month."""
    found, steps = roundest(above - np.floor(above), up_to - np.floor(above))
    found, steps = found + np.floor(above), steps.clip(max=1)
    for unit, days in (("D", 1), ("M", 30), ("Y", 365)):
        start = np.floor(up_to).astype(int).astype("M8[D]").astype(f"M8[{unit}]").astype("M8[D]")
        fits = start.astype(float) > above
        found[fits], steps[fits] = start.astype(float)[fits], days
    return found, steps
