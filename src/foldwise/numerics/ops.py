"""The few operations that NumPy, SQL and ONNX all have.

A formula that is written over `Ops` is written once. Given `NUMPY` it computes arrays; given an
exporter it builds the SQL expression or the ONNX nodes that compute the same numbers.
"""

from collections.abc import Sequence
from functools import reduce
from typing import Any, Literal, Protocol, TypeVar

import numpy as np

from foldwise.numerics.arrays import Array

V = TypeVar("V")
Operator = Literal["+", "-", "*", "/", "<", "<=", ">", ">="]
Function = Literal["abs", "exp", "ln", "sqrt", "floor", "power", "greatest", "least"]

# A number above this was infinite, or was no number at all.
LARGEST = 1e308
# Past these, databases raise an error where NumPy gives 0 or infinity.
LEAST_EXPONENT, GREATEST_EXPONENT = -700.0, 709.78


class Ops(Protocol[V]):
    """Builds values of type V, each of which stands for one number or truth in every row."""

    def nothing(self) -> V:
        """NULL or NaN. Arithmetic passes it on, and no comparison with it holds.

        Databases differ on whether `greatest` and `least` pass it on.
        """

    def is_nothing(self, value: V) -> V: ...

    def operate(self, left: V | float, operator: Operator, right: V | float) -> V: ...

    def call(self, function: Function, *arguments: V | float) -> V: ...

    def where(self, condition: V, then: V | float, otherwise: V | float) -> V:
        """The side that is not chosen may be undefined."""

    def total(self, values: Sequence[V | float]) -> V: ...

    def look_up(self, table: Array, positions: Sequence[V]) -> V:
        """`table[positions]`, with a position for each axis."""

    def step(self, name: str, values: Sequence[V]) -> list[V]:
        """Compute the values once. No earlier value may be used afterwards."""

    def first_label(self, conditions: Sequence[V], labels: Sequence[str]) -> V:
        """The label of the first condition that holds. NumPy gives its position."""


def indicator(ops: Ops[V], condition: V) -> V:
    """1 where the condition holds, and 0 elsewhere."""
    return ops.where(condition, 1.0, 0.0)


def line(ops: Ops[V], x: V, slope: float, intercept: float) -> V:
    """slope · x + intercept"""
    scaled = x if slope == 1 else ops.operate(x, "*", slope)
    return ops.operate(scaled, "+", intercept) if intercept else scaled


def standardise(ops: Ops[V], x: V, centre: float, scale: float) -> V:
    """(x − centre) / scale"""
    centred = ops.operate(x, "-", centre) if centre else x
    return centred if scale == 1 else ops.operate(centred, "/", scale)


def exp(ops: Ops[V], x: V) -> V:
    """eˣ, or 0 where it would underflow."""
    return ops.where(ops.operate(x, "<", LEAST_EXPONENT), 0.0, ops.call("exp", x))


_UFUNCS: dict[Operator | Function, Any] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "abs": np.abs,
    "exp": np.exp,
    "ln": np.log,
    "sqrt": np.sqrt,
    "floor": np.floor,
    "power": np.power,
    "greatest": np.maximum,
    "least": np.minimum,
}


class _NumPy:
    """A value is an array. What is undefined or too large is NaN or infinity, with no warning."""

    def nothing(self) -> Array:
        return np.array(np.nan)

    def is_nothing(self, value: Array) -> Array:
        return np.asarray(np.isnan(value))

    def operate(self, left: Array | float, operator: Operator, right: Array | float) -> Array:
        return self.call(operator, left, right)

    @np.errstate(all="ignore")
    def call(self, function: Operator | Function, *arguments: Array | float) -> Array:
        ufunc = _UFUNCS[function]
        return np.asarray(ufunc(*arguments) if ufunc.nin == 1 else reduce(ufunc, arguments))

    def where(self, condition: Array, then: Array | float, otherwise: Array | float) -> Array:
        return np.where(condition, then, otherwise)

    def total(self, values: Sequence[Array | float]) -> Array:
        return self.call("+", *(values or [0.0]))

    def look_up(self, table: Array, positions: Sequence[Array]) -> Array:
        return np.asarray(table[tuple(p.astype(np.intp, copy=False) for p in positions)])

    def step(self, name: str, values: Sequence[Array]) -> list[Array]:
        return list(values)

    def first_label(self, conditions: Sequence[Array], labels: Sequence[str]) -> Array:
        return np.asarray(np.array(conditions).argmax(axis=0))


NUMPY: Ops[Array] = _NumPy()
