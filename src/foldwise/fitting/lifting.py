"""The same effects free of shrinkage, which is what intervals and marginal effects are of.

Shrinking helps predictions, but an interval around a shrunken estimate misses a fixed truth. So the
model is fitted once more, with next to no penalty on slopes and levels, and with less on shapes. A
number that came out straight may bend a little there, so that its band allows for that doubt too.
"""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from foldwise.engine.memory import NARROW
from foldwise.families import Quantile
from foldwise.fitting.fit import Effort
from foldwise.fitting.trained import Additive
from foldwise.terms.levels import FixedEffect, Levels
from foldwise.terms.smooth import Smooth
from foldwise.terms.term import Term
from foldwise.terms.words import Words

_WEAK = 25.0  # a prior variance, in margin units, that only keeps a separated level finite
_ROUGHER = 3.0  # times a shape's learned prior variances
# A curve's first modes have at least this many times the variance of their noise: a bend that the
# rows did not show may be about three standard errors.
FIRST_MODES, _UNNOTICED = 3, 9.0
_MOST_RATIO = 1e5  # of a prior's variance to the noise, which single precision can still resolve


def lifted(model: Additive, straight: Collection[int]) -> Additive:
    """The numbers in `straight` may not bend."""
    fit, spec, catalogue = model.fit, model.fit.spec, model.catalogue
    noise = fit.dispersion / np.mean([own.border[0, 0] for own in fit.information])
    terms, bends = [spec.terms[0]], list[Term]()
    for term in spec.terms[1:]:
        if isinstance(term, FixedEffect):  # a random intercept's prior is part of the model
            terms.append(term)
            continue
        variances = fit.dispersion / fit.ridge[spec.spans[term.key]]
        if term.kind in ("curve", "pair"):
            variances *= _ROUGHER
            first = slice(FIRST_MODES if term.kind == "curve" else 0)
            variances[first] = np.maximum(variances[first], _UNNOTICED * noise)
        elif isinstance(term, Words):
            pass  # with more words than rows, they would leave nothing for the others to explain
        elif spec.family.is_quadratic or catalogue.is_stated or not isinstance(term, Levels):
            # Through a link, a free effect for each small level would bias all the others.
            # A stated model frees them all the same, as it does the levels of a short label.
            weak = (
                _WEAK
                if fit.rows.table.dense_type is not np.float32
                else min(_WEAK, _MOST_RATIO * noise)
            )
            variances = (
                np.maximum(variances, weak) if term.ridge is not None else np.full(term.width, weak)
            )
        terms.append(fit.with_prior(term, variances))
        [number] = term.inputs[:1]
        may_bend = number not in straight and not catalogue.is_directed(number)
        if term.kind == "number" and may_bend and ("curve", term.inputs) not in spec.spans:
            curve: Smooth | None = catalogue.curve(number, FIRST_MODES)
            bends += (
                [fit.with_prior(curve, np.full(curve.width, _UNNOTICED * noise))] if curve else []
            )
    if (spec.border + FIRST_MODES * len(bends)) * len(fit.b) <= NARROW / 2:
        terms += bends
    fit = replace(fit.with_terms(terms), local=None)  # its covariance needs exact information
    is_rough = isinstance(spec.family, Quantile)  # its information is an estimate in any case
    fit = fit.learn(Effort(updates=0, settled=1e-3, stale=np.inf if is_rough else 0))
    return replace(model, fit=fit, family=fit.family if spec.family.is_learned else model.family)
