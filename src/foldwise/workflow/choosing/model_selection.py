"""Step 1, and falling back to the next candidate when the preferred one has no finite fit."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import compress

import numpy as np

from foldwise.engine.problem import Problem
from foldwise.engine.training_set import TrainingSet
from foldwise.errors import ConvergenceError, InputError
from foldwise.fitting.rows import SHORT_ROWS
from foldwise.inference.units import Units, starting_values
from foldwise.limits import MAX_FOLDS
from foldwise.messages import joined, row_count, say, say_counted, sentences
from foldwise.model.phrases import describe_candidate
from foldwise.model.schema import Candidate
from foldwise.notes import Note
from foldwise.numerics.arrays import Array
from foldwise.options import Options
from foldwise.solvers.curvature import has_hessians
from foldwise.solvers.solution import Settings, Status
from foldwise.tuning.candidates import is_underdetermined, make_candidates, unvalidated_candidates
from foldwise.tuning.leave_one_out import leave_one_out
from foldwise.tuning.search import Replay, Search, Trained
from foldwise.tuning.shortlist import Shortlist
from foldwise.tuning.validation import Round
from foldwise.workflow.choosing.separation import explain_separation, separation_by_level
from foldwise.workflow.findings import CandidateScore
from foldwise.workflow.results.saved_model import descent_history
from foldwise.workflow.row_sets import RowSets

_NO_ESTIMATE = say(
    "So some coefficients would grow without end and no fit exists without a penalty."
)
_NEEDS_RIDGE = Note(
    "candidate",
    say(
        "These rows do not determine the formula's coefficients without a penalty, so a ridge "
        "penalty is used, and there are no p-values. To avoid it, leave out terms or merge rare "
        "levels."
    ),
)
_EASED_PARTS = Note(
    "candidate",
    say(
        "The rows of some splits are separated and have no finite fit, so those splits were scored "
        "with a mild ridge penalty. The saved model does without it, but a few rows decide part of "
        "it."
    ),
)
_EASED_MARKS = Note(
    "candidate",
    say(
        "The terms that mark missing cells have no finite fit, so in the saved model they alone "
        "have a mild ridge penalty. To leave those rows out, give --missing drop."
    ),
)
# Folds are repeated until about this many rows were held out, if the model is small enough.
_ENOUGH_HELD_OUT, _MOST_REPEATS = 900, 5
_CHEAP_PARAMETERS, _CHEAP_FITS = 60, 600


@dataclass
class ModelSelection:
    """The shortlist, with what a user is told about it."""

    row_sets: RowSets
    shortlist: Shortlist
    departure: Note | None = None  # says where a penalty is used that nobody asked for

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
        for is_separated in () if found is None else (True, False):
            assert found is not None
            failed = found.separated if is_separated else ~found.fitted & ~found.separated
            if names := list(map(describe_candidate, compress(candidates, failed))):
                shown = joined(names[:3], "; ")
                if len(names) > 3:
                    shown = say("{names} and {more:,} more", names=shown, more=len(names) - 3)
                messages.append(
                    say(
                        "Not chosen, as it has no finite fit in some fold: {candidates}.",
                        candidates=shown,
                    )
                    if is_separated
                    else say(
                        "Not chosen, as it did not converge in some fold: {candidates}.",
                        candidates=shown,
                    )
                )
        for name in map(describe_candidate, self.shortlist.unfinished):
            messages.append(say("Not chosen, as retraining did not converge: {name}.", name=name))
        notes = [Note("candidate", message) for message in messages]
        return [*notes, self.departure] if self.departure else notes

    @property
    def _is_logistic(self) -> bool:
        return self.row_sets.prepared.outcome.task == "logistic"

    @property
    def _apart(self) -> str:
        if self.row_sets.prepared.outcome.classes:
            return say("The classes are separated.")
        return (
            say("The extreme rows are separated.")
            if self._is_logistic
            else say("The zeros are separated.")
        )

    def retrain(self) -> tuple[Trained, Trained]:
        """Steps 2 and 4. The next candidate steps in if the preferred one has no finite fit.

        If none is left, all rows may still have a fit that a part of them lacks. If they have none,
        a formula that asked for no penalty in particular gets the ridge path.
        """
        fitted = self._retrain() or self._retrain_eased()
        if not fitted and self.row_sets.options.prefers_no_penalty:
            self.shortlist = _shortlist(self.row_sets, _search(self.row_sets, None))
            self.departure, fitted = _NEEDS_RIDGE, self._retrain()
        if not fitted:
            raise self._no_candidate()
        return fitted[0], fitted[-1]

    def _retrain(self) -> list[Trained]:
        row_sets = self.row_sets

        def training() -> tuple[Problem, TrainingSet]:
            row_sets.step(say("2. Retraining on the training rows"))
            return row_sets.training.problem, row_sets.training.train

        def everything() -> tuple[Problem, TrainingSet]:
            row_sets.step(say("4. Retraining on all rows"))
            return row_sets.everything.problem, row_sets.everything.train

        return self.shortlist.retrain([training, everything][: 1 + row_sets.has_test])

    def _retrain_eased(self) -> list[Trained]:
        """Again, with a mild penalty wherever a part of the rows is separated.

        On all rows only the marks of missing cells may take it, as the user asked for none of them.
        """
        strict, rows = self.shortlist, self.row_sets.everything
        if strict.escaped is None:
            return []
        old, marks = strict.search, rows.design.marks_missing
        terms = np.arange(len(marks)) > 0

        def eased(train: TrainingSet) -> Array:
            return marks if train is rows.train else terms

        def search() -> Search:
            return Search(old.candidates, old.settings, old.first_start, old.replay, eased)

        if not Shortlist(search(), list(range(len(old.candidates)))).retrain(
            [lambda: (rows.problem, rows.train)]
        ):
            return []
        self.shortlist = _shortlist(self.row_sets, search())
        if not (fitted := self._retrain()):
            self.shortlist = strict
            return []
        final = fitted[-1]
        exact = Search([final.candidate], Settings()).retrain(rows.problem, rows.train, 0)
        self.departure = _EASED_MARKS if exact.status == Status.SEPARATED else _EASED_PARTS
        return fitted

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
            else Note("separation", sentences(found.description, _NO_ESTIMATE), found.columns)
        )

    def _no_candidate(self) -> ConvergenceError:
        if self.shortlist.escaped is None:
            return ConvergenceError.saying(
                "No candidate converged in every fold. Use a stronger penalty with --alpha."
            )
        note = self.separation()
        cause = note.message if note else sentences(self._apart, _NO_ESTIMATE)
        advice = say("Leave out --alpha to have a penalty chosen.")
        if self._is_logistic:
            advice = say("Leave out --alpha to have a penalty chosen, or use --firth.")
        if self.shortlist.escaped.alpha:
            advice = say("Do not exempt those columns from the penalty.")
        return ConvergenceError(sentences(cause, advice))


def choose(row_sets: RowSets, options: Options) -> ModelSelection:
    alphas, departure = options.alphas, None
    if options.prefers_no_penalty:
        if _has_too_many_terms(row_sets):
            departure = _NEEDS_RIDGE
        else:
            alphas = [0.0]
    return ModelSelection(row_sets, _shortlist(row_sets, _search(row_sets, alphas)), departure)


def _has_too_many_terms(row_sets: RowSets) -> bool:
    """For all rows. A part of them can do without its surplus terms, if those can be found."""
    rows, degree = row_sets.training, row_sets.options.degrees[-1]
    if is_underdetermined(rows.problem, rows.train, degree) and has_hessians(rows.train):
        rows = row_sets.everything
    return is_underdetermined(rows.problem, rows.train, degree)


def _search(row_sets: RowSets, alphas: list[float] | None) -> Search:
    """With no `alphas`, along a path of penalties."""
    problem, train, options = row_sets.training.problem, row_sets.training.train, row_sets.options
    l1_ratios, degrees = options.l1_ratios, options.degrees
    if (
        alphas
        and 0 in alphas
        and not has_hessians(train)
        and (options.firth or is_underdetermined(problem, train, degrees[-1]))
    ):
        raise InputError.saying(
            "With {terms} and {rows}, this model needs a ridge or lasso penalty. Leave out "
            "--alpha 0 and --firth.",
            terms=say_counted("{count:,.0f} term", "{count:,.0f} terms", problem.layout.terms),
            rows=row_count(train.rows),
        )
    if row_sets.validated:
        candidates = make_candidates(problem, train, alphas, l1_ratios, degrees)
        is_start = options.most_shapes != "none" and not (options.stated or problem.needs_no_rows)
        if is_start and train.rows > SHORT_ROWS:  # the search learns its own penalties
            candidates = candidates[::-4][::-1]
    elif len(alphas or [0]) * len(l1_ratios) * len(degrees) > 1:
        raise InputError.saying(
            "Choosing among candidates needs cross-validation, and there are no folds. Give "
            "one value each for --alpha, --l1-ratio and --degree, or give --folds."
        )
    elif alphas:
        candidates = [Candidate(alphas[0], l1_ratios[0], degrees[0])]
    else:
        candidates = unvalidated_candidates(problem, train, l1_ratios[0], degrees[0])

    if not problem.is_solvable and (candidates[1:] or candidates[0].alpha):
        raise InputError.saying(
            "Beside fixed effects, only a linear model can have a penalty. Give --alpha 0 and "
            "fewer terms than rows, or add the fixed effects as terms, with C()."
        )
    models = len(candidates) * max(1, len(row_sets.validated))
    row_sets.place.require(
        16 * models * train.outputs * problem.layout.terms,
        say_counted(
            "The coefficients of {count:,.0f} model",
            "The coefficients of {count:,.0f} models",
            models,
        ),
    )

    def given_start(own: TrainingSet) -> Array:
        names, classes = row_sets.training.design.names, row_sets.prepared.outcome.modelled
        return Units(problem, own).parameters(starting_values(options.start or {}, names, classes))

    replay = Replay(
        lambda: (row_sets.everything.problem, row_sets.everything.train),
        lambda trained: descent_history(row_sets.everything.design, trained),
        row_sets.prepared.outcome.modelled,
    )
    return Search(candidates, options.settings, given_start if options.start else None, replay)


def _shortlist(row_sets: RowSets, search: Search) -> Shortlist:
    problem, train, options = row_sets.training.problem, row_sets.training.train, row_sets.options
    candidates = search.candidates
    if not row_sets.validated:
        if options.threshold == "cv":
            raise InputError.saying(
                "--threshold cv needs cross-validation, and there are no folds."
            )
        return Shortlist(search, list(range(len(candidates))))
    one_se = options.select == "1se"
    if row_sets.plan.by_leverage:
        return _by_leverage(row_sets, search, one_se=one_se)
    if "repeats" in options.said:
        repeats = options.repeats
    elif (most := _cheap_repeats(row_sets, len(candidates))) > 1:
        rounds = list(_possible_rounds(row_sets, most))
        shortlist = Shortlist.validated(
            search, problem, train, rounds, lambda: len(rounds), one_se=one_se
        )
        if shortlist.ranking:
            return shortlist
        repeats = 1  # folds that nobody asked for must not cost the scores of the first ones
    else:
        repeats = 1
    folds = problem, train, row_sets.rounds(repeats), lambda: repeats
    return Shortlist.validated(search, *folds, one_se=one_se)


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
        and row_sets.training.problem.is_solvable
        and not train.family.is_learned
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
