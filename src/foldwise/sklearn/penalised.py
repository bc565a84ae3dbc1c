"""Fitting straight terms to a matrix or a frame, and storing the coefficients as attributes."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import KW_ONLY
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.base import is_classifier
from sklearn.utils import check_consistent_length
from sklearn.utils.validation import validate_data

from foldwise.arguments import numbers
from foldwise.engine.problem import NotFiniteError, Problem
from foldwise.engine.training_set import TrainingSet
from foldwise.errors import InputError
from foldwise.inference.units import Units, final_coefficients
from foldwise.keywords import for_python
from foldwise.numerics.arrays import Array
from foldwise.numerics.logits import with_first_class
from foldwise.options import Options
from foldwise.reading.names import find_columns
from foldwise.sklearn.base import Estimator, is_frame, parameters, seed_of
from foldwise.sklearn.matrices_and_frames import FrameInput, MatrixInput
from foldwise.sklearn.response import Response
from foldwise.solvers.solution import Settings
from foldwise.system.compiled_choice import expecting_more_fits
from foldwise.system.threads import thread_count, threads
from foldwise.tuning.search import Replay, Trained
from foldwise.workflow.findings import DescentHistory

Input = MatrixInput | FrameInput


@parameters
class Penalised(Estimator):
    """Straight terms under an elastic net. A subclass says how its strength is chosen."""

    _: KW_ONLY
    l1_ratio: Any = 0.0
    fit_intercept: bool = True
    penalty_factors: Any = None
    increasing: Any = None
    decreasing: Any = None
    solver: Any = "auto"
    learning_rate: float | None = None
    max_iter: int | None = None
    random_state: Any = None
    n_jobs: int | None = None

    def _train(self, data: Input, response: Response, settings: Settings, splits: Any) -> Trained:
        raise NotImplementedError

    @for_python
    def _fit(
        self, X: Any, y: Any, sample_weight: Any, exposure: Any = None, splits: Any = None
    ) -> Self:
        settings = Options(
            "y",
            l1_ratio=self.l1_ratio,
            seed=seed_of(self.random_state),
            solver=self.solver,
            learning_rate=self.learning_rate,
            max_iter=self.max_iter,
        ).settings
        if not (type(y) is np.ndarray and y.ndim == 1 and len(y) and y.dtype.kind in "iub"):
            y = validate_data(self, y=y, y_numeric=not is_classifier(self))
        response = self._response(y, sample_weight, exposure)
        if response.task != "linear" and not response.w @ response.y:
            raise InputError.saying("y is 0 in every row, so there is no rate to fit.")
        x = self._features(X, as_frame=_has_labels(X), reset=True)
        check_consistent_length(response.y, x)
        factors, signs = self._factors(), self._signs()
        for position in np.flatnonzero(signs) if isinstance(x, pl.DataFrame) else ():
            if not (x.dtypes[position].is_numeric() or x.dtypes[position].is_temporal()):
                raise InputError.saying(
                    "'{name}' holds labels, which have no direction. Make it a number, or "
                    "leave it out of increasing and decreasing.",
                    name=self._given_names()[position],
                )
        if signs.any() and response.classes > 2:
            raise InputError.saying("increasing and decreasing need a number or two classes as y.")
        with threads(thread_count(self.n_jobs)), expecting_more_fits():
            for _ in range(2):
                kind: Any = FrameInput if isinstance(x, pl.DataFrame) else MatrixInput
                data = kind(x, response, factors, signs, intercept=self.fit_intercept)
                try:
                    trained = self._train(data, response, settings, splits)
                    break
                except NotFiniteError:
                    # Found by the first pass, so that clean input is never scanned for it.
                    if not isinstance(x, np.ndarray) or not np.isnan(x).any():
                        raise
                    x = self._features(X, as_frame=True, reset=False)
            _, coefficients = final_coefficients(trained, exact=self.solver == "auto")
        self._margins = data.predictor(trained, coefficients)
        self._takes_frames = kind is FrameInput
        terms = [(name.partition("[")[0], "[" in name) for name in data.names or ()]
        self.term_names_ = np.array(self._term_names(data), object)
        self.n_iter_ = max(1, int(trained.solution.iterations[0]))
        self.violation_ = float(trained.solution.violation[0])
        self._store(coefficients, terms)
        return self

    def _term_names(self, data: Input) -> list[str]:
        own = dict(zip(self._names(), self._given_names(), strict=True))
        pieces = (name.partition("[") for name in data.names or own)
        return [own[name] + "".join(rest) for name, *rest in pieces]

    def _replay(self, data: Input, problem: Problem, train: TrainingSet) -> Replay:
        """A failed descent's history has the intercept, and then the terms of `term_names_`."""

        def history(trained: Trained) -> DescentHistory:
            run, names = trained.solution.history, ("Intercept", *self._term_names(data))
            assert run is not None
            path = Units(problem, train).coefficients(np.transpose(run.parameters)).T
            path = path[:, 0] if path.shape[1] == 1 else path
            return DescentHistory(np.array(run.iterations), np.array(run.costs), names, path)

        classes = tuple(map(str, self.classes_)) if is_classifier(self) else ()
        return Replay(lambda: (problem, train), history, classes)

    def _factors(self) -> Array:
        factors, given = np.ones(self.n_features_in_), self.penalty_factors
        if isinstance(given, Mapping):
            names = self._given_names()
            positions = [names.index(name) for name in find_columns(list(given), names)]
            factors[positions] = list(given.values())
        elif given is not None:
            factors[:] = given
        return factors if given is None else np.array(numbers("penalty_factors", factors))

    def _store(self, coefficients: Array, terms: list[tuple[str, bool]]) -> None:
        """`terms` has each one's column, and whether it is a 0/1 indicator. A matrix needs none."""
        if coefficients.shape[1] > 1:
            coefficients = with_first_class(coefficients)
        by_term = by_column = coefficients[1:]
        if any(is_indicator for _, is_indicator in terms):
            by_column = _by_column(by_term, terms, self._names())
        if is_classifier(self):
            self.intercept_, self.coef_, self.term_coef_ = coefficients[0], by_column.T, by_term.T
        else:
            self.intercept_ = float(coefficients[0, 0])
            self.coef_, self.term_coef_ = by_column[:, 0], by_term[:, 0]


def _by_column(by_term: Array, terms: list[tuple[str, bool]], columns: list[str]) -> Array:
    """A number's slope; for a label, the step between the two levels that lie furthest apart."""
    positions = defaultdict(list)
    for position, term in enumerate(terms):
        positions[term].append(position)
    found, margins = np.zeros((len(columns), by_term.shape[1])), np.arange(by_term.shape[1])
    for row, column in zip(found, columns, strict=True):
        if slope := positions[column, False]:
            row[:] = by_term[slope[0]]
        elif len(levels := by_term[positions[column, True]]):
            earlier, later = np.sort([levels.argmin(axis=0), levels.argmax(axis=0)], axis=0)
            row[:] = levels[later, margins] - levels[earlier, margins]
    return found


def _has_labels(X: Any) -> bool:
    if not is_frame(X):
        return False
    types = X.dtypes if hasattr(X, "dtypes") else X.schema.types
    return not all(
        str(kind).lower().startswith(("int", "uint", "float", "double", "sparse")) for kind in types
    )
