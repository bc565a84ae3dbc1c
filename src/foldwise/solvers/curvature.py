"""What Newton's method believes about each model's curvature, and the step that follows from it.

A belief is a Hessian that many models may share, rescaled by each model's mean curvature and
corrected by its own recent steps (BFGS).
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from foldwise.engine.memory import NARROW
from foldwise.engine.training_set import Stack, TrainingSet, first_alike, runs
from foldwise.numerics.arrays import EPSILON, Array
from foldwise.numerics.inverse_root import inverse_root
from foldwise.numerics.spectrum import Spectrum
from foldwise.penalties.penalty import Penalty
from foldwise.system.threads import map_slices, parallel_map

SECANTS = 6
# Up to this many parameters, solving each model's system afresh beats sharing a decomposition.
SMALL = 40
# Above this many, Cholesky factors are worth keeping. A decomposition costs as much as a dozen.
_LARGE, _FACTORS_PER_SPECTRUM = 200, 12
_GAIN_DRIFT = 1.15  # a factor serves while the mean curvature is within this ratio of its own


@dataclass(eq=False)
class Hessian:
    """Divided by the mean curvature where it was taken. A wide design has only the diagonal."""

    matrix: Array
    shared: bool = True  # by enough models to be worth a decomposition for every penalty
    each_output: "Hessian | None" = None  # beside a diagonal, where only the outputs are too many
    _spectra: dict[bytes, Spectrum] = field(default_factory=dict)
    _roots: dict[bytes, tuple[float, Array]] = field(default_factory=dict)

    @classmethod
    def at_null(cls, train: TrainingSet) -> "Hessian":
        mixing = train.family.null_curvature(train.target_means)
        if has_hessians(train):
            assert train.gram is not None
            return cls(np.kron(mixing, train.gram))
        has_gram = train.outputs > 1 and isinstance(train.gram, np.ndarray)
        each_output = cls(np.asarray(train.gram)) if has_gram else None
        return cls(np.kron(mixing.diagonal(), train.sizes), each_output=each_output)

    def spectrum(self, free: Array, factor: Array) -> Spectrum:
        key = free.tobytes() + factor.tobytes()
        if key not in self._spectra:
            self._spectra[key] = Spectrum.of(self.matrix[np.ix_(free, free)], factor[free])
        return self._spectra[key]

    def prefers_factors(self, strengths: Array) -> bool:
        few = len(set(strengths.tolist())) <= _FACTORS_PER_SPECTRUM
        return len(self.matrix) > _LARGE and few and not self._spectra

    def solve(self, right: Array, gain: float, free: Array, penalty: Penalty) -> Array:
        """Rows of about (gain·H + diag(ridge))⁻¹ right, on `free` alone, for one penalty."""
        [ridge] = penalty.ridge
        # Threads differ in strength or profile, so no two of them write the same entry.
        key = b"".join(part.tobytes() for part in (free, ridge, penalty.strength, penalty.profile))
        known, root = self._roots.get(key, (0.0, right))
        if not known / _GAIN_DRIFT < gain < known * _GAIN_DRIFT:
            matrix = self.matrix[free][:, free]
            matrix.flat[:: len(matrix) + 1] += (
                16 * EPSILON * (np.abs(matrix.diagonal()) + EPSILON) + ridge[free] / gain
            )
            known, root = self._roots[key] = gain, inverse_root(matrix)
        return np.asarray(right @ root.T @ root / known)


def has_hessians(train: TrainingSet) -> bool:
    return train.gram is not None and train.outputs * len(train.sizes) <= NARROW


@dataclass
class Curvature:
    hessians: Array  # of Hessian objects, one for each model
    steps: list[Array] = field(default_factory=list)  # oldest first; zeros where a model has none
    changes: list[Array] = field(default_factory=list)  # of the gradient, over those steps

    @classmethod
    def at_null(cls, trains: Sequence[TrainingSet], stack: Stack) -> "Curvature":
        hessians = np.empty(len(stack), object)
        for position, models in stack.by_train():
            hessians[models] = Hessian.at_null(trains[position])
        return cls(hessians)

    def __getitem__(self, models: Array | slice) -> "Curvature":
        steps, changes = ([pair[models] for pair in kept] for kept in (self.steps, self.changes))
        return Curvature(self.hessians[models], steps, changes)

    @property
    def diagonal(self) -> bool:
        return bool(self.hessians[0].matrix.ndim == 1)

    def learn(self, step: Array, change: Array, usable: Array) -> None:
        """It takes both arrays over."""
        if usable.any():
            step[~usable] = change[~usable] = 0
            self.steps = [*self.steps[1 - SECANTS :], step]
            self.changes = [*self.changes[1 - SECANTS :], change]

    def forget(self, models: Array) -> None:
        if len(models) == len(self.hessians):
            self.steps, self.changes = [], []
        for pair in [*self.steps, *self.changes]:
            pair[models] = 0

    def step(self, b: Array, gradient: Array, gain: Array, stack: Stack) -> tuple[Array, Array]:
        """Each model's step, and its length in the norm of the curvature (the Newton decrement).

        `gradient` is that of the loss and the ridge; `gain` is the mean curvature.
        """
        if not self.diagonal:
            return self._step(b, gradient, gain, stack)
        step, decrement = np.empty_like(b), np.empty(len(b))

        def fill(some: slice) -> None:
            with np.errstate(all="ignore"):  # the caller looks for steps that are not finite
                own = b[some], gradient[some], gain[some], stack[some]
                step[some], decrement[some] = self[some]._step(*own)

        map_slices(fill, *b.shape)
        return step, decrement

    def _step(self, b: Array, gradient: Array, gain: Array, stack: Stack) -> tuple[Array, Array]:
        breaks = ~stack.penalty.is_smooth
        if not breaks.any():
            return self._smooth_step(gradient, gain, stack, stack.free)
        if self.diagonal:
            return self._orthant_step(b, gradient, gain, stack)
        if breaks.all():
            return self._active_set_step(b, gradient, gain, stack)
        step, decrement = np.empty_like(b), np.empty(len(b))
        for some in (np.flatnonzero(breaks), np.flatnonzero(~breaks)):
            step[some], decrement[some] = self[some].step(
                b[some], gradient[some], gain[some], stack[some]
            )
        return step, decrement

    def _smooth_step(
        self, gradient: Array, gain: Array, stack: Stack, moving: Array
    ) -> tuple[Array, Array]:
        """The two-loop recursion, on the `moving` parameters."""
        pairs = list(zip(self.steps, self.changes, strict=True))
        if moving is not stack.free:
            pairs = [(step * moving, change * moving) for step, change in pairs]
        direction, spare, shares = -gradient * moving, np.empty_like(gradient), []
        for step, change in reversed(pairs):
            measured = np.vecdot(step, change)
            inverse = (measured > 0) / np.maximum(measured, 1e-300)
            share = inverse * np.vecdot(step, direction)
            direction -= np.multiply(share[:, None], change, out=spare)
            shares.append((share, inverse))
        if self.diagonal:
            direction = self._diagonal_solve(direction, gain, stack, pairs)
        else:
            direction = self._solve(direction, gain, stack)
        for (step, change), (share, inverse) in zip(pairs, reversed(shares), strict=True):
            left = share - inverse * np.vecdot(change, direction)
            direction += np.multiply(left[:, None], step, out=spare)
        direction *= moving
        return direction, np.sqrt(np.abs(np.vecdot(direction, gradient)))

    def _diagonal_solve(
        self, right: Array, gain: Array, stack: Stack, pairs: list[tuple[Array, Array]]
    ) -> Array:
        inverse = np.array([hessian.matrix for hessian in self.hessians])
        inverse *= gain[:, None]
        inverse += stack.penalty.ridge
        np.divide(stack.free, np.maximum(inverse, 1e-300, out=inverse), out=inverse)
        by_output = self.hessians[0].each_output and stack.penalty.is_smooth.all()

        def solve(x: Array) -> Array:
            return self._by_output(x, gain, stack) if by_output else x * inverse

        solved = solve(right)
        if pairs:  # either way misjudges the size, so match it to the newest step
            step, change = pairs[-1]
            measured, assumed = np.vecdot(step, change), np.vecdot(change, solve(change))
            solved *= np.where(measured > 0, measured / assumed, 1)[:, None]
        return solved

    def _by_output(self, right: Array, gain: Array, stack: Stack) -> Array:
        """As if the classes were unrelated, but with the terms' correlations."""
        solved, penalty = np.zeros_like(right), stack.penalty
        for models in runs(first_alike(np.array(list(map(id, self.hessians))), penalty.profile)):
            hessian = self.hessians[models[0]].each_output
            terms, outputs = len(hessian.matrix), right.shape[1] // len(hessian.matrix)
            spectrum = hessian.spectrum(np.ones(terms, bool), penalty.factors(models[0])[:terms])
            each = (own[models].repeat(outputs) for own in (gain, penalty.strength))
            found = spectrum.solve(right[models].reshape(-1, terms), *each)
            solved[models] = found.reshape(len(models), -1)
        return np.asarray(solved * stack.free)

    def _solve(self, right: Array, gain: Array, stack: Stack) -> Array:
        def afresh(models: Array) -> None:
            free = stack.free[models]
            matrices = np.array([hessian.matrix for hessian in self.hessians[models]])
            if not free.all():
                matrices *= free[:, :, None] & free[:, None, :]
            diagonal = matrices.reshape(len(models), -1)[:, :: right.shape[1] + 1]
            diagonal += 16 * EPSILON * (np.abs(diagonal) + EPSILON) + ~free
            diagonal += stack.penalty[models].ridge / gain[models, None]
            scaled = right[models] / gain[models, None]
            solved[models] = np.linalg.solve(matrices, scaled[..., None])[..., 0]

        def by_factor(models: Array) -> None:
            hessian, free = self.hessians[models[0]], stack.free[models[0]]
            own, first = np.ix_(models, free), penalty[models[:1]]
            solved[own] = hessian.solve(right[own], gain[models].mean(), free, first)

        def together(models: Array) -> None:
            hessian, free = self.hessians[models[0]], stack.free[models[0]]
            if free.any() and hessian.prefers_factors(penalty.strength[models]):
                alike = [models[run] for run in runs(penalty.strength[models])]
                list(parallel_map(by_factor, alike))
            elif not hessian.shared:
                for model in models:
                    afresh(model[None])
            elif free.any():
                spectrum = hessian.spectrum(free, penalty.factors(models[0]))
                own = np.ix_(models, free)
                solved[own] = spectrum.solve(right[own], gain[models], penalty.strength[models])

        solved, penalty = np.zeros_like(right), stack.penalty
        if right.shape[1] <= SMALL:
            afresh(np.arange(len(right)))
        else:
            identities = np.array([id(hessian) for hessian in self.hessians])
            list(parallel_map(together, runs(first_alike(identities, stack.free, penalty.profile))))
        return solved

    def _orthant_step(
        self, b: Array, gradient: Array, gain: Array, stack: Stack
    ) -> tuple[Array, Array]:
        """OWL-QN, which needs no matrix: a smooth step among the parameters that want to move."""
        steepest = stack.penalty.subgradient(b, gradient)
        at_zero = (b == 0) & stack.penalty.breaks
        step, _ = self._smooth_step(
            steepest, gain, stack, stack.free & ~(at_zero & (steepest == 0))
        )
        step[at_zero & (step * steepest > 0)] = 0
        return step, np.sqrt(np.abs(np.vecdot(step, steepest)))

    def _active_set_step(
        self, b: Array, gradient: Array, gain: Array, stack: Stack
    ) -> tuple[Array, Array]:
        from foldwise.solvers.active_set import add_secants, descend

        count, size = b.shape
        penalty = stack.penalty
        ridge, thresholds, signs = penalty.ridge, penalty.thresholds, penalty.signs
        steps, changes = (
            np.stack(kept or [np.zeros_like(b)], axis=1) for kept in (self.steps, self.changes)
        )
        breach = np.abs(penalty.subgradient(b, gradient) * stack.free).max(axis=1)
        tolerance = 1e-5 * breach + 4e-15 * gain
        target, slope = b.copy(), gradient.copy()

        def solve(models: Array) -> None:
            lower, active = np.empty((size, size)), np.empty(size, np.int64)
            for m in models:
                matrix = self.hessians[m].matrix * gain[m]
                # Where the loss is flat, this bounds the step. It fades as the optimum nears.
                matrix.flat[:: size + 1] += tolerance[m]
                add_secants(matrix, ridge[m], steps[m], changes[m])
                problem = matrix, ridge[m], thresholds[m], signs, stack.free[m]
                descend(*problem, target[m], slope[m], tolerance[m], lower, active, 0)

        tasks = np.array_split(np.arange(count), 1 if size <= SMALL else min(count, 8))
        list(parallel_map(solve, tasks))
        step = target - b
        return step, np.sqrt(np.abs(np.vecdot(step, slope - gradient)))
