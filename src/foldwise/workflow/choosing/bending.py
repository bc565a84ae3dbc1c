"""Whether curves and pairs beat the straight model, and then whether a log link beats them."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from foldwise.errors import FoldwiseError
from foldwise.notes import Note
from foldwise.shaping.contest import Contest, hold_contest
from foldwise.shaping.learning import Brief
from foldwise.shaping.retraining import retrain
from foldwise.shaping.saving import FinalShaped
from foldwise.tuning.search import Trained
from foldwise.tuning.validation import Validation
from foldwise.workflow.choosing import log_link
from foldwise.workflow.choosing.model_selection import ModelSelection, choose
from foldwise.workflow.row_sets import RowSets


@dataclass(frozen=True)
class Shaping:
    """What the search for shapes found. With no `final`, the straight model stands."""

    contest: Contest | None = None  # None if nothing was searched for
    validation: Validation | None = None
    tested: Trained | None = None
    final: FinalShaped | None = None

    @property
    def has_log_link(self) -> bool:
        """Whether one was chosen for a linear model."""
        return self.final is not None and self.final.trained.train.family == log_link.FAMILY

    @property
    def notes(self) -> list[Note]:
        if self.has_log_link:
            message = (
                "The folds chose a log link: each column multiplies the prediction, and "
                "coefficients and contributions are logarithms. For effects that add up, give "
                "--shapes curves."
            )
            return [Note("link", message)]
        message = (
            "A few extreme rows give the shaped model the higher cross-validated loss, by less "
            "than chance. It is clearly better on the others, so it is saved."
        )
        behind = self.contest is not None and self.contest.shapes_win and self.contest.gain < 0
        return [Note("candidate", message)] * behind


def try_shapes(selection: ModelSelection, tested: Trained | None, final: Trained) -> Shaping:
    """`tested` and `final` are the straight models of steps 2 and 4."""
    row_sets, folds = selection.row_sets, selection.shortlist.validation
    prepared, most = row_sets.prepared, row_sets.options.most_shapes
    design = row_sets.everything.design
    trends = [n.is_date or n.column == prepared.selection.time for n in design.numbers]
    brief = Brief(
        pairs=most == "pairs",
        stated=design.shapes,
        trends=frozenset(np.flatnonzero(trends).tolist()),
        counted=prepared.selection.counts is not None,
    )
    contest = None
    if folds is not None and tested is not None and (brief.stated or most != "none"):
        row_sets.step("1. Cross-validating curves and pairs")
        contest = hold_contest(tested, folds, selection.shortlist.ranking[0], brief)
    if not brief.stated and not (contest and contest.shapes_win):
        return Shaping(contest)
    if contest and log_link.is_worth_trying(row_sets, brief, contest):
        with suppress(FoldwiseError):  # as where the zeros leave it no finite fit
            if multiplied := _with_log_link(row_sets, brief, contest):
                return multiplied
    return _retrained(row_sets, brief, contest, tested, final)


def _retrained(
    row_sets: RowSets, brief: Brief, contest: Contest | None, tested: Trained | None, final: Trained
) -> Shaping:
    row_sets.step("Retraining with curves and pairs")
    design, errors = row_sets.everything.design, row_sets.prepared.errors
    models = retrain(tested, final, design, brief, errors, row_sets.plan.cluster_count)
    folds = contest.validation if contest else None
    return Shaping(None if brief.stated else contest, folds, *models)


def _with_log_link(linear: RowSets, brief: Brief, additive: Contest) -> Shaping | None:
    """The same search as a Poisson model, if that has the lower squared error in the folds."""
    linear.step("1. Cross-validating a log link")
    prepared = replace(
        linear.prepared,
        outcome=replace(linear.prepared.outcome, task="poisson"),
        errors="hc3" if linear.prepared.errors == "classical" else linear.prepared.errors,
    )
    row_sets = RowSets(prepared, linear.options.with_one_repeat(), linear.place)
    selection = choose(row_sets, row_sets.options)
    tested, final = selection.retrain()
    folds = selection.shortlist.validation
    if tested is None or folds is None or row_sets.validated != linear.validated:
        return None
    contest = hold_contest(tested, folds, selection.shortlist.ranking[0], brief, look_first=False)
    if not log_link.wins(contest, additive, counted=brief.counted):
        return None
    found = _retrained(row_sets, brief, contest, tested, final)
    assert found.validation and found.tested and found.final
    return Shaping(
        additive,
        log_link.folds_as_linear(found.validation),
        log_link.as_linear(found.tested),
        log_link.final_as_linear(found.final),
    )
