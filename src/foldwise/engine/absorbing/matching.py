"""Effects that bring each level's mean prediction to its mean target, with one pass a column.

Under a log link that is exact, and under another it is near.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from foldwise.engine.places.source import Source
from foldwise.engine.rows.blocks import Block
from foldwise.families import Family
from foldwise.numerics.arrays import Array


@dataclass(frozen=True)
class _LevelMeans:
    """(3, levels): for one column's levels, their weights, summed targets and summed means."""

    family: Family
    coefficients: Array | None
    effects: Array
    column: int

    def __call__(self, blocks: Iterable[Block]) -> Array:
        sums = np.zeros((3, len(self.effects)))
        for block in blocks:
            assert block.absorbed is not None and block.offset is not None
            codes = block.absorbed.T.astype(np.intp)
            z = block.offset if self.coefficients is None else block.margins(self.coefficients, 1)
            z = sum((self.effects.take(own) for own in codes), z.ravel() + self.family.shift)
            for total, x in zip(sums, (1.0, block.y, self.family.link.mean(z)), strict=True):
                np.add.at(total, codes[self.column], block.w * x)
        return sums


def _shift(family: Family, seen: Array, expected: Array) -> Array:
    if family.distribution.mean_range[1] <= 1:  # a chance may have been rounded to 0 or 1
        seen, expected = np.clip([seen, expected], *family.distribution.mean_range)
    return np.asarray(family.link(seen) - family.link(expected))


def first_effects(source: Source, family: Family, spans: Sequence[slice]) -> Array:
    """With no terms: where a fit starts."""
    effects = np.zeros(max(span.stop for span in spans))
    for column in range(len(spans)):
        weights, *sums = source.reduce(_LevelMeans(family, None, effects, column))
        seen, expected = (own[weights > 0] / weights[weights > 0] for own in sums)
        effects[weights > 0] += _shift(family, seen, expected)
    return effects


def completed_effects(
    source: Source,
    family: Family,
    spans: Sequence[slice],
    coefficients: Array,
    effects: Array,
    is_fitted: Array,
) -> tuple[Array, float]:
    """With effects for the levels that the fit left out; and what the constant takes from them all.

    An unseen level's effect is 0, so each column's are measured from the one effect that, given to
    every row, predicts their mean target.
    """
    effects, constant = effects.copy(), 0.0
    for column, span in enumerate(spans):
        others = effects.copy()
        others[span] = constant
        sums = source.reduce(_LevelMeans(family, coefficients, others, column))[:, span]
        is_left_out, own = (sums[0] > 0) & ~is_fitted[span], effects[span]
        weights, seen, expected = sums[:, is_left_out]
        expected = expected / weights
        # Targets that are all alike get half a usual row beside them, but at most half an event.
        is_alike = (seen == 0) | ((seen >= weights) & (family.distribution.mean_range[1] <= 1))
        extra = 0.5 * is_alike / (1 if family.estimates_dispersion else np.maximum(expected, 1))
        if family.can_separate:
            seen, weights = seen + extra * expected, weights + extra
        own[is_left_out] = _shift(family, seen / weights, expected)
        usual = float(_shift(family, *sums[1:].sum(axis=1) / sums[0].sum()))
        own[sums[0] > 0] -= usual
        constant += usual
    return effects, constant
