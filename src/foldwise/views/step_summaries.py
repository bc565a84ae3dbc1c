"""The four steps: what each did, with which rows, and the loss that it found."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from foldwise.formatting import number
from foldwise.model.phrases import describe_model
from foldwise.notes import counted
from foldwise.views.captions import describe_shape_scores, shape_outcome
from foldwise.views.target_words import TargetWords
from foldwise.workflow.findings import Findings, Splits

_MOST_STRIPS = 10
# How the rows were dealt: in a few words, and in a sentence.
_DEALT = {
    "shuffled": ("", "Rows were dealt at random."),
    "stratified": ("", "Rows were dealt at random, with each class spread evenly."),
    "group": (" by group", "The rows of a group always stayed together."),
    "time": (
        " forward in time",
        "Rows are in order of time, and each model was checked only on later rows.",
    ),
    "column": (" from the fold column", "The fold column said where each row belongs."),
}
# The whole table as runs of rows, each with its job (train, validate, test or idle) and its size.
Strip = list[tuple[str, int]]


class Telling(NamedTuple):
    brief: str  # for the screen
    full: str  # for a page


@dataclass(frozen=True)
class StepSummary:
    """One of the four steps, in words and as strips that show which rows did what."""

    name: Telling
    action: Telling
    loss: Telling
    strips: dict[str, Strip]  # by their labels


def step_summaries(found: Findings) -> Iterator[StepSummary]:
    rows, splits, words = found.rows, found.splits, TargetWords(found.model)

    def losses(value: float | None, where: str, baseline: float | None = None) -> Telling:
        shown, beside = (
            number(None if v is None else float(words.shown_loss(v))) for v in (value, baseline)
        )
        brief = f"{words.loss} {shown}" + f", baseline {beside}" * (baseline is not None)
        return Telling(brief, f"{words.loss_in_full} {shown} on {where}" * (value is not None))

    def strip(training: str, test: str) -> dict[str, Strip]:
        gap = "train" if test == "train" else "idle", rows.get("gap", 0)
        return {"": _merged([(training, rows["train"]), gap, (test, rows["test"])])}

    name = Telling("1. Cross-validate", "Compare candidates")
    action, loss = Telling("skipped", "Skipped."), Telling("", "")
    if splits.validated and not found.cv:
        action = Telling("no finite fit in some fold", "Some fold has no finite fit.")
    if found.cv:
        tried, folds = counted(len(found.cv), "candidate"), splits.folds
        repeats = f" × {splits.repeats}" * (splits.repeats > 1)
        drawn = " The first and last few are drawn." * (folds > _MOST_STRIPS)
        searched = found.shapes is not None
        also = " So did a model with shapes, which each fold learned afresh." * searched
        action = Telling(
            f"{tried}{' and shapes' * searched}, {folds:,} folds{repeats}{_DEALT[splits.kind][0]}",
            f"{tried} learned without one fold and predicted it, for each of "
            f"{counted(folds, 'fold')}.{also}{drawn}",
        )
        loss = losses(found.cv_loss, "validation rows", found.cv_baseline)
    yield StepSummary(name, action, loss, dict(_fold_strips(splits)))

    name, chosen = Telling("2. Retrain", "Retrain the chosen one"), describe_model(found.model)
    if found.model.learned_penalties:  # step 4 may keep other curves and pairs than step 2
        chosen = "learned shapes"
    full = f"With {chosen}, it learned from {counted(rows['train'], 'training row')}."
    action = Telling(f"{rows['train']:,} rows, {chosen}", full)
    loss = losses(found.training_loss, "its own rows")
    if found.training_loss is None:
        action = Telling("no finite fit", "The training rows alone have no finite fit.")
        loss = Telling("", "")
    yield StepSummary(name, action, loss, strip("train", "idle"))

    name = Telling("3. Test", "Test it, once")
    action, loss = Telling("skipped", "Skipped: no rows were set aside."), Telling("", "")
    if rows["test"] and not found.test:
        action = Telling("no model to test", "Skipped: step 2 gave no model.")
    if found.test:
        score = found.test.scores["loss"]
        full = f"That model predicted {counted(rows['test'], 'row')} that played no part so far."
        action = Telling(f"step 2's model on {rows['test']:,} unseen rows", full)
        loss = losses(score.value, "test rows", score.baseline)
    yield StepSummary(name, action, loss, strip("idle", "test") if found.test else {})

    name = Telling("4. Retrain", "Retrain on every row")
    shown = "effects" if found.model.shapes else "coefficients"
    full = f"The saved model, whose {shown} are shown, learned from all {rows['used']:,}."
    action = Telling(f"all {rows['used']:,} rows: the saved model", full)
    loss = losses(found.final_loss, "its own rows")
    yield StepSummary(name, action, loss, strip("train", "train"))


def compare_shapes(found: Findings) -> Telling:
    """The straight and the shaped score side by side, and which won. Empty with no search."""
    if (scores := found.shapes) is None:
        return Telling("", "")
    words = TargetWords(found.model)
    straight, shaped = map(number, words.shown_loss([scores.straight_loss, scores.loss]).tolist())
    return Telling(
        describe_shape_scores(found.model),
        "A straight model gives each number one slope. A model with shapes may bend it into a "
        "curve, shrink each column by its own amount and let pairs of columns act together. On "
        f"the same folds, the validation {words.loss_in_full} is {straight} for the best straight "
        f"model and {shaped} with shapes. {shape_outcome(scores)}",
    )


def describe_dealing(splits: Splits) -> str:
    repeats = f" The folds were dealt {splits.repeats} times over." * (splits.repeats > 1)
    split = splits.validated or splits.rows[-1]
    gap = " A gap kept the rows just before those out of its training." * any(splits.gaps.values())
    return _DEALT[splits.kind][1] + gap + repeats if split else "No row was held out."


def _fold_strips(splits: Splits) -> Iterator[tuple[str, Strip]]:
    if splits.by_row:
        count = splits.folds
        for row in (
            range(1, count + 1) if count <= _MOST_STRIPS else (1, 2, 3, count - 2, count - 1, count)
        ):
            sizes = [row - 1, 1, count - row, splits.rows[-1]]
            yield (
                f"fold {row}",
                _merged(list(zip(["train", "validate", "train", "idle"], sizes, strict=True))),
            )
        return
    folds = splits.validated
    for fold in folds if len(folds) <= _MOST_STRIPS else (*folds[:3], *folds[-3:]):
        held = splits.parts.index(fold)
        later = "idle" if splits.kind == "time" else "train"
        before, after = sum(splits.rows[:held]), sum(splits.rows[held + 1 : -1])
        gap = splits.gaps.get(fold, 0)
        jobs = ["train", "idle", "validate", later, "idle"]
        sizes = [before - gap, gap, splits.rows[held], after, splits.rows[-1]]
        yield f"fold {fold}", _merged(list(zip(jobs, sizes, strict=True)))


def _merged(pieces: Strip) -> Strip:
    runs = groupby((piece for piece in pieces if piece[1]), lambda piece: piece[0])
    return [(job, sum(rows for _, rows in run)) for job, run in runs]
