"""The straight terms' place in a search for shapes, and which columns are worth looking at."""

from dataclasses import replace

import numpy as np

from foldwise.engine.rows.blocks import Block
from foldwise.engine.training_set import TrainingSet
from foldwise.families import Gaussian
from foldwise.numerics.arrays import Array
from foldwise.shaping.evidence import Observed
from foldwise.tuning.search import Trained

_MOST_TERMS, _MOST_LEVELS = 500, 100  # that are fitted again beside the shapes


class StraightPart:
    """Terms that are fitted again become columns. On a wide table the rest keep the straight
    model's coefficients, and become an offset."""

    def __init__(self, straight: Trained, free: Array) -> None:
        layout, train = straight.problem.layout, straight.train
        self.width, b = layout.width, straight.b.reshape(train.outputs, -1)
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
        self._offset = None
        if self.rest.any():
            self._offset = train.on_shared_columns(layout, self.rest.ravel())

    def columns(self, block: Block) -> Array:
        """(terms, rows), standardised."""
        shared = block.select(self._shared, self.width).expanded(len(self._shared))
        return self._map.to_standard(shared.T)

    def with_offset(self, block: Block) -> Block:
        if self._offset is None:
            return block
        return replace(block, offset=block.margins(self._offset, self._offset.shape[1])[..., 0])


def observe(block: Block, train: TrainingSet, *, counted: bool) -> Observed:
    """A number is put on the scale of 1, which single precision needs."""
    family, y, offset = train.family, block.y, block.offset
    if family.is_quadratic:
        family, y, offset = Gaussian(), family.targets(y, offset)[:, 0] / train.unit, None
    counted = counted and not family.is_quadratic  # equal numbers are copies, not more evidence
    distinct, clusters = np.unique(block.cluster, return_inverse=True)
    units = clusters if len(distinct) < len(block) else None
    # A deviance is a small difference of large terms, which single precision would blur.
    y = y.astype(float if family.has_deviance else np.float32)
    return Observed(family, y, block.w.astype(np.float32), offset, units, counted)
