"""One test for each whole term, of type II.

A term is added to the model that has all the others, except the interactions that contain it. So
each test compares two smaller models. Its χ² is the difference of their distances from the fit:

    refitted:  the rise in deviance, over the dispersion
    Wald's:    (C b)ᵀ (C V Cᵀ)⁻¹ (C b), where C b = 0 says that the dropped terms add nothing

The two are the same for least squares. Where the dispersion is estimated, χ² / df is taken as F.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from foldwise.design.design import Design
from foldwise.engine.mean_losses import mean_losses
from foldwise.engine.training_set import Stack
from foldwise.inference.covariance import Uncertainty
from foldwise.inference.units import Units
from foldwise.messages import say, sentences
from foldwise.model.interpreting.whole_terms import TermTest, WholeTerm, whole_terms
from foldwise.notes import listed
from foldwise.numerics.arrays import Array
from foldwise.numerics.distributions import chi_square_tail, f_tail
from foldwise.numerics.spectrum import damped_cholesky, triangular_root
from foldwise.penalties.elastic_net import ElasticNet
from foldwise.solvers.newton import newton
from foldwise.tuning.search import Trained

# Refits may take this many multiplications a pass. A row's loss costs as much as so many terms.
_MOST_WORK, _LOSS_WORK = 2e7, 30
_TOLERANCE = 1e-8  # the error of a deviance goes with its square
_NEGLIGIBLE = 1e-6
_MANY = 200  # parameters in one test, as of a long label, which are worth a shorter way

Dropped = tuple[int, ...]  # the terms that a smaller model lacks


@dataclass(frozen=True)
class TermTests:
    explanation: str
    tests: dict[str, TermTest] = field(default_factory=dict)


def compare_whole_terms(
    design: Design,
    trained: Trained,
    uncertainty: Uncertainty,
    bent: Collection[int] = (),
    of_shapes: Mapping[str, TermTest] = {},
    *,
    firth: bool = False,
) -> TermTests:
    """`bent` are the inputs of any curves and pairs, which are tested in `of_shapes`."""
    if uncertainty.method == "posterior" or trained.candidate.alpha:
        return TermTests(
            say("Under a penalty, whole terms have no tests; use --alpha 0 for those.")
        )
    if uncertainty.root is None:
        return TermTests(say("With no standard errors, whole terms have no tests."))
    # A smaller model would have to learn its curves, or its family's own values, anew.
    is_shaped = bool(bent or design.random or trained.train.family.is_learned)
    smaller = _SmallerModels(trained, uncertainty, is_shaped=is_shaped)
    fold_map = trained.train.fold_map
    inputs = design.saved_inputs(fold_map.means, fold_map.shares)
    wholes = whole_terms(inputs, design.names, list(design.saved_factors(fold_map.means)))
    wholes = [whole for whole in wholes if smaller.included[whole.terms].any()]
    if not wholes:
        return TermTests("")
    shaped = {inputs[position].name for position in bent}
    pairs = {
        name: pair
        for name, pair in _type_ii(wholes, smaller.fitted, shaped).items()
        if smaller.count(pair[0]) > smaller.count(pair[1])
    }
    models = list(dict.fromkeys(dropped for pair in pairs.values() for dropped in pair))
    df, is_classical = uncertainty.degrees_of_freedom, uncertainty.method == "classical"
    needs_refits = bool(models) and not trained.train.family.is_quadratic
    kind, distances = "F" if df else "χ²", None
    method = say("Whole terms have type II likelihood-ratio tests.")
    if not is_classical or firth or is_shaped:
        method = say(
            "Whole terms have type II Wald tests ({kind}) from the covariance of the standard "
            "errors.",
            kind=kind,
        )
    elif needs_refits and not smaller.is_cheap(len(models)):
        method = say(
            "Whole terms have type II Wald tests ({kind}), as a refit for each would slow a job "
            "this large.",
            kind=kind,
        )
    elif needs_refits and (distances := smaller.refitted(models)) is None:
        method = say(
            "Whole terms have type II Wald tests ({kind}), as a refit without one did not "
            "converge.",
            kind=kind,
        )
    elif df:
        method = say("Whole terms have type II F tests.")
    distance = dict(zip(models, distances or map(smaller.wald, models), strict=True))
    tests = dict(of_shapes)
    for name, (without, within) in pairs.items():
        count = smaller.count(without) - smaller.count(within)
        if np.isfinite(chi_square := distance[without] - distance[within]):
            tests[name] = _test(max(chi_square, 0.0), count, df)
    if untested := [whole.name for whole in wholes if whole.name not in tests]:
        gaps = say(
            "There is none for {terms}: a term has none if others repeat it, if it is at its "
            "bound or in a shape, or if too few rows or clusters bear on it.",
            terms=listed(untested),
        )
        method = sentences(method, gaps)
    return TermTests(method, tests)


def _type_ii(
    wholes: Sequence[WholeTerm], fitted: Array, shaped: Collection[str]
) -> dict[str, tuple[Dropped, Dropped]]:
    """For each whole term, the model without it and the model with it."""
    interactions, pairs = [whole for whole in wholes if len(whole.inputs) > 1], {}
    for whole in wholes:
        if whole.inputs.isdisjoint(shaped):
            above = [
                j for other in interactions if whole.inputs < other.inputs for j in other.terms
            ]
            without, within = (
                tuple(sorted(j for j in terms if fitted[j]))
                for terms in (above + whole.terms, above)
            )
            pairs[whole.name] = without, within
    return pairs


def _test(chi_square: float, count: int, df: float | None) -> TermTest:
    if df is None:
        return TermTest(float(chi_square), count, chi_square_tail(chi_square, count))
    return TermTest(float(chi_square / count), count, f_tail(chi_square / count, count, df))


class _SmallerModels:
    """How far the fit is from models that lack some terms. One at its bound is in none of them."""

    def __init__(self, trained: Trained, uncertainty: Uncertainty, *, is_shaped: bool) -> None:
        assert uncertainty.root is not None
        problem, train, count = trained.problem, trained.train, trained.problem.layout.terms
        self._trained, self._uncertainty, units = trained, uncertainty, Units(problem, train)
        degree, unpenalised = trained.candidate.degree, np.ones(count, bool)
        self.included = problem.identifier.included(train, degree, unpenalised)
        self.fitted = self.included & ~trained.held[:count]
        self._b, self._root = units.standardised(trained.b), units.standardised(uncertainty.root)
        self._usual, self._blind = (
            None if root is None or uncertainty.method == "classical" else units.standardised(root)
            for root in (uncertainty.inverse_root, uncertainty.blind)
        )
        identified = problem.identifier.identify(train, self.fitted)
        relations = identified.rank.relations if identified else {}
        self._repeats = np.zeros((count, len(relations)))  # each column's terms add up to nothing
        for column, (repeated, coefficients) in enumerate(relations.items()):
            assert identified
            self._repeats[identified.terms, column] = coefficients
            self._repeats[identified.terms[repeated], column] = -1
        self._repeats[abs(self._repeats) < _NEGLIGIBLE] = 0
        is_plain = identified is not None and identified.root is None and not relations
        self._is_plain = is_plain and uncertainty.method == "classical" and not is_shaped
        self._known: dict[Dropped, Array | None] = {}

    def _contrasts(self, dropped: Dropped) -> Array | None:
        """The sums of these terms that the others cannot stand in for; None if that is all."""
        if dropped not in self._known:
            self._known[dropped] = None
            if (repeats := self._repeats[list(dropped)]).any():
                vectors, sizes, _ = np.linalg.svd(repeats[:, repeats.any(axis=0)])
                self._known[dropped] = vectors[:, (sizes > _NEGLIGIBLE * sizes[0]).sum() :].T
        return self._known[dropped]

    def count(self, dropped: Dropped) -> int:
        """How many parameters fewer the model has."""
        contrasts = self._contrasts(dropped)
        return len(dropped if contrasts is None else contrasts) * int(self._b.shape[1])

    def wald(self, dropped: Dropped) -> float:
        """NaN where a robust covariance does not reach all that is dropped."""
        if not (count := self.count(dropped)):
            return 0.0
        if count > _MANY and self._is_plain and self._trained.train.family.is_quadratic:
            return self._rise_in_squares(dropped)

        def constrained(values: Array) -> Array:
            own, contrasts = values[list(dropped)], self._contrasts(dropped)
            own = own if contrasts is None else np.tensordot(contrasts, own, 1)
            return own.reshape(count, values.shape[2])

        root = constrained(self._root)
        if count > root.shape[1]:
            return np.nan
        if count == 1:
            upper = np.sqrt(root @ root.T)
        elif count > _MANY and self._is_plain:
            upper = damped_cholesky(root @ root.T).T
        else:
            upper = triangular_root(root.T)
        least = np.zeros(count)
        if self._usual is not None:
            least = _NEGLIGIBLE * np.linalg.norm(constrained(self._usual), axis=1)
            unseen = 0 if self._blind is None else np.linalg.norm(constrained(self._blind), axis=1)
            if (unseen > least).any():
                return np.nan
        if (abs(upper.diagonal()) <= least * (self._uncertainty.residual_sd or 1)).any():
            return np.nan
        return float(np.square(np.linalg.solve(upper.T, constrained(self._b))).sum())

    def _rise_in_squares(self, dropped: Dropped) -> float:
        """Least squares on the terms that are left, from the cross-products."""
        train, left = self._trained.train, np.setdiff1d(np.flatnonzero(self.fitted), dropped)
        assert train.gram is not None
        cross = train.cross[:, 0]
        explained = cross[left] @ np.linalg.solve(train.gram[np.ix_(left, left)], cross[left])
        rise = train.weight * (self._trained.b @ cross - explained)
        return float(rise / (self._uncertainty.residual_sd or np.nan) ** 2)

    def is_cheap(self, models: int) -> bool:
        """It depends on the sizes alone, so that the method is the same wherever the rows live."""
        train, parameters = self._trained.train, len(self._trained.b)
        each = train.rows * (parameters + train.outputs * _LOSS_WORK) + parameters**3 / 3
        return models * each <= _MOST_WORK

    def refitted(self, models: Sequence[Dropped]) -> list[float] | None:
        """Their scaled deviances, fitted as one stack; None unless all converge."""
        trained = self._trained
        problem, train, size = trained.problem, trained.train, len(trained.b)
        free, zeros = np.array(list(map(self._free, models))), np.zeros(len(models))
        no_penalty = ElasticNet.sharing(zeros, zeros, np.zeros(size), np.zeros(size, int))
        stack = Stack(zeros.astype(int), no_penalty, free)
        found = newton(problem.cost([train]), stack, trained.b * free, None, _TOLERANCE)
        if not found.converged.all():
            return None
        [losses] = mean_losses(problem, [train], found.b[None], train.mix[None])
        deviances = 2 / train.family.score_factor * train.weight * (losses - losses.min())
        return list(deviances / (self._uncertainty.residual_sd or 1) ** 2)

    def _free(self, dropped: Dropped) -> Array:
        """A term that the full model leaves out as a repeat may be needed in a smaller one."""
        train, terms = self._trained.train, self.fitted.copy()
        terms[list(dropped)] = False
        if self._repeats.any() and (
            found := self._trained.problem.identifier.identify(train, terms)
        ):
            terms = np.isin(np.arange(len(terms)), found.kept)
        free = np.tile(terms, (train.outputs, 1))
        train.family.hold_fixed(free, train.target_means, np.ones(len(terms), bool))
        return free.ravel()
