"""The kinds of target that can be modelled. Each is one file; `family.py` says what it holds."""

from foldwise.families.binomial import Binomial
from foldwise.families.family import Family
from foldwise.families.gaussian import Gaussian
from foldwise.families.multinomial import Multinomial

__all__ = ["Binomial", "Family", "Gaussian", "Multinomial", "family_of"]


def family_of(task: str, classes: int = 0, shift: float = 0.0) -> Family:
    """`shift` is a value near the target's centre, for a family that can make use of one."""
    if task == "linear":
        return Gaussian(shift)
    return Multinomial(classes) if classes > 2 else Binomial()
