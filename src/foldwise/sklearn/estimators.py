"""The four estimators."""

import itertools
import warnings
from collections.abc import Iterator, Mapping
from typing import Any, Self

import numpy as np
import polars as pl
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import check_cv
from sklearn.utils import check_array, check_consistent_length
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from foldwise.errors import ConvergenceError, InputError
from foldwise.maths.arrays import Array
from foldwise.maths.losses import log_softmax, with_first_class
from foldwise.model.data import Candidate
from foldwise.objective.problem import NotFiniteError, Problem
from foldwise.protocol.candidates import make_candidates
from foldwise.protocol.options import Options, numbers
from foldwise.protocol.search import Round, Search, Trained, require_finished
from foldwise.protocol.units import final_coefficients
from foldwise.sklearn.folds import Cells, rounds_of
from foldwise.sklearn.inputs import FrameInput, Margins, MatrixInput, Response
from foldwise.solvers.solution import Settings, Status
from foldwise.tables.names import find_columns
from foldwise.tables.reading import to_polars
from foldwise.threads import thread_count, threads

Input = MatrixInput | FrameInput
# Stands in for alpha = 0 when the classes are separated.
_MILD_PENALTY = 1e-4


class _Estimator(BaseEstimator):  # type: ignore[misc]
    fit_intercept: bool
    l1_ratio: Any
    penalty_factors: Any
    solver: Any
    learning_rate: float | None
    max_iter: int | None
    random_state: int | None
    n_jobs: int | None
    _margins: Margins

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags

    def _train(self, data: Input, response: Response, settings: Settings, splits: Any) -> Trained:
        raise NotImplementedError

    def _fit(self, X: Any, y: Any, sample_weight: Any, splits: Any = None) -> Self:
        descent = {
            "solver": self.solver,
            "learning_rate": self.learning_rate,
            "max_iter": self.max_iter,
        }
        settings = Options(
            "y", l1_ratio=self.l1_ratio, seed=self.random_state or 0, **descent
        ).settings
        response = self._response(
            validate_data(self, y=y, y_numeric=not is_classifier(self)), sample_weight
        )
        x = self._features(X, as_frame=_has_labels(X), reset=True)
        check_consistent_length(response.y, x)
        factors = self._factors()
        with threads(thread_count(self.n_jobs)):
            for _ in range(2):
                kind: Any = FrameInput if isinstance(x, pl.DataFrame) else MatrixInput
                data = kind(x, response, factors, intercept=self.fit_intercept)
                try:
                    trained = self._train(data, response, settings, splits)
                    break
                except NotFiniteError:
                    # Found by the first pass, so that clean input is never scanned for it.
                    if not isinstance(x, np.ndarray) or not np.isnan(x).any():
                        raise
                    x = self._features(X, as_frame=True, reset=False)
            _, coefficients = final_coefficients(trained, exact=self.solver == "auto")
        self._margins, self._takes_frames = (
            data.predictor(trained, coefficients),
            kind is FrameInput,
        )
        own = dict(zip(self._names(), self._given_names(), strict=True))
        pieces = (name.partition("[") for name in data.names or own)
        self.term_names_ = np.array([own[name] + "".join(rest) for name, *rest in pieces], object)
        self.n_iter_ = max(1, int(trained.solution.iterations[0]))
        self.violation_ = float(trained.solution.violation[0])
        self._store(coefficients)
        return self

    def _response(self, y: Array, sample_weight: Any) -> Response:
        w = np.ones(len(y))
        if isinstance(sample_weight, int | float):
            w *= sample_weight
        elif sample_weight is not None:
            w = check_array(sample_weight, ensure_2d=False, dtype=float, input_name="sample_weight")
        if w.shape != y.shape or (w < 0).any():
            raise InputError("sample_weight needs one number, 0 or more, for each row.")
        if not w.any():
            raise InputError("Every sample weight is zero.")
        if not is_classifier(self):
            return Response(y.astype(float), w, 0)
        check_classification_targets(y)
        self.classes_, positions = np.unique(y, return_inverse=True)
        if np.count_nonzero(np.bincount(positions, w)) < 2:
            raise InputError("y has one class. A classifier needs rows of at least two classes.")
        return Response(positions.astype(float), w, len(self.classes_))

    def _features(self, X: Any, *, as_frame: bool, reset: bool) -> Any:
        if as_frame and _is_frame(X):
            validate_data(self, X, reset=reset, skip_check_array=True)
            frame = to_polars(X)
            return frame.rename(dict(zip(frame.columns, self._names(), strict=True)))
        finite = False if reset else "allow-nan"
        x = validate_data(
            self,
            X,
            reset=reset,
            accept_sparse="csr",
            dtype=[float, np.float32],
            ensure_all_finite=finite,
        )
        if as_frame:
            return pl.DataFrame(
                x.toarray() if sparse.issparse(x) else x, self._names(), orient="row"
            )
        return x

    def _names(self) -> list[str]:
        return [f"x{i}" for i in range(self.n_features_in_)]

    def _given_names(self) -> list[str]:
        return list(getattr(self, "feature_names_in_", self._names()))

    def _factors(self) -> Array:
        factors, given = np.ones(self.n_features_in_), self.penalty_factors
        if isinstance(given, Mapping):
            names = self._given_names()
            factors[[names.index(name) for name in find_columns(list(given), names)]] = list(
                given.values()
            )
        elif given is not None:
            factors[:] = given
        return factors if given is None else np.array(numbers("penalty_factors", factors))

    def _store(self, coefficients: Array) -> None:
        if not is_classifier(self):
            self.intercept_, self.coef_ = float(coefficients[0, 0]), coefficients[1:, 0]
            return
        by_class = coefficients if coefficients.shape[1] == 1 else with_first_class(coefficients)
        self.intercept_, self.coef_ = by_class[0], by_class[1:].T

    def _predict_margins(self, X: Any) -> Array:
        check_is_fitted(self)
        return self._margins(self._features(X, as_frame=self._takes_frames, reset=False))


def _is_frame(X: Any) -> bool:
    return hasattr(X, "columns")


def _has_labels(X: Any) -> bool:
    if not _is_frame(X):
        return False
    types = X.dtypes if hasattr(X, "dtypes") else X.schema.types
    return not all(
        str(kind).lower().startswith(("int", "uint", "float", "double", "sparse")) for kind in types
    )


class _Single(_Estimator):
    def __init__(
        self,
        alpha: float = 0.0,
        *,
        l1_ratio: float = 0.0,
        fit_intercept: bool = True,
        penalty_factors: Any = None,
        solver: str = "auto",
        learning_rate: float | None = None,
        max_iter: int | None = None,
        random_state: int | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.alpha, self.l1_ratio, self.fit_intercept = alpha, l1_ratio, fit_intercept
        self.penalty_factors, self.solver, self.learning_rate = (
            penalty_factors,
            solver,
            learning_rate,
        )
        self.max_iter, self.random_state, self.n_jobs = max_iter, random_state, n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        return self._fit(X, y, sample_weight)

    def _train(self, data: Input, response: Response, settings: Settings, splits: Any) -> Trained:
        [alpha], [l1_ratio] = numbers("alpha", [self.alpha]), numbers("l1_ratio", [self.l1_ratio])
        cells = Cells.single(len(response.y))
        problem = response.problem(
            data.shards(cells), data.layout, cells, batches=self.solver == "sgd"
        )
        fit = problem.fit(np.ones(1))
        search = Search(
            [Candidate(alpha, l1_ratio, 1), Candidate(alpha or _MILD_PENALTY, 0.0, 1)], settings
        )
        trained = search.retrain(problem, fit, 0)
        if trained.status == Status.SEPARATED and not alpha:
            message = (
                "The classes are separated, so no fit exists without a penalty; "
                f"alpha={_MILD_PENALTY:g} was used. foldwise.fit names the columns."
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=4)
            trained = search.retrain(problem, fit, 1)
        require_finished(trained.solution, settings)
        if trained.status == Status.SEPARATED:
            raise ConvergenceError("Columns with a penalty factor of 0 separate the classes.")
        return trained


class _CrossValidated(_Estimator):
    def __init__(
        self,
        alphas: Any = None,
        *,
        l1_ratio: Any = 0.0,
        cv: Any = 5,
        select: str = "best",
        fit_intercept: bool = True,
        penalty_factors: Any = None,
        solver: str = "auto",
        learning_rate: float | None = None,
        max_iter: int | None = None,
        random_state: int | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.alphas, self.l1_ratio, self.cv, self.select = alphas, l1_ratio, cv, select
        self.fit_intercept, self.penalty_factors, self.solver = (
            fit_intercept,
            penalty_factors,
            solver,
        )
        self.learning_rate, self.max_iter = learning_rate, max_iter
        self.random_state, self.n_jobs = random_state, n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        def splits(response: Response) -> Any:
            labels = response.y.astype(int) if response.classes else response.y
            splitter = check_cv(self.cv, labels, classifier=is_classifier(self))
            return splitter.split(X if hasattr(X, "shape") else np.asarray(X), labels, groups)

        return self._fit(X, y, sample_weight, splits)

    def _train(self, data: Input, response: Response, settings: Settings, splits: Any) -> Trained:
        if self.select not in ("best", "1se"):
            raise InputError(f"select must be 'best' or '1se'; got {self.select!r}.")

        def rounds() -> Iterator[Round]:
            for position, cells in enumerate(rounds_of(splits(response), len(response.y))):
                problem = response.problem(
                    data.shards(cells), data.layout, cells, batches=self.solver == "sgd"
                )
                yield Round(
                    problem, [problem.fit(train) for train in cells.train], cells.held, position
                )

        later = rounds()
        first = next(later)
        problem: Problem = first.problem
        fit = problem.fit(np.ones(problem.cells))
        alphas = None if self.alphas is None else numbers("alphas", self.alphas)
        l1_ratios = numbers("l1_ratio", self.l1_ratio)
        candidates = make_candidates(problem, fit, alphas, l1_ratios, [1])
        search = Search(candidates, settings)
        found = search.cross_validate(problem, fit, itertools.chain([first], later))
        shape = (len(l1_ratios), -1) if np.ndim(self.l1_ratio) else (-1,)
        self.alphas_ = np.reshape([candidate.alpha for candidate in candidates], shape)
        losses = np.where(found.status == Status.CONVERGED, found.losses, np.nan)
        self.cv_loss_ = losses.reshape(len(losses), *shape)
        for index in found.ranking(candidates, one_se=self.select == "1se"):
            trained = search.retrain(problem, fit, index)
            if trained.status == Status.CONVERGED:
                self.alpha_, self.l1_ratio_ = trained.candidate.alpha, trained.candidate.l1_ratio
                return trained
        raise ConvergenceError("No alpha has a finite fit in every fold. Add a stronger penalty.")


class _Linear(RegressorMixin, _Estimator):  # type: ignore[misc]
    def predict(self, X: Any) -> Array:
        return self._predict_margins(X)[:, 0]


class _Logistic(ClassifierMixin, _Estimator):  # type: ignore[misc]
    def decision_function(self, X: Any) -> Array:
        """The log odds against the first class."""
        z = self._predict_margins(X)
        return z[:, 0] if z.shape[1] == 1 else with_first_class(z)

    def predict_log_proba(self, X: Any) -> Array:
        return log_softmax(with_first_class(self._predict_margins(X)))

    def predict_proba(self, X: Any) -> Array:
        return np.asarray(np.exp(self.predict_log_proba(X)))

    def predict(self, X: Any) -> Array:
        best = with_first_class(self._predict_margins(X)).argmax(axis=1)
        return np.asarray(self.classes_[best])


class LinearRegression(_Linear, _Single):
    """Least squares, with no penalty by default. A penalty acts on standardised columns."""


class LogisticRegression(_Logistic, _Single):
    """Binary or multinomial logistic regression, with no penalty by default."""


class LinearRegressionCV(_Linear, _CrossValidated):
    """Chooses `alpha_` by cross-validation and refits. `cv_loss_` is folds × alphas."""


class LogisticRegressionCV(_Logistic, _CrossValidated):
    """Chooses `alpha_` by cross-validated log loss and refits. `cv_loss_` is folds × alphas."""
