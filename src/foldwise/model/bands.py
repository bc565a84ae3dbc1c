"""A banded model's lookup tables: what each band holds, what it is called, and what it adds."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from foldwise.columns.inputs import LabelInput, NumberInput, moment
from foldwise.errors import InputError
from foldwise.messages import joined, say
from foldwise.model.evaluator import effect_name
from foldwise.model.schema import ModelData, Shape, ShapeAxis
from foldwise.numerics.arrays import Array


@dataclass(frozen=True)
class Band:
    """Of a number: the values from `low` to below `high`, or else one `code`, or else only the
    missing cells. Of a label: some `levels`. A code is in no range."""

    low: float | None = None  # infinite at an open end
    high: float | None = None
    code: float | None = None
    levels: tuple[int, ...] = ()  # positions among the input's; a missing cell is the level None
    has_missing: bool = False  # of a number


@dataclass(frozen=True)
class Lookup:
    """One effect. A level that is in no band adds 0."""

    name: str
    shape: Shape
    bands: tuple[tuple[Band, ...], ...]  # for each axis
    places: tuple[Array, ...]  # likewise: one of the shape's places in each band

    @property
    def values(self) -> Array:
        """With an axis for each input."""
        grid = np.reshape(self.shape.values[0], [axis.size for axis in self.shape.axes])
        return np.asarray(grid[np.ix_(*self.places)])


def lookups(model: ModelData) -> list[Lookup]:
    """The margin is `base_value`, these, and any offsets."""
    if not model.is_banded:
        raise InputError.saying("This needs a model of lookup tables. Fit it with --shapes bands.")
    return [
        Lookup(
            effect_name(model, (axis.input for axis in shape.axes)),
            shape,
            tuple(_bands(model, axis) for axis in shape.axes),
            tuple(np.unique(axis.bands, return_index=True)[1] for axis in shape.axes),
        )
        for shape in model.shapes
    ]


def base_value(model: ModelData) -> float:
    return model.constant + sum(term.weight[0] for term in model.terms if not term.factors)


def _bands(model: ModelData, axis: ShapeAxis) -> tuple[Band, ...]:
    entry, count = model.inputs[axis.input], max(axis.bands) + 1
    if not isinstance(entry, NumberInput):
        levels, bands = np.array(axis.levels), np.array(axis.bands)
        return tuple(Band(levels=tuple(levels[bands == k].tolist())) for k in range(count))
    ends = [-np.inf, *axis.knots[1::2][: count - len(axis.apart) - 1], np.inf]
    ranges = (
        Band(low, high, has_missing=None not in axis.apart and low <= entry.mean < high)
        for low, high in pairwise(ends)
    )
    return (*ranges, *(Band(code=value, has_missing=value is None) for value in axis.apart))


def band_name(model: ModelData, axis: ShapeAxis, band: Band) -> str:
    """A range that takes missing cells only because training had none does not say so."""
    entry = model.inputs[axis.input]
    if isinstance(entry, LabelInput):
        return joined(map(entry.level_name, band.levels), ", ")
    assert isinstance(entry, NumberInput)

    def shown(value: float) -> str:
        if entry.is_date:
            return moment(value)
        return f"{value:,.15g}" if abs(value) >= 1e4 else f"{value:.15g}"

    if band.low is None or band.high is None:
        return say("missing") if band.code is None else shown(band.code)
    if values := [v for v in entry.two_values or () if band.low <= v < band.high]:
        return joined(list(map(shown, values)), ", ")
    if band.low == -np.inf:
        return (
            say("any value") if band.high == np.inf else say("below {high}", high=shown(band.high))
        )
    if band.high == np.inf:
        return say("{low} and above", low=shown(band.low))
    return say("{low} to below {high}", low=shown(band.low), high=shown(band.high))
