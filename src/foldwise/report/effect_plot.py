"""One effect of a saved model as a picture of its own, drawn with the report's charts."""

import re
from dataclasses import dataclass, field
from importlib import resources
from typing import Any

import numpy as np
import polars as pl

from foldwise.columns.inputs import LabelInput, NumberInput, TextInput, shown
from foldwise.errors import InputError
from foldwise.keywords import for_python
from foldwise.messages import say, worded
from foldwise.model.evaluator import input_kinds
from foldwise.model.interpreting.effects import effect_columns, effect_table, find_effect
from foldwise.model.interpreting.grids import as_shown, own_grid, plainest
from foldwise.model.schema import ModelData
from foldwise.numerics.arrays import Array
from foldwise.report.drawing.axes import Axis
from foldwise.report.drawing.charts import COLOURS, Chart
from foldwise.report.drawing.rendering import render
from foldwise.system.files import PathLike, write_text
from foldwise.system.overwriting import refuse_foreign
from foldwise.views.calendar_words import cycle_ticks, place_on_cycle

_OURS = re.compile(rb'\s*<svg [^>]*class="foldwise-plot"')
_MOST_LEVELS, _POINTS, _LONGEST_TICK = 20, 101, 30


@dataclass(frozen=True)
class Plot:
    """It shows in a notebook. `svg` is a whole file, which needs no other."""

    svg: str = field(repr=False)

    def _repr_svg_(self) -> str:
        return self.svg

    @for_python
    def save(self, path: PathLike) -> None:
        write_plot(self, path)


def write_plot(plot: Plot, path: PathLike) -> None:
    refuse_foreign(path, _OURS)
    write_text(path, plot.svg)


def effect_plot(model: ModelData, name: str) -> Plot:
    """Along one column, with a line for each class, and for a few values of a pair's other."""
    name, parts = find_effect(model, name)
    columns = effect_columns(model, parts)
    if isinstance(model.inputs[min(parts)[0]], TextInput):
        raise InputError.saying(
            "'{name}' is a text, which has no picture. Its effect's table lists the words.",
            name=name,
        )
    along, *others = sorted(columns, key=lambda c: isinstance(plainest(model, c), LabelInput))
    entry, (cells, shares) = plainest(model, along), own_grid(model, along, _POINTS)
    kept = _commonest(shares, _MOST_LEVELS)
    if isinstance(entry, NumberInput):
        kept = np.flatnonzero(cells.is_not_null())
    lines = pl.DataFrame()
    for other in others:
        own = _few_values(model, other).to_frame()
        lines = lines.join(own, how="cross") if lines.width else own
    classes = model.target.classes[1:] if model.margins > 1 else ("",)
    is_label = isinstance(entry, LabelInput)
    x = np.arange(len(kept)) if is_label else cells.gather(kept).to_numpy()
    chart = Chart(name, Axis(along), Axis(_scale(model)))
    (chart.upright if is_label else chart.level)(0)
    settings = [(row, c) for row in lines.rows(named=True) or [{}] for c in range(len(classes))]
    drawn = settings[: len(COLOURS)]
    for place, ((row, margin), colour) in enumerate(zip(drawn, COLOURS, strict=False)):
        at = {along: cells.gather(kept)} | {c: [v] * len(kept) for c, v in row.items()}
        table = effect_table(model, name, {c: _typed(model, c, v) for c, v in at.items()})
        table = table.slice(margin * len(kept), len(kept))
        effect, lower, upper = table.select("effect", "lower", "upper").to_numpy().T
        words = [f"{c} = {_words(model, c, v)}" for c, v in row.items()] + [classes[margin]]
        legend = ", ".join(filter(None, words))
        if is_label:  # levels go down the page, where their names have room
            y = (len(drawn) - 1) / 20 - place / 10 - x
            for height, low, high in zip(y, lower, upper, strict=True):
                chart.line([low, high], height, f"{colour} thin")
            chart.dots(effect, y, colour, legend)
        elif len(x) == 2:
            chart.sticks(x, lower, upper, f"{colour} thin")
            chart.dots(x, effect, colour, legend)
        else:
            chart.interval(x, lower, upper, colour, place=place, lines=len(drawn))
            chart.line(x, effect, colour, legend)
    if isinstance(entry, LabelInput):
        ticks = [
            (-float(i), worded(entry.level_name(j))[:_LONGEST_TICK]) for i, j in enumerate(kept)
        ]
        chart.x, chart.y = chart.y, Axis(along, (0.5 - len(kept), 0.5), ticks=ticks)
    elif entry.is_date:
        chart.x = Axis(along, style="date")
    elif entry.part in ("hour", "season"):
        chart.x = Axis(along, entry.range, ticks=cycle_ticks(entry))
    if len(drawn) < len(settings) or (is_label and len(kept) < len(cells)):
        chart.caption = say("Not every level or class is drawn. The effect's table has them all.")
    elif others:
        chart.caption = say("This is what the pair adds. Some combinations may have no rows.")
    folder = resources.files("foldwise.report") / "templates"
    theme, style = ((folder / name).read_text("utf-8") for name in ("theme.css", "charts.css"))
    colours = " ".join(re.findall(r"--[\w-]+: #\w+;", theme.partition("@media")[0]))
    rules = re.findall(r"(?m)(?:^|(?<=\} ))\.(?:plot (?:path|\.)|\w+ \{ --colour)[^}]*\}", style)
    return Plot(render("report/plot.svg", chart=chart, colours=colours, rules=rules))


def _commonest(shares: Array, count: int) -> Array:
    return np.sort(np.argsort(-shares, kind="stable")[:count])


def _few_values(model: ModelData, column: str) -> pl.Series:
    """The commonest levels, or a low, a middling and a high number."""
    cells, shares = own_grid(model, column, _POINTS)
    if cells.dtype == pl.String:
        return cells.gather(np.argsort(-shares, kind="stable"))
    cells = cells.drop_nulls()
    through = shares[: len(cells)].cumsum()
    places = np.unique(np.searchsorted(through, through[-1] * np.array([0.1, 0.5, 0.9])))
    return cells if len(cells) == 2 else cells.gather(places)


def _typed(model: ModelData, column: str, values: Any) -> pl.Series:
    return as_shown(pl.Series(values), is_date=input_kinds(model)[column] == "date")


def _words(model: ModelData, column: str, value: str | float | None) -> str:
    entry = plainest(model, column)
    if isinstance(entry, LabelInput):
        return entry.level_name(entry.levels.index(value))
    assert isinstance(value, float)
    return shown(value, is_date=True) if entry.is_date else place_on_cycle(entry, value)


def _scale(model: ModelData) -> str:
    target = model.target
    if model.margins > 1:
        return say("Effect on the log odds against '{first}'", first=target.classes[0])
    if target.link:
        return say("Effect on '{name}', on the {link} scale", name=target.name, link=target.link)
    if model.family.has_log_link:
        return say("Effect on the logarithm of the mean of '{name}'", name=target.name)
    if target.cutpoints:
        return say("Effect on the log odds of a higher class of '{name}'", name=target.name)
    if model.task in ("linear", "quantile"):
        return say("Effect on '{name}'", name=target.name)
    return say("Effect on the log odds of '{name}'", name=target.positive or target.name)
