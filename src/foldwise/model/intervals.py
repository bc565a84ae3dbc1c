"""The two ends of a prediction interval, from the margins and their uncertainty."""

import numpy as np
from scipy.special import ndtri

from foldwise.model.schema import ModelData
from foldwise.numerics.arrays import Array
from foldwise.numerics.distributions import critical_value, extended
from foldwise.numerics.logits import log_softmax, sigmoid, with_first_class


def number_bounds(model: ModelData, z: Array, variance: Array, level: float) -> list[Array]:
    """For a new observation, on the fitted scale. `variance` is that of the margins `z`."""
    inference, noise = model.inference, (model.inference.residual_sd or 0) ** 2
    if (known := inference.error_quantiles) is None:
        reach = critical_value(level, inference.degrees_of_freedom) * np.sqrt(variance + noise)
        return [z - reach, z + reach]
    # Held-out errors hold the usual row's share of the variance. An unusual row has more.
    usual = noise * (1 + inference.statistics.get("parameters", 0) / model.rows)
    stretch = np.sqrt(np.maximum((noise + variance) / usual, 1)) if usual else 1.0
    scores, by_level = ndtri(known.levels), np.transpose(known.errors)
    lower, middle, upper = (
        np.interp(z, known.predictions, extended(ndtri(0.5 + side * level), scores, by_level))
        for side in (-0.5, 0, 0.5)
    )
    least = 0 if known.never_negative and model.target.transform is None else -np.inf
    return [np.maximum(z + middle + stretch * (end - middle), least) for end in (lower, upper)]


def chance_bounds(model: ModelData, z: Array, noise: Array, level: float, of: int) -> list[Array]:
    """For the probability of the class at position `of`, by the delta method on its log odds.

    `noise[i] @ noise[i].T` is the covariance of row i's margins.
    """
    margins = with_first_class(z)
    others = np.where(np.arange(margins.shape[1]) == of, -np.inf, margins)
    log_odds = margins[:, of] - np.logaddexp.reduce(others, axis=1)
    slope = -np.exp(log_softmax(others))
    slope[:, of] = 1
    sd = np.linalg.norm(np.einsum("ik,ikr->ir", slope[:, 1:], noise), axis=1)
    reach = critical_value(level, model.inference.degrees_of_freedom) * sd
    return [sigmoid(log_odds - reach), sigmoid(log_odds + reach)]
