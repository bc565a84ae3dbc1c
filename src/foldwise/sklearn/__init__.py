"""scikit-learn estimators over foldwise's engine. They need the `sklearn` extra."""

from foldwise.errors import import_extra

import_extra("sklearn", "sklearn")

from foldwise.sklearn.additive import AdditiveClassifier, AdditiveRegressor  # noqa: E402
from foldwise.sklearn.estimators import (  # noqa: E402
    GammaRegressor,
    GammaRegressorCV,
    LinearRegression,
    LinearRegressionCV,
    LogisticRegression,
    LogisticRegressionCV,
    PoissonRegressor,
    PoissonRegressorCV,
    TweedieRegressor,
    TweedieRegressorCV,
)
from foldwise.sklearn.learned import (  # noqa: E402
    NegativeBinomialRegressor,
    OrdinalClassifier,
    QuantileRegressor,
)

__all__ = [
    "AdditiveClassifier",
    "AdditiveRegressor",
    "GammaRegressor",
    "GammaRegressorCV",
    "LinearRegression",
    "LinearRegressionCV",
    "LogisticRegression",
    "LogisticRegressionCV",
    "NegativeBinomialRegressor",
    "OrdinalClassifier",
    "PoissonRegressor",
    "PoissonRegressorCV",
    "QuantileRegressor",
    "TweedieRegressor",
    "TweedieRegressorCV",
]
