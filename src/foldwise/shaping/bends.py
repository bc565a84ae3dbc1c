"""Curves and pairs while they are being fitted: some products of their axes' modes."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from foldwise.numerics.arrays import Array
from foldwise.shaping.axes import Axis
from foldwise.shaping.readings import Readings


@dataclass(frozen=True, eq=False)
class Bend:
    axes: tuple[Axis, ...]
    modes: Array  # (axes, columns): which mode of each axis a column multiplies

    @classmethod
    def smoothest(cls, axes: tuple[Axis, ...], most: int) -> "Bend":
        whole = np.indices([len(axis.variances) for axis in axes]).reshape(len(axes), -1)
        order = np.argsort(-cls(axes, whole).variances, kind="stable")
        return cls(axes, whole[:, order[:most]])

    def __len__(self) -> int:
        return int(self.modes.shape[1])

    def __getitem__(self, columns: Array) -> "Bend":
        return replace(self, modes=self.modes[:, columns])

    @property
    def inputs(self) -> tuple[int, ...]:
        return tuple(axis.input for axis in self.axes)

    @property
    def variances(self) -> Array:
        own = [axis.variances[modes] for axis, modes in zip(self.axes, self.modes, strict=True)]
        return np.asarray(np.prod(own, axis=0))

    def table(self, coefficients: Array) -> Array:
        """From (columns, ...) to the values at every place of the axes: (places..., ...)."""
        first, *second = (a.modes[:, m] for a, m in zip(self.axes, self.modes, strict=True))
        return np.tensordot(first[:, None] * second[0] if second else first, coefficients, 1)


def columns_of(bends: Sequence[Bend], readings: Readings) -> Iterator[Array]:
    """Each one's (columns, rows). Pairs share their axes, which are evaluated once."""
    known: dict[Axis, Array] = {}
    needed: Counter[Axis] = Counter()
    for bend in bends:
        needed |= Counter(dict(zip(bend.axes, bend.modes.max(axis=1) + 1, strict=True)))
    for bend in bends:
        if len(bend.axes) == 1:
            [axis], [modes] = bend.axes, bend.modes
            yield axis.columns(readings[axis.input], needed[axis])[modes]
            continue
        known |= {a: a.columns(readings[a.input], needed[a]) for a in bend.axes if a not in known}
        (first, second), (own, other) = bend.axes, bend.modes
        yield known[first][own] * known[second][other]
