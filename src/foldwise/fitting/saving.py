"""A final additive fit, with its covariance and tests, in the terms of the model file."""

import functools
import math
from dataclasses import dataclass, replace

import msgspec
import numpy as np

from foldwise.columns.inputs import Limits
from foldwise.design.coverage import with_limits
from foldwise.design.design import Design
from foldwise.families import Ordinal
from foldwise.fitting.band_totals import band_totals
from foldwise.fitting.mixed import group_sds, group_shares
from foldwise.fitting.posterior import whole_root
from foldwise.fitting.smooth_tests import degrees_of_freedom, whole_test
from foldwise.fitting.tables import Shape as Table
from foldwise.fitting.tables import Tables
from foldwise.fitting.trained import Additive
from foldwise.inference.covariance import Uncertainty
from foldwise.inference.fit_statistics import fit_statistics
from foldwise.model.interpreting.whole_terms import TermTest
from foldwise.model.schema import Shape, ShapeAxis
from foldwise.numerics.arrays import Array, to_digits
from foldwise.numerics.logits import against_first_class
from foldwise.terms.axis import Axis
from foldwise.terms.bands import BandAxis
from foldwise.terms.codes import CodeAxis
from foldwise.terms.levels import Levels
from foldwise.terms.straight import Straight
from foldwise.tuning.search import Trained

_DIGITS = 7
_FAINTEST = 1e-10  # of a shape's largest variance: a direction with less is not saved


@dataclass(frozen=True)
class Saved:
    design: Design  # with the limits of bent columns
    uncertainty: Uncertainty  # of the straight terms
    shapes: tuple[Shape, ...]
    # The root's rows for the shapes' bases, (directions, margins, rank).
    shape_root: Array | None
    unknown: Array  # the straight terms that the root leaves out
    left_out: Array  # those that the search did without
    fixed_effects: Array | None
    tests: dict[str, TermTest]  # of the shapes
    untested: set[int]  # the inputs whose straight terms have no test of their own
    group_sd: dict[str, float]  # of random intercepts, whose levels are the `fixed_effects`
    group_shares: Array
    cutpoint_root: Array | None  # its rows for the cutpoints
    is_stated: bool


def saved_form(model: Additive, tables: Tables, found: Uncertainty) -> Saved:
    """`found` is the uncertainty of the border's parameters."""
    fit, design, outputs = model.fit, model.catalogue.design, len(model.fit.b)
    names = [number.name for number in design.numbers] + [label.name for label in design.labels]
    unknown, roots, tests = np.zeros(design.layout.terms, bool), None, {}
    cutpoint_root = None
    if found.root is not None:
        root, is_whole = whole_root(fit, found.root, found.variance)
        if isinstance(fit.family, Ordinal):
            cutpoint_root = fit.family.jacobian @ root[fit.spec.own, 0]
        roots = model.tables(root.reshape(len(root), -1))
        is_whole &= fit.spec.family.is_quadratic or found.method != "posterior"  # or still shrunk
        for term in () if is_whole else fit.spec.long:
            unknown[term.columns if isinstance(term, Levels) else []] = True
        straight = roots.straight[:, outputs:].reshape(len(unknown), outputs, -1)
        flat = straight.transpose(1, 0, 2).reshape(-1, root.shape[2])
        found = replace(found, inverse_root=flat, root=flat, identified_root=flat, blind=None)
    shapes, coordinates = [], []
    totals = band_totals(model, tables) if model.is_banded and found.root is None else {}
    for inputs in sorted(tables.shapes, key=lambda inputs: (len(inputs), inputs)):
        table, basis = tables.shapes[inputs], np.zeros((0, 0))
        alike = [a.first_places for a in table.axes if isinstance(a, BandAxis)]  # to the last bit
        values = _by_cell(table, table.values[np.ix_(*alike)][..., None])[..., 0]
        if roots is not None:
            own = roots.shapes[inputs].values[..., outputs:]
            own = _by_cell(table, own.reshape(*own.shape[:-1], outputs, -1))
            basis = _directions(own.reshape(len(own), -1))
            coordinates.append(np.tensordot(basis, own, 1))
            if found.method != "posterior" and (test := _test(model, roots, inputs, found)):
                tests[":".join(names[i] for i in inputs)] = test
        # Rounding would make a level stretch of a monotone model uneven.
        if not any(map(model.catalogue.is_directed, inputs)):
            values = to_digits(values, _DIGITS)
        axes = tuple(map(_saved_axis, table.axes))
        grids = values.T.reshape(values.shape[1], -1, axes[-1].size).tolist()
        name = f"s({', '.join(names[i] for i in inputs)})"
        directions = _rows(basis.round(6).tolist())
        shapes.append(Shape(name, axes, tuple(map(_rows, grids)), directions, totals.get(inputs)))
    limits = {
        design.numbers[i].atom: _tighter(design.numbers[i].limits, ends)
        for i, ends in tables.limits.items()
    }
    fixed = None if tables.fixed_effects is None else tables.fixed_effects[:, 0]
    shape_root = np.concatenate(coordinates) if coordinates else None
    left_out, used = np.zeros(len(unknown), bool), {term.inputs for term in fit.spec.terms}
    for offered in model.catalogue.straight:
        if isinstance(offered, Straight | Levels) and offered.inputs not in used:
            left_out[offered.columns] = True
    untested = {i for term in (*fit.spec.smooth, *fit.spec.long) for i in term.inputs}
    texts = list(design.texts)
    for words, (weights, mean) in tables.words.items():
        at = words.inputs[0] - model.catalogue.texts.start
        own = to_digits(against_first_class(np.r_[weights, mean[None]], 1), _DIGITS)
        weighed = _rows(own[:-1].T.tolist())
        texts[at] = msgspec.structs.replace(
            texts[at], weights=weighed, means=tuple(own[-1].tolist())
        )
    design = with_limits(replace(design, texts=texts) if texts else design, limits)
    sds = dict(zip((label.column for label in design.random), group_sds(fit), strict=True))
    return Saved(
        design,
        found,
        tuple(shapes),
        shape_root,
        unknown,
        left_out,
        fixed,
        tests,
        untested,
        sds,
        group_shares(fit),
        cutpoint_root,
        model.catalogue.is_stated,
    )


def as_shrunk(free: Saved, model: Additive, tables: Tables, trained: Trained) -> Saved:
    """The form of the model that predicts, with the uncertainty of its effects `free` of
    shrinkage."""
    parameters, loss = float(model.fit.freedom.sum()), trained.training_loss()
    own, statistics = (
        saved_form(model, tables, Uncertainty("none", "", parameters)),
        free.uncertainty.statistics,
    )
    with np.errstate(all="ignore"):
        if model.family == model.fit.family:
            found = fit_statistics(
                trained, loss, parameters, free.uncertainty.sums, has_constant=True
            )
            statistics = statistics | {k: float(v) for k, v in found.items() if np.isfinite(v)}
    statistics = statistics | {"parameters": parameters}
    uncertainty = replace(free.uncertainty, statistics=statistics)
    return replace(
        own,
        uncertainty=uncertainty,
        unknown=free.unknown,
        shape_root=free.shape_root,
        cutpoint_root=free.cutpoint_root,
    )


def _saved_axis(axis: Axis) -> ShapeAxis:
    knots, levels = axis.knots, tuple(axis.levels.tolist())
    if isinstance(axis, BandAxis):
        bands = tuple(axis.bands[: len(levels) or None].tolist())
        return ShapeAxis(
            axis.input, tuple(axis.exact_knots.tolist()), levels, axis.apart, (), bands
        )
    codes = tuple(knots[axis.codes].tolist()) if isinstance(axis, CodeAxis) else ()
    return ShapeAxis(axis.input, tuple(knots.tolist()), levels, axis.apart, codes)


def _rows(rows: list[list[float]]) -> tuple[tuple[float, ...], ...]:
    return tuple(map(tuple, rows))


def _by_cell(table: Table, values: Array) -> Array:
    """From (places..., outputs, any) to (cells, margins, any), without the place of unseen
    levels."""
    seen = values[tuple(slice(None if len(axis.knots) else -1) for axis in table.axes)]
    return against_first_class(seen.reshape(-1, *seen.shape[-2:]), 1)


def _directions(root: Array) -> Array:
    """Orthonormal rows that span the columns of `root`."""
    root = root / (np.abs(root).max() or 1)
    if is_tall := root.shape[0] > root.shape[1]:
        root = root.T
    variances, vectors = np.linalg.eigh(root @ root.T)
    kept = np.flatnonzero(variances > _FAINTEST * variances[-1])[::-1]
    if is_tall:
        return np.asarray(vectors[:, kept].T @ root / np.sqrt(variances[kept, None]))
    return np.asarray(vectors[:, kept].T)


def _test(
    model: Additive, roots: Tables, inputs: tuple[int, ...], found: Uncertainty
) -> TermTest | None:
    """A curve is tested together with its straight part."""
    shape, outputs = roots.shapes[inputs], len(model.fit.b)
    mass = functools.reduce(np.multiply.outer, (axis.mass for axis in shape.axes)).ravel()
    values = shape.values.reshape(math.prod(shape.values.shape[:-1]), -1)
    if not inputs[1:]:
        [axis], x = shape.axes, np.zeros(len(mass))
        if term := model.catalogue.slopes.get(axis.input):
            known = [value for value in axis.apart if value is not None]
            x[: len(axis.knots) + len(known)] = (
                np.r_[axis.knots, known] - model.catalogue.fold_map.means[axis.input]
            )
            values = values + np.outer(x * term.step, roots.straight[term.columns[0]])
        if (flag := model.catalogue.flags.get(axis.input)) is not None:
            values = values + np.outer(np.arange(len(mass)) == len(mass) - 1, roots.straight[flag])
    values = (values - mass @ values) * np.sqrt(mass)[:, None]
    effect = against_first_class(values[:, :outputs], 1)
    root = against_first_class(values[:, outputs:].reshape(len(values), outputs, -1), 1)
    rank = degrees_of_freedom(model.fit, inputs)
    return whole_test(effect.ravel(), root.reshape(effect.size, -1), rank, found.degrees_of_freedom)


def _tighter(old: Limits, new: Limits) -> Limits:
    low, high = ([end for end in ends if end is not None] for ends in zip(old, new, strict=True))
    return max(low, default=None), min(high, default=None)
