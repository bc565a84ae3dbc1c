"""Curves and pairs as look-ups that hold each of their values once.

Of the two knots around a number x, one is at an even position and one at an odd one. With
share = (x − even knot) / (odd knot − even knot), the shape's value at x is

    (1 − share) · values[even knot] + share · values[odd knot]

So one look-up holds the values at even knots and another those at odd knots. Looking up the left
knot and then the right would hold each value of a curve twice, and each of a pair four times.
"""

from collections.abc import Callable, Sequence
from itertools import chain, islice
from typing import Generic

import numpy as np

from foldwise.columns.inputs import NumberInput, held
from foldwise.design.bases.basis import filled
from foldwise.model.evaluator import level_places
from foldwise.model.schema import ModelData, ShapeAxis
from foldwise.numerics.arrays import Array
from foldwise.numerics.interpolation import SAME
from foldwise.numerics.ops import Ops, V


def _knots(axis: ShapeAxis) -> list[float]:
    """A value that stands apart is moved to one more knot, beyond the others."""
    last, width = axis.knots[-1], axis.knots[-1] - axis.knots[0]
    return [*axis.knots, *(last + width * (1 + place) for place in range(len(axis.apart)))]


def _is_sloped(axis: ShapeAxis) -> bool:
    """A break's two knots are too close for a share of the way between them."""
    return bool(axis.knots) and not axis.bands


class ShapeLookups(Generic[V]):
    """Finds each row's place on every axis, once for all shapes and margins.

    That takes steps, which end the life of earlier values. `carried` holds their successors.
    """

    def __init__(
        self, ops: Ops[V], model: ModelData, inputs: Sequence[V], carried: Sequence[V]
    ) -> None:
        self.ops, self.model, self.carried = ops, model, list(carried)
        # In the end a label or a band has [position], and a number [even knot, odd knot, share].
        self._places = {
            axis: [self._on_axis(axis, inputs[axis.input])]
            for shape in model.shapes
            for axis in shape.axes
        }
        if self._places:
            self._step("axis", lambda axis, x: [x])
            self._step("knot", self._with_knots)
            self._step("share", self._with_share)

    def value(self, table: Array, axes: Sequence[ShapeAxis], positions: Sequence[V] = ()) -> V:
        """From one margin's `shape_table`. `positions` settle its first axes."""
        ops, depth = self.ops, len(positions)
        if depth == len(axes):
            return ops.look_up(table, positions)
        place = self._places[axes[depth]]
        if not _is_sloped(axes[depth]):
            return self.value(table, axes, [*positions, *place])
        even, odd, share = place
        parts = []
        for first, (knot, weight) in enumerate([(even, ops.operate(1, "-", share)), (odd, share)]):
            half = table.take(range(first, table.shape[depth], 2), axis=depth)
            parts.append(ops.operate(weight, "*", self.value(half, axes, [*positions, knot])))
        return ops.total(parts)

    def _step(self, name: str, advance: Callable[..., list[V]]) -> None:
        """`advance` takes a number's axis and its place so far. A label's place is carried."""
        places = {a: advance(a, *at) if _is_sloped(a) else at for a, at in self._places.items()}
        computed = iter(self.ops.step(name, list(chain(self.carried, *places.values()))))
        self.carried = list(islice(computed, len(self.carried)))
        self._places = {axis: list(islice(computed, len(place))) for axis, place in places.items()}

    def _on_axis(self, axis: ShapeAxis, x: V) -> V:
        entry = self.model.inputs[axis.input]
        if isinstance(entry, NumberInput):
            ops, value = self.ops, filled(self.ops, entry, x)
            if period := entry.period:
                turns = ops.call("floor", ops.operate(value, "/", period))
                value = ops.operate(value, "-", ops.operate(turns, "*", period))
            place, places = held(ops, value, (axis.knots[0], axis.knots[-1])), _knots(axis)
            if axis.bands:
                place, places = self._passed(value, axis.knots[1:]), list(range(axis.size))
            for own, knot in zip(axis.apart, places[len(axis.knots) :], strict=True):
                is_own = ops.is_nothing(x)
                if own is not None:
                    gap = ops.call("abs", ops.operate(value, "-", own))
                    is_own = ops.operate(gap, "<=", SAME * (1 + abs(own)))
                place = ops.where(is_own, knot, place)
            return place
        return self.ops.look_up(level_places(self.model, axis).astype(float), [x])

    def _with_knots(self, axis: ShapeAxis, x: V) -> list[V]:
        """x moves on to the next even knot as it passes an odd one, and the reverse."""
        return [x, self._passed(x, _knots(axis)[1:-1:2]), self._passed(x, _knots(axis)[2:-1:2])]

    def _passed(self, x: V, knots: Sequence[float], before: int = 0) -> V:
        """`before`, plus how many of the knots are at or below x, by halving."""
        if not knots:
            return self.ops.total([before])
        middle = len(knots) // 2
        return self.ops.where(
            self.ops.operate(x, "<", knots[middle]),
            self._passed(x, knots[:middle], before),
            self._passed(x, knots[middle + 1 :], before + middle + 1),
        )

    def _with_share(self, axis: ShapeAxis, x: V, even: V, odd: V) -> list[V]:
        ops, knots = self.ops, np.array(_knots(axis))
        start, end = ops.look_up(knots[::2], [even]), ops.look_up(knots[1::2], [odd])
        share = ops.operate(ops.operate(x, "-", start), "/", ops.operate(end, "-", start))
        return [even, odd, share]
