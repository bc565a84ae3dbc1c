"""The exact minimum of a quadratic plus an L1 penalty, within signs, by an active-set method.

Coordinate descent crawls on correlated columns. This keeps a Cholesky factor of the non-zero
coefficients' curvature instead, and updates it as they come and go. Importing it loads Numba.
"""

import numpy as np

from foldwise.numerics.arrays import Array
from foldwise.system.compiling import compiled

# Keeps the factor defined when columns repeat. Steps use the true gradient, so it adds no bias.
_DAMPING = 1e-12


@compiled
def _dot(a: Array, b: Array, count: int) -> float:
    total = 0.0
    for i in range(count):
        total += a[i] * b[i]
    return total


@compiled
def _add_multiple(out: Array, factor: float, a: Array, count: int) -> None:
    for i in range(count):
        out[i] += factor * a[i]


@compiled
def _append(lower: Array, active: Array, count: int, matrix: Array, ridge: Array, j: int) -> None:
    row = lower[count]
    for i in range(count):
        row[i] = (matrix[j, active[i]] - _dot(lower[i], row, i)) / lower[i, i]
    diagonal = abs(matrix[j, j] + ridge[j])
    row[count] = np.sqrt(max(diagonal - _dot(row, row, count), 0.0) + _DAMPING * diagonal + 1e-40)
    active[count] = j


@compiled
def _remove(lower: Array, active: Array, count: int, place: int) -> None:
    """Take out a row, then restore the triangle with Givens rotations."""
    carried = np.empty(count)
    for i in range(place, count - 1):
        active[i] = active[i + 1]
        source, target = lower[i + 1], lower[i]
        carried[i] = source[place]
        for k in range(place):
            target[k] = source[k]
        for k in range(place, i + 1):
            target[k] = source[k + 1]
    for k in range(place, count - 1):
        length = np.hypot(lower[k, k], carried[k])
        cosine, sine = lower[k, k] / length, carried[k] / length
        for i in range(k, count - 1):
            entry = lower[i, k]
            lower[i, k] = cosine * entry + sine * carried[i]
            carried[i] = cosine * carried[i] - sine * entry


@compiled
def _solve(lower: Array, count: int, right: Array) -> None:
    for i in range(count):
        right[i] = (right[i] - _dot(lower[i], right, i)) / lower[i, i]
    for i in range(count - 1, -1, -1):
        right[i] /= lower[i, i]
        _add_multiple(right, -right[i], lower[i], i)


@compiled
def _admit(
    lower: Array, active: Array, count: int, matrix: Array, ridge: Array, urgency: Array, most: int
) -> int:
    """Append up to `most` of the coefficients with a positive urgency, the most urgent first."""
    for _ in range(most):
        j = int(urgency.argmax())
        if not urgency[j] > 0:
            break
        urgency[j] = 0
        _append(lower, active, count, matrix, ridge, j)
        count += 1
    return count


@compiled
def _walk(
    lower: Array, active: Array, count: int, breaks: Array, sign: Array, x: Array, slope: Array
) -> int:
    """Go to the minimum with these signs, dropping each coefficient that reaches zero."""
    step = np.empty(count)
    while count:
        for i in range(count):
            step[i] = -slope[active[i]]
        _solve(lower, count, step)
        length = 1.0
        for i in range(count):
            j = active[i]
            if breaks[j] and step[i] * sign[j] < 0:
                length = min(length, -x[j] / step[i])
        for i in range(count - 1, -1, -1):
            j = active[i]
            if breaks[j] and step[i] * sign[j] < 0 and -x[j] / step[i] <= length:
                x[j] = sign[j] = 0
                _remove(lower, active, count, i)
                count -= 1
            else:
                x[j] += length * step[i]
                slope[j] *= 1 - length
        if length == 1:
            break
    return count


@compiled
def descend(
    matrix: Array,
    ridge: Array,
    thresholds: Array,
    bounds: Array,
    free: Array,
    x: Array,
    gradient: Array,
    tolerance: float,
    lower: Array,
    active: Array,
    count: int,
) -> int:
    """Minimise, over x[free], a quadratic of curvature matrix + diag(ridge) plus Σ thresholds·|x|.

    `x` must start with bounds·x ≥ 0, and stays so. It and the quadratic's `gradient` there are
    updated in place. `lower`, `active` and the returned count describe the factor; pass them again
    while the curvature is the same, or a count of 0 to start anew.
    """
    size = len(x)
    sign, urgency, slope = np.zeros(size), np.zeros(size), np.zeros(size)
    breaks = np.empty(size, np.bool_)
    for j in range(size):
        breaks[j] = thresholds[j] > 0 or bounds[j] != 0
    if not count:
        for j in range(size):
            urgency[j] = abs(x[j]) * free[j]
        count = _admit(lower, active, 0, matrix, ridge, urgency, size)
    for i in range(count):
        j = active[i]
        sign[j] = -1 if x[j] < 0 or bounds[j] < 0 else 1
    previous = np.inf
    for _ in range(100 + 10 * size):
        inside = outside = 0.0
        for j in range(size):
            urgency[j] = 0
            if sign[j]:
                inside = max(inside, abs(gradient[j] + thresholds[j] * sign[j]))
            elif free[j] and bounds[j] * gradient[j] <= 0:
                urgency[j] = abs(gradient[j]) - thresholds[j] - tolerance
                outside = max(outside, urgency[j])
        # Newcomers wait until the others are at their minimum, or as near it as rounding allows.
        settled = inside <= max(tolerance, 1e-3 * outside) or inside > previous / 2
        previous = inside
        if settled:
            if outside <= 0:
                break
            before = count
            count = _admit(lower, active, count, matrix, ridge, urgency, 4 + count // 4)
            for i in range(before, count):
                sign[active[i]] = -1 if gradient[active[i]] > 0 else 1
            previous = np.inf
        for j in range(size):
            slope[j] = gradient[j] + thresholds[j] * sign[j]
        start = x.copy()
        count = _walk(lower, active, count, breaks, sign, x, slope)
        moved = False
        for j in range(size):
            if x[j] != start[j]:
                moved = True
                _add_multiple(gradient, x[j] - start[j], matrix[j], size)
                gradient[j] += ridge[j] * (x[j] - start[j])
        if settled and not moved:
            break
    return count


@compiled
def add_secants(matrix: Array, ridge: Array, steps: Array, changes: Array) -> None:
    """BFGS updates, in place, of matrix + diag(ridge). A pair of zeros is skipped."""
    size = len(matrix)
    pushed = np.empty(size)
    for pair in range(len(steps)):
        step, change = steps[pair], changes[pair]
        measured = _dot(step, change, size)
        if measured > 0:
            for j in range(size):
                pushed[j] = _dot(matrix[j], step, size) + ridge[j] * step[j]
            assumed = _dot(step, pushed, size)
            if assumed > 0:
                for j in range(size):
                    _add_multiple(matrix[j], change[j] / measured, change, size)
                    _add_multiple(matrix[j], -pushed[j] / assumed, pushed, size)
