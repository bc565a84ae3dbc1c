"""The straight terms' place in a search for shapes, and which columns are worth looking at."""

from dataclasses import replace

import numpy as np

from foldwise.engine.rows.blocks import Block
from foldwise.numerics.arrays import Array
from foldwise.tuning.search import Trained

_MOST_TERMS, _MOST_LEVELS = 500, 100  # that are fitted again beside the shapes


class StraightPart:
    """Terms that are fitted again become columns. On a wide table the rest keep the straight
    model's coefficients, and become an offset."""

    def __init__(self, straight: Trained, free: Array) -> None:
        layout, train = straight.problem.layout, straight.train
        self.layout, b = layout, straight.b.reshape(train.outputs, -1)
        self.owner = np.full(layout.terms, -1)  # the input of each term of a single input
        row, column = layout.to_shared.row, layout.to_shared.column
        input_of = np.full(layout.width, -1)
        for shared in (layout.missing_column, layout.value_column):
            input_of[shared[shared >= 0]] = np.flatnonzero(shared >= 0)
        for label, run in enumerate(layout.label_columns):
            input_of[run.span] = len(layout.shift) + label
        np.maximum.at(self.owner, column, input_of[row])
        self.strength = np.square(b).sum(axis=0) * train.sizes
        chosen, most = free.reshape(train.outputs, -1).any(axis=0), _MOST_TERMS / train.outputs**0.5
        if chosen.sum() > most:
            rank = self.strength.copy()
            for run in layout.term_runs:  # all of a label's levels, or none
                few = run.span.stop - run.start <= _MOST_LEVELS
                rank[run.span] = rank[run.span].sum() if few else -1
            rank[0] = np.inf
            chosen &= rank > max(np.sort(rank)[-int(most) - 1], -1)
        self.terms, self.rest = np.flatnonzero(chosen), b * ~chosen
        self._map, self._shared = train.fold_map.restricted(self.terms)
        self.is_bounded = bool(layout.signs.any() or layout.directions.any())
        self._offset = None
        if self.rest.any():
            self._offset = train.on_shared_columns(layout, self.rest.ravel())

    def columns(self, block: Block) -> Array:
        """(terms, rows), standardised."""
        shared = block.select(self._shared, self.layout.width).expanded(len(self._shared))
        return self._map.to_standard(shared.T)

    def own_term(self, number: int, terms: Array) -> int | None:
        """The one of these terms that is this number alone."""
        layout = self.layout
        own = terms[(self.owner[terms] == number) & layout.is_numeric[terms]]
        row, column = layout.to_shared.row, layout.to_shared.column
        plain = [0, layout.value_column[number], layout.missing_column[number]]
        return next((int(j) for j in own if np.isin(row[column == j], plain).all()), None)

    def with_offset(self, block: Block) -> Block:
        if self._offset is None:
            return block
        return replace(block, offset=block.margins(self._offset, self._offset.shape[1])[..., 0])
