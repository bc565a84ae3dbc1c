"""Noticing new rows that lie where the training rows never did."""

from collections.abc import Sequence
from itertools import starmap
from typing import Any

import numpy as np

from foldwise.columns.inputs import Input, Interaction, LabelInput, NumberInput, held, shown
from foldwise.messages import row_count, say, say_counted, sentences
from foldwise.notes import Note, listed
from foldwise.numerics.arrays import Array
from foldwise.numerics.ops import NUMPY

_NEAR_DAYS = 366  # a date this near to those of training is never far
# Amounts that keep clear of 0 by this share of their span are far when this many times too small.
_CLEAR_OF_ZERO, _TOO_SMALL = 0.05, 100


class Surprises(dict[tuple[str, Any], tuple[int, Any]]):
    """What training did not prepare a model for: a count and a first example, by sort and place."""

    def add(self, sort: str, place: Any, count: int, example: Any = None) -> None:
        if count:
            before, example = self.get((sort, place), (0, example))
            self[sort, place] = before + count, example

    def merge(self, later: "Surprises") -> None:
        for key, found in later.items():
            self.add(*key, *found)

    def of(self, sort: str) -> list[tuple[Any, int, Any]]:
        """The place, count and example of each."""
        return [(place, *found) for (own, place), found in self.items() if own == sort]


def _far_bounds(entry: NumberInput) -> tuple[float, float, float]:
    """A value is far below the first, above the second, and between 0 and the third.

    That is outside the training range by more than its width, or for dates, twice its width.
    """
    low, high = entry.range if entry.range and not entry.period else (-np.inf, np.inf)
    span = high - low
    slack = max(2 * span, _NEAR_DAYS) if entry.is_date else span
    is_amount = low > _CLEAR_OF_ZERO * span and not entry.is_date  # dollars may become thousands
    return low - slack, high + slack, low / _TOO_SMALL if is_amount else 0.0


def ordinary_range(entry: NumberInput) -> tuple[float, float]:
    """No value within it is far."""
    low, high, small = _far_bounds(entry)
    return max(low, small) if small else low, high


class Extrapolation:
    """Counts values far outside the training range, and pairings of levels that never occurred."""

    def __init__(self, inputs: Sequence[Input]) -> None:
        self.inputs = inputs
        self._labels = {i: entry for i, entry in enumerate(inputs) if isinstance(entry, LabelInput)}
        self._absent = [
            (interaction.inputs, self._flat(interaction.inputs, _by_input(interaction)))
            for label in self._labels.values()
            for interaction in label.interactions
        ]

    def count_far(self, position: int, x: Array, surprises: Surprises) -> None:
        """`x` has the input's numbers after the transforms."""
        entry = self.inputs[position]
        assert isinstance(entry, NumberInput)
        low, high, small = _far_bounds(entry)
        is_far = (x < low) | (x > high)
        if small:
            is_far |= (x > 0) & (x < small)
        if len(far := x[is_far]):
            surprises.add("far", position, len(far), float(far[0]))

    def count_unpaired(self, values: Sequence[Array], surprises: Surprises) -> None:
        """`values` has the positions of each label's levels."""
        for inputs, absent in self._absent:
            levels = [values[position] for position in inputs]
            if len(rows := np.flatnonzero(np.isin(self._flat(inputs, levels), absent))):
                surprises.add("unpaired", inputs, len(rows), [int(own[rows[0]]) for own in levels])

    def _flat(self, inputs: Sequence[int], levels: Sequence[Array]) -> Array:
        """One number for each pairing. Every label has one more place, for an unseen level."""
        flat = np.zeros(len(levels[0]), np.int64)
        for position, own in zip(inputs, levels, strict=True):
            flat = flat * (len(self._labels[position].levels) + 1) + own
        return flat

    def notices(self, surprises: Surprises) -> list[Note]:
        far = starmap(self._far_note, sorted(surprises.of("far")))
        return [*far, *starmap(self._pairing_note, surprises.of("unpaired"))]

    def _far_note(self, position: int, count: int, example: float) -> Note:
        entry = self.inputs[position]
        assert isinstance(entry, NumberInput) and entry.range
        is_date = entry.is_date and not entry.transforms
        limit = float(held(NUMPY, np.array(example), entry.limits))
        low, high, value, end = (shown(x, is_date=is_date) for x in (*entry.range, example, limit))
        effect = say("Predictions there are guesses.")
        if limit != example:
            effect = say("The column is held to its limits, so that counts as {end}.", end=end)
        effect = sentences(effect, say("Check the units.") if not is_date else "")
        message = sentences(
            say_counted(
                "'{name}': {count:,.0f} value far outside the training range of {low} to "
                "{high}, such as {value}.",
                "'{name}': {count:,.0f} values far outside the training range of {low} to "
                "{high}, such as {value}.",
                count,
                name=entry.name,
                low=low,
                high=high,
                value=value,
            ),
            effect,
        )
        return Note("extreme", message, (entry.column,))

    def _pairing_note(self, inputs: tuple[int, ...], count: int, example: list[int]) -> Note:
        labels = [self._labels[position] for position in inputs]
        columns = tuple(label.column for label in labels)
        pairing, *others = (f"'{name}'" for name in map(LabelInput.level_name, labels, example))
        for level in others:
            pairing = say("{pairing} with {level}", pairing=pairing, level=level)
        message = say(
            "{columns}: {rows} with a pairing of levels unseen in training, such as {pairing}. "
            "Predictions there are guesses.",
            columns=listed(columns),
            rows=row_count(count),
            pairing=pairing,
        )
        return Note("unseen", message, columns)


def _by_input(interaction: Interaction) -> list[Array]:
    return list(np.transpose(interaction.absent))
