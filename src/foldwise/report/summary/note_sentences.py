"""A decision for each kind of note: a plain sentence among the cautions, or no place there.

A note earns a caution if it should change what the reader does. Every note is also listed in its
own words under "What was read".
"""

from collections import defaultdict
from collections.abc import Callable, Iterator

from foldwise.columns.inputs import LabelInput
from foldwise.formatting import percent
from foldwise.messages import say, say_counted, sentences
from foldwise.model.schema import ModelData, Term
from foldwise.notes import listed
from foldwise.views.unseen_rows import held_out
from foldwise.workflow.findings import Findings

_MANY_MISSING = 0.05  # of the rows
Columns = list[str]  # those of every note with one code


def _leak(found: Findings, columns: Columns) -> Iterator[str]:
    yield (
        say(
            "'{column}' can be read almost exactly from {columns}. If that is not known at the "
            "moment of predicting, the scores are far too good: fit again without it.",
            column=found.model.target.column,
            columns=listed(columns),
        )
    )


def _missing(found: Findings, columns: Columns) -> Iterator[str]:
    rows, repeated = found.rows["used"], set(_columns_of(found, "aliased"))
    roles = [
        role
        for role in found.data.roles
        if role.missing and role.column in columns and role.role in ("number", "date", "category")
    ]
    by_count: dict[int, Columns] = defaultdict(list)
    for role in roles:
        if role.role == "number":
            by_count[role.missing].append(role.column)
    told: Columns = []
    for count, (first, *others) in by_count.items():
        # Columns that are empty in the same rows have markers that repeat each other.
        if together := [name for name in others if name in repeated]:
            told += [first, *together]
            names = listed([first, *together])
            yield sentences(
                say_counted(
                    "{count:,} row has no measurements of {names}.",
                    "{count:,} rows have no measurements of {names}.",
                    count,
                    names=names,
                ),
                say("Trust predictions for such rows less."),
            )
    many = [r for r in roles if r.missing >= _MANY_MISSING * rows and r.column not in told]
    if many:
        worst, *rest = sorted(many, key=lambda role: -role.missing)
        share, names = percent(worst.missing / rows), listed((r.column for r in rest), 4, "or")
        fact = say("{share} of the rows have no '{column}'.", share=share, column=worst.column)
        if rest:
            fact = say(
                "{share} of the rows have no '{column}', and many lack {names}.",
                share=share,
                column=worst.column,
                names=names,
            )
        yield sentences(
            fact,
            say(
                "The model learns from what is left empty, so new rows must be filled in the "
                "same way."
            ),
        )


def _aliased(found: Findings, columns: Columns) -> Iterator[str]:
    model = found.model
    if names := [name for name in columns if not _repeats_only_gaps(model, name)]:
        fact = say(
            "Some or all of {names} can be worked out from other columns, so the rows cannot say "
            "which deserves the credit.",
            names=listed(names),
        )
        if model.absorbed:
            fact = say(
                "Some or all of {names} can be worked out from {absorbed} or other columns, so the "
                "rows cannot say which deserves the credit.",
                names=listed(names),
                absorbed=listed(model.absorbed),
            )
        yield sentences(fact, say("Do not read their effects one by one."))


def _repeats_only_gaps(model: ModelData, column: str) -> bool:
    """Whether the only terms of a column that repeat others are those that mark empty cells."""

    def marks_gap(term: Term) -> bool:
        return any(
            entry.levels[factor.index] is None
            if isinstance(entry := model.inputs[factor.input], LabelInput)
            else factor.kind == "missing"
            for factor in term.factors
        )

    repeating = [
        term
        for term in model.terms
        if term.vif is None and None in term.std_error and not term.at_bound
        if any(model.inputs[factor.input].column == column for factor in term.factors)
    ]
    return bool(repeating) and all(map(marks_gap, repeating))


def _separation(found: Findings, columns: Columns) -> Iterator[str]:
    where = (
        say("some values of {columns}", columns=listed(columns, 4, "or"))
        if columns
        else say("some kinds of row")
    )
    fact = say("For {rows}, an outcome never occurs in this table.", rows=where)
    if found.model.family.has_log_link:
        fact = say(
            "For {rows}, '{column}' is always 0 in this table.",
            rows=where,
            column=found.model.target.column,
        )
    yield sentences(
        fact,
        say(
            "New rows may break that rule, so the model may be too sure there, and the size of "
            "those effects means little."
        ),
    )


def _wide(found: Findings, _: Columns) -> Iterator[str]:
    if len(found.model.terms) >= found.model.rows:  # else it only says what was not looked for
        yield (
            say(
                "The model has more to learn than it has rows to learn from, so very different "
                "models would fit as well. Go by its scores on unseen rows, not by single effects."
            )
        )


def _family(found: Findings, columns: Columns) -> Iterator[str]:
    if found.model.family.is_quadratic and not found.model.target.never_negative:
        yield (
            say(
                "{columns} is never below zero, but this model's predictions can be. A model made "
                "for counts or amounts may suit it better.",
                columns=listed(columns),
            )
        )


def _repeated_subject(found: Findings, columns: Columns) -> Iterator[str]:
    harm = say("For one that the model has never met, expect worse than these scores.")
    if held_out(found) is None:
        harm = say("The effects are then less sure than they look.")
    yield sentences(
        say(
            "Several rows share one {columns}, but were treated as unrelated.",
            columns=listed(columns),
        ),
        harm,
    )


def _date(found: Findings, columns: Columns) -> Iterator[str]:
    if found.splits.kind != "time":
        yield (
            say(
                "The rows are dated by {columns}, but the model was not tested on dates later than "
                "those it learned from. It may do worse on the future.",
                columns=listed(columns),
            )
        )


def _saying(words: Callable[[str], str]) -> Callable[[Findings, Columns], Iterator[str]]:
    """For a sentence that needs only the columns' names."""
    return lambda _, columns: iter([words(listed(columns, 4))])


# The gravest come first: a leak makes every score meaningless.
SENTENCES: dict[str, Callable[[Findings, Columns], Iterator[str]]] = {
    "leak": _leak,
    "incomplete": _saying(
        lambda columns: say(
            "Many rows were left out because they have empty cells, most often in {columns}. Check "
            "why those are empty before applying the results to the whole table.",
            columns=columns,
        )
    ),
    "repeated_subject": _repeated_subject,
    "date": _date,
    "total_kept": _saying(
        lambda _: say(
            "A row that looks like a total was used as data. If it is one, delete it and fit again."
        )
    ),
    "decimal": _saying(
        lambda columns: say(
            "In {columns}, a number like 1.234 was read as a little over one. If it means over a "
            "thousand, the table must be read again.",
            columns=columns,
        )
    ),
    "century": _saying(
        lambda columns: say(
            "Two-digit years in {columns} were read as 2040 or later. If they are in the past, "
            "write them in full and fit again.",
            columns=columns,
        )
    ),
    "mixed": _saying(
        lambda columns: say(
            "Words stand among the numbers in {columns}, so each number was treated as a name, "
            "with no size. If the words mean “unknown”, empty those cells and fit again.",
            columns=columns,
        )
    ),
    "labelled_number": _saying(
        lambda columns: say(
            "Some numbers in {columns} are codes with a meaning of their own. If one means “no "
            "answer”, it distorts the model: mark it as missing and fit again.",
            columns=columns,
        )
    ),
    "extreme": _saying(
        lambda columns: say(
            "Some values of {columns} are far from all the rest. Check them for mistakes.",
            columns=columns,
        )
    ),
    "duplicates": _saying(
        lambda _: say(
            "Many rows are exact copies of others. If they were entered twice by mistake, remove "
            "the copies and fit again."
        )
    ),
    "wide": _wide,
    "separation": _separation,
    "family": _family,
    "proportional_odds": _saying(
        lambda names: say(
            "The effect of {names} differs between the lower and the higher classes, and the one "
            "shown is an average.",
            names=names,
        )
    ),
    "few_rows": _saying(
        lambda _: say(
            "The table is too small for the usual checks, so treat the result as a first look."
        )
    ),
    "few_times": _saying(
        lambda columns: say(
            "The test covers only a few values of {columns}, so other periods may differ.",
            columns=columns,
        )
    ),
    "panel": _saying(
        lambda columns: say(
            "The model was tested on later rows, whether or not it had met their {columns}. For a "
            "new one it may do worse.",
            columns=columns,
        )
    ),
    "many_levels": _saying(
        lambda columns: say(
            "Most values of {columns} occur in only a row or two, which is too few to learn from. "
            "Group them, or leave them out.",
            columns=columns,
        )
    ),
    "similar_labels": _saying(
        lambda columns: say(
            "Some values of {columns} look alike but were kept apart. If they mean the same, spell "
            "them the same and fit again.",
            columns=columns,
        )
    ),
    "bound": _saying(
        lambda columns: say(
            "The rows do not show the direction that was required of {columns}, so the model gives "
            "that no effect. Check that the requirement is right.",
            columns=columns,
        )
    ),
    "alike_levels": _saying(
        lambda columns: say(
            "For some values of {columns} the outcome is always the same. Those rows say nothing "
            "of any effect, so the effects describe the others.",
            columns=columns,
        )
    ),
    "short_panel": _saying(
        lambda columns: say(
            "Each value of {columns} has few rows, which makes the effects look larger than they "
            "are. Trust their direction more than their size.",
            columns=columns,
        )
    ),
    "aliased": _aliased,
    "missing": _missing,
}
# cautions.py tells these from the findings, which have the counts: of a class, and of unused rows.
TOLD_BY_COUNTS = {"rare_class", "weights"}
# How the table was read or the model was found. They ask nothing of this reader.
FOR_THE_RECORD = {
    *("category_order", "codes", "encoding", "header", "merged", "merged_labels", "missing_code"),
    *("filled_down", "missing_text", "renamed", "sheet", "skipped", "unit"),
    *("candidate", "constant", "gap", "identifier", "link", "singletons"),
    *("ordered", "theta"),
}
# Only predicting, comparing and exporting give these, so no report has them.
AFTER_FITTING = {"bands", "choosing", "left_out", "notation", "scale", "two_values", "unseen"}


def note_sentences(found: Findings, *codes: str) -> Iterator[str]:
    """The cautions for these kinds of note, where the findings have any."""
    present = {note.code for note in found.notes}
    for code in filter(present.__contains__, codes):
        yield from SENTENCES[code](found, _columns_of(found, code))


def _columns_of(found: Findings, code: str) -> Columns:
    return list(dict.fromkeys(c for note in found.notes if note.code == code for c in note.columns))
