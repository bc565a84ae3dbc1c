"""The two ends of a prediction interval, from the margins and their uncertainty."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from foldwise.columns.inputs import LabelInput
from foldwise.families import Ordinal
from foldwise.model.applying.spread import LARGEST_LOG, Spread
from foldwise.model.evaluator import Rows, noise_variance
from foldwise.model.schema import ErrorQuantiles, ModelData
from foldwise.numerics.arrays import Array
from foldwise.numerics.distributions import critical_value, extended
from foldwise.numerics.logits import log_softmax, sigmoid, with_first_class

# Of a margin. More variance about a fixed mean would only pile the distribution up at zero.
_MOST_DOUBT = 0.25


@dataclass(frozen=True)
class RowNoise:
    """How each row differs from the usual one."""

    scale: Array  # multiplies the size of its noise
    unseen: Array  # the variance that its unseen levels add to its margin


def row_noise(model: ModelData, rows: Rows) -> RowNoise:
    inference, scale, unseen = model.inference, np.ones(rows.count), np.zeros(rows.count)
    for factors in inference.noise_factors:
        if factors.input < len(model.inputs):
            scale *= factors.at(rows.values[factors.input])
    if rows.noise_scale is not None:
        scale *= rows.noise_scale
    if inference.precision:
        scale *= inference.precision.at(np.zeros(1) if rows.sizes is None else rows.sizes)
    for entry, levels in zip(model.features, rows.values, strict=False):
        if isinstance(entry, LabelInput):
            unseen += (levels == len(entry.levels)) * inference.unseen_variances.get(entry.name, 0)
    return RowNoise(scale, unseen)


def held_out_quantile(known: ErrorQuantiles, z: Array, level: float) -> Array:
    by_level = extended(ndtri(level), ndtri(known.levels), np.transpose(known.errors))
    return np.asarray(np.interp(z, known.predictions, by_level))


def number_bounds(
    model: ModelData, z: Array, variance: Array, extra: RowNoise, level: float
) -> list[Array]:
    """For a new observation, on the fitted scale. `variance` is that of the margins `z`."""
    inference, noise, unseen = model.inference, noise_variance(model), extra.unseen
    slope = model.family.mean_slope(z)  # errors were measured in the target's units
    z, variance, unseen = model.family.mean(z), variance * slope**2, unseen * slope**2
    if (known := inference.error_quantiles) is None:
        total = variance + unseen + noise * extra.scale**2
        reach = critical_value(level, inference.degrees_of_freedom) * np.sqrt(total)
        return [np.maximum(z - reach, 0 if model.target.ceiling else -np.inf), z + reach]
    # Held-out errors hold the usual row's share of the variance. An unusual row has more.
    usual = noise * (1 + inference.statistics.get("parameters", 0) / model.rows)
    if usual and model.fixed_effects:  # with whole levels held out, that row is of an unseen one
        low, high = (
            held_out_quantile(known, np.array(known.predictions), p) for p in ndtr([-1, 1])
        )
        usual = max(usual, float(np.square((high - low) / 2).mean()))
    is_stretched = usual and not model.target.link
    beyond = np.maximum((noise + variance) / usual - 1, 0) if is_stretched else 0.0
    stretch, of_levels = np.sqrt(extra.scale**2 + beyond), ndtri(0.5 + level / 2) * np.sqrt(unseen)
    lower, middle, upper = (held_out_quantile(known, z, 0.5 + s * level) for s in (-0.5, 0, 0.5))
    least = 0 if known.never_negative and model.target.transform is None else -np.inf
    below, above = (np.hypot(stretch * (end - middle), of_levels) for end in (lower, upper))
    return [np.maximum(z + middle - below, least), np.maximum(z + middle + above, least)]


def spread_bounds(
    model: ModelData,
    spread: Spread,
    z: Array,
    variance: Array,
    extra: RowNoise,
    log_size: Array,
    level: float,
) -> list[Array]:
    """For a new count, amount or share. `variance` is that of the margins `z`."""
    family, known = model.family.distribution, model.inference.error_quantiles
    reach = critical_value(level, model.inference.degrees_of_freedom)
    variance = (variance + extra.unseen) * model.family.natural_slope(z) ** 2
    z = model.family.natural(z)
    # A small scale would narrow the doubt about an unseen level along with the noise.
    scale = np.where(extra.unseen > 0, np.maximum(extra.scale, 1), extra.scale)
    is_empty = np.isneginf(z)  # an exposure of 0
    log_size = np.where(is_empty, 0, log_size)
    distribution = spread.distribution(family, z, log_size, np.minimum(variance, _MOST_DOUBT))
    # The distribution takes no mean beyond about 1e87. Past that, its bounds grow with the mean.
    growth = np.exp(z.clip(LARGEST_LOG, 650) - LARGEST_LOG) if family.has_log_link else 1.0
    bounds = []
    for side, outer in ((-1, np.minimum), (1, np.maximum)):
        score = side * reach * scale
        if known is not None:
            middle, usual = (held_out_quantile(known, z, (1 + s * level) / 2) for s in (0, side))
            score = usual + (scale - 1) * (usual - middle)
        end = distribution.quantile(ndtr(score).clip(1e-300, 1 - 1e-15)) * growth
        # Where the mean itself is barely known, the bounds take in its own interval too.
        of_mean = family.mean(z + side * reach * np.sqrt(variance))
        if spread.is_whole and family.has_log_link:
            of_mean = np.floor(of_mean)
        end = np.where(variance > _MOST_DOUBT, outer(end, of_mean), end)
        if not family.allows(np.zeros(1))[0]:
            end = np.maximum(end, np.finfo(float).tiny)
        bounds.append(np.where(is_empty, 0.0, end))
    return bounds


def ordinal_bounds(
    model: ModelData, z: Array, noise: Array, cutpoint_root: Array, level: float
) -> tuple[Array, Array]:
    """For every class, by the delta method on its log odds. `noise` is (rows, 1, rank)."""
    family = model.family
    assert isinstance(family, Ordinal)
    chances, slopes = family.mean(z).clip(1e-300, 1 - 1e-16), family.cutpoint_slopes(z)
    gaps = np.pad(cutpoint_root, ((0, 0), (0, noise.shape[2] - cutpoint_root.shape[1]))) - noise
    sd = np.linalg.norm(slopes @ gaps, axis=2) / (chances * (1 - chances))
    log_odds = np.log(chances) - np.log1p(-chances)
    reach = critical_value(level, model.inference.degrees_of_freedom) * sd
    return sigmoid(log_odds - reach), sigmoid(log_odds + reach)


def chance_bounds(model: ModelData, z: Array, noise: Array, level: float, of: int) -> list[Array]:
    """For the probability of the class at position `of`, by the delta method on its log odds.

    `noise[i] @ noise[i].T` is the covariance of row i's margins.
    """
    critical = critical_value(level, model.inference.degrees_of_freedom)
    if model.target.link:  # on that link's scale, as R does
        reach = critical * np.linalg.norm(noise, axis=2)
        return [model.family.mean(z + side * reach)[:, of] for side in (-1, 1)]
    margins = with_first_class(z)
    others = np.where(np.arange(margins.shape[1]) == of, -np.inf, margins)
    log_odds = margins[:, of] - np.logaddexp.reduce(others, axis=1)
    slope = -np.exp(log_softmax(others))
    slope[:, of] = 1
    sd = np.linalg.norm(np.einsum("ik,ikr->ir", slope[:, 1:], noise), axis=1)
    reach = critical * sd
    return [sigmoid(log_odds - reach), sigmoid(log_odds + reach)]
