"""The kinds of target that can be modelled. Each is one file; `family.py` says what it holds."""

from foldwise.families.binomial import Binomial
from foldwise.families.family import Family
from foldwise.families.gamma import Gamma
from foldwise.families.gaussian import Gaussian
from foldwise.families.log_linear import LogLinear
from foldwise.families.multinomial import Multinomial
from foldwise.families.poisson import Poisson
from foldwise.families.share import Share
from foldwise.families.tweedie import USUAL_POWER, Tweedie

__all__ = [
    "USUAL_POWER",
    "Binomial",
    "Family",
    "Gamma",
    "Gaussian",
    "LogLinear",
    "Multinomial",
    "Poisson",
    "Share",
    "Tweedie",
    "family_of",
]


def family_of(
    task: str, classes: int = 0, shift: float = 0.0, power: float | None = None
) -> Family:
    """`shift` is a value near the target's centre, for a family that can make use of one."""
    if task == "linear":
        return Gaussian(shift)
    if task == "logistic":
        return Multinomial(classes) if classes > 2 else Binomial() if classes else Share()
    if task == "poisson" or power == 1:
        return Poisson()
    return Gamma() if task == "gamma" or power == 2 else Tweedie(power or USUAL_POWER)
