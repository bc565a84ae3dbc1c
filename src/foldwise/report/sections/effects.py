"""What matters: each effect's size, and how the prediction moves with each column."""

from collections.abc import Iterator

import numpy as np

from foldwise.columns.inputs import LabelInput
from foldwise.formatting import percent
from foldwise.messages import say, sentences
from foldwise.notes import listed
from foldwise.numerics.arrays import Array
from foldwise.report.drawing.axes import span
from foldwise.report.drawing.charts import COLOURS, Chart
from foldwise.report.drawing.elements import Element, Entry, Prose, Shaded, TableCard, bars
from foldwise.report.sections.averages import Averages
from foldwise.report.sections.pairs import pair_elements
from foldwise.report.sections.readings import level_name, read_off
from foldwise.report.sections.words import word_card
from foldwise.views.captions import describe_cut
from foldwise.views.codes import codes_of
from foldwise.views.forms import common_levels, describe_effect
from foldwise.views.overlap import Trends, describe_overlap
from foldwise.views.selection import FURTHER_MEANING, FURTHER_TITLE, describe_left_out, further_rows
from foldwise.views.support import is_doubtful, is_in_product
from foldwise.views.unseen_rows import why_unranked
from foldwise.workflow.findings import Findings

_MOST_RANKED, _MOST_DRAWN, _MOST_LEVELS, _MOST_LEFT_OUT = 15, 8, 10, 30
_UNPINNED = say(
    "Taken alone it clearly goes with the outcome, but the rows do not pin down how much it adds "
    "to the other columns."
)
_RISES_ALONE = say(
    "Taken alone, it goes with higher predictions. The fall that is drawn holds only while the "
    "overlapping columns stay fixed."
)
_FALLS_ALONE = say(
    "Taken alone, it goes with lower predictions. The rise that is drawn holds only while the "
    "overlapping columns stay fixed."
)


def elements(found: Findings, average: Averages, trends: Trends) -> Iterator[Element]:
    ranked = average.ranked
    if not ranked:
        yield Prose(say("No column moves the prediction."))
        return
    if reason := why_unranked(found):
        yield Prose(sentences(reason, say("Its coefficients are below.")))
        return
    yield Prose(
        say(
            "These are patterns in the data, not causes: changing a column in real life need not "
            "change the outcome. Columns that move together share the credit between them."
        )
    )
    top, words, parts = ranked[:_MOST_RANKED], average.words, average.parts
    meaning = say(
        "The standard deviation of what it adds to the prediction, over the table's own rows."
    )
    if words.multiplies and words.ratio_column == "odds_ratio":
        meaning = say(
            "What it typically multiplies or divides the odds by: one standard deviation of its "
            "effect, over the table's own rows."
        )
    elif words.multiplies:
        meaning = say(
            "What it typically multiplies or divides the mean by: one standard deviation of its "
            "effect, over the table's own rows."
        )
    unsure = [
        parts.name(e.inputs)
        for e in top
        if is_doubtful(parts, e.inputs) and not trends.is_related(e.inputs[0])
    ]
    chance = say("The effect of {names} could be chance.", names=listed(unsure, last="or"))
    pairs = say("Columns joined by × add this to their own effects.")
    yield TableCard(
        say("How far each column typically moves the prediction"),
        [say("Column"), "", words.scale],
        [
            [parts.name(effect.inputs), bar, words.shown_size(effect.size)]
            for effect, bar in zip(top, bars([effect.size for effect in top]), strict=True)
        ],
        sentences(
            meaning,
            chance if unsure else "",
            pairs if any(effect.inputs[1:] for effect in top) else "",
            describe_cut(len(top), len(ranked), "largest"),
        ),
    )
    alone = [effect.inputs[0] for effect in ranked if len(effect.inputs) == 1]
    if columns := [position for position in alone if position not in parts.evaluator.texts]:
        yield from _column_elements(average, trends, columns)
    yield from (word_card(average, at) for at in alone if at in parts.evaluator.texts)
    yield from pair_elements(average)
    if left_out := sentences(*describe_left_out(found.model, _MOST_LEFT_OUT)):
        yield Prose(left_out, say("Columns that were left out"))
    if further := further_rows(found.model):
        yield TableCard(FURTHER_TITLE, further[0], further[1:], FURTHER_MEANING)


def _column_elements(average: Averages, trends: Trends, columns: list[int]) -> Iterator[Element]:
    drawn, inputs = columns[:_MOST_DRAWN], average.model.inputs
    codes = {position: own for position in drawn if len(own := codes_of(average.parts, position))}
    numbers = [p for p in drawn if not isinstance(inputs[p], LabelInput) and p not in codes]
    grids = {position: average.ruler(position).x for position in numbers}
    lines = {position: average.predictions({position: x}) for position, x in grids.items()}
    bands = {position: average.bands(position, x) for position, x in grids.items()}
    exposure, is_unsure = average.model.exposure, average.model.inference.method == "none"
    banded = [len(by_class) for by_class in bands.values()]
    remarks = {
        say("Predictions are per unit of '{exposure}'.", exposure=exposure): exposure,
        say("A band shows how sure the effect is (95%), not where single rows fall."): 1 in banded,
        say("A stick shows how sure the chance is (95%)."): max(banded, default=0) > 1,
        say("This model has no intervals, so a slight slope may be chance."): is_unsure,
        say("The grey bars show where the rows lie."): numbers,
        say("The sentences leave out the few rows at each end."): numbers,
    }
    yield Prose(
        sentences(
            say(
                "Each picture gives every row the same value of one column, leaves its other "
                "columns as they are, and averages the predictions."
            ),
            *(remark for remark, applies in remarks.items() if applies),
            describe_cut(len(drawn), len(columns), "largest"),
        ),
        say("Each column's effect"),
    )
    # One vertical scale, so that a small effect looks small. A vast band must not set it.
    low, high = span(*(values for by_class in lines.values() for values in by_class.values()))
    room = (high - low) / 4
    ends = [end for by_class in bands.values() for band in by_class.values() for end in band]
    reached = span(*(end.clip(low - room, high + room) for end in ends)) if ends else (low, high)
    limits = min(low, reached[0]), max(high, reached[1])
    for position in numbers:
        caption = _curve_caption(average, trends, position)
        yield _curve(average, position, lines[position], bands[position], limits, caption)
    for position in drawn:
        if isinstance(entry := inputs[position], LabelInput):
            yield _levels(average, trends, position, entry, np.arange(len(entry.levels)))
        elif position in codes:
            x, names = codes[position], tuple(f"{code:.0f}" for code in codes[position])
            values, weights = average.values(position), average.sample.weights
            shares = tuple(float(np.average(values == code, weights=weights)) for code in x)
            as_label = LabelInput(entry.name, entry.column, names, shares)
            yield _levels(average, trends, position, as_label, x)


def _curve(
    average: Averages,
    position: int,
    lines: dict[str, Array],
    bands: dict[str, list[Array]],
    limits: tuple[float, float],
    caption: str,
) -> Chart:
    target, ruler = average.model.target, average.ruler(position)
    chart = average.chart(average.parts.name((position,)), ruler, limits, target.positive or "")
    x = ruler.place(ruler.x)
    for place, (colour, (name, values)) in enumerate(zip(COLOURS, lines.items(), strict=False)):
        if name in bands:
            lower, upper = (end.clip(*limits) for end in bands[name])
            chart.interval(x, lower, upper, colour, place=place, lines=len(lines))
        chart.line(x, values, colour, name if len(lines) > 1 else "")
    chart.caption = sentences(caption, describe_cut(len(COLOURS), len(target.classes), "classes"))
    return chart


def _curve_caption(average: Averages, trends: Trends, position: int) -> str:
    model, parts, told = average.model, average.parts, [read_off(average, position)]
    name, overlap = parts.name((position,)), trends.overlap(position)
    if not is_doubtful(parts, (position,)):
        # Words for its own log odds would not match lines that pairs or other classes bend too.
        is_cycle = getattr(model.inputs[position], "period", None)  # its ends have been told
        is_curve = (position,) in parts.bent and not (model.is_banded or is_cycle)
        if is_curve and model.margins == 1 and not is_in_product(parts, position):
            told.append(describe_effect(parts, (position,)))
    elif trends.is_related(position):
        told.append(_UNPINNED)
    else:
        told = [say("This slope could be chance: the rows do not show which way it goes.")]
    if overlap:
        told.append(describe_overlap([name], overlap.partners))
    if overlap and overlap.is_reversed:
        told.append(_RISES_ALONE if trends.own_trend(position) > 0 else _FALLS_ALONE)
    return sentences(*told)


def _levels(
    average: Averages, trends: Trends, position: int, entry: LabelInput, x: Array
) -> TableCard:
    """`x` has the input's value for each level."""
    target, shares = average.model.target, np.array(entry.shares)
    by_share = np.argsort(-shares, kind="stable")
    lines = average.predictions({position: x})
    common = common_levels(entry)
    name, values = max(lines.items(), key=lambda line: np.ptp(line[1][common]))
    ends = [own[pick(values[own])] for own in (by_share, common) for pick in (np.argmax, np.argmin)]
    shown = sorted([*dict.fromkeys([*ends, *by_share])][:_MOST_LEVELS], key=lambda at: -values[at])
    cells: list[list[Entry]] = [
        [bar, average.show(values[level])]
        for level, bar in zip(shown, bars(values[shown]), strict=True)
    ]
    predicted = say("Predicted rate") if average.model.exposure else say("Predicted")
    header = ["", say("Chance of '{label}'", label=name) if target.classes else predicted]
    if is_several := len(lines) > 1:
        header, each = list(lines), list(zip(lines.values(), COLOURS, strict=False))
        cells = [[Shaded(_whole(y[at]), y[at], colour) for y, colour in each] for at in shown]
    rows = [
        [level_name(entry, level), *own, percent(shares[level])]
        for level, own in zip(shown, cells, strict=True)
    ]
    share = say("Share of trials") if target.trials else say("Share of rows")
    chance = say("The differences between these levels could be chance.")
    chance = _UNPINNED if trends.is_related(position) else chance
    caption = sentences(
        say("A cell is the chance of its column's class.") if is_several else "",
        describe_cut(len(lines), len(target.classes), "classes") if is_several else "",
        chance if is_doubtful(average.parts, (position,)) else "",
        describe_cut(len(shown), len(shares), "ends"),
    )
    style = "heat half" if is_several else "half"
    return TableCard(entry.name, [say("Level"), *header, share], rows, caption, style)


def _whole(chance: float) -> str:
    return "<1%" if chance < 0.005 else ">99%" if chance > 0.995 else f"{chance:.0%}"
