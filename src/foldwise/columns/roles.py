"""Which columns are of no use as features, and what a user should know about the others."""

import itertools
import re
import shlex
from collections.abc import Collection, Sequence

import numpy as np
import polars as pl

from foldwise.columns.atoms import Formula
from foldwise.columns.identities import find_identity
from foldwise.columns.inputs import LabelInput, NumberInput
from foldwise.columns.leaks import find_leaks
from foldwise.columns.numeric.sample import RowSample
from foldwise.columns.numeric.summary import NumberProfile
from foldwise.columns.outcome import merged_labels_note
from foldwise.columns.profile import LabelProfile, Profile
from foldwise.columns.subjects import label_names_subjects, number_names_subjects
from foldwise.notes import Note, listed
from foldwise.numerics.arrays import EPSILON
from foldwise.reading.names import lookalikes, unnamed

_NAMED_LIKE_ID = re.compile(
    r"(^|[\W_])(?i:id|pid|idx|index|no|nr|key|row|rownames?|serial|uid)\.?$|[a-z]I[Dd]$|^(?i:id)[\W_]"
    r"|번호$|^(순번|연번|#)$"
)
# These can count the rows and still be measurements, as the days of an experiment do.
_NAMED_LIKE_QUANTITY = re.compile(
    r"(?i)(^|[\W_])(t|time|trend|period|(minute|hour|day|week|month|quarter|year)s?|age|dose)$"
    r"|(일차|주차|연차|일수|개월|시간|나이|연령)$"
)
_FEWEST_COUNTED_ROWS = 8


def useless_columns(
    formula: Formula, profile: Profile, table_rows: int, trusted: Collection[str]
) -> list[Note]:
    """A note for each feature to leave out. `trusted` columns are never taken for identifiers."""
    constant, identifiers = {}, {}
    atoms = {atom.column: atom for term in formula.terms for atom in term}
    for name, atom in atoms.items():
        found = profile.labels.get(name) or profile.numbers[atom.plain]
        stands_for_intercept = (
            not formula.intercept and isinstance(found, NumberProfile) and found.high != 0
        )
        if not found.present:
            constant[name] = f"'{name}' is empty, and is left out."
        elif found.present == profile.used and _is_constant(found) and not stands_for_intercept:
            constant[name] = f"'{name}' has the same value in every row, and is left out."
        elif name not in trusted and (reason := _identifies(name, found, profile, table_rows)):
            identifiers[name] = (
                f"'{name}' {reason}, so it is left out as an identifier. "
                "Name it in --features to use it."
            )
    if len(identifiers) == 1 == len(atoms) - len(constant):
        identifiers = {}
    return [
        *(Note("constant", message, (name,)) for name, message in constant.items()),
        *(Note("identifier", message, (name,)) for name, message in identifiers.items()),
    ]


def _is_constant(found: NumberProfile | LabelProfile) -> bool:
    if isinstance(found, LabelProfile):
        return found.counts is not None and len(found.levels()[0]) == 1
    return found.high - found.low <= 2 * EPSILON * abs(found.high)


def _identifies(
    name: str, found: NumberProfile | LabelProfile, profile: Profile, table_rows: int
) -> str | None:
    if profile.used <= 50 and profile.weight >= 2 * profile.used:
        return None  # a table of counts has one row for each label or dose
    if isinstance(found, LabelProfile):
        distinct = found.spellings
        if distinct >= max(3, 0.9 * found.present) and 2 * found.present > profile.used:
            return f"has different text in {'almost ' * (distinct < found.present)}every row"
        return None
    counter = found.counter
    if (
        not counter
        or _NAMED_LIKE_QUANTITY.search(name)
        or table_rows < _FEWEST_COUNTED_ROWS
        or not counter.distinct.never_repeats(table_rows)
    ):
        return None
    gapless = counter.high - counter.low + 1 == table_rows
    years = 1500 <= counter.low <= counter.high <= 2200
    in_order = len(counter.offsets) == 1 and table_rows >= 100 and not years
    if (gapless and counter.low in (0, 1)) or in_order:
        return "counts the rows"
    return "has a different whole number in every row" if _NAMED_LIKE_ID.search(name) else None


def feature_notes(
    numbers: Sequence[NumberInput],
    labels: Sequence[LabelInput],
    profile: Profile,
    target: str,
    *,
    classes: bool,
    is_split_by_hand: bool,
    sizes: Sequence[str] = (),
) -> list[Note]:
    """What a user should know about the columns that are used. `sizes` are trials or exposures."""
    notes = []
    used = dict.fromkeys([*(n.column for n in numbers), *(x.column for x in labels)])
    if missing := {name: profile.missing[name] for name in used if profile.missing[name]}:
        shown = [f"{count:,} in '{name}'" for name, count in list(missing.items())[:6]]
        message = (
            f"Missing cells: {', '.join(shown)}{', …' * (len(missing) > 6)}. A missing number gets "
            "the training mean and a 0/1 column; a missing label is a level."
        )
        notes.append(Note("missing", message, tuple(missing)))
    notes += _leak_notes(profile, target, list(used), sizes, classes=classes)
    for label in labels:
        name, count = label.column, len(label.levels)
        if merged := profile.labels[name].levels()[1]:
            notes.append(merged_labels_note(name, merged))
        if alike := lookalikes(label.levels):
            message = (
                f"'{name}': {listed(alike)} look alike, and are separate levels. Where they mean "
                "the same, spell them the same."
            )
            notes.append(Note("similar_labels", message, (name,)))
        if count > max(10, profile.used / 2):
            message = f"'{name}' has {count:,} levels in {profile.used:,} rows: nearly a row id."
            notes.append(Note("many_levels", message, (name,)))
    return notes if is_split_by_hand else notes + _structure_notes(numbers, labels, profile)


def _leak_notes(
    profile: Profile, target: str, columns: list[str], sizes: Sequence[str], *, classes: bool
) -> list[Note]:
    """`columns` has the numbers first."""
    notes, sample = [], profile.sample
    numeric = [name for name in columns if name not in profile.labels]
    x, labels = sample.matrix(numeric), (sample[name] for name in columns[len(numeric) :])
    is_leak = find_leaks(sample[target], x, labels, classes=classes)
    for name in itertools.compress(columns, is_leak):
        message = (
            f"'{name}' all but determines '{target}'. If it is not known when you predict, "
            "the scores are too good: leave it out with --drop."
        )
        notes.append(Note("leak", message, (name,)))
    if classes:  # columns that together determine a class get a note of separation
        return notes
    if (is_leak := is_leak[: len(numeric)]).any():
        x, numeric = x[~is_leak], list(itertools.compress(numeric, ~is_leak))
    if extra := [name for name in sizes if name not in numeric]:  # as in trials less failures
        x, numeric = np.r_[x, sample.matrix(extra)], [*numeric, *extra]
    identity = find_identity(x, sample[target].to_numpy().astype(float), numeric)
    if identity and (features := tuple(name for name in identity.columns if name not in extra)):
        relation = "a product or ratio" if identity.is_product else "a sum of multiples"
        message = (
            f"'{target}' is all but exactly {relation} of {listed(identity.columns)}. If they are "
            "not all known when you predict, the scores are too good: leave those out with --drop."
        )
        notes.append(Note("leak", message, features))
    return notes


def _structure_notes(
    numbers: Sequence[NumberInput], labels: Sequence[LabelInput], profile: Profile
) -> list[Note]:
    """Columns which suggest that shuffled folds flatter the model."""
    subjects = [
        number.column
        for number in numbers
        if len((found := profile.numbers[number.atom]).values) > 2
        and all(value.is_integer() for value in found.values)
        and not (found.counter and found.counter.distinct.never_repeats(profile.used))
        and number_names_subjects(number.column, profile.sample)
    ]
    subjects += [
        label.column
        for label in labels
        if label_names_subjects(label.column, len(label.levels), profile.used)
    ]
    notes = []
    for name in dict.fromkeys(subjects):
        message = (
            f"'{name}' may name a subject that has several rows. If you will predict for new "
            f"subjects, shuffled folds flatter the model: use --group {_as_argument(name)}."
        )
        notes.append(Note("repeated_subject", message, (name,)))
    for name in dict.fromkeys(number.column for number in numbers if number.is_date):
        message = (
            f"'{name}' holds dates, used as days since 1970. If you will predict later rows, "
            f"shuffled folds flatter the model: use --time {_as_argument(name)}."
        )
        notes.append(Note("date", message, (name,)))
    for number in numbers:
        if _spells_dates(profile.numbers[number.atom], profile.sample, name := number.column):
            message = (
                f"'{name}' seems to hold dates such as 20240314, but is used as a plain number, "
                "which jumps at each month's end. Write them as 2024-03-14. If you will predict "
                f"later rows, use --time {_as_argument(name)}."
            )
            notes.append(Note("date", message, (name,)))
    return notes


def _spells_dates(found: NumberProfile, sample: RowSample, name: str) -> bool:
    if not 1900_01_01 <= found.low < found.high <= 2100_12_31:
        return False
    digits = unnamed(sample[name]).drop_nulls().cast(pl.String).str.strip_suffix(".0")
    return len(digits) >= 5 and not digits.str.to_date("%Y%m%d", strict=False).has_nulls()


def _as_argument(name: str) -> str:
    return name if re.fullmatch(r"[\w.]+", name) else shlex.quote(name)
