"""The kinds of function of a number that a term can multiply, by their names in a model file."""

from foldwise.design.bases.basis import Basis
from foldwise.design.bases.missing import MissingFlag
from foldwise.design.bases.power import Power
from foldwise.design.bases.spline import NaturalSpline
from foldwise.errors import InputError

BASES: dict[str, Basis] = {"power": Power(), "spline": NaturalSpline(), "missing": MissingFlag()}


def find_basis(kind: str) -> Basis:
    if kind not in BASES:
        raise InputError.saying(
            "'{kind}' is not a known kind of factor. They are {bases}.",
            kind=kind,
            bases=", ".join(BASES),
        )
    return BASES[kind]
