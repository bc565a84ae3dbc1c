"""Making up for the covariances of shapes, which a model file has no room for.

From the file, a marginal effect's error takes the terms and every value of a shape as independent.
A slope and its curve can cancel almost wholly, so that may be ten times too wide. While the whole
covariance is still at hand, the true error on the training rows is compared with that one.
"""

from collections.abc import Sequence

import numpy as np

from foldwise.columns.inputs import LabelInput
from foldwise.inference.importance import UsedRows
from foldwise.model.evaluator import Evaluator, Rows
from foldwise.model.interpreting.gradients import Gradients, delta_errors, means_and_slopes
from foldwise.model.schema import ModelData
from foldwise.numerics.arrays import Array

_ROWS, _STEP = 1000, 1e-5
_ALSO_UNSHAPED = 20  # in a model of up to so many inputs; a link lets shapes bear on those too


def effect_scales(model: ModelData, sample: UsedRows, roots: Sequence[Array]) -> tuple[float, ...]:
    """One for each feature. `roots` are the terms' and then each shape's, (..., margins, rank)."""
    root = np.concatenate([own.reshape(-1, *own.shape[-2:]) for own in roots])
    evaluator, w = Evaluator(model), sample.weights[:_ROWS]
    values = [sample.values(model, position)[:_ROWS] for position in range(len(model.inputs))]
    gradients = Gradients(evaluator, Rows(len(w), values))

    def gradient(position: int, cells: Array) -> Array:
        rows = Rows(len(w), [cells if i == position else own for i, own in enumerate(values)])
        slopes = means_and_slopes(model, evaluator.margins(rows))[1]
        found = gradients.of(rows, {position}, w[:, None] * slopes.reshape(len(w), -1))
        return found.reshape(len(found), -1, model.margins)

    scales = np.ones(len(model.features))
    shaped = {axis.input for shape in model.shapes for axis in shape.axes}
    for position in range(len(scales)) if len(scales) <= _ALSO_UNSHAPED else shaped:
        entry, x = model.inputs[position], values[position]
        if isinstance(entry, LabelInput):
            ends = np.zeros_like(x), np.full_like(x, 1 + np.argmax([*entry.shares[1:], 0]))
        else:
            ends = x - _STEP * entry.scale, x + _STEP * entry.scale
        change = gradient(position, ends[1]) - gradient(position, ends[0])
        exact = np.linalg.norm(np.tensordot(change, root, ([0, 2], [0, 1])))
        rough = np.linalg.norm(delta_errors(model, change.transpose(1, 2, 0)))
        if exact > 0 and rough > 0:
            scales[position] = float(f"{exact / rough:.3g}")
    return tuple(scales.tolist())
