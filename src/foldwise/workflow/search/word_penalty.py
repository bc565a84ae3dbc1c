"""The folds correct the penalty that the evidence gave the words.

With more words than rows, the evidence shrinks a model of classes several times too much, as its
Laplace approximation fails. With copied texts it shrinks too little.
"""

import numpy as np

from foldwise.families import Family
from foldwise.fitting.fit import Effort, Fit
from foldwise.terms.words import Words
from foldwise.workflow.search.splits import Splits

_STEP, _MOST_STEPS = 2.2, 5  # the loss is flat within such a step of its least
_EFFORT = Effort(updates=0, settled=0.3)


def _scaled(fit: Fit, factor: float) -> Fit:
    """With the words' prior variances times `factor`, and no longer learned."""
    variances, spans = factor * fit.dispersion / fit.ridge, fit.spec.spans
    terms = (
        fit.with_prior(term, variances[spans[term.key]]) if isinstance(term, Words) else term
        for term in fit.spec.terms
    )
    return fit.with_terms(terms).learn(_EFFORT).released()


def with_word_penalty(splits: Splits, fits: list[Fit], family: Family) -> list[Fit]:
    """`fits` are those of `splits.every`, and `family` scores them."""
    folds = len(splits.folds)
    if not (folds and fits[0].spec.texts):
        return fits

    def scaled(some: list[Fit], factor: float, which: slice) -> list[Fit]:
        return splits.each(lambda at: _scaled(some[at], factor), which)

    def loss(some: list[Fit]) -> float:
        return float(np.average(splits.held_out_losses(some, family), weights=splits.weights))

    best, least, factor = fits[:folds], loss(fits), 1.0
    for step in (_STEP, 1 / _STEP):
        for _ in range(_MOST_STEPS):
            tried = scaled(best, step, slice(folds))
            if not (found := loss(tried)) < least:
                break
            best, least, factor = tried, found, factor * step
        if factor != 1:
            rest = zip(splits.retraining, scaled(fits, factor, slice(folds, None)), strict=True)
            return best + [split.finished(fit) for split, fit in rest]
    return fits
