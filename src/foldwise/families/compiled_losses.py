"""`Family.differentiate`, as compiled loops. Importing this loads Numba.

NumPy sweeps the margins a dozen times. These loops keep a few rows in the fastest cache, and use
series for exp and log, which the compiler can apply to several numbers at once.
"""

import functools
import math
from typing import Any

import numpy as np
from numba.extending import intrinsic

from foldwise.numerics.arrays import Array
from foldwise.system.compiling import compiled

_MARGINS_AT_ONCE = 1024


@functools.cache
def _constants(dtype: np.dtype[Any]) -> tuple[tuple[Any, ...], ...]:
    """For exp, and for log. They have the margins' type, which keeps the arithmetic in it."""
    # Below the floor, the square of exp would underflow, which is slow.
    exp_terms, log_terms, floor = (8, 7, -40) if dtype == np.float32 else (14, 16, -350)
    groups = (
        [floor, 1 / math.log(2), math.log(2)],
        [1 / math.factorial(n) for n in reversed(range(exp_terms))],
        [2 / (2 * n + 1) for n in reversed(range(log_terms))],
    )
    return tuple(tuple(map(dtype.type, group)) for group in groups)


def _power_of_two_code(_: Any, exponent: Any) -> Any:
    """2ⁿ for a float that holds a whole number, by writing it into the exponent's bits."""
    from llvmlite import ir  # type: ignore[import-untyped]

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits, whole = np.finfo(str(exponent)), ir.IntType(exponent.bitwidth)
        n = builder.sext(builder.fptosi(arguments[0], ir.IntType(32)), whole)
        biased = builder.add(n, whole(bits.maxexp - 1))
        return builder.bitcast(builder.shl(biased, whole(bits.nmant)), arguments[0].type)

    return exponent(exponent), build


def _rough_log2_code(_: Any, x: Any) -> Any:
    """For a positive double, whose bits as a whole number are within 0.09 of a line in log₂ x."""
    from llvmlite import ir

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        whole, double = ir.IntType(64), arguments[0].type
        top = builder.lshr(builder.bitcast(arguments[0], whole), whole(32))
        scaled = builder.sitofp(builder.trunc(top, ir.IntType(32)), double)
        return builder.fsub(builder.fmul(scaled, double(2.0**-20)), double(1023))

    return x(x), build


_power_of_two, _rough_log2 = intrinsic(_power_of_two_code), intrinsic(_rough_log2_code)


@compiled
def _series(x: Any, coefficients: Any) -> Any:
    total = coefficients[0]
    for i in range(1, len(coefficients)):
        total = total * x + coefficients[i]
    return total


@compiled
def _exponentiate(x: Array, reduction: Any, series: Any) -> None:
    """In place: eˣ = 2ⁿ eʳ, with |r| at most half of log 2. The caller keeps x from overflowing."""
    floor, per_log_two, log_two = reduction
    for i in range(len(x)):
        bounded = floor if x[i] < floor else x[i]
        n = np.rint(bounded * per_log_two)
        x[i] = _series(bounded - n * log_two, series) * _power_of_two(n)


@compiled
def _logarithms(x: Array, constants: Any) -> Array:
    """Of doubles: log x = n log 2 + 2 atanh((m − 1) / (m + 1)), for x = 2ⁿ m. Finite at 0."""
    (_, _, log_two), _, series = constants
    out = np.empty(len(x))
    for i in range(len(x)):
        bounded = 1e-307 if x[i] < 1e-307 else x[i]
        n = np.rint(_rough_log2(bounded))
        m = bounded * _power_of_two(-n)
        t = (m - 1) / (m + 1)
        out[i] = n * log_two + t * _series(t * t, series)
    return out


@compiled
def _binomial(z: Array, y: Array, w: Array, sums: Array, constants: Any) -> None:
    reduction, exp_series, log_series = constants
    one, models = exp_series[-1], z.shape[1]
    zero, step = one - one, max(1, _MARGINS_AT_ONCE // models)
    work, partial = np.empty((3, step * models), z.dtype), np.empty((2, models), z.dtype)
    for first in range(0, len(z), step):
        rows = min(step, len(z) - first)
        flat, count = z[first : first + rows].reshape(-1), rows * models
        small, loss, sign = work[0, :count], work[1, :count], work[2, :count]
        for i in range(rows):
            sign[i * models : (i + 1) * models] = 1 - 2 * y[first + i]
        for i in range(count):
            small[i] = -abs(flat[i])
        _exponentiate(small, reduction, exp_series)
        for i in range(count):
            odds, wrong = small[i], flat[i] * sign[i]
            # log(1 + odds) = 2 atanh(t), and one division serves both t and the larger chance.
            inverse = one / ((one + odds) * (one + one + odds))
            larger, t = inverse * (one + one + odds), inverse * (one + odds) * odds
            square = t * t if t > 1e-9 else zero  # its powers would underflow, which is slow
            loss[i] = t * _series(square, log_series) + (zero if wrong < zero else wrong)
            flat[i] = sign[i] * (odds * larger if wrong < zero else larger)
            small[i] = odds * larger * larger
        partial[:] = 0
        for i in range(rows):
            weight, losses, curvatures = w[first + i], loss[i * models :], small[i * models :]
            for m in range(models):
                partial[0, m] += weight * losses[m]
                partial[1, m] += weight * curvatures[m]
        for m in range(models):
            sums[0, m] += partial[0, m]
            sums[1, m] += partial[1, m]


def binomial(z: Array, y: Array, w: Array) -> tuple[Array, Array]:
    sums = np.zeros((2, z.shape[2]))
    y, w = np.array(y, z.dtype), np.array(w, z.dtype)
    _binomial(z.reshape(len(z), -1), y, w, sums, _constants(z.dtype))
    return sums[0], sums[1]


@compiled
def _multinomial(z: Array, y: Array, w: Array, sums: Array, constants: Any) -> None:
    reduction, exp_series, _ = constants
    one, (_rows, classes, models) = exp_series[-1], z.shape
    peak, total, squares = np.empty(models, z.dtype), np.empty(models, z.dtype), z[0, 0].copy()
    for i in range(len(z)):
        row, own = z[i], int(y[i])
        for m in range(models):
            peak[m], total[m], squares[m] = row[0, m], 0, 0
        for k in range(1, classes):
            for m in range(models):
                peak[m] = row[k, m] if row[k, m] > peak[m] else peak[m]
        for k in range(classes):
            for m in range(models):
                row[k, m] -= peak[m]
        for m in range(models):
            sums[0, m] -= w[i] * row[own, m]
        _exponentiate(row.reshape(-1), reduction, exp_series)
        for k in range(classes):
            for m in range(models):
                total[m] += row[k, m]
                squares[m] += row[k, m] * row[k, m]
        for m in range(models):
            sums[0, m] += w[i] * np.log(total[m])
            total[m] = one / total[m]
            sums[1, m] += w[i] * (squares[m] * total[m] * total[m])
        for k in range(classes):
            for m in range(models):
                row[k, m] *= total[m]
        for m in range(models):
            row[own, m] -= one


def multinomial(z: Array, y: Array, w: Array) -> tuple[Array, Array]:
    """Each model's weighted sums of loss, and of squared probabilities."""
    sums = np.zeros((2, z.shape[2]))
    _multinomial(z, np.array(y, float), np.array(w, float), sums, _constants(z.dtype))
    return sums[0], sums[1]


@compiled
def _tweedie(
    z: Array, y: Array, w: Array, rates: Any, reach: Any, sums: Array, constants: Any
) -> None:
    reduction, exp_series, _ = constants
    (up, down), one, models = rates, exp_series[-1], z.shape[1]
    step = max(1, _MARGINS_AT_ONCE // models)
    # At a power of 1 or 2 one exponential is never written, and stays 1.
    work, partial = np.ones((2, step * models), z.dtype), np.empty((3, models), z.dtype)
    for first in range(0, len(z), step):
        rows = min(step, len(z) - first)
        flat, count = z[first : first + rows].reshape(-1), rows * models
        for part in range(2):
            rate, out, other = rates[part], work[part, :count], work[0, :count]
            if part == 1 and up == -down:
                for i in range(count):
                    out[i] = one / other[i]
            elif rate != 0:
                for i in range(count):
                    exponent = rate * flat[i]
                    exponent = reach if exponent > reach else exponent
                    out[i] = -reach if exponent < -reach else exponent
                _exponentiate(out, reduction, exp_series)
        partial[:] = 0
        for i in range(rows):
            weight, target, row = w[first + i], y[first + i], flat[i * models :]
            rising, falling = work[0, i * models :], work[1, i * models :]
            slope = weight if up == 0 else -weight * target if down == 0 else one - one
            for m in range(models):
                partial[0, m] += weight * rising[m]
                partial[1, m] += weight * target * falling[m]
            for m in range(models):
                partial[2, m] += slope * row[m]
                row[m] = rising[m] - target * falling[m]
        for part in range(3):
            for m in range(models):
                sums[part, m] += partial[part, m]


def tweedie(z: Array, y: Array, w: Array, power: float, reach: float) -> Array:
    """Each model's weighted sums of the rising, the falling and the straight part."""
    sums, number = np.zeros((3, z.shape[2])), z.dtype.type
    y, w, rates = np.array(y, z.dtype), np.array(w, z.dtype), (number(2 - power), number(1 - power))
    _tweedie(z.reshape(len(z), -1), y, w, rates, number(reach), sums, _constants(z.dtype))
    return sums


@compiled
def _summed_constant(y: Array, w: Array, power: float, constants: Any) -> float:
    total = 0.0
    if power == 1.5:
        for i in range(len(y)):
            total -= 4 * w[i] * np.sqrt(y[i])
        return total
    logs = _logarithms(y, constants)
    if power == 1:
        for i in range(len(y)):
            total += w[i] * y[i] * (logs[i] - 1)
    elif power == 2:
        for i in range(len(y)):
            total -= w[i] * (logs[i] + 1)
    else:
        logs *= 2 - power
        _exponentiate(logs, constants[0], constants[1])
        for i in range(len(y)):
            total += w[i] * logs[i] * (y[i] > 0)
        total /= (1 - power) * (2 - power)
    return total


def summed_constant(y: Array, w: Array, power: float) -> float:
    """w @ `Tweedie.constant`, always in double precision."""
    constants = _constants(np.dtype(float))
    return _summed_constant(np.array(y, float), np.array(w, float), float(power), constants)
