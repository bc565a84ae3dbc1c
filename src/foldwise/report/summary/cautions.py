"""The list under "What to be careful about": only what should change what the reader does."""

from collections.abc import Iterator

from foldwise.notes import counted, listed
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
    "overfit": "It does much better on the rows that it learned from than on new ones, so some of "
    "what it learned is chance. More rows, or fewer columns, would help.",
    "underfit": "Much of what decides the outcome escapes it. Other columns, or a more flexible "
    "model, may do better.",
    "unstable": "It does badly on some of the rows that it had not seen. Before relying on it, "
    "look for extreme values, or rows unlike the rest.",
    "unknown": "The rows that it had not seen are few or uneven, so they show only roughly how "
    "good it is.",
}


def cautions(found: Findings) -> Iterator[str]:
    gravest, *others = SENTENCES
    yield from note_sentences(found, gravest)
    yield from _verdict(found)
    yield from _classes(found)
    yield from note_sentences(found, *others)
    yield from _scores(found)
    if is_overdispersed(found.model) and found.model.inference.method not in ("hc3", "cluster"):
        yield "The rows vary more than this kind of model expects, so its effects may be less sure."
    read, used = found.rows["read"], found.rows["used"]
    if read - used >= _MANY_UNUSED * read:
        yield (
            f"{counted(read - used, 'row')} of {read:,} could not be used. If they differ from the "
            "rest, the model may not hold for rows like them."
        )
    yield "The model shows patterns, not causes, and holds only for rows like the ones it saw."


def _verdict(found: Findings) -> Iterator[str]:
    if held_out(found) is None:
        yield "It was not tested on rows that it had not seen. Do that before using it to predict."
    elif found.verdict.code == "underfit" and why_unranked(found):
        yield "Do not rely on its predictions: nothing shows that these columns help."
    elif found.verdict.code != "balanced":
        yield _VERDICTS[found.verdict.code]


def _classes(found: Findings) -> Iterator[str]:
    held, catch, target = held_out(found), catch_of(found), found.model.target
    if held is None or catch is None:
        return
    missed = {label: share for label, share in shares_found(target, held).items() if share < 0.5}
    if missed and not why_unranked(found):
        remedy = "Go by the chances that it gives"
        if target.positive is not None and len(missed) == 1:
            way = "lower" if target.positive in missed else "raise"
            remedy += (
                f", or {way} the threshold for '{target.positive}' and accept more false alarms"
            )
        amount = "most" if any(missed.values()) else "all"
        yield f"Its decisions miss {amount} of the {listed(missed, 4)} rows. {remedy}."
    if catch.is_rare and catch.rows < _FEW_OF_A_CLASS:
        yield (
            f"'{catch.label}' occurs in {f'only {catch.rows}' if catch.rows else 'none'} of the "
            f"{held_out_rows(found)}, which is too few to judge how well it is found."
        )


def _scores(found: Findings) -> Iterator[str]:
    if held_out(found) is None:
        return
    if found.test is None and folds_chose(found):
        yield "The rows that gave the scores also chose the model, so expect a little worse."
    if held_out_count(found) < _FEW_ROWS:
        yield f"The scores rest on only {held_out_rows(found)}, so they are rough."
