"""The object that `foldwise.fit` and `foldwise.load` return."""

import inspect
import warnings
from collections.abc import Iterable, Sequence
from typing import Any, Unpack

import numpy as np
import polars as pl

from foldwise.errors import InputError
from foldwise.keywords import ReadKeywords, for_python, with_keywords
from foldwise.metrics.scores import Score
from foldwise.model.coefficients import coefficient_table
from foldwise.model.new_scores import score_table
from foldwise.model.prediction import Predictor
from foldwise.model.schema import ModelData
from foldwise.model.storage import read_model, to_json
from foldwise.notes import Note
from foldwise.numerics.arrays import Array
from foldwise.reading import ReadOptions, open_table
from foldwise.system.files import PathLike, write_text
from foldwise.system.overwriting import MODEL, refuse_foreign

_WARNED = ("missing", "unseen", "notation", "extreme")


class DataWarning(UserWarning):
    """New rows were skipped, or had missing cells, or levels or values unlike those in training."""


class Model(ModelData, frozen=True):
    """A fitted model. Its methods take a path or a table, and match its columns by name."""

    def __repr__(self) -> str:
        return f"<foldwise {self.task} model of {self.target.column!r}, {len(self.terms)} terms>"

    @for_python
    def predict(self, data: Any, **reading: Unpack[ReadKeywords]) -> Array:
        """The number or the class for each row. Classes have the type that the target had."""
        predicted = self.predict_table(data, **_only_reading(reading))["prediction"]
        if self.target.kind == "boolean":
            return (predicted == "True").to_numpy()
        if self.target.classes and self.target.kind == "number":
            whole = all(label.lstrip("-").isdigit() for label in self.target.classes)
            return predicted.cast(pl.Int64 if whole else pl.Float64).to_numpy()
        return predicted.to_numpy()

    @for_python
    def predict_proba(self, data: Any, **reading: Unpack[ReadKeywords]) -> Array:
        """Each row's probabilities, with a column for each of `target.classes`."""
        if not self.target.classes:
            raise InputError("A linear model gives no probabilities. Use predict.")
        chances = self.predict_table(data, **_only_reading(reading)).drop("prediction").to_numpy()
        if self.target.positive is None:
            return chances
        both = np.column_stack([1 - chances, chances])
        return both if self.target.classes == self.target.modelled else both[:, ::-1]

    @for_python
    def predict_table(
        self,
        data: Any,
        *,
        interval: float | None = None,
        keep: Sequence[str] = (),
        contributions: bool = False,
        **reading: Unpack[ReadKeywords],
    ) -> pl.DataFrame:
        """A row for each row: the prediction, with any bounds, kept columns and contributions."""
        with open_table(data, ReadOptions.given(**reading)) as raw:
            predictor = Predictor(self, raw)
            frame = pl.concat(predictor.frames(interval, keep, contributions))
        _warn(raw.skipped_rows, predictor.notices())
        return frame

    @for_python
    def score(
        self,
        data: Any,
        *,
        weights: str | None = None,
        counts: str | None = None,
        **reading: Unpack[ReadKeywords],
    ) -> dict[str, Score]:
        """Scores on rows whose target is known. `weights` and `counts` are as in `fit`."""
        with open_table(data, ReadOptions.given(**reading)) as raw:
            scores, _, notices = score_table(self, raw, weights, counts)
        _warn(raw.skipped_rows, notices)
        return scores

    @property
    def coefficients(self) -> dict[str, Any]:
        """{term: value} in the user's units; {class: {term: value}} for several classes."""
        return self.by_term([t.coefficient[m] for m in range(self.margins) for t in self.terms])

    @property
    def std_errors(self) -> dict[str, Any]:
        return self.by_term([t.std_error[m] for m in range(self.margins) for t in self.terms])

    def coefficient_table(self, level: float = 0.95) -> pl.DataFrame:
        """Coefficients with their standard errors, intervals, p-values and odds ratios."""
        return coefficient_table(self, level)

    @for_python
    def save(self, path: PathLike) -> None:
        refuse_foreign(path, MODEL)
        write_text(path, to_json(self))

    def by_term(self, values: Sequence[Any]) -> dict[str, Any]:
        """Name values that are in the order of the coefficient table."""
        names = [term.name for term in self.terms]
        tables = [
            dict(zip(names, values[start : start + len(names)], strict=True))
            for start in range(0, len(values), len(names))
        ]
        return dict(zip(self.target.classes[1:], tables, strict=True)) if tables[1:] else tables[0]


def load(path: PathLike) -> Model:
    """Read a model file, or the `model.json` in a folder."""
    return read_model(path, Model)


def _only_reading(options: ReadKeywords) -> ReadKeywords:
    for name in options.keys() & {"interval", "keep", "contributions"}:
        raise InputError(f"{name}= adds columns, which an array cannot name. Use predict_table.")
    return options


def _warn(skipped: Iterable[Note], notices: Iterable[Note]) -> None:
    """Of what changes the results. Points at the caller's line, past foldwise's own."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__") in (__name__, for_python.__module__):
        frame, level = frame.f_back, level + 1
    for notice in [*skipped, *(n for n in notices if n.code in _WARNED)]:
        warnings.warn(with_keywords(notice.message), DataWarning, stacklevel=level)
