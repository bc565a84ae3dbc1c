"""Columns whose effect is the question (double selection; Belloni, Chernozhukov and Hansen 2014).

Leaving out or shrinking a column biases such an effect as far as that column predicts both it and
the target. So a second search predicts the column in focus from the others. Whatever that finds
joins the model, with a penalty so light that what it leaves of the bias is negligible.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from foldwise.families import Gaussian
from foldwise.fitting.catalogue import Catalogue
from foldwise.fitting.fit import Fit
from foldwise.fitting.rows import Rows
from foldwise.numerics.arrays import Array
from foldwise.terms.readings import Readings
from foldwise.terms.smooth import Smooth
from foldwise.terms.term import Key, Term
from foldwise.workflow.search.growing import EFFORT, Grower
from foldwise.workflow.search.sizes import path_of

_LEAST_EVIDENCE = 0.5  # an adjustment too many costs little, and one too few a bias
_ROOM = 10.0  # times the prior variances that served to predict the column in focus
_MOST_LEVELS = 10  # of a label in focus, the commonest are predicted

Adjusters = dict[Key, tuple[Term, Array]]  # each with the sizes of its prior


@dataclass(frozen=True)
class _Column:
    """An input as a target, standardised: a number, or the 0/1 column of one level."""

    position: int
    level: int | None
    mean: float
    scale: float

    def __call__(self, readings: Readings) -> Array:
        x = readings[self.position]
        return np.nan_to_num(
            ((x if self.level is None else x == self.level) - self.mean) / self.scale
        )


def _targets(catalogue: Catalogue, position: int) -> Iterator[_Column]:
    if position < catalogue.numbers:
        x = catalogue.table.sample[position]
        yield _Column(position, None, float(np.nanmean(x)), float(np.nanstd(x)) or 1.0)
        return
    shares = catalogue.fold_map.shares[position - catalogue.numbers]
    commonest = np.argsort(-shares, kind="stable")[: min(np.count_nonzero(shares), _MOST_LEVELS)]
    for level in commonest[: 1 if len(commonest) == 2 else None].tolist():
        yield _Column(
            position, level, shares[level], np.sqrt(shares[level] * (1 - shares[level])) or 1.0
        )


def find_adjusters(grower: Grower, start: Fit) -> Adjusters:
    """They are learned from x alone, so all folds share them. `start` has the straight terms."""
    catalogue, layout = grower.catalogue, start.spec.layout
    unsigned = replace(layout, signs=0 * layout.signs, directions=0 * layout.directions)
    found: Adjusters = {}
    for position in sorted(grower.wishes.focus):
        spec = start.spec.with_terms(t for t in start.spec.terms if position not in t.inputs)
        for target in _targets(catalogue, position) if spec.terms[1:] else ():
            spec = replace(spec, family=Gaussian(), layout=unsigned, target=target)
            spec = replace(spec, margin_unit=1.0, loss_unit=1.0)
            rows = Rows(catalogue.table, catalogue.table.mix)
            fit = Fit.start(spec, rows, start.observations, 0.5 / len(spec.terms)).learn(EFFORT)
            path = path_of(fit := grower.with_pairs(grower.with_curves(fit)), (), {})
            gains = [path.evidence.get(effect, np.inf) for effect in path.order]
            size = max(at + 1 for at, gain in enumerate(gains) if gain > _LEAST_EVIDENCE)
            for term in path.terms(size)[1:]:
                sizes = _ROOM * fit.sizes[:, fit.spec.terms.index(term)]
                if term.key not in found or found[term.key][1].sum() < sizes.sum():
                    found[term.key] = term, sizes
    return found


def adjusted(fit: Fit, adjusters: Adjusters) -> Fit:
    """With the adjusters, whose penalties are then no longer learned."""
    terms = {term.key: term for term in fit.spec.terms}
    for key, (term, sizes) in adjusters.items():
        if known := terms.get(key):
            if known.ridge is not None:
                continue
            sizes = np.maximum(sizes, fit.sizes[:, fit.spec.terms.index(known)])
            width = max(known.width, term.width)
            term = known.resized(width) if isinstance(known, Smooth) else known
        terms[key] = fit.with_prior(term, sizes[: len(term.spectra)] @ term.spectra)
    return fit.with_terms(terms.values()).learn(EFFORT) if adjusters else fit
