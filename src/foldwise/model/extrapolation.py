"""Noticing new rows that lie where the training rows never did."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from foldwise.columns.inputs import (
    Input,
    Interaction,
    LabelInput,
    NumberInput,
    held,
    shown,
)
from foldwise.notes import Note, counted, listed
from foldwise.numerics.arrays import Array
from foldwise.numerics.ops import NUMPY

_NEAR_DAYS = 366  # a date this near to those of training is never far
# Amounts that keep clear of 0 by this share of their span are far when this many times too small.
_CLEAR_OF_ZERO, _TOO_SMALL = 0.05, 100


def _is_far(entry: NumberInput, x: Array) -> Array:
    """Outside the training range by more than its width, or for dates, twice its width."""
    assert entry.range
    low, high = entry.range
    span = high - low
    slack = max(2 * span, _NEAR_DAYS) if entry.is_date else span
    far = (x < low - slack) | (x > high + slack)
    if low > _CLEAR_OF_ZERO * span and not entry.is_date:  # as when dollars become thousands
        far |= (x > 0) & (x < low / _TOO_SMALL)
    return np.asarray(far)


class Extrapolation:
    """Counts values far outside the training range, and pairings of levels that never occurred."""

    def __init__(self, inputs: Sequence[Input]) -> None:
        self.inputs = inputs
        self._labels = {i: entry for i, entry in enumerate(inputs) if isinstance(entry, LabelInput)}
        self._far: Counter[int] = Counter()
        self._far_examples: dict[int, float] = {}
        self._unpaired: Counter[tuple[int, ...]] = Counter()
        self._unpaired_examples: dict[tuple[int, ...], list[int]] = {}
        self._absent = [
            (interaction.inputs, self._flat(interaction.inputs, _by_input(interaction)))
            for label in self._labels.values()
            for interaction in label.interactions
        ]

    def count(self, values: Sequence[Array]) -> None:
        """`values` has each input's numbers after the transforms, or its levels' positions."""
        for position, (entry, x) in enumerate(zip(self.inputs, values, strict=True)):
            if isinstance(entry, NumberInput) and entry.range and len(far := x[_is_far(entry, x)]):
                self._far[position] += len(far)
                self._far_examples.setdefault(position, float(far[0]))
        for inputs, absent in self._absent:
            levels = [values[position] for position in inputs]
            if len(rows := np.flatnonzero(np.isin(self._flat(inputs, levels), absent))):
                self._unpaired[inputs] += len(rows)
                self._unpaired_examples.setdefault(inputs, [int(own[rows[0]]) for own in levels])

    def _flat(self, inputs: Sequence[int], levels: Sequence[Array]) -> Array:
        """One number for each pairing. Every label has one more place, for an unseen level."""
        flat = np.zeros(len(levels[0]), np.int64)
        for position, own in zip(inputs, levels, strict=True):
            flat = flat * (len(self._labels[position].levels) + 1) + own
        return flat

    def notices(self) -> list[Note]:
        return [*map(self._far_note, sorted(self._far)), *map(self._pairing_note, self._unpaired)]

    def _far_note(self, position: int) -> Note:
        entry, example = self.inputs[position], self._far_examples[position]
        assert isinstance(entry, NumberInput) and entry.range
        is_date = entry.is_date and not entry.transforms
        limit = float(held(NUMPY, np.array(example), entry.limits))
        low, high, value, end = (shown(x, is_date=is_date) for x in (*entry.range, example, limit))
        effect = "Predictions there are guesses."
        if limit != example:
            effect = f"The column is held to its limits, so that counts as {end}."
        effect += " Check the units." * (not is_date)
        message = (
            f"'{entry.name}': {counted(self._far[position], 'value')} far outside the training "
            f"range of {low} to {high}, such as {value}. {effect}"
        )
        return Note("extreme", message, (entry.column,))

    def _pairing_note(self, inputs: tuple[int, ...]) -> Note:
        labels = [self._labels[position] for position in inputs]
        columns = tuple(label.column for label in labels)
        levels = map(LabelInput.level_name, labels, self._unpaired_examples[inputs])
        message = (
            f"{listed(columns)}: {counted(self._unpaired[inputs], 'row')} with a pairing of levels "
            f"unseen in training, such as {listed(levels, last='with')}. Predictions there are "
            "guesses."
        )
        return Note("unseen", message, columns)


def _by_input(interaction: Interaction) -> list[Array]:
    return list(np.transpose(interaction.absent))
