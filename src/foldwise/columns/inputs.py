"""How columns become the terms of a model. A model file stores these structures."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from msgspec import Struct

from foldwise.columns.atoms import Atom
from foldwise.columns.day_names import day_name
from foldwise.columns.transforms import TRANSFORMS, TransformName
from foldwise.errors import InputError
from foldwise.messages import Message, say, sentences
from foldwise.numerics.arrays import Array
from foldwise.numerics.ops import Ops, V
from foldwise.reading.table import Locate

Limits = tuple[float | None, float | None]  # the least and the greatest value; None is no limit
NO_LIMITS: Limits = (None, None)


class NumberInput(Struct, frozen=True, tag="number", omit_defaults=True, gc=False):
    """A column read as a number (a date as days since 1970) and put through `transforms`."""

    name: str
    column: str
    mean: float  # stands in for a missing value, after the transforms
    scale: float
    is_date: bool = False
    transforms: tuple[TransformName, ...] = ()
    knots: tuple[float, ...] = ()  # what its basis learned
    limits: Limits = NO_LIMITS  # a value beyond one counts as that limit, after the transforms
    range: tuple[float, float] | None = None  # of the training values, rounded outwards
    two_values: tuple[float, float] | None = None  # if training had only these, after transforms
    period: float | None = None  # it has no slope, and its shapes read its remainder by this
    part: str = ""  # of a date's calendar, such as hour, which says how to write its values

    @property
    def atom(self) -> Atom:
        """As the profile knows it."""
        return Atom(self.column, self.transforms)


class Interaction(Struct, frozen=True):
    """Labels that a term multiplies, and the pairings of their levels that training never had."""

    inputs: tuple[int, ...]  # positions among the model's inputs
    absent: tuple[tuple[int, ...], ...]  # each has a level's position for each input


class LabelInput(Struct, frozen=True, tag="label", omit_defaults=True):
    """A column read as labels. An unseen one counts as `shares` of each level."""

    name: str
    column: str
    levels: tuple[str | None, ...]  # None is the level of missing cells
    shares: tuple[float, ...]
    is_boolean: bool = False
    interactions: tuple[Interaction, ...] = ()  # those that start with it and lack a pairing
    # Training labels that joined a level of another width, for exports, which cannot narrow text.
    width_variants: tuple[str, ...] = ()

    def level_name(self, index: int) -> str:
        if (level := self.levels[index]) is None:
            return "(missing)" if "missing" in self.levels else say("missing")
        is_day = self.column.endswith((".weekday", ".holiday"))
        return day_name(level, self.levels) if is_day else level


class TextInput(Struct, frozen=True, tag="text", omit_defaults=True):
    """A column read as words. It adds `weights` times its weighted words, less `means`."""

    name: str
    column: str
    words: tuple[str, ...] = ()  # with pairs, and beginnings of words, which end in "-"
    rarities: tuple[float, ...] = ()  # 1 + log(rows / the rows with the word)
    weights: tuple[tuple[float, ...], ...] = ()  # for each margin
    means: tuple[float, ...] = ()  # of that product over the training rows, for each margin


Input = NumberInput | LabelInput | TextInput


class Factor(Struct, frozen=True, order=True, omit_defaults=True, gc=False):
    """Column `index` of a basis of the input at position `input`, or that input's level `index`."""

    input: int
    kind: str  # "level", or a key of `design.bases.BASES`
    index: int = 0
    centre: float = 0.0


def held(ops: Ops[V], x: V, limits: Limits) -> V:
    """x, held to its limits. Only NumPy is sure to leave a missing value missing."""
    low, high = limits
    x = x if low is None else ops.call("greatest", x, low)
    return x if high is None else ops.call("least", x, high)


def reference_first(classes: Sequence[str], positive: str | None) -> tuple[str, ...]:
    return tuple(sorted(classes, key=lambda label: label == positive))


_USE_LOG1P = say("For counts with zeros, use log1p.")


def transformed(
    column: pl.Series,
    transforms: Sequence[TransformName],
    locate: Locate,
    used: Array | None = None,
    if_zero: Message = _USE_LOG1P,
) -> Array:
    """A numeric column's values after the transforms, with NaN where they are missing."""
    original = values = column.cast(pl.Float64).to_numpy()
    for transform in transforms:
        with np.errstate(all="ignore"):
            values = TRANSFORMS[transform].ufunc(values)
        undefined = ~np.isfinite(values) & ~np.isnan(original)
        if used is not None:
            undefined &= used
        if undefined.any():
            row = int(undefined.argmax())
            fault = say(
                "Column '{column}', {place}: {transform} is not defined for the value {value:g}. "
                "Mend the value or change the formula.",
                column=column.name,
                place=locate(row),
                transform=transform,
                value=original[row],
            )
            raise InputError(sentences(fault, if_zero) if original[row] == 0 else fault)
    return values


def refuse_rows(column: str, values: Array, is_wrong: Array, locate: Locate, rule: str) -> None:
    """An error for the first row that breaks the rule, which is a sentence."""
    if is_wrong.any():
        row = int(is_wrong.argmax())
        place, value = locate(row), values[row]
        found = (
            say("Column '{column}', {place}: the cell is empty.", column=column, place=place)
            if np.isnan(value)
            else say(
                "Column '{column}', {place}: the value is {value:.10g}.",
                column=column,
                place=place,
                value=value,
            )
        )
        raise InputError(sentences(found, rule, say("Mend it or remove the row.")))


def row_weights(column: pl.Series, used: Array, locate: Locate) -> Array:
    """Each row's weight or count; 0 for one that is not `used`."""
    weights = np.where(used, column.cast(pl.Float64).to_numpy(), 0.0)
    if not (weights >= 0).all():
        row = int(np.argmin(weights >= 0))
        value = say("missing") if np.isnan(weights[row]) else f"{weights[row]:g}"
        raise InputError.saying(
            "Column '{column}', {place}: the weight is {value}. It must be 0 or more: mend it "
            "or remove the row.",
            column=column.name,
            place=locate(row),
            value=value,
        )
    return weights


def moment(days: float) -> str:
    """A date, with its time to the second unless that is midnight."""
    text = str(np.datetime64(round(days * 86_400), "s"))
    return text.removesuffix("T00:00:00").replace("T", " ")


def shown(value: float, *, is_date: bool) -> str:
    """A cell's value for a message."""
    if is_date and abs(value) < 1e8:
        return str(np.datetime64(int(value // 1), "D"))
    return f"{value:.10g}"
