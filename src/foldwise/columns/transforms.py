"""The functions that a formula can apply to a column, each with its domain and its inverse."""

import math
from dataclasses import dataclass
from typing import Literal, Protocol

import numpy as np

from foldwise.numerics.arrays import Array
from foldwise.numerics.ops import GREATEST_EXPONENT, LARGEST, Ops, V, exp, line, standardise

TransformName = Literal["log", "log2", "log10", "log1p", "sqrt"]


class Transform(Protocol):
    """A function f of a number. A target y is fitted as z = f(y)."""

    ufunc: np.ufunc  # the fast form of `apply`: it is not finite outside the domain

    def apply(self, ops: Ops[V], x: V) -> tuple[V, V]:
        """f(x), and whether x is outside the domain."""

    def invert(self, ops: Ops[V], z: V, correction: float) -> tuple[V, V]:
        """f⁻¹(z), moved from the median of y to its mean; and whether that overflows."""

    def bias(self, residuals: Array) -> Array:
        """For each residual of z, the quantity whose mean `correction` takes."""

    def correction(self, mean_bias: float) -> float: ...


@dataclass
class _Log:
    """ln(x) / ln(base). The correction is Duan's smearing estimate."""

    ufunc: np.ufunc
    log_of_base: float = 1.0
    added = 0  # to x, before the logarithm

    def apply(self, ops: Ops[V], x: V) -> tuple[V, V]:
        undefined, value = ops.operate(x, "<=", 0), ops.call("ln", x)
        return standardise(ops, value, 0, self.log_of_base), undefined

    def invert(self, ops: Ops[V], z: V, correction: float) -> tuple[V, V]:
        z = line(ops, z, self.log_of_base, correction)
        return line(ops, exp(ops, z), 1, -self.added), ops.operate(z, ">", GREATEST_EXPONENT)

    def bias(self, residuals: Array) -> Array:
        return np.exp(residuals * self.log_of_base)

    def correction(self, mean_bias: float) -> float:
        return float(np.log(mean_bias))


class _Log1p(_Log):
    added = 1

    def apply(self, ops: Ops[V], x: V) -> tuple[V, V]:
        # Near 0, the sum 1 + x loses the digits of x, and this fraction keeps them.
        fraction = ops.operate(ops.operate(x, "*", line(ops, x, 1, 6)), "/", line(ops, x, 4, 6))
        near_zero = ops.operate(ops.call("abs", x), "<", 1e-4)
        value = ops.where(near_zero, fraction, ops.call("ln", line(ops, x, 1, 1)))
        return value, ops.operate(x, "<=", -1)


class _Root:
    """√x. The mean of y is the square of the mean of z, plus the variance of z."""

    ufunc: np.ufunc = np.sqrt

    def apply(self, ops: Ops[V], x: V) -> tuple[V, V]:
        undefined = ops.operate(x, "<", 0)
        return ops.call("sqrt", x), undefined

    def invert(self, ops: Ops[V], z: V, correction: float) -> tuple[V, V]:
        square = ops.call("power", ops.where(ops.operate(z, "<", 1e-150), 0.0, z), 2)
        return line(ops, square, 1, correction), ops.operate(z, ">", math.sqrt(LARGEST))

    def bias(self, residuals: Array) -> Array:
        return residuals**2

    def correction(self, mean_bias: float) -> float:
        return mean_bias


TRANSFORMS: dict[TransformName, Transform] = {
    "log": _Log(np.log),
    "log2": _Log(np.log2, math.log(2)),
    "log10": _Log(np.log10, math.log(10)),
    "log1p": _Log1p(np.log1p),
    "sqrt": _Root(),
}
