"""A banded model as one table, with a row for each band, or for each cell of a pair."""

import json
import math
from collections.abc import Iterator
from itertools import pairwise, product
from typing import Any

import numpy as np
import polars as pl

from foldwise.columns.inputs import LabelInput, NumberInput
from foldwise.messages import joined, say, worded
from foldwise.model.bands import Band, Lookup, band_name, base_value, lookups
from foldwise.model.evaluator import Evaluator
from foldwise.model.points import scorecard
from foldwise.model.schema import ModelData, ShapeAxis
from foldwise.numerics.arrays import Array
from foldwise.numerics.distributions import critical_value

Row = dict[str, Any]
_NAMED_LEVELS = 20
_FIGURES = ("value", "lower", "upper", "factor", "factor_lower", "factor_upper")
_TOTALS = ("share", "observed", "predicted")
_HOLDS = {
    "column": pl.String,
    **dict.fromkeys(("low", "high", "code"), pl.Float64),
    "levels": pl.String,
    "missing": pl.Boolean,
}


def band_table(model: ModelData, points: str | None = None) -> pl.DataFrame:
    """The base, each lookup's bands and then any unseen level's row, and last any cutpoints."""
    found, card = lookups(model), None if points is None else scorecard(model, points)
    base = {"effect": "Intercept", "band": say("base"), "value": base_value(model), "share": 1.0}
    rows: list[Row] = [base | {"points": card and card.base}]
    free = Evaluator(model.without_shrinkage())
    for at, lookup in enumerate(found):
        figures = {"value": lookup.values, **_interval(free, lookup), **_totals(model, lookup)}
        figures |= {"points": card.tables[at]} if card else {}
        for cell, row in enumerate(_cells(model, lookup)):
            rows.append(row | {name: own.flat[cell].item() for name, own in figures.items()})
        if any(axis.levels for axis in lookup.shape.axes):
            other = {"effect": lookup.name, "band": say("any other level")}
            rows.append(other | {"value": 0.0, "share": 0.0, "points": 0})
    for (low, high), cut in zip(
        pairwise(model.target.classes), model.target.cutpoints, strict=False
    ):
        band = say("at most {low}", low=low)
        rows.append({"effect": f"cutpoint[{low}|{high}]", "band": band, "value": cut, "share": 1.0})

    has_factors = bool(model.family.ratio_column)
    schema: dict[str, Any] = dict.fromkeys(("effect", "band"), pl.String)
    schema |= dict.fromkeys([*_FIGURES[: 6 if has_factors else 3], *_TOTALS], pl.Float64)
    schema |= {"points": pl.Int64} if card else {}
    schema |= _HOLDS
    if any(lookup.bands[1:] for lookup in found):
        schema |= {f"{name}_2": kind for name, kind in _HOLDS.items()}
    table = pl.DataFrame([row | {"band": worded(row["band"])} for row in rows], schema)
    factors = (pl.col(a).exp().alias(b) for a, b in zip(_FIGURES, _FIGURES[3:], strict=False))
    return (table.with_columns(factors) if has_factors else table).fill_nan(None)


def _short_name(model: ModelData, axis: ShapeAxis, band: Band) -> str:
    if (more := len(band.levels) - _NAMED_LEVELS) <= 1:
        return band_name(model, axis, band)
    first = band_name(model, axis, Band(levels=band.levels[:_NAMED_LEVELS]))
    return say("{levels} and {count:,} more", levels=first, count=more)


def _cells(model: ModelData, lookup: Lookup) -> Iterator[Row]:
    sides = [
        [(_short_name(model, axis, band), _held(model, axis, band)) for band in bands]
        for axis, bands in zip(lookup.shape.axes, lookup.bands, strict=True)
    ]
    for cell in product(*sides):
        row: Row = {"effect": lookup.name, "band": joined([name for name, _ in cell], " × ")}
        for suffix, (_, held) in zip(("", "_2"), cell, strict=False):
            row |= {name + suffix: value for name, value in held.items()}
        yield row


def _held(model: ModelData, axis: ShapeAxis, band: Band) -> Row:
    entry = model.inputs[axis.input]
    if isinstance(entry, LabelInput):
        levels = [entry.levels[at] for at in band.levels]
        named = json.dumps([own for own in levels if own is not None], ensure_ascii=False)
        return {"column": entry.name, "levels": named, "missing": None in levels}
    assert isinstance(entry, NumberInput)
    numbers = {"low": band.low, "high": band.high, "code": band.code}
    return {"column": entry.name, "missing": band.has_missing, **numbers}


def _interval(free: Evaluator, lookup: Lookup) -> dict[str, Array]:
    """As `effect_table` has it: around the unshrunk value, and reaching to the model's own."""
    inference = free.model.inference
    for shape, basis in zip(free.model.shapes, free.bases, strict=True):
        if shape.axes == lookup.shape.axes and shape.basis and inference.covariance_root:
            noise = basis[np.ix_(*lookup.places)] @ free.shape_root(shape)[0]
            reach = critical_value(0.95, inference.degrees_of_freedom) * np.linalg.norm(
                noise, axis=-1
            )
            centre, value = (
                Lookup(lookup.name, shape, lookup.bands, lookup.places).values,
                lookup.values,
            )
            return {
                "lower": np.minimum(centre - reach, value),
                "upper": np.maximum(centre + reach, value),
            }
    return {}


def _totals(model: ModelData, lookup: Lookup) -> dict[str, Array]:
    if (totals := lookup.shape.totals) is None:
        return {}
    shares = np.array(totals.shares)
    has_mean = (shares > 0) & (model.target.quantile is None)  # a quantile need not match the mean
    means = (np.where(has_mean, own, math.nan) for own in (totals.observed, totals.predicted))
    return dict(zip(_TOTALS, (shares, *means), strict=True))
