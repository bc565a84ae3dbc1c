"""Step 1, and falling back to the next candidate when the preferred one has no finite fit."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import compress

import numpy as np

from foldwise.engine.problem import Problem
from foldwise.engine.training_set import TrainingSet
from foldwise.errors import ConvergenceError, InputError
from foldwise.inference.units import Units, starting_values
from foldwise.limits import MAX_FOLDS
from foldwise.model.phrases import describe_candidate
from foldwise.model.schema import Candidate
from foldwise.notes import Note, counted
from foldwise.numerics.arrays import Array
from foldwise.options import Options
from foldwise.solvers.curvature import has_hessians
from foldwise.solvers.solution import Settings, Status
from foldwise.tuning.candidates import is_underdetermined, make_candidates, unvalidated_candidates
from foldwise.tuning.leave_one_out import leave_one_out
from foldwise.tuning.search import Replay, Search, Trained
from foldwise.tuning.shortlist import Shortlist
from foldwise.tuning.validation import Round, Validation
from foldwise.workflow.choosing.separation import explain_separation, separation_by_level
from foldwise.workflow.findings import CandidateScore
from foldwise.workflow.results.saved_model import descent_history
from foldwise.workflow.row_sets import RowSets

_NO_ESTIMATE = "so some coefficients would grow without end and no fit exists without a penalty"
# Folds are repeated until about this many rows were held out, if the model is small enough.
_ENOUGH_HELD_OUT, _MOST_REPEATS = 900, 5
_CHEAP_PARAMETERS, _CHEAP_FITS = 60, 600


@dataclass
class ModelSelection:
    """The shortlist, with what a user is told about it."""

    row_sets: RowSets
    shortlist: Shortlist
    unscored: Note | None = None  # says which scores a separated split has cost

    @property
    def scores(self) -> tuple[CandidateScore, ...]:
        found = self.shortlist.validation
        if found is None:
            return ()
        rows = zip(
            self.shortlist.search.candidates,
            found.pooled.tolist(),
            found.fold_losses.T.tolist(),
            strict=True,
        )
        return tuple(
            CandidateScore(c, loss, tuple(folds)) for c, loss, folds in rows if loss < np.inf
        )

    @property
    def baseline(self) -> float | None:
        found = self.shortlist.validation
        return None if found is None else found.baseline

    @property
    def repeats(self) -> int:
        found = self.shortlist.validation
        return 1 if found is None else len(found.weights) // len(self.row_sets.validated)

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
        notes = [Note("candidate", message) for message in messages]
        return [*notes, self.unscored] if self.unscored else notes

    @property
    def _is_logistic(self) -> bool:
        return self.row_sets.prepared.outcome.task == "logistic"

    @property
    def _apart(self) -> str:
        what = "classes" if self.row_sets.prepared.outcome.classes else "extreme rows"
        return f"the {what if self._is_logistic else 'zeros'} are separated"

    def retrain(self) -> tuple[Trained | None, Trained]:
        """Steps 2 and 4. The next candidate steps in if the preferred one has no finite fit.

        If none is left, all rows may still have a fit that a part of them lacks. It is then
        returned without the scores of that part, and perhaps without step 2's model.
        """
        row_sets = self.row_sets

        def training() -> tuple[Problem, TrainingSet]:
            row_sets.step("2. Retraining on the training rows")
            return row_sets.training.problem, row_sets.training.train

        def everything() -> tuple[Problem, TrainingSet]:
            row_sets.step("4. Retraining on all rows")
            return row_sets.everything.problem, row_sets.everything.train

        steps = [training, everything][: 1 + row_sets.has_test]
        if fitted := self.shortlist.retrain(steps):
            return fitted[0], fitted[-1]
        if self.shortlist.escaped is not None:
            if self.shortlist.validation is not None:
                shortlist = self.shortlist.afresh()
                if fitted := shortlist.retrain(steps):
                    self._go_on_with(shortlist, "some folds' training rows", ["validation"])
                    return fitted[0], fitted[-1]
            shortlist = self.shortlist.afresh()
            if row_sets.has_test and (fitted := shortlist.retrain([everything])):
                lost = ["validation"] * bool(row_sets.validated) + ["test"]
                self._go_on_with(shortlist, "the training rows", lost)
                return None, fitted[0]
        raise self._no_candidate()

    def _go_on_with(self, shortlist: Shortlist, where: str, lost: list[str]) -> None:
        options = self.row_sets.options
        message = (
            f"There is no {' or '.join(lost)} score, as {self._apart} in {where}, "
            "which then have no finite fit. All rows together have one, and it is saved, but a few "
            "rows decide it."
        )
        if len(shortlist.search.candidates) > 1:
            message += " It is the simplest of the candidates, which could not be compared."
        if options.threshold == "cv":
            message += " The threshold stays at 0.5."
        remedy = "exempt no column from the penalty"
        if not shortlist.search.candidates[shortlist.ranking[0]].alpha:
            remedy = "leave out --alpha" + " or use --firth" * self._is_logistic
        self.shortlist = shortlist
        self.unscored = Note("separation", f"{message} To get every score, {remedy}.")

    def separation(self) -> Note | None:
        """Judged on every row: a part of the rows may be separated by chance."""
        rows, outcome = self.row_sets.everything, self.row_sets.prepared.outcome
        found = separation_by_level(rows, outcome)
        if found is None and self.shortlist.escaped is not None:
            trained = Search([self.shortlist.escaped], Settings()).retrain(
                rows.problem, rows.train, 0
            )
            if trained.status == Status.SEPARATED:
                found = explain_separation(rows, trained, outcome)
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
        cause = note.message if note else f"{self._apart.capitalize()}, {_NO_ESTIMATE}."
        advice = (
            f"Leave out --alpha to have a penalty chosen{', or use --firth' * self._is_logistic}."
        )
        if self.shortlist.escaped.alpha:
            advice = "Do not exempt those columns from the penalty."
        return ConvergenceError(f"{cause} {advice}")


def choose(row_sets: RowSets, options: Options) -> ModelSelection:
    problem, train = row_sets.training.problem, row_sets.training.train
    alphas, l1_ratios, degrees = options.alphas, options.l1_ratios, options.degrees
    if row_sets.prepared.design.absorbed and alphas is None and options.l1_ratio is None:
        alphas = [0.0]  # a panel model is fitted for its tests, which a penalty would take away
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

    replay = Replay(
        lambda: (row_sets.everything.problem, row_sets.everything.train),
        lambda trained: descent_history(row_sets.everything.design, trained),
        row_sets.prepared.outcome.modelled,
    )
    search = Search(candidates, options.settings, given_start if options.start else None, replay)
    if not row_sets.validated:
        if options.threshold == "cv":
            raise InputError("--threshold cv needs cross-validation, and there are no folds.")
        return ModelSelection(row_sets, Shortlist(search, list(range(len(candidates)))))
    one_se = options.select == "1se"
    if row_sets.plan.by_leverage:
        return ModelSelection(row_sets, _by_leverage(row_sets, search, one_se=one_se))
    if "repeats" in options.said:
        repeats = options.repeats
    elif (most := _cheap_repeats(row_sets, len(candidates))) > 1:
        rounds = list(_possible_rounds(row_sets, most))
        shortlist = Shortlist.validated(
            search, problem, train, rounds, lambda: len(rounds), one_se=one_se
        )
        if shortlist.ranking:
            return ModelSelection(row_sets, shortlist)
        repeats = 1  # folds that nobody asked for must not cost the scores of the first ones
    else:
        repeats = 1
    folds = problem, train, row_sets.rounds(repeats), lambda: repeats
    return ModelSelection(row_sets, Shortlist.validated(search, *folds, one_se=one_se))


def _by_leverage(row_sets: RowSets, search: Search, *, one_se: bool) -> Shortlist:
    """Shapes and the learning curve have no leverages, so whole cells are held out for them."""
    problem, train = row_sets.training.problem, row_sets.training.train
    found = leave_one_out(problem, train, search.candidates, list_rows=train.rows <= MAX_FOLDS)
    mixes, held = zip(*map(row_sets.plan.fold, row_sets.validated), strict=True)
    teams = Round.of(problem, mixes, np.array(held))
    found.models = search.cross_validate(problem, train, [teams]).models
    return Shortlist(search, found.ranking(search.candidates, 1, one_se=one_se), found)


def _cheap_repeats(row_sets: RowSets, candidates: int) -> int:
    """On a small table the luck of one deal sways both the choice and the scores."""
    plan, options, train = row_sets.plan, row_sets.options, row_sets.training.train
    folds = len(row_sets.validated)
    units = train.rows if plan.clusters is None else min(train.rows, plan.clusters.count)
    deals_differ = plan.kind not in ("time", "column") and units >= 3 * folds
    cheap = (
        options.solver == "auto"
        and not row_sets.prepared.design.learns
        and train.outputs * len(train.sizes) <= _CHEAP_PARAMETERS
        and folds * max(candidates, 30) <= _CHEAP_FITS
    )
    return min(_MOST_REPEATS, int(_ENOUGH_HELD_OUT // train.rows)) if deals_differ and cheap else 1


def _possible_rounds(row_sets: RowSets, repeats: int) -> Iterator[Round]:
    """A round for each repeat, up to the first later deal that leaves a fold without a class."""
    rounds = row_sets.rounds(repeats)
    yield next(rounds)
    with suppress(InputError):
        yield from rounds


def _failures(found: Validation) -> list[tuple[str, Array]]:
    unfinished = ~found.fitted & ~found.separated
    return [("has no finite fit", found.separated), ("did not converge", unfinished)]
