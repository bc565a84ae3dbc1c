"""The object that `foldwise.fit` and `foldwise.load` return."""

import inspect
import warnings
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Unpack, overload

import msgspec
import numpy as np
import polars as pl

from foldwise import arguments
from foldwise.errors import InputError
from foldwise.keywords import ReadKeywords, for_python, with_keywords
from foldwise.messages import worded
from foldwise.metrics.scores import Score
from foldwise.model.applying.encoding import InputEncoder
from foldwise.model.applying.plain_rows import PlainRows
from foldwise.model.evaluator import Evaluator, Rows
from foldwise.model.interpreting.whole_terms import TermTest
from foldwise.model.new_scores import NewScores, score_table
from foldwise.model.prediction import Outputs, Predictor, open_new_rows, outcomes
from foldwise.model.review.drift import drift_table
from foldwise.model.schema import ModelData
from foldwise.model.storage import read_model, to_json
from foldwise.notes import Note
from foldwise.numerics.arrays import Array
from foldwise.system.files import PathLike, write_text
from foldwise.system.forking import refuse_broken_fork
from foldwise.system.overwriting import MODEL, refuse_foreign

if TYPE_CHECKING:
    from foldwise.report.effect_plot import Plot

_WARNED = ("missing", "unseen", "notation", "extreme")


class DataWarning(UserWarning):
    """New rows were skipped, or had missing cells, or levels or values unlike those in training."""


class Model(ModelData, frozen=True, dict=True):
    """A fitted model. Its methods take a path or a table, and match its columns by name."""

    def __repr__(self) -> str:
        return f"<foldwise {self.task} model of {self.target.column!r}, {len(self.terms)} terms>"

    @for_python
    def predict(self, data: Any, **reading: Unpack[ReadKeywords]) -> Array:
        """The number or the class for each row. Classes have the type that the target had."""
        predicted = outcomes(self, self._margins(data, reading))[0]
        return np.asarray(self._typed_classes[predicted]) if self.target.classes else predicted

    @for_python
    def predict_proba(self, data: Any, **reading: Unpack[ReadKeywords]) -> Array:
        """Each row's probabilities, with a column for each of `target.classes`."""
        if not self.target.classes:
            raise InputError.saying(
                "A model of a number gives no probabilities of classes. Use predict."
            )
        chances = np.array(outcomes(self, self._margins(data, reading))[1:]).T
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
        reasons: int | None = None,
        toward: str | None = None,
        points: str | None = None,
        **reading: Unpack[ReadKeywords],
    ) -> pl.DataFrame:
        """A row for each row: the prediction, with any bounds, kept columns and contributions.

        `reasons` adds that many of the effects that move each row furthest from the average one.
        `toward` keeps those that move it "higher", "lower" or towards a class.
        `points`, such as "600:50:20", adds a banded model's score in whole points.
        """
        keep = arguments.names("keep", keep) or ()
        with_sizes = interval is not None and bool(self.size_column or self.inference.noise_inputs)
        if not keep and not with_sizes and (rows := self._read_plainly(data, reading)):
            outputs = Outputs(
                self._encoder.evaluator, interval, contributions, reasons, toward, points
            )
            return outputs.frame(rows)
        with open_new_rows(data, reading) as raw:
            predictor = Predictor(self, raw, encoder=self._encoder, with_sizes=with_sizes)
            frame = pl.concat(
                predictor.frames(interval, keep, contributions, reasons, toward, points)
            )
        _warn(raw.skipped_rows, predictor.notices())
        return frame

    @overload
    def score(
        self,
        data: Any,
        *,
        by: None = None,
        weights: str | None = None,
        counts: str | None = None,
        **reading: Unpack[ReadKeywords],
    ) -> dict[str, Score]: ...

    @overload
    def score(
        self,
        data: Any,
        *,
        by: str,
        weights: str | None = None,
        counts: str | None = None,
        **reading: Unpack[ReadKeywords],
    ) -> pl.DataFrame: ...

    @for_python
    def score(
        self,
        data: Any,
        *,
        by: str | None = None,
        weights: str | None = None,
        counts: str | None = None,
        **reading: Unpack[ReadKeywords],
    ) -> dict[str, Score] | pl.DataFrame:
        """Scores on rows whose target is known. `weights` and `counts` are as in `fit`.

        `by` gives a frame, with a line for each of that column's levels, periods or ranges.
        """
        found = self._scored(data, weights, counts, reading, by)
        return found.scores if found.groups is None else found.groups

    @for_python
    def lift(
        self,
        data: Any,
        *,
        weights: str | None = None,
        counts: str | None = None,
        **reading: Unpack[ReadKeywords],
    ) -> pl.DataFrame:
        """What was predicted and seen in each tenth of the rows, from the highest predictions."""
        found = self._scored(data, weights, counts, reading)
        return pl.DataFrame(msgspec.to_builtins(list(found.lift)))

    def _scored(
        self,
        data: Any,
        weights: str | None,
        counts: str | None,
        reading: ReadKeywords,
        by: str | None = None,
    ) -> NewScores:
        with open_new_rows(data, reading) as raw:
            found = score_table(self, raw, weights, counts, self._encoder, by=by)
        _warn(raw.skipped_rows, found.notices)
        return found

    @for_python
    def drift(
        self,
        data: Any,
        *,
        weights: str | None = None,
        counts: str | None = None,
        **reading: Unpack[ReadKeywords],
    ) -> pl.DataFrame:
        """The population stability index of the prediction and of each input, with no target."""
        with open_new_rows(data, reading) as raw:
            table, notices = drift_table(self, raw, weights, counts, self._encoder)
        _warn(raw.skipped_rows, notices)
        return table

    @for_python
    def effect(self, name: str, at: Any = None, *, level: float = 0.95) -> pl.DataFrame:
        """One column's or pair's effect on the link's scale, 0 on average, with its band.

        `at` has its values, or pairs of them. Without it, a grid covers the training rows.
        """
        from foldwise.model.interpreting.effects import effect_table  # needs SciPy

        return effect_table(self, name, at, level)

    @for_python
    def plot(self, name: str) -> "Plot":
        """A picture of one effect. It shows in a notebook, and `save` writes it as SVG."""
        from foldwise.report.effect_plot import effect_plot

        return effect_plot(self, name)

    @for_python
    def predicted_means(
        self,
        data: Any,
        column: str,
        at: Any = None,
        *,
        weights: str | None = None,
        counts: str | None = None,
        level: float = 0.95,
        **reading: Unpack[ReadKeywords],
    ) -> pl.DataFrame:
        """The mean prediction with every row set to each value of a column, and its interval."""
        from foldwise.model.interpreting.predicted_means import predicted_means  # needs SciPy

        with open_new_rows(data, reading) as raw:
            table, notices = predicted_means(self, raw, column, at, weights, counts, level)
        _warn(raw.skipped_rows, notices)
        return table

    @for_python
    def test(self, statements: str | Sequence[str]) -> TermTest:
        """Wald's joint test of linear statements about coefficients, such as "a = 2*b"."""
        from foldwise.model.interpreting.statements import wald_test  # needs SciPy

        return wald_test(self, statements)

    @for_python
    def marginal_effects(
        self,
        data: Any,
        *,
        by: str | None = None,
        weights: str | None = None,
        counts: str | None = None,
        level: float = 0.95,
        **reading: Unpack[ReadKeywords],
    ) -> pl.DataFrame:
        """Each column's average effect on these rows' predictions, with its error and interval."""
        from foldwise.model.interpreting.marginal_effects import marginal_effects  # needs SciPy

        with open_new_rows(data, reading) as raw:
            table, notices = marginal_effects(self, raw, weights, counts, level, by)
        _warn(raw.skipped_rows, notices)
        return table

    @property
    def coefficients(self) -> dict[str, Any]:
        """{term: value} in the user's units; {class: {term: value}} for several classes."""
        terms = self.with_left_out().terms
        return self.by_term([t.coefficient[m] for m in range(self.margins) for t in terms])

    @property
    def std_errors(self) -> dict[str, Any]:
        terms = self.with_left_out().terms
        return self.by_term([t.std_error[m] for m in range(self.margins) for t in terms])

    def coefficient_table(self, level: float = 0.95) -> pl.DataFrame:
        """Coefficients with their standard errors, intervals, p-values and odds or rate ratios."""
        from foldwise.model.coefficients import coefficient_table  # predicting needs no SciPy

        return coefficient_table(self.with_left_out(), level)

    @for_python
    def save(self, path: PathLike) -> None:
        refuse_foreign(path, MODEL)
        write_text(path, to_json(self))

    def by_term(self, values: Sequence[Any]) -> dict[str, Any]:
        """Name values that are in the order of the coefficient table."""
        names = [term.name for term in self.with_left_out().terms]
        tables = [
            dict(zip(names, values[start : start + len(names)], strict=True))
            for start in range(0, len(values), len(names))
        ]
        return dict(zip(self.target.classes[1:], tables, strict=True)) if tables[1:] else tables[0]

    @cached_property
    def _encoder(self) -> InputEncoder:
        return InputEncoder(Evaluator(self))

    @cached_property
    def _plain_rows(self) -> PlainRows:
        return PlainRows(self._encoder)

    @cached_property
    def _typed_classes(self) -> Array:
        classes = pl.Series(self.target.modelled)
        if self.target.kind == "boolean":
            return (classes == "True").to_numpy()
        if self.target.kind == "number":
            whole = all(label.lstrip("-").isdigit() for label in self.target.classes)
            return classes.cast(pl.Int64 if whole else pl.Float64).to_numpy()
        return classes.to_numpy()

    def _read_plainly(self, data: Any, reading: ReadKeywords) -> Rows | None:
        if reading or not isinstance(data, list | tuple | dict):
            return None
        refuse_broken_fork()
        if not (found := self._plain_rows.read(data)):
            return None
        rows, surprises = found
        if surprises:
            _warn([], self._encoder.notices(surprises))
        return rows

    def _margins(self, data: Any, reading: ReadKeywords) -> Array:
        if rows := self._read_plainly(data, reading):
            return self._encoder.evaluator.margins(rows)
        with open_new_rows(data, _only_reading(reading)) as raw:
            predictor = Predictor(self, raw, encoder=self._encoder)
            z = predictor.all_margins()
        _warn(raw.skipped_rows, predictor.notices())
        return z


def load(path: PathLike) -> Model:
    """Read a model file, or the `model.json` in a folder."""
    return read_model(path, Model)


def _only_reading(options: ReadKeywords) -> ReadKeywords:
    for name in options.keys() & {
        "interval",
        "keep",
        "contributions",
        "reasons",
        "toward",
        "points",
    }:
        raise InputError.saying(
            "{name}= adds columns, which an array cannot name. Use predict_table.", name=name
        )
    return options


def _warn(skipped: Iterable[Note], notices: Iterable[Note]) -> None:
    """Of what changes the results. Points at the caller's line, past foldwise's own."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__") in (__name__, for_python.__module__):
        frame, level = frame.f_back, level + 1
    for notice in [*skipped, *(n for n in notices if n.code in _WARNED)]:
        warnings.warn(with_keywords(worded(notice.message)), DataWarning, stacklevel=level)
