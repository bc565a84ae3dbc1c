"""Linear ridge paths on a wide design, where every penalty shares one Krylov space.

With the terms scaled so that the penalty is α·I, Lanczos's method builds an orthonormal basis V of
{c, Gc, G²c, …} in which the Gram matrix G is a tridiagonal T. Adding α·I changes neither, so
b = V (T + α·I)⁻¹ |c| e₁ for every α. A pass carries one vector for each fold, not for each model,
and there are never more passes than rows.
"""

from dataclasses import dataclass, field

import numpy as np

from foldwise.engine.costs import RowCost
from foldwise.engine.training_set import Stack, TrainingSet, first_alike, runs
from foldwise.numerics.arrays import Array
from foldwise.solvers.solution import Solution, Status

# Each term of an unusual size costs about a pass, which Newton's diagonal Hessian would save.
_MOST_UNUSUAL_TERMS, _USUAL_RATIO = 50, 2.0
_FEWEST_STEPS, _MOST_STEPS = 20, 500


@dataclass
class _Path:
    """The models of one training set that differ in strength alone."""

    train: TrainingSet
    models: Array
    ridge: Array
    scale: Array  # 1/√factor for the penalised terms, and 0 for the others
    basis: Array  # (steps, terms), filled as it grows
    diagonal: list[float] = field(default_factory=list)
    lengths: list[float] = field(default_factory=list)  # |c|, then T's other diagonal

    def __post_init__(self) -> None:
        self.null, self.null_gradient = self.train.null_model(), self.train.null_gradient()
        self._extend(-self.null_gradient * self.scale)
        self.pivots = np.full(len(self.ridge), np.inf)  # the last of each T + α·I
        self.residuals = np.full(len(self.ridge), self.lengths[0] / self.train.unit)

    def _extend(self, vector: Array) -> None:
        length = float(np.linalg.norm(vector))
        self.basis[len(self.lengths)] = vector / (length or 1)
        self.lengths.append(length)

    def solved(self, tolerance: float) -> Array:
        """The curvature is at least α, which bounds the Newton decrement."""
        return np.asarray(self.residuals <= tolerance * np.sqrt(np.minimum(self.ridge, 1)))

    def probe(self) -> Array:
        """The point whose gradient gives G times the newest vector."""
        return np.asarray(self.null + self.train.unit * self.scale * self.basis[len(self.diagonal)])

    def advance(self, gradient: Array) -> None:
        product = (gradient - self.null_gradient) * self.scale / self.train.unit
        known = self.basis[: len(self.lengths)]
        self.diagonal.append(float(known[-1] @ product))
        self.pivots = self.diagonal[-1] + self.ridge - self.lengths[-1] ** 2 / self.pivots
        for _ in range(2):  # one round of Gram-Schmidt loses orthogonality; two do not
            product -= (known @ product) @ known
        self._extend(product)
        self.residuals *= self.lengths[-1] / np.abs(self.pivots)

    def coefficients(self) -> Array:
        if not (steps := len(self.diagonal)):
            return np.tile(self.null, (len(self.ridge), 1))
        values, vectors = np.linalg.eigh(np.diag(self.diagonal) + np.diag(self.lengths[1:-1], -1))
        along = self.lengths[0] * vectors[0] / (np.maximum(values, 0) + self.ridge[:, None])
        return np.asarray(self.null + (along @ vectors.T) @ self.basis[:steps] * self.scale)


def ridge_paths(cost: RowCost, stack: Stack, solution: Solution, tolerance: float) -> Array:
    """Fill in `solution`, which holds the starts. Return the models that are still to solve."""
    penalty = stack.penalty
    is_ridge = penalty.is_smooth & (penalty.strength > 0)
    groups = [
        models
        for models in runs(first_alike(stack.train, is_ridge, penalty.profile, stack.free))
        if is_ridge[models[0]] and len(models) > 1 and _suits(cost, stack, models[0])
    ]
    steps = min(_MOST_STEPS, cost.memory.basis_vectors(stack.free.shape[1]) // max(1, len(groups)))
    paths = []
    for models in groups if steps >= _FEWEST_STEPS else []:
        factors, train = penalty.factors(models[0]), cost.trains[stack.train[models[0]]]
        scale = (stack.free[models[0]] & (factors > 0)) / np.sqrt(np.where(factors, factors, 1))
        basis = np.empty((steps + 1, len(scale)))
        paths.append(_Path(train, models, penalty.strength[models], scale, basis))
    for _ in range(steps):
        if not (moving := [path for path in paths if not path.solved(tolerance).all()]):
            break
        probes = np.array([path.probe() for path in moving])
        found = cost.evaluate(probes, stack[np.array([path.models[0] for path in moving])])
        for path, gradient in zip(moving, found.gradient, strict=True):
            path.advance(gradient)
    for path in paths:
        status = np.where(path.solved(tolerance), Status.CONVERGED, Status.OUT_OF_ITERATIONS)
        passes = np.full(len(status), len(path.diagonal))
        solution[path.models] = Solution(path.coefficients(), status, path.residuals, passes)
    return np.flatnonzero(~solution.converged)


def _suits(cost: RowCost, stack: Stack, model: int) -> bool:
    """Only the constant may go unpenalised, as it alone is orthogonal to the other terms."""
    free, train = stack.free[model, 1:], cost.trains[stack.train[model]]
    factors = stack.penalty.factors(model)[1:][free]
    if not len(factors) or not factors.all():
        return False
    sizes = train.sizes[1:][free] / factors
    usual = np.median(sizes)
    unusual = (sizes > usual * _USUAL_RATIO) | (sizes < usual / _USUAL_RATIO)
    return bool(unusual.sum() <= _MOST_UNUSUAL_TERMS)
