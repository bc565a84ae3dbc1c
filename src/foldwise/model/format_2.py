"""The way from format 2 of the model file to today's.

Format 2 had a standard error for each value of a shape, in place of one covariance:

    variance of a margin = overlap · (the terms' variance + Σ over shapes of error²)

That is the covariance in which each shape errs in one way for each margin, by its table of errors,
and independently of all else. Its `effect_scales` made up for that in marginal effects, and go.
"""

import math
from itertools import chain
from typing import Any

import msgspec

from foldwise.messages import say


class _Shape(msgspec.Struct):
    errors: list[list[list[float]]] = []


class _Inference(msgspec.Struct):
    covariance_root: list[list[float]] = []
    overlap: float = 1.0


class _Model(msgspec.Struct):
    """The parts that change."""

    terms: list[Any]
    inference: _Inference
    shapes: list[_Shape] = []


def upgrade(fields: dict[str, Any]) -> dict[str, Any]:
    """The fields of the same model in format 3."""
    old = msgspec.convert(fields, _Model)
    root, count = old.inference.covariance_root, len(old.terms)
    if old.inference.overlap <= 0 or list(map(len, root)) != list(range(1, len(root) + 1)):
        raise msgspec.ValidationError(say("wrong covariance"))
    scale, rank, rows = math.sqrt(old.inference.overlap), len(root), []
    for margin, start in enumerate(range(0, len(root), count or 1)):
        rows += [[scale * value for value in row] for row in root[start : start + count]]
        for shape in old.shapes:
            for direction in range(len(shape.errors)):
                rows.append([0.0] * rank + [scale] if direction == margin else [])
                rank += direction == margin
    shapes = [
        {**saved, "basis": [list(chain(*grid)) for grid in own.errors] if root else []}
        for saved, own in zip(fields.get("shapes", []), old.shapes, strict=True)
    ]
    inference = {**fields["inference"], "covariance_root": rows}
    return {**fields, "format_version": 3, "shapes": shapes, "inference": inference}
