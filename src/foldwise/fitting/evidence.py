"""What each term earns, and the model without it, from the cross-products alone."""

from collections.abc import Collection, Sequence

import numpy as np

from foldwise.fitting.fit import Fit
from foldwise.numerics.arrays import Array
from foldwise.terms.term import Term
from foldwise.terms.words import Words


class Dropping:
    """A fit from which terms go one after another. The penalties of the rest stay as they are.

    Holding some parameters at 0 takes a matrix of low rank off the inverse information. Those are
    kept apart, in `_taken`, so that a step costs little beside the whole inverse.
    """

    def __init__(self, fit: Fit) -> None:
        self.terms = list(fit.spec.terms)
        self._whole = fit.spec
        self._restart(fit)

    def _restart(self, fit: Fit) -> None:
        self._fit, self._b = fit, fit.b.copy()
        spans = (self._whole.spans[term.key] for term in self.terms)
        self._places = np.concatenate([np.arange(span.start, span.stop) for span in spans])
        self._inverse = np.array([factor.root.T @ factor.root for factor in fit.factors])
        self._taken, self._count = np.empty_like(self._inverse), 0

    def _blocks(self, own: Array, others: Array | slice) -> Array:
        taken = self._taken[:, : self._count]
        return np.asarray(
            self._inverse[:, own][..., others] - taken[..., own].mT @ taken[..., others]
        )

    def gain(self, terms: Sequence[Term]) -> float:
        """How much the log evidence would fall without them (the Savage–Dickey ratio)."""
        fit, own, outputs = self._fit, self._parameters(terms), len(self._b)
        b = self._b[:, own] / np.sqrt(fit.doubt[own] * fit.dispersion)
        if own[-1] >= fit.spec.border:  # a long label's levels are nearly unrelated
            variances = np.array([factor.variances[own] for factor in fit.factors])
            found, spread = np.sum(b * b / variances), np.log(variances * fit.ridge[own]).sum()
            if isinstance(terms[0], Words):  # but words come together, and stand in for each other
                rest = fit.with_terms(t for t in fit.spec.terms if t not in terms).at_optimum()
                assert rest.local is not None and fit.local is not None
                rise = rest.cost(rest.b, rest.local) - fit.cost(fit.b, fit.local)
                found = 2 * rise / fit.dispersion / fit.doubt[own].mean()
        else:
            root = np.sqrt(fit.ridge[own])
            block = self._blocks(own, own) * root * root[:, None] + 1e-12 * np.eye(len(own))
            found = np.vdot(b * root, np.linalg.solve(block, (b * root)[..., None]))
            spread = np.linalg.slogdet(block)[1].sum()
        return float(found + spread * max(outputs - 1, 1) / outputs) / 2

    def drop(self, terms: Sequence[Term]) -> None:
        own, border = self._parameters(terms), self._fit.spec.border
        self.terms = [term for term in self.terms if term not in terms]
        if own[-1] >= border:
            self._restart(self._fit.with_terms(self.terms).at_optimum())
            return
        rows = self._blocks(own, slice(None))
        values, vectors = np.linalg.eigh(rows[..., own])
        whiten = vectors.mT / np.sqrt(np.maximum(values, 1e-13 * values[:, -1:]))[..., None]
        taken = self._taken[:, self._count : self._count + len(own)] = whiten @ rows
        self._count += len(own)
        steps = -(taken.mT @ (whiten @ self._b[:, own, None]))[..., 0]
        for b, step, factor in zip(self._b, steps, self._fit.factors, strict=True):
            b += np.concatenate([step, -factor.across @ step])
        self._b[:, own] = 0

    def _parameters(self, terms: Collection[Term]) -> Array:
        spans = sorted((self._fit.spec.spans[term.key] for term in terms), key=lambda s: s.start)
        return np.concatenate([np.arange(span.start, span.stop) for span in spans])

    @property
    def b(self) -> Array:
        """Of what is left, among the parameters of the fit that it began with."""
        b = np.zeros((len(self._b), len(self._whole.owner)))
        b[:, self._places] = self._b
        return b
