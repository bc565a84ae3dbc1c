"""The rows of each additive fit in the four steps, and where that fit starts."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from foldwise.design.design import Design
from foldwise.engine.mean_losses import mean_losses
from foldwise.engine.problem import Problem
from foldwise.families import Family
from foldwise.fitting.catalogue import Catalogue
from foldwise.fitting.fit import Effort, Fit
from foldwise.fitting.later import Later
from foldwise.fitting.rows import Rows, Table
from foldwise.fitting.spec import Spec
from foldwise.fitting.trained import Additive, as_validation
from foldwise.numerics.arrays import Array
from foldwise.solvers.solution import Settings, Solution
from foldwise.system.threads import parallel_map
from foldwise.terms.levels import Levels
from foldwise.terms.straight import Straight
from foldwise.tuning.search import Search, Trained
from foldwise.tuning.validation import Validation
from foldwise.workflow.choosing.model_selection import ModelSelection
from foldwise.workflow.search.by_date import later_than, unproven_columns, without_columns
from foldwise.workflow.search.outcome import Outcome

S = TypeVar("S")
_MOST_MODELS = 10  # with more folds, neighbouring ones are held out together
_LAST = Effort(updates=0, settled=1e-7)
_HORIZONS = 0, 0.25, 0.5, np.inf  # in lengths of a fold
_FIT_BYTES = 400e6  # what one fit of a short table may take


@dataclass(frozen=True, eq=False)
class Split:
    straight: Trained  # the straight model of its training rows
    catalogue: Catalogue
    is_counted: bool  # whether weights are numbers of identical rows
    held: Array | None = None  # marks the cells that a fold is scored on
    unproven: Collection[int] = ()  # the terms of holidays that its own rows do not show

    def start(self, spec: Spec, *, warm: bool = True) -> Fit:
        """At the straight model, or else at 0."""
        train, rows = self.straight.train, Rows(self.catalogue.table, self.straight.train.mix)
        spec = without_columns(spec, self.unproven)
        observations = rows.weight if self.is_counted else rows.count
        inputs = len({term.inputs for term in spec.terms})
        fit = Fit.start(spec, rows, observations, 0.5 / spec.family.usual_curvature / inputs)
        b = self.straight.b.reshape(train.outputs, -1) * warm / spec.margin_unit
        b = b - b.mean(axis=0) if len(b) > 1 else b
        for term in spec.terms:
            if isinstance(term, Straight | Levels):
                fit.b[:, spec.spans[term.key]][:, : len(term.columns)] = b[:, term.columns]
            if isinstance(term, Levels):  # unlike the design's, its columns are not centred
                fit.b[:, 0] -= b[:, term.columns] @ train.fold_map.mean[term.columns]
        fit.b[:, spec.own] = spec.family.own
        return fit

    def finished(self, fit: Fit) -> Fit:
        """A fold needs only its loss, but steps 2 and 4 are solved to the end."""
        return (fit if self.held is not None else fit.learn(_LAST)).released()

    @property
    def held_rows(self) -> Rows:
        assert self.held is not None
        return Rows(self.catalogue.table, self.held)

    def straight_loss(self) -> float:
        assert self.held is not None
        own = self.straight
        return float(
            mean_losses(own.problem, [own.train], own.b[None, None], self.held[None])[0, 0]
        )


class Splits:
    """`folds` are those of the first repeat. With no test rows, step 2 is step 4."""

    def __init__(
        self, selection: ModelSelection, training: Trained, final: Trained, *, stated: bool
    ) -> None:
        self._is_stated = stated
        row_sets, self._prepared = selection.row_sets, selection.row_sets.prepared
        validation, index = selection.shortlist.validation, selection.shortlist.ranking[0]
        folds = [] if validation is None else _folds(training, validation, index)
        shared = [
            own
            for fold, held in folds
            if fold.problem.whole is training.problem.whole
            for own in (fold.train.mix, held)
        ]
        self.training = self._split(training, row_sets.training.design, shared)
        self.folds = []
        for fold, held in folds:
            catalogue = self.training.catalogue
            if fold.problem.whole is not training.problem.whole:  # as a spline's knots are its own
                catalogue = self._split(fold, row_sets.training.design, [held]).catalogue
            unproven = unproven_columns(catalogue, fold.train.mix, self._prepared.holidays)
            self.folds.append(Split(fold, catalogue, self.training.is_counted, held, unproven))

        self.retraining = [self.training]  # steps 2 and 4
        if final is not training:
            self.retraining.append(self._split(final, row_sets.everything.design, []))
        self.every = [*self.folds, *self.retraining]
        self.catalogues = list(dict.fromkeys(split.catalogue for split in self.every))
        self.weights = [fold.held_rows.weight for fold in self.folds]
        # How far the trend carries on after a fit's last time. None where it is banded.
        self.horizon: float | None = np.inf

    def each(self, work: Callable[[int], S], some: slice = slice(None)) -> list[S]:
        """For these positions in `every`. Passes over a long table have threads of their own."""
        table = self.training.catalogue.table
        has_room = table.is_short and table.problem.memory.spare_bytes > 2 * _FIT_BYTES
        # The largest go first, so that the threads end together.
        return list((parallel_map if has_room else map)(work, range(len(self.every))[some][::-1]))[
            ::-1
        ]

    def held_out_losses(self, fits: Sequence[Fit], family: Family) -> Array:
        pairs = zip(self.folds, fits, strict=False)
        return np.array([self.losses(fold, fit, [fit.b], family)[0] for fold, fit in pairs])

    def losses(self, fold: Split, fit: Fit, models: Sequence[Array], family: Family) -> Array:
        """Of each of these parameters, on the rows that the fold holds out."""
        if later := self._later(fold):
            return later.onward(fit, fold.catalogue).losses(fold.held_rows, fit, models, family)
        return fold.held_rows.losses(fit.spec, models, family)

    def choose_horizon(self, fits: Sequence[Fit], family: Family) -> None:
        """Under --time, the one with which the folds forecast best."""
        ends = [own.last for s in (*self.folds, self.training) if (own := self._later(s))]
        if len(ends) > 1 and (length := float(np.ptp(ends)) / (len(ends) - 1)):
            losses = {}
            for share in _HORIZONS:
                self.horizon = share * length
                losses[share * length] = self.held_out_losses(fits, family) @ self.weights
            self.horizon = min(losses, key=lambda horizon: losses[horizon])

    def _later(self, split: Split) -> Later | None:
        time = self._prepared.selection.time
        found = later_than(split.catalogue, split.straight.train.mix, time)
        return None if not found or self.horizon is None else replace(found, horizon=self.horizon)

    def outcome(self, fits: Sequence[Fit], family: Family) -> Outcome:
        """`family` is the one that scores them."""
        each = zip(self.every, fits, strict=True)
        models = [
            Additive(
                fit,
                split.catalogue,
                split.straight,
                fit.family if family.is_learned else family,
                self._later(split),
            )
            for split, fit in each
        ]
        held = [fold.held for fold in self.folds if fold.held is not None]
        validation = as_validation(models[: len(held)], held) if held else None
        return Outcome(None, validation, models[len(held)], models[-1])

    def _split(self, straight: Trained, design: Design, splits: list[Array]) -> Split:
        selection, train, is_stated = self._prepared.selection, straight.train, self._is_stated
        mix = np.max([train.mix, *splits], axis=0)
        table = Table(straight.problem.whole, mix, [train.mix, *splits], precise=is_stated)
        is_trend = [number.is_date or number.column == selection.time for number in design.numbers]
        trends, is_counted = np.flatnonzero(is_trend).tolist(), selection.counts is not None
        observations = train.weight if is_counted else train.rows
        catalogue = Catalogue(table, design, straight, is_stated, trends, observations)
        return Split(straight, catalogue, is_counted)


def _folds(straight: Trained, validation: Validation, index: int) -> list[tuple[Trained, Array]]:
    """The straight model of each fold, and the cells that it holds out."""
    candidate, each = straight.candidate, []
    for round_, b in validation.models:
        for train, own, held in (
            zip(round_.trains, b, round_.held, strict=True) if not round_.repeat else ()
        ):
            free = round_.problem.identifier.free(
                train, candidate.degree, penalised=candidate.alpha > 0
            )
            solution = Solution.pending(own[index][None])
            each.append((Trained(round_.problem, train, candidate, free, solution), held))
    problem: Problem = straight.problem
    if len(each) <= _MOST_MODELS or any(own.problem is not problem for own, _ in each):
        return each
    search, merged = Search([candidate], Settings()), []
    for team in np.array_split(np.arange(len(each)), _MOST_MODELS):
        mix = np.min([each[k][0].train.mix for k in team], axis=0)
        trained = search.retrain(problem, problem.training_set(mix), 0)
        merged.append((trained, np.max([each[k][1] for k in team], axis=0)))
    return merged
