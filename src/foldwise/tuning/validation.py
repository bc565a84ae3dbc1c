"""Folds, and what cross-validating the candidates on them found."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Self

import numpy as np

from foldwise.engine.problem import Problem
from foldwise.engine.training_set import TrainingSet
from foldwise.model.schema import Candidate
from foldwise.numerics.arrays import Array
from foldwise.solvers.solution import Status

_MOST_KEPT = 5e6  # numbers, in the rows and summaries of all the repeats that are kept
_EXACT = 1e-12  # a loss below this share of the baseline's is rounding error


@dataclass(frozen=True)
class Round:
    """Folds that share a source of rows."""

    problem: Problem
    trains: Sequence[TrainingSet]
    held: Array  # (folds, cells)
    repeat: int = 0

    @classmethod
    def of(cls, problem: Problem, mixes: Iterable[Array], held: Array, repeat: int = 0) -> Self:
        return cls(problem, list(map(problem.training_set, mixes)), held, repeat)

    def is_kept(self, candidates: int) -> bool:
        """Whether its models stay at hand, to be scored once a candidate is chosen."""
        problem, width = self.problem, self.problem.layout.width
        for_each_cell = width * (2 * width + candidates * problem.family.outputs)
        size = problem.moments.rows.sum() * (width + 4) + problem.cells * for_each_cell
        return not self.repeat or bool((self.repeat + 1) * size <= _MOST_KEPT)


def simplest_first(candidate: Candidate) -> tuple[int, float]:
    return candidate.degree, -candidate.alpha


@dataclass(frozen=True)
class LeftOut:
    """What leaving out single rows found, beyond the sums for each cell."""

    train: TrainingSet
    errors: Array  # the standard error of each candidate's loss
    losses: Array | None  # (rows in the table's order, candidates), if they were listed
    # The training rows, each with one candidate's prediction from the others as its offset.
    predictions: Callable[[int], Problem]


@dataclass
class Validation:
    """Arrays are (folds, candidates)."""

    # The rounds that were kept, each with its parameters: (folds, candidates, parameters).
    models: list[tuple[Round, Array]]
    losses: Array
    status: Array
    weights: Array  # of each fold's held-out rows
    baselines: Array  # each fold's loss with no columns
    _: KW_ONLY
    left_out: LeftOut | None = None  # if each row of a fold was left out by itself

    @property
    def baseline(self) -> float:
        return float(np.average(self.baselines, weights=self.weights))

    @property
    def separated(self) -> Array:
        return np.asarray((self.status == Status.SEPARATED).any(axis=0))

    @property
    def fitted(self) -> Array:
        return np.asarray(
            ((self.status == Status.CONVERGED) & np.isfinite(self.losses)).all(axis=0)
        )

    @property
    def pooled(self) -> Array:
        """Each candidate's loss over all held-out rows; infinite if a fold could not fit it."""
        losses = np.where(self.fitted, self.losses, 0)
        return np.where(self.fitted, self.weights @ losses / self.weights.sum(), np.inf)

    @property
    def fold_losses(self) -> Array:
        """As `losses`, but with a fold for each row that was left out, if they are listed."""
        listed = None if self.left_out is None else self.left_out.losses
        return self.losses if listed is None else listed

    def ranking(
        self, candidates: Sequence[Candidate], repeats: float, *, one_se: bool
    ) -> list[int]:
        """The candidates that could be fitted, the preferred first.

        Repeats add no independent rows, so the standard error counts the folds of one.
        """
        pooled, floor = self.pooled, _EXACT * self.baseline
        order = [int(i) for i in np.argsort(pooled, kind="stable") if self.fitted[i]]
        # Among exact fits only rounding differs, and that must not raise the degree.
        order.sort(key=lambda i: candidates[i].degree if pooled[i] < floor else np.inf)
        if one_se and order and (self.left_out or len(self.losses) > 1):
            if self.left_out:
                error = self.left_out.errors[order[0]]
            else:
                error = self.losses[:, order[0]].std(ddof=1) / np.sqrt(len(self.losses) / repeats)
            bar = pooled[order[0]] + error
            close = [i for i in order if pooled[i] <= bar]
            close.sort(key=lambda i: simplest_first(candidates[i]))
            return close + order[len(close) :]
        return order
