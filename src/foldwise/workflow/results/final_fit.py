"""Step 4's model, with everything that is measured on its own rows."""

from dataclasses import dataclass, replace

from foldwise.design.design import Design
from foldwise.engine.absorbing.counting import count_absorbed
from foldwise.engine.absorbing.within import Within
from foldwise.inference.covariance import Uncertainty, infer
from foldwise.inference.term_tests import TermTests, compare_whole_terms
from foldwise.inference.units import final_coefficients
from foldwise.model.schema import Candidate
from foldwise.notes import Note
from foldwise.numerics.arrays import Array
from foldwise.shaping.saving import FinalShaped
from foldwise.tuning.search import Trained
from foldwise.workflow.fixed_effects import absorbed_notes
from foldwise.workflow.results.aliasing import Aliasing, find_aliasing
from foldwise.workflow.results.bounds import Bounds, find_bounds
from foldwise.workflow.row_sets import RowSets


@dataclass(frozen=True)
class FinalFit:
    design: Design
    trained: Trained
    chosen: Candidate  # the best straight one, even if shapes won
    coefficients: Array  # (terms, margins), in the user's units
    loss: float
    uncertainty: Uncertainty
    aliasing: Aliasing
    bounds: Bounds
    shaped: FinalShaped | None
    notes: tuple[Note, ...]
    term_tests: TermTests


def final_fit(row_sets: RowSets, straight: Trained, shaped: FinalShaped | None) -> FinalFit:
    options, design, trained = row_sets.options, row_sets.everything.design, straight
    if shaped is not None:
        design, trained = shaped.design, shaped.trained
    is_exact = options.solver == "auto" and not shaped and not design.absorbed
    b, coefficients = final_coefficients(trained, exact=is_exact)
    trained = replace(trained, solution=replace(trained.solution, b=b[None]))
    loss, errors = trained.training_loss(), row_sets.prepared.errors
    notes: list[Note] = []
    if design.absorbed:
        uncertainty, notes = _beside_fixed_effects(row_sets, trained, loss)
    elif shaped is None:
        uncertainty = infer(
            trained,
            loss,
            errors,
            row_sets.plan.cluster_count,
            firth=options.firth,
            by_default=options.se is None,
            weighted=options.weights is not None,
        )
    else:
        uncertainty = shaped.uncertainty
    chosen, penalised = straight.candidate, trained.candidate.alpha > 0
    aliasing = find_aliasing(row_sets.everything, chosen.degree, penalised=penalised)
    bounds = find_bounds(row_sets.prepared, design, trained, shaped.shapes if shaped else ())
    bent = {axis.input for shape in shaped.shapes for axis in shape.axes} if shaped else set()
    tests = compare_whole_terms(design, trained, uncertainty, bent, firth=options.firth)
    return FinalFit(
        design,
        trained,
        chosen,
        coefficients,
        loss,
        uncertainty,
        aliasing,
        bounds,
        shaped,
        (*aliasing.notes, *notes, *bounds.notes),
        tests,
    )


def _beside_fixed_effects(
    row_sets: RowSets, trained: Trained, loss: float
) -> tuple[Uncertainty, list[Note]]:
    problem, design = trained.problem, row_sets.everything.design
    assert isinstance(problem, Within)
    selection, errors = row_sets.prepared.selection, row_sets.prepared.errors
    groups = row_sets.plan.cluster_count if selection.group else 0
    counts = count_absorbed(problem, groups, counted=selection.counts is not None)
    notes = absorbed_notes(design, trained, counts)
    clusters = groups or len(problem.effects)
    found = infer(trained, loss, errors, clusters, firth=False, absorbed=counts)
    if errors == "cluster" and found.method != "none":
        by = f"the groups of '{selection.group}'"
        if not groups:
            by = (
                f"the levels of '{design.absorbed[0].column}', the first fixed effect, as in fixest"
            )
        found = replace(found, explanation=f"{found.explanation} The clusters are {by}.")
    return found, notes
