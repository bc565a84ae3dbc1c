"""The answer to "What matters most?": a ranking and directions, as far as the evidence goes."""

from collections.abc import Iterator
from itertools import chain

from foldwise.columns.inputs import NumberInput
from foldwise.inference.importance import Inputs, Parts, ranked
from foldwise.messages import say, say_counted, sentences
from foldwise.model.schema import ModelData
from foldwise.notes import listed
from foldwise.report.sections.averages import Averages
from foldwise.report.sections.readings import read_off
from foldwise.views.codes import codes_of
from foldwise.views.forms import describe_effect
from foldwise.views.overlap import Overlap, Trends, describe_overlap
from foldwise.views.support import direction, is_doubtful, is_in_product, lone_slope
from foldwise.views.unseen_rows import why_unranked
from foldwise.workflow.findings import Findings

_MOST_NAMED, _MOST_WEIGHED = 3, 15
_SLIGHT = 0.1  # of the largest effect


def describe_what_matters(found: Findings, average: Averages, trends: Trends) -> str:
    parts = average.parts
    effects = ranked(parts.model)[:_MOST_WEIGHED]
    if not effects:
        return say("No column moves the prediction.")
    if reason := why_unranked(found):
        return reason
    large = (effect.inputs for effect in effects if effect.size > _SLIGHT * effects[0].size)
    top = [inputs for inputs in large if _is_worth_naming(parts, trends, inputs)][:_MOST_NAMED]
    if not top:
        return say("No single column has an effect that is clearly more than chance.")
    first, *others = map(parts.name, top)
    ranking = say("'{name}' moves the prediction most.", name=first)
    if top[0] != effects[0].inputs:
        ranking = say(
            "Of the columns with a clear effect, '{name}' moves the prediction most.", name=first
        )
    then = say_counted(
        "Next comes {names}.", "Next come {names}.", len(others), names=listed(others)
    )
    return sentences(
        ranking,
        then if others else "",
        *_directions(parts, trends, [inputs[0] for inputs in top if not inputs[1:]]),
        *(_reading(average, trends, inputs) for inputs in top),
    )


def _reading(average: Averages, trends: Trends, inputs: Inputs) -> str:
    """For an effect that no one slope tells."""
    parts = average.parts
    if inputs[1:] or inputs[0] in parts.evaluator.texts:
        return describe_effect(parts, inputs, average.found.sample)
    is_straight = lone_slope(parts, inputs) and not is_in_product(parts, inputs[0])
    if parts.model.margins == 1 and (is_straight or trends.overlap(inputs[0])):
        return ""
    return read_off(average, inputs[0])


def describe_reversal(model: ModelData, name: str, trend: int) -> str:
    """For a column whose effect runs against its own `trend`."""
    return sentences(_taken_alone(model, [name], trend), _turned_round([name]))


def _turned_round(names: list[str]) -> str:
    return say(
        "The model gives {names} the opposite effect, but that holds only while the overlapping "
        "columns stay fixed.",
        names=listed(names),
    )


def _taken_alone(model: ModelData, names: list[str], sign: int) -> str:
    told = {"names": listed(names, last="or"), "outcome": _outcome(model)}
    if sign > 0:
        return say("Taken alone, a higher {names} goes with a higher {outcome}.", **told)
    return say("Taken alone, a higher {names} goes with a lower {outcome}.", **told)


def _held_fixed(model: ModelData, names: list[str], sign: int) -> str:
    told = {"names": listed(names, last="or"), "outcome": _outcome(model)}
    if sign > 0:
        return say(
            "With the rest held fixed, a higher {names} goes with a higher {outcome}.", **told
        )
    return say("With the rest held fixed, a higher {names} goes with a lower {outcome}.", **told)


def _is_worth_naming(parts: Parts, trends: Trends, inputs: Inputs) -> bool:
    """Columns that overlap widen each other's intervals, though together they may matter most."""
    if not is_doubtful(parts, inputs):
        return True
    return trends.is_related(inputs[0]) and bool(
        parts.model.margins > 1 or trends.overlap(inputs[0])
    )


def _directions(parts: Parts, trends: Trends, positions: list[int]) -> Iterator[str]:
    model = parts.model
    numbers = [p for p in positions if isinstance(model.inputs[p], NumberInput)]
    codes = [p for p in numbers if len(codes_of(parts, p))]  # they have no trend of their own
    overlaps = {p: overlap for p in numbers if p not in codes and (overlap := trends.overlap(p))}
    opposed = [parts.name((p,)) for p, overlap in overlaps.items() if overlap.is_reversed]
    held_fixed = {p: direction(parts, (p,)) for p in numbers if p not in overlaps}
    # A column's own trend needs no interval from the model, and no overlap can turn it round.
    alone = {p: trends.own_trend(p) for p in overlaps}
    for position in held_fixed:
        slope, trend = lone_slope(parts, (position,)), trends.own_trend(position)
        if slope and None in slope.std_error and not is_in_product(parts, position):
            alone[position] = trend * (trend == trends.fitted_trend(position))
    for words, signs in ((_held_fixed, held_fixed), (_taken_alone, alone)):
        for sign in (1, -1):
            if names := [parts.name((p,)) for p in signs if signs[p] == sign]:
                yield words(model, names, sign)
    if model.absorbed and any(held_fixed.values()):
        yield say("Rows are compared within one {absorbed}.", absorbed=listed(model.absorbed))
    if model.margins == 1:
        curves = [p for p in held_fixed if (p,) in parts.bent]
        yield from (describe_effect(parts, (p,)) for p in curves if not is_in_product(parts, p))
    if overlaps:
        yield _overlaps(parts, overlaps)
    if opposed:
        yield _turned_round(opposed)


def _overlaps(parts: Parts, overlaps: dict[int, Overlap]) -> str:
    """One sentence for each set of columns that are linked by their partners."""
    sets: list[list[str]] = []
    for position, overlap in overlaps.items():
        own = [parts.name((position,)), *overlap.partners]
        linked = [names for names in sets if not set(own).isdisjoint(names)]
        sets = [names for names in sets if names not in linked]
        sets.append(list(dict.fromkeys(chain(*linked, own))))
    (name, *partners), *others = sets
    return sentences(
        describe_overlap([name], partners),
        *(
            say("The same holds for {names}.", names=listed(names))
            if names[1:]
            else say("The same holds for {names} and other columns.", names=listed(names))
            for names in others
        ),
    )


def _outcome(model: ModelData) -> str:
    target = model.target
    if target.cutpoints:
        return say("class of '{column}'", column=target.column)
    if target.classes:
        return say("chance of '{label}'", label=target.positive)
    if target.trials:
        return say("share of '{column}'", column=target.column)
    return (
        say("rate of '{column}'", column=target.column) if model.exposure else f"'{target.column}'"
    )
