"""Step 1, and falling back to the next candidate when the preferred one has no finite fit."""

from dataclasses import dataclass
from itertools import compress

import numpy as np

from foldwise.engine.problem import Problem
from foldwise.engine.training_set import TrainingSet
from foldwise.errors import ConvergenceError, InputError
from foldwise.inference.units import Units, starting_values
from foldwise.model.phrases import describe_candidate
from foldwise.model.schema import Candidate
from foldwise.notes import Note, counted
from foldwise.numerics.arrays import Array
from foldwise.options import Options
from foldwise.solvers.curvature import has_hessians
from foldwise.solvers.solution import Settings, Status
from foldwise.tuning.candidates import is_underdetermined, make_candidates, unvalidated_candidates
from foldwise.tuning.search import Search, Trained
from foldwise.tuning.shortlist import Shortlist
from foldwise.tuning.validation import Validation
from foldwise.workflow.findings import CandidateScore
from foldwise.workflow.row_sets import RowSets
from foldwise.workflow.separation import explain_separation, separation_by_level

_NO_ESTIMATE = "so some coefficients would grow without end and no fit exists without a penalty"


@dataclass
class ModelSelection:
    """The shortlist, with what a user is told about it."""

    row_sets: RowSets
    shortlist: Shortlist

    @property
    def scores(self) -> tuple[CandidateScore, ...]:
        found = self.shortlist.validation
        if found is None:
            return ()
        rows = zip(
            self.shortlist.search.candidates,
            found.pooled.tolist(),
            found.losses.T.tolist(),
            strict=True,
        )
        return tuple(
            CandidateScore(c, loss, tuple(folds)) for c, loss, folds in rows if loss < np.inf
        )

    @property
    def baseline(self) -> float | None:
        found = self.shortlist.validation
        return None if found is None else float(np.average(found.baselines, weights=found.weights))

    @property
    def notes(self) -> list[Note]:
        found, candidates = self.shortlist.validation, self.shortlist.search.candidates
        messages = []
        for reason, failed in [] if found is None else _failures(found):
            if names := list(map(describe_candidate, compress(candidates, failed))):
                shown = "; ".join(names[:3]) + f" and {len(names) - 3} more" * (len(names) > 3)
                messages.append(f"Not chosen, as it {reason} in some fold: {shown}.")
        for name in map(describe_candidate, self.shortlist.unfinished):
            messages.append(f"Not chosen, as retraining did not converge: {name}.")
        return [Note("candidate", message) for message in messages]

    def retrain(self) -> tuple[Trained, Trained]:
        """Steps 2 and 4. The next candidate steps in if the preferred one has no finite fit."""
        row_sets = self.row_sets

        def training() -> tuple[Problem, TrainingSet]:
            row_sets.step("2. Retraining on the training rows")
            return row_sets.training.problem, row_sets.training.train

        def everything() -> tuple[Problem, TrainingSet]:
            row_sets.step("4. Retraining on all rows")
            return row_sets.everything.problem, row_sets.everything.train

        if not (fitted := self.shortlist.retrain([training, everything][: 1 + row_sets.has_test])):
            raise self._no_candidate()
        return fitted[0], fitted[-1]

    def separation(self) -> Note | None:
        """Judged on every row: a part of the rows may be separated by chance."""
        rows, classes = self.row_sets.everything, self.row_sets.prepared.outcome.modelled
        found = separation_by_level(rows, classes) if classes else None
        if found is None and self.shortlist.escaped is not None:
            trained = Search([self.shortlist.escaped], Settings()).retrain(
                rows.problem, rows.train, 0
            )
            if trained.status == Status.SEPARATED:
                found = explain_separation(rows, trained, classes)
        return (
            None
            if found is None
            else Note("separation", f"{found.description}, {_NO_ESTIMATE}.", found.columns)
        )

    def _no_candidate(self) -> ConvergenceError:
        if self.shortlist.escaped is None:
            return ConvergenceError(
                "No candidate converged in every fold. Use a stronger penalty with --alpha."
            )
        note = self.separation()
        cause = (
            note.message
            if note
            else f"The classes are separated in some training rows, {_NO_ESTIMATE}."
        )
        advice = "Leave out --alpha to have a penalty chosen, or use --firth."
        if self.shortlist.escaped.alpha:
            advice = "Do not exempt those columns from the penalty."
        return ConvergenceError(
            f"{cause} {advice}" + " --folds 0 --test-size 0 fits all rows at once." * (not note)
        )


def choose(row_sets: RowSets, options: Options) -> ModelSelection:
    problem, train = row_sets.training.problem, row_sets.training.train
    alphas, l1_ratios, degrees = options.alphas, options.l1_ratios, options.degrees
    if (
        alphas
        and 0 in alphas
        and not has_hessians(train)
        and (options.firth or is_underdetermined(problem, train, degrees[-1]))
    ):
        raise InputError(
            f"With {counted(problem.layout.terms, 'term')} and {counted(train.rows, 'row')}, "
            "this model needs a ridge or lasso penalty. Leave out --alpha 0 and --firth."
        )
    if row_sets.validated:
        candidates = make_candidates(problem, train, alphas, l1_ratios, degrees)
    elif len(alphas or [0]) * len(l1_ratios) * len(degrees) > 1:
        raise InputError(
            "Choosing among candidates needs cross-validation, and there are no folds. Give one "
            "value each for --alpha, --l1-ratio and --degree, or give --folds."
        )
    elif alphas:
        candidates = [Candidate(alphas[0], l1_ratios[0], degrees[0])]
    else:
        candidates = unvalidated_candidates(problem, train, l1_ratios[0], degrees[0])

    models = len(candidates) * max(1, len(row_sets.validated))
    row_sets.place.require(
        16 * models * train.outputs * problem.layout.terms,
        f"The coefficients of {counted(models, 'model')}",
    )

    def given_start(own: TrainingSet) -> Array:
        names, classes = row_sets.training.design.names, row_sets.prepared.outcome.modelled
        return Units(problem, own).parameters(starting_values(options.start or {}, names, classes))

    search = Search(candidates, options.settings, given_start if options.start else None)
    if not row_sets.validated:
        if options.threshold == "cv":
            raise InputError("--threshold cv needs cross-validation, and there are no folds.")
        return ModelSelection(row_sets, Shortlist(search, list(range(len(candidates)))))
    folds = problem, train, row_sets.rounds(), lambda: options.repeats
    return ModelSelection(
        row_sets, Shortlist.validated(search, *folds, one_se=options.select == "1se")
    )


def _failures(found: Validation) -> list[tuple[str, Array]]:
    unfinished = ~found.fitted & ~found.separated
    return [("has no finite fit", found.separated), ("did not converge", unfinished)]
