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
from foldwise.design.layout import Layout
from foldwise.engine.memory import MemoryPlan
from foldwise.engine.places.local import Local
from foldwise.engine.places.source import Shard
from foldwise.engine.problem import Problem, takes_many_passes
from foldwise.engine.rows.from_matrix import MatrixRows
from foldwise.engine.rows.from_table import Assignment, Encoder
from foldwise.families import family_of
from foldwise.model.prediction import Predictor
from foldwise.model.schema import ModelData, Target
from foldwise.numerics.arrays import Array, Sparse
from foldwise.numerics.origin import choose_origin
from foldwise.reading import open_table
from foldwise.reading.table import Kind
from foldwise.splits.cells import Cells
from foldwise.system.threads import parallel_map
from foldwise.tuning.search import Trained
from foldwise.workflow.saved_model import bare_model


class Margins(Protocol):
    def __call__(self, x: Any) -> Array:
        """(rows, margins)"""


@dataclass(frozen=True)
class Response:
    y: Array  # numbers, or positions among the classes
    w: Array
    classes: int

    @functools.cached_property
    def shift(self) -> float:
        if self.classes:
            return 0.0
        some = self.y[self.w > 0][:: max(1, len(self.y) // 1000)]
        low, centre, high = np.sort(some)[np.array([1, 3, 5]) * len(some) // 6]
        return float(choose_origin(centre, (high - low) / 2)[0])

    def problem(self, shards: list[Shard], layout: Layout, cells: Cells, solver: str) -> Problem:
        task = "logistic" if self.classes else "linear"
        family = family_of(task, self.classes, self.shift * layout.intercept)
        many_passes = takes_many_passes(layout, family, cells.count, solver)
        source = Local().source(operator.call, shards, layout.width, 0, many_passes=many_passes)
        return Problem(source, layout, family, cells.count, MemoryPlan())


class MatrixInput:
    def __init__(
        self, x: Array | Sparse, response: Response, factors: Array, *, intercept: bool
    ) -> None:
        with np.errstate(all="ignore"):  # the first pass reports values that are not finite
            self.rows = MatrixRows(x, response.y, response.w, intercept=intercept)
        self.layout = replace(self.rows.layout, penalty_factor=np.r_[0, factors])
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
        self, frame: pl.DataFrame, response: Response, factors: Array, *, intercept: bool
    ) -> None:
        self.response, features = response, frame.columns
        target = "y" * (1 + max(map(len, features)))  # longer than any feature's name
        weights = "w" * len(target)
        kinds: dict[str, Kind | None] = {
            n: "label" if t == pl.String else None for n, t in frame.schema.items()
        }
        whole = frame.with_columns(pl.Series(target, response.y), pl.Series(weights, response.w))
        with open_table(whole) as raw:
            self.table = raw.typed(kinds | {target: "number", weights: "number"})
        self.selection = Selection(Atom(target), counts=weights)
        labels = [name for name in features if self.table.kinds[name] in ("label", "boolean")]
        numbers = [Atom(name) for name in features if name not in labels]
        profiler = Profiler(
            self.selection, numbers, labels, self.table.rows, self.table.level_rules
        )
        profile = functools.reduce(operator.add, parallel_map(profiler, self.table.partitions))
        formula = Formula(Atom(target), tuple((Atom(name),) for name in features), intercept)
        by_column = dict(zip(features, factors.tolist(), strict=True))
        self.design = build_design(formula, self.table.kinds, profile, 1, by_column)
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
        target = Target(self.selection.target.column, "number", classes)
        return FrameMargins(bare_model(self.design, trained, coefficients, target))


@dataclass(frozen=True)
class FrameMargins:
    model: ModelData

    def __call__(self, x: Any) -> Array:
        with open_table(x) as raw:
            predictor = Predictor(self.model, raw)
            return np.concatenate(
                [predictor.margins(predictor.load(p)[1]) for p in predictor.table.partitions]
            )
