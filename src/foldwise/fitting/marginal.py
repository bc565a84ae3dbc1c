"""Clustered errors of a model with random intercepts.

A group's effect has taken what its rows share out of their residuals. If the group lies within a
cluster, it may go with the cluster's other effects, so it is put back, as in the sandwich of
generalised least squares. An effect that spans clusters keeps the variance of its prior.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from foldwise.engine.absorbing.counting import within_clusters
from foldwise.engine.leverage import OneModel, RowEffects
from foldwise.engine.rows.blocks import Block
from foldwise.engine.rows.ways import Numbering
from foldwise.fitting.fit import Fit
from foldwise.inference.covariance import Posterior
from foldwise.numerics.arrays import Array
from foldwise.terms.levels import RandomIntercept


@dataclass(frozen=True)
class _Marginal(OneModel):
    level_effects: Array

    def effects(self, blocks: Iterable[Block]) -> Iterator[RowEffects]:
        for rows in super().effects(blocks):
            own = self.level_effects[rows.block.absorbed].sum(axis=1, keepdims=True)
            yield replace(rows, residual=rows.residual - rows.curvature[:, 0] * own)


def with_marginal_residuals(known: Posterior, fit: Fit, ways: Sequence[Numbering]) -> Posterior:
    spec, long = fit.spec, slice(fit.spec.border, None)
    is_put_back = np.zeros(len(spec.owner), bool)
    for term in spec.long:
        is_put_back[spec.spans[term.key]] = isinstance(term, RandomIntercept)
    # One more code stands for no level.
    is_put_back[long] &= within_clusters(known.source, len(spec.owner[long]) + 1, ways)[:-1]
    effects = np.r_[(fit.b[0] * is_put_back)[long] * spec.margin_unit, 0]
    levels = fit.factors[0].whole_root[long]
    return replace(
        known,
        model=_Marginal(**vars(known.model), level_effects=effects),
        level_prior=(levels.T * (fit.ridge * ~is_put_back)[long]) @ levels,
        nested=float(fit.freedom @ is_put_back),
    )
