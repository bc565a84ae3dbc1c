"""A curve's form in a few words, which claim nothing that its band leaves in doubt."""

from collections.abc import Callable

import numpy as np

from foldwise.numerics.arrays import Array

_SLIGHT = 0.1  # of a curve's height: a move this small is not worth a word, however certain
_STEP_HEIGHT, _STEP_WIDTH = 0.75, 0.2  # as shares of the curve's height, and of its width and knots
_PLATEAU = 0.25  # the least share of the width, and of the knots, that a level stretch covers


def describe_curve(x: Array, y: Array, reach: Array, place: Callable[[float], str]) -> str:
    """Words that follow "The effect". `x` rises, the band is `y ± reach`, `place` writes an x."""
    sure = reach <= max(np.ptp(y) / 2, 2 * np.median(reach))
    x, y, reach = x[sure], y[sure], reach[sure]
    moves = _moves(y, np.maximum(reach, _SLIGHT / 2 * np.ptp(y)))
    if not moves:
        return "has no clear direction"
    if len(moves) == 1:
        return _one_way(x, moves[0] * y, reach, "rises" if moves[0] > 0 else "falls", place)
    if len(moves) == 2:
        # The far end of a noisy curve may be its extreme, but the turn is inside.
        turn = place(x[1 + np.argmax(moves[0] * y[1:-1])])
        return f"has a peak near {turn}" if moves[0] > 0 else f"is U-shaped, lowest near {turn}"
    highest, lowest = place(x[np.argmax(y - reach)]), place(x[np.argmin(y + reach)])
    return f"rises and falls: highest near {highest}, lowest near {lowest}"


def _moves(y: Array, reach: Array) -> list[int]:
    """1 for each rise and -1 for each fall that a line within the band cannot avoid."""
    moves: list[int] = []
    floor, ceiling = -np.inf, np.inf  # a level line between them fits the band since the last move
    for low, high in zip(y - reach, y + reach, strict=True):
        move = int(low > ceiling) - int(high < floor)
        if move and moves[-1:] != [move]:
            moves.append(move)
        floor, ceiling = (low, high) if move else (max(floor, low), min(ceiling, high))
    return moves


def _one_way(x: Array, y: Array, reach: Array, verb: str, place: Callable[[float], str]) -> str:
    """`y` has been turned so that it rises."""
    rising = (np.maximum.accumulate(y) + np.minimum.accumulate(y[::-1])[::-1]) / 2
    height, width, knots = np.ptp(rising), np.ptp(x), len(x) - 1
    gap = y - np.interp(x, x[[0, -1]], rising[[0, -1]])
    slight = np.full(len(x), _SLIGHT / 2 * height)
    if _fits_a_line(x, y, np.maximum(reach, slight)):
        return verb + " steadily" * _fits_a_line(x, y, slight)
    first, last = np.triu_indices(len(x), 1)
    steep = (
        (rising[last] - rising[first] >= _STEP_HEIGHT * height)
        & (x[last] - x[first] <= _STEP_WIDTH * width)
        & (last - first <= max(1, _STEP_WIDTH * knots))
        & (first > 0)
        & (last < knots)
    )
    if steep.any():
        best = np.argmin(np.where(steep, x[last] - x[first], np.inf))
        middle = np.interp(rising[0] + height / 2, rising, x).clip(x[first[best]], x[last[best]])
        return f"has a step {'up' if verb == 'rises' else 'down'} near {place(middle)}"
    start = int(np.flatnonzero(rising <= rising[0] + _SLIGHT / 2 * height)[-1])
    end = int(np.flatnonzero(rising >= rising[-1] - _SLIGHT / 2 * height)[0])
    waits = x[start] - x[0] >= _PLATEAU * width and start >= _PLATEAU * knots / 2
    settles = x[-1] - x[end] >= _PLATEAU * width and knots - end >= _PLATEAU * knots / 2
    if waits and settles:
        return f"{verb} between {place(x[start])} and {place(x[end])}, and is level elsewhere"
    if settles:
        return f"{verb}, then levels off near {place(x[end])}"
    if waits:
        return f"is level up to about {place(x[start])}, then {verb}"
    if gap.min() > -gap.max() / 4:
        return f"{verb}, steeply at first"
    return f"{verb}, steeply at the end" if gap.max() < -gap.min() / 4 else f"{verb} unevenly"


def _fits_a_line(x: Array, y: Array, reach: Array) -> bool:
    """Whether some slope passes through the band at every pair of points."""
    first, last = np.triu_indices(len(x), 1)
    rise, run, slack = y[last] - y[first], x[last] - x[first], reach[first] + reach[last]
    return bool(((rise - slack) / run).max() <= ((rise + slack) / run).min())
