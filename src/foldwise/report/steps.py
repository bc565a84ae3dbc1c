"""The four steps, as strips that show which rows did what."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from foldwise.formatting import number
from foldwise.model.phrases import describe_candidate, loss_name, shown_loss
from foldwise.notes import counted
from foldwise.workflow.findings import Findings, Splits

_MOST_STRIPS = 10
_DEALT = {
    "shuffled": "Rows were dealt at random.",
    "stratified": "Rows were dealt at random, with each class spread evenly.",
    "group": "The rows of a group always stayed together.",
    "time": "Rows are in order of time, and each model was checked only on later rows.",
    "column": "The fold column said where each row belongs.",
}


@dataclass(frozen=True)
class Strip:
    name: str
    pieces: list[tuple[str, int]]  # train, validate, test or idle, with its rows; in order


@dataclass(frozen=True)
class Step:
    title: str
    words: str
    result: str
    strips: Sequence[Strip]


def dealing(splits: Splits) -> str:
    repeats = f" The folds were dealt {splits.repeats} times over." * (splits.repeats > 1)
    split = splits.validated or splits.rows[-1]
    return _DEALT[splits.kind] + repeats if split else "No row was held out."


def steps_pictured(found: Findings) -> list[Step]:
    rows, target = found.rows, found.model.target

    def loss(value: float | None, where: str) -> str:
        if value is None:
            return ""
        return f"{loss_name(target)} {number(float(shown_loss(target, value)))} on {where}"

    def strip(training: str, test: str) -> list[Strip]:
        return [Strip("", _merged([(training, rows["train"]), (test, rows["test"])]))]

    compare, score = "Skipped.", "Skipped: no rows were set aside."
    if found.cv:
        folds = len(found.splits.validated)
        compare = (
            f"{counted(len(found.cv), 'candidate')} learned without one fold and predicted it, "
            f"for each of {counted(folds, 'fold')}."
            + " The first and last few are drawn."
            * (folds > _MOST_STRIPS)
        )
    if found.test:
        score = f"That model predicted {counted(rows['test'], 'row')} that played no part so far."
    return [
        Step(
            "Compare candidates",
            compare,
            loss(found.cv_loss, "validation rows"),
            list(_fold_strips(found.splits)),
        ),
        Step(
            "Retrain the chosen one",
            f"With {describe_candidate(found.chosen)}, it learned from "
            f"{counted(rows['train'], 'training row')}.",
            loss(found.training_loss, "its own rows"),
            strip("train", "idle"),
        ),
        Step(
            "Test it, once",
            score,
            loss(found.test.scores["loss"].value if found.test else None, "test rows"),
            strip("idle", "test") if found.test else [],
        ),
        Step(
            "Retrain on every row",
            f"The saved model, whose coefficients are shown, learned from all {rows['used']:,}.",
            loss(found.final_loss, "its own rows"),
            strip("train", "train"),
        ),
    ]


def _fold_strips(splits: Splits) -> Iterator[Strip]:
    folds = splits.validated
    for fold in folds if len(folds) <= _MOST_STRIPS else (*folds[:3], *folds[-3:]):
        held = splits.parts.index(fold)
        later = "idle" if splits.kind == "time" else "train"
        jobs = ["train"] * held + ["validate"] + [later] * (len(splits.parts) - held - 2) + ["idle"]
        yield Strip(f"fold {fold}", _merged(list(zip(jobs, splits.rows, strict=True))))


def _merged(pieces: list[tuple[str, int]]) -> list[tuple[str, int]]:
    runs = groupby((piece for piece in pieces if piece[1]), lambda piece: piece[0])
    return [(job, sum(rows for _, rows in run)) for job, run in runs]
