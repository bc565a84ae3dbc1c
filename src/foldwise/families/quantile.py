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

_NORMAL = NormalDist()
# In local standard deviations of the errors. The first keeps a stated model within a small fraction
# of a standard error of the exact one.
_STATED_WIDTH, _BANDWIDTH = 0.005, 0.8
_LEAST_SPARSITY = 0.05  # of the usual error, for targets with ties
_FAR_PULL = 1e-3  # a little curvature where no row is near keeps steps finite


@dataclass(frozen=True)
class Quantile(Gaussian):
    """For the error r = y − z and the quantile τ, loss = τ r + width · log(1 + exp(−r / width)).

    So few rows lie within `width` that the curvature is taken over the wider `bandwidth`, which
    makes the standard errors Powell's. With a width of 0 the loss is exact, and only scores.
    """

    quantile: float = 0.5
    sparsity: float = 1.0  # one over the errors' density at the quantile
    width: float = 0.0
    bandwidth: float = 1.0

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
    def exact(self) -> Self:
        return replace(self, width=0.0)

    @property
    def dispersion(self) -> float:
        return self.quantile * (1 - self.quantile) * self.sparsity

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
        small = _decay(errors, self.bandwidth)
        far = _FAR_PULL * self.quantile * (1 - self.quantile) / (abs(errors) + self.bandwidth)
        return np.asarray(small / np.square(1 + small) / self.bandwidth + far)

    def tuned(
        self, errors: Array, w: Array, parameters: float, rows: float, *, stated: bool
    ) -> Self:
        """For a fit with a sample of these errors. It bends to about one row for each parameter, so
        the nearest rows say nothing of the density."""
        fitted = int(min(parameters * len(errors) / rows, len(errors) / 2))
        kept = np.argpartition(abs(errors), fitted)[fitted:]
        errors, w, level = errors[kept], w[kept], self.quantile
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
        return replace(
            self, sparsity=float(sparsity), width=width * scale, bandwidth=bandwidth * scale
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
