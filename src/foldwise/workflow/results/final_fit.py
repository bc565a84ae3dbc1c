"""Step 4's model, with everything that is measured on its own rows."""

from dataclasses import dataclass, replace

import numpy as np

from foldwise.design.design import Design
from foldwise.engine.absorbing.counting import count_absorbed
from foldwise.engine.absorbing.within import Within
from foldwise.families.ordinal import Ordinal
from foldwise.fitting.lifting import lifted
from foldwise.fitting.marginal import with_marginal_residuals
from foldwise.fitting.posterior import posterior
from foldwise.fitting.saving import Saved, as_shrunk, saved_form
from foldwise.fitting.trained import Additive
from foldwise.inference.covariance import Request, Uncertainty, infer
from foldwise.inference.term_tests import TermTests, compare_whole_terms
from foldwise.inference.units import final_coefficients
from foldwise.messages import say, sentences
from foldwise.model.schema import Candidate, Shape
from foldwise.notes import Note
from foldwise.numerics.arrays import Array
from foldwise.tuning.search import Trained
from foldwise.workflow.choosing.separation import separation_by_level
from foldwise.workflow.fixed_effects import absorbed_notes, separation_notes
from foldwise.workflow.results.aliasing import Aliasing, find_aliasing
from foldwise.workflow.results.bounds import Bounds, find_bounds
from foldwise.workflow.results.proportional_odds import disproportion_notes
from foldwise.workflow.results.unshrunk import without_ridge
from foldwise.workflow.row_sets import RowSets
from foldwise.workflow.search.outcome import Outcome

_OF_LIKELIHOOD = ("log_likelihood", "aic", "bic")
_SEPARATED_RANKS = say(
    "The classes are separated, so no finite fit exists, and the coefficients' size says little. "
    "Give a penalty with --alpha."
)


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
    additive: Saved | None
    notes: tuple[Note, ...]
    term_tests: TermTests
    unshrunk: tuple[Trained, tuple[Shape, ...]] | None  # what `uncertainty` is of, if another fit


def final_fit(row_sets: RowSets, straight: Trained, outcome: Outcome) -> FinalFit:
    options, design, trained = row_sets.options, row_sets.everything.design, straight
    request, notes = _request(row_sets, straight)
    saved = None
    unshrunk: tuple[Trained, tuple[Shape, ...]] | None = None
    if (additive := outcome.final) is None:
        is_exact = options.solver == "auto" and not design.absorbed
        b, coefficients = final_coefficients(trained, exact=is_exact)
        trained = replace(trained, solution=replace(trained.solution, b=b[None]))
        loss = trained.training_loss()
        uncertainty = infer(trained, loss, request)
        if uncertainty.method == "posterior":
            refit, uncertainty = without_ridge(trained, uncertainty, request)
            unshrunk = (refit, ()) if refit else None
    else:
        is_shrunk = outcome.searched or straight.candidate.alpha
        if is_shrunk:
            stay = (
                outcome.searched.wishes.straight if outcome.searched else range(len(design.numbers))
            )
            free = lifted(additive, stay)
        else:
            free = replace(additive, fit=additive.fit.renewed())
        trained, saved = _with_uncertainty(free, request, grouped=bool(options.group))
        rows = row_sets.everything
        if design.fits_absorbed and not separation_by_level(rows, row_sets.prepared.outcome):
            notes += separation_notes(free)
        notes += disproportion_notes(additive)
        if not is_shrunk and _has_separated_ranks(additive):
            notes.append(Note("separation", _SEPARATED_RANKS))
            had = saved.uncertainty
            unknown = Uncertainty(
                "none", _SEPARATED_RANKS, had.parameters, statistics=had.statistics
            )
            saved = saved_form(free, free.tables(), unknown)
        if is_shrunk:
            unshrunk, tables = (trained, saved.shapes), additive.tables()
            trained = additive.trained(tables, additive.training_loss())
            saved = as_shrunk(saved, additive, tables, trained)
        design, uncertainty, loss = saved.design, saved.uncertainty, trained.training_loss()
        coefficients = final_coefficients(trained, exact=False)[1]
    is_implied = design.absorbed and request.errors == "cluster" and not request.ways
    if is_implied and uncertainty.method != "none":
        by = say(
            "The clusters are the groups of '{group}'.", group=row_sets.prepared.selection.group
        )
        if not options.group:
            by = say(
                "The clusters are the levels of '{column}', the first fixed effect, as in fixest.",
                column=design.absorbed[0].column,
            )
        uncertainty = replace(uncertainty, explanation=sentences(uncertainty.explanation, by))
    chosen, penalised = straight.candidate, trained.candidate.alpha > 0
    aliasing = find_aliasing(row_sets.everything, chosen.degree, penalised=penalised)
    bounds = find_bounds(row_sets.prepared, design, trained, saved.shapes if saved else ())
    tests = compare_whole_terms(
        design,
        trained,
        uncertainty,
        *(saved.untested, saved.tests) if saved else (),
        firth=options.firth,
    )
    notes = [*aliasing.notes, *notes, *bounds.notes]
    return FinalFit(
        design,
        trained,
        chosen,
        coefficients,
        loss,
        uncertainty,
        aliasing,
        bounds,
        saved,
        tuple(notes),
        tests,
        unshrunk,
    )


def _has_separated_ranks(model: Additive) -> bool:
    """The straight fits hold the cutpoints still, so they cannot see this separation."""
    if not isinstance(family := model.fit.family, Ordinal):
        return False
    # A total loss below log 2 leaves every row over half its own class's chance.
    return family.is_stretched or model.training_loss() * model.train.weight < np.log(2)


def _request(row_sets: RowSets, straight: Trained) -> tuple[Request, list[Note]]:
    options, problem, clusters = row_sets.options, straight.problem, row_sets.plan.cluster_count
    request = Request(
        row_sets.prepared.errors,
        clusters,
        options.se is None and not options.cluster,
        options.weights is not None,
        options.firth,
        ways={way.column: len(way.keys) for way in row_sets.prepared.ways},
    )
    random = [label.column for label in row_sets.prepared.design.random]
    if row_sets.prepared.selection.group in random and request.by_default:  # it allows for them
        request = replace(request, errors=problem.family.default_errors)
    if not isinstance(problem, Within):
        return request, []
    groups = clusters if options.group else 0
    ways = request.numberings if groups or request.ways else []
    counts = count_absorbed(problem, ways, counted=options.counts is not None)
    request = replace(request, clusters=groups or len(problem.effects), absorbed=counts)
    return request, absorbed_notes(row_sets.everything.design, straight, counts)


def _with_uncertainty(model: Additive, request: Request, *, grouped: bool) -> tuple[Trained, Saved]:
    tables, loss = model.tables(), model.training_loss()
    trained, fitted_as = model.trained(tables, loss), model.fit.family
    if fitted_as != model.family and request.errors == "classical":
        request = replace(request, errors="hc3")  # Poisson's variance was only a way to fit it
    if known := posterior(model.fit, grouped=grouped):
        if model.catalogue.design.random and request.errors in ("cluster", "few clusters"):
            known = with_marginal_residuals(known, model.fit, request.numberings)
        known = replace(known, has_shapes=bool(model.fit.spec.smooth))
        found = infer(trained, loss, request, known)
    else:
        why = say("A model with so many terms and classes gives no standard errors.")
        found = Uncertainty("none", why, float(model.fit.freedom.sum()))
    if (design := model.catalogue.design).random and found.method != "none":
        why = say(
            "Standard errors allow for the random intercepts, and take their standard deviations "
            "as given."
        )
        is_plain = found.method == "classical" and not design.shapes
        # The likelihood at the groups' own effects is not that of the mixed model.
        kept = {k: v for k, v in found.statistics.items() if k not in _OF_LIKELIHOOD}
        why_all = sentences("" if is_plain else found.explanation, why)
        found = replace(found, explanation=why_all, statistics=kept)
    if fitted_as != model.family:
        found = replace(found, residual_sd=loss**0.5, statistics={"parameters": found.parameters})
    return trained, saved_form(model, tables, found)
