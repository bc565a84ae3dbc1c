"""Growing one additive model on one set of training rows, whose y is all that it sees.

Curves that promise a gain on the residuals join first, and then pairs, in a few rounds. After each,
the penalties are learned again, and whatever has not earned its place goes.
"""

import heapq
import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from foldwise.fitting.catalogue import Catalogue
from foldwise.fitting.evidence import Dropping
from foldwise.fitting.fit import Effort, Fit
from foldwise.terms.smooth import Smooth
from foldwise.terms.term import Term
from foldwise.workflow.search.pooled import code_offers, with_slopes
from foldwise.workflow.search.residuals import Residuals
from foldwise.workflow.search.screening import Promise, promising_curves, promising_pairs

EFFORT = Effort(updates=6, settled=0.3, negligible=3e-4, pull=0.3)
MOST_COLUMNS = 1300  # for one output
_MOST_WORK, _LEAST_SHAPED = 1e10, 300
_MOST_PAIRED, _ROUNDS, _PAIRS_PER_ROUND, _CURVES_PER_ROUND = 40, 3, 12, 40
_LEAST_EVIDENCE, _ON_TRIAL = 1.0, 0.3  # until the last round, this share of the bar will do
_CODE_DOUBT = 3.0  # in log odds: most whole numbers are amounts
_PASSES = 4.0  # on a long table, the further evidence that repays a trial
_FEW_ROWS, _ROWS_PER_TERM = 40, 6
_FINE = 50  # a pair that promises so much evidence gets twice the knots
_NEGLIGIBLE = 3e-4  # of the loss: a term that gains less is left out, however sure it is
_FAINT = 0.02  # a parameter with fewer degrees of freedom is not worth its column
_CROWDED = 0.25  # a term that uses more than this share of its columns gets more
_CROWDED_IF_STATED = 0.4  # a formula's terms widen until none is crowded, and not once a round
_SHAPES = ("curve", "pair")


@dataclass(frozen=True)
class Wishes:
    """What the user asked of the search. Columns are positions among the inputs."""

    most_effects: int | Literal["all"] | None = None
    pairs: bool = True
    straight: Collection[int] = ()
    no_pairs: Collection[tuple[int, ...]] = ()  # columns, and single pairs
    focus: Collection[int] = ()


@dataclass(frozen=True)
class Grower:
    catalogue: Catalogue
    wishes: Wishes
    looks: bool = True  # whether to look for curves and pairs at all

    def bar(self, fit: Fit, kind: str) -> float:
        """The log evidence that a curve or pair needs. Unless only predictions matter, it allows
        for how many were tried, so that chance seldom lets one in."""
        if self.wishes.most_effects == "all":
            return _LEAST_EVIDENCE
        inputs = len({term.inputs for term in fit.spec.terms if len(term.inputs) == 1})
        tried = math.comb(min(inputs, _MOST_PAIRED), 2) if kind == "pair" else inputs
        is_doubted = kind == "values" or _is_hard_to_screen(fit, kind)
        return math.log(1 + tried) + (_CODE_DOUBT if is_doubted else 0.5)

    def _worth_a_trial(self, fit: Fit, kind: str) -> float:
        """On a long table a trial costs passes, and a faint promise would buy next to nothing."""
        if _is_hard_to_screen(fit, kind):
            return 0
        bar = self.bar(fit, kind)
        return max(_LEAST_EVIDENCE, _ON_TRIAL * bar) if fit.rows.table.is_short else bar + _PASSES

    def _may_bend(self, fit: Fit) -> list[int]:
        """The strongest first."""
        twins = () if self.wishes.most_effects == "all" else self.catalogue.twins
        return [i for i in self._strongest(fit) if i not in self.wishes.straight and i not in twins]

    def with_curves(self, fit: Fit) -> Fit:
        """From a fit of straight terms, whose penalties need not be learned yet."""
        if not self.looks:
            return fit.learn(EFFORT)
        residuals = Residuals(fit)
        fit = self._joined(fit, residuals, self._curves(fit, residuals)).learn(EFFORT)
        straight = np.arange(sum(term.width for term in fit.spec.straight))
        return Residuals(fit).design_effects(fit, straight, are_fitted=True).learn(EFFORT)

    def with_pairs(self, fit: Fit) -> Fit:
        if not self.looks:
            return fit
        # Holding pairs to directions is slow, so it comes last. So does double precision.
        fit = replace(fit, is_free=True, is_rough=True)
        before = None
        for _ in range(_ROUNDS if self.wishes.pairs else 1):
            fit = self.pruned(fit, _ON_TRIAL)
            if before == (before := set(fit.spec.spans)):  # the same offers would fail again
                break
            residuals = Residuals(fit)
            new = self._curves(fit, residuals) + self._pairs(fit, residuals)
            if (grown := self._joined(fit, residuals, new)) is fit:
                break
            fit = grown.learn(EFFORT)
        return replace(self.pruned(fit, 1), is_free=False, is_rough=False).learn(EFFORT)

    def shows_any_shape(self, fit: Fit) -> bool:
        residuals = Residuals(fit)
        found = self._curves(fit, residuals) + self._pairs(fit, residuals)
        return any(own.gain > self._worth_a_trial(fit, term.kind) for term, own in found)

    def _strongest(self, fit: Fit) -> list[int]:
        sizes = np.bincount(fit.spec.owner, np.square(fit.b).sum(axis=0))
        if fit.local is not None:
            information = sum(own.diagonal for own in fit.information)
            sizes = np.bincount(fit.spec.owner, np.square(fit.b).sum(axis=0) * information)
        strength: dict[int, float] = {}
        for term, size in zip(fit.spec.terms, sizes.tolist(), strict=True):
            for position in term.inputs:
                strength[position] = strength.get(position, 0) + size
        return sorted(strength, key=lambda position: -strength[position])

    def _curves(self, fit: Fit, residuals: Residuals) -> list[tuple[Smooth, Promise]]:
        catalogue = self.catalogue
        numbers = [i for i in sorted(self._may_bend(fit)) if i < catalogue.numbers]
        open_ = [i for i in numbers if ("curve", (i,)) not in fit.spec.spans]
        axes = [catalogue.curve_axis(i) for i in open_ if len(catalogue.values(i).values) > 2]
        found = promising_curves(residuals, axes)
        codes = code_offers(catalogue, residuals, numbers, found, self.bar(fit, "values"))
        found = found[:_CURVES_PER_ROUND]
        least = self._worth_a_trial(fit, "curve")
        each = (
            (catalogue.curve(p.inputs[0], 8 + 2 * p.gain**0.4), p) for p in found if p.gain > least
        )
        return [(term, promise) for term, promise in each if term] + codes

    def _pairs(self, fit: Fit, residuals: Residuals) -> list[tuple[Smooth, Promise]]:
        banned = self.wishes.no_pairs
        allowed = [i for i in self._may_bend(fit) if self.wishes.pairs and (i,) not in banned]
        strongest = sorted(allowed[:_MOST_PAIRED])
        if len(axes := list(filter(None, map(self.catalogue.pair_axis, strongest)))) < 2:
            return []
        least = self._worth_a_trial(fit, "pair")
        found = [
            promise
            for promise in promising_pairs(residuals, axes)
            if promise.inputs not in banned
            if promise.gain > least and ("pair", promise.inputs) not in fit.spec.spans
        ]
        each = (
            (
                self.catalogue.pair(
                    p.inputs, 25 * math.log10(10 + 3 * p.gain), fine=p.gain > _FINE
                ),
                p,
            )
            for p in found[:_PAIRS_PER_ROUND]
        )
        pairs = [(term, promise) for term, promise in each if term]
        return with_slopes(
            self.catalogue, residuals, pairs, strongest, banned, self.bar(fit, "pair")
        )

    def widened(self, fit: Fit) -> Fit:
        """With more columns for the crowded terms."""
        terms = self._widened(fit, _CROWDED_IF_STATED)
        return fit if sum(t.width for t in terms) == len(fit.spec.owner) else fit.with_terms(terms)

    def _widened(self, fit: Fit, crowded: float = _CROWDED) -> list[Term]:
        room, terms = _most_columns(fit) - fit.spec.border, []
        for term in fit.spec.terms:
            if isinstance(term, Smooth) and term.kind in _SHAPES and fit.local is not None:
                used = fit.freedom[fit.spec.spans[term.key]].sum() / max(len(fit.b) - 1, 1)
                if used > crowded * term.width and term.width < room:
                    wider = term.resized(2 * term.width)
                    room, term = room - wider.width + term.width, wider
            terms.append(term)
        return terms

    def _joined(self, fit: Fit, residuals: Residuals, new: Sequence[tuple[Smooth, Promise]]) -> Fit:
        """Widened, and with the new terms that there is room for."""
        terms = self._widened(fit)
        room = _most_columns(fit) - sum(t.width for t in terms)
        room += len(fit.spec.owner) - fit.spec.border
        least = _NEGLIGIBLE * fit.local.loss / fit.dispersion / 2 if fit.local else 0
        least *= min(sum(len(part.kept) for part in residuals.parts) / fit.rows.count, 1)
        for term, promise in new:
            if term.width <= room and promise.gain > least:
                terms.append(term)
                room -= term.width
        if sum(term.width for term in terms) == len(fit.spec.owner):
            return fit
        grown = fit.with_terms(terms, {term.key: promise.size / 2 for term, promise in new})
        fresh = np.flatnonzero(~grown.b.any(axis=0))
        fresh = fresh[fresh >= sum(term.width for term in grown.spec.straight)]
        return residuals.design_effects(grown, fresh, are_fitted=False)

    def pruned(self, fit: Fit, strictness: float) -> Fit:
        """Without the shapes whose evidence is below this share of the bar, nor faint columns."""
        assert fit.local is not None
        negligible = _NEGLIGIBLE * fit.local.loss / fit.dispersion
        bars = {
            kind: max(strictness * self.bar(fit, kind), negligible) for kind in (*_SHAPES, "values")
        }
        dropping = Dropping(fit)
        _drop_below(dropping, [term for term in fit.spec.smooth if term.kind in bars], bars)
        terms = []
        for term in dropping.terms:
            if isinstance(term, Smooth) and term.kind in _SHAPES:
                later = fit.freedom[fit.spec.spans[term.key]][::-1].cumsum()
                term = term.resized(min(term.width, max(6, int(np.sum(later > 4 * _FAINT)))))
            terms.append(term)
        if sum(term.width for term in terms) == len(fit.spec.owner):
            return fit
        return fit.with_terms(terms).at_optimum()


def _is_hard_to_screen(fit: Fit, kind: str) -> bool:
    """Among few rows, a curve swells the very noise that it is measured against. So any promise
    gets a trial and a higher bar, unless the terms are so many that chance would pass that too."""
    terms = sum(term.width for term in fit.spec.straight) - 1
    return kind == "curve" and _ROWS_PER_TERM * terms <= fit.rows.count < _FEW_ROWS


def _most_columns(fit: Fit) -> float:
    """A pass costs rows × columns², so on a long table the shapes get fewer."""
    straight = sum(term.width for term in fit.spec.straight)
    shaped = max(_LEAST_SHAPED, math.sqrt(_MOST_WORK / fit.rows.count))
    return min(MOST_COLUMNS / math.sqrt(len(fit.b)), straight + shaped)


def _drop_below(dropping: Dropping, terms: Collection[Term], bars: dict[str, float]) -> None:
    """The weakest first. Of two that tell one story, the second gains once the first has gone."""
    queue = [(dropping.gain([t]) - bars[t.kind], at, t) for at, t in enumerate(terms)]
    heapq.heapify(queue)
    while queue and queue[0][0] < 0:
        _, at, term = heapq.heappop(queue)
        spare = dropping.gain([term]) - bars[term.kind]
        if spare < 0 and (not queue or spare <= queue[0][0]):
            dropping.drop([term])
        else:
            heapq.heappush(queue, (spare, at, term))
