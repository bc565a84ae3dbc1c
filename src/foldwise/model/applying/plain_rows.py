"""A direct way in for rows as dicts whose cells need no reading: numbers, dates and known labels.

It takes only what the general reader would leave as it is, and declines everything else. So the
results and the warnings are the same either way.
"""

import datetime
import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NoReturn

import numpy as np
import polars as pl

from foldwise.columns.inputs import LabelInput, NumberInput, transformed
from foldwise.errors import InputError
from foldwise.limits import MAX_COLUMNS
from foldwise.model.applying.encoding import InputEncoder
from foldwise.model.evaluator import Rows
from foldwise.model.extrapolation import Surprises
from foldwise.numerics.arrays import Array
from foldwise.reading.cells.converting import numeric_codes
from foldwise.reading.cells.deciding import lost_scale
from foldwise.reading.cells.vocabulary import PADDING
from foldwise.reading.grids.column_names import tidy_name
from foldwise.reading.levels import LevelLookup

_FLOATS = {float, np.float64, type(None)}
_NUMBERS = _FLOATS | {int, np.int64}
_EXACT_INTEGERS = 2.0**53
_REWRITTEN = re.compile(r"-?[0-9]+(,[0-9]+|\.0+)")  # as 1,5 and 2.0 may be
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,14}")
_EPOCH, _YEARS = datetime.date(1970, 1, 1), range(1900, 2200)


class _NotPlainError(Exception):
    """The rows need the general reader."""


def _decline(*_: object) -> NoReturn:
    raise _NotPlainError


class PlainRows:
    """Reads lists of dicts, or one dict, for one model."""

    def __init__(self, encoder: InputEncoder) -> None:
        self._encoder, model = encoder, encoder.evaluator.model
        self._columns = {entry.column for entry in model.inputs}
        self._words = model.missing_words
        self._codes = numeric_codes(self._words).to_numpy() if self._words else None
        numbers = [entry for entry in model.inputs if isinstance(entry, NumberInput)]
        self._dates = {entry.column for entry in numbers if entry.is_date}
        self._known = {
            position: _known_cells(entry, encoder.lookups[position], self._words)
            for position, entry in encoder.others.items()
            if isinstance(entry, LabelInput)
        }
        has_codes = any(notation.missing_codes for notation in model.notations.values())
        self._is_usable = bool(
            self._columns and not (model.derived or has_codes or encoder.evaluator.texts)
        ) and all(
            name and tidy_name(name) == name and not lost_scale(name, model.notations.get(name))
            for name in self._columns
        )

    def read(self, data: Any) -> tuple[Rows, Surprises] | None:
        """None if the general reader is needed, as it is to explain any fault."""
        if type(data) is dict and len(data) == len(self._columns):
            data = [data]
        if self._is_usable and type(data) in (list, tuple) and data:
            with suppress(_NotPlainError, InputError, KeyError, OverflowError):
                return self._read(data)
        return None

    def _read(self, rows: Sequence[Any]) -> tuple[Rows, Surprises]:
        self._check_names(rows)
        encoder, surprises, others = self._encoder, Surprises(), {}
        runs = [self._numbers(rows, encoder.numbers)] if encoder.numbers else []
        for position, entry in encoder.others.items():
            if isinstance(entry, NumberInput):
                column = pl.Series(self._numbers(rows, [entry.column])[:, 0])
                others[position] = transformed(column, entry.transforms, str)
                continue
            cells, known = [row[entry.column] for row in rows], self._known[position]
            by_type = [known[type(cell)][cell] for cell in cells]
            others[position] = np.array(by_type, np.int32)
            surprises.add("missing", position, cells.count(None))
        found = encoder.encode(len(rows), runs, others, surprises, _decline)
        encoder.evaluator.refuse_unknown_offsets(found, str)
        return found, surprises

    def _check_names(self, rows: Sequence[Any]) -> None:
        """A spare key such as "age " would take the name of the column "age"."""
        if set(map(type, rows)) != {dict}:
            _decline()
        spare = set().union(*rows) - self._columns
        if len(spare) + len(self._columns) > MAX_COLUMNS:
            _decline()
        if spare and not self._columns.isdisjoint(tidy_name(str(key)) for key in spare):
            _decline()

    def _numbers(self, rows: Sequence[Any], columns: Sequence[str]) -> Array:
        cells = [row[name] for name in columns for row in rows]
        for place, name in enumerate(columns if self._dates else ()):
            if name in self._dates:
                own = slice(place * len(rows), (place + 1) * len(rows))
                cells[own] = map(self._days, cells[own])
        types = set(map(type, cells))
        if not types <= _NUMBERS:
            _decline()
        x = np.array(cells, float).reshape(len(columns), -1).T
        if not types <= _FLOATS and (abs(x) > _EXACT_INTEGERS).any():
            _decline()
        if self._codes is not None and (x[..., None] == self._codes).any():
            _decline()
        return x

    def _days(self, cell: Any) -> float | None:
        if cell is None:
            return None
        if type(cell) is not datetime.date or cell.year not in _YEARS or str(cell) in self._words:
            _decline()
        return float((cell - _EPOCH).days)


def _known_cells(
    entry: LabelInput, lookup: LevelLookup, missing_words: Sequence[str]
) -> dict[type, dict[Any, int]]:
    """The level of each cell that reading leaves alone. Types are kept apart, as True equals 1."""
    missing = {word.lower() for word in missing_words}
    texts = {
        level: lookup.position(level)
        for level in entry.levels
        if level and level.lower() not in missing and not _REWRITTEN.fullmatch(level)
        if level == unicodedata.normalize("NFC", level).strip(PADDING).strip()
    }
    known: dict[type, dict[Any, int]] = {type(None): {None: lookup.missing}}
    if entry.is_boolean:
        return known | {
            bool: {cell: texts[str(cell)] for cell in (False, True) if str(cell) in texts}
        }
    whole = {} if missing else {int(t): at for t, at in texts.items() if _INTEGER.fullmatch(t)}
    return known | {str: texts, np.str_: texts, int: whole}
