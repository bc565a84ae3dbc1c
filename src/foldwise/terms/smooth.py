"""Curves and pairs: a table over one axis or several, whose columns are products of their modes."""

import itertools
import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from foldwise.numerics.arrays import Array
from foldwise.numerics.interpolation import interpolate, locate
from foldwise.terms.axis import Axis
from foldwise.terms.readings import Readings
from foldwise.terms.term import Entries, Term


@dataclass(frozen=True, eq=False)
class Smooth(Term):
    axes: tuple[Axis, ...]
    modes: Array  # (axes, width): which mode of each axis a column multiplies

    @classmethod
    def of(cls, kind: str, axes: tuple[Axis, ...], most: float = np.inf) -> "Smooth":
        """With the `most` smoothest columns. A wider term of the same axes begins with the same."""
        every = np.indices([axis.modes.shape[1] for axis in axes]).reshape(len(axes), -1)
        whole = cls(kind, tuple(axis.input for axis in axes), axes, every)
        order = np.argsort(-whole.spectra[0], kind="stable")
        return replace(whole, modes=every[:, order[: int(min(most, len(order)))]])

    def resized(self, most: float) -> "Smooth":
        if most < self.width:
            return replace(self, modes=self.modes[:, : int(most)])
        return self.of(self.kind, self.axes, most)

    @property
    def width(self) -> int:
        return int(self.modes.shape[1])

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(axis.mass) for axis in self.axes)

    @cached_property
    def spectra(self) -> Array:
        """Rough and smooth. A pair may also be smooth in one number and straight in the other."""
        each = [axis.spectra[:, modes] for axis, modes in zip(self.axes, self.modes, strict=True)]
        found = np.prod(each, axis=0)
        if len(self.axes) == 2 and all(len(axis.knots) > 2 for axis in self.axes):
            # What a line is to other numbers, the first wave's two phases are to a cycle.
            plainest = np.array([[2 if axis.period else 1] for axis in self.axes])
            found = np.vstack([found, found[1] * (self.modes < plainest)])
        return np.asarray(found)

    @cached_property
    def basis(self) -> Array:
        """(cells, width): each column as a table."""
        table = np.ones((1, self.width))
        for axis, modes in zip(self.axes, self.modes, strict=True):
            table = (table[:, None] * axis.modes[:, modes]).reshape(-1, self.width)
        return table

    def entries(self, readings: Readings) -> Entries:
        return corners(self.axes, readings)

    def write(self, readings: Readings, out: Array) -> None:
        """Fill `out` (width, rows) with its columns."""
        for position, (axis, modes) in enumerate(zip(self.axes, self.modes, strict=True)):
            columns = axis.columns(readings, modes.max() + 1, out.dtype.type)
            if position:
                out *= columns[modes]
            else:
                columns.take(modes, axis=0, out=out, mode="clip")  # the default mode copies `out`

    def rises(self, number: int, knots: Array) -> tuple[Array, Array] | None:
        if number not in self.inputs:
            return None
        at = self.inputs.index(number)
        axis, others = self.axes[at], self.axes[:at] + self.axes[at + 1 :]
        heights = interpolate(axis.modes[:, self.modes[at]], [locate(axis.knots, knots)])
        rest = replace(self, axes=others, modes=np.delete(self.modes, at, axis=0))
        return np.diff(heights, axis=0), rest.basis


def corners(axes: tuple[Axis, ...], readings: Readings) -> Entries:
    """The cells of a table around each row, and their shares of it."""
    sides: list[Entries] = []
    for position, axis in enumerate(axes):
        left, share = axis.place(readings)
        if (stride := math.prod(len(later.mass) for later in axes[position + 1 :])) > 1:
            left = left * stride
        sides.append(
            [(left, 1.0)] if share is None else [(left, 1 - share), (left + stride, share)]
        )
    entries = sides[0]
    for side in sides[1:]:
        entries = [(a + b, x * y) for (a, x), (b, y) in itertools.product(entries, side)]
    return entries
