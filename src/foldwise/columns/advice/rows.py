"""Notes on the rows that are left out, and on weights that may be counts or the reverse."""

from foldwise.columns.profile import Profile
from foldwise.columns.selection import Selection
from foldwise.errors import InputError
from foldwise.formatting import percent
from foldwise.notes import Note, counted, listed

_MANY_INCOMPLETE = 0.1  # losing this share of the rows can change whom the model describes


def require_rows(profile: Profile, selection: Selection) -> None:
    if profile.used:
        return
    if profile.incomplete:
        gaps = listed(filter(profile.gaps.get, selection.complete))
        raise InputError(f"Every row lacks one of {gaps}. Use --missing impute.")
    noun = "weight" if selection.counts is None else "count"
    weighed = f" and a {noun} above 0" * bool(selection.weighing)
    weighed += "".join(f" and more than 0 in '{name}'" for name in selection.sizes)
    raise InputError(f"No row has a value in '{selection.target.column}'{weighed}.")


def row_notes(profile: Profile, table_rows: int, selection: Selection) -> list[Note]:
    target, notes = selection.target.column, []
    if profile.no_target:
        message = f"Left out {counted(profile.no_target, 'row')} with no value in '{target}'."
        notes.append(Note("missing", message, (target,)))
    if profile.incomplete:
        notes += _incomplete_notes(profile, selection)
    if weightless := table_rows - profile.used - profile.no_target - profile.incomplete:
        noun = "weight" if selection.counts is None else "count"
        reasons = [f"a {noun} of 0"] * bool(selection.weighing)
        reasons += [f"0 in '{name}'" for name in selection.sizes]
        message = f"Left out {counted(weightless, 'row')} with {' or '.join(reasons)}."
        columns = filter(None, [selection.weighing, *selection.sizes])
        notes.append(Note("weights", message, tuple(dict.fromkeys(columns))))
    if selection.counts and profile.weight < profile.used * (1 - 1e-9):
        message = (
            f"The counts add up to {profile.weight:,.4g} over {profile.used:,} rows, and "
            "standard errors are those of so small a sample. If only their ratios matter, use "
            "--weights."
        )
        notes.append(Note("weights", message, (selection.counts,)))
    if selection.weights and profile.has_whole_weights and profile.total_weight > profile.used:
        message = (
            f"The weights in '{selection.weights}' are whole numbers, and only their ratios are "
            "used. If they say how many times each row occurred, use --counts instead."
        )
        notes.append(Note("weights", message, (selection.weights,)))
    return notes


def _incomplete_notes(profile: Profile, selection: Selection) -> list[Note]:
    columns = tuple(dict.fromkeys(filter(profile.gaps.get, selection.complete)))
    lost, rows = profile.incomplete, profile.incomplete + profile.used
    message = f"Left out {counted(lost, 'row')} with no {listed(columns, last='or')}."
    notes = [Note("missing", message, columns)]
    if lost >= _MANY_INCOMPLETE * rows:
        worst = max(columns, key=profile.gaps.__getitem__)
        message = (
            f"{percent(lost / rows)} of the rows are left out as incomplete, and the model rests "
            f"on {profile.used:,} of {rows:,}. If the others differ from them, it may not hold for "
            f"the whole table. '{worst}' has the most missing cells ({profile.gaps[worst]:,}). To "
            "keep more rows, leave that column out, or give --missing impute."
        )
        notes.append(Note("incomplete", message, (worst,)))
    return notes
