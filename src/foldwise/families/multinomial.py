"""One of several classes: softmax regression, with a margin for every class."""

import functools
from collections.abc import Sequence

import numpy as np

from foldwise.families.categorical import Categorical
from foldwise.families.family import MODELS_TO_VECTORISE
from foldwise.numerics.arrays import EPSILON, Array
from foldwise.numerics.logits import log_softmax
from foldwise.numerics.ops import Ops, V, exp
from foldwise.numerics.workspace import scratch


class Multinomial(Categorical):
    """loss = log Σₖ exp(zₖ) − z_y"""

    def __init__(self, classes: int) -> None:
        self.classes = self.outputs = classes

    def differentiate(self, z: Array, y: Array, w: Array) -> tuple[Array, Array]:
        own = np.arange(len(y)), y.astype(np.intp)
        z -= functools.reduce(np.maximum, z.swapaxes(0, 1))[:, None]
        margin = z[own]
        np.exp(z, out=z)
        total = np.einsum("ikm->im", z)
        z /= total[:, None]
        squares = np.square(z, out=scratch("loss", z.shape, z.dtype))
        squares = (w @ squares.reshape(len(z), -1)).reshape(self.outputs, -1).sum(axis=0)
        z[own] -= 1
        return w @ (np.log(total) - margin), self._mean_curvature(squares, w)

    def differentiate_compiled(self, z: Array, y: Array, w: Array) -> tuple[Array, Array]:
        from foldwise.families.compiled_losses import multinomial

        if z.shape[2] < MODELS_TO_VECTORISE:
            return self.differentiate(z, y, w)
        loss, squares = multinomial(z, y, w)
        return loss, self._mean_curvature(squares, w)

    def _mean_curvature(self, squares: Array, w: Array) -> Array:
        """Over the classes, from the weighted sum of their squared probabilities."""
        return np.asarray(np.maximum(w.sum() - squares, 1e-6 * w.sum()) / self.outputs)

    def losses(self, z: Array, y: Array) -> Array:
        return np.asarray(-log_softmax(z)[np.arange(len(y)), y.astype(np.intp)])

    def curvature(self, z: Array, y: Array) -> Array:
        p, own = self.coupling(z), np.arange(self.outputs)
        second = -p[:, :, None] * p[:, None]
        second[:, own, own] = 0
        second[:, own, own] = -second.sum(axis=2)  # p(1 − p), without subtracting from 1
        return np.asarray(second)

    def coupling(self, z: Array) -> Array:
        return np.asarray(np.exp(log_softmax(z)))

    def inverse_link(
        self, ops: Ops[V], z: Sequence[V], labels: Sequence[str], threshold: float
    ) -> list[V]:
        peak, *z = ops.step("peak", [ops.call("greatest", *z), *z])  # so no exponent is above 0
        best = ops.first_label([ops.operate(x, ">=", peak) for x in z], labels)
        shares = [exp(ops, ops.operate(x, "-", peak)) for x in z]
        best, whole, *shares = ops.step("odds", [best, ops.total(shares), *shares])
        return [best, *(ops.operate(share, "/", whole) for share in shares)]

    def null_curvature(self, means: Array) -> Array:
        curvature = np.diag(means) - np.outer(means, means)
        return np.asarray(curvature / max(curvature.diagonal().mean(), EPSILON))

    def hold_fixed(self, free: Array, means: Array, unpenalised: Array) -> None:
        # Adding the same to every class changes nothing, so one class is held at zero.
        free[np.argmax(means > 0), unpenalised] = False
        free[means == 0] = False
