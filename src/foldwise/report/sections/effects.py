"""How the prediction moves with each column, while the others stay at their averages."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import special

from foldwise.columns.inputs import LabelInput, NumberInput, held
from foldwise.formatting import number, percent, shown_of
from foldwise.model.evaluator import Evaluator, Rows, weight_matrix
from foldwise.model.prediction import back_transform, probabilities
from foldwise.model.schema import Target
from foldwise.numerics.arrays import Array
from foldwise.numerics.logits import with_first_class
from foldwise.numerics.ops import NUMPY
from foldwise.report.drawing.axes import Axis, span
from foldwise.report.drawing.charts import COLOURS, Chart
from foldwise.report.drawing.elements import Element, Entry, Prose, TableCard, bars
from foldwise.views.target_words import TargetWords
from foldwise.workflow.findings import Findings

_MOST_RANKED, _MOST_DRAWN, _MOST_LEVELS, _POINTS = 15, 8, 10, 60
_BELL = special.ndtri((np.arange(25) + 0.5) / 25)


@dataclass(frozen=True)
class Importance:
    """How far one input typically moves the prediction."""

    position: int  # among the model's inputs
    name: str
    size: float  # the standard deviation of the margin as this input varies
    direction: int  # 1 or -1 for a number with one straight effect, else 0


class Effects:
    """A model's predictions as one input varies. `ranked` has the most important input first."""

    def __init__(self, found: Findings) -> None:
        self.model = model = found.model
        self.spans = {name: ends for role in found.data.roles for name, ends in role.spans.items()}
        for entry in model.inputs:
            if isinstance(entry, NumberInput):  # a curve is flat beyond its limits
                low, high = held(NUMPY, np.array(self.spans[entry.name]), entry.limits)
                self.spans[entry.name] = low, high
        self._missing = {role.column: role.missing / model.rows for role in found.data.roles}
        self._evaluator, self._weights = Evaluator(model), weight_matrix(model)
        self._groups = defaultdict(list)
        for group in self._evaluator.groups:
            for position in {*(factor.input for factor in group.numeric), *group.labels}:
                self._groups[position].append(group)
        # The place after a label's last level stands for the average of its levels.
        self._average = [
            np.array([len(entry.levels) if isinstance(entry, LabelInput) else entry.mean])
            for entry in model.inputs
        ]
        tables = self._evaluator.tables(self._weights)
        self._centre = self._evaluator.combine(Rows(1, self._average), tables)
        ranked = sorted(map(self._importance, self._groups), key=lambda entry: -entry.size)
        self.ranked = [entry for entry in ranked if entry.size > 0]

    def margins(self, position: int, values: Array) -> Array:
        """(values, margins), for a row that is average in every other input."""
        # Only the terms that hold this input change, and a model may have very many others.
        tables = self._evaluator.tables(self._weights, self._groups[position])
        columns = list(self._average)
        columns[position] = np.r_[self._average[position], values]
        z = self._evaluator.combine(Rows(len(values) + 1, columns), tables)
        return np.asarray(self._centre + z[1:] - z[0])

    def predictions(self, position: int, values: Array) -> dict[str, Array]:
        """By class, for the most common ones; a linear model has one entry."""
        target, z = self.model.target, self.margins(position, values)
        if not target.classes:
            return {target.column: back_transform(target, z[:, 0])}
        chances = probabilities(z)
        common = np.argsort(-np.array(self.model.baseline), kind="stable")[: len(COLOURS)]
        labels = [1] if target.positive is not None else sorted(common)
        return {target.modelled[label]: chances[:, label] for label in labels}

    def _importance(self, position: int) -> Importance:
        entry, groups = self.model.inputs[position], self._groups[position]
        if isinstance(entry, LabelInput):
            z = self.margins(position, np.arange(len(entry.levels)))
            return Importance(position, entry.name, _spread(z, np.array(entry.shares)), 0)
        terms = [self.model.terms[group.terms[0]] for group in groups]
        gaps = [term for term in terms if [f.kind for f in term.factors] == ["missing"]]
        rest = [term for term in terms if term not in gaps]
        straight = [t for t in rest if [(f.kind, f.index) for f in t.factors] == [("power", 1)]]
        direction = 0
        if straight and rest == straight:
            slope = straight[0].standardised
            size = abs(slope[0]) if len(slope) == 1 else _spread(np.outer([-1, 1], slope))
            direction = int(np.sign(slope[0])) * (len(slope) == 1)
        else:
            size = _spread(self.margins(position, self._typical(entry, position)))
        for term in gaps:
            share = self._missing[entry.column]
            shares = np.array([1 - share, share])
            size = float(np.hypot(size, _spread(np.outer([0, 1], term.standardised), shares)))
        return Importance(position, entry.name, size, direction)

    def _typical(self, entry: NumberInput, position: int) -> Array:
        """Values that stand in for the column's own, which a result does not keep."""
        if entry.knots:  # they lie at evenly spaced quantiles
            places = np.linspace(0, 1, len(entry.knots))
            return np.asarray(np.interp(special.ndtr(_BELL), places, entry.knots))
        spread = entry.scale
        for group in self._groups[position]:
            term = self.model.terms[group.terms[0]]
            if [(f.kind, f.index) for f in term.factors] == [("power", 1)] and term.weight[0]:
                spread = entry.scale * term.standardised[0] / term.weight[0]
        return np.asarray((entry.mean + spread * _BELL / _BELL.std()).clip(*self.spans[entry.name]))


def _spread(z: Array, shares: Array | None = None) -> float:
    if z.shape[1] > 1:  # no class is special, so measure each against their average
        z = with_first_class(z)
        z = z - z.mean(axis=1, keepdims=True)
    z = z - z[0]
    deviations = z - np.average(z, axis=0, weights=shares)
    return float(np.sqrt(np.average(deviations**2, axis=0, weights=shares).max()))


def elements(effects: Effects) -> Iterator[Element]:
    ranked, target = effects.ranked, effects.model.target
    if not ranked:
        yield Prose("No column moves the prediction of an average row.")
        return
    yield Prose(
        "These are patterns in the data, not causes: changing a column in real life need not "
        "change the outcome. Columns that move together share the credit between them."
    )
    top = ranked[:_MOST_RANKED]
    yield TableCard(
        "How far each column typically moves the prediction",
        ["Column", "", TargetWords(effects.model).scale],
        [
            [entry.name, bar, f"± {number(entry.size, 3)}"]
            for entry, bar in zip(top, bars([entry.size for entry in top]), strict=True)
        ],
        "The standard deviation of the prediction as one column varies and the others stay at "
        "their averages; approximate for a curved effect."
        + shown_of(len(top), len(ranked), "largest"),
    )
    drawn = ranked[:_MOST_DRAWN]
    yield Prose(
        "Each picture varies one column over its range, for a row that is average in every other."
        + shown_of(len(drawn), len(ranked), "columns that matter most"),
        "Each column's effect",
    )
    inputs = {entry.position: effects.model.inputs[entry.position] for entry in drawn}
    numbers = {at: entry for at, entry in inputs.items() if isinstance(entry, NumberInput)}
    grids = {at: np.linspace(*effects.spans[entry.name], _POINTS) for at, entry in numbers.items()}
    lines = {at: effects.predictions(at, x) for at, x in grids.items()}
    # One vertical scale, so that a small effect looks small.
    limits = span(*(values for by_class in lines.values() for values in by_class.values()))
    for position, entry in numbers.items():
        yield _curve(target, entry, grids[position], lines[position], limits)
    for position, label in inputs.items():
        if isinstance(label, LabelInput):
            yield _levels(effects, position, label)


def _curve(
    target: Target,
    entry: NumberInput,
    x: Array,
    lines: dict[str, Array],
    limits: tuple[float, float],
) -> Chart:
    y = Axis(f"predicted {target.column}", limits)
    if target.classes:
        of = "each class" if target.positive is None else f"'{target.positive}'"
        y = Axis(f"chance of {of}", limits, "percent")
    across = Axis(entry.name, style="whole" if x[-1] - x[0] >= 2 else "number")
    if entry.is_date and not entry.transforms:
        across = Axis(entry.name, style="date")
    chart = Chart(entry.name, across, y)
    for colour, (name, values) in zip(COLOURS, lines.items(), strict=False):
        chart.line(x, values, colour, name if len(lines) > 1 else "")
    chart.caption = shown_of(len(COLOURS), len(target.classes), "most common classes")
    return chart


def _levels(effects: Effects, position: int, entry: LabelInput) -> TableCard:
    target, shares = effects.model.target, np.array(entry.shares)
    common = np.argsort(-shares, kind="stable")[:_MOST_LEVELS]
    name, values = max(effects.predictions(position, common).items(), key=lambda c: np.ptp(c[1]))
    order = np.argsort(-values, kind="stable")
    show = percent if target.classes else number
    rows: list[list[Entry]] = [
        [entry.levels[level] or "(missing)", percent(shares[level]), bar, show(value)]
        for level, value, bar in zip(common[order], values[order], bars(values[order]), strict=True)
    ]
    header = ["Level", "Rows", "", f"Chance of '{name}'" if target.classes else "Predicted"]
    caption = "Of the common classes, this one moves most." * (len(target.classes) > 2)
    caption += shown_of(len(common), len(shares), "most common levels")
    return TableCard(entry.name, header, rows, caption, "half")
