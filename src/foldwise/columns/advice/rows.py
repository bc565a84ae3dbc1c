"""Notes on the rows that are left out, and on weights that may be counts or the reverse."""

from foldwise.columns.profile import Profile
from foldwise.columns.selection import Selection
from foldwise.errors import InputError
from foldwise.formatting import percent
from foldwise.messages import say, say_counted
from foldwise.notes import Note, listed, series

_MANY_INCOMPLETE = 0.1  # losing this share of the rows can change whom the model describes


def require_rows(profile: Profile, selection: Selection) -> None:
    if profile.used:
        return
    if profile.incomplete:
        gaps = listed(filter(profile.gaps.get, selection.complete))
        raise InputError.saying("Every row lacks one of {gaps}. Use --missing impute.", gaps=gaps)
    needs = [say("a value in '{column}'", column=selection.target.column)]
    if selection.weighing:
        needs.append(say("a count above 0") if selection.counts else say("a weight above 0"))
    needs += [say("more than 0 in '{column}'", column=name) for name in selection.sizes]
    raise InputError.saying("No row has {needs}.", needs=series(needs))


def row_notes(profile: Profile, table_rows: int, selection: Selection) -> list[Note]:
    target, notes = selection.target.column, []
    if profile.no_target:
        message = say_counted(
            "Left out {count} row with no value in '{target}'.",
            "Left out {count:,} rows with no value in '{target}'.",
            profile.no_target,
            target=target,
        )
        notes.append(Note("missing", message, (target,)))
    if profile.incomplete:
        notes += _incomplete_notes(profile, selection)
    if weightless := table_rows - profile.used - profile.no_target - profile.incomplete:
        reasons = [say("0 in '{column}'", column=name) for name in selection.sizes]
        if selection.weighing:
            reasons.insert(0, say("a count of 0") if selection.counts else say("a weight of 0"))
        message = say_counted(
            "Left out {count} row with {reasons}.",
            "Left out {count:,} rows with {reasons}.",
            weightless,
            reasons=series(reasons, "or"),
        )
        columns = filter(None, [selection.weighing, *selection.sizes])
        notes.append(Note("weights", message, tuple(dict.fromkeys(columns))))
    if selection.counts and profile.weight < profile.used * (1 - 1e-9):
        message = say(
            "The counts add up to {weight:,.4g} over {used:,} rows, and standard errors are "
            "those of so small a sample. If only their ratios matter, use --weights.",
            weight=profile.weight,
            used=profile.used,
        )
        notes.append(Note("weights", message, (selection.counts,)))
    if selection.weights and profile.has_whole_weights and profile.total_weight > profile.used:
        message = say(
            "The weights in '{weights}' are whole numbers, and only their ratios are used. If "
            "they say how many times each row occurred, use --counts instead.",
            weights=selection.weights,
        )
        notes.append(Note("weights", message, (selection.weights,)))
    return notes


def _incomplete_notes(profile: Profile, selection: Selection) -> list[Note]:
    columns = tuple(dict.fromkeys(filter(profile.gaps.get, selection.complete)))
    lost, rows = profile.incomplete, profile.incomplete + profile.used
    message = say_counted(
        "Left out {count} row with no {columns}.",
        "Left out {count:,} rows with no {columns}.",
        lost,
        columns=listed(columns, last="or"),
    )
    notes = [Note("missing", message, columns)]
    if lost >= _MANY_INCOMPLETE * rows:
        worst = max(columns, key=profile.gaps.__getitem__)
        message = say(
            "{percent} of the rows are left out as incomplete, and the model rests on "
            "{used:,} of {rows:,}. If the others differ from them, it may not hold for the "
            "whole table. '{worst}' has the most missing cells ({gap:,}). To keep more rows, "
            "leave that column out, or give --missing impute.",
            percent=percent(lost / rows),
            used=profile.used,
            rows=rows,
            worst=worst,
            gap=profile.gaps[worst],
        )
        notes.append(Note("incomplete", message, (worst,)))
    return notes
