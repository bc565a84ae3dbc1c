"""Learning how much to shrink each group of columns, from the evidence (marginal likelihood).

Coefficient j has the prior N(0, vⱼ), with vⱼ = τ·sⱼ + τ′·sⱼ^2.5 for its mode's variance sⱼ: a rough
and a smooth part, whose sizes belong to the group. In each round a size is multiplied by the ratio
of how large its coefficients turned out to how large it expected them (MacKay; Fellner and Schall),
so a useless group fades. The rows are a bounded sample in memory, in single precision.
"""

from collections.abc import Callable
from enum import IntEnum

import numpy as np

from foldwise.numerics.arrays import Array
from foldwise.numerics.inverse_root import inverse_root
from foldwise.shaping.monotone.descent import descend
from foldwise.shaping.monotone.rises import Rises
from foldwise.shaping.targets import Targets

_SMOOTH_POWER = 2.5
_PULL = 0.3  # a size moves towards its kind's, as if by this many more coefficients
_FAINT = 0.03  # a prior variance below this share of the noise in a coefficient leaves it at 0
_FLAT = 1e-4  # the precision of a coefficient that has no penalty
_ODD = 2.0  # times the usual squared error
_SETTLED = 0.02  # in log likelihood: a step that promises less is not taken
_HESSIAN_EVERY, _STEPS, _LAST_STEPS = 3, 3, 7
_ROWS_PER_PRODUCT = 4096


class Kind(IntEnum):
    """Groups of one kind are expected to be of about one size."""

    STATED = 0  # its penalty is given
    NUMBER = 1
    LABEL = 2
    FLAG = 3
    CURVE = 4
    PAIR = 5


class Evidence:
    """A model whose columns, (columns, rows), come and go. Outputs share the prior, and each has
    its own Hessian; quasi-Newton steps make up for what links them."""

    def __init__(self, seen: Targets, dispersion: float) -> None:
        self.seen, self.dispersion, self.loss = seen, dispersion, 0.0
        self.x = np.zeros((0, len(seen.y)), np.float32)
        self.b = np.zeros((seen.family.outputs, 0))
        # For each column:
        self.group, self.serial = np.zeros((2, 0), int)  # its serial is its place in the group
        self.spectrum, self.ridge, self.noise = np.zeros((3, 0))
        self.inflation, self.shared_noise = np.zeros((2, 0))
        # For each group:
        self.kinds, self.sizes = np.zeros(0, int), np.zeros((2, 0))
        self.hessians: Array | None = None
        self.rises: Callable[[Evidence], Rises] | None = None  # for the columns of the moment
        self._roots: list[Array] = []

    def add(self, columns: list[Array], groups: list[tuple[Kind, Array, float]]) -> None:
        """A group has a kind, its columns' prior variances (a stated one's ridge) and a size."""
        kinds, spectra, sizes = zip(*groups, strict=True)
        counts = list(map(len, spectra))
        own, stated = np.concatenate(spectra), np.repeat(kinds, counts) == Kind.STATED
        old, self.x = len(self.x), np.concatenate([self.x, *columns], dtype=np.float32)
        known, self.hessians = self.hessians, None
        if known is not None and self.seen.family.is_quadratic:  # the old products still hold
            self.hessians = np.pad(known, ((0, 0), (0, len(own)), (0, len(own))))
            new = (self.x[old:] * self.seen.w) @ self.x.T
            self.hessians[0, old:], self.hessians[0, :, old:] = new, new.T
        self.b = np.pad(self.b, ((0, 0), (0, len(own))))
        self.group = np.r_[self.group, len(self.kinds) + np.repeat(range(len(kinds)), counts)]
        self.serial = np.concatenate([self.serial, *map(np.arange, counts)])
        self.spectrum = np.r_[self.spectrum, np.where(stated, 1, own)]
        self.ridge = np.r_[self.ridge, np.where(stated, own, np.nan)]
        # A pair can fit each cluster's own effect, and then no residual is left to show those.
        inflation = np.ones(len(own))
        if self.seen.clusters is not None and set(kinds) == {Kind.PAIR}:
            inflation = self.seen.inflation(self.x[old:], self.margins, is_fitted=False)
        self.shared_noise = np.r_[self.shared_noise, (inflation - 1) * self.dispersion]
        self.inflation = np.r_[self.inflation, inflation]
        self.noise = np.r_[self.noise, np.zeros(len(own))]
        self.kinds, self.sizes = np.r_[self.kinds, kinds], np.c_[self.sizes, [sizes, sizes]]

    def keep(self, columns: Array) -> None:
        self.x, self.b = self.x[columns], self.b[:, columns]
        for name in ["group", "serial", "spectrum", "ridge", "inflation", "shared_noise", "noise"]:
            setattr(self, name, getattr(self, name)[columns])
        if self.hessians is not None:
            self.hessians = self.hessians.compress(columns, 1).compress(columns, 2)

    @property
    def margins(self) -> Array:
        return np.asarray(self.b.astype(np.float32) @ self.x)

    @property
    def information(self) -> Array:
        """How precisely the rows alone fix each coefficient, summed over the outputs."""
        assert self.hessians is not None
        return np.asarray(np.einsum("kjj->j", self.hessians) / self.dispersion)

    @property
    def _parts(self) -> Array:
        """(2, columns): the rough and the smooth part of each prior variance."""
        return np.asarray(self.sizes[:, self.group] * self.spectrum ** np.c_[[1, _SMOOTH_POWER]])

    @property
    def precision(self) -> Array:
        stated = self.ridge / self.dispersion + _FLAT
        return np.where(np.isnan(stated), 1 / self._parts.sum(axis=0), stated)

    def learn(self, rounds: int) -> None:
        """Alternate between the coefficients and the sizes, and end with the coefficients."""
        family = self.seen.family
        for number in range(rounds + 1):
            stale = self.rises or number % _HESSIAN_EVERY == _HESSIAN_EVERY - 1
            if self.hessians is None or (stale and not family.is_quadratic):
                self.hessians = np.array(list(map(self._cross, self.seen.curvatures(self.margins))))
            precision = self.precision
            posterior = self.hessians / self.dispersion
            np.einsum("kjj->kj", posterior)[...] += precision
            self._roots = list(map(inverse_root, posterior))
            steps = _LAST_STEPS if number == rounds else _STEPS
            self._descend(precision, steps)
            if number == rounds:
                break
            # The share of each coefficient that the rows decide, and the prior does not.
            decided = sum(1 - np.einsum("ij,ij->j", r, r) * precision for r in self._roots)
            decided = np.clip(decided, 0, None)
            if not family.is_stratified:
                self.dispersion = self.seen.dispersion(self.margins, self.loss, decided.sum())
            if number == 1:
                self.inflation = self.seen.inflation(self.x, self.margins)
            self.inflation = np.maximum(self.inflation, 1 + self.shared_noise / self.dispersion)
            if not number and family.is_quadratic:
                self._measure_noise()
            doubt = self.inflation * np.maximum(self.noise / self.dispersion, 1)
            self._resize(np.square(self.b).sum(axis=0) / doubt, decided)
            faint = (self.information < _FAINT * self.precision) & (self.serial > 0)
            faint &= self.kinds[self.group] >= Kind.CURVE
            if number and faint.mean() > 0.1:
                self.keep(~faint)

    def gain(self, group: int) -> float:
        """How much the log evidence would fall without this group (the Savage–Dickey ratio)."""
        own = np.flatnonzero(self.group == group)
        total = self.b.shape[0] * np.log(self.precision[own]).sum()
        for root, b in zip(self._roots, self.b[:, own], strict=True):
            covariance, b = root[:, own].T @ root[:, own], b / np.sqrt(self.inflation[own])
            total += b @ np.linalg.solve(covariance, b) + np.linalg.slogdet(covariance)[1]
        return float(total / 2)

    def _cross(self, curvature: Array) -> Array:
        total, root = np.zeros((len(self.x),) * 2), np.sqrt(curvature)
        for start in range(0, len(root), _ROWS_PER_PRODUCT):
            rows = slice(start, start + _ROWS_PER_PRODUCT)
            piece = self.x[:, rows] * root[rows]
            total += piece @ piece.T
        return total

    def _measure_noise(self) -> None:
        """A rare level whose rows lie far off may be one outlier, and not a large effect."""
        own = np.isin(self.kinds[self.group], [Kind.LABEL, Kind.FLAG])
        squares, w = np.square(self.x[own]), self.seen.w
        errors = np.square(self.seen.residuals(self.margins)[1]).sum(axis=0)
        found = squares @ (w * errors) / (squares @ w + 1e-30)
        usual = max(w @ errors / w.sum() / self.dispersion, 1)
        beyond = np.where(found > _ODD * usual * self.dispersion, found / usual, 0)
        self.noise[own] = np.maximum(self.noise[own], beyond)

    def _resize(self, squares: Array, decided: Array) -> None:
        parts, count = self._parts, len(self.kinds)
        variances = parts.sum(axis=0)
        used = np.bincount(self.group, minlength=count) > 0
        kinds = self.kinds[used]
        for size, share in zip(self.sizes, parts / variances, strict=True):
            found = size * np.bincount(self.group, share * squares / variances, count)
            counted = np.bincount(self.group, share * decided, count)
            usual = np.exp(np.bincount(kinds, np.log(size[used])) / np.bincount(kinds).clip(1))
            size[used] = (found[used] + _PULL * usual[kinds]) / (counted[used] + _PULL)

    def _descend(self, precision: Array, steps: int) -> None:
        """Newton steps with the Hessians at hand, corrected by the steps so far (BFGS)."""

        def measure(b: Array) -> tuple[float, float, Array]:
            loss, residuals = self.seen.residuals(b.astype(np.float32) @ self.x)
            gradient = (residuals * self.seen.w) @ self.x.T / self.dispersion + precision * b
            return loss, loss / self.dispersion + np.vdot(precision * b, b) / 2, gradient

        def of_one_output(b: Array) -> tuple[float, Array]:
            _, cost, [gradient] = measure(b[None])
            return cost, gradient

        if self.rises:
            limits = 1 if self.seen.family.is_quadratic else steps, _SETTLED**0.5
            found = descend(
                of_one_output, lambda _: self._roots[0].T, self.b[0], self.rises(self), *limits
            )
            self.b = found[0][None]
            self.loss = self.seen.residuals(self.margins)[0]
            return
        self.loss, cost, gradient = measure(self.b)
        if self.seen.family.is_quadratic:  # one Newton step is exact
            self.b = self.b + self._direction(gradient, [])
            self.loss = self.seen.residuals(self.margins)[0]
            return
        history: list[tuple[Array, Array]] = []
        for _ in range(steps):
            step = self._direction(gradient, history)
            if np.vdot(step, gradient) > -_SETTLED:
                return
            for _ in range(8):
                loss, trial_cost, trial_gradient = measure(self.b + step)
                if trial_cost < cost:
                    break
                step /= 3
            else:
                return
            if np.vdot(step, trial_gradient - gradient) > 0:
                history.append((step, trial_gradient - gradient))
            self.b, self.loss, cost, gradient = self.b + step, loss, trial_cost, trial_gradient

    def _direction(self, gradient: Array, history: list[tuple[Array, Array]]) -> Array:
        if not history:
            return -np.array([r.T @ (r @ g) for r, g in zip(self._roots, gradient, strict=True)])
        *earlier, (step, change) = history
        measured = np.vdot(step, change)
        share = np.vdot(step, gradient) / measured
        direction = self._direction(gradient - share * change, earlier)
        return np.asarray(direction - (share + np.vdot(change, direction) / measured) * step)
