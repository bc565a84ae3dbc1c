"""How many effects the model keeps. Each fold makes its own path of sizes, and the folds choose.

An *effect* is all the terms of one column, or of one pair. A path drops the effect with the least
evidence again and again, and a column stays for as long as a pair needs it.
"""

import heapq
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from foldwise.fitting.evidence import Dropping
from foldwise.fitting.fit import Fit
from foldwise.numerics.arrays import Array
from foldwise.terms.term import Term
from foldwise.workflow.search.growing import EFFORT

Effect = tuple[int, ...]
# A smaller model predicts about as well if its loss is within both of these shares: of the best
# loss, and of what the best model gains over the baseline.
_OF_LOSS, _OF_GAIN = 0.02, 0.1
_CHANCE = 3  # chance alone can gain the loss of this many rows over the baseline
_PRICE = 0.06  # of that slack: what each further effect has to buy
_SPIKE = 0.05  # of a fold's loss: a rise beyond this and beyond every other fold's is a spike
_TOLD = 0.5  # the share of a column's variance that another must explain to tell its story


@dataclass(frozen=True)
class Path:
    fit: Fit  # with every effect
    order: list[Effect]  # the last to go comes first
    evidence: dict[Effect, float]  # of each, when it went
    models: list[Array]  # the parameters for each size from 1
    fewest: int  # the effects that may not go

    def terms(self, size: int) -> list[Term]:
        kept = {(), *self.order[: max(size, self.fewest)]}
        return [term for term in self.fit.spec.terms if term.inputs in kept]

    def cut(self, size: int) -> Fit:
        """The model of that size, with its penalties learned again."""
        if len(terms := self.terms(size)) == len(self.fit.spec.terms):
            return self.fit
        return self.fit.with_terms(terms).at_optimum().learn(EFFORT)


def effects_of(fit: Fit) -> dict[Effect, list[Term]]:
    effects: dict[Effect, list[Term]] = {}
    for term in fit.spec.terms[1:]:
        effects.setdefault(term.inputs, []).append(term)
    return effects


def path_of(fit: Fit, kept: Collection[Effect], handicaps: Mapping[Effect, float]) -> Path:
    """An effect's evidence counts for its handicap less, so that of two alike the same one
    stays."""
    effects, dropping = effects_of(fit), Dropping(fit)
    needed = Counter[Effect]((i,) for effect in effects if effect[1:] for i in effect)

    def entry(effect: Effect) -> tuple[bool, float, Effect]:
        return effect in kept, dropping.gain(effects[effect]) - handicaps.get(effect, 0), effect

    queue = [entry(effect) for effect in effects if not needed[effect]]
    heapq.heapify(queue)
    models, evidence, fewest = [fit.b], dict[Effect, float](), min(len(effects), 1)
    while queue and len(evidence) < len(effects) - 1:
        # Evidence seldom falls when another effect goes, so only the weakest is measured again.
        is_kept, gain, effect = weakest = entry(heapq.heappop(queue)[2])
        if queue and weakest[:2] > queue[0][:2]:
            heapq.heappush(queue, weakest)
            continue
        if is_kept:  # the path goes on only to tell the losses of smaller models
            fewest = max(fewest, len(effects) - len(evidence))
        dropping.drop(effects[effect])
        models.append(dropping.b)
        evidence[effect] = gain
        for column in [(i,) for i in effect] if effect[1:] else ():
            needed[column] -= 1
            if not needed[column]:
                heapq.heappush(queue, entry(column))
    rest = [effect for effect in effects if effect not in evidence]
    return Path(fit, [*rest, *reversed(evidence)], evidence, models[::-1], fewest)


def pooled_losses(
    by_fold: Sequence[Array], fewest: Sequence[int], weights: Sequence[float]
) -> tuple[Array, Array]:
    """For each size; and to choose by, with the `fewest` kept and no spikes of single folds.

    One held-out row far beyond the others can ruin a fold at every size that has its column. A fold
    that has fewer effects counts with all that it has.
    """
    most = max(map(len, by_fold))
    losses = np.array([np.pad(own, (0, most - len(own)), "edge") for own in by_fold])
    pooled = np.average(losses, axis=0, weights=weights)
    losses = np.take_along_axis(losses, np.maximum(np.arange(most), np.c_[fewest] - 1), axis=1)
    rises = np.diff(losses, prepend=losses[:, :1])
    usual = np.maximum(np.sort(rises, axis=0)[-2:][0], _SPIKE * losses.min(axis=1, keepdims=True))
    spikes = np.maximum.accumulate(np.maximum(rises - usual, 0), axis=1)
    spikes = np.minimum(spikes, losses - np.minimum.accumulate(losses, axis=1))  # it may pass
    return pooled, np.average(losses - spikes, axis=0, weights=weights)


def choose_size(losses: Array, baseline: float, rows: float, most: int | None) -> int:
    """The best size up to `most`; or with none, the size that is best once each effect has paid
    its price, among those that predict about as well as any."""
    losses = np.nan_to_num(losses[:most], nan=np.inf)
    best = losses.min()
    if not most and baseline - best < _CHANCE * best / rows:
        return 1
    slack = 0 if most else min(_OF_LOSS * best, _OF_GAIN * (baseline - best))
    priced = losses + _PRICE * slack * np.arange(len(losses))
    return int(np.argmin(np.where(losses <= best + slack, priced, np.inf))) + 1


def told_by(path: Path, size: int) -> dict[int, int]:
    """For each column that is left out, the kept one that says much the same, if any does."""
    spec, border = path.fit.spec, np.sum([own.border for own in path.fit.information], axis=0)
    covariance = border - np.outer(border[0], border[0]) / border[0, 0]
    kept = {term.inputs for term in path.terms(size)}
    columns, places = {}, np.arange(spec.border)
    for effect, terms in effects_of(path.fit).items():  # a long label has none in the border
        own = np.concatenate(
            [places[spec.spans[t.key]] for t in terms[: None if effect in kept else 1]]
        )
        if len(own) and not effect[1:]:
            columns[effect[0]] = own
    left_out = [position for position in columns if (position,) not in kept]
    best = dict.fromkeys(left_out, (_TOLD, -1))
    for position, own in columns.items():
        if (position,) in kept and left_out:
            inverse = np.linalg.pinv(covariance[np.ix_(own, own)], 1e-6, hermitian=True)
            explained = np.einsum("ij,ij->j", covariance[own], inverse @ covariance[own])
            for other in left_out:
                whole = covariance.diagonal()[columns[other]].sum() + 1e-300
                best[other] = max(best[other], (explained[columns[other]].sum() / whole, position))
    return {position: other for position, (_, other) in best.items() if other >= 0}
