"""Turning the last fit into the model that is saved."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib import metadata
from typing import Any, cast

import msgspec
import numpy as np

from foldwise.columns.atoms import Atom
from foldwise.columns.inputs import NumberInput, transformed
from foldwise.declaration import Task
from foldwise.design.design import Design
from foldwise.engine.absorbing.within import Within
from foldwise.engine.baseline import baseline_means
from foldwise.engine.places.source import Place
from foldwise.families import Ordinal
from foldwise.fitting.saving import Saved
from foldwise.inference.contrasts import against_baselines
from foldwise.inference.covariance import Uncertainty
from foldwise.inference.importance import UsedRows, measure_importance
from foldwise.inference.units import Units, final_coefficients
from foldwise.messages import say, sentences
from foldwise.model.model import Model
from foldwise.model.schema import Caution, Inference, Offset, Target, Term, Unshrunk
from foldwise.notes import Note
from foldwise.numerics.arrays import Array, to_digits
from foldwise.numerics.spectrum import qr_factor
from foldwise.tuning.search import Trained
from foldwise.workflow.findings import DescentHistory, HeldOut
from foldwise.workflow.fixed_effects import with_fixed_effects
from foldwise.workflow.preparation import Prepared
from foldwise.workflow.random_intercepts import with_random_intercepts
from foldwise.workflow.results.final_fit import FinalFit
from foldwise.workflow.results.interval_calibration import with_intervals
from foldwise.workflow.results.training_reference import summarise_training

_MOST_COVARIANCE = 1000
# Notes that bear on the model's use, and quote no row of the table.
_CAUTIONS = {
    "aliased",
    "alike_levels",
    "bound",
    "few_rows",
    "leak",
    "proportional_odds",
    "rare_class",
    "repeated_subject",
    "separation",
    "short_panel",
    "singletons",
    "wide",
}


def saved_terms(trained: Trained) -> Array:
    """Baseline levels and higher degrees are no part of the model; an aliased term is."""
    problem, candidate = trained.problem, trained.candidate
    unpenalised = problem.layout.penalty_factor * candidate.alpha == 0
    included = problem.identifier.included(trained.train, candidate.degree, unpenalised)
    # Fixed effects and cutpoints leave the intercept no meaning.
    included[0] &= not (isinstance(problem, Within) or problem.family.task == "ordinal")
    return np.flatnonzero(included)


def _shows_contrasts(trained: Trained) -> bool:
    """The lasso's levels are already measured from those that it leaves at zero."""
    return trained.candidate.alpha > 0 and trained.candidate.l1_ratio < 1


def bare_model(
    design: Design,
    trained: Trained,
    coefficients: Array,
    target: Target,
    errors: Array | float = np.nan,
    inflation: Array | float = np.nan,
    at_bound: Array | bool = False,
) -> Model:
    """A model that predicts, with no test scores or intervals."""
    train, units, saved = trained.train, Units(trained.problem, trained.train), saved_terms(trained)
    dropped = ~trained.free.reshape(train.outputs, -1).any(axis=0) & ~coefficients.any(axis=1)
    unknown = np.where(dropped, np.nan, 0)[:, None] + np.zeros_like(coefficients)
    columns = [
        units.weights(trained.b)[..., 0],
        coefficients + unknown,
        errors + unknown,
        units.standardised(trained.b)[..., 0],
        (inflation + unknown[:, 0])[:, None],
    ]
    if _shows_contrasts(trained):
        columns[1] = against_baselines(design, coefficients) + unknown
        columns[3][1:] = (against_baselines(design, columns[0]) * train.fold_map.scale[:, None])[1:]
    weight, coefficient, error, standardised, vif = (_rows(values[saved]) for values in columns)
    factors = list(design.saved_factors(train.fold_map.means))
    spreads = np.sqrt(train.sizes[saved]).round(6).tolist()
    names = [design.names[j] for j in saved]
    products = [factors[j] for j in saved]
    vifs = [v for [v] in vif]
    held = np.broadcast_to(at_bound, dropped.shape)[saved].tolist()
    terms = map(
        Term, names, products, weight, coefficient, error, standardised, vifs, spreads, held
    )
    family, constant = train.family, 0.0
    if isinstance(family, Ordinal):  # with the intercept in them, the margin is just Σ b·x
        intercept = float(columns[1][0, 0])
        cutpoints = tuple(cutpoint - intercept for cutpoint in family.cutpoints)
        target = msgspec.structs.replace(target, cutpoints=cutpoints)
        constant = float(columns[0][0, 0]) - intercept
    return Model(
        made_by=f"foldwise {metadata.version('foldwise')}",
        task=cast("Task", train.family.task),
        target=target,
        chosen=trained.candidate,
        rows=round(train.rows),
        test_scores={},
        cautions=(),
        baseline=tuple(baseline_means(trained.problem, train).tolist()),
        inputs=design.saved_inputs(train.fold_map.means, train.fold_map.shares),
        terms=tuple(terms),
        constant=constant,
        inference=Inference("none", "", theta=getattr(family, "theta", None)),
        **_by_way(design.directions),
    )


def assemble(
    final: FinalFit,
    prepared: Prepared,
    target: Target,
    mean: float,
    validation: HeldOut | None,
    test: HeldOut | None,
    notes: Sequence[Note],
    sample: UsedRows,
    place: Place,
) -> Model:
    """`target` has step 4's correction, and `mean` is its mean in the user's units."""
    design, trained, shaped = final.design, final.trained, final.additive
    units, at_bound = Units(trained.problem, trained.train), final.bounds.reached
    errors = _standard_errors(design, units, final.uncertainty, final.coefficients.shape)
    errors[(final.aliasing.involved & (trained.candidate.alpha > 0)) | at_bound] = np.nan
    if shaped:
        errors[shaped.left_out] = np.nan
    elif final.unshrunk:
        errors[final.unshrunk[0].held.reshape(-1, len(errors)).any(axis=0)] = np.nan
    if shaped and shaped.unknown.any():
        errors[shaped.unknown] = errors[0] = np.nan
    model = bare_model(
        design, trained, final.coefficients, target, errors, final.aliasing.inflation, at_bound
    )
    if final.unshrunk:
        free, shapes = final.unshrunk
        if not shaped:  # it keeps a term for each baseline level, which is 0 and not unknown
            baselines = ~np.isin(np.arange(len(errors)), saved_terms(free))
            fitted = free.free | np.tile(baselines, trained.train.outputs)
            free = replace(free, candidate=trained.candidate, free=fitted)
        bare = bare_model(design, free, final_coefficients(free, exact=False)[1], target)
        found = Unshrunk(
            tuple(term.weight for term in bare.terms),
            tuple(term.coefficient for term in bare.terms),
            shapes,
            tuple(cutpoint + model.constant - bare.constant for cutpoint in bare.target.cutpoints),
        )
        model = msgspec.structs.replace(model, unshrunk=found)
    if design.absorbed:
        constant = float(units.weights(trained.b)[0, 0, 0])
        model = with_fixed_effects(
            model, design, trained, constant, shaped.fixed_effects if shaped else None
        )
    if design.random and shaped:
        model = with_random_intercepts(model, design, shaped)
    model = with_offsets(model, prepared)
    inference = _inference(design, units, final.uncertainty, saved_terms(trained), shaped)
    read = {target.column, target.trials, *(entry.column for entry in model.inputs)}
    derived = tuple(own for own in prepared.derived if own.name in read)
    sources = {name for own in derived for name in own.expression.sources}
    read |= sources
    directed = sources.union(design.directions)  # a constant column has been left out
    model = msgspec.structs.replace(
        model,
        chosen=final.chosen,
        derived=derived,
        **_by_way({name: way for name, way in prepared.promised.items() if name in directed}),
        test_scores={} if test is None else test.original_scores or test.scores,
        cautions=tuple(Caution(n.code, n.message) for n in notes if n.code in _CAUTIONS),
        baseline=model.baseline if target.classes else (mean,),
        notations={name: was for name, was in prepared.table.notations.items() if name in read},
        shapes=shaped.shapes if shaped else (),
        learned_penalties=bool(shaped and not shaped.is_stated),
        inference=msgspec.structs.replace(
            inference,
            theta=model.inference.theta,
            term_tests=final.term_tests.tests,
            term_test_method=final.term_tests.explanation,
            clusters=final.uncertainty.clusters,
            group_sd=shaped.group_sd if shaped else {},
        ),
    )
    reference = summarise_training(model, sample, prepared.selection.weighing)
    model = msgspec.structs.replace(
        model, importance=measure_importance(model, sample), reference=reference
    )
    model = with_intervals(model, prepared, validation, place)
    saved = model.inference
    if final.uncertainty.root is None or saved.covariance_root or saved.error_quantiles:
        return model
    limit = say("Prediction intervals stop at {most:,} coefficients.", most=_MOST_COVARIANCE)
    why = sentences(saved.explanation, limit)
    return msgspec.structs.replace(model, inference=msgspec.structs.replace(saved, explanation=why))


def _by_way(directions: Mapping[str, int]) -> dict[str, Any]:
    return {
        "increasing": tuple(name for name, way in directions.items() if way > 0),
        "decreasing": tuple(name for name, way in directions.items() if way < 0),
    }


def with_offsets(model: Model, prepared: Prepared) -> Model:
    """Each offset, and the exposure, becomes one more input, which has no term."""
    selection, drawn = prepared.selection, prepared.sample.others
    atoms = [*selection.offsets, *map(Atom, filter(None, [selection.exposure]))]
    inputs, offsets = list(model.inputs), []
    for position, atom in enumerate(atoms):
        usual = float(transformed(drawn[atom.column], atom.transforms, str).mean())
        offsets.append(Offset(len(inputs), is_exposure=position == len(selection.offsets)))
        inputs.append(NumberInput(atom.name, atom.column, usual, 1.0, transforms=atom.transforms))
    return msgspec.structs.replace(model, inputs=tuple(inputs), offsets=tuple(offsets))


def _rows(values: Array) -> list[Any]:
    """Each row as a tuple, with None for what is not known and no negative zero."""
    cells = (values + 0.0).astype(object)
    cells[~np.isfinite(values)] = None
    return list(zip(*cells.T.tolist(), strict=True))


def _standard_errors(
    design: Design, units: Units, uncertainty: Uncertainty, shape: tuple[int, ...]
) -> Array:
    def lengths(root: Array) -> Array:
        spread = against_baselines(design, units.coefficients(root, shifted=False))
        largest = np.abs(spread).max(axis=2, keepdims=True) + 1e-300  # the squares may overflow
        return np.asarray(largest[..., 0] * np.linalg.norm(spread / largest, axis=2))

    if uncertainty.identified_root is None or uncertainty.inverse_root is None:
        return np.full(shape, np.nan)
    errors = lengths(uncertainty.identified_root)
    is_clustered = uncertainty.method == "cluster" or uncertainty.clusters
    if uncertainty.blind is None and not is_clustered:
        return errors
    usual = lengths(uncertainty.inverse_root)
    if uncertainty.blind is not None:
        errors[lengths(uncertainty.blind) > 1e-6 * usual] = np.nan
    if is_clustered:  # a term that is fixed within one cluster
        errors[errors < 1e-6 * usual * (uncertainty.residual_sd or 1)] = np.nan
    return errors


def _inference(
    design: Design, units: Units, uncertainty: Uncertainty, saved: Array, shaped: Saved | None
) -> Inference:
    rows: tuple[tuple[float, ...], ...] = ()
    errors: tuple[float, ...] = ()
    if uncertainty.root is not None:
        margins = units.standardised(uncertainty.root[:, :1]).shape[1]
        is_known = (
            np.ones(len(saved), bool)
            if shaped is None
            else ~(shaped.unknown | shaped.left_out)[saved]
        )
        if is_known.sum() * margins <= _MOST_COVARIANCE * (2 if shaped else 1):
            weights = units.weights(uncertainty.root, shifted=False)
            more = [shaped.shape_root] if shaped and shaped.shape_root is not None else []
            if shaped and shaped.cutpoint_root is not None:
                more.append(shaped.cutpoint_root[:, None] - weights[0])
                shown = units.coefficients(uncertainty.root, shifted=False)
                spread = shaped.cutpoint_root - against_baselines(design, shown)[0]
                errors = tuple(np.linalg.norm(spread, axis=1).tolist())
            root = np.concatenate([weights[saved[is_known]], *more])
            is_known = np.pad(is_known, (0, sum(map(len, more))), constant_values=True)
            root = root.transpose(1, 0, 2).reshape(-1, root.shape[2])
            lower = qr_factor(root.T).T
            if shaped:  # its covariance is an approximation, and large
                lower = np.array([to_digits(row, 6) for row in lower])
            each = (tuple(row[: i + 1].tolist()) for i, row in enumerate(lower))
            rows = tuple(next(each) if own else () for own in np.tile(is_known, margins).tolist())
    noise = uncertainty.degrees_of_freedom, uncertainty.residual_sd
    told = uncertainty.method, uncertainty.explanation, *noise, uncertainty.statistics
    return Inference(*told, rows, cutpoint_errors=errors)


def descent_history(design: Design, trained: Trained) -> DescentHistory | None:
    history, saved = trained.solution.history, saved_terms(trained)
    if history is None:
        return None
    path = Units(trained.problem, trained.train).coefficients(np.transpose(history.parameters))
    path = (against_baselines(design, path) if _shows_contrasts(trained) else path)[saved].T
    names = tuple(design.names[term] for term in saved)
    steps, costs = np.array(history.iterations), np.array(history.costs)
    return DescentHistory(steps, costs, names, path[:, 0] if path.shape[1] == 1 else path)
