"""A model's curves and pairs, stacked so that one interpolation serves all that are alike."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from foldwise.columns.inputs import NumberInput
from foldwise.model.schema import ModelData, Shape, ShapeAxis
from foldwise.numerics.arrays import Array
from foldwise.numerics.interpolation import KnotStack, Place, interpolate, set_apart

_CELLS_IN_CACHE, _FEWEST_ROWS = 32_768, 256
_SHORT_AXIS = 64  # longer ones are stacked only with those of a like length, to bound the padding


class StackedShapes:
    """`tables` are those of `shape_table`, and `level_places` has each label's axis."""

    def __init__(
        self,
        model: ModelData,
        tables: Sequence[tuple[Shape, Array]],
        level_places: Mapping[ShapeAxis, Array],
    ) -> None:
        self.shapes, self._margins = [shape for shape, _ in tables], model.margins
        axes = dict.fromkeys(axis for shape in self.shapes for axis in shape.axes)
        numbers, labels = [a for a in axes if a.knots], [a for a in axes if not a.knots]
        self._labels = [(axis.input, level_places[axis]) for axis in labels]
        self._numbers = [axis.input for axis in numbers]
        self._knots = KnotStack([axis.knots for axis in numbers])
        self._apart = [(row, axis) for row, axis in enumerate(numbers) if axis.apart]
        entries = [e for i in self._numbers if isinstance(e := model.inputs[i], NumberInput)]
        self._means = np.array([entry.mean for entry in entries])[:, None]
        self._limits = np.array([entry.limits for entry in entries], float).reshape(-1, 2, 1)
        self._periods = [(row, entry.period) for row, entry in enumerate(entries) if entry.period]
        row_of = {axis: row for own in (numbers, labels) for row, axis in enumerate(own)}

        alike = defaultdict(list)
        for position, (shape, table) in enumerate(tables):
            lengths = [max(size, _SHORT_AXIS).bit_length() for size in table.shape[:-1]]
            alike[tuple(bool(axis.knots) for axis in shape.axes), tuple(lengths)].append(position)
        self._stacks = []
        for (has_knots, _), members in alike.items():
            rows = np.array([[row_of[axis] for axis in self.shapes[m].axes] for m in members]).T
            stack = _padded([tables[member][1] for member in members])
            self._stacks.append((members, stack, list(zip(has_knots, rows, strict=True))))
        self._block_rows = max(_FEWEST_ROWS, _CELLS_IN_CACHE // max(1, len(tables) * model.margins))

    def total(self, values: Sequence[Array], count: int) -> Array:
        """(rows, margins): the sum of the shapes."""
        total = np.zeros((count, self._margins))
        for rows, _, found in self._interpolated(values, count):
            total[rows] += np.add.reduce(found)
        return total

    def each(self, values: Sequence[Array], count: int) -> Array:
        """(shapes, rows, margins)"""
        each = np.zeros((len(self.shapes), count, self._margins))
        for rows, members, found in self._interpolated(values, count):
            each[members, rows] = found
        return each

    def _interpolated(
        self, values: Sequence[Array], count: int
    ) -> Iterator[tuple[slice, list[int], Array]]:
        for start in range(0, count if self.shapes else 0, self._block_rows):
            rows = slice(start, start + self._block_rows)
            levels = np.array([places[values[i][rows]] for i, places in self._labels])
            if self._numbers:
                x = np.array([values[i][rows] for i in self._numbers], float)
                np.copyto(x, self._means, where=(is_missing := np.isnan(x)))
                # Where there is no limit, these hold a NaN, which fmax and fmin pass over.
                x = np.fmin(np.fmax(x, self._limits[:, 0], out=x), self._limits[:, 1], out=x)
                for row, period in self._periods:
                    x[row] %= period
                left, share = self._knots.locate(x)
                for row, axis in self._apart:
                    own = np.where(is_missing[row], np.nan, x[row])
                    set_apart(own, left[row], share[row], len(axis.knots), axis.apart)
            for members, stack, axes in self._stacks:
                places: list[Place] = [(np.arange(len(members))[:, None], None)]
                places += [(left[at], share[at]) if own else (levels[at], None) for own, at in axes]
                yield rows, members, interpolate(stack, places)


def _padded(tables: Sequence[Array]) -> Array:
    stack = np.zeros((len(tables), *np.max([table.shape for table in tables], axis=0)))
    for place, table in zip(stack, tables, strict=True):
        place[tuple(map(slice, table.shape))] = table
    return stack
