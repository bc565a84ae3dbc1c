"""Leave-one-out for linear ridge models, from one fit and one pass.

Without row i, the error on it is eᵢ / (1 − hᵢ), for the error e and the leverage
h = w·x (XᵀWX + ridge)⁻¹ xᵀ of the fit to all rows. Every fold keeps that fit's means and scales.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from foldwise.design.layout import Layout
from foldwise.engine.memory import NARROW, WHITENED_PER_PIECE
from foldwise.engine.problem import Problem
from foldwise.engine.rows.blocks import Block
from foldwise.engine.training_set import TrainingSet, first_alike, runs
from foldwise.families import Family
from foldwise.model.schema import Candidate
from foldwise.numerics.arrays import Additive, Array
from foldwise.numerics.spectrum import Spectrum
from foldwise.solvers.least_squares import least_squares
from foldwise.solvers.solution import Settings
from foldwise.tuning.candidates import make_stack
from foldwise.tuning.validation import LeftOut, Validation

# Small tables refit every fold, with its own scales: there one row can move them, and it is cheap.
_ALWAYS_REFITTED, _CHEAP_REFITS, _CHEAP_WIDTH = 50, 400, 40
# A row that alone fixes a term has a leverage of 1. A faint penalty then decides its prediction.
_ALONE, _FAINT = 1e-8, 1e-5


def suits_leverages(
    layout: Layout, rows: int, l1_ratios: Sequence[float], settings: Settings
) -> bool:
    """Whether a linear model's rows are better left out this way than by a fit for each."""
    refits = rows * (1 + (layout.width / _CHEAP_WIDTH) ** 2)
    is_exact = settings.solver == "auto" and not any(l1_ratios) and layout.width <= NARROW
    is_exact &= not layout.signs.any()  # one row can decide whether a term is at its bound
    return is_exact and rows > _ALWAYS_REFITTED and refits > _CHEAP_REFITS


@dataclass(frozen=True)
class _Leverages:
    """Of models with the same terms: h = w · (x vectors)² @ inverse_values."""

    models: Array
    vectors: Array  # (shared columns, rank)
    inverse_values: Array  # (rank, models)


@dataclass(frozen=True)
class _Deletion:
    """What predicts each training row as if it had been left out."""

    family: Family
    mix: Array
    coefficients: Array  # (shared columns, models)
    leverages: Sequence[_Leverages]
    stand_ins: Array  # for each candidate, the model to use on a row that it cannot predict

    def errors(self, blocks: Iterable[Block]) -> Iterator[tuple[Block, Array]]:
        """Pieces of the training rows, with each candidate's prediction less the target."""
        count = len(self.stand_ins)
        for block in blocks:
            if not self.mix[block.cell]:
                continue
            for piece in block.pieces(max(16, WHITENED_PER_PIECE // max(self.coefficients.shape))):
                errors = piece.times(self.coefficients) - self.family.targets(piece.y, piece.offset)
                rest = np.ones_like(errors)
                for own in self.leverages:
                    spread = np.square(piece.times(own.vectors)) @ own.inverse_values
                    rest[:, own.models] -= piece.w[:, None] * spread
                errors /= np.maximum(rest, 1e-14)
                alone = rest[:, :count] < _ALONE
                yield piece, np.where(alone, errors[:, self.stand_ins], errors[:, :count])

    def __call__(self, blocks: Iterable[Block]) -> Iterator[Block]:
        """The rows, with the offset that turns a model of zeros into the first candidate."""
        for piece, errors in self.errors(blocks):
            yield piece.with_offset(self.family.targets(piece.y) + errors[:, :1])


def _deletion(
    problem: Problem, train: TrainingSet, candidates: Sequence[Candidate]
) -> tuple[_Deletion, Array]:
    """And each candidate's status."""
    # A penalty is weighed against the mean loss, and a fold has one row fewer.
    models = [Candidate(c.alpha * (1 - 1 / train.rows), 0.0, c.degree) for c in candidates]
    stand_ins = np.arange(len(candidates))
    for position, candidate in enumerate(candidates):
        if not candidate.alpha:
            stand_ins[position] = len(models)
            models.append(Candidate(_FAINT / train.rows, 0.0, candidate.degree))
    stack = make_stack(problem, [train], models)
    solution = least_squares([train], stack, stack.null_models([train]), problem)
    leverages, ridge = [], stack.penalty.strength
    for own in runs(first_alike(stack.free, ridge > 0)):
        if not (free := stack.free[own[0]]).any():
            continue
        vectors = np.zeros((len(free), free.sum()))
        if not ridge[own[0]] and (identified := problem.identifier.identify(train, free)):
            vectors = vectors[:, : len(identified.kept)]
            vectors[identified.kept] = identified.rank.dense_inverse_root()
            values = np.ones((len(own), len(identified.kept)))
        else:
            gram = np.asarray(train.gram)[np.ix_(free, free)]
            spectrum = Spectrum.of(gram, stack.penalty.factors(0)[free])
            vectors[free] = spectrum.vectors
            values = spectrum.values + ridge[own, None] * (1 - spectrum.values)
        shared = train.fold_map.to_shared(vectors)
        leverages.append(_Leverages(own, shared, 1 / (train.weight * values.T)))
    coefficients = train.fold_map.to_shared(solution.b.T)
    deletion = _Deletion(problem.family, train.mix, coefficients, leverages, stand_ins)
    return deletion, solution.status[: len(candidates)]


@dataclass(frozen=True)
class _Losses(Additive):
    """The columns are the candidates, then the baseline."""

    by_cell: Array  # weighted sums
    moments: Array  # the plain sums of the losses and of their squares
    listed: list[Array]  # rows of: position in the table, losses


@dataclass(frozen=True)
class _LossKernel:
    deletion: _Deletion
    mean: float
    weight: float
    lists_rows: bool

    def __call__(self, blocks: Iterable[Block]) -> _Losses:
        deletion, columns = self.deletion, len(self.deletion.stand_ins) + 1
        by_cell, moments = np.zeros((len(deletion.mix), columns)), np.zeros((2, columns))
        listed = []
        for piece, errors in deletion.errors(blocks):
            from_mean = deletion.family.targets(piece.y, piece.offset)[:, 0] - self.mean
            baseline = from_mean / np.maximum(1 - piece.w / self.weight, 1e-14)
            losses = np.square(np.column_stack([errors, baseline]))
            by_cell[piece.cell] += piece.w @ losses
            moments += losses.sum(axis=0), np.square(losses).sum(axis=0)
            if self.lists_rows:
                listed.append(np.column_stack([piece.row, losses[:, :-1]]))
        return _Losses(by_cell, moments, listed)


def leave_one_out(
    problem: Problem, train: TrainingSet, candidates: Sequence[Candidate], *, list_rows: bool
) -> Validation:
    """Each training cell stands as a fold, with the mean loss of its rows."""
    deletion, status = _deletion(problem, train, candidates)
    kernel = _LossKernel(deletion, float(train.target_means[0]), train.weight, list_rows)
    found = problem.source.reduce(kernel)
    weights = problem.moments.sums[:, 0] * train.mix
    by_cell, weights = found.by_cell[weights > 0], weights[weights > 0]
    means, (first, second) = by_cell / weights[:, None], found.moments[:, :-1] / train.rows
    errors = np.sqrt(np.maximum(second - first**2, 0) / (train.rows - 1))
    losses = None
    if list_rows:
        listed = np.concatenate(found.listed)
        losses = listed[np.argsort(listed[:, 0]), 1:]

    def predictions(index: int) -> Problem:
        return problem.through(_deletion(problem, train, [candidates[index]])[0])

    left_out = LeftOut(train, errors, losses, predictions)
    statuses = np.tile(status, (len(weights), 1))
    return Validation([], means[:, :-1], statuses, weights, means[:, -1], left_out=left_out)
