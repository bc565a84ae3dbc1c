"""Columns that the user never gave, such as a date's weekday, need evidence to be candidates."""

from collections.abc import Collection

from foldwise.fitting.evidence import Dropping
from foldwise.fitting.fit import Fit
from foldwise.workflow.search.sizes import effects_of

_BAR = 2.0  # in log evidence. Each date brings several, so chance would often let one in
_SURE, _SURE_PER_ROW = 20.0, 0.01  # the second is about 2% of the loss


def without_idle(fit: Fit, unasked: Collection[int]) -> Fit:
    """Without those of these inputs that are in no pair, and say too little alone."""
    if not unasked:
        return fit
    effects, dropping = effects_of(fit), Dropping(fit)
    paired = {position for effect in effects if effect[1:] for position in effect}
    alone = [effects[at,] for at in unasked if (at,) in effects and at not in paired]
    # Of two that tell one story, the second gains once the first has gone.
    for terms in sorted(alone, key=dropping.gain)[: len(effects) - 1]:
        if dropping.gain(terms) < _BAR:
            dropping.drop(terms)
    if len(dropping.terms) == len(fit.spec.terms):
        return fit
    return fit.with_terms(dropping.terms).at_optimum()


def beyond_doubt(fit: Fit, unasked: Collection[int]) -> set[tuple[int, ...]]:
    """Those that say much. A forecast's loss is mostly its error of level, which would hide
    them."""
    effects, dropping = effects_of(fit), Dropping(fit)
    bar = max(_SURE, _SURE_PER_ROW * fit.observations)
    theirs = (effect for effect in effects if not set(unasked).isdisjoint(effect))
    return {effect for effect in theirs if dropping.gain(effects[effect]) > bar}
