"""A decision for each kind of note: a plain sentence among the cautions, or no place there.

A note earns a caution if it should change what the reader does. Every note is also listed in its
own words under "What was read".
"""

from collections import defaultdict
from collections.abc import Callable, Iterator

from foldwise.columns.inputs import LabelInput
from foldwise.formatting import percent
from foldwise.model.schema import ModelData, Term
from foldwise.notes import counted, listed
from foldwise.views.unseen_rows import held_out
from foldwise.workflow.findings import Findings

_MANY_MISSING = 0.05  # of the rows
Columns = list[str]  # those of every note with one code


def _leak(found: Findings, columns: Columns) -> Iterator[str]:
    yield (
        f"'{found.model.target.column}' can be read almost exactly from {listed(columns)}. If that "
        "is not known at the moment of predicting, the scores are far too good: fit again "
        "without it."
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
            yield (
                f"{counted(count, 'row')} {'has' if count == 1 else 'have'} no measurements of "
                f"{listed([first, *together])}. Trust predictions for such rows less."
            )
    many = [r for r in roles if r.missing >= _MANY_MISSING * rows and r.column not in told]
    if many:
        worst, *rest = sorted(many, key=lambda role: -role.missing)
        also = f", and many lack {listed((role.column for role in rest), 4, 'or')}" * bool(rest)
        yield (
            f"{percent(worst.missing / rows)} of the rows have no '{worst.column}'{also}. The "
            "model learns from what is left empty, so new rows must be filled in the same way."
        )


def _aliased(found: Findings, columns: Columns) -> Iterator[str]:
    model = found.model
    if names := [name for name in columns if not _repeats_only_gaps(model, name)]:
        others = f"{listed(model.absorbed)} or " * bool(model.absorbed) + "other columns"
        yield (
            f"Some or all of {listed(names)} can be worked out from {others}, so the rows cannot "
            "say which deserves the credit. Do not read their effects one by one."
        )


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
    where = f"some values of {listed(columns, 4, 'or')}" if columns else "some kinds of row"
    what = "an outcome never occurs"
    if found.model.family.power:
        what = f"'{found.model.target.column}' is always 0"
    yield (
        f"For {where}, {what} in this table. New rows may break that rule, so the model may be "
        "too sure there, and the size of those effects means little."
    )


def _wide(found: Findings, _: Columns) -> Iterator[str]:
    if len(found.model.terms) >= found.model.rows:  # else it only says what was not looked for
        yield (
            "The model has more to learn than it has rows to learn from, so very different models "
            "would fit as well. Go by its scores on unseen rows, not by single effects."
        )


def _family(found: Findings, columns: Columns) -> Iterator[str]:
    if found.model.family.is_quadratic:
        yield (
            f"{listed(columns)} is never below zero, but this model's predictions can be. A model "
            "made for counts or amounts may suit it better."
        )


def _repeated_subject(found: Findings, columns: Columns) -> Iterator[str]:
    harm = "For one that the model has never met, expect worse than these scores."
    if held_out(found) is None:
        harm = "The effects are then less sure than their intervals say."
    yield f"Several rows share one {listed(columns)}, but were treated as unrelated. {harm}"


def _date(found: Findings, columns: Columns) -> Iterator[str]:
    if found.splits.kind != "time":
        yield (
            f"The rows are dated by {listed(columns)}, but the model was not tested on dates later "
            "than those it learned from. It may do worse on the future."
        )


def _saying(words: str) -> Callable[[Findings, Columns], Iterator[str]]:
    """For a sentence that needs only the columns' names."""
    return lambda _, columns: iter([words.format(listed(columns, 4))])


# The gravest come first: a leak makes every score meaningless.
SENTENCES: dict[str, Callable[[Findings, Columns], Iterator[str]]] = {
    "leak": _leak,
    "incomplete": _saying(
        "Many rows were left out because they have empty cells, most often in {}. Check why those "
        "are empty before applying the results to the whole table."
    ),
    "repeated_subject": _repeated_subject,
    "date": _date,
    "total_kept": _saying(
        "A row that looks like a total was used as data. If it is one, delete it and fit again."
    ),
    "decimal": _saying(
        "In {}, a number like 1.234 was read as a little over one. If it means over a thousand, "
        "the table must be read again."
    ),
    "century": _saying(
        "Two-digit years in {} were read as 2040 or later. If they are in the past, write them in "
        "full and fit again."
    ),
    "mixed": _saying(
        "Words stand among the numbers in {}, so each number was treated as a name, with no size. "
        "If the words mean “unknown”, empty those cells and fit again."
    ),
    "labelled_number": _saying(
        "Some numbers in {} are codes with a meaning of their own. If one means “no answer”, it "
        "distorts the model: mark it as missing and fit again."
    ),
    "extreme": _saying("Some values of {} are far from all the rest. Check them for mistakes."),
    "duplicates": _saying(
        "Many rows are exact copies of others. If they were entered twice by mistake, remove the "
        "copies and fit again."
    ),
    "wide": _wide,
    "separation": _separation,
    "family": _family,
    "few_rows": _saying(
        "The table is too small for the usual checks, so treat the result as a first look."
    ),
    "few_times": _saying(
        "The test covers only a few values of {}, so other periods may differ more than the "
        "intervals suggest."
    ),
    "panel": _saying(
        "The model was tested on later rows, whether or not it had met their {}. For a new one it "
        "may do worse."
    ),
    "many_levels": _saying(
        "Most values of {} occur in only a row or two, which is too few to learn from. Group "
        "them, or leave them out."
    ),
    "similar_labels": _saying(
        "Some values of {} look alike but were kept apart. If they mean the same, spell them the "
        "same and fit again."
    ),
    "bound": _saying(
        "The rows do not show the direction that was required of {}, so the model gives that no "
        "effect. Check that the requirement is right."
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
}
# Only predicting, comparing and exporting give these, so no report has them.
AFTER_FITTING = {"choosing", "left_out", "notation", "scale", "two_values", "unseen"}


def note_sentences(found: Findings, *codes: str) -> Iterator[str]:
    """The cautions for these kinds of note, where the findings have any."""
    present = {note.code for note in found.notes}
    for code in filter(present.__contains__, codes):
        yield from SENTENCES[code](found, _columns_of(found, code))


def _columns_of(found: Findings, code: str) -> Columns:
    return list(dict.fromkeys(c for note in found.notes if note.code == code for c in note.columns))
