"""The regression of what was seen on the prediction: link(mean) = a + b · link(prediction).

The calibration slope is b. The calibration intercept is a with b held at 1.
"""

import numpy as np

from foldwise.numerics.arrays import Array
from foldwise.numerics.logits import sigmoid

_MOST_STEPS, _SETTLED = 60, 1e-5  # the error after a step is about its square


def calibration_scores(
    link: str, power: float, x: Array, seen: Array, w: Array, bucket: Array, left_out: Array
) -> dict[str, Array]:
    """Each score without each of the buckets in `left_out`, where -1 leaves out none.

    `x` is the prediction on the link's scale, and `seen` is `w` times the target.
    A fit without a bucket is one Newton step away from the fit to all rows.
    """
    x, seen, w, bucket = (own[w > 0] for own in (x, seen, w, bucket.astype(np.intp)))
    is_one_sided = not seen.any() or (link == "logit" and (seen >= w).all())
    if not len(x) or (is_one_sided and link != "identity"):
        return {}
    centred = x - np.average(x, weights=w)
    spread = np.sqrt(np.average(centred**2, weights=w))
    ones, scores = np.ones((1, len(x))), {}
    # Sorted entries repeat each prediction in many buckets, which the search need not tell apart.
    starts = np.flatnonzero(np.r_[True, x[1:] != x[:-1]])
    merged = x[starts], np.add.reduceat(seen, starts), np.add.reduceat(w, starts)

    def last_coefficient(columns: Array) -> Array:
        b = _solve(link, power, columns[:, starts], *merged)
        if b is None:
            return np.full(len(left_out), np.nan)
        slopes, curvatures = _derivatives(link, power, x + b @ columns, seen, w)

        def kept(values: Array) -> Array:
            sums = np.bincount(bucket, values, left_out.max() + 1)
            return np.asarray(sums.sum() - np.r_[sums, 0][left_out])

        gradients = np.array([kept(slopes * u) for u in columns]).T[..., None]
        hessians = np.array([[kept(curvatures * u * v) for u in columns] for v in columns]).T
        return np.asarray(b[-1] - (np.linalg.pinv(hessians) @ gradients)[:, -1, 0])

    if spread > 1e-12 * abs(x).max() and not (link == "logit" and _is_separated(*merged)):
        steeper = last_coefficient(np.r_[ones, [centred / spread]]) / spread
        scores["calibration_slope"] = 1 + steeper
    scores["calibration_intercept"] = last_coefficient(ones)
    return scores


def _is_separated(x: Array, seen: Array, w: Array) -> bool:
    """If so, a steeper line always fits better."""
    yes, no = x[seen > 0], x[seen < w]
    return not (len(yes) and len(no) and yes.min() < no.max() and no.min() < yes.max())


def _derivatives(link: str, power: float, z: Array, seen: Array, w: Array) -> tuple[Array, Array]:
    """The loss's slope and curvature in z."""
    if link == "identity":
        return w * z - seen, w
    if link == "logit":
        mean = sigmoid(z)
        return w * mean - seen, w * mean * (1 - mean)
    rising, falling = w * np.exp((2 - power) * z), seen * np.exp((1 - power) * z)
    return rising - falling, (2 - power) * rising + (power - 1) * falling


def _solve(
    link: str, power: float, columns: Array, start: Array, seen: Array, w: Array
) -> Array | None:
    """What to add to `start`, as coefficients of the columns; None if no finite answer is found."""
    b, reach, last = np.zeros(len(columns)), 2.0, np.zeros(len(columns))
    for _ in range(_MOST_STEPS):
        slopes, curvatures = _derivatives(link, power, start + b @ columns, seen, w)
        hessian, gradient = (columns * curvatures) @ columns.T, columns @ slopes
        if not (np.isfinite(hessian).all() and np.isfinite(gradient).all()):
            return None
        if not np.linalg.det(hessian / hessian[0, 0]) > 0:
            return None
        step = np.linalg.pinv(hessian) @ gradient
        if (length := abs(step).max()) < _SETTLED or link == "identity":
            return np.asarray(b - step)
        if length > reach:  # far from the answer, steps are held short, and more so if they turn
            reach *= 0.5 if step @ last < 0 else 1.25
            step *= min(1, reach / length)
        elif step @ last < 0 and length > abs(last).max() / 2:
            step /= 2
        b, last = b - step, step
    return None
