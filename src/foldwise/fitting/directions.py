"""What a monotone model must satisfy, as linear inequalities in its parameters.

Between two neighbouring knots of a number, everything is straight in it. The margin then rises at
any values of the other columns if, and only if,

    the straight term's rise + the curve's rise + Σ each pair's least rise ≥ 0

where a pair's least rise is over the places of its other column, an unseen level's included. Each
choice of those places is one inequality. They are too many to list, so only the ones that some
parameters breach most are ever written down.

Beyond the knots only the number's own coefficient acts. That is the least-squares slope of a
function that rises, so it needs no inequality of its own.
"""

import numpy as np

from foldwise.fitting.projection import nearest
from foldwise.fitting.quadratic import Factor
from foldwise.fitting.spec import Spec
from foldwise.numerics.arrays import Array

# In margin units. A level stretch still rises by this much, so that rounding cannot tip it over.
_LEAST_RISE = 1e-10
_TOLERANCE = _LEAST_RISE / 2


class Directions:
    """For a model with one output."""

    def __init__(self, spec: Spec) -> None:
        layout = spec.layout
        self._signs = np.zeros(spec.border)  # of the parameters that are bounded on their own
        for straight in spec.straight:
            self._signs[spec.spans[straight.key]] = layout.signs[straight.columns]
        self._binding = np.zeros((0, spec.border)), np.zeros(0)
        self._numbers: list[list[tuple[slice, Array, Array]]] = []
        for number in np.flatnonzero(layout.directions).tolist():
            axes = [axis for term in spec.smooth for axis in term.axes if axis.input == number]
            if not axes:
                continue
            knots, pieces = np.unique(np.concatenate([axis.knots for axis in axes])), []
            for term in spec.terms:
                if found := term.rises(number, knots):
                    span = spec.spans[term.key]
                    pieces.append((span, layout.directions[number] * found[0], found[1]))
                    self._signs[span] = 0
            moves = np.any([along.any(axis=1) for _, along, _ in pieces], axis=0)  # a band is level
            self._numbers.append([(span, along[moves], across) for span, along, across in pieces])

    def __bool__(self) -> bool:
        return bool(self._numbers or self._signs.any())

    def breached(self, b: Array) -> tuple[Array, Array]:
        """Rows A and floors f of the worst inequalities A·b ≥ f that fail, one for each step."""
        count = len(self._signs)
        wrong = np.flatnonzero(self._signs * b[:count] < -_TOLERANCE)
        rows, floors = [(wrong[:, None] == np.arange(count)) * self._signs], [np.zeros(len(wrong))]
        for pieces in self._numbers:
            rises = [(along * b[span]) @ across.T for span, along, across in pieces]
            steps = np.flatnonzero(sum(own.min(axis=1) for own in rises) < _LEAST_RISE - _TOLERANCE)
            rows.append(np.zeros((len(steps), count)))
            floors.append(np.full(len(steps), _LEAST_RISE))
            for (span, along, across), own in zip(pieces, rises, strict=True):
                rows[-1][:, span] = along[steps] * across[own[steps].argmin(axis=1)]
        return np.concatenate(rows), np.concatenate(floors)

    def nearest(self, b: Array, factor: Factor) -> Array:
        """The allowed parameters that raise the penalised loss least from its optimum `b`."""
        count = len(self._signs)
        seen = [self._binding]

        def breached(at: Array) -> tuple[Array, Array]:
            """Those that bound the last answer come first, as most of them will again."""
            rows, floors = self._binding
            if (fails := rows @ at < floors - _TOLERANCE).any():
                return rows[fails], floors[fails]
            seen.append(self.breached(at))
            return seen[-1]

        b = b + factor.whole_root @ nearest(b[:count], factor.root.T, breached)
        rows, floors = map(np.concatenate, zip(*seen, strict=True))
        binds = rows @ b[:count] < floors + _TOLERANCE
        self._binding = rows[binds], floors[binds]
        b[:count][(self._signs != 0) & (self._signs * b[:count] < _TOLERANCE)] = 0
        return np.asarray(b)
