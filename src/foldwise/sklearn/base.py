"""What the estimators share: checking their input, and predicting from margins."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeVar, dataclass_transform

import numpy as np
import polars as pl
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier
from sklearn.metrics import d2_pinball_score, r2_score
from sklearn.utils import check_array, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from foldwise.arguments import number, numbers, several
from foldwise.errors import InputError
from foldwise.families import Family, Quantile, family_of
from foldwise.keywords import for_python
from foldwise.numerics.arrays import Array
from foldwise.numerics.logits import log_softmax, with_first_class
from foldwise.reading import to_polars
from foldwise.reading.names import find_columns
from foldwise.sklearn.matrices_and_frames import Margins
from foldwise.sklearn.response import Response, per_row, require_log_link
from foldwise.system.forking import refuse_broken_fork

T = TypeVar("T")


@dataclass_transform()
def parameters(estimator: type[T]) -> type[T]:
    """Write the `__init__` that scikit-learn asks for: it names every parameter, and stores it."""
    return dataclass(estimator, eq=False, repr=False)


class Estimator(BaseEstimator):  # type: ignore[misc]
    task: Any  # with `power` and `link`, it names the family
    power: Any = None
    link: Any = None
    increasing: Any
    decreasing: Any
    random_state: Any
    n_jobs: int | None
    _margins: Margins
    _takes_frames: bool

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags

    def _power(self) -> float | None:
        if self.power is not None and self.task != "tweedie":
            raise InputError.saying("power is for task='tweedie'.")
        return None if self.power is None else numbers("power", [self.power], 1, 2)[0]

    def _response(self, y: Array, sample_weight: Any, exposure: Any = None) -> Response:
        w = per_row("sample_weight", sample_weight, len(y))
        if not w.any():
            raise InputError.saying("Every sample weight is zero.")
        if not is_classifier(self):
            exposure = None if exposure is None else per_row("exposure", exposure, len(y))
            return Response(
                y.astype(float), w, self.task, 0, self._power(), exposure, self.link
            ).checked()
        if y.dtype.kind in "iub" and 0 <= y.min() <= y.max() < len(y) // 2:
            # Small whole numbers are always classes, and counting them is faster than sorting.
            codes = y.astype(np.intp)
            present = np.bincount(codes) > 0
            self.classes_, positions = (
                present.nonzero()[0].astype(y.dtype),
                (present.cumsum() - 1)[codes],
            )
        else:
            check_classification_targets(y)
            self.classes_, positions = np.unique(y, return_inverse=True)
        if np.count_nonzero(np.bincount(positions, w)) < 2:
            raise InputError.saying(
                "y has one class. A classifier needs rows of at least two classes."
            )
        return Response(positions.astype(float), w, self.task, len(self.classes_))

    def _features(self, X: Any, *, as_frame: bool, reset: bool) -> Any:
        if as_frame:
            refuse_broken_fork()
        if as_frame and is_frame(X):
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

    def _signs(self) -> Array:
        """For each column: 1 if the prediction may only rise with it, −1 if only fall, else 0."""
        names, signs = self._given_names(), np.zeros(self.n_features_in_, int)
        for sign, parameter in ((1, "increasing"), (-1, "decreasing")):
            for position in column_positions(parameter, getattr(self, parameter), names):
                if signs[position] == -sign:
                    raise InputError.saying(
                        "'{name}' is both increasing and decreasing.", name=names[position]
                    )
                signs[position] = sign
        return signs

    @for_python
    def _predict_margins(self, X: Any) -> Array:
        check_is_fitted(self)
        return self._margins(self._features(X, as_frame=self._takes_frames, reset=False))


class Regressor(RegressorMixin, Estimator):  # type: ignore[misc]
    task: Any = "linear"

    def predict(self, X: Any) -> Array:
        return self._predict_margins(X)[:, 0]


class ExposedRegressor(Regressor):
    """A regressor that can have a log link. Its mean is then proportional to an exposure."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.task not in ("linear", "quantile")
        return tags

    def predict(self, X: Any, exposure: Any = None) -> Array:
        """The mean for this exposure; with none, the rate for an exposure of 1."""
        margins = super().predict(X)
        if exposure is not None:
            require_log_link(family_of(self.task, power=self._power(), link=self.link))
        return np.asarray(self._mean(margins) * per_row("exposure", exposure, len(margins)))

    def _mean(self, margins: Array) -> Array:
        return self._family().mean(margins)

    def _family(self) -> Family:
        return family_of(self.task, power=self._power(), link=self.link)

    def score(self, X: Any, y: Any, sample_weight: Any = None, exposure: Any = None) -> float:
        """D², the share of the deviance that is explained. For least squares that is R²."""
        if self.task == "linear":
            return float(r2_score(y, self.predict(X, exposure), sample_weight=sample_weight))
        margins = self._predict_margins(X)
        y = column_or_1d(check_array(y, ensure_2d=False, dtype=float, input_name="y"))
        check_consistent_length(margins, y)
        if isinstance(family := self._family(), Quantile):
            given = {"sample_weight": sample_weight, "alpha": family.quantile}
            return float(d2_pinball_score(y, margins[:, 0], **given))
        return self._response(y, sample_weight, exposure).deviance_explained(margins, family)


class Classifier(ClassifierMixin, Estimator):  # type: ignore[misc]
    task: Any = "logistic"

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


def seed_of(random_state: Any) -> Any:
    if isinstance(random_state, np.random.RandomState | np.random.Generator):
        return int.from_bytes(random_state.bytes(4))
    return number(0, 2**63, int).clean("random_state", random_state or 0)


def column_positions(parameter: str, given: Any, names: list[str]) -> Iterator[int]:
    """Of the columns that are given by name or by position."""
    for column in [] if given is None else several(parameter, given):
        if isinstance(column, str):
            yield from map(names.index, find_columns([column], names))
        elif isinstance(column, bool | np.bool_):
            raise InputError.saying(
                "{parameter} takes the names or positions of columns, not a mask.",
                parameter=parameter,
            )
        else:
            yield int(numbers(parameter, [column], -len(names), len(names) - 1, int)[0])


def is_frame(X: Any) -> bool:
    return hasattr(X, "columns")
