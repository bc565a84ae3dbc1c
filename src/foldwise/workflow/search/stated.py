"""The additive model that a formula with s() or (1 | group) states."""

from dataclasses import replace

import numpy as np

from foldwise.engine.absorbing.level_sums import level_spans
from foldwise.fitting.catalogue import Catalogue
from foldwise.fitting.fit import Effort, Fit
from foldwise.fitting.fixed import at_level_means
from foldwise.fitting.mixed import settled
from foldwise.fitting.spec import Spec
from foldwise.terms.levels import RandomIntercept
from foldwise.terms.term import Term
from foldwise.workflow.search.growing import Grower, Wishes
from foldwise.workflow.search.outcome import Outcome
from foldwise.workflow.search.residuals import Residuals
from foldwise.workflow.search.splits import Splits
from foldwise.workflow.search.word_penalty import with_word_penalty

_EFFORT = Effort(updates=60, settled=1e-3)
_CURVE_COLUMNS, _PAIR_COLUMNS = 12, 40  # to begin with; a crowded term gets more


def fit_stated(splits: Splits) -> Outcome:
    specs = {own: _spec(own) for own in splits.catalogues}

    def fitted(at: int) -> Fit:
        split = splits.every[at]
        spec = specs[split.catalogue]
        fit = split.start(spec, warm=not spec.family.is_quadratic)
        if split.catalogue.design.fits_absorbed:
            fit = at_level_means(fit)
        if np.isnan(spec.stated_ridge).any():
            fit = fit.learn(_EFFORT)
        elif split.held is not None:  # there is no size to learn
            fit = fit.learn(replace(_EFFORT, updates=0))
        if spec.smooth and not fit.rows.are_independent:
            smooth = np.flatnonzero(np.isnan(spec.stated_ridge))
            fit = Residuals(fit).design_effects(fit, smooth, are_fitted=True).learn(_EFFORT)
        while (wider := Grower(split.catalogue, Wishes()).widened(fit)) is not fit:
            fit = wider.learn(_EFFORT)
        if split.catalogue.design.random and split.held is None:
            fit = settled(fit)
        return split.finished(fit)

    family = splits.training.straight.train.family
    return splits.outcome(with_word_penalty(splits, splits.each(fitted), family), family)


def _spec(catalogue: Catalogue) -> Spec:
    terms: list[Term] = []
    shapes = catalogue.design.shapes
    for term in catalogue.straight:
        terms += catalogue.around_codes(term) if term.inputs in shapes else [term]
    spans = level_spans([len(label.levels) for label in catalogue.design.random])
    terms += [RandomIntercept(f"random {k}", (), k, span) for k, span in enumerate(spans)]
    pairs = [catalogue.pair(shape, _PAIR_COLUMNS) for shape in shapes if shape[1:]]
    curves = [catalogue.curve(shape[0], _CURVE_COLUMNS) for shape in shapes if not shape[1:]]
    return catalogue.spec([*terms, *filter(None, curves + pairs)], catalogue.train.family)
