"""Scoring fitted models on rows that they never saw: the folds and the test rows, in one pass."""

import functools
import math
import operator
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import msgspec
import numpy as np

from foldwise.engine.baseline import baseline_means
from foldwise.engine.places.source import Progress, Source, reported
from foldwise.engine.problem import Problem
from foldwise.engine.rows.blocks import Block
from foldwise.engine.training_set import TrainingSet
from foldwise.families import Gaussian, Quantile
from foldwise.metrics.lift import lift_table
from foldwise.metrics.scores import summarise
from foldwise.metrics.tally import WEIGHT, Tally, rounding_step
from foldwise.model.prediction import back_transform
from foldwise.model.schema import Target
from foldwise.model.scorer import Scorer
from foldwise.numerics.arrays import Array, scramble
from foldwise.numerics.logits import against_first_class, sigmoid
from foldwise.system.threads import parallel_map
from foldwise.tuning.search import Trained
from foldwise.tuning.validation import Validation
from foldwise.workflow.comparing.sums import RunningSums, Summing
from foldwise.workflow.findings import HeldOut
from foldwise.workflow.row_margins import RowMargins, entries

SAMPLE_ROWS = 20_000
_MOST_RANKED = 200_000  # about this many validation rows give the scores of order
_RANK_INTERVALS_UP_TO = 2000  # validation rows; beyond, the test rows give a good interval


@dataclass(frozen=True)
class Scoring:
    """What the scores are of, and how the rows behind them count."""

    target: Target  # with the correction of step 2's model, if it is transformed
    mean: float = 0.0  # of a transformed target in the training rows, in the user's units
    clustered: bool = False
    counted: bool = False  # whether weights are numbers of identical rows
    kept: RowMargins | None = None  # receives every row's margins in the first repeat
    progress: Progress | None = None
    part_of_cell: Array | None = None  # where a gap cuts a part into several cells


@dataclass(frozen=True)
class _Model:
    problem: Problem
    train: TrainingSet
    b: Array
    held: Array  # marks the cells that it is scored on
    repeat: int = 0


@dataclass(frozen=True)
class _Seen:
    tallies: tuple[Tally, ...] = ()  # on the fitted scale, then in the user's units
    sample: tuple[Array, ...] = ()  # rows of: row, actual, weight, offset, margins
    sums: RunningSums | None = None
    entries: tuple[Array, ...] = ()  # on their way to `Scoring.kept`

    def __add__(self, other: "_Seen") -> "_Seen":
        if not self.tallies or not other.tallies:
            return self if self.tallies else other
        tallies = tuple(map(operator.add, self.tallies, other.tallies))
        sums = self.sums and self.sums + other.sums
        return _Seen(tallies, self.sample + other.sample, sums, self.entries + other.entries)


class _SeenByPart(dict[str, _Seen]):
    def __add__(self, other: "_SeenByPart") -> "_SeenByPart":
        empty = _Seen()
        return _SeenByPart({p: self.get(p, empty) + other.get(p, empty) for p in self | other})


@dataclass(frozen=True)
class _Predictor:
    """One model, ready for the blocks of the cells that it is scored on."""

    part: str
    coefficients: Array  # (shared columns, outputs)
    shift: float
    fitted: Scorer
    original: Scorer | None
    sample_stride: int  # 0 keeps no sample
    rank_strides: Array | None  # for each class, or one for all; None ranks every row
    has_offset: bool
    summing: Summing
    position: int  # of its rows' part, among those of the splits
    entry_type: np.dtype[np.void] | None  # None keeps no rows

    def see(self, block: Block) -> _SeenByPart:
        margins = block.margins(self.coefficients, self.coefficients.shape[1])[..., 0]
        z, ranked = against_first_class(margins, 1) + self.shift, None
        drawn = scramble(block.row, 2)
        if self.rank_strides is not None:
            strides = self.rank_strides[
                block.y.astype(np.intp) if self.rank_strides[1:].size else 0
            ]
            ranked = strides * (drawn % strides == 0)
        offset = block.stated_offset if self.has_offset else None
        tallies = [self.fitted.tally(z, block.y, block.w, block.cluster, ranked, offset)]
        if self.original is not None:
            actual = back_transform(self.original.target, block.y, mean=False)
            tallies.append(self.original.tally(z, actual, block.w, block.cluster, ranked))
        sample = []
        if self.sample_stride:
            kept = drawn % np.uint64(self.sample_stride) == 0
            known = np.zeros(len(z)) if offset is None else offset
            columns = block.row, block.y, block.w, known, z
            sample.append(np.column_stack([column[kept] for column in columns]))
        every: tuple[Array, ...] = ()
        if self.entry_type is not None:  # each fold has its own cutpoints, so log odds are kept
            family = self.fitted.family
            told = family.natural(z) if family.task == "ordinal" else z
            every = (entries(self.entry_type, block.row, self.position, told),)
        seen = _Seen(
            tuple(tallies), tuple(sample), self.summing(block, self.position, margins), every
        )
        return _SeenByPart({self.part: seen})


@dataclass(frozen=True)
class _HeldOutKernel:
    predictors: Mapping[int, _Predictor]  # by cell

    def __call__(self, blocks: Iterable[Block]) -> _SeenByPart:
        seen = (self.predictors[b.cell].see(b) for b in blocks if b.cell in self.predictors)
        return functools.reduce(operator.add, seen, _SeenByPart())


def score_held_out(
    validation: Validation | None, index: int, tested: Trained | None, scoring: Scoring
) -> tuple[HeldOut | None, HeldOut | None]:
    """The validation scores of candidate `index`, and the test scores of step 2's model."""
    parts = {} if validation is None else {"validation": _fold_models(validation, index)}
    if tested is not None:
        last_cell = np.r_[np.zeros(len(tested.train.mix) - 1), 1]
        parts["test"] = [_Model(tested.problem, tested.train, tested.b, last_cell)]
    seen = _see(parts, scoring, sample_ranks=True)
    folds = test = None
    if tested is not None:
        test = _held_out(seen["test"], parts["test"], scoring)
    if validation is not None:
        models, (tally, *original) = parts["validation"], seen["validation"].tallies
        # Some repeats were too large to keep, or each row has a baseline of its own.
        if len(models) < len(validation.weights) or validation.left_out:
            tally = tally.with_mean_losses(validation.pooled[index], validation.baseline)
        folds = _held_out(
            replace(seen["validation"], tallies=(tally, *original)),
            models,
            scoring,
            sampled=_rank_strides(models, scoring.target) is not None,
            rank_intervals=tested is None or _rows(models) <= _RANK_INTERVALS_UP_TO,
        )
    return folds, test


def best_threshold(validation: Validation, index: int, target: Target) -> float:
    """The one with the highest balanced accuracy in the folds."""
    seen = _see({"validation": _fold_models(validation, index)}, Scoring(target))
    curve = seen["validation"].tallies[0].rankings[0].curve()
    return float(sigmoid(np.array(curve.best_cut))) if curve.defined else 0.5


def _fold_models(validation: Validation, index: int) -> list[_Model]:
    if left_out := validation.left_out:
        view, train = left_out.predictions(index), left_out.train
        cells = np.eye(view.cells)[train.mix > 0]
        return [_Model(view, train, np.zeros(len(train.sizes)), held) for held in cells]
    return [
        _Model(round_.problem, train, own[index], held, round_.repeat)
        for round_, b in validation.models
        for train, own, held in zip(round_.trains, b, round_.held, strict=True)
    ]


def _rows(models: Sequence[_Model]) -> float:
    return float(sum(m.held @ m.problem.moments.rows for m in models if not m.repeat))


def _step(models: Sequence[_Model]) -> float:
    return rounding_step(_rows(models), models[0].b.reshape(models[0].train.outputs, -1)[:, 1:])


def _rank_strides(models: Sequence[_Model], target: Target) -> Array | None:
    """Only common classes are thinned, as the rows of a rare one decide its AUC."""
    if (rows := _rows(models)) <= _MOST_RANKED:
        return None
    by_class = rows * (models[-1].train.target_means if target.classes else np.ones(1))
    return np.asarray(np.ceil(by_class * len(by_class) / _MOST_RANKED).clip(1).astype(np.uint64))


def _see(
    parts: Mapping[str, Sequence[_Model]], scoring: Scoring, *, sample_ranks: bool = False
) -> _SeenByPart:
    """One pass over each source of rows, however many models are scored on it."""
    as_fitted = msgspec.structs.replace(scoring.target, transform=None, correction=0.0)
    family = Quantile(0.0, level) if (level := scoring.target.quantile) else Gaussian()
    original = Scorer(family, scoring.target, np.array([scoring.mean]))
    by_problem: dict[Problem, dict[int, _Predictor]] = defaultdict(dict)
    for part, models in parts.items():
        step, stride = _step(models), math.ceil(_rows(models) / SAMPLE_ROWS)
        thinned = sample_ranks and part == "validation"
        rank_strides = _rank_strides(models, scoring.target) if thinned else None
        for model in models:
            train, shift = model.train, model.problem.family.shift
            cells = np.flatnonzero(model.held).tolist()
            predictor = _Predictor(
                part,
                train.on_shared_columns(model.problem.layout, model.b),
                shift,
                Scorer(train.family, as_fitted, baseline_means(model.problem, train), step),
                original if scoring.target.transform else None,
                0 if model.repeat else stride,
                rank_strides,
                model.problem.moments.has_offset,
                Summing(train.family, scoring.target, scoring.clustered, not model.repeat),
                cells[0] if scoring.part_of_cell is None else int(scoring.part_of_cell[cells[0]]),
                None if model.repeat or scoring.kept is None else scoring.kept.kind,
            )
            by_problem[model.problem] |= dict.fromkeys(cells, predictor)
    passes = (_pass(p.source, _HeldOutKernel(own), scoring) for p, own in by_problem.items())
    return functools.reduce(operator.add, passes, _SeenByPart())


def _pass(source: Source, kernel: _HeldOutKernel, scoring: Scoring) -> _SeenByPart:
    """Rows that are too many for memory are put away shard by shard, as they arrive."""
    kept, total, progress = scoring.kept, _SeenByPart(), scoring.progress or Progress()
    if kept is None:
        return source.reduce(kernel)
    summaries: Iterable[_SeenByPart]
    if kept.spills:
        progress.begin_pass()
        visits = parallel_map(lambda shard: source.visit(shard, kernel), range(len(source)))
        summaries = reported(visits, len(source), progress)
    else:
        summaries = [source.reduce(kernel)]
    for summary in summaries:
        kept.add(piece for seen in summary.values() for piece in seen.entries)
        total += _SeenByPart({part: replace(seen, entries=()) for part, seen in summary.items()})
    return total


def _held_out(
    seen: _Seen,
    models: Sequence[_Model],
    scoring: Scoring,
    *,
    sampled: bool = False,
    rank_intervals: bool = True,
) -> HeldOut:
    tally, *original = (own.averaged(models[-1].repeat + 1) for own in seen.tallies)
    how = {"clustered": scoring.clustered, "counted": scoring.counted}
    curves = tuple(ranking.curve() for ranking in tally.rankings)
    tie_errors = [curve.tie_error for curve in curves if curve.defined and _step(models)]
    weight = float(tally.sums[:, WEIGHT].sum())
    sample = np.concatenate(seen.sample)
    sample = sample[np.argsort(scramble(sample[:, 0], 3))[:SAMPLE_ROWS]]
    sample = sample[np.argsort(sample[:, 0])]
    scores = summarise(tally, **how, rank_intervals=rank_intervals)
    loss = scores["loss"].value if "loss" in scores else None
    is_squared = models[0].train.family.task == "linear" and not original
    assert seen.sums is not None
    return HeldOut(
        scores=scores,
        sums=seen.sums.finished(models[-1].repeat + 1, loss, is_squared=is_squared),
        original_scores=summarise(original[0], **how) if original else {},
        weight=weight,
        confusion=tally.confusion.sum(axis=0) * (1 if scoring.counted else tally.rows / weight),
        curves=curves,
        auc_error=None if sampled else max(tie_errors, default=0.0),
        rows=sample[:, 0].astype(int),
        actual=sample[:, 1],
        margins=sample[:, 4:],
        weights=sample[:, 2],
        offsets=sample[:, 3],
        lift=lift_table(original[0] if original else tally, scoring.target.modelled),
    )
