"""The list under "What to be careful about": only what should change what the reader does."""

from collections.abc import Iterator

from foldwise.messages import row_count, say, sentences
from foldwise.notes import listed
from foldwise.report.summary.note_sentences import SENTENCES, note_sentences
from foldwise.views.captions import is_overdispersed
from foldwise.views.class_counts import catch_of, shares_found
from foldwise.views.unseen_rows import (
    folds_chose,
    held_out,
    held_out_count,
    held_out_rows,
    why_unranked,
)
from foldwise.workflow.findings import Findings

_FEW_ROWS, _FEW_OF_A_CLASS = 100, 10
_MANY_UNUSED = 0.05  # of the rows read
_VERDICTS = {
    "overfit": say(
        "It does much better on the rows that it learned from than on new ones, so some of what it "
        "learned is chance. More rows, or fewer columns, would help."
    ),
    "underfit": say(
        "Much of what decides the outcome escapes it. Other columns, or a more flexible model, may "
        "do better."
    ),
    "unstable": say(
        "It does badly on some of the rows that it had not seen. Before relying on it, look for "
        "extreme values, or rows unlike the rest."
    ),
    "unknown": say(
        "The rows that it had not seen are few or uneven, so they show only roughly how good it is."
    ),
}


def cautions(found: Findings) -> Iterator[str]:
    gravest, *others = SENTENCES
    yield from note_sentences(found, gravest)
    yield from _verdict(found)
    yield from _classes(found)
    yield from note_sentences(found, *others)
    yield from _scores(found)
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
    yield say("The model shows patterns, not causes, and holds only for rows like the ones it saw.")


def _verdict(found: Findings) -> Iterator[str]:
    if held_out(found) is None:
        yield say(
            "It was not tested on rows that it had not seen. Do that before using it to predict."
        )
    elif found.verdict.code == "underfit" and why_unranked(found):
        yield say("Do not rely on its predictions: nothing shows that these columns help.")
    elif found.verdict.code != "balanced":
        yield _VERDICTS[found.verdict.code]


def _classes(found: Findings) -> Iterator[str]:
    held, catch, target = held_out(found), catch_of(found), found.model.target
    if held is None or catch is None:
        return
    missed = {label: share for label, share in shares_found(target, held).items() if share < 0.5}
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
        label, rows = catch.label, held_out_rows(found)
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


def _scores(found: Findings) -> Iterator[str]:
    if held_out(found) is None:
        return
    if found.test is None and folds_chose(found):
        yield say("The rows that gave the scores also chose the model, so expect a little worse.")
    if held_out_count(found) < _FEW_ROWS:
        yield say("The scores rest on only {rows}, so they are rough.", rows=held_out_rows(found))
