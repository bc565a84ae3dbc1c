"""How well some rows of a table match the sums, or the means, of the others."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from foldwise.numerics.arrays import Array
from foldwise.reading.cells.numbers import read_numbers
from foldwise.reading.cells.vocabulary import PADDING
from foldwise.reading.storage.pieces import Body, SpanRows

# The cells above a total are often shown rounded, so it may be off by this share.
_ROUNDING = 0.02
_FINEST_STEP = 1e-6


def readings(cells: pl.Series) -> Array:
    """(rows, 2): the numbers under each decimal mark, since a total adds up under the right one."""
    if cells.dtype == pl.String:
        numbers = read_numbers(cells.str.strip_chars(PADDING)).drop("unit").to_numpy()
    else:
        numbers = np.repeat(cells.cast(pl.Float64).to_numpy()[:, None], 2, axis=1)
    return np.where(np.abs(numbers) < 1e150, numbers, np.nan)


@dataclass(frozen=True)
class Evidence:
    """For each suspected row. `bits` is minus log2 of the chance that a real row fits as well."""

    bits: Array
    columns: Array  # how many columns add up
    misses: Array  # how many filled columns do not


@dataclass(frozen=True)
class SuspectSums:
    """Suspected rows beside the other, ordinary rows. The last axes are (columns, decimal mark)."""

    values: Array  # of each suspect
    # Before each suspect, and at the end: the ordinary cells' sum, count and count of non-zeros.
    running: Array
    low: Array
    high: Array
    step: Array  # the ordinary cells are multiples of this many finest steps

    @classmethod
    def of(cls, body: Body, fields: Sequence[str], suspects: Array) -> "SuspectSums":
        """One pass over the rows. `suspects` are positions in rising order."""
        parts = list(body.keeper.map(partial(_sums_in, fields), body.select(suspects)))
        running, so_far = [], np.zeros_like(parts[0].running[-1:])
        for part in parts:
            running.append(so_far + part.running[:-1])
            so_far = so_far + part.running[-1:]
        return cls(
            np.concatenate([part.values for part in parts]),
            np.concatenate([*running, so_far]),
            np.min([part.low for part in parts], axis=0),
            np.max([part.high for part in parts], axis=0),
            np.gcd.reduce([part.step for part in parts]),
        )

    @property
    def whole(self) -> Array:
        """Every ordinary row, as a block."""
        return self.running[-1:]

    @property
    def others(self) -> Array:
        """For each suspect, the block of all rows but itself."""
        own = _tallies(self.values)
        return np.asarray(self.whole + own.sum(axis=0) - own)

    def between(self, first: Array, last: Array) -> Array:
        """The blocks of ordinary rows between two suspects, where -1 is the top of the table."""
        above = np.where((first >= 0)[:, None, None, None], self.running[first], 0)
        return np.asarray(self.running[last] - above)

    @property
    def large(self) -> Array:
        """Whether a suspect is well above the mean in some column, as a subtotal is."""
        total, count, _ = self.whole[0]
        return np.asarray((np.abs(self.values) * count > 1.5 * np.abs(total)).any(axis=(1, 2)))

    @np.errstate(all="ignore")
    def as_sum(self, block: Array) -> Evidence:
        total, count, non_zero = block.swapaxes(0, 1)
        size, error = np.abs(self.values), np.abs(self.values - total)
        peak = np.maximum(-self.low, self.high)
        fits = (error <= _ROUNDING * size + 1e-9 * peak) & (count > 0)
        # A real row is seldom the largest of all, and more seldom by far.
        rarity = np.where(size > peak, np.log2(self.whole[0, 1]) + 2 * np.log2(size / peak), 0)
        bits = np.log2(size / self._resolution(error)).clip(0) + rarity
        return self._match(fits, np.where(non_zero > 1, bits, 0), (fits & (size > peak)))

    @np.errstate(all="ignore")
    def as_mean(self, block: Array) -> Evidence:
        total, count, _ = block.swapaxes(0, 1)
        error, spread = np.abs(self.values - total / count), self.high - self.low
        fits = (error <= _ROUNDING * spread) & (count > 2)
        # Real rows crowd round the mean, in about a quarter of the range.
        bits = np.log2(spread / 4 / self._resolution(error)).clip(0)
        found = self._match(fits, bits, np.zeros_like(fits))
        return Evidence(
            found.bits * (found.columns > 2 * found.misses), found.columns, found.misses
        )

    def _resolution(self, error: Array) -> Array:
        step = np.gcd(self.step, _in_steps(self.values)).clip(1) * _FINEST_STEP
        return np.asarray(np.maximum(2 * error, step))

    def _match(self, fits: Array, bits: Array, beyond: Array) -> Evidence:
        columns = (fits & (self.values != 0)).any(axis=2).sum(axis=1)
        misses = (~np.isnan(self.values).all(axis=2) & ~fits.any(axis=2)).sum(axis=1)
        earned = np.where(fits & np.isfinite(bits), bits, 0).max(axis=2).sum(axis=1)
        # Rates do not add up even in a total, but among many columns a few do so by chance.
        return Evidence(
            earned - misses * np.where(beyond.any(axis=(1, 2)), 0.5, 2), columns, misses
        )


def _in_steps(numbers: Array) -> Array:
    sizes = np.fmin(np.abs(np.nan_to_num(numbers)), 1e12)
    return np.asarray(np.round(sizes / _FINEST_STEP), np.int64)


def _tallies(numbers: Array) -> Array:
    filled = np.nan_to_num(numbers)
    return np.stack([filled, ~np.isnan(numbers), filled != 0], axis=1)


def _sums_in(fields: Sequence[str], part: SpanRows) -> SuspectSums:
    span, suspects = part.span, part.positions
    ordinary_before = np.r_[suspects, span.rows] - np.arange(len(suspects) + 1)
    columns = []
    for cells in span.read(fields):
        numbers = readings(cells)
        ordinary = np.delete(numbers, suspects, axis=0)
        running = np.concatenate([np.zeros((1, 3, 2)), _tallies(ordinary).cumsum(axis=0)])
        low = np.fmin.reduce(ordinary, initial=np.inf)
        high = np.fmax.reduce(ordinary, initial=-np.inf)
        step = np.gcd.reduce(_in_steps(ordinary[:1000]))
        columns.append((numbers[suspects], running[ordinary_before], low, high, step))
    return SuspectSums(*(np.stack(own, axis=-2) for own in zip(*columns, strict=True)))
