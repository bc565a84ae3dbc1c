"""Pairs of columns: a line for each level along a number, or else a heat map."""

from collections.abc import Iterator

import numpy as np

from foldwise.columns.inputs import LabelInput, NumberInput
from foldwise.formatting import number, shown_of
from foldwise.inference.importance import Inputs
from foldwise.numerics.arrays import Array
from foldwise.report.drawing.axes import span
from foldwise.report.drawing.charts import COLOURS, Chart
from foldwise.report.drawing.elements import Element, Entry, Prose, Shaded, TableCard
from foldwise.report.sections.average_row import AverageRow
from foldwise.views.forms import describe_effect, written

_MOST_PAIRS = 6
_ACROSS, _DOWN = 5, 8  # a heat map's cells; five figures fit across a phone


def pair_elements(average: AverageRow) -> Iterator[Element]:
    pairs = [effect.inputs for effect in average.ranked if len(effect.inputs) == 2]
    if not pairs:
        return
    yield Prose(
        "In a pair, the effect of one column depends on the other."
        + shown_of(len(pairs[:_MOST_PAIRS]), len(pairs), "pairs that matter most"),
        "Columns that act together",
    )
    inputs = average.model.inputs
    for pair in pairs[:_MOST_PAIRS]:
        along, by = sorted(pair, key=lambda position: isinstance(inputs[position], LabelInput))
        if isinstance(inputs[along], NumberInput) and isinstance(label := inputs[by], LabelInput):
            yield _lines(average, pair, along, by, label)
        else:
            yield _heat_map(average, pair)


def _form(average: AverageRow, pair: Inputs) -> str:
    is_told = pair in average.parts.shapes and not average.model.target.classes[2:]
    return describe_effect(average.parts, pair) + " " if is_told else ""


def _on_rows(average: AverageRow, pair: Inputs) -> Array:
    return average.parts.contribution(pair, {at: average.values(at) for at in pair})


def _lines(average: AverageRow, pair: Inputs, along: int, by: int, label: LabelInput) -> Chart:
    """Each line covers only the stretch where its level has rows."""
    z = _on_rows(average, pair)
    moved = np.bincount(average.values(by), np.square(z).sum(axis=1), len(label.levels) + 1)[:-1]
    common = np.sort(np.argsort(-moved, kind="stable")[: len(COLOURS)])
    ruler = average.ruler(along)
    x, grids, lines = ruler.x, {}, {}
    for level in common.tolist():
        own = average.values(along)[average.values(by) == level]
        own = own[~np.isnan(own)]
        grids[level] = np.unique(x.clip(own.min(), own.max())) if len(set(own)) > 1 else x
        lines[level] = average.predictions({along: grids[level], by: np.array([level])})
    names = lines[common[0]]
    name = max(names, key=lambda name: np.ptp(np.concatenate([c[name] for c in lines.values()])))
    limits = span(*(by_class[name] for by_class in lines.values()))
    chart = average.chart(average.parts.name(pair), ruler, limits, f"'{name}'")
    for colour, level in zip(COLOURS, lines, strict=False):
        chart.line(ruler.place(grids[level]), lines[level][name], colour, label.level_name(level))
    chart.caption = (
        f"{_form(average, pair)}Each line is the whole prediction for one level of '{label.name}', "
        "where it has rows."
        + " Of the common classes, this one moves most." * (len(names) > 1)
        + shown_of(len(common), len(label.levels), "levels that the pair moves most")
    )
    return chart


def _heat_map(average: AverageRow, pair: Inputs) -> TableCard:
    """Each cell is the pair's mean contribution over the sampled rows that fall in it."""
    model, weights, words = average.model, average.sample.weights, average.words
    across, down = sorted(pair, key=lambda position: len(_bins(average, position, _DOWN)[0]))
    (columns, column), (rows, row) = _bins(average, across, _ACROSS), _bins(average, down, _DOWN)
    z = _on_rows(average, pair)
    margin, inside = int(np.argmax(z.std(axis=0))), (row >= 0) & (column >= 0)
    cell, size = (row * len(columns) + column)[inside], len(rows) * len(columns)
    sums, totals = (np.bincount(cell, w[inside], size) for w in (weights * z[:, margin], weights))
    means = (sums / np.where(totals > 0, totals, np.nan)).reshape(len(rows), len(columns))
    largest = np.nanmax(np.abs(means), initial=0) or 1.0
    decimals = 1 - int(np.floor(np.log10(largest)))

    def shaded(value: float) -> Entry:
        if np.isnan(value):
            return ""
        text = "+" * (round(value, decimals) > 0) + number(round(value, decimals))
        if words.multiplies:
            text = f"×{number(round(float(np.exp(value)), max(decimals, 2)), max(decimals + 1, 3))}"
        return Shaded(text, abs(value) / largest, "blue" if value > 0 else "orange")

    body = [[name, *map(shaded, own)] for name, own in zip(rows, means.tolist(), strict=True)]
    classes = model.target.classes
    of = f", for '{classes[margin + 1]}'" if classes[2:] else ""
    meaning = f"what the pair adds to the two columns' own effects, in {words.unit}{of}"
    if words.multiplies:
        meaning = f"the pair's {words.ratio}, which multiplies the two columns' own effects"
    caption = (
        f"{_form(average, pair)}A cell is {meaning}: blue raises the prediction, and orange "
        "lowers it." + " An empty cell has few rows or none." * bool(np.isnan(means).any())
    )
    for position, names in ((across, columns), (down, rows)):
        if isinstance(entry := model.inputs[position], LabelInput):
            which = f"most common levels of '{entry.name}'"
            caption += shown_of(len(names), len(entry.levels), which)
    title = f"{model.inputs[down].name} (down) × {model.inputs[across].name} (across)"
    return TableCard(title, ["", *columns], body, caption, "heat half")


def _bins(average: AverageRow, position: int, most: int) -> tuple[list[str], Array]:
    """Their names, and each sampled row's bin or -1. A number's hold about as many rows each."""
    entry, values = average.model.inputs[position], average.values(position)
    if isinstance(entry, LabelInput):
        common = np.sort(np.argsort(-np.array(entry.shares), kind="stable")[:most])
        places = np.full(len(entry.levels) + 1, -1)
        places[common] = np.arange(len(common))
        return [entry.level_name(level) for level in common], places[values]
    missing = np.isnan(values)
    starts = distinct = np.unique(values[~missing])
    if len(distinct) > most:
        levels = np.arange(most) / most
        places = np.searchsorted(distinct, np.quantile(values[~missing], levels))
        # A value that fills several bins gets one, and the next bin starts after it.
        places[1:] += places[1:] == places[:-1]
        starts = distinct[np.unique(places.clip(max=len(distinct) - 1))]
    ends = np.r_[distinct[np.searchsorted(distinct, starts[1:]) - 1], distinct[-1:]]
    width = 5 * np.diff(np.unique(np.r_[starts, ends[-1:]])).min(initial=np.inf)
    names = [
        " to ".join(dict.fromkeys(written(entry, end, width) for end in own))
        for own in zip(starts, ends, strict=True)
    ]
    return names, np.where(missing, -1, np.searchsorted(starts, values, "right") - 1)
