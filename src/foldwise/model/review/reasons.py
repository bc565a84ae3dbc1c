"""Each prediction's main reasons: the effects that move it furthest from the average row's."""

import numpy as np
import polars as pl

from foldwise.errors import InputError
from foldwise.model.evaluator import Evaluator, Rows, average_inputs, effect_name, offset_name
from foldwise.notes import listed
from foldwise.numerics.arrays import Array

_SIGNS = {"higher": 1, "lower": -1}
_MOST_REASONS = 1000
ROUNDING = 1e-12  # of an average: so small a move from it is no reason


class Reasons:
    """A reason's size is its effect's contribution, less the mean of that in training.

    With several classes it is that of one class (the predicted one, unless `toward` names
    another), against the average of the others.
    """

    def __init__(self, evaluator: Evaluator, count: int | None, toward: str | None) -> None:
        if count is None:
            raise InputError.saying(
                "--toward chooses among reasons. Give their number with --reasons."
            )
        is_whole = isinstance(count, int | np.integer) and not isinstance(count, bool)
        if not (is_whole and 1 <= count <= _MOST_REASONS):
            raise InputError.saying(
                "--reasons must be a whole number from 1 to {most:,}; got {count!r}.",
                most=_MOST_REASONS,
                count=count,
            )
        model = evaluator.model
        self._evaluator, self.count, classes = evaluator, count, model.target.modelled
        self.explained, self.sign = None, 0
        if toward is not None and str(toward) in classes:
            self.explained = classes.index(str(toward))
            is_ranked = model.margins == 1  # so a class in the lower half lies downwards
            self.sign = -1 if is_ranked and self.explained < (len(classes) - 1) / 2 else 1
        elif toward is not None:
            if toward not in _SIGNS:
                choices = listed([*_SIGNS, *classes], last="or")
                raise InputError.saying(
                    "--toward must be {choices}; got '{toward}'.", choices=choices, toward=toward
                )
            self.sign = _SIGNS[toward]
        average_row = Rows(1, average_inputs(model))
        no_reasons = {"Intercept", *(offset_name(model, o) for o in model.offsets if o.is_exposure)}
        known = model.reference.averages if model.reference else {}
        self.averages = {
            name: np.array(known.get(name, part[0]))
            for name, part in evaluator.contributions(average_row).items()
            if name not in no_reasons
        }

    def columns(self, rows: Rows, predicted: Array) -> dict[str, pl.Series]:
        """`reason[1]`, `reason_size[1]` and so on. They are empty where a row has no more."""
        contrast = self._contrast(predicted)
        sizes, every = self._sizes(rows, contrast), np.arange(rows.count)
        strengths = sizes * self.sign if self.sign else abs(sizes)
        names, columns = pl.Series([*self.averages, None], dtype=pl.String), {}
        for rank in range(1, self.count + 1):
            best = strengths.argmax(axis=1)
            is_reason = strengths[every, best] > 0
            strengths[every, best] = 0
            size = np.where(is_reason, sizes[every, best], np.nan)
            reasons = names.gather(np.where(is_reason, best, len(names) - 1))
            columns[f"reason[{rank}]"] = self._with_words(reasons, rows, contrast * size[:, None])
            columns[f"reason_size[{rank}]"] = pl.Series(size, nan_to_null=True)
        return columns

    def _with_words(self, reasons: pl.Series, rows: Rows, ways: Array) -> pl.Series:
        """A text is followed by its words that push the same way, as in `review: stale, broken`."""
        for position, words in rows.words.items():
            name, text = (
                effect_name(self._evaluator.model, [position]),
                self._evaluator.texts[position],
            )
            if own := (reasons == name).arg_true().to_list():
                each = (", ".join(text.behind(words, row, ways[row])) for row in own)
                reasons.scatter(own, [f"{name}: {named}" if named else name for named in each])
        return reasons

    def _contrast(self, predicted: Array) -> Array:
        if (margins := self._evaluator.model.margins) == 1:
            return np.ones((1, 1))
        explained = predicted if self.explained is None else np.array([self.explained])
        return np.where(explained[:, None] == np.arange(1, margins + 1), 1, -1 / margins)

    def _sizes(self, rows: Rows, contrast: Array) -> Array:
        """(rows, effects), and a last column of zeros, so that there is always one."""
        parts = self._evaluator.contributions(rows)
        sizes = np.zeros((rows.count, len(self.averages) + 1))
        for position, (name, average) in enumerate(self.averages.items()):
            moved = parts[name] - average
            moved[abs(moved) <= ROUNDING * abs(average)] = 0
            sizes[:, position] = (moved * contrast).sum(axis=1)
        return sizes
