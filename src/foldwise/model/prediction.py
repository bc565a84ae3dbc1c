"""Predictions, their intervals and each column's contribution."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial

import numpy as np
import polars as pl

from foldwise import arguments
from foldwise.columns.inputs import LabelInput
from foldwise.columns.transforms import TRANSFORMS
from foldwise.errors import InputError
from foldwise.model.evaluator import Evaluator, Rows, Tables, input_kinds
from foldwise.model.intervals import chance_bounds, number_bounds
from foldwise.model.restored_rows import restore_data_rows
from foldwise.model.schema import ModelData, Target
from foldwise.notes import Note
from foldwise.numerics.arrays import Array
from foldwise.numerics.logits import log_softmax, with_first_class
from foldwise.numerics.ops import NUMPY
from foldwise.reading import RawTable, Remembered
from foldwise.reading.names import find_columns
from foldwise.reading.table import Kind, Partition

_CELLS_AT_ONCE = 2_000_000


def back_transform(target: Target, z: Array, *, mean: bool = True) -> Array:
    """From the fitted scale to the user's units: the mean, or else the matching quantile."""
    if target.transform is None:
        return z
    return TRANSFORMS[target.transform].invert(NUMPY, z, target.correction if mean else 0.0)[0]


def probabilities(z: Array) -> Array:
    """Of each modelled class, from the margins against the first."""
    return np.asarray(np.exp(log_softmax(with_first_class(z))))


def input_name(column: str, outputs: Collection[str]) -> str:
    """Of a column that stands beside the outputs."""
    return f"{column} (input)" if column in outputs else column


def output_names(model: ModelData) -> list[str]:
    return ["prediction", *(f"probability{suffix}" for _, suffix in _reported_classes(model))]


def _reported_classes(model: ModelData) -> list[tuple[int, str]]:
    classes = model.target.classes
    return [(1, "")] if len(classes) == 2 else [(i, f"[{c}]") for i, c in enumerate(classes)]


class Predictor:
    """Reads a table as the model's training table was read, and predicts its rows in order."""

    def __init__(self, model: ModelData, raw: RawTable, more: Mapping[str, Kind] = {}) -> None:
        self.model, self.raw = model, raw
        self.evaluator = Evaluator(model)
        kinds = {**input_kinds(model), **more}
        self._found = dict(zip(kinds, find_columns(kinds, raw.columns), strict=True))
        known = {e.column: e.levels for e in model.inputs if isinstance(e, LabelInput)}
        known[model.target.column] = model.target.classes
        levels = {
            self._found[name]: set(filter(None, known[name])) for name in known.keys() & kinds
        }
        wanted = {self._found[name]: kind for name, kind in kinds.items()}
        self._doubts = restore_data_rows(raw, wanted, levels, scoring=model.target.column in more)
        raw.declare_missing(model.missing_words)
        notations = {self._found[n]: was for n, was in model.notations.items() if n in kinds}
        self.table = raw.typed(wanted, remembered=Remembered(levels, notations))

    def load(self, partition: Partition) -> tuple[pl.DataFrame, Rows]:
        loaded = partition.load(list(dict.fromkeys(self._found.values())))
        frame = pl.DataFrame({name: loaded[found] for name, found in self._found.items()})
        return frame, self.evaluator.encode(frame, partition.rows, partition.locate)

    def margins(self, rows: Rows) -> Array:
        return self.evaluator.margins(rows)

    def notices(self) -> list[Note]:
        return [*self.table.notes, *self._doubts, *self.evaluator.notices()]

    def frames(
        self, interval: float | None = None, keep: Sequence[str] = (), contributions: bool = False
    ) -> Iterator[pl.DataFrame]:
        roots = [] if interval is None else self._roots(interval)
        keep = list(dict.fromkeys(find_columns(arguments.names("keep", keep), self.raw.columns)))
        step = _CELLS_AT_ONCE // (len(self.model.inference.covariance_root) if roots else 1)
        step = max(1, step // self.model.margins)
        for rows, kept in self._rows_and_cells(keep):
            frame = pl.concat(
                self._predict(rows[start : start + step], interval, roots, contributions)
                for start in range(0, max(rows.count, 1), step)
            )
            kept = kept.rename(partial(input_name, outputs=frame.columns))
            yield kept.hstack(frame) if keep else frame

    def _rows_and_cells(self, keep: Sequence[str]) -> Iterator[tuple[Rows, pl.DataFrame]]:
        written = self.raw.verbatim(keep)
        for partition in self.table.partitions:
            yield self.load(partition)[1], next(written) if keep else pl.DataFrame()
        if not self.table.partitions:  # no rows still make a table, with its header
            nothing = [np.zeros(0, np.intp)] * len(self.model.inputs)
            yield Rows(0, nothing), pl.DataFrame(schema=dict.fromkeys(keep, pl.String))

    def _roots(self, interval: float) -> list[Tables]:
        inference, count = self.model.inference, len(self.model.terms)
        if not 0 < interval < 1:
            raise InputError(f"--interval must be between 0 and 1, as in 0.95; got {interval:g}.")
        if not inference.covariance_root:
            if inference.error_quantiles is not None:
                return []
            raise InputError(f"This model gives no prediction intervals. {inference.explanation}")
        root = np.zeros((len(inference.covariance_root),) * 2)
        root[np.tril_indices(len(root))] = np.concatenate(inference.covariance_root)
        return [self.evaluator.tables(block) for block in root.reshape(-1, count, len(root))]

    def _predict(
        self, rows: Rows, interval: float | None, roots: list[Tables], contributions: bool
    ) -> pl.DataFrame:
        target, z = self.model.target, self.margins(rows)
        by_class = with_first_class(z) if target.classes else z
        prediction, *chances = self.model.outcomes(NUMPY, list(by_class.T))
        shown = back_transform(target, prediction)
        outputs = [pl.Series(target.modelled).gather(shown) if chances else shown, *chances]
        columns = dict(zip(output_names(self.model), outputs, strict=True))
        if interval is not None:
            columns |= self._bounds(rows, z, roots, interval)
        if contributions:
            columns |= self._contributions(rows)
        return pl.DataFrame(columns)

    def _bounds(self, rows: Rows, z: Array, roots: list[Tables], level: float) -> dict[str, Array]:
        model, noise = self.model, np.zeros((*z.shape, 0))
        if roots:
            noise = np.stack([self.evaluator.combine(rows, tables) for tables in roots], axis=1)
        if model.shapes:  # each margin's shapes are one more independent source of error
            own = np.sqrt(self.evaluator.shape_variance(rows))[:, :, None] * np.eye(model.margins)
            noise = np.concatenate([noise, own], axis=2)
        noise *= np.sqrt(model.inference.overlap)
        if not model.target.classes:
            ends = number_bounds(model, z[:, 0], np.square(noise[:, 0]).sum(axis=1), level)
            lower, upper = (back_transform(model.target, end, mean=False) for end in ends)
            return {"lower": lower, "upper": upper}
        bounds: dict[str, Array] = {}
        for position, suffix in _reported_classes(model):
            lower, upper = chance_bounds(model, z, noise, level, position)
            bounds |= {f"lower{suffix}": lower, f"upper{suffix}": upper}
        return bounds

    def _contributions(self, rows: Rows) -> dict[str, Array]:
        """They add up to the margin: the prediction on the fitted scale, or the log odds."""
        classes = self.model.target.classes
        suffixes = [f"[{label}]" for label in classes[1:]] if len(classes) > 2 else [""]
        return {
            f"contribution[{effect}]{suffix}": part[:, margin]
            for effect, part in self.evaluator.contributions(rows).items()
            for margin, suffix in enumerate(suffixes)
        }
