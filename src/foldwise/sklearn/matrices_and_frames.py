"""The two kinds of input: matrices of numbers, and frames with labels or missing cells."""

import functools
import operator
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
import polars as pl

from foldwise.columns.atoms import Atom, Formula
from foldwise.columns.outcome import Outcome
from foldwise.columns.profile import Profiler
from foldwise.columns.selection import Selection
from foldwise.design.building import build_design
from foldwise.engine.places.source import Shard
from foldwise.engine.rows.from_matrix import MatrixRows
from foldwise.engine.rows.from_table import Assignment, Encoder
from foldwise.model.prediction import Predictor
from foldwise.model.schema import ModelData, Target
from foldwise.numerics.arrays import Array, Sparse
from foldwise.reading import open_table
from foldwise.reading.table import Kind
from foldwise.sklearn.response import Response
from foldwise.splits.cells import Cells
from foldwise.system.threads import parallel_map
from foldwise.tuning.search import Trained
from foldwise.workflow.results.saved_model import bare_model


class Margins(Protocol):
    def __call__(self, x: Any) -> Array:
        """(rows, margins)"""


class MatrixInput:
    def __init__(
        self,
        x: Array | Sparse,
        response: Response,
        factors: Array,
        signs: Array,
        *,
        intercept: bool,
    ) -> None:
        with np.errstate(all="ignore"):  # the first pass reports values that are not finite
            self.rows = MatrixRows(x, response.y, response.w, response.offset, intercept=intercept)
        self.layout = replace(
            self.rows.layout,
            penalty_factor=np.r_[0, factors],
            directions=signs,
            signs=np.r_[0, signs],
        )
        self.names: list[str] | None = None

    def shards(self, cells: Cells) -> list[Shard]:
        return self.rows.shards(cells.of_row)

    def predictor(self, trained: Trained, coefficients: Array) -> Margins:
        return _MatrixMargins(coefficients, trained.train.fold_map.means)


@dataclass(frozen=True)
class _MatrixMargins:
    coefficients: Array
    means: Array

    def __call__(self, x: Any) -> Array:
        z = np.asarray(x @ self.coefficients[1:]) + self.coefficients[0]
        if len(gaps := np.flatnonzero(np.isnan(z[:, 0]))):
            rows = x[gaps] if isinstance(x, np.ndarray) else x[gaps].toarray()
            z[gaps] = (
                np.where(np.isnan(rows), self.means, rows) @ self.coefficients[1:]
                + self.coefficients[0]
            )
        return np.asarray(z)


@dataclass(frozen=True)
class _GivenCells:
    of_row: Array
    w: Array

    def cells(self, frame: pl.DataFrame, strata: Array, start: int) -> Array:
        return np.asarray(self.of_row[start:][self.w[start:] > 0][: len(strata)])


class FrameInput:
    """Types come from the frame: text, categories and booleans are labels."""

    def __init__(
        self,
        frame: pl.DataFrame,
        response: Response,
        factors: Array,
        signs: Array,
        *,
        intercept: bool,
    ) -> None:
        self.response, features = response, frame.columns
        target = "y" * (1 + max(map(len, features)))  # longer than any feature's name
        weights = "w" * len(target)
        kinds: dict[str, Kind | None] = {
            n: "label" if t == pl.String else None for n, t in frame.schema.items()
        }
        offsets = () if response.exposure is None else (Atom("o" * len(target)),)
        roles: dict[str, Any] = {target: response.y, weights: response.w}
        roles |= {atom.column: response.offset for atom in offsets}
        whole = frame.with_columns(pl.Series(*role) for role in roles.items())
        with open_table(whole) as raw:
            self.table = raw.typed(kinds | dict.fromkeys(roles, "number"))
        self.selection = Selection(Atom(target), counts=weights, offsets=offsets)
        labels = [name for name in features if self.table.kinds[name] in ("label", "boolean")]
        numbers = [Atom(name) for name in features if name not in labels]
        profiler = Profiler(
            self.selection, numbers, labels, self.table.rows, self.table.level_rules
        )
        profile = functools.reduce(operator.add, parallel_map(profiler, self.table.partitions))
        formula = Formula(Atom(target), tuple((Atom(name),) for name in features), intercept)
        by_column = dict(zip(features, factors.tolist(), strict=True))
        directions = {name: int(sign) for name, sign in zip(features, signs, strict=True) if sign}
        self.design = build_design(formula, self.table.kinds, profile, 1, by_column, directions)
        self.layout = self.design.layout
        self.names: list[str] | None = self.design.names[1:]

    def shards(self, cells: Cells) -> list[Shard]:
        # The target is already encoded, so it passes through as a number.
        outcome = Outcome(self.selection.target, "number")
        splitter = _GivenCells(cells.of_row, self.response.w)
        encoder = Encoder(self.design, Assignment(self.selection, outcome, splitter), None)
        return [functools.partial(encoder, partition) for partition in self.table.partitions]

    def predictor(self, trained: Trained, coefficients: Array) -> Margins:
        classes = tuple(map(str, range(self.response.classes)))
        target = Target(self.selection.target.column, "number", classes, power=self.response.power)
        return FrameMargins(bare_model(self.design, trained, coefficients, target))


@dataclass(frozen=True)
class FrameMargins:
    model: ModelData

    def __call__(self, x: Any) -> Array:
        if self.model.exposure is not None:  # the estimator applies the exposure itself
            x = x.with_columns(pl.lit(1.0).alias(self.model.exposure))
        with open_table(x) as raw:
            return Predictor(self.model, raw).all_margins()
