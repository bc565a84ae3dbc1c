"""Finding a few columns from which the target was computed, such as the parts of a total.

Forward selection adds, one at a time, the column that explains most of what is left of the target.
If next to nothing is left, backward elimination removes the columns that were not needed. On
logarithms, the same search finds products, ratios and powers.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from foldwise.numerics.arrays import Array
from foldwise.system.threads import parallel_map

_FEWEST_ROWS, _ROWS_PER_COLUMN = 20, 5
# The share of the target's variance that may be left, and the most columns that may then be used.
# A looser fit allows for rounding, but with many columns it is just a good model.
_EXACT, _MOST_IF_EXACT = 1e-10, 30
_NEARLY_EXACT, _MOST_IF_NEARLY_EXACT = 5e-4, 4
# Each step of the search reads every cell once, so a wide table gets fewer steps.
_MOST_STEPS, _MOST_CELLS_READ = 100, 24_000_000


@dataclass(frozen=True)
class Identity:
    columns: tuple[str, ...]
    is_product: bool


def find_identity(x: Array, y: Array, numbers: Sequence[str]) -> Identity | None:
    """`x` is (columns, rows), and `numbers` names its columns."""
    if len(numbers) < 2:
        return None

    def search(is_product: bool) -> Identity | None:
        with np.errstate(divide="ignore"):  # a zero counts as a missing cell
            found = _search(np.log(np.abs(x)), np.log(np.abs(y))) if is_product else _search(x, y)
        columns = tuple(numbers[column] for column in sorted(found))
        return Identity(columns, is_product) if len(found) > 1 else None

    as_sum, as_product = parallel_map(search, [False, True])
    return as_sum or as_product


def _search(x: Array, y: Array) -> list[int]:
    if not (known := np.isfinite(y)).all():
        x, y = x[:, known], y[known]
    if len(y) < _FEWEST_ROWS:
        return []
    if _is_out_of_reach(x, y):
        return []
    chosen = _forward(x, y)
    # A part with missing cells leaves a residual that no other column removes. So the columns
    # that were chosen first are also tried alone, on the rows that have them all.
    for count in dict.fromkeys([len(chosen), *range(min(len(chosen), 8), 1, -1)]):
        some = np.array(chosen[:count], dtype=int)
        complete = np.isfinite(x[some]).all(axis=0)
        if complete.sum() >= max(_FEWEST_ROWS, _ROWS_PER_COLUMN * count):
            if needed := _backward(x[some][:, complete], y[complete]):
                return list(some[needed])
            if complete.all():
                break
    return []


def _is_out_of_reach(x: Array, y: Array) -> bool:
    """If all the columns together leave much of the target, so does any choice of them."""
    if len(x) * _ROWS_PER_COLUMN > len(y) or not np.isfinite(x).all():
        return False
    return _regression(_standardised(x), _standardised(y[None])[0])[2] > 10 * _NEARLY_EXACT


def _regression(z: Array, y: Array) -> tuple[Array, Array, float]:
    """The columns' products with each other and with `y`, and the share of it that they leave."""
    gram, products = z @ z.T + 1e-13 * np.eye(len(z)), z @ y
    return gram, products, float(np.square(y - np.linalg.solve(gram, products) @ z).sum())


def _standardised(x: Array) -> Array:
    """Each line centred and of length 1, with its mean for a missing cell."""
    present = np.isfinite(x)
    z = np.where(present, x, 0.0)
    z /= np.maximum(np.maximum(z.max(axis=1), -z.min(axis=1)), 1e-300)[:, None]  # lest it overflow
    z -= (z.sum(axis=1) / np.maximum(present.sum(axis=1), 1))[:, None]
    z *= present
    lengths = np.sqrt(np.einsum("ij,ij->i", z, z))
    z /= np.where(lengths > 1e-12, lengths, np.inf)[:, None]
    return z


def _forward(x: Array, y: Array) -> list[int]:
    """Columns in the order in which they are chosen."""
    z, residual = _standardised(x), _standardised(y[None])[0]
    steps = min(len(x), len(y) // _ROWS_PER_COLUMN, _MOST_STEPS, max(6, _MOST_CELLS_READ // x.size))
    basis = np.zeros((steps, len(y)))
    # The squared length of each column's part that the chosen ones do not explain.
    novel, products = np.einsum("ij,ij->i", z, z), z @ residual
    chosen: list[int] = []
    for step in range(steps):
        gains = products**2 / np.where(novel > _EXACT, novel, np.inf)
        if gains.max() < _EXACT**2 or residual @ residual < _EXACT:
            break
        chosen.append(int(gains.argmax()))
        direction = z[chosen[-1]] - (basis[:step] @ z[chosen[-1]]) @ basis[:step]
        basis[step] = direction / np.linalg.norm(direction)
        along, explained = z @ basis[step], basis[step] @ residual
        residual -= explained * basis[step]
        products -= explained * along
        novel -= along**2
    return chosen


def _backward(x: Array, y: Array) -> list[int]:
    """The columns that are needed to reproduce `y`; none if they do not, or are too many."""
    z, y = _standardised(x), _standardised(y[None])[0]
    deviations = np.abs(y - np.median(y))
    if np.count_nonzero(deviations) < _FEWEST_ROWS // 2:
        return []
    gram, products, left = _regression(z, y)
    for tolerance, most in [(_EXACT, _MOST_IF_EXACT), (_NEARLY_EXACT, _MOST_IF_NEARLY_EXACT)]:
        if left > tolerance:
            continue
        kept, b = _without_needless(gram, products, tolerance - left)
        residual = y - b @ z[kept]
        # A few huge rows hold most of a skewed target's variance, so typical rows must fit too.
        typical = np.median(np.abs(residual - np.median(residual)))
        if len(kept) <= most and typical <= tolerance**0.5 * np.median(deviations[deviations > 0]):
            return kept
    return []


def _without_needless(gram: Array, products: Array, allowance: float) -> tuple[list[int], Array]:
    """Drop columns while the residual sum of squares has grown by less than the allowance."""
    kept = list(range(len(gram)))
    while True:
        inverse = np.linalg.inv(gram[np.ix_(kept, kept)])
        b = inverse @ products[kept]
        growth = b**2 / np.diag(inverse)
        allowance -= growth.min()
        if allowance < 0 or len(kept) == 1:
            return kept, b
        del kept[growth.argmin()]
