"""Costs, gradients and gradient descent in your own units, for learning how a fit works.

Nothing is centred, scaled or penalised here. The losses and the descent are those of `fit`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from foldwise.engine.costs import Evaluation
from foldwise.engine.fold_map import FoldMap
from foldwise.engine.training_set import Stack, TrainingSet
from foldwise.errors import InputError
from foldwise.families import Binomial, Family, Gaussian
from foldwise.notes import series
from foldwise.numerics.arrays import Array
from foldwise.numerics.logits import sigmoid
from foldwise.penalties.elastic_net import ElasticNet
from foldwise.solvers.descent import gradient_descent
from foldwise.solvers.solution import Status

__all__ = ["Cost", "Descent", "Gradient", "sigmoid"]

LossName = Literal["squared_error", "cross_entropy", "sigmoid_squared_error"]


class Gradient(NamedTuple):
    w: Array
    b: float


@dataclass(frozen=True)
class Descent:
    """Step 0 is the start. A run of over 10,000 steps keeps evenly spaced ones, and the last."""

    steps: Array
    w: Array  # (steps, columns)
    b: Array
    costs: Array
    status: str  # converged, out_of_iterations or diverged


class Cost:
    """J(w, b): the mean loss of the rows, each with the margin z = x·w + b.

    `x` holds a number, or a row of numbers, for each value of `y`. The losses are
    squared_error, ½ (z − y)²; cross_entropy, −y log σ(z) − (1 − y) log(1 − σ(z)); and
    sigmoid_squared_error, ½ (σ(z) − y)². With `bias=False`, descent leaves b where it starts.
    """

    def __init__(
        self, x: ArrayLike, y: ArrayLike, loss: LossName = "squared_error", *, bias: bool = True
    ) -> None:
        if loss not in get_args(LossName):
            raise InputError.saying(
                "The loss must be {choices}; got {loss!r}.",
                choices=series(get_args(LossName), "or"),
                loss=loss,
            )
        x, self.y = _finite("x", x), _finite("y", y)
        if self.y.ndim != 1 or x.ndim not in (1, 2) or len(x) != len(self.y) or not x.size:
            raise InputError.saying(
                "x needs a number or a row for each value of y; their shapes are {x} and {y}.",
                x=x.shape,
                y=self.y.shape,
            )
        if loss != "squared_error" and not np.isin(self.y, (0, 1)).all():
            raise InputError.saying("For {loss}, every y must be 0 or 1.", loss=loss)
        self.x, self.loss, self.bias = x.reshape(len(x), -1), loss, bias
        self._rows = _Rows(np.column_stack([np.ones(len(x)), self.x]), self.y, _LOSSES[loss])
        self._free = np.r_[bias, np.ones(self.x.shape[1], bool)]

    def predict(self, w: ArrayLike, b: float = 0.0) -> Array:
        """Each row's z, or its probability σ(z)."""
        z = np.asarray(self._rows.design @ self._parameters(w, b))
        return z if self.loss == "squared_error" else sigmoid(z)

    def value(self, w: ArrayLike, b: float = 0.0) -> float:
        return float(self._rows.at(self._parameters(w, b)[None]).loss[0])

    def gradient(self, w: ArrayLike, b: float = 0.0) -> Gradient:
        """∂J/∂w and ∂J/∂b."""
        slopes = self._rows.at(self._parameters(w, b)[None]).gradient[0]
        return Gradient(slopes[1:], float(slopes[0]))

    def curvature(self, w: ArrayLike = 0.0, b: float = 0.0) -> Array:
        """The second derivatives, in the order of w and then b, if there is a bias."""
        design = self._rows.design
        bend = self._rows.loss.curvature(
            (design @ self._parameters(w, b))[:, None, None], self.y
        ).ravel()
        if self.loss == "sigmoid_squared_error":
            p = self.predict(w, b)
            bend = bend + (p - self.y) * p * (1 - p) * (1 - 2 * p)
        free = np.roll(design, -1, axis=1) if self.bias else self.x
        return np.asarray(free.T * bend @ free / len(free))

    def rate_limit(self, w: ArrayLike = 0.0, b: float = 0.0) -> float:
        """2 / (the largest curvature here). On squared error, any larger rate diverges."""
        steepest = float(np.linalg.eigvalsh(self.curvature(w, b))[-1])
        return 2 / steepest if steepest > 0 else np.inf

    def descend(
        self,
        w: ArrayLike = 0.0,
        b: float = 0.0,
        *,
        learning_rate: float | None = None,
        steps: int = 1000,
        tolerance: float = 1e-9,
    ) -> Descent:
        """Descend from (w, b) until every slope, relative to the size of the data, is tiny.

        With no learning rate, each step's length is chosen. Divergence is a status, not an error.
        """
        if not isinstance(steps, int | np.integer) or steps < 1:
            raise InputError.saying(
                "steps must be a whole number of 1 or more; got {steps!r}.", steps=steps
            )
        if learning_rate is not None and not 0 < learning_rate < np.inf:
            raise InputError.saying(
                "learning_rate must be a number above 0; got {rate!r}.", rate=learning_rate
            )
        start, nothing = self._parameters(w, b)[None], np.zeros(1)
        no_penalty = ElasticNet.sharing(nothing, nothing, np.zeros(start.size))
        stack = Stack(np.zeros(1, int), no_penalty, self._free[None])
        with np.errstate(over="ignore", invalid="ignore"):
            found = gradient_descent(self._rows, stack, start, tolerance, learning_rate, steps)
        history, status = found.history, Status(found.status[0]).name.lower()
        assert history is not None
        path, costs = np.array(history.parameters), np.array(history.costs)
        return Descent(np.array(history.iterations), path[:, 1:], path[:, 0], costs, status)

    def _parameters(self, w: ArrayLike, b: float) -> Array:
        weights, bias, columns = _finite("w", w).ravel(), _finite("b", b), self.x.shape[1]
        if len(weights) not in (1, columns) or bias.size != 1:
            raise InputError.saying(
                "w needs one number for each column of x ({columns}), and b one.", columns=columns
            )
        return np.append(bias, np.broadcast_to(weights, columns))


def _finite(name: str, values: ArrayLike) -> Array:
    try:
        array = np.array(values, float)
    except (TypeError, ValueError):
        raise InputError.saying(
            "{name} must hold only numbers, in rows of equal length.", name=name
        ) from None
    if not np.isfinite(array).all():
        raise InputError.saying("{name} holds a missing or infinite value.", name=name)
    return array


class _SigmoidSquaredError(Gaussian):
    """½ (σ(z) − y)². It is not convex, so `fit` never uses it."""

    def differentiate(self, z: Array, y: Array, w: Array) -> tuple[Array, Array]:
        slope = Binomial().curvature(z, y)[:, 0]  # σ′(z)
        z[...] = sigmoid(z)
        loss, _ = super().differentiate(z, y, w)
        z *= slope
        return loss, w @ slope[:, 0] ** 2

    def curvature(self, z: Array, y: Array) -> Array:
        """Without the part that depends on y."""
        return np.asarray(Binomial().curvature(z, y) ** 2)


_LOSSES: dict[str, Family] = {
    "squared_error": Gaussian(),
    "cross_entropy": Binomial(),
    "sigmoid_squared_error": _SigmoidSquaredError(),
}


@dataclass(frozen=True)
class _Rows:
    """The solvers' `Cost`, on a design that is not standardised. The bias comes first."""

    design: Array
    y: Array
    loss: Family

    @cached_property
    def trains(self) -> Sequence[TrainingSet]:
        """The summaries that descent measures its progress against."""
        rows, terms = self.design.shape
        ones, shifted = np.ones(terms), self.y - self.y.mean()
        unchanged = FoldMap(sparse.eye_array(terms), 0 * ones, ones, ones > 0, np.zeros(0), ())
        sizes, cross = np.square(self.design).mean(axis=0), self.design.T @ shifted[:, None] / rows
        return [
            TrainingSet(
                Gaussian(),
                ones[:1],
                unchanged,
                rows,
                rows,
                1,
                sizes,
                None,
                cross,
                float(shifted.var()),
            )
        ]

    def evaluate(self, b: Array, stack: Stack, *, rough: bool = False) -> Evaluation:
        return self.at(b)

    def at(self, b: Array) -> Evaluation:
        z, count = (self.design @ b.T)[:, None], len(self.y)
        loss, curvature = self.loss.differentiate(z, self.y, np.ones(count))
        return Evaluation(loss / count, z[:, 0].T @ self.design / count, curvature / count)
