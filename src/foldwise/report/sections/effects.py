"""What matters: each effect's size, and how the prediction moves with each column."""

from collections.abc import Iterator

import numpy as np

from foldwise.columns.inputs import LabelInput
from foldwise.formatting import number, percent, shown_of
from foldwise.notes import listed
from foldwise.numerics.arrays import Array
from foldwise.report.drawing.axes import span
from foldwise.report.drawing.charts import COLOURS, Chart
from foldwise.report.drawing.elements import Element, Entry, Prose, TableCard, bars
from foldwise.report.sections.average_row import AverageRow
from foldwise.report.sections.pairs import pair_elements
from foldwise.report.summary.what_matters import describe_reversal
from foldwise.views.forms import describe_effect
from foldwise.views.overlap import Trends, describe_overlap
from foldwise.views.support import is_doubtful
from foldwise.views.unseen_rows import why_unranked
from foldwise.workflow.findings import Findings

_MOST_RANKED, _MOST_DRAWN, _MOST_LEVELS = 15, 8, 10


def elements(found: Findings, average: AverageRow, trends: Trends) -> Iterator[Element]:
    ranked = average.ranked
    if not ranked:
        yield Prose("No column moves the prediction.")
        return
    if reason := why_unranked(found):
        yield Prose(f"{reason} Its coefficients are below.")
        return
    yield Prose(
        "These are patterns in the data, not causes: changing a column in real life need not "
        "change the outcome. Columns that move together share the credit between them."
    )
    top, words = ranked[:_MOST_RANKED], average.words
    meaning = "The standard deviation of what it adds to the prediction, over the table's own rows."
    if words.multiplies:
        what = "odds" if words.ratio == "odds ratio" else "mean"
        meaning = (
            f"What it typically multiplies or divides the {what} "
            "by: one standard deviation of its effect, over the table's own rows."
        )
    unsure = [average.parts.name(e.inputs) for e in top if is_doubtful(average.parts, e.inputs)]
    yield TableCard(
        "How far each column typically moves the prediction",
        ["Column", "", words.scale],
        [
            [average.parts.name(effect.inputs), bar, words.shown_size(effect.size)]
            for effect, bar in zip(top, bars([effect.size for effect in top]), strict=True)
        ],
        meaning
        + f" The effect of {listed(unsure, last='or')} could be chance." * bool(unsure)
        + " Columns joined by × add this to their own effects." * any(e.inputs[1:] for e in top)
        + shown_of(len(top), len(ranked), "largest"),
    )
    if columns := [effect.inputs[0] for effect in ranked if len(effect.inputs) == 1]:
        yield from _column_elements(average, trends, columns)
    yield from pair_elements(average)


def _column_elements(average: AverageRow, trends: Trends, columns: list[int]) -> Iterator[Element]:
    drawn, inputs = columns[:_MOST_DRAWN], average.model.inputs
    numbers = [position for position in drawn if not isinstance(inputs[position], LabelInput)]
    grids = {position: average.ruler(position).x for position in numbers}
    lines = {position: average.predictions({position: x}) for position, x in grids.items()}
    bands = {position: average.bands(position, x) for position, x in grids.items()}
    has_pairs = any(shape.axes[1:] for shape in average.model.shapes)
    yield Prose(
        "Each picture varies one column over its range, for a row that is average in every other"
        + (", before any pair is added." if has_pairs else ".")
        + _known_parts(average)
        + " A band shows how sure the effect is (95%), not where single rows fall."
        * any(bands.values())
        + " This model has no intervals, so a slight slope may be chance."
        * (average.model.inference.method == "none")
        + " The grey bars show where the rows lie." * bool(numbers)
        + shown_of(len(drawn), len(columns), "columns that matter most"),
        "Each column's effect",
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
            yield _levels(average, position, entry)


def _known_parts(average: AverageRow) -> str:
    exposure = average.model.exposure
    return f" Predictions are per unit of '{exposure}'." * bool(exposure) + "".join(
        f" The offset {name} is at its usual value, {number(value, 3)}."
        for name, value in average.usual_offsets.items()
    )


def _curve(
    average: AverageRow,
    position: int,
    lines: dict[str, Array],
    bands: dict[str, list[Array]],
    limits: tuple[float, float],
    caption: str,
) -> Chart:
    target, ruler = average.model.target, average.ruler(position)
    of = "each class" if target.positive is None else f"'{target.positive}'"
    chart = average.chart(average.parts.name((position,)), ruler, limits, of)
    x = ruler.place(ruler.x)
    for colour, (name, values) in zip(COLOURS, lines.items(), strict=False):
        if name in bands:
            lower, upper = (end.clip(*limits) for end in bands[name])
            chart.band(x, lower, upper, colour)
        chart.line(x, values, colour, name if len(lines) > 1 else "")
    chart.caption = caption + shown_of(len(COLOURS), len(target.classes), "most common classes")
    return chart


def _curve_caption(average: AverageRow, trends: Trends, position: int) -> str:
    model, parts, sentences = average.model, average.parts, []
    name, overlap = parts.name((position,)), trends.overlap(position)
    if is_doubtful(parts, (position,)):
        sentences.append("This slope could be chance: the rows do not show which way it goes.")
    elif model.shapes and model.margins == 1:
        # Words for one class's log odds would not match the lines of several classes' chances.
        sentences.append(describe_effect(parts, (position,)))
    if overlap:
        sentences.append(describe_overlap([name], overlap.partners))
    if overlap and overlap.is_reversed:
        sentences.append(describe_reversal(model, name, trends.own_trend(position)))
    return " ".join(sentences)


def _levels(average: AverageRow, position: int, entry: LabelInput) -> TableCard:
    target, shares = average.model.target, np.array(entry.shares)
    common = np.argsort(-shares, kind="stable")[:_MOST_LEVELS]
    name, values = max(average.predictions({position: common}).items(), key=lambda c: np.ptp(c[1]))
    order = np.argsort(-values, kind="stable")
    show = percent if target.classes or average.words.is_share else number
    rows: list[list[Entry]] = [
        [entry.levels[level] or "(missing)", bar, show(value), percent(shares[level])]
        for level, value, bar in zip(common[order], values[order], bars(values[order]), strict=True)
    ]
    predicted = "Predicted" + " rate" * bool(average.model.exposure)
    predicted = f"Chance of '{name}'" if target.classes else predicted
    header = ["Level", "", predicted, f"Share of {'trials' if target.trials else 'rows'}"]
    caption = "Of the common classes, this one moves most." * (len(target.classes) > 2)
    if is_doubtful(average.parts, (position,)):
        caption += " The differences between these levels could be chance."
    caption += shown_of(len(common), len(shares), "most common levels")
    return TableCard(entry.name, header, rows, caption.strip(), "half")
