"""The search for the open model: its link, its terms and how many of them it keeps.

Every fold, step 2 and step 4 grows a model of its own. The folds' losses then choose what all of
them share: the link and the number of effects.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from foldwise.fitting.fit import Fit
from foldwise.numerics.arrays import Array
from foldwise.terms.straight import Straight
from foldwise.workflow.row_sets import RowSets
from foldwise.workflow.search import log_link
from foldwise.workflow.search.bands import banded
from foldwise.workflow.search.focus import adjusted, find_adjusters
from foldwise.workflow.search.growing import EFFORT, MOST_COLUMNS, Grower, Wishes
from foldwise.workflow.search.outcome import Outcome, Searched
from foldwise.workflow.search.sizes import (
    Effect,
    Path,
    choose_size,
    path_of,
    pooled_losses,
    told_by,
)
from foldwise.workflow.search.splits import Split, Splits
from foldwise.workflow.search.unasked import beyond_doubt, without_idle
from foldwise.workflow.search.word_penalty import with_word_penalty

# The straight model stays if it is better by so many standard errors, and by this share.
_CLEARLY, _ABOUT_AS_WELL = 2.0, 0.02
_HELPFUL = 3.0  # in log evidence


class OpenSearch:
    def __init__(self, splits: Splits, row_sets: RowSets, baseline: float) -> None:
        """`baseline` is the folds' loss with no column."""
        self.splits, self.options, self.baseline = splits, row_sets.options, baseline
        self.wishes, self.family = _wishes(row_sets), splits.training.straight.train.family
        design = row_sets.training.design
        parts = {own.name for own in row_sets.prepared.derived if own.part}
        columns = [own.column for own in design.numbers] + [own.column for own in design.labels]
        self.calendar = [position for position, name in enumerate(columns) if name in parts]
        self.looks, training = True, splits.training
        if not training.catalogue.table.is_short:
            # Where every row has shown that nothing bends, the folds need not look again.
            self.looks = self._grower(training).shows_any_shape(self._start(training))
        self.adjusters = {
            split.catalogue: find_adjusters(
                Grower(split.catalogue, self.wishes), self._start(split)
            )
            for split in splits.retraining
            if self.wishes.focus
        }

    def run(self) -> Outcome:
        splits, most = self.splits, self.wishes.most_effects
        fits = self._with_link(splits.each(self._with_curves))
        fits = with_word_penalty(splits, fits, self.family)
        splits.choose_horizon(fits, self.family)
        paths, by_size = zip(
            *splits.each(lambda at: self._path(splits.every[at], fits[at])), strict=True
        )
        fewest = [path.fewest for path in paths[: len(splits.folds)]]
        sizes, steady = pooled_losses(by_size[: len(fewest)], fewest, splits.weights)
        size = max(len(path.order) for path in paths)
        if most != "all":  # a column in focus is adjusted for all that predicts the target
            most = most or (size if self.wishes.focus else None)
            size = choose_size(steady, self.baseline, splits.training.catalogue.observations, most)
        fits = splits.each(lambda at: splits.every[at].finished(paths[at].cut(size)))

        splits.choose_horizon(fits, self.family)
        losses, smooth_loss = splits.held_out_losses(fits, self.family), None
        if self.options.most_bands:
            smooth_loss, splits.horizon = float(np.average(losses, weights=splits.weights)), None
            fits = splits.each(lambda at: self._banded(splits.every[at], fits[at]))
            losses = splits.held_out_losses(fits, self.family)
        outcome = splits.outcome(fits, self.family)
        straight = np.array([fold.straight_loss() for fold in splits.folds])
        loss, straight_loss = np.average(
            [losses, straight], axis=1, weights=splits.weights
        ).tolist()
        found = Searched(self.wishes, loss, straight_loss, tuple(sizes.tolist()), smooth_loss)
        if smooth_loss is None and self._straight_stays(found, losses - straight):
            return Outcome(found)
        last: Path = paths[-1]
        further = last.order[max(size, last.fewest) :]
        helpful = {own[0] for own in further if not own[1:] and last.evidence[own] > _HELPFUL}
        found = replace(found, further=tuple(further), told_by=told_by(last, size), helpful=helpful)
        return replace(outcome, searched=found)

    def _grower(self, split: Split) -> Grower:
        return Grower(split.catalogue.hiding(split.unproven), self.wishes, self.looks)

    def _start(self, split: Split) -> Fit:
        """Every straight term; or on a wide table, those that the straight model found
        strongest."""
        catalogue, train, focus = split.catalogue, split.straight.train, self.wishes.focus
        strength = np.square(split.straight.b.reshape(train.outputs, -1)).sum(axis=0) * train.sizes
        [intercept, *others], room = catalogue.straight, MOST_COLUMNS / 2 / np.sqrt(train.outputs)
        others = [
            replace(t, ridge=np.zeros(t.width)) if t.inputs[0] in focus else t for t in others
        ]
        short = [term for term in others if term.ridge is None and isinstance(term, Straight)]
        short.sort(key=lambda term: -strength[term.columns].sum())
        beyond = set(short[np.searchsorted(np.cumsum([t.width for t in short]), room, "right") :])
        terms = [
            own for term in others if term not in beyond for own in catalogue.around_codes(term)
        ]
        return split.start(catalogue.spec([intercept, *terms], train.family))

    def _with_curves(self, at: int) -> Fit:
        split = self.splits.every[at]
        return self._grower(split).with_curves(self._start(split)).released()

    def _with_link(self, fits: list[Fit]) -> list[Fit]:
        """A link that wins before any pair has joined needs fewer of them."""
        splits, folds = self.splits, len(self.splits.folds)
        if not (
            log_link.is_open(self.options, splits.training)
            and log_link.errors_are_convex(fits[folds])
        ):
            return fits

        def multiplied(at: int) -> Fit:
            catalogue = splits.every[at].catalogue
            start = log_link.start(fits[at], catalogue).learn(EFFORT)
            return Grower(catalogue, self.wishes).with_curves(start).released()

        linked, others = log_link.family_for(splits.training), splits.each(multiplied, slice(folds))
        losses = splits.held_out_losses(fits, self.family), splits.held_out_losses(others, linked)
        if not log_link.wins(*losses, splits.weights):
            return fits
        self.family, self.looks = linked, True
        return others + splits.each(multiplied, slice(folds, None))

    def _path(self, split: Split, fit: Fit) -> tuple[Path, Array]:
        """And for a fold, its held-out loss at each size."""
        grower, adjusters = self._grower(split), self.adjusters.get(split.catalogue, {})
        fit = adjusted(without_idle(grower.with_pairs(fit), self.calendar), adjusters).released()
        kept = {*((i,) for i in self.wishes.focus), *(inputs for _, inputs in adjusters)}
        if self.options.time and not self.wishes.most_effects:
            kept |= beyond_doubt(fit, self.calendar)
        twins: dict[Effect, float] = {(i,): grower.bar(fit, "curve") for i in split.catalogue.twins}
        path = path_of(fit, kept, twins)
        if split.held is None:
            return path, np.zeros(0)
        return path, self.splits.losses(split, fit, path.models, self.family)

    def _banded(self, split: Split, fit: Fit) -> Fit:
        return split.finished(banded(fit, split.catalogue, self.options.most_bands))

    def _straight_stays(self, found: Searched, excess: Array) -> bool:
        """Many faint effects, as of a spectrum, can suit one penalty for all columns better."""
        most = self.wishes.most_effects
        if self.wishes.focus or isinstance(most, int) or self.family.is_learned:
            return False
        chance = _CLEARLY * excess.std(ddof=1) / np.sqrt(len(excess)) if len(excess) > 1 else 0
        chance = min(chance, found.straight_loss)  # twice the loss is too much, however unsure
        slack = 0 if most else _ABOUT_AS_WELL * found.straight_loss
        return bool(found.loss - found.straight_loss > max(chance, slack))


def _wishes(row_sets: RowSets) -> Wishes:
    design, options = row_sets.training.design, row_sets.options
    columns = [number.column for number in design.numbers] + [own.column for own in design.labels]

    def positions(names: Iterable[str]) -> tuple[int, ...]:
        return tuple(sorted(columns.index(name) for name in names if name in columns))

    named, pairs = row_sets.prepared.search_columns, options.most_shapes == "pairs"
    banned = [found for names in named.no_pairs if len(found := positions(names)) == len(names)]
    if options.most_bands:  # a two-way table could turn a direction around
        banned += [(position,) for position in positions(design.directions)]
    return Wishes(
        options.max_effects, pairs, positions(named.straight), banned, positions(named.focus)
    )
