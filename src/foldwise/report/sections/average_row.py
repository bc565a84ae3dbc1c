"""A model's predictions as one or two columns vary, for a row that is average in the others."""

from collections.abc import Mapping
from functools import cache

import numpy as np

from foldwise.columns.inputs import NumberInput, held
from foldwise.inference.importance import Parts, ranked
from foldwise.model.intervals import chance_bounds
from foldwise.model.prediction import back_transform, probabilities
from foldwise.numerics.arrays import Array
from foldwise.numerics.distributions import critical_value
from foldwise.numerics.ops import NUMPY
from foldwise.report.drawing.axes import Axis
from foldwise.report.drawing.charts import COLOURS, Chart
from foldwise.report.sections.ruler import Ruler
from foldwise.views.target_words import TargetWords
from foldwise.workflow.findings import Findings

_SPREAD_HEIGHT = 0.14  # of the plot, under the lines


class AverageRow:
    """A learned pair counts only while both of its columns vary, as it has a picture of its own.

    The row has an exposure of 1, and each offset's usual value.
    """

    def __init__(self, found: Findings) -> None:
        self.model, self.sample = found.model, found.sample.with_trials(found.model)
        self.parts, self.ranked = Parts(self.model), ranked(self.model)
        self._spans = {name: ends for role in found.data.roles for name, ends in role.spans.items()}
        self.values = cache(lambda position: self.sample.values(self.model, position))
        curves = [shape for shape in self.model.shapes if len(shape.axes) == 1]
        self._centre = self.parts.total(self.parts.rows({}), self.parts.evaluator.groups, curves)
        self.words = TargetWords(self.model)
        offsets = (self.model.inputs[o.input] for o in self.model.offsets if not o.is_exposure)
        self.usual_offsets = {e.name: e.mean for e in offsets if isinstance(e, NumberInput)}
        self._centre += sum(self.usual_offsets.values()) + self.model.constant
        target, common = (
            self.model.target,
            np.argsort(-np.array(self.model.baseline), kind="stable"),
        )
        labels = [1] if target.positive is not None else sorted(common[: len(COLOURS)])
        self._classes = {target.modelled[label]: label for label in labels if target.classes}

    def ruler(self, position: int) -> Ruler:
        """Across a number's range, up to its limits, and through each knot of its shapes."""
        entry = self.model.inputs[position]
        assert isinstance(entry, NumberInput)
        low, high = held(NUMPY, np.array(self._spans[entry.name]), entry.limits)
        axes = (axis for shape in self.model.shapes for axis in shape.axes)
        knots = [knot for axis in axes if axis.input == position for knot in axis.knots]
        return Ruler(entry, (low, high), knots, self.values(position), self.sample.weights)

    def margins(self, values: Mapping[int, Array]) -> Array:
        """(values, margins), where `values` are by the position of their input."""
        # Only the terms that hold these inputs change, and a model may have very many others.
        parts, varied = self.parts, values.keys()
        groups = [g for inputs, own in parts.groups.items() if varied & inputs for g in own]
        shapes = [shape for inputs, shape in parts.shapes.items() if varied >= set(inputs)]
        before = parts.total(parts.rows({}), groups, [s for s in shapes if len(s.axes) == 1])
        return np.asarray(self._centre + (parts.total(parts.rows(values), groups, shapes) - before))

    def predictions(self, values: Mapping[int, Array]) -> dict[str, Array]:
        """By class, for the most common ones; a model of a number has one entry."""
        target, z = self.model.target, self.margins(values)
        if not target.classes:
            return {target.column: self._number(z[:, 0])}
        chances = probabilities(self.model.family.natural(z))
        return {name: chances[:, label] for name, label in self._classes.items()}

    def bands(self, position: int, x: Array) -> dict[str, list[Array]]:
        """The 95% band of each of a number's `predictions`. Empty if there is none."""
        model, z, noise = self.model, self.margins({position: x}), self.parts.noise(position, x)
        in_product = any(position in inputs and inputs[1:] for inputs in self.parts.groups)
        if in_product or not noise.any():
            return {}
        if model.target.classes:
            return {n: chance_bounds(model, z, noise, 0.95, of) for n, of in self._classes.items()}
        reach = critical_value(0.95, model.inference.degrees_of_freedom)
        reach *= np.linalg.norm(noise[:, 0], axis=1)
        ends = [self._number(z[:, 0] + side * reach) for side in (-1, 1)]
        return {model.target.column: ends}

    def _number(self, z: Array) -> Array:
        """From the margin to the target's own scale."""
        return back_transform(self.model.target, self.model.family.mean(z))

    def chart(self, title: str, ruler: Ruler, limits: tuple[float, float], of: str) -> Chart:
        """Axes for predictions along a number, over its histogram. `of` names the class."""
        target, (low, high) = self.model.target, limits
        floor = low - _SPREAD_HEIGHT * (high - low)
        up = Axis(
            f"predicted {self.words.outcome}",
            limits,
            "percent" if self.words.is_share else "number",
        )
        if target.classes:
            up = Axis(f"chance of {of}", limits, "percent")
        chart = Chart(title, ruler.axis(), Axis(up.title, (floor, high), ticks=up.scale([]).ticks))
        x, heights = ruler.histogram()
        chart.area(x, floor + (low - floor) * heights, "grey solid")
        return chart
