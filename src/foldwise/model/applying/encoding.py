"""From the cells of new rows to a model's inputs, counting what training did not prepare it for."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import polars as pl

from foldwise.columns.derived.computing import derive
from foldwise.columns.inputs import LabelInput, NumberInput, TextInput, transformed
from foldwise.messages import row_count, say, say_counted
from foldwise.model.evaluator import Evaluator, Rows
from foldwise.model.extrapolation import Extrapolation, Surprises
from foldwise.notes import Note
from foldwise.numerics.arrays import Array
from foldwise.reading.cells.converting import Conversion, convert
from foldwise.reading.levels import LevelLookup
from foldwise.reading.names import unnamed
from foldwise.reading.table import Locate


class InputEncoder:
    """It keeps nothing of the rows that it is given, so one serves every call and thread.

    `numbers` are the columns that it takes as matrices; `others` are the remaining inputs.
    """

    def __init__(self, evaluator: Evaluator) -> None:
        self.evaluator, self._inputs = evaluator, evaluator.model.inputs
        self._number_terms = evaluator.number_terms
        self.numbers = [self._inputs[position].column for position in self._number_terms.inputs]
        in_matrix = set(self._number_terms.inputs)
        self.others = {i: entry for i, entry in enumerate(self._inputs) if i not in in_matrix}
        self.lookups = {
            i: LevelLookup(e.levels) for i, e in self.others.items() if isinstance(e, LabelInput)
        }
        self._transformed = [i for i, e in self.others.items() if isinstance(e, NumberInput)]
        self._offsets = {offset.input for offset in evaluator.model.offsets}
        self._extrapolation = Extrapolation(self._inputs)

    def encode_sources(self, frame: pl.DataFrame) -> Rows:
        """The model's inputs, from a frame with the typed columns of `source_kinds`.

        It computes any derived columns, and warns of nothing.
        """
        columns, surprises = frame.to_dict(), Surprises()
        read = {entry.column for entry in self._inputs}
        derived = (own for own in self.evaluator.model.derived if own.name in read)
        columns |= {own.name: derive(own, columns, str) for own in derived}
        runs = [columns[name].to_numpy()[:, None] for name in self.numbers]
        others = self.read_others(pl.DataFrame(columns), str, surprises)

        def refuse_infinite(name: str) -> None:
            convert(columns[name], Conversion("number"), str)

        return self.encode(frame.height, runs, others, surprises, refuse_infinite)

    def read_others(
        self, frame: pl.DataFrame, locate: Locate, surprises: Surprises
    ) -> dict[int, Array]:
        """Transformed numbers, the positions of levels and weighted words, from typed columns."""
        values = {}
        for position, entry in self.others.items():
            column = frame[entry.column]
            if isinstance(entry, NumberInput):
                values[position] = transformed(column, entry.transforms, locate)
                continue
            if isinstance(entry, TextInput):
                values[position] = self.evaluator.texts[position].read(column)
                continue
            values[position] = self.lookups[position](column)
            surprises.add("missing", position, column.null_count())
            is_unseen = values[position] == len(entry.levels)
            if is_unseen.any() and len(unseen := unnamed(column).filter(is_unseen).drop_nulls()):
                surprises.add("unseen", position, len(unseen), unseen[0])
        return values

    def encode(
        self,
        count: int,
        runs: Sequence[Array],
        others: Mapping[int, Array],
        surprises: Surprises,
        refuse_infinite: Callable[[str], object],
    ) -> Rows:
        """`runs` are matrices whose columns, side by side, are those of `numbers`."""
        of_numbers, doubtful = self._number_terms.apply(runs, count)
        values = [column for run in runs for column in run.T]
        for position, own in others.items():
            text = self.evaluator.texts.get(position)
            values.insert(position, text.effect(own) if text else own)
        for position in (*doubtful, *self._transformed):
            x = np.asarray(values[position], float)
            if not np.isfinite(x).all():
                if np.isinf(x).any():
                    refuse_infinite(self._inputs[position].column)
                if position not in self._offsets:  # those are refused, or their row is not used
                    surprises.add("missing", position, int(np.count_nonzero(np.isnan(x))))
            self._extrapolation.count_far(position, x, surprises)
        self._extrapolation.count_unpaired(values, surprises)
        return Rows(
            count, values, of_numbers, words={at: others[at] for at in self.evaluator.texts}
        )

    def notices(self, surprises: Surprises) -> list[Note]:
        if not surprises:
            return []
        notices = {}  # a column may be several inputs
        for position, count, _ in sorted(surprises.of("missing")):
            column, cells = (
                self._inputs[position].column,
                say_counted("{count:,.0f} missing cell", "{count:,.0f} missing cells", count),
            )
            message = say(
                "'{column}': {cells}, given the training mean.", column=column, cells=cells
            )
            axes = (axis for shape in self.evaluator.model.shapes for axis in shape.axes)
            if position in self.lookups or any(
                a.input == position and None in a.apart for a in axes
            ):
                message = say(
                    "'{column}': {cells}, treated as in training.", column=column, cells=cells
                )
            notices["missing", column] = Note("missing", message, (column,))
        for position, count, example in surprises.of("unseen"):
            column = self._inputs[position].column
            message = say(
                "'{column}': {rows} with a level unseen in training, such as '{example}', given "
                "the average effect.",
                column=column,
                rows=row_count(count),
                example=example,
            )
            notices["unseen", column] = Note("unseen", message, (column,))
        return [*notices.values(), *self._extrapolation.notices(surprises)]
