"""What is predicted and how well: the lead sentence, the tiles, and "How good is it?"."""

from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from foldwise.formatting import number, percent
from foldwise.messages import row_count, say, say_counted, sentences
from foldwise.metrics.scores import Score
from foldwise.model.phrases import describe_shapes
from foldwise.model.prediction import back_transform
from foldwise.views.captions import describe_directions
from foldwise.views.class_counts import catch_of, describe_catch, describe_threshold, shares_found
from foldwise.views.score_lines import Scores, headline, with_interval
from foldwise.views.target_words import TargetWords
from foldwise.views.unseen_rows import (
    held_out,
    held_out_count,
    held_out_rows,
    steadier_score,
    why_unranked,
)
from foldwise.workflow.findings import Findings, HeldOut

_MODEL_IS = {
    "behind": say("The model is no better than that baseline."),
    "ahead": say(
        "The model is better than that baseline here, but the difference could be chance."
    ),
    "clear": say("The model is clearly better than that baseline."),
}
_CHANCES_ARE = {
    "behind": say("The chances that it gives are no better than that baseline."),
    "ahead": say(
        "The chances that it gives are better than that baseline here, but the difference could be "
        "chance."
    ),
    "clear": say("The chances that it gives are clearly better than that baseline."),
}


def tiles(found: Findings) -> list[list[str]]:
    """Each has a name, a value, a remark and the baseline's value. The last two may be empty."""
    if (held := held_out(found)) is None:
        return []
    model, scores, catch = found.model, held.user_scores, catch_of(found)
    keys, counts = list(TargetWords(model).headline_scores), []
    if catch and catch.is_rare:  # never naming a rare class is nearly always a right answer
        keys = (
            keys[:1]
            if model.target.cutpoints
            else ["auc"]
            if catch.rows and "auc" in scores
            else ["loss"]
        )
        caught, how = (
            say("{found:,} of {rows:,}", found=catch.found, rows=catch.rows),
            describe_threshold(model.target, catch.label),
        )
        counts = [[say("'{label}' found", label=catch.label), caught, how, ""]] * bool(catch.rows)
        if model.target.positive is not None:
            among = say_counted(
                "among {count:,.0f} other row", "among {count:,.0f} other rows", catch.others
            )
            counts.append([say("False alarms"), f"{catch.false_alarms:,}", among, ""])
        else:
            shares = shares_found(model.target, held).values()
            even = percent(sum(shares) / len(shares))
            counts.append(
                [say("Share of a class found"), even, say("averaged over the classes"), ""]
            )
    return counts + [headline(model, key, scores[key]) for key in keys if key in scores]


def describe_predicted(found: Findings) -> str:
    model, rows = found.model, row_count(found.rows["used"])
    dates = {own.name: own.expression.sources[0] for own in model.derived if own.part}
    columns = say_counted(
        "{count:,.0f} column",
        "{count:,.0f} columns",
        len({dates.get(entry.column, entry.column) for entry in model.features}),
    )
    fitted = (
        say("It was fitted to {name}.", name=model.target.name) if model.target.transform else ""
    )
    what = TargetWords(model).predicted
    shaped = say("It has {shapes}.", shapes=describe_shapes(model)) if model.shapes else ""
    lead = say(
        "The model predicts {prediction} from {columns}. It learned from {rows}.",
        prediction=what,
        columns=columns,
        rows=rows,
    )
    return sentences(lead, fitted, shaped, describe_directions(model))


def describe_quality(found: Findings) -> str:
    if (held := held_out(found)) is None:
        return say(
            "Unknown: no held-out rows were scored, so nothing says how it does on new ones."
        )
    rows, model = held_out_rows(found), found.model
    if model.target.classes:
        texts = _class_quality(found, held.scores, rows)
    elif "gain" not in held.user_scores:
        return sentences(
            say(
                "On {rows} that it had not seen, some of its predictions were too large to score.",
                rows=rows,
            ),
            steadier_score(found),
        )
    elif model.family.has_deviance or model.target.quantile:
        texts = _deviance_quality(found, held.user_scores, rows)
    else:
        texts = _number_quality(found, held, rows)
    return sentences(*texts, steadier_score(found))


def _number_quality(found: Findings, held: HeldOut, rows: str) -> Iterator[str]:
    model, scores, target = found.model, held.user_scores, found.model.target
    in_own_units = bool(target.transform) and scores is not held.scores
    predicted, actual = model.family.mean(held.margins[:, 0]), held.actual
    if target.never_negative:
        predicted = predicted.clip(0)
    if in_own_units:
        predicted = back_transform(
            replace(target, correction=found.row_margins.correction), predicted
        )
        actual = back_transform(replace(target, correction=0.0), actual)
    misses = np.abs(actual - predicted)
    median = number(np.quantile(misses, 0.5, weights=held.weights, method="inverted_cdf"), 3)
    _, value, interval, baseline = headline(model, "rmse", scores["rmse"])
    if target.transform and not in_own_units:
        median = say("{value} in {scale}", value=median, scale=target.name)
    yield say(
        "On {rows} that it had not seen, its predictions were typically off by {median}: half of "
        "the misses were smaller. With large misses counting more (RMSE), they were off by "
        "{value}.",
        rows=rows,
        median=median,
        value=with_interval(value, interval),
    )
    if model.offsets and not in_own_units:
        yield say("The offset and a constant would be off by {baseline}.", baseline=baseline)
    else:
        yield say("Always guessing the average would be off by {baseline}.", baseline=baseline)
    yield _MODEL_IS[_standing(found, scores["gain"])]
    worst = int(np.argmax(misses))
    miss = {"row": held.rows[worst] + 1, "predicted": number(predicted[worst])}
    miss["actual"] = number(actual[worst])
    if len(misses) < held_out_count(found):
        yield say(
            "In a sample of {count:,}, its worst miss was row {row}: it predicted {predicted} for "
            "{actual}.",
            count=len(misses),
            **miss,
        )
    else:
        yield say("Its worst miss was row {row}: it predicted {predicted} for {actual}.", **miss)


def _class_quality(found: Findings, scores: Scores, rows: str) -> Iterator[str]:
    model, catch = found.model, catch_of(found)
    is_rare = catch and catch.is_rare
    if is_rare and model.offsets:
        yield say(
            "On {rows} that it had not seen, its chances were compared with a baseline that knows "
            "only the offset.",
            rows=rows,
        )
    elif is_rare:
        yield say(
            "On {rows} that it had not seen, its chances were compared with a baseline that knows "
            "only how common each class is.",
            rows=rows,
        )
    else:
        _, value, interval, baseline = headline(model, "accuracy", scores["accuracy"])
        if interval:
            yield say(
                "On {rows} that it had not seen, it chose the right class {share} of the time "
                "({interval}).",
                rows=rows,
                share=value,
                interval=interval,
            )
        else:
            yield say(
                "On {rows} that it had not seen, it chose the right class {share} of the time.",
                rows=rows,
                share=value,
            )
        if model.offsets:
            yield say("The offset alone would be right {baseline} of the time.", baseline=baseline)
        else:
            yield say(
                "Always choosing the most common class would be right {baseline} of the time.",
                baseline=baseline,
            )
    yield _CHANCES_ARE[_standing(found, scores["gain"])]
    if is_rare or model.target.positive is not None:
        yield describe_catch(found)


def _deviance_quality(found: Findings, scores: Scores, rows: str) -> Iterator[str]:
    """A score is absent where it would divide by 0, as when the rows hold no event."""
    model = found.model
    yield say(
        "On {rows} that it had not seen, it was compared with a baseline that predicts {baseline}.",
        rows=rows,
        baseline=TargetWords(model).baseline,
    )
    if "d2" in scores and scores["d2"].value > 0:
        _, share, interval, _ = headline(model, "d2", scores["d2"])
        if model.target.quantile:
            yield say(
                "It removed {share} of the baseline's error.", share=with_interval(share, interval)
            )
        elif interval:
            yield say(
                "It removed {share} of the baseline's error, or deviance ({interval}).",
                share=share,
                interval=interval,
            )
        else:
            yield say("It removed {share} of the baseline's error, or deviance.", share=share)
    yield _MODEL_IS[_standing(found, scores["gain"])]
    if level := model.target.quantile:
        yield say(
            "{share} of the rows were below their prediction, and {level} should be.",
            share=percent(scores["below"].value),
            level=percent(level),
        )
    if "balance" in scores:
        yield say(
            "Its predictions add up to {share:.0%} of the total seen.",
            share=scores["balance"].value,
        )


def _standing(found: Findings, gain: Score) -> str:
    """A gain is clear only if the folds bear it out too."""
    if gain.value <= 0:
        return "behind"
    return "ahead" if (gain.lower or 0) <= 0 or why_unranked(found) else "clear"
