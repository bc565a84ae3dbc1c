"""Columns that say much the same thing, so that a model's effect for one of them can mislead.

A number overlaps with others if they explain four fifths of its variance, or if its effect in the
model runs against its own trend: the way the target moves with it when nothing is held fixed.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from foldwise.columns.inputs import LabelInput, NumberInput
from foldwise.inference.importance import Parts, UsedRows, ranked
from foldwise.messages import say, say_counted, sentences
from foldwise.model.schema import ModelData
from foldwise.notes import listed
from foldwise.numerics.arrays import Array
from foldwise.reading.levels import LevelLookup
from foldwise.views.support import MUCH_INFLATION, is_doubtful, is_inflated

_CLEAR_TREND = 3.0  # standard errors; more than 2, as many columns are tried
_ONE_WAY = 0.7  # the least correlation between a column and an effect that has one direction
_MOST_COMPARED, _MOST_NAMED, _FEWEST_ROWS = 50, 3, 10


@dataclass(frozen=True)
class Overlap:
    partners: tuple[str, ...]  # the columns most like it; none if only several together are
    is_reversed: bool  # whether its effect runs against its own trend


class Trends:
    """How each number moves with the target and with the other columns, in a sample of rows."""

    def __init__(self, parts: Parts, sample: UsedRows) -> None:
        self._parts, self._model, self._sample = parts, parts.model, sample
        self._known: dict[int, Array] = {}

    def own_trend(self, position: int) -> int:
        """1 or -1 if the target clearly rises or falls with a number taken alone, else 0."""
        model = self._model
        if model.margins > 1 or isinstance(model.inputs[position], LabelInput):
            return 0
        return self._trend(self._values(position), *self._outcome)

    def is_related(self, position: int) -> bool:
        """Whether a column taken alone clearly goes with the target, or with some class."""
        target, x = self._model.target, self._values(position)
        if not target.classes:
            return bool(self.own_trend(position))
        y = LevelLookup(target.classes)(self._sample.frame[target.column])
        ways = [x]
        if isinstance(entry := self._model.inputs[position], LabelInput):
            ways = [1.0 * (x == level) for level in np.argsort(entry.shares)[-_MOST_NAMED:]]
        weights = self._sample.weights
        return any(self._trend(way, 1.0 * (y == k), weights) for way in ways for k in np.unique(y))

    @staticmethod
    def _trend(x: Array, y: Array, weights: Array) -> int:
        kept = np.isfinite(x) & np.isfinite(y) & (weights > 0)
        if kept.sum() < _FEWEST_ROWS:
            return 0
        ranks, weights = pl.Series(x[kept]).rank().to_numpy(), weights[kept]
        products = weights * _centred(ranks, weights) * _centred(y[kept], weights)
        # A score test, with a variance that holds whatever the rows' spread.
        is_clear = abs(products.sum()) > _CLEAR_TREND * np.linalg.norm(products)
        return int(np.sign(products.sum()) * is_clear)

    def fitted_trend(self, position: int) -> int:
        """1 or -1 if the model's effect for a number mostly rises or falls, else 0."""
        x = self._values(position)
        x = x[np.isfinite(x)]
        if len(x) < _FEWEST_ROWS or self._model.margins > 1:
            return 0
        likeness = _correlation(x, self._parts.contribution((position,), {position: x})[:, 0])
        return int(np.sign(likeness) * (abs(likeness) >= _ONE_WAY))

    def overlap(self, position: int) -> Overlap | None:
        model, parts = self._model, self._parts
        if not isinstance(entry := model.inputs[position], NumberInput) or entry.period:
            return None
        others = (other for other in self._compared if other != position)
        shared = {model.inputs[other].name: self._shared(position, other) for other in others}
        most, trend = max(shared.values(), default=0), self.own_trend(position)
        is_reversed = bool(shared and trend) and trend == -self.fitted_trend(position)
        is_reversed = is_reversed and not is_doubtful(parts, (position,))
        is_inflated_by_others = bool(shared) and is_inflated(parts, position)
        if not (is_reversed or is_inflated_by_others or most >= 1 - 1 / MUCH_INFLATION):
            return None
        alike = [name for name, share in shared.items() if share >= max(0.1, 0.8 * most)]
        alike.sort(key=lambda name: -shared[name])
        return Overlap(tuple(alike[:_MOST_NAMED]), is_reversed)

    @cached_property
    def _compared(self) -> list[int]:
        """The inputs that matter most, and those with fixed effects."""
        used = dict.fromkeys(p for effect in ranked(self._model) for p in effect.inputs)
        return [*used][:_MOST_COMPARED] + [own.input for own in self._model.fixed_effects]

    def _values(self, position: int) -> Array:
        if position not in self._known:
            values = self._sample.values(self._model, position)
            self._known[position] = values[:, 0] if values.ndim > 1 else values  # a text's effect
        return self._known[position]

    @cached_property
    def _outcome(self) -> tuple[Array, Array]:
        """The target as a class's place, a share, a rate or a number; and each row's weight."""
        model, frame, target = self._model, self._sample.frame, self._model.target
        weights = self._sample.weights
        if target.classes:
            return 1.0 * LevelLookup(target.modelled)(frame[target.column]), weights
        y = frame[target.column].cast(pl.Float64).to_numpy()
        size = frame[target.trials].cast(pl.Float64).to_numpy() if target.trials else 1.0
        with np.errstate(all="ignore"):
            for offset in model.offsets:
                known = self._values(offset.input)
                if model.family.has_log_link:
                    size = size * (known if offset.is_exposure else np.exp(known - known.max()))
                elif model.family.link.name == "identity" and not target.transform:
                    y = y - known
            return y / size, weights * size

    def _shared(self, position: int, other: int) -> float:
        """The share of a number's variance that another input explains: R², adjusted for levels."""
        x, z = self._values(position), self._values(other)
        kept = np.isfinite(x) & np.isfinite(z)
        x, z = x[kept], z[kept]
        if len(x) < _FEWEST_ROWS:
            return 0.0
        if not isinstance(self._model.inputs[other], LabelInput):
            return _correlation(x, z) ** 2
        _, level, counts = np.unique(z, return_inverse=True, return_counts=True)
        if len(x) - len(counts) < _FEWEST_ROWS:
            return 0.0
        left = 1 - _correlation(x, (np.bincount(level, x) / counts)[level]) ** 2
        return 1 - left * (len(x) - 1) / (len(x) - len(counts))


def _centred(values: Array, weights: Array | None = None) -> Array:
    """Also scaled to at most 1, so that no product overflows."""
    values = values - values[0]  # a constant becomes exactly 0
    values = values / (np.abs(values).max() or 1)
    return np.asarray(values - np.average(values, weights=weights))


def _correlation(x: Array, y: Array) -> float:
    x, y = _centred(x), _centred(y)
    return float(x @ y / (np.linalg.norm(x) * np.linalg.norm(y) or 1))


def describe_overlap(names: Sequence[str], partners: Sequence[str] = ()) -> str:
    """That these columns overlap with `partners`, or with others unnamed, and what that means."""
    group = list(dict.fromkeys([*names, *partners]))
    if partners:
        fact = say(
            "{group} overlap: they tell much the same story, so the model can shift the credit "
            "between them.",
            group=listed(group),
        )
    else:
        fact = say_counted(
            "{group} overlaps with other columns: they tell much the same story, so the model can "
            "shift the credit between them.",
            "{group} overlap with other columns: they tell much the same story, so the model can "
            "shift the credit between them.",
            len(group),
            group=listed(group),
        )
    return sentences(fact, say("Read them together, as the effect of one alone can mislead."))


def describe_inflation(model: ModelData) -> str:
    """The overlap that a saved model can tell without any rows; nothing if there is none."""
    terms = [term for term in model.terms if (term.vif or 0) >= MUCH_INFLATION]
    if not terms:
        return ""
    parts, inputs = Parts(model), dict.fromkeys(f.input for term in terms for f in term.factors)
    names = [model.inputs[position].name for position in inputs if is_inflated(parts, position)]
    return describe_overlap(names) if names else ""
