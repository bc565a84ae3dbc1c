"""Reading a table of values at knots: straight between them, and level beyond them.

Between knots i and i + 1 the value is v[i] + share · (v[i + 1] − v[i]), where the share is
(x − knot[i]) / (knot[i + 1] − knot[i]). Doing so along two axes is bilinear interpolation.
"""

from collections.abc import Sequence

import numpy as np

from foldwise.numerics.arrays import Array

# Where each row lies on one axis: (left knot, share) for a number, (position, None) for a label.
Place = tuple[Array, Array | None]


# A number's values that have places of their own, after its knots. None is a missing cell.
Apart = tuple[float | None, ...]
SAME = 1e-9  # of its size: a value this near to one that stands apart is that value


def locate(
    knots: Array | Sequence[float], x: Array, apart: Apart = (), *, compiled: bool = False
) -> tuple[Array, Array]:
    """The knot to the left of each x, and its share of the way to the next, from 0 to 1.

    There are at least two knots, in rising order. An x is missing only if that stands `apart`.
    """
    knots = np.asarray(knots, dtype=float)
    inside = np.fmin(np.fmax(x, knots[0]), knots[-1])
    if compiled:
        from foldwise.system.compiled_search import count_passed

        left = count_passed(knots[1:-1], inside)
    else:
        left = np.searchsorted(knots[1:-1], inside, side="right")
    share = (inside - knots.take(left)) / np.diff(knots).take(left)
    set_apart(x, left, share, len(knots), apart)
    return left, share


def set_apart(x: Array, left: Array, share: Array, knots: int, apart: Apart) -> None:
    """Move the rows with these values to their own places."""
    for place, value in enumerate(apart, knots):
        is_own = np.isnan(x) if value is None else abs(x - value) <= SAME * (1 + abs(value))
        left[is_own], share[is_own] = place - 1, 1.0


class KnotStack:
    """The knots of several axes, to `locate` rows on all of them in a few calls."""

    def __init__(self, knots_of_each: Sequence[Sequence[float]]) -> None:
        each = [np.array(knots, dtype=float) for knots in knots_of_each]
        self._inner = [knots[1:-1] for knots in each]
        self._ends = np.array([knots[[0, -1]] for knots in each]).reshape(-1, 2, 1)
        self._starts = np.cumsum([0, *(len(knots) - 1 for knots in each)])[:-1, None]
        self._lefts = np.concatenate([[], *(knots[:-1] for knots in each)])
        self._widths = np.concatenate([[], *map(np.diff, each)])

    def locate(self, x: Array) -> tuple[Array, Array]:
        """`x` and the results are (axes, rows)."""
        x = np.minimum(np.maximum(x, self._ends[:, 0]), self._ends[:, 1])
        pairs = zip(self._inner, x, strict=True)
        left = np.array([inner.searchsorted(own, "right") for inner, own in pairs])
        among_all = left + self._starts
        return left, (x - self._lefts.take(among_all)) / self._widths.take(among_all)


def interpolate(table: Array, places: Sequence[Place]) -> Array:
    """(rows, ...) from a table with a leading axis for each place, and any axes after those."""
    return _along(table.reshape(-1, *table.shape[len(places) :]), table.shape, places, 0)


def _along(cells: Array, sizes: Sequence[int], places: Sequence[Place], cell: Array | int) -> Array:
    # A nested function that calls itself would keep the rows in memory until garbage is collected.
    if not places:
        return np.asarray(cells.take(cell, axis=0))
    left, share = places[0]
    cell = cell * sizes[0] + left.astype(np.intp, copy=False)
    low = _along(cells, sizes[1:], places[1:], cell)
    if share is None:
        return low
    rise = _along(cells, sizes[1:], places[1:], cell + 1) - low
    return np.asarray(low + share.reshape(*share.shape, *[1] * (cells.ndim - 1)) * rise)
