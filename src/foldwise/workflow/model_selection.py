"""Step 1, and falling back to the next candidate when the preferred one has no finite fit."""

from dataclasses import dataclass, field

import numpy as np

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
from foldwise.tuning.search import Search, Trained, Validation, require_finished
from foldwise.workflow.findings import CandidateScore
from foldwise.workflow.row_sets import Rows, RowSets
from foldwise.workflow.separation import explain_separation, separation_by_level

_NO_ESTIMATE = "so some coefficients would grow without end and no fit exists without a penalty"


@dataclass
class ModelSelection:
    study: RowSets
    search: Search
    validation: Validation | None
    ranking: list[int]  # the candidates that are still possible, the preferred first
    notes: list[Note] = field(default_factory=list)
    # The first candidate that was found to have no finite fit on some rows.
    escaped: Candidate | None = None

    @property
    def scores(self) -> tuple[CandidateScore, ...]:
        found = self.validation
        if found is None:
            return ()
        rows = zip(
            self.search.candidates, found.pooled.tolist(), found.losses.T.tolist(), strict=True
        )
        return tuple(
            CandidateScore(c, loss, tuple(folds)) for c, loss, folds in rows if loss < np.inf
        )

    @property
    def baseline(self) -> float | None:
        found = self.validation
        return None if found is None else float(np.average(found.baselines, weights=found.weights))

    def retrain(self, rows: Rows) -> Trained | None:
        """None if the preferred candidate cannot be fitted to them; the next takes its place."""
        if not self.ranking:
            raise self._no_candidate()
        trained = self.search.retrain(rows.problem, rows.train, self.ranking[0])
        if trained.status == Status.CONVERGED:
            return trained
        del self.ranking[0]
        if trained.status == Status.SEPARATED:
            self.escaped = self.escaped or trained.candidate
        elif self.ranking:
            name = describe_candidate(trained.candidate)
            self.notes.append(
                Note("candidate", f"Not chosen, as retraining did not converge: {name}.")
            )
        else:
            require_finished(trained.solution, self.search.settings)
        return None

    def separation(self) -> Note | None:
        """Judged on every row: a part of the rows may be separated by chance."""
        rows, classes = self.study.everything, self.study.prepared.outcome.modelled
        found = separation_by_level(rows, classes) if classes else None
        if found is None and self.escaped is not None:
            trained = Search([self.escaped], Settings()).retrain(rows.problem, rows.train, 0)
            if trained.status == Status.SEPARATED:
                found = explain_separation(rows, trained, classes)
        return (
            None
            if found is None
            else Note("separation", f"{found.description}, {_NO_ESTIMATE}.", found.columns)
        )

    def _no_candidate(self) -> ConvergenceError:
        if self.escaped is None:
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
        if self.escaped.alpha:
            advice = "Do not exempt those columns from the penalty."
        return ConvergenceError(
            f"{cause} {advice}" + " --folds 0 --test-size 0 fits all rows at once." * (not note)
        )


def choose(study: RowSets, options: Options) -> ModelSelection:
    problem, train = study.training.problem, study.training.train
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
    if study.validated:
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

    models = len(candidates) * max(1, len(study.validated))
    study.place.require(
        16 * models * train.outputs * problem.layout.terms,
        f"The coefficients of {counted(models, 'model')}",
    )

    def given_start(own: TrainingSet) -> Array:
        names, classes = study.training.design.names, study.prepared.outcome.modelled
        return Units(problem, own).parameters(starting_values(options.start or {}, names, classes))

    search = Search(candidates, options.settings, given_start if options.start else None)
    if not study.validated:
        if options.threshold == "cv":
            raise InputError("--threshold cv needs cross-validation, and there are no folds.")
        return ModelSelection(study, search, None, list(range(len(candidates))))
    found = search.cross_validate(problem, train, study.rounds())
    choice = ModelSelection(
        study, search, found, found.ranking(candidates, one_se=options.select == "1se")
    )
    separated = (found.status == Status.SEPARATED).any(axis=0)
    choice.escaped = next(
        (c for c, failed in zip(candidates, separated, strict=True) if failed), None
    )
    reasons = {"has no finite fit": separated, "did not converge": ~found.fitted & ~separated}
    for reason, failed in reasons.items():
        names = [describe_candidate(candidates[i]) for i in np.flatnonzero(failed)]
        if names:
            shown = "; ".join(names[:3]) + f" and {len(names) - 3} more" * (len(names) > 3)
            choice.notes.append(
                Note("candidate", f"Not chosen, as it {reason} in some fold: {shown}.")
            )
    return choice
