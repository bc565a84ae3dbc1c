"""Predictions, their intervals and each column's contribution."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import msgspec
import numpy as np
import polars as pl

from foldwise import arguments
from foldwise.columns.inputs import refuse_rows
from foldwise.columns.transforms import TRANSFORMS
from foldwise.errors import InputError
from foldwise.messages import row_count, say, sentences
from foldwise.model.applying.derived_columns import deriver_for, known_labels
from foldwise.model.applying.encoding import InputEncoder
from foldwise.model.applying.holiday_dates import count_unlisted, listed_years, unlisted_note
from foldwise.model.applying.restored_rows import restore_data_rows
from foldwise.model.applying.spread import Spread
from foldwise.model.evaluator import Evaluator, Rows, input_kinds, source_kinds
from foldwise.model.extrapolation import Surprises
from foldwise.model.points import scorecard
from foldwise.model.review.reasons import Reasons
from foldwise.model.schema import ModelData, Target
from foldwise.notes import Note
from foldwise.numerics.arrays import Array
from foldwise.numerics.logits import log_softmax, with_first_class
from foldwise.numerics.ops import NUMPY
from foldwise.reading import RawTable, ReadOptions, Remembered, open_table
from foldwise.reading.names import find_columns
from foldwise.reading.table import Kind, Partition
from foldwise.system.budget import threads_within
from foldwise.system.threads import available_cpus, parallel_map, threads

S = TypeVar("S")
_CELLS_AT_ONCE = 2_000_000


@contextmanager
def open_new_rows(data: Any, reading: Mapping[str, Any]) -> Iterator[RawTable]:
    """`open_table`, with as many threads for its partitions as the memory limit allows."""
    options = ReadOptions.given(**reading)
    count = threads_within(options.memory_limit or 0, available_cpus())
    # The threads end first, since they may be reading the table's temporary files.
    with ExitStack() as opened, threads(count):
        yield opened.enter_context(open_table(data, options, once=True))


def weighing_column(weights: str | None, counts: str | None) -> str | None:
    if weights and counts:
        raise InputError.saying("Give either --weights or --counts.")
    return weights or counts


def back_transform(target: Target, z: Array, *, mean: bool = True) -> Array:
    """From the fitted scale to the user's units: the mean, or else the matching quantile."""
    if target.transform is None:
        return np.maximum(z, 0.0) if target.never_negative else z
    return TRANSFORMS[target.transform].invert(NUMPY, z, target.correction if mean else 0.0)[0]


def probabilities(z: Array) -> Array:
    """Of each modelled class, from the margins against the first."""
    return np.asarray(np.exp(log_softmax(with_first_class(z))))


def input_name(column: str, outputs: Collection[str]) -> str:
    """Of a column that stands beside the outputs."""
    return f"{column} (input)" if column in outputs else column


def output_names(model: ModelData) -> list[str]:
    return ["prediction", *(f"probability{suffix}" for _, suffix in _reported_classes(model))]


def contribution_names(model: ModelData, effect: str) -> list[str]:
    """One for each margin."""
    classes = model.target.classes
    suffixes = [f"[{label}]" for label in classes[1:]] if model.margins > 1 else [""]
    return [f"contribution[{effect}]{suffix}" for suffix in suffixes]


def _reported_classes(model: ModelData) -> list[tuple[int, str]]:
    classes = model.target.classes
    return [(1, "")] if len(classes) == 2 else [(i, f"[{c}]") for i, c in enumerate(classes)]


def outcomes(model: ModelData, z: Array) -> list[Array]:
    """The number, or the position among the modelled classes and the reported probabilities."""
    by_class = [np.zeros(len(z)), *z.T] if model.target.classes else [z[:, 0]]
    prediction, *chances = model.outcomes(NUMPY, by_class)
    return [back_transform(model.target, prediction), *chances]


class Predictor:
    """Reads a table as the model's training table was read, and predicts its rows in order.

    `encoder` is the model's own, where it has one ready. `with_sizes` also reads the model's
    column of trials or precision weights and its `noise_inputs`, if the table has them, which
    intervals use. With `leaving_out`, a row with no exposure or offset gets a margin of NaN, for
    the caller to leave out. The `table` has the columns in `also` too; None decides a kind.
    """

    def __init__(
        self,
        model: ModelData,
        raw: RawTable,
        more: Mapping[str, Kind] = {},
        encoder: InputEncoder | None = None,
        *,
        with_sizes: bool = False,
        leaving_out: bool = False,
        also: Mapping[str, Kind | None] = {},
    ) -> None:
        self.model, self.raw, self._leaving_out = model, raw, leaving_out
        self._sizes = model.size_column if with_sizes else None
        if self._sizes is not None:
            with suppress(InputError):
                find_columns([self._sizes], raw.columns)
                more = {**more, self._sizes: "number"}
        self._noise_inputs = model.inference.noise_inputs if with_sizes else ()
        for entry in self._noise_inputs:
            alone = msgspec.structs.replace(model, inputs=(entry,))
            with suppress(InputError):
                find_columns(source_kinds(alone), raw.columns)
                more = {**more, **input_kinds(alone)}
        self._encoder = encoder or InputEncoder(Evaluator(model))
        self._surprises = Surprises()
        kinds = source_kinds(model, more)
        self._found = dict(zip(kinds, find_columns(kinds, raw.columns), strict=True))
        deriver = deriver_for(model, self._found, more)
        self._found |= {name: name for name in deriver.derived}
        self._numbers = [self._found[name] for name in self._encoder.numbers]
        self._others = [*(entry.column for entry in self._encoder.others.values()), *more]
        self._years = {name: own for name, own in listed_years(model).items() if name in kinds}
        known = known_labels(model)
        levels = {self._found[name]: known[name] for name in known.keys() & kinds}
        wanted = {self._found[name]: kind for name, kind in kinds.items()}
        self._doubts = restore_data_rows(raw, wanted, levels, scoring=model.target.column in more)
        raw.declare_missing(model.missing_words)
        notations = {self._found[n]: was for n, was in model.notations.items() if n in kinds}
        unknown = {name: kind for name, kind in also.items() if name not in wanted}
        remembered = Remembered(levels, notations)
        table = raw.typed({**wanted, **unknown}, remembered=remembered, local=unknown)
        self.table = deriver.extend(table)

    def _load(self, partition: Partition, surprises: Surprises) -> tuple[pl.DataFrame, Rows]:
        """A frame that has the `more` columns, and the model's inputs."""
        found, encoder = self._found, self._encoder
        loaded = partition.load(list(dict.fromkeys(found[name] for name in self._others)))
        frame = pl.DataFrame({name: loaded[found[name]] for name in self._others})
        runs = partition.number_runs(self._numbers)
        others = encoder.read_others(frame, partition.locate, surprises)

        def refuse_infinite(name: str) -> None:
            partition.load_numbers([found[name]])

        rows = encoder.encode(partition.rows, runs, others, surprises, refuse_infinite)
        for name, years in self._years.items():
            dates = partition.load([found[name]]).to_series().to_numpy()
            surprises.add("unlisted", name, count_unlisted(dates, years))
        if self.model.offsets:
            target = frame.get_column(self.model.target.column, default=None)
            used = np.full(rows.count, True) if target is None else target.is_not_null().to_numpy()
            for offset in self.model.offsets if self._leaving_out else ():
                is_empty = np.isnan(rows.values[offset.input])
                surprises.add("no offset", offset.input, int(np.count_nonzero(used & is_empty)))
                used = used & ~is_empty
            encoder.evaluator.refuse_unknown_offsets(rows, partition.locate, used)
        if self._sizes is not None:
            sizes = np.full(rows.count, np.nan)
            if self._sizes in frame:
                sizes = frame[self._sizes].cast(pl.Float64).to_numpy()
                rule = say("A weight must be 0 or more.")
                if self.model.target.trials:
                    rule = say("The number of trials must be 0 or more.")
                refuse_rows(self._sizes, sizes, sizes < 0, partition.locate, rule)
            surprises.add("no size", 0, int(np.count_nonzero(~(sizes > 0))))
            rows = replace(rows, sizes=sizes)
        if self._noise_inputs:
            rows = replace(rows, noise_scale=self._noise_scale(frame, partition))
        return frame, rows

    def _noise_scale(self, frame: pl.DataFrame, partition: Partition) -> Array:
        scale = np.ones(partition.rows)
        for own in self.model.inference.noise_factors:
            if (at := own.input - len(self.model.inputs)) >= 0:
                entry = self._noise_inputs[at]
                column = frame.get_column(entry.column, default=None)
                scale *= (
                    own.usual(entry) if column is None else own.of(entry, column, partition.locate)
                )
        return scale

    def map(self, function: Callable[[Partition, pl.DataFrame, Rows], S]) -> Iterator[S]:
        """The function's result on each partition and what `_load` gives for it, in order."""

        def task(partition: Partition) -> tuple[S, Surprises]:
            surprises = Surprises()
            return function(partition, *self._load(partition, surprises)), surprises

        for result, surprises in parallel_map(task, self.table.partitions):
            self._surprises.merge(surprises)
            yield result

    def margins(self, rows: Rows) -> Array:
        return self._encoder.evaluator.margins(rows)

    def offset(self, rows: Rows) -> Array | None:
        """(rows, 1): the part of the margins that the offsets make, if there are any."""
        parts = list(self._encoder.evaluator.offsets(rows).values())
        return np.sum(parts, axis=0) if parts else None

    def all_margins(self) -> Array:
        none = np.zeros((0, self.model.margins))
        return np.concatenate([none, *self.map(lambda _, __, rows: self.margins(rows))])

    def notices(self) -> list[Note]:
        notices = [*self.table.notes, *self._doubts, *self._encoder.notices(self._surprises)]
        for name, count, _ in self._surprises.of("unlisted"):
            notices.append(unlisted_note(name, count, self._years[name]))
        for _, count, _ in self._surprises.of("no size"):
            if precision := self.model.inference.precision:
                message = say(
                    "'{column}': {rows} with no weight, given the interval for {usual:.3g}, which "
                    "has the average noise in training.",
                    column=precision.column,
                    rows=row_count(count),
                    usual=precision.usual,
                )
                notices.append(Note("missing", message, (precision.column,)))
            elif self._sizes and (spread := self.model.inference.spread):
                message = say(
                    "'{column}': {rows} with no trials, given the interval for {usual:,.0f}, the "
                    "median in training.",
                    column=self._sizes,
                    rows=row_count(count),
                    usual=spread.usual_trials,
                )
                notices.append(Note("missing", message, (self._sizes,)))
        for position, count, _ in self._surprises.of("no offset"):
            column = self.model.inputs[position].column
            message = say(
                "Left out {rows} with no value in '{column}'.", rows=row_count(count), column=column
            )
            notices.append(Note("missing", message, (column,)))
        return notices

    def frames(
        self,
        interval: float | None = None,
        keep: Sequence[str] = (),
        contributions: bool = False,
        reasons: int | None = None,
        toward: str | None = None,
        points: str | None = None,
    ) -> Iterator[pl.DataFrame]:
        outputs = Outputs(self._encoder.evaluator, interval, contributions, reasons, toward, points)
        keep = list(dict.fromkeys(find_columns(arguments.names("keep", keep), self.raw.columns)))
        frames = self.map(lambda _, __, rows: outputs.frame(rows))
        written = self.raw.verbatim(keep)
        if not self.table.partitions:  # no rows still make a table, with its header
            frames = iter([outputs.frame(Rows(0, [np.zeros(0, np.intp)] * len(self.model.inputs)))])
            written = iter([pl.DataFrame(schema=dict.fromkeys(keep, pl.String))])
        for frame in frames:
            if keep:
                yield next(written).rename(partial(input_name, outputs=frame.columns)).hstack(frame)
            else:
                yield frame


def _whole(points: Array) -> Array:
    return np.asarray(np.rint(points[:, 0]), np.int64)


class Outputs:
    """The columns that are given for each row: the prediction, and what else was asked for."""

    def __init__(
        self,
        evaluator: Evaluator,
        interval: float | None,
        contributions: bool,
        reasons: int | None = None,
        toward: str | None = None,
        points: str | None = None,
    ) -> None:
        wants_reasons = reasons is not None or toward is not None
        self._reasons = Reasons(evaluator, reasons, toward) if wants_reasons else None
        self.model, self.evaluator = evaluator.model, evaluator
        self._card = None if points is None else Evaluator(scorecard(self.model, points).model)
        self._interval, self._with_contributions = interval, contributions
        self._has_root = interval is not None and self._check_interval(interval)

    def frame(self, rows: Rows) -> pl.DataFrame:
        step = _CELLS_AT_ONCE // (
            len(self.model.inference.covariance_root) if self._has_root else 1
        )
        if self._reasons:
            step = min(
                step, _CELLS_AT_ONCE // (len(self.evaluator.groups) + len(self.model.shapes))
            )
        step = max(1, step // self.model.margins)
        if rows.count <= step:
            return self._predict(rows)
        return pl.concat(self._predict(rows[at : at + step]) for at in range(0, rows.count, step))

    def _check_interval(self, interval: float) -> bool:
        """Whether the intervals have a covariance to draw on."""
        inference = self.model.inference
        if not 0 < interval < 1:
            raise InputError.saying(
                "--interval must be between 0 and 1, as in 0.95; got {got:g}.", got=interval
            )
        if self.model.family.has_deviance and inference.spread is None:
            raise InputError.saying(
                "This model gives no prediction intervals, as its spread is unknown."
            )
        if not inference.covariance_root:
            if inference.error_quantiles is not None:
                return False
            refusal = say("This model gives no prediction intervals.")
            raise InputError(sentences(refusal, inference.explanation))
        return True

    def _predict(self, rows: Rows) -> pl.DataFrame:
        z = self.evaluator.margins(rows)
        shown, *chances = outcomes(self.model, z)
        first = pl.Series(self.model.target.modelled).gather(shown) if chances else shown
        columns = dict(zip(output_names(self.model), [first, *chances], strict=True))
        points = self._card.contributions(rows) if self._card else {}
        if points:
            columns["points"] = np.sum([_whole(part) for part in points.values()], axis=0)
        if self._interval is not None:
            columns |= self._bounds(rows, z, self._interval)
        if self._reasons:
            columns |= self._reasons.columns(rows, shown)
        if self._with_contributions:
            columns |= self._contributions(rows)
            columns |= {f"points[{effect}]": _whole(part) for effect, part in points.items()}
        return pl.DataFrame(columns)

    def _bounds(self, rows: Rows, z: Array, level: float) -> dict[str, Array]:
        # SciPy is slow to import.
        from foldwise.model.intervals import (
            chance_bounds,
            number_bounds,
            ordinal_bounds,
            row_noise,
            spread_bounds,
        )

        model = self.model
        noise = self.evaluator.noise(rows) if self._has_root else np.zeros((*z.shape, 0))
        extra = row_noise(model, rows)
        of_levels = self.evaluator.fixed_effect_variance(rows, z) if model.fixed_effects else 0.0
        if not model.target.classes:
            variance = np.square(noise[:, 0]).sum(axis=1) + of_levels
            if model.family.has_deviance and (spread := model.inference.spread):
                log_size = self._log_size(rows, spread)
                ends = spread_bounds(model, spread, z[:, 0], variance, extra, log_size, level)
            else:
                ends = number_bounds(model, z[:, 0], variance, extra, level)
            lower, upper = (back_transform(model.target, end, mean=False) for end in ends)
            return {"lower": lower, "upper": upper}
        unseen = np.sqrt(extra.unseen + of_levels * bool(model.absorbed))[:, None, None] * np.eye(
            model.margins
        )
        noise = np.concatenate([noise, unseen], axis=2)
        bounds: dict[str, Array] = {}
        each: Iterable[Sequence[Array]]
        if model.target.cutpoints:
            below, above = ordinal_bounds(model, z, noise, self.evaluator.cutpoint_root, level)
            each = zip(below.T, above.T, strict=True)
        else:
            each = (chance_bounds(model, z, noise, level, at) for at, _ in _reported_classes(model))
        for (_, suffix), (lower, upper) in zip(_reported_classes(model), each, strict=True):
            bounds |= {f"lower{suffix}": lower, f"upper{suffix}": upper}
        return bounds

    def _log_size(self, rows: Rows, spread: Spread) -> Array:
        """The offsets under a log link, and for a share the logarithm of its trials."""
        zeros = np.zeros(rows.count)
        if self.model.family.has_log_link:
            return sum((part[:, 0] for part in self.evaluator.offsets(rows).values()), zeros)
        trials = rows.sizes if self.model.target.trials and rows.sizes is not None else zeros
        return np.log(np.where(trials > 0, trials, spread.usual_trials))

    def _contributions(self, rows: Rows) -> dict[str, Array]:
        """They add up to the margin: the fitted scale, the log of the mean, or the log odds."""
        return {
            name: part[:, margin]
            for effect, part in self.evaluator.contributions(rows).items()
            for margin, name in enumerate(contribution_names(self.model, effect))
        }
