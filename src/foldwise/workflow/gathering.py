"""Gathering the steps' models and scores into findings."""

from dataclasses import replace

import msgspec

from foldwise.engine.memory import NARROW
from foldwise.inference.calibration import error_quantiles
from foldwise.inference.covariance import infer
from foldwise.inference.retransformation import with_correction
from foldwise.inference.units import final_coefficients
from foldwise.model.schema import Target
from foldwise.notes import Note
from foldwise.options import Options
from foldwise.reading import RawTable
from foldwise.solvers.curvature import has_hessians
from foldwise.tuning.search import Trained
from foldwise.workflow.aliasing import find_aliasing
from foldwise.workflow.findings import Convergence, DataSummary, Findings, HeldOut, Splits
from foldwise.workflow.held_out import score_folds
from foldwise.workflow.model_selection import ModelSelection
from foldwise.workflow.preparation import Prepared
from foldwise.workflow.report_measures import diagnose
from foldwise.workflow.saved_model import assemble, descent_history
from foldwise.workflow.verdict import judge


def describe_target(prepared: Prepared, threshold: float) -> Target:
    outcome = prepared.outcome
    kind = prepared.table.category_kinds.get(outcome.atom.column, outcome.kind)
    assert kind != "date"
    transform = outcome.atom.transforms[0] if outcome.atom.transforms else None
    return Target(
        outcome.atom.column, kind, outcome.classes, outcome.positive, float(threshold), transform
    )


def conclude(
    raw: RawTable,
    selection: ModelSelection,
    trained: Trained,
    final: Trained,
    target: Target,
    test: HeldOut | None,
) -> Findings:
    row_sets, options = selection.row_sets, selection.row_sets.options
    plan, design, candidate = row_sets.plan, row_sets.everything.design, final.candidate
    b, coefficients = final_coefficients(final, exact=options.solver == "auto")
    final = replace(final, solution=replace(final.solution, b=b[None]))
    final_loss = final.training_loss()
    training_loss = trained.training_loss() if row_sets.has_test else final_loss
    clusters = plan.clusters.count if plan.clusters else 0
    uncertainty = infer(final, final_loss, options.errors, clusters, firth=options.firth)
    aliasing = find_aliasing(row_sets.everything, candidate.degree, penalised=candidate.alpha > 0)
    notes = (
        *row_sets.prepared.notes,
        *row_sets.notes,
        *aliasing.notes,
        *_fit_notes(selection, final),
    )
    test_scores = {} if test is None else test.original_scores or test.scores
    corrected, mean = with_correction(final, target)

    validation = None
    if (folds := selection.shortlist.validation) is not None:
        index = selection.shortlist.ranking[0]
        validation = score_folds(folds, index, target, clustered=plan.clusters is not None)

    unseen, baseline = None, selection.baseline
    if selection.shortlist.validation is not None:
        unseen = float(selection.shortlist.validation.pooled[selection.shortlist.ranking[0]])
    elif test is not None:
        unseen, baseline = test.scores["loss"].value, test.scores["loss"].baseline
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
            final,
            final_loss,
            uncertainty,
            validation if test is None else None,
        )
    quantiles = None
    if validation is not None and not target.classes:
        quantiles = error_quantiles(validation.margins[:, 0], validation.actual, validation.weights)
    # Last, as the model's terms take memory that the report's measurements need.
    model = assemble(
        design,
        final,
        coefficients,
        corrected,
        mean,
        uncertainty,
        aliasing,
        test_scores,
        notes,
        quantiles,
    )
    read = {target.column, *(entry.column for entry in model.inputs)}
    notations = {n: was for n, was in row_sets.prepared.table.notations.items() if n in read}
    model = msgspec.structs.replace(model, notations=notations)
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
            options.repeats,
            row_sets.cells(),
        ),
        options=options.said,
        cv=selection.scores,
        cv_baseline=selection.baseline,
        training_loss=training_loss,
        final_loss=final_loss,
        validation=validation,
        test=test,
        verdict=judge(training_loss, unseen, baseline, candidate, selection.scores),
        solver=solver,
        history=descent_history(design, final),
        notes=notes,
        diagnostics=diagnostics,
    )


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


def _method(final: Trained, options: Options) -> str:
    if options.solver != "auto":
        return "gradient descent" if options.solver == "gd" else "mini-batch gradient descent"
    if final.problem.needs_no_rows:
        return "exact least squares"
    return "Newton's method" + " with Firth's penalty" * options.firth
