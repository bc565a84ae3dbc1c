"""The opening of the report, in plain sentences."""

from collections.abc import Iterator
from dataclasses import dataclass

from foldwise.formatting import between, number
from foldwise.metrics.scores import Score
from foldwise.model.phrases import loss_name, shown_loss
from foldwise.notes import counted, listed
from foldwise.report.blocks import percent
from foldwise.report.effects import Effects
from foldwise.report.wording import (
    held_out,
    held_out_count,
    held_out_rows,
    shown_baseline,
)
from foldwise.workflow.findings import Findings

_FEW_ROWS = 100


@dataclass(frozen=True)
class Tile:
    name: str
    value: str
    interval: str
    baseline: str


@dataclass(frozen=True)
class Summary:
    predicted: str
    quality: str
    tiles: list[Tile]
    matters: str
    cautions: list[str]


def summary_of(found: Findings, effects: Effects) -> Summary:
    return Summary(
        _predicted(found),
        _quality(found),
        list(_tiles(found)),
        _matters(effects),
        list(_cautions(found)),
    )


def _predicted(found: Findings) -> str:
    target = found.model.target
    what = f"'{target.column}'"
    if target.positive is not None:
        what = f"the chance that {what} is '{target.positive}' rather than '{target.modelled[0]}'"
    elif target.classes:
        what = f"whether {what} is {listed(target.classes, last='or')}"
    columns = counted(len({entry.column for entry in found.model.inputs}), "column")
    return (
        f"The model predicts {what} from {columns}. It learned from "
        f"{counted(found.rows['used'], 'row')}."
        + f" It was fitted to {target.name}."
        * bool(target.transform)
    )


def _quality(found: Findings) -> str:
    held, target = held_out(found), found.model.target
    if held is None:
        if found.cv_loss is None or found.cv_baseline is None:
            return "Unknown: no rows were held out, so nothing here says how it does on new ones."
        loss, baseline = map(number, shown_loss(target, [found.cv_loss, found.cv_baseline]))
        return f"In the folds its {loss_name(target)} was {loss}; the baseline's was {baseline}."
    scores, opening = held.original_scores or held.scores, f"On {held_out_rows(found)}"
    if target.classes:
        right = scores["accuracy"]
        words = (
            f"{opening} that it had not seen, it chose the right class {percent(right.value)} of "
            f"the time{_interval(right, as_percent=True)}. Always choosing the most common class "
            f"would be right {percent(right.baseline or 0)} of the time."
        )
    else:
        error = scores["rmse"]
        scale = f" in {target.name}" if target.transform and not held.original_scores else ""
        words = (
            f"{opening} that it had not seen, its predictions were typically off by "
            f"{number(error.value, 3)}{scale}{_interval(error)}. Always guessing the average "
            f"would be off by {number(error.baseline, 3)}."
        )
    return f"{words} {_against_baseline(scores['loss'], bool(target.classes))}"


def _against_baseline(loss: Score, of_classes: bool) -> str:
    subject = "Its probabilities are" if of_classes else "The model is"
    if loss.baseline is None or loss.value >= loss.baseline:
        return f"{subject} no better than that baseline."
    if loss.upper is None or loss.upper >= loss.baseline:
        return f"{subject} better than that baseline here, but the difference could be chance."
    return f"{subject} clearly better than that baseline."


def _ends(score: Score, as_percent: bool) -> str:
    if score.lower is None or score.upper is None:
        return ""
    ends = score.lower, score.upper
    return f"95% interval {between(*ends, percent) if as_percent else between(*ends)}"


def _interval(score: Score, *, as_percent: bool = False) -> str:
    return f" ({ends})" if (ends := _ends(score, as_percent)) else ""


def _tiles(found: Findings) -> Iterator[Tile]:
    held = held_out(found)
    scores = (held.original_scores or held.scores) if held else {}
    names = {"rmse": "Typical error (RMSE)", "mae": "Average miss (MAE)", "r2": "Explained (R²)"}
    if found.model.target.classes:
        names = {"accuracy": "Right answers", "auc": "Ranking (AUC)", "loss": "Log loss"}
    for key, name in names.items():
        if score := scores.get(key):
            as_percent = key == "accuracy"
            value, baseline = (
                percent(v) if as_percent and v is not None else number(v, 3)
                for v in (score.value, shown_baseline(key, score))
            )
            yield Tile(name, value, _ends(score, as_percent), baseline)


def _matters(effects: Effects) -> str:
    if not effects.ranked:
        return "No column moves the prediction of an average row."
    target = effects.model.target
    top = [entry for entry in effects.ranked[:3] if entry.size > effects.ranked[0].size / 10]
    first, *others = (entry.name for entry in top)
    words = f"'{first}' moves the prediction most" + f", then {listed(others)}" * bool(others) + "."
    outcome = f"chance of '{target.positive}'" if target.classes else f"'{target.column}'"
    for direction, word in ((1, "higher"), (-1, "lower")):
        if names := [entry.name for entry in top if entry.direction == direction]:
            words += (
                f" With the rest held fixed, a higher {listed(names, last='or')} goes with a "
                f"{word} {outcome}."
            )
    return words


def _cautions(found: Findings) -> Iterator[str]:
    if found.verdict.code != "balanced":
        yield found.verdict.message
    # A leak makes every score meaningless, so it comes first.
    cautions = sorted(found.model.cautions, key=lambda caution: caution.code != "leak")
    for code in dict.fromkeys(caution.code for caution in cautions):
        first, *others = (caution.message for caution in cautions if caution.code == code)
        yield first + f" See {counted(len(others), 'more note')} like this." * bool(others)
    if found.test is None and len(found.cv) > 1:
        yield "The scores come from the folds that chose the model, so they may be a little kind."
    if held_out(found) and held_out_count(found) < _FEW_ROWS:
        yield f"The scores rest on only {held_out_rows(found)}, so read them with their intervals."
    if unused := found.rows["read"] - found.rows["used"]:
        yield f"{counted(unused, 'row')} of {found.rows['read']:,} could not be used."
    yield "The model shows patterns, not causes, and holds only for rows like the ones it saw."
