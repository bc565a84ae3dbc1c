"""Fitting candidates on folds and retraining one, each fit starting from its nearest neighbour."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from foldwise.engine.baseline import baseline_loss
from foldwise.engine.mean_losses import mean_losses
from foldwise.engine.problem import Problem
from foldwise.engine.training_set import Stack, TrainingSet
from foldwise.errors import ConvergenceError
from foldwise.families import Family
from foldwise.messages import row_count, say, say_counted, sentences
from foldwise.model.phrases import describe_candidate
from foldwise.model.schema import Candidate
from foldwise.numerics.arrays import Array
from foldwise.numerics.logits import against_first_class
from foldwise.penalties.signs import held_at_zero
from foldwise.solvers import routes
from foldwise.solvers.curvature import Curvature, has_hessians
from foldwise.solvers.solution import Settings, Solution, Status
from foldwise.tuning.candidates import make_stack, pure_terms, with_mild_ridge
from foldwise.tuning.validation import Round, Validation


@dataclass(frozen=True)
class Trained:
    problem: Problem
    train: TrainingSet
    candidate: Candidate
    free: Array
    solution: Solution  # of one model

    @property
    def b(self) -> Array:
        return np.asarray(self.solution.b[0])

    @property
    def status(self) -> Status:
        return Status(self.solution.status[0])

    @property
    def held(self) -> Array:
        """The parameters that have a sign and are 0."""
        return self.free & held_at_zero(
            self.b, np.tile(self.problem.layout.signs, self.train.outputs)
        )

    def with_family(self, family: Family) -> "Trained":
        """The same parameters under a family with the same targets, and nothing yet measured."""
        solution = replace(self.solution, loss=None, hessian=None)
        problem, train = self.problem.with_family(family), replace(self.train, family=family)
        return replace(self, problem=problem, train=train, solution=solution)

    def training_loss(self) -> float:
        if self.solution.loss is not None:
            return self.problem.family.score_factor * self.solution.loss
        [[loss]] = mean_losses(self.problem, [self.train], self.b[None, None], self.train.mix[None])
        return float(loss)


def margin_coefficients(problem: Problem, train: TrainingSet, b: Array) -> Array:
    """Parameters as (shared columns, margins), which apply to any block of rows."""
    shared = against_first_class(train.on_shared_columns(problem.layout, b), 1)
    shared[0] += problem.family.shift
    return shared


@dataclass(frozen=True)
class _Known:
    """Solutions to start from, and the terms that their rows had."""

    solution: Solution
    terms: Array

    def __getitem__(self, models: Array) -> "_Known":
        return _Known(self.solution[models], self.terms)


@dataclass(frozen=True)
class Replay:
    """How to show a failed descent: where all rows are, and their run in the user's units."""

    rows: Callable[[], tuple[Problem, TrainingSet]]
    history: Callable[[Trained], object]
    classes: tuple[str, ...] = ()


class Search:
    """Remembers the latest solution of each candidate, as the start for its next fit."""

    def __init__(
        self,
        candidates: Sequence[Candidate],
        settings: Settings,
        first_start: Callable[[TrainingSet], Array] | None = None,
        replay: Replay | None = None,
        eased: Callable[[TrainingSet], Array] | None = None,
    ) -> None:
        """`eased` gives the terms that may take a mild penalty on rows that are separated."""
        self.candidates, self.settings = candidates, settings
        self.first_start, self.replay, self.eased = first_start, replay, eased
        self._path: _Known | None = None  # of every candidate
        self._retrained: dict[int, _Known] = {}

    def cross_validate(
        self, problem: Problem, training: TrainingSet, rounds: Iterable[Round]
    ) -> Validation:
        every = np.arange(len(self.candidates))
        iterates = not problem.family.is_quadratic and self.settings.solver == "auto"
        if iterates and has_hessians(training):
            # Each fold's solution lies next to that of all training rows, which costs 1/K as much.
            rough = self._solve(problem, [training], every, routes.starting_tolerance(training))
            self._path = _Known(rough, training.fold_map.present)
        parts, models = [], []
        for round_ in rounds:
            own = round_.problem
            b = np.empty((len(round_.trains), len(every), training.outputs * len(training.sizes)))
            for some in own.memory.batches(len(b), b[0].size):
                trains, held = round_.trains[some], round_.held[some]
                known = self._path and self._path[np.tile(every, len(trains))]
                found = self._solve(
                    own, trains, every, routes.validation_tolerance(trains[0]), known
                )
                b[some] = found.b.reshape(len(trains), len(every), -1)
                losses, weights = (
                    mean_losses(own, trains, b[some], held),
                    held @ own.moments.sums[:, 0],
                )
                baselines = np.array(list(map(partial(baseline_loss, own), trains, held)))
                parts.append((losses, found.status.reshape(losses.shape), weights, baselines))
            if round_.is_kept(len(every)):
                models.append((round_, b))
        if self._path is None:
            last_fold = Solution.pending(models[0][1][-1].copy())
            self._path = _Known(last_fold, training.fold_map.present)
        return Validation(models, *map(np.concatenate, zip(*parts, strict=True)))

    def retrain(self, problem: Problem, train: TrainingSet, index: int) -> Trained:
        candidate, chosen = self.candidates[index], np.array([index])
        latest = self._retrained.get(index)
        known = latest[np.array([0])] if latest else self._path and self._path[chosen]
        found = self._solve(problem, [train], chosen, routes.TIGHT, known)
        if candidate.alpha and candidate.l1_ratio == 1:
            _settle_ties(problem, train, found.b[0])
        free = problem.identifier.free(train, candidate.degree, penalised=candidate.alpha > 0)
        if found.converged[0]:
            if problem.layout.signs.any():
                unpenalised = free & (candidate.alpha * problem.layout.penalty_factor == 0)
                problem.identifier.settle_repeats(train, unpenalised, found.b[0])
            self._retrained[index] = _Known(found, train.fold_map.present)
        return Trained(problem, train, candidate, free, found)

    def _solve(
        self,
        problem: Problem,
        trains: Sequence[TrainingSet],
        chosen: Array,
        tolerance: float,
        known: _Known | None = None,
    ) -> Solution:
        """Where the user chose the solver or its limit, an unfinished model is an error."""
        solution = self._attempt(problem, trains, chosen, tolerance, known)
        if self.settings.solver == "auto" and not self.settings.max_iter:
            return solution
        try:
            require_finished(solution, self.settings, in_folds=tolerance != routes.TIGHT)
        except ConvergenceError as error:
            self._add_history(error, trains, chosen, solution)
            raise
        return solution

    def _add_history(
        self, error: ConvergenceError, trains: Sequence[TrainingSet], chosen: Array, found: Solution
    ) -> None:
        """Many models descend at once. Show the plainest that failed, on all rows."""
        if self.replay is None or self.settings.solver == "auto":
            return
        failed = found.status == Status.DIVERGED
        failed = failed if failed.any() else found.status == Status.OUT_OF_ITERATIONS
        index = min(
            np.tile(chosen, len(trains))[failed],
            key=lambda i: (self.candidates[i].alpha, self.candidates[i].degree),
        )
        candidate, (problem, train) = self.candidates[index], self.replay.rows()
        if len(failed) > 1 or trains[0] is not train:
            found = self._attempt(problem, [train], np.array([index]), routes.TIGHT)
        if found.history is None:  # separated, so descent never began
            return
        free = problem.identifier.free(train, candidate.degree, penalised=candidate.alpha > 0)
        with np.errstate(all="ignore"):  # a run that diverged may end at infinity
            error.history = self.replay.history(Trained(problem, train, candidate, free, found))
        error.history_classes = self.replay.classes
        rows, penalty = row_count(train.rows), describe_candidate(candidate)
        fit = say("one fit to all {rows}, with {penalty}", rows=rows, penalty=penalty)
        if found.converged[0]:
            fit = say("{fit}, which converged where a fit to part of them did not", fit=fit)
        error.history_of = fit
        error.add_note(say("The error's .history has the costs and weights of {fit}.", fit=fit))

    def _attempt(
        self,
        problem: Problem,
        trains: Sequence[TrainingSet],
        chosen: Array,
        tolerance: float,
        known: _Known | None = None,
    ) -> Solution:
        stack = make_stack(problem, trains, [self.candidates[i] for i in chosen])
        solution = self._solve_stack(problem, trains, stack, tolerance, known)
        if self.eased and len(apart := np.flatnonzero(solution.status == Status.SEPARATED)):
            stack = with_mild_ridge(stack[apart], trains, self.eased(trains[0]))
            found = self._solve_stack(problem, trains, stack, tolerance)
            if len(apart) == len(solution.status):
                return replace(found, curvature=None)
            solution[apart], solution.curvature = found, None
        return solution

    def _solve_stack(
        self,
        problem: Problem,
        trains: Sequence[TrainingSet],
        stack: Stack,
        tolerance: float,
        known: _Known | None = None,
    ) -> Solution:
        if not problem.is_solvable:
            solution = Solution.pending(stack.null_models(trains))
            solution.status[:] = Status.CONVERGED
            return solution
        hopeless = self._separated(problem, trains, stack)
        if known and tolerance != routes.TIGHT:  # a fold has fewer rows, so it is separated too
            hopeless |= known.solution.status == Status.SEPARATED
        start, curvature = self._starts(problem, trains, stack, known)
        how = self.settings, tolerance
        if not hopeless.any():
            solution = routes.solve(problem, trains, stack, start, *how, curvature)
        else:
            solution = Solution.pending(start)
            solution.status[hopeless] = Status.SEPARATED
            if len(rest := np.flatnonzero(~hopeless)):
                curvature = curvature[rest] if curvature else None
                found = routes.solve(problem, trains, stack[rest], start[rest], *how, curvature)
                solution[rest], solution.history = found, found.history
                if found.curvature:  # the separated never use theirs, so any stand-in will do
                    solution.curvature = found.curvature[np.maximum((~hopeless).cumsum() - 1, 0)]
        return solution

    def _separated(self, problem: Problem, trains: Sequence[TrainingSet], stack: Stack) -> Array:
        """The models that leave unpenalised a level at which some class never occurs."""
        if not problem.family.can_separate or self.settings.firth:
            return np.zeros(len(stack), bool)
        pure = np.array([pure_terms(problem, train).any(axis=1) for train in trains])
        unpenalised = stack.unpenalised[:, : problem.layout.terms]
        return np.asarray((pure[stack.train] & unpenalised).any(axis=1))

    def _starts(
        self, problem: Problem, trains: Sequence[TrainingSet], stack: Stack, known: _Known | None
    ) -> tuple[Array, Curvature | None]:
        start = stack.null_models(trains)
        if self.first_start is not None:
            given = np.array([self.first_start(train) for train in trains])[stack.train]
            return np.where(stack.free, given, start), None
        if self.settings.solver != "auto":
            return start, None
        near = known.solution if known else None
        if near is None and len(trains) == 1:
            near = routes.start_from_sample(problem, trains[0], stack, start)
        if near is None:
            return start, None
        np.copyto(start, near.b, where=stack.free & (near.status != Status.SEPARATED)[:, None])
        # A Hessian knows nothing of a level that its rows lacked.
        new_terms = known and any((train.fold_map.present > known.terms).any() for train in trains)
        return start, None if new_terms else near.curvature


def _settle_ties(problem: Problem, train: TrainingSet, b: Array) -> None:
    """Under the lasso, either middle level of an even number may be the one at zero.

    Both give the same cost and predictions. Take the earlier, so that rounding does not decide.
    """
    for run in problem.layout.term_runs:
        if len(run.labels) == 1 and run.contrasted and not problem.layout.is_numeric[run.start]:
            levels = run.start + np.flatnonzero(train.fold_map.present[run.span])
            if (
                problem.layout.intercept
                and problem.layout.penalty_factor[run.start]
                and len(levels)
            ):
                for own in b.reshape(train.outputs, -1):
                    order = levels[np.argsort(own[levels], kind="stable")]
                    own[levels] -= own[min(order[(len(order) - 1) // 2], order[len(order) // 2])]


def require_finished(solution: Solution, settings: Settings, *, in_folds: bool = False) -> None:
    names = {"gd": say("Gradient descent"), "sgd": say("Mini-batch descent")}
    solver = names.get(settings.solver, say("The solver"))
    if (solution.status == Status.DIVERGED).any():
        rate = say("the learning rate")
        if settings.learning_rate:
            rate = say("the learning rate of {rate:g}", rate=settings.learning_rate)
        fault = (
            say(
                "{solver} diverged in cross-validation: {rate} is too large.",
                solver=solver,
                rate=rate,
            )
            if in_folds
            else say("{solver} diverged: {rate} is too large.", solver=solver, rate=rate)
        )
        advice = say("Divide it by ten, or leave out --learning-rate to have the step chosen.")
        raise ConvergenceError(sentences(fault, advice))
    if (unfinished := solution.status == Status.OUT_OF_ITERATIONS).any():
        advice = say("Raise --max-iter, or use a stronger penalty with --alpha.")
        if settings.solver != "auto":
            advice = say(
                "Raise --max-iter, change or leave out --learning-rate, or use --solver auto."
            )
        count, breach = solution.iterations[unfinished].max(), solution.violation[unfinished].max()
        steps = say_counted("{count:,.0f} iteration", "{count:,.0f} iterations", count)
        fault = (
            say(
                "{solver} did not converge in cross-validation: after {steps}, the optimality "
                "conditions are still off by {breach:.1e}.",
                solver=solver,
                steps=steps,
                breach=breach,
            )
            if in_folds
            else say(
                "{solver} did not converge: after {steps}, the optimality conditions are still "
                "off by {breach:.1e}.",
                solver=solver,
                steps=steps,
                breach=breach,
            )
        )
        raise ConvergenceError(sentences(fault, advice))
