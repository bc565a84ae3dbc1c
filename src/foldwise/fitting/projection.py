"""The nearest coefficients that satisfy linear inequalities (Goldfarb and Idnani's dual method).

With R Rᵀ the inverse Hessian and b = b₀ + R u, the task is to minimise |u|² where A·b ≥ f.
Breached inequalities become active one at a time, and one whose multiplier falls to 0 leaves.
"""

from collections.abc import Callable

import numpy as np

from foldwise.errors import ConvergenceError
from foldwise.numerics.arrays import Array

_DEPENDENT = 1e-11  # a unit normal with less than this outside the active ones adds nothing new
_MOST_ROUNDS = 5000


class _ActiveSet:
    """u is the `multipliers` times the active normals, which are held as a QR factorisation."""

    def __init__(self, size: int) -> None:
        self.u, self.multipliers = np.zeros(size), np.zeros(0)
        self.q, self.r = np.zeros((size, 0)), np.zeros((0, 0))

    def enforce(self, normal: Array, floor: float) -> None:
        """Move to the shortest u for which also normal·u = floor."""
        from scipy.linalg import qr_delete
        from scipy.linalg.blas import dtrsv

        multiplier = 0.0
        while True:
            inside = normal @ self.q
            outside = normal - self.q @ inside
            again = outside @ self.q  # a second pass restores what cancellation lost
            inside, outside = inside + again, outside - self.q @ again
            length, count = np.sqrt(outside @ outside), len(inside)
            rates = dtrsv(self.r, inside) if count else inside
            room = np.divide(self.multipliers, rates, np.full(count, np.inf), where=rates > 1e-14)
            needed = (floor - normal @ self.u) / length**2 if length > _DEPENDENT else np.inf
            if (step := min(needed, room.min(initial=np.inf))) == np.inf:
                return
            self.u += step * outside
            self.multipliers = np.maximum(self.multipliers - step * rates, 0)
            multiplier += step
            if step == needed:
                break
            leaving = int(room.argmin())
            q, r = qr_delete(self.q, self.r, leaving, which="col", check_finite=False)
            self.q, self.r = q[:, : count - 1], r[: count - 1]
            self.multipliers = np.delete(self.multipliers, leaving)
        r = np.zeros((count + 1, count + 1), order="F")
        r[:count, :count], r[:count, count], r[count, count] = self.r, inside, length
        self.q, self.r = np.vstack([self.q.T, outside / length]).T, r
        self.multipliers = np.append(self.multipliers, multiplier)


def nearest(start: Array, root: Array, breached: Callable[[Array], tuple[Array, Array]]) -> Array:
    """The shortest u for which `breached` finds no rows A and floors f at `start` + `root`·u."""
    active = _ActiveSet(root.shape[1])
    for _ in range(_MOST_ROUNDS):
        rows, floors = breached(start + root @ active.u)
        if not len(rows):
            return active.u
        used = np.flatnonzero(rows.any(axis=0))
        normals = rows[:, used] @ root[used]
        lengths = np.linalg.norm(normals, axis=1) + 1e-300
        normals, floors = normals / lengths[:, None], (floors - rows @ start) / lengths
        # Once the worst are mended, a fresh look finds worse ones than those that are left.
        enough = (floors - normals @ active.u).max() / 10
        for _ in range(len(rows)):
            gaps = floors - normals @ active.u
            if gaps[worst := gaps.argmax()] < enough:
                break
            active.enforce(normals[worst], floors[worst])
    raise ConvergenceError.saying(
        "The curves could not be held to --increasing and --decreasing. Use --shapes none."
    )
