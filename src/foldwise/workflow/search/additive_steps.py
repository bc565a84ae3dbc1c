"""Steps 1, 2 and 4 of an additive model, which a formula states or a search finds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from foldwise.families import Family
from foldwise.fitting.catalogue import Catalogue
from foldwise.fitting.fit import Effort, Fit
from foldwise.fitting.spec import Spec
from foldwise.fitting.trained import Additive, as_validation
from foldwise.messages import say
from foldwise.numerics.arrays import Array
from foldwise.terms.straight import Straight
from foldwise.terms.term import Term
from foldwise.tuning.search import Trained
from foldwise.tuning.validation import Validation
from foldwise.workflow.choosing.model_selection import ModelSelection
from foldwise.workflow.search import log_link
from foldwise.workflow.search.growing import EFFORT, MOST_COLUMNS, Grower
from foldwise.workflow.search.residuals import Residuals
from foldwise.workflow.search.splits import Split, Splits, side_by_side

_STATED, _LAST = Effort(updates=60, settled=1e-3), Effort(updates=0, settled=1e-7)
_CURVE_COLUMNS, _PAIR_COLUMNS = 12, 40  # to begin with; a crowded term gets more
_CLEARLY = 2.0  # standard errors, by which the straight model must be better to stay


@dataclass(frozen=True)
class Outcome:
    """With no `final`, the straight model stands."""

    losses: tuple[float, float] | None = (
        None  # in the folds, of a search: with shapes, and straight
    )
    validation: Validation | None = None
    tested: Additive | None = None
    final: Additive | None = None


def additive_steps(selection: ModelSelection, training: Trained, final: Trained) -> Outcome:
    """`training` and `final` are the straight models of steps 2 and 4."""
    row_sets = selection.row_sets
    is_stated = bool(row_sets.training.design.shapes)
    if not is_stated and (
        row_sets.options.most_shapes == "none" or selection.shortlist.validation is None
    ):
        return Outcome()
    row_sets.step(say("1. Cross-validating curves and pairs"))
    splits = Splits(selection, training, final)
    return _stated(splits) if is_stated else _searched(splits, selection)


def _stated(splits: Splits) -> Outcome:
    every = [*splits.folds, *splits.retraining()]
    specs = {own: _stated_spec(own) for own in {split.catalogue: 0 for split in every}}

    def fitted(at: int) -> Fit:
        split, spec = every[at], specs[every[at].catalogue]
        fit = split.start(spec, warm=not spec.family.is_quadratic).learn(_STATED)
        if not fit.rows.are_independent:
            smooth = np.flatnonzero(np.isnan(spec.stated_ridge))
            fit = Residuals(fit).design_effects(fit, smooth, are_fitted=True).learn(_STATED)
        while (wider := Grower(split.catalogue).widened(fit)) is not fit:
            fit = wider.learn(_STATED)
        return _finished(fit, split)

    fits, family = list(side_by_side(fitted, every)), splits.training.straight.train.family
    return _outcome(every, fits, family, _held_out_losses(splits.folds, fits, family))


def _stated_spec(catalogue: Catalogue) -> Spec:
    terms: list[Term] = []
    bent = {shape[0] for shape in catalogue.design.shapes if not shape[1:]}
    for term in catalogue.straight:
        terms += catalogue.around_codes(term) if bent.intersection(term.inputs) else [term]
    for shape in catalogue.design.shapes:
        smooth = (
            catalogue.pair(shape, _PAIR_COLUMNS)
            if shape[1:]
            else catalogue.curve(shape[0], _CURVE_COLUMNS)
        )
        terms += filter(None, [smooth])
    return catalogue.spec(terms, catalogue.train.family)


def _searched(splits: Splits, selection: ModelSelection) -> Outcome:
    options, folds = selection.row_sets.options, splits.folds
    family = splits.training.straight.train.family

    def grower(split: Split) -> Grower:
        return Grower(split.catalogue, pairs=options.most_shapes == "pairs")

    straight = np.array([fold.straight_loss() for fold in folds])
    weights = [fold.held_rows.weight for fold in folds]
    before = float(np.average(straight, weights=weights))
    if (
        not splits.training.catalogue.table.is_short
    ):  # where nothing bends, one look at every row will do
        start = _open_start(splits.training)
        if not start.spec.smooth and not grower(splits.training).shows_any_shape(start):
            return Outcome((before, before))
    every = [*folds, *splits.retraining()]

    def with_curves(at: int) -> Fit:
        return _released(grower(every[at]).with_curves(_open_start(every[at])))

    fits = list(side_by_side(with_curves, every))
    if log_link.is_open(options, splits.training) and log_link.errors_are_convex(fits[len(folds)]):
        linked = log_link.family_for(splits.training)

        def multiplied(at: int) -> Fit:
            start = log_link.start(fits[at], every[at].catalogue).learn(EFFORT)
            return _released(grower(every[at]).with_curves(start))

        others = list(side_by_side(multiplied, folds))
        both = _held_out_losses(folds, fits, family), _held_out_losses(folds, others, linked)
        if log_link.wins(*both, weights):
            later = side_by_side(lambda at: multiplied(len(folds) + at), every[len(folds) :])
            fits, family = [*others, *later], linked

    def with_pairs(at: int) -> Fit:
        return _finished(grower(every[at]).with_pairs(fits[at]), every[at])

    order = np.arange(len(every))[::-1]  # the largest first, so that the threads end together
    fits = list(side_by_side(lambda at: with_pairs(order[at]), every))[::-1]
    losses = _held_out_losses(folds, fits, family)
    found, excess = float(np.average(losses, weights=weights)), losses - straight
    is_worse = len(folds) > 1 and excess.mean() > _CLEARLY * excess.std(ddof=1) / np.sqrt(
        len(folds)
    )
    if is_worse or not (fits[-1].spec.smooth or family != splits.training.straight.train.family):
        return Outcome((found, before))
    return _outcome(every, fits, family, losses, (found, before))


def _open_start(split: Split) -> Fit:
    """Every straight term; or on a wide table, those that the straight model found strongest."""
    catalogue, train = split.catalogue, split.straight.train
    strength = np.square(split.straight.b.reshape(train.outputs, -1)).sum(axis=0) * train.sizes
    [intercept, *others], room = catalogue.straight, MOST_COLUMNS / 2 / np.sqrt(train.outputs)
    short = [term for term in others if isinstance(term, Straight)]
    short.sort(key=lambda term: -strength[term.columns].sum())
    left_out = set(
        short[np.searchsorted(np.cumsum([term.width for term in short]), room, "right") :]
    )
    terms = [own for term in others if term not in left_out for own in catalogue.around_codes(term)]
    return split.start(catalogue.spec([intercept, *terms], train.family))


def _finished(fit: Fit, split: Split) -> Fit:
    return _released(fit if split.held is not None else fit.learn(_LAST))


def _released(fit: Fit) -> Fit:
    fit.rows.release()
    return fit


def _held_out_losses(folds: Sequence[Split], fits: Sequence[Fit], family: Family) -> Array:
    pairs = zip(folds, fits, strict=False)
    return np.array([fold.held_rows.losses(fit.spec, [fit.b], family)[0] for fold, fit in pairs])


def _outcome(
    splits: Sequence[Split],
    fits: Sequence[Fit],
    family: Family,
    losses: Array,
    compared: tuple[float, float] | None = None,
) -> Outcome:
    models = [split.model(fit, family) for split, fit in zip(splits, fits, strict=True)]
    held = [split.held for split in splits if split.held is not None]
    validation = as_validation(models[: len(held)], held, losses) if held else None
    return Outcome(compared, validation, models[len(held)], models[-1])
