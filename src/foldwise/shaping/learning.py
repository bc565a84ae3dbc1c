"""Learning one shaped model from one set of training rows, which is all that it sees.

Every number gets a curve, and the evidence shrinks it. Pairs that promise a gain on the residuals
then join in a few rounds. A monotone model learns on under its constraints. Last, whatever has
earned nothing is left out.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from foldwise.engine.rows.blocks import Block
from foldwise.model.schema import Candidate
from foldwise.numerics.arrays import Array
from foldwise.shaping.axes import Axis, Distribution, label_axis, number_axis, rounded
from foldwise.shaping.bends import Bend, columns_of
from foldwise.shaping.evidence import Evidence, Kind
from foldwise.shaping.monotone.rises import Rises
from foldwise.shaping.promises import Ranker
from foldwise.shaping.readings import Readings, within
from foldwise.shaping.shaped import Shaped
from foldwise.shaping.straight import StraightPart
from foldwise.shaping.targets import targets_of
from foldwise.tuning.search import Trained

_MOST_COLUMNS, _MOST_CURVES, _MOST_PAIRED = 1300, 40, 40
_SEGMENTS, _PAIR_SEGMENTS, _PAIR_LEVELS = (12, 38), 14, 40
_LOOK_MODES, _RANK_MODES = 6, 10
_LEVEL_ROWS = 9.5  # with fewer, a level's part in a pair would only fit its own noise
_FIRST_ROUNDS, _LATER_ROUNDS = 6, 3
_PAIR_ROUNDS, _PAIRS_PER_ROUND, _PAIR_COLUMNS = 3, 12, 30
_MOST_CHECKED = 100  # promises in a round, against clusters
# In log evidence: what a pair must promise, and what a curve or a pair must have earned.
_PROMISE, _EARNED = 2.0, 0.3
_NEGLIGIBLE = 3e-4  # of the loss
# A limit lies this share of the way from the median beyond the last row but a thousandth.
_OUTERMOST, _ROOM = 0.001, 0.2
_WORTH_A_SEARCH, _WORTH_SHARE = 6.0, 1e-3


@dataclass(frozen=True)
class Brief:
    """What a search may do. Positions are among the inputs: the numbers, then the labels."""

    pairs: bool = True
    stated: Sequence[tuple[int, ...]] = ()  # if given, these are fitted and nothing else changes
    trends: frozenset[int] = frozenset()  # numbers, such as time, whose straight part carries on
    counted: bool = False  # whether weights are numbers of identical rows


class Learner:
    def __init__(self, straight: Trained, rows: Block, brief: Brief) -> None:
        """`straight` was fitted to the training rows, of which `rows` are a sample."""
        problem, self.train = straight.problem, straight.train
        self.brief, self.layout, self.numbers = brief, problem.layout, len(problem.layout.shift)
        self.straight, self.share = straight, rows.w.sum() / self.train.weight
        if not brief.stated:  # every level has a term, as under ridge
            free = problem.identifier.free(self.train, 1, penalised=True)
            self.straight = replace(straight, candidate=Candidate(1.0, 0.0, 1), free=free)
        self.part = StraightPart(straight, self.straight.free)
        raw = Readings(rows, self.layout, self.train.fold_map.means)
        self.inputs = self._inputs(raw)
        numbers = [i for i in self.inputs if i < self.numbers]
        self.limits = {} if brief.stated else self._limits(raw, numbers)
        self.rows = within(rows, self.layout, self.limits)
        self.readings = Readings(self.rows, self.layout, self.train.fold_map.means)
        self.values = {i: Distribution.of(self.readings[i], rows.w) for i in numbers}
        self.seen = targets_of(self.part.with_offset(self.rows), self.train, counted=brief.counted)
        self.unit = self.train.margin_unit
        self.bends: dict[int, Bend] = {}  # by group

    def is_worth_a_search(self) -> bool:
        """Whether the straight model's residuals show any curve or pair."""
        if not (axes := self._coarse_axes(self.inputs)):
            return False
        margins = self._straight_b().astype(np.float32) @ self.part.columns(self.rows)
        loss = self.seen.residuals(margins)[0]
        dispersion = self.seen.dispersion(margins, loss, 0)
        found = Ranker(axes, self.readings, self.seen, _LOOK_MODES).rank(margins, dispersion)
        gains = [
            promise.gain
            for promise in found
            if promise.gain > _WORTH_A_SEARCH and (self.brief.pairs or len(promise.axes) == 1)
        ]
        return sum(gains) > _WORTH_SHARE * loss / dispersion

    def learn(self) -> Shaped:
        model = Evidence(self.seen, self._first_dispersion())
        size = 0.5 / self.seen.family.usual_curvature / max(len(self.inputs), 1)
        order = self._add_straight(model, size)
        model.b[:, 0] = self.train.null_model()[:: self.layout.terms] / self.unit
        if self.seen.family.has_deviance:  # far from its optimum, a log link takes many steps
            model.b[:] = self._straight_b()[:, order]
        self._add(model, [(bend, size / 10) for bend in self._first_bends()])
        model.learn(_FIRST_ROUNDS + _LATER_ROUNDS * bool(self.brief.stated))
        if self.brief.pairs and not self.brief.stated:
            self._add_pairs(model, order)
        if self.part.is_bounded:
            self._hold_monotone(model, self.part.terms[order])
        gains = self._drop_idle(model, 0 if self.brief.stated else 2)
        count, back = len(order), np.argsort(order)
        columns = np.r_[back, count : len(model.x)]
        bends = self._bends_of(model)
        ridge = np.where(np.isnan(model.ridge), model.precision * model.dispersion, model.ridge)
        return Shaped(
            self.straight,
            self.part,
            bends,
            self._final_limits(bends),
            {i: self.values[i] for bend in bends for i in bend.inputs if i < self.numbers},
            model.b[:, columns] * self.unit,
            np.where(np.isnan(model.ridge), ridge, ridge / self.share)[columns],
            max(gains.values(), default=0.0),
        )

    def _bends_of(self, model: Evidence) -> list[Bend]:
        """With the columns that the model still has."""
        groups = [group for group in self.bends if group in model.group]
        return [self.bends[group][model.serial[model.group == group]] for group in groups]

    def _hold_monotone(self, model: Evidence, terms: Array) -> None:
        """What a held column may not explain falls to others, so their penalties must adapt."""
        model.rises = lambda own: Rises(self.straight, self.part, terms, self._bends_of(own))
        model.learn(_LATER_ROUNDS)

    def _first_dispersion(self) -> float:
        if not self.seen.family.has_deviance:
            return 0.5 if self.seen.family.is_quadratic else 1.0
        margins = self._straight_b().astype(np.float32) @ self.part.columns(self.rows)
        return self.seen.dispersion(margins, 0, 0)

    def _straight_b(self) -> Array:
        b = self.straight.b.reshape(self.train.outputs, -1)
        return np.asarray(b[:, self.part.terms] / self.unit)

    def _inputs(self, raw: Readings) -> list[int]:
        """Those that may bend: all, or on a wide table the strongest and the most curved."""
        if self.brief.stated:
            return sorted({i for shape in self.brief.stated for i in shape})
        count, owner = self.numbers + len(self.layout.label_columns), self.part.owner
        strength = np.bincount(owner[owner >= 0], self.part.strength[owner >= 0], count)
        varies = np.bincount(owner[owner >= 0], self.train.fold_map.present[owner >= 0], count) > 0
        if self.numbers > _MOST_CURVES:
            strength[: self.numbers] += _curvature(self.straight, raw.block)
        order = np.argsort(-strength, kind="stable")
        order = order[varies[order]]
        numbers = [i for i in order[order < self.numbers][:_MOST_CURVES].tolist() if np.ptp(raw[i])]
        return sorted([*numbers, *order[order >= self.numbers][:_MOST_PAIRED].tolist()])

    def _limits(self, raw: Readings, numbers: list[int]) -> dict[int, tuple[float, float]]:
        """A value far beyond all others would bend its column's end on its own."""
        limits = {}
        for i in set(numbers) - self.brief.trends:
            last, skipped = len(raw[i]) - 1, max(2, int(_OUTERMOST * len(raw[i])))
            places = np.clip(
                [0, skipped, last // 2, last - last // 2, last - skipped, last], 0, last
            )
            least, low, *middles, high, most = np.sort(raw[i])[places]
            middle = sum(middles) / 2
            ends = np.array([low, high]) + _ROOM * (np.array([low, high]) - middle)
            if low < high and (least < ends[0] or most > ends[1]):
                ends = rounded(ends.clip(least, most), np.full(2, (high - low) / 3))
                limits[i] = float(ends[0]), float(ends[1])
        return limits

    def _final_limits(self, bends: list[Bend]) -> dict[int, tuple[float, float]]:
        """A bent column stays level beyond the rows that it was learned from."""
        if self.brief.stated:
            return {}
        ends = {a.input: a.knots[[0, -1]] for bend in bends for a in bend.axes if len(a.knots)}
        level = {i: (float(low), float(high)) for i, (low, high) in ends.items()}
        return {i: e for i, e in (level | self.limits).items() if i not in self.brief.trends}

    def _add_straight(self, model: Evidence, size: float) -> Array:
        """Add them group by group, and return the place of each among `part.terms`."""
        terms, layout = self.part.terms, self.layout
        columns, owner = self.part.columns(self.rows), self.part.owner[terms]
        if self.brief.stated:
            strength = self.straight.candidate.alpha * self.seen.w.sum()
            model.add([columns], [(Kind.STATED, strength * layout.penalty_factor[terms], size)])
            return np.arange(len(terms))
        kinds = np.where(layout.is_numeric[terms], Kind.NUMBER, Kind.FLAG)
        kinds[owner >= self.numbers], kinds[0] = Kind.LABEL, Kind.STATED
        keys = (owner + 1) * len(Kind) + kinds
        _, first, counts = np.unique(keys, return_index=True, return_counts=True)
        groups = [
            (Kind(kinds[j]), np.full(count, float(j > 0)), size)
            for j, count in zip(first, counts, strict=True)
        ]
        order = np.argsort(keys, kind="stable")
        model.add([columns[order]], groups)
        return order

    def _first_bends(self) -> list[Bend]:
        segments = int(np.clip(0.4 * math.sqrt(len(self.rows)), *_SEGMENTS))
        wanted = self.brief.stated or [(i,) for i in self.values]
        curves = [i for i, *other in wanted if not other and len(self.values[i].values) > 2]
        most = max(8, self._most_columns // 2 // max(len(curves), 1))
        bends = [Bend.smoothest((number_axis(i, self.values[i], segments),), most) for i in curves]
        for shape in wanted:
            if len(shape) == 2 and len(axes := self._coarse_axes(shape)) == 2:
                bends.append(Bend.smoothest(tuple(axes), 3 * _PAIR_COLUMNS))
        return bends

    @property
    def _most_columns(self) -> int:
        return int(_MOST_COLUMNS / self.train.outputs**0.5)

    def _coarse_axes(self, inputs: Sequence[int]) -> list[Axis]:
        axes = []
        for i in inputs:
            if i >= self.numbers:
                shares = self.train.fold_map.shares[i - self.numbers]
                axes.append(label_axis(i, shares, _PAIR_LEVELS, _LEVEL_ROWS / self.seen.w.sum()))
            elif len(self.values[i].values) > 1:
                axes.append(number_axis(i, self.values[i], _PAIR_SEGMENTS))
        return [axis for axis in axes if len(axis.variances)]

    def _add(self, model: Evidence, sized: list[tuple[Bend, float]]) -> None:
        if sized:
            bends = [bend for bend, _ in sized]
            self.bends |= dict(enumerate(bends, len(model.kinds)))
            groups = [(Kind.PAIR if b.axes[1:] else Kind.CURVE, b.variances, s) for b, s in sized]
            model.add(list(columns_of(bends, self.readings)), groups)

    def _add_pairs(self, model: Evidence, order: Array) -> None:
        curves = [self.bends[group].inputs[0] for group in model.group[len(order) :].tolist()]
        owners = np.r_[self.part.owner[self.part.terms[order]], curves].astype(int)
        effects = np.square(model.b).sum(axis=0) * model.information
        strength = np.bincount(owners[1:], effects[1:], max(self.inputs, default=0) + 1)
        strongest = sorted(self.inputs, key=lambda i: -strength[i])[:_MOST_PAIRED]
        if len(axes := self._coarse_axes(sorted(strongest))) < 2:
            return
        ranker = Ranker(axes, self.readings, self.seen, _RANK_MODES)
        for _ in range(_PAIR_ROUNDS):
            taken, room = {bend.inputs for bend in self.bends.values()}, self._most_columns
            room, new = room - len(model.x), list[tuple[Bend, float]]()
            margins, is_clustered = model.margins, self.seen.clusters is not None
            promises = ranker.rank(margins, model.dispersion)
            for promise in promises[:_MOST_CHECKED] if is_clustered else promises:
                if promise.gain < _PROMISE or len(new) == _PAIRS_PER_ROUND:
                    break
                detail = _PAIR_COLUMNS * (1 + math.log10(promise.gain / 3))
                bend = Bend.smoothest(promise.axes, int(detail))
                if len(bend.axes) == 1 or bend.inputs in taken or len(bend) > room:
                    continue
                if any(ranker.are_alike(bend.axes, other.axes) for other, _ in new):
                    continue
                fit = margins, model.dispersion
                if not is_clustered or ranker.gain_across_clusters(bend, *fit) > _PROMISE:
                    new.append((bend, promise.size / 2))
                    room -= len(bend)
            if not new:
                break
            self._add(model, new)
            model.learn(_LATER_ROUNDS)
            if len(model.x) > self._most_columns / 2:  # make room for the next round
                self._drop_idle(model, 1)

    def _drop_idle(self, model: Evidence, rounds: int) -> dict[int, float]:
        """The gain of each group that stays."""
        gains = {group: model.gain(group) for group in self.bends if group in model.group}
        for _ in range(rounds):
            least = max(_EARNED, _NEGLIGIBLE * model.loss / model.dispersion)
            if not (idle := [group for group, gain in gains.items() if gain < least]):
                break
            model.keep(~np.isin(model.group, idle))
            model.learn(1)
            gains = {group: model.gain(group) for group in gains if group not in idle}
        return gains


def _curvature(straight: Trained, rows: Block) -> Array:
    """For each number, how much of the residuals its distance from its mean explains."""
    layout, train = straight.problem.layout, straight.train
    coefficients = train.on_shared_columns(layout, straight.b)
    residuals = rows.margins(coefficients, train.outputs)
    train.family.differentiate(residuals, rows.y, rows.w)
    distance = rows.dense[:, layout.value_column - 1]
    distance = np.abs(distance - distance.mean(axis=0))
    distance -= distance.mean(axis=0)
    slopes = distance.T @ residuals[..., 0] / len(rows) / train.family.usual_curvature
    slopes /= train.steepness
    return np.asarray(np.square(slopes).sum(axis=1) / (distance.var(axis=0) + 1e-300))
