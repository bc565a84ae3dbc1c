"""Which of a model's terms its training rows can tell apart."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from foldwise.design.layout import Layout, LevelRun
from foldwise.engine.level_gram import LevelGram
from foldwise.engine.training_set import TrainingSet
from foldwise.numerics.arrays import Array
from foldwise.numerics.rank import Rank, rank_from_gram, rank_from_root
from foldwise.penalties.signs import held_at_zero, within_signs

# Cross-products lose about this factor of accuracy; beyond it a second pass forms QR factors.
CAREFUL_ABOVE = 1e5


@dataclass(frozen=True)
class Identified:
    """The unpenalised terms of a fit, and how they depend on each other."""

    terms: Array
    rank: Rank  # positions in it are among `terms`
    root: Array | None  # of the standardised [X y], if cross-products were not accurate enough

    @property
    def kept(self) -> Array:
        return np.asarray(self.terms[self.rank.kept])


class Identifier:
    """Remembers its answers. `root_of` gives the QR factor of [X y] for a mix of cells."""

    def __init__(self, layout: Layout, root_of: Callable[[Array], Array]) -> None:
        self.layout, self.root_of = layout, root_of
        self._identified: dict[tuple[bytes, bytes], Identified | None] = {}

    def included(self, train: TrainingSet, degree: int, unpenalised: Array) -> Array:
        """The terms of a model, before any that repeat others are dropped."""
        included = train.fold_map.present & (self.layout.degree <= degree)
        included &= ~(self.layout.needs_penalty & unpenalised)
        for run in self.layout.term_runs:
            for label in run.contrasted if unpenalised[run.start] else ():
                included = _without_first_level(included, train, run, label)
        # In `C(t, ref=3):treated | id + t` any one period is redundant, and 3 must be the one.
        for run in self.layout.term_runs:
            for label in run.referenced:
                fewer = _without_first_level(included, train, run, label)
                whole, rest = self.identify(train, included), self.identify(train, fewer)
                if whole and rest and len(whole.kept) == len(rest.kept):
                    included = fewer
        return np.asarray(included)

    def identify(self, train: TrainingSet, terms: Array) -> Identified | None:
        """None if there is nothing to decide, or the design is too wide to tell."""
        key = train.mix.tobytes(), terms.tobytes()
        if key not in self._identified:
            self._identified[key] = self._identify(train, np.flatnonzero(terms))
        return self._identified[key]

    def _identify(self, train: TrainingSet, terms: Array) -> Identified | None:
        if train.gram is None or not len(terms):
            return None
        if isinstance(train.gram, LevelGram) and (rank := _full_rank(train, train.gram, terms)):
            return Identified(terms, rank, None)
        layout = self.layout
        rank = rank_from_gram(train.gram[np.ix_(terms, terms)])
        # Sums of 0/1 columns are exact; a relation among numbers may be only a near one.
        numeric = layout.is_numeric[terms]
        doubtful = any(numeric[j] or numeric[r != 0].any() for j, r in rank.relations.items())
        if rank.inflation <= CAREFUL_ABOVE and not doubtful:
            return Identified(terms, rank, None)
        shared = self.root_of(train.mix) / np.sqrt(train.weight)
        root = np.column_stack([train.fold_map.to_standard(shared[:, :-1].T).T, shared[:, -1]])
        noise = (
            2 * layout.precision * (1 + layout.offset / train.fold_map.scale) * layout.is_numeric
        )
        # Newton's method works with a Hessian, which squares the condition.
        resolution = 1e-12 if train.family.is_quadratic else 1e-7
        return Identified(terms, rank_from_root(root[:, terms], noise[terms], resolution), root)

    def free(self, train: TrainingSet, degree: int, *, penalised: bool) -> Array:
        """The parameters that a model may move."""
        unpenalised = self.layout.penalty_factor * penalised == 0
        terms = self.included(train, degree, unpenalised)
        if self.layout.signs.any():
            terms[self._needless_signed(train, terms & unpenalised)] = False
        # Any other term with a sign may reach what those that it repeats cannot, so it stays in.
        open_terms = terms & unpenalised & (self.layout.signs == 0)
        if open_terms[1:].any() and (identified := self.identify(train, open_terms)):
            terms[open_terms] = False
            terms[identified.kept] = True
        free = np.tile(terms, (train.outputs, 1))
        train.family.hold_fixed(free, train.target_means, unpenalised)
        return free.ravel()

    def _needless_signed(self, train: TrainingSet, terms: Array) -> list[int]:
        """The terms with a sign that repeat terms with none."""
        if (found := self.identify(train, terms)) is None:
            return []
        needless = []
        for repeated, coefficients in found.rank.relations.items():
            related = np.union1d(found.terms[coefficients != 0], found.terms[repeated])
            if len(signed := related[self.layout.signs[related] != 0]) == 1:
                needless.append(int(signed[0]))
        return needless

    def settle_repeats(self, train: TrainingSet, unpenalised: Array, b: Array) -> None:
        """Move effects in `b` between terms that repeat each other, until those in use do not.

        Each move keeps the margins and the signs, and takes one more signed term to 0.
        """
        signs = self.layout.signs
        while (unpenalised & (b * signs > 0)).any():
            found = self.identify(train, unpenalised & ~held_at_zero(b, signs))
            if found is None or not found.rank.relations:
                return
            repeated, coefficients = next(iter(found.rank.relations.items()))
            direction = np.zeros(len(b))
            direction[found.terms], direction[found.terms[repeated]] = coefficients, -1
            if not len(signed := np.flatnonzero(direction * signs)):
                return
            direction *= -np.sign(direction * signs)[signed[-1]]  # the last one gives way
            falling = np.flatnonzero(direction * signs < 0)
            lengths = -b[falling] / direction[falling]
            b[:] = within_signs(b + lengths.min() * direction, signs)
            b[falling[lengths.argmin()]] = 0


def _without_first_level(terms: Array, train: TrainingSet, run: LevelRun, label: int) -> Array:
    terms, first = terms.copy(), np.argmax(train.fold_map.shares[label] > 0)
    np.moveaxis(terms[run.span].reshape(run.shape), run.labels.index(label), 0)[first] = False
    return terms


def _full_rank(train: TrainingSet, gram: LevelGram, terms: Array) -> Rank | None:
    """With the long label eliminated; None unless every term is clearly independent."""
    free = np.zeros(len(gram), bool)
    free[terms] = True
    if gram.mean.any() and not free[0]:
        return None
    eliminated = gram.eliminate(free, np.zeros(len(gram)))
    sizes = np.sqrt(gram.corner.diagonal()[eliminated.others])
    if np.linalg.eigvalsh(eliminated.schur / np.outer(sizes, sizes)).min(initial=1) < 1e-10:
        return None
    root = eliminated.root()[terms]
    inflation = float(((root**2).sum(axis=1) * train.sizes[terms]).max())
    return Rank(np.arange(len(terms)), {}, root, inflation) if inflation <= CAREFUL_ABOVE else None
