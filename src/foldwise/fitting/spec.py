"""All that says which additive model it is."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from foldwise.design.layout import Layout
from foldwise.engine.fold_map import FoldMap
from foldwise.families import Family
from foldwise.numerics.arrays import Array
from foldwise.terms.levels import FixedEffect, Levels
from foldwise.terms.readings import Readings
from foldwise.terms.smooth import Smooth
from foldwise.terms.straight import Straight
from foldwise.terms.term import Key, Term
from foldwise.terms.words import Words


@dataclass(frozen=True, eq=False)
class Spec:
    """Parameters run term by term. The intercept is first, and long labels and texts last."""

    terms: tuple[Term, ...]
    family: Family
    layout: Layout
    fold_map: FoldMap  # standardises the straight terms
    # Parameters and losses are measured in these, so that they are near 1 in any units.
    margin_unit: float
    loss_unit: float
    target: Callable[[Readings], Array] | None = None  # in place of the table's own

    def with_terms(self, terms: Iterable[Term]) -> "Spec":
        def place(term: Term) -> tuple[int, int]:
            if isinstance(term, Straight | Smooth):
                return isinstance(term, Smooth), 0
            return 2 + isinstance(term, Words), -term.width

        return replace(self, terms=tuple(sorted(terms, key=place)))

    @cached_property
    def own(self) -> slice:
        """Where the family's own parameters are."""
        return slice(1, self.terms[0].width)

    @cached_property
    def straight(self) -> list[Straight]:
        return [term for term in self.terms if isinstance(term, Straight)]

    @cached_property
    def smooth(self) -> list[Smooth]:
        return [term for term in self.terms if isinstance(term, Smooth)]

    @cached_property
    def long(self) -> list[Levels | FixedEffect]:
        return [term for term in self.terms if isinstance(term, Levels | FixedEffect)]

    @cached_property
    def texts(self) -> list[Words]:
        return [term for term in self.terms if isinstance(term, Words)]

    @cached_property
    def spans(self) -> dict[Key, slice]:
        ends = np.cumsum([0, *(term.width for term in self.terms)]).tolist()
        return {term.key: slice(*ends[i : i + 2]) for i, term in enumerate(self.terms)}

    @cached_property
    def owner(self) -> Array:
        """Each parameter's term."""
        return np.repeat(np.arange(len(self.terms)), [term.width for term in self.terms])

    @cached_property
    def border(self) -> int:
        """How many parameters come before those of the long labels and texts."""
        return len(self.owner) - sum(term.width for term in (*self.long, *self.texts))

    @cached_property
    def spectra(self) -> Array:
        """(components, parameters)"""
        spectra = np.zeros((COMPONENTS, len(self.owner)))
        for term in self.terms:
            spectra[: len(term.spectra), self.spans[term.key]] = term.spectra
        return spectra

    @cached_property
    def stated_ridge(self) -> Array:
        """For each parameter, in the fit's units; NaN where its penalty is learned."""
        each = [np.full(t.width, np.nan) if t.ridge is None else t.ridge for t in self.terms]
        return np.asarray(np.concatenate(each) * self.margin_unit**2 / self.loss_unit)


COMPONENTS = 4  # the most that a term's prior has
