"""Whole numbers that repeat, such as postal codes, with a pooled effect for each value.

The effects are a table over knots, as a curve is, so whatever reads curves reads them too. The
whole numbers beside a code are knots that hold 0, which leaves an unseen code on the curve.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from foldwise.numerics.arrays import Array
from foldwise.terms.axis import Axis, Distribution
from foldwise.terms.smooth import Smooth

_FEWEST, _MOST = 4, 400  # codes; a curve already tells three values apart
_ROWS = 2.5  # a value with fewer is no code, and codes hold at least half of the rows
_LARGEST = 1e12  # beyond it, standardising blurs whole numbers


@dataclass(frozen=True, eq=False)
class CodeAxis(Axis):
    """It has the knots of the number's curve among its own."""

    codes: Array = field(default_factory=lambda: np.zeros(0, int))  # positions among the knots

    @cached_property
    def term(self) -> Smooth:
        flags = np.equal.outer(np.arange(len(self.mass)), self.codes).astype(float)
        return Smooth.of("values", (replace(self, modes=flags, spectra=np.ones_like(flags[:1])),))


def are_codes(seen: Distribution, observations: float) -> bool:
    values = seen.values
    if len(values) < _FEWEST or np.abs(values).max() > _LARGEST:
        return False
    common = _common(seen, observations)
    repeats = len(common) >= _FEWEST and seen.shares[common].sum() > seen.shares.sum() / 2
    return bool(repeats and np.abs(values - values.round()).max() < 1e-3 < np.diff(values).min())


def code_axis(seen: Distribution, curve: Axis, observations: float) -> CodeAxis:
    codes = seen.values[_common(seen, observations)].round()
    knots = np.unique(np.r_[codes - 1, codes, codes + 1, curve.knots])
    nearest = np.interp(seen.values, knots, np.arange(len(knots))).round().astype(int)
    mass = np.r_[np.bincount(nearest, seen.shares, len(knots)), seen.apart_shares]
    none = np.zeros((0, 0))
    return CodeAxis(
        curve.input, none, none, mass, knots, curve.apart, codes=knots.searchsorted(codes)
    )


def _common(seen: Distribution, observations: float) -> Array:
    count = min(_MOST, int(np.sum(seen.shares * observations >= _ROWS)))
    return np.sort(np.argsort(-seen.shares.round(12), kind="stable")[:count])
