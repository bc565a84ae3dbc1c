"""The list under "What to be careful about": only what should change what the reader does."""

from collections.abc import Iterator

from foldwise.messages import row_count, say, sentences
from foldwise.notes import listed
from foldwise.report.summary.check import Check
from foldwise.report.summary.note_sentences import SENTENCES, note_sentences
from foldwise.views.captions import is_overdispersed
from foldwise.views.unseen_rows import why_unranked
from foldwise.workflow.findings import Findings

_FEW_ROWS, _FEW_OF_A_CLASS = 100, 10
_MANY_UNUSED = 0.05  # of the rows read
_VERDICTS = {
    "overfit": say(
        "It does much better on the rows that it learned from than on new ones, so some of what it "
        "learned is chance. More rows, or fewer columns, would help."
    ),
    "underfit": say("Other columns, or a more flexible model, may do better."),
    "unstable": say("Look for extreme values, or for rows unlike the rest."),
}
ALWAYS = say("The model shows patterns, not causes, and holds only for rows like the ones it saw.")


def cautions(check: Check) -> Iterator[str]:
    """The gravest first. What the judgement has said is not said again."""
    found, (gravest, *others) = check.found, SENTENCES
    yield from note_sentences(found, gravest)
    yield from _verdict(found)
    yield from _classes(check)
    yield from note_sentences(found, *others)
    if check.parts and check.rows < _FEW_ROWS:
        yield say("The scores rest on only {rows}, so they are rough.", rows=row_count(check.rows))
    if is_overdispersed(found.model) and found.model.inference.method not in ("hc3", "cluster"):
        yield say(
            "The rows vary more than this kind of model expects, so its effects may be less sure."
        )
    read, used = found.rows["read"], found.rows["used"]
    if read - used >= _MANY_UNUSED * read:
        yield (
            say(
                "{rows} of {read:,} could not be used. If they differ from the rest, the model may "
                "not hold for rows like them.",
                rows=row_count(read - used),
                read=read,
            )
        )


def _verdict(found: Findings) -> Iterator[str]:
    code = found.verdict.code
    if code == "underfit" and why_unranked(found):
        yield say("Do not rely on its predictions: nothing shows that these columns help.")
    elif code == "unstable" and found.splits.kind == "time":
        yield say("Look for extreme values, or a change over time.")
    elif code in _VERDICTS:
        yield _VERDICTS[code]


def _classes(check: Check) -> Iterator[str]:
    found, catch, target = check.found, check.catch, check.found.model.target
    if catch is None:
        return
    counts = zip(target.modelled, check.confusion.diagonal(), check.confusion.sum(1), strict=True)
    missed = {label: right for label, right, rows in counts if right < rows / 2}
    if missed and not why_unranked(found):
        classes, remedy = listed(missed, 4), say("Go by the chances that it gives.")
        if (positive := target.positive) is not None and len(missed) == 1:
            remedy = say(
                "Go by the chances that it gives, or raise the threshold for '{positive}' and "
                "accept more false alarms.",
                positive=positive,
            )
            if positive in missed:
                remedy = say(
                    "Go by the chances that it gives, or lower the threshold for '{positive}' and "
                    "accept more false alarms.",
                    positive=positive,
                )
        if any(missed.values()):
            yield sentences(
                say("Its decisions miss most of the {classes} rows.", classes=classes), remedy
            )
        else:
            yield sentences(
                say("Its decisions miss all of the {classes} rows.", classes=classes), remedy
            )
    if catch.is_rare and catch.rows < _FEW_OF_A_CLASS:
        label, rows = catch.label, row_count(check.rows)
        if catch.rows:
            yield say(
                "'{label}' occurs in only {count} of the {rows}, which is too few to judge how "
                "well it is found.",
                label=label,
                count=catch.rows,
                rows=rows,
            )
        else:
            yield say(
                "'{label}' occurs in none of the {rows}, which is too few to judge how well it is "
                "found.",
                label=label,
                rows=rows,
            )
