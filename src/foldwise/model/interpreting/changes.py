"""The same rows with one column changed, as the model's inputs."""

import numpy as np
import polars as pl

from foldwise.columns.derived.expressions import DATE_PARTS
from foldwise.columns.inputs import LabelInput, NumberInput
from foldwise.errors import InputError
from foldwise.model.applying.encoding import InputEncoder
from foldwise.model.evaluator import Rows, source_kinds
from foldwise.model.interpreting.grids import untransformed
from foldwise.model.schema import ModelData
from foldwise.numerics.arrays import Array

_STEP = 1e-5  # a central difference is then good to about ten digits


def sloped_columns(model: ModelData) -> list[str]:
    """The table's numbers that features use; then steps, such as year(day), that have no slope."""
    derived = {own.name: own for own in model.derived}
    # Neither a cycle nor a calendar has a slope worth averaging.
    features = [
        entry
        for entry in model.features
        if not (isinstance(entry, NumberInput) and entry.period)
        if not (entry.column in derived and derived[entry.column].part)
    ]
    used: set[str] = set()
    for entry in features:
        used.update(
            derived[entry.column].expression.sources if entry.column in derived else [entry.column]
        )
    kinds = source_kinds(model)
    steps = [
        entry.column
        for entry in features
        if isinstance(entry, NumberInput) and not entry.transforms and entry.column in derived
        if (own := derived[entry.column].expression).is_truth or own.operation in DATE_PARTS
    ]
    numbers = [name for name in kinds if name in used and kinds[name] in ("number", "date")]
    return list(dict.fromkeys(numbers + steps))


def two_values(model: ModelData, column: str) -> tuple[float, float] | None:
    """Those of a number that had no others in training, in the table's own units."""
    own = [e for e in model.features if isinstance(e, NumberInput) and e.column == column]
    for entry in sorted(own, key=lambda entry: len(entry.transforms)):
        if entry.two_values:
            values = untransformed(entry, np.array(entry.two_values))
            return float(values[0]), float(values[1])
    return None


class ChangedRows:
    """Changes go into the typed `frame` and are encoded again, so they reach every input."""

    def __init__(self, encoder: InputEncoder, frame: pl.DataFrame) -> None:
        self._encoder, self._frame, self._model = encoder, frame, encoder.evaluator.model
        self._derived = {own.name: own.expression for own in self._model.derived}
        parts = {own.name for own in self._model.derived if own.part}
        # A date's slope is that of its trend, so these inputs stay as they are.
        self._calendar = {i for i, entry in enumerate(self._model.inputs) if entry.column in parts}
        self.rows = encoder.encode_sources(frame)

    def at_level(self, position: int, level: int) -> tuple[Rows, set[int]]:
        """Every row at one level of a label input, and the inputs that this may change."""
        entry, rows = self._model.inputs[position], self.rows
        assert isinstance(entry, LabelInput)
        if (reached := self._reached(entry.column)) != {position} and entry.column in self._frame:
            cell = pl.lit(entry.levels[level], pl.String)
            cell = cell == "True" if self._frame.schema[entry.column] == pl.Boolean else cell
            rows = self._encoder.encode_sources(self._frame.with_columns(cell.alias(entry.column)))
        values = [*rows.values]
        values[position] = np.full(rows.count, level)
        return Rows(rows.count, values, rows.of_numbers), reached

    def at_number(self, column: str, value: float) -> tuple[Rows, set[int]]:
        """Every row at one value of a number, and the inputs that this may change."""
        return self._set(column, np.full(self.rows.count, value)), self._reached(column)

    def around(self, column: str) -> tuple[Rows, Rows, Array, set[int]] | None:
        """The rows a little above and below in a number, their distance, and the inputs that move.

        The distance is NaN in a missing cell. None if a transform is undefined, as √x is below 0.
        A number of two values goes to each of them, and that whole step is a distance of 1.
        """
        reached, inputs = self._reached(column) - self._calendar, self._model.inputs
        own = {i: e for i in reached if isinstance(e := inputs[i], NumberInput)}
        plain = {i: e for i, e in own.items() if e.column == column and not e.transforms}
        if column in self._derived:
            x = self.rows.values[min(plain)]
        else:
            x = self._frame[column].cast(pl.Float64).to_numpy()
        if pair := two_values(self._model, column):
            low_rows, high_rows = (self._set(column, x * 0 + value) for value in pair)
            return high_rows, low_rows, x * 0 + 1, reached
        scale = max((entry.scale for entry in plain.values()), default=1.0)
        step = _STEP * np.maximum(scale, _STEP * abs(x))
        if len(plain) < len(own):  # a share of the value keeps log(x) within its domain
            step = _STEP * np.where(x == 0, scale, abs(x))
        up, down = x + step, x - step
        for low, high in [*(entry.limits for entry in plain.values()), *self._cut_ends(column)]:
            # At a limit, the slope is that of the inner side.
            up = up if high is None else np.where(x <= high, np.minimum(up, high), up)
            down = down if low is None else np.where(x >= low, np.maximum(down, low), down)
        try:
            above, below = (self._moved(column, x, end, reached) for end in (up, down))
        except InputError:
            return None
        moved = {i for i in own if not np.array_equal(above.values[i], below.values[i], True)}
        return above, below, up - down, {*plain, *moved}

    def _reached(self, column: str) -> set[int]:
        """The inputs that are made from a column."""
        names = {column, *(name for name, own in self._derived.items() if column in own.sources)}
        return {i for i, entry in enumerate(self._model.inputs) if entry.column in names}

    def _cut_ends(self, column: str) -> list[tuple[None, float | None]]:
        """A value may lie on the last break of a `cut`, but not above it."""
        cuts = (own for own in self._derived.values() if own.operation == "cut")
        return [(None, own.breaks[-1]) for own in cuts if own.operands[0].column == column]

    def _moved(self, column: str, x: Array, cells: Array, reached: set[int]) -> Rows:
        """A jump, such as that of x > 50 at 50, is no slope. It shows by not shrinking."""
        inputs, before = self._model.inputs, self.rows.values
        far = self._set(column, cells)
        if self._calendar:
            far = Rows(
                far.count,
                [before[i] if i in self._calendar else own for i, own in enumerate(far.values)],
            )
        if not (computed := [i for i in reached if inputs[i].column != column]):
            return far
        near, values = self._set(column, x + (cells - x) / 16), [*far.values]
        for i in computed:
            jumps = abs(near.values[i] - before[i]) > abs(values[i] - before[i]) / 2
            values[i] = np.where(jumps | isinstance(inputs[i], LabelInput), before[i], values[i])
        return Rows(far.count, values)

    def _set(self, column: str, cells: Array) -> Rows:
        if column in self._derived:
            reached, before = self._reached(column), enumerate(self.rows.values)
            return Rows(len(cells), [cells if i in reached else own for i, own in before])
        changed = self._frame.with_columns(pl.Series(column, cells, nan_to_null=True))
        return self._encoder.encode_sources(changed)
