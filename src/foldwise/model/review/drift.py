"""How far new rows are from the training rows, by the population stability index.

PSI = Σ over bins of (new share − training share) · ln(new share / training share)
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import polars as pl

from foldwise.columns.inputs import LabelInput, row_weights, shown
from foldwise.errors import InputError
from foldwise.model.applying.encoding import InputEncoder
from foldwise.model.evaluator import Rows
from foldwise.model.prediction import Predictor, input_name, outcomes, weighing_column
from foldwise.model.review.reference import Bins
from foldwise.model.schema import ModelData
from foldwise.notes import Note
from foldwise.numerics.arrays import Additive, Array
from foldwise.reading import RawTable
from foldwise.reading.names import find_columns
from foldwise.reading.table import Kind, Locate

MODERATE, LARGE = 0.1, 0.25
NO_REFERENCE = (
    "This model holds no summaries of its training rows to measure drift against, as none saved "
    "in format 1 does. Fit it again with `foldwise fit` or `foldwise.fit`."
)
_MOST_LEVELS = 20  # the rest share a bin, since chance alone moves many small bins far
_SCHEMA = {
    **{"column": pl.String, "psi": pl.Float64, "size": pl.String, "by_chance": pl.Float64},
    **{"moved_most": pl.String, "training_share": pl.Float64, "new_share": pl.Float64},
}


@dataclass(frozen=True)
class BinWeights(Additive):
    """The weight of new rows in every bin of every column, end to end."""

    in_bins: Array
    weight: float
    squares: float


def predicted_values(model: ModelData, z: Array) -> list[Array]:
    """The number, or else the probabilities."""
    prediction, *chances = outcomes(model, z)
    return chances or [prediction]


class DriftMeter:
    """Sorts new rows into the training rows' bins.

    Rows are weighed as they were in training if the table has those columns, which are `needed`.
    """

    def __init__(
        self, model: ModelData, raw: RawTable, weights: str | None, *, counted: bool = False
    ) -> None:
        if model.reference is None:
            raise InputError(NO_REFERENCE)
        self.model, self.reference, self._counted = model, model.reference, counted
        self.needed: dict[str, Kind] = {weights: "number"} if weights else {}
        self.notices = []
        implied = [None if weights else self.reference.weighted_by, model.target.trials]
        for column in filter(None, implied):
            with suppress(InputError):
                find_columns([column], raw.columns)
                self.needed[column] = "number"
            if column not in self.needed:
                message = (
                    f"Training rows were weighed by '{column}', which these rows lack. "
                    "They count equally, which may look like drift."
                )
                self.notices.append(Note("missing", message, (column,)))
        self._inputs = {
            entry.name: position
            for position, entry in enumerate(model.inputs[: len(model.inputs) - len(model.offsets)])
            if isinstance(entry, LabelInput) or entry.name in self.reference.numbers
        }

    def count(self, frame: pl.DataFrame, rows: Rows, z: Array, locate: Locate) -> BinWeights:
        w = None
        for column in self.needed:
            own = row_weights(frame[column], frame[column].is_not_null().to_numpy(), locate)
            w = own if w is None else w * own
        predicted = zip(predicted_values(self.model, z), self.reference.predictions, strict=True)
        found = [_in_bins(x, bins, w) for x, bins in predicted]
        for name, position in self._inputs.items():
            entry, x = self.model.inputs[position], rows.values[position]
            if isinstance(entry, LabelInput):
                found.append(np.bincount(x, w, len(entry.levels) + 1))
            else:
                found.append(_in_bins(x, self.reference.numbers[name], w))
        sums = (rows.count, rows.count) if w is None else (w.sum(), w @ w)
        return BinWeights(np.concatenate(found, dtype=float), *sums)

    def table(self, total: BinWeights | None) -> pl.DataFrame:
        """The prediction, and then the inputs from the one that drifted most."""
        if total is None or not total.weight > 0:
            raise InputError("There are no rows with any weight, so drift cannot be measured.")
        rows = total.weight if self._counted else total.weight**2 / total.squares
        compared = self._compared(total.in_bins / total.weight)
        lines = [_line(*each, rows, self.reference.sampled) for each in compared]
        first = len(self.reference.predictions)
        lines[first:] = sorted(lines[first:], key=lambda line: -line[1])
        return pl.DataFrame(lines, _SCHEMA, orient="row")

    def _compared(self, shares: Array) -> Iterator[tuple[str, list[str], Array, Array]]:
        """Each column's name, its bins' names, and their old and new shares."""
        classes, end = self.model.target.classes, 0
        names = [f"prediction[{c}]" for c in classes] if classes[2:] else ["prediction"]

        def take(count: int) -> Array:
            nonlocal end
            end += count
            return shares[end - count : end]

        for name, bins in zip(names, self.reference.predictions, strict=True):
            yield (
                name,
                _bin_names(bins, is_date=False),
                np.array(bins.shares),
                take(len(bins.shares)),
            )
        for name, position in self._inputs.items():
            entry, title = self.model.inputs[position], input_name(name, names)
            if isinstance(entry, LabelInput):
                yield title, *_level_bins(entry, take(len(entry.levels) + 1))
            else:
                bins = self.reference.numbers[name]
                labels = _bin_names(bins, is_date=entry.is_date and name == entry.column)
                yield title, labels, np.array(bins.shares), take(len(bins.shares))


def drift_table(
    model: ModelData,
    raw: RawTable,
    weights: str | None = None,
    counts: str | None = None,
    encoder: InputEncoder | None = None,
) -> tuple[pl.DataFrame, list[Note]]:
    """`DriftMeter.table` for rows that need no target, and notices."""
    meter = DriftMeter(model, raw, weighing_column(weights, counts), counted=bool(counts))
    predictor, total = Predictor(model, raw, meter.needed, encoder), None
    for found in predictor.map(
        lambda part, frame, rows: meter.count(frame, rows, predictor.margins(rows), part.locate)
    ):
        total = found if total is None else total + found
    return meter.table(total), [*predictor.notices(), *meter.notices]


def _in_bins(x: Array, bins: Bins, w: Array | None) -> Array:
    x = np.ascontiguousarray(x, float)
    weigh = np.count_nonzero if w is None else w.dot
    through = np.array([0, *(weigh(x <= edge) for edge in (*bins.edges, np.inf))], float)
    return np.array([*np.diff(through), weigh(np.isnan(x))])


def _bin_names(bins: Bins, *, is_date: bool) -> list[str]:
    edges = [shown(edge, is_date=is_date) for edge in bins.edges]
    if not edges:
        return ["any value", "missing"]
    inner = map("{} to {}".format, edges, edges[1:])
    return [f"up to {edges[0]}", *inner, f"over {edges[-1]}", "missing"]


def _level_bins(entry: LabelInput, new: Array) -> tuple[list[str], Array, Array]:
    old = np.r_[entry.shares, 0]
    by_share = sorted(
        range(len(entry.levels)), key=lambda i: (entry.levels[i] is not None, -old[i])
    )
    common, rest = by_share[:_MOST_LEVELS], by_share[_MOST_LEVELS:]
    names = [*map(entry.level_name, common), "rarer levels", "unseen in training"]
    old, new = (np.r_[shares[common], shares[rest].sum(), shares[-1]] for shares in (old, new))
    return names, old, new


def _line(
    column: str, names: list[str], old: Array, new: Array, rows: float, sampled: float
) -> tuple[str, float, str, float, str, float, float]:
    least = 0.5 / sampled  # half a sampled row stands in for an empty bin, which has no logarithm
    before, after = np.maximum(old, least), np.maximum(new, least)
    parts = (after - before) * np.log(after / before)
    psi, most, by_chance = float(parts.sum()), parts.argmax(), _by_chance(old, least, rows, sampled)
    size = "small" if psi < MODERATE else "moderate" if psi < LARGE else "large"
    if MODERATE <= psi < by_chance:
        size = "too few rows"
    return column, psi, size, by_chance, names[most], float(old[most]), float(new[most])


def _by_chance(shares: Array, least: float, rows: float, sampled: float) -> float:
    """Without drift, the PSI is about (1 / rows + 1 / sampled) · χ², plus that of empty bins."""
    shares = shares[shares > least].clip(max=1)
    freedom = max(1, len(shares) - 1)
    ninth = 2 / (9 * freedom)  # Wilson and Hilferty's cube gives the 95% point
    chi_squared = freedom * (1 - ninth + 1.645 * ninth**0.5) ** 3
    of_empty = (1 - shares) ** rows @ (shares * np.log(shares / least))
    return float((1 / rows + 1 / sampled) * chi_squared + of_empty)
