"""A shaped model's tables and their uncertainty, as the model file holds them."""

import sys
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from foldwise.declaration import ErrorKind
from foldwise.design.coverage import with_limits
from foldwise.design.design import Design
from foldwise.engine.rows.blocks import Block
from foldwise.inference.covariance import METHODS, Uncertainty, infer
from foldwise.model.schema import Grid, Shape, ShapeAxis
from foldwise.numerics.arrays import Array
from foldwise.numerics.logits import against_first_class
from foldwise.shaping.axes import Axis
from foldwise.shaping.readings import within
from foldwise.shaping.refit import Expansion, refit
from foldwise.shaping.shaped import Shaped
from foldwise.tuning.search import Trained

_OVERLAP_ROWS, _DIGITS = 500, 7
_LEARNED = (
    "These are approximate posterior intervals, which take the learned penalties as a prior. They "
    "have no p-values; use --alpha 0 for those."
)
_STATED = "Intervals and tests take the smoothness of the shapes as given."
_WIDE = "A shaped model with so many terms gives no standard errors."


@dataclass(frozen=True)
class FinalShaped:
    design: Design  # with the limits of bent columns
    trained: Trained
    uncertainty: Uncertainty  # of the straight terms
    shapes: tuple[Shape, ...]
    overlap: float
    roots: tuple[Array, ...]  # of each shape's values, (places..., margins, rank), if known


def finish(
    shaped: Shaped, design: Design, rows: Block, errors: ErrorKind, clusters: int, *, stated: bool
) -> FinalShaped:
    """Step 4. `rows` are a sample of those that it was learned from."""
    shaped, ridge = refit(shaped)
    loss = ridge.training_loss()
    solved = replace(ridge.solution, loss=loss / ridge.train.family.score_factor)
    found = infer(ridge, loss, errors, clusters, firth=False)
    tables = [against_first_class(table, -1) for table in shaped.parameters()[1].values]
    spreads: list[Array | None] = [None] * len(tables)
    roots: tuple[Array, ...] = ()
    overlap, uncertainty = 1.0, Uncertainty("none", _WIDE, found.parameters)
    if found.root is not None and not shaped.part.rest.any():
        by_output = found.root.reshape(ridge.train.outputs, -1, found.root.shape[1])
        root = np.stack([ridge.train.fold_map.to_shared(own) for own in by_output], axis=1)
        straight, bent = shaped.separate(root)
        roots = tuple(against_first_class(table, -2) for table in bent.values)
        own = [np.linalg.norm(table, axis=-1) for table in roots]
        some = rows.take(slice(None, None, -(-len(rows) // _OVERLAP_ROWS)))
        parts = replace(bent, values=own).each(within(some, bent.layout, bent.limits))
        overlap = _overlap(shaped, some, root, straight, sum(np.square(p).sum() for p in parts))
        flat, spreads = straight.transpose(1, 0, 2).reshape(-1, root.shape[2]), list(own)
        method, said = found.method, found.explanation.partition("for those.")[2]
        if stated and not shaped.straight.candidate.alpha:  # only the shapes are penalised
            method, said = METHODS[errors], _STATED + said
        else:
            said = f"{found.explanation} {_STATED}" if stated else _LEARNED + said
        uncertainty = replace(found, method=method, explanation=said, blind=None)
        uncertainty = replace(uncertainty, inverse_root=flat, root=flat, identified_root=flat)
    numbers = design.numbers
    limits = {numbers[i].atom: _tighter(numbers[i].limits, e) for i, e in shaped.limits.items()}
    names = [number.name for number in numbers] + [label.name for label in design.labels]
    # Rounding would make a level stretch of a monotone model uneven.
    monotone = set(np.flatnonzero(shaped.part.layout.directions).tolist())
    shapes = tuple(
        Shape(
            f"s({', '.join(names[i] for i in bend.inputs)})",
            tuple(ShapeAxis(a.input, *map(_listed, (a.knots, a.levels))) for a in bend.axes),
            _grids(bend.axes, table, None if monotone.intersection(bend.inputs) else _DIGITS),
            () if spread is None else _grids(bend.axes, spread, 3),
        )
        for bend, table, spread in zip(shaped.bends, tables, spreads, strict=True)
    )
    return FinalShaped(
        with_limits(design, limits), shaped.trained(solved), uncertainty, shapes, overlap, roots
    )


def _overlap(shaped: Shaped, rows: Block, root: Array, straight: Array, of_shapes: float) -> float:
    """The margins' summed variance, over what its parts would give if they were independent."""
    columns, count = Expansion.of(shaped).expand(rows).expanded(len(root)), len(shaped.part.terms)

    def variance(x: Array, own: Array) -> float:
        return float(np.square(np.tensordot(x, against_first_class(own, 1), 1)).sum())

    apart = variance(columns[:, :count], straight[shaped.part.terms]) + of_shapes
    return float(variance(columns, root) / apart) if apart else 1.0


def _tighter(old: tuple[float | None, ...], new: tuple[float, float]) -> tuple[float, float]:
    low, high = (own if own is not None else end for own, end in zip(old, new, strict=True))
    return max(low, new[0]), min(high, new[1])


def _listed(values: Array) -> tuple[Any, ...]:
    return tuple(values.tolist())


def _grids(axes: tuple[Axis, ...], table: Array, digits: int | None) -> tuple[Grid, ...]:
    """By margin, without the place of unseen levels, to so many digits of the largest value."""
    table = table[tuple(slice(None if len(axis.knots) else -1) for axis in axes)]
    largest = int(np.floor(np.log10(np.abs(table).max() + 1e-300)))
    decimals = sys.maxsize if digits is None else digits - 1 - largest
    by_margin = np.moveaxis(table, -1, 0).reshape(table.shape[-1], -1, table.shape[-2])
    return tuple(
        tuple(tuple(round(value, decimals) + 0.0 for value in row) for row in grid)
        for grid in by_margin.tolist()
    )
