"""Notes on the rows that are left out, and on weights that may be counts or the reverse."""

from foldwise.columns.profile import Profile
from foldwise.columns.selection import Selection
from foldwise.errors import InputError
from foldwise.notes import Note, counted


def row_notes(profile: Profile, table_rows: int, selection: Selection) -> list[Note]:
    """A table with no row to use is an error."""
    target, notes = selection.target.column, []
    noun = "weight" if selection.counts is None else "count"
    if not profile.used:
        weighed = f" and a {noun} above 0" * bool(selection.weighing)
        weighed += "".join(f" and more than 0 in '{name}'" for name in selection.sizes)
        raise InputError(f"No row has a value in '{target}'{weighed}.")
    if profile.no_target:
        message = f"Left out {counted(profile.no_target, 'row')} with no value in '{target}'."
        notes.append(Note("missing", message, (target,)))
    if weightless := table_rows - profile.used - profile.no_target:
        reasons = [f"a {noun} of 0"] * bool(selection.weighing)
        for name in dict.fromkeys([*selection.sizes, *selection.complete]):
            cells = ["0"] * (name in selection.sizes) + ["no value"] * (name in selection.complete)
            reasons.append(f"{' or '.join(cells)} in '{name}'")
        message = f"Left out {counted(weightless, 'row')} with {' or '.join(reasons)}."
        code = "missing" if selection.complete else "weights"
        columns = filter(None, [selection.weighing, *selection.sizes, *selection.complete])
        notes.append(Note(code, message, tuple(dict.fromkeys(columns))))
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
