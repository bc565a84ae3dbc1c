"""Straight models of the families that learn values of their own."""

import warnings
from dataclasses import KW_ONLY
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from foldwise import api
from foldwise.arguments import numbers
from foldwise.keywords import with_keywords
from foldwise.numerics.arrays import Array
from foldwise.sklearn.base import parameters
from foldwise.sklearn.response import Response
from foldwise.sklearn.tabular import Tabular, TabularClassifier, TabularRegressor


@parameters
class _Straight(Tabular):
    """`alpha` is a ridge penalty. `terms_` names `coef_`, as a label has a term for each level."""

    alpha: float = 0.0
    _: KW_ONLY
    increasing: Any = None
    decreasing: Any = None
    random_state: Any = None
    n_jobs: int | None = None

    def _options(
        self, columns: list[str], X: Any, y: Array, groups: Any
    ) -> tuple[dict[str, Any], dict[str, Array]]:
        # Given no alpha, a fit has no penalty, or a mild one where the rows are separated.
        return {"alpha": numbers("alpha", [self.alpha])[0] or None, "folds": 0}, {}

    def _store(self, result: api.Result, response: Response) -> None:
        super()._store(result, response)
        for note in self.notes_:
            if note.code == "separation" and not self.alpha:
                warnings.warn(with_keywords(note.message), ConvergenceWarning, stacklevel=2)
        found = dict(result.model.coefficients)
        self.intercept_ = found.pop("Intercept", 0.0)
        self.terms_, self.coef_ = list(found), np.array([value or 0.0 for value in found.values()])


class NegativeBinomialRegressor(TabularRegressor, _Straight):
    """Counts with a log link, and a variance of μ + μ² / `theta_`."""

    task = "negbin"

    def fit(self, X: Any, y: Any, sample_weight: Any = None, exposure: Any = None) -> Self:
        self.theta_ = self._fit(X, y, sample_weight, None, exposure).model_.inference.theta
        return self


@parameters
class QuantileRegressor(TabularRegressor, _Straight):
    """A quantile of y. `score` is the share of the pinball loss that is explained."""

    task = "quantile"
    _: KW_ONLY
    quantile: float = 0.5

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        return self._fit(X, y, sample_weight, None)


@parameters
class OrdinalClassifier(TabularClassifier, _Straight):
    """Proportional odds, with `cutpoints_`. Texts need an `order`, or to be ordered categories."""

    task = "ordinal"
    _: KW_ONLY
    order: Any = None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # on classes that have no order
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        cutpoints = self._fit(X, y, sample_weight, None).model_.target.cutpoints
        self.cutpoints_, self.intercept_ = np.array(cutpoints or [-self.intercept_]), 0.0
        return self
