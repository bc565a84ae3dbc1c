"""Cross-validating shaped models, and comparing them with the straight one on the same rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from foldwise.engine.problem import Problem
from foldwise.engine.rows.blocks import Block
from foldwise.engine.training_set import TrainingSet
from foldwise.numerics.arrays import Array
from foldwise.shaping.learning import Brief, Learner
from foldwise.shaping.readings import Sample
from foldwise.shaping.shaped import ByCell, Shaped
from foldwise.solvers.solution import Settings, Solution, Status
from foldwise.system.threads import parallel_map
from foldwise.tuning.search import Search, Trained
from foldwise.tuning.validation import Round, Validation

_MOST_MODELS = 10  # with more folds, neighbouring ones are held out together
# A table past these is searched only if a look at some of its rows shows a curve or a pair.
_LONG, _WIDE, _LOOK_ROWS = 10_000, 500, 10_000
_SEARCH_BYTES = 400e6  # what one fold's search may take
# Shapes must lower the loss by this share, and by so many standard errors: fewer if the evidence
# for some curve or pair is strong, as then the gain is not just that of finer penalties.
_LEAST_GAIN, _STRONG = 0.002, 4.0
_ERRORS_IF_STRONG, _ERRORS_OTHERWISE = 1.64, 3.0
_EXTREME, _ERRORS_IF_HELD = 0.02, 2.0  # or by so many, with this share of the gains held back


class Predicted(NamedTuple):
    """Held-out rows, and the mean that the shaped models give each. For a family with one."""

    clusters: Array
    w: Array
    y: Array
    predicted: Array


@dataclass(frozen=True)
class Contest:
    """Losses are on the held-out rows of the first repeat; on a long table, on a sample of them."""

    validation: Validation | None  # of the shaped models; None if a look showed nothing to fit
    gain: float = 0.0  # the straight model's loss less theirs
    shapes_win: bool = False
    held: Predicted | None = None


def learn(straight: Trained, brief: Brief, sample: Sample) -> Shaped:
    """The shaped model of the rows that `straight` was fitted to."""
    return _learner(straight, brief, sample).learn()


def _learner(straight: Trained, brief: Brief, sample: Sample) -> Learner:
    brief = replace(brief, counted=brief.counted and sample.is_even)
    return Learner(straight, sample.part(straight.train.mix), brief)


def mapper(problem: Problem) -> Any:
    """Searches run side by side only where the memory limit leaves room."""
    return parallel_map if problem.memory.spare_bytes > 2 * _SEARCH_BYTES else map


def hold_contest(
    straight: Trained, folds: Validation, index: int, brief: Brief, *, look_first: bool = True
) -> Contest:
    """`straight` is step 2's model, and `index` its place among the candidates of `folds`."""
    problem, train = straight.problem, straight.train
    large = train.rows > _LONG or problem.layout.terms * train.outputs > _WIDE
    if large and look_first and not brief.stated:
        look = _learner(straight, brief, Sample.of(problem, train.mix, _LOOK_ROWS))
        if not look.is_worth_a_search():
            return Contest(None)
    rivals = _rivals(straight, folds, index)
    samples = {own: Sample.of(own, train.mix) for own in {r.problem: 0 for r, _ in rivals}}

    def play(match: tuple[Trained, Array]) -> tuple[Shaped, Array]:
        rival, held = match
        shaped = learn(rival, brief, samples[rival.problem])
        rows = samples[rival.problem].part(held)
        b, tables = shaped.parameters()
        family, z = train.family, _margins(rival, b, tables(rows))
        losses = (family.losses(own, rows.y) for own in (_margins(rival, rival.b, rows), z))
        predicted = family.mean(z + family.shift)[:, -1]
        return shaped, np.column_stack([rows.cluster, rows.w, rows.y, predicted, *losses])

    models, scored = zip(*mapper(problem)(play, rivals), strict=True)
    clusters, w, y, predicted, straight_losses, losses = np.concatenate(scored).T
    gains = straight_losses - losses
    paired = partial(paired_gain, clusters, w, counted=brief.counted)
    (gain, error), before = paired(gains), float(np.average(straight_losses, weights=w))
    strong = np.median([model.strongest for model in models]) > _STRONG
    least = _LEAST_GAIN * before
    wins = gain > max(least, error * (_ERRORS_IF_STRONG if strong else _ERRORS_OTHERWISE))
    # A few huge errors can drown a gain that most rows share.
    if strong and not wins and gain > -error:
        usual, error = paired(held_back(gains))
        wins = usual > max(least, error * (_ERRORS_IF_HELD if gain > 0 else _ERRORS_OTHERWISE))
    validation = _as_validation(models, [held for _, held in rivals], before - gain)
    return Contest(
        validation, gain, bool(brief.stated or wins), Predicted(clusters, w, y, predicted)
    )


def _rivals(straight: Trained, folds: Validation, index: int) -> list[tuple[Trained, Array]]:
    """The straight model of each fold, and the cells that it holds out."""

    def rival(problem: Problem, train: TrainingSet, b: Array) -> Trained:
        candidate = straight.candidate
        free = problem.identifier.free(train, candidate.degree, penalised=candidate.alpha > 0)
        return Trained(problem, train, candidate, free, Solution.pending(b[None]))

    each = [
        (rival(round_.problem, train, own[index]), held)
        for round_, b in folds.models
        if not round_.repeat
        for train, own, held in zip(round_.trains, b, round_.held, strict=True)
    ]
    if len(each) <= _MOST_MODELS or any(own.problem is not straight.problem for own, _ in each):
        return each
    search, merged = Search([straight.candidate], Settings()), []
    for team in np.array_split(np.arange(len(each)), _MOST_MODELS):
        mix = np.min([each[k][0].train.mix for k in team], axis=0)
        trained = search.retrain(straight.problem, straight.problem.training_set(mix), 0)
        merged.append((trained, np.max([each[k][1] for k in team], axis=0)))
    return merged


def _margins(trained: Trained, b: Array, rows: Block) -> Array:
    if not len(rows):
        return np.zeros((0, trained.train.outputs))
    coefficients = trained.train.on_shared_columns(trained.problem.layout, b)
    return rows.margins(coefficients, trained.train.outputs)[..., 0]


def held_back(gains: Array) -> Array:
    """With the few largest in size cut down to the next."""
    reach = np.quantile(np.abs(gains), 1 - _EXTREME)
    return np.asarray(gains.clip(-reach, reach))


def paired_gain(clusters: Array, w: Array, gains: Array, *, counted: bool) -> tuple[float, float]:
    """The mean gain, and its standard error from the rows or clusters that are independent."""
    mean, place = np.average(gains, weights=w), np.unique(clusters, return_inverse=True)[1]
    spread = np.square(np.bincount(place, w * (gains - mean))).sum()
    if counted and place.max() + 1 == len(w):
        spread = w @ np.square(gains - mean)
    return float(mean), float(np.sqrt(spread) / w.sum())


def _as_validation(models: Sequence[Shaped], held: Sequence[Array], loss: float) -> Validation:
    """With one candidate, and one entry for each held-out cell."""
    by_problem: dict[Problem, list[tuple[Shaped, int]]] = {}
    for model, cells in zip(models, held, strict=True):
        own = by_problem.setdefault(model.straight.problem, [])
        own += [(model, cell) for cell in np.flatnonzero(cells).tolist()]
    rounds, count = [], sum(map(len, by_problem.values()))
    for problem, own in by_problem.items():
        b, tables = zip(*(model.parameters() for model, _ in own), strict=True)
        cells = np.array([cell for _, cell in own])
        view = problem.through(ByCell(dict(zip(cells.tolist(), tables, strict=True))))
        trains = [model.straight.train for model, _ in own]
        rounds.append((Round(view, trains, np.eye(problem.cells)[cells]), np.array(b)[:, None]))
    status = np.full((count, 1), Status.CONVERGED)
    return Validation(rounds, np.full((count, 1), loss), status, np.ones(count), np.zeros(count))
