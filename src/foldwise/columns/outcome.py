"""The target: a number or a class, and which classes."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from foldwise.columns.atoms import Atom
from foldwise.columns.class_order import in_order, ordered_notes
from foldwise.columns.inputs import reference_first, transformed
from foldwise.columns.numeric.summary import NumberProfile
from foldwise.columns.profile import Profile
from foldwise.declaration import LinkName, Task
from foldwise.errors import InputError
from foldwise.families import Family, Quantile, family_of
from foldwise.limits import MAX_CLASSES
from foldwise.messages import say, sentences
from foldwise.notes import Note, listed
from foldwise.numerics.arrays import Array
from foldwise.numerics.origin import choose_origin
from foldwise.reading.levels import LevelLookup
from foldwise.reading.table import Kind, Locate, Table

_LARGEST_TARGET = 1e100
_PERCENTAGES = say("A share must run from 0 to 1, and successes need --trials.")


@dataclass(frozen=True)
class Outcome:
    atom: Atom
    kind: Kind
    classes: tuple[str, ...] = ()  # in order; none for a number
    positive: str | None = None
    shift: float = 0.0  # taken off a number before any product is formed
    task: Task = "linear"  # a logistic one with no classes is a share
    power: float | None = None  # of a Tweedie model
    link: LinkName | None = None  # unless it is the distribution's own
    ends: tuple[float, float] = (0.0, 1.0)  # the least and the greatest number
    quantile: float | None = None
    spread: float = 1.0  # of a number

    def family(self, *, intercept: bool = True) -> Family:
        shift = self.shift * intercept
        classes, power = len(self.classes), self.power
        found = family_of(self.task, classes, shift, power, self.link, quantile=self.quantile)
        if isinstance(found, Quantile):  # before any fit, its loss is rounded over the whole range
            return replace(
                found, sparsity=4 * self.spread, width=self.spread, bandwidth=self.spread
            )
        return found

    def with_link(self, link: LinkName | None) -> "Outcome":
        linked = replace(self, link=link)
        return self if linked.family().link == self.family().link else linked

    @property
    def modelled(self) -> tuple[str, ...]:
        return reference_first(self.classes, self.positive)

    @property
    def sides(self) -> list[str]:
        """What each of the family's sides is called, after the word "is"."""
        return [f"'{label}'" for label in self.modelled] or [
            say("above 0"),
            say("below its maximum"),
        ]

    def encode(self, column: pl.Series, locate: Locate, used: Array | None = None) -> Array:
        """The number on the fitted scale, or the position among the modelled classes."""
        if not self.classes:
            return transformed(column, self.atom.transforms, locate, used)
        if self.kind != "number":
            return LevelLookup(self.modelled)(column)
        values = np.array(self.modelled, dtype=float)
        order = np.argsort(values)
        found = np.searchsorted(values[order], column.cast(pl.Float64).to_numpy())
        return np.asarray(order[np.minimum(found, len(order) - 1)])

    def class_rows(self, profile: Profile) -> dict[int, Array]:
        """For each partition, its used rows in each modelled class."""
        assert profile.classes is not None
        rows = {start: np.zeros(len(self.classes), int) for start in profile.classes}
        lookup = LevelLookup(self.modelled)
        for start, counts in profile.classes.items():
            for value, (count, _) in counts.items():
                rows[start][lookup.position(_as_label(value))] += count
        return rows


def _as_label(value: str | float) -> str:
    if isinstance(value, str):
        return value
    return str(int(value)) if value == int(value) and abs(value) < 1e15 else repr(value)


def describe_outcome(
    atom: Atom,
    table: Table,
    profile: Profile,
    task: Task | None,
    positive: object,
    *,
    power: float | None = None,
    quantile: float | None = None,
    order: Sequence[str] = (),
    trials: str | None = None,
    as_label: bool = False,
) -> tuple[Outcome, list[Note]]:
    """`as_label` tells whether the user said that the target's numbers are labels."""
    name, kind = atom.column, table.kinds[atom.column]
    if kind == "date":
        raise InputError.saying(
            "The target '{name}' holds dates. Predict a duration or a number instead.", name=name
        )
    counts: dict[str | float, Array] = {}
    for partition in (profile.classes or {}).values():
        for value, rows_and_weight in partition.items():
            counts[value] = counts.get(value, 0) + np.array(rows_and_weight)
    two_values = profile.classes is not None and len(counts) == 2 and not atom.transforms
    two_values &= max(profile.used, profile.weight) > 2  # two points make a line
    is_open, task = (
        task is None,
        task or ("logistic" if kind != "number" or two_values else "linear"),
    )
    if atom.transforms and task not in ("linear", "quantile"):
        raise InputError.saying(
            "A {task} model has a link of its own, so its target cannot be {atom}. Write "
            "{name} alone.",
            task=task,
            atom=atom.name,
            name=name,
        )
    if trials is not None:
        return _successes(atom, profile, counts, positive), []
    may_be_share = kind == "number" and task == "logistic" and not (two_values or as_label)
    if task not in ("logistic", "ordinal") or (may_be_share and _is_share(profile.numbers[atom])):
        number = _number(atom, kind, profile, positive)
        is_plain = is_open and not atom.transforms
        spread = {float(value): size[1] for value, size in counts.items()} if is_plain else {}
        number = replace(number, task=task, power=power, quantile=quantile)
        return number, ordered_notes(name, (), spread, table)

    rows = [(_as_label(value), int(size[0])) for value, size in counts.items()]
    spellings = pl.DataFrame(rows, {"spelling": pl.String, "rows": pl.Int64}, orient="row")
    levels, merged = table.level_rules[name].levels(spellings)
    if profile.classes is None or len(levels) > MAX_CLASSES:
        fault = say(
            "The target '{name}' has more than {limit} different values, the limit for classes. "
            "Choose another target, or for numbers use --task linear.",
            name=name,
            limit=MAX_CLASSES,
        )
        raise InputError(sentences(fault, _PERCENTAGES if may_be_share else ""))
    classes, lookup, sizes = tuple(levels), LevelLookup(levels), np.zeros((len(levels), 2))
    for value, size in counts.items():
        sizes[lookup.position(_as_label(value))] += size
    if len(classes) == 1:
        raise InputError.saying(
            "The target '{name}' has one class, '{label}'. A model needs rows of two or more.",
            name=name,
            label=classes[0],
        )
    if single := [label for label, size in zip(classes, sizes, strict=True) if max(size) <= 1]:
        fault = say(
            "The target '{name}' has only one row of the class {classes}: too rare to learn or to "
            "score. Add rows, merge the class with another, or remove its row.",
            name=name,
            classes=listed(single),
        )
        other = say("If the target is a quantity, use --task linear.") if kind == "number" else ""
        raise InputError(sentences(fault, other, _PERCENTAGES if may_be_share else ""))
    notes = [merged_labels_note(name, merged)] if merged else []
    if task == "ordinal":
        classes = in_order(name, classes, table, order)
    elif is_open:
        notes += ordered_notes(name, classes, {}, table)
    task = task if classes[2:] else "logistic"  # two ordered classes make the same model
    return Outcome(atom, kind, classes, _positive(name, classes, positive), task=task), notes


def _is_share(found: NumberProfile) -> bool:
    """Most of it lies from 0 to 1. A stray value outside is then refused with its line."""
    if found.low >= 0 and found.high <= 1:
        return True
    return found.centre - found.spread > 0 and found.centre + found.spread < 1


def _successes(
    atom: Atom, profile: Profile, values: Collection[str | float], positive: object
) -> Outcome:
    found = profile.numbers[atom]
    if positive is not None:
        raise InputError.saying(
            "--positive is for classes, and '{column}' counts successes.", column=atom.column
        )
    if 0 < found.high <= 1 and (not values or not {0, 1}.issuperset(values)):
        raise InputError.saying(
            "--trials needs the number of successes, and '{column}' holds shares. Multiply it "
            "by the trials, or use --task logistic with the trials as --weights.",
            column=atom.column,
        )
    return Outcome(atom, "number", task="logistic")


def merged_labels_note(name: str, spellings: list[str]) -> Note:
    message = say(
        "'{name}': {spellings} differ from a commoner label only in case or width, and join "
        "it. If that matters, pass --keep-case.",
        name=name,
        spellings=listed(spellings),
    )
    return Note("merged_labels", message, (name,))


def _positive(name: str, classes: tuple[str, ...], positive: object) -> str | None:
    if positive is None:
        return classes[1] if len(classes) == 2 else None
    if len(classes) > 2:
        raise InputError.saying(
            "--positive needs two classes, and '{name}' has {count}.", name=name, count=len(classes)
        )
    position = min(
        map(LevelLookup(classes).position, [str(positive), str(positive).removesuffix(".0")])
    )
    if position < len(classes):
        return classes[position]
    raise InputError.saying(
        "--positive '{positive}' is not a class of '{name}': {classes}.",
        positive=positive,
        name=name,
        classes=listed(classes),
    )


def _number(atom: Atom, kind: Kind, profile: Profile, positive: object) -> Outcome:
    name = atom.column
    if kind != "number":
        raise InputError.saying(
            "The target '{name}' holds labels, not numbers. Use --task logistic.", name=name
        )
    if positive is not None:
        raise InputError.saying(
            "--positive is for classes, and '{name}' is modelled as a number.", name=name
        )
    found = profile.numbers[atom]
    if found.low == found.high:
        raise InputError.saying(
            "The target '{name}' is {low:g} in every used row: with one value, or one class, "
            "there is nothing to predict.",
            name=name,
            low=found.low,
        )
    if not 1 / _LARGEST_TARGET < found.high - found.low < _LARGEST_TARGET:
        raise InputError.saying(
            "The target '{name}' runs from {low:g} to {high:g}, too extreme to be squared. "
            "Change its units.",
            name=name,
            low=found.low,
            high=found.high,
        )
    shift, _ = choose_origin(np.array(found.centre), np.array(found.spread))
    ends, spread = (found.low, found.high), found.spread or (found.high - found.low) / 100
    return Outcome(atom, kind, shift=float(shift), ends=ends, spread=spread)
