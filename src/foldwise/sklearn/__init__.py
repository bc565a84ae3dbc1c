"""scikit-learn estimators over foldwise's engine. They need the `sklearn` extra."""

from foldwise.errors import import_extra

import_extra("sklearn", "sklearn")

from foldwise.sklearn.additive import AdditiveClassifier, AdditiveRegressor  # noqa: E402
from foldwise.sklearn.estimators import (  # noqa: E402
    LinearRegression,
    LinearRegressionCV,
    LogisticRegression,
    LogisticRegressionCV,
)

__all__ = [
    "AdditiveClassifier",
    "AdditiveRegressor",
    "LinearRegression",
    "LinearRegressionCV",
    "LogisticRegression",
    "LogisticRegressionCV",
]
