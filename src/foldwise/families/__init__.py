"""The kinds of target that can be modelled. Each is one file; `family.py` says what it holds."""

from foldwise.errors import InputError
from foldwise.families.binomial import Binomial
from foldwise.families.family import Family
from foldwise.families.gamma import Gamma
from foldwise.families.gaussian import Gaussian
from foldwise.families.linked import Linked
from foldwise.families.links import LINKS
from foldwise.families.log_linear import LogLinear
from foldwise.families.multinomial import Multinomial
from foldwise.families.negative_binomial import NegativeBinomial
from foldwise.families.ordinal import Ordinal
from foldwise.families.poisson import Poisson
from foldwise.families.quantile import Quantile
from foldwise.families.share import Share
from foldwise.families.tweedie import USUAL_POWER, Tweedie
from foldwise.messages import joined

__all__ = [
    "USUAL_POWER",
    "Binomial",
    "Family",
    "Gamma",
    "Gaussian",
    "LogLinear",
    "Multinomial",
    "NegativeBinomial",
    "Ordinal",
    "Poisson",
    "Quantile",
    "Share",
    "Tweedie",
    "family_of",
]


def family_of(
    task: str,
    classes: int = 0,
    shift: float = 0.0,
    power: float | None = None,
    link: str | None = None,
    *,
    quantile: float | None = None,
) -> Family:
    """`shift` is a value near the target's centre, for a family that can make use of one.

    What a family learns for itself, such as θ, is at a value to start from.
    """
    is_quantile = task == "quantile"
    own = (
        Quantile(shift, quantile or 0.5)
        if is_quantile
        else _distribution(task, classes, shift, power)
    )
    if link in (None, own.link.name):
        return own
    names = [suited.name for suited in (own.link, *own.other_links)]
    if link not in names:
        raise InputError.saying(
            "The link '{link}' does not suit this target under --task {task}. Give another "
            "task, or one of these links: {links}.",
            link=link,
            task=task,
            links=joined(names, ", "),
        )
    return Linked(_distribution(task, classes, 0.0, power), LINKS[link])


def _distribution(task: str, classes: int, shift: float, power: float | None) -> Family:
    if task == "linear":
        return Gaussian(shift)
    if task == "logistic":
        return Multinomial(classes) if classes > 2 else Binomial() if classes else Share()
    if task == "ordinal":
        return Ordinal.even(classes)
    if task == "negbin":
        return NegativeBinomial()
    if task == "poisson" or power == 1:
        return Poisson()
    return Gamma() if task == "gamma" or power == 2 else Tweedie(power or USUAL_POWER)
