"""What the four steps found."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from foldwise.inference.importance import UsedRows
from foldwise.messages import joined
from foldwise.metrics.lift import Tenth
from foldwise.metrics.ranking import Curve
from foldwise.metrics.scores import Score
from foldwise.model.model import Model
from foldwise.model.schema import Candidate, ShapeScores
from foldwise.notes import Note
from foldwise.numerics.arrays import Array
from foldwise.workflow.comparing.sums import PartSums
from foldwise.workflow.row_margins import RowMargins


@dataclass(frozen=True)
class Role:
    column: str
    # number, date, category, target, weights, counts, exposure, offset, trials, group, time, folds,
    # constant, identifier, source (only of a formula's expressions) or left out
    role: str
    missing: int = 0
    levels: int = 0
    spans: dict[str, tuple[float, float]] = field(default_factory=dict)  # by the input's name


@dataclass(frozen=True)
class DataSummary:
    name: str
    description: str
    place: str  # in memory, streamed from disk, or on a cluster
    fingerprint: str
    read: int
    roles: tuple[Role, ...]
    in_memory: bool

    @property
    def source(self) -> str:
        return joined([self.description, "" if self.in_memory else self.place], ", ")


@dataclass(frozen=True)
class Splits:
    kind: str  # shuffled, stratified, group, time or column
    parts: tuple[str, ...]  # the last is the test set
    rows: tuple[int, ...]  # in each part
    validated: tuple[str, ...]  # the parts that were held out in turn
    repeats: int
    cells: list[Array] = field(repr=False)  # in pieces: each row's position in `parts`, or -1
    by_row: bool = False  # each training row was a fold, whichever part it lies in
    # For each held-out part, how many rows just before it its model left out. Those before the
    # test rows are the part "gap".
    gaps: dict[str, int] = field(default_factory=dict)
    grouped: bool = False  # whether intervals are clustered by a group column

    @property
    def folds(self) -> int:
        return sum(self.rows[:-1]) if self.by_row else len(self.validated)

    def frames(self) -> Iterator[pl.DataFrame]:
        """`row` and `part` for each used row, as dealt for the first repeat."""
        return self.labelled(self._used())

    def _used(self) -> Iterator[tuple[Array, Array, list[pl.Series]]]:
        start = 0
        for cells in self.cells:
            used = np.flatnonzero(cells >= 0)
            yield start + used, cells[used], []
            start += len(cells)

    def labelled(
        self, pieces: Iterable[tuple[Array, Array, list[pl.Series]]]
    ) -> Iterator[pl.DataFrame]:
        """`row` and `part`, from row numbers in rising order and their cells; then more columns."""
        # The few names of an Enum are checked and written faster than a text for each row.
        kind = pl.String if self.by_row else pl.Enum(self.parts)
        folds, parts = 0, pl.Series("part", self.parts, kind)
        for rows, cells, more in pieces:
            labels = parts.gather(cells)
            if self.by_row:
                training = np.flatnonzero(cells < len(parts) - 1)
                numbers = pl.Series(folds + 1 + np.arange(len(training))).cast(pl.String)
                labels, folds = labels.scatter(training, numbers), folds + len(training)
            yield pl.DataFrame([pl.Series("row", rows, pl.Int64), labels, *more])

    def table(self) -> pl.DataFrame:
        return pl.concat(self.frames()).cast({"part": pl.String})


@dataclass(frozen=True)
class CandidateScore:
    candidate: Candidate
    loss: float
    fold_losses: tuple[float, ...]


@dataclass(frozen=True)
class HeldOut:
    """How a model did on rows that it never saw."""

    scores: dict[str, Score]  # on the fitted scale
    original_scores: dict[str, Score]  # in the user's units, if the target was transformed
    sums: PartSums = field(repr=False)  # for comparing this fit with another
    weight: float  # of all the rows
    # (actual, predicted), in the order of `Target.modelled`. Weights are scaled to the number of
    # rows, unless they are counts.
    confusion: Array
    curves: tuple[Curve, ...]  # for the positive class, or for each of several against the rest
    auc_error: float | None  # a bound: 0 unless log odds were rounded, None if rows were sampled
    # An even sample of the rows, as the first repeat predicted them:
    rows: Array
    actual: Array  # on the fitted scale, or the position among the modelled classes
    margins: Array  # (rows, margins), with any offset
    weights: Array  # times the trials, if `actual` is a share of them
    offsets: Array  # zeros if there are none; an exposure's is its logarithm
    lift: tuple[Tenth, ...] = ()  # in the user's units

    @property
    def user_scores(self) -> dict[str, Score]:
        """In the user's units, unless those overflow."""
        return self.original_scores if "gain" in self.original_scores else self.scores


@dataclass(frozen=True)
class Verdict:
    code: str  # overfit, underfit, balanced, unstable or unknown
    message: str


@dataclass(frozen=True)
class Convergence:
    method: str
    violation: float
    iterations: int
    passes: int  # over the rows, for all four steps


@dataclass(frozen=True)
class DescentHistory:
    """Step 4 by gradient descent: the cost J and the coefficients, in the user's units."""

    iterations: Array
    costs: Array
    terms: tuple[str, ...]
    coefficients: Array  # (iterations, terms), or (iterations, classes − 1, terms)


@dataclass(frozen=True)
class Influence:
    row: int
    cook_distance: float
    leverage: float
    actual: float
    margin: float  # the prediction on the fitted scale; the log odds for two classes


@dataclass(frozen=True)
class Diagnostics:
    """What only the report needs."""

    # About how many rows were sampled; 0 if every row was used.
    curve_rows: int  # for the training losses and the learning curve
    influence_rows: int
    training_losses: tuple[float, ...]  # for each of `cv`: the folds' own training rows
    path_terms: tuple[str, ...]
    path: Array  # (len(cv), margins, path_terms): standardised coefficients, averaged over folds
    learning_curve: tuple[tuple[float, float, float], ...]  # (rows, training loss, validation loss)
    influence: tuple[Influence, ...]  # for the saved model, the largest first


@dataclass(frozen=True)
class Findings:
    model: Model
    data: DataSummary
    splits: Splits
    options: dict[str, Any]  # those that it takes to repeat the fit
    cv: tuple[CandidateScore, ...]
    cv_baseline: float | None
    training_loss: float | None  # step 2's model on its own rows; None if it has no finite fit
    final_loss: float  # step 4's
    validation: HeldOut | None  # each fold, as predicted by the model that did not see it
    test: HeldOut | None
    row_margins: RowMargins = field(repr=False)  # of every row of those two
    verdict: Verdict
    solver: Convergence
    history: DescentHistory | None
    notes: tuple[Note, ...]
    diagnostics: Diagnostics | None
    sample: UsedRows = field(repr=False)  # for the report to show where the rows lie

    @property
    def shapes(self) -> ShapeScores | None:
        return self.model.shape_scores

    @property
    def chosen(self) -> Candidate:
        return self.model.chosen

    @property
    def cv_loss(self) -> float | None:
        """Of the model that was chosen."""
        if self.shapes is not None and self.shapes.is_chosen:
            return self.shapes.loss
        learns = self.model.shapes or self.model.inference.group_sd  # `cv` was scored without them
        if learns and self.validation is not None:
            return self.validation.scores["loss"].value
        return next((row.loss for row in self.cv if row.candidate == self.chosen), None)

    @property
    def rows(self) -> dict[str, int]:
        *train, test = self.splits.rows
        gap = self.splits.gaps.get("test", 0)
        return {
            "read": self.data.read,
            "used": sum(train) + test,
            "train": sum(train) - gap,
            **({"gap": gap} if self.splits.gaps else {}),
            "test": test,
        }
