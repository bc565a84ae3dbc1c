"""Step 4's model, with everything that is measured on its own rows."""

from dataclasses import dataclass, replace

from foldwise.design.design import Design
from foldwise.inference.covariance import Uncertainty, infer
from foldwise.inference.units import final_coefficients
from foldwise.model.schema import Candidate
from foldwise.numerics.arrays import Array
from foldwise.shaping.saving import FinalShaped
from foldwise.tuning.search import Trained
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


def final_fit(row_sets: RowSets, straight: Trained, shaped: FinalShaped | None) -> FinalFit:
    options, design, trained = row_sets.options, row_sets.everything.design, straight
    if shaped is not None:
        design, trained = shaped.design, shaped.trained
    b, coefficients = final_coefficients(trained, exact=options.solver == "auto" and not shaped)
    trained = replace(trained, solution=replace(trained.solution, b=b[None]))
    loss, errors = trained.training_loss(), row_sets.prepared.errors
    if shaped is None:
        uncertainty = infer(trained, loss, errors, row_sets.plan.cluster_count, firth=options.firth)
    else:
        uncertainty = shaped.uncertainty
    chosen, penalised = straight.candidate, trained.candidate.alpha > 0
    aliasing = find_aliasing(row_sets.everything, chosen.degree, penalised=penalised)
    bounds = find_bounds(design, trained, shaped.shapes if shaped else ())
    return FinalFit(
        design, trained, chosen, coefficients, loss, uncertainty, aliasing, bounds, shaped
    )
