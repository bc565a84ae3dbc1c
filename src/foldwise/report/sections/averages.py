"""A model's predictions as one or two columns vary, averaged over real rows."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache

import numpy as np

from foldwise.columns.inputs import NumberInput, held
from foldwise.formatting import number, percent
from foldwise.inference.importance import Inputs, Parts, ranked
from foldwise.messages import say
from foldwise.model.evaluator import Rows
from foldwise.model.prediction import back_transform, probabilities
from foldwise.numerics.arrays import Array
from foldwise.numerics.distributions import critical_value
from foldwise.numerics.logits import sigmoid
from foldwise.numerics.ops import NUMPY
from foldwise.report.drawing.axes import Axis
from foldwise.report.drawing.charts import COLOURS, Chart
from foldwise.report.sections.ruler import Ruler
from foldwise.views.target_words import TargetWords
from foldwise.workflow.findings import Findings

_PICKED = 40
_SPREAD_HEIGHT = 0.14  # of the plot, under the lines


class Averages:
    """Each sampled row is given the values and keeps its others. The model has no shrinkage.

    With an exposure, the average is the rate over all the rows' exposure.
    """

    def __init__(self, found: Findings) -> None:
        self.found, self.parts = found, Parts.without_shrinkage(found.model)
        self.model = self.parts.model
        model, self.sample = self.model, found.sample.with_trials(found.model)
        self.ranked, self.words = ranked(model), TargetWords(model)
        self._spans = {name: ends for role in found.data.roles for name, ends in role.spans.items()}
        self.values = cache(lambda position: self.sample.values(model, position))
        columns, weights = list(map(self.values, range(len(model.inputs)))), self.sample.weights
        for at in (offset.input for offset in model.offsets if offset.is_exposure):
            weights, columns[at] = weights * columns[at], np.ones(len(weights))
        self._rows, self._shares = Rows(len(weights), columns), weights / weights.sum()
        self._margins = self.parts.evaluator.margins(self._rows)
        self.is_percent = bool(model.target.classes or self.words.is_share)
        self.show = percent if self.is_percent else number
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

    def _margins_at(self, values: Mapping[int, Array]) -> Iterator[Array]:
        """The rows' margins at each point. `values` are by the position of their input."""
        # Only the terms that hold these inputs change, and a model may have very many others.
        parts, varied, rows = self.parts, values.keys(), self._rows
        effects = [inputs for inputs in {**parts.groups, **parts.shapes} if varied & inputs]
        shared = [inputs for inputs in effects if not varied >= set(inputs)]
        real = dict(enumerate(rows.values))
        points = dict(zip(varied, np.broadcast_arrays(*values.values()), strict=True))
        rest = self._margins - sum(parts.contribution(inputs, real) for inputs in effects)
        own = parts.total(parts.rows(points), [], [])
        own += sum(parts.contribution(i, points) for i in effects if i not in shared)
        for at, z in enumerate(own):
            given = real | {position: np.full(rows.count, x[at]) for position, x in points.items()}
            yield rest + z + sum(parts.contribution(inputs, given) for inputs in shared)

    def _each(self, z: Array) -> Array:
        """For each row: each class's chance, or one number."""
        if self.model.target.classes:
            return probabilities(self.model.family.natural(z))
        return back_transform(self.model.target, self.model.family.mean(z[:, 0]))[:, None]

    def _mean(self, z: Array) -> Array:
        return np.asarray(self._shares @ self._each(z))

    def _named(self, means: Array) -> dict[str, Array]:
        places = self._classes or {self.model.target.column: 0}
        return {name: means[:, place] for name, place in places.items()}

    def predictions(self, values: Mapping[int, Array]) -> dict[str, Array]:
        """By class, for the most common ones; a model of a number has one entry."""
        return self._named(np.array([self._mean(z) for z in self._margins_at(values)]))

    def among(self, groups: Sequence[Array], without: Inputs = ()) -> dict[str, Array]:
        """As `predictions`, for the rows that each mask picks, as they are or less one effect."""
        z = self._margins
        if without:
            z = z - self.parts.contribution(without, dict(enumerate(self._rows.values)))
        weights = np.array(groups) * (self._shares + 1e-300)
        return self._named(weights @ self._each(z) / weights.sum(axis=1, keepdims=True))

    def bands(self, position: int, x: Array) -> dict[str, list[Array]]:
        """The 95% band of each of a number's `predictions`. Empty if there is none."""
        model, noise = self.model, self.parts.noise(position, x)
        in_product = any(position in inputs and inputs[1:] for inputs in self.parts.groups)
        if in_product or not noise.any():
            return {}
        critical = critical_value(0.95, model.inference.degrees_of_freedom)
        ends = np.array(
            [
                self._ends(z, critical * (own + self._pair_noise(position, value, z)))
                for value, z, own in zip(x, self._margins_at({position: x}), noise, strict=True)
            ]
        )
        lower, upper = self._named(ends[:, 0]), self._named(ends[:, 1])
        return {name: [lower[name], upper[name]] for name in lower}

    def _pair_noise(self, position: int, value: float, z: Array) -> Array | float:
        """That of a number's pairs, over a few rows picked by how much they move the average."""
        pairs = [inputs for inputs in self.parts.shapes if position in inputs and inputs[1:]]
        if not (pairs and self.model.inference.covariance_root):
            return 0.0
        moves = np.abs(self._each(z + 1e-3) - self._each(z)).sum(axis=1) + 1e-12
        running = np.cumsum(self._shares * moves)
        picked = np.searchsorted(running, running[-1] * (np.arange(_PICKED) + 0.5) / _PICKED)
        rows = Rows(_PICKED, [column[picked] for column in self._rows.values])
        rows.values[position] = np.full(_PICKED, value)
        return sum(self.parts.evaluator.noise(rows, pair).mean(axis=0) for pair in pairs)

    def _ends(self, z: Array, reach: Array) -> list[Array]:
        if self.model.margins == 1:
            # The chance of a middle class may peak between the two ends.
            each = [self._mean(z + side * np.linalg.norm(reach)) for side in (-1, 0, 1)]
            return [np.min(each, axis=0), np.max(each, axis=0)]
        # The delta method, on the log odds of each class's mean chance.
        chances = probabilities(z)
        mean = (self._shares @ chances).clip(1e-12, 1 - 1e-12)
        slopes = (np.diag(mean) - (chances.T * self._shares) @ chances)[:, 1:]
        width = np.linalg.norm(slopes @ reach, axis=1) / (mean * (1 - mean))
        return [sigmoid(np.log(mean / (1 - mean)) + side * width) for side in (-1, 1)]

    def outcome(self, name: str) -> str:
        """What the `predictions` of this name are."""
        target = self.model.target
        if target.classes:
            return say("chance of '{label}'", label=name)
        return say("predicted {name}", name=self.words.outcome)

    def chart(self, title: str, ruler: Ruler, limits: tuple[float, float], of: str) -> Chart:
        """Axes for predictions along a number, over its histogram. `of` is a class, if one."""
        target, (low, high) = self.model.target, limits
        floor = low - _SPREAD_HEIGHT * (high - low)
        name = self.outcome(of) if of or not target.classes else say("chance of each class")
        up = Axis(name, limits, "percent" if self.is_percent else "number")
        chart = Chart(title, ruler.axis(), Axis(up.title, (floor, high), ticks=up.scale([]).ticks))
        x, heights = ruler.histogram()
        chart.area(x, floor + (low - floor) * heights, "grey solid")
        return chart
