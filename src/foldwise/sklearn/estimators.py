"""The estimators whose terms are straight, with one penalty or a cross-validated one."""

import itertools
import warnings
from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GroupKFold, LeaveOneOut, StratifiedGroupKFold, check_cv

from foldwise.arguments import numbers
from foldwise.errors import ConvergenceError, InputError
from foldwise.families import USUAL_POWER
from foldwise.messages import say
from foldwise.model.schema import Candidate
from foldwise.sklearn.base import Classifier, ExposedRegressor, Regressor, parameters
from foldwise.sklearn.penalised import Input, Penalised
from foldwise.sklearn.response import Response
from foldwise.solvers.solution import Settings, Status
from foldwise.splits.cells import Cells, rounds_of
from foldwise.tuning.candidates import make_candidates
from foldwise.tuning.leave_one_out import leave_one_out, suits_leverages
from foldwise.tuning.search import Search, Trained, require_finished
from foldwise.tuning.shortlist import Shortlist
from foldwise.tuning.validation import Round, Validation

# Stands in for alpha = 0 when no fit exists without a penalty.
_MILD_PENALTY = 1e-4


@parameters
class _Single(Penalised):
    alpha: float = 0.0

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        return self._fit(X, y, sample_weight)

    def _train(self, data: Input, response: Response, settings: Settings, splits: Any) -> Trained:
        [alpha], [l1_ratio] = numbers("alpha", [self.alpha]), numbers("l1_ratio", [self.l1_ratio])
        cells = Cells.single(len(response.y))
        problem = response.problem(data.shards(cells), data.layout, cells, self.solver)
        train = problem.training_set(np.ones(1))
        candidates = [Candidate(alpha, l1_ratio, 1), Candidate(alpha or _MILD_PENALTY, 0.0, 1)]
        search = Search(candidates, settings, replay=self._replay(data, problem, train))
        trained = search.retrain(problem, train, 0)
        if trained.status == Status.SEPARATED and not alpha:
            if response.classes:
                message = say(
                    "The classes are separated, so no fit exists without a penalty; "
                    "alpha={alpha:g} was used. foldwise.fit names the columns.",
                    alpha=_MILD_PENALTY,
                )
            else:
                message = say(
                    "Some rows where y is 0 are separated, so no fit exists without a penalty; "
                    "alpha={alpha:g} was used. foldwise.fit names the columns.",
                    alpha=_MILD_PENALTY,
                )
            warnings.warn(message, ConvergenceWarning, stacklevel=5)
            trained = search.retrain(problem, train, 1)
        require_finished(trained.solution, settings)
        if trained.status == Status.SEPARATED:
            raise ConvergenceError(
                say("The classes are separated by columns with a penalty factor of 0.")
                if response.classes
                else say(
                    "Some rows where y is 0 are separated by columns with a penalty factor of 0."
                )
            )
        return trained


@parameters
class _CrossValidated(Penalised):
    # With metadata routing, groups arrive unasked, as they do at scikit-learn's group splitters.
    __metadata_request__fit: ClassVar = {"groups": True}

    alphas: Any = None
    _: KW_ONLY
    cv: Any = 5
    select: str = "best"

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        return self._fit(X, y, sample_weight, splits=self._splits(X, groups))

    def _splits(self, X: Any, groups: Any) -> Callable[[Response], Any]:
        def splits(response: Response) -> Any:
            labels = response.y.astype(int) if response.classes else response.y
            splitter = check_cv(self.cv, labels, classifier=is_classifier(self))
            if groups is not None and isinstance(self.cv, Integral | None):
                grouped = StratifiedGroupKFold if is_classifier(self) else GroupKFold
                splitter = grouped(splitter.get_n_splits())
            return splitter.split(X if hasattr(X, "shape") else np.asarray(X), labels, groups)

        return splits

    def _train(self, data: Input, response: Response, settings: Settings, splits: Any) -> Trained:
        if self.select not in ("best", "1se"):
            raise InputError.saying(
                "select must be 'best' or '1se'; got {select!r}.", select=self.select
            )

        alphas = None if self.alphas is None else numbers("alphas", self.alphas)
        l1_ratios, one_se = numbers("l1_ratio", self.l1_ratio), self.select == "1se"
        rows = len(response.y)
        times_held = np.zeros(rows)

        def rounds() -> Iterator[Round]:
            for position, cells in enumerate(rounds_of(splits(response), rows)):
                times_held[:] += np.count_nonzero(cells.held, axis=0)[cells.of_row]
                problem = response.problem(data.shards(cells), data.layout, cells, self.solver)
                yield Round.of(problem, cells.train, cells.held, position)

        by_leverage = (
            type(self.cv) is LeaveOneOut
            and response.family().is_quadratic
            and suits_leverages(data.layout, int((response.w > 0).sum()), l1_ratios, settings)
        )
        if by_leverage:
            cells = Cells.single(rows)
            problem = response.problem(data.shards(cells), data.layout, cells, self.solver)
        else:
            later = rounds()
            first = next(later)
            problem = first.problem
        train = problem.training_set(np.ones(problem.cells))
        candidates = make_candidates(problem, train, alphas, l1_ratios, [1])
        search = Search(candidates, settings, replay=self._replay(data, problem, train))
        found: Validation | None
        if by_leverage:
            found = leave_one_out(problem, train, candidates, list_rows=True)
            shortlist = Shortlist(search, found.ranking(candidates, 1, one_se=one_se), found)
            losses = np.zeros((rows, len(candidates)))
            losses[response.w > 0] = found.fold_losses
        else:
            shortlist = Shortlist.validated(
                search,
                problem,
                train,
                itertools.chain([first], later),
                lambda: times_held[times_held > 0].mean(),
                one_se=one_se,
            )
            found = shortlist.validation
            assert found is not None
            losses = found.losses
        shape = (len(l1_ratios), -1) if np.ndim(self.l1_ratio) else (-1,)
        self.alphas_ = np.reshape([candidate.alpha for candidate in candidates], shape)
        losses = np.where(found.status == Status.CONVERGED, losses, np.nan)
        self.cv_loss_ = losses.reshape(len(losses), *shape)
        for trained in shortlist.retrain([lambda: (problem, train)]):
            self.alpha_, self.l1_ratio_ = trained.candidate.alpha, trained.candidate.l1_ratio
            return trained
        raise ConvergenceError.saying(
            "No alpha has a finite fit in every fold. Add a stronger penalty."
        )


class _SingleExposed(ExposedRegressor, _Single):
    def fit(self, X: Any, y: Any, sample_weight: Any = None, exposure: Any = None) -> Self:
        return self._fit(X, y, sample_weight, exposure)


class _CrossValidatedExposed(ExposedRegressor, _CrossValidated):
    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, exposure: Any = None
    ) -> Self:
        return self._fit(X, y, sample_weight, exposure, self._splits(X, groups))


class LinearRegression(Regressor, _Single):
    """Least squares, with no penalty by default. A penalty acts on standardised columns."""


class LogisticRegression(Classifier, _Single):
    """Binary or multinomial logistic regression, with no penalty by default."""


class LinearRegressionCV(Regressor, _CrossValidated):
    """Chooses `alpha_` by cross-validation and refits. `cv_loss_` is folds × alphas."""


class LogisticRegressionCV(Classifier, _CrossValidated):
    """Chooses `alpha_` by cross-validated log loss and refits. `cv_loss_` is folds × alphas."""


class PoissonRegressor(_SingleExposed):
    """Counts, with a log link and no penalty by default."""

    task = "poisson"


class GammaRegressor(_SingleExposed):
    """Amounts above 0, with a log link and no penalty by default."""

    task = "gamma"


@parameters
class TweedieRegressor(_SingleExposed):
    """Amounts with zeros, with a log link. `power` runs from 1 (Poisson) to 2 (gamma)."""

    task = "tweedie"
    _: KW_ONLY
    power: float = USUAL_POWER


class PoissonRegressorCV(_CrossValidatedExposed):
    """Chooses `alpha_` by cross-validated deviance and refits. `cv_loss_` is folds × alphas."""

    task = "poisson"


class GammaRegressorCV(_CrossValidatedExposed):
    """Chooses `alpha_` by cross-validated deviance and refits. `cv_loss_` is folds × alphas."""

    task = "gamma"


@parameters
class TweedieRegressorCV(_CrossValidatedExposed):
    """Chooses `alpha_` by cross-validated deviance, at the given `power`, and refits."""

    task = "tweedie"
    _: KW_ONLY
    power: float = USUAL_POWER
