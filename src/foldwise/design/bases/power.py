"""A number and its powers."""

import math
from collections.abc import Mapping

import numpy as np

from foldwise.columns.inputs import Factor, NumberInput, held
from foldwise.design.bases.basis import Basis, Number, Summand, filled
from foldwise.design.layout import Statistic
from foldwise.limits import MAX_DEGREE
from foldwise.numerics.arrays import Array
from foldwise.numerics.ops import NUMPY, Ops, V, standardise


class Power(Basis):
    """Column k is ((x − centre) / scale)ᵏ, where the centre is 0 or a fold's own mean.

    Its shared column is uᵏ, with u = (x − shift) / scale and u = 0 in a missing cell.
    """

    takes_centre = True

    def column(self, ops: Ops[V], entry: NumberInput, factor: Factor, x: V) -> V:
        scaled = standardise(ops, filled(ops, entry, x), factor.centre, entry.scale)
        if factor.index == 1:
            return scaled
        # PostgreSQL raises an error when a power underflows.
        tiny = ops.operate(ops.call("abs", scaled), "<", 1e-100 ** (1 / max(factor.index, 1)))
        return ops.call("power", ops.where(tiny, 0.0, scaled), factor.index)

    def indices(self, entry: NumberInput) -> range:
        return range(MAX_DEGREE + 1)

    def name(self, number: Number, index: int) -> str:
        return number.name + (f"^{index}" if index > 1 else "")

    def write_shared(self, number: Number, x: Array, columns: Mapping[Factor, Array]) -> None:
        u = (held(NUMPY, x, number.limits) - number.shift) / number.scale
        if number.has_missing:
            u[np.isnan(x)] = 0
        for factor, out in columns.items():
            out[:] = u**factor.index

    def in_shared(self, number: Number, factor: Factor, centred: bool) -> list[Summand]:
        """(u + origin)ᵏ by the binomial theorem; a missing cell holds the mean's own value."""
        k, missing = factor.index, Factor(factor.input, "missing")
        origin = (Statistic.MINUS_MEAN if centred else Statistic.SHIFT).of(factor.input)
        summands: list[Summand] = [
            (_power(factor, j), math.comb(k, j), ((origin, k - j),)) for j in range(k + 1)
        ]
        if number.has_missing:
            summands.append((missing, -1, ((origin, k),)))
            if not centred:
                summands.append((missing, 1, ((Statistic.MEAN.of(factor.input), k),)))
        return summands

    def in_user_units(self, number: Number, factor: Factor, centred: bool) -> list[Summand]:
        """(x/scale − mean/scale)ᵏ in powers of x."""
        mean, inverse = Statistic.MEAN.of(factor.input), Statistic.INVERSE_SCALE.of(factor.input)
        k = factor.index
        return [
            (_power(factor, j), math.comb(k, j) * (-1) ** (k - j), ((mean, k - j), (inverse, j)))
            for j in range(0 if centred else k, k + 1)
        ]

    def lowered(self, factor: Factor) -> tuple[Factor, ...]:
        return (lower,) if (lower := _power(factor, factor.index - 1)) else ()


def _power(factor: Factor, exponent: int) -> Factor | None:
    return Factor(factor.input, "power", exponent) if exponent else None
