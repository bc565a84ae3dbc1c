"""The terms that a design offers on one table. They see the rows' x, and never a y."""

import copy
import math
from collections.abc import Collection
from dataclasses import replace
from functools import cached_property

import numpy as np

from foldwise.design.design import Design
from foldwise.engine.absorbing.level_sums import level_spans
from foldwise.families import Family
from foldwise.fitting.rows import Table
from foldwise.fitting.spec import Spec
from foldwise.model.schema import Candidate
from foldwise.numerics.arrays import Array
from foldwise.terms.axis import Axis, Distribution, label_axis, number_axis
from foldwise.terms.codes import CodeAxis, are_codes, code_axis
from foldwise.terms.cyclic import cycle_segments, cyclic_axis, cyclic_knots
from foldwise.terms.levels import FixedEffect, Levels
from foldwise.terms.smooth import Smooth
from foldwise.terms.straight import Straight
from foldwise.terms.term import Term
from foldwise.terms.words import Words
from foldwise.tuning.search import Trained

_SEGMENTS, _PAIR_SEGMENTS, _PAIR_LEVELS = (16, 64), 12, 40
_ROWS_PER_DATE, _DATE_SEGMENTS = 30, 256
_LONG_TAIL = 0.25  # of the range: a pair stays level over an outermost hundredth that is longer
_TWINS, _MOST_COMPARED, _COMPARED_ROWS = 0.99, 1000, 3000  # a correlation, and its bounded search
_LEVEL_ROWS = 9.5  # with fewer, a level's part in a pair would only fit its own noise
_MOST_SLOPES, _SLOPE_ROWS = 500, 3.5  # the levels that may have a slope, and the rows it takes
# The longest label is eliminated from this many levels on; and any other from the second number.
_LONG, _ALSO_LONG = 120, 400


class Catalogue:
    def __init__(
        self,
        table: Table,
        design: Design,
        straight: Trained,
        is_stated: bool,
        trends: Collection[int],
        observations: float,
    ) -> None:
        """`straight` standardises the straight terms. They keep its penalty if that `is_stated`,
        and otherwise learn their own. `trends` are the numbers that tell the time."""
        train, alpha = straight.train, straight.candidate.alpha if is_stated else None
        free = train.fold_map.present
        if is_stated:
            free = np.asarray(straight.free.reshape(train.outputs, -1).any(axis=0))
        self.free, self.candidate = (
            free,
            straight.candidate if is_stated else Candidate(1.0, 0.0, 1),
        )
        self.table, self.design, self.train, self.trends = table, design, train, trends
        self.observations, self.is_stated = observations, is_stated
        self.fold_map, self.numbers, layout = train.fold_map, len(design.numbers), table.layout
        self.slopes: dict[int, Straight] = {}  # by number
        self.flags: dict[int, int] = {}  # the design's term for each number's missing cells
        self.levels: dict[int, tuple[Array, Array]] = {}  # each label's terms, and their levels
        self._axes: dict[tuple[int, int], Axis] = {}
        self._codes: dict[int, CodeAxis | None] = {}
        self._values: dict[int, Distribution] = {}
        self._in_products: set[int] = set()
        # Fixed effects hold the constant, so any penalty keeps the intercept at 0.
        own = len(train.family.own)
        loose = np.r_[float(bool(design.absorbed)), np.zeros(own)]
        self.straight: list[Term] = [
            Straight("intercept", (), np.zeros(1, int), own=own, ridge=loose)
        ]
        lone = [design.size(p) for p in design.starts if len(p.labels) == 1 and not p.parts]
        for product, start in list(design.starts.items())[1:]:
            size = design.size(product)
            if not len(columns := start + np.flatnonzero(free[start : start + size])):
                continue
            inputs = (
                *(p.input for p in product.parts),
                *(self.numbers + k for k in product.labels),
            )
            ridge = None if alpha is None else alpha * layout.penalty_factor[columns]
            term: Term = Straight(f"product {start}", inputs, columns, ridge=ridge)
            if product.is_straight:
                step = 1 / (layout.scale[inputs[0]] * self.fold_map.scale[start])
                term = self.slopes[inputs[0]] = Straight(
                    "number", inputs, columns, step, ridge=ridge
                )
            elif len(inputs) == 1 and product.labels:
                self.levels[inputs[0]] = columns, columns - start
                term = Straight("label", inputs, columns, ridge=ridge)
                if size >= (_LONG if size == max(lone) else _ALSO_LONG):
                    parameter_of = np.full(size, -1)
                    parameter_of[columns - start] = np.arange(len(columns))
                    term = Levels("label", inputs, parameter_of, columns, ridge=ridge)
            elif len(inputs) == 1 and product.parts[0].kind == "missing":
                self.flags[inputs[0]], term = start, Straight("flag", inputs, columns, ridge=ridge)
            else:
                self._in_products.update(inputs)
            self.straight.append(term)
        for position, number in enumerate(design.numbers):
            # A cycle has its first wave in place of a slope.
            if number.period and not design.shapes and len(self.values(position).values) > 1:
                self.straight.append(Smooth.of("wave", (self.curve_axis(position),), 2))
        spans = level_spans([len(label.levels) for label in design.absorbed])
        self.straight += [
            FixedEffect(f"fixed {k}", (), k, span, ridge=np.zeros(span.stop - span.start))
            for k, span in enumerate(spans)
        ]
        ends = np.cumsum([0, *(len(text.words) for text in design.texts)]).tolist()
        first = self.numbers + len(design.labels)
        self.texts = range(first, first + len(design.texts))
        each = (Words("words", (at,), slice(*ends[k : k + 2])) for k, at in enumerate(self.texts))
        self.straight += [term for term in each if term.width]

    def spec(self, terms: Collection[Term], family: Family) -> Spec:
        """`family` may be another than the table's own, whose targets it takes as they are."""
        train, units = self.train, (self.train.margin_unit, self.train.unit**2)
        if family != train.family:
            units = 1.0, abs(float(train.target_means[0]) + train.family.shift)
        return Spec((), family, self.table.layout, self.fold_map, *units).with_terms(terms)

    def hiding(self, columns: Collection[int]) -> "Catalogue":
        """One whose pairs treat the levels of these terms as unseen."""
        if not columns:
            return self
        hidden = copy.copy(self)
        hidden._axes = dict(self._axes)
        for position, (own, levels) in self.levels.items():
            if (is_hidden := np.isin(own, [*columns])).any():
                shares = self.fold_map.shares[position - self.numbers].copy()
                shares[levels[is_hidden]] = 0
                for segments in (_PAIR_SEGMENTS, 2 * _PAIR_SEGMENTS):
                    hidden._axes[position, segments] = self._label_axis(position, shares)
                hidden._axes[position, 1] = hidden._axes[position, _PAIR_SEGMENTS]
        return hidden

    def _label_axis(self, position: int, shares: Array) -> Axis:
        return label_axis(position, shares, _PAIR_LEVELS, _LEVEL_ROWS / self.observations)

    def is_directed(self, position: int) -> bool:
        return position < self.numbers and bool(self.table.layout.directions[position])

    @cached_property
    def twins(self) -> set[int]:
        """The numbers that are nearly another one in other units. Of such, the finest stands for
        all."""
        numbers = list(self.slopes)[:_MOST_COMPARED]
        if len(numbers) < 2:
            return set()
        sample = self.table.sample
        x = np.array([sample[i][:: -(-len(sample) // _COMPARED_ROWS)] for i in numbers])
        x = np.nan_to_num(x - self.fold_map.means[numbers, None])
        x /= np.abs(x).max(axis=1, keepdims=True) + 1e-300
        x /= np.linalg.norm(x, axis=1, keepdims=True) + 1e-300
        alike, twins = np.abs(x @ x.T) > _TWINS, set()
        several = np.flatnonzero(alike.sum(axis=1) > 1).tolist()
        for at in sorted(several, key=lambda at: -len(self.values(numbers[at]).values)):
            if at not in twins:
                twins |= set(np.flatnonzero(alike[at]).tolist()) - {at}
        return {numbers[at] for at in twins}

    def can_take(self, position: int) -> bool:
        """Whether the input's own terms can hold any function of it."""
        if position < self.numbers:
            return position in self.slopes or bool(self.design.numbers[position].period)
        present = int(np.count_nonzero(self.fold_map.shares[position - self.numbers]))
        return position in self.levels and len(self.levels[position][0]) >= present - 1

    def values(self, number: int) -> Distribution:
        if number not in self._values:
            sample, entry = self.table.sample, self.design.numbers[number]
            # A code with its own effect would break a direction, and limits have hidden it already.
            is_free = not (self.is_directed(number) or entry.is_date or number in self._in_products)
            found = Distribution.of(
                sample[number] % entry.period if entry.period else sample[number],
                sample.block.w,
                has_missing=entry.has_missing,
                may_have_codes=is_free and entry.limits == (None, None) and number in self.slopes,
            )
            self._values[number] = found.reaching(None if entry.period else self.table.ends(number))
        return self._values[number]

    def curve_axis(self, number: int) -> Axis:
        if (number, 0) not in self._axes and (period := self.design.numbers[number].period):
            seen = self.values(number)
            knots = cyclic_knots(seen, period, cycle_segments(self.observations))
            self._axes[number, 0] = cyclic_axis(number, seen, knots, for_pair=False)
        if (number, 0) not in self._axes:
            segments = int(np.clip(0.5 * math.sqrt(self.observations), *_SEGMENTS))
            if self.design.numbers[number].is_date:  # events make a trend rougher than other curves
                segments = max(
                    segments, int(min(self.observations / _ROWS_PER_DATE, _DATE_SEGMENTS))
                )
            seen = self.values(number)
            self._axes[number, 0] = number_axis(number, seen, seen.knots(segments), for_pair=False)
        return self._axes[number, 0]

    def pair_axis(self, position: int, segments: int = _PAIR_SEGMENTS) -> Axis | None:
        """A number's knots are some of its curve's, so that the curve can take part of a pair."""
        if position in self.texts:
            return None
        if (position, segments) not in self._axes:
            if position >= self.numbers:
                axis = self._label_axis(position, self.fold_map.shares[position - self.numbers])
            elif len(self.values(position).values) < 2:
                return None
            elif self.design.numbers[position].period:
                knots = self.curve_axis(position).knots
                knots = knots[np.unique(np.linspace(0, len(knots) - 1, segments + 2).astype(int))]
                axis = cyclic_axis(position, self.values(position), knots, for_pair=True)
            else:
                knots = self.curve_axis(position).knots
                inner = np.linspace(1, len(knots) - 2, segments - 1).round().astype(int)
                is_long = np.diff(knots)[[0, -1]] > _LONG_TAIL * np.ptp(knots)
                is_long &= (self.curve_axis(position).mass[[0, len(knots) - 1]] < 0.01) & (
                    len(knots) > 4
                )
                knots = knots[np.unique(np.r_[int(is_long[0]), inner, len(knots) - 1 - is_long[1]])]
                axis = number_axis(position, self.values(position), knots, for_pair=True)
            self._axes[position, segments] = axis
        return found if (found := self._axes[position, segments]).modes.size else None

    def curve(self, number: int, most: float = np.inf) -> Smooth | None:
        if number in self.texts or len(self.values(number).values) < 3:
            return None
        return Smooth.of("curve", (self.curve_axis(number),), most)

    def pair(self, inputs: tuple[int, ...], most: float, *, fine: bool = False) -> Smooth | None:
        segments = _PAIR_SEGMENTS * (1 + fine)
        axes = tuple(axis for i in inputs if (axis := self.pair_axis(i, segments)))
        return Smooth.of("pair", axes, most) if len(axes) == len(inputs) else None

    def code_axis(self, number: int) -> CodeAxis | None:
        """If it may be a code. Times come in order, and so does a number with a direction."""
        if number not in self._codes:
            seen, rows = self.values(number), min(self.observations, len(self.table.sample))
            is_time = number in self.trends or self.design.numbers[number].part
            is_ordered = is_time or self.is_directed(number)
            may_be = not is_ordered and number in self.slopes and are_codes(seen, rows)
            self._codes[number] = code_axis(seen, self.curve_axis(number), rows) if may_be else None
        return self._codes[number]

    def line_axis(self, number: int) -> Axis | None:
        """One straight piece across a number's range in pairs."""
        if (number, 1) not in self._axes:
            if (whole := self.pair_axis(number)) is None:
                return None
            ends = whole.knots[[0, -1]]
            self._axes[number, 1] = number_axis(number, self.values(number), ends, for_pair=False)
        return self._axes[number, 1]

    def sloped(self, label: int) -> Array:
        """The levels that may have slopes of their own."""
        rows = self.fold_map.shares[label - self.numbers] * self.observations
        count = min(_MOST_SLOPES, int(np.sum(rows >= _SLOPE_ROWS)))
        return np.argsort(-rows.round(6), kind="stable")[:count]

    def slopes_by_level(self, number: int, label: int) -> Smooth | None:
        if (label, 1) not in self._axes:
            shares, rarest = (
                self.fold_map.shares[label - self.numbers],
                _SLOPE_ROWS / self.observations,
            )
            self._axes[label, 1] = label_axis(label, shares, _MOST_SLOPES, rarest)
        line, levels = self.line_axis(number), self._axes[label, 1]
        return Smooth.of("pair", (line, levels)) if line and levels.modes.size else None

    def around_codes(self, term: Term) -> list[Term]:
        """A slope is for a number's ordinary values, and each code has an effect of its own."""
        if term.kind != "number":
            return [term]
        if not (codes := [v for v in self.values(term.inputs[0]).apart if v is not None]):
            return [term]
        axis = self.curve_axis(term.inputs[0])
        flags = np.eye(len(axis.mass))[:, len(axis.knots) :][:, : len(codes)]
        line = Smooth.of("number", (axis.with_modes(axis.line[:, None]),))
        return [replace(line, ridge=term.ridge), Smooth.of("code", (axis.with_modes(flags),))]
