"""How well a model predicts, in up to three figures that need no statistics to read."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from foldwise.formatting import number, percent
from foldwise.messages import say, say_counted
from foldwise.model.prediction import back_transform
from foldwise.report.sections.rounding import roughly
from foldwise.report.summary.check import Check
from foldwise.views.class_counts import describe_threshold
from foldwise.views.target_words import TargetWords


@dataclass(frozen=True)
class Figure:
    name: str
    value: str
    remark: str = ""


def figures(check: Check) -> Iterator[Figure]:
    model = check.found.model
    if not check.parts or any("gain" not in part.user_scores for part in check.parts):
        return
    if model.target.classes:
        yield from _of_classes(check)
    elif model.target.quantile:
        yield from _of_quantile(check, model.target.quantile)
    elif model.family.has_deviance:
        yield from _of_rates(check)
    elif all(part.user_scores is not part.scores for part in check.parts if model.target.transform):
        yield from _of_numbers(check)


def _guess(value: str) -> str:
    return say("A simple guess: {value}", value=value)


def _of_numbers(check: Check) -> Iterator[Figure]:
    model, parts = check.found.model, check.parts
    target = replace(model.target, correction=check.found.row_margins.correction)
    means = model.family.mean(np.concatenate([part.margins[:, 0] for part in parts]))
    predicted, actual = back_transform(target, means), np.concatenate([p.actual for p in parts])
    if target.transform:
        actual = back_transform(target, actual, mean=False)
    # Each part's rows may be a sample.
    weights = np.concatenate([p.weights * p.weight / p.weights.sum() for p in parts])
    misses = np.abs(actual - predicted)
    half, most = np.quantile(misses, [0.5, 0.9], weights=weights, method="inverted_cdf")
    if score := check.score("mae"):
        yield Figure(say("Average miss"), roughly(score[0]), _guess(roughly(score[1])))
    yield Figure(
        say("Nine misses in ten are within"),
        roughly(most),
        say("Half are within {miss}", miss=roughly(half)),
    )
    worst = int(np.argmax(misses))
    yield Figure(
        say("Worst miss")
        if len(misses) >= check.rows
        else say("Worst miss in a sample of {count:,}", count=len(misses)),
        roughly(misses[worst]),
        say(
            "Row {row}: it predicted {predicted} for {actual}",
            row=int(np.concatenate([part.rows for part in parts])[worst]) + 1,
            predicted=number(predicted[worst]),
            actual=number(actual[worst]),
        ),
    )


def _of_classes(check: Check) -> Iterator[Figure]:
    target, counts = check.found.model.target, check.confusion
    catch, actual = check.catch, counts.sum(axis=1)
    assert catch is not None
    shares = counts.diagonal() / np.where(actual > 0, actual, np.nan)
    # Never naming a rare class is nearly always a right answer.
    if not catch.is_rare and (score := check.score("accuracy")):
        yield Figure(say("Right answers"), percent(score[0]), _guess(percent(score[1])))
    if target.positive is None:
        hardest = int(np.nanargmin(shares))
        rare = [target.modelled.index(catch.label)] * bool(catch.is_rare and catch.rows)
        if catch.is_rare:
            luck = _guess(percent(1 / np.count_nonzero(actual)))
            name = say("Share found, averaged over the classes")
            yield Figure(name, percent(float(np.nanmean(shares))), luck)
        for at in dict.fromkeys([*rare, *[hardest] * bool(shares[hardest] < 1)]):
            yield Figure(
                say("'{label}' found", label=target.modelled[at]),
                _out_of(counts[at, at], actual[at]),
                say("The rarest class") if at in rare else say("The hardest class to find"),
            )
        return
    if catch.rows:
        yield Figure(
            say("'{label}' found", label=catch.label),
            _out_of(catch.found, catch.rows),
            describe_threshold(target, catch.label),
        )
    among = say_counted(
        "among {count:,.0f} other row", "among {count:,.0f} other rows", catch.others
    )
    yield Figure(say("False alarms"), f"{catch.false_alarms:,}", among)
    if catch.is_rare and (score := check.score("auc")):
        yield Figure(
            say(
                "How often a '{label}' row gets a higher chance than another row", label=catch.label
            ),
            percent(round(score[0], 2) if score[0] < 0.99 else score[0]),
            "" if math.isnan(score[1]) else _guess(percent(score[1])),
        )


def _out_of(found: float, rows: float) -> str:
    return say("{found:,} of {rows:,}", found=round(found), rows=round(rows))


def _of_quantile(check: Check, level: float) -> Iterator[Figure]:
    if score := check.score("below"):
        yield Figure(
            say("Rows below their prediction"),
            percent(score[0]),
            say("The aim is {level}", level=percent(level)),
        )
    cut = check.cut("loss")
    yield Figure(
        say("Less error than a simple guess")
        if cut >= 0
        else say("More error than a simple guess"),
        percent(abs(cut)),
    )


def _of_rates(check: Check) -> Iterator[Figure]:
    model = check.found.model
    tenths = check.mean(lambda part: [(t.actual, t.predicted) for t in part.lift] or None)
    if tenths is not None:
        fifths = tenths.reshape(5, 2, 2).mean(axis=1)[[0, -1]]
        show = percent if TargetWords(model).is_share else roughly
        names = (
            say("'{column}' in the fifth that it rated highest", column=model.target.column),
            say("'{column}' in the fifth that it rated lowest", column=model.target.column),
        )
        for name, (actual, predicted) in zip(names, fifths.tolist(), strict=True):
            remark = say("on average; it predicted {value}", value=show(predicted))
            if model.exposure:
                remark = say(
                    "per unit of '{exposure}'; it predicted {value}",
                    exposure=model.exposure,
                    value=show(predicted),
                )
            yield Figure(name, show(actual), remark)
        seen, total = tenths.sum(axis=0)
        if seen > 0:
            name = say("Its predictions add up to")
            yield Figure(name, f"{total / seen:,.0%}", say("of the actual total"))
