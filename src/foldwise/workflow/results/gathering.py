"""Gathering the steps' models and scores into findings."""

from typing import Literal

import numpy as np
from msgspec.structs import replace

from foldwise.columns.inputs import TextInput
from foldwise.engine.mean_losses import mean_losses
from foldwise.inference.covariance import Uncertainty
from foldwise.inference.retransformation import with_correction
from foldwise.messages import say
from foldwise.model.model import Model
from foldwise.model.pruning import pruned
from foldwise.model.schema import Candidate, LeftOut, ShapeScores, Target
from foldwise.notes import Note
from foldwise.options import Options
from foldwise.reading import RawTable
from foldwise.tuning.search import Trained
from foldwise.tuning.validation import Validation
from foldwise.workflow.choosing.model_selection import ModelSelection
from foldwise.workflow.findings import (
    CandidateScore,
    Convergence,
    DataSummary,
    Findings,
    HeldOut,
)
from foldwise.workflow.held_out import Scoring, score_held_out
from foldwise.workflow.preparation import Prepared
from foldwise.workflow.results.final_fit import final_fit
from foldwise.workflow.results.fit_notes import fit_notes, poisson_notes, unfound_classes
from foldwise.workflow.results.report_measures import diagnose
from foldwise.workflow.results.saved_model import assemble, descent_history
from foldwise.workflow.results.split_summary import summarise_splits, time_notes
from foldwise.workflow.results.verdict import Choices, Evidence, judge
from foldwise.workflow.row_margins import RowMargins
from foldwise.workflow.row_sets import RowSets
from foldwise.workflow.search.outcome import Outcome

_LOG_LINK = Note(
    "link",
    say(
        "The folds chose a log link: each column multiplies the prediction, and coefficients and "
        "contributions are logarithms. For effects that add up, give --link identity."
    ),
)
Corrected = tuple[Target, float]  # with its bias correction; and its mean, in the user's units


def describe_target(prepared: Prepared, threshold: float) -> Target:
    outcome = prepared.outcome
    kind = prepared.table.category_kinds.get(outcome.atom.column, outcome.kind)
    assert kind != "date"
    transform = outcome.atom.transforms[0] if outcome.atom.transforms else None
    family = outcome.family()
    return Target(
        outcome.atom.column,
        kind,
        outcome.classes,
        outcome.positive,
        float(threshold),
        transform,
        power=family.power if family.task == "tweedie" else None,
        trials=prepared.selection.trials,
        link=outcome.link,
        quantile=getattr(family, "quantile", None),
    )


def score_steps(
    row_sets: RowSets, folds: Validation | None, index: int, trained: Trained, target: Target
) -> tuple[HeldOut | None, HeldOut | None, RowMargins, Corrected | None]:
    """The chosen candidate's validation and test scores, and the margins of those rows.

    With no test rows, step 2's model is step 4's, so its corrected target is given too.
    """
    rows, margins = row_sets.prepared.table.rows, max(1, len(target.classes) - 1)
    kept = RowMargins.within(row_sets.place.spare(), rows, margins)
    corrected, mean = with_correction(trained, target)
    kept.correction = corrected.correction
    scoring = Scoring(
        corrected,
        mean,
        clustered=row_sets.plan.clusters is not None,
        counted=row_sets.prepared.selection.counts is not None,
        kept=kept,
        part_of_cell=row_sets.plan.part_of_cell,
        progress=row_sets.place.progress,
    )
    tested, final = (trained, None) if row_sets.has_test else (None, (corrected, mean))
    return *score_held_out(folds, index, tested, scoring), kept, final


def conclude(
    raw: RawTable,
    selection: ModelSelection,
    outcome: Outcome,
    trained: Trained,
    straight: Trained,
    target: Target,
    validation: HeldOut | None,
    test: HeldOut | None,
    row_margins: RowMargins,
    corrected: Corrected | None,
) -> Findings:
    """`trained` is step 2's model, and `straight` is step 4's before any shapes."""
    row_sets, options = selection.row_sets, selection.row_sets.options
    prepared, place = row_sets.prepared, row_sets.place
    final = final_fit(row_sets, straight, outcome)
    training_loss = trained.training_loss() if row_sets.has_test else final.loss
    splits = summarise_splits(row_sets, selection.repeats)
    notes = (
        # Under a log link, the model cannot predict below 0 as the advice on families fears.
        *(note for note in prepared.notes if note.code != "family" or not target.ceiling),
        *prepared.dependence.notes(has_folds=validation is not None, has_test=test is not None),
        *time_notes(row_sets, splits),
        *row_sets.notes,
        *final.notes,
        *fit_notes(selection, final.trained),
        *poisson_notes(final.trained),
        *[_LOG_LINK] * bool(target.ceiling),
        *unfound_classes(target, final.trained, validation, test),
    )
    passes, diagnostics = place.progress.passes, None
    if not options.no_report:
        row_sets.step(say("Measuring for the report"))
        diagnostics = diagnose(
            final.design.names,
            selection.shortlist.search,
            selection.shortlist.validation if straight.problem.is_solvable else None,
            straight if final.additive else final.trained,
            final.loss,
            Uncertainty("none", "", 0) if final.additive else final.uncertainty,  # so no influence
        )
    # Last, as the model's terms take memory that the report's measurements need.
    sample = prepared.used_rows()
    corrected = corrected or with_correction(final.trained, target)
    model = assemble(final, prepared, *corrected, validation, test, notes, sample, place)
    scores, columns = selection.scores, len({entry.column for entry in model.features})
    is_learned = straight.train.family.is_learned and not (scores[1:] or outcome.searched)
    if outcome.validation and (is_learned or not straight.problem.is_solvable):
        scores = (_only_score(final.chosen, outcome.validation),)
    model = replace(model, shape_scores=_shape_scores(model, outcome, validation))
    model = pruned(model, _left_out(model, outcome))
    unused = {own.name for own in prepared.derived if own.part and own not in model.derived}
    has_looked = outcome.searched or final.additive or len({s.candidate.degree for s in scores}) > 1
    verdict = judge(
        Evidence(
            target,
            model.family.loss_name,
            training_loss,
            validation,
            test,
            rows_per_effect=min(
                (model.rows / len(own.levels) for own in prepared.design.absorbed), default=None
            ),
            unseen=_unseen_label(prepared),
        ),
        Choices(options, final.chosen, scores, columns, prepared.can_bend, bool(model.absorbed)),
        looked=bool(has_looked),
    )
    fingerprint = "" if options.no_report else raw.fingerprint()
    return Findings(
        model=model,
        data=DataSummary(
            raw.name,
            raw.description,
            place.name,
            fingerprint,
            raw.rows,
            tuple(role for role in prepared.roles if role.column not in unused),
            place.in_memory,
        ),
        splits=splits,
        options=options.said,
        cv=scores,
        cv_baseline=selection.baseline,
        training_loss=training_loss,
        final_loss=final.loss,
        validation=validation,
        test=test,
        row_margins=row_margins,
        verdict=verdict,
        solver=_convergence(final.trained, options, model, passes),
        history=descent_history(final.design, final.trained),
        notes=notes,
        diagnostics=diagnostics,
        sample=sample,
    )


def _only_score(candidate: Candidate, folds: Validation) -> CandidateScore:
    """Of an additive model that no straight one stands for."""
    losses = np.concatenate(
        [mean_losses(own.problem, own.trains, b, own.held)[:, 0] for own, b in folds.models]
    )
    weights = np.concatenate([own.held @ own.problem.moments.sums[:, 0] for own, _ in folds.models])
    return CandidateScore(
        candidate, float(losses @ weights / weights.sum()), tuple(losses.tolist())
    )


def _unseen_label(prepared: Prepared) -> str | None:
    """The group, if the splits keep it whole and the model knows its members by name."""
    return prepared.selection.group if prepared.uses_group and not prepared.selection.time else None


def _shape_scores(model: Model, outcome: Outcome, validation: HeldOut | None) -> ShapeScores | None:
    if (found := outcome.searched) is None or validation is None:
        return None
    loss = validation.scores["loss"].value
    if outcome.final is None:  # the straight model's scores may be of several repeats
        return ShapeScores(
            max(loss + found.loss - found.straight_loss, 0.0), loss, False, found.sizes
        )
    further = tuple(tuple(model.inputs[i].column for i in effect) for effect in found.further)
    return ShapeScores(loss, found.straight_loss, True, found.sizes, further, found.smooth_loss)


def _left_out(model: Model, outcome: Outcome) -> dict[int, LeftOut]:
    """By the input's position."""
    if (found := outcome.searched) is None or outcome.final is None:
        unread = (
            at for at, e in enumerate(model.inputs) if isinstance(e, TextInput) and not e.means
        )
        return {at: LeftOut(model.inputs[at].column, "useless") for at in unread}
    used, left_out = {i for term in outcome.final.fit.spec.terms for i in term.inputs}, {}
    for position, entry in enumerate(model.features):
        if position in used:
            continue
        if (teller := found.told_by.get(position)) is not None:
            left_out[position] = LeftOut(entry.column, "told", model.inputs[teller].column)
        else:
            reason: Literal["small", "useless"] = (
                "small" if position in found.helpful else "useless"
            )
            left_out[position] = LeftOut(entry.column, reason)
    return left_out


def _convergence(final: Trained, options: Options, model: Model, passes: int) -> Convergence:
    method = (
        say("Newton's method with Firth's penalty") if options.firth else say("Newton's method")
    )
    if options.solver != "auto":
        is_whole = options.solver == "gd"
        method = say("gradient descent") if is_whole else say("mini-batch gradient descent")
    elif final.problem.narrow and final.problem.family.is_quadratic:
        is_penalised = model.learned_penalties or model.shapes or model.chosen.alpha
        method = say("penalised least squares") if is_penalised else say("exact least squares")
    solution = final.solution
    return Convergence(method, float(solution.violation[0]), int(solution.iterations[0]), passes)
