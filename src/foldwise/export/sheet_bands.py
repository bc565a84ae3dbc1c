"""Formulas that read a typed cell and find its band, and the lists that they search.

Text is compared by EXACT. MATCH and VLOOKUP would ignore case, take * ? ~ for wildcards, and stop
at 255 characters.
"""

import math
import re
from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

import numpy as np

from foldwise.columns.inputs import LabelInput, NumberInput, held
from foldwise.columns.transforms import TRANSFORMS
from foldwise.export.sheet_formulas import Columns, Formula
from foldwise.export.spellings import Spellings, decomposed, is_code
from foldwise.messages import say, worded
from foldwise.model.bands import Band, lookups
from foldwise.model.schema import ModelData, ShapeAxis
from foldwise.numerics.interpolation import SAME
from foldwise.reading.cells.converting import numeric_codes
from foldwise.reading.cells.value_labels import bare_codes
from foldwise.reading.cells.vocabulary import MISSING_LABELS, missing_values
from foldwise.reading.names import label_key
from foldwise.reading.table import Notation

EXAMPLES = 10
DAY_0 = 25_569  # 1970-01-01, as a spreadsheet counts days
_INSTANT = 1e-9  # of a day: a time that is typed may round to just below the same time's break


class Lists:
    """A sheet of lists, one below the other, each under its heading."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.rows: list[Sequence[Any]] = []
        self.headings: list[int] = []

    def add(self, heading: Sequence[str], rows: Sequence[Sequence[Any]]) -> list[str]:
        """The range of each column."""
        self.headings.append(len(self.rows))
        first = len(self.rows) + 2
        self.rows += [heading, *rows, ()]
        last = len(self.rows) - 1
        return [f"{quoted(self.name)}!${c}${first}:${c}${last}" for c in "ABC"[: len(heading)]]


def quoted(sheet: str) -> str:
    return "'" + worded(sheet).replace("'", "''") + "'"


class Calculator(Columns):
    """Its first columns are typed: one for each of the model's inputs, with examples in it."""

    def __init__(self, model: ModelData, lists: Lists) -> None:
        super().__init__()
        self.model, self.lists = model, lists
        self.typed: dict[int, list[Any]] = {}  # by column
        self.choices: dict[int, str] = {}  # likewise: the range of a label's levels
        self._bands: dict[int, list[Band]] = {offset.input: [] for offset in model.offsets}
        for lookup in lookups(model):
            for axis, bands in zip(lookup.shape.axes, lookup.bands, strict=True):
                self._bands.setdefault(axis.input, list(bands))
        self._column = {at: self.reserve(model.inputs[at].column) for at in sorted(self._bands)}
        self._lists: dict[tuple[str, ...], str] = {}

    def read(self, model: ModelData) -> list[Formula]:
        """A number, or "" if it is missing, or an error; or a label's text."""
        found = [self.nothing()] * len(model.inputs)
        for at, column in self._column.items():
            entry = model.inputs[at]
            if isinstance(entry, LabelInput):
                found[at] = self._read_label(entry, column, self._bands[at])
            elif isinstance(entry, NumberInput):
                found[at] = self._read_number(entry, column, self._bands[at])
        return found

    def band(self, effect: str, axis: ShapeAxis, bands: Sequence[Band], x: Formula) -> Formula:
        """Its number from 1. A level in no band gets the number after the last."""
        entry = self.model.inputs[axis.input]
        title = effect
        if effect != entry.column:
            title = say("{column} in {effect}", column=entry.column, effect=effect)
        if isinstance(entry, LabelInput):
            return self._label_band(title, entry, bands, x, self._column[axis.input])
        assert isinstance(entry, NumberInput)
        return self._number_band(title, entry, bands, x)

    def _is_among(self, text: str, title: str, words: Sequence[str]) -> str:
        if (key := tuple(sorted(set(words) - {""}))) not in self._lists:
            self._lists[key] = self.lists.add([title], [[word] for word in key])[0]
        return f'OR({text}="",SUMPRODUCT(--EXACT({self._lists[key]},{text}))>0)'

    def _notation(self, column: str) -> Notation:
        return self.model.notations.get(column, Notation())

    def _read_number(self, entry: NumberInput, column: int, bands: list[Band]) -> Formula:
        """Other text is an error, as its meaning would depend on the spreadsheet's language."""
        inside = [_example(band) for band in bands if band.low is not None] or [entry.mean]
        examples = np.resize(inside if bands and not entry.transforms else [1.0], EXAMPLES)
        self.typed[column] = [_shown(entry, own) for own in examples]
        cell, declared = self.cell(column), self.model.missing_words
        value = Formula(cell, examples)
        if entry.is_date:
            value = Formula(cell, examples + DAY_0)
        for name in entry.transforms:
            value = TRANSFORMS[name].apply(self, value)[0]
        low, high = (own if own is None else own + DAY_0 * entry.is_date for own in entry.limits)
        value = held(self, value, (low, high))
        words = [*declared, *(self._notation(entry.column).missing_codes or ())]
        number = value.text
        if codes := [c for c in numeric_codes(words) if math.isfinite(c) and not entry.is_date]:
            tests = ",".join(f"{cell}={float(code)!r}" for code in codes)
            number = f'IF(OR({tests}),"",{number})'
        title = say("Missing among numbers")
        is_missing = self._is_among(f"LOWER(TRIM({cell}))", title, missing_values(declared))
        text = f'IF(ISNUMBER({cell}),{number},IF(ISERROR({cell}),"",IF({is_missing},"",NA())))'
        return self.add(say("{column} as read", column=entry.column), text, value.values)

    def _read_label(self, entry: LabelInput, column: int, bands: list[Band]) -> Formula:
        firsts = [entry.levels[max(own.levels, key=entry.shares.__getitem__)] for own in bands]
        named = [own for own in firsts if own is not None] or ["NA"]
        self.typed[column] = [named[at % len(named)] for at in range(EXAMPLES)]
        cell = self.cell(column)
        # TRIM would also join the spaces inside a level.
        text = f'{cell}&""' if any("  " in (own or "") for own in entry.levels) else f"TRIM({cell})"
        text = f'IF(ISNUMBER({cell}),SUBSTITUTE({cell}&"",",","."),{text})'
        text = f'IF(ISERROR({cell}),"",IF(ISLOGICAL({cell}),IF({cell},"true","false"),{text}))'
        return self.add(say("{column} as read", column=entry.column), text, self.typed[column])

    def _number_band(
        self, title: str, entry: NumberInput, bands: Sequence[Band], x: Formula
    ) -> Formula:
        numbered, text = list(enumerate(bands, 1)), "1"
        found, origin = np.ones(EXAMPLES, int), DAY_0 * entry.is_date
        if starts := [(own.low, at) for at, own in numbered[1:] if own.low is not None]:
            rows = [(_shown(entry, low), at) for low, at in starts]
            lows, _ = self.lists.add([say("{name}: from", name=title), say("band")], rows)
            text = f"1+SUMPRODUCT(--({lows}<={x}{f'+{_INSTANT:.0E}' * entry.is_date}))"
            found += np.searchsorted([low + origin for low, _ in starts], x.values, "right")
        if codes := [(own.code, at) for at, own in numbered if own.code is not None]:
            rows = [(_shown(entry, code), at) for code, at in codes]
            values, places = self.lists.add([say("{name}: exactly", name=title), say("band")], rows)
            own = f"SUMPRODUCT((ABS({values}-{x})<={SAME:.0E}*(1+ABS({values})))*{places})"
            text = f"IF({own}>0,{own},{text})"
            for code, at in codes:
                found[abs(code + origin - x.values) <= SAME * (1 + abs(code))] = at
        missing = next(at for at, own in numbered if own.has_missing)
        return self.add(_band_of(title), f'IF({x}="",{missing},{text})', found)

    def _label_band(
        self, title: str, entry: LabelInput, bands: Sequence[Band], x: Formula, column: int
    ) -> Formula:
        """A level as it is spelled, or else a word for missing, or else a level's key."""
        other, declared = len(bands) + 1, self.model.missing_words
        band = {level: at for at, own in enumerate(bands, 1) for level in own.levels}
        spellings = Spellings(entry, declared)
        levels = {
            own: band.get(at, other) for at, own in enumerate(entry.levels) if own is not None
        }
        missing = band.get(spellings.missing, other)
        heading = [say("{name}: level", name=title), say("band")]
        names, places = self.lists.add(heading, list(levels.items()))
        self.choices.setdefault(column, names)

        keys = {key: band.get(at, other) for key, at in spellings.keys.items() if key}
        for code, level in bare_codes(self._notation(entry.column)).items():
            keys.setdefault(label_key(code), levels.get(level, other))
        keys = {f"{key}.0": at for key, at in keys.items() if is_code(key)} | keys
        keys = {decomposed(key): at for key, at in keys.items()} | keys
        uses = Counter(_trimmed(key) for key in keys)
        rows = [(_trimmed(key), at) for key, at in keys.items() if uses[_trimmed(key)] == 1]
        text = "NA()" if entry.is_boolean else str(other)
        if rows:
            heading = [say("{name}: in lower case", name=title), say("band")]
            lowered, theirs = self.lists.add(heading, rows)
            loosely = f"SUMPRODUCT(EXACT({lowered},LOWER(TRIM({x})))*{theirs})"
            text = f"IF({loosely}>0,{loosely},{text})"
        words = [*MISSING_LABELS, *declared]
        is_missing = self._is_among(f"TRIM({x})", say("Missing among labels"), words)
        exactly = f"SUMPRODUCT(EXACT({names},{x})*{places})"
        text = f"IF({exactly}>0,{exactly},IF({is_missing},{missing},{text}))"
        found = np.array([levels.get(own, missing) for own in x.values])
        return self.add(_band_of(title), text, found)


def _band_of(title: str) -> str:
    return say("band of {name}", name=title)


def _trimmed(text: str) -> str:
    return re.sub(" +", " ", text)


def _example(band: Band) -> float:
    assert band.low is not None and band.high is not None
    if math.isfinite(band.low):
        return band.low
    if not math.isfinite(band.high):
        return 0.0
    return band.high / 2 if 0 < band.high <= 1 else band.high - 1


def _shown(entry: NumberInput, value: float) -> datetime | float:
    """A spreadsheet has no dates before 1900, and miscounts those before March of it."""
    if entry.is_date and 61 <= value + DAY_0 < 2_958_465:
        return datetime(1970, 1, 1) + timedelta(float(value))
    return float(value) + DAY_0 * entry.is_date
