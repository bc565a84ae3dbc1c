"""A banded effect in a few words."""

import numpy as np

from foldwise.messages import joined, say, say_counted
from foldwise.model.bands import band_name, lookups
from foldwise.model.schema import ModelData, Shape

_LONGEST_NAME = 40


def describe_bands(model: ModelData, shape: Shape) -> str:
    lookup = next(own for own in lookups(model) if own.shape.name == shape.name)
    values, is_held = (
        lookup.values,
        np.reshape(shape.totals.shares, -1) > 0 if shape.totals else True,
    )

    def named(order: float) -> str:
        cell = np.argmax(np.where(is_held, order * values.ravel(), -np.inf))
        each = zip(shape.axes, lookup.bands, np.unravel_index(cell, values.shape), strict=True)
        names = (band_name(model, axis, bands[at]) for axis, bands, at in each)
        short = (own if len(own) <= _LONGEST_NAME else own[:_LONGEST_NAME] + "…" for own in names)
        return joined([say("'{name}'", name=own) for own in short], " × ")

    size = say_counted("{count} band", "{count} bands", values.size)
    if shape.axes[1:]:
        size = say("{rows} × {columns} bands", rows=values.shape[0], columns=values.shape[1])
    elif shape.axes[0].knots and len(
        steps := np.diff(values[: len(values) - len(shape.axes[0].apart)])
    ):
        if steps.min() >= 0:
            size = say("rises over {bands}", bands=size)
        elif steps.max() <= 0:
            size = say("falls over {bands}", bands=size)
    return say(
        "{size}: highest for {high}, lowest for {low}", size=size, high=named(1), low=named(-1)
    )
