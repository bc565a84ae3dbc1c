"""How a whole fit compares with the null model: R², the likelihood, AIC and the overall test."""

import numpy as np

from foldwise.engine.baseline import baseline_loss
from foldwise.engine.mean_losses import mean_losses
from foldwise.inference.dispersion import RowSums
from foldwise.numerics.arrays import Array
from foldwise.numerics.distributions import chi_square_tail, f_tail
from foldwise.tuning.search import Trained


def observations(trained: Trained) -> float:
    """The weight of a share is its trials, and all of them make one observation."""
    train = trained.train
    return train.rows if train.family.counts_rows else train.weight


def constant_direction(trained: Trained) -> Array | None:
    """The standardised coefficients whose terms add up to 1 in every row, if there are any.

    A label has a term for each level when there is no intercept, and those add up to 1.
    """
    train = trained.train
    direction = np.zeros(len(train.sizes))
    if trained.problem.layout.intercept:
        direction[0] = 1
        return direction
    if train.gram is None:
        return None
    terms = np.flatnonzero(trained.free.reshape(train.outputs, -1).any(axis=0))
    means = train.gram[terms, 0]
    direction[terms] = np.linalg.lstsq(train.gram[np.ix_(terms, terms)], means)[0]
    return direction if abs(train.gram[0, 0] - direction[terms] @ means) < 1e-12 else None


def _null_loss(trained: Trained, *, has_constant: bool) -> float:
    """The null model predicts the mean, or a margin of zero if the terms cannot make a constant."""
    problem, train = trained.problem, trained.train
    if has_constant:
        return baseline_loss(problem, train, train.mix)
    is_offset = problem.moments.has_offset and not train.family.null_allows_for_offset
    if is_offset or not train.family.null_has_sums:
        zeros = np.zeros((1, 1, len(trained.b)))
        return float(mean_losses(problem, [train], zeros, train.mix[None])[0, 0])
    return train.family.at_constant(0.0, train.cross, train.target_square)[0]


def within_loss(trained: Trained) -> float:
    """That of the fixed effects alone."""
    return float(trained.train.target_square - trained.train.target_means[0] ** 2)


def fit_statistics(
    trained: Trained, loss: float, parameters: float, sums: RowSums, *, has_constant: bool
) -> dict[str, float]:
    problem, rows = trained.problem, trained.train.weight
    null, floor = _null_loss(trained, has_constant=has_constant), sums.floor / rows
    explained = float(1 - np.divide(loss - floor, null - floor))
    log_likelihood = problem.family.log_likelihood(loss, rows, sums.likelihood_constant)
    statistics = {"pseudo_r2": explained}
    if problem.family.has_deviance:
        statistics["deviance"] = (loss - floor) * rows
    if problem.family.is_quadratic:
        adjusted = 1 - (1 - explained) * np.divide(rows - has_constant, rows - parameters)
        statistics = {"r2": explained, "adjusted_r2": adjusted if rows > parameters else np.nan}
    return {
        **statistics,
        "parameters": parameters,
        "log_likelihood": log_likelihood,
        "aic": 2 * parameters - 2 * log_likelihood,
        "bic": np.log(observations(trained)) * parameters - 2 * log_likelihood,
    }


def overall_test(
    trained: Trained,
    loss: float,
    constant: Array | None,
    robust_root: Array | None,
    df: float | None,
    residual_sd: float | None,
    *,
    is_within: bool,
) -> dict[str, float]:
    """Of the hypothesis that the null model is right. With a robust covariance it is Wald's."""
    train, tested = trained.train, trained.free.copy()
    values = trained.b[:, None] if robust_root is None else np.c_[trained.b, robust_root]
    if constant is not None:  # one term stands for the constant; the others are measured from it
        pivot, by_output = abs(constant).argmax(), values.reshape(train.outputs, len(constant), -1)
        by_output = by_output - (constant / constant[pivot])[:, None] * by_output[:, [pivot]]
        values = by_output.reshape(values.shape)
        tested[pivot :: len(constant)] = False
    count = int(tested.sum())
    null = _null_loss(trained, has_constant=constant is not None)
    gained = (within_loss(trained) if is_within else null) - loss
    if not count:
        return {}
    if robust_root is not None:
        solved, _, rank, _ = np.linalg.lstsq(values[tested, 1:], values[tested, 0])
        if rank < count:  # fewer clusters than coefficients
            return {}
        chi_square, name = float(solved @ solved), "wald"
    elif df is None:
        chi_square, name = 2 / train.family.score_factor * train.weight * gained, "likelihood_ratio"
    else:
        chi_square, name = np.divide(gained * train.weight, (residual_sd or 0) ** 2), "f"
    if df is None:
        return {
            name: chi_square,
            "test_df": count,
            "test_p_value": chi_square_tail(chi_square, count),
        }
    return {
        "f": chi_square / count,
        "test_df": count,
        "test_p_value": f_tail(chi_square / count, count, df),
    }
