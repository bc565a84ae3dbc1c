"""The opening of the report, in plain sentences."""

from collections.abc import Iterator

from foldwise.inference.importance import Parts, ranked
from foldwise.metrics.scores import Score
from foldwise.model.phrases import describe_shapes
from foldwise.model.schema import ModelData
from foldwise.notes import counted, listed
from foldwise.views.captions import describe_directions, describe_overdispersion
from foldwise.views.forms import describe_effect, direction
from foldwise.views.score_lines import Scores, headline
from foldwise.views.target_words import TargetWords
from foldwise.views.unseen_rows import (
    folds_chose,
    held_out,
    held_out_count,
    held_out_rows,
    steadier_score,
)
from foldwise.workflow.findings import Findings

_FEW_ROWS = 100


def summary_of(found: Findings, parts: Parts) -> dict[str, object]:
    """What templates/report.html shows before the first section."""
    held, keys = held_out(found), TargetWords(found.model).headline_scores
    scores = held.user_scores if held else {}
    return {
        "predicted": _predicted(found),
        "tiles": [headline(found.model, key, scores[key]) for key in keys if key in scores],
        "quality": _quality(found),
        "matters": _matters(parts),
        "cautions": list(_cautions(found)),
    }


def _predicted(found: Findings) -> str:
    model, rows = found.model, counted(found.rows["used"], "row")
    columns = counted(len({entry.column for entry in model.features}), "column")
    fitted = f" It was fitted to {model.target.name}." * bool(model.target.transform)
    what = TargetWords(model).predicted
    shaped = f" It has {describe_shapes(model)}." * bool(model.shapes)
    shaped += f" {describe_directions(model)}".rstrip()
    return f"The model predicts {what} from {columns}. It learned from {rows}.{fitted}{shaped}"


def _quality(found: Findings) -> str:
    held, target = held_out(found), found.model.target
    if held is None:
        return "Unknown: no held-out rows were scored, so nothing says how it does on new ones."
    scores, key = held.user_scores, TargetWords(found.model).headline_scores[0]
    opening = f"On {held_out_rows(found)} that it had not seen,"
    if found.model.family.has_deviance:
        return f"{opening} {_deviance_quality(found.model, scores)} {steadier_score(found)}".strip()
    plain = not found.model.offsets or bool(target.transform and scores is not held.scores)
    _, value, interval, baseline = headline(found.model, key, scores[key])
    interval = interval and f" ({interval})"
    if target.classes:
        guess = "Always choosing the most common class" if plain else "The offset alone"
        result = (
            f"it chose the right class {value} of the time{interval}. {guess} "
            f"would be right {baseline} of the time. Its probabilities are"
        )
    else:
        scale = f" in {target.name}" if target.transform and scores is held.scores else ""
        guess = "Always guessing the average" if plain else "The offset and a constant"
        result = (
            f"its predictions were typically off by {value}{scale}{interval}. {guess} "
            f"would be off by {baseline}. The model is"
        )
    comparison = _against_baseline(scores["gain"])
    return f"{opening} {result} {comparison}. {steadier_score(found)}".strip()


def _deviance_quality(model: ModelData, scores: Scores) -> str:
    """A score is absent where it would divide by 0, as when the rows hold no event."""
    if "gain" not in scores:
        return "some of its predictions were too large to score."
    words = f"it was compared with a baseline that predicts {TargetWords(model).baseline}."
    if "d2" in scores and scores["d2"].value > 0:
        _, value, interval, _ = headline(model, "d2", scores["d2"])
        words += f" It removed {value} of the baseline's error, or deviance"
        words += f"{interval and f' ({interval})'}."
    words += f" The model is {_against_baseline(scores['gain'])}."
    if "balance" in scores:
        words += f" Its predictions add up to {scores['balance'].value:.0%} of the total seen."
    return words


def _against_baseline(gain: Score) -> str:
    if gain.value <= 0:
        return "no better than that baseline"
    if gain.lower is None or gain.lower <= 0:
        return "better than that baseline here, but the difference could be chance"
    return "clearly better than that baseline"


def _matters(parts: Parts) -> str:
    target, effects = parts.model.target, ranked(parts.model)
    if not effects:
        return "No column moves the prediction."
    top = [entry for entry in effects[:3] if entry.size > effects[0].size / 10]
    first, *others = (parts.name(entry.inputs) for entry in top)
    words = f"'{first}' moves the prediction most" + f", then {listed(others)}" * bool(others) + "."
    outcome = f"chance of '{target.positive}'" if target.classes else f"'{target.column}'"
    if parts.model.exposure or target.trials:
        outcome = f"{'share' if target.trials else 'rate'} of {outcome}"
    for sign, word in ((1, "higher"), (-1, "lower")):
        if names := [parts.name(e.inputs) for e in top if direction(parts, e.inputs) == sign]:
            words += (
                f" With the rest held fixed, a higher {listed(names, last='or')} goes with a "
                f"{word} {outcome}."
            )
    for entry in top:
        if len(entry.inputs) == 1 and entry.inputs in parts.shapes and not target.classes[2:]:
            words += " " + describe_effect(parts, entry.inputs)
    return words


def _cautions(found: Findings) -> Iterator[str]:
    if found.verdict.code != "balanced":
        yield found.verdict.message
    # A leak makes every score meaningless, so it comes first.
    cautions = sorted(found.model.cautions, key=lambda caution: caution.code != "leak")
    for code in dict.fromkeys(caution.code for caution in cautions):
        first, *others = (caution.message for caution in cautions if caution.code == code)
        yield first + f" See {counted(len(others), 'more note')} like this." * bool(others)
    if found.test is None and folds_chose(found):
        yield "The scores come from the folds that chose the model, so they may be a little kind."
    if held_out(found) and held_out_count(found) < _FEW_ROWS:
        yield f"The scores rest on only {held_out_rows(found)}, so read them with their intervals."
    if overdispersion := describe_overdispersion(found.model):
        yield overdispersion
    if unused := found.rows["read"] - found.rows["used"]:
        yield f"{counted(unused, 'row')} of {found.rows['read']:,} could not be used."
    yield "The model shows patterns, not causes, and holds only for rows like the ones it saw."
