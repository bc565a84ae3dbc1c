"""A whole term: all the coefficients of one column, or of one interaction."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec import Struct

from foldwise.columns.inputs import Factor, Input


class TermTest(Struct, frozen=True):
    """Of the hypothesis that a whole term has no effect."""

    statistic: float
    df: int | float  # how many parameters are tested; for a shape, their effective number
    p_value: float


@dataclass(frozen=True)
class WholeTerm:
    """A label's levels; a number's powers or spline, with its missing flag; or an interaction."""

    name: str
    inputs: frozenset[str]  # by name, so that `x` and `ns(x, 4)` are one
    terms: list[int]  # positions among the model's terms


def whole_terms(
    inputs: Sequence[Input], names: Sequence[str], factors: Sequence[Sequence[Factor]]
) -> list[WholeTerm]:
    """From each term's name and factors, in the terms' order. The intercept is in none."""
    found: dict[frozenset[str], WholeTerm] = {}
    valued = {inputs[own[0].input].name for own in factors if len(own) == 1 and not _is_flag(own)}
    for position, (name, own) in enumerate(zip(names, factors, strict=True)):
        parts = list(dict.fromkeys(inputs[factor.input].name for factor in own))
        if _is_flag(own) and parts[0] not in valued:  # its number occurs only in interactions
            parts = [name]
        if parts and (key := frozenset(parts)) not in found:
            found[key] = WholeTerm(_as_written(parts, name), key, [])
        if parts:
            found[key].terms.append(position)
    return list(found.values())


def _is_flag(factors: Sequence[Factor]) -> bool:
    return len(factors) == 1 and factors[0].kind == "missing"


def _as_written(parts: list[str], term_name: str) -> str:
    """Factors list numbers before labels, but a term's name has them in the formula's order."""

    def place(part: str) -> int:
        match = re.search(rf"(?<![^:(]){re.escape(part)}(?![^:\[^,])", term_name)
        return match.start() if match else 0

    return ":".join(sorted(parts, key=place)) if parts[1:] else parts[0]
