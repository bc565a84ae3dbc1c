"""Pairs of columns: a line for each level along a number, or else a heat map."""

from collections.abc import Iterator

import numpy as np

from foldwise.columns.inputs import LabelInput, NumberInput
from foldwise.formatting import number
from foldwise.inference.importance import Inputs
from foldwise.messages import say, sentences
from foldwise.numerics.arrays import Array
from foldwise.report.drawing.axes import span
from foldwise.report.drawing.charts import COLOURS, Chart
from foldwise.report.drawing.elements import Element, Entry, Prose, Shaded, TableCard
from foldwise.report.sections.averages import Averages
from foldwise.report.sections.readings import level_name
from foldwise.views.captions import describe_cut
from foldwise.views.forms import describe_effect
from foldwise.views.pair_cells import PairCells

_MOST_PAIRS = 6


def pair_elements(average: Averages) -> Iterator[Element]:
    pairs = [effect.inputs for effect in average.ranked if len(effect.inputs) == 2]
    if not pairs:
        return
    yield Prose(
        sentences(
            say("In a pair, the effect of one column depends on the other."),
            describe_cut(_MOST_PAIRS, len(pairs), "largest"),
        ),
        say("Columns that act together"),
    )
    inputs = average.model.inputs
    for pair in pairs[:_MOST_PAIRS]:
        along, by = sorted(pair, key=lambda position: isinstance(inputs[position], LabelInput))
        if isinstance(inputs[along], NumberInput) and isinstance(label := inputs[by], LabelInput):
            yield _lines(average, pair, along, by, label)
        else:
            yield _heat_map(average, pair)


def _form(average: Averages, pair: Inputs) -> str:
    is_learned = pair in average.parts.shapes
    return describe_effect(average.parts, pair, average.found.sample) if is_learned else ""


def _on_rows(average: Averages, pair: Inputs) -> Array:
    return average.parts.contribution(pair, {at: average.values(at) for at in pair})


def _lines(average: Averages, pair: Inputs, along: int, by: int, label: LabelInput) -> Chart:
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
    chart = average.chart(average.parts.name(pair), ruler, limits, name)
    for colour, level in zip(COLOURS, lines, strict=False):
        chart.line(ruler.place(grids[level]), lines[level][name], colour, level_name(label, level))
    chart.caption = sentences(
        _form(average, pair) if average.model.margins == 1 else "",  # else of another class
        say(
            "Each line is the whole prediction for one level of '{name}', where it has rows.",
            name=label.name,
        ),
        say("Of the common classes, this one moves most.") if len(names) > 1 else "",
        describe_cut(len(common), len(label.levels), "moved"),
    )
    return chart


def _heat_map(average: Averages, pair: Inputs) -> TableCard:
    """Each cell is the pair's mean contribution over the sampled rows that fall in it."""
    cells, words = PairCells(average.parts, pair, average.found.sample), average.words
    means, classes = cells.means, average.model.target.classes
    largest = np.nanmax(np.abs(means), initial=0) or 1.0
    decimals = 1 - int(np.floor(np.log10(largest)))

    def shaded(value: float) -> Entry:
        if np.isnan(value):
            return ""
        text = "+" * (round(value, decimals) > 0) + number(round(value, decimals))
        if words.multiplies:
            text = f"×{number(round(float(np.exp(value)), max(decimals, 2)), max(decimals + 1, 3))}"
        return Shaded(text, abs(value) / largest, "blue" if value > 0 else "orange")

    body = [[name, *map(shaded, own)] for name, own in zip(cells.rows, means.tolist(), strict=True)]
    meaning = say(
        "A cell is what the pair adds to the two columns' own effects, in {unit}.", unit=words.unit
    )
    if words.multiplies:
        meaning = say(
            "A cell is the pair's {ratio}, which multiplies the two columns' own effects.",
            ratio=words.ratio,
        )
    caption = sentences(
        _form(average, pair),
        meaning,
        say("It is for '{label}'.", label=classes[cells.margin + 1]) if classes[2:] else "",
        say("Blue raises the prediction, and orange lowers it."),
        say("An empty cell has few rows or none.") if np.isnan(means).any() else "",
        *(
            say(
                "Of {total:,}, these are the {shown:,} most common levels of '{name}'.",
                total=len(entry.levels),
                shown=len(names),
                name=entry.name,
            )
            for entry, names in ((cells.across, cells.columns), (cells.down, cells.rows))
            if isinstance(entry, LabelInput) and len(names) < len(entry.levels)
        ),
    )
    title = say("{down} (down) × {across} (across)", down=cells.down.name, across=cells.across.name)
    return TableCard(title, ["", *cells.columns], body, caption, "heat half")
