"""The open model as estimators: X and y become a table, and `foldwise.fit` searches it."""

from collections.abc import Collection, Iterable
from dataclasses import KW_ONLY
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.model_selection import check_cv
from sklearn.utils import check_consistent_length
from sklearn.utils.validation import validate_data

from foldwise import api
from foldwise.arguments import several
from foldwise.errors import InputError
from foldwise.keywords import for_python
from foldwise.limits import MAX_FOLDS
from foldwise.messages import say
from foldwise.model.prediction import back_transform
from foldwise.numerics.arrays import Array
from foldwise.reading import open_table
from foldwise.sklearn.base import (
    Classifier,
    Estimator,
    ExposedRegressor,
    column_positions,
    parameters,
    seed_of,
)
from foldwise.sklearn.matrices_and_frames import FrameMargins
from foldwise.sklearn.response import Response

_TASKS = ("linear", "poisson", "gamma", "tweedie")


@parameters
class _Additive(Estimator):
    # With metadata routing, groups arrive unasked, as they do at scikit-learn's group splitters.
    __metadata_request__fit: ClassVar = {"groups": True}
    _takes_frames = True

    shapes: str = "pairs"
    _: KW_ONLY
    max_effects: int | str | None = None
    straight: Any = None
    no_pairs: Any = None
    focus: Any = None
    link: str | None = None
    cv: Any = 5
    increasing: Any = None
    decreasing: Any = None
    random_state: Any = None
    n_jobs: int | None = None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = False
        return tags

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
            "increasing": [name for name, sign in signed if sign > 0] or None,
            "decreasing": [name for name, sign in signed if sign < 0] or None,
            **self._steering(frame.columns),
        }
        # Each of these becomes a column, which the option of that name points to.
        roles = {"target": self._target(response)}
        if sample_weight is not None:
            roles["weights" if (response.w % 1).any() else "counts"] = response.w
        if response.exposure is not None:
            roles["exposure"] = response.exposure
        options["folds"], splitting = self._splitting(X, y, groups)
        roles |= splitting
        for role, values in roles.items():
            options[role] = _unused(target if role == "target" else role, frame.columns)
            frame = frame.with_columns(pl.Series(options[role], values))
        result = api.fit(
            frame,
            shapes=self.shapes,  # type: ignore[arg-type]
            test_size=0,
            seed=seed_of(self.random_state),
            n_jobs=self.n_jobs,
            no_report=True,
            **options,
        )
        self._store(result, response)
        return self

    def _steering(self, columns: list[str]) -> dict[str, Any]:
        """The options of the search. A single pair is named as "a:b"."""

        def named(parameter: str, given: Any) -> list[str]:
            return [columns[at] for at in column_positions(parameter, given, self._given_names())]

        banned = several("no_pairs", self.no_pairs)
        options = {
            "max_effects": self.max_effects,
            "straight": named("straight", self.straight) or None,
            "no_pairs": [
                own if isinstance(own, str) else named("no_pairs", own)[0] for own in banned
            ]
            or None,
            "focus": named("focus", self.focus) or None,
        }
        return {name: value for name, value in options.items() if value is not None}

    def _splitting(self, X: Any, y: Array, groups: Any) -> tuple[int, dict[str, Array]]:
        """The number of folds, and the columns that decide them."""
        group = None if groups is None else np.unique(np.asarray(groups), return_inverse=True)[1]
        grouped = {} if group is None else {"group": group}
        if isinstance(self.cv, Integral | None):
            folds = 5 if self.cv is None else int(self.cv)
            if not 2 <= folds <= MAX_FOLDS:
                raise InputError.saying(
                    "cv= takes 2 to {limit:,} folds, or a splitter; got {folds}.",
                    limit=MAX_FOLDS,
                    folds=folds,
                )
            return folds, grouped
        splits = check_cv(self.cv).split(X if hasattr(X, "shape") else np.asarray(X), y, groups)
        role, fold = _fold_numbers(splits, len(y))
        # Groups that the splitter keeps whole also count as one in comparisons and errors.
        is_whole = group is not None and len(np.unique([group, fold], axis=1).T) == group.max() + 1
        columns = {role: fold, **grouped} if is_whole and role != "time" else {role: fold}
        return max(2, int(fold.max())), columns

    def _target(self, response: Response) -> Any:
        return response.y

    def _store(self, result: api.Result, response: Response) -> None:
        self.model_, self._margins = result.model, FrameMargins(result.model)
        shapes = result.to_dict()["shapes"]
        self.curves_, self.pairs_ = shapes["curves"], list(map(tuple, shapes["pairs"]))
        self.cv_loss_ = np.nan if result.cv_loss is None else result.cv_loss
        self.straight_loss_ = shapes["straight_loss"] if shapes["chosen"] else self.cv_loss_
        self.notes_ = result.notes

    def _features(self, X: Any, *, as_frame: bool, reset: bool) -> Any:
        if sparse.issparse(X):
            raise TypeError(
                say(
                    "Curves and pairs need dense input. Pass X.toarray(), or fit sparse data with "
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


@parameters
class AdditiveRegressor(ExposedRegressor, _Additive):
    """A regression with curves and pairs, where cross-validation shows that they clearly help.

    `curves_` and `pairs_` name them, and `model_` is the foldwise model.
    """

    _: KW_ONLY
    task: str = "linear"
    power: float | None = None

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, exposure: Any = None
    ) -> Self:
        if self.task not in _TASKS:
            raise InputError.saying(
                "task must be one of {tasks}; got {task!r}.",
                tasks=", ".join(_TASKS),
                task=self.task,
            )
        return self._fit(X, y, sample_weight, groups, exposure)

    def _mean(self, margins: Array) -> Array:
        """The search may have chosen a log link, or a floor at 0."""
        return back_transform(self.model_.target, self.model_.family.mean(margins))


class AdditiveClassifier(Classifier, _Additive):
    """Logistic regression with curves and pairs, where cross-validation shows that they help.

    `curves_` and `pairs_` name them, and `model_` is the foldwise model.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        return self._fit(X, y, sample_weight, groups)

    def _predict_margins(self, X: Any) -> Array:
        """Log odds, under any link."""
        margins = super()._predict_margins(X)
        return self.model_.family.natural(margins)

    def _target(self, response: Response) -> Any:
        """The classes themselves, so that `model_` predicts them too, in the same order."""
        positions = response.y.astype(int)
        if self.classes_.dtype.kind in "biuf":
            return self.classes_[positions]
        names = list(map(str, self.classes_))
        return pl.Series(names, dtype=pl.Enum(names)).gather(positions)

    def _store(self, result: api.Result, response: Response) -> None:
        super()._store(result, response)
        self.classes_ = self.classes_[np.bincount(response.y.astype(int), response.w) > 0]
        if len(self.classes_) != len(self.model_.target.classes):
            raise InputError.saying(
                "Some classes are blank, or differ only in spaces. Rename them."
            )


def _fold_numbers(splits: Iterable[tuple[Array, Array]], rows: int) -> tuple[str, Array]:
    """The fold that holds out each row, from 1; and the option of `fit` that gives such folds."""
    fold, trained = np.zeros(rows, int), []
    is_held_once = True
    for position, (train, held) in enumerate(splits, 1):
        is_held_once &= not fold[held].any() and len(fold[held]) > 0
        fold[held] = position
        trained.append(np.bincount(np.arange(rows)[train], minlength=rows).astype(np.uint8))
    if trained and is_held_once:
        if fold.all() and all((own == (fold != k)).all() for k, own in enumerate(trained, 1)):
            return "fold_column", fold
        if all((own == (fold < k)).all() for k, own in enumerate(trained, 1)):
            return "time", fold
    raise InputError.saying(
        "The straight model and the shaped one are compared row by row, so cv must hold out "
        "each row at most once, and train on all the other rows (as KFold and GroupKFold do) "
        "or on all earlier ones (as TimeSeriesSplit does, with no gap)."
    )


def _unused(name: str, columns: Collection[str]) -> str:
    while name.casefold() in map(str.casefold, columns):
        name += "_"
    return name
