"""An additive fit as the four steps see it: a straight model on rows that carry its other terms.

Scoring, calibration and thresholds therefore need to know nothing more.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from foldwise.engine.places.source import View
from foldwise.engine.problem import Problem
from foldwise.engine.training_set import TrainingSet
from foldwise.families import Family
from foldwise.fitting.catalogue import Catalogue
from foldwise.fitting.fit import Fit
from foldwise.fitting.fixed import every_effect
from foldwise.fitting.later import Later
from foldwise.fitting.tables import ByCell, Tables, identify, level_ends, tabulate
from foldwise.numerics.arrays import Array
from foldwise.solvers.solution import Solution, Status
from foldwise.terms.bands import BandAxis
from foldwise.tuning.search import Trained
from foldwise.tuning.validation import Round, Validation


@dataclass(frozen=True)
class Additive:
    fit: Fit
    catalogue: Catalogue
    straight: Trained  # the straight model of the same rows
    family: Family  # that scores it
    later: Later | None = None

    @cached_property
    def train(self) -> TrainingSet:
        """The rows' own, with the standardising that all the table's fits share."""
        own = self.straight.train
        fold_map = replace(self.catalogue.fold_map, shares=own.fold_map.shares)
        return replace(own, family=self.family, fold_map=fold_map)

    @property
    def is_banded(self) -> bool:
        return any(isinstance(term.axes[0], BandAxis) for term in self.fit.spec.smooth)

    def tabulated(self, vectors: Array) -> Tables:
        """The first of the `vectors` are the fit's own."""
        tables = tabulate(self.fit, vectors)
        if self.catalogue.design.fits_absorbed and tables.fixed_effects is not None:
            tables.fixed_effects[:, 0], tables.straight[0, 0] = self._every_effect
        return tables

    @cached_property
    def _every_effect(self) -> tuple[Array, float]:
        return every_effect(self.fit, self.straight.problem, self.train)

    def tables(self, more: Array | None = None) -> Tables:
        """Identified, and with their limits. `more` (parameters, any) follows the outputs."""
        b, catalogue = self.fit.b.T * self.fit.spec.margin_unit, self.catalogue
        tables = self.tabulated(b if more is None else np.c_[b, more])
        if self.is_banded:  # its tables average 0 already, and are level beyond their ends
            return tables
        identify(tables, catalogue, b.shape[1])
        if not catalogue.is_stated:  # a formula's straight parts carry on
            tables.limits = level_ends(tables, catalogue, b.shape[1])
        tables.limits |= self.later.limits if self.later else {}
        return tables

    def training_loss(self) -> float:
        fit, spec = self.fit, self.fit.spec
        if (
            fit.family != self.family.exact
            or fit.local is None
            or fit.local.loss < 1e-4 * fit.rows.weight
        ):
            return float(fit.rows.losses(spec, [fit.b], self.family)[0])
        return fit.local.loss * spec.loss_unit * self.family.score_factor / fit.rows.weight

    def trained(self, tables: Tables, loss: float) -> Trained:
        """`loss` is its `training_loss`."""
        problem, catalogue = self.straight.problem, self.catalogue
        view = _carrying(problem, dict.fromkeys(range(problem.cells), tables), self.family)
        breach = self.fit.breach
        status = Status.CONVERGED if breach < 1e-3 else Status.OUT_OF_ITERATIONS
        ending = np.array([status]), np.array([breach]), np.array([self.fit.steps])
        solution = replace(
            Solution(tables.straight.T.reshape(1, -1), *ending),
            loss=loss / self.family.score_factor,
        )
        free = np.tile(catalogue.free, self.family.outputs)
        return Trained(view, self.train, catalogue.candidate, free, solution)


def _carrying(problem: Problem, tables: dict[int, Tables], family: Family) -> Problem:
    view = problem.with_family(family).through(ByCell(tables))
    view.source = View(problem.whole.source, ByCell(tables))
    return view


def as_validation(models: list[Additive], held: list[Array]) -> Validation:
    """With one candidate, which is yet to be scored, and one entry for each held-out cell."""
    by_problem: dict[Problem, dict[int, tuple[TrainingSet, Tables]]] = {}
    for model, cells in zip(models, held, strict=True):
        own = model.train, model.tabulated(model.fit.b.T * model.fit.spec.margin_unit)
        if model.later:
            own = own[0], model.later.onward(model.fit, model.catalogue).before(own[1])
        by_cell = by_problem.setdefault(model.straight.problem.whole, {})
        by_cell |= dict.fromkeys(np.flatnonzero(cells).tolist(), own)
    rounds = []
    for problem, by_cell in by_problem.items():
        trains, tables = zip(*by_cell.values(), strict=True)
        view = _carrying(problem, dict(zip(by_cell, tables, strict=True)), trains[0].family)
        b = np.array([own.straight.T.ravel() for own in tables])[:, None]
        rounds.append((Round(view, trains, np.eye(problem.cells)[list(by_cell)]), b))
    unknown = np.zeros((sum(map(len, by_problem.values())), 1))
    return Validation(rounds, unknown, unknown + Status.CONVERGED, unknown[:, 0] + 1, unknown[:, 0])
