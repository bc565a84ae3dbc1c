"""The natural cubic spline."""

from collections.abc import Mapping
from functools import lru_cache

import numpy as np
from msgspec.structs import replace

from foldwise.columns.inputs import Factor, NumberInput, held
from foldwise.design.bases.basis import Basis, Number, filled
from foldwise.errors import InputError
from foldwise.numerics.arrays import Array
from foldwise.numerics.ops import NUMPY, Ops, V, standardise

_ROWS_AT_ONCE = 4096  # keeps the pieces in cache


class NaturalSpline(Basis):
    """Column j is 1 at knot j + 1 and 0 at the other knots, and straight beyond the outer ones.

    Let t be x rescaled so that the knots tₖ run from 0 to 1. Then a column is

        slope·t + tail·max(t − 1, 0) + Σₖ cubeₖ·max(min(t, 1) − tₖ, 0)³

    The lowest knot's column is number −1, and is that sum plus 1.
    """

    function = "ns"
    baseline = -1

    def column(self, ops: Ops[V], entry: NumberInput, factor: Factor, x: V) -> V:
        def beyond(value: V, position: float) -> V:
            return ops.call("greatest", ops.operate(value, "-", position), 0.0)

        knots, (positions, weights) = entry.knots, _solve(entry.knots)
        t = standardise(ops, filled(ops, entry, x), knots[0], knots[-1] - knots[0])
        capped = ops.call("least", t, 1.0)
        pieces = [t, beyond(t, 1.0), *(ops.call("power", beyond(capped, p), 3) for p in positions)]
        pairs = zip(weights[:, factor.index], pieces, strict=True)
        total = ops.total([ops.operate(weight, "*", piece) for weight, piece in pairs])
        return ops.operate(total, "+", 1.0) if factor.index == self.baseline else total

    def write_shared(self, number: Number, x: Array, columns: Mapping[Factor, Array]) -> None:
        knots, (positions, weights) = number.knots, _solve(number.knots)
        x = filled(NUMPY, number, x) if number.has_missing else held(NUMPY, x, number.limits)
        for start in range(0, len(x), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            t = (x[rows] - knots[0]) / (knots[-1] - knots[0])
            pieces = np.empty((len(weights), len(t)))
            pieces[0], pieces[1], bends = t, t - 1, pieces[2:]
            np.subtract(np.minimum(t, 1), positions[:, None], out=bends)
            np.maximum(pieces[1:], 0, out=pieces[1:])
            bends *= np.square(bends)
            every = weights.T @ pieces
            every[self.baseline] += 1
            for factor, out in columns.items():
                out[rows] = every[factor.index]

    def indices(self, entry: NumberInput) -> range:
        return range(-1, len(entry.knots) - 1)

    def learn(self, number: Number, x: Array, w: Array, ends: tuple[float, float]) -> Number:
        """Knots go at the extremes and at even quantiles, as R's `ns` puts them."""
        if number.inner_knots:
            return replace(number, knots=_around_chosen(number, ends))
        firsts = np.flatnonzero(np.r_[True, x[1:] != x[:-1]][: len(x)])
        distinct = x[firsts]
        if len(distinct) <= number.df:
            raise InputError.saying(
                "A spline of '{name}' with {df} columns needs more than the {count} different "
                "values that its training rows have. Ask for fewer.",
                name=number.name,
                df=number.df,
                count=len(distinct),
            )
        shares = np.linspace(0, 1, number.df + 1)
        counts = np.add.reduceat(w / min(1, w.mean()), firsts)
        knots = _quantiles(distinct, counts, shares)
        if (counts != np.floor(counts)).any():  # then it matters from which end they are counted
            knots = (knots + _quantiles(distinct[::-1], counts[::-1], shares)[::-1]) / 2
        if (np.diff(knots) <= 0).any():  # a value so common that two quantiles fall on it
            knots = np.quantile(distinct, shares)
        return replace(number, knots=(ends[0], *knots[1:-1].tolist(), ends[1]))


def _around_chosen(number: Number, ends: tuple[float, float]) -> tuple[float, ...]:
    """Where a fold's own rows stop short of a chosen knot, the table's extreme is the outer one."""
    inner, (least, greatest) = number.inner_knots, number.ends
    if outside := [knot for knot in inner if not least < knot < greatest]:
        raise InputError.saying(
            "The knot {knot:g} is not inside the range of '{name}', {least:g} to "
            "{greatest:g}. Give only inner knots: the outer ones are the extremes.",
            knot=outside[0],
            name=number.name,
            least=least,
            greatest=greatest,
        )
    low, high = ends
    return (low if low < inner[0] else least, *inner, high if high > inner[-1] else greatest)


def _quantiles(values: Array, counts: Array, shares: Array) -> Array:
    """Of ordered values that each occur so many times, interpolated between neighbouring ranks."""
    reached = counts.cumsum()
    rank = (reached[-1] - 1) * shares
    below, above = (
        values[np.searchsorted(reached[:-1], np.floor(rank) + step, side="right")]
        for step in (0, 1)
    )
    return np.asarray(below + (rank % 1) * (above - below))


@lru_cache(maxsize=256)
def _solve(knots: tuple[float, ...]) -> tuple[Array, Array]:
    """Each tₖ but the last; and the slope, the tail and the cubes, as rows, of every column."""
    t = (np.asarray(knots) - knots[0]) / (knots[-1] - knots[0])
    positions = t[:-1]
    values = np.column_stack([t, np.maximum(t[:, None] - positions, 0) ** 3])[1:]
    straight_at_end = np.r_[0, 1 - positions]
    solution = np.linalg.inv(np.vstack([values, straight_at_end]))[:, :-1]
    solution = np.c_[solution, -solution.sum(axis=1)]  # the last is column −1
    cubes = solution[1:]
    return positions, np.vstack([solution[0], 3 * (1 - positions) ** 2 @ cubes, cubes])
