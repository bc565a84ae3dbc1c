"""The four steps: what each did, with which rows, and the loss that it found."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from foldwise.formatting import number
from foldwise.messages import joined, row_count, say, say_counted, sentences
from foldwise.model.phrases import describe_model
from foldwise.views.captions import describe_shape_scores, shape_outcome
from foldwise.views.target_words import TargetWords
from foldwise.workflow.findings import Findings, Splits

_MOST_STRIPS = 10
_DEALT = {
    "shuffled": say("Rows were dealt at random."),
    "stratified": say("Rows were dealt at random, with each class spread evenly."),
    "group": say("The rows of a group always stayed together."),
    "time": say("Rows are in order of time, and each model was checked only on later rows."),
    "column": say("The fold column said where each row belongs."),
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
        brief, loss = sentences(words.loss, shown), words.loss_in_full
        full = {
            "own": say("{loss} {value} on its own rows", loss=loss, value=shown),
            "validation": say("{loss} {value} on validation rows", loss=loss, value=shown),
            "test": say("{loss} {value} on test rows", loss=loss, value=shown),
        }
        if baseline is not None:
            brief = joined([brief, say("baseline {value}", value=beside)], ", ")
        return Telling(brief, "" if value is None else full[where])

    def strip(training: str, test: str) -> dict[str, Strip]:
        gap = "train" if test == "train" else "idle", rows.get("gap", 0)
        return {"": _merged([(training, rows["train"]), gap, (test, rows["test"])])}

    name = Telling(say("1. Cross-validate"), say("Compare candidates"))
    action, loss = Telling(say("skipped"), say("Skipped.")), Telling("", "")
    if splits.validated and not found.cv:
        action = Telling(say("no finite fit in some fold"), say("Some fold has no finite fit."))
    if found.cv:
        tried, folds = (
            say_counted("{count:,.0f} candidate", "{count:,.0f} candidates", len(found.cv)),
            splits.folds,
        )
        count = say_counted("{count:,.0f} fold", "{count:,.0f} folds", folds)
        dealt = sentences(count, f"× {splits.repeats}" if splits.repeats > 1 else "")
        dealt_how = {
            "group": say("{folds} by group", folds=dealt),
            "time": say("{folds} forward in time", folds=dealt),
            "column": say("{folds} from the fold column", folds=dealt),
        }
        searched = found.shapes is not None
        what = say("{candidates} and shapes", candidates=tried) if searched else tried
        action = Telling(
            joined([what, dealt_how.get(splits.kind, dealt)], ", "),
            sentences(
                say(
                    "{candidates} learned without one fold and predicted it, for each of {folds}.",
                    candidates=tried,
                    folds=count,
                ),
                say("So did a model with shapes, which each fold learned afresh.")
                if searched
                else "",
                say("The first and last few are drawn.") if folds > _MOST_STRIPS else "",
            ),
        )
        loss = losses(found.cv_loss, "validation", found.cv_baseline)
    yield StepSummary(name, action, loss, dict(_fold_strips(splits)))

    name, chosen = (
        Telling(say("2. Retrain"), say("Retrain the chosen one")),
        describe_model(found.model),
    )
    if found.model.learned_penalties:  # step 4 may keep other curves and pairs than step 2
        chosen = say("learned shapes")
    full = say_counted(
        "With {chosen}, it learned from {count:,.0f} training row.",
        "With {chosen}, it learned from {count:,.0f} training rows.",
        rows["train"],
        chosen=chosen,
    )
    action = Telling(joined([row_count(rows["train"]), chosen], ", "), full)
    loss = losses(found.training_loss, "own")
    if found.training_loss is None:
        action = Telling(say("no finite fit"), say("The training rows alone have no finite fit."))
        loss = Telling("", "")
    yield StepSummary(name, action, loss, strip("train", "idle"))

    name = Telling(say("3. Test"), say("Test it, once"))
    action, loss = Telling(say("skipped"), say("Skipped: no rows were set aside.")), Telling("", "")
    if rows["test"] and not found.test:
        action = Telling(say("no model to test"), say("Skipped: step 2 gave no model."))
    if found.test:
        score = found.test.scores["loss"]
        full = say(
            "That model predicted {rows} that played no part so far.", rows=row_count(rows["test"])
        )
        action = Telling(say("step 2's model on {test:,} unseen rows", test=rows["test"]), full)
        loss = losses(score.value, "test", score.baseline)
    yield StepSummary(name, action, loss, strip("idle", "test") if found.test else {})

    name = Telling(say("4. Retrain"), say("Retrain on every row"))
    full = say(
        "The saved model, whose coefficients are shown, learned from all {used:,}.",
        used=rows["used"],
    )
    if found.model.shapes:
        full = say(
            "The saved model, whose effects are shown, learned from all {used:,}.",
            used=rows["used"],
        )
    action = Telling(say("all {used:,} rows: the saved model", used=rows["used"]), full)
    loss = losses(found.final_loss, "own")
    yield StepSummary(name, action, loss, strip("train", "train"))


def compare_shapes(found: Findings) -> Telling:
    """The straight and the shaped score side by side, and which won. Empty with no search."""
    if (scores := found.shapes) is None:
        return Telling("", "")
    words = TargetWords(found.model)
    straight, shaped = map(number, words.shown_loss([scores.straight_loss, scores.loss]).tolist())
    return Telling(
        describe_shape_scores(found.model),
        sentences(
            say(
                "A straight model gives each number one slope. A model with shapes may bend it "
                "into a curve, shrink each column by its own amount and let pairs of columns "
                "act together. On the same folds, the validation {loss_in_full} is {straight} "
                "for the best straight model and {shaped} with shapes.",
                loss_in_full=words.loss_in_full,
                straight=straight,
                shaped=shaped,
            ),
            shape_outcome(found.model, scores),
        ),
    )


def describe_dealing(splits: Splits) -> str:
    repeats = (
        say("The folds were dealt {repeats} times over.", repeats=splits.repeats)
        if splits.repeats > 1
        else ""
    )
    split = splits.validated or splits.rows[-1]
    gap = (
        say("A gap kept the rows just before those out of its training.")
        if any(splits.gaps.values())
        else ""
    )
    return sentences(_DEALT[splits.kind], gap, repeats) if split else say("No row was held out.")


def _fold_strips(splits: Splits) -> Iterator[tuple[str, Strip]]:
    if splits.by_row:
        count = splits.folds
        for row in (
            range(1, count + 1) if count <= _MOST_STRIPS else (1, 2, 3, count - 2, count - 1, count)
        ):
            sizes = [row - 1, 1, count - row, splits.rows[-1]]
            yield (
                say("fold {row}", row=row),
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
        yield say("fold {fold}", fold=fold), _merged(list(zip(jobs, sizes, strict=True)))


def _merged(pieces: Strip) -> Strip:
    runs = groupby((piece for piece in pieces if piece[1]), lambda piece: piece[0])
    return [(job, sum(rows for _, rows in run)) for job, run in runs]
