"""A banded model as a scorecard: whole points for each band, which add up to a row's score."""

import math
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from foldwise.errors import InputError
from foldwise.model.bands import Lookup, base_value, lookups
from foldwise.model.schema import ModelData, Shape
from foldwise.numerics.arrays import Array

_MOST_POINTS = 1e9


@dataclass(frozen=True)
class Scale:
    """`points` at `odds` to 1 against the positive class, and `doubling` more at twice those."""

    points: float
    odds: float
    doubling: float

    @classmethod
    def parse(cls, text: str) -> "Scale":
        try:
            points, odds, doubling = map(float, str(text).split(":"))
        except ValueError:
            raise InputError.saying(
                "--points takes three numbers, as in 600:50:20: 600 points at odds of 50 to 1 "
                "against the positive class, and 20 more to double the odds; got '{got}'.",
                got=text,
            ) from None
        if not (0 < odds < math.inf and doubling):
            raise InputError.saying(
                "In --points {got}, the odds must be above 0, and the points that double them "
                "cannot be 0.",
                got=text,
            )
        if not (abs(points) <= _MOST_POINTS and abs(doubling) <= _MOST_POINTS):
            raise InputError.saying(
                "In --points {got}, the points must be numbers within ±{most:,.0f}.",
                got=text,
                most=_MOST_POINTS,
            )
        return cls(points, odds, doubling)

    @property
    def slope(self) -> float:
        """The points for one unit of the margin."""
        return -self.doubling / math.log(2)

    def exact(self, margin: float) -> float:
        return self.points + self.slope * (margin + math.log(self.odds))


@dataclass(frozen=True)
class Scorecard:
    """A score is `base` and one cell of each table. A level that is in no band gets 0."""

    scale: Scale
    base: int
    tables: tuple[Array, ...]  # of integers, like the `values` of each of the `lookups`
    model: ModelData  # with points in place of values, so that its margin is the score


def scorecard(model: ModelData, points: str) -> Scorecard:
    scale, found = Scale.parse(points), lookups(model)
    if model.task != "logistic" or model.target.link not in (None, "logit"):
        raise InputError.saying(
            "Points measure odds, so --points needs a model of two classes or of a share, with "
            "the logit link."
        )
    if model.offsets:
        raise InputError.saying(
            "An offset has no bands, so it cannot have whole points. Fit again without it."
        )
    rounded = [_rounded(scale.slope * own.values, _shares(own)) for own in found]
    tables = tuple(table for table, _ in rounded)
    base = round(scale.exact(base_value(model)) - sum(excess for _, excess in rounded))
    terms = tuple(replace(term, weight=(0.0 if term.factors else base,)) for term in model.terms)
    shapes = tuple(map(_holding, found, tables))
    return Scorecard(scale, base, tables, replace(model, terms=terms, shapes=shapes, unshrunk=None))


def _shares(lookup: Lookup) -> Array:
    totals, size = lookup.shape.totals, lookup.values.size
    return np.array(totals.shares) if totals else np.full(size, 1 / size)


def _rounded(exact: Array, shares: Array) -> tuple[Array, float]:
    """Whole points, and how far they exceed the exact ones on average, which the base takes back.

    So only the errors' spread matters, and rounding may start anywhere. No origin changes the
    order of two bands, and within half a point, none moves 0.
    """
    turns = np.unique(np.r_[-0.5, 0.5, np.round(exact.ravel()) - exact.ravel() + 0.5])
    turns = np.unique(np.where(turns > 0.5, turns - 1, turns))
    origins = sorted((turns[1:] + turns[:-1]) / 2, key=abs)
    whole = np.round(np.add.outer(origins, exact.ravel()))
    weights = (shares + 0.1 / shares.size) / 1.1  # a rare band counts too
    errors = whole - exact.ravel()
    best = np.argmin((np.square(errors - (errors @ weights)[:, None]) @ weights).round(12))
    return whole[best].reshape(exact.shape).astype(np.int64), float(errors[best] @ shares)


def _holding(lookup: Lookup, table: Array) -> Shape:
    """A label's last place, of the levels in no band, gets 0."""
    axes = lookup.shape.axes
    places = [[*axis.bands, -1][: axis.size] for axis in axes]
    grid = np.atleast_2d(np.pad(table, (0, 1))[np.ix_(*places)]).astype(float)
    return replace(lookup.shape, values=(tuple(map(tuple, grid.tolist())),), basis=())
