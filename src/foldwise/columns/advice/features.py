"""Notes on the features: missing cells, leaks, and labels that may be misspelt."""

import itertools
from collections.abc import Sequence

import numpy as np

from foldwise.columns.advice.identities import find_identity
from foldwise.columns.advice.leaks import find_leaks
from foldwise.columns.inputs import LabelInput, NumberInput
from foldwise.columns.outcome import merged_labels_note
from foldwise.columns.profile import Profile
from foldwise.messages import joined, say
from foldwise.notes import Note, listed
from foldwise.reading.names import lookalikes


def feature_notes(
    numbers: Sequence[NumberInput],
    labels: Sequence[LabelInput],
    profile: Profile,
    target: str,
    *,
    classes: bool,
    sizes: Sequence[str] = (),
) -> list[Note]:
    """What a user should know about the columns that are used. `sizes` are trials or exposures."""
    notes = []
    used = dict.fromkeys([*(n.column for n in numbers), *(x.column for x in labels)])
    if missing := {name: profile.missing[name] for name in used if profile.missing[name]}:
        notes.append(_missing_note(missing, profile))
    # A smooth series is all but determined by its date, which is always known.
    dates = set() if classes else {n.column for n in numbers if n.is_date}
    suspects = [name for name in used if name not in dates]
    notes += _leak_notes(profile, target, suspects, sizes, classes=classes)
    for label in labels:
        name, count = label.column, len(label.levels)
        if merged := profile.labels[name].levels()[1]:
            notes.append(merged_labels_note(name, merged))
        if alike := lookalikes(label.levels):
            message = say(
                "'{name}': {alike} look alike, and are separate levels. Where they mean the "
                "same, spell them the same.",
                name=name,
                alike=listed(alike),
            )
            notes.append(Note("similar_labels", message, (name,)))
        if count > max(10, profile.used / 2):
            message = say(
                "'{name}' has {count:,} levels in {used:,} rows: nearly a row id.",
                name=name,
                count=count,
                used=profile.used,
            )
            notes.append(Note("many_levels", message, (name,)))
    return notes


def _missing_note(missing: dict[str, int], profile: Profile) -> Note:
    shown = [
        say("{count:,} in '{name}'", count=count, name=name)
        for name, count in list(missing.items())[:6]
    ]
    cells = joined([*shown, "…"] if len(missing) > 6 else shown, ", ")
    parts = [say("Missing cells: {cells}.", cells=cells)]
    if missing.keys() - profile.labels.keys():
        parts.append(say("A missing number has an effect of its own."))
    if missing.keys() & profile.labels.keys():
        parts.append(say("A missing label is a level of its own."))
    return Note("missing", joined(parts), tuple(missing))


def _leak_notes(
    profile: Profile, target: str, columns: list[str], sizes: Sequence[str], *, classes: bool
) -> list[Note]:
    """`columns` has the numbers first."""
    notes, sample = [], profile.sample
    numeric = [name for name in columns if name not in profile.labels]
    x, labels = sample.matrix(numeric), (sample[name] for name in columns[len(numeric) :])
    is_leak = find_leaks(sample[target], x, labels, classes=classes)
    for name in itertools.compress(columns, is_leak):
        message = say(
            "'{name}' all but determines '{target}'. If it is not known when you predict, the "
            "scores are too good: leave it out with --drop.",
            name=name,
            target=target,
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
        relation = say("a product or ratio") if identity.is_product else say("a sum of multiples")
        message = say(
            "'{target}' is all but exactly {relation} of {columns}. If they are not all known "
            "when you predict, the scores are too good: leave those out with --drop.",
            target=target,
            relation=relation,
            columns=listed(identity.columns),
        )
        notes.append(Note("leak", message, features))
    return notes
