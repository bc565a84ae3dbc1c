"""The open model as estimators: X and y become a table, and `foldwise.fit` searches it."""

from collections.abc import Iterable
from dataclasses import KW_ONLY
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.model_selection import check_cv

from foldwise import api
from foldwise.arguments import several
from foldwise.errors import InputError
from foldwise.limits import MAX_FOLDS
from foldwise.numerics.arrays import Array
from foldwise.sklearn.base import (
    column_positions,
    parameters,
)
from foldwise.sklearn.response import Response
from foldwise.sklearn.tabular import Tabular, TabularClassifier, TabularRegressor

_TASKS = ("linear", "poisson", "negbin", "gamma", "tweedie", "quantile")


@parameters
class _Additive(Tabular):
    # With metadata routing, groups arrive unasked, as they do at scikit-learn's group splitters.
    __metadata_request__fit: ClassVar = {"groups": True}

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

    def _options(
        self, columns: list[str], X: Any, y: Array, groups: Any
    ) -> tuple[dict[str, Any], dict[str, Array]]:
        folds, splitting = self._splitting(X, y, groups)
        return {"shapes": self.shapes, "folds": folds, **self._steering(columns)}, splitting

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

    def _store(self, result: api.Result, response: Response) -> None:
        super()._store(result, response)
        shapes = result.to_dict()["shapes"]
        self.curves_, self.pairs_ = shapes["curves"], list(map(tuple, shapes["pairs"]))
        self.cv_loss_ = np.nan if result.cv_loss is None else result.cv_loss
        self.straight_loss_ = shapes["straight_loss"] if shapes["chosen"] else self.cv_loss_


@parameters
class AdditiveRegressor(TabularRegressor, _Additive):
    """A regression with curves and pairs, where cross-validation shows that they clearly help.

    `curves_` and `pairs_` name them, and `model_` is the foldwise model.
    """

    _: KW_ONLY
    task: str = "linear"
    power: float | None = None
    quantile: float | None = None

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, exposure: Any = None
    ) -> Self:
        _require_task(self.task, _TASKS)
        return self._fit(X, y, sample_weight, groups, exposure)


@parameters
class AdditiveClassifier(TabularClassifier, _Additive):
    """Logistic regression with curves and pairs, where cross-validation shows that they help.

    `curves_` and `pairs_` name them, and `model_` is the foldwise model.
    """

    _: KW_ONLY
    task: str = "logistic"
    order: Any = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        _require_task(self.task, ("logistic", "ordinal"))
        return self._fit(X, y, sample_weight, groups)


def _require_task(task: str, tasks: tuple[str, ...]) -> None:
    if task not in tasks:
        raise InputError.saying(
            "task must be one of {tasks}; got {task!r}.", tasks=", ".join(tasks), task=task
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
