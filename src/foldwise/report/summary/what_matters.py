"""The answer to "What matters most?": a ranking and directions, as far as the evidence goes."""

from collections.abc import Iterator
from itertools import chain

from foldwise.columns.inputs import LabelInput
from foldwise.inference.importance import Inputs, Parts, ranked
from foldwise.model.schema import ModelData
from foldwise.notes import listed
from foldwise.views.forms import describe_effect
from foldwise.views.overlap import Overlap, Trends, describe_overlap
from foldwise.views.support import direction, is_doubtful, is_in_product, lone_slope
from foldwise.views.unseen_rows import why_unranked
from foldwise.workflow.findings import Findings

_MOST_NAMED, _MOST_WEIGHED = 3, 15
_SLIGHT = 0.1  # of the largest effect
_WAYS = {1: "higher", -1: "lower"}


def describe_what_matters(found: Findings, parts: Parts, trends: Trends) -> str:
    effects = ranked(parts.model)[:_MOST_WEIGHED]
    if not effects:
        return "No column moves the prediction."
    if reason := why_unranked(found):
        return reason
    large = (effect.inputs for effect in effects if effect.size > _SLIGHT * effects[0].size)
    top = [inputs for inputs in large if _is_worth_naming(parts, trends, inputs)][:_MOST_NAMED]
    if not top:
        return "No single column has an effect that is clearly more than chance."
    first, *others = map(parts.name, top)
    opening = f"'{first}' moves the prediction most"
    if top[0] != effects[0].inputs:
        opening = f"Of the columns with a clear effect, {opening}"
    ranking = opening + f", then {listed(others)}" * bool(others) + "."
    return " ".join([ranking, *_directions(parts, trends, [i[0] for i in top if not i[1:]])])


def describe_reversal(model: ModelData, name: str, trend: int) -> str:
    """For a column whose effect runs against its own `trend`."""
    return f"Taken alone, {_goes_with(model, [name], trend)}. {_turned_round([name])}"


def _turned_round(names: list[str]) -> str:
    return (
        f"The model gives {listed(names)} the opposite effect, but that holds only while the "
        "overlapping columns stay fixed."
    )


def _goes_with(model: ModelData, names: list[str], sign: int) -> str:
    return f"a higher {listed(names, last='or')} goes with a {_WAYS[sign]} {_outcome(model)}"


def _is_worth_naming(parts: Parts, trends: Trends, inputs: Inputs) -> bool:
    """Columns that overlap widen each other's intervals, though together they may matter most."""
    if not is_doubtful(parts, inputs):
        return True
    return bool(trends.own_trend(inputs[0]) and trends.overlap(inputs[0]))


def _directions(parts: Parts, trends: Trends, positions: list[int]) -> Iterator[str]:
    model = parts.model
    numbers = [p for p in positions if not isinstance(model.inputs[p], LabelInput)]
    overlaps = {p: overlap for p in numbers if (overlap := trends.overlap(p))}
    opposed = [parts.name((p,)) for p, overlap in overlaps.items() if overlap.is_reversed]
    held_fixed = {p: direction(parts, (p,)) for p in numbers if p not in overlaps}
    # A column's own trend needs no interval from the model, and no overlap can turn it round.
    alone = {p: trends.own_trend(p) for p in overlaps}
    for position in held_fixed:
        slope, trend = lone_slope(parts, (position,)), trends.own_trend(position)
        if slope and None in slope.std_error and not is_in_product(parts, position):
            alone[position] = trend * (trend == trends.fitted_trend(position))
    within = f"Within one {listed(model.absorbed)}, and with" if model.absorbed else "With"
    yield from _ways(parts, f"{within} the rest held fixed", held_fixed)
    yield from _ways(parts, "Taken alone", alone)
    if model.margins == 1:
        yield from (describe_effect(parts, (p,)) for p in held_fixed if (p,) in parts.shapes)
    if overlaps:
        yield _overlaps(parts, overlaps)
    if opposed:
        yield _turned_round(opposed)


def _ways(parts: Parts, opening: str, signs: dict[int, int]) -> Iterator[str]:
    clauses = [
        _goes_with(parts.model, names, sign)
        for sign in _WAYS
        if (names := [parts.name((position,)) for position in signs if signs[position] == sign])
    ]
    if clauses:
        yield f"{opening}, {', and '.join(clauses)}."


def _overlaps(parts: Parts, overlaps: dict[int, Overlap]) -> str:
    """One sentence for each set of columns that are linked by their partners."""
    sets: list[list[str]] = []
    for position, overlap in overlaps.items():
        own = [parts.name((position,)), *overlap.partners]
        linked = [names for names in sets if not set(own).isdisjoint(names)]
        sets = [names for names in sets if names not in linked]
        sets.append(list(dict.fromkeys(chain(*linked, own))))
    (name, *partners), *others = sets
    return describe_overlap([name], partners) + "".join(
        f" The same holds for {listed(names)}{' and other columns' * (len(names) == 1)}."
        for names in others
    )


def _outcome(model: ModelData) -> str:
    target = model.target
    if target.classes:
        return f"chance of '{target.positive}'"
    kind = "share of " if target.trials else "rate of " * bool(model.exposure)
    return f"{kind}'{target.column}'"
