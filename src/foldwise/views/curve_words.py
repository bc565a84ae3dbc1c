"""A curve's form in a few words, which claim nothing that its band leaves in doubt."""

from collections.abc import Callable

import numpy as np

from foldwise.messages import say
from foldwise.numerics.arrays import Array

_SLIGHT = 0.1  # of a curve's height: a move this small is not worth a word, however certain
_STEP_HEIGHT, _STEP_WIDTH = 0.75, 0.2  # as shares of the curve's height, and of its width and knots
_ONE_WAY = 0.7  # the least correlation between a column and a curve that has one direction
NO_DIRECTION = say("has no clear direction")
_PLATEAU = 0.25  # the least share of the width, and of the knots, that a level stretch covers


def describe_curve(x: Array, y: Array, reach: Array, place: Callable[[float], str]) -> str:
    """A phrase that stands alone. `x` rises, the band is `y ± reach`, `place` writes an x."""
    likeness = np.corrcoef(x, y)[0, 1] if np.ptp(y) else 0
    sure = reach <= max(np.ptp(y) / 2, 2 * np.median(reach))
    x, y, reach = x[sure], y[sure], reach[sure]
    moves = _moves(y, np.maximum(reach, _SLIGHT / 2 * np.ptp(y)))
    if not moves and likeness > _ONE_WAY:
        return say("seems to rise, but its band is wide")
    if not moves and likeness < -_ONE_WAY:
        return say("seems to fall, but its band is wide")
    if not moves:
        return NO_DIRECTION
    if len(moves) == 1:
        return _one_way(x, moves[0] * y, reach, moves[0] > 0, place)
    if len(moves) == 2:
        # The far end of a noisy curve may be its extreme, but the turn is inside.
        turn = place(x[1 + np.argmax(moves[0] * y[1:-1])])
        if moves[0] > 0:
            return say("has a peak near {x}", x=turn)
        return say("is U-shaped, lowest near {x}", x=turn)
    highest, lowest = place(x[np.argmax(y - reach)]), place(x[np.argmin(y + reach)])
    return say("rises and falls: highest near {high}, lowest near {low}", high=highest, low=lowest)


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


def _one_way(x: Array, y: Array, reach: Array, up: bool, place: Callable[[float], str]) -> str:
    """`y` has been turned so that it rises."""
    rising = (np.maximum.accumulate(y) + np.minimum.accumulate(y[::-1])[::-1]) / 2
    height, width, knots = np.ptp(rising), np.ptp(x), len(x) - 1
    gap = y - np.interp(x, x[[0, -1]], rising[[0, -1]])
    slight = np.full(len(x), _SLIGHT / 2 * height)
    if _fits_a_line(x, y, np.maximum(reach, slight)):
        if _fits_a_line(x, y, slight):
            return say("rises steadily") if up else say("falls steadily")
        return say("rises") if up else say("falls")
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
        if up:
            return say("has a step up near {x}", x=place(middle))
        return say("has a step down near {x}", x=place(middle))
    start = int(np.flatnonzero(rising <= rising[0] + _SLIGHT / 2 * height)[-1])
    end = int(np.flatnonzero(rising >= rising[-1] - _SLIGHT / 2 * height)[0])
    waits = x[start] - x[0] >= _PLATEAU * width and start >= _PLATEAU * knots / 2
    settles = x[-1] - x[end] >= _PLATEAU * width and knots - end >= _PLATEAU * knots / 2
    a, b = place(x[start]), place(x[end])
    forms = say("falls unevenly"), say("rises unevenly")
    if waits and settles:
        forms = (
            say("falls between {a} and {b}, and is level elsewhere", a=a, b=b),
            say("rises between {a} and {b}, and is level elsewhere", a=a, b=b),
        )
    elif settles:
        forms = (
            say("falls, then levels off near {x}", x=b),
            say("rises, then levels off near {x}", x=b),
        )
    elif waits:
        forms = (
            say("is level up to about {x}, then falls", x=a),
            say("is level up to about {x}, then rises", x=a),
        )
    elif gap.min() > -gap.max() / 4:
        forms = say("falls, steeply at first"), say("rises, steeply at first")
    elif gap.max() < -gap.min() / 4:
        forms = say("falls, steeply at the end"), say("rises, steeply at the end")
    return forms[up]


def _fits_a_line(x: Array, y: Array, reach: Array) -> bool:
    """Whether some slope passes through the band at every pair of points."""
    first, last = np.triu_indices(len(x), 1)
    rise, run, slack = y[last] - y[first], x[last] - x[first], reach[first] + reach[last]
    return bool(((rise - slack) / run).max() <= ((rise + slack) / run).min())
