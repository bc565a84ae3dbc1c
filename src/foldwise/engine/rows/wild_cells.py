"""Finding wild cells, and the limits that an open model holds their columns to.

A value is wild if a gap parts it from the rest of its column (`columns/tails.py`) and the target
does not follow it there. One pass over the columns that the profile could not clear finds the gaps.
Only if there are any does a second pass try a limit at each: the tightest is taken under which a
straight line in that column explains the target about as well as under any other, or under none.

Both passes keep the training rows and the test rows apart, so that the test rows change no fit
before the last.
"""

import functools
import itertools
import operator
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from foldwise.columns.atoms import Atom
from foldwise.columns.inputs import NO_LIMITS, Limits, shown
from foldwise.columns.tails import Tails
from foldwise.design.bases.basis import Number
from foldwise.design.design import Design
from foldwise.engine.rows.from_table import Assignment
from foldwise.engine.rows.tail_passes import Beyond, LimitEffect, Line, TailPasses
from foldwise.messages import say, say_counted, sentences
from foldwise.notes import Note, listed, series
from foldwise.numerics.arrays import Array
from foldwise.reading.table import Mapper, Table

# The target follows a value if limiting it adds this many residual variances to the squared error.
_FOLLOWED_ABOVE = 12
# A trend goes on, so a limit in its direction leaves this share of the span for later rows.
_ROOM_FOR_TREND = 0.5
_MOST_NOTES = 10


@dataclass(frozen=True)
class WildCells:
    training: Mapping[Atom, Limits] = field(default_factory=dict)  # for steps 1 to 3
    everything: Mapping[Atom, Limits] = field(default_factory=dict)  # for step 4
    notes: Sequence[Note] = ()


@dataclass
class _Gapped:
    """A column with a gap, the limits to choose from, and then what each of them gave."""

    atom: Atom
    training: Tails
    training_choices: list[Limits]
    choices: list[Limits]  # those of all rows
    results: Mapping[Limits, LimitEffect] = field(default_factory=dict)

    @property
    def trials(self) -> list[Limits]:
        return list(dict.fromkeys(self.training_choices + self.choices))

    @property
    def limits(self) -> Limits:
        return _tightest({c: self.results[c].training + self.results[c].test for c in self.choices})

    @property
    def training_limits(self) -> Limits:
        """The training rows' own. One that only a test row calls for touches no training row."""
        low, high = _tightest({c: self.results[c].training for c in self.training_choices})
        lower, higher = self.limits
        if low is None and lower is not None:
            low = float(self.training.values.min(initial=lower))
        if high is None and higher is not None:
            high = float(self.training.values.max(initial=higher))
        return low, high

    @property
    def cut_off(self) -> Beyond:
        """The cells beyond any gap, whether or not the target follows them."""
        return self.results[self.choices[0]].beyond

    @property
    def wild(self) -> Beyond:
        return self.results[self.limits].beyond


def find_wild_cells(
    design: Design,
    table: Table,
    mapper: Mapper,
    assignment: Assignment,
    training: Array,
    *,
    hold: bool,
) -> WildCells:
    """Unless `hold` is true there are only notes, and no limits."""
    numbers, outcome = {number.atom: number for number in design.numbers}, assignment.outcome
    atoms = [atom for atom in design.suspects if atom in numbers or not outcome.classes]
    if not atoms:
        return WildCells()
    passes, parts = TailPasses(assignment, training), [p for p in table.partitions if p.rows]

    tails = _added(mapper(functools.partial(passes.tails, atoms), parts))
    gapped = []
    for atom, (own, test, *latest) in zip(atoms, tails, strict=True):
        is_time = table.kinds[atom.column] == "date" or atom.column == assignment.selection.time
        trend = 1 if is_time else own.trend(*latest) if latest else 0
        # An open model gives a feature's code its own effect. Elsewhere a code needs the note.
        choices = functools.partial(_choices, trend=trend, keep_codes=hold and atom in numbers)
        column = _Gapped(atom, own, choices(own), choices(own + test))
        if len(column.trials) > 1:
            gapped.append(column)
    if not gapped:
        return WildCells()

    trials = [(column.atom, limits) for column in gapped for limits in column.trials]
    shifts = {atom: numbers[atom].shift for atom, _ in trials if atom in numbers}
    sums = iter(_added(mapper(functools.partial(passes.lines, trials, shifts), parts)))
    for column in gapped:
        column.results = {limits: LimitEffect(*next(sums)) for limits in column.trials}

    features = [column for column in gapped if column.atom in numbers]
    notes = _feature_notes([c for c in features if c.wild.count], numbers, hold=hold)
    for target in (column for column in gapped if column.atom == outcome.atom):
        notes += _target_notes(target, features)
    if not hold:
        return WildCells(notes=notes)
    return WildCells(
        {c.atom: c.training_limits for c in features if c.training_limits != NO_LIMITS},
        {c.atom: c.limits for c in features if c.limits != NO_LIMITS},
        notes,
    )


def _added(found: Iterable[Sequence[tuple[Any, ...]]]) -> Sequence[tuple[Any, ...]]:
    """The partitions' summaries, added up place by place."""
    return functools.reduce(
        lambda total, more: [
            tuple(map(operator.add, a, b)) for a, b in zip(total, more, strict=True)
        ],
        found,
    )


def _choices(tails: Tails, trend: int, *, keep_codes: bool) -> list[Limits]:
    """The tightest limits come first, and none at all last."""
    lows, highs = (
        [*tails.gaps(side, _ROOM_FOR_TREND * (side == trend), keep_codes=keep_codes), None]
        for side in (-1, 1)
    )
    return list(itertools.product(lows, highs))


def _tightest(lines: Mapping[Limits, Line]) -> Limits:
    best = max(line.r2 for line in lines.values())
    return next(
        limits
        for limits, line in lines.items()
        if line.rows * (best - line.r2) <= _FOLLOWED_ABOVE * (1 - best)
    )


def _feature_notes(
    columns: Sequence[_Gapped], numbers: Mapping[Atom, Number], *, hold: bool
) -> list[Note]:
    notes = []
    for column in columns[:_MOST_NOTES]:
        is_date = numbers[column.atom].is_date
        advice = say("The model is fitted as stated, so this may decide the column's effect.")
        if hold:
            low, high = (x if x is None else shown(x, is_date=is_date) for x in column.limits)
            bounds = [say("at least {low}", low=low)] if low else []
            bounds += [say("at most {high}", high=high)] if high else []
            advice = say("The model holds the column to {bounds}.", bounds=series(bounds))
        notes.append(_note(column.atom.column, column.wild, advice, is_date=is_date))
    if rest := tuple(column.atom.column for column in columns[_MOST_NOTES:]):
        message = say("{columns} also had wild values.", columns=listed(rest))
        if hold:
            message = say("{columns} also had wild values, and got limits.", columns=listed(rest))
        notes.append(Note("extreme", message, rest))
    return notes


def _target_notes(target: _Gapped, features: Sequence[_Gapped]) -> list[Note]:
    """A large value in the same row may explain it, but one code in both marks an empty row."""
    cells = target.cut_off
    causes = (column.cut_off for column in features if not column.wild.count)
    if not cells.count or any(c.where == cells.where and c.value != cells.value for c in causes):
        return []
    advice = say("The target is never altered, so the fit and its scores may rest on it.")
    return [_note(target.atom.column, cells, advice, is_date=False)]


def _note(column: str, cells: Beyond, advice: str, *, is_date: bool) -> Note:
    place, value = cells.where, shown(cells.value, is_date=is_date)
    found = say(
        "'{column}', {place}: {value} is far from the rest of the column.",
        column=column,
        place=place,
        value=value,
    )
    if cells.count > 1:
        found = say_counted(
            "'{column}', {place}: {value} is far from the rest of the column, as is {count} other "
            "cell.",
            "'{column}', {place}: {value} is far from the rest of the column, as are {count:,} "
            "other cells.",
            cells.count - 1,
            column=column,
            place=place,
            value=value,
        )
    remedy = say("If it is a mistake, mend it; if it stands for a missing value, name it in --na.")
    return Note("extreme", sentences(found, advice, remedy), (column,))
