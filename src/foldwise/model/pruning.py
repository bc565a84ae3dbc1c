"""Taking the columns that the search left out from the saved model."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import compress
from typing import TypeVar

import numpy as np
from msgspec.structs import replace

from foldwise.columns.derived.computing import calendar_sources
from foldwise.columns.inputs import Factor, Input, LabelInput
from foldwise.model.evaluator import covariance_root, effect_name
from foldwise.model.schema import FixedEffects, LeftOut, ModelData, Offset, Shape, ShapeAxis
from foldwise.numerics.arrays import to_digits
from foldwise.numerics.spectrum import qr_factor
from foldwise.reading.table import Notation

M = TypeVar("M", bound=ModelData)
P = TypeVar("P", Factor, FixedEffects, Offset, ShapeAxis)


def pruned(model: M, left_out: Mapping[int, LeftOut]) -> M:
    """Without the inputs at these positions, which have no shape and whose terms weigh nothing."""
    # A straight model keeps every column, but has no use for a cycle.
    calendar = {own.name for own in model.derived if own.period}
    bent = {axis.input for shape in model.shapes for axis in shape.axes}
    idle = {
        at: e.column for at, e in enumerate(model.inputs) if e.column in calendar and at not in bent
    }
    left_out = {**left_out, **{at: LeftOut(name, "useless") for at, name in idle.items()}}
    model = _without(model, left_out) if left_out else model
    dated = calendar_sources(model.derived)
    each = model.notations.items()
    return replace(model, notations={n: was if n in dated else _steady(was) for n, was in each})


def _steady(clock: Notation) -> Notation:
    """A trend alone needs no daylight saving, which exports cannot tell from a list of offsets."""
    if not (clock.local and clock.is_zoned):
        return replace(clock, local=False)
    if not clock.offsets[1:]:
        return clock
    return replace(clock, offsets=(), zone=f"Etc/GMT{-round(np.mean(clock.offsets) / 60):+d}")


def _without(model: M, left_out: Mapping[int, LeftOut]) -> M:
    inference = model.inference
    kept = [at for at in range(len(model.inputs)) if at not in left_out]
    calendar = {own.name for own in model.derived if own.part}
    unused = {at for at, own in left_out.items() if own.column in calendar}  # these leave no trace
    factors = [own for own in inference.noise_factors if own.input not in unused]
    noisy = [own.input for own in factors if own.input in left_out]
    moved = {old: new for new, old in enumerate([*kept, *noisy])}

    def renumbered(parts: Sequence[P]) -> tuple[P, ...]:
        return tuple(replace(part, input=moved[part.input]) for part in parts)

    def shapes(old: Sequence[Shape]) -> tuple[Shape, ...]:
        return tuple(replace(shape, axes=renumbered(shape.axes)) for shape in old)

    def entry(at: int) -> Input:
        if not isinstance(own := model.inputs[at], LabelInput):
            return own
        whole = (i for i in own.interactions if left_out.keys().isdisjoint(i.inputs))
        interactions = (replace(i, inputs=tuple(moved[j] for j in i.inputs)) for i in whole)
        return replace(own, interactions=tuple(interactions))

    stays, names, gone = [], defaultdict(list), {model.inputs[at].name for at in left_out}
    for term in model.terms:
        lost = [factor.input for factor in term.factors if factor.input in left_out]
        stays.append(not lost)
        if lost:
            names[lost[0]].append(term.name)
            gone.add(effect_name(model, (factor.input for factor in term.factors)))
    read = {model.target.column, model.target.trials, *(model.inputs[at].column for at in moved)}
    derived = tuple(own for own in model.derived if own.name in read)
    read.update(name for own in derived for name in own.expression.sources)
    columns = {model.inputs[at].column for at in kept}
    columns |= {s for own in derived if own.name in columns for s in own.expression.sources}
    free, reference = model.unshrunk, model.reference
    return replace(
        model,
        left_out=tuple(
            replace(own, terms=tuple(names[at])) for at, own in left_out.items() if at not in unused
        ),
        inputs=tuple(map(entry, kept)),
        terms=tuple(
            replace(term, factors=renumbered(term.factors)) for term in compress(model.terms, stays)
        ),
        fixed_effects=renumbered(model.fixed_effects),
        offsets=renumbered(model.offsets),
        shapes=shapes(model.shapes),
        unshrunk=free
        and replace(
            free,
            weights=tuple(compress(free.weights, stays)),
            coefficients=tuple(compress(free.coefficients, stays)),
            shapes=shapes(free.shapes),
        ),
        derived=derived,
        notations={name: was for name, was in model.notations.items() if name in read},
        increasing=tuple(name for name in model.increasing if name in columns),
        decreasing=tuple(name for name in model.decreasing if name in columns),
        importance=tuple(
            replace(own, inputs=tuple(moved[at] for at in own.inputs))
            for own in model.importance
            if left_out.keys().isdisjoint(own.inputs)
        ),
        reference=reference
        and replace(
            reference,
            numbers={k: v for k, v in reference.numbers.items() if k not in gone},
            averages={k: v for k, v in reference.averages.items() if k not in gone},
        ),
        inference=replace(
            inference,
            covariance_root=_root(model, stays),
            term_tests={k: v for k, v in inference.term_tests.items() if k not in gone},
            noise_factors=tuple(replace(own, input=moved[own.input]) for own in factors),
            noise_inputs=tuple(map(entry, noisy)),
        ),
    )


def _root(model: ModelData, stays: Sequence[bool]) -> tuple[tuple[float, ...], ...]:
    """A triangular root of the covariance of the terms that stay, and of the shapes."""
    if not model.inference.covariance_root:
        return ()
    whole = covariance_root(model)
    root = whole[:, np.pad(stays, (0, whole.shape[1] - len(stays)), constant_values=True)]
    root = root.reshape(-1, root.shape[2])
    is_known = np.asarray(root.any(axis=1))
    if not is_known.any():
        return ((0.0,),) * len(root)
    lower = qr_factor(root[is_known].T).T
    each = (tuple(to_digits(row[: i + 1], 6).tolist()) for i, row in enumerate(np.asarray(lower)))
    return tuple(next(each) if own else () for own in is_known)
