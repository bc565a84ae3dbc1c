"""What is predicted and how well: the lead sentence, the tiles, and "How good is it?"."""

from foldwise.formatting import percent
from foldwise.metrics.scores import Score
from foldwise.model.phrases import describe_shapes
from foldwise.model.schema import ModelData
from foldwise.notes import counted
from foldwise.views.captions import describe_directions
from foldwise.views.class_counts import catch_of, describe_catch, describe_threshold, shares_found
from foldwise.views.score_lines import Scores, headline
from foldwise.views.target_words import TargetWords
from foldwise.views.unseen_rows import held_out, held_out_rows, steadier_score
from foldwise.workflow.findings import Findings, HeldOut

_TOO_LARGE = "some of its predictions were too large to score."


def tiles(found: Findings) -> list[list[str]]:
    """Each has a name, a value, a remark and the baseline's value. The last two may be empty."""
    if (held := held_out(found)) is None:
        return []
    model, scores, catch = found.model, held.user_scores, catch_of(found)
    keys, counts = list(TargetWords(model).headline_scores), []
    if catch and catch.is_rare:  # never naming a rare class is nearly always a right answer
        keys = ["auc"] if catch.rows and "auc" in scores else ["loss"]
        caught, how = (
            f"{catch.found:,} of {catch.rows:,}",
            describe_threshold(model.target, catch.label),
        )
        counts = [[f"'{catch.label}' found", caught, how, ""]] * bool(catch.rows)
        if model.margins == 1:
            among = f"among {counted(catch.others, 'other row')}"
            counts.append(["False alarms", f"{catch.false_alarms:,}", among, ""])
        else:
            shares = shares_found(model.target, held).values()
            even = percent(sum(shares) / len(shares))
            counts.append(["Share of a class found", even, "averaged over the classes", ""])
    return counts + [headline(model, key, scores[key]) for key in keys if key in scores]


def describe_predicted(found: Findings) -> str:
    model, rows = found.model, counted(found.rows["used"], "row")
    columns = counted(len({entry.column for entry in model.features}), "column")
    fitted = f" It was fitted to {model.target.name}." * bool(model.target.transform)
    what = TargetWords(model).predicted
    shaped = f" It has {describe_shapes(model)}." * bool(model.shapes)
    shaped += f" {describe_directions(model)}".rstrip()
    return f"The model predicts {what} from {columns}. It learned from {rows}.{fitted}{shaped}"


def describe_quality(found: Findings) -> str:
    if (held := held_out(found)) is None:
        return "Unknown: no held-out rows were scored, so nothing says how it does on new ones."
    if found.model.family.has_deviance:
        result = _deviance_quality(found.model, held.user_scores)
    elif found.model.target.classes:
        result = _class_quality(found, held.scores)
    else:
        result = _number_quality(found.model, held)
    opening = f"On {held_out_rows(found)} that it had not seen,"
    return f"{opening} {result} {steadier_score(found)}".strip()


def _number_quality(model: ModelData, held: HeldOut) -> str:
    scores, target = held.user_scores, model.target
    if "gain" not in scores:
        return _TOO_LARGE
    in_own_units = bool(target.transform) and scores is not held.scores
    _, value, interval, baseline = headline(model, "rmse", scores["rmse"])
    scale = f" in {target.name}" * bool(target.transform and not in_own_units)
    guess = "Always guessing the average"
    if model.offsets and not in_own_units:
        guess = "The offset and a constant"
    return (
        f"its predictions were typically off by {value}{scale}{interval and f' ({interval})'}. "
        f"{guess} would be off by {baseline}. The model is {_against_baseline(scores['gain'])}."
    )


def _class_quality(found: Findings, scores: Scores) -> str:
    model, catch = found.model, catch_of(found)
    comparison = _against_baseline(scores["gain"])
    if catch and catch.is_rare:
        known = "the offset" if model.offsets else "how common each class is"
        return (
            f"its chances were compared with a baseline that knows only {known}. They are "
            f"{comparison}. {describe_catch(found)}"
        )
    _, value, interval, baseline = headline(model, "accuracy", scores["accuracy"])
    guess = "The offset alone" if model.offsets else "Always choosing the most common class"
    return (
        f"it chose the right class {value} of the time{interval and f' ({interval})'}. {guess} "
        f"would be right {baseline} of the time. The chances that it gives are {comparison}. "
        + describe_catch(found)
        * (model.margins == 1)
    ).strip()


def _deviance_quality(model: ModelData, scores: Scores) -> str:
    """A score is absent where it would divide by 0, as when the rows hold no event."""
    if "gain" not in scores:
        return _TOO_LARGE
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
