"""How far new rows are from the training rows, by the population stability index.

PSI = Σ over bins of (new share − training share) · ln(new share / training share)
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from foldwise.columns.inputs import LabelInput, NumberInput, TextInput, row_weights, shown
from foldwise.errors import InputError
from foldwise.messages import say, worded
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
NO_REFERENCE = say(
    "This model holds no summaries of its training rows to measure drift against, as none saved in "
    "format 1 does. Fit it again with `foldwise fit` or `foldwise.fit`."
)
_USUAL_BINS = 20  # a label with more levels pools its rare ones, and is allowed more for chance
_ROWS_PER_BIN = 10  # in the shorter table; with fewer, the index is no longer near a χ²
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
                message = say(
                    "Training rows were weighed by '{column}', which these rows lack. They count "
                    "equally, which may look like drift.",
                    column=column,
                )
                self.notices.append(Note("missing", message, (column,)))
        self._inputs = {
            entry.name: position
            for position, entry in enumerate(model.inputs[: len(model.inputs) - len(model.offsets)])
            if isinstance(entry, LabelInput) or entry.name in self.reference.numbers
        }

    def count(self, frame: pl.DataFrame, rows: Rows, z: Array, locate: Locate) -> BinWeights:
        is_known = ~np.isnan(z[:, 0])  # a row with an empty exposure has no prediction
        w = None if is_known.all() else is_known * 1.0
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
                x = x[:, 0] if isinstance(entry, TextInput) else x  # a text is told by its effect
                found.append(_in_bins(x, self.reference.numbers[name], w))
        sums = (rows.count, rows.count) if w is None else (w.sum(), w @ w)
        return BinWeights(np.concatenate(found, dtype=float), *sums)

    def table(self, total: BinWeights | None) -> pl.DataFrame:
        """The prediction, and then the inputs from the one that drifted most."""
        if total is None or not total.weight > 0:
            raise InputError.saying(
                "There are no rows with any weight, so drift cannot be measured."
            )
        rows = total.weight if self._counted else total.weight**2 / total.squares
        compared = self._compared(total.in_bins / total.weight, rows)
        lines = [_line(*each, rows, 0.5 / self.reference.sampled) for each in compared]
        first = len(self.reference.predictions)
        lines[first:] = sorted(lines[first:], key=lambda line: -line[1])
        return pl.DataFrame(lines, _SCHEMA, orient="row")

    def _compared(
        self, shares: Array, rows: float
    ) -> Iterator[tuple[str, list[str], Array, Array, float]]:
        """Each column's name, its bins' names, their old and new shares, and the old ones' rows."""
        sampled = self.reference.sampled
        trained = self.reference.rows or sampled  # format 2 knows only the sample's
        classes, end = self.model.target.classes, 0
        names = [f"prediction[{c}]" for c in classes] if classes[2:] else ["prediction"]

        def take(count: int) -> Array:
            nonlocal end
            end += count
            return shares[end - count : end]

        for name, bins in zip(names, self.reference.predictions, strict=True):
            labels = _bin_names(bins, is_date=False)
            yield name, labels, np.array(bins.shares), take(len(bins.shares)), sampled
        for name, position in self._inputs.items():
            entry, title = self.model.inputs[position], input_name(name, names)
            if isinstance(entry, LabelInput):
                new = take(len(entry.levels) + 1)
                yield title, *_level_bins(entry, new, rows, trained), trained
            else:
                bins = self.reference.numbers[name]
                is_date = isinstance(entry, NumberInput) and entry.is_date
                labels = _bin_names(bins, is_date=is_date and name == entry.column)
                yield title, labels, np.array(bins.shares), take(len(bins.shares)), sampled


def drift_table(
    model: ModelData,
    raw: RawTable,
    weights: str | None = None,
    counts: str | None = None,
    encoder: InputEncoder | None = None,
) -> tuple[pl.DataFrame, list[Note]]:
    """`DriftMeter.table` for rows that need no target, and notices."""
    meter = DriftMeter(model, raw, weighing_column(weights, counts), counted=bool(counts))
    predictor, total = Predictor(model, raw, meter.needed, encoder, leaving_out=True), None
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
        return [say("any value"), say("missing")]
    inner = (say("{lower} to {upper}", lower=low, upper=high) for low, high in pairwise(edges))
    first, last = say("up to {edge}", edge=edges[0]), say("over {edge}", edge=edges[-1])
    return [first, *inner, last, say("missing")]


def _level_bins(
    entry: LabelInput, new: Array, rows: float, trained: float
) -> tuple[list[str], Array, Array]:
    """A bin for each level, but rare ones among many share one with their neighbours."""
    old, new, unseen = np.array(entry.shares), new[:-1], new[-1]
    names = list(map(entry.level_name, range(len(old))))
    if len(old) > _USUAL_BINS:
        least = min(_ROWS_PER_BIN / min(rows, trained), 1 / _USUAL_BINS)
        rare = np.flatnonzero(old < least)
        # Fresh rows have as many new levels as training had of those seen once (Good and Turing).
        once = old[rare] @ (old[rare] * trained < 1.5)
        expected = min(unseen, once + 2 * np.sqrt(once * (1 / rows + 2 / trained)))
        new, unseen = new.copy(), unseen - expected
        new[rare] += expected * old[rare] / old[rare].sum()
        # They are pooled in their saved order, as their training shares are partly luck.
        through = old[rare].cumsum() - old[rare] / 2
        pools = (through / old[rare].sum() * max(old[rare].sum() // least, 1)).astype(int)
        bins = np.arange(len(old))
        bins[rare] = len(old) + pools
        _, first, bins, sizes = np.unique(bins, True, True, True)
        names = [
            names[at]
            if size == 1
            else say("{count:,} rare levels, such as {level}", count=size, level=names[at])
            for at, size in zip(first, sizes, strict=True)
        ]
        old, new = np.bincount(bins, old), np.bincount(bins, new)
    return [*names, say("unseen in training")], np.r_[old, 0], np.r_[new, unseen]


def _line(
    column: str,
    names: list[str],
    old: Array,
    new: Array,
    trained: float,
    rows: float,
    half_row: float,
) -> tuple[str, float, str, float, str, float, float]:
    # Half a sampled row stands in for an empty bin, which has no logarithm. A rarer share is exact.
    least = np.where(old > 0, np.minimum(half_row, old / 2), half_row)
    before, after = np.maximum(old, least), np.maximum(new, least)
    parts = (after - before) * np.log(after / before)
    # Chance adds this much for each bin, and the usual limits are meant for a few bins.
    allowed = max(int(np.count_nonzero(old)) - _USUAL_BINS, 0) * (1 / rows + 1 / trained)
    psi, most = max(float(parts.sum() - allowed), 0.0), parts.argmax()
    by_chance = _by_chance(old, least, rows, trained) - allowed
    size = "small" if psi < MODERATE else "moderate" if psi < LARGE else "large"
    if MODERATE <= psi < by_chance:
        size = "too few rows"
    return column, psi, size, by_chance, worded(names[most]), float(old[most]), float(new[most])


def _by_chance(shares: Array, least: Array, rows: float, sampled: float) -> float:
    """Without drift, the PSI is about (1 / rows + 1 / sampled) · χ², plus that of empty bins."""
    shares, least = shares[shares > 0].clip(max=1), least[shares > 0]
    freedom = max(1, len(shares) - 1)
    ninth = 2 / (9 * freedom)  # Wilson and Hilferty's cube gives the 95% point
    chi_squared = freedom * (1 - ninth + 1.645 * ninth**0.5) ** 3
    of_empty = (1 - shares) ** rows @ (shares * np.log(shares / least))
    return float((1 / rows + 1 / sampled) * chi_squared + of_empty)
