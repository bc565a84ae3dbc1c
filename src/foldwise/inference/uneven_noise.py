"""Finding the columns on which the size of held-out errors depends.

    size of a row's error = f(prediction) · Π over chosen columns of factor(value)

Columns enter one at a time, and must pass two tests. That of the sizes' ranks holds its level under
heavy tails. That of the sizes themselves, about each level's median, is not misled where errors
are merely shifted, as an outlier shifts its level's.

In simulations with seven columns and even noise (normal, t or lognormal; 1,000 or 5,000 rows), some
column entered in 4 of 390 fits. Where some rows were 4 or 5 times as noisy, 90% intervals covered
83% to 89% of those with 1,000 training rows and 88% to 91% with 5,000, and 89% to 92% of the rest.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl
from scipy.special import chdtrc, ndtr, ndtri

from foldwise.model.applying.noise_scale import NoiseFactors, places
from foldwise.numerics.arrays import Array
from foldwise.numerics.distributions import weighted_quantiles
from foldwise.system.threads import parallel_map

_FALSE_ALARMS = 0.01  # the share of fits to even noise in which any column may enter
_FURTHER_CUTS = 0.5  # likewise for one more cut of a number that has entered, which costs little
_MOST_COLUMNS, _SWEEPS = 6, 5
_PREDICTION_BINS, _ROWS_PER_BIN = 10, 150
_NEARLY_PRECISIONS = 0.8
_CLEAR_ALONE = 3.0  # standard errors; a level that is further out is shrunk by its own evidence


@dataclass(frozen=True)
class Column:
    """An input on the held-out rows."""

    input: int
    values: Array  # numbers with NaN where missing, or level positions
    count: int  # of its places, with that of missing numbers or unseen levels
    edges: tuple[float, ...] | None = None  # where a number may be cut

    @cached_property
    def places(self) -> Array:
        return places(self.values, self.edges)


class _Evidence:
    """Scores of the errors' sizes, which may be alike within a cluster of rows."""

    def __init__(self, scores: Array, w: Array, clusters: Array | None) -> None:
        scores = (scores - np.average(scores, weights=w)) / (np.abs(scores).max() or 1)
        self.scores = scores / (np.sqrt(np.average(scores**2, weights=w)) + 1e-9)
        self.w, self._clusters, self._correlation = w, clusters, 0.0
        if clusters is not None:
            products, pairs = (
                np.square(np.bincount(clusters, x)).sum() - x @ x for x in (w * self.scores, w)
            )
            self._correlation = float(np.clip(products / max(pairs, 1e-9), 0, 1))

    def by_place(self, at: Array, count: int) -> Array:
        """(3, places): the weight, the scores' weighted sum, and its variance on even noise."""
        w, variance = self.w, np.bincount(at, self.w**2, count)
        if self._clusters is not None:
            cells, cell = np.unique(self._clusters * count + at, return_inverse=True)
            together = np.bincount(cells % count, np.bincount(cell, w) ** 2, count)
            variance += self._correlation * (together - variance)
        return np.array(
            [np.bincount(at, w, count), np.bincount(at, w * self.scores, count), variance]
        )

    def of(self, column: Column) -> float:
        """The p-value of even noise along this column."""
        table = self.by_place(column.places, column.count)
        squares = _contrasts(table[:, table[0] > 0], table.sum(axis=1)) ** 2
        tests = [chdtrc(1, squares.max()) * len(squares)]
        if column.edges is None:
            share = table[0, table[0] > 0] / table[0].sum()
            tests.append(chdtrc(max(len(squares) - 1, 1), squares @ (1 - share)))
        else:
            tests.append(_best_range(table[:, :-1])[0])
        return float(min(tests) * len(tests))

    def trend(self, x: Array) -> float:
        """The p-value of no straight relation with x."""
        x = self.w * (x - np.average(x, weights=self.w))
        variance = x @ x
        if self._clusters is not None:
            variance += self._correlation * (
                np.square(np.bincount(self._clusters, x)).sum() - x @ x
            )
        return float(2 * ndtr(-abs(x @ self.scores) / np.sqrt(variance + 1e-12)))


def precision_power(errors: Array, w: Array, clusters: Array | None, stated: float) -> float:
    """p, where the errors' variance goes as w^−p: the `stated` one unless they refute it."""
    sizes, log_w = np.abs(errors), np.log(w)
    known, even = sizes > 0, np.ones(len(w))
    evidence = _Evidence(_normal_scores(sizes * w ** (stated / 2), even), even, clusters)
    if evidence.trend(log_w) > _FALSE_ALARMS or not known.any() or not np.ptp(log_w[known]):
        return stated
    slope = np.polyfit(log_w[known], np.log(sizes[known]), 1)[0]
    # The fit's own error is the same at any weight, which flattens the slope of true precisions.
    return 1.0 if -2 * slope > _NEARLY_PRECISIONS else round(max(-2 * float(slope), 0.0), 3)


def noise_factors(
    z: Array, errors: Array, w: Array, columns: Sequence[Column], clusters: Array | None
) -> tuple[NoiseFactors, ...]:
    """Of the columns that tell the size of the centred `errors` beyond what predictions `z` do."""
    sizes, bins = np.abs(errors), int(np.clip(len(z) // _ROWS_PER_BIN, 1, _PREDICTION_BINS))
    edges = tuple(np.unique(weighted_quantiles(z, w, np.arange(1, bins) / bins)))
    chosen, left = [Column(-1, z, len(edges) + 2, edges)], list(columns)
    factors, rest = _backfit(chosen, sizes, w)
    while left and len(chosen) <= _MOST_COLUMNS:
        ranks, signed = _Evidence(_normal_scores(rest, w), w, clusters), np.copysign(rest, errors)
        p_values, limit = list(parallel_map(ranks.of, left)), _FALSE_ALARMS / len(columns)
        for at in np.flatnonzero(np.less(p_values, limit)):
            second = _Evidence(_capped(_deviations(signed, left[at]), w), w, clusters)
            p_values[at] = max(p_values[at], second.of(left[at]))
        if min(p_values) >= limit:
            break
        chosen.append(left.pop(int(np.argmin(p_values))))
        if chosen[-1].edges is not None:
            # It is fitted before it is cut, as the predictions may hold part of its effect.
            factors, rest = _backfit(chosen, sizes, w)
            scores = _normal_scores(rest * factors[-1][chosen[-1].places], w)
            chosen[-1] = _coarsened(chosen[-1], _Evidence(scores, w, clusters))
        factors, rest = _backfit(chosen, sizes, w)
    return tuple(
        NoiseFactors(column.input, tuple(float(f"{f:.4g}") for f in found), column.edges)
        for column, found in zip(chosen[1:], factors[1:], strict=True)
    )


def _normal_scores(sizes: Array, w: Array) -> Array:
    ranks = np.unique(sizes, return_inverse=True)[1]
    shares = np.bincount(ranks, w) / w.sum()
    return np.asarray(ndtri((shares.cumsum() - shares / 2).clip(1e-9, 1 - 1e-9))[ranks])


def _deviations(errors: Array, column: Column) -> Array:
    if column.edges is not None:
        return np.asarray(np.abs(errors))
    frame, error = pl.DataFrame({"error": errors, "level": column.values}), pl.col("error")
    return frame.select((error - error.median().over("level")).abs()).to_series().to_numpy()


def _capped(sizes: Array, w: Array) -> Array:
    """With the largest few held back, so that none decides alone."""
    return np.asarray(np.minimum(sizes, weighted_quantiles(sizes, w, 0.99)))


def _contrasts(parts: Array, whole: Array) -> Array:
    """The z-score of each part's mean against the rest's. Rows are as `by_place` gives them."""
    share = parts[0] / whole[0]
    variance = (1 - share) ** 2 * parts[2] + share**2 * (whole[2] - parts[2])
    return np.asarray((parts[1] - share * whole[1]) / np.sqrt(variance.clip(0) + 1e-9 * whole[2]))


def _best_range(table: Array) -> tuple[float, int, int]:
    """The p-value, start and stop of the run of places that differs most from the others."""
    count = table.shape[1]
    if count < 2 or not table[0].any():
        return 1.0, 0, count
    through = np.c_[np.zeros(3), table.cumsum(axis=1)]
    start, stop = np.triu_indices(count, 1)  # a run to the end is the rest of one from the start
    scores = np.abs(_contrasts(through[:, stop] - through[:, start], through[:, -1]))
    # Half of the chance of a false alarm goes to the few single cuts, and half to inner runs.
    p_values = 4 * ndtr(-scores) * np.where(start == 0, count - 1, len(start))
    best = np.lexsort((-scores, p_values))[0]
    return float(p_values[best]), int(start[best]), int(stop[best])


def _coarsened(column: Column, evidence: _Evidence) -> Column:
    """With only the edges at which the noise changes, by circular binary segmentation."""
    assert column.edges is not None
    table, cuts = evidence.by_place(column.places, column.count), set()
    runs = [(0, column.count - 1)]
    while runs:
        first, end = runs.pop()
        p_value, start, stop = _best_range(table[:, first:end])
        if p_value < _FURTHER_CUTS:
            ends = sorted({first, first + start, first + stop, end})
            cuts.update(ends[1:-1])
            runs += itertools.pairwise(ends)
    edges = tuple(column.edges[cut - 1] for cut in sorted(cuts))
    return replace(column, edges=edges, count=len(edges) + 2)


def _backfit(columns: Sequence[Column], sizes: Array, w: Array) -> tuple[list[Array], Array]:
    """Each column's factors, and the sizes with all of them divided out."""
    factors, at = [np.ones(c.count) for c in columns], [c.places for c in columns]
    for _ in range(_SWEEPS if columns[1:] else 1):
        for j in reversed(range(len(columns))):
            sizes = sizes * factors[j][at[j]]
            factors[j] = _factors(sizes, w, at[j], factors[j])
            sizes = sizes / factors[j][at[j]]
    return factors, sizes


def _factors(sizes: Array, w: Array, at: Array, before: Array) -> Array:
    """Each place's mean size, shrunk to the others' on the log scale. Their mean square is 1."""
    relative, count = _capped(sizes / before[at], w), len(before)
    if not relative.any():
        return before
    relative /= np.average(relative, weights=w)
    weight = np.bincount(at, w, count)
    seen = weight > 0
    means = np.bincount(at, w * relative, count)[seen] / weight[seen] * before[seen]
    logs = np.log(means.clip(0.01))  # errors of exactly 0 still get an interval
    doubt = np.cov(relative, aweights=w) * np.bincount(at, w**2, count)[seen]
    doubt = doubt / weight[seen] ** 2 + 1e-12
    logs -= np.average(logs, weights=1 / (doubt + logs.var()))
    between = max(np.average(logs**2 - doubt, weights=1 / (doubt + logs.var()) ** 2), 0)
    kept = np.maximum(between / (between + doubt), 1 - _CLEAR_ALONE**2 * doubt / (logs**2 + 1e-12))
    found, factors = np.exp(kept * logs), np.ones(count)
    factors[seen] = found / np.sqrt(np.average(found**2, weights=weight[seen]))
    return factors
