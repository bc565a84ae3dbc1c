"""The few effects that matter most, with direction and size as far as the evidence goes."""

from dataclasses import dataclass, field

import numpy as np

from foldwise.columns.inputs import Input, LabelInput
from foldwise.inference.importance import Inputs, Parts
from foldwise.messages import say, sentences
from foldwise.model.schema import Term
from foldwise.notes import listed
from foldwise.numerics.arrays import Array
from foldwise.report.drawing.charts import COLOURS
from foldwise.report.drawing.elements import Bar, bars
from foldwise.report.sections.averages import Averages
from foldwise.report.sections.readings import Reading, reading, reading_alone, reading_of_gaps
from foldwise.report.sections.rounding import alike
from foldwise.views.captions import describe_cut
from foldwise.views.overlap import Overlap, Trends
from foldwise.views.pair_cells import PairCells
from foldwise.views.support import is_clear, is_doubtful, is_in_product, lone_slope
from foldwise.views.unseen_rows import why_unranked

_MOST_NAMED, _MOST_WEIGHED, _MOST_WORDS = 4, 15, 4
_SLIGHT, _SLIGHT_PAIR = 0.1, 0.25  # of the largest effect; a pair is harder to act on
_SLIGHT_WORD = 1 / 3  # of the strongest word


@dataclass(frozen=True)
class Effect:
    name: str
    words: str
    read: Reading | None = None
    is_alone: bool = False  # whether it is of the rows as they are, with nothing held fixed


@dataclass(frozen=True)
class Line:
    """One value of a column, with a bar; or with each of several classes' colour and share."""

    place: str
    figure: str = ""
    bar: Bar | None = None
    classes: list[tuple[str, float]] = field(default_factory=list)


@dataclass(frozen=True)
class Matters:
    words: str
    effects: list[tuple[Effect, list[Line]]] = field(default_factory=list)
    legend: dict[str, str] = field(default_factory=dict)


def what_matters(average: Averages, trends: Trends) -> Matters:
    parts, ranked = average.parts, average.ranked[:_MOST_WEIGHED]
    if not ranked:
        return Matters(say("No column moves the prediction."))
    if why_unranked(average.found):
        return Matters(say("What it makes of each column could be luck, so none is named."))
    large = (
        effect.inputs
        for effect in ranked
        if effect.size > (_SLIGHT_PAIR if effect.inputs[1:] else _SLIGHT) * ranked[0].size
    )
    top = [inputs for inputs in large if _is_worth_naming(parts, trends, inputs)][:_MOST_NAMED]
    if not top:
        return Matters(say("No single column has an effect that is clearly more than chance."))
    effects = _in_order([_effect(average, trends, inputs) for inputs in top])
    readings = [effect.read for effect in effects if effect.read]
    names = list(readings[0].lines) if readings else []
    words = _how_to_read(average, names, effects) if readings else ""
    drawn = iter(_lines(average, readings))
    return Matters(
        words,
        [(effect, next(drawn) if effect.read else []) for effect in effects],
        dict(zip(names, COLOURS, strict=False)) if names[1:] else {},
    )


def _in_order(effects: list[Effect]) -> list[Effect]:
    """Those whose bars compare are sorted by them, in the places that the ranking gave them."""
    gaps = {e.name: e.read.gap for e in effects if e.read and not e.is_alone}
    widest = iter(sorted((e for e in effects if e.name in gaps), key=lambda e: -gaps[e.name]))
    return [next(widest) if effect.name in gaps else effect for effect in effects]


def _how_to_read(average: Averages, names: list[str], effects: list[Effect]) -> str:
    model = average.model
    meaning = say("Each bar is the average {outcome}.", outcome=average.outcome(names[0]))
    if names[1:]:
        cut = describe_cut(len(names), len(model.target.classes), "classes")
        meaning = sentences(say("Each bar shows the chance of each class."), cut)
    elif model.target.quantile:
        meaning = say("Each bar is the average prediction.")
    is_held = any(effect.read and not effect.is_alone for effect in effects)
    return sentences(
        meaning,
        say("The other columns are held fixed.") if is_held and model.features[1:] else "",
        say("Rows are compared within one {absorbed}.", absorbed=listed(model.absorbed, 3))
        if is_held and model.absorbed
        else "",
        say("A column that is “taken alone” compares the rows as they are, with nothing fixed.")
        if any(effect.is_alone for effect in effects)
        else "",
    )


def _lines(average: Averages, readings: list[Reading]) -> list[list[Line]]:
    """All on one scale, so that a small effect looks small."""
    if not readings or len(readings[0].lines) > 1:
        return [
            [
                Line(place, classes=list(zip(COLOURS, shares.tolist(), strict=False)))
                for place, shares in zip(r.places, np.transpose([*r.lines.values()]), strict=True)
            ]
            for r in readings
        ]
    values = [read.lines[read.moved_most] for read in readings]
    drawn = (bar if isinstance(bar, Bar) else None for bar in bars(np.concatenate(values)))
    return [
        [
            Line(place, figure, next(drawn))
            for place, figure in zip(read.places, alike(y, shares=average.is_percent), strict=False)
        ]
        for read, y in zip(readings, values, strict=True)
    ]


def _is_worth_naming(parts: Parts, trends: Trends, inputs: Inputs) -> bool:
    """Columns that overlap widen each other's intervals, though together they may matter most."""
    if not is_doubtful(parts, inputs):
        return True
    return trends.is_related(inputs[0]) and bool(
        parts.model.margins > 1 or trends.overlap(inputs[0])
    )


def _effect(average: Averages, trends: Trends, inputs: Inputs) -> Effect:
    if inputs[1:]:
        return _pair(average, inputs)
    parts, (position,) = average.parts, inputs
    name, overlap = parts.name(inputs), trends.overlap(position)
    if position in parts.evaluator.texts:
        return _text(average, position)
    slope = None if is_in_product(parts, position) else lone_slope(parts, inputs)
    is_unchecked = bool(slope and None in slope.std_error)
    # A column's own trend needs no interval from the model, and no overlap can turn it round.
    # With fixed effects, though, the effect that is turned round is the one that was asked for.
    is_reversed = bool(overlap and overlap.is_reversed)
    is_alone = is_doubtful(parts, inputs) or (is_reversed and not parts.model.absorbed)
    is_alone |= is_unchecked and overlap is not None
    read = (reading_alone if is_alone else reading)(average, position)
    if is_unchecked and not is_reversed:
        trend = trends.own_trend(position)
        agrees = trend and trend == trends.fitted_trend(position)
        read = read if agrees or (parts.model.margins > 1 and trends.is_related(position)) else None
    elif slope and not (is_alone or is_unchecked) and _only_gaps_count(parts, position, slope):
        read = reading_of_gaps(average, position)
    if read is None or not read.gap:
        return Effect(name, say("The rows do not clearly show which way it goes."))
    words = _direction(average, parts.model.inputs[position], read, is_alone=is_alone)
    return Effect(name, sentences(words, _shared(overlap, is_alone=is_alone)), read, is_alone)


def _only_gaps_count(parts: Parts, position: int, slope: Term) -> bool:
    model = parts.model
    is_sloped = any(is_clear(model, slope, margin) for margin in range(model.margins))
    return not is_sloped and parts.term((position,), "missing", 0) is not None


def _change(average: Averages, read: Reading) -> tuple[bool, dict[str, str]]:
    """Whether it ends higher than it starts, and the words for what moves and by how much."""
    name = read.moved_most
    y = read.lines[name]
    told = {"gap": alike(y, shares=average.is_percent)[-1], "outcome": say("prediction")}
    if average.model.target.classes:
        told["outcome"] = average.outcome(name)
    return bool(y[-1] > y[0]), told


def _direction(average: Averages, entry: Input, read: Reading, *, is_alone: bool) -> str:
    rises, told = _change(average, read)
    if read.form == "peak":
        return say("The {outcome} rises and then falls, over a span of {gap}.", **told)
    if read.form == "dip":
        return say("The {outcome} falls and then rises, over a span of {gap}.", **told)
    if read.form == "ends":
        high, low = read.places[0], read.places[-1]
        if isinstance(entry, LabelInput):
            return say(
                "The {outcome} is {gap} higher for '{high}' than for '{low}'.",
                high=high,
                low=low,
                **told,
            )
        return say(
            "The {outcome} is {gap} higher for {high} than for {low}.", high=high, low=low, **told
        )
    if is_alone and rises:
        return say("From its low to its high values, the {outcome} rises by {gap}.", **told)
    if is_alone:
        return say("From its low to its high values, the {outcome} falls by {gap}.", **told)
    told |= {"start": read.places[0], "end": read.places[-1]}
    if rises:
        return say("As it goes from {start} to {end}, the {outcome} rises by {gap}.", **told)
    return say("As it goes from {start} to {end}, the {outcome} falls by {gap}.", **told)


def _shared(overlap: Overlap | None, *, is_alone: bool) -> str:
    if overlap is None:
        return ""
    others = listed(overlap.partners[:2]) if overlap.partners else say("other columns")
    if overlap.is_reversed and is_alone:
        return say(
            "It overlaps with {others}; with the rest fixed, it goes the other way.", others=others
        )
    if overlap.is_reversed:
        return say("It overlaps with {others}; taken alone, it goes the other way.", others=others)
    return say("It overlaps with {others}, so the credit is shared.", others=others)


def _pair(average: Averages, inputs: Inputs) -> Effect:
    """The rows where it does most, with and without it."""
    parts = average.parts
    effect = Effect(
        parts.name(inputs), say("The effect of each of these columns depends on the rest of them.")
    )
    if inputs[2:]:
        return effect
    cells = PairCells(parts, inputs, average.found.sample)
    if np.isnan(cells.means).all():
        return effect
    place, rows = cells.strongest()
    apart, together = average.among([rows], without=inputs), average.among([rows])
    lines: dict[str, Array] = {name: np.r_[apart[name], together[name]] for name in apart}
    read = Reading("trend", [say("separately"), say("together")], lines)
    rises, told = _change(average, read)
    words = say(
        "Where '{one}' is {here} and '{other}' is {there}, the {outcome} is {gap} lower than the "
        "two would give separately.",
        **place | told,
    )
    if rises:
        words = say(
            "Where '{one}' is {here} and '{other}' is {there}, the {outcome} is {gap} higher than "
            "the two would give separately.",
            **place | told,
        )
    return Effect(effect.name, words, read)


def _text(average: Averages, position: int) -> Effect:
    """Its strongest words, and the rows whose wording counts least and most."""
    model, text = average.model, average.parts.evaluator.texts[position]
    sizes = np.abs(text.word_effects[:, text.margin])
    ways = [text.strongest(way, _MOST_WORDS) for way in (1, -1)]
    least = max((sizes[at] for own in ways for at in own), default=0) * _SLIGHT_WORD
    high, low = ([text.entry.words[at] for at in own if sizes[at] >= least] for own in ways)
    classes = model.target.classes
    words = sentences(
        say("The prediction is higher with {words}.", words=listed(high)) if high else "",
        say("The prediction is lower with {words}.", words=listed(low)) if low else "",
        say(
            "This is for '{label}' against '{first}'.",
            label=classes[text.margin + 1],
            first=classes[0],
        )
        if model.margins > 1
        else "",
    )
    values = average.values(position)[:, text.margin]
    bottom, top = np.quantile(values, [0.2, 0.8])
    lines = average.among([values <= bottom, values >= top])
    read = Reading(
        "trend", [say("the fifth it lowers most"), say("the fifth it raises most")], lines
    )
    return Effect(text.entry.name, words, read, is_alone=True)
