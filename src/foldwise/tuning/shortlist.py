"""Validate, rank, retrain, and fall back. `fit` and the estimators both choose a model here."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import compress

from foldwise.engine.problem import Problem
from foldwise.engine.training_set import TrainingSet
from foldwise.model.schema import Candidate
from foldwise.solvers.solution import Status
from foldwise.tuning.search import Search, Trained, require_finished
from foldwise.tuning.validation import Round, Validation


@dataclass
class Shortlist:
    """The candidates that are still possible, and what became of the others."""

    search: Search
    ranking: list[int]  # the preferred first
    validation: Validation | None = None
    escaped: Candidate | None = None  # the first that had no finite fit on some rows
    unfinished: list[Candidate] = field(default_factory=list)  # when retrained

    @classmethod
    def validated(
        cls,
        search: Search,
        problem: Problem,
        train: TrainingSet,
        rounds: Iterable[Round],
        repeats: Callable[[], float],
        *,
        one_se: bool,
    ) -> "Shortlist":
        """`repeats` tells, after the rounds, how often a row was held out."""
        found, candidates = search.cross_validate(problem, train, rounds), search.candidates
        escaped = next(compress(candidates, found.separated), None)
        return cls(search, found.ranking(candidates, repeats(), one_se=one_se), found, escaped)

    def retrain(
        self, row_sets: Sequence[Callable[[], tuple[Problem, TrainingSet]]]
    ) -> list[Trained]:
        """The first candidate that can be fitted to each set of rows in turn; empty if none can."""
        fitted: list[Trained] = []
        while self.ranking and len(fitted) < len(row_sets):
            trained = self.search.retrain(*row_sets[len(fitted)](), self.ranking[0])
            if trained.status == Status.CONVERGED:
                fitted.append(trained)
                continue
            fitted, self.ranking = [], self.ranking[1:]
            if trained.status == Status.SEPARATED:
                self.escaped = self.escaped or trained.candidate
            elif self.ranking:
                self.unfinished.append(trained.candidate)
            else:
                require_finished(trained.solution, self.search.settings)
        return fitted
