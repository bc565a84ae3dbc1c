"""Estimators whose X and y become a table, which `foldwise.fit` then fits."""

from collections.abc import Collection
from typing import Any, Self

import numpy as np
import polars as pl
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.utils import check_consistent_length
from sklearn.utils.validation import validate_data

from foldwise import api
from foldwise.errors import InputError
from foldwise.families import Family
from foldwise.keywords import for_python
from foldwise.messages import say
from foldwise.model.prediction import back_transform
from foldwise.numerics.arrays import Array
from foldwise.numerics.logits import against_first_class, with_first_class
from foldwise.reading import open_table
from foldwise.sklearn.base import Classifier, Estimator, ExposedRegressor, seed_of
from foldwise.sklearn.matrices_and_frames import FrameMargins
from foldwise.sklearn.response import Response


class Tabular(Estimator):
    _takes_frames = True
    quantile: Any = None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = False
        return tags

    def _options(
        self, columns: list[str], X: Any, y: Array, groups: Any
    ) -> tuple[dict[str, Any], dict[str, Array]]:
        """More of `fit`'s options; and any columns that split the rows, by their option."""
        raise NotImplementedError

    @for_python
    def _fit(self, X: Any, y: Any, sample_weight: Any, groups: Any, exposure: Any = None) -> Self:
        target = name if isinstance(name := getattr(y, "name", None), str) and name else "y"
        y = validate_data(self, y=y, y_numeric=not is_classifier(self))
        response = self._response(y, sample_weight, exposure)
        frame = self._features(X, as_frame=True, reset=True)
        check_consistent_length(y, frame, groups)
        if len(y) == 1:
            raise InputError.saying("A model cannot be fitted to 1 sample.")
        with open_table(frame.head(1)) as raw:  # which tidies blank names and stray spaces
            frame.columns = list(raw.columns)
        signed = list(zip(frame.columns, self._signs(), strict=True))
        options: dict[str, Any] = {
            "features": frame.columns,
            "categorical": [name for name, kind in frame.schema.items() if kind == pl.String],
            "task": response.task,
            "power": response.power,
            "link": self.link,
            "quantile": self.quantile,
            "increasing": [name for name, sign in signed if sign > 0] or None,
            "decreasing": [name for name, sign in signed if sign < 0] or None,
        }
        # Each of these becomes a column, which the option of that name points to.
        roles = {"target": self._target(response)}
        if sample_weight is not None:
            roles["weights" if (response.w % 1).any() else "counts"] = response.w
        if response.exposure is not None:
            roles["exposure"] = response.exposure
        more, splitting = self._options(frame.columns, X, y, groups)
        options |= more
        for role, values in (roles | splitting).items():
            options[role] = _unused(target if role == "target" else role, frame.columns)
            frame = frame.with_columns(pl.Series(options[role], values))
        result = api.fit(
            frame,
            test_size=0,
            seed=seed_of(self.random_state),
            n_jobs=self.n_jobs,
            no_report=True,
            **options,
        )
        self._store(result, response)
        return self

    def _target(self, response: Response) -> Any:
        return response.y

    def _store(self, result: api.Result, response: Response) -> None:
        self.model_, self._margins = result.model, FrameMargins(result.model)
        self.notes_ = result.notes

    def _features(self, X: Any, *, as_frame: bool, reset: bool) -> Any:
        if sparse.issparse(X):
            raise TypeError(
                say(
                    "This estimator needs dense input. Pass X.toarray(), or fit sparse data with "
                    "LinearRegressionCV or LogisticRegressionCV."
                )
            )
        frame = super()._features(X, as_frame=as_frame, reset=reset)
        frame = frame.rename(dict(zip(self._names(), self._given_names(), strict=True)))
        for column in frame:
            if column.dtype.is_float() and column.is_infinite().any():
                row = column.is_infinite().arg_max()
                raise InputError.saying(
                    "Column '{column}' of X is infinite at row {row}, counting from 0. "
                    "Correct it, or use NaN if it means missing.",
                    column=column.name,
                    row=row,
                )
        return frame


class TabularRegressor(ExposedRegressor, Tabular):
    def _mean(self, margins: Array) -> Array:
        """The search may have chosen a log link, or a floor at 0."""
        return back_transform(self.model_.target, self.model_.family.mean(margins))

    def _family(self) -> Family:
        return self.model_.family


class TabularClassifier(Classifier, Tabular):
    order: Any = None

    def _fit(self, X: Any, y: Any, sample_weight: Any, groups: Any, exposure: Any = None) -> Self:
        dtype = getattr(y, "dtype", None)
        is_ordered = isinstance(dtype, pl.Enum) or getattr(dtype, "ordered", False)
        declared = getattr(dtype, "categories", None) if is_ordered else None
        self._order = declared if self.order is None else self.order
        return super()._fit(X, y, sample_weight, groups)

    def _predict_margins(self, X: Any) -> Array:
        """Log odds against the first of `classes_`, under any link."""
        margins = super()._predict_margins(X)  # which first checks that it is fitted
        odds = self.model_.family.natural(margins)
        if self.task != "ordinal":
            return odds
        odds = with_first_class(odds)[:, np.argsort(self._ranked)]
        return against_first_class(odds, 1)

    def _target(self, response: Response) -> Any:
        """The classes themselves, so that `model_` predicts them too, in the same order."""
        positions, names = response.y.astype(int), list(map(str, self.classes_))
        if self.task == "ordinal" and self._order is not None:
            order = list(map(str, self._order))
            if lacking := [name for name in names if name not in order]:
                raise InputError.saying("order lacks the class '{name}'.", name=lacking[0])
            return pl.Series(names, dtype=pl.Enum(order)).gather(positions)
        if self.classes_.dtype.kind in "biuf":
            return self.classes_[positions]
        kind = pl.String if self.task == "ordinal" else pl.Enum(names)
        return pl.Series(names, dtype=kind).gather(positions)

    def _store(self, result: api.Result, response: Response) -> None:
        super()._store(result, response)
        self.classes_ = self.classes_[np.bincount(response.y.astype(int), response.w) > 0]
        if len(self.classes_) != len(classes := self.model_.target.classes):
            raise InputError.saying(
                "Some classes are blank, or differ only in spaces. Rename them."
            )
        places = {str(label): at for at, label in enumerate(self.classes_)}
        self._ranked = [places.get(label, at) for at, label in enumerate(classes)]


def _unused(name: str, columns: Collection[str]) -> str:
    while name.casefold() in map(str.casefold, columns):
        name += "_"
    return name
