"""A column's effect at a few telling values, read off the averages that are plotted."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from foldwise.columns.inputs import LabelInput, NumberInput
from foldwise.messages import say, sentences
from foldwise.numerics.arrays import Array
from foldwise.report.sections.averages import Averages
from foldwise.report.sections.rounding import alike
from foldwise.views.codes import codes_of
from foldwise.views.forms import common_levels
from foldwise.views.pair_cells import written

_TAIL = 0.05  # of the rows at each end, which a reading does not speak for
_TURN = 0.2  # of a curve's height: a smaller turn leaves it a trend
_FIFTH, _FEW_LEVELS = 0.2, 3

Form = Literal["trend", "peak", "dip", "ends"]


@dataclass(frozen=True)
class Reading:
    """A trend has a low and a high place, a peak or dip its own between them. Ends go downwards."""

    form: Form
    places: list[str]
    lines: dict[str, Array]  # as `Averages.predictions` has them

    @property
    def moved_most(self) -> str:
        return _moved_most(self.lines)

    @property
    def gap(self) -> float:
        return float(np.ptp(self.lines[self.moved_most]))


def _moved_most(lines: dict[str, Array]) -> str:
    return max(lines, key=lambda name: np.ptp(lines[name]))


def reading(average: Averages, position: int) -> Reading | None:
    """With the other columns held fixed."""
    entry = average.model.inputs[position]
    if isinstance(entry, LabelInput):
        x = _usual_levels(entry)
        return _ends([level_name(entry, level) for level in x], average.predictions({position: x}))
    assert isinstance(entry, NumberInput)
    if len(x := _inner(average, position)) < 2:
        return None
    places = [written(entry, value, np.ptp(x) / 2) for value in x]
    lines = average.predictions({position: x})
    y = lines[_moved_most(lines)]
    top, bottom, slack = int(y.argmax()), int(y.argmin()), _TURN * np.ptp(y)
    peaks, dips = y[top] > y[[0, -1]].max() + slack, y[bottom] < y[[0, -1]].min() - slack
    if entry.period or (peaks and dips) or len(codes_of(average.parts, position)):
        return _picked("ends", [top, bottom], places, lines)
    if peaks or dips:
        return _picked("peak" if peaks else "dip", [0, top if peaks else bottom, -1], places, lines)
    return _picked("trend", [0, -1], places, lines)


def reading_alone(average: Averages, position: int) -> Reading | None:
    """Of the rows as they are: those of each level, or a number's lowest and highest fifth."""
    entry, values = average.model.inputs[position], average.values(position)
    if isinstance(entry, LabelInput):
        x = [level for level in _usual_levels(entry) if level in values]
        places = [level_name(entry, level) for level in x]
        return _ends(places, average.among([values == level for level in x])) if x else None
    assert isinstance(entry, NumberInput)
    if len(distinct := np.unique(values[~np.isnan(values)])) < 2:
        return None
    low, high = np.nanquantile(values, [_FIFTH, 1 - _FIFTH], method="nearest")
    if low == high:
        at = min(int(np.searchsorted(distinct, low)), len(distinct) - 2)
        low, high = distinct[at : at + 2]
    first, last = (written(entry, value, (high - low) / 2) for value in (low, high))
    places = [
        first if low == distinct[0] else say("up to {value}", value=first),
        last if high == distinct[-1] else say("{low} and above", low=last),
    ]
    return Reading("trend", places, average.among([values <= low, values >= high]))


def reading_of_gaps(average: Averages, position: int) -> Reading | None:
    """For a number that matters by whether it is filled in."""
    x = np.array([np.nan, np.nanmedian(average.values(position))])
    return _ends([say("an empty cell"), say("a usual value")], average.predictions({position: x}))


def _ends(places: list[str], lines: dict[str, Array]) -> Reading | None:
    order = np.argsort(-lines[_moved_most(lines)], kind="stable").tolist()
    kept = order if len(order) <= _FEW_LEVELS else [order[0], order[-1]]
    return _picked("ends", kept, places, lines) if places[1:] else None


def _picked(form: Form, kept: list[int], places: list[str], lines: dict[str, Array]) -> Reading:
    return Reading(form, [places[at] for at in kept], {name: y[kept] for name, y in lines.items()})


def level_name(entry: LabelInput, level: int) -> str:
    return say("(empty)") if entry.levels[level] is None else entry.level_name(level)


def _usual_levels(entry: LabelInput) -> Array:
    """A few empty cells are nothing to act on."""
    common = common_levels(entry)
    named = [at for at in common if entry.levels[at] is not None or entry.shares[at] >= _TAIL]
    return np.array(named) if named[1:] else common


def _inner(average: Averages, position: int) -> Array:
    """Values that real rows have, without the tails unless little else varies."""
    values, drawn = average.values(position), average.ruler(position).x
    values = values[~np.isnan(values)].clip(drawn[0], drawn[-1])
    if not len(values):
        return values
    x = np.unique(np.quantile(values, np.linspace(_TAIL, 1 - _TAIL, 19), method="nearest"))
    return x if len(x) > 1 else np.unique([values.min(), values.max()])


def read_off(average: Averages, position: int) -> str:
    """A number's reading in sentences; for the two classes that move most."""
    if (read := reading(average, position)) is None:
        return ""
    lines = sorted(read.lines.items(), key=lambda line: -np.ptp(line[1]))
    return sentences(
        *(_sentence(average, read.places, *line) for line in lines[:2] if np.ptp(line[1]))
    )


def _sentence(average: Averages, places: list[str], name: str, y: Array) -> str:
    first, *between, last, _ = alike(y, shares=average.is_percent)
    told = {"outcome": average.outcome(name), "first": first, "last": last}
    told |= {"start": places[0], "end": places[-1]}
    if between:
        return say(
            "The {outcome} averages {first} at {start}, {middle} at {turn} and {last} at {end}.",
            middle=between[0],
            turn=places[1],
            **told,
        )
    return say("The {outcome} averages {first} at {start}, and {last} at {end}.", **told)
