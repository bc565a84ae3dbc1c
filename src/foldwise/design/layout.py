"""The design in numbers alone: how a model's terms are made from the shared columns.

Every fold sees the same *shared columns*. A number x is stored as u = (x − shift) / scale, with 0
for a missing cell, beside its powers and its 0/1 missing column. A label is a run of 0/1 columns.
A fold's own *terms* (centred on its mean, filled with its mean) are linear in those columns.
"""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from foldwise.numerics.arrays import EPSILON, Array


class Statistic(IntEnum):
    """The quantities of one number, in one fold, that the linear maps are products of."""

    MINUS_MEAN = 0  # −(mean − shift) / scale
    SHIFT = 1  # shift / scale
    MEAN = 2  # mean / scale
    INVERSE_SCALE = 3

    def of(self, number: int) -> int:
        """Where it stands, for the number at that position, in `Layout.statistics`."""
        return number * len(Statistic) + int(self)


@dataclass(frozen=True)
class Template:
    """A sparse matrix whose entry e is multiplier[e] · Π statistics[base[e]] ** exponent[e].

    It is built once, and each fold fills it in with its own `Layout.statistics`. Entries are
    sorted by column, and those in the same place add up. Base -1 is 1.
    """

    row: Array
    column: Array
    multiplier: Array
    base: Array  # (entries, slots)
    exponent: Array

    def values(self, statistics: Array) -> Array:
        """Works on floats, and exactly on an object array of fractions."""
        powers = np.append(statistics, 1)[self.base] ** self.exponent.astype(statistics.dtype)
        return np.asarray(self.multiplier * powers.prod(axis=1))


@dataclass(frozen=True)
class LevelRun:
    """Consecutive columns, one for each combination of the levels of some labels."""

    start: int
    labels: tuple[int, ...]
    shape: tuple[int, ...]
    # The labels whose first level is redundant here when there is no penalty.
    contrasted: tuple[int, ...] = ()
    # Those whose first level is left out if the rows show it to be redundant.
    referenced: tuple[int, ...] = ()

    @property
    def span(self) -> slice:
        return slice(self.start, self.start + int(np.prod(self.shape)))


@dataclass(frozen=True)
class Layout:
    """All that the engine and the solvers know of a design: arrays, with no name or formula.

    Term 0 and shared column 0 are the constant 1, even in a model with no intercept.
    """

    intercept: bool
    width: int  # shared columns
    dense: int  # how many of them, from the first, are stored densely
    # For each number:
    shift: Array
    scale: Array
    value_column: Array
    missing_column: Array  # -1 if it has none
    directions: Array  # +1 if the margin may only rise with it, −1 if only fall, else 0
    # For each term:
    is_numeric: Array  # false for products of 0/1 columns, which are not scaled
    degree: Array  # the lowest candidate degree that includes it
    penalty_factor: Array
    signs: Array  # +1 if its coefficient may not be negative, −1 if not positive, else 0
    needs_penalty: Array  # true for a basis's baseline column, which the other terms can make
    offset: Array  # the size of the shift that its column carried, in its own units
    precision: Array  # the relative rounding error of the input
    to_shared: Template  # (shared columns, terms)
    to_user: Template  # (terms in the user's units, terms)
    label_columns: tuple[LevelRun, ...] = ()  # each label's own shared columns
    shared_runs: tuple[LevelRun, ...] = ()
    term_runs: tuple[LevelRun, ...] = ()
    powers: tuple[tuple[int, int, int], ...] = ()  # (shared column, its base column, exponent)

    @property
    def terms(self) -> int:
        return len(self.degree)

    def statistics(self, mean: Array, shift: Array, scale: Array) -> Array:
        """Every `Statistic` of every number: what a `Template` raises to powers."""
        stacked = [(shift - mean) / scale, shift / scale, mean / scale, 1 / scale]
        return np.column_stack(stacked).ravel()


def plain_layout(
    shift: Array,
    scale: Array,
    order: Array,
    dense: int,
    *,
    intercept: bool,
    precision: float = EPSILON,
) -> Layout:
    """For a matrix with no missing cells. Shared column k + 1 holds its column `order[k]`."""
    count = len(shift)
    terms, firsts = np.arange(1, count + 1), np.arange(count) * len(Statistic)
    value_column = np.argsort(order) + 1

    def template(
        rows: Array, own: Statistic, own_exponent: int, constant: Statistic, sign: int
    ) -> Template:
        """Each term's entry in its own row, then its entry in the constant's."""

        def pairs(first: int, own_entry: int | Array, constant_entry: int | Array) -> Array:
            entries = np.full(2 * count + 1, first)
            entries[1::2], entries[2::2] = own_entry, constant_entry
            return entries

        return Template(
            row=pairs(0, rows, 0),
            column=pairs(0, terms, terms),
            multiplier=pairs(1, 1, sign),
            base=pairs(-1, firsts + own, firsts + constant)[:, None],
            exponent=pairs(0, own_exponent, 1)[:, None],
        )

    origin = Statistic.MINUS_MEAN if intercept else Statistic.SHIFT
    return Layout(
        intercept=intercept,
        width=count + 1,
        dense=dense + 1,
        shift=shift,
        scale=scale,
        value_column=value_column,
        missing_column=np.full(count, -1),
        directions=np.zeros(count, int),
        is_numeric=np.arange(count + 1) > 0,
        degree=np.ones(count + 1, int),
        penalty_factor=np.r_[0.0, np.ones(count)],
        signs=np.zeros(count + 1, int),
        needs_penalty=np.zeros(count + 1, bool),
        offset=np.r_[0, np.abs(shift) / scale],
        precision=np.full(count + 1, precision),
        to_shared=template(value_column, origin, 0, origin, 1),
        to_user=template(terms, Statistic.INVERSE_SCALE, 1, Statistic.MEAN, -intercept),
    )
