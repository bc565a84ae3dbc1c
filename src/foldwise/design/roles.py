"""What each column is for, and the design that the useful ones make."""

import itertools
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from foldwise.columns.atoms import Atom, Formula
from foldwise.columns.leaks import find_leaks
from foldwise.columns.outcome import merged_labels_note
from foldwise.columns.profile import LabelProfile, NumberProfile, Profile
from foldwise.design.design import Design, Label, Number, Part, Product, Wanted
from foldwise.errors import InputError
from foldwise.limits import MAX_LEVELS, MAX_TERMS
from foldwise.notes import Note, counted, listed
from foldwise.numerics.arrays import EPSILON
from foldwise.numerics.origin import choose_origin
from foldwise.reading.levels import LevelLookup
from foldwise.reading.names import lookalikes
from foldwise.reading.table import Kind

_NAMED_LIKE_ID = re.compile(
    r"(^|[\W_])(?i:id|pid|idx|index|no|nr|key|row|rownames?|serial|uid)\.?$|[a-z]I[Dd]$|^(?i:id)[\W_]"
    r"|번호$|^(순번|연번|#)$"
)
_NAMED_LIKE_SUBJECT = re.compile(
    r"(?i:subject|patient|person|participant|customer|client|user|firm|household|student|account)$"
    r"|(환자|고객|회원|사번)"
)
_FEWEST_COUNTED_ROWS = 8


def plain(atom: Atom) -> Atom:
    """The transformed column alone, as the profile knows it."""
    return Atom(atom.column, atom.transforms)


def useless_columns(
    formula: Formula, profile: Profile, table_rows: int, trusted: Collection[str]
) -> list[Note]:
    """A note for each feature to leave out. `trusted` columns are never taken for identifiers."""
    constant, identifiers = {}, {}
    atoms = {atom.column: atom for term in formula.terms for atom in term}
    for name, atom in atoms.items():
        found = profile.labels.get(name) or profile.numbers[plain(atom)]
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
    design: Design, profile: Profile, target: str, *, classes: bool, is_split_by_hand: bool
) -> list[Note]:
    """What a user should know about the columns that are used."""
    notes = []
    used = dict.fromkeys([*(n.column for n in design.numbers), *(x.column for x in design.labels)])
    if missing := {name: profile.missing[name] for name in used if profile.missing[name]}:
        shown = [f"{count:,} in '{name}'" for name, count in list(missing.items())[:6]]
        message = (
            f"Missing cells: {', '.join(shown)}{', …' * (len(missing) > 6)}. A missing number gets "
            "the training mean and a 0/1 column; a missing label is a level."
        )
        notes.append(Note("missing", message, tuple(missing)))
    for name in find_leaks(profile.sample.rows, target, list(used), classes=classes):
        message = (
            f"'{name}' all but determines '{target}'. If it is not known when you predict, "
            "the scores are too good: leave it out with --drop."
        )
        notes.append(Note("leak", message, (name,)))
    for label in design.labels:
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
    return notes if is_split_by_hand else notes + _structure_notes(design, profile)


def _structure_notes(design: Design, profile: Profile) -> list[Note]:
    """Columns which suggest that shuffled folds flatter the model."""

    def named_like_subject(name: str) -> bool:
        return bool(_NAMED_LIKE_ID.search(name) or _NAMED_LIKE_SUBJECT.search(name))

    subjects = [
        number.column
        for number in design.numbers
        if named_like_subject(number.column)
        and len((found := profile.numbers[number.atom]).values) > 2
        and not (found.counter and found.counter.distinct.never_repeats(profile.used))
        and all(value.is_integer() for value in found.values)
    ]
    for label in design.labels:
        count = len(label.levels)
        repeats = profile.used / count
        if repeats >= 1.5 and (
            (count >= 30 and repeats <= 20) or (count >= 8 and named_like_subject(label.column))
        ):
            subjects.append(label.column)
    notes = []
    for name in dict.fromkeys(subjects):
        message = (
            f"'{name}' may name a subject that has several rows. If you will predict for new "
            f"subjects, shuffled folds flatter the model: use --group {name}."
        )
        notes.append(Note("repeated_subject", message, (name,)))
    for name in dict.fromkeys(number.column for number in design.numbers if number.is_date):
        message = (
            f"'{name}' holds dates, used as days since 1970. If you will predict later rows, "
            f"shuffled folds flatter the model: use --time {name}."
        )
        notes.append(Note("date", message, (name,)))
    return notes


def build_design(
    formula: Formula,
    kinds: Mapping[str, Kind],
    profile: Profile,
    degree: int,
    penalty_factors: Mapping[str, float],
) -> Design:
    """The formula's terms, the powers of each lone number up to `degree`, and missing columns."""
    atoms = list(dict.fromkeys(atom for term in formula.terms for atom in term))
    labels = {a.column: _label(a, kinds, profile) for a in atoms if a.column in profile.labels}
    numeric = [atom for atom in atoms if atom.column not in labels]
    if len(numeric) * degree > MAX_TERMS:
        raise InputError(
            f"{counted(len(numeric), 'column')} at degree {degree} make more than {MAX_TERMS:,} "
            "terms, the limit. Lower the degree or leave out columns."
        )
    raised = {plain(atom) for atom in numeric if atom.power > 1 or degree > 1}
    keys = list(dict.fromkeys(replace(atom, power=1) for atom in numeric))
    numbers = _numbers(keys, raised, kinds, profile)
    number_at = {key: position for position, key in enumerate(keys)}
    label_at = {name: position for position, name in enumerate(labels)}

    def factors(atom: Atom) -> Sequence[Part | int]:
        if atom.column in labels:
            return [label_at[atom.column]]
        position = number_at[replace(atom, power=1)]
        splines = [Part(position, "spline", j) for j in range(atom.spline_df)]
        return splines or [Part(position, "power", atom.power)]

    wanted = {Product(): Wanted(Product(), ())}

    def want(written: tuple[Part | int, ...], degree: int = 1) -> None:
        parts = sorted(factor for factor in written if isinstance(factor, Part))
        levels = sorted(factor for factor in written if isinstance(factor, int))
        product = Product(tuple(parts), tuple(levels))
        if product not in wanted or degree < wanted[product].degree:
            wanted[product] = Wanted(product, written, degree)

    flagged = set()
    for term in formula.terms:
        for written in itertools.product(*map(factors, term)):
            want(written)
        for atom in (atom for atom in term if atom.column not in labels):
            position = number_at[replace(atom, power=1)]
            is_lone = len(term) == 1 and atom.power == 1 and not atom.spline_df
            if is_lone and len(profile.numbers[plain(atom)].values) > 2:
                for power in range(2, degree + 1):
                    want((Part(position, "power", power),), power)
            if numbers[position].has_missing and atom.column not in flagged:
                flagged.add(atom.column)
                want((Part(position, "missing"),))
    terms = list(wanted.values())
    return Design(numbers, list(labels.values()), terms, formula.intercept, penalty_factors)


def _numbers(
    atoms: list[Atom], raised: Collection[Atom], kinds: Mapping[str, Kind], profile: Profile
) -> list[Number]:
    found = [profile.numbers[plain(atom)] for atom in atoms]
    shifts, scales = choose_origin(
        np.array([number.centre for number in found]),
        np.array([number.spread or (number.high - number.low) / 2 for number in found]),
        np.array([plain(atom) in raised for atom in atoms], dtype=bool),
    )
    return [
        Number(
            atom.name,
            atom.column,
            atom.transforms,
            is_date=kinds[atom.column] == "date",
            shift=float(shift),
            scale=float(scale),
            has_missing=number.present < profile.used,
            precision=number.precision,
            spline_df=atom.spline_df,
        )
        for atom, number, shift, scale in zip(atoms, found, shifts, scales, strict=True)
    ]


def _label(atom: Atom, kinds: Mapping[str, Kind], profile: Profile) -> Label:
    name, found = atom.column, profile.labels[atom.column]
    if atom.transforms or atom.power > 1 or atom.spline_df:
        raise InputError(f"Column '{name}' holds labels, so it cannot be transformed as a number.")
    if found.counts is None:
        raise InputError(
            f"Column '{name}' has more than {MAX_LEVELS:,} different labels, the limit. "
            "Merge its rare labels or leave it out with --drop."
        )
    levels = found.levels()[0]
    if atom.baseline is not None:
        position = LevelLookup(levels).position(atom.baseline)
        if position == len(levels):
            raise InputError(
                f"The baseline '{atom.baseline}' is not a level of '{name}': {listed(levels)}."
            )
        levels.insert(0, levels.pop(position))
    missing = [None] * (found.present < profile.used)
    return Label(name, name, (*levels, *missing), kinds[name] == "boolean")
