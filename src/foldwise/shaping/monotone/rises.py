"""What a monotone model must satisfy, as linear inequalities in its coefficients.

Between two neighbouring knots of a number, everything is straight in it. The margin then rises at
any values of the other columns if, and only if,

    the straight term's rise + the curve's rise + Σ each pair's least rise ≥ 0

where a pair's least rise is over the knots or levels of its other column, unseen levels included.
Each choice of those places is one inequality. They are too many to list, so only the ones that
some coefficients breach most are ever written down.

Beyond the knots only the number's own coefficient acts. That is the least-squares slope of a
function that rises, so it needs no inequality of its own.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from foldwise.numerics.arrays import Array
from foldwise.numerics.interpolation import interpolate
from foldwise.shaping.bends import Bend
from foldwise.shaping.straight import StraightPart
from foldwise.tuning.search import Trained

# In margin units. A level stretch still rises by this much, so that rounding cannot tip it over.
_LEAST_RISE = 1e-10
_TOLERANCE = _LEAST_RISE / 2


@dataclass(frozen=True)
class _Piece:
    """A term, curve or pair. A column's rise over a step, at a place, is `along` × `across`."""

    columns: slice
    along: Array  # (steps, columns)
    across: Array  # (places on a pair's other axis, columns); otherwise one row of ones


class Rises:
    """For one output, with columns that are the straight `terms` and then each bend's."""

    def __init__(
        self, straight: Trained, part: StraightPart, terms: Array, bends: Sequence[Bend]
    ) -> None:
        layout, train = straight.problem.layout, straight.train
        ends = np.cumsum([len(terms), *map(len, bends)])
        self.signs = np.zeros(ends[-1])  # of the columns that are bounded on their own
        self.signs[: len(terms)] = layout.signs[terms]
        self._numbers: list[tuple[list[_Piece], Array]] = []  # with the floor of each step's rise
        for number in np.flatnonzero(layout.directions).tolist():
            bent = [(k, bend) for k, bend in enumerate(bends) if number in bend.inputs]
            if not bent:
                continue
            direction = layout.directions[number]
            axes = [bend.axes[bend.inputs.index(number)] for _, bend in bent]
            knots = np.unique(np.concatenate([axis.knots for axis in axes]))
            pieces, floors = [], np.zeros(len(knots) - 1)
            for (k, bend), axis in zip(bent, axes, strict=True):
                tables = [a.modes[:, m] for a, m in zip(bend.axes, bend.modes, strict=True)]
                heights = interpolate(tables.pop(bend.axes.index(axis)), [axis.place(knots)])
                across = tables[0] if tables else np.ones((1, len(bend)))
                along = direction * np.diff(heights, axis=0)
                pieces.append(_Piece(slice(ends[k], ends[k + 1]), along, across))
            if (term := part.own_term(number, np.arange(layout.terms))) is not None:
                steps = direction * np.diff(knots) / layout.scale[number]
                steps /= train.fold_map.scale[term]
                floors -= steps * part.rest[0, term] / train.margin_unit
                for column in np.flatnonzero(terms == term):
                    own = slice(column, column + 1)
                    pieces.append(_Piece(own, steps[:, None], np.ones((1, 1))))
                    self.signs[column], floors = 0, floors + _LEAST_RISE
            self._numbers.append((pieces, floors))

    def breached(self, b: Array) -> tuple[Array, Array]:
        """Rows A and floors f of the worst inequalities A·b ≥ f that fail, one for each step.

        `b` is in margin units.
        """
        wrong = np.flatnonzero(self.signs * b < -_TOLERANCE)
        rows = [(wrong[:, None] == np.arange(len(b))) * self.signs]
        floors = [np.zeros(len(wrong))]
        for pieces, floor in self._numbers:
            rises = [(piece.along * b[piece.columns]) @ piece.across.T for piece in pieces]
            steps = np.flatnonzero(sum(own.min(axis=1) for own in rises) < floor - _TOLERANCE)
            rows.append(np.zeros((len(steps), len(b))))
            floors.append(floor[steps])
            for piece, own in zip(pieces, rises, strict=True):
                worst = piece.across[own[steps].argmin(axis=1)]
                rows[-1][:, piece.columns] = piece.along[steps] * worst
        return np.concatenate(rows), np.concatenate(floors)

    def settled(self, b: Array) -> Array:
        """With exactly 0 where a column is at its own bound."""
        return np.where((self.signs != 0) & (self.signs * b < _TOLERANCE), 0, b)
