"""Learning how a count, an amount or a share varies about its mean, for prediction intervals.

The squared errors of held-out rows choose among a few laws for the variance. That gives each row a
distribution, and where the rows really fell in theirs then corrects its tails.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from msgspec.structs import replace
from scipy.special import ndtri

from foldwise.families import Family, NegativeBinomial, Poisson
from foldwise.model.applying.spread import Spread, VariancePart, mean_and_slope
from foldwise.numerics.arrays import Array

FEWEST_HELD_OUT, _ROUNDS = 30, 4
_PRICE_OF_A_PART = 4.0  # in units of chi-square, so a part must be two standard errors clear


@dataclass(frozen=True)
class Observed:
    """Rows that a model never saw."""

    z: Array  # its margins, with any offset
    y: Array  # with trials, the share of them
    w: Array  # times any trials
    offsets: Array


def learn_spread(
    family: Family,
    targets: Array,
    trials: Array | None,
    dispersion: float | None,
    held_out: Observed | None,
) -> tuple[Spread | None, Array]:
    """The spread, and the held-out rows' normal scores under it.

    `targets` and `trials` are a sample of the table's. With next to no held-out rows, there are
    no scores, and the spread comes from Pearson's `dispersion` in training. With trials, the
    held-out rows must have no other weights.
    """
    linked, family = family, family.distribution
    bare = _without_parts(family, targets, trials)
    if held_out is not None and len(held_out.y) >= FEWEST_HELD_OUT:
        z, y, w, log_size = linked.natural(held_out.z), held_out.y, held_out.w, held_out.offsets
        if trials is not None:
            w, log_size = np.ones(len(w)), np.log(w)
        elif not linked.has_log_link:
            log_size = np.zeros(len(w))
        spread = _fit_parts(family, bare, z, y, w, log_size)
        below, through = spread.distribution(family, z, log_size).chances(y)
        # A value with a chance of its own, such as a count, takes a place within that chance.
        place = below + np.random.default_rng(0).random(len(y)) * (through - below)
        return spread, ndtri(place.clip(1e-300, 1 - 1e-15))
    if isinstance(family, NegativeBinomial):
        parts = VariancePart(1 / family.theta, 2.0, 0.0), VariancePart(1.0, 1.0, 0.0)
        return replace(bare, parts=parts[: 2 - bare.is_whole]), np.zeros(0)
    if dispersion is None:
        return None, np.zeros(0)
    factor = max(dispersion - bare.is_whole, 0.0)
    if trials is not None:  # the dispersion is 1 + (trials − 1) · the correlation within a row
        factor /= max(float(trials.mean()) - 1, 1.0)
    return replace(bare, parts=(VariancePart(factor, family.power or 1.0, 0.0),)), np.zeros(0)


def _without_parts(family: Family, targets: Array, trials: Array | None) -> Spread:
    if trials is not None:
        return Spread(is_whole=True, usual_trials=max(float(np.median(trials).round()), 1.0))
    if family.has_log_link:
        return Spread(is_whole=isinstance(family, Poisson) and not (targets % 1).any())
    from_ends = np.minimum(targets, 1 - targets)
    return Spread(
        edge=0.0 if from_ends.all() else float(from_ends[from_ends > 0].min(initial=1)) / 2
    )


def _laws(family: Family, log_size: Array) -> list[VariancePart]:
    """The family's own first. A negative power of the size is noise that averages out over it."""
    powers = [(1.0, 0.0), (2.0, 0.0), (1.0, -1.0)]
    if own := family.power:
        powers = [(own, 0.0), (own, 1 - own), (1.0, 0.0), (2.0, 0.0), (2.0, -1.0)]
    is_varied = np.ptp(log_size) > 0
    return [VariancePart(1.0, *own) for own in dict.fromkeys(powers) if is_varied or not own[1]]


def _fit_parts(
    family: Family, bare: Spread, z: Array, y: Array, w: Array, log_size: Array
) -> Spread:
    """Least squares on the squared errors, each weighed by how much such a square varies.

    Every variance here is over the square of the mean's slope.
    """
    laws, (mean, slope) = _laws(family, log_size), mean_and_slope(family, z)
    columns = np.array([Spread((law,)).relative_variance(family, z, log_size) for law in laws])
    counting = bare.is_whole / slope
    if bare.is_whole and not family.has_log_link:
        per_trial = np.exp(-log_size).clip(max=1)
        counting, columns = counting * per_trial, columns * (1 - per_trial)
    squares = np.square(((y - mean) / slope).clip(-1e30, 1e30))
    variance = counting + np.median(squares) + 1e-12
    for _ in range(_ROUNDS):
        # The kurtosis of these distributions grows with their relative variance.
        root = np.sqrt(w / (2 + 3 * variance)) / variance
        factors = _few_factors(columns * root, (squares - counting) * root, least=1 - bare.is_whole)
        variance = counting + factors @ columns + 1e-12
    parts = (replace(law, factor=float(f)) for law, f in zip(laws, factors, strict=True) if f)
    return replace(bare, parts=tuple(parts))


def _few_factors(columns: Array, values: Array, least: int) -> Array:
    """The best fit by at least so many `columns`, with positive factors and a price on each."""
    lengths = np.linalg.norm(columns, axis=1) + 1e-300
    units = columns / lengths[:, None]
    gram, cross = units @ units.T, units @ values
    price = _PRICE_OF_A_PART * np.mean(np.square(values))
    best, most = np.zeros(len(columns)), -np.inf if least else 0.0
    for count in (1, 2):
        for chosen in map(list, combinations(range(len(columns)), count)):
            factors = np.linalg.lstsq(gram[np.ix_(chosen, chosen)], cross[chosen])[0]
            # The own law costs half, or nothing if one is needed, so noise seldom unseats it.
            gain = factors @ cross[chosen] - price * (count - (0 in chosen) * (1 + least) / 2)
            if (factors > 0).all() and gain > most:
                best, most = np.zeros(len(columns)), gain
                best[chosen] = factors
    return np.asarray(best / lengths)
