"""The loss near one point, as a pass sums it; and solving with it under a penalty."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from foldwise.engine.absorbing.level_sums import LevelSystem
from foldwise.fitting.wide import Wide
from foldwise.numerics.arrays import Additive, Array, Sparse
from foldwise.numerics.inverse_root import inverse_root

_TOLERANCE, _DAMPING = 1e-10, 1e-9


@dataclass(frozen=True)
class Information(Additive):
    """XᵀWX for one output. The long labels' own block is diagonal, but for `links` between them."""

    border: Array
    edge: Array  # (levels, border)
    levels: Array
    # Above the diagonal; 0 with fewer than two long labels. With a text, it is the whole block.
    links: Sparse | Wide | int

    @property
    def diagonal(self) -> Array:
        return np.concatenate([self.border.diagonal(), self.levels])

    def times(self, b: Array) -> Array:
        own, levels = b[: len(self.border)], b[len(self.border) :]
        below = self.edge @ own + self.levels * levels
        if isinstance(self.links, Wide):
            below = self.edge @ own + self.links.times(levels)
        elif not isinstance(self.links, int):
            below += self.links @ levels + self.links.T @ levels
        return np.concatenate([self.border @ own + levels @ self.edge, below])

    def take(self, parameters: Array) -> "Information":
        """For some parameters, with those of the border first."""
        own = parameters[parameters < len(self.border)]
        levels, links = parameters[len(own) :] - len(self.border), self.links
        if isinstance(links, Wide):
            links = links.take(levels) if len(levels) else 0
        elif not isinstance(links, int):
            links = links[levels][:, levels]
        return Information(
            self.border.take(own, 0).take(own, 1),
            self.edge.take(levels, 0).take(own, 1),
            self.levels[levels],
            links,
        )


@dataclass(frozen=True)
class Quadratic(Additive):
    """Weighted sums over rows. Outputs are taken as unrelated, and later steps make up for that."""

    loss: float
    pearson: float  # Σ w (y − μ)² / V(μ)
    gradient: Array  # (outputs, parameters)
    information: Array | int  # of `Information`, for each output; 0 if it was not measured

    def moved(self, step: Array) -> "Quadratic":
        assert not isinstance(self.information, int)
        change = np.array([own.times(s) for own, s in zip(self.information, step, strict=True)])
        loss = self.loss + float(np.vdot(step, self.gradient + change / 2))
        pearson = self.pearson * max(loss, 0) / self.loss if self.loss > 0 else self.pearson
        return Quadratic(loss, pearson, self.gradient + change, self.information)

    def take(self, parameters: Array) -> "Quadratic":
        assert not isinstance(self.information, int)
        information = np.array([own.take(parameters) for own in self.information])
        return replace(self, gradient=self.gradient[:, parameters], information=information)


class Factor:
    """The inverse of one output's information plus a ridge, with the long labels eliminated."""

    def __init__(
        self, information: Information, ridge: Array, widths: Sequence[int], dtype: type = float
    ) -> None:
        """`widths` are those of the terms after the border. `dtype` is that of `root`."""
        count, self._links, self._widths = len(information.border), information.links, widths
        self._ridge, self._diagonal = ridge[count:], information.levels
        self.weights = information.levels + ridge[count:]
        self.inverse = np.divide(1, self.weights, 0 * self.weights, where=self.weights > 0)
        schur = information.border.copy()
        self.across = information.edge  # each column of the border, regressed on the levels
        if isinstance(self._links, Wide):
            self.across, freedom = self._links.regress(self._ridge, self._diagonal, self.across)
            self._share_out(freedom)
            # In this form the solver's error counts only as its square, and never below 0.
            pushed = self._links.times(self.across) + self._ridge[:, None] * self.across
            half = (information.edge - pushed / 2).T @ self.across
            schur -= half + half.T
        elif len(self.weights):
            self.across = self._solve_levels(information.edge)
            schur -= information.edge.T @ self.across
        np.einsum("jj->j", schur)[...] += ridge[:count]
        self.root = inverse_root(
            schur.astype(dtype, copy=False)
        )  # RᵀR is the border's block of the inverse

    def _share_out(self, freedom: Array) -> None:
        """Words that go together have less freedom than their diagonal says. Each term's is scaled
        to the sum that was measured."""
        starts, alone = np.cumsum([0, *self._widths[:-1]]), self._diagonal * self.inverse
        shares = np.add.reduceat(freedom, starts) / (np.add.reduceat(alone, starts) + 1e-300)
        lost = alone * (1 - np.repeat(shares.clip(0.01, 1), self._widths))
        self.inverse += np.divide(lost, self._ridge, 0 * lost, where=self._ridge > 0)

    def _solve_levels(self, right: Array) -> Array:
        if isinstance(self._links, Wide):
            return self._links.solve(self._ridge, self._diagonal, right, None)
        if isinstance(self._links, int):
            return np.asarray(self.inverse[:, None] * right)
        return self._system.solve(right, _TOLERANCE**2 * self.inverse @ np.square(right))

    @cached_property
    def _system(self) -> LevelSystem:
        # Two fixed effects share a constant, along which rounding would grow without bound.
        return LevelSystem(self.weights * (1 + _DAMPING), self._links, self._widths[0])

    def solve(self, right: Array) -> Array:
        own, levels = right[: len(self.root)], right[len(self.root) :]
        border = self.root.T @ (self.root @ (own - levels @ self.across).astype(self.root.dtype))
        return np.concatenate(
            [border, self._solve_levels(levels[:, None])[:, 0] - self.across @ border]
        )

    @cached_property
    def whole_root(self) -> Array:
        """(parameters, border): a root of the inverse, less what each level has by itself."""
        return np.concatenate([self.root.T, -self.across.astype(self.root.dtype) @ self.root.T])

    @property
    def variances(self) -> Array:
        """The inverse's diagonal. Links between long labels add a little that is left out."""
        own = np.einsum("ij,ij->j", self.root, self.root)
        if not len(self.weights):
            return np.asarray(own)
        through = self.whole_root[len(own) :]
        return np.concatenate([own, self.inverse + np.einsum("ij,ij->i", through, through)])
