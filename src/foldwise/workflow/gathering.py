"""Gathering the steps' models and scores into findings."""

from dataclasses import replace
from itertools import compress

import msgspec
import numpy as np

from foldwise.engine.memory import NARROW
from foldwise.families import Tweedie
from foldwise.inference.calibration import error_quantiles
from foldwise.inference.covariance import Uncertainty, infer
from foldwise.inference.importance import UsedRows, measure_importance
from foldwise.inference.retransformation import with_correction
from foldwise.inference.units import final_coefficients
from foldwise.model.schema import Target
from foldwise.notes import Note, listed
from foldwise.options import Options
from foldwise.reading import RawTable
from foldwise.solvers.curvature import has_hessians
from foldwise.tuning.search import Trained
from foldwise.tuning.validation import Validation
from foldwise.workflow.aliasing import find_aliasing
from foldwise.workflow.bounds import find_bounds
from foldwise.workflow.choosing.bending import Shaping
from foldwise.workflow.choosing.model_selection import ModelSelection
from foldwise.workflow.findings import (
    Convergence,
    DataSummary,
    Findings,
    HeldOut,
    ShapeScores,
    Splits,
)
from foldwise.workflow.held_out import Scoring, score_held_out
from foldwise.workflow.preparation import Prepared
from foldwise.workflow.report_measures import diagnose
from foldwise.workflow.row_sets import RowSets
from foldwise.workflow.saved_model import assemble, descent_history, with_offsets, with_spread
from foldwise.workflow.verdict import Choices, Evidence, judge

_FEW_FOUND = 0.1  # of the rows of a class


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
        power=family.power if isinstance(family, Tweedie) and family.task == "tweedie" else None,
        trials=prepared.selection.trials,
    )


def score_steps(
    row_sets: RowSets, folds: Validation | None, index: int, trained: Trained | None, target: Target
) -> tuple[HeldOut | None, HeldOut | None]:
    """The chosen candidate's validation and test scores."""
    if trained is None:
        return None, None
    scoring = Scoring(
        *with_correction(trained, target),
        clustered=row_sets.plan.clusters is not None,
        counted=row_sets.prepared.selection.counts is not None,
    )
    tested = trained if row_sets.has_test else None
    return score_held_out(folds, index, tested, scoring)


def conclude(
    raw: RawTable,
    selection: ModelSelection,
    shaping: Shaping,
    trained: Trained | None,
    final: Trained,
    target: Target,
    validation: HeldOut | None,
    test: HeldOut | None,
) -> Findings:
    row_sets, options = selection.row_sets, selection.row_sets.options
    plan, design, candidate = row_sets.plan, row_sets.everything.design, final.candidate
    straight, shaped = final, shaping.final
    if shaped is not None:
        design, final = shaped.design, shaped.trained
    b, coefficients = final_coefficients(final, exact=options.solver == "auto" and not shaped)
    final = replace(final, solution=replace(final.solution, b=b[None]))
    final_loss = final.training_loss()
    training_loss: float | None = final_loss
    if row_sets.has_test:
        training_loss = None if trained is None else trained.training_loss()
    if shaped is None:
        errors = row_sets.prepared.errors
        uncertainty = infer(final, final_loss, errors, plan.cluster_count, firth=options.firth)
    else:
        uncertainty = shaped.uncertainty
    penalised = final.candidate.alpha > 0
    aliasing = find_aliasing(row_sets.everything, candidate.degree, penalised=penalised)
    bounds = find_bounds(design, final, shaped.shapes if shaped else ())
    notes = (
        *row_sets.prepared.notes,
        *row_sets.notes,
        *aliasing.notes,
        *bounds.notes,
        *_fit_notes(selection, final),
        *shaping.notes,
        *_unfound_classes(target, final, validation, test),
    )
    test_scores = {} if test is None else test.original_scores or test.scores
    corrected, mean = with_correction(final, target)

    solution, passes = final.solution, row_sets.place.progress.passes
    solver = Convergence(
        _method(final, options), float(solution.violation[0]), int(solution.iterations[0]), passes
    )

    diagnostics = None
    if not options.no_report:
        row_sets.place.progress.step("Measuring for the report", raw.rows)
        diagnostics = diagnose(
            design.names,
            selection.shortlist.search,
            selection.shortlist.validation,
            straight if shaped else final,
            final_loss,
            Uncertainty("none", "", 0) if shaped else uncertainty,  # so no row's influence
        )
    quantiles = None
    if validation is not None and final.train.family.task == "linear":
        predicted = final.train.family.mean(validation.margins[:, 0])
        quantiles = error_quantiles(predicted, validation.actual, validation.weights)
    # Last, as the model's terms take memory that the report's measurements need.
    model = assemble(
        design,
        final,
        coefficients,
        corrected,
        mean,
        uncertainty,
        aliasing,
        bounds.reached,
        test_scores,
        notes,
        quantiles,
    )
    model = with_offsets(model, row_sets.prepared)
    model = with_spread(model, row_sets.prepared, validation)
    read = {target.column, target.trials, *(entry.column for entry in model.inputs)}
    notations = {n: was for n, was in row_sets.prepared.table.notations.items() if n in read}
    model = msgspec.structs.replace(model, notations=notations)
    if shaped is not None:
        model = msgspec.structs.replace(
            model,
            chosen=candidate,
            shapes=shaped.shapes,
            learned_penalties=not design.shapes,
            inference=msgspec.structs.replace(model.inference, overlap=shaped.overlap),
        )
    drawn = row_sets.prepared.sample
    numbers = dict(zip(drawn.positions, drawn.numbers, strict=True))
    sample = UsedRows(drawn.others, row_sets.prepared.selection.weigh(drawn.others, str), numbers)
    model = msgspec.structs.replace(model, importance=measure_importance(model, sample))
    scores = selection.scores
    columns = len({entry.column for entry in model.features})
    verdict = judge(
        Evidence(target, final.train.family.loss_name, training_loss, validation, test),
        Choices(options, candidate, scores, columns, _can_bend(row_sets.prepared)),
        looked=bool(shaping.contest or shaped) or len({row.candidate.degree for row in scores}) > 1,
    )
    validated = tuple(plan.parts[cell] for cell in row_sets.validated)
    fingerprint = "" if options.no_report else raw.fingerprint()
    return Findings(
        model=model,
        data=DataSummary(
            raw.name,
            raw.description,
            row_sets.place.name,
            fingerprint,
            raw.rows,
            row_sets.prepared.roles,
        ),
        splits=Splits(
            plan.kind,
            plan.parts,
            tuple(row_sets.cell_rows.tolist()),
            validated,
            selection.repeats,
            row_sets.cells(),
            plan.by_leverage,
        ),
        options=options.said,
        cv=scores,
        cv_baseline=selection.baseline,
        training_loss=training_loss,
        final_loss=final_loss,
        validation=validation,
        test=test,
        verdict=verdict,
        solver=solver,
        history=descent_history(design, final),
        notes=notes,
        diagnostics=diagnostics,
        sample=sample,
        shapes=_shape_scores(selection, shaping, validation),
    )


def _shape_scores(
    selection: ModelSelection, shaping: Shaping, validation: HeldOut | None
) -> ShapeScores | None:
    """Shapes that lost are not scored on every row: theirs is the straight loss less their gain."""
    if shaping.contest is None or validation is None:
        return None
    loss, gain = validation.scores["loss"].value, shaping.contest.gain
    if shaping.final is None:
        return ShapeScores(max(loss - gain, 0.0), loss, is_chosen=False)
    folds, index = selection.shortlist.validation, selection.shortlist.ranking[0]
    assert folds is not None
    first = slice(len(selection.row_sets.validated))
    straight = np.average(folds.losses[first, index], weights=folds.weights[first])
    return ShapeScores(loss, float(straight), is_chosen=True)


def _fit_notes(selection: ModelSelection, final: Trained) -> list[Note]:
    notes = selection.notes
    if separation := selection.separation():
        remedy = "Firth's method" if selection.row_sets.options.firth else "The penalty"
        message = f"{separation.message} {remedy} keeps them finite, so their size says little."
        notes.append(replace(separation, message=message))
    elif selection.shortlist.escaped is not None and not notes:
        notes.append(
            Note(
                "candidate",
                "A penalty is used, as the training rows have no finite fit without one.",
            )
        )
    if not final.candidate.alpha and not has_hessians(final.train):
        message = (
            f"With more than {NARROW:,} parameters, terms that repeat others are not looked for."
        )
        notes.append(Note("wide", message))
    return notes


def _unfound_classes(
    target: Target, final: Trained, validation: HeldOut | None, test: HeldOut | None
) -> list[Note]:
    """Accuracy can be high while a rare class is never predicted."""
    parts = [part.confusion for part in (test, validation) if part is not None]
    if not target.classes or not parts:
        return []
    # The test rows are what is shown. The folds tell whether they were merely unlucky.
    pooled = np.sum(parts, axis=0)
    shown = np.where(parts[0].sum(axis=1, keepdims=True) > 0, parts[0], pooled)
    unfound = (shown.diagonal() == 0) & (pooled.diagonal() < _FEW_FOUND * pooled.sum(axis=1))
    if not unfound.any():
        return []
    names = listed(compress(target.modelled, unfound), last="or")
    amount = "almost none" if pooled.diagonal()[unfound].any() else "none"
    message = f"The model finds {amount} of the held-out rows where '{target.column}' is {names}"
    if target.positive is None:
        message += ", as another class is more likely. Use its probabilities, not its predictions."
    else:
        share, rare = final.train.target_means[1], bool(unfound[1])
        remedy = f"a {'lower' if rare else 'higher'} --threshold"
        if (share < target.threshold) == rare:
            remedy += f", such as {share:.3g}"
        remedy += ", or --threshold cv" * (validation is not None)
        message += (
            f", at a threshold of {target.threshold:.3g}. To find more of them, at the price of "
            f"false alarms, give {remedy}."
        )
    return [Note("rare_class", message, (target.column,))]


def _can_bend(prepared: Prepared) -> bool:
    """A number that runs from 0 to 1, or from 1 to 2, most likely has only those two values."""
    spans = (span for role in prepared.roles for span in role.spans.values())
    return any(high - low != 1 or low % 1 for low, high in spans)


def _method(final: Trained, options: Options) -> str:
    if options.solver != "auto":
        return "gradient descent" if options.solver == "gd" else "mini-batch gradient descent"
    if final.problem.narrow and final.problem.family.is_quadratic:
        return "exact least squares"
    return "Newton's method" + " with Firth's penalty" * options.firth
