"""A quantile of a number, by a pinball loss whose corner is rounded so that Newton's method works.

The rounding is a convolution with a logistic kernel (after Fernandes, Guerre and Horta 2021).
"""

import math
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import ClassVar, Self

import numpy as np

from foldwise.families.gaussian import Gaussian
from foldwise.messages import say
from foldwise.numerics.arrays import Array
from foldwise.numerics.logits import sigmoid

_NORMAL = NormalDist()
# In local standard deviations of the errors. The first keeps a stated model within a small fraction
# of a standard error of the exact one: 0.1 on Engel's table, against R's quantreg.
_STATED_WIDTH, _BANDWIDTH = 0.005, 0.5
_LEAST_SPARSITY = 0.05  # of the usual error, for targets with ties
_NEAR, _FAINT, _WILD = 0.9, 1e-3, 0.04


@dataclass(frozen=True)
class Quantile(Gaussian):
    """For the error r = y − z and the quantile τ, loss = τ r + width · log(1 + exp(−r / width)).

    With a width of 0 the loss is exact, and only scores. So few rows lie within `width` that the
    `expected` curvature is a wider kernel's. Its `near` part is logistic, for Powell's standard
    errors. Its `far` part falls only as 1 / |r|, so that steps stay short where no row is near.
    """

    quantile: float = 0.5
    sparsity: float = 1.0  # one over the errors' density at the quantile
    width: float = 0.0
    bandwidth: float = 1.0
    near: float = 1.0
    far: float = 0.01
    unevenness: float = 1.0  # how much noisier the average row is than `sparsity` says
    is_expected: bool = False

    task, other_links, score_factor = "quantile", (), 1.0
    loss_name = say("pinball loss")
    score_names: ClassVar = {
        "loss": say("Pinball loss"),
        "d2": say("Loss explained"),
        "below": say("Share below"),
    }
    is_quadratic = estimates_dispersion = null_has_sums = null_allows_for_offset = False
    is_learned, rough_reach, default_errors = True, 0.0, "hc3"

    @property
    def expected(self) -> Self:
        return replace(self, is_expected=True)

    @property
    def exact(self) -> Self:
        return replace(self, width=0.0)

    @property
    def dispersion(self) -> float:
        return self.quantile * (1 - self.quantile) * self.sparsity * self.unevenness

    def losses(self, z: Array, y: Array) -> Array:
        errors = (self.targets(y) - z)[:, 0]
        return np.asarray(errors * (self.quantile - (errors < 0)))

    def differentiate(self, z: Array, y: Array, w: Array) -> tuple[Array, Array]:
        errors = self.targets(y) - z[:, 0]
        slopes = self.quantile - (errors < 0)
        loss, small = w @ (errors * slopes), _decay(errors, self.width or math.inf)
        if self.width:
            loss += self.width * (w @ np.log1p(small))
            slopes -= np.copysign(small / (1 + small), errors + 0.0)
        z[:, 0] = -slopes
        return loss, w @ self._density(errors)

    def curvature(self, z: Array, y: Array) -> Array:
        return np.asarray(self._density(self.targets(y) - z[:, 0]), z.dtype)[:, None, None]

    def _density(self, errors: Array) -> Array:
        near, far, scale = 1.0, _FAINT * self.quantile * (1 - self.quantile), self.width or 1.0
        if self.is_expected:
            near, far, scale = self.near, self.far, self.bandwidth
        small = _decay(errors, scale)
        return np.asarray(near / scale * small / np.square(1 + small) + far / (abs(errors) + scale))

    def tuned(
        self, errors: Array, w: Array, parameters: float, rows: float, *, stated: bool
    ) -> Self:
        """For a fit with a sample of these errors. A `stated` one has no smoothness to learn."""
        level = self.quantile
        errors = errors - np.quantile(errors, level, weights=w, method="inverted_cdf")
        sizes = abs(errors)
        # Each row has pulled the fit towards itself. Without it, its error would be about this.
        pulls = level - sigmoid(-errors / self.width)
        errors = errors + pulls * self.sparsity * min(parameters / rows, 0.5)
        score = _NORMAL.inv_cdf(level)
        # Hall and Sheather's step between two quantiles.
        step = (5.76 * _NORMAL.pdf(score) ** 2 / (2 * score**2 + 1) / len(errors)) ** (1 / 3)
        levels = np.clip([level - step, level + step], 0, 1)
        low, high = np.quantile(errors, levels, weights=w, method="inverted_cdf")
        usual = (
            np.average(np.sqrt(abs(errors - low)), weights=w) ** 2
        )  # which wild rows hardly move
        sparsity = max((high - low) / np.ptp(levels), _LEAST_SPARSITY * usual, 1e-3 * self.sparsity)
        scale = float(sparsity) * _NORMAL.pdf(score)
        bandwidth = _BANDWIDTH * min((parameters + math.log(rows + 1)) / rows, 1) ** 0.4
        width = min(bandwidth, _STATED_WIDTH) if stated else bandwidth
        width, bandwidth, near = width * scale, bandwidth * scale, _NEAR * stated
        far = (1 - near) / sparsity / np.average(1 / (sizes + bandwidth), weights=w)
        losses = errors * (level - (errors < 0))
        loss = np.average(
            losses.clip(0, np.quantile(losses, 1 - _WILD * level * (1 - level))), weights=w
        )
        unevenness = 1 if stated else max(1, loss / (scale * _NORMAL.pdf(score)))
        return replace(
            self,
            sparsity=float(sparsity),
            width=width,
            bandwidth=bandwidth,
            near=near,
            far=float(far),
            unevenness=float(unevenness),
        )

    def null_gradient(self, cross: Array) -> Array:
        """As if the errors were normal. It only sizes a grid of penalties."""
        return super().null_gradient(cross) / self.sparsity

    def log_likelihood(self, loss: float, rows: float, constant: float = 0.0) -> float:
        return np.nan

    def unit(self, means: Array, square: float, *, centred: bool) -> float:
        return super().unit(means, square, centred=centred) / math.sqrt(self.sparsity)

    def margin_unit(self, means: Array, unit: float) -> float:
        return unit * math.sqrt(self.sparsity)


def _decay(errors: Array, scale: float) -> Array:
    return np.asarray(np.exp(np.maximum(abs(errors) * (-1 / scale), -100)))
